"""A binary data set in CSR form, with duplicate rows merged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..utils.pickle_registry import Storable
from .jit.decorators import force_inline, kernel


@dataclass(frozen=True)
class Transactions(Storable):
    """The distinct rows of a data set, in lexicographic order.

    That order is independent of the input's, and makes similar rows adjacent.
    Miners expect items to be ranks: item 0 has the highest support.
    """

    indptr: np.ndarray
    """int64. Distinct row `r` contains `indices[indptr[r]:indptr[r + 1]]`, ascending."""
    indices: np.ndarray
    """int32."""
    weights: np.ndarray
    """int64. The multiplicity of each distinct row."""
    distinct_row_indices: np.ndarray
    """int32. For each row of the data, the index of its distinct row."""
    n_items: int
    budget_scale: float = 1.0
    """The factor on the operation budget of every search on this data."""

    @classmethod
    def from_matrix(cls, matrix: sp.csr_array) -> "Transactions":
        """Merge the rows of `matrix`, whose stored entries must be sorted and are the items."""
        order, is_first = argsort_csr_rows(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        )
        inverse = np.empty(len(order), np.int32)
        inverse[order] = np.cumsum(is_first) - 1
        distinct = matrix[order[is_first]]
        return cls(
            distinct.indptr.astype(np.int64),
            distinct.indices.astype(np.int32, copy=False),
            np.bincount(inverse).astype(np.int64),
            inverse,
            matrix.shape[1],
        )

    def truncate_items(self, n_items: int) -> "Transactions":
        """Return the transactions over the first `n_items` items, with new duplicates merged."""
        if n_items == self.n_items:
            return self
        merged = Transactions.from_matrix(self.matrix[:, :n_items])
        inverse = merged.distinct_row_indices[self.distinct_row_indices]
        weights = np.bincount(inverse).astype(np.int64)
        return replace(merged, weights=weights, distinct_row_indices=inverse)

    def count_frequent_items(self, min_support: int) -> int:
        return int(np.count_nonzero(self.supports >= min_support))

    @property
    def n_rows(self) -> int:
        return len(self.distinct_row_indices)

    @property
    def n_distinct_rows(self) -> int:
        return len(self.weights)

    @cached_property
    def matrix(self) -> sp.csr_array:
        """A boolean matrix of distinct rows by items."""
        return build_boolean_csr(self.indptr, self.indices, self.n_items)

    @cached_property
    def tidlists(self) -> tuple[np.ndarray, np.ndarray]:
        """(indptr, rows): item `i` is in the distinct rows `rows[indptr[i]:indptr[i + 1]]`."""
        csc = self.matrix.tocsc()
        return csc.indptr.astype(np.int64), csc.indices.astype(np.int32, copy=False)

    @cached_property
    def supports(self) -> np.ndarray:
        """int64. The number of rows that contain each item."""
        return self.weights @ self.matrix


def build_boolean_csr(indptr: np.ndarray, indices: np.ndarray, n_columns: int) -> sp.csr_array:
    """Return the matrix of `n_columns` that is true at the CSR entries `indptr` and `indices`."""
    return sp.csr_array(
        (np.ones(len(indices), bool), indices, indptr.astype(np.int32)),
        shape=(len(indptr) - 1, n_columns),
    )


def argsort_csr_rows(indptr: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lexicographic order of CSR rows, and a mask of the first of each run of equals."""
    n_rows = len(indptr) - 1
    order = np.arange(n_rows, dtype=np.int32)
    is_first = np.zeros(n_rows, bool)
    stack = np.empty((n_rows + 1, 3), np.int32)
    _run_multikey_quicksort(indptr, indices, order, is_first, np.empty_like(order), stack)
    return order, is_first


@force_inline
def _swap_elements(values: np.ndarray, a: int, b: int) -> None:
    values[a], values[b] = values[b], values[a]


@force_inline
def _push_range(stack: np.ndarray, stack_size: int, low: int, high: int, depth: int) -> int:
    """Push the range from `low` to `high` unless it is empty, and return the new stack size."""
    stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2] = low, high, depth
    return stack_size + (high > low)


@kernel
def _run_multikey_quicksort(
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    is_first: np.ndarray,
    keys: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Sort `order` by Bentley and Sedgewick's string sort, and fill `is_first`.

    `stack` has ranges of `order` whose rows are equal up to a depth; `keys` is scratch.
    """
    stack_size = _push_range(stack, 0, 0, len(order), 0)
    while stack_size:
        stack_size -= 1
        low, high, depth = stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2]
        is_first[low] = True
        if high - low == 1:
            continue
        if depth >= 0:  # a negative depth, ~depth, means that `keys` is already filled
            for index in range(low, high):
                entry = indptr[order[index]] + depth
                keys[index] = indices[entry] if entry < indptr[order[index] + 1] else -1
        else:
            depth = ~depth
        pivot = keys[low + (low * 7919 + high * 104729) % (high - low)]  # pseudo-random by primes
        less_end, index, greater_start = low + 0, low + 0, high + 0
        while index < greater_start:
            key = keys[index]
            if key > pivot:
                greater_start -= 1
                _swap_elements(keys, index, greater_start)
                _swap_elements(order, index, greater_start)
                continue
            if key < pivot:
                _swap_elements(keys, index, less_end)
                _swap_elements(order, index, less_end)
                less_end += 1
            index += 1
        is_first[less_end] = True
        stack_size = _push_range(stack, stack_size, low, less_end, ~depth)
        stack_size = _push_range(stack, stack_size, greater_start, high, ~depth)
        if pivot >= 0:
            stack_size = _push_range(stack, stack_size, less_end, greater_start, depth + 1)
