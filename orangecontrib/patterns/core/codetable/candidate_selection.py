"""The pass of Krimp and SHrimp over one support range (SHrimp paper, Algorithms 1 and 3).

Candidates are ordered by decreasing support, decreasing length, then lexicographically. Those of
one support and one length form a *level*. The itemset intervals of a level are searched for the
first acceptable candidate; it is accepted, and the search resumes after it. The result is exactly
that of evaluating the candidates one by one.
"""

from typing import Any, NamedTuple

import numpy as np

from ..array_utils import HEAP_SCRATCH_INDEX, pop_heap, push_heap
from ..jit.decorators import create_record_dtype, force_inline, int64, ir_inline, kernel
from .candidate_search import CandidateSearch
from .code_table import CodeTable, has_table_capacity, stage_candidate
from .cover.interface import accept_candidate, evaluate_toggle, flush_updates
from .cover.usage_changes import Cover
from .itemset_intervals import ItemsetIntervals, is_optional, untag_item
from .kernel_control import (
    STATUS_BUFFER_FULL,
    STATUS_DONE,
    STATUS_HALTED,
    add_operations,
    should_halt,
)
from .parallel_evaluation import (
    QUEUE_ENTRY_DTYPE,
    EvaluationQueue,
    find_earlier_candidate,
    prune_in_parallel,
    run_worker,
)
from .parallel_sync import stop_workers

_QUEUE_INTERVAL_COST = 2
_MAX_EXACT_INTEGER = 2.0**53
"""A float64 represents all integers up to this exactly."""

_CURSOR_DTYPE = create_record_dtype(
    first_interval=np.int64,  # index of the first interval with the current support
    length=np.int64,  # of the current level; 0 before the first level of a support
    n_queued=np.int64,  # 0 between levels
    is_sorted=np.bool_,  # most levels accept no candidate, so their queue is never sorted
    # The next three are lengths of prefixes of the queue.
    n_exhausted=np.int64,  # intervals with no candidate after the last accepted one
    n_examined=np.int64,  # those, and intervals with no acceptable one before `first_acceptable`
    n_visited=np.int64,  # intervals that have been examined at least once since the sort
    max_length=np.int64,
    uses_pruning=np.bool_,
    operation_budget=np.int64,  # maximum number of operations after any acceptance
)


class SelectionState(NamedTuple):
    """The resumable state of `select_candidates`."""

    cursor: Any
    """After `STATUS_BUFFER_FULL` the pass resumes exactly here, so no operation counts twice."""
    evaluation_queue: EvaluationQueue
    sort_heap: np.ndarray
    """Scratch for sorting the queue."""

    @classmethod
    def from_intervals(
        cls, intervals: ItemsetIntervals, max_length: int, uses_pruning: bool, operation_budget: int
    ) -> "SelectionState":
        """Return the initial state of a pass over `intervals`, sorted by decreasing support."""
        cursor = np.zeros(1, _CURSOR_DTYPE)[0]
        cursor["max_length"] = max_length
        cursor["uses_pruning"] = uses_pruning
        cursor["operation_budget"] = operation_budget
        return cls(
            cursor,
            EvaluationQueue.from_intervals(intervals),
            np.empty(len(intervals.records) + 1, QUEUE_ENTRY_DTYPE),
        )


@kernel
def select_candidates(
    table: CodeTable, cover: Cover, state: SelectionState, search: CandidateSearch, control: Any
) -> int:
    """Add the acceptable candidates of `state` to `table`, and return a `STATUS_*` constant.

    The coordinator and all workers call this. Only the coordinator's status is meaningful.
    """
    if table.evaluation_state.thread_id:
        run_worker(table, cover, state.evaluation_queue, search, control)
        return STATUS_DONE
    status = _process_levels(table, cover, state, search, control)
    stop_workers(search.shared_state)
    return status


@ir_inline
def _process_levels(
    table: CodeTable, cover: Cover, state: SelectionState, search: CandidateSearch, control: Any
) -> int:
    """Process all levels from `state.cursor` on, and return a `STATUS_*` constant."""
    cursor, level = state.cursor, search.level_state
    intervals = state.evaluation_queue.intervals.records
    while cursor.first_interval < len(intervals):
        level.support = intervals[cursor.first_interval].support
        end, max_length = cursor.first_interval, 0
        while end < len(intervals) and intervals[end].support == level.support:
            max_length = max(max_length, intervals[end].size)
            end += 1
        max_length = min(max_length, cursor.max_length)
        cursor.length = cursor.length or max_length
        while cursor.length >= 2:
            level.length = cursor.length
            fraction = (max_length - level.length) / max_length
            n_intervals = end - cursor.first_interval
            control.progress = (cursor.first_interval + fraction * n_intervals) / len(intervals)
            if cursor.n_queued == 0:
                _queue_intervals(intervals, end, state)
                add_operations(control, _QUEUE_INTERVAL_COST * n_intervals)
            status = _process_level(table, cover, state, search, control)
            if status != STATUS_DONE:
                return status
            cursor.length, cursor.n_queued = cursor.length - 1, 0
        cursor.first_interval, cursor.length = end, 0
    return STATUS_DONE


@force_inline
def _queue_intervals(intervals: np.ndarray, end: int, state: SelectionState) -> None:
    """Queue the `intervals` from the cursor to `end` that may have the current length.

    An interval's `max_uncovered_length` remains an upper bound at shorter levels, since these only
    add to the patterns that precede its candidates in cover order.
    """
    cursor, n_queued = state.cursor, 0
    for offset, interval in enumerate(intervals[cursor.first_interval : end]):
        queue_entry = state.evaluation_queue.pending[np.uint64(n_queued)]
        queue_entry.interval_index = cursor.first_interval + offset
        n_queued += (interval.n_required <= cursor.length) & (
            cursor.length <= interval.max_uncovered_length
        )
    cursor.n_queued, cursor.is_sorted = n_queued, False
    cursor.n_exhausted = cursor.n_examined = cursor.n_visited = 0


@force_inline
def _compute_priority(
    items: np.ndarray, is_tagged: bool, n_skipped: int, n_chosen: int, n_items: int
) -> float:
    """Return a key of a candidate's first items that is non-increasing in lexicographic order.

    If `is_tagged`, `items` are those of an interval, and the candidate has the required items and
    the `n_chosen` optional ones after the first `n_skipped`. `n_items` is the radix of the key.
    """
    priority, scale = 0.0, 1.0
    for item in items:
        if is_tagged and is_optional(item):
            n_skipped -= 1
            if not -n_chosen <= n_skipped < 0:
                continue
        scale *= n_items
        if scale > _MAX_EXACT_INTEGER:
            break
        priority = priority * n_items - (untag_item(item) if is_tagged else item)
    return priority


@ir_inline
def _get_tagged_items(intervals: ItemsetIntervals, interval: Any) -> np.ndarray:
    return intervals.tagged_items[interval.start : interval.start + interval.size]


@force_inline
def _compute_acceptable_priority(search: CandidateSearch) -> float:
    """Return the priority of `search.first_acceptable`, or -inf if there is none."""
    candidate = search.first_acceptable[: search.level_state.length]
    return (
        _compute_priority(candidate, False, 0, 0, len(search.first_acceptable))
        if search.level_state.has_acceptable
        else -np.inf
    )


@force_inline
def _sort_queue(
    intervals: ItemsetIntervals, queue: np.ndarray, heap: np.ndarray, search: CandidateSearch
) -> None:
    """Heapsort `queue` by decreasing priority of each interval's first candidate."""
    heap_size, n_items = int64(0), len(search.first_acceptable)
    for queue_entry in queue:
        interval = intervals.records[queue_entry.interval_index]
        n_chosen = search.level_state.length - interval.n_required
        heap[HEAP_SCRATCH_INDEX].priority = _compute_priority(
            _get_tagged_items(intervals, interval), True, 0, n_chosen, n_items
        )
        heap[HEAP_SCRATCH_INDEX].interval_index = queue_entry.interval_index
        heap_size = push_heap(heap, heap_size)
    for queue_entry in queue:
        heap_size = pop_heap(heap, heap_size)
        queue_entry.priority = heap[HEAP_SCRATCH_INDEX].priority
        queue_entry.interval_index = heap[HEAP_SCRATCH_INDEX].interval_index


@force_inline
def _compact_unexhausted_intervals(
    intervals: ItemsetIntervals, visited: np.ndarray, search: CandidateSearch
) -> int:
    """Move to the end of `visited` the intervals that may extend past `search.first_acceptable`.

    Returns their number. Priorities are not moved, since only those of unvisited ones are read.
    """
    length, n_items = search.level_state.length, len(search.first_acceptable)
    acceptable_priority, n_remaining = _compute_acceptable_priority(search), 0
    for position in range(len(visited) - 1, -1, -1):
        index = visited[position].interval_index
        interval = intervals.records[index]
        n_skipped, n_chosen = interval.size - length, length - interval.n_required
        last_priority = _compute_priority(
            _get_tagged_items(intervals, interval), True, n_skipped, n_chosen, n_items
        )
        visited[len(visited) - 1 - n_remaining].interval_index = index
        n_remaining += last_priority <= acceptable_priority
    return n_remaining


@ir_inline
def _accept_first_candidate(
    table: CodeTable, cover: Cover, state: SelectionState, search: CandidateSearch, control: Any
) -> None:
    """Add `search.first_acceptable` to `table`, and then prune if pruning is enabled."""
    level = search.level_state
    candidate = stage_candidate(table, search.first_acceptable[: level.length], level.support)
    accept_candidate(table, cover, evaluate_toggle(table, cover, candidate, control), control)
    level.has_accepted, level.has_acceptable = True, False
    if state.cursor.uses_pruning:
        prune_in_parallel(table, cover, state.evaluation_queue, search, control)


@force_inline
def _find_search_end(state: SelectionState, search: CandidateSearch) -> int:
    """Return the end of the queue prefix that may have a candidate before `first_acceptable`."""
    cursor, threshold = state.cursor, _compute_acceptable_priority(search)
    end = cursor.n_visited if search.level_state.has_acceptable else cursor.n_queued
    while end < cursor.n_queued and state.evaluation_queue.pending[end].priority >= threshold:
        end += 1
    return end


@ir_inline
def _process_level(
    table: CodeTable, cover: Cover, state: SelectionState, search: CandidateSearch, control: Any
) -> int:
    """Accept the level's first acceptable candidate until none is left, and return the status."""
    level, cursor = search.level_state, state.cursor
    intervals, queue = state.evaluation_queue.intervals, state.evaluation_queue.pending
    last_entry = table.entries[table.totals.n_entries - 1]
    level.has_accepted = last_entry.support == level.support and last_entry.length == level.length
    level.has_acceptable = False
    while not should_halt(control):
        if level.has_acceptable and not cursor.is_sorted:  # order matters only from now on
            _sort_queue(intervals, queue[: cursor.n_queued], state.sort_heap, search)
            cursor.n_examined, cursor.n_visited, cursor.is_sorted = 0, 0, True
        start, end = cursor.n_examined, _find_search_end(state, search)
        if start < end:  # an interval may have a candidate before `first_acceptable`
            cursor.n_examined = find_earlier_candidate(
                table, cover, state.evaluation_queue, start, end, search, control
            )
            cursor.n_visited = max(cursor.n_visited, cursor.n_examined)
        elif level.has_acceptable:  # `first_acceptable` is the first of the whole level
            visited = queue[cursor.n_exhausted : cursor.n_visited]
            n_remaining = _compact_unexhausted_intervals(intervals, visited, search)
            cursor.n_exhausted = cursor.n_examined = cursor.n_visited - n_remaining
            _accept_first_candidate(table, cover, state, search, control)
            control.operation_budget = min(
                control.operation_budget, control.operation_count + cursor.operation_budget
            )
            if not (has_table_capacity(table) and flush_updates(cover, table)):
                return STATUS_BUFFER_FULL
        else:
            return STATUS_DONE
    return STATUS_HALTED
