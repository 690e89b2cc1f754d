"""Resolves the class paths in pickles of format versions 1 and 2.

Version 2 names every class as an attribute of this module. Version 1 names the module that defined
the class in release 0.1.0. Later versions go through `utils.pickle_registry.create_instance`.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .analysis.scoring.apply_summary import apply_summary  # noqa: F401 (pickles name it)
from .utils.pickle_migrations import VERSION_2_CLASS_RENAMES
from .utils.pickle_registry import STORED_CLASSES

_VERSION_1_MODULES = {
    "classifier": "ClassTable KrimpLearner KrimpModel",
    "codetable_miners": "Krimp SHrimp Slim",
    "codetable_summary": "CodeTablePattern CodeTableSummary",
    "coding": "",
    "coding.item_coding": "ItemCoding",
    "coding.making": "CodeTable ItemColumn",
    "core.codetable.selection": "History",
    "core.maxent.model": "Group Model",
    "dataset": "Dataset Vocabulary",
    "features": "PatternFeatures apply_summary",
    "maxent_summary": "MaxEntPattern MaxEntSummary",
    "mtv": "MTV",
    "remining": "Reminer",
    "summary": "Step",
    "summary_columns": "Occurrences Scores SummaryColumn",
    "surprise": "Surprise",
}
"""The classes in each module of version 1 that no longer defines them; parent packages first."""
_VERSION_1_CLASS_RENAMES = {"CodeTable": "SharedCoding"}
"""From the name in version 1 to that in version 2."""


def __getattr__(name: str) -> Any:
    """Return the class that version 2 stored as `name`."""
    try:
        return STORED_CLASSES[VERSION_2_CLASS_RENAMES.get(name, name)]
    except KeyError:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}") from None


def register_version_1_modules() -> None:
    """Make each class path of version 1 importable. Call it after importing all stored classes."""
    for relative_name, class_names in _VERSION_1_MODULES.items():
        module_name = f"{__package__}.{relative_name}"
        if find_spec(module_name):
            module = import_module(module_name)
        else:
            module = sys.modules[module_name] = ModuleType(module_name)
            module.__path__ = []
        for name in class_names.split():
            setattr(
                module,
                name,
                getattr(sys.modules[__name__], _VERSION_1_CLASS_RENAMES.get(name, name)),
            )
