"""Conversion of `BasketData` to a table whose metadata columns are typed Orange variables."""

import re
from collections.abc import Collection

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, StringVariable

from .adapters import VariableColumn, create_basket_table
from .basket_grouping import BasketData
from .basket_table import REVENUE_ATTRIBUTE, BasketTable
from .categorical_column import CategoricalColumn
from .datetime_parsing import (
    DatetimeColumn,
    extract_date_parts,
    has_datetime_format,
    parse_datetimes,
)
from .detection.lexicon import has_role_name, is_id_name
from .labels import argsort_natural

_MAX_CATEGORY_COUNT = 100
"""A column with more distinct values becomes a string variable instead of a discrete one."""
_CANONICAL_NUMBER_PATTERN = re.compile(
    r"-?(0|[1-9][0-9]{0,14})([.][0-9]+(e[-+][0-9]+)?|,[0-9]{1,2}|e-[0-9]+)?"
)
"""Excludes leading zeros and integers of more than 15 digits, which a float would not preserve."""


def _infer_variable(column: CategoricalColumn, *, is_key: bool) -> VariableColumn:
    """Return a continuous, discrete or string variable for `column`, with its values.

    A basket key (`is_key`) is always a string, and no identifier is continuous.
    """
    name = column.name
    used_codes = np.flatnonzero(column.count_values())
    values = np.fromiter(column.values, object, len(column.values))[used_codes]

    def expand_to_rows(mapped_values: object, fill_value: object, dtype: type) -> np.ndarray:
        lookup_table: np.ndarray = np.full(len(column.values) + 1, fill_value, dtype)
        lookup_table[used_codes] = mapped_values
        return lookup_table[column.codes]

    is_identifier = is_key or is_id_name(name) or has_role_name(name, "person", "shop")
    if len(values) and not is_identifier and all(map(_CANONICAL_NUMBER_PATTERN.fullmatch, values)):
        numbers = [float(text.replace(",", ".")) for text in values]
        return ContinuousVariable(name), expand_to_rows(numbers, np.nan, float)
    if not is_key and len(values) <= _MAX_CATEGORY_COUNT and column.has_duplicates():
        order = argsort_natural(values.tolist())
        variable = DiscreteVariable(name, [values[code] for code in order])
        return variable, expand_to_rows(np.argsort(order), np.nan, float)
    return StringVariable(name), expand_to_rows(values, "", object)


def create_table_with_metadata(
    baskets: BasketData, key_names: Collection[str], class_names: Collection[str] = ()
) -> tuple[BasketTable, list[str]]:
    """Return `baskets` as a table, with revenue and date parts added to its metas, and notes on it.

    Args:
        baskets: the items and their metadata columns.
        key_names: the metadata columns that identify a basket.
        class_names: the metadata columns that are class variables of the source table.
    """
    metas: list[VariableColumn] = []
    targets: list[VariableColumn] = []
    datetime_columns: list[DatetimeColumn] = []
    notes = []
    for column in baskets.metadata_columns:
        if datetimes := parse_datetimes(column):
            datetime_columns.append(datetimes)
        elif has_datetime_format(column):
            notes.append(
                f"“{column.name}” stays text, since its dates can be read in two ways, or in none. "
                "Write them as 2024-01-31 to get weekdays and months."
            )
        if column.source_column:
            (targets if column.name in class_names else metas).append(column.source_column)
        elif datetimes:
            metas.append((datetimes.variable, datetimes.timestamps))
        elif column.values:
            metas.append(_infer_variable(column, is_key=column.name in key_names))
    if baskets.item_revenue is not None:
        revenue_variable = ContinuousVariable("Revenue", 2)
        revenue_variable.attributes[REVENUE_ATTRIBUTE] = "basket"
        metas.append((revenue_variable, baskets.item_revenue.sum(axis=1)))
    used_names = {variable.name.casefold() for variable, _ in metas}
    for datetimes in datetime_columns:
        for name, date_part in extract_date_parts(
            datetimes.variable, datetimes.timestamps, datetimes.utc_offsets
        ).items():
            if name.casefold() not in used_names:
                used_names.add(name.casefold())
                metas.append(date_part)
    table = create_basket_table(
        baskets.matrix, baskets.labels, metas, targets, item_attributes=baskets.item_attributes
    )
    if baskets.item_revenue is not None:
        table.set_item_revenue(baskets.item_revenue, baskets.labels)
    return table, notes
