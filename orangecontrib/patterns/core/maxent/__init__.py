"""The maximum entropy model over itemsets, and MTV's greedy search for the itemsets.

`model` represents the distribution and answers queries, `fitting` estimates its parameters, and
`search` generates and ranks candidate itemsets. `candidate_selection` picks the itemset of one
step, and `mtv` runs the steps. Section, theorem and algorithm numbers refer to Mampaey, Tatti and
Vreeken, "Tell Me What I Need to Know" (KDD 2011).

Terms used throughout:
    group: a set of overlapping itemsets, with their items. It has one decision diagram.
    item class: the items of a group that belong to exactly the same itemsets.
    column: a set of mutually exclusive items, such as the values of a categorical variable.
    constant item: an item that is in every row. Its logit is infinite.
    ungrouped item: a non-constant item that is in no group.
    h: the paper's heuristic, the divergence of an itemset's estimate from its frequency.

Inside the model, logarithms are natural. Scores are in bits.
"""
