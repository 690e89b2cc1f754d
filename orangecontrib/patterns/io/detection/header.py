"""Detection of the row at which a table starts, and of whether that row is a header."""

from collections import Counter

from ...preprocessing.detection.layout import (
    find_list_columns,
    has_column_specific_values,
    is_wide_format,
)
from ...preprocessing.detection.lexicon import (
    find_id_prefix,
    find_numbered_item_columns,
    has_only_boolean_tokens,
    has_role_name,
    is_id_name,
    is_number,
    parse_presence,
)
from ...preprocessing.list_columns import is_bracketed
from ..delimited import ParsedRow
from ..options import ReadOptions
from .preamble import (
    MAX_PREAMBLE_ROW_COUNT,
    can_be_preamble,
    count_preamble_rows,
    is_preamble_distinct_from_data,
)
from .sample_rows import SampleRows

_MAX_HEADER_NAME_COUNT = 200
"""A row with more cells is either the header of a wide file or a basket."""
_PRESENCE_SAMPLE_ROW_COUNT = 50
"""Rows inspected for boolean tokens and quantities; trades accuracy against time."""
_PRESENCE_SAMPLE_CELL_COUNT = 5000
"""Cells inspected for boolean tokens and quantities, which bounds the time spent on wide files."""
_POSITIONAL_SAMPLE_ROW_COUNT = 20
"""Rows inspected to detect a header of column numbers; trades accuracy against time."""
_MIN_SELF_LABELED_COLUMN_COUNT = 3
"""Fewer columns could repeat their first value by coincidence in a file of baskets."""
_MIN_SELF_LABELED_ROW_COUNT = 10
"""With fewer rows, columns could repeat their first value by coincidence."""
_CELLS_PER_PRESENCE_VALUE = 3
"""A wide file needs one boolean token or quantity in this many cells; the rest may be metadata."""
_ROWS_PER_DUPLICATE_ROW = 3
"""Numbers are quantities, not item codes, if one row in this many repeats a value."""
_NAMES_PER_RECURRING_NAME = 3
"""A row is a basket, not a header, if one of its cells in this many recurs in the data."""
_MIN_TABLE_DENSITY = 0.7
"""Minimum fraction of non-empty cells in a table; sparser rows are treated as padded baskets."""
_MIN_ROW_COUNT_FOR_MODAL_WIDTH = 5
"""With fewer rows, the most common row width is not a reliable estimate of the table width."""


def has_known_column_names(rows: list[ParsedRow]) -> bool:
    """Return whether one of the leading `rows` is a header of the long, list or lines layout."""
    return any(
        _is_long_format_header(row.nonempty_cells) or _is_basket_row_header(row.nonempty_cells)
        for row in rows[:MAX_PREAMBLE_ROW_COUNT]
        if 1 < len(row.nonempty_cells) <= _MAX_HEADER_NAME_COUNT
        # Ignore a row that was split at the wrong separator, such as 2,50;0,00 at its commas.
        if not any(separator in "".join(row.nonempty_cells) for separator in ";\t|")
    )


def _is_long_format_header(names: list[str]) -> bool:
    """Return whether `names` include both a basket key and an item column."""
    has_key = any(has_role_name(name, "order", "person", "id") for name in names)
    return has_key and any(has_role_name(name, "item") for name in names)


def _is_basket_row_header(names: list[str]) -> bool:
    """Return whether `names` are a header for one basket per row.

    They must include numbered item columns, or all have a known role and end with the items.
    """
    if find_numbered_item_columns(names, allow_generic_prefix=True):
        return not all(map(is_number, names))
    known_roles = ("order", "id", "person", "date", "shop", "item", "list")
    return has_role_name(names[-1], "item", "list") and all(
        has_role_name(name, *known_roles) for name in names
    )


def _has_wide_format_header(sample: SampleRows) -> bool:
    """Return whether `sample` has item names above columns of boolean tokens or quantities."""
    names = sample.first_row.nonempty_cells
    rows = sample.data_rows
    if len(names) < 2 or has_only_boolean_tokens(names) or not rows or not sample.is_rectangular():
        return False
    next_cells = rows[0].nonempty_cells
    if len(names) * 2 < len(next_cells) and not any(map(is_number, next_cells)):
        return False  # the row only labels groups of columns, and the next row is the header
    cells = [cell for row in rows[:_PRESENCE_SAMPLE_ROW_COUNT] for cell in row.nonempty_cells]
    sampled_cells = cells[:_PRESENCE_SAMPLE_CELL_COUNT]
    presence_count = sum(parse_presence(cell) is not None for cell in sampled_cells)
    if presence_count * _CELLS_PER_PRESENCE_VALUE < len(sampled_cells):
        return False
    if all(len(name) == 1 for name in names) or sum(map(is_number, names)) * 2 > len(names):
        # Item codes in padded baskets resemble quantities, but never repeat within a row.
        absent_count = sum(
            parse_presence(cell) is False for row in rows for cell in row.nonempty_cells
        )
        duplicate_row_count = sum(
            len(set(row.nonempty_cells)) < len(row.nonempty_cells) for row in rows
        )
        recurring_names = set(names) & {cell for row in rows for cell in row.nonempty_cells}
        has_quantities = duplicate_row_count * _ROWS_PER_DUPLICATE_ROW >= len(rows) or (
            not recurring_names and absent_count >= len(rows) > 1
        )
        if len(set(names)) < len(names) or not has_quantities:
            return False
    elif (
        len(names) > _MAX_HEADER_NAME_COUNT
        and not has_only_boolean_tokens(cells)
        and len(rows[0].cells) * 2 < len(names)
    ):
        return False
    return is_wide_format(sample.columns)


def _has_self_labeled_columns(sample: SampleRows) -> bool:
    """Return whether the header is full, and several columns have only their name and blanks."""
    column_count = sum(
        column.has_name_as_only_value() and column.codes.min() < 0 for column in sample.columns
    )
    return (
        column_count >= _MIN_SELF_LABELED_COLUMN_COUNT
        and all(sample.first_row.cells)
        and sample.is_rectangular()
    )


def _has_unambiguous_header(sample: SampleRows) -> bool:
    """Return whether the first row of `sample` is clearly the header of a basket layout."""
    names = sample.first_row.nonempty_cells
    rows = sample.data_rows
    if _has_positional_header(sample) or _has_wide_format_header(sample):
        return True
    if len(rows) >= _MIN_SELF_LABELED_ROW_COUNT and _has_self_labeled_columns(sample):
        return True
    if len(names) > _MAX_HEADER_NAME_COUNT:
        return False
    data_values = {cell for row in rows for cell in row.nonempty_cells}
    recurring_count = sum(name in data_values for name in names)
    differs_from_data = bool(rows) and recurring_count * _NAMES_PER_RECURRING_NAME < len(names)
    numbered_names = find_numbered_item_columns(names, allow_generic_prefix=True)
    if numbered_names and differs_from_data:
        prefix = find_id_prefix(numbered_names)  # x1, x2 are items if the data has that prefix too
        return prefix is None or all(find_id_prefix([value]) != prefix for value in data_values)
    if _is_long_format_header(names):
        return True
    if not rows and len(names) > 1 and _is_basket_row_header(names):
        return True
    is_id_only = len(names) == 1 and is_id_name(names[0]) and not has_role_name(names[0], "list")
    if is_id_only and find_id_prefix(data_values) is not None:
        return True
    if not (differs_from_data and any(has_role_name(name, "list", "item") for name in names)):
        return False
    return _is_basket_row_header(names) or (
        sample.is_rectangular() and bool(find_list_columns(sample.columns))
    )


def _has_table_header(rows: list[ParsedRow]) -> bool:
    """Return whether the first of `rows` differs in type from the dense columns below it."""
    names = rows[0].nonempty_cells
    if len(rows) < 2 or not 2 <= len(names) <= _MAX_HEADER_NAME_COUNT:
        return False
    sample = SampleRows.from_rows(rows, has_header=True)
    data_rows = sample.data_rows
    if not sample.is_rectangular() or any(set(names) & set(row.cells) for row in data_rows):
        return False
    nonempty_count = sum(len(row.nonempty_cells) for row in data_rows)
    if nonempty_count < _MIN_TABLE_DENSITY * len(names) * len(data_rows):
        return False
    has_named_id_column = any(
        find_id_prefix(column.values) is not None
        and find_id_prefix([column.name, *column.values]) is None
        for column in sample.columns
        if column.values and not has_role_name(column.name, "unnamed")
    )
    return has_named_id_column or (
        not any(map(is_number, names)) and has_column_specific_values(sample.columns)
    )


def _has_positional_header(sample: SampleRows) -> bool:
    """Return whether `sample` has column numbers, such as pandas' 0, 1, 2, above item names."""
    names = sample.first_row.nonempty_cells
    numbers = [str(number) for number in range(len(names) + 1)]
    rows = sample.data_rows[: _POSITIONAL_SAMPLE_ROW_COUNT - 1]  # the count includes the header
    values = [cell for row in rows for cell in row.cells[1:] if cell]
    has_item_names = bool(values) and all(parse_presence(value) is None for value in values)
    return len(names) > 1 and names in (numbers[:-1], numbers[1:]) and has_item_names


def _has_probable_header(rows: list[ParsedRow], options: ReadOptions) -> bool:
    """Return whether `options` or weaker evidence indicate that the first of `rows` is a header."""
    if set(options.get_column_names()) & set(rows[0].cells):
        return True
    is_list = [len(row.cells) == 1 and is_bracketed(row.cells[0]) for row in rows]
    if len(rows) > 1 and all(is_list[1:]) and not is_list[0]:
        return True
    if options.layout == "columns":
        return True
    if options.layout == "wide" and not has_only_boolean_tokens(rows[0].cells):
        return True
    return _has_table_header(rows)


def detect_header(rows: list[ParsedRow], options: ReadOptions) -> SampleRows:
    """Return `rows` as a sample that starts at the header, or at the first data row.

    `rows` start below `options.skip_lines`. A preamble is detected only if that is None.
    """
    detects_preamble = options.skip_lines is None
    if options.header is not False and options.layout != "fimi":
        for start in range(min(MAX_PREAMBLE_ROW_COUNT, len(rows)) if detects_preamble else 1):
            # A later basket can resemble a header by coincidence, so check the rows above it.
            if start == 0 or (
                can_be_preamble(rows[:start], rows[start])
                and is_preamble_distinct_from_data(rows, start)
            ):
                sample = SampleRows.from_rows(rows[start:], has_header=True)
                if _has_unambiguous_header(sample):
                    return sample
    if detects_preamble:
        rows = rows[count_preamble_rows(rows) :]
    if options.layout in ("lines", "fimi"):
        return SampleRows.from_rows(rows, bool(options.header))
    if detects_preamble and len(rows) >= _MIN_ROW_COUNT_FOR_MODAL_WIDTH:
        widths = [len(row.nonempty_cells) for row in rows]
        [(modal_width, _)] = Counter(widths).most_common(1)
        start = next(index for index, width in enumerate(widths) if width >= modal_width)
        if (
            0 < start < MAX_PREAMBLE_ROW_COUNT
            and is_preamble_distinct_from_data(rows, start)
            and _has_table_header(rows[start:])
        ):
            rows = rows[start:]
    has_header = _has_probable_header(rows, options) if options.header is None else options.header
    return SampleRows.from_rows(rows, has_header)
