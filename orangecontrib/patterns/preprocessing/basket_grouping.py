"""Construction of baskets from long-format data (a row per purchase) and from list columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ..exceptions import DataError
from ..utils.formatting import pluralize, quote_names
from .adapters import create_incidence_matrix
from .categorical_column import CategoricalColumn
from .datetime_parsing import has_datetime_format, truncate_to_day
from .detection.lexicon import MISSING_VALUE_TOKENS, has_role_name, parse_presence
from .list_columns import has_only_singleton_lists, split_list, split_list_columns
from .numeric_parsing import parse_numbers

_WORD_PATTERN = re.compile(r"(^|\s)[^\W\d_]{3,}($|[\s,/-])")
"""Matches a word of three or more letters, which distinguishes a name from a product code."""
_MAX_LISTED_COLUMN_COUNT = 12
"""Keeps the error message for an unknown column short."""
_MAX_MISSING_TOKEN_LENGTH = 4
"""The longest of `MISSING_VALUE_TOKENS`. A column with only longer values needs no search."""


@dataclass(eq=False)
class BasketData:
    """Baskets as an incidence matrix, with their metadata and notes on how they were built."""

    matrix: sp.csr_array
    """Boolean, of shape (n_baskets, len(labels))."""
    labels: list[str]
    metadata_columns: list[CategoricalColumn]
    """Columns with one value for each basket."""
    skipped_rows: dict[str, np.ndarray] = field(default_factory=dict)
    """By reason, the indices of the input rows that produced no item."""
    notes: list[str] = field(default_factory=list)
    item_revenue: sp.csr_array | None = None
    """The revenue of each item in each basket, with the shape of `matrix`."""
    item_attributes: dict[str, dict[str, str]] = field(default_factory=dict)
    """By label, the variable attributes that record an item's source column."""
    basket_indices: np.ndarray | None = None
    """For long-format data, the basket of each input row, or -1 for a row that is in none."""


def get_column_by_name(columns: Sequence[CategoricalColumn], name: str) -> CategoricalColumn:
    """Return the first of `columns` that is named `name`, or raise `DataError`."""
    for column in columns:
        if column.name == name:
            return column
    available_names = quote_names((column.name for column in columns), _MAX_LISTED_COLUMN_COUNT)
    raise DataError(f"There is no column “{name}”. Choose among {available_names}.")


def create_baskets_from_lists(
    columns: Sequence[CategoricalColumn], list_column_names: Sequence[str], separator: str
) -> BasketData:
    """Return a basket for each row, by splitting the columns in `list_column_names` at `separator`.

    The other `columns` become metadata.
    """
    matrix, labels = split_list_columns(
        [get_column_by_name(columns, name) for name in list_column_names], separator
    )
    return BasketData(
        matrix, labels, [column for column in columns if column.name not in list_column_names]
    )


def is_date_column(column: CategoricalColumn) -> bool:
    """Return whether the name or the values of `column` indicate dates or times."""
    return has_role_name(column.name, "date") or has_datetime_format(column)


def has_enough_blanks_to_fill(blank_count: int, n_rows: int) -> bool:
    """Return whether a key column with `blank_count` blanks in `n_rows` rows may be forward-filled.

    It needs two blanks and a fifth of the rows. Fewer blanks are treated as missing keys.
    """
    return blank_count >= max(2, n_rows / 5)


def _compute_group_indices(
    key_columns: Sequence[CategoricalColumn], notes: list[str]
) -> np.ndarray:
    """Return each row's group by `key_columns`, in order of appearance, or -1 for a missing key.

    A date that is combined with a person or order key is truncated to the day. A key that appears
    only in the first row of each group is forward-filled, with a note appended to `notes`.
    """
    if id_columns := [key for key in key_columns if has_role_name(key.name, "person", "order")]:
        key_columns = [
            truncate_to_day(key) if is_date_column(key) and key not in id_columns else key
            for key in key_columns
        ]
    combined_codes = key_columns[0].codes
    has_key = np.ones(len(combined_codes), bool)
    for key in key_columns:
        has_key &= key.codes >= 0
        has_short_value = min(map(len, key.values), default=0) <= _MAX_MISSING_TOKEN_LENGTH
        if has_short_value and (
            missing_codes := [
                code
                for code, text in enumerate(key.values)
                if text.casefold() in MISSING_VALUE_TOKENS
            ]
        ):
            has_key &= ~np.isin(key.codes, missing_codes)
        if key is not key_columns[0]:
            combined_codes = pd.factorize(combined_codes)[0] * (len(key.values) + 1) + key.codes + 1
    group_indices = np.full(len(combined_codes), -1, np.int32)
    group_indices[has_key], distinct_keys = pd.factorize(combined_codes[has_key])
    n_rows = len(has_key)
    are_keys_unique = len(distinct_keys) == has_key.sum()
    blank_count = n_rows - len(distinct_keys)
    if are_keys_unique and has_enough_blanks_to_fill(blank_count, n_rows) and has_key[0]:
        notes.append(
            f"“{key_columns[0].name}” is given only once for each basket, "
            "so the lines below it belong to that basket."
        )
        return np.maximum.accumulate(group_indices)
    return group_indices


class _FirstValueAggregator:
    """Reduces a column with a value per input row to the first non-missing value per basket.

    `basket_indices` has the basket of each input row, or -1 for a row that is in none.
    """

    def __init__(self, basket_indices: np.ndarray, n_baskets: int) -> None:
        self.row_indices = np.flatnonzero(basket_indices >= 0)
        self.basket_indices = basket_indices[self.row_indices]
        self.n_baskets = n_baskets
        self.first_row_indices = self._find_first_rows(self.row_indices, self.basket_indices, 0)

    def _find_first_rows(
        self, row_indices: np.ndarray, basket_indices: np.ndarray, default_row: int
    ) -> np.ndarray:
        """Return the first of `row_indices` in each basket, or `default_row` if it has none."""
        first_rows = np.full(self.n_baskets, default_row)
        first_rows[basket_indices[::-1]] = row_indices[::-1]
        return first_rows

    def aggregate_column(self, column: CategoricalColumn) -> tuple[CategoricalColumn, int]:
        """Return `column` with a row per basket, and the number of baskets in which it varies."""
        codes = column.codes[self.row_indices]
        basket_indices = self.basket_indices
        first_rows = self.first_row_indices
        if (has_value := codes >= 0).any() and not has_value.all():
            codes = codes[has_value]
            basket_indices = basket_indices[has_value]
            blank_row = int(np.argmin(column.codes))
            first_rows = self._find_first_rows(
                self.row_indices[has_value], basket_indices, blank_row
            )
        aggregated = column.take_rows(first_rows)
        is_varying = np.zeros(self.n_baskets, bool)
        is_varying[basket_indices[aggregated.codes[basket_indices] != codes]] = True
        return aggregated, int(is_varying.sum())


def _compute_row_revenue(
    columns: Sequence[CategoricalColumn],
    quantity_name: str | None,
    price_name: str | None,
    amount_name: str | None,
) -> tuple[np.ndarray, str]:
    """Return the revenue of each row, and a description of its formula for the notes.

    Revenue is the column `amount_name` if that is set, or else price times quantity. A missing
    quantity counts as 1.
    """
    monetary_column = get_column_by_name(columns, amount_name or price_name or "")
    values = parse_numbers(monetary_column)
    if amount_name or not quantity_name:
        return values, f"“{amount_name or price_name}”"
    quantities = parse_numbers(
        get_column_by_name(columns, quantity_name), reference_column=monetary_column
    )
    revenue = values * np.where(np.isnan(quantities), 1, quantities)
    return revenue, f"“{price_name}” times “{quantity_name}”"


def create_baskets_from_long_format(
    columns: Sequence[CategoricalColumn],
    key_names: Sequence[str],
    item_name: str,
    quantity_name: str | None = None,
    price_name: str | None = None,
    amount_name: str | None = None,
) -> BasketData:
    """Group the rows of `columns`, each one purchase, into baskets.

    A group whose rows are all skipped produces no basket. A row that contains only its key denotes
    an empty basket.

    Args:
        columns: all columns of the data. Those not named below may become metadata.
        key_names: the columns that together identify a basket.
        item_name: the column of items.
        quantity_name: the column of quantities. A row with a quantity of zero or less is skipped;
            one with a missing quantity is kept.
        price_name: the column of unit prices.
        amount_name: the column of line totals, which takes precedence over `price_name`.
    """
    if item_name in key_names:
        raise DataError(
            f"“{item_name}” cannot name both the basket and the item. Choose two columns."
        )
    key_columns = [get_column_by_name(columns, name) for name in key_names]
    item_column = get_column_by_name(columns, item_name)
    if has_only_singleton_lists(item_column):
        texts = ("".join(split_list(text, ",")) for text in item_column.values)
        item_column = CategoricalColumn.from_codes(item_name, item_column.codes, texts)
    notes = []
    if len(key_columns) > 1:
        notes.append(f"A basket is the lines that agree in {quote_names(key_names)}.")
    group_indices = _compute_group_indices(key_columns, notes)

    skip_masks = {"no " + " or ".join(f"“{name}”" for name in key_names): group_indices < 0}
    has_only_key = group_indices >= 0
    for column in columns:
        if column.name not in key_names:
            has_only_key &= column.codes < 0
    skip_masks[f"no “{item_name}”"] = (item_column.codes < 0) & ~has_only_key
    if quantity_name:
        quantity_column = get_column_by_name(columns, quantity_name)
        is_absent_by_value = (
            text.casefold() not in MISSING_VALUE_TOKENS and parse_presence(text) is False
            for text in quantity_column.values
        )
        is_absent = quantity_column.map_values(is_absent_by_value, False, bool)
        is_negative = parse_numbers(quantity_column) < 0
        skip_masks[f"“{quantity_name}” is not above zero"] = is_absent | is_negative
    elif monetary_name := amount_name or price_name:
        # Without a quantity, only a negative amount or price identifies a refund.
        is_negative = parse_numbers(get_column_by_name(columns, monetary_name)) < 0
        skip_masks[f"“{monetary_name}” is below zero"] = is_negative
    is_kept = np.ones(len(group_indices), bool)
    skipped_rows = {}
    for reason, skip_mask in skip_masks.items():
        skipped_rows[reason] = np.flatnonzero(skip_mask & is_kept)
        is_kept &= ~skip_mask

    group_count = group_indices.max(initial=-1) + 1
    is_group_kept = np.bincount(group_indices[is_kept], minlength=group_count) > 0
    n_baskets = int(is_group_kept.sum())
    if dropped_count := len(is_group_kept) - n_baskets:
        notes.append(
            f"No basket was made of {pluralize(dropped_count, 'order')} with every line left out."
        )
    basket_by_group = np.where(is_group_kept, np.cumsum(is_group_kept) - 1, -1)
    basket_indices = np.append(basket_by_group, -1).astype(np.int32)[group_indices]
    is_purchase = is_kept & ~has_only_key
    item_codes = item_column.codes[is_purchase]
    is_item_used = np.bincount(item_codes, minlength=len(item_column.values)) > 0
    row_indices = basket_indices[is_purchase]
    item_indices = (np.cumsum(is_item_used, dtype=np.int32) - 1)[item_codes]
    labels = [item_column.values[code] for code in np.flatnonzero(is_item_used).tolist()]
    shape = n_baskets, len(labels)

    item_revenue = None
    if price_name or amount_name:
        revenue, formula = _compute_row_revenue(columns, quantity_name, price_name, amount_name)
        revenue = revenue[is_purchase]
        is_missing = ~np.isfinite(revenue)
        item_revenue = sp.coo_array(
            (np.where(is_missing, 0, revenue), (row_indices, item_indices)), shape=shape
        ).tocsr()
        notes.append(f"Revenue is the sum of {formula}.")
        if is_missing.any():
            notes.append(
                f"It lacks {pluralize(int(is_missing.sum()), 'line')} with no number there."
            )

    metadata_columns = []
    if n_baskets:
        used_names = (*key_names, item_name, quantity_name, price_name, amount_name)
        other_columns = [column for column in columns if column.name not in used_names]
        aggregator = _FirstValueAggregator(basket_indices, n_baskets)
        metadata_columns = _aggregate_metadata(key_columns, other_columns, aggregator, notes)
    if item_revenue is None:
        matrix = create_incidence_matrix(row_indices, item_indices, shape)
    else:  # zero revenue is stored explicitly, so both matrices have the same sparsity structure
        matrix = sp.csr_array(
            (np.ones(item_revenue.nnz, bool), item_revenue.indices, item_revenue.indptr), shape
        )
    return BasketData(
        matrix,
        labels,
        metadata_columns,
        skipped_rows,
        notes,
        item_revenue,
        basket_indices=basket_indices,
    )


def _aggregate_metadata(
    key_columns: list[CategoricalColumn],
    other_columns: list[CategoricalColumn],
    aggregator: _FirstValueAggregator,
    notes: list[str],
) -> list[CategoricalColumn]:
    """Return `key_columns` and `other_columns` with a row per basket, and append to `notes`.

    A column that varies within a basket is dropped, unless it is a key or a date, of which the
    first value is kept.
    """
    metadata_columns, varying_names = [], []
    for column in [*key_columns, *other_columns]:
        aggregated, varying_count = aggregator.aggregate_column(column)
        if varying_count and column not in key_columns and not is_date_column(column):
            varying_names.append(column.name)
        elif column.values:
            metadata_columns.append(aggregated)
            if varying_count and column not in key_columns:
                count_text = pluralize(varying_count, "basket")
                notes.append(f"“{column.name}” varies within {count_text}; the first is kept.")
    if varying_names:
        notes.append(f"Not kept, since they vary within a basket: {quote_names(varying_names)}.")
    if candidate_keys := [name for name in varying_names if has_role_name(name, "shop", "person")]:
        notes.append(
            f"If {quote_names(key.name for key in key_columns)} starts anew for each "
            f"{quote_names(candidate_keys[:1])}, choose both as the basket."
        )
    return metadata_columns


def merge_case_variants(baskets: BasketData) -> BasketData:
    """Return `baskets` with labels that differ only in case merged into the most frequent one.

    Labels without a word, such as product codes, stay case-sensitive.
    """
    labels = baskets.labels
    casefolded_labels = [label.casefold() for label in labels]
    if len(set(casefolded_labels)) == len(labels):
        return baskets
    supports = np.bincount(baskets.matrix.indices, minlength=len(labels)).tolist()
    keys = [
        casefolded if _WORD_PATTERN.search(label) else label
        for label, casefolded in zip(labels, casefolded_labels, strict=True)
    ]
    canonical_labels = {
        key: label for _, label, key in sorted(zip(supports, labels, keys, strict=True))
    }
    merged_labels = sorted(set(labels).difference(canonical_labels.values()))
    if not merged_labels:
        return baskets
    new_items = CategoricalColumn.from_texts("", [canonical_labels[key] for key in keys])
    merge_matrix = create_incidence_matrix(
        np.arange(len(labels)), new_items.codes, (len(labels), len(new_items.values))
    )
    note = f"Merged with the same name in another letter case: {quote_names(merged_labels)}."
    return replace(
        baskets,
        matrix=baskets.matrix @ merge_matrix,
        labels=new_items.values,
        notes=[*baskets.notes, note],
        item_revenue=None if baskets.item_revenue is None else baskets.item_revenue @ merge_matrix,
    )


def format_skipped_row_notes(skipped_rows: dict[str, np.ndarray], unit: str) -> list[str]:
    """Return a note with the row count of each reason in `skipped_rows`, using the noun `unit`."""
    return [
        f"{pluralize(len(row_indices), unit)} left out: {reason}."
        for reason, row_indices in skipped_rows.items()
        if len(row_indices)
    ]
