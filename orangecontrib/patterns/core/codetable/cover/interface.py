"""The operations that every cover type implements, and pattern toggling in terms of them.

A cover is a NamedTuple with the field `transactions` and the scratch arrays `row_buffer`,
`tagged_buffer` and `word_buffer`. Its `get_extra_scratch_fields` names any other field that an
evaluation writes. Two cover types update one row at a time (`row_based`), and one 256 (`block`).

An item of a row is *uncovered at a length* if no pattern of at least that length covers it.
"""

from typing import Any

import numpy as np

from ...jit.decorators import force_inline, jit_singledispatch, jitable
from ...jit.simd import allocate_aligned_like
from ..code_table import (
    NOT_PRUNED,
    TOLERANCE_BITS,
    CodeTable,
    commit_usage_deltas,
    compute_bits_delta,
    discard_usage_deltas,
    get_entry_items,
    toggle_entry,
)
from ..kernel_control import add_operations
from ..transaction_index import find_tidlist
from .usage_changes import Cover

_ROW_SEARCH_COST = 50
_BITS_DELTA_COST, _BITS_DELTA_ENTRY_COST = 50, 15
_MEAN_EVALUATE_ROW_COST, _MEAN_COMMIT_ROW_COST = 30, 130
"""With `uses_mean_row_cost`; a term for the mean number of patterns per row is added to each."""


@jit_singledispatch
def find_eligible_rows(
    cover: Cover, table: CodeTable, items: np.ndarray, length: int, support: int
) -> Any:
    """Write the rows that contain `items` to `cover.row_buffer`, and return their number.

    It may omit rows in which one of `items` is covered at `length`. `support` is that of `items`.
    """


@jit_singledispatch
def prefetch_covering_entries(cover: Cover, rows: np.ndarray, position: int) -> None:
    """Prefetch what `is_uncovered` reads for the rows after `rows[position]`. May be a no-op."""


@jit_singledispatch
def is_uncovered(cover: Cover, table: CodeTable, row: int, item: int, length: int) -> Any:
    """Return whether `item`, which `row` must contain, is uncovered at `length`."""


@jit_singledispatch
def list_eligible_entries(cover: Cover, table: CodeTable, row: int, length: int) -> Any:
    """Write tagged entry indices for `row` to `cover.tagged_buffer`, and return their number.

    They are the singletons that are uncovered at `length`, and then in cover order the shorter
    patterns that `row` contains. Patterns with an item that is covered at `length` may be omitted.
    """


@jit_singledispatch
def record_usage_deltas(
    cover: Cover, table: CodeTable, index: int, rows: np.ndarray, control: Any
) -> Any:
    """Record in `table` the usage deltas of the patterns in `rows` if pattern `index` is toggled.

    Returns the number of `rows` that start or stop using that pattern.
    """


@jit_singledispatch
def toggle_in_cover(cover: Cover, table: CodeTable, index: int, control: Any) -> Any:
    """Toggle the pattern `index` in `cover` only. Return the number of rows that contain it."""


@jit_singledispatch
def flush_updates(cover: Cover, table: CodeTable) -> Any:
    """Apply buffered writes to `cover`, and return whether it has capacity for another pattern."""


def copy_with_new_scratch(cover: Cover) -> Cover:
    """Return a shallow copy of `cover` with new scratch arrays, for use on another thread."""
    names = "row_buffer", "tagged_buffer", "word_buffer", *cover.get_extra_scratch_fields()
    return cover._replace(**{name: allocate_aligned_like(getattr(cover, name)) for name in names})


@force_inline
def find_supporting_rows(cover: Cover, items: np.ndarray) -> int:
    """Write all rows that contain `items` to `cover.row_buffer`, and return their number."""
    return find_tidlist(
        cover.transactions, cover.transactions.tidsets, items, cover.word_buffer, cover.row_buffer
    )


@force_inline
def estimate_row_search_operations(cover: Cover, items: np.ndarray) -> int:
    """Return the operation count of `find_eligible_rows` for `items`.

    It is the same for all cover types, so that they all stop at the same support.
    """
    transactions, rarest_item = cover.transactions, items[len(items) - 1]
    indptr = transactions.tidlist_indptr
    tidlist_length = indptr[rarest_item + 1] - indptr[rarest_item]
    tidset_cost = len(transactions.weights) >> 8
    return _ROW_SEARCH_COST + len(items) * (1 + min(tidset_cost, tidlist_length))


@jitable
def evaluate_toggle_in_rows(
    table: CodeTable, cover: Cover, index: int, rows: np.ndarray, control: Any
) -> float:
    """Return the change in total bits if the pattern `index` is toggled.

    `rows` must contain the pattern, and include all rows that use it or would use it. The usage
    deltas stay pending in `table`.
    """
    initial_count = control.operation_count
    n_changed_rows = record_usage_deltas(cover, table, index, rows, control)
    if control.uses_mean_row_cost:
        control.operation_count = initial_count
        patterns_cost = table.totals.n_occurrences // len(cover.transactions.weights)
        add_operations(control, n_changed_rows * (_MEAN_EVALUATE_ROW_COST + patterns_cost))
    n_deltas = table.evaluation_state.n_deltas
    if n_deltas == 0:
        return 0.0
    add_operations(control, _BITS_DELTA_COST + _BITS_DELTA_ENTRY_COST * n_deltas)
    return compute_bits_delta(table)


@jitable
def evaluate_toggle(table: CodeTable, cover: Cover, index: int, control: Any) -> float:
    """Return `evaluate_toggle_in_rows` for all rows that could use the pattern `index`."""
    items = get_entry_items(table, index)
    n_rows = find_eligible_rows(cover, table, items, len(items) + 1, table.entries[index].support)
    add_operations(control, estimate_row_search_operations(cover, items))
    return evaluate_toggle_in_rows(table, cover, index, cover.row_buffer[:n_rows], control)


@jitable
def commit_toggle(
    table: CodeTable, cover: Cover, index: int, bits_delta: float, control: Any
) -> None:
    """Toggle the pattern `index` in `cover` and `table`. Its evaluation returned `bits_delta`."""
    totals, initial_count = table.totals, control.operation_count
    n_rows = toggle_in_cover(cover, table, index, control)
    if control.uses_mean_row_cost:
        control.operation_count = initial_count
        patterns_cost = totals.n_occurrences // (2 * len(cover.transactions.weights))
        add_operations(control, n_rows * (_MEAN_COMMIT_ROW_COST + patterns_cost))
    totals.n_occurrences += -n_rows if table.entries[index].pruning_time == NOT_PRUNED else n_rows
    toggle_entry(table, index)
    commit_usage_deltas(table, bits_delta)


@force_inline
def accept_candidate(table: CodeTable, cover: Cover, bits_delta: float, control: Any) -> None:
    """Add the staged candidate, whose evaluation has just returned `bits_delta`."""
    candidate = table.totals.n_entries
    commit_toggle(table, cover, candidate, bits_delta, control)
    table.entries[candidate].total_bits = table.totals.bits


@jitable
def try_add_candidate(table: CodeTable, cover: Cover, control: Any) -> bool:
    """Add the staged candidate if it is used and its bits delta is below the acceptance threshold.

    Returns whether it was added.
    """
    candidate = table.totals.n_entries
    bits_delta = evaluate_toggle(table, cover, candidate, control)
    if (
        bits_delta >= table.totals.acceptance_threshold - TOLERANCE_BITS
        or table.usage_deltas[candidate].usage == 0
    ):
        discard_usage_deltas(table)
        return False
    accept_candidate(table, cover, bits_delta, control)
    return True
