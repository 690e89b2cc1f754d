"""Krimp's cover for dense data with few items, which stores no per-row pattern lists.

It stores only which items are uncovered at each length. From that, the rows that a toggle affects
are covered again by all later patterns, with `block_kernels`. Patterns must be in standard cover
order.
"""

from typing import Any, NamedTuple

import numpy as np

from ...array_utils import grow_array
from ...bitset import count_trailing_zeros, count_words
from ...jit.decorators import create_record_dtype, force_inline, int64, jitable, kernel
from ...jit.intrinsics import COMPARE_LANE_COUNT, compare_masked, move_elements
from ...jit.simd import load_vector, store_vector
from ...monitor import Monitor
from ...transactions import Transactions
from ..code_table import (
    NOT_PRUNED,
    CodeTable,
    add_usage_delta,
    get_entry_items,
    get_patterns_in_cover_order,
    is_earlier_in_cover_order,
)
from ..transaction_index import TransactionIndex, find_tidlist
from .block_kernels import (
    AFTER_MASK,
    BEFORE_MASK,
    ROWS_PER_BLOCK,
    allocate_block,
    apply_pattern,
    compute_usage_delta,
    count_set_bits,
    fill_item_columns,
    fill_weight_columns,
    has_changed,
    list_changed_rows,
)
from .interface import (
    find_eligible_rows,
    find_supporting_rows,
    flush_updates,
    is_uncovered,
    list_eligible_entries,
    record_usage_deltas,
    toggle_in_cover,
)
from .row_patterns import tag_index

_MAX_ITEM_COUNT, _MIN_ROW_COUNT = 256, 500
"""Blocks are faster than a row-based cover only with few items and enough distinct rows."""
_BASE_LAYER_WORD_COUNT, _LAYER_WORDS_PER_NONZERO = 2**22, 8
"""Limits `uncovered_item_masks` to 32 MiB plus a multiple of the size of the data."""
_CHUNK_PATTERN_ROW_COUNT = 2**21
"""Patterns times rows per kernel call when a cover is built, between checks for a stop request."""
_PATTERN_DTYPE = create_record_dtype(entry_index=np.int32, start=np.int32, last_item=np.int32)
_STATE_DTYPE = create_record_dtype(n_layers=np.int64)


class BlockCover(NamedTuple):
    """A cover that stores the uncovered items of each row in one *layer* per pattern length."""

    transactions: TransactionIndex
    row_buffer: np.ndarray
    tagged_buffer: np.ndarray
    word_buffer: np.ndarray
    block: np.ndarray
    state: Any
    uncovered_tidsets: np.ndarray
    """`[layer, item]` is the bitset of the rows in which the item is uncovered at length
    `layer + 2`. The last of `state.n_layers` exceeds all patterns, and is used for greater
    lengths."""
    uncovered_item_masks: np.ndarray
    """Its transpose: `[layer, word, row]` has a bit for each of 64 items."""
    patterns: np.ndarray
    """The active patterns in cover order, each with its slice of the table's items."""
    pattern_masks: np.ndarray
    """`[word, position]` is the bitmask of the items of `patterns[position]` in that word."""
    pattern_counts_by_min_length: np.ndarray
    """For each length, the number of patterns at least that long: the start of the shorter ones."""

    @classmethod
    def create_empty(cls, transactions: TransactionIndex, table: CodeTable) -> "BlockCover":
        """Return the cover of `transactions` without patterns."""
        n_rows = len(transactions.weights)
        max_length = int(np.diff(transactions.indptr).max())
        n_words = count_words(len(transactions.tidlist_indptr) - 1)
        # Layers that are never written take no physical memory.
        uncovered_tidsets = np.zeros((max_length + 1, *transactions.tidsets.shape), np.int64)
        uncovered_item_masks = np.zeros((max_length + 1, n_words, n_rows), np.int64)
        uncovered_tidsets[0] = transactions.tidsets
        tidlists = np.split(transactions.tidlist_indices, transactions.tidlist_indptr[1:-1])
        for item, tidlist in enumerate(tidlists):
            uncovered_item_masks[0, item >> 6, tidlist] |= np.int64(1) << (item & 63)
        return cls(
            transactions,
            row_buffer=np.zeros(n_rows + 1, np.int32),
            tagged_buffer=np.zeros(ROWS_PER_BLOCK, np.int32),
            word_buffer=np.zeros(count_words(n_rows) + COMPARE_LANE_COUNT + 2 * n_words, np.int64),
            block=allocate_block(n_words),
            state=np.ones(1, _STATE_DTYPE)[0],
            uncovered_tidsets=uncovered_tidsets,
            uncovered_item_masks=uncovered_item_masks,
            patterns=np.zeros(0, _PATTERN_DTYPE),
            pattern_masks=np.zeros((n_words, 0), np.int64),
            pattern_counts_by_min_length=np.zeros(max_length + 3, np.int64),
        ).ensure_capacity(table)

    def get_extra_scratch_fields(self) -> tuple[str, ...]:
        return ("block",)

    def ensure_capacity(self, table: CodeTable) -> "BlockCover":
        """Return the cover with capacity for all entries of `table`."""
        # `_find_subset_patterns` reads 64 masks at a time.
        patterns = grow_array(self.patterns, len(table.entries) + 64)
        if patterns is self.patterns:
            return self
        masks = np.pad(self.pattern_masks, [(0, 0), (0, len(patterns) - len(self.patterns))])
        return self._replace(
            patterns=patterns,
            pattern_masks=masks,
            tagged_buffer=grow_array(self.tagged_buffer, len(patterns)),
        )


def should_use_block_cover(transactions: Transactions) -> bool:
    """Return whether `transactions` is within the item, row and memory limits of a `BlockCover`."""
    if transactions.n_items > _MAX_ITEM_COUNT or transactions.n_distinct_rows < _MIN_ROW_COUNT:
        return False
    n_layers = np.diff(transactions.indptr).max() + 1
    n_words = n_layers * count_words(transactions.n_items) * transactions.n_distinct_rows
    max_words = _BASE_LAYER_WORD_COUNT + _LAYER_WORDS_PER_NONZERO * len(transactions.indices)
    return bool(n_words <= max_words)


@force_inline
def _get_layer(cover: BlockCover, length: int) -> int:
    return min(length - 2, cover.state.n_layers - 1)


@find_eligible_rows.register(BlockCover)
def _find_eligible_rows(
    cover: BlockCover, table: CodeTable, items: np.ndarray, length: int, support: int
) -> int:
    tidsets = cover.uncovered_tidsets[_get_layer(cover, length)]
    return find_tidlist(cover.transactions, tidsets, items, cover.word_buffer, cover.row_buffer)


@is_uncovered.register(BlockCover)
def _is_uncovered(cover: BlockCover, table: CodeTable, row: int, item: int, length: int) -> bool:
    item_mask = cover.uncovered_item_masks[
        np.uint64(_get_layer(cover, length)), np.uint32(item >> 6), np.uint32(row)
    ]
    return (item_mask >> (item & 63)) & 1 != 0


@flush_updates.register(BlockCover)
def _flush_updates(cover: BlockCover, table: CodeTable) -> bool:
    return True  # the cover has capacity for as many patterns as the table


@force_inline
def _find_subset_patterns(cover: BlockCover, start: int, end: int, item_masks: np.ndarray) -> int:
    """Return a bitmask of the `cover.patterns[start:end][:64]` that are subsets of `item_masks`."""
    subset_mask = (2 << (min(end - start, 64) - 1)) - 1
    for word in range(len(item_masks)):
        masks, absent_items, match_mask = cover.pattern_masks[word], ~item_masks[word], 0
        for offset in range(0, 64, COMPARE_LANE_COUNT):
            match_mask |= compare_masked(masks, start + offset, absent_items, 0) << offset
        subset_mask &= match_mask
    return subset_mask


@list_eligible_entries.register(BlockCover)
def _list_eligible_entries(cover: BlockCover, table: CodeTable, row: int, length: int) -> int:
    """Implement `list_eligible_entries` by covering `row` with the patterns below `length`."""
    n_words, n_listed = len(cover.pattern_masks), 0
    uncovered, remaining = cover.word_buffer[:n_words], cover.word_buffer[n_words : 2 * n_words]
    for word in range(n_words):
        bits = cover.uncovered_item_masks[_get_layer(cover, length), word, row]
        uncovered[word] = remaining[word] = bits
        while bits:
            bit: int = count_trailing_zeros(bits)
            is_singleton_used = (cover.uncovered_item_masks[0, word, row] >> bit) & 1
            cover.tagged_buffer[n_listed] = tag_index(64 * word + bit, is_singleton_used)
            n_listed += 1
            bits &= bits - 1
    n_patterns = cover.pattern_counts_by_min_length[2]
    for start in range(cover.pattern_counts_by_min_length[length], n_patterns, 64):
        subset_mask = _find_subset_patterns(cover, start, n_patterns, uncovered)
        while subset_mask:
            position = start + count_trailing_zeros(subset_mask)
            subset_mask &= subset_mask - 1
            is_used = True
            for word in range(n_words):
                is_used &= cover.pattern_masks[word, position] & ~remaining[word] == 0
            for word in range(n_words):
                remaining[word] ^= cover.pattern_masks[word, position] * is_used
            cover.tagged_buffer[n_listed] = tag_index(cover.patterns[position].entry_index, is_used)
            n_listed += 1
    return n_listed


@jitable
def _find_cover_position(cover: BlockCover, table: CodeTable, index: int) -> int:
    """Return the position of the pattern `index` in `cover.patterns`, or where to insert it.

    It searches backwards, since Krimp's candidates are last among the patterns of their length.
    """
    length = table.entries[index].length
    position = cover.pattern_counts_by_min_length[length]
    while position > cover.pattern_counts_by_min_length[length + 1]:
        if is_earlier_in_cover_order(table, int64(cover.patterns[position - 1].entry_index), index):
            break
        position -= 1
    return position


@force_inline
def _apply_patterns(
    cover: BlockCover, table: CodeTable, start: int, end: int, weight_bits: int
) -> None:
    """Apply `cover.patterns[start:end]` to the block, and record their usage deltas in `table`.

    `weight_bits` is the result of `fill_weight_columns`. If it is 0, no deltas are recorded.
    """
    block_items = cover.word_buffer[: len(cover.pattern_masks)]
    for chunk_start in range(start, end, 64):
        subset_mask, changed_mask = _find_subset_patterns(cover, chunk_start, end, block_items), 0
        while subset_mask:
            offset: int = count_trailing_zeros(subset_mask)
            subset_mask &= subset_mask - 1
            pattern = cover.patterns[np.uint64(chunk_start + offset)]
            using_rows = apply_pattern(
                cover.block, table.items, pattern.start, pattern.last_item, BEFORE_MASK | AFTER_MASK
            )
            store_vector(cover.block, offset, using_rows)
            changed_mask |= has_changed(using_rows) << offset
        # A separate loop, so that the one above has no unpredictable branches.
        while changed_mask and weight_bits:
            offset = count_trailing_zeros(changed_mask)
            changed_mask &= changed_mask - 1
            delta = compute_usage_delta(cover.block, load_vector(cover.block, offset), weight_bits)
            pattern = cover.patterns[np.uint64(chunk_start + offset)]
            add_usage_delta(table, pattern.entry_index, delta)


@force_inline
def _fill_block(cover: BlockCover, rows: np.ndarray, length: int, items: np.ndarray) -> None:
    """Fill the block with the items of `rows` that are uncovered at `length`.

    `items` get columns in any case. `cover.word_buffer` receives the mask of all filled columns.
    """
    block_items = cover.word_buffer[: len(cover.pattern_masks)]
    block_items[:] = 0
    for item in items:
        block_items[item >> 6] |= 1 << (item & 63)
    for word in range(len(block_items)):
        row_masks = cover.uncovered_item_masks[_get_layer(cover, length), word]
        block_items[word] = fill_item_columns(cover.block, row_masks, rows, word, block_items[word])


@record_usage_deltas.register(BlockCover)
def _record_usage_deltas(
    cover: BlockCover, table: CodeTable, index: int, rows: np.ndarray, control: Any
) -> int:
    """Implement `record_usage_deltas` by covering `rows` with and without the pattern `index`."""
    if len(rows) == 0:
        return 0
    items, pattern_counts = get_entry_items(table, index), cover.pattern_counts_by_min_length
    is_removal = table.entries[index].pruning_time == NOT_PRUNED
    position, n_changed_rows = _find_cover_position(cover, table, index), 0
    # If the pattern follows all others of its length, the layer of that length is the start state.
    length = len(items) + (position < pattern_counts[len(items)])
    for start in range(0, len(rows), ROWS_PER_BLOCK):
        block_rows = rows[start : start + ROWS_PER_BLOCK]
        _fill_block(cover, block_rows, length, items)
        _apply_patterns(cover, table, pattern_counts[length], position, 0)
        using_rows = apply_pattern(
            cover.block, items, 0, items[-1], BEFORE_MASK if is_removal else AFTER_MASK
        )
        if has_changed(using_rows):
            n_changed_rows += count_set_bits(using_rows)
            weight_bits = fill_weight_columns(cover.block, cover.transactions.weights, block_rows)
            add_usage_delta(table, index, compute_usage_delta(cover.block, using_rows, weight_bits))
            _apply_patterns(cover, table, position + is_removal, pattern_counts[2], weight_bits)
    return n_changed_rows


@force_inline
def _update_layer(cover: BlockCover, rows: np.ndarray, layer: int) -> None:
    """Write the toggle's changes in `rows` to `layer`. The block is covered down to its length."""
    for word in range(len(cover.pattern_masks)):
        block_items, row_masks = cover.word_buffer[word], cover.uncovered_item_masks[layer, word]
        while block_items:
            item, bit = 64 * word + count_trailing_zeros(block_items), block_items & -block_items
            block_items ^= bit
            changed_rows = cover.tagged_buffer[
                : list_changed_rows(cover.block, item, rows, cover.tagged_buffer)
            ]
            for row in changed_rows:
                row_masks[np.uint32(row)] ^= bit
            if item < cover.uncovered_tidsets.shape[1]:
                tidset = cover.uncovered_tidsets[layer, item]
                for row in changed_rows:
                    tidset[np.uint32(row >> 6)] ^= 1 << (row & 63)


@force_inline
def _add_layers(cover: BlockCover, length: int) -> None:
    """Append copies of the last layer until its length exceeds `length`."""
    for layer in range(cover.state.n_layers, length):
        for layers in (cover.uncovered_tidsets, cover.uncovered_item_masks):
            size = layers[0].size
            move_elements(layers, (layer - 1) * size, size, layer * size)
        cover.state.n_layers = layer + 1


@force_inline
def _update_pattern_list(
    cover: BlockCover, table: CodeTable, index: int, position: int, is_removal: bool
) -> None:
    """Insert pattern `index` at `position` in `cover.patterns`, or remove it if `is_removal`."""
    entry = table.entries[index]
    n_later = cover.pattern_counts_by_min_length[2] - position - is_removal
    source, destination = position + is_removal, position + 1 - is_removal
    for step in range(n_later):
        offset = step if is_removal else n_later - 1 - step
        cover.patterns[destination + offset] = cover.patterns[source + offset]
    for masks in cover.pattern_masks:
        move_elements(masks, source, n_later, destination)
    if not is_removal:
        pattern = cover.patterns[position]
        cover.pattern_masks[:, position] = 0
        pattern.entry_index, pattern.start = index, entry.start
        pattern.last_item = table.items[entry.start + entry.length - 1]
        for item in get_entry_items(table, index):
            cover.pattern_masks[item >> 6, position] |= 1 << (item & 63)
    for length in range(entry.length + 1):
        cover.pattern_counts_by_min_length[length] += -1 if is_removal else 1


@jitable
def _toggle_pattern(cover: BlockCover, table: CodeTable, index: int, is_removal: Any) -> int:
    """Add the pattern `index` to `cover`, or remove it if `is_removal`; return its row count."""
    items, position = get_entry_items(table, index), _find_cover_position(cover, table, index)
    pattern_counts = cover.pattern_counts_by_min_length
    _add_layers(cover, len(items))
    n_rows = find_eligible_rows(cover, table, items, len(items) + 1, 0)
    for block_start in range(0, n_rows, ROWS_PER_BLOCK):
        block_rows = cover.row_buffer[block_start : min(block_start + ROWS_PER_BLOCK, n_rows)]
        _fill_block(cover, block_rows, len(items) + 1, items)
        _apply_patterns(cover, table, pattern_counts[len(items) + 1], position, 0)
        using_rows = apply_pattern(
            cover.block, items, 0, items[-1], BEFORE_MASK if is_removal else AFTER_MASK
        )
        start = position + is_removal
        for length in range(len(items) if has_changed(using_rows) else 0, 1, -1):
            _apply_patterns(cover, table, start, pattern_counts[length], 0)
            _update_layer(cover, block_rows, length - 2)
            start = pattern_counts[length]
    _update_pattern_list(cover, table, index, position, is_removal)
    return find_supporting_rows(cover, items)


@toggle_in_cover.register(BlockCover)
def _toggle_in_cover(cover: BlockCover, table: CodeTable, index: int, control: Any) -> int:
    return _toggle_pattern(cover, table, index, table.entries[index].pruning_time == NOT_PRUNED)


def build_block_cover(
    table: CodeTable,
    transactions: Transactions,
    transaction_index: TransactionIndex,
    monitor: Monitor,
) -> BlockCover:
    """Return the `BlockCover` of `transaction_index` by the active patterns of `table`.

    Raises `OperationCancelled` if `monitor` requests a stop.
    """
    cover = BlockCover.create_empty(transaction_index, table)
    entry_indices = np.array([index for _, index in get_patterns_in_cover_order(table)], np.int32)
    n_chunks = 1 + len(entry_indices) * len(transaction_index.weights) // _CHUNK_PATTERN_ROW_COUNT
    n_occurrences = 0
    for chunk in np.array_split(entry_indices, n_chunks):
        monitor.raise_if_stopped()
        n_occurrences += _add_patterns(table, cover, chunk)
    table.totals["n_occurrences"] = n_occurrences
    return cover


@kernel
def _add_patterns(table: CodeTable, cover: BlockCover, entry_indices: np.ndarray) -> int:
    """Add the active patterns `entry_indices` to `cover`, and return their summed row counts."""
    n_occurrences = 0
    for index in entry_indices:
        n_occurrences += _toggle_pattern(cover, table, int64(index), np.bool_(False))
    return n_occurrences
