"""Detection of the cell separator, of basket id prefixes and of fully quoted lines."""

import re
from collections.abc import Callable
from dataclasses import replace

from ...exceptions import DataError
from ...preprocessing.list_columns import is_bracketed
from ..delimited import SCAN_WINDOW_BYTES, DelimitedText, ParsedRow
from ..options import DOUBLE_COLON_SEPARATOR, NO_SEPARATOR

_CANDIDATE_SEPARATORS = "\t;|,"
"""In order of preference: a character that is rarer in names and numbers is stronger evidence."""
_SEPARATOR_SAMPLE_ROW_COUNT = 500
"""Rows parsed per candidate separator; trades accuracy against time."""
_SEPARATOR_SAMPLE_CELL_COUNT = 20_000
"""Cells parsed per candidate separator, which bounds the time spent on wide files."""
_MIN_RELATIVE_SPLIT_COUNT = 0.9
"""A separator stays a candidate if its split line count is about this fraction of the maximum."""
_PREAMBLE_LINE_ALLOWANCE = 5
"""Tolerance in that comparison, because preamble lines can contain any character."""
_TIE_BREAK_DIVISOR = 1e9
"""Scales a line number to below 1, so that it only breaks ties between line counts."""
_MIN_SPACE_SPLIT_RATIO = 3
"""A space overrides a separator that occurs only in a title if it splits this multiple of lines."""
_MAX_TITLE_LINE_NUMBER = 2
"""A separator that occurs only up to this line may be punctuation in a title."""
_QUOTE_SEARCH_BYTES = 1000
"""Prefix searched for a quote, as a fast precondition of `_has_mostly_quoted_lines`."""
_QUOTE_SAMPLE_BYTES = 10_000
"""Prefix inspected for fully quoted lines; trades accuracy against time."""
_QUOTE_SAMPLE_LINE_COUNT = 50
"""Lines inspected for enclosing quotes; trades accuracy against time."""
_MIN_PREFIXED_ROW_COUNT = 3
"""Fewer rows are insufficient evidence that the prefixes are basket ids."""
_BASKET_ID_PREFIX = re.compile(
    rb'^([^\n\t,;|:"]{1,40}(?=:)|\d+)[:.)] +(?:\{(.*)\} *$)?', re.MULTILINE
)
_LEADING_COMMENTS = re.compile(rb"(?:(?:#+|%+|//)(?:[ \t].*)?\n|\n)*")


def parse_separator_directive(content: bytes) -> str | None:
    """Return the separator that Excel's `sep=;` directive declares in the first line, or None."""
    match = re.match(rb'"?sep=([,;|\t])"?[,;\t]*\n', content, re.IGNORECASE)
    return match[1].decode() if match else None


def _read_sample(content: bytes, separator: str) -> list[ParsedRow]:
    """Return the leading rows of `content` split at `separator`, or no rows if parsing fails."""
    try:
        return DelimitedText(content, separator).read_sample_rows(
            _SEPARATOR_SAMPLE_ROW_COUNT, _SEPARATOR_SAMPLE_CELL_COUNT
        )
    except DataError:  # the quotes are unbalanced with this separator
        return []


def _is_double_colon_separated(content: bytes) -> bool:
    """Return whether the leading lines of `content` all have the same nonzero count of "::".

    A count of 1 is sufficient only if there is no comma.
    """
    prefix = content[:SCAN_WINDOW_BYTES]
    counts = {
        line.count(DOUBLE_COLON_SEPARATOR.encode())
        for line in prefix.split(b"\n")[1:-1]
        if line.strip()
    }
    return len(counts) == 1 and min(counts) > 0 and (min(counts) > 1 or b"," not in prefix)


def detect_separator(
    content: bytes, has_header: Callable[[list[ParsedRow]], bool], allow_space: bool
) -> str:
    """Return the separator that splits the most lines of `content`.

    Args:
        content: UTF-8 text.
        has_header: Tests whether rows contain a known header. Among separators that split about
            equally many lines, those that produce one are preferred.
        allow_space: Whether the result can be a space.
    """
    comment_end = _LEADING_COMMENTS.match(content).end()  # type: ignore[union-attr]
    content = content[comment_end:] or content
    if _is_double_colon_separated(content):
        return DOUBLE_COLON_SEPARATOR
    unsplit_rows = _read_sample(content, NO_SEPARATOR)
    data_rows = unsplit_rows[1:] or unsplit_rows  # the first row may be a header
    if data_rows and all(is_bracketed(row.cells[0]) for row in data_rows):
        return NO_SEPARATOR
    samples = {separator: _read_sample(content, separator) for separator in _CANDIDATE_SEPARATORS}
    split_lines = {
        separator: [row.line_number for row in rows if len(row.cells) > 1]
        for separator, rows in samples.items()
    }
    max_split_count = max(map(len, split_lines.values()))
    min_split_count = _MIN_RELATIVE_SPLIT_COUNT * max_split_count - _PREAMBLE_LINE_ALLOWANCE
    candidates = [
        separator
        for separator, line_numbers in split_lines.items()
        if line_numbers and len(line_numbers) >= min_split_count
    ]
    header_candidates = [separator for separator in candidates if has_header(samples[separator])]

    def score_separator(separator: str) -> float:
        # A title can contain any character, so the later last line wins a tie.
        return len(split_lines[separator]) + split_lines[separator][-1] / _TIE_BREAK_DIVISOR

    best_separator = max(header_candidates or candidates, key=score_separator, default=",")
    if header_candidates or not allow_space:
        return best_separator
    has_quote = b'"' in content[:_QUOTE_SEARCH_BYTES]
    if has_quote and max_split_count == 0 and _has_mostly_quoted_lines(content):
        return best_separator
    space_split_count = sum(len(row.nonempty_cells) > 1 for row in _read_sample(content, " "))
    is_absent_from_data = max_split_count == 0 or (
        max_split_count * _MIN_SPACE_SPLIT_RATIO <= space_split_count
        and split_lines[best_separator][-1] <= _MAX_TITLE_LINE_NUMBER
    )
    return " " if space_split_count and is_absent_from_data else best_separator


def _has_mostly_quoted_lines(content: bytes) -> bool:
    """Return whether at least half of the leading non-blank lines are enclosed in quotes."""
    lines = content[:_QUOTE_SAMPLE_BYTES].splitlines()[:_QUOTE_SAMPLE_LINE_COUNT]
    lines = [line.strip() for line in lines]
    return sum(line[:1] == b'"' == line[-1:] for line in lines) * 2 >= sum(map(bool, lines))


def split_basket_id_prefixes(text: DelimitedText, rows: list[ParsedRow]) -> DelimitedText | None:
    """Return `text` with the id of each line like `T1: fig, oat` moved to a separate cell.

    Returns None unless each of the sampled `rows`, except an optional title, has a distinct id.
    """
    matches = [_BASKET_ID_PREFIX.match(text.separator.join(row.cells).encode()) for row in rows]
    basket_ids = {match[1] for match in matches if match}
    has_header = matches[0] is None and len(rows[0].nonempty_cells) > 1  # one cell is a title
    if (
        len(rows) < _MIN_PREFIXED_ROW_COUNT
        or has_header
        or None in matches[1:]
        or len(basket_ids) < len(rows) - 1
    ):
        return None
    first_data_row = rows[0] if matches[0] else rows[1]
    text = text.slice_from_line(first_data_row.line_number)
    replacement = text.separator.encode().join([rb'"\1"', rb"\2"])
    return replace(text, content=_BASKET_ID_PREFIX.sub(replacement, text.content))


def unquote_lines(text: DelimitedText, rows: list[ParsedRow]) -> bytes | None:
    """Return the content of `text` with the quotes that enclose each line removed.

    Returns None unless each of the sampled `rows` is one cell, and some cell has a separator.
    """
    if any(len(row.nonempty_cells) > 1 for row in rows) or text.separator == NO_SEPARATOR:
        return None
    cells = [row.nonempty_cells[0] for row in rows]
    if not any(separator in cell for cell in cells for separator in _CANDIDATE_SEPARATORS):
        return None
    lines = ["".join(cells) for _, cells in text.iter_records()]
    return "\n".join([*lines, ""]).encode()
