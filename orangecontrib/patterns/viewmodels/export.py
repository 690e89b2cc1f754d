"""Export of a pattern table for spreadsheets: as clipboard text, CSV or xlsx."""

from collections.abc import Iterable
from math import isfinite
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from ..data.pattern_table import Measure, PatternTable
from ..exceptions import DataError
from ..utils.formatting import join_items
from ..utils.spreadsheet import escape_formulas, write_csv, write_xlsx

ExportRows = list[list[str | float]]

_MAX_ITEM_COLUMN_COUNT = 20
"""Keeps one very long pattern from widening the whole sheet."""
_MAX_EXPORTED_INTEGER = 1e15
"""Larger values stay floats, since spreadsheets keep only 15 significant digits."""

# Column widths in characters: wide for the wrapped pattern text, narrow for numbers and items.
_PATTERN_COLUMN_WIDTH = 70
_VALUE_COLUMN_WIDTH = 13


def _get_cell_value(measure: Measure, index: int) -> str | float:
    """Return the value of `measure` at `index` as a label, a rounded number, or "" if missing."""
    value = float(measure.values[index])
    if not isfinite(value):
        return ""
    if measure.labels:
        return measure.labels[int(value)]
    # Three significant digits, so that an expected support of 0.004 is not exported as 0.
    uses_significant_digits = measure.decimals is None or abs(value) < 1
    value = float(f"{value:.3g}") if uses_significant_digits else round(value, measure.decimals)
    return int(value) if value % 1 == 0 and abs(value) < _MAX_EXPORTED_INTEGER else value


def create_export_rows(
    pattern_table: PatternTable, indices: Iterable[int], includes_item_columns: bool = False
) -> ExportRows:
    """Return a header row, and a row for each pattern of `pattern_table` at `indices`.

    If `includes_item_columns` is true, each item of a pattern also gets a cell of its own.
    """
    indices = list(indices)
    has_annotations = bool(pattern_table.annotations)
    item_column_count = 0
    if includes_item_columns:
        max_length = max((len(pattern_table.patterns[index]) for index in indices), default=0)
        item_column_count = min(max_length, _MAX_ITEM_COLUMN_COUNT)

    header: list[str | float] = [pattern_table.column_header]
    if has_annotations:
        header.append("Remark")
    header.extend(measure.title for measure in pattern_table.measures)
    header.extend(f"Item {index + 1}" for index in range(item_column_count))
    rows = [header]
    for index in indices:
        row: list[str | float] = [pattern_table.format_label(index, expand_equivalents=True)]
        if has_annotations:
            row.append(pattern_table.format_annotation(index))
        row.extend(_get_cell_value(measure, index) for measure in pattern_table.measures)
        row.extend(join_items([item]) for item in pattern_table.patterns[index][:item_column_count])
        row.extend([""] * (len(header) - len(row)))
        rows.append(row)
    return rows


def create_export_sheet(pattern_table: PatternTable, indices: Iterable[int]) -> ExportRows:
    """Return `create_export_rows` with item columns, followed by the notes of `pattern_table`.

    An empty row precedes the notes, so that a spreadsheet does not sort them with the patterns.
    """
    rows = create_export_rows(pattern_table, indices, includes_item_columns=True)
    if notes := list(filter(None, [pattern_table.footnote, pattern_table.design_description])):
        padding = [""] * (len(rows[0]) - 1)
        rows += [[text, *padding] for text in ("", *notes)]
    return rows


def format_as_tsv(rows: ExportRows) -> str:
    """Return `rows` as tab-separated text, which spreadsheets accept from the clipboard."""
    return "".join("\t".join(map(str, escape_formulas(row))) + "\n" for row in rows)


def write_spreadsheet(rows: ExportRows, path: Path) -> None:
    """Write `rows` to `path`: as CSV if its suffix is .csv, and otherwise as xlsx.

    Raises `DataError` and leaves `path` unchanged if the file cannot be written.
    """

    def format_sheet(workbook: Workbook, sheet: Worksheet) -> None:
        sheet.set_row(0, None, workbook.add_format({"bold": True}))
        sheet.set_column(0, 0, _PATTERN_COLUMN_WIDTH, workbook.add_format({"text_wrap": True}))
        sheet.set_column(1, len(rows[0]) - 1, _VALUE_COLUMN_WIDTH)
        sheet.freeze_panes(1, 1)

    try:
        if path.suffix.lower() == ".csv":
            write_csv(rows, path)
        else:
            write_xlsx(rows, path, format_sheet)
    except OSError as error:
        raise DataError(str(error)) from None
