"""Control of Python's cyclic garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def disable_gc() -> Iterator[None]:
    """Disable the collector within the context.

    Allocating thousands of objects triggers collections, which traverse all of Orange's objects.
    """
    if not gc.isenabled():  # the thread that disabled it enables it again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
