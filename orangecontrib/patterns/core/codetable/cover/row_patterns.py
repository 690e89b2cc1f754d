"""For each row, the list of the patterns that it contains, in cover order.

A pattern is stored as a *tagged index*: twice its entry index, plus 1 if the row uses it. All lists
share one array, each with spare capacity. A list that exceeds its capacity moves to the end.
"""

from typing import Any, NamedTuple

import numpy as np

from ...array_utils import grow_array
from ...jit.decorators import create_record_dtype, force_inline, ir_inline, jitable
from ...jit.intrinsics import COMPARE_LANE_COUNT, find_first_match, move_elements, prefetch_element
from ..transaction_index import (
    PREFETCH_THRESHOLD_NNZ,
    TransactionIndex,
    find_item_offset,
    is_short_row,
    prefetch_rows,
)

_MIN_CAPACITY_PER_NONZERO, _MAX_CAPACITY_PER_NONZERO, _TARGET_CAPACITY = 12, 32, 2**24
"""The initial capacity is large: unwritten pages take no memory, and a copy would delay a stop."""
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D

_SPAN_DTYPE = create_record_dtype(start=np.int64, size=np.int32, capacity=np.int32)
_STATE_DTYPE = create_record_dtype(n_reserved=np.int64, n_occurrences=np.int64)


class RowPatterns(NamedTuple):
    """The pattern lists of all rows, and the entry that covers each item of each row."""

    tagged_indices: np.ndarray
    item_masks: np.ndarray
    """The `compute_row_item_mask` of each element of `tagged_indices`."""
    spans: np.ndarray
    """For each row, its slice of `tagged_indices` and `item_masks`."""
    covering_entries: np.ndarray
    """An entry index for each element of `TransactionIndex.indices`."""
    state: Any

    @classmethod
    def create_empty(cls, transactions: TransactionIndex, n_occurrences: int) -> "RowPatterns":
        """Return empty lists for `transactions`, with capacity for `n_occurrences` in total."""
        nnz, n_rows = len(transactions.indices), len(transactions.weights)
        capacity = max(
            _compute_required_capacity(n_occurrences, n_rows),
            _MIN_CAPACITY_PER_NONZERO * nnz,
            min(_MAX_CAPACITY_PER_NONZERO * nnz, _TARGET_CAPACITY),
        )
        return cls(
            tagged_indices=np.zeros(capacity, np.int32),
            item_masks=np.zeros(capacity, np.int64),
            spans=np.zeros(n_rows, _SPAN_DTYPE),
            covering_entries=transactions.indices.copy(),
            state=np.zeros(1, _STATE_DTYPE)[0],
        )

    def ensure_capacity(self) -> "RowPatterns":
        """Return the lists with capacity to insert one more pattern into every row."""
        n_reserved = self.state["n_reserved"]
        capacity = _compute_required_capacity(n_reserved, len(self.spans))
        return self._replace(
            tagged_indices=grow_array(self.tagged_indices, capacity, n_reserved),
            item_masks=grow_array(self.item_masks, capacity, n_reserved),
        )


@force_inline
def tag_index(index: Any, is_entry_used: Any) -> Any:
    """Return the entry `index` shifted left, with `is_entry_used` in the lowest bit."""
    return 2 * index + is_entry_used


@force_inline
def untag_index(tagged_index: Any) -> Any:
    return tagged_index >> 1


@force_inline
def is_used(tagged_index: Any) -> Any:
    return tagged_index & 1 != 0


@force_inline
def _compute_required_capacity(n_reserved: int, n_rows: int) -> int:
    """Return the array size at which all `n_rows` lists, now `n_reserved` elements, can move once.

    A moved list takes 1.5 times its size plus 3, and `compare_masked` reads past the last one.
    """
    return 5 * n_reserved // 2 + 4 * n_rows + COMPARE_LANE_COUNT


@force_inline
def has_spare_capacity(row_patterns: RowPatterns) -> bool:
    """Return whether one more pattern can be inserted into every row of `row_patterns`."""
    capacity = _compute_required_capacity(row_patterns.state.n_reserved, len(row_patterns.spans))
    return capacity <= len(row_patterns.tagged_indices)


@ir_inline
def get_row_patterns(row_patterns: RowPatterns, row: int) -> np.ndarray:
    """Return a view of the tagged indices of `row`."""
    span = row_patterns.spans[row]
    return row_patterns.tagged_indices[span.start : span.start + span.size]


@force_inline
def find_pattern_position(row_patterns: RowPatterns, row: int, index: int) -> int:
    """Return the position of the entry `index` in the list of `row`, which must contain it."""
    start = row_patterns.spans[row].start
    return find_first_match(row_patterns.tagged_indices, start, ~1, tag_index(index, False)) - start


@force_inline
def compute_item_signature(item: int) -> int:
    """Return the Bloom filter signature of `item`: a word with up to three bits set."""
    hashed = (item + 1) * _HASH_MULTIPLIER
    return 1 << ((hashed >> 58) & 63) | 1 << ((hashed >> 45) & 63) | 1 << ((hashed >> 32) & 63)


@force_inline
def compute_row_item_mask(transactions: TransactionIndex, row: int, items: np.ndarray) -> int:
    """Return the bitmask of the positions of `items` in a short `row`, or else a Bloom filter."""
    mask = 0
    if is_short_row(transactions, row):
        for item in items:
            mask |= 1 << (find_item_offset(transactions, row, item) - transactions.indptr[row])
    else:
        for item in items:
            mask |= compute_item_signature(item)
    return mask


@force_inline
def prefetch_row_cover(
    transactions: TransactionIndex,
    row_patterns: RowPatterns,
    rows: np.ndarray,
    position: int,
    reads_covering_entries: bool,
) -> None:
    """Prefetch the rows after `rows[position]`, if the data exceeds the CPU cache.

    It includes their covering entries if `reads_covering_entries`, and otherwise their patterns.
    """
    if len(transactions.indices) > PREFETCH_THRESHOLD_NNZ:
        near_row, far_row = prefetch_rows(transactions, rows, position)
        if reads_covering_entries:
            row_start = transactions.indptr[near_row]
            prefetch_element(row_patterns.covering_entries, row_start)
            prefetch_element(row_patterns.covering_entries, row_start + COMPARE_LANE_COUNT - 1)
        else:
            prefetch_element(row_patterns.spans, far_row)
            start, size = row_patterns.spans[near_row].start, row_patterns.spans[near_row].size
            for offset in (0, 8, 15, min(size, 24), min(size, 32)):  # 8 masks fill a cache line
                prefetch_element(row_patterns.tagged_indices, start + offset)
                prefetch_element(row_patterns.item_masks, start + offset)


@force_inline
def _move_patterns(row_patterns: RowPatterns, start: int, end: int, destination: int) -> None:
    """Move the tagged indices and item masks in `range(start, end)` to `destination`."""
    if end > start:
        move_elements(row_patterns.tagged_indices, start, end - start, destination)
        move_elements(row_patterns.item_masks, start, end - start, destination)


@force_inline
def reserve_row_capacity(row_patterns: RowPatterns, row: int, capacity: int) -> None:
    """Move the list of `row` to a new span of `capacity` elements, after all reserved ones."""
    span, state = row_patterns.spans[row], row_patterns.state
    _move_patterns(row_patterns, span.start, span.start + span.size, state.n_reserved)
    span.start, span.capacity = state.n_reserved, capacity
    state.n_reserved += capacity


@jitable
def insert_row_pattern(
    row_patterns: RowPatterns, row: int, position: int, tagged_index: int, item_mask: int
) -> None:
    """Insert `tagged_index` with its `item_mask` at `position` in the list of `row`."""
    span = row_patterns.spans[row]
    if span.size == span.capacity:
        reserve_row_capacity(row_patterns, row, span.size + (span.size >> 1) + 3)
    offset = span.start + position
    _move_patterns(row_patterns, offset, span.start + span.size, offset + 1)
    row_patterns.tagged_indices[offset] = tagged_index
    row_patterns.item_masks[offset] = item_mask
    span.size += 1
    row_patterns.state.n_occurrences += 1


@force_inline
def remove_row_pattern(row_patterns: RowPatterns, row: int, position: int) -> None:
    """Remove the pattern at `position` from the list of `row`."""
    span = row_patterns.spans[row]
    offset = span.start + position
    _move_patterns(row_patterns, offset + 1, span.start + span.size, offset)
    span.size -= 1
    row_patterns.state.n_occurrences -= 1
