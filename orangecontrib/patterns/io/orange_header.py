"""Tolerant parsing of Orange's three-line header.

Blank lines and capitalization are normalized, and unknown types or roles are reported.
"""

import csv
import io

from Orange.data.io import Flags

from ..exceptions import DataError
from ..preprocessing.detection.lexicon import BLANK_TOKENS
from .delimited import DelimitedText, ParsedRow
from .formats import ORANGE_HEADER_LINE_COUNT, is_valid_orange_header

_UNAMBIGUOUS_TYPES = {"continuous", "discrete", "numeric", "categorical"}
_TYPES = _UNAMBIGUOUS_TYPES | {"string", "text", "time", *"cdnst"}
_UNAMBIGUOUS_ROLES = {"class", "meta", "ignore", "weight"}
_ROLES = _UNAMBIGUOUS_ROLES | set("cmiw")
_MIN_ROW_COUNT_FOR_LETTER_KEYWORDS = 10
"""With fewer data rows, a one-letter value may be unique in its column without being a keyword."""
_HEADER_SAMPLE_ROW_COUNT = 50
"""Rows parsed to distinguish keywords from data; trades accuracy against time."""


def _is_type(cell: str) -> bool:
    return cell.casefold() in _TYPES or is_valid_orange_header([], [cell], [])


def _is_role(cell: str) -> bool:
    return cell.casefold() in _ROLES or is_valid_orange_header([], [], [cell])


def _get_column_values(rows: list[ParsedRow], column_index: int) -> set[str]:
    """Return the distinct non-blank values of `rows` at `column_index`."""
    return {row.cells[column_index] for row in rows if column_index < len(row.cells)} - BLANK_TOKENS


def _find_keywords(row: ParsedRow, keywords: set[str], data_rows: list[ParsedRow]) -> list[str]:
    """Return the `keywords` in `row` that do not recur in the same column of `data_rows`."""
    return [
        cell.casefold()
        for column_index, cell in enumerate(row.cells)
        if cell.casefold() in keywords and cell not in _get_column_values(data_rows, column_index)
        if len(cell) > 1 or len(data_rows) >= _MIN_ROW_COUNT_FOR_LETTER_KEYWORDS
    ]


def _find_roles(row: ParsedRow, data_rows: list[ParsedRow]) -> set[str]:
    """Return the role keywords in `row`, or an empty set if a non-empty cell is not a role."""
    roles = set(_find_keywords(row, _ROLES, data_rows))
    return roles if roles and all(map(_is_role, row.nonempty_cells)) else set()


def _is_type_row(
    second_row: ParsedRow, third_row: ParsedRow, data_rows: list[ParsedRow], is_tab_file: bool
) -> bool:
    """Return whether `second_row` declares column types, using `third_row` and `data_rows`."""
    types = _find_keywords(second_row, _TYPES, data_rows)
    roles = _find_roles(third_row, data_rows)
    value_list_count = sum(
        set() < _get_column_values(data_rows, column_index) <= set(Flags.split(cell))
        for column_index, cell in enumerate(second_row.cells)
        if " " in cell
    )
    if is_tab_file and roles & _UNAMBIGUOUS_ROLES:
        return True
    if (len(types) + value_list_count) * 2 < len(second_row.nonempty_cells):
        return False
    has_role_line = bool(roles) or third_row.has_blank_line_above
    return bool(_UNAMBIGUOUS_TYPES.intersection(types)) or (is_tab_file and has_role_line)


def _validate_types(row: ParsedRow, data_rows: list[ParsedRow]) -> None:
    """Raise `DataError` if a cell of `row` is not a type or a list of values in `data_rows`."""
    for column_index, cell in enumerate(row.cells):
        # Orange would parse “real number” as two values, and every other value as missing.
        values = _get_column_values(data_rows, column_index) if len(cell.split()) > 1 else set()
        if not _is_type(cell) or (values and values.isdisjoint(Flags.split(cell))):
            raise DataError(
                f"Line {row.line_number} has the types of Orange's header, but “{cell:.40}” is no "
                "type. Write continuous, discrete, string or time, or list the column's values."
            )


def _validate_roles(row: ParsedRow) -> None:
    """Raise `DataError` if a non-empty cell of `row` is not a role."""
    if invalid_role := next((cell for cell in row.nonempty_cells if not _is_role(cell)), None):
        raise DataError(
            f"Line {row.line_number} should have the roles of Orange's header, but "
            f"“{invalid_role:.40}” is no role. Write class, meta, ignore or weight, or put an "
            "empty line above the data."
        )


def normalize_orange_header(text: DelimitedText, is_tab_file: bool) -> DelimitedText | None:
    """Return `text` with its header rewritten as three lines with lowercase keywords.

    Returns None unless the header clearly declares types or roles; less evidence is required if
    `is_tab_file`. Raises `DataError` for an unknown type or role.
    """
    try:
        rows = text.read_sample_rows(_HEADER_SAMPLE_ROW_COUNT)
    except DataError:
        return None  # `text.separator` may be wrong
    if len(rows) < ORANGE_HEADER_LINE_COUNT or len(rows[0].cells) < 2:
        return None
    name_row, second_row, third_row, *remaining_rows = rows
    if is_tab_file and _find_roles(second_row, rows[2:]) & _UNAMBIGUOUS_ROLES:
        types, roles, data_rows = [], second_row.cells, rows[2:]
    elif not _is_type_row(second_row, third_row, remaining_rows, is_tab_file):
        return None
    elif third_row.has_blank_line_above and not _find_roles(third_row, remaining_rows):
        types, roles, data_rows = second_row.cells, [], rows[2:]
    else:
        _validate_roles(third_row)
        types, roles, data_rows = second_row.cells, third_row.cells, remaining_rows
    if not data_rows:
        return None
    if types:
        _validate_types(second_row, data_rows)
    keyword_rows = (
        [cell.casefold() if cell.casefold() in _TYPES | _ROLES else cell for cell in cells]
        for cells in (types, roles)
    )
    header = io.StringIO()
    csv.writer(header, delimiter=text.separator).writerows([name_row.cells, *keyword_rows])
    data_line_number = data_rows[0].line_number
    content = header.getvalue().encode() + text.slice_from_line(data_line_number).content
    return DelimitedText(content, text.separator, data_line_number - ORANGE_HEADER_LINE_COUNT)
