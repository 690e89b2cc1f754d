"""The operations shared by the two cover types that store `RowPatterns` and update row by row.

Each has the fields that `interface` requires, and `row_patterns`. They differ in their index of the
rows: bitsets for Krimp and Slim (`bitset`), and a tree for SHrimp (`sh_tree`).
"""

from typing import Any

import numpy as np

from ...jit.decorators import force_inline, int64, jit_singledispatch, jitable, kernel
from ...jit.intrinsics import select_branchless
from ...matching import find_occurrences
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
from ..kernel_control import add_operations
from ..transaction_index import TransactionIndex, find_item_offset
from .interface import (
    find_supporting_rows,
    flush_updates,
    is_uncovered,
    list_eligible_entries,
    prefetch_covering_entries,
    record_usage_deltas,
    toggle_in_cover,
)
from .row_patterns import (
    compute_row_item_mask,
    find_pattern_position,
    get_row_patterns,
    insert_row_pattern,
    is_used,
    prefetch_row_cover,
    remove_row_pattern,
    reserve_row_capacity,
    tag_index,
    untag_index,
)
from .usage_changes import Cover, find_usage_changes, get_covering_entry

_CHUNK_ROW_COUNT = 2**16
"""A cover is built in chunks of this many rows, with a check for a stop request between them."""
_TOGGLE_ROW_COST, _APPLY_CHANGE_COST = 100, 40


@jit_singledispatch
def update_row_index(
    cover: Cover, table: CodeTable, row: int, position: int, n_changes: int
) -> None:
    """Reindex `row`, whose patterns changed from `position` on by `tagged_buffer[:n_changes]`.

    Call `flush_updates` after the last row. Until then, all calls must either toggle the same
    pattern or fill empty rows.
    """


def register_row_based_cover(cover_type: Any) -> Any:
    """Register this module's operations for `cover_type`, and return it, as a class decorator."""
    prefetch_covering_entries.register(cover_type, _prefetch_covering_entries)
    is_uncovered.register(cover_type, _is_uncovered)
    list_eligible_entries.register(cover_type, _list_eligible_entries)
    record_usage_deltas.register(cover_type, _record_usage_deltas)
    toggle_in_cover.register(cover_type, _toggle_in_cover)
    return cover_type


def _prefetch_covering_entries(cover: Cover, rows: np.ndarray, position: int) -> None:
    prefetch_row_cover(cover.transactions, cover.row_patterns, rows, position, True)


def _is_uncovered(cover: Cover, table: CodeTable, row: int, item: int, length: int) -> bool:
    return table.entries[get_covering_entry(cover, row, item)].length < length


def _list_eligible_entries(cover: Cover, table: CodeTable, row: int, length: int) -> int:
    """Implement `list_eligible_entries` from the stored patterns of `row`."""
    n_listed = 0
    for offset in range(cover.transactions.indptr[row], cover.transactions.indptr[row + 1]):
        item = cover.transactions.indices[offset]
        covering_entry = cover.row_patterns.covering_entries[offset]
        cover.tagged_buffer[n_listed] = tag_index(item, covering_entry == item)
        n_listed += table.entries[covering_entry].length < length
    for tagged_index in get_row_patterns(cover.row_patterns, row):
        cover.tagged_buffer[n_listed] = tagged_index
        n_listed += table.entries[untag_index(tagged_index)].length < length
    return n_listed


def _record_usage_deltas(
    cover: Cover, table: CodeTable, index: int, rows: np.ndarray, control: Any
) -> int:
    """Implement `record_usage_deltas` by calling `find_usage_changes` for each of `rows`."""
    n_changed_rows = 0
    for position, row in enumerate(rows):
        prefetch_row_cover(cover.transactions, cover.row_patterns, rows, position, False)
        weight = cover.transactions.weights[row]
        n_changes = find_usage_changes(table, cover, int64(row), index, control)
        for change in cover.tagged_buffer[:n_changes]:
            add_usage_delta(table, untag_index(change), weight if is_used(change) else -weight)
        n_changed_rows += n_changes > 0
    return n_changed_rows


@force_inline
def _find_insertion_position(table: CodeTable, patterns: np.ndarray, index: int) -> int:
    """Return the position of the new pattern `index` in a row's `patterns`, by binary search."""
    position, n_positions = 0, len(patterns) + 1
    while n_positions > 1:
        half = n_positions >> 1
        is_later = is_earlier_in_cover_order(
            table, untag_index(patterns[np.uint64(position + half - 1)]), index
        )
        position = select_branchless(is_later, position + half, position)
        n_positions -= half
    return position


@jitable
def _apply_usage_changes(table: CodeTable, cover: Cover, row: int, n_changes: int) -> None:
    """Apply `cover.tagged_buffer[:n_changes]` to the patterns and covering entries of `row`."""
    patterns = get_row_patterns(cover.row_patterns, row)
    covering_entries = cover.row_patterns.covering_entries
    for change in cover.tagged_buffer[:n_changes]:
        index = untag_index(change)
        patterns[find_pattern_position(cover.row_patterns, row, index)] = change
        for item in get_entry_items(table, index):
            offset = find_item_offset(cover.transactions, row, item)
            if is_used(change):
                covering_entries[offset] = index
            elif covering_entries[offset] == index:
                covering_entries[offset] = item


def _toggle_in_cover(cover: Cover, table: CodeTable, index: int, control: Any) -> int:
    """Implement `toggle_in_cover` by updating each row that contains the pattern `index`."""
    items, row_patterns = get_entry_items(table, index), cover.row_patterns
    rows = cover.row_buffer[: find_supporting_rows(cover, items)]
    for row_position in range(len(rows)):
        prefetch_row_cover(cover.transactions, row_patterns, rows, row_position, False)
        row = int64(rows[row_position])
        n_changes = find_usage_changes(table, cover, row, index, control)
        n_patterns = row_patterns.spans[row].size
        if table.entries[index].pruning_time == NOT_PRUNED:
            position = find_pattern_position(row_patterns, row, index)
            _apply_usage_changes(table, cover, row, n_changes)
            remove_row_pattern(row_patterns, row, position)
        else:
            position = _find_insertion_position(table, get_row_patterns(row_patterns, row), index)
            item_mask = compute_row_item_mask(cover.transactions, row, items)
            insert_row_pattern(row_patterns, row, position, tag_index(index, False), item_mask)
            _apply_usage_changes(table, cover, row, n_changes)
        update_row_index(cover, table, row, position, n_changes)
        shift_cost = n_patterns >> 2
        add_operations(control, _TOGGLE_ROW_COST + _APPLY_CHANGE_COST * n_changes + shift_cost)
    flush_updates(cover, table)
    return len(rows)


def build_row_based_cover(
    cover_type: Any,
    table: CodeTable,
    transactions: Transactions,
    transaction_index: TransactionIndex,
    monitor: Monitor,
) -> Cover:
    """Return the `cover_type` cover of `transactions` by the active patterns of `table`.

    Raises `OperationCancelled` if `monitor` requests a stop.
    """
    patterns = get_patterns_in_cover_order(table)
    itemsets = [itemset for itemset, _ in patterns]
    entry_indices = np.array([index for _, index in patterns], np.int32)
    chunks = []
    for first_row in range(0, transactions.n_distinct_rows, _CHUNK_ROW_COUNT):
        monitor.raise_if_stopped()
        matrix = transactions.matrix[first_row : first_row + _CHUNK_ROW_COUNT]
        chunks.append((first_row, find_occurrences(matrix, itemsets)))
    n_occurrences = sum(occurrences.nnz for _, occurrences in chunks)
    cover = cover_type.create_empty(transaction_index, table, n_occurrences)
    for first_row, occurrences in chunks:
        monitor.raise_if_stopped()
        indptr = occurrences.indptr.astype(np.int64)
        _fill_rows(table, cover, indptr, entry_indices[occurrences.indices], first_row)
    table.totals["n_occurrences"] = n_occurrences
    return cover


@kernel
def _fill_rows(
    table: CodeTable, cover: Cover, indptr: np.ndarray, entry_indices: np.ndarray, first_row: int
) -> None:
    """Compute the standard cover (SHrimp paper, Algorithm 2) of empty rows from `first_row` on.

    `indptr` and `entry_indices` list the patterns that each row contains, in cover order.
    """
    for row in range(first_row, first_row + len(indptr) - 1):
        row_entries = entry_indices[indptr[row - first_row] : indptr[row - first_row + 1]]
        reserve_row_capacity(cover.row_patterns, row, len(row_entries))
        table.evaluation_state.generation += 2
        covered_mark, n_changes = table.evaluation_state.generation, 0
        for position, index in enumerate(row_entries):
            items, is_usable = get_entry_items(table, index), True
            for item in items:
                is_usable &= table.generation_marks[item] != covered_mark
            for item in items[: is_usable * len(items)]:
                table.generation_marks[item] = covered_mark
                offset = find_item_offset(cover.transactions, row, item)
                cover.row_patterns.covering_entries[offset] = index
            cover.tagged_buffer[n_changes] = tagged_index = tag_index(index, is_usable)
            n_changes += is_usable
            item_mask = compute_row_item_mask(cover.transactions, row, items)
            insert_row_pattern(cover.row_patterns, row, position, tagged_index, item_mask)
        update_row_index(cover, table, row, int64(0), n_changes)
    flush_updates(cover, table)
