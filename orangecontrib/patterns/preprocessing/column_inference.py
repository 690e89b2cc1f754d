"""Fitting of an `ItemEncoder`: inference of each column's type, which determines its items."""

from dataclasses import dataclass, replace

import numpy as np
from Orange.data import Table, Variable

from ..exceptions import DataError
from ..utils.formatting import pluralize, quote_names
from .categorical_column import CategoricalColumn
from .detection.layout import DetectedLayout, detect_table_layout
from .detection.lexicon import (
    ABSENT_CODE,
    MISSING_VALUE_TOKENS,
    PRESENT_CODE,
    get_presence_code,
    has_only_boolean_tokens,
    has_role_name,
    is_id_name,
    is_number,
)
from .item_encoder import EncodedData, EncodedDataBuilder, ItemEncoder
from .item_labeling import ColumnTypes, ItemLabeler
from .layout_options import LayoutOptions
from .numeric_parsing import (
    find_quantity_columns,
    has_formatted_numbers,
    is_serial_id,
    parse_numbers,
)
from .sorted_column import SortedColumn
from .table_columns import (
    FROM_SUMMARY_ATTRIBUTE,
    TableColumns,
    compute_relative_weights,
    find_weight_columns,
    get_row_weights,
    is_presence_variable,
)

MAX_DENSE_CELL_COUNT = 200_000_000
"""Bounds the memory for those columns of a sparse table that produce an item in every row."""

# Empirical thresholds. Each trades the two ways of confusing a pair of column types.
_MIN_IDENTIFIER_ROW_COUNT = 10
"""In fewer rows, the values of a categorical column are too often distinct by coincidence."""
_MIN_IDENTIFIER_DISTINCT_FRACTION = 0.9
"""Below 1, so that an identifier column may have some duplicates."""
_MAX_NUMERIC_CATEGORY_COUNT = 20
"""Up to this many distinct numbers can be category codes; more are ids or measurements."""
_MAX_SPARSE_QUANTITY_VALUE_COUNT = 10
"""A sparse column that is stored in every row and has more distinct values may be a measurement."""
_MIN_QUANTITY_BLANK_FRACTION = 0.2
"""A discrete column of 1 and 2 may be a quantity only if blanks, meaning absence, are frequent."""


@dataclass(frozen=True)
class EncoderOptions:
    """The options of `fit_encoder`."""

    includes_class: bool = True
    """Whether the class variables produce items."""
    includes_negative_items: bool = False
    """Whether the false value of a boolean column produces an item, `name=no`."""
    n_bins: int = 3
    quantity_columns: frozenset[str] = frozenset()
    """Numeric columns to encode as presence, overriding the inferred type."""
    measurement_columns: frozenset[str] = frozenset()
    """Numeric columns to discretize, overriding the inferred type."""
    has_basket_rows: bool = False
    """Whether each row is known to be a basket, which disables long and padded layout detection."""


DEFAULT_ENCODER_OPTIONS = EncoderOptions()


def fit_encoder(
    table: Table, options: EncoderOptions = DEFAULT_ENCODER_OPTIONS
) -> tuple[ItemEncoder, EncodedData]:
    """Fit an encoder to `table` with `options`, and return it with the encoded rows."""
    return fit_encoder_on_columns(TableColumns(table), options)


def fit_encoder_on_columns(
    columns: TableColumns, options: EncoderOptions, detected_layout: DetectedLayout | None = None
) -> tuple[ItemEncoder, EncodedData]:
    """Fit an encoder to `columns`, and return it with the encoded rows.

    Pass `detected_layout`, if available, to avoid detecting it again. Rows with zero weight are
    encoded, but are excluded from fitting.
    """
    table = columns.table
    has_weight = get_row_weights(table) > 0
    weights = compute_relative_weights(table)
    weight_names = list(find_weight_columns(table))
    if overridden_names := (options.quantity_columns | options.measurement_columns).intersection(
        weight_names
    ):
        weight_names = [name for name in weight_names if name not in overridden_names]
        if not weight_names and not table.has_weights():
            has_weight, weights = np.ones(len(table), bool), None
    fitted_columns = columns
    if weights is not None and not has_weight.all():
        fitted_columns, weights = TableColumns(table[has_weight]), weights[has_weight]
        detected_layout = None
    inference = _ColumnTypeInference(
        fitted_columns, options, detected_layout, weights, weight_names
    )
    encoder = inference.create_encoder()
    encoded = EncodedDataBuilder(encoder, columns).encode_rows()
    notes = inference.notes
    if not columns.table.has_weights() and not has_weight.all():
        notes.append(f"Left out {pluralize(int((~has_weight).sum()), 'row')} with no weight.")
    return encoder, replace(encoded, notes=tuple(notes))


def _is_categorical_identifier(column: CategoricalColumn) -> bool:
    """Return whether the values of `column` are nearly all distinct, or mostly with an id name."""
    value_counts = column.count_values()
    row_count, distinct_count = value_counts.sum(), np.count_nonzero(value_counts)
    if is_id_name(column.name) and distinct_count > max(1, row_count / 2):
        return True
    return bool(
        row_count >= _MIN_IDENTIFIER_ROW_COUNT
        and distinct_count > _MIN_IDENTIFIER_DISTINCT_FRACTION * row_count
    )


def _has_real_number_strings(column: CategoricalColumn) -> bool:
    """Return whether `column` is no id, and contains numbers that are not all unsigned integers.

    More than half of the rows must have a number, and the others must be missing.
    """
    values = [text for text in column.values if text.casefold() not in MISSING_VALUE_TOKENS]
    if not all(map(is_number, values)) or all(map(str.isdecimal, values)):
        return False
    number_count = np.isfinite(parse_numbers(column)).sum()
    return number_count > len(column.codes) / 2 and not is_id_name(column.name)


def _is_named_integer_id(column: SortedColumn) -> bool:
    """Return whether `column` has an id or person name, and too many integers to be categorical."""
    if not column.is_integer_valued or column.n_distinct <= min(
        _MAX_NUMERIC_CATEGORY_COUNT, len(column.sorted_values) / 2
    ):
        return False
    return is_id_name(column.variable.name) or has_role_name(column.variable.name, "person")


class _ColumnTypeInference:
    """Assigns each of `columns` to a group in `types`, and records `notes` for the user.

    `weights` is None or has the relative weight of each row. The columns in `weight_names` produce
    no items. An instance is single-use: call `create_encoder` once.
    """

    def __init__(
        self,
        columns: TableColumns,
        options: EncoderOptions,
        detected_layout: DetectedLayout | None,
        weights: np.ndarray | None,
        weight_names: list[str],
    ) -> None:
        if options.n_bins < 2:
            raise DataError(f"n_bins must be at least 2, got {options.n_bins}.")
        self.columns = columns
        self.options = options
        self.detected_layout = detected_layout
        self.weights = weights
        self.notes: list[str] = []
        self.types = ColumnTypes(weight_columns=weight_names)

    def create_encoder(self) -> ItemEncoder:
        """Infer the type of every column, and return the encoder for those types."""
        columns, options, types = self.columns, self.options, self.types
        generated_names = [
            variable.name
            for variable in columns.domain.attributes
            if FROM_SUMMARY_ATTRIBUTE in variable.attributes
        ]
        attributes = self._add_sparse_items() if columns.is_sparse else columns.domain.attributes
        if generated_names:  # a pattern's column would only form a pattern with that same itemset
            attributes = [
                variable
                for variable in attributes
                if FROM_SUMMARY_ATTRIBUTE not in variable.attributes
            ]
            types.item_columns = sorted(set(types.item_columns).difference(generated_names))
            self.notes.append(f"Left out as made by a summary: {quote_names(generated_names)}.")
        if len(attributes) * len(columns.table) > MAX_DENSE_CELL_COUNT and columns.is_sparse:
            raise DataError(
                f"{len(attributes):,} columns would each give an item in every row, which is too "
                "many. Select fewer columns, or do not count “no” values."
            )
        if not types.item_columns:
            self._apply_layout()
        classified_names = {*types.list_separators, *types.metadata_columns, *types.weight_columns}
        self._classify_attributes(
            [variable for variable in attributes if variable.name not in classified_names]
        )
        if options.includes_class:
            for variable in columns.domain.class_vars:
                if variable.is_discrete:
                    types.categorical_columns.append(columns.get_categorical_column(variable))
                else:
                    self._add_measurement_column(self._create_sorted_column(variable))
        self._drop_constant_columns()
        self._add_column_type_notes()
        labeler = ItemLabeler(columns, types, options.n_bins, options.includes_negative_items)
        encoder = labeler.create_encoder()
        return replace(encoder, ignored_columns=encoder.ignored_columns.union(generated_names))

    def _add_column_type_notes(self) -> None:
        """Append notes on the discretized columns and on the columns that produce no items."""
        columns, types = self.columns, self.types
        unused_weight_names = types.weight_columns
        if types.weight_columns and not columns.table.has_weights():
            weight_name, *unused_weight_names = types.weight_columns
            self.notes.append(f"Taken as sampling weights, not as items: “{weight_name}”.")
        if unused_weight_names:
            self.notes.append(f"Left out as weights: {quote_names(unused_weight_names)}.")
        if types.binned_columns:
            names = quote_names(types.binned_columns)
            self.notes.append(
                f"Cut into up to {self.options.n_bins} ranges of similar size: {names}."
            )
        if types.identifier_columns:
            self.notes.append(f"Left out as identifiers: {quote_names(types.identifier_columns)}.")
        if types.constant_columns:
            self.notes.append(
                f"Left out as the same in every row: {quote_names(types.constant_columns)}."
            )
        if types.empty_columns:
            self.notes.append(f"Left out as empty: {quote_names(types.empty_columns)}.")
        string_names = [
            variable.name
            for variable in columns.domain.metas
            if variable.is_string and variable.name not in types.list_separators
        ]
        if string_names and not columns.attribute_names and not types.list_separators:
            self.notes.append(f"Text columns give no items: {quote_names(string_names)}.")

    def _add_sparse_items(self) -> list[Variable]:
        """Register the sparse attributes that encode presence as items, and return the others."""
        columns, options = self.columns, self.options
        attributes = columns.domain.attributes
        names_to_classify = {*options.measurement_columns, *self.types.weight_columns}
        if any(variable.attributes.get("hidden") for variable in attributes):
            # In a bag of words, the words are hidden and the original attributes are not.
            names_to_classify |= {
                variable.name for variable in attributes if not variable.attributes.get("hidden")
            }
        elif (columns.table.X.data != 1).any():
            dense_indices = np.flatnonzero(columns.table.X.getnnz(axis=0) == len(columns.table))
            dense_variables = (attributes[index] for index in dense_indices)
            names_to_classify |= {
                variable.name
                for variable in dense_variables
                if len(np.unique(columns.get_values(variable))) > _MAX_SPARSE_QUANTITY_VALUE_COUNT
            }
            # Zero does not mean absence in a column with negative values, and a missing value in a
            # boolean column does not mean false.
            entries = columns.table.X.tocoo()
            names_to_classify |= {
                attributes[index].name for index in np.unique(entries.col[entries.data < 0])
            }
            incomplete_variables = (
                attributes[index] for index in np.unique(entries.col[np.isnan(entries.data)])
            )
            names_to_classify |= {
                variable.name for variable in incomplete_variables if variable.is_discrete
            }
        unclassified_variables = []
        for variable, name in zip(attributes, columns.attribute_names, strict=True):
            if (
                name in names_to_classify
                or not is_presence_variable(variable)
                or (options.includes_negative_items and variable.is_discrete)
            ):
                unclassified_variables.append(variable)
            else:
                self.types.item_columns.append(name)
        return unclassified_variables

    def _apply_layout(self) -> None:
        """Register the list and metadata columns of the layout. Raise `DataError` if it is long."""
        columns, types = self.columns, self.types
        detected_layout = self.detected_layout or detect_table_layout(
            columns, LayoutOptions(layout="columns" if self.options.has_basket_rows else None)
        )
        layout_options = detected_layout.options
        types.list_separators = detected_layout.list_separators
        if layout_options.layout == "long":
            raise DataError(
                f"The data has a row for each purchase of “{layout_options.item_column}”, not for "
                "each basket. Put Make Baskets before this widget to group it by "
                f"{quote_names(layout_options.basket_column or ())}."
            )
        if layout_options.layout == "lines":
            self.notes.append(
                f"Each cell of {quote_names(types.list_separators)} was taken as an item. If the "
                "data comes from a file, open it with Basket File: other widgets can cut long "
                "baskets short."
            )
        elif types.list_separators:
            self.notes.append(f"Split into items, as lists: {quote_names(types.list_separators)}.")
        if layout_options.layout != "columns":
            types.metadata_columns = [
                name
                for name in columns.attribute_names
                if name not in types.list_separators and name not in types.weight_columns
            ]
        if types.metadata_columns:
            self.notes.append(
                f"Kept beside the baskets, not as items: {quote_names(types.metadata_columns)}."
            )
        if detected_layout.long_format_hint:
            self.notes.append(
                f"Each row was taken as a basket. If {detected_layout.long_format_hint}, put Make "
                "Baskets before this widget to group the rows."
            )

    def _add_presence_column(self, name: str, *, is_boolean: bool) -> None:
        """Register the column `name` as one item: a boolean if `is_boolean`, or else a quantity."""
        self.types.item_columns.append(name)
        self.types.presence_columns.append(name)
        if is_boolean:
            self.types.boolean_columns.add(name)

    def _drop_constant_columns(self) -> None:
        """Move the columns that have one value in all rows to `types.constant_columns`.

        An item that is in every row would be part of every pattern. Nothing is dropped if all
        columns are constant, and basket data keeps all its items.
        """
        columns, types = self.columns, self.types
        class_names = {variable.name for variable in columns.domain.class_vars}
        is_tabular = types.binned_columns or any(
            column.name not in class_names for column in types.categorical_columns
        )
        constant_code_sets = [{PRESENT_CODE}]
        if self.options.includes_negative_items:
            constant_code_sets.append({ABSENT_CODE})
        constant_boolean_names = [
            name
            for name in types.presence_columns
            if is_tabular
            and name in types.boolean_columns
            and columns.get_distinct_presence_codes(name) in constant_code_sets
        ]
        constant_columns = [
            column
            for column in types.categorical_columns
            if not np.count_nonzero(column.codes != column.codes[:1])
        ]
        constant_columns += [
            columns.get_categorical_column(columns.get_variable(name))
            for name in constant_boolean_names
        ]
        has_other_columns = (
            types.binned_columns
            or types.list_separators
            or len(constant_columns) < len(types.categorical_columns) + len(types.item_columns)
        )
        if has_other_columns:
            types.constant_columns = {
                column.name: column.values[column.codes[0]]
                for column in constant_columns
                if column.codes[0] >= 0
            }
        types.categorical_columns = [
            column
            for column in types.categorical_columns
            if column.name not in types.constant_columns
        ]
        types.presence_columns = [
            name for name in types.presence_columns if name not in types.constant_columns
        ]
        types.item_columns = [
            name for name in types.item_columns if name not in types.constant_columns
        ]

    def _classify_attributes(self, attributes: list[Variable]) -> None:
        """Assign a type to each of `attributes`. Quantity columns are detected jointly."""
        quantity_candidates = {}
        for variable in attributes:
            if variable.is_discrete:
                candidate = self._classify_discrete_variable(variable)
            else:
                candidate = self._classify_continuous_variable(variable)
            if candidate:
                quantity_candidates[variable.name] = candidate
        quantity_names = find_quantity_columns(quantity_candidates) | self.options.quantity_columns
        for name, column in quantity_candidates.items():
            if name in quantity_names:
                self._add_presence_column(name, is_boolean=False)
            elif column.variable.is_discrete:
                self.types.categorical_columns.append(
                    self.columns.get_categorical_column(column.variable)
                )
            else:
                self._add_measurement_column(column)
        if names := [name for name in quantity_candidates if name in quantity_names]:
            self.notes.append(
                f"Taken as quantities, present when above zero: {quote_names(names)}."
            )

    def _classify_discrete_variable(self, variable: Variable) -> SortedColumn | None:
        """Assign a type to `variable` and return None, or return it as a quantity candidate."""
        name = variable.name
        if variable.values and has_only_boolean_tokens(variable.values):
            self._add_presence_column(name, is_boolean=True)
            return None
        column = self.columns.get_categorical_column(variable)
        has_small_counts = (
            set(column.values) in ({"1", "2"}, {"2"})
            and (column.codes < 0).mean() >= _MIN_QUANTITY_BLANK_FRACTION
        )
        has_decimal_commas = "," in "".join(column.values) and all(map(is_number, column.values))
        if np.isnan(self.columns.get_values(variable)).all():
            self.types.empty_columns.append(name)
        elif has_small_counts or (has_decimal_commas and "0" in column.values):
            # Orange reads such numeric columns as discrete.
            return self._create_sorted_column(variable)
        elif len(column.values) > _MAX_NUMERIC_CATEGORY_COUNT and _has_real_number_strings(column):
            # One whitespace cell makes pandas read a numeric column as strings.
            self._add_measurement_column(self._create_sorted_column(variable))
        elif column.has_name_as_only_value():
            self.types.list_separators[name] = ""
        elif _is_categorical_identifier(column):
            self.types.identifier_columns.append(name)
        elif has_formatted_numbers(column) and ABSENT_CODE in map(get_presence_code, column.values):
            return self._create_sorted_column(variable)
        else:
            self.types.categorical_columns.append(column)
        return None

    def _classify_continuous_variable(self, variable: Variable) -> SortedColumn | None:
        """Assign a type to `variable` and return None, or return it as a quantity candidate."""
        name = variable.name
        column = self._create_sorted_column(variable)
        if not column.sorted_values:
            self.types.empty_columns.append(name)
        elif name in self.options.measurement_columns or variable.is_time:
            self._add_measurement_column(column)
        elif (
            column.is_integer_valued
            and column.sorted_values[0] >= 0
            and column.sorted_values[-1] <= 1
        ):
            self._add_presence_column(name, is_boolean=True)
        elif name not in self.options.quantity_columns and (
            is_serial_id(column) or _is_named_integer_id(column)
        ):
            self.types.identifier_columns.append(name)
        else:
            return column
        return None

    def _create_sorted_column(self, variable: Variable) -> SortedColumn:
        return SortedColumn(variable, self.columns.get_numeric_values(variable))

    def _add_measurement_column(self, column: SortedColumn) -> None:
        """Register `column` for discretization, or as categorical if it has few distinct values."""
        variable = column.variable
        name = variable.name
        finite_values = column.finite_values
        has_few_values = (
            column.n_distinct <= self.options.n_bins
            or not finite_values
            or finite_values[0] == finite_values[-1]
        )
        # Ranges of nominal codes, such as shop ids, would be meaningless.
        may_be_nominal = (
            column.n_distinct <= _MAX_NUMERIC_CATEGORY_COUNT
            and name not in self.options.measurement_columns
        )
        if has_few_values or (may_be_nominal and is_id_name(name)):
            self.types.categorical_columns.append(self.columns.get_categorical_column(variable))
        elif self.weights is None:
            self.types.binned_columns[name] = column
        else:
            self.types.binned_columns[name] = SortedColumn(
                variable, column.unsorted_values, self.weights
            )
