"""Readers that load transaction files as Orange tables."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from Orange.data import Table

from ..core.monitor import Monitor
from .options import ReadOptions
from .reader import BasketReader

__all__ = ["read_baskets"]


def read_baskets(path: str | PathLike[str], **options: Any) -> Table:
    """Read the file at `path` as a sparse table with one row per basket.

    Emits a warning if lines that appear to contain data are skipped, or if cells that appear to
    be free text are read as items.

    Args:
        path: A CSV, TSV, text, .xlsx, .basket, .tab, ARFF, FIMI or SPMF file, optionally gzipped.
        options: Overrides for values that are otherwise detected: `layout` ("lines", "long",
            "wide", "list", "fimi" or "columns"), `separator`, `encoding`, `sheet`, `skip_lines`,
            `header`, `basket_column` (one name or several), `item_column`, `quantity_column`,
            `price_column`, `amount_column`, `list_separator` and `merge_case`.

    Returns:
        A table with one 0/1 attribute per item.

    Raises:
        DataError: The file is unreadable or ambiguous.
    """
    result = BasketReader(Path(path).expanduser(), ReadOptions(**options)).read(Monitor())
    for message in result.warnings:
        warnings.warn(message, stacklevel=2)
    return result.table
