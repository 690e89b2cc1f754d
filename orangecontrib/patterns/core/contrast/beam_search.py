"""Beam search for conjunctions of a table's values that predict a group.

Unlike mining, it also finds conjunctions whose items are independent of each other.
"""

from itertools import product

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset, find_occurrences
from ..monitor import Monitor
from ..statistics import compute_log_likelihood_ratio
from .contingency_table import compute_weighted_gain
from .missing_values import MissingValueIndex

MAX_CONJUNCTION_LENGTH = 3
_BEAM_WIDTH = 40
"""This many conjunctions are extended at each length, and twice as many are returned."""
_TILE_SIZE = 1024
"""Extensions are scored in tiles of this many parents and items, which limits memory."""
_MAX_CACHED_TILE_COUNT = 10
"""The pair supports of this many tiles are kept for the search of the next group."""
_MAX_SPARSE_DENSITY = 0.02
"""Below this geometric mean of two densities, a sparse product is faster than a dense one."""
_BLOCK_ELEMENT_COUNT = 2**22
"""Rows are made dense in blocks of this many elements, which limits memory."""
_MIN_ITEM_GAIN = 4.0
"""The log-likelihood ratio that each item must have among the rows with the other items."""


class ConjunctionBeamSearch:
    """Scores all pairs of `items`, and extends the best by a third item.

    The time is quadratic in the number of items. `weights` has the sampling weight of each row.
    """

    def __init__(
        self,
        matrix: sp.csr_array,
        items: np.ndarray,
        monitor: Monitor,
        weights: np.ndarray | None = None,
    ) -> None:
        self._items = items
        self._monitor = monitor
        self._matrix = matrix[:, items].sorted_indices()
        self._item_tiles = _split_columns(self._matrix)
        self._weights = np.ones(matrix.shape[0]) if weights is None else weights
        self._pair_supports: dict[tuple[int, int], np.ndarray] = {}

    def find_candidates(self, is_in_group: np.ndarray, probabilities: np.ndarray) -> list[Itemset]:
        """Return the conjunctions in whose rows `is_in_group` deviates most from a model.

        `probabilities` has the model's probability of being in the group, for each row.
        """
        candidates: list[Itemset] = []
        parents: list[Itemset] = [(item,) for item in range(len(self._items))]
        for _ in range(2, MAX_CONJUNCTION_LENGTH + 1):
            children = self._find_best_extensions(parents, is_in_group, probabilities)
            candidates += [tuple(sorted(self._items[list(child)].tolist())) for child in children]
            if not (parents := children[:_BEAM_WIDTH]):
                break
        return candidates

    def _find_best_extensions(
        self, parents: list[Itemset], is_in_group: np.ndarray, probabilities: np.ndarray
    ) -> list[Itemset]:
        """Return the distinct extensions of `parents` by an item with the highest gain, best first.

        The gain is the log-likelihood ratio against `probabilities`. The item must add
        `_MIN_ITEM_GAIN` to its parent; in a pair, either item can be the parent.
        """
        are_pairs = len(parents[0]) == 1
        occurrences = self._matrix if are_pairs else find_occurrences(self._matrix, parents)
        parent_tiles = self._item_tiles if are_pairs else _split_columns(occurrences)
        group_weights = self._weights * is_in_group
        parent_counts = np.array([group_weights @ occurrences, self._weights @ occurrences])
        best: dict[Itemset, float] = {}
        for tile in product(parent_tiles, self._item_tiles):
            parent_start, item_start = tile
            if are_pairs and item_start < parent_start:
                continue
            factors = parent_tiles[parent_start], self._item_tiles[item_start]
            supports = self._pair_supports.get(tile) if are_pairs else None
            if supports is None:
                supports = self._sum_products(*factors, self._weights)
                if are_pairs and len(self._pair_supports) < _MAX_CACHED_TILE_COUNT:
                    self._pair_supports[tile] = supports
            observed = self._sum_products(*factors, group_weights)
            if probabilities.min() == probabilities.max():
                expected = supports * float(probabilities[0])
            else:
                expected = self._sum_products(*factors, self._weights * probabilities)

            # Pearson's chi-squared bounds the gain from above, and needs no logarithm.
            min_gain = min(best.values()) if len(best) == 2 * _BEAM_WIDTH else 0.0
            squared_errors = np.square(observed - expected)
            cells = np.nonzero(
                squared_errors * supports > min_gain * expected * (supports - expected)
            )
            counts = observed[cells].astype(float), supports[cells].astype(float)
            gains = compute_log_likelihood_ratio(
                np.minimum(*counts), expected[cells].astype(float), counts[1]
            )
            parent_indices, items = cells[0] + parent_start, cells[1] + item_start
            item_gains = abs(compute_weighted_gain(*counts, *parent_counts[:, parent_indices]))
            if are_pairs:
                reverse_gains = compute_weighted_gain(*counts, *parent_counts[:, items])
                item_gains = np.maximum(item_gains, abs(reverse_gains))
            passed = np.flatnonzero((gains > min_gain) & (item_gains >= _MIN_ITEM_GAIN))
            for index in passed[np.argsort(-gains[passed], kind="stable")[: 4 * _BEAM_WIDTH]]:
                parent, item = parents[parent_indices[index]], int(items[index])
                if item not in parent:
                    best.setdefault(tuple(sorted((*parent, item))), float(gains[index]))
            best = dict(sorted(best.items(), key=lambda entry: -entry[1])[: 2 * _BEAM_WIDTH])
        return list(best)

    def _sum_products(
        self, parents: sp.csr_array, items: sp.csr_array, values: np.ndarray
    ) -> np.ndarray:
        """Return parents by items, as float32: the sum of `values` over the rows that have both."""
        self._monitor.raise_if_stopped()
        rows, shape = np.flatnonzero(values), (parents.shape[1], items.shape[1])
        values = values.astype(np.float32)
        element_product = len(values) ** 2 * shape[0] * shape[1]
        if parents.nnz * items.nnz < _MAX_SPARSE_DENSITY**2 * element_product:
            return (parents[rows].T @ (sp.diags_array(values[rows]) @ items[rows])).toarray()
        sums = np.zeros(shape, np.float32)
        for block in np.array_split(rows, 1 + len(rows) * max(shape) // _BLOCK_ELEMENT_COUNT):
            self._monitor.raise_if_stopped()
            weighted = parents[block].toarray() * values[block, None]
            sums += weighted.T @ items[block].toarray().astype(np.float32)
        return sums


def _split_columns(matrix: sp.csr_array) -> dict[int, sp.csr_array]:
    """Return the tiles of `_TILE_SIZE` columns of `matrix`, by the index of their first column."""
    starts = range(0, matrix.shape[1], _TILE_SIZE)
    return {start: matrix[:, start : start + _TILE_SIZE] for start in starts}


def compute_productive_mask(
    matrix: sp.csr_array,
    itemsets: list[Itemset],
    is_in_group: np.ndarray,
    row_weights: np.ndarray,
    missing_values: MissingValueIndex,
) -> np.ndarray:
    """Return, for each of `itemsets`, whether every item strengthens the effect of the others.

    Each itemset is compared with its subsets among the rows in which its columns are known.
    """
    is_productive = np.zeros(len(itemsets), bool)
    for indices, weights in missing_values.partition_itemsets(itemsets, row_weights):
        block = [itemsets[index] for index in indices]
        subsets = [
            itemset[:index] + itemset[index + 1 :]
            for itemset in block
            for index in range(len(itemset))
        ]
        n_itemsets, group_weights = len(block), weights * is_in_group
        segment_ids = np.repeat(np.arange(n_itemsets), list(map(len, block)))
        occurrences = find_occurrences(matrix, [*block, *subsets])
        group_counts, subset_group_counts = np.split(group_weights @ occurrences, [n_itemsets])
        supports, subset_supports = np.split(weights @ occurrences, [n_itemsets])
        signs = np.sign(group_counts - supports * group_weights.sum() / weights.sum())
        gains = signs[segment_ids] * compute_weighted_gain(
            group_counts[segment_ids], supports[segment_ids], subset_group_counts, subset_supports
        )
        is_productive[indices] = np.bincount(segment_ids, gains < _MIN_ITEM_GAIN, n_itemsets) == 0
    return is_productive
