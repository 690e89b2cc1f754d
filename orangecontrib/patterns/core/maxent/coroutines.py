"""Resumable computations: generators that yield between short kernel calls.

The caller can check for a stop request at each yield, and resume the computation later.
"""

from collections.abc import Generator

type Coroutine[Result] = Generator[None, None, Result]

MAX_OPERATIONS_PER_CALL = 20_000_000
"""Approximate limit on the simple operations of one kernel call; it bounds the delay of a stop."""


def run_to_completion[Result](coroutine: Coroutine[Result]) -> Result:
    """Run `coroutine` until it finishes, and return its result."""
    while True:
        try:
            next(coroutine)
        except StopIteration as stop:
            return stop.value
