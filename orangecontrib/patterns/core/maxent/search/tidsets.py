"""Tidsets of itemsets, as bitsets over a projection: only the rows that a branch can use.

Branches whose root (rarest item) is a frequent item share one projection of all rows on the
frequent items. Any other root gets a projection of the rows that contain it, on the items that
reach the minimum support there. So a sparse item never has a bitset over all rows.
"""

from typing import NamedTuple

import numpy as np

from ...bitset import count_words, popcount
from ...jit.decorators import create_record_dtype, force_inline, jitable
from ...projection import (
    ROW_SLICE_FIELDS,
    Projection,
    assign_columns,
    fill_tidsets,
    get_tidset_slice,
)
from ...transactions import Transactions

MAX_FREQUENT_ITEM_COUNT = 256
"""The limit on the items of the shared projection, each of which has a bitset over all rows."""

MIN_FREQUENT_ITEM_FRACTION = 1 / 128
"""A rarer item gets a separate projection, since most words of its shared bitset would be 0."""

SHARED_ROOT, NO_ROOT = -1, -2
"""Values of `ProjectionSource.projected_root`: the shared projection, and no valid projection."""

OPERATIONS_PER_PROJECTION, OPERATIONS_PER_ROW, OPERATIONS_PER_ENTRY = 200, 40, 4
"""The assumed costs of building a projection, which count toward the operation budgets."""


class ProjectionSource(NamedTuple):
    """The arrays of `Transactions` in a form that kernels accept, with the projection's state."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    """For each distinct row, its multiplicity; 0 if it is excluded."""
    tidlist_indptr: np.ndarray
    tidlist_indices: np.ndarray
    is_usable: np.ndarray
    """For each item, whether itemsets may contain it."""
    n_frequent_items: int
    """The items below this index share a projection."""
    projected_root: np.ndarray
    """One element: the root of the current projection, or `SHARED_ROOT`, or `NO_ROOT`."""


def create_projection_source(
    data: Transactions, weights: np.ndarray, is_usable: np.ndarray
) -> ProjectionSource:
    """Return a source for `data` with the row `weights`, restricted to the items in `is_usable`."""
    min_support = MIN_FREQUENT_ITEM_FRACTION * data.n_rows
    n_frequent_items = int((data.supports[:MAX_FREQUENT_ITEM_COUNT] >= min_support).sum())
    tidlist_indptr, tidlist_indices = data.tidlists
    return ProjectionSource(
        data.indptr,
        data.indices,
        weights,
        tidlist_indptr,
        tidlist_indices,
        is_usable,
        n_frequent_items,
        np.array([NO_ROOT], np.int64),
    )


def allocate_projection(data: Transactions, source: ProjectionSource) -> Projection:
    """Return a projection whose buffers are large enough for any root of `source`."""
    # Each bit of the row weights can start a new word, and `update_projection` appends one.
    extra_word_count = int(data.weights.max()).bit_length() + 1
    shared_word_count = count_words(data.n_rows) + extra_word_count
    max_rare_support = int(data.supports[source.n_frequent_items :].max(initial=0))
    rare_word_count = count_words(max_rare_support) + extra_word_count
    capacity = max(source.n_frequent_items * shared_word_count, data.n_items * rare_word_count)
    row_slices = np.empty(data.n_distinct_rows, create_record_dtype(**ROW_SLICE_FIELDS))
    return Projection.allocate_buffers(row_slices, data.n_items, shared_word_count, capacity)


@jitable
def update_projection(
    source: ProjectionSource, root: int, min_support: int, projection: Projection
) -> int:
    """Rebuild `projection` for the branches of `root` if necessary; return the operation count."""
    root = SHARED_ROOT if root < source.n_frequent_items else root
    dimensions = projection.dimensions
    if source.projected_root[0] == root:
        return 0
    source.projected_root[0], n_slices, operation_count = root, 0, OPERATIONS_PER_PROJECTION
    start = 0 if root == SHARED_ROOT else source.tidlist_indptr[root]
    end = len(source.weights) if root == SHARED_ROOT else source.tidlist_indptr[root + 1]
    for index in range(start, end):
        row = index if root == SHARED_ROOT else source.tidlist_indices[index]
        row_slice = projection.row_slices[n_slices]
        row_slice.row = row
        row_slice.start = source.indptr[row]
        row_slice.weight = source.weights[row]
        row_slice.length = source.indptr[row + 1] - row_slice.start
        n_slices += row_slice.weight > 0
        operation_count += (row_slice.weight > 0) * (
            OPERATIONS_PER_ROW + OPERATIONS_PER_ENTRY * row_slice.length
        )
        while root == SHARED_ROOT and row_slice.length:
            if source.indices[row_slice.start + row_slice.length - 1] < source.n_frequent_items:
                break
            row_slice.length -= 1
    assign_columns(projection, n_slices, source.indices, source.is_usable, min_support)
    # An extra word represents the rows without the root, so that no itemset implies the root.
    projection.weight_shifts[dimensions.n_words] = 0
    dimensions.n_words += 1
    fill_tidsets(projection, n_slices, source.indices)
    for item in projection.column_items[: 0 if root == SHARED_ROOT else dimensions.n_columns]:
        projection.tidsets[get_tidset_slice(projection, item).stop - 1] = item != root
    return operation_count + dimensions.n_columns * dimensions.n_words


class SparseTidset(NamedTuple):
    """The tidset of an itemset in a projection, stored as its nonzero words."""

    word_indices: np.ndarray
    """The index of each of `words` in the dense bitset."""
    words: np.ndarray
    one_missing_tidset: np.ndarray
    """The dense bitset of the rows that lack exactly one item of the itemset."""


def allocate_sparse_tidset(projection: Projection) -> SparseTidset:
    """Return an uninitialized tidset with the capacity for any bitset of `projection`."""
    return SparseTidset(*np.empty((3, len(projection.weight_shifts)), np.int64))


@jitable
def intersect_tidsets(projection: Projection, itemset: np.ndarray, tidset: SparseTidset) -> int:
    """Write the tidset of `itemset` to `tidset`, and return its number of nonzero words."""
    n_words = projection.dimensions.n_words
    words, one_missing = tidset.words[:n_words], tidset.one_missing_tidset[:n_words]
    for word in range(n_words):
        words[word], one_missing[word] = -1, 0
    for item in itemset:
        if projection.item_to_column[item] < 0:
            return 0
        item_tidset = projection.tidsets[get_tidset_slice(projection, item)]
        for word in range(n_words):
            one_missing[word] = (
                one_missing[word] & item_tidset[word] | words[word] & ~item_tidset[word]
            )
            words[word] &= item_tidset[word]
    word_count = 0
    for word in range(n_words):
        bits = words[word]
        tidset.word_indices[word_count], words[word_count] = word, bits
        word_count += bits != 0
    return word_count


@force_inline
def count_extension_support(
    projection: Projection, tidset: SparseTidset, word_count: int, item: int
) -> int:
    """Return the support of `item` within `tidset`, which has `word_count` nonzero words."""
    item_tidset, support = projection.tidsets[get_tidset_slice(projection, item)], 0
    for index in range(word_count):
        word = np.uint64(tidset.word_indices[index])  # unsigned: avoids the negative-index check
        support += (
            popcount(tidset.words[index] & item_tidset[word]) << projection.weight_shifts[word]
        )
    return support
