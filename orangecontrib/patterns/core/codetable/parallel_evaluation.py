"""Speculative parallel evaluation of candidates or patterns, up to the first table change.

A batch of `parallel_sync` either searches itemset intervals until one has an acceptable candidate,
or tests queued patterns until one has no gain. Results after that match are discarded with their
operation counts, so neither the table nor the budget depends on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from ..jit.decorators import create_record_dtype, force_inline, int64, jitable
from ..jit.intrinsics import prefetch_element
from .candidate_search import CandidateSearch, search_interval
from .code_table import TOLERANCE_BITS, CodeTable, discard_usage_deltas
from .cover.usage_changes import Cover
from .itemset_intervals import ItemsetIntervals
from .kernel_control import add_operations, is_stop_requested, should_halt
from .parallel_sync import (
    NO_BATCH,
    WORKERS_STOPPED,
    claim_indices,
    close_batch,
    get_first_match,
    leave_batch,
    open_batch,
    report_match,
    try_join_batch,
    update_spin_budget,
)
from .pruning import (
    compute_pattern_gain,
    dequeue_pattern,
    prune_next_pattern,
    record_pattern_gain,
    sort_in_cover_order,
)

_MAX_CLAIM_SIZE = 16
"""Indices per claim. Trades contention on the counter against evaluations that are discarded."""
_MIN_RESULT_CAPACITY = 64
"""Results also store pruning batches, whose size does not depend on the number of intervals."""

QUEUE_ENTRY_DTYPE = create_record_dtype(priority=np.float64, interval_index=np.int64)
EVALUATION_RESULT_DTYPE = create_record_dtype(
    gain=np.float64,  # only for a pattern
    operation_count=np.int64,
    max_uncovered_length=np.int32,  # only for an interval
    thread_id=np.int16,
    is_match=np.bool_,
)


class EvaluationQueue(NamedTuple):
    """The inputs and results of batches, shared by all threads."""

    intervals: ItemsetIntervals
    pending: np.ndarray
    """`QUEUE_ENTRY_DTYPE` records for the intervals of the current level."""
    results: np.ndarray
    """One result for each position in `pending`, or in the table's pruning queue."""

    @classmethod
    def from_intervals(cls, intervals: ItemsetIntervals) -> "EvaluationQueue":
        n_intervals = len(intervals.records)
        return cls(
            intervals,
            pending=np.zeros(n_intervals, QUEUE_ENTRY_DTYPE),
            results=np.zeros(n_intervals + _MIN_RESULT_CAPACITY, EVALUATION_RESULT_DTYPE),
        )


@force_inline
def _evaluate_position(
    table: CodeTable,
    cover: Cover,
    queue: EvaluationQueue,
    position: int,
    search: CandidateSearch,
    control: Any,
) -> None:
    """Evaluate the queued pattern or interval at `position` into `queue.results[position]`."""
    intervals, pending, result = queue.intervals, queue.pending, queue.results[position]
    initial_count = control.operation_count
    if search.level_state.is_pruning:
        index = int64(table.pruning_queue[position])
        result.gain = compute_pattern_gain(table, cover, index, control)
        result.is_match = result.gain <= TOLERANCE_BITS
        discard_usage_deltas(table)
    else:
        later_index = pending[min(position + 2, len(pending) - 1)].interval_index
        prefetch_element(intervals.tagged_items, intervals.records[later_index].start)
        interval = intervals.records[pending[position].interval_index]
        is_match, max_uncovered_length = search_interval(
            table, cover, search, interval, intervals.tagged_items, position, control
        )
        result.is_match, result.max_uncovered_length = is_match, max_uncovered_length
    result.operation_count = control.operation_count - initial_count
    result.thread_id = table.evaluation_state.thread_id


@jitable
def _scan_batch(
    table: CodeTable, cover: Cover, queue: EvaluationQueue, search: CandidateSearch, control: Any
) -> None:
    """Claim and evaluate positions of the open batch, up to the first match.

    A thread that must halt reports a match too. Claims grow with the number of positions scanned.
    """
    shared_state, claim_size = search.shared_state, 1
    while True:
        start = claim_indices(shared_state, claim_size)
        for position in range(start, start + claim_size):
            if position >= get_first_match(shared_state):
                return
            _evaluate_position(table, cover, queue, position, search, control)
            if queue.results[position].is_match or should_halt(control):
                report_match(shared_state, position)
                return
        claim_size = min(1 + ((start - search.level_state.batch_start) >> 3), _MAX_CLAIM_SIZE)


@jitable
def _coordinate_batch(
    table: CodeTable,
    cover: Cover,
    queue: EvaluationQueue,
    start: int,
    end: int,
    search: CandidateSearch,
    control: Any,
) -> int:
    """Run a batch over the positions `range(start, end)`, and return the end of the valid results.

    The operation count of `control` is unchanged; the caller adds those of the results it uses.
    """
    level, shared_state = search.level_state, search.shared_state
    level.batch_start = start
    level.operation_count = control.operation_count
    level.operation_budget = control.operation_budget
    is_published = open_batch(shared_state, start, end)
    _scan_batch(table, cover, queue, search, control)
    if is_published:
        close_batch(shared_state)
        worker_operation_count = 0
        for result in queue.results[start : min(get_first_match(shared_state) + 1, end)]:
            worker_operation_count += result.operation_count * (result.thread_id > 0)
        update_spin_budget(shared_state, worker_operation_count)
    control.operation_count = level.operation_count
    return min(get_first_match(shared_state) + 1, end)


@force_inline
def find_earlier_candidate(
    table: CodeTable,
    cover: Cover,
    queue: EvaluationQueue,
    start: int,
    end: int,
    search: CandidateSearch,
    control: Any,
) -> int:
    """Search `queue.pending[start:end]` for an acceptable candidate before `first_acceptable`.

    The first match replaces `search.first_acceptable`. Returns the position to resume from.
    """
    level = search.level_state
    level.is_pruning = False
    end = _coordinate_batch(table, cover, queue, start, end, search, control)
    for position in range(start, end):
        add_operations(control, queue.results[position].operation_count)
        interval = queue.intervals.records[queue.pending[position].interval_index]
        interval.max_uncovered_length = queue.results[position].max_uncovered_length
    last_result = queue.results[end - 1]
    level.has_acceptable |= last_result.is_match
    for index in range(level.length * last_result.is_match):
        search.first_acceptable[index] = search.thread_candidates[last_result.thread_id, index]
    return end


@force_inline
def prune_in_parallel(
    table: CodeTable, cover: Cover, queue: EvaluationQueue, search: CandidateSearch, control: Any
) -> None:
    """Do the same as `prune_queued_patterns` with `min_loss_fraction=0`, on all threads.

    The coordinator evaluates a pattern a second time only to remove it.
    """
    totals = table.totals
    search.level_state.is_pruning = True
    sort_in_cover_order(table, table.pruning_queue[: totals.n_queued])
    while totals.n_queued and not should_halt(control):
        end = min(totals.n_queued, len(queue.results))
        end = _coordinate_batch(table, cover, queue, int64(0), end, search, control)
        for result in queue.results[:end]:
            if should_halt(control):
                break
            if result.is_match:
                prune_next_pattern(table, cover, np.float64(0), control)
            else:
                add_operations(control, result.operation_count)
                record_pattern_gain(table, dequeue_pattern(table), result.gain)


@force_inline
def run_worker(
    table: CodeTable, cover: Cover, queue: EvaluationQueue, search: CandidateSearch, control: Any
) -> None:
    """Join and scan batches until the coordinator stops the workers or `control` requests a stop.

    Set the coordinator's stop flag before a worker's, or it could use an incomplete result.
    """
    last_batch_id = NO_BATCH
    while not is_stop_requested(control):
        batch_id = try_join_batch(search.shared_state, last_batch_id)
        if batch_id == WORKERS_STOPPED:
            return
        if batch_id != NO_BATCH:
            last_batch_id = batch_id
            control.operation_count = search.level_state.operation_count
            control.operation_budget = search.level_state.operation_budget
            _scan_batch(table, cover, queue, search, control)
            leave_batch(search.shared_state)
