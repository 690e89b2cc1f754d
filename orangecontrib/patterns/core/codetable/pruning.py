"""Removal of patterns from a code table: pruning of those without gain, and rollback.

The *gain* of a pattern is the number of bits by which the total increases if it is removed.
"""

from typing import Any

import numpy as np

from ..jit.decorators import force_inline, int64, jitable, kernel
from ..jit.intrinsics import move_elements
from .code_table import (
    NOT_PRUNED,
    TOLERANCE_BITS,
    CodeTable,
    discard_usage_deltas,
    is_earlier_in_cover_order,
)
from .cover.interface import commit_toggle, evaluate_toggle, flush_updates
from .cover.usage_changes import Cover
from .kernel_control import STATUS_BUFFER_FULL, STATUS_DONE, STATUS_HALTED, should_halt

OP_ROLLBACK, OP_REMOVE, OP_REMOVE_UNUSED, OP_PRUNE_LOW_GAIN, OP_MEASURE_GAIN = range(5)
RETEST_THRESHOLD_BITS = 20.0
"""A pattern whose last computed gain is below this is retested, since it may be negative by now."""


@force_inline
def _has_sufficient_gain(table: CodeTable, entry: Any) -> bool:
    return entry.usage > 0 and entry.gain > TOLERANCE_BITS - table.totals.acceptance_threshold


@force_inline
def compute_pattern_gain(table: CodeTable, cover: Cover, index: int, control: Any) -> float:
    """Return the gain of the pattern `index`. The usage deltas of its removal stay pending."""
    return evaluate_toggle(table, cover, index, control) if table.entries[index].usage else 0.0


@force_inline
def record_pattern_gain(table: CodeTable, index: int, gain: float) -> None:
    """Store `gain` in the entry `index`, as valid for the current table."""
    entry = table.entries[index]
    entry.gain, entry.lost_usage, entry.gain_toggle_count = gain, 0, table.totals.n_toggles


@jitable
def _try_remove_pattern(
    table: CodeTable, cover: Cover, index: int, operation: int, control: Any
) -> bool:
    """Record the gain of the pattern `index`, and remove the pattern if that is insufficient.

    Returns whether it was removed, which it never is if `operation` is `OP_MEASURE_GAIN`.
    """
    entry = table.entries[index]
    record_pattern_gain(table, index, compute_pattern_gain(table, cover, index, control))
    should_remove = operation != OP_MEASURE_GAIN and not _has_sufficient_gain(table, entry)
    if should_remove:
        commit_toggle(table, cover, index, entry.gain, control)
        table.entries[table.totals.n_entries - 1].total_bits = table.totals.bits
    discard_usage_deltas(table)
    return should_remove


@jitable
def sort_in_cover_order(table: CodeTable, queue: np.ndarray) -> None:
    """Insertion-sort the entry indices in `queue` into cover order, in place."""
    for end in range(1, len(queue)):
        index, position = int64(queue[end]), end + 0
        while position > 0 and is_earlier_in_cover_order(table, index, int64(queue[position - 1])):
            queue[position] = queue[position - 1]
            position -= 1
        queue[position] = index


@force_inline
def _partially_sort_by_usage(table: CodeTable, queue: np.ndarray, n_old: int) -> None:
    """Reorder `queue` by increasing usage, as incompletely as the C++ Krimp does.

    The first `n_old` elements are bubble-sorted, with each pass starting one position later. Each
    remaining element is then inserted before the first one that has a higher usage.
    """
    entries = table.entries
    for start in range(n_old - 1):
        has_swapped = False
        for position in range(start, n_old - 1):
            if entries[queue[position]].usage > entries[queue[position + 1]].usage:
                queue[position], queue[position + 1] = queue[position + 1], queue[position]
                has_swapped = True
        if not has_swapped:
            break
    for end in range(n_old, len(queue)):
        index, position = queue[end], 0
        while position < end and entries[queue[position]].usage <= entries[index].usage:
            position += 1
        move_elements(queue, position, end - position, position + 1)
        queue[position] = index


@jitable
def prune_queued_patterns(
    table: CodeTable, cover: Cover, min_loss_fraction: float, control: Any
) -> None:
    """Remove each queued pattern that has no gain, in the order of the C++ Krimp.

    That is cover order until a used pattern is removed, and then roughly increasing usage. A
    pattern is skipped until it has lost `min_loss_fraction` of its usage since its last test.
    """
    sort_in_cover_order(table, table.pruning_queue[: table.totals.n_queued])
    while table.totals.n_queued and not should_halt(control):
        prune_next_pattern(table, cover, min_loss_fraction, control)


@force_inline
def prune_next_pattern(
    table: CodeTable, cover: Cover, min_loss_fraction: float, control: Any
) -> None:
    """Dequeue one pattern and remove it if it has no gain: one step of `prune_queued_patterns`."""
    totals, queue, index = table.totals, table.pruning_queue, dequeue_pattern(table)
    entry, n_old = table.entries[index], totals.n_queued
    was_used = entry.usage > 0
    if entry.pruning_time != NOT_PRUNED or entry.lost_usage < min_loss_fraction * entry.usage:
        return
    if _try_remove_pattern(table, cover, index, int64(OP_REMOVE), control) and was_used:
        sort_in_cover_order(table, queue[n_old : totals.n_queued])
        _partially_sort_by_usage(table, queue[: totals.n_queued], n_old)


@force_inline
def dequeue_pattern(table: CodeTable) -> int:
    """Remove the first entry index from `table.pruning_queue`, and return it."""
    index = int64(table.pruning_queue[0])
    table.totals.n_queued -= 1
    move_elements(table.pruning_queue, 1, table.totals.n_queued, 0)
    table.entries[index].is_queued = False
    return index


@jitable
def _clear_queue(table: CodeTable) -> None:
    for index in table.pruning_queue[: table.totals.n_queued]:
        table.entries[index].is_queued = False
    table.totals.n_queued = 0


@force_inline
def _run_pruning_pass(
    table: CodeTable, cover: Cover, operation: int, entry_indices: np.ndarray, control: Any
) -> bool:
    """Test the `entry_indices` that `operation` applies to, and return whether any was removed."""
    has_removed = False
    for index in entry_indices:
        entry = table.entries[index]
        should_test = entry.gain_toggle_count != table.totals.n_toggles
        if operation == OP_REMOVE_UNUSED:
            should_test = entry.usage == 0
        elif operation == OP_PRUNE_LOW_GAIN:
            should_test = entry.gain < RETEST_THRESHOLD_BITS and (
                should_test or not _has_sufficient_gain(table, entry)
            )
        if entry.pruning_time == NOT_PRUNED and should_test and not should_halt(control):
            has_removed |= _try_remove_pattern(table, cover, index, operation, control)
    if operation != OP_MEASURE_GAIN:  # which runs on several threads, so must not write the queue
        _clear_queue(table)
    return has_removed


@jitable
def _force_toggle(table: CodeTable, cover: Cover, index: int, control: Any) -> None:
    """Toggle the pattern `index`, regardless of the change in total bits."""
    commit_toggle(table, cover, index, evaluate_toggle(table, cover, index, control), control)


@jitable
def _roll_back_table(table: CodeTable, cover: Cover, n_entries: int, control: Any) -> bool:
    """Restore `table` to when it had `n_entries`. Return False if `cover` must grow first."""
    for index in range(table.totals.n_entries - 1, table.totals.n_items - 1, -1):
        entry = table.entries[index]
        if index >= n_entries:
            should_toggle = entry.pruning_time == NOT_PRUNED
        else:
            should_toggle = n_entries < entry.pruning_time < NOT_PRUNED
        if should_toggle:
            if not flush_updates(cover, table):
                return False
            _force_toggle(table, cover, index, control)
    table.totals.n_entries = n_entries
    _clear_queue(table)
    return True


@kernel
def run_pruning_operation(
    table: CodeTable, cover: Cover, operation: int, entry_indices: np.ndarray, control: Any
) -> int:
    """Apply `operation`, an `OP_*` constant, to `entry_indices`, and return a `STATUS_*` constant.

    `OP_ROLLBACK` restores the table to just before the entry `entry_indices[0]` was added. The
    operations share one kernel, since separate kernels would each compile `evaluate_toggle`.
    """
    if operation == OP_ROLLBACK:
        is_complete = _roll_back_table(table, cover, entry_indices[0], control)
        return STATUS_DONE if is_complete else STATUS_BUFFER_FULL
    if operation == OP_REMOVE:
        for index in entry_indices:
            _force_toggle(table, cover, index, control)
        return STATUS_DONE
    while _run_pruning_pass(table, cover, operation, entry_indices, control):
        pass
    return STATUS_HALTED if should_halt(control) else STATUS_DONE
