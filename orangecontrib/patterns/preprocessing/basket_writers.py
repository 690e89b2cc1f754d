"""CSV and xlsx writers for sparse tables: a row per basket, with its items in one list cell.

`io.saved_baskets` recognizes these files by `ITEMS_HEADER`, and reads them without detection.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable
from Orange.data.io import FileFormat

from ..utils.spreadsheet import SpreadsheetRow, write_csv, write_xlsx
from .categorical_column import format_number, normalize_text
from .labels import reserve_unique_name
from .table_columns import FROM_SUMMARY_ATTRIBUTE, TableColumns, is_presence_variable

ITEMS_HEADER = "Items (comma-separated)"
WEIGHT_HEADER = "Row weight"
EMPTY_LIST = "[]"
"""The list cell of an empty basket, whose row could otherwise be a blank line."""

_PATTERNS_HEADER = "Patterns"
_NEEDS_QUOTES = re.compile(rf'[,;|"*\n\t]|^[\[{{]|^\?$|^{re.escape(ITEMS_HEADER)}$')
"""Matches a label that would be parsed as list syntax, a missing value or a repeated header."""
_WRITER_PRIORITY = FileFormat.PRIORITY + 1
"""Ranks these writers after Orange's built-in ones for the same extensions."""


def canonicalize_header(name: str) -> str:
    """Return the reserved header that `name` matches apart from case and punctuation, or `name`."""
    reserved_headers = {"itemscommaseparated": ITEMS_HEADER, "rowweight": WEIGHT_HEADER}
    return reserved_headers.get(re.sub(r"[\W_]", "", name).casefold(), name)


def _quote_list_item(label: str) -> str:
    """Return `label`, in double quotes if it is ambiguous without them."""
    return '"{}"'.format(label.replace('"', '""')) if _NEEDS_QUOTES.search(label) else label


def _format_item_lists(matrix: sp.csr_matrix, variables: Sequence[Variable]) -> list[str]:
    """Return, for each row of `matrix`, the comma-separated names of its nonzero `variables`.

    A value other than 1 is written as `name*value`. `matrix` is canonicalized in place.
    """
    quoted_names = np.array([_quote_list_item(variable.name) for variable in variables], object)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    entry_texts = quoted_names[matrix.indices]
    for entry in np.flatnonzero(matrix.data != 1):
        value = matrix.data[entry]
        entry_texts[entry] += "*?" if np.isnan(value) else f"*{format_number(value)}"
    return [", ".join(texts) for texts in np.split(entry_texts, matrix.indptr[1:])[:-1]]


def _format_column(variable: Variable, values: np.ndarray) -> list[Any]:
    """Return `values` as strings, or as floats if `variable` is numeric; "" if missing."""
    if variable.is_string:
        return [text if isinstance(text, str) else "" for text in values]
    if variable.is_discrete or variable.is_time:
        return ["" if np.isnan(number) else variable.str_val(number) for number in values]
    return ["" if np.isnan(number) else float(format_number(number)) for number in values]


def _create_output_rows(table: Table) -> list[SpreadsheetRow]:
    """Return the header row and the data rows for `table`.

    The items form one list column, and the pattern columns of Apply Summary form another. The
    attributes of a dense table are items only if all their values are 0 or 1.
    """
    domain = table.domain
    columns = TableColumns(table)
    has_items = columns.is_sparse or (domain.attributes and np.isin(table.X, (0, 1)).all())
    scalar_variables = [*domain.metas, *domain.class_vars]
    item_indices: list[int] = []
    pattern_indices: list[int] = []
    for index, variable in enumerate(domain.attributes):
        if not (has_items and is_presence_variable(variable)):
            scalar_variables.append(variable)
        elif FROM_SUMMARY_ATTRIBUTE in variable.attributes:
            pattern_indices.append(index)
        else:
            item_indices.append(index)

    def format_lists(indices: list[int]) -> list[str]:
        variables = [domain.attributes[index] for index in indices]
        return _format_item_lists(sp.csr_matrix(table.X)[:, indices], variables)

    used_names = {ITEMS_HEADER, WEIGHT_HEADER}
    output_columns: dict[str, list[Any]] = {}
    for variable in scalar_variables:
        name = canonicalize_header(normalize_text(" ".join(variable.name.split())))
        name = reserve_unique_name(name, used_names)
        output_columns[name] = _format_column(variable, columns.get_values(variable))
    if table.has_weights():
        output_columns[WEIGHT_HEADER] = table.W.ravel().tolist()
    if item_indices:
        output_columns[ITEMS_HEADER] = [text or EMPTY_LIST for text in format_lists(item_indices)]
    if pattern_indices:
        name = reserve_unique_name(_PATTERNS_HEADER, used_names)
        output_columns[name] = format_lists(pattern_indices)
    return [list(output_columns), *zip(*output_columns.values(), strict=True)]


class BasketCSVWriter(FileFormat):
    """An Orange file format that writes a sparse table as CSV."""

    EXTENSIONS = (".csv",)
    DESCRIPTION = "Baskets as comma-separated values"
    SUPPORT_SPARSE_DATA = True
    PRIORITY = _WRITER_PRIORITY

    @classmethod
    def write_file(cls, filename: str, data: Table) -> None:
        """Write `data` to `filename`, or raise `OSError`, the only type that Save Data displays."""
        write_csv(_create_output_rows(data), Path(filename))


class BasketXLSXWriter(FileFormat):
    """An Orange file format that writes a sparse table as an Excel workbook."""

    EXTENSIONS = (".xlsx",)
    DESCRIPTION = "Baskets as an Excel spreadsheet"
    SUPPORT_SPARSE_DATA = True
    PRIORITY = _WRITER_PRIORITY

    @classmethod
    def write_file(cls, filename: str, data: Table) -> None:
        """Write `data` to `filename`, or raise `OSError`, the only type that Save Data displays."""
        write_xlsx(_create_output_rows(data), Path(filename))


WRITERS_BY_EXTENSION: dict[str, type[FileFormat]] = {
    ".csv": BasketCSVWriter,
    ".xlsx": BasketXLSXWriter,
}
