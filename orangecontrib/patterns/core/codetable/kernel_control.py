"""Cancellation, progress and operation budgets for long-running kernels.

A search would have to save its whole state in order to return often. Instead it runs on a separate
thread and polls a stop flag in its control record, while the calling thread polls the monitor.

Budgets limit a deterministic operation count, so results depend on neither the clock nor the number
of threads. One operation takes about a nanosecond. The constants of this package that end in
`_COST` are empirical operation counts; changing one changes where a budgeted search stops.
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..array_utils import allocate_padded_record
from ..jit.decorators import create_record_dtype, force_inline
from ..monitor import Monitor
from ..thread_pool import submit_task

STATUS_DONE, STATUS_HALTED, STATUS_BUFFER_FULL = range(3)
"""A kernel's return status. After `STATUS_BUFFER_FULL`, grow its arrays and call it again."""

CONTROL_DTYPE = create_record_dtype(
    stop_flag=np.int8,  # must be the first field: see `_load_stop_flag`
    operation_count=np.int64,
    operation_budget=np.int64,
    progress=np.float64,
    uses_mean_row_cost=np.bool_,  # count every row at the mean cost, so that all cover types agree
)

UNLIMITED_BUDGET = 2**62
_POLL_INTERVAL_SECONDS = 0.01
"""Trades the latency of a stop request against the overhead of the polling thread."""


def create_control(budget: int = UNLIMITED_BUDGET) -> Any:
    """Return a `CONTROL_DTYPE` record that allows `budget` operations."""
    control = allocate_padded_record(CONTROL_DTYPE)
    control["operation_budget"] = budget
    return control


@force_inline
def add_operations(control: Any, count: int) -> None:
    """Add `count` to the operation count of `control`, from a kernel or from Python."""
    control["operation_count"] += count


@intrinsic
def _load_stop_flag(typing_context: Any, control: Any = None) -> Any:
    """Read the first field of `control` atomically, so that LLVM cannot hoist it out of a loop."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.bitcast(args[0], context.get_value_type(types.int8).as_pointer())
        return builder.load_atomic(address, "monotonic", 1)

    return types.int8(control), generate_code


@force_inline
def is_stop_requested(control: Any) -> bool:
    return _load_stop_flag(control) != 0


@force_inline
def should_halt(control: Any) -> bool:
    """Return whether `control` has a stop request or has exceeded its operation budget."""
    return is_stop_requested(control) or control.operation_count > control.operation_budget


def run_monitored_kernel(
    monitor: Monitor, control: Any, kernel: Callable[..., int], *args: Any
) -> int:
    """Return `kernel(*args, control)`, relaying progress to `monitor` and stop requests from it."""
    return run_monitored_kernels(monitor, kernel, [(*args, control)])[0]


def run_monitored_kernels(
    monitor: Monitor, kernel: Callable[..., int], argument_tuples: list[tuple]
) -> list[int]:
    """Call `kernel` with each of `argument_tuples`, one thread each, and return the statuses.

    The last element of each tuple is that thread's control record. Stop requests from `monitor`
    are set in list order, and the progress of the first thread is reported to it.
    """
    controls = [args[-1] for args in argument_tuples]

    def update_stop_flags(should_stop: bool) -> None:
        for control in controls:
            control["stop_flag"] |= should_stop

    update_stop_flags(monitor.should_stop())
    futures: list[Future] = []
    try:
        futures.extend(submit_task(kernel, *args) for args in argument_tuples)
        while wait(futures, timeout=_POLL_INTERVAL_SECONDS).not_done:
            update_stop_flags(any(future.done() and future.exception() for future in futures))
            monitor.report_progress(float(controls[0]["progress"]))
            update_stop_flags(monitor.should_stop())
    except BaseException:  # KeyboardInterrupt, or a progress callback that raises to cancel
        update_stop_flags(True)
        wait(futures)
        raise
    return [future.result() for future in futures]
