"""Tests of candidate generation, against brute force."""

from unittest.mock import patch

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from orangecontrib.patterns.core.matching import pack_itemsets
from orangecontrib.patterns.core.maxent.coroutines import run_to_completion
from orangecontrib.patterns.core.maxent.model.base import ItemsetGroup
from orangecontrib.patterns.core.maxent.model.decision_diagram import build_diagram
from orangecontrib.patterns.core.maxent.mtv import MTVOptions, MTVSearch
from orangecontrib.patterns.core.maxent.search import branch_and_bound, enumeration, tidsets
from orangecontrib.patterns.core.maxent.search.node_budget import estimate_added_node_counts
from orangecontrib.patterns.data.dataset import Dataset

from ...reference.maxent import SupportCounter, enumerate_itemsets
from ...support import baskets

frequent_item_limits = st.sampled_from([0, 2, 256])
"""Values of `MAX_FREQUENT_ITEM_COUNT`: roots from this rank on get separate projections."""


def generate_mixture_rows(seed, n_rows, n_items):
    """Return `n_rows` rows from a mixture of three components, each with independent items."""
    rng = np.random.default_rng(seed)
    probabilities = rng.uniform(0.1, 0.9, (3, n_items))[rng.integers(3, size=n_rows)]
    matrix = rng.random(probabilities.shape) < probabilities
    return [[f"i{item}" for item in np.flatnonzero(row)] for row in matrix]


def encode_rows(rows):
    """Return `rows` as `Transactions`, and a `SupportCounter` for itemsets of item ranks."""
    dataset = Dataset.from_data(rows)
    rank_by_label = dataset.vocabulary.rank_by_label
    count_support = SupportCounter([[rank_by_label[item] for item in row] for row in rows])
    return dataset.transactions, count_support


def unpack_nodes(nodes):
    """Return `nodes` as a list of (itemset, support)."""
    itemsets = np.split(nodes.indices, nodes.indptr[1:-1])[: len(nodes.supports)]
    return [
        (tuple(itemset.tolist()), support)
        for itemset, support in zip(itemsets, nodes.supports.tolist(), strict=True)
    ]


def create_tree(data, frequent_item_limit, batch_capacity=enumeration.BATCH_NODE_CAPACITY):
    """Return an enumeration tree over all rows and non-constant items of `data`."""
    with (
        patch.object(tidsets, "MAX_FREQUENT_ITEM_COUNT", frequent_item_limit),
        patch.object(enumeration, "BATCH_NODE_CAPACITY", batch_capacity),
    ):
        return enumeration.EnumerationTree(data, data.weights, data.supports < data.n_rows)


@given(
    baskets(max_rows=80),
    st.integers(1, 4),
    frequent_item_limits,
    st.sampled_from([enumeration.BATCH_NODE_CAPACITY, 2]),
)
@example(  # {i0, i1} implies i2, which is its root
    rows=[row.split() for row in ("i0 i2", "i0 i4", "i1 i4", "i0 i1 i2 i3 i4", "i0 i1 i2")],
    min_support=1,
    frequent_item_limit=0,
    batch_capacity=enumeration.BATCH_NODE_CAPACITY,
)
def test_tree_enumerates_closed_itemsets_generators_or_all(
    rows, min_support, frequent_item_limit, batch_capacity
):
    data, count_support = encode_rows(rows)
    items = np.flatnonzero(data.supports < data.n_rows).tolist()
    frequent_itemsets = [
        (itemset, count_support(itemset))
        for itemset in enumerate_itemsets(items, min_length=2)
        if count_support(itemset) >= min_support
    ]
    n_frequent_items = np.count_nonzero(
        data.supports[:frequent_item_limit] >= tidsets.MIN_FREQUENT_ITEM_FRACTION * data.n_rows
    )

    def is_closed(itemset):
        """Return whether `itemset` is closed; for a frequent root, among the frequent items."""
        has_rare_root = itemset[-1] >= n_frequent_items
        projected_items = {item for item in items if item < n_frequent_items or has_rare_root}
        return all(
            count_support({*itemset, item}) < count_support(itemset)
            for item in projected_items - {*itemset}
        )

    def is_generator(itemset):
        """Return whether `itemset` is a generator; for a rare root, within the root's rows."""
        removable_items = itemset if itemset[-1] < n_frequent_items else itemset[:-1]
        return all(
            count_support({*itemset} - {item}) > count_support(itemset) for item in removable_items
        )

    predicate_by_kind = {
        enumeration.ALL_ITEMSETS: bool,
        enumeration.CLOSED_ITEMSETS: is_closed,
        enumeration.GENERATOR_ITEMSETS: is_generator,
    }
    for kind, is_expected in predicate_by_kind.items():
        tree = create_tree(data, frequent_item_limit, batch_capacity)
        tree.min_support = min_support
        level = tree.get_singletons()
        actual = []
        while len(level.supports):
            level = enumeration.concatenate_nodes(list(tree.generate_children(level, kind)))
            actual += unpack_nodes(level)
        expected = [entry for entry in frequent_itemsets if is_expected(entry[0])]
        assert sorted(actual) == sorted(expected)


@given(baskets(), frequent_item_limits)
def test_count_supports_matches_reference(rows, frequent_item_limit):
    data, count_support = encode_rows(rows)
    itemsets = enumerate_itemsets(np.flatnonzero(data.supports < data.n_rows).tolist())
    tree = create_tree(data, frequent_item_limit)
    nodes = run_to_completion(tree.count_supports(*pack_itemsets(itemsets)))
    assert unpack_nodes(nodes) == [(itemset, count_support(itemset)) for itemset in itemsets]


@given(st.lists(st.frozensets(st.integers(0, 7), min_size=2), min_size=2, max_size=6, unique=True))
def test_estimated_added_node_count_matches_rebuilt_diagram(item_sets):
    *itemsets, candidate = (tuple(sorted(items)) for items in [range(8), *item_sets])
    # Tracking the item count gives each item a layer, so the candidate splits no item class.
    diagram = build_diagram(itemsets, 9999, tracks_item_count=True)
    group = ItemsetGroup(
        items=diagram.items,
        logits=np.zeros(8),
        itemsets=tuple(itemsets),
        weights=np.zeros(len(itemsets)),
        log_normaliser=0,
        n_nodes=9999,
        terminal_log_weights=np.zeros(9),
    )
    extended_diagram = build_diagram(
        [*itemsets, candidate], 9999, tracks_item_count=True, item_order=diagram.items.tolist()
    )
    candidates = enumeration.create_leaf_nodes([candidate], [0])
    added_counts = estimate_added_node_counts(group, candidates, 8)
    assert added_counts[0] - 1 == len(extended_diagram.states) - len(diagram.states)


@given(baskets(max_items=7), st.booleans(), frequent_item_limits)
def test_local_search_candidates_have_correct_supports(
    rows, has_required_item, frequent_item_limit
):
    count_support = SupportCounter(rows)
    dataset = Dataset.from_data(rows)
    vocabulary = dataset.vocabulary
    space = branch_and_bound.MTVSearchSpace(
        required_items=vocabulary.to_itemset(vocabulary.labels[-1:] if has_required_item else ()),
        exclusive_groups=dataset.exclusive_groups,
    )
    options = MTVOptions(
        space,
        background=(),
        uses_singletons=True,
        uses_length_penalty=False,
        shortlist_size=24,
        max_nodes=20_000,
    )
    null_model = dataset.get_null_model("items")
    initial_state = null_model.model, null_model.entropy_bits, null_model.n_parameters
    with (
        patch.object(tidsets, "MAX_FREQUENT_ITEM_COUNT", frequent_item_limit),
        patch.object(branch_and_bound, "AUTO_SUPPORT_CANDIDATE_COUNT", 1),
    ):
        search = MTVSearch(dataset.transactions, options, initial_state)
        for _ in search.run():
            if len(search.accepted_itemsets) == 3:
                break
    candidates = search.candidate_search.candidate_set
    for index in range(len(candidates)):
        labels = vocabulary.get_labels(candidates.get_itemset(index))
        assert candidates.nodes.supports[index] == count_support(labels)
