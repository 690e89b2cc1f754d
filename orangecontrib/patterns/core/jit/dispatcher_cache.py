"""Connects a numba dispatcher to the files of `cache`, through numba's private API."""

import inspect
import logging
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

from . import cache

_logger = logging.getLogger(__name__)


class _CompilationAborted(BaseException):
    """Not an Exception, which numba would record as a permanent failure to compile."""


class _CacheEntryListener(event.Listener):
    """Aborts a compilation, at its next callee, once another process has written `pending_path`."""

    pending_path: Path | None = None

    def on_start(self, _: event.Event) -> None:
        if self.pending_path is not None and os.path.exists(self.pending_path):
            raise _CompilationAborted

    def on_end(self, _: event.Event) -> None:
        pass


def enable_disk_cache(dispatcher: Any) -> None:
    """Replace the cache of `dispatcher` with a `KernelCache`.

    If two processes compile the same kernel, the slower one aborts and loads the other's entry.
    There is no lock between them, since the other process may be slow, suspended or dead.
    """
    listener, original_compile = _CacheEntryListener(), dispatcher.compile

    @global_compiler_lock
    def compile_or_load(signature: Any) -> Any:
        try:
            with suppress(_CompilationAborted), event.install_listener("numba:compile", listener):
                return original_compile(signature)
        finally:
            listener.pending_path = None
        return original_compile(signature)

    dispatcher._cache = KernelCache(dispatcher.py_func, listener)
    dispatcher.compile = compile_or_load


class KernelCache(NullCache):
    """Numba's cache interface for `function`, with one cache entry for each signature."""

    def __init__(self, function: Callable[..., Any], listener: _CacheEntryListener) -> None:
        self._function = function
        self._listener = listener
        self._directory = cache.get_cache_directory(Path(inspect.getfile(function)))

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        location = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        closure = [dumps(variable.cell_contents) for variable in function.__closure__ or ()]
        key = cache.compute_digest(location, closure, str(signature), codegen.magic_tuple())
        return self._directory / f"{function.__name__}-{key}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached compilation result for `signature`, or None on any failure."""
        try:
            context.refresh()
            path = self._get_entry_path(signature, context.codegen())
            cache.requested_paths.add(path)
            self._listener.pending_path = None if os.path.exists(path) else path
            content = cache.read_entry(path)
            cache.remove_stale_directories()
            if content is not None:
                stored_signature, reduced_result = pickle.loads(content)
                if stored_signature == signature:  # the key has only the names of the classes
                    return CompileResult._rebuild(context, *reduced_result)
        except Exception:
            _logger.info("Cannot load the kernel %s", self._function.__name__, exc_info=True)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store the compilation `result` for `signature`, unless it embeds runtime addresses."""
        try:
            if not result.library.has_dynamic_globals:
                path = self._get_entry_path(signature, result.codegen)
                cache.write_entry(path, dumps((signature, result._reduce())))
        except Exception:
            _logger.info("Cannot save the kernel %s", self._function.__name__, exc_info=True)
