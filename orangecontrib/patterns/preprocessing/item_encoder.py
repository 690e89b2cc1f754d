"""The fitted mapping from table columns to items, and its application to a table."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import Table, Variable

from ..utils.formatting import pluralize, quote_names
from ..utils.pickle_registry import Storable
from .adapters import create_incidence_matrix
from .categorical_column import CategoricalColumn, format_number, normalize_text
from .detection.layout import detect_table_layout
from .detection.lexicon import (
    ABSENT_CODE,
    MISSING_CODE,
    PRESENT_CODE,
    UNRECOGNIZED_CODE,
    has_only_boolean_tokens,
    is_id_name,
    is_true_token,
)
from .discretization import format_bin_labels, parse_integer_range_label
from .label_resolver import LabelResolver
from .layout_options import LayoutOptions
from .list_columns import split_list_columns
from .table_columns import TableColumns, is_presence_variable

SOURCE_COLUMN_ATTRIBUTE = "item-of-column"
"""The variable attribute that stores the source column of an item from Make Baskets."""
MISSING_LABEL_ATTRIBUTE = "item-if-missing"
"""The variable attribute that stores the missing-value label of that source column."""


@dataclass(frozen=True, eq=False)
class EncodedData:
    """The rows of a table, encoded by an `ItemEncoder`."""

    matrix: sp.csr_array
    """Boolean, of shape (n_rows, len(encoder.labels))."""
    unseen_counts: np.ndarray
    """For each row, the number of its items that are not in the encoder's labels."""
    notes: tuple[str, ...] = ()
    missing_rows: dict[str, np.ndarray] = field(default_factory=dict)
    """By column with no missing-value item, the rows with a missing cell. They count as unseen."""


@dataclass(frozen=True)
class ItemEncoder(Storable):
    """The rules that map columns to items. Rules refer to columns by name and to items by label.

    A column whose name is in `labels` is an item even without a rule. Saved models contain the
    encoder, so its fields must have builtin types.
    """

    labels: tuple[str, ...]
    presence_columns: dict[str, str | None] = field(default_factory=dict)
    """By boolean or quantity column, the label of its negative item, or None."""
    categorical_columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """By column, the label of each value."""
    binned_columns: dict[str, tuple[tuple[float, ...], tuple[str, ...]]] = field(
        default_factory=dict
    )
    """By column, the bin edges and the bin labels."""
    list_columns: dict[str, tuple[str, dict[str, str]]] = field(default_factory=dict)
    """By list column, the separator and the labels that differ from the item's text."""
    ignored_columns: frozenset[str] = frozenset()
    """The columns of the training data that produce no items."""
    # In encoders of version 0.1.0, the fields below are None and a missing cell produces no item.
    column_items: dict[str, tuple[str, ...]] | None = None
    """By column, the labels of its mutually exclusive items."""
    missing_labels: dict[str, str] | None = None
    """By column, the label of a missing cell. It is in `labels` if a training row had one."""
    bin_medians: dict[str, float] | None = None
    """By bin label, the median of the training values in the bin."""
    bin_ranges: dict[str, tuple[float, float]] | None = None
    """By label such as `a=1–2`, its closed range. A value in the bin but out of range is unseen."""
    constant_columns: dict[str, str] | None = None
    """By column that was dropped as constant, its value. Any other value is unseen."""

    def get_encoded_columns(self) -> list[str]:
        """Return the names of the columns that have an encoding rule."""
        return [
            *self.presence_columns,
            *self.categorical_columns,
            *self.binned_columns,
            *self.list_columns,
        ]

    def get_column_items(self) -> dict[str, tuple[str, ...]]:
        """Return the item labels of each column. A row contains at most one item per column."""
        if self.column_items is not None:
            return self.column_items
        return {
            **{
                name: (name, negative_label) if negative_label else (name,)
                for name, negative_label in self.presence_columns.items()
            },
            **{name: tuple(labels.values()) for name, labels in self.categorical_columns.items()},
            **{name: labels for name, (_, labels) in self.binned_columns.items()},
        }

    def get_missing_value_items(self) -> dict[str, str]:
        """Return the missing-value label of each column that had missing cells in training."""
        label_set = set(self.labels)
        return {
            name: label for name, label in (self.missing_labels or {}).items() if label in label_set
        }

    def get_bin_medians(self) -> dict[str, float]:
        """Return the median training value of each bin, by label."""
        return self.bin_medians or {}

    def get_label_aliases(self) -> dict[str, str]:
        """Return a mapping to labels from their normalized text, and from `3≤a<6` to `a=3–5`."""
        aliases = {
            normalized: label
            for label in self.labels
            if (normalized := normalize_text(label)) != label
        }
        for name, (edges, labels) in self.binned_columns.items():
            aliases.update(zip(format_bin_labels(name, edges), labels, strict=True))
        return aliases

    def create_label_resolver(self, other_names: Iterable[str] = ()) -> LabelResolver:
        """Return a resolver of typed names to `labels`, and to `other_names`."""
        return LabelResolver(
            (*other_names, *self.labels), self.get_label_aliases(), self.get_column_items()
        )

    def get_item_attributes(self) -> dict[str, dict[str, str]]:
        """Return, by item label, the variable attributes that record the item's source column."""
        missing_labels = self.missing_labels or {}
        return {
            label: {SOURCE_COLUMN_ATTRIBUTE: name}
            | ({MISSING_LABEL_ATTRIBUTE: missing_labels[name]} if name in missing_labels else {})
            for name, labels in self.get_column_items().items()
            for label in labels
        }

    def encode_table(self, table: Table) -> EncodedData:
        """Encode each row of `table`, matching its columns to the rules by name."""
        return EncodedDataBuilder(self, TableColumns(table)).encode_rows()


def _are_both_true_tokens(first: str, second: str) -> bool:
    return is_true_token(first) and is_true_token(second)


class EncodedDataBuilder:
    """Accumulates the result of applying `encoder` to `columns`.

    Entries are collected as coordinate chunks and partial matrices, and merged at the end. The item
    index -1 denotes an unseen item. An instance is single-use: call `encode_rows` once.
    """

    def __init__(self, encoder: ItemEncoder, columns: TableColumns) -> None:
        self.encoder = encoder
        self.columns = columns
        self.n_rows = len(columns.table)
        self.label_to_index = {label: index for index, label in enumerate(encoder.labels)}
        self.unseen_counts = np.zeros(self.n_rows, np.int64)
        self.unseen_labels: set[str] = set()
        self.row_index_chunks: list[np.ndarray] = []
        self.item_index_chunks: list[np.ndarray] = []
        self.partial_matrices: list[sp.csr_array] = []
        self.unmatched_columns: list[str] = []
        self.missing_labels = encoder.missing_labels or {}
        self.missing_rows: dict[str, np.ndarray] = {}

    def encode_rows(self) -> EncodedData:
        """Encode all columns, and return the incidence matrix with notes on any mismatches."""
        encoder, columns = self.encoder, self.columns
        encoded_names = encoder.get_encoded_columns()
        absent_names = [name for name in encoded_names if columns.get_variable(name) is None]
        for name in encoded_names:
            if (variable := columns.get_variable(name)) is not None:
                self._encode_column(variable)
        processed_names = {*encoded_names, *encoder.ignored_columns}
        if not columns.is_sparse and len(absent_names) == len(encoded_names):
            processed_names |= self._encode_new_list_columns(processed_names)
        self._encode_remaining_attributes(processed_names)
        self._encode_missing_source_values()
        self._count_changed_constants()

        if self.row_index_chunks or not self.partial_matrices:
            empty_chunks = [np.empty(0, np.int32)]
            row_indices = np.concatenate(self.row_index_chunks or empty_chunks)
            item_indices = np.concatenate(self.item_index_chunks or empty_chunks)
            shape = self.n_rows, len(encoder.labels)
            self.partial_matrices.append(create_incidence_matrix(row_indices, item_indices, shape))
        matrix = sum(self.partial_matrices[1:], self.partial_matrices[0])
        matrix.sum_duplicates()
        notes = self._create_notes([] if columns.is_sparse else absent_names)
        return EncodedData(matrix, self.unseen_counts, notes, self.missing_rows)

    @cached_property
    def _normalized_label_to_index(self) -> dict[str, int]:
        return {normalize_text(label): index for label, index in self.label_to_index.items()}

    @cached_property
    def _column_items(self) -> dict[str, tuple[str, ...]]:
        return self.encoder.get_column_items()

    def _get_item_index(self, label: str) -> int:
        """Return the index of `label`, matched exactly, after normalization or by range, or -1."""
        if label in self.label_to_index:
            return self.label_to_index[label]
        index = self._normalized_label_to_index.get(normalize_text(label), -1)
        return self._find_enclosing_range(label) if index < 0 else index

    def _find_enclosing_range(self, label: str) -> int:
        """Return the index of the item whose integer range contains that of `label`, or -1.

        Make Baskets labels a range by the values that occur, which can differ between two tables.
        """
        if (parsed := parse_integer_range_label(label)) is not None:
            name, low, high = parsed
            for item_label in self._column_items.get(name, ()):
                item_range = parse_integer_range_label(item_label)
                if item_range and item_range[1] <= low and high <= item_range[2]:
                    return self.label_to_index.get(item_label, -1)
        return -1

    def _add_missing_cells(self, name: str, is_missing: np.ndarray) -> None:
        """Add the missing-value label of column `name`, if any, to the rows in `is_missing`."""
        if (
            name in self.missing_labels
            and name not in self.missing_rows
            and np.count_nonzero(is_missing)
        ):
            self._add_coded_items(np.where(is_missing, 0, -1), [self.missing_labels[name]])
            if self.missing_labels[name] not in self.label_to_index:
                self.missing_rows[name] = np.flatnonzero(is_missing)

    def _encode_missing_source_values(self) -> None:
        """Encode NaN in a sparse item as a missing cell of the item's source column.

        Make Baskets outputs NaN for a missing cell if its column has no missing-value item.
        """
        columns = self.columns
        if self.missing_labels and columns.is_sparse and np.isnan(columns.table.X.data).any():
            for variable in columns.domain.attributes:
                if (
                    SOURCE_COLUMN_ATTRIBUTE in variable.attributes
                    or variable.name in self.missing_labels
                ):
                    name = str(variable.attributes.get(SOURCE_COLUMN_ATTRIBUTE, variable.name))
                    if name not in self.encoder.get_encoded_columns():
                        self._add_missing_cells(name, np.isnan(columns.get_values(variable)))

    def _count_changed_constants(self) -> None:
        """Count an unseen item for each new value in a column that was constant in training."""
        for name, constant in (self.encoder.constant_columns or {}).items():
            if (variable := self.columns.get_variable(name)) is not None:
                column = self.columns.get_categorical_column(variable)
                is_constant = [
                    value == constant or _are_both_true_tokens(value, constant)
                    for value in column.values
                ]
                is_changed = ~column.map_values(is_constant, True, bool)
                self._add_category_items(column, {}, row_mask=is_changed)

    def _create_notes(self, absent_names: list[str]) -> tuple[str, ...]:
        """Return notes on the columns in `absent_names`, on unmatched columns and unseen items."""
        notes = []
        if absent_names:
            notes.append(
                f"The data lacks these columns, so they give no items: {quote_names(absent_names)}."
            )
        if self.unmatched_columns:
            notes.append(
                f"Columns that do not match were left out: {quote_names(self.unmatched_columns)}."
            )
        if self.unseen_labels:
            notes.append(
                f"{pluralize(len(self.unseen_labels), 'item')} not seen before, in "
                f"{pluralize(int(np.count_nonzero(self.unseen_counts)), 'row')}: "
                f"{quote_names(sorted(self.unseen_labels))}."
            )
        return tuple(notes)

    def _add_coded_items(
        self, codes: np.ndarray, labels: list[str], items: list[int] | None = None
    ) -> None:
        """Add the item `labels[code]` to each row whose entry in `codes` is not negative.

        `items` has the item index of each label, or -1 if unseen. By default they are looked up.
        """
        row_indices = (codes >= 0).nonzero()[0].astype(np.int32)
        items = list(map(self._get_item_index, labels)) if items is None else items
        item_indices = np.array(items, np.int32)[codes[row_indices]]
        if -1 in items:
            unseen_rows = row_indices[item_indices < 0]
            self.unseen_counts[unseen_rows] += 1
            self.unseen_labels.update(labels[code] for code in np.unique(codes[unseen_rows]))
        self.row_index_chunks.append(row_indices)
        self.item_index_chunks.append(item_indices)

    def _add_matrix(self, matrix: sp.csr_array, labels: list[str]) -> None:
        """Add the entries of the incidence `matrix`, whose columns have `labels`."""
        if tuple(labels) == self.encoder.labels:
            self.partial_matrices.append(matrix)
            return
        item_indices = np.array(list(map(self._get_item_index, labels)), np.int32)[matrix.indices]
        row_indices = np.repeat(np.arange(self.n_rows, dtype=np.int32), np.diff(matrix.indptr))
        is_unseen = item_indices < 0
        self.unseen_counts += np.bincount(row_indices[is_unseen], minlength=self.n_rows)
        self.unseen_labels.update(labels[index] for index in np.unique(matrix.indices[is_unseen]))
        self.row_index_chunks.append(row_indices)
        self.item_index_chunks.append(item_indices)

    def _encode_presence_column(
        self, variable: Variable, negative_label: str | None = None
    ) -> None:
        """Add the item of `variable` where it is present, and `negative_label` where it is absent.

        A value that is neither a boolean nor a number counts as an unseen item.
        """
        codes = self.columns.get_presence_codes(variable)
        if not (variable.is_primitive() and is_presence_variable(variable)):
            column = self.columns.get_categorical_column(variable)
            if variable.name not in self.missing_labels:
                codes[(codes < 0) & (column.codes >= 0)] = ABSENT_CODE
            if (codes == UNRECOGNIZED_CODE).any():
                self._add_category_items(column, {}, row_mask=codes == UNRECOGNIZED_CODE)
        self._add_missing_cells(variable.name, codes < 0)
        codes[codes == UNRECOGNIZED_CODE] = MISSING_CODE
        if negative_label is None:
            self._add_coded_items(np.where(codes == PRESENT_CODE, 0, -1), [variable.name])
        else:  # `PRESENT_CODE` and `ABSENT_CODE` index the two labels
            self._add_coded_items(codes, [variable.name, negative_label])

    def _add_category_items(
        self,
        column: CategoricalColumn,
        label_by_value: dict[str, str],
        row_mask: np.ndarray | bool = True,
    ) -> None:
        """Add the item for the value of `column` to each row in `row_mask`.

        A value that is not in `label_by_value` counts as an unseen item.
        """
        label_by_value = {
            normalize_text(value): label for value, label in label_by_value.items()
        } | label_by_value
        labels = [label_by_value.get(value, f"{column.name}={value}") for value in column.values]
        items = [
            self.label_to_index[label_by_value[value]] if value in label_by_value else -1
            for value in column.values
        ]
        self._add_coded_items(np.where(row_mask, column.codes, -1), labels, items)

    def _encode_column(self, variable: Variable) -> None:
        """Encode the column of `variable` with the encoder's rule for its name."""
        encoder = self.encoder
        name = variable.name
        if name in encoder.presence_columns:
            self._encode_presence_column(variable, encoder.presence_columns[name])
        elif name in encoder.categorical_columns:
            self._encode_categorical_column(variable, encoder.categorical_columns[name])
        elif name in encoder.list_columns:
            separator, renamed_items = encoder.list_columns[name]
            matrix, labels = split_list_columns(
                [self.columns.get_categorical_column(variable)], separator
            )
            self._add_matrix(matrix, [renamed_items.get(label, label) for label in labels])
        else:
            edges, bin_labels = encoder.binned_columns[name]
            self._encode_binned_column(variable, edges, bin_labels)

    def _encode_binned_column(
        self, variable: Variable, edges: tuple[float, ...], bin_labels: tuple[str, ...]
    ) -> None:
        """Add to each row the one of `bin_labels` that `edges` assign to its value of `variable`.

        A value outside the integer range that its label states counts as an unseen item.
        """
        name = variable.name
        values = self.columns.get_numeric_values(variable)
        bin_ranges = self.encoder.bin_ranges or {}
        bin_indices = np.array(edges).searchsorted(values, side="right")
        is_missing = np.isnan(values)
        bin_indices[is_missing] = -1
        self._add_missing_cells(name, is_missing)
        if not bin_ranges.keys().isdisjoint(bin_labels):
            minima, maxima = np.array(
                [bin_ranges.get(label, (-np.inf, np.inf)) for label in bin_labels]
            ).T
            is_out_of_range = (values < minima[bin_indices]) | (values > maxima[bin_indices])
            if np.count_nonzero(is_out_of_range):
                codes, unseen_values = pd.factorize(np.where(is_out_of_range, values, np.nan))
                labels = [f"{name}={format_number(value)}" for value in unseen_values]
                self._add_coded_items(codes, labels, [-1] * len(labels))
                bin_indices[is_out_of_range] = -1
        self._add_coded_items(bin_indices, list(bin_labels))

    def _encode_categorical_column(
        self, variable: Variable, label_by_value: dict[str, str]
    ) -> None:
        """Add each row's item in `label_by_value`, or the missing-value item of `variable`."""
        column = self.columns.get_categorical_column(variable)
        self._add_category_items(column, label_by_value)
        self._add_missing_cells(variable.name, column.codes < 0)

    def _encode_new_list_columns(self, processed_names: set[str]) -> set[str]:
        """Encode list or padded item columns outside `processed_names`, and return their names.

        New data may have these layouts even if the training data had another one.
        """
        if any(name in self.label_to_index for name in self.columns.attribute_names):
            return set()
        columns = self.columns
        separators = detect_table_layout(columns, LayoutOptions()).list_separators
        names = [name for name in separators if name not in processed_names]
        if names:
            separator = separators[names[0]]
            names = names[:1] if separator else names
            list_columns = [
                columns.get_categorical_column(columns.get_variable(name)) for name in names
            ]
            matrix, labels = split_list_columns(list_columns, separator)
            self._add_matrix(matrix, labels)
        return set(names)

    def _encode_remaining_attributes(self, processed_names: set[str]) -> None:
        """Encode the attributes outside `processed_names` by matching their names to labels."""
        columns = self.columns
        attributes = columns.domain.attributes
        sparse_item_mask = [False] * len(attributes)
        if columns.is_sparse:
            sparse_item_mask = [
                variable.name not in processed_names and is_presence_variable(variable)
                for variable in attributes
            ]
            if all(sparse_item_mask):
                self._add_matrix(columns.compute_presence_matrix(), columns.attribute_names)
                return
            sparse_item_indices = np.flatnonzero(sparse_item_mask)
            self._add_matrix(
                columns.compute_presence_matrix()[:, sparse_item_indices],
                [columns.attribute_names[index] for index in sparse_item_indices],
            )
        is_basket_encoder = not (self.encoder.categorical_columns or self.encoder.binned_columns)
        for variable, is_sparse_item in zip(attributes, sparse_item_mask, strict=True):
            name = variable.name
            if is_sparse_item or name in processed_names:
                continue
            if name in self.label_to_index:
                self._encode_presence_column(variable)
            elif label_by_value := self._find_value_labels(variable):
                self._encode_categorical_column(variable, label_by_value)
            elif self._is_unseen_item_column(variable, is_basket_encoder):
                self._encode_presence_column(variable)
            else:
                self.unmatched_columns.append(name)

    def _find_value_labels(self, variable: Variable) -> dict[str, str]:
        """Return, by value of `variable`, the label `name=value` if the encoder has it.

        Such labels have no rule if the encoder was fitted on the output of Make Baskets.
        """
        values = variable.values if variable.is_discrete else ()
        return {
            value: label
            for value in values
            if (label := f"{variable.name}={value}") in self.label_to_index
        }

    def _is_unseen_item_column(self, variable: Variable, is_basket_encoder: bool) -> bool:
        """Return whether the unknown `variable` is an item: boolean, or a quantity in baskets."""
        if variable.is_discrete:
            return has_only_boolean_tokens(variable.values)
        if variable.is_time or is_id_name(variable.name):
            return False
        values = self.columns.get_values(variable)
        return is_basket_encoder or bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
