"""Detection of a last line that is a totals row or is truncated."""

import csv
import re
from dataclasses import replace

from ..delimited import SCAN_WINDOW_BYTES, DelimitedText, SkippedLines
from .sample_rows import SampleRows

REASON_TOTALS = "the totals"
REASON_TRUNCATED = "it is cut short, so the file may be truncated"

_TOTALS_LABEL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)( \w+)?:?", re.IGNORECASE)


def strip_footer(
    text: DelimitedText, sample: SampleRows, skipped_lines: SkippedLines
) -> DelimitedText:
    """Return `text` without its last non-blank line if that is a totals row or is truncated.

    A line is truncated if it has no line terminator and fewer cells than the header of `sample`,
    while the sampled rows before it are complete. A removed line is recorded in `skipped_lines`.
    """
    content = text.content
    tail = content[-SCAN_WINDOW_BYTES:]
    end = len(content) - len(tail) + len(tail.rstrip(b"\n\t ,;"))
    start = content.rfind(b"\n", 0, end) + 1
    last_line = content[start:].decode().partition("\n")[0]
    if start == 0 or last_line.count('"') % 2 or len(last_line) > csv.field_size_limit():
        return text
    cells = next(csv.reader([last_line], delimiter=text.separator, skipinitialspace=True), [])
    first_value = next(filter(None, map(str.strip, cells)), "")
    width = len(sample.first_row.cells)
    are_rows_complete = all(len(row.cells) >= width for row in sample.data_rows[:-1])
    if _TOTALS_LABEL.fullmatch(first_value) and content.count(first_value.encode()) == 1:
        reason = REASON_TOTALS
    elif b"\n" not in content[start:] and len(cells) < width and are_rows_complete:
        reason = REASON_TRUNCATED
    else:
        return text
    skipped_lines.add_lines(reason, [text.first_line_number + content.count(b"\n", 0, start)])
    return replace(text, content=content[:start])
