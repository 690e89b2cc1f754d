"""Progress reports, partial results and cancellation for long computations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class OperationCancelled(Exception):
    """Raised by a computation that was stopped before it had a partial result."""


def _ignore_value(_: Any) -> None:
    pass


@dataclass(frozen=True)
class Monitor:
    """The callbacks of a computation. Kernels cannot call them, so their Python drivers do."""

    report_progress: Callable[[float], Any] = _ignore_value
    """Takes the completed fraction. A miner reports 0 until it has a partial result."""

    should_stop: Callable[[], bool] = lambda: False

    report_partial_result: Callable[[Callable[[], Any]], Any] = _ignore_value
    """Takes a function that builds the partial result. It is called immediately or never."""

    def raise_if_stopped(self) -> None:
        """Raise `OperationCancelled` if `should_stop` returns true."""
        if self.should_stop():
            raise OperationCancelled

    def create_subrange(self, start: float, end: float) -> "Monitor":
        """Return the monitor of a phase that spans `start` to `end` of the progress."""
        return Monitor(
            lambda fraction: self.report_progress(start + fraction * (end - start)),
            self.should_stop,
            self.report_partial_result,
        )
