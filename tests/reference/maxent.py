"""Algorithms 1 to 4 of the MTV paper without optimizations, and the same model by brute force."""

from itertools import combinations, product
from math import log2, prod

import numpy as np
from scipy.optimize import linprog
from scipy.special import entr

MAX_SCALING_ITERATIONS = 10_000
"""Iterative scaling converges slowly if the frequencies rule out some transactions."""

BRUTE_FORCE_TOLERANCE = 1e-11
"""The largest frequency error of `BruteForceModel`; below that of the code under test."""


def compute_h(frequency, estimate):
    """Return the heuristic h of Section 6.1: the KL divergence of `frequency` from `estimate`."""
    estimate = min(max(estimate, 1e-300), 1 - 1e-16)
    present_term = frequency * log2(frequency / estimate) if frequency > 0 else 0
    absent_term = (1 - frequency) * log2((1 - frequency) / (1 - estimate)) if frequency < 1 else 0
    return present_term + absent_term


def compute_block_sizes(itemsets, compute_cumulative_size):
    """Return the (cumulative, exact) size of each transaction block of `itemsets` (Algorithm 2).

    A block is keyed by the itemsets that its transactions contain. `compute_cumulative_size` maps
    a set of items to the size of the set of transactions that contain them.
    """
    unions = {frozenset()}
    for itemset in itemsets:
        unions |= {union | itemset for union in unions}
    cumulative_sizes = {}
    for union in unions:
        block = frozenset(itemset for itemset in itemsets if itemset <= union)
        cumulative_sizes[block] = compute_cumulative_size(union)
    sizes = {}
    for block in sorted(cumulative_sizes, key=len, reverse=True):
        superset_size = sum(size for other_block, size in sizes.items() if block < other_block)
        sizes[block] = cumulative_sizes[block] - superset_size
    return {block: (cumulative_sizes[block], sizes[block]) for block in cumulative_sizes}


def find_independent_groups(itemsets):
    """Partition `itemsets` into connected components of overlapping itemsets (Section 4.4)."""
    groups = []
    for itemset in itemsets:
        overlapping = [group for group in groups if any(itemset & member for member in group)]
        groups = [group for group in groups if group not in overlapping]
        groups.append([member for group in overlapping for member in group] + [itemset])
    return groups


class IterativeScalingModel:
    """The maximum entropy model, fitted and queried as in the paper.

    Attributes:
        item_probabilities: the paper's v, each item's base probability (Section 4.5).
        itemset_factors: the paper's u, for each itemset.
    """

    def __init__(
        self,
        items,
        itemset_frequencies,
        item_frequencies=None,
        tolerance=1e-9,
        check_timeout=lambda: None,
    ):
        """Fit the frequencies to within `tolerance`, calling `check_timeout` at each iteration."""
        self.itemset_frequencies = itemset_frequencies
        self.item_frequencies = item_frequencies or {}
        self.item_probabilities = {item: self.item_frequencies.get(item, 0.5) for item in items}
        self.itemset_factors = dict.fromkeys(itemset_frequencies, 1.0)
        self.groups = [
            (frozenset().union(*group), group)
            for group in find_independent_groups(itemset_frequencies)
        ]
        self._run_iterative_scaling(tolerance, check_timeout)

    def _run_iterative_scaling(self, tolerance, check_timeout):
        """Update each parameter in turn until all errors are below `tolerance` (Algorithm 1)."""
        for _ in range(MAX_SCALING_ITERATIONS):
            check_timeout()
            max_error = 0
            for itemset, frequency in self.itemset_frequencies.items():
                estimate = self.estimate_frequency(itemset)
                self.itemset_factors[itemset] *= (
                    frequency / estimate * (1 - estimate) / (1 - frequency)
                )
                max_error = max(max_error, abs(estimate - frequency))
            for item, frequency in self.item_frequencies.items():
                estimate = self.estimate_frequency(frozenset([item]))
                odds = self.item_probabilities[item] / (1 - self.item_probabilities[item])
                odds = odds * frequency / estimate * (1 - estimate) / (1 - frequency)
                self.item_probabilities[item] = odds / (1 + odds)
                max_error = max(max_error, abs(estimate - frequency))
            if max_error < tolerance:
                return

    def _compute_masses(self, group, query):
        """Return the unnormalized mass of `query` in `group`, and the total mass (Section 4.6)."""
        sizes = compute_block_sizes(
            {*group, query}, lambda items: prod(self.item_probabilities[item] for item in items)
        )
        masses = {
            block: size * prod(self.itemset_factors[member] for member in block if member in group)
            for block, (_, size) in sizes.items()
        }
        return sum(mass for block, mass in masses.items() if query in block), sum(masses.values())

    def estimate_frequency(self, itemset):
        """Return the probability that a transaction contains `itemset`."""
        probability = 1.0
        ungrouped_items = set(itemset)
        for items, group in self.groups:
            if items & itemset:
                query_mass, total_mass = self._compute_masses(group, items & itemset)
                probability *= query_mass / total_mass
                ungrouped_items -= items
        return probability * prod(self.item_probabilities[item] for item in ungrouped_items)

    def compute_normalization_factor(self):
        """Return the paper's u0: the probability of the empty transaction."""
        total_mass = prod(self._compute_masses(group, frozenset())[1] for _, group in self.groups)
        return (
            prod(1 - probability for probability in self.item_probabilities.values()) / total_mass
        )

    def compute_entropy(self):
        """Return the entropy of the model in bits (Corollary 3)."""
        item_term = sum(
            frequency * log2(self.item_probabilities[item] / (1 - self.item_probabilities[item]))
            for item, frequency in self.item_frequencies.items()
        )
        itemset_term = sum(
            frequency * log2(self.itemset_factors[itemset])
            for itemset, frequency in self.itemset_frequencies.items()
        )
        return -log2(self.compute_normalization_factor()) - item_term - itemset_term


class SupportCounter:
    """A callable that returns the support of an itemset in `rows`, by intersecting bitsets."""

    def __init__(self, rows):
        self.n_rows = len(rows)
        self.item_tidsets = {}
        for index, row in enumerate(rows):
            for item in row:
                self.item_tidsets[item] = self.item_tidsets.get(item, 0) | 1 << index

    def __call__(self, itemset):
        tidset = (1 << self.n_rows) - 1
        for item in itemset:
            tidset &= self.item_tidsets[item]
        return tidset.bit_count()


def find_best_itemset(model, count_support, min_support, itemset, tail, best, check_timeout):
    """Return the (h, itemset) with the highest h, by branch and bound (Algorithm 4).

    Searches `itemset` and its frequent extensions by items of `tail`. `best` is the best so far.
    """
    check_timeout()
    frequency = count_support(itemset) / count_support.n_rows
    estimate = model.estimate_frequency(itemset)
    if itemset and compute_h(frequency, estimate) > best[0]:
        best = compute_h(frequency, estimate), itemset
    tail = [item for item in tail if count_support(itemset | {item}) >= min_support]
    largest_extension = itemset.union(tail)
    upper_bound = max(
        compute_h(frequency, model.estimate_frequency(largest_extension)),
        compute_h(count_support(largest_extension) / count_support.n_rows, estimate),
    )
    if upper_bound > best[0]:
        for index, item in enumerate(tail):
            child, child_tail = itemset | {item}, tail[index + 1 :]
            best = find_best_itemset(
                model, count_support, min_support, child, child_tail, best, check_timeout
            )
    return best


def run_reference_mtv(
    rows, min_support, singletons=True, tolerance=1e-9, check_timeout=lambda: None
):
    """Yield (itemset, estimate before, BIC after) for each step that lowers the BIC (Algorithm 3).

    With `singletons`, the model is also constrained to the item frequencies of `rows`.
    """
    count_support = SupportCounter(rows)
    n_rows = len(rows)
    items = sorted(count_support.item_tidsets, key=lambda item: (count_support([item]), item))
    varying_items = [item for item in items if count_support([item]) < n_rows]
    item_frequencies = None
    if singletons:
        item_frequencies = {item: count_support([item]) / n_rows for item in varying_items}

    def fit_model(itemset_frequencies):
        model_items = varying_items if singletons else items
        model = IterativeScalingModel(
            model_items, itemset_frequencies, item_frequencies, tolerance, check_timeout
        )
        n_parameters = len(itemset_frequencies) + (len(items) if singletons else 0)
        return model, n_rows * model.compute_entropy() + n_parameters * log2(n_rows) / 2

    model, score = fit_model({})
    while True:
        _, itemset = find_best_itemset(
            model, count_support, min_support, frozenset(), varying_items, (0, None), check_timeout
        )
        if itemset is None:
            return
        frequency = count_support(itemset) / n_rows
        new_model, new_score = fit_model({**model.itemset_frequencies, itemset: frequency})
        if new_score >= score:
            return
        yield itemset, model.estimate_frequency(itemset), new_score
        model, score = new_model, new_score


class BruteForceModel:
    """The maximum entropy model, as an explicit distribution over all possible transactions.

    It supports frequencies that force some transactions to probability 0.
    """

    def __init__(self, rows, itemsets, columns=(), uses_row_margins=False):
        """Fit the frequencies of `itemsets` in `rows`.

        A transaction has at most one item of each of `columns`. With `uses_row_margins`, the
        distribution of row lengths is fitted too.
        """
        self.items = sorted({item for row in rows for item in row})
        self.transactions = np.array(list(product([False, True], repeat=len(self.items))))
        for column in columns:
            value_counts = self.transactions[:, [*map(self.items.index, column)]].sum(axis=1)
            self.transactions = self.transactions[value_counts < 2]
        count_support = SupportCounter(rows)
        masks = [self.compute_containment_mask(itemset) for itemset in [(), *itemsets]]
        row_counts = [count_support(itemset) for itemset in [(), *itemsets]]
        if uses_row_margins:
            for length in range(len(self.items) + 1):
                masks.append(self.transactions.sum(axis=1) == length)
                row_counts.append(sum(len(set(row)) == length for row in rows))
        masks = np.array(masks)
        targets = np.array(row_counts) / len(rows)
        self.probabilities = self._find_feasible_transactions(masks, targets)
        self.probabilities /= self.probabilities.sum()
        while np.abs(masks @ self.probabilities - targets).max() > BRUTE_FORCE_TOLERANCE:
            for mask, target in zip(masks, targets, strict=True):
                if 0 < target < 1:
                    estimate = self.probabilities[mask].sum()
                    self.probabilities *= np.where(
                        mask, target / estimate, (1 - target) / (1 - estimate)
                    )

    @staticmethod
    def _find_feasible_transactions(masks, targets):
        """Return 1 for each transaction that can have a nonzero probability, and otherwise 0.

        The constraints are that each row of `masks` has the probability in `targets`. The linear
        program splits each unnormalized mass into a part up to 1, which it maximizes, and a rest.
        """
        n_transactions = masks.shape[1]
        centered_masks = masks - targets[:, None]
        solution = linprog(
            np.r_[-np.ones(n_transactions), np.zeros(n_transactions)],
            A_eq=np.hstack([centered_masks, centered_masks]),
            b_eq=np.zeros(len(masks)),
            bounds=[(0, 1)] * n_transactions + [(0, None)] * n_transactions,
        )
        return (solution.x[:n_transactions] > 0.5).astype(float)

    def compute_containment_mask(self, itemset):
        """Return, for each of `transactions`, whether it contains `itemset`."""
        return self.transactions[:, [self.items.index(item) for item in itemset]].all(axis=1)

    def estimate_frequency(self, itemset):
        """Return the probability that a transaction contains `itemset`."""
        return self.probabilities[self.compute_containment_mask(itemset)].sum()

    def compute_entropy(self):
        """Return the entropy of the model in bits."""
        return entr(self.probabilities).sum() / np.log(2)

    def compute_row_bits(self, row):
        """Return the code length of `row` in bits."""
        is_match = (self.transactions == [item in row for item in self.items]).all(axis=1)
        return -log2(self.probabilities[is_match][0])


def enumerate_itemsets(items, min_length=1):
    """Return all subsets of `items` with at least `min_length` items, as tuples, shortest first."""
    return [
        itemset
        for length in range(min_length, len(items) + 1)
        for itemset in combinations(items, length)
    ]
