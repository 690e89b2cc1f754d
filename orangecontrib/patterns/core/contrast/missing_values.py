"""The rows in which an itemset is unknown, because one of its columns is missing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset


class MissingValueIndex:
    """Looks up the unknown rows of itemsets.

    Args:
        matrix: rows by items.
        missing_items: by item, the item that marks a missing value of its column, or else -1.
    """

    def __init__(self, matrix: sp.csr_array, missing_items: np.ndarray) -> None:
        self._missing_items = missing_items.tolist()
        markers = np.unique(missing_items[missing_items >= 0])
        columns = matrix[:, markers].tocsc()
        tidsets = np.split(columns.indices, columns.indptr[1:])
        self._rows_by_marker = dict(zip(markers.tolist(), tidsets, strict=False))

    def _get_markers(self, itemset: Itemset) -> frozenset[int]:
        return frozenset(self._missing_items[item] for item in itemset) - {-1}

    def get_unknown_rows(self, itemset: Itemset) -> np.ndarray:
        """Return the sorted indices of the rows in which a column of `itemset` is missing."""
        tidsets = [self._rows_by_marker[marker] for marker in self._get_markers(itemset)]
        return np.unique(np.concatenate([np.empty(0, np.int32), *tidsets]))

    def get_known_weights(self, itemset: Itemset, weights: np.ndarray) -> np.ndarray:
        """Return a copy of `weights` with 0 in the unknown rows of `itemset`."""
        known_weights = weights.copy()
        known_weights[self.get_unknown_rows(itemset)] = 0
        return known_weights

    def partition_itemsets(
        self, itemsets: Sequence[Itemset], weights: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of `itemsets` that share their unknown rows, and the known weights."""
        if not self._rows_by_marker:
            yield np.arange(len(itemsets)), weights
            return
        indices_by_markers = defaultdict(list)
        for index, itemset in enumerate(itemsets):
            indices_by_markers[self._get_markers(itemset)].append(index)
        for indices in indices_by_markers.values():
            known_weights = self.get_known_weights(itemsets[indices[0]], weights)
            if known_weights.any():
                yield np.array(indices), known_weights
