"""Detection of the preamble: titles and comments above the header or the data."""

import re
from collections import Counter

from ...preprocessing.detection.lexicon import is_number
from ..delimited import SCAN_WINDOW_BYTES, ParsedRow

MAX_PREAMBLE_ROW_COUNT = 12
"""Rows searched for the start of the data; more would risk taking a basket for a header."""

_MAX_TITLE_LENGTH = 500
"""A longer row is treated as data, even if it contains a year or a title keyword."""
_MIN_NUMERIC_ROW_COUNT = 3
"""Fewer rows are insufficient evidence that the data is entirely numeric."""
_SPACING_SAMPLE_ROW_COUNT = 10
"""Rows inspected for double spacing, in which a blank line does not indicate a title."""
_DATA_OFFSET_DIVISOR = 4
"""The first quarter of the rows below a candidate title is ignored, since it may be preamble."""
_COMMENT_PREFIX = re.compile(r"(#+|%+|//)(\s|$)")
_YEAR = re.compile(r"\b(19|20)\d\d\b")
_TWO_LETTERS = re.compile(r"[^\W\d]{2}")
_TITLE_KEYWORD = re.compile(
    r"\b(report|export|exported|generated|sales|baskets|transactions|orders|receipts|purchases"
    r"|data|dataset|items|products)\b",
    re.IGNORECASE,
)
_TITLE_MARKUP = re.compile(r"^(#|%|@|//|sep=)|:(\s|$)")


def _has_title_text(row: ParsedRow) -> bool:
    """Return whether `row` is short and contains a year with a word, markup or a title keyword."""
    text = " ".join(row.nonempty_cells)
    has_date = _YEAR.search(text) and _TWO_LETTERS.search(text)
    return len(text) <= _MAX_TITLE_LENGTH and bool(
        has_date or _TITLE_MARKUP.search(text) or _TITLE_KEYWORD.search(text)
    )


def _is_preamble_row(
    row: ParsedRow, is_unique: bool, has_blank_line_below: bool, data_rows: list[ParsedRow]
) -> bool:
    """Return whether `row` is a title or a comment.

    Args:
        row: The candidate row.
        is_unique: Whether each cell of `row` occurs only once in the sample.
        has_blank_line_below: Whether a blank line follows `row` in a single-spaced file.
        data_rows: Later rows, which are assumed to be data.
    """
    cells = row.nonempty_cells
    text = " ".join(cells)
    if all(map(is_number, cells)):
        return False
    if _COMMENT_PREFIX.match(text) or (is_unique and _TITLE_KEYWORD.fullmatch(text)):
        return True
    if len(cells) > 2 and all(len(data_row.cells) == len(cells) for data_row in data_rows):
        return False  # a row with the width of the table is its header
    is_data_numeric = len(data_rows) >= _MIN_NUMERIC_ROW_COUNT and all(
        is_number(cell) for data_row in data_rows for cell in data_row.nonempty_cells
    )
    differs_from_data = is_data_numeric or (is_unique and (has_blank_line_below or " " in text))
    if _has_title_text(row) and differs_from_data:
        return True
    if not is_unique or len(cells) > 1:
        return False
    max_space_count = max(
        cell.count(" ") for data_row in data_rows for cell in data_row.nonempty_cells
    )
    is_separated_title = has_blank_line_below and (" " in text or text[0].isupper())
    return is_separated_title or text.startswith("sep=") or text.count(" ") > max_space_count + 1


def count_preamble_rows(rows: list[ParsedRow]) -> int:
    """Return the number of leading `rows` that are preamble, for a file with no clear header."""
    cell_counts = Counter(cell for row in rows for cell in row.nonempty_cells)
    preamble_row_count = 0
    for index, row in enumerate(rows[: min(MAX_PREAMBLE_ROW_COUNT, len(rows) - 1)]):
        later_rows = rows[index + 1 :]
        is_unique = all(cell_counts[cell] == 1 for cell in row.nonempty_cells)
        has_blank_line_below = later_rows[0].has_blank_line_above and not any(
            later_row.has_blank_line_above for later_row in later_rows[1:_SPACING_SAMPLE_ROW_COUNT]
        )
        data_rows = later_rows[len(later_rows) // _DATA_OFFSET_DIVISOR :]
        if _is_preamble_row(row, is_unique, has_blank_line_below, data_rows):
            preamble_row_count = index + 1
        elif not is_unique or len(row.nonempty_cells) > 1:
            break
    return preamble_row_count


def count_leading_single_cell_lines(content: bytes) -> int:
    """Return the number of lines of `content` before the first with several tab-separated cells."""
    lines = content[:SCAN_WINDOW_BYTES].split(b"\n")[:MAX_PREAMBLE_ROW_COUNT]
    return next((index for index, line in enumerate(lines) if b"\t" in line.strip()), 0)


def can_be_preamble(rows: list[ParsedRow], header_row: ParsedRow) -> bool:
    """Return whether `rows` can be a preamble above `header_row`.

    They must be followed by a blank line, or each be narrower than the header or have title text.
    """
    width = len(header_row.nonempty_cells)
    return header_row.has_blank_line_above or all(
        len(row.nonempty_cells) < width or _has_title_text(row) for row in rows
    )


def is_preamble_distinct_from_data(rows: list[ParsedRow], header_index: int) -> bool:
    """Return whether each row before `header_index` has a value that no row after it has."""
    data_values = {cell for row in rows[header_index + 1 :] for cell in row.nonempty_cells}
    return not any(data_values.issuperset(row.nonempty_cells) for row in rows[:header_index])
