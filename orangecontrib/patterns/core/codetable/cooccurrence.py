"""Co-usage counts: the number of rows in whose cover two entries are both used.

By default they are counted from the covers of the rows that use an entry. For *wide* data, with few
long rows, it is faster to keep a usage tidset per entry and to intersect it with all the others.
"""

from typing import Any, NamedTuple

import numpy as np

from ..array_utils import grow_array
from ..bitset import count_trailing_zeros, count_words, popcount
from ..jit.decorators import create_record_dtype, force_inline, int64, jitable
from ..jit.intrinsics import select_branchless
from .code_table import CodeTable, get_entry_items
from .cover.interface import estimate_row_search_operations, find_eligible_rows
from .cover.row_patterns import prefetch_row_cover
from .cover.usage_changes import Cover, get_covering_entry
from .kernel_control import add_operations
from .transaction_index import TransactionIndex

_PARTIAL_ENTRY_COUNT = 100
"""A partial count lists only about this many entries. Trades its time against missed pairs."""
_MIN_ROW_ITEMS_PER_WORD = 16
"""Data is wide if its mean row length exceeds this many items per word of a tidset."""

_CHECK_USAGE_COST, _CHECK_PAIR_USAGE_COST = 15, 20
_COUNT_ROW_COST, _COUNT_ENTRY_COST = 10, 3

_STATE_DTYPE = create_record_dtype(n_synchronized=np.int64)
"""The usage tidsets of the first `n_synchronized` dirty entries are up to date."""


class CooccurrenceCounter(NamedTuple):
    """The arrays for counting the co-usages of one entry at a time."""

    state: Any
    cooccurring_entries: np.ndarray
    """Scratch: the indices of the entries that are used together with the current entry."""
    co_usages: np.ndarray
    """Scratch: each entry's co-usage with the current entry. All zero between counts."""
    usage_tidsets: np.ndarray
    """Element `[word, entry]` has a bit per row that uses the entry. Empty unless data is wide."""
    row_bit_offsets: np.ndarray
    """The first bit of each distinct row, which has as many bits as its weight."""

    @classmethod
    def from_transaction_index(cls, transactions: TransactionIndex) -> "CooccurrenceCounter":
        """Return a counter for `transactions`. Call `ensure_capacity` before using it."""
        weights = transactions.weights
        n_words = count_words(int(weights.sum()))
        is_wide = len(transactions.indices) > _MIN_ROW_ITEMS_PER_WORD * n_words * len(weights)
        return cls(
            np.zeros(1, _STATE_DTYPE)[0],
            cooccurring_entries=np.zeros(0, np.int32),
            co_usages=np.zeros(0, np.int32),
            usage_tidsets=np.zeros((n_words if is_wide else 0, 0), np.int64),
            row_bit_offsets=np.cumsum(weights) - weights,
        )

    def ensure_capacity(self, table: CodeTable) -> "CooccurrenceCounter":
        """Return the counter with capacity for all entries of `table`."""
        size = len(table.entries) + 1
        if size <= len(self.co_usages):
            return self
        n_new_columns = 2 * size - self.usage_tidsets.shape[1]
        return self._replace(
            cooccurring_entries=grow_array(self.cooccurring_entries, size),
            co_usages=grow_array(self.co_usages, size),
            usage_tidsets=np.pad(self.usage_tidsets, [(0, 0), (0, n_new_columns)]),
        )


@jitable
def _find_using_rows(table: CodeTable, cover: Cover, index: int, control: Any) -> int:
    """Write the rows that use the entry `index` to `cover.row_buffer`, and return their number."""
    items = get_entry_items(table, index)
    rows = cover.row_buffer[
        : find_eligible_rows(cover, table, items, len(items) + 1, table.entries[index].support)
    ]
    n_using_rows = 0
    for position, row in enumerate(rows):
        prefetch_row_cover(cover.transactions, cover.row_patterns, rows, position, True)
        rows[n_using_rows] = row
        n_using_rows += get_covering_entry(cover, row, items[0]) == index
    search_cost = estimate_row_search_operations(cover, items)
    add_operations(control, search_cost + _CHECK_USAGE_COST * len(rows))
    return n_using_rows


@force_inline
def update_usage_tidsets(
    table: CodeTable, cover: Cover, counter: CooccurrenceCounter, control: Any
) -> None:
    """Rebuild the usage tidsets, if any, of the entries newly added to `table.dirty_entries`."""
    totals, tidsets = table.totals, counter.usage_tidsets
    end = totals.n_dirty * (len(tidsets) > 0)
    for index in table.dirty_entries[counter.state.n_synchronized : end]:
        tidsets[:, index] = 0
        for row in cover.row_buffer[: _find_using_rows(table, cover, int64(index), control)]:
            first_bit = counter.row_bit_offsets[row]
            for bit in range(first_bit, first_bit + cover.transactions.weights[row]):
                tidsets[bit >> 6, index] |= 1 << (bit & 63)
    counter.state.n_synchronized = totals.n_dirty


@jitable
def count_co_usages(
    table: CodeTable,
    cover: Cover,
    counter: CooccurrenceCounter,
    index: int,
    is_partial: bool,
    control: Any,
) -> int:
    """List the entries whose co-usage with the entry `index` is at least 2; return their number.

    It fills `counter.cooccurring_entries` and `counter.co_usages`, and the caller must reset the
    latter to 0. If `is_partial`, it may list only the entries with the highest co-usages.
    """
    if len(counter.usage_tidsets):
        entry_cost = len(counter.usage_tidsets) + _COUNT_ENTRY_COST
        add_operations(control, entry_cost * table.totals.n_entries >> 2)  # vectorized
        return _count_with_tidsets(counter, table.totals.n_entries, index, is_partial)
    transactions, indptr = cover.transactions, cover.transactions.indptr
    co_usages, cooccurring = counter.co_usages, counter.cooccurring_entries
    rows, n_seen = cover.row_buffer[: _find_using_rows(table, cover, index, control)], 0
    for position, row in enumerate(rows):
        prefetch_row_cover(transactions, cover.row_patterns, rows, position, True)
        weight = transactions.weights[row]
        for covering_entry in cover.row_patterns.covering_entries[indptr[row] : indptr[row + 1]]:
            cooccurring[np.uint64(n_seen)] = covering_entry
            n_seen += co_usages[np.uint32(covering_entry)] == 0
            co_usages[np.uint32(covering_entry)] += weight
        add_operations(control, _COUNT_ROW_COST + indptr[row + 1] - indptr[row])
    # Each entry was counted once per item. All singletons read the length of entry 0, which stays
    # in the CPU cache.
    n_items = table.totals.n_items
    for other in cooccurring[:n_seen]:
        length = table.entries[np.uint32(select_branchless(other < n_items, 0, other))].length
        co_usages[np.uint32(other)] = np.uint32(co_usages[np.uint32(other)]) // np.uint32(length)
    n_listed = 0
    for other in cooccurring[:n_seen]:
        cooccurring[np.uint64(n_listed)] = other
        n_listed += co_usages[np.uint32(other)] > 1
        co_usages[np.uint32(other)] *= co_usages[np.uint32(other)] > 1
    add_operations(control, _COUNT_ENTRY_COST * n_seen)
    return n_listed


@force_inline
def _find_co_usage_threshold(co_usages: np.ndarray, max_co_usage: int) -> int:
    """Return the highest threshold that more than `_PARTIAL_ENTRY_COUNT` of `co_usages` reach.

    It is found by binary search from 2 to `max_co_usage`, and is 2 if there is none.
    """
    low, high = 2, max_co_usage
    while low < high:
        middle, count = np.int32((low + high + 1) >> 1), np.int32(0)
        for index in range(len(co_usages)):
            count = np.int32(count + (co_usages[index] >= middle))
        low, high = (int(middle), high) if count > _PARTIAL_ENTRY_COUNT else (low, int(middle) - 1)
    return low


@force_inline
def _count_with_tidsets(
    counter: CooccurrenceCounter, n_entries: int, index: int, is_partial: bool
) -> int:
    """Implement `count_co_usages` for wide data, by intersecting usage tidsets."""
    co_usages, n_listed = counter.co_usages[:n_entries], 0
    for entry_words in counter.usage_tidsets:
        word = entry_words[index]
        for other in range(n_entries if word else 0):
            co_usages[other] += popcount(entry_words[other] & word)
    threshold = _find_co_usage_threshold(co_usages, co_usages[index]) if is_partial else 2
    for start in range(0, n_entries, 64):
        chunk, match_mask = co_usages[start : start + 64], 0
        for offset in range(len(chunk)):
            match_mask |= (chunk[offset] >= threshold) << offset
            chunk[offset] *= chunk[offset] >= threshold
        while match_mask:
            counter.cooccurring_entries[n_listed] = start + count_trailing_zeros(match_mask)
            n_listed += 1
            match_mask &= match_mask - 1
    return n_listed


@force_inline
def count_pair_co_usage(
    table: CodeTable,
    cover: Cover,
    counter: CooccurrenceCounter,
    first: int,
    second: int,
    union: np.ndarray,
    control: Any,
) -> int:
    """Return the co-usage of the entries `first` and `second`, whose merged items are `union`."""
    co_usage = 0
    if len(counter.usage_tidsets):
        for entry_words in counter.usage_tidsets:
            co_usage += popcount(entry_words[first] & entry_words[second])
        return co_usage
    first_items, second_items = get_entry_items(table, first), get_entry_items(table, second)
    length = max(len(first_items), len(second_items)) + 1
    rows = cover.row_buffer[: find_eligible_rows(cover, table, union, length, int64(0))]
    for position, row in enumerate(rows):
        prefetch_row_cover(cover.transactions, cover.row_patterns, rows, position, True)
        if (
            get_covering_entry(cover, row, first_items[0]) == first
            and get_covering_entry(cover, row, second_items[0]) == second
        ):
            co_usage += cover.transactions.weights[row]
    search_cost = estimate_row_search_operations(cover, union)
    add_operations(control, search_cost + _CHECK_PAIR_USAGE_COST * len(rows))
    return co_usage
