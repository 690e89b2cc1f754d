"""The leading rows of a file, arranged as named columns for header and layout detection."""

import re
from dataclasses import dataclass
from functools import cached_property

from ...preprocessing.categorical_column import CategoricalColumn
from ...preprocessing.detection.lexicon import (
    MISSING_VALUE_TOKENS,
    has_role_name,
    is_number,
    parse_presence,
)
from ...preprocessing.labels import reserve_unique_name
from ..delimited import MIN_SAMPLE_ROW_COUNT, ParsedRow

_HORIZONTAL_RULE = re.compile(r":?[-=]+:?")
_MAX_PADDED_CELL_COUNT = 400_000
"""Cell limit after padding, so that one very long row does not make detection slow."""
_MAX_RAGGED_COLUMN_COUNT = 200
"""For ragged rows without a header, the leading columns are sufficient for detection."""
_ROWS_PER_OVERLONG_ROW = 10
"""A rectangular sample may have one overlong row in this many, such as from an unquoted comma."""
_MAX_ITEM_COUNT_COLUMN_INDEX = 2
"""An item count can follow up to two ids, as in the format `sequence id, event id, size`."""
_MIN_ROW_COUNT_FOR_ITEM_COUNTS = 4
"""With fewer rows, a numeric item could equal the item count by coincidence."""
_UNITS_SAMPLE_ROW_COUNT = 50
"""Rows inspected to detect a row of units; trades accuracy against time."""
_MIN_VALUE_COUNT_BELOW_UNIT = 5
"""Fewer numbers below a word are insufficient evidence that the word is a unit."""


@dataclass(frozen=True, eq=False)
class SampleRows:
    """Sampled rows, interpreted under the hypothesis that the table starts at `first_row`.

    `first_row` is the header if `has_header`, otherwise the first of `data_rows`. The names in
    `column_names` are unique.
    """

    first_row: ParsedRow
    column_names: list[str]
    data_rows: list[ParsedRow]
    has_header: bool
    subheader_row: ParsedRow | None = None
    """A horizontal rule or a row of units directly below the header."""

    @classmethod
    def from_rows(cls, rows: list[ParsedRow], has_header: bool) -> "SampleRows":
        """Create a sample from `rows`, the first of which is the header if `has_header`.

        Repeated headers are dropped, and unnamed columns get the name `Column <number>`.
        """
        first_row = rows[0]
        subheader_row = None
        if has_header:
            names = list(first_row.cells)
            data_rows = [row for row in rows[1:] if row.cells != first_row.cells]
            if data_rows and (
                _is_horizontal_rule(data_rows[0], data_rows[1:])
                or _is_units_row(data_rows[0], first_row, data_rows[1:_UNITS_SAMPLE_ROW_COUNT])
            ):
                subheader_row = data_rows.pop(0)
            if _has_row_name_column(data_rows, len(names)):
                names.insert(0, "")
        else:
            names = [""] * max(len(row.cells) for row in rows)
            data_rows = rows
        used_names: set[str] = set()
        column_names = [
            reserve_unique_name(name or f"Column {number}", used_names)
            for number, name in enumerate(names, 1)
        ]
        return cls(first_row, column_names, data_rows, has_header, subheader_row)

    @cached_property
    def columns(self) -> list[CategoricalColumn]:
        """The columns that have a name or a value, limited in width and in total cell count."""
        width = len(self.column_names)
        if not self.has_header and not all(len(row.cells) == width for row in self.data_rows):
            width = min(width, _MAX_RAGGED_COLUMN_COUNT)
        rows = self.data_rows[: max(MIN_SAMPLE_ROW_COUNT, _MAX_PADDED_CELL_COUNT // max(1, width))]
        padded_rows = [row.cells[:width] + [""] * (width - len(row.cells)) for row in rows]
        texts_by_column = zip(*padded_rows, strict=True) if padded_rows else [()] * width
        return drop_empty_unnamed_columns(
            list(map(CategoricalColumn.from_texts, self.column_names, texts_by_column))
        )

    def is_rectangular(self) -> bool:
        """Return whether almost no data row has text beyond the last named column."""
        width = len(self.column_names)
        overlong_row_count = sum(any(row.cells[width:]) for row in self.data_rows)
        return overlong_row_count <= max(1, len(self.data_rows) / _ROWS_PER_OVERLONG_ROW)

    def find_item_count_column(self) -> int | None:
        """Return the index of a column that contains the number of cells after it, or None.

        The rows must have at least two different lengths.
        """
        row_lengths = {len(row.nonempty_cells) for row in self.data_rows}
        if len(self.data_rows) < _MIN_ROW_COUNT_FOR_ITEM_COUNTS or len(row_lengths) < 2:
            return None
        for index in range(_MAX_ITEM_COUNT_COLUMN_INDEX + 1):
            if all(
                row.cells[index : index + 1] == [str(len(row.nonempty_cells) - index - 1)]
                for row in self.data_rows
            ):
                return index
        return None


def _has_row_name_column(data_rows: list[ParsedRow], header_width: int) -> bool:
    """Return whether `data_rows` start with unique row names that have no header cell, as in R."""
    if not all(len(row.cells) == header_width + 1 and row.cells[-1] for row in data_rows):
        return False
    return len({row.cells[0] for row in data_rows}) == len(data_rows) > 1


def _is_horizontal_rule(row: ParsedRow, later_rows: list[ParsedRow]) -> bool:
    """Return whether `row` consists of runs of dashes that do not occur in `later_rows`."""
    if len(row.nonempty_cells) < 2 or not all(map(_HORIZONTAL_RULE.fullmatch, row.nonempty_cells)):
        return False
    dashes = set(row.nonempty_cells)
    # Dashes that recur are data: they mean that an item is absent.
    return not any(dashes.intersection(later_row.cells) for later_row in later_rows)


def _is_units_row(row: ParsedRow, header_row: ParsedRow, later_rows: list[ParsedRow]) -> bool:
    """Return whether `row` has only words such as “pcs”, in named and otherwise numeric columns."""
    units = {
        index: cell
        for index, cell in enumerate(row.cells)
        if cell and cell not in MISSING_VALUE_TOKENS
    }
    named_indices = {index for index, name in enumerate(header_row.cells) if name}
    if not named_indices.issuperset(units) or any(
        parse_presence(cell) is not None for cell in units.values()
    ):
        return False
    columns = (
        [cell for later_row in later_rows for cell in later_row.cells[index : index + 1] if cell]
        for index in units
    )
    return bool(units) and all(
        len(values) >= _MIN_VALUE_COUNT_BELOW_UNIT and all(map(is_number, values))
        for values in columns
    )


def drop_empty_unnamed_columns(columns: list[CategoricalColumn]) -> list[CategoricalColumn]:
    """Return the `columns` that have a value, or a name other than a default such as `Column 3`."""
    return [
        column for column in columns if column.values or not has_role_name(column.name, "unnamed")
    ]
