"""Conversion of an .xlsx worksheet to CSV text."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.categorical_column import format_number
from ..utils.formatting import quote_names
from .decoding import check_file_size

REASON_CELL_ERROR = "the cell holds an error"
REASON_NO_CACHED_VALUE = (
    "the formula has no stored value; open the workbook in a spreadsheet and save it"
)

_SHEET_SAMPLE_ROW_COUNT = 200
"""Rows parsed per sheet to select the data sheet; trades accuracy against time."""
_COVER_SHEET_SIZE_RATIO = 4
"""A sheet is a cover or a note if another sheet has over this many times as many cells."""
_MAX_SHEET_ROW_COUNT = 1 << 20
"""Excel's row limit, which caps the blank lines written for an invalid row number."""
_PROGRESS_INTERVAL_ROW_COUNT = 1000
"""Rows between progress reports; trades update frequency against overhead."""
_MAX_LISTED_SHEET_COUNT = 12
"""Sheet names to list in an error message, which must stay readable."""


def is_workbook(content: bytes) -> bool:
    """Return whether `content` starts with the ZIP signature, as an .xlsx file does."""
    return content.startswith(b"PK\x03\x04")


class _SparseWorksheetParser(WorkSheetParser):
    """Worksheet parser that gives formulas without a cached value the data type "f".

    openpyxl's row iterators report such formulas as empty cells, and pad each row up to the last
    styled cell.
    """

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        is_empty = cell["value"] is None and element.get("t") != "str"
        if is_empty and (formula := element.find(FORMULA_TAG)) is not None:
            cell.update(value=f"={formula.text or ''}", data_type="f")
        return cell


def _format_cell(sheet: Any, cell: dict[str, Any]) -> str:
    """Return the text of `cell`, applying a zero-padding number format, which affects labels."""
    value = cell["value"]
    if isinstance(value, str):
        return re.sub("\r\n?", "\n", unescape(value)).replace("\0", "") if "_x" in value else value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    text = str(value) if isinstance(value, int) else format_number(value)
    number_format = ReadOnlyCell(sheet, **cell).number_format if cell["style_id"] else ""
    return text.zfill(len(number_format)) if re.fullmatch("0+", number_format) else text


class WorkbookReader:
    """Reader for the sheets of an .xlsx workbook that is held in memory."""

    def __init__(self, content: bytes, file_name: str) -> None:
        self.file_name = file_name
        self.skipped_cells: list[tuple[int, str, str]] = []
        """Per cell without a usable value: the row number, the reason, and its address and text."""
        try:
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        except zipfile.BadZipFile:
            raise DataError(
                f"“{file_name}” is truncated or damaged. Copy or save it again."
            ) from None
        check_file_size(sum(member.file_size for member in members), file_name)
        try:
            with warnings.catch_warnings(action="ignore"):  # openpyxl warns about unused styles
                self._workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
        except Exception:  # openpyxl has no common exception class
            raise DataError(
                f"“{file_name}” is an archive, but not a readable .xlsx workbook. "
                "It may be damaged. Unpack it, or save the data as CSV or as .xlsx."
            ) from None
        self.sheet_names = [sheet.title for sheet in self._workbook.worksheets]
        if not self.sheet_names:
            raise DataError(f"“{file_name}” has no sheet, or is damaged. Save the workbook again.")

    def _iter_rows(
        self, sheet_name: str
    ) -> Iterator[tuple[int, dict[int, str], list[dict[str, Any]]]]:
        """Yield each row of `sheet_name` as its number, its texts and its invalid cells.

        The texts are keyed by 1-based column number. An invalid cell contains an error, or a
        formula without a cached value.
        """
        workbook = self._workbook
        sheet = workbook[sheet_name]
        try:
            with sheet._get_source() as source:
                parser = _SparseWorksheetParser(
                    source,
                    sheet._shared_strings,
                    data_only=True,
                    epoch=workbook.epoch,
                    date_formats=workbook._date_formats,
                    timedelta_formats=workbook._timedelta_formats,
                )
                for row_number, cells in parser.parse():
                    texts, invalid_cells = {}, []
                    for cell in cells:
                        if cell["value"] is not None and cell["data_type"] in ("e", "f"):
                            invalid_cells.append(cell)
                            texts[cell["column"]] = ""
                        elif cell["value"] is not None:
                            texts[cell["column"]] = _format_cell(sheet, cell)
                    yield row_number, texts, invalid_cells
        except Exception:  # openpyxl has no common exception class
            raise DataError(
                f"The sheet “{sheet_name}” is damaged. Save the workbook again."
            ) from None

    def detect_data_sheet(self) -> str:
        """Return the name of the first visible sheet that is not much smaller than the largest."""
        visible_names = [
            sheet.title for sheet in self._workbook.worksheets if sheet.sheet_state == "visible"
        ]
        if len(visible_names) < 2:
            return (visible_names or self.sheet_names)[0]
        cell_counts = {}
        for name in visible_names:
            rows = islice(self._iter_rows(name), _SHEET_SAMPLE_ROW_COUNT)
            cell_counts[name] = sum(len(texts) for _, texts, _ in rows)
        return next(
            name
            for name, cell_count in cell_counts.items()
            if cell_count * _COVER_SHEET_SIZE_RATIO >= max(cell_counts.values())
        )

    def convert_sheet_to_csv(self, sheet_name: str, monitor: Monitor) -> bytes:
        """Return the sheet `sheet_name` as UTF-8 CSV, with a blank line for each absent row.

        Invalid cells are written as empty cells and appended to `skipped_cells`.
        """
        if sheet_name not in self.sheet_names:
            choices = quote_names(self.sheet_names, _MAX_LISTED_SHEET_COUNT)
            raise DataError(f"There is no sheet “{sheet_name}”. Choose among {choices}.")
        n_rows = self._workbook[sheet_name].max_row or 1
        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\n")
        previous_row_number = 0
        for row_number, texts, invalid_cells in self._iter_rows(sheet_name):
            output.write("\n" * min(row_number - previous_row_number - 1, _MAX_SHEET_ROW_COUNT))
            column_numbers = range(1, max(texts, default=0) + 1)
            writer.writerow([texts.get(column_number, "") for column_number in column_numbers])
            previous_row_number = row_number
            for cell in invalid_cells:
                reason = REASON_CELL_ERROR if cell["data_type"] == "e" else REASON_NO_CACHED_VALUE
                address = f"{get_column_letter(cell['column'])}{row_number}"
                self.skipped_cells.append((row_number, reason, f"{address}: {cell['value']}"))
            monitor.raise_if_stopped()
            check_file_size(output.tell(), self.file_name)
            if row_number % _PROGRESS_INTERVAL_ROW_COUNT == 0:
                monitor.report_progress(min(1, row_number / n_rows))
        return output.getvalue().encode(errors="replace")
