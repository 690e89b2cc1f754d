"""A lock-free coordinator/worker protocol that finds the first matching index of a range.

The result equals that of a sequential scan. One scan is a *batch*. Batches take microseconds, so
threads spin instead of blocking. Between batches only the coordinator runs, and it may then modify
the data that all threads read.

Protocol
--------
1. Open: the coordinator publishes a range with `open_batch`.
2. Join: workers poll `try_join_batch`. The coordinator never waits for a worker to join.
3. Scan: the coordinator and the joined workers take indices with `claim_indices`, evaluate those
   below `get_first_match`, and call `report_match` on a match.
4. Leave: each joined worker calls `leave_batch`.
5. Close: the coordinator calls `close_batch`, which waits until all workers have left. Every index
   up to the first match has been evaluated by then. It then calls `update_spin_budget`.

After the last batch, the coordinator calls `stop_workers`. If `open_batch` returns False, the
coordinator scans alone and skips stage 5.

Shared fields
-------------
The shared state is an int64 array, with each field in a separate cache line.

================  ===========  ===============================================================
Field             Written by   Value
================  ===========  ===============================================================
`_BATCH_ID`       coordinator  ID of the open batch (from 1), `NO_BATCH` or `WORKERS_STOPPED`
`_WORKER_COUNT`   workers      workers that have joined the batch, or are trying to
`_NEXT_INDEX`     all          first unclaimed index
`_FIRST_MATCH`    all          lowest matching index so far; initially the end of the range
`_BATCH_COUNT`    coordinator  number of published batches; workers do not read it
`_SPIN_BUDGET`    coordinator  operations that it may still spin for; workers do not read it
================  ===========  ===============================================================

Memory ordering
---------------
All atomic operations are sequentially consistent.

- The coordinator's plain writes, including the range, precede its store to `_BATCH_ID`, so they
  are visible to a worker that loads that ID.
- A worker's plain writes precede its decrement of `_WORKER_COUNT`, so they are visible to the
  coordinator once it loads a count of 0.
- To join, a worker increments `_WORKER_COUNT` and then reloads `_BATCH_ID`. To close, the
  coordinator stores `_BATCH_ID` and then loads `_WORKER_COUNT`. So either the worker sees that the
  batch is closed, or the coordinator waits for it. Acquire/release would not guarantee this.
"""

from math import sqrt
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..jit.decorators import force_inline
from ..jit.intrinsics import emit_element_pointer

_FIELD_STRIDE = 16
"""Words between two fields: 128 bytes, which prevents false sharing."""
_BATCH_ID = 1 * _FIELD_STRIDE
_WORKER_COUNT = 2 * _FIELD_STRIDE
_NEXT_INDEX = 3 * _FIELD_STRIDE
_FIRST_MATCH = 4 * _FIELD_STRIDE
_BATCH_COUNT = 5 * _FIELD_STRIDE
_SPIN_BUDGET = 6 * _FIELD_STRIDE

NO_BATCH = 0
WORKERS_STOPPED = -1

_INITIAL_SPIN_BUDGET, _MAX_SPIN_BUDGET = 20_000_000, 50_000_000
"""In operations. Trades tolerance of a briefly descheduled worker against time lost waiting."""
_SPIN_BUDGET_PER_OPERATION = 2
"""The coordinator may spin for this multiple of the operations that workers have performed."""
_SPIN_ITERATION_COST = 25


def create_shared_state(n_threads: int) -> np.ndarray:
    """Return the shared state for `n_threads` threads, including the coordinator."""
    shared_state = np.zeros(_SPIN_BUDGET + _FIELD_STRIDE, np.int64)
    shared_state[_SPIN_BUDGET] = _INITIAL_SPIN_BUDGET if n_threads > 1 else -1
    return shared_state


# Atomic primitives


@intrinsic
def _load_atomic(typing_context: Any, array: Any = None, index: Any = None) -> Any:
    """Return `array[index]`, with a sequentially consistent load."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = emit_element_pointer(context, builder, array, *args)
        return builder.load_atomic(address, "seq_cst", 8)

    return types.int64(array, types.int64), generate_code


def _create_atomic_update(operation: str) -> Any:
    """Return an intrinsic for the LLVM `atomicrmw` `operation`. It returns the previous value."""

    @intrinsic
    def update_element(
        typing_context: Any, array: Any = None, index: Any = None, value: Any = None
    ) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
            address = emit_element_pointer(context, builder, array, *args[:2])
            return builder.atomic_rmw(operation, address, args[2], "seq_cst")

        return types.int64(array, types.int64, types.int64), generate_code

    return update_element


_exchange_atomic = _create_atomic_update("xchg")
_fetch_add = _create_atomic_update("add")
_fetch_min = _create_atomic_update("min")


@force_inline
def _load_after_backoff(shared_state: np.ndarray, field: int, previous_value: int) -> int:
    """Load `field` after a short delay, as one iteration of a spin loop.

    The delay is a portable substitute for a pause instruction: high-latency arithmetic leaves the
    core to its sibling hardware thread. The address depends on its result, which is always 0, and
    that on `previous_value`, so the compiler cannot remove it.
    """
    zero = int(sqrt(sqrt(sqrt(sqrt(abs(previous_value) + 1.0)))) < 0.5)
    return _load_atomic(shared_state, field + zero)


# Stage 1: open (coordinator)


@force_inline
def open_batch(shared_state: np.ndarray, start: int, end: int) -> bool:
    """Start a batch over `range(start, end)`, and return whether it was published to workers."""
    shared_state[_NEXT_INDEX] = start
    shared_state[_FIRST_MATCH] = end
    is_published = shared_state[_SPIN_BUDGET] >= 0 and end - start > 1
    if is_published:
        shared_state[_BATCH_COUNT] += 1
        _exchange_atomic(shared_state, _BATCH_ID, shared_state[_BATCH_COUNT])
    return is_published


# Stage 2: join (workers)


@force_inline
def try_join_batch(shared_state: np.ndarray, last_batch_id: int) -> int:
    """Join the open batch if its ID is above `last_batch_id`.

    Returns that ID, or `NO_BATCH` if the caller should retry, or `WORKERS_STOPPED`.
    """
    batch_id: int = _load_atomic(shared_state, _BATCH_ID)
    if batch_id <= last_batch_id:
        batch_id = _load_after_backoff(shared_state, _BATCH_ID, batch_id)
    if batch_id > last_batch_id:
        _fetch_add(shared_state, _WORKER_COUNT, 1)
        if _load_atomic(shared_state, _BATCH_ID) == batch_id:
            return batch_id
        leave_batch(shared_state)  # it was closed before the increment
    return min(batch_id, NO_BATCH)


# Stage 3: scan (all threads)


@force_inline
def claim_indices(shared_state: np.ndarray, count: int) -> int:
    """Reserve `count` consecutive indices, and return the first. They may exceed the range."""
    return _fetch_add(shared_state, _NEXT_INDEX, count)


@force_inline
def report_match(shared_state: np.ndarray, index: int) -> None:
    """Record a match at `index`, unless one at a lower index has been reported."""
    _fetch_min(shared_state, _FIRST_MATCH, index)


@force_inline
def get_first_match(shared_state: np.ndarray) -> int:
    """Return the lowest matching index so far, or the end of the range if there is none."""
    return _load_atomic(shared_state, _FIRST_MATCH)


# Stage 4: leave (workers)


@force_inline
def leave_batch(shared_state: np.ndarray) -> None:
    """Leave the joined batch, which publishes this worker's writes to the coordinator."""
    _fetch_add(shared_state, _WORKER_COUNT, -1)


# Stage 5: close (coordinator)


@force_inline
def close_batch(shared_state: np.ndarray) -> None:
    """Prevent further joins, and spin until all joined workers have left."""
    _exchange_atomic(shared_state, _BATCH_ID, NO_BATCH)
    n_workers: int = _load_atomic(shared_state, _WORKER_COUNT)
    while n_workers:
        shared_state[_SPIN_BUDGET] -= _SPIN_ITERATION_COST
        n_workers = _load_after_backoff(shared_state, _WORKER_COUNT, n_workers)


@force_inline
def update_spin_budget(shared_state: np.ndarray, worker_operation_count: int) -> None:
    """Increase the spin budget for `worker_operation_count`; stop the workers if it is negative.

    Workers that take far longer than their operation count implies have no free cores to run on.
    """
    increment = _SPIN_BUDGET_PER_OPERATION * worker_operation_count
    shared_state[_SPIN_BUDGET] = min(shared_state[_SPIN_BUDGET] + increment, _MAX_SPIN_BUDGET)
    if shared_state[_SPIN_BUDGET] < 0:
        stop_workers(shared_state)


# Shutdown (coordinator)


@force_inline
def stop_workers(shared_state: np.ndarray) -> None:
    """Make `try_join_batch` return `WORKERS_STOPPED`. No batch may be open."""
    _exchange_atomic(shared_state, _BATCH_ID, WORKERS_STOPPED)
