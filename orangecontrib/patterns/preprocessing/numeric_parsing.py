"""Parsing of formatted numbers, and detection of serial id columns and quantity columns."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from .categorical_column import CategoricalColumn
from .detection.lexicon import has_role_name, is_number, strip_currency
from .sorted_column import SortedColumn

_NUMBER_FORMATTING_PATTERN = re.compile(
    r"[\s'’$€£¥₹₽]|^[A-Z]{3}(?![A-Za-z])|(?<![A-Za-z])([A-Z]{3}|kr\.?|zł|Kč|Ft)$"
)
"""Matches whitespace, apostrophes that group digits, and currency symbols and codes."""
_DECIMAL_COMMA_PATTERN = re.compile(r",(\d{1,2}|\d{4,})$|\..*[,.]|^-?0,")
_ACCOUNTING_NEGATIVE_PATTERN = re.compile(r"^\((.+)\)$|^(.+)-$")

# Empirical thresholds. They trade undetected ids for measurements that are dropped as ids.
_MIN_SERIAL_ID_COUNT = 10
"""Fewer values are too often all distinct by coincidence."""
_MAX_SERIAL_RANGE_PER_ROW = 1.5
"""Serial ids are nearly consecutive, so their range is close to the row count."""
_MIN_LONG_ID = 1e9
"""Distinct integers of ten or more digits are ids, even if unordered and not consecutive."""

# Empirical thresholds. They trade undetected quantities for measurements encoded as presence.
MAX_MEDIAN_QUANTITY = 5
"""Purchased quantities are typically small, unlike most measurements and amounts."""
_MIN_SPARSE_COLUMN_FRACTION = 0.5
"""A column is sparse if at least this fraction of its rows has no item."""
_MIN_SPARSE_TABLE_FRACTION = 0.6
"""A table is in wide format if more than this fraction of its numeric columns is sparse."""
_MIN_TABLE_ZERO_FRACTION = 0.4
"""It is also in wide format if every column has zeros, and their mean fraction reaches this."""
_MIN_COUNT_ZERO_FRACTION = 1 / 3
"""Columns of small integers are quantities if their mean fraction of zeros reaches this."""
_MIN_COUNT_MISSING_FRACTION = 0.4
"""The same threshold for missing values, which is higher since ratings also have them."""


def _strip_number_formatting(text: str) -> str:
    """Return `text` without currency and whitespace, and with the negatives (3) and 3- as -3."""
    return _ACCOUNTING_NEGATIVE_PATTERN.sub(
        r"-\1\2", _NUMBER_FORMATTING_PATTERN.sub("", strip_currency(text)).replace("−", "-")
    )


def parse_numbers(
    column: CategoricalColumn, reference_column: CategoricalColumn | None = None
) -> np.ndarray:
    """Return each row of `column` as a float, or NaN if it is not a number.

    Values may have a currency, and a decimal point or comma. The values of `reference_column` are
    additional evidence for a decimal comma.
    """
    if column.source_column and not column.is_text():
        return column.source_column[1]
    try:
        return column.map_values(np.array(column.values, float), np.nan, float)
    except ValueError:
        texts = list(map(_strip_number_formatting, column.values))
    reference_values = reference_column.values if reference_column else ()
    all_texts = chain(texts, map(_strip_number_formatting, reference_values))
    if any(map(_DECIMAL_COMMA_PATTERN.search, all_texts)):
        group_separator, decimal_separator = ".", ","
    else:
        group_separator, decimal_separator = ",", "."
    texts = [text.replace(group_separator, "").replace(decimal_separator, ".") for text in texts]
    return column.map_values(pd.to_numeric(texts, errors="coerce"), np.nan, float)


def has_formatted_numbers(column: CategoricalColumn) -> bool:
    """Return whether all values of `column` are numbers, some with a currency or a comma."""
    stripped_values = list(map(strip_currency, column.values))
    return (stripped_values != column.values or "," in "".join(stripped_values)) and all(
        map(is_number, stripped_values)
    )


def is_integer_valued(numbers: np.ndarray) -> bool:
    """Return whether none of `numbers` is NaN or has a fractional part."""
    return bool((numbers == np.floor(numbers)).all())


def is_serial_id(column: SortedColumn) -> bool:
    """Return whether `column` contains distinct integers that only identify the rows.

    They must be ascending, nearly consecutive or very large, or the column must be unnamed.
    """
    if not column.is_integer_valued:
        return False
    finite_values = column.finite_values
    if len(finite_values) < _MIN_SERIAL_ID_COUNT:
        return False
    infinity_count = sum(column.count_occurrences(infinity) > 0 for infinity in (-np.inf, np.inf))
    if column.n_distinct - infinity_count < len(finite_values):
        return False
    values = column.unsorted_values
    is_ascending = np.array_equal(values[np.isfinite(values)], finite_values)
    max_range = _MAX_SERIAL_RANGE_PER_ROW * len(finite_values)
    is_nearly_consecutive = finite_values[-1] < finite_values[0] + max_range
    return (
        is_ascending
        or is_nearly_consecutive
        or finite_values[0] >= _MIN_LONG_ID
        or has_role_name(column.variable.name, "unnamed")
    )


class _NumericColumnProfile(NamedTuple):
    """The statistics of a non-negative column that indicate whether it is a quantity."""

    zero_fraction: float
    missing_fraction: float
    is_integer_valued: bool
    has_small_median: bool
    """Whether the median of the positive values is at most `MAX_MEDIAN_QUANTITY`."""

    @property
    def absent_fraction(self) -> float:
        return self.zero_fraction + self.missing_fraction

    @property
    def has_small_integers(self) -> bool:
        return self.is_integer_valued and self.has_small_median


def _compute_column_profile(column: SortedColumn) -> _NumericColumnProfile:
    """Return the profile of `column`, which must have no negative values."""
    n_rows = len(column.unsorted_values)
    zero_count = column.count_occurrences(0)
    positive_values = column.sorted_values[zero_count:]
    middle = len(positive_values) // 2
    has_small_median = (
        not positive_values
        or (positive_values[middle] + positive_values[-middle - 1]) / 2 <= MAX_MEDIAN_QUANTITY
    )
    return _NumericColumnProfile(
        zero_count / n_rows, column.n_missing / n_rows, column.is_integer_valued, has_small_median
    )


def find_quantity_columns(columns: Mapping[str, SortedColumn]) -> set[str]:
    """Return the names of the `columns` that contain item quantities, with 0 or blank for absence.

    An integer column that is mostly zero qualifies alone. A column with few zeros, or with missing
    values instead of zeros, qualifies only if the other columns are similar.
    """
    profiles = {
        name: _compute_column_profile(column)
        for name, column in columns.items()
        if not (column.sorted_values and column.sorted_values[0] < 0)
        and not has_role_name(name, "fact")
    }
    count_profiles = [
        profile
        for profile in profiles.values()
        if profile.has_small_integers and profile.absent_fraction > 0
    ]
    has_frequent_zeros = has_frequent_missing = False
    if len(count_profiles) > 1:
        mean_zero_fraction = np.mean([profile.zero_fraction for profile in count_profiles])
        mean_missing_fraction = np.mean([profile.missing_fraction for profile in count_profiles])
        has_frequent_zeros = bool(mean_zero_fraction >= _MIN_COUNT_ZERO_FRACTION)
        has_frequent_missing = bool(mean_missing_fraction >= _MIN_COUNT_MISSING_FRACTION)
    sparse_column_count = sum(
        profile.absent_fraction >= _MIN_SPARSE_COLUMN_FRACTION for profile in profiles.values()
    )
    is_wide_format = sparse_column_count > max(1, _MIN_SPARSE_TABLE_FRACTION * len(columns))
    zero_fractions = [profile.zero_fraction for profile in profiles.values()]
    if len(profiles) == len(columns) > 1 and all(zero_fractions):
        is_wide_format |= bool(np.mean(zero_fractions) >= _MIN_TABLE_ZERO_FRACTION)

    def is_quantity(profile: _NumericColumnProfile) -> bool:
        has_zeros = profile.zero_fraction > 0
        has_missing = profile.missing_fraction > 0
        if profile.is_integer_valued and profile.zero_fraction >= _MIN_SPARSE_COLUMN_FRACTION:
            return True
        if is_wide_format and (has_zeros or (profile.has_small_median and has_missing)):
            return True
        return profile.has_small_integers and (
            (has_zeros and has_frequent_zeros) or (has_missing and has_frequent_missing)
        )

    return {name for name, profile in profiles.items() if is_quantity(profile)}
