"""The base class of all classes that are serialized in users' pickles.

A pickle names such a class by its key in `STORED_CLASSES`, not by its module, so the class can
move. It also records `FORMAT_VERSION`, so attributes can be renamed. The path of `create_instance`
is part of the format: it must not change.
"""

from pickle import UnpicklingError
from typing import Any

from .pickle_migrations import VERSION_2_ATTRIBUTE_RENAMES

FORMAT_VERSION = 3
"""Increment it when a release renames or reinterprets stored state."""

STORED_CLASSES: dict[str, type] = {}

_PACKAGE = __name__.rsplit(".", 2)[0]
_VERSION_KEY = "__format_version__"
"""The state of versions 1 and 2 lacks this key."""


class Storable:
    """Registers each subclass in this package, and migrates its state when it is unpickled."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith(f"{_PACKAGE}."):
            STORED_CLASSES[cls.__name__] = cls

    def __reduce_ex__(self, protocol: Any) -> tuple:
        cls, state = type(self), self.__getstate__() or {}
        assert isinstance(state, dict)
        is_registered = STORED_CLASSES.get(cls.__name__) is cls
        arguments = cls.__name__ if is_registered else cls, FORMAT_VERSION
        return create_instance, arguments, state | {_VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop(_VERSION_KEY, None) is None:
            state = _rename_version_2_attributes(type(self), state)
        set_base_state = getattr(super(), "__setstate__", vars(self).update)
        set_base_state(state)


def create_instance(class_or_name: type | str, format_version: int) -> Any:
    """Return an uninitialized instance of a class, for pickle to set its state.

    Args:
        class_or_name: a key of `STORED_CLASSES`, or a user's subclass of a stored class.
        format_version: the version that wrote the pickle.
    """
    if format_version > FORMAT_VERSION:
        raise UnpicklingError(
            f"The file has format version {format_version}, and this Orange3-Patterns reads up to "
            f"version {FORMAT_VERSION}. Upgrade the add-on."
        )
    cls: Any = STORED_CLASSES[class_or_name] if isinstance(class_or_name, str) else class_or_name
    return cls.__new__(cls)


def _rename_version_2_attributes(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return `state`, an instance's attributes in version 1 or 2, under their current names."""
    renames: dict[str, str] = {}
    for base in cls.__mro__:
        if STORED_CLASSES.get(base.__name__) is base:
            renames |= VERSION_2_ATTRIBUTE_RENAMES.get(base.__name__, {})
    return {renames.get(name, name): value for name, value in state.items()}
