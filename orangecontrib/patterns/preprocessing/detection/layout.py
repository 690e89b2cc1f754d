"""Layout detection, shared by the file readers, Make Baskets and the miners.

Column contents decide the layout, and column names are hints. If the evidence for the long format
is weak, the result has a hint for the user.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from Orange.data import Variable

from ...utils.formatting import quote_names
from ..basket_grouping import is_date_column
from ..categorical_column import CategoricalColumn
from ..layout_options import LayoutOptions
from ..list_columns import (
    detect_list_separator,
    find_most_frequent_separator,
    has_only_singleton_lists,
)
from ..numeric_parsing import is_integer_valued, parse_numbers
from ..table_columns import (
    FROM_SUMMARY_ATTRIBUTE,
    TableColumns,
    find_weight_columns,
    is_presence_variable,
)
from .lexicon import (
    find_id_prefix,
    find_numbered_item_columns,
    has_only_boolean_tokens,
    has_role_name,
    is_metadata_name,
    is_number,
    parse_presence,
)
from .long_format import (
    BOOLEAN_SAMPLE_SIZE,
    MAX_CONTENT_DETECTION_COLUMNS,
    LongFormatColumns,
    detect_long_format,
    find_columns_by_role,
    resolve_long_format_options,
)
from .weights import WEIGHT_ROLES, is_sampling_weight

_LONG_FORMAT_ROLES = ("order", "person", "id", "item", "quantity", "price", "amount", "date")
_MAX_ID_SEARCH_COLUMNS = 200
"""Bounds the time to search for an id column in a file with a column per item."""

# Empirical thresholds. Each trades the two ways of confusing a pair of layouts or column types.
_MIN_ROWS_FOR_REPEATED_KEY = 20
"""In fewer rows, the absence of a repeated key is no evidence against the long format."""
_MIN_MEASUREMENT_DISTINCT_FRACTION = 0.8
"""A non-integer column with this fraction of distinct values is neither a key nor an item."""
_MIN_CHECKBOX_COLUMN_COUNT = 3
"""Fewer columns whose only value is their name do not indicate a survey export."""
_MIN_RECTANGULAR_ROW_COUNT = 3
"""Fewer baskets often have equal lengths by coincidence."""
_MIN_COMPLETE_ROW_FRACTION = 0.7
"""Most rows of a table have no blank cell, whereas baskets vary in length."""
_MIN_TABLE_ROW_COUNT = 4
"""Fewer rows are too few to compare the value sets of columns."""
_MAX_BASKET_DUPLICATE_FRACTION = 0.05
"""A basket rarely lists an item twice."""
_MIN_TABLE_DUPLICATE_FRACTION = 1 / 3
"""Rows that repeat a value this often are rows of a table, such as survey responses."""
_VALUES_PER_SHARED_VALUE = 10
"""In a table, at most one in this many distinct values occurs in several columns."""
_MAX_POSITIONAL_DISTINCT_FRACTION = 0.75
"""Positional columns share values, so their union is smaller than the sum of their value counts."""
_MIN_SEQUENTIAL_ID_COUNT = 8
"""A shorter sequence 1, 2, 3, … in the first column could be items."""
_ROWS_PER_INVALID_CELL = 50
"""A presence column tolerates one unparsable cell in this many non-blank rows, and at least one."""
_MIN_ROWS_PER_INVALID_CELL = 3
"""Limits that tolerance in very short columns."""
_MIN_SERIAL_VALUE_COUNT = 5
"""Fewer quantities are often all distinct by coincidence."""
_MAX_QUANTITY_DIGIT_COUNT = 2
"""A column that is never zero or blank is a quantity only if its integers are this short."""
_MIN_PRESENCE_COLUMN_FRACTION = 0.6
"""The wide format may have some columns that are not items."""
_MIN_ABSENT_CELL_FRACTION = 0.15
"""Numeric columns with fewer zero or blank cells are measurements instead of quantities."""


@dataclass(frozen=True, eq=False)
class DetectedLayout[OptionsT: LayoutOptions]:
    """The result of layout detection."""

    options: OptionsT
    """The user's options, with the unset fields filled in where detection succeeded."""
    list_separators: dict[str, str] = field(default_factory=dict)
    """By column whose cells contain item labels, its separator, or "" if a cell is one item."""
    presence_columns: list[str] = field(default_factory=list)
    """In the layout "wide", the names of the item columns."""
    long_format_hint: str = ""
    """A clause that describes a possible long-format interpretation, if that is uncertain."""


def detect_table_layout[OptionsT: LayoutOptions](
    columns: TableColumns, options: OptionsT, expects_baskets: bool = False
) -> DetectedLayout[OptionsT]:
    """Apply `detect_layout` to the `columns` of a Table, with `options` and `expects_baskets`.

    Columns that cannot affect the result, such as measurements, are not converted to strings.
    """
    n_columns = len(columns.variables)
    sparse_attributes = columns.domain.attributes if columns.is_sparse else ()
    if len(sparse_attributes) > MAX_CONTENT_DETECTION_COLUMNS or (
        sparse_attributes and all(map(is_presence_variable, sparse_attributes))
    ):  # the attributes are already items
        return DetectedLayout(replace(options, layout=options.layout or "columns"))
    specified_names = options.get_column_names()
    class_variables = set(columns.domain.class_vars)
    weight_columns = find_weight_columns(columns.table)

    def is_relevant(variable: Variable) -> bool:
        """Return whether `variable` could be a key, an item column or another part of a layout."""
        if variable.name in specified_names or has_role_name(variable.name, *_LONG_FORMAT_ROLES):
            return True
        if variable in class_variables or FROM_SUMMARY_ATTRIBUTE in variable.attributes:
            return False
        if variable.name in weight_columns:
            return False
        if n_columns > MAX_CONTENT_DETECTION_COLUMNS:
            return variable.is_string or (
                variable.is_discrete and not is_presence_variable(variable)
            )
        if not variable.is_continuous:
            return True
        values = columns.get_values(variable)
        if is_integer_valued(values[~np.isnan(values)]):
            return True
        return len(pd.unique(values)) < _MIN_MEASUREMENT_DISTINCT_FRACTION * len(values)

    relevant_columns = [
        columns.get_categorical_column(variable)
        for variable in columns.variables
        if is_relevant(variable)
    ]
    return detect_layout(
        relevant_columns, options, n_columns=n_columns, expects_baskets=expects_baskets
    )


def detect_layout[OptionsT: LayoutOptions](
    columns: Sequence[CategoricalColumn],
    options: OptionsT,
    *,
    n_columns: int | None = None,
    expects_baskets: bool = False,
    is_basket_file: bool = False,
) -> DetectedLayout[OptionsT]:
    """Detect the layout and the column roles that `options` leaves unset.

    Args:
        columns: the columns that can affect the result.
        options: the user's options, which take precedence over detection.
        n_columns: the column count of the whole table; by default `len(columns)`.
        expects_baskets: whether the data will be encoded like other baskets, in which case column
            names are sufficient evidence for the long format.
        is_basket_file: whether the columns come from a basket file, in which the columns other than
            the items are metadata and produce no items.
    """
    if not columns:
        return DetectedLayout(
            replace(options, layout=options.layout or ("lines" if is_basket_file else "columns"))
        )
    n_columns = n_columns or len(columns)
    if is_basket_file:
        columns = _drop_weight_columns(columns, options) or columns
    layout = options.layout
    if layout is None and options.item_column and options.list_separator:
        layout = "list"
    elif layout is None and options.basket_column and (options.item_column or not is_basket_file):
        layout = "long"
    is_headerless = is_basket_file and all(
        has_role_name(column.name, "unnamed") for column in columns
    )
    if layout is None and is_headerless and not _is_rectangular(columns):
        layout = "wide" if _is_boolean_matrix(columns) else "lines"
    list_separators = find_list_columns(columns) if layout in (None, "list", "columns") else {}

    long_format = None
    if layout == "long" or (layout is None and not _find_numbered_columns(columns)):
        role_columns = find_columns_by_role(columns, *_LONG_FORMAT_ROLES, "shop", "fact")
        is_short = len(columns[0].codes) < _MIN_ROWS_FOR_REPEATED_KEY
        allows_unique_keys = (
            expects_baskets
            or layout == "long"
            or (is_basket_file and (len(role_columns) == n_columns or is_short))
        )
        long_format = detect_long_format(columns, n_columns, options, allows_unique_keys)
        if (
            long_format
            and long_format.item_column.name in list_separators
            and not (
                has_only_singleton_lists(long_format.item_column)
                and long_format.key_column.has_duplicates()
            )
        ):
            long_format = None
    if layout == "long" and not long_format and len(columns) == 2:
        key_column, item_column = columns
        if key_column.name == options.item_column:
            key_column, item_column = item_column, key_column
        long_format = LongFormatColumns(key_column, item_column, is_confident=True)
    if long_format and (long_format.is_confident or layout == "long"):
        return DetectedLayout(
            resolve_long_format_options(columns, replace(options, layout="long"), long_format)
        )

    positional_columns = find_positional_columns(columns) if layout is None else []
    checkbox_columns = [
        column for column in columns if is_basket_file and column.has_name_as_only_value()
    ]
    if len(checkbox_columns) < _MIN_CHECKBOX_COLUMN_COUNT:
        checkbox_columns = []
    presence_names = []
    if is_basket_file and layout in (None, "wide"):
        key_names = options.basket_column or (
            () if is_headerless else _find_id_column(columns, is_headerless)
        )
        presence_names = [
            column.name
            for column in columns
            if column.name not in key_names and (is_headerless or is_presence_column(column))
        ]
    if layout is None:
        if presence_names and (
            _is_boolean_matrix(columns) if is_headerless else is_wide_format(columns)
        ):
            layout = "wide"
        elif positional_columns or checkbox_columns:
            layout = "lines"
        elif _is_list_layout(columns, n_columns, list_separators, is_basket_file, is_headerless):
            layout = "list"
        elif (
            is_basket_file
            and not long_format
            and (is_headerless or not has_column_specific_values(columns))
        ):
            layout = "lines"
        else:
            layout = "columns"
    resolved_options = replace(options, layout=layout)
    if is_basket_file and options.basket_column is None and layout in ("lines", "wide", "list"):
        has_only_items = is_headerless and layout == "wide"
        resolved_options.basket_column = (
            () if has_only_items else _find_id_column(columns, is_headerless)
        )
    if layout == "lines":
        item_columns = checkbox_columns if is_basket_file else positional_columns
        item_columns = item_columns or _find_item_columns(
            columns, resolved_options.basket_column or (), is_basket_file
        )
        return DetectedLayout(resolved_options, {column.name: "" for column in item_columns})
    if layout == "list":
        return _resolve_list_layout(columns, resolved_options, list_separators)
    hint = ""
    if long_format and layout == "columns":
        hint = (
            f"a row is one “{long_format.item_column.name}” of a "
            f"{quote_names([long_format.key_column.name])}"
        )
    return DetectedLayout(resolved_options, list_separators, presence_names, hint)


def _drop_weight_columns(
    columns: Sequence[CategoricalColumn], options: LayoutOptions
) -> list[CategoricalColumn]:
    """Return `columns` without the sampling weights, unless `options` assigns them a role."""
    names = [column.name for column in columns]
    return [
        column
        for column in columns
        if not has_role_name(column.name, *WEIGHT_ROLES)
        or column.name in options.get_column_names()
        or not is_sampling_weight(column.name, parse_numbers(column), names)
    ]


def _is_rectangular(columns: Sequence[CategoricalColumn]) -> bool:
    """Return whether most rows have a value in all `columns`, as in a table and unlike baskets."""
    is_complete = np.logical_and.reduce([column.codes >= 0 for column in columns])
    return (
        bool(columns)
        and len(is_complete) >= (_MIN_RECTANGULAR_ROW_COUNT if len(columns) > 1 else 1)
        and is_complete.mean() >= _MIN_COMPLETE_ROW_FRACTION
    )


def _is_boolean_matrix(columns: Sequence[CategoricalColumn]) -> bool:
    """Return whether `columns` have only boolean tokens and, unlike baskets, a row repeats one."""
    if not columns or not has_only_boolean_tokens(
        text for column in columns for text in column.values
    ):
        return False
    return bool(_compute_duplicate_fraction(columns))


def _factorize_jointly(columns: Sequence[CategoricalColumn]) -> tuple[np.ndarray, int]:
    """Encode `columns` with one dictionary, and return the codes and the size of the dictionary.

    The codes have shape (n_rows, len(`columns`)), with -1 for a blank cell.
    """
    code_by_text: dict[str, int] = {}
    code_maps = [
        [code_by_text.setdefault(text, len(code_by_text)) for text in column.values]
        for column in columns
    ]
    codes = [
        column.map_values(code_map, -1, np.int32)
        for column, code_map in zip(columns, code_maps, strict=True)
    ]
    return np.column_stack(codes), len(code_by_text)


def _compute_duplicate_fraction(columns: Sequence[CategoricalColumn]) -> float:
    """Return the fraction of rows in which two of `columns` have the same non-blank value."""
    codes = np.sort(_factorize_jointly(columns)[0], axis=1)
    is_duplicate = (codes[:, 1:] == codes[:, :-1]) & (codes[:, 1:] >= 0)
    return float(is_duplicate.any(axis=1).sum() / max(1, len(codes)))


def has_column_specific_values(columns: Sequence[CategoricalColumn]) -> bool:
    """Return whether `columns` are attributes with separate value sets, not basket positions."""
    if len(columns) < 2 or len(columns[0].codes) < _MIN_TABLE_ROW_COUNT:
        return False
    if any(column.values and all(map(is_number, column.values)) for column in columns):
        # Columns such as V1 and V2 may contain integer item ids.
        numbered_columns = _find_numbered_columns(columns, allow_generic_prefix=True)
        has_integer_ids = all(
            text.isdecimal() for column in numbered_columns for text in column.values
        )
        return not (
            numbered_columns
            and has_integer_ids
            and _compute_duplicate_fraction(numbered_columns) < _MAX_BASKET_DUPLICATE_FRACTION
        )
    column_counts = Counter(text for column in columns for text in column.values)
    are_nearly_disjoint = (
        sum(count > 1 for count in column_counts.values())
        <= len(column_counts) / _VALUES_PER_SHARED_VALUE
    )
    return (
        are_nearly_disjoint and any(map(CategoricalColumn.has_duplicates, columns))
    ) or _compute_duplicate_fraction(columns) > _MIN_TABLE_DUPLICATE_FRACTION


def _find_numbered_columns(
    columns: Sequence[CategoricalColumn], allow_generic_prefix: bool = False
) -> list[CategoricalColumn]:
    """Return the `columns` with names such as Item 1 and Item 2, or [] if they are boolean."""
    names = find_numbered_item_columns(
        (column.name for column in columns), allow_generic_prefix=allow_generic_prefix
    )
    numbered_columns = [column for column in columns if column.name in set(names)] if names else []
    sample = (text for column in numbered_columns for text in column.values[:BOOLEAN_SAMPLE_SIZE])
    return [] if has_only_boolean_tokens(sample) else numbered_columns


def find_positional_columns(columns: Sequence[CategoricalColumn]) -> list[CategoricalColumn]:
    """Return the `columns` that are positions in padded baskets: any of them can have any item."""
    numbered_columns = _find_numbered_columns(columns)
    candidates = numbered_columns or [
        column
        for column in columns
        if column.is_text()
        and not has_only_boolean_tokens(column.values)
        and not is_metadata_name(column.name)
        if not all(map(is_number, column.values))
    ]
    if len(candidates) < 2 or all(
        is_number(text) for column in candidates for text in column.values
    ):
        return []
    codes, distinct_count = _factorize_jointly(candidates)
    if not numbered_columns and distinct_count > _MAX_POSITIONAL_DISTINCT_FRACTION * sum(
        len(column.values) for column in candidates
    ):
        return []
    # With the columns ordered by blank count, padding means that no value follows a blank.
    has_value = codes[:, np.argsort((codes < 0).sum(axis=0), kind="stable")] >= 0
    is_padded = not has_value.all() and (has_value[:, :-1] >= has_value[:, 1:]).all()
    has_few_duplicates = _compute_duplicate_fraction(candidates) < _MAX_BASKET_DUPLICATE_FRACTION
    if numbered_columns:
        return candidates if is_padded or has_few_duplicates else []
    return candidates if is_padded and has_few_duplicates else []


def _find_item_columns(
    columns: Sequence[CategoricalColumn], key_names: Sequence[str], is_basket_file: bool
) -> list[CategoricalColumn]:
    """Return the `columns` whose cells are items in the layout "lines", excluding `key_names`."""
    return [
        column
        for column in _find_numbered_columns(columns, allow_generic_prefix=True) or columns
        if column.name not in key_names and (is_basket_file or column.is_text())
        if has_role_name(column.name, "list") or not is_metadata_name(column.name)
    ]


def _find_id_column(columns: Sequence[CategoricalColumn], is_headerless: bool) -> tuple[str, ...]:
    """Return a tuple with the name of the basket id column, or (), for data with a row per basket.

    An unnamed first column qualifies if it has unique ids. If `is_headerless`, those must also be
    sequential or have a prefix that no item has.
    """
    if id_columns := find_columns_by_role(columns[:_MAX_ID_SEARCH_COLUMNS], "order", "id"):
        return tuple(
            column.name for column in id_columns[:1] if not has_role_name(column.name, "list")
        )
    if not columns or not has_role_name((first_column := columns[0]).name, "unnamed"):
        return ()
    prefix = find_id_prefix(first_column.values)
    n_rows = len(first_column.codes)
    if prefix is None or len(first_column.values) < max(2, n_rows):
        return ()
    other_values = {text for column in columns[1:] for text in column.values}
    is_prefix_shared = any(find_id_prefix([text]) == prefix for text in other_values)
    is_sequential = n_rows >= _MIN_SEQUENTIAL_ID_COUNT and first_column.values == [
        f"{prefix}{number}" for number in range(1, n_rows + 1)
    ]
    if other_values and (not is_headerless or not is_prefix_shared or is_sequential):
        return (first_column.name,)
    return ()


def find_list_columns(columns: Sequence[CategoricalColumn]) -> dict[str, str]:
    """Return the separator of each list column in `columns`, by name, the most probable first."""
    has_repeated_key = any(
        key.has_duplicates() for key in find_columns_by_role(columns, "order", "id")[:1]
    )
    separators = {
        column.name: separator
        for column in columns
        if (separator := detect_list_separator(column, has_basket_rows=not has_repeated_key))
    }
    names = sorted(separators, key=lambda name: (not has_role_name(name, "list", "item"), name))
    return {name: separators[name] for name in names}


def _is_list_layout(
    columns: Sequence[CategoricalColumn],
    n_columns: int,
    list_separators: dict[str, str],
    is_basket_file: bool,
    is_headerless: bool,
) -> bool:
    """Return whether one column in `list_separators` has the items, and the rest are metadata."""
    if is_headerless and len(columns) > 1 and find_id_prefix(columns[0].values) is None:
        return False
    has_list_name = any(has_role_name(name, "list", "item") for name in list_separators)
    if is_basket_file or (has_list_name and find_columns_by_role(columns, "order")):
        return len(list_separators) == 1 or has_list_name
    other_columns = [column for column in columns if column.name not in list_separators]
    is_row_identifier = (
        has_role_name(column.name, "order", "id", "person")
        or is_date_column(column)
        or (column.is_text() and not column.has_duplicates())
        for column in other_columns
    )
    return len(list_separators) == 1 and n_columns == len(columns) and all(is_row_identifier)


def _resolve_list_layout[OptionsT: LayoutOptions](
    columns: Sequence[CategoricalColumn], options: OptionsT, list_separators: dict[str, str]
) -> DetectedLayout[OptionsT]:
    """Fill in `item_column` and `list_separator` of `options` in place, and return the layout."""
    candidate_names = [
        *list_separators,
        *(column.name for column in find_columns_by_role(columns, "list", "item")),
    ]
    if len(columns) <= 2:
        candidate_names += [column.name for column in columns[-1:]]
    options.item_column = options.item_column or next(iter(candidate_names), None)
    for column in columns:
        if column.name == options.item_column:
            separator = options.list_separator or detect_list_separator(
                column, has_basket_rows=True
            )
            options.list_separator = separator or find_most_frequent_separator(column)
            return DetectedLayout(options, {column.name: options.list_separator})
    return DetectedLayout(options)


def is_presence_column(column: CategoricalColumn) -> bool:
    """Return whether `column` is an item in the wide format. A few invalid cells are tolerated."""
    presence_by_value = [parse_presence(text) for text in column.values]
    is_always_present = all(presence_by_value) and column.codes.min(initial=0) >= 0
    if has_only_boolean_tokens(column.values):
        return not (is_metadata_name(column.name) and is_always_present)
    value_counts = column.count_values()
    invalid_count = sum(
        count
        for count, presence in zip(value_counts, presence_by_value, strict=True)
        if presence is None
    )
    row_count = value_counts.sum()
    max_invalid_count = min(
        row_count / _MIN_ROWS_PER_INVALID_CELL, max(1, row_count / _ROWS_PER_INVALID_CELL)
    )
    if is_metadata_name(column.name) or invalid_count > max_invalid_count:
        return False
    # A column that is never absent is an item only if it has small counts that are not row numbers.
    is_serial = not column.has_duplicates() and (
        len(value_counts) >= _MIN_SERIAL_VALUE_COUNT or has_role_name(column.name, "unnamed")
    )
    has_small_counts = all(
        text.isdecimal() and len(text) <= _MAX_QUANTITY_DIGIT_COUNT for text in column.values
    )
    return not is_always_present or (has_small_counts and not is_serial)


def is_wide_format(columns: Sequence[CategoricalColumn]) -> bool:
    """Return whether most of `columns` are items, with boolean tokens or quantities as values."""
    candidates = [
        column
        for column in columns
        if not has_role_name(column.name, "unnamed") and not is_metadata_name(column.name)
    ]
    non_empty_columns = [column for column in candidates if column.values]
    item_columns = list(filter(is_presence_column, non_empty_columns))
    if (
        len(candidates) < 2
        or not item_columns
        or len(item_columns) < _MIN_PRESENCE_COLUMN_FRACTION * len(non_empty_columns)
    ):
        return False
    absence_masks = [
        ~column.map_values((bool(parse_presence(text)) for text in column.values), False, bool)
        for column in item_columns
    ]
    return all(has_only_boolean_tokens(column.values) for column in item_columns) or bool(
        np.mean(absence_masks) >= _MIN_ABSENT_CELL_FRACTION
    )
