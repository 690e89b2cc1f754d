"""The thread pool that runs kernels, and divides the cores among concurrent searches."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numba

MAX_THREAD_COUNT = 4
"""The work between two steps of a search is too short to divide among more threads."""
_MAX_POOL_SIZE = 1024
"""Effectively unlimited: tasks of one search wait for each other, so none may queue."""

_active_tasks: set[object] = set()


def count_available_threads() -> int:
    """Return the thread count for a new computation: the idle cores of `NUMBA_NUM_THREADS`."""
    config: Any = numba.config
    return max(1, min(config.NUMBA_NUM_THREADS - len(_active_tasks), MAX_THREAD_COUNT))


@cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """Return the pool of `process_id`; a forked process cannot use its parent's threads.

    The threads persist, since starting one can take milliseconds.
    """
    return ThreadPoolExecutor(_MAX_POOL_SIZE, "patterns-kernel")


def submit_task(function: Callable[..., Any], *args: Any) -> Future:
    """Call `function(*args)` on a pool thread, which counts as an occupied core meanwhile."""
    token = object()

    def run_task() -> Any:
        try:
            return function(*args)
        finally:
            _active_tasks.discard(token)

    _active_tasks.add(token)
    return _get_executor(os.getpid()).submit(run_task)


def run_in_threads(function: Callable[..., Any], argument_tuples: list[tuple]) -> list[Any]:
    """Return `function(*args)` for each of `argument_tuples`; the first runs on this thread."""
    futures = [submit_task(function, *args) for args in argument_tuples[1:]]
    try:
        first_result = function(*argument_tuples[0])
    finally:
        wait(futures)
    return [first_result, *(future.result() for future in futures)]
