"""The decorators that every compiled function goes through.

Compiled code never allocates: callers own all arrays. That makes memory use explicit, and lets
numba drop its reference counting, which would otherwise dominate small functions.

This module uses only numba's public API. `compiler` and `dispatcher_cache` use its private API; if
either fails, kernels still work, and only take longer to compile.
"""

import logging
from collections.abc import Callable
from functools import singledispatch
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload, register_jitable

MAX_TESTED_NUMBA_VERSION = (0, 68)
"""A newer numba uses its default pipeline, since `compiler` may not match its internals."""

_COMMON_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "nogil": True}

_logger = logging.getLogger(__name__)

int64 = cast(Callable[[Any], int], np.int64)
"""Numba compiles a function again for each integer type, literals included. Cast to this one."""


def _create_jit_options() -> tuple[Any, Any, Any]:
    """Return numba's options for kernels, for jitable functions, and for inlined ones."""
    if numba.version_info.short <= MAX_TESTED_NUMBA_VERSION:
        try:
            from .compiler import ForceInlineCompiler, JitableCompiler, KernelCompiler
        except Exception:
            _logger.warning("Using numba's default compiler pipeline", exc_info=True)
        else:
            options = _COMMON_OPTIONS | {"no_cpython_wrapper": False}
            return (
                options | {"pipeline_class": KernelCompiler},
                options | {"pipeline_class": JitableCompiler},
                options | {"pipeline_class": ForceInlineCompiler},
            )
    return _COMMON_OPTIONS, _COMMON_OPTIONS, _COMMON_OPTIONS | {"forceinline": True}


KERNEL_OPTIONS, JITABLE_OPTIONS, FORCE_INLINE_OPTIONS = _create_jit_options()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` at its first call from Python, cache it on disk, and release the GIL."""
    dispatcher: Any = numba.njit(**KERNEL_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        try:
            from .dispatcher_cache import enable_disk_cache

            enable_disk_cache(dispatcher)
        except Exception as error:
            _logger.warning("Cannot cache the kernel %s: %r", function.__name__, error)
    return cast(Function, dispatcher)


def jitable[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels, as well as from Python."""
    return cast(Function, register_jitable(**JITABLE_OPTIONS)(function))


def force_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` jitable, and have LLVM inline it into every caller."""
    return cast(Function, register_jitable(**FORCE_INLINE_OPTIONS)(function))


def ir_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline `function` into its callers' numba IR, before type inference.

    Only such a function may return an array view. Each call site recompiles it: keep it short.
    """
    return cast(Function, numba.njit(inline="always")(function))


def jit_singledispatch(function: Callable[..., Any]) -> Any:
    """Return `function` as a `functools.singledispatch` generic that kernels can call.

    The NamedTuple class of the first argument selects the implementation at compile time.
    """
    generic = singledispatch(function)

    @overload(generic, jit_options=FORCE_INLINE_OPTIONS, strict=False)
    def select_implementation(*argument_types: Any) -> Any:
        return generic.dispatch(argument_types[0].instance_class)

    return generic


def create_record_dtype(**fields: type) -> np.dtype:
    """Return an aligned struct dtype of `fields`. Kernels access its fields as attributes."""
    return np.dtype(list(fields.items()), align=True)


class _CompilationDepthListener(event.Listener):
    """Counts the nested compilations that are in progress."""

    depth = 0

    def on_start(self, _: event.Event) -> None:
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1


_depth_listener = _CompilationDepthListener()
event.register("numba:compile", _depth_listener)


def is_compiling() -> bool:
    """Return whether any thread is compiling. Loading from the cache does not count."""
    return _depth_listener.depth > 0
