"""Parsing of delimited text, by record or by column."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pandas as pd

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.categorical_column import CategoricalColumn, normalize_text

REASON_BLANK_LINE = "blank"
REASON_PREAMBLE = "above the data"
REASON_REPEATED_HEADER = "the header again"
REASON_TOO_MANY_CELLS = "more cells than the header has; a name with a separator in it needs quotes"

SCAN_WINDOW_BYTES = 100_000
"""Bytes that detection inspects at one end of a file, so its cost is independent of file size."""

_CHUNK_CELL_COUNT = 4_000_000
"""Cells per pandas chunk; trades peak memory against per-chunk overhead."""
_POLL_INTERVAL_CELL_COUNT = 100_000
"""Cells to parse between progress reports; trades cancellation latency against overhead."""
_MAX_SAMPLE_ROW_COUNT = 3000
"""Default row limit of a sample; trades detection accuracy against time."""
_MAX_SAMPLE_CELL_COUNT = 200_000
"""Default cell limit of a sample, which bounds the time spent on wide files."""
MIN_SAMPLE_ROW_COUNT = 30
"""Rows to sample regardless of any cell limit, so that detection works on very wide files."""
_UNMATCHED_CODE = -2
"""A code that no cell has; -1 is the code of a blank cell."""

type ColumnChunk = tuple[np.ndarray, Sequence[str]]
"""The codes and the distinct texts of one column in consecutive rows."""


def _create_unclosed_quote_error(line_number: int) -> DataError:
    return DataError(
        f"A quote that opens at or after line {line_number:,} is never closed. "
        "The file may be truncated."
    )


@dataclass(eq=False)
class SkippedLines:
    """The 1-based numbers of the lines that produced no item, grouped by reason."""

    line_numbers_by_reason: dict[str, list[int]] = field(default_factory=dict)

    def add_lines(self, reason: str, line_numbers: Sequence[int] | np.ndarray) -> None:
        """Record `line_numbers` under `reason`. An empty sequence creates no entry."""
        if len(line_numbers):
            recorded_numbers = self.line_numbers_by_reason.setdefault(reason, [])
            recorded_numbers.extend(np.asarray(line_numbers).tolist())


@dataclass(frozen=True)
class ParsedRow:
    """A non-blank record with normalized cells, which starts at `line_number` (1-based)."""

    line_number: int
    cells: list[str]
    has_blank_line_above: bool

    @property
    def nonempty_cells(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True, eq=False)
class DelimitedText:
    """UTF-8 text with a one-character separator, starting at line `first_line_number` of a file."""

    content: bytes
    separator: str
    first_line_number: int = 1

    def _find_line_offset(self, line_number: int) -> int:
        """Return the byte offset in `content` of the line with `line_number`."""
        stream = io.BytesIO(self.content)
        return sum(map(len, islice(stream, max(0, line_number - self.first_line_number))))

    def slice_from_line(self, line_number: int) -> "DelimitedText":
        """Return the text from the line with `line_number` to the end."""
        offset = self._find_line_offset(line_number)
        return DelimitedText(self.content[offset:], self.separator, line_number)

    def iter_records(self, monitor: Monitor | None = None) -> Iterator[tuple[int, list[str]]]:
        """Yield the first line number and the raw cells of each record.

        Raises `DataError` for an unclosed quote or a cell above the `csv` module's size limit.
        """
        stream = io.BytesIO(self.content)
        # The sentinel line parses as an empty record unless it is inside an unclosed quote.
        # Records are yielded one iteration late, so the sentinel is never yielded.
        lines = chain(io.TextIOWrapper(stream, "utf-8", newline="\n"), ["\n"])
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line_number = self.first_line_number
        pending_record = None
        cells_since_poll = 0
        try:
            for cells in reader:
                if pending_record is not None:
                    yield pending_record
                pending_record = line_number, cells
                line_number = self.first_line_number + reader.line_num
                cells_since_poll += len(cells) + 1
                if monitor and cells_since_poll > _POLL_INTERVAL_CELL_COUNT and not stream.closed:
                    cells_since_poll = 0
                    monitor.raise_if_stopped()
                    monitor.report_progress(stream.tell() / len(self.content))
        except csv.Error:
            raise DataError(
                f"Line {line_number:,} has a cell of more than {csv.field_size_limit():,} "
                "characters. A quote may be left open there, or the separator may be another."
            ) from None
        if pending_record is not None and pending_record[1]:
            raise _create_unclosed_quote_error(pending_record[0])

    def read_sample_rows(
        self,
        max_row_count: int = _MAX_SAMPLE_ROW_COUNT,
        max_cell_count: int = _MAX_SAMPLE_CELL_COUNT,
    ) -> list[ParsedRow]:
        """Return up to `max_row_count` leading non-blank rows, with normalized cells.

        Once `MIN_SAMPLE_ROW_COUNT` rows are read, exceeding `max_cell_count` also ends the sample.
        """
        rows: list[ParsedRow] = []
        has_blank_line_above = False
        cell_count = 0
        for line_number, cells in self.iter_records():
            cells = [normalize_text(cell) for cell in cells]
            if not any(cells):
                has_blank_line_above = True
                continue
            rows.append(ParsedRow(line_number, cells, has_blank_line_above))
            has_blank_line_above = False
            cell_count += len(cells)
            exceeds_cell_limit = cell_count > max_cell_count and len(rows) >= MIN_SAMPLE_ROW_COUNT
            if len(rows) >= max_row_count or exceeds_cell_limit:
                break
        return rows

    def read_columns(
        self, column_names: Sequence[str], skipped_lines: SkippedLines, monitor: Monitor
    ) -> tuple[list[CategoricalColumn], np.ndarray]:
        """Parse the text into dictionary-encoded columns, keeping no Python object per cell.

        Intended for files with few columns and many rows. Blank lines, repeated headers and lines
        with more cells than `column_names` are dropped and recorded in `skipped_lines`.

        Returns:
            One column per name, and the line number of each remaining row.
        """
        width = len(column_names) + 1  # an overflow column detects lines with too many cells
        header = self.separator.join(map(str, range(width))).encode() + b"\n"
        stream = io.BytesIO(header + self.content)
        chunks_by_column: list[list[ColumnChunk]] = [[] for _ in range(width)]
        n_rows = 0
        try:
            for frame in pd.read_csv(
                stream,
                sep=self.separator,
                usecols=range(width),
                index_col=False,
                dtype=object,  # with "category", pandas 3.1 parses both 007 and 7 as numbers
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(1, _CHUNK_CELL_COUNT // width),
            ):
                for chunks, (_, column) in zip(chunks_by_column, frame.items(), strict=True):
                    codes, texts = pd.factorize(column.to_numpy(), sort=True)
                    chunks.append((codes.astype(np.int32), texts.tolist()))
                n_rows += len(frame)
                monitor.raise_if_stopped()
                monitor.report_progress(stream.tell() / (len(header) + len(self.content)))
        except pd.errors.ParserError:
            for _ in self.iter_records(monitor):  # raises an error with the exact line number
                pass
            raise _create_unclosed_quote_error(self.first_line_number + n_rows) from None
        line_numbers = self._compute_line_numbers(n_rows, monitor)

        columns = []
        for name in (*column_names, ""):
            columns.append(CategoricalColumn.from_chunks(name, chunks_by_column.pop(0)))
            monitor.raise_if_stopped()
        has_overflow = columns.pop().codes >= 0
        is_blank = ~has_overflow
        is_header = ~has_overflow
        for column in columns:
            is_blank = is_blank & (column.codes < 0)
            if column.values and is_header.any():
                has_name = column.name in column.values
                name_code = column.values.index(column.name) if has_name else _UNMATCHED_CODE
                is_header = is_header & (column.codes == name_code)
        is_header &= ~is_blank
        for reason, row_mask in (
            (REASON_BLANK_LINE, is_blank),
            (REASON_TOO_MANY_CELLS, has_overflow),
            (REASON_REPEATED_HEADER, is_header),
        ):
            skipped_lines.add_lines(reason, line_numbers[row_mask])
        if (is_dropped := is_blank | has_overflow | is_header).any():
            kept_rows = np.flatnonzero(~is_dropped)
            return [column.take_rows(kept_rows) for column in columns], line_numbers[kept_rows]
        return columns, line_numbers

    def _compute_line_numbers(self, n_rows: int, monitor: Monitor) -> np.ndarray:
        """Return the first line number of each of the text's `n_rows` records."""
        content = self.content
        # Only a quoted cell can span lines.
        if b'"' in content and n_rows < content.count(b"\n") + (not content.endswith(b"\n")):
            return np.array([number for number, _ in self.iter_records(monitor)], np.int32)
        return np.arange(self.first_line_number, self.first_line_number + n_rows, dtype=np.int32)
