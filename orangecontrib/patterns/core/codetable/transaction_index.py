"""The transaction arrays that code-table kernels read, and the search for an itemset's rows.

Items are numbered by decreasing support. The *frequent item mask* of a row or an itemset is one
word, with a bit for each of its items below `FREQUENT_ITEM_COUNT`. An *offset* is an index into
`TransactionIndex.indices`, and so identifies one item of one row.
"""

from typing import Any, NamedTuple

import numpy as np

from ..bitset import count_trailing_zeros, count_words, popcount, set_bit
from ..jit.decorators import force_inline, ir_inline, jitable, kernel
from ..jit.intrinsics import COMPARE_LANE_COUNT, compare_masked, find_first_match, prefetch_element
from ..transactions import Transactions

FREQUENT_ITEM_COUNT = 64
MAX_SHORT_ROW_LENGTH = 64
"""Any subset of a row of at most this many items fits in a one-word bitmask."""
PREFETCH_THRESHOLD_NNZ = 2**16
"""Data with more nonzeros than this does not stay in the CPU cache."""
_NEAR_PREFETCH_DISTANCE, _FAR_PREFETCH_DISTANCE = 6, 12
"""In rows. There are two, since the address of a row's items depends on its `indptr` element."""
_MAX_TIDSET_WORD_COUNT = 2**23
"""Limits all tidsets together to 64 MiB."""
_MAX_STORED_WORDS_PER_ROW = 16
"""An item gets a tidset only if that takes at most this many words per row of its tidlist."""
_MAX_SCANNED_WORDS_PER_ROW = 4
"""With more tidset words than this per row of the tidlist, iterating over the list is faster."""
_CHUNK_WORD_COUNT = 1024
"""Tidsets are intersected in chunks of this many words, which fit in the L1 cache."""


class TransactionIndex(NamedTuple):
    """The CSR arrays of the distinct rows of `Transactions`, with indexes by row and by item."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    frequent_item_masks: np.ndarray
    """Shape (n_rows,)."""
    tidlist_indptr: np.ndarray
    tidlist_indices: np.ndarray
    tidsets: np.ndarray
    """A bitset of rows for each of the most frequent items, shape (n_tidsets, n_words)."""
    item_cdf: np.ndarray
    """For each item, the fraction of all nonzeros in earlier items, in units of 2**-31."""
    interpolation_index: np.ndarray
    """One bucket per 8 items of a long row, selected by `item_cdf`: the offset to search from."""


def build_transaction_index(transactions: Transactions) -> TransactionIndex:
    """Return the `TransactionIndex` of `transactions`."""
    tidlist_indptr, tidlist_indices = transactions.tidlists
    n_words = count_words(transactions.n_distinct_rows)
    n_dense_items = int(np.sum(_MAX_STORED_WORDS_PER_ROW * np.diff(tidlist_indptr) >= n_words))
    n_tidsets = min(n_dense_items, _MAX_TIDSET_WORD_COUNT // n_words)
    # `compare_masked` reads past the end of the array.
    padded_indices = np.pad(transactions.indices, (0, COMPARE_LANE_COUNT))
    transaction_index = TransactionIndex(
        indptr=transactions.indptr,
        indices=padded_indices[:-COMPARE_LANE_COUNT],
        weights=transactions.weights,
        frequent_item_masks=np.zeros(transactions.n_distinct_rows, np.int64),
        tidlist_indptr=tidlist_indptr,
        tidlist_indices=tidlist_indices,
        tidsets=np.zeros((n_tidsets, n_words), np.int64),
        item_cdf=((tidlist_indptr[:-1] << 31) // (tidlist_indptr[-1] + 1)).astype(np.int32),
        interpolation_index=np.zeros(len(transactions.indices) // 8 + 1, np.int32),
    )
    _fill_index_arrays(transaction_index)
    return transaction_index


@kernel
def _fill_index_arrays(transactions: TransactionIndex) -> None:
    """Fill `frequent_item_masks`, `tidsets` and `interpolation_index` of `transactions`."""
    for item in range(len(transactions.tidlist_indptr) - 1):
        if item < FREQUENT_ITEM_COUNT:
            for row in get_tidlist(transactions, item):
                transactions.frequent_item_masks[row] |= 1 << item
        if item < len(transactions.tidsets):
            for row in get_tidlist(transactions, item):
                set_bit(transactions.tidsets[item], row)
    for row in range(len(transactions.weights)):
        if not is_short_row(transactions, row):
            for offset in range(transactions.indptr[row + 1] - 1, transactions.indptr[row] - 1, -1):
                bucket = _get_interpolation_bucket(transactions, row, transactions.indices[offset])
                transactions.interpolation_index[bucket] = offset


@ir_inline
def get_tidlist(transactions: TransactionIndex, item: int) -> np.ndarray:
    """Return the sorted indices of the rows that contain `item`."""
    return transactions.tidlist_indices[
        transactions.tidlist_indptr[item] : transactions.tidlist_indptr[item + 1]
    ]


@force_inline
def prefetch_rows(
    transactions: TransactionIndex, rows: np.ndarray, position: int
) -> tuple[Any, Any]:
    """Prefetch the rows after `rows[position]`, since memory latency dominates on large data.

    Returns a near row, whose `indptr` element is cached by now, and a far row, whose element has
    just been requested.
    """
    last = len(rows) - 1
    near_row = np.uint32(rows[min(position + _NEAR_PREFETCH_DISTANCE, last)])
    far_row = np.uint32(rows[min(position + _FAR_PREFETCH_DISTANCE, last)])
    prefetch_element(transactions.indptr, far_row)
    prefetch_element(transactions.frequent_item_masks, far_row)
    prefetch_element(transactions.weights, far_row)
    prefetch_element(transactions.indices, transactions.indptr[near_row])
    prefetch_element(transactions.indices, transactions.indptr[near_row] + COMPARE_LANE_COUNT - 1)
    return near_row, far_row


@force_inline
def compute_frequent_item_mask(items: np.ndarray) -> int:
    """Return the bitmask of the `items` that are below `FREQUENT_ITEM_COUNT`."""
    mask = 0
    for item in items:
        mask |= (item < FREQUENT_ITEM_COUNT) << (item & 63)
    return mask


@force_inline
def is_short_row(transactions: TransactionIndex, row: int) -> bool:
    return transactions.indptr[row + 1] - transactions.indptr[row] <= MAX_SHORT_ROW_LENGTH


@force_inline
def _get_interpolation_bucket(transactions: TransactionIndex, row: int, item: int) -> int:
    """Return the index into `interpolation_index` for `item` in the long row `row`."""
    n_buckets = (transactions.indptr[row + 1] - transactions.indptr[row]) >> 3
    return (transactions.indptr[row] >> 3) + (n_buckets * transactions.item_cdf[item] >> 31)


@force_inline
def find_item_offset(transactions: TransactionIndex, row: int, item: int) -> int:
    """Return the offset of `item` in `row`, which must contain it."""
    if item < FREQUENT_ITEM_COUNT:
        n_earlier_items: int = popcount(transactions.frequent_item_masks[row] & ((1 << item) - 1))
        return transactions.indptr[row] + n_earlier_items
    start = (
        transactions.indptr[row]
        if is_short_row(transactions, row)
        else transactions.interpolation_index[_get_interpolation_bucket(transactions, row, item)]
    )
    return find_first_match(transactions.indices, start, -1, item)


@force_inline
def find_lower_bound(values: np.ndarray, start: int, target: int) -> int:
    """Return the first index i >= `start` with `values[i] >= target`, by galloping search.

    `values` must be sorted. Returns `len(values)` if there is no such index.
    """
    low, step = start, 1
    while low + step < len(values) and values[low + step] < target:
        low += step
        step *= 2
    high = min(low + step, len(values))
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low


@jitable
def find_tidlist(
    transactions: TransactionIndex,
    tidset_overrides: np.ndarray,
    items: np.ndarray,
    word_buffer: np.ndarray,
    output_rows: np.ndarray,
) -> int:
    """Write the rows that contain all `items` to `output_rows`, and return their number.

    Args:
        tidset_overrides: used instead of the first rows of `transactions.tidsets`. Rows that are
            cleared in it may be omitted from the result.
        word_buffer: scratch, `COMPARE_LANE_COUNT` words longer than a tidset.
    """
    rarest_item = items[len(items) - 1]
    tidlist, n_words = get_tidlist(transactions, rarest_item), transactions.tidsets.shape[1]
    if (
        rarest_item < len(transactions.tidsets)
        and _MAX_SCANNED_WORDS_PER_ROW * len(tidlist) >= n_words
    ):
        n_rows = 0
        for start in range(0, n_words, _CHUNK_WORD_COUNT):
            chunk = word_buffer[: min(_CHUNK_WORD_COUNT, n_words - start)]
            n_rows += _intersect_tidset_chunks(
                transactions, tidset_overrides, items, start, chunk, output_rows[n_rows:]
            )
        return n_rows
    n_rows = len(tidlist)
    for position, row in enumerate(tidlist):
        output_rows[position] = row
    for position in range(len(items) - 2, -1, -1):
        item = items[position]
        if item < len(transactions.tidsets):
            n_rows = _filter_by_tidset(
                output_rows[:n_rows], _get_tidset(transactions, tidset_overrides, item)
            )
        else:
            n_rows = _intersect_tidlists(output_rows[:n_rows], get_tidlist(transactions, item))
    return n_rows


@ir_inline
def _get_tidset(transactions: TransactionIndex, overrides: np.ndarray, item: int) -> np.ndarray:
    return (overrides if item < len(overrides) else transactions.tidsets)[item]


@force_inline
def _intersect_tidset_chunks(
    transactions: TransactionIndex,
    overrides: np.ndarray,
    items: np.ndarray,
    start: int,
    chunk: np.ndarray,
    output_rows: np.ndarray,
) -> int:
    """Intersect the tidsets of `items` over `len(chunk)` words from `start`; `chunk` is scratch.

    Writes the rows of the intersection to `output_rows`, and returns their number.
    """
    rarest_tidset = _get_tidset(transactions, overrides, items[len(items) - 1])[start:]
    for position in range(max(len(items) - 2, 0), -1, -1):
        tidset, word_union = _get_tidset(transactions, overrides, items[position])[start:], 0
        if position >= len(items) - 2:
            for word in range(len(chunk)):
                chunk[word] = rarest_tidset[word] & tidset[word]
                word_union |= chunk[word]
        else:
            for word in range(len(chunk)):
                chunk[word] &= tidset[word]
                word_union |= chunk[word]
        if word_union == 0:
            return 0
    n_rows = 0
    for first_word in range(0, len(chunk), COMPARE_LANE_COUNT):
        nonzero_mask = ~compare_masked(chunk, first_word, -1, 0) & (
            (1 << min(len(chunk) - first_word, COMPARE_LANE_COUNT)) - 1
        )
        while nonzero_mask:
            word = first_word + count_trailing_zeros(nonzero_mask)
            bits, nonzero_mask = chunk[np.uint64(word)], nonzero_mask & (nonzero_mask - 1)
            while bits:
                output_rows[np.uint64(n_rows)] = 64 * (start + word) + count_trailing_zeros(bits)
                n_rows += 1
                bits &= bits - 1
    return n_rows


@force_inline
def _filter_by_tidset(rows: np.ndarray, tidset: np.ndarray) -> int:
    """Compact the `rows` that are set in `tidset` to the front, and return their number."""
    n_matches = 0
    for row in rows:
        rows[np.uint64(n_matches)] = row
        n_matches += (tidset[np.uint64(row >> 6)] >> (row & 63)) & 1
    return n_matches


@force_inline
def _intersect_tidlists(rows: np.ndarray, tidlist: np.ndarray) -> int:
    """Intersect `rows` with `tidlist` in place, and return the size. Both must be sorted."""
    position = n_matches = 0
    for row in rows:
        position = find_lower_bound(tidlist, position, row)
        if position == len(tidlist):
            break
        rows[n_matches] = row
        n_matches += tidlist[position] == row
    return n_matches
