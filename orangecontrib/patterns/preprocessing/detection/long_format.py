"""Detection of the long format: a key column that repeats, and an item that varies per key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..basket_grouping import has_enough_blanks_to_fill, is_date_column
from ..categorical_column import CategoricalColumn
from ..datetime_parsing import truncate_to_day
from ..layout_options import LayoutOptions
from ..numeric_parsing import MAX_MEDIAN_QUANTITY, is_integer_valued, parse_numbers
from .lexicon import (
    find_id_prefix,
    get_role_rank,
    has_only_boolean_tokens,
    has_role_name,
    is_number,
)

MAX_CONTENT_DETECTION_COLUMNS = 8
"""In a table with more columns, contents alone are too ambiguous to identify the key and item."""
_LINE_VALUE_ROLES = ("quantity", "price", "amount")
_NON_KEY_ROLES = (*_LINE_VALUE_ROLES, "fact", "shop", "item", "list")

# Sample sizes, which bound the detection time on large tables.
BOOLEAN_SAMPLE_SIZE = 9
"""The number of distinct values that are tested for boolean tokens."""
_VALUE_SAMPLE_SIZE = 200
"""The number of distinct values that are tested for an id or number format."""
_KEY_SAMPLE_SIZE = 2000
"""The number of keys whose rows are used to count distinct values."""
_ROW_SAMPLE_SIZE = 100_000
"""The number of rows that are tested for prices, amounts and quantities."""

# Empirical thresholds. They trade undetected long-format data for tables grouped by mistake.
_MIN_DISTINCT_ITEM_FRACTION = 0.6
"""Most rows after the first of a key must add a new value, since a basket rarely repeats items."""
_MIN_PANEL_DENSITY = 0.9
"""Panel data has nearly all (key, value) pairs, whereas baskets are sparse."""
_MIN_PANEL_KEY_COUNT = 3
"""Fewer baskets often have the same items by coincidence."""
_MAX_RUNS_PER_KEY = 1.1
"""Above 1, so that a key still counts as contiguous if a few rows are out of order."""
_MIN_ROWS_FOR_BOOLEAN_KEY = 20
"""In fewer rows, a key with the values 0 and 1 may be order numbers instead of a boolean."""
_MIN_ITEM_COUNT = 5
"""An unnamed column with fewer distinct values is more probably a categorical attribute."""
_MIN_ITEM_COUNT_IF_CONTIGUOUS = 3
"""The same threshold for a contiguous key, which is additional evidence."""
_MAX_VISITS_PER_ROW = 0.95
"""With more (customer, day) pairs per row, nearly all daily baskets would have one row."""
_MIN_ROWS_FOR_VISIT_RATIO = 10
"""In fewer rows, that ratio is unreliable and the date is always part of the key."""
_MIN_KEY_REUSE_RATIO = 1.2
"""With more distinct (key, shop) or (key, day) pairs per key, order numbers are being reused."""


@dataclass(frozen=True, eq=False)
class LongFormatColumns:
    """The detected key and item columns of long-format data."""

    key_column: CategoricalColumn
    item_column: CategoricalColumn
    is_confident: bool
    """Whether the evidence is sufficient to group the rows without a choice by the user."""


class _PairCardinalities(NamedTuple):
    """The row count and distinct counts of a key column, a value column and their pairs."""

    row_count: int
    key_count: int
    value_count: int
    pair_count: int


def find_columns_by_role(
    columns: Sequence[CategoricalColumn], *roles: str
) -> list[CategoricalColumn]:
    """Return the non-empty `columns` whose names match one of `roles`, the best match first."""
    ranks = {
        column: rank
        for column in columns
        if column.values and (rank := get_role_rank(column.name, *roles)) is not None
    }
    return sorted(ranks, key=lambda column: (ranks[column], column.name))


def _count_distinct_pairs(key: CategoricalColumn, column: CategoricalColumn) -> _PairCardinalities:
    """Return the cardinalities of `key` and `column` in the non-blank rows of a sample of keys."""
    rows = np.flatnonzero((key.codes < _KEY_SAMPLE_SIZE) & (key.codes >= 0) & (column.codes >= 0))
    key_codes = key.codes[rows].astype(np.int64)
    value_codes = column.codes[rows]
    pair_codes = key_codes * len(column.values) + value_codes
    return _PairCardinalities(
        row_count=len(rows),
        key_count=len(pd.unique(key_codes)),
        value_count=len(pd.unique(value_codes)),
        pair_count=len(pd.unique(pair_codes)),
    )


def _varies_within_key(key: CategoricalColumn, column: CategoricalColumn) -> bool:
    """Return whether rows with the same `key` mostly differ in `column`, as basket items do."""
    row_count, key_count, _, pair_count = _count_distinct_pairs(key, column)
    return pair_count > key_count and pair_count - key_count >= _MIN_DISTINCT_ITEM_FRACTION * (
        row_count - key_count
    )


def _has_functional_dependency(key: CategoricalColumn, column: CategoricalColumn) -> bool:
    """Return whether `key` determines `column`, as a product determines its category."""
    _, key_count, _, pair_count = _count_distinct_pairs(key, column)
    return pair_count == key_count


def _is_panel_data(key: CategoricalColumn, column: CategoricalColumn) -> bool:
    """Return whether nearly every `key` has every value of `column`, as in repeated measures."""
    _, key_count, value_count, pair_count = _count_distinct_pairs(key, column)
    return (
        key_count >= _MIN_PANEL_KEY_COUNT
        and pair_count > _MIN_PANEL_DENSITY * key_count * value_count
    )


def _has_contiguous_keys(key: CategoricalColumn) -> bool:
    """Return whether the rows with equal values of `key` are nearly always adjacent."""
    codes = key.codes[key.codes >= 0]
    return bool(
        np.count_nonzero(np.diff(codes)) < _MAX_RUNS_PER_KEY * np.count_nonzero(key.count_values())
    )


def _has_boolean_values(column: CategoricalColumn) -> bool:
    return has_only_boolean_tokens(column.values[:BOOLEAN_SAMPLE_SIZE])


def _is_key_candidate(column: CategoricalColumn) -> bool:
    """Return whether `column` is not boolean, not a date, and not named for another role."""
    return not (
        _has_boolean_values(column)
        or is_date_column(column)
        or has_role_name(column.name, *_NON_KEY_ROLES)
    )


def _has_id_values(column: CategoricalColumn) -> bool:
    """Return whether the sampled values of `column` are numbers with a common prefix, or none."""
    return find_id_prefix(column.values[:_VALUE_SAMPLE_SIZE]) is not None


def _has_text_values(column: CategoricalColumn) -> bool:
    """Return whether any sampled value of `column` is non-numeric text."""
    return column.is_text() and not all(map(is_number, column.values[:_VALUE_SAMPLE_SIZE]))


def _find_most_complete_key(
    key: CategoricalColumn, columns: Sequence[CategoricalColumn]
) -> CategoricalColumn:
    """Return `key`, or an id column in `columns` that maps one-to-one to it with fewer blanks."""
    if key.codes.min() >= 0:
        return key

    def is_equivalent_key(column: CategoricalColumn) -> bool:
        _, key_count, value_count, pair_count = _count_distinct_pairs(key, column)
        return (
            0 < key_count == value_count == pair_count
            and _has_id_values(column)
            and _is_key_candidate(column)
        )

    equivalent_keys = [
        column
        for column in columns
        if not has_role_name(column.name, "person") and is_equivalent_key(column)
    ]
    return max([key, *equivalent_keys], key=lambda column: np.count_nonzero(column.codes >= 0))


def _needs_forward_fill(key: CategoricalColumn) -> bool:
    """Return whether `key` appears to be written only in the first row of each basket."""
    blank_count = int((key.codes < 0).sum())
    return bool(key.codes[0] >= 0 and has_enough_blanks_to_fill(blank_count, len(key.codes)))


def detect_long_format(
    columns: Sequence[CategoricalColumn],
    n_columns: int,
    options: LayoutOptions,
    allows_unique_keys: bool,
) -> LongFormatColumns | None:
    """Return the most probable key and item columns, or None if the data is not in long format.

    Args:
        columns: the columns that can affect the result.
        n_columns: the column count of the whole table.
        options: the user's options, which may specify the key or the item.
        allows_unique_keys: whether column names are sufficient evidence even if no key repeats.
    """
    key_name = options.basket_column[0] if options.basket_column else None
    unassigned_columns = [
        column
        for column in columns
        if column.values and column.name not in options.get_column_names()
    ]
    named_keys = [column for column in columns if column.name == key_name]
    named_items = [column for column in columns if column.name == options.item_column]
    named_keys = named_keys or [
        _find_most_complete_key(key, unassigned_columns)
        for key in find_columns_by_role(unassigned_columns, "order", "person", "id")[:1]
    ]
    named_items = named_items or [
        item
        for item in find_columns_by_role(unassigned_columns, "item")
        if not _has_boolean_values(item)
    ]
    if not (named_keys and named_items):
        return _detect_from_contents(
            columns, n_columns, named_keys, named_items, unassigned_columns
        )
    key = named_keys[0]
    item = next((item for item in named_items if _varies_within_key(key, item)), named_items[0])
    may_be_order_numbers = len(key.codes) < _MIN_ROWS_FOR_BOOLEAN_KEY and "1" in key.values
    if len(key.values) > 1 and _has_boolean_values(key) and not may_be_order_numbers:
        return None
    if not (
        key.has_duplicates() or (has_role_name(key.name, "order") and _needs_forward_fill(key))
    ):
        if allows_unique_keys or n_columns == 2:
            return LongFormatColumns(key, item, is_confident=True)
        return None
    is_order_key = not has_role_name(key.name, "person", "id")
    is_confident = (
        is_order_key
        or n_columns <= MAX_CONTENT_DETECTION_COLUMNS
        or bool(find_columns_by_role(columns, *_LINE_VALUE_ROLES))
    )
    return LongFormatColumns(key, item, is_confident)


def _detect_from_contents(
    columns: Sequence[CategoricalColumn],
    n_columns: int,
    named_keys: list[CategoricalColumn],
    named_items: list[CategoricalColumn],
    unassigned_columns: list[CategoricalColumn],
) -> LongFormatColumns | None:
    """Return the key and item columns that the values indicate, or None.

    The result is confident only if exactly one candidate key is.

    Args:
        columns: the columns that can affect the result.
        n_columns: the column count of the whole table.
        named_keys: the keys identified by name. This or `named_items` is empty.
        named_items: the item columns identified by name.
        unassigned_columns: the non-empty columns to which the user's options assign no role.
    """
    if n_columns > MAX_CONTENT_DETECTION_COLUMNS and not named_items:
        return None
    has_two_columns = n_columns == 2 == len(columns)
    max_independent_count = 1 if named_keys or named_items else 0
    keys = named_keys or [
        column
        for column in unassigned_columns
        if _is_key_candidate(column)
        and (_has_id_values(column) or (has_two_columns and column is columns[0]))
    ]
    columns_without_role = [
        column
        for column in unassigned_columns
        if not has_role_name(column.name, *_NON_KEY_ROLES, "person") and not is_date_column(column)
    ]
    candidates = []
    for key in filter(CategoricalColumn.has_duplicates, keys):
        is_contiguous = _has_contiguous_keys(key)
        other_columns = [column for column in columns_without_role if column is not key]
        item = _select_item_column(
            key, named_items or other_columns, bool(named_items), has_two_columns
        )
        if not item and is_contiguous and key is columns[0] and has_role_name(key.name, "unnamed"):
            # Numbers in named columns could be measurements. Numbers that ascend within every row
            # are the sorted items of one basket.
            are_rows_ascending = (
                n_columns > 2
                and (np.diff([parse_numbers(column) for column in columns], axis=0) > 0).all()
            )
            if not are_rows_ascending:
                item = next(
                    (column for column in other_columns if _varies_within_key(key, column)), None
                )
        if not item or _is_panel_data(key, item):
            continue
        min_item_count = _MIN_ITEM_COUNT_IF_CONTIGUOUS if is_contiguous else _MIN_ITEM_COUNT
        if not (has_two_columns or named_items or len(item.values) >= min_item_count):
            continue
        independent_columns = [
            column
            for column in other_columns
            if not (
                _has_functional_dependency(key, column) or _has_functional_dependency(item, column)
            )
        ]
        independent_count = len(independent_columns) + n_columns - len(columns)
        is_only_item_candidate = independent_count <= max_independent_count and not any(
            map(_has_text_values, independent_columns)
        )
        key_sample = key.values[:_VALUE_SAMPLE_SIZE]
        item_sample = item.values[:_VALUE_SAMPLE_SIZE]
        have_different_formats = find_id_prefix([*key_sample, *item_sample]) is None
        is_item_confident = bool(named_items) or (
            is_only_item_candidate
            and (have_different_formats or has_role_name(item.name, "reference"))
        )
        is_key_confident = _has_id_values(key) or has_role_name(key.name, "order", "person")
        is_grouped = is_contiguous or (has_two_columns and len(key.codes) >= 2 * len(key.values))
        # If the two columns share values that are not ids, each row is a pair of items.
        if _has_id_values(key) or not set(key_sample) & set(item.values):
            is_confident = is_key_confident and is_grouped and is_item_confident
            candidates.append(LongFormatColumns(key, item, is_confident))
    confident_candidates = [candidate for candidate in candidates if candidate.is_confident]
    best_candidate = max(
        confident_candidates or candidates,
        key=lambda candidate: len(candidate.key_column.values),
        default=None,
    )
    return best_candidate and replace(best_candidate, is_confident=len(confident_candidates) == 1)


def _select_item_column(
    key: CategoricalColumn,
    columns: list[CategoricalColumn],
    have_item_names: bool,
    has_two_columns: bool,
) -> CategoricalColumn | None:
    """Return the most probable item column among the `columns` that vary within `key`, or None.

    If `have_item_names`, `columns` are already ranked. Otherwise text precedes ids, and then higher
    cardinality comes first. Text must have duplicates unless the table `has_two_columns`.
    """
    candidates = [
        column
        for column in columns
        if not _has_boolean_values(column) and _varies_within_key(key, column)
    ]
    if not have_item_names:
        text_columns = [
            column
            for column in candidates
            if _has_text_values(column) and (column.has_duplicates() or has_two_columns)
        ]
        text_columns.sort(key=lambda column: (_has_id_values(column), -len(column.values)))
        candidates = text_columns or [
            column
            for column in candidates
            if _has_id_values(column) and has_role_name(column.name, "reference")
        ]
    return next(iter(candidates), None)


def _find_visit_date_column(
    key: CategoricalColumn, columns: Sequence[CategoricalColumn]
) -> list[str]:
    """Return a list with the name of the date column that extends a customer `key`, or [].

    A customer has a basket for each day, unless nearly every such basket would have one row.
    """
    date_columns = find_columns_by_role(columns, "date") or list(filter(is_date_column, columns))
    if not (date_columns and has_role_name(key.name, "person")):
        return []
    row_count, _, _, visit_count = _count_distinct_pairs(key, truncate_to_day(date_columns[0]))
    return (
        [date_columns[0].name]
        if visit_count < _MAX_VISITS_PER_ROW * row_count or row_count < _MIN_ROWS_FOR_VISIT_RATIO
        else []
    )


def _find_key_scope_columns(
    key: CategoricalColumn, columns: Sequence[CategoricalColumn]
) -> list[str]:
    """Return the names of the shop and date `columns` across which the order `key` is reused.

    A single order that spans several shops or days would have contiguous rows, so the result is []
    unless only the composite key is contiguous.
    """
    if not has_role_name(key.name, "order") or _has_contiguous_keys(key):
        return []
    scope_names = []
    for column in [
        *find_columns_by_role(columns, "shop"),
        *map(truncate_to_day, find_columns_by_role(columns, "date")[:1]),
    ]:
        _, key_count, _, pair_count = _count_distinct_pairs(key, column)
        if pair_count > _MIN_KEY_REUSE_RATIO * key_count:
            scope_names.append(column.name)
            composite_codes, distinct_pairs = pd.factorize(
                key.codes.astype(np.int64) * (len(column.values) + 1) + column.codes
            )
            key = CategoricalColumn(key.name, composite_codes, [""] * len(distinct_pairs))
    return scope_names if key.has_duplicates() and _has_contiguous_keys(key) else []


def resolve_long_format_options[OptionsT: LayoutOptions](
    columns: Sequence[CategoricalColumn], options: OptionsT, long_format: LongFormatColumns
) -> OptionsT:
    """Return a copy of `options` with the key, item, quantity, price and amount columns filled in.

    The key and the item come from `long_format`. The others are detected among `columns`.
    """
    key = long_format.key_column
    key_names = options.basket_column
    if not key_names:
        key_names = (
            key.name,
            *_find_visit_date_column(key, columns),
            *_find_key_scope_columns(key, columns),
        )
    used_names = {*key_names, long_format.item_column.name, *options.get_column_names()}
    unassigned_columns = [column for column in columns if column.name not in used_names]

    def sample_finite_values(column: CategoricalColumn) -> np.ndarray:
        values = parse_numbers(column)[:_ROW_SAMPLE_SIZE]
        return values[np.isfinite(values)]

    def find_numeric_columns(role: str) -> list[CategoricalColumn]:
        return [
            column
            for column in find_columns_by_role(unassigned_columns, role)
            if len(sample_finite_values(column))
        ]

    def has_small_integers(column: CategoricalColumn) -> bool:
        values = sample_finite_values(column)
        return is_integer_valued(values) and bool(np.median(values) <= MAX_MEDIAN_QUANTITY)

    def is_line_amount(column: CategoricalColumn) -> bool:
        """Return False for an order total, which is constant per key or in its first row only."""
        row_count, key_count, _, pair_count = _count_distinct_pairs(key, column)
        return pair_count > key_count or (row_count == key_count and not key.has_duplicates())

    def resolve_column_name(specified_name: str | None, candidates: list[CategoricalColumn]) -> str:
        if specified_name is not None:
            return specified_name
        return candidates[0].name if candidates else ""

    quantity_columns = find_columns_by_role(unassigned_columns, "quantity")
    price_columns = find_numeric_columns("price")
    amount_columns = find_numeric_columns("amount")
    if (
        not quantity_columns
        and amount_columns
        and amount_columns[0].name.casefold() == "amount"
        and has_small_integers(amount_columns[0])
    ):
        quantity_columns = [amount_columns.pop(0)]
    amount_columns = [] if options.price_column else list(filter(is_line_amount, amount_columns))
    amount_name = resolve_column_name(options.amount_column, amount_columns)
    return replace(
        options,
        basket_column=key_names,
        item_column=long_format.item_column.name,
        quantity_column=resolve_column_name(options.quantity_column, quantity_columns),
        price_column=resolve_column_name(
            options.price_column, [] if amount_name else price_columns
        ),
        amount_column=amount_name,
    )
