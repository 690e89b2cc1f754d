"""Naive reference implementations of itemset mining, code tables and the SHrimp paper's SH-tree.

Rows are frozensets of item ranks, and itemsets are sorted tuples of ranks. A `table` is a list of
patterns in cover order; its singletons are implicit.
"""

from collections import Counter
from itertools import combinations
from math import comb, log2

import numpy as np

TOLERANCE_BITS = 1e-6
RETEST_THRESHOLD_BITS = 20


def rank_items(baskets):
    """Return the labels of `baskets` ordered by rank, and the rows as sets of ranks.

    The natural order of the labels must equal their order by length and then by text.
    """
    counts = Counter(label for basket in baskets for label in set(basket))
    labels = sorted(counts, key=lambda label: (counts[label], len(label), label), reverse=True)
    return labels, [frozenset(map(labels.index, basket)) for basket in baskets]


def count_support(rows, itemset):
    return sum(row.issuperset(itemset) for row in rows)


def find_frequent_itemsets(rows, min_support, max_length=None):
    """Return {itemset: support} for the itemsets with `min_support` and at most `max_length`."""
    supports = Counter(
        itemset
        for row in rows
        for length in range(1, min(len(row), max_length or len(row)) + 1)
        for itemset in combinations(sorted(row), length)
    )
    return {itemset: support for itemset, support in supports.items() if support >= min_support}


def find_closed_itemsets(rows, min_support, max_length=None):
    """Return the closed itemsets among those of `find_frequent_itemsets`."""
    return {
        itemset: support
        for itemset, support in find_frequent_itemsets(rows, min_support, max_length).items()
        if frozenset.intersection(*(row for row in rows if row.issuperset(itemset))) == {*itemset}
    }


def sort_in_cover_order(rows, patterns):
    """Return `patterns` by decreasing length, decreasing support, then lexicographically."""
    return sorted(
        patterns, key=lambda pattern: (-len(pattern), -count_support(rows, pattern), pattern)
    )


def compute_row_cover(row, table):
    """Return the entries of `table` that cover `row`, with singletons last (Algorithm 2)."""
    uncovered_items = set(row)
    cover = []
    for pattern in table:
        if uncovered_items.issuperset(pattern):
            cover.append(pattern)
            uncovered_items.difference_update(pattern)
    return cover + [(item,) for item in sorted(uncovered_items)]


def count_usages(rows, table):
    """Return a Counter of the `rows` whose cover uses each entry of `table`."""
    usages = Counter()
    for row, weight in Counter(rows).items():
        for entry in compute_row_cover(row, table):
            usages[entry] += weight
    return usages


def compute_bits_from_usages(rows, usages):
    """Return the total description length of `rows` for entries with the given `usages`."""
    supports = Counter(item for row in rows for item in row)
    return sum(
        (usage + 1) * log2(usages.total() / usage)
        + sum(log2(supports.total() / supports[item]) for item in entry)
        for entry, usage in usages.items()
        if usage > 0
    )


def compute_total_bits(rows, table):
    return compute_bits_from_usages(rows, count_usages(rows, table))


def compute_bits_saved(rows, table, pattern):
    """Return the increase in total bits if `pattern` is removed from `table`."""
    reduced_table = [other for other in table if other != pattern]
    return compute_total_bits(rows, reduced_table) - compute_total_bits(rows, table)


def find_patterns_with_decreased_usage(rows, old_table, new_table):
    """Return the patterns of `new_table` whose usage is lower than in `old_table`."""
    old_usages, new_usages = count_usages(rows, old_table), count_usages(rows, new_table)
    return [pattern for pattern in new_table if new_usages[pattern] < old_usages[pattern]]


def remove_pattern_if_no_gain(rows, table, pattern):
    """Return `table` without `pattern` if that does not increase the total, or else `table`."""
    should_remove = compute_bits_saved(rows, table, pattern) <= TOLERANCE_BITS
    return [other for other in table if other != pattern] if should_remove else table


def prune_after_acceptance(rows, table, queue):
    """Return `table` after testing the patterns in `queue`, in the order of the C++ Krimp."""
    while queue:
        pattern = queue.pop(0)
        old_table, table = table, remove_pattern_if_no_gain(rows, table, pattern)
        if table != old_table and count_usages(rows, old_table)[pattern]:
            usages = count_usages(rows, table)
            for start in range(len(queue)):  # the C++ Krimp's incomplete bubble sort
                for index in range(start, len(queue) - 1):
                    pair = slice(index, index + 2)
                    queue[pair] = sorted(queue[pair], key=usages.__getitem__)
            for other in find_patterns_with_decreased_usage(rows, old_table, table):
                if other not in queue:
                    higher_usage_indices = [
                        index
                        for index, queued in enumerate(queue)
                        if usages[queued] > usages[other]
                    ]
                    queue.insert(min(higher_usage_indices, default=len(queue)), other)
    return table


def prune_until_stable(rows, table, order):
    """Prune `table` until every pattern has a gain, and return it.

    Each iteration retests in `order` the patterns below `RETEST_THRESHOLD_BITS`, until none is
    removed.
    """
    while True:
        gains = {pattern: compute_bits_saved(rows, table, pattern) for pattern in table}
        if min(gains.values(), default=1) > TOLERANCE_BITS:
            return table
        old_table = None
        while table != old_table:
            old_table = table
            for pattern in order:
                if pattern in table and gains[pattern] < RETEST_THRESHOLD_BITS:
                    gains[pattern] = compute_bits_saved(rows, table, pattern)
                    table = remove_pattern_if_no_gain(rows, table, pattern)


def run_krimp(rows, candidates, prune):
    """Run Algorithm 1 on `candidates`, a dict of supports, with pruning if `prune`.

    Returns the table, and a list of (accepted candidate, total bits after it).
    """
    table, steps = [], []
    bits = compute_total_bits(rows, [])
    for candidate in sorted(candidates, key=lambda c: (-candidates[c], -len(c), c)):
        new_table = sorted([*table, candidate], key=lambda c: (-len(c), -candidates[c], c))
        if len(candidate) > 1 and compute_total_bits(rows, new_table) < bits - TOLERANCE_BITS:
            if prune:
                queue = find_patterns_with_decreased_usage(rows, table, new_table)
                new_table = prune_after_acceptance(rows, new_table, queue)
            table = new_table
            bits = compute_total_bits(rows, table)
            steps.append((candidate, bits))
    if prune and steps:
        table = prune_until_stable(rows, table, [candidate for candidate, _ in steps])
        steps[-1] = steps[-1][0], compute_total_bits(rows, table)
    return table, steps


def estimate_slim_pair_gains(rows, table):
    """Return (estimated gain, union) for each pair of entries with a co-usage of at least 2."""
    usages = count_usages(rows, table)
    co_usages = Counter(
        pair for row in rows for pair in combinations(compute_row_cover(row, table), 2)
    )
    gains = []
    for (first, second), count in co_usages.items():
        if count < 2:
            continue
        union = tuple(sorted(first + second))
        new_usages = usages - Counter({first: count, second: count}) + Counter({union: count})
        gain = compute_bits_from_usages(rows, usages) - compute_bits_from_usages(rows, new_usages)
        gains.append((gain, union))
    return gains


def build_sh_tree(rows, table):
    """Return {path from the root: (row count, inactive items)}, by Definitions 1 and 2."""
    nodes = {}
    for row in rows:
        row_patterns = [pattern for pattern in table if row.issuperset(pattern)]
        singletons = [(item,) for item in sorted(row.difference(*row_patterns))]
        path, covered_items = (), set()
        for entry in row_patterns + singletons:
            path += (entry,)
            inactive_items = covered_items.intersection(entry)
            nodes[path] = (nodes.get(path, (0,))[0] + 1, inactive_items)
            if not inactive_items:
                covered_items.update(entry)
    return nodes


def count_support_range_itemsets(support_range, max_length):
    """Return the number of itemsets of 2 to `max_length` items in `support_range`."""
    records = support_range.intervals.records
    shapes, counts = np.unique(records[["size", "n_required"]], return_counts=True)
    return sum(
        int(count) * comb(size - n_required, length - n_required)
        for (size, n_required), count in zip(shapes.tolist(), counts, strict=True)
        for length in range(max(n_required, 2), min(size, max_length) + 1)
    )


def generate_support_range_itemsets(support_range, max_length):
    """Yield (itemset, support) for each itemset of 2 to `max_length` items in `support_range`."""
    for start, size, n_required, support, _ in support_range.intervals.records.tolist():
        tagged_items = support_range.intervals.tagged_items[start : start + size].tolist()
        required = [tagged >> 1 for tagged in tagged_items if not tagged & 1]
        optional = [tagged >> 1 for tagged in tagged_items if tagged & 1]
        for length in range(max(n_required, 2), min(size, max_length) + 1):
            for chosen in combinations(optional, length - n_required):
                yield tuple(sorted([*required, *chosen])), support
