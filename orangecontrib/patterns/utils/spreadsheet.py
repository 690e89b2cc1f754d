"""Atomic writing of CSV and xlsx files in which no text is evaluated as a formula."""

import csv
import errno
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

type SpreadsheetRow = Sequence[str | float]

_FORMULA_PREFIX = re.compile(r"""'*[=+\-@"\t\r]""")
"""The start of a formula or a quoted field. Matching apostrophes too makes escaping invertible."""
_XLSX_MAX_ROW_COUNT = 1_048_576
_XLSX_MAX_COLUMN_COUNT = 16_384
_XLSX_MAX_CELL_LENGTH = 32_767


def escape_formulas(row: SpreadsheetRow) -> list[str | float]:
    """Return `row` with an apostrophe before each string that a spreadsheet would evaluate.

    Text formats need this because they have no cell types.
    """
    return [
        f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell
        for cell in row
    ]


def unescape_formula(text: str) -> str:
    """Return `text` without the apostrophe that `escape_formulas` added, if it has one."""
    return text.removeprefix("'") if _FORMULA_PREFIX.match(text) else text


@contextmanager
def _open_replacement(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block succeeds, and is deleted otherwise.

    An existing file keeps its permissions, and a symbolic link is followed.
    """
    path = Path(os.path.realpath(path))
    if path.exists() and not os.access(path, os.W_OK):  # a rename ignores the file's permissions
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            with suppress(OSError):  # `path` is new, or the file system has no permissions
                shutil.copymode(path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only here
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _write_atomically(content: BytesIO, path: Path) -> None:
    """Replace `path` with `content`, or leave it unchanged and raise `OSError` for the user."""
    try:
        with _open_replacement(path) as file:
            file.write(content.getbuffer())
    except OSError as error:
        message = f"“{path.name}” could not be written: {error.strerror or error}."
        if isinstance(error, PermissionError):
            message += " If it is open in another program, close it there."
        raise OSError(message) from error


def write_csv(rows: Iterable[SpreadsheetRow], path: Path) -> None:
    """Write `rows` to `path` as UTF-8, with the byte order mark that Excel needs.

    On failure, raises `OSError` with a message for the user and leaves `path` unchanged.
    """
    with TextIOWrapper(content := BytesIO(), "utf-8-sig", "replace", newline="") as stream:
        csv.writer(stream).writerows(map(escape_formulas, rows))
        stream.flush()
        _write_atomically(content, path)


def write_xlsx(
    rows: Sequence[SpreadsheetRow],
    path: Path,
    format_sheet: Callable[[Workbook, Worksheet], None] | None = None,
) -> None:
    """Write `rows` to `path` as a workbook, after calling `format_sheet` on its only sheet.

    On failure, or if `rows` exceed Excel's limits, raises `OSError` with a message for the user and
    leaves `path` unchanged.
    """
    if (
        len(rows) > _XLSX_MAX_ROW_COUNT
        or any(len(row) > _XLSX_MAX_COLUMN_COUNT for row in rows)
        or any(len(str(cell)) > _XLSX_MAX_CELL_LENGTH for row in rows for cell in row)
    ):
        raise OSError(
            f"Excel supports at most {_XLSX_MAX_ROW_COUNT:,} rows, {_XLSX_MAX_COLUMN_COUNT:,} "
            f"columns and {_XLSX_MAX_CELL_LENGTH:,} characters in a cell. Save as CSV instead."
        )
    # Without `in_memory`, a full temporary directory raises an exception that is no `OSError`.
    options = {"in_memory": True, "nan_inf_to_errors": True}
    with Workbook(content := BytesIO(), options) as workbook:
        sheet = workbook.add_worksheet()
        if format_sheet:
            format_sheet(workbook, sheet)
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                # The generic `write` would convert some strings to formulas or hyperlinks.
                if not isinstance(cell, str):
                    sheet.write_number(row_index, column_index, cell)
                elif cell:
                    sheet.write_string(row_index, column_index, cell)
    _write_atomically(content, path)
