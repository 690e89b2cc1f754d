"""Groups significant itemsets that describe the same association under one representative."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset, find_occurrences

_MIN_LEVERAGE_FRACTION = 2 / 3
"""A representative has at least this fraction of the leverage of its group's strongest itemset."""
_MIN_ROW_OVERLAP = 0.25
"""An itemset is redundant if over this fraction of its rows contain a similar, stronger one."""
_MIN_WEAK_ROW_OVERLAP = 0.5
_MIN_WEAK_OVERLAP_LIFT = 5
"""With only half of the items shared, long baskets alone could cause the overlap. It must then be
larger, and this many times the stronger itemset's frequency."""


class _InvertedIndex:
    """Maps each item to the indices of the itemsets that contain it."""

    def __init__(self) -> None:
        self._indices_by_item: dict[int, set[int]] = defaultdict(set)

    def add_itemset(self, index: int, itemset: Itemset) -> None:
        for item in itemset:
            self._indices_by_item[item].add(index)

    def find_supersets(self, itemset: Itemset) -> set[int]:
        """Return the indices of the added itemsets that contain `itemset`."""
        index_sets = (self._indices_by_item[item] for item in itemset)
        return set.intersection(*sorted(index_sets, key=len))

    def count_shared_items(self, itemset: Itemset) -> Counter[int]:
        """Return, by index, how many items each added itemset shares with `itemset`."""
        return Counter(index for item in itemset for index in self._indices_by_item[item])


def assign_representatives(
    matrix: sp.csr_array,
    itemsets: Sequence[Itemset],
    leverages: np.ndarray,
    common_items: Set[int] = frozenset(),
) -> np.ndarray:
    """Return the index of the representative of each of `itemsets`, which are strongest first.

    A non-redundant itemset represents itself. `leverages` are the absolute differences between the
    observed and the expected supports. `common_items`, which every itemset was required to contain,
    do not count as shared.
    """
    representatives = _assign_subsets_to_supersets(itemsets, leverages)
    remaining = np.flatnonzero(representatives == np.arange(len(itemsets)))
    remaining_itemsets = [itemsets[index] for index in remaining.tolist()]
    representatives[remaining] = remaining[
        _assign_overlapping_itemsets(matrix, remaining_itemsets, common_items)
    ]
    return _replace_weak_representatives(representatives[representatives], itemsets, leverages)


def _replace_weak_representatives(
    representatives: np.ndarray, itemsets: Sequence[Itemset], leverages: np.ndarray
) -> np.ndarray:
    """Replace a representative below `_MIN_LEVERAGE_FRACTION` by its group's longest one above."""
    groups, strongest, inverse = np.unique(representatives, return_index=True, return_inverse=True)
    is_strong = leverages >= _MIN_LEVERAGE_FRACTION * leverages[strongest][inverse]
    for group in np.flatnonzero(~is_strong[groups]):
        members = np.flatnonzero(is_strong & (inverse == group)).tolist()
        groups[group] = max(members, key=lambda index: len(itemsets[index]))
    return groups[inverse]


def _assign_subsets_to_supersets(itemsets: Sequence[Itemset], leverages: np.ndarray) -> np.ndarray:
    """Map each itemset to its strongest superset if that has over half its leverage, or itself."""
    representatives, inverted_index = np.arange(len(itemsets)), _InvertedIndex()
    for index in sorted(range(len(itemsets)), key=lambda index: -len(itemsets[index])):
        superset = min(inverted_index.find_supersets(itemsets[index]), default=None)
        if superset is not None and 2 * leverages[superset] > leverages[index]:
            representatives[index] = superset
        else:
            inverted_index.add_itemset(index, itemsets[index])
    return representatives


def _assign_overlapping_itemsets(
    matrix: sp.csr_array, itemsets: Sequence[Itemset], common_items: Set[int]
) -> np.ndarray:
    """Map each itemset to the first stronger one that shares many items and rows, or to itself."""
    representatives, inverted_index = np.arange(len(itemsets)), _InvertedIndex()
    if len(itemsets) < 2:
        return representatives
    occurrences = find_occurrences(matrix, itemsets).tocsc()
    tidlists = np.split(occurrences.indices, occurrences.indptr[1:-1])
    row_mask = np.zeros(matrix.shape[0], bool)
    itemsets = [tuple(set(itemset) - common_items) for itemset in itemsets]
    for index, (itemset, tidlist) in enumerate(zip(itemsets, tidlists, strict=True)):
        row_mask[tidlist] = True
        for other, shared_count in sorted(inverted_index.count_shared_items(itemset).items()):
            if shared_count == len(itemsets[other]) or 2 * shared_count > len(itemset):
                min_overlap = _MIN_ROW_OVERLAP
            elif 2 * shared_count == len(itemset):
                lifted_frequency = _MIN_WEAK_OVERLAP_LIFT * len(tidlists[other]) / len(row_mask)
                min_overlap = max(_MIN_WEAK_ROW_OVERLAP, lifted_frequency)
            else:
                continue
            if np.count_nonzero(row_mask[tidlists[other]]) > min_overlap * len(tidlist):
                representatives[index] = other
                break
        else:
            inverted_index.add_itemset(index, itemset)
        row_mask[tidlist] = False
    return representatives
