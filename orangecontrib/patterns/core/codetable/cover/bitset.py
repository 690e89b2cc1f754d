"""The cover of Krimp and Slim, which finds eligible rows by intersecting bitsets."""

from typing import Any, NamedTuple

import numpy as np

from ...array_utils import grow_array
from ...jit.decorators import create_record_dtype, jitable
from ...jit.intrinsics import COMPARE_LANE_COUNT
from ..code_table import CodeTable, get_entry_items
from ..transaction_index import TransactionIndex, find_tidlist
from .interface import find_eligible_rows, flush_updates
from .row_based import register_row_based_cover, update_row_index
from .row_patterns import RowPatterns, has_spare_capacity, untag_index

_MAX_TIDSET_WORD_COUNT = 2**22
"""Limits `uncovered_tidsets` to 32 MiB, unless its minimum shape is larger."""
_MIN_TIDSET_COUNT = 64
_MIN_LAYER_COUNT, _TARGET_LAYER_COUNT, _MAX_LAYER_COUNT = 2, 16, 32
"""Within the memory limit, these trade the number of indexed items against that of lengths."""
_STATE_DTYPE = create_record_dtype(pending_word=np.int64, n_pending=np.int64)


@register_row_based_cover
class BitsetCover(NamedTuple):
    """A row-based cover with a tidset of uncovered occurrences per frequent item and length."""

    transactions: TransactionIndex
    row_patterns: RowPatterns
    row_buffer: np.ndarray
    tagged_buffer: np.ndarray
    word_buffer: np.ndarray
    state: Any
    uncovered_tidsets: np.ndarray
    """Shape (n_layers, n_tidsets, n_words). `[length - 2, item]` is the bitset of the rows in which
    the item is uncovered at that length. The last layer ignores patterns, and is used for all
    greater lengths."""
    pending_row_masks: np.ndarray
    """For each entry, the rows of `state.pending_word` that have started or stopped using it."""
    pending_entries: np.ndarray
    """The indices of the `state.n_pending` entries with a nonzero pending row mask."""

    @classmethod
    def create_empty(
        cls, transactions: TransactionIndex, table: CodeTable, n_occurrences: int
    ) -> "BitsetCover":
        """Return a cover without patterns, with capacity for `n_occurrences` of them in rows."""
        n_tidsets, n_words = transactions.tidsets.shape
        max_tidsets = _MAX_TIDSET_WORD_COUNT // (_TARGET_LAYER_COUNT * n_words)
        n_tidsets = min(n_tidsets, max(_MIN_TIDSET_COUNT, max_tidsets))
        n_layers = min(
            np.diff(transactions.indptr).max(),
            _MAX_LAYER_COUNT,
            _MAX_TIDSET_WORD_COUNT // (n_tidsets * n_words + 1),
        )
        n_layers = max(n_layers, _MIN_LAYER_COUNT)
        cover = cls(
            transactions,
            RowPatterns.create_empty(transactions, n_occurrences),
            row_buffer=np.zeros(len(transactions.weights) + 1, np.int32),
            tagged_buffer=np.zeros(0, np.int32),
            word_buffer=np.zeros(n_words + COMPARE_LANE_COUNT, np.int64),
            state=np.zeros(1, _STATE_DTYPE)[0],
            uncovered_tidsets=np.tile(transactions.tidsets[:n_tidsets], (n_layers, 1, 1)),
            pending_row_masks=np.zeros(0, np.int64),
            pending_entries=np.zeros(0, np.int32),
        )
        return cover.ensure_capacity(table)

    def get_extra_scratch_fields(self) -> tuple[str, ...]:
        return ()

    def ensure_capacity(self, table: CodeTable) -> "BitsetCover":
        """Return the cover with capacity for all entries of `table` and for one more toggle."""
        n_entries = len(table.entries)
        return self._replace(
            row_patterns=self.row_patterns.ensure_capacity(),
            tagged_buffer=grow_array(self.tagged_buffer, n_entries + 1),
            word_buffer=grow_array(self.word_buffer, n_entries),
            pending_row_masks=grow_array(self.pending_row_masks, n_entries),
            pending_entries=grow_array(self.pending_entries, n_entries + 1),
        )


@find_eligible_rows.register(BitsetCover)
def _find_eligible_rows(
    cover: BitsetCover, table: CodeTable, items: np.ndarray, length: int, support: int
) -> int:
    tidsets = cover.uncovered_tidsets[min(length - 2, len(cover.uncovered_tidsets) - 1)]
    return find_tidlist(cover.transactions, tidsets, items, cover.word_buffer, cover.row_buffer)


@update_row_index.register(BitsetCover)
def _update_row_index(
    cover: BitsetCover, table: CodeTable, row: int, position: int, n_changes: int
) -> None:
    """Buffer the usage changes of `row`, after applying any that are pending for another word."""
    state = cover.state
    if row >> 6 != state.pending_word:
        _apply_pending_changes(cover, table)
        state.pending_word = row >> 6
    for change in cover.tagged_buffer[:n_changes]:
        cover.pending_entries[state.n_pending] = untag_index(change)
        state.n_pending += cover.pending_row_masks[untag_index(change)] == 0
        cover.pending_row_masks[untag_index(change)] |= 1 << (row & 63)


@jitable
def _apply_pending_changes(cover: BitsetCover, table: CodeTable) -> None:
    """Apply the pending row masks of `cover` to one word of its `uncovered_tidsets`."""
    n_layers, n_tidsets, _ = cover.uncovered_tidsets.shape
    word = cover.state.pending_word
    for index in cover.pending_entries[: cover.state.n_pending]:
        items, row_mask = get_entry_items(table, index), cover.pending_row_masks[index]
        cover.pending_row_masks[index] = 0
        for item in items:
            for layer in range(min(len(items), n_layers) - 1 if item < n_tidsets else 0):
                cover.uncovered_tidsets[layer, item, word] ^= row_mask
    cover.state.n_pending = 0


@flush_updates.register(BitsetCover)
def _flush_updates(cover: BitsetCover, table: CodeTable) -> bool:
    _apply_pending_changes(cover, table)
    return has_spare_capacity(cover.row_patterns)
