"""A memo that stores the most recent value of each named computation."""

from collections.abc import Callable
from typing import Any


class LastValueCache:
    """A cache with one (key, value) entry for each name. Keys need not be hashable."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Any, Any]] = {}

    def __call__[Value](self, name: str, key: Any, compute_value: Callable[[], Value]) -> Value:
        """Return the value for `name`, calling `compute_value` unless it is cached under `key`."""
        if name not in self._entries or self._entries[name][0] != key:
            self._entries[name] = key, compute_value()
        return self._entries[name][1]
