"""A projected database in vertical form: the tidset of each frequent item over some weighted rows.

Weights are decomposed in binary. A row of weight 5 has one bit in a word whose bits count 1, and
another in a word whose bits count 4.
"""

from typing import Any, NamedTuple

import numpy as np

from .bitset import count_trailing_zeros, count_words, set_bit
from .jit.decorators import create_record_dtype, force_inline, jitable

ROW_SLICE_FIELDS: dict[str, type] = dict.fromkeys(["row", "start", "length", "weight"], np.int64)
"""The record fields of a projected row, whose items are `items[start:start + length]`."""


class Projection(NamedTuple):
    """Reusable buffers for one projected database. Each frequent item has a column."""

    dimensions: Any
    """A record of `n_columns` and `n_words`, the length of a tidset."""
    row_slices: np.ndarray
    """The projected rows, as records with `ROW_SLICE_FIELDS`."""
    column_items: np.ndarray
    """The item of each column, in order of first occurrence."""
    supports: np.ndarray
    """By item: its support if it has a column, or else 0."""
    item_to_column: np.ndarray
    """By item: its column, or -1."""
    tidsets: np.ndarray
    """The columns' tidsets, concatenated."""
    weight_shifts: np.ndarray
    """By word: log2 of the weight of each of its bits."""
    bit_to_row_slice: np.ndarray
    next_bit: np.ndarray
    """Scratch, by weight shift: the next unassigned bit."""

    @classmethod
    def allocate_buffers(
        cls, row_slices: np.ndarray, n_items: int, max_word_count: int, capacity: int
    ) -> "Projection":
        """Return an empty projection for tidsets of `max_word_count` words, `capacity` in total."""
        dimensions = np.zeros(1, create_record_dtype(n_columns=np.int64, n_words=np.int64))[0]
        return cls(
            dimensions,
            row_slices,
            column_items=np.zeros(n_items, np.int64),
            supports=np.zeros(n_items, np.int64),
            item_to_column=np.full(n_items, -1, np.int64),
            tidsets=np.empty(capacity, np.int64),
            weight_shifts=np.empty(max_word_count, np.int64),
            bit_to_row_slice=np.empty(64 * max_word_count, np.int32),
            next_bit=np.empty(64, np.int64),
        )


@force_inline
def get_tidset_slice(projection: Projection, item: int) -> slice:
    """Return the slice of `projection.tidsets` that has the tidset of `item`."""
    start = projection.item_to_column[item] * projection.dimensions.n_words
    return slice(start, start + projection.dimensions.n_words)


@jitable
def assign_columns(
    projection: Projection,
    n_row_slices: int,
    items: np.ndarray,
    is_usable: np.ndarray,
    min_support: int,
) -> None:
    """Assign a column to each usable item with `min_support`, and words to each weight shift.

    The first `n_row_slices` of `projection.row_slices`, which index `items`, are the database.
    """
    dimensions, supports, next_bit = projection.dimensions, projection.supports, projection.next_bit
    for item in projection.column_items[: dimensions.n_columns]:
        projection.item_to_column[item], supports[item] = -1, 0
    next_bit[:] = 0
    seen_count = dimensions.n_columns = dimensions.n_words = 0
    for row_slice in projection.row_slices[:n_row_slices]:
        weight = row_slice.weight
        for item in items[row_slice.start : row_slice.start + row_slice.length]:
            if supports[item] == 0:
                projection.column_items[seen_count] = item
                seen_count += 1
            supports[item] += weight
        while weight:
            next_bit[count_trailing_zeros(weight)] += 1
            weight &= weight - 1
    for item in projection.column_items[:seen_count]:
        if supports[item] >= min_support and is_usable[item]:
            projection.column_items[dimensions.n_columns] = item
            projection.item_to_column[item] = dimensions.n_columns
            dimensions.n_columns += 1
        else:
            supports[item] = 0
    for shift in range(64):
        first_word = dimensions.n_words
        dimensions.n_words += count_words(next_bit[shift])
        projection.weight_shifts[first_word : dimensions.n_words] = shift
        next_bit[shift] = 64 * first_word


@jitable
def fill_tidsets(projection: Projection, n_row_slices: int, items: np.ndarray) -> None:
    """Set the bits of the first `n_row_slices` rows in the tidsets, after `assign_columns`."""
    projection.tidsets[: projection.dimensions.n_columns * projection.dimensions.n_words] = 0
    for index, row_slice in enumerate(projection.row_slices[:n_row_slices]):
        weight = row_slice.weight
        while weight:
            bit = projection.next_bit[count_trailing_zeros(weight)]
            projection.next_bit[count_trailing_zeros(weight)] += 1
            weight &= weight - 1
            projection.bit_to_row_slice[bit] = index
            for item in items[row_slice.start : row_slice.start + row_slice.length]:
                if projection.item_to_column[item] >= 0:
                    set_bit(projection.tidsets[get_tidset_slice(projection, item).start :], bit)
