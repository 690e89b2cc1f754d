"""Assignment of rows to groups by a column, a date part, labels, or their source table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, Variable

from ...exceptions import DataError
from ...preprocessing import fit_encoder
from ...preprocessing.adapters import create_basket_table, create_incidence_matrix
from ...preprocessing.categorical_column import CategoricalColumn, format_number
from ...preprocessing.datetime_parsing import extract_date_parts
from ...preprocessing.detection.lexicon import is_id_name, is_true_token
from ...preprocessing.discretization import discretize_columns
from ...preprocessing.item_encoder import SOURCE_COLUMN_ATTRIBUTE
from ...preprocessing.labels import argsort_natural, reserve_unique_name
from ...preprocessing.sorted_column import SortedColumn
from ...preprocessing.table_columns import (
    TableColumns,
    compute_relative_weights,
    get_row_weights,
    get_sampling_weights,
)
from ...utils.formatting import pluralize, quote_names

N_NUMERIC_BINS = 3
"""The number of groups for a discretized column; trades resolution against rows per group."""
MAX_UNBINNED_VALUE_COUNT = 7
"""A numeric column with more distinct values is discretized, to keep the groups few."""
_MAX_LISTED_COLUMN_COUNT = 8
"""Limits the length of the error message that lists the available columns."""


@dataclass(frozen=True, eq=False)
class GroupAssignment:
    """The group of each row of a table, and the names of the groups."""

    column_name: str
    """The name of the grouping column; empty if there is none."""
    group_names: Sequence[str]
    codes: np.ndarray
    """For each row, an index into `group_names`; -1 for an excluded row."""
    source_columns: frozenset[str] = frozenset()
    """The columns that the groups were read from."""
    notes: tuple[str, ...] = ()

    def drop_empty_groups(self, weights: np.ndarray) -> Self:
        """Return a copy that excludes rows with `weights` of 0, and drops groups with no row."""
        codes = np.where(weights > 0, self.codes, -1)
        nonempty_groups = np.unique(codes[codes >= 0])
        codes = np.where(codes < 0, -1, np.searchsorted(nonempty_groups, codes))
        group_names = [self.group_names[group] for group in nonempty_groups]
        notes = self.notes
        if excluded_count := int(np.count_nonzero((weights == 0) & (self.codes >= 0))):
            notes += (f"Left out {pluralize(excluded_count, 'row')} with no weight.",)
        return replace(self, group_names=group_names, codes=codes, notes=notes)

    def find_group_index(self, value: Any) -> int:
        """Return the index of the group named `value`, ignoring case if that is unambiguous."""
        name = _format_group_label(value)
        if name in self.group_names:
            return self.group_names.index(name)
        matches = [
            group
            for group, group_name in enumerate(self.group_names)
            if group_name.casefold() == name.casefold()
        ]
        if len(matches) != 1:
            raise DataError(
                f"No row is in a group “{name}”. There are {quote_names(self.group_names)}."
            )
        return matches[0]

    def to_one_vs_rest(self, group: int) -> Self:
        """Return a copy in which `group` has code 0, and all other groups are merged as code 1."""
        name = self.group_names[group]
        group_names = [name, reserve_unique_name("the rest", {name})]
        codes = np.where(self.codes < 0, -1, self.codes != group)
        return replace(self, group_names=group_names, codes=codes)

    def select_default_outcome(self, group_sizes: np.ndarray) -> int:
        """Return which of two groups has a name such as “yes”, or else which is smaller."""
        return next(
            (group for group in (0, 1) if is_true_token(self.group_names[group])),
            int(group_sizes.argmin()),
        )


class GroupingOption(NamedTuple):
    """A column, or a value derived from columns, by which the rows of a table can be grouped."""

    variable: Variable
    date_part: str = ""
    """The name of the part to extract, if `variable` is a date."""
    item_variables: tuple[Variable, ...] = ()
    """The item columns into which Make Baskets encoded `variable`."""


def get_grouping_options(domain: Domain, includes_items: bool = False) -> dict[str, GroupingOption]:
    """Return the grouping options of `domain` by name, with the target first.

    The sparse item columns of baskets are omitted unless `includes_items` is true.
    """
    options: dict[str, GroupingOption] = {}
    items_by_source_column: dict[str, list[Variable]] = {}
    variables = (*domain.class_vars, *domain.attributes, *domain.metas)
    for variable in variables:
        if SOURCE_COLUMN_ATTRIBUTE in variable.attributes:
            source_column = str(variable.attributes[SOURCE_COLUMN_ATTRIBUTE])
            items_by_source_column.setdefault(source_column, []).append(variable)
        if includes_items or not variable.sparse:
            options[variable.name] = GroupingOption(variable)

    variable_names = {variable.name for variable in variables}
    date_parts = [
        (variable, part)
        for variable in variables
        if variable.is_time
        for part in extract_date_parts(variable, np.empty(0))
    ]
    for variable, part in date_parts:
        is_unique = sum(part == other_part for _, other_part in date_parts) == 1
        # Baskets that were read from a file already have the date part as a meta.
        if not (is_unique and part in variable_names):
            name = part if is_unique else f"{part} of {variable.name}"
            options.setdefault(name, GroupingOption(variable, part))

    for name, items in items_by_source_column.items():
        option = GroupingOption(DiscreteVariable(name), item_variables=tuple(items))
        options.setdefault(name, option)
    return options


def assign_groups(table: Table, by: Any) -> GroupAssignment:
    """Assign each row of `table` to a group.

    `by` is a key of `get_grouping_options`, a variable, a label for each row, or None for the
    target. The case of a key is ignored if that is unambiguous.
    """
    if by is None and len(table.domain.class_vars) != 1:
        raise DataError("Choose the column that gives the groups, or a second table.")
    by = table.domain.class_var if by is None else by
    if not isinstance(by, str | Variable):
        return _assign_groups_from_labels(by, len(table))
    name = getattr(by, "name", by)
    options = get_grouping_options(table.domain, includes_items=True)
    if name not in options:
        matches = [key for key in options if key.casefold() == name.strip().casefold()]
        if len(matches) != 1:
            available = quote_names(get_grouping_options(table.domain), _MAX_LISTED_COLUMN_COUNT)
            raise DataError(
                f"There is no column “{name}” with one value for each row or basket. "
                f"There are {available or 'only items'}."
            )
        name = matches[0]
    option = options[name]
    group_names, codes = _read_group_codes(TableColumns(table), option)
    source_columns = {name, option.variable.name, *(item.name for item in option.item_variables)}
    parent_column = option.variable.attributes.get(SOURCE_COLUMN_ATTRIBUTE)
    if parent_column in options:  # `by` is an item, and its column's other items leak the group
        sibling_items = options[parent_column].item_variables
        source_columns |= {parent_column, *(item.name for item in sibling_items)}
    groups = GroupAssignment(name, group_names, codes, frozenset(source_columns))
    return _add_missing_group_note(groups)


def _read_group_codes(
    columns: TableColumns, option: GroupingOption
) -> tuple[list[str], np.ndarray]:
    """Return the group names for `option`, and each row's group code (-1 if missing)."""
    variable, date_part, items = option
    if items:
        has_item = np.column_stack([columns.get_values(item) > 0 for item in items])
        names = [item.name.removeprefix(f"{variable.name}=") for item in items]
        names = ["yes" if name == variable.name else name for name in names]
        codes = np.where(has_item.any(axis=1), has_item.argmax(axis=1), len(items))
        is_missing = np.array([name == "missing" for name in names] + [False])
        return [*names, "no"], np.where(is_missing[codes], -1, codes)
    values = columns.get_values(variable)
    if date_part:
        variable, values = extract_date_parts(variable, values)[date_part]
    if variable.is_continuous:
        sorted_column = SortedColumn(variable, values, compute_relative_weights(columns.table))
        distinct_count = len(np.unique(sorted_column.finite_values))
        if distinct_count > MAX_UNBINNED_VALUE_COUNT and not is_id_name(variable.name):
            [bins] = discretize_columns({variable.name: sorted_column}, N_NUMERIC_BINS).values()
            codes = np.searchsorted(bins.edges, values, side="right")
            return bins.labels, np.where(np.isnan(values), -1, codes)
    column = CategoricalColumn.from_variable(variable, values)
    return (column.values, column.codes) if variable.is_discrete else _sort_categories(column)


def _sort_categories(column: CategoricalColumn) -> tuple[list[str], np.ndarray]:
    """Return the values of `column` in natural sort order, and its codes in that order."""
    order = argsort_natural(column.values)
    return [column.values[index] for index in order], column.map_values(np.argsort(order), -1, int)


def _format_group_label(label: Any) -> str:
    return format_number(label) if isinstance(label, float) else str(label)


def _assign_groups_from_labels(labels: Any, n_rows: int) -> GroupAssignment:
    """Return one group for each distinct value in `labels`, which must have length `n_rows`."""
    if np.shape(labels) != (n_rows,):
        raise DataError(
            f"by must be a column name or one label for each of the {n_rows:,} rows or baskets, "
            f"got shape {np.shape(labels)}."
        )
    codes, distinct_labels = pd.factorize(np.asarray(labels, object))
    column = CategoricalColumn.from_codes("", codes, map(_format_group_label, distinct_labels))
    name = getattr(labels, "name", None)  # `labels` may be a column of the compared DataFrame
    name = name if isinstance(name, str) else ""
    group_names, codes = _sort_categories(column)
    return _add_missing_group_note(GroupAssignment(name, group_names, codes, frozenset([name])))


def _add_missing_group_note(groups: GroupAssignment) -> GroupAssignment:
    """Return `groups` with a note on the number of rows that have no group, if there are any."""
    missing_count = int(np.count_nonzero(groups.codes < 0))
    note = f"Left out {pluralize(missing_count, 'row')} with no group."
    return replace(groups, notes=(note,) if missing_count else ())


def concatenate_as_groups(first: Table, second: Table) -> tuple[Table, GroupAssignment]:
    """Concatenate `first` and `second`, and assign the rows of each table to one group.

    Rows that are in both tables, with equal ids and values, count only for the smaller table.
    """
    notes: list[str] = []
    if first.is_sparse() or second.is_sparse():
        table = _concatenate_baskets(first, second)
    else:
        table, unmatched_columns = _concatenate_dense_tables(first, second)
        if unmatched_columns:
            notes.append(f"Left out as not in both tables: {quote_names(unmatched_columns)}.")
    if (weights := _concatenate_weights(first, second)) is not None:
        with table.unlocked_reference():
            table.W = weights
    names = [first.name, second.name]
    if "untitled" in names or first.name == second.name:
        names = ["Data", "Other data"]
    codes = np.repeat([0, 1], [len(first), len(second)])

    common_ids, first_rows, second_rows = np.intersect1d(first.ids, second.ids, return_indices=True)
    second_rows += len(first)
    if len(common_ids) and _are_matrices_equal(table.X[first_rows], table.X[second_rows]):
        if len(common_ids) == len(first) == len(second):
            raise DataError("Both tables have the same rows, so there is nothing to compare.")
        is_second_larger = len(second) > len(first)
        codes[second_rows if is_second_larger else first_rows] = -1
        smaller_name = names[0] if is_second_larger else names[1]
        rows_text = pluralize(len(common_ids), "row")
        notes.append(f"Both tables have {rows_text}; these count only for “{smaller_name}”.")
    return table, GroupAssignment("", names, codes, notes=tuple(notes))


def _concatenate_weights(*tables: Table) -> np.ndarray | None:
    """Return the row weights of all `tables`, or None if none of them has weights.

    If any table has sampling weights, whose scale is arbitrary, each is scaled to a mean of 1.
    """
    weight_arrays = [compute_relative_weights(table) for table in tables]
    if all(weights is None for weights in weight_arrays):
        return None
    arrays = [
        get_row_weights(table) if weights is None else weights
        for table, weights in zip(tables, weight_arrays, strict=True)
    ]
    if any(get_sampling_weights(table) is not None for table in tables):
        arrays = [weights / weights[weights > 0].mean() for weights in arrays]
    return np.concatenate(arrays, dtype=float)


def _are_matrices_equal(first: Any, second: Any) -> bool:
    if sp.issparse(first):
        return (first != second).nnz == 0
    return np.array_equal(first, second, equal_nan=True)


def _concatenate_baskets(first: Table, second: Table) -> Table:
    """Return the rows of `first` and `second` as baskets over the union of their items.

    An item that only one table has is absent from all baskets of the other.
    """
    first_encoder, first_encoded = fit_encoder(first)
    second_encoder, second_encoded = fit_encoder(second)
    labels = list(dict.fromkeys(first_encoder.labels + second_encoder.labels))
    item_by_label = {label: item for item, label in enumerate(labels)}
    second_item_mapping = np.array([item_by_label[label] for label in second_encoder.labels], int)
    first_entries = first_encoded.matrix.tocoo()
    second_entries = second_encoded.matrix.tocoo()
    row_indices = np.r_[first_entries.row, second_entries.row + len(first)]
    item_indices = np.r_[first_entries.col, second_item_mapping[second_entries.col]]
    shape = len(first) + len(second), len(labels)
    table = create_basket_table(create_incidence_matrix(row_indices, item_indices, shape), labels)
    item_attributes = second_encoder.get_item_attributes() | first_encoder.get_item_attributes()
    for variable in table.domain.attributes:
        variable.attributes.update(item_attributes.get(variable.name, {}))
    return table


def _concatenate_dense_tables(first: Table, second: Table) -> tuple[Table, list[str]]:
    """Concatenate `first` and `second`, matching columns and categorical values by name.

    Returns the table, and the names of the columns that only one of the inputs has.
    """
    first_columns, second_columns = TableColumns(first), TableColumns(second)
    string_metas = [variable for variable in first.domain.metas if variable.is_string]
    values_by_variable: dict[Variable, np.ndarray] = {}
    for variable in (*first.domain.variables, *string_metas):
        if (second_variable := second_columns.get_variable(variable.name)) is None:
            continue
        if variable.is_continuous and second_variable.is_continuous:
            values_by_variable[variable] = np.concatenate(
                [first_columns.get_values(variable), second_columns.get_values(second_variable)]
            )
            continue
        chunks = [
            (chunk.codes + 1, ["", *chunk.values])  # `from_chunks` accepts no negative code
            for chunk in (
                first_columns.get_categorical_column(variable),
                second_columns.get_categorical_column(second_variable),
            )
        ]
        column = CategoricalColumn.from_chunks(variable.name, chunks)
        if variable.is_string:
            strings = column.map_values(column.values, "", object)
            values_by_variable[StringVariable(variable.name)] = strings
        else:
            codes = np.where(column.codes < 0, np.nan, column.codes)
            values_by_variable[DiscreteVariable(variable.name, column.values)] = codes
    if not values_by_variable:
        raise DataError("The two tables have no column of the same name, so nothing to compare.")

    def stack_columns(variables: list[Variable], dtype: type) -> np.ndarray:
        columns: np.ndarray = np.array(
            [values_by_variable[variable] for variable in variables], dtype
        )
        return columns.reshape(-1, len(first) + len(second)).T

    attributes = [variable for variable in values_by_variable if not variable.is_string]
    metas = [variable for variable in values_by_variable if variable.is_string]
    table = Table.from_numpy(
        Domain(attributes, metas=metas),
        stack_columns(attributes, float),
        metas=stack_columns(metas, object),
    )
    all_names = {variable.name for variable in first.domain.variables + second.domain.variables}
    return table, sorted(all_names.difference(variable.name for variable in values_by_variable))
