"""Conversion of a Table in any layout to a sparse basket table, with overridable detection."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable
from Orange.data.util import SharedComputeValue

from ..core.jit.gc import disable_gc
from ..core.monitor import Monitor
from ..exceptions import DataError
from ..utils.formatting import pluralize, quote_names
from ..utils.pickle_registry import Storable
from .adapters import VariableColumn, create_basket_table
from .basket_grouping import (
    create_baskets_from_lists,
    format_skipped_row_notes,
    merge_case_variants,
)
from .basket_metadata import create_table_with_metadata
from .basket_table import propagate_item_revenue
from .column_inference import DEFAULT_ENCODER_OPTIONS, EncoderOptions, fit_encoder_on_columns
from .detection.layout import DetectedLayout, detect_table_layout
from .item_encoder import EncodedData, ItemEncoder
from .layout_options import LayoutOptions
from .table_columns import TableColumns, get_row_weights

_PROGRESS_AFTER_DETECTION = 0.3
_PROGRESS_AFTER_GROUPING = 0.7
"""Both are rough fractions of the conversion, used only for the progress bar."""
_MAX_SPARSE_COLUMNS_TO_GROUP = 100
"""Grouping densifies every column, and a wider sparse table already has a column per item."""


@dataclass(kw_only=True)
class ConversionOptions(LayoutOptions):
    """The options for converting a Table to baskets."""

    class_role: str = "target"
    """The role of the class variables in the output: "target", "items" or "meta"."""
    encoder_options: EncoderOptions = EncoderOptions()


@dataclass(frozen=True, eq=False)
class ConversionResult:
    """A basket table, with notes on its conversion for the user."""

    table: Table
    notes: list[str]
    skipped_rows: dict[str, np.ndarray] = field(default_factory=dict)
    """By reason, the indices of the input rows that produced no item."""
    quantity_columns: frozenset[str] = frozenset()
    """The names of the columns that were encoded as the presence of one item."""
    layout_hint: str = ""
    """A message that suggests an alternative layout, if the detection was ambiguous."""


@dataclass(frozen=True, eq=False)
class SharedItemEncoder(Storable):
    """The shared part of `ItemComputeValue`: encodes a table once for all item variables."""

    encoder: ItemEncoder

    def __call__(self, table: Table) -> sp.csc_array:
        """Return `table` encoded as a float matrix of shape (n_rows, n_items).

        If a column has no item for missing values, a missing cell is NaN in all of its items.
        """
        encoded = self.encoder.encode_table(table)
        matrix = encoded.matrix.astype(float)
        for name, rows in encoded.missing_rows.items():
            items = [
                self.encoder.labels.index(label) for label in self.encoder.get_column_items()[name]
            ]
            row_indices = np.repeat(rows, len(items))
            item_indices = np.tile(items, len(rows))
            matrix += sp.coo_array(
                (np.full(len(row_indices), np.nan), (row_indices, item_indices)), shape=matrix.shape
            )
        return matrix.tocsc()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SharedItemEncoder) and (
            self is other or self.encoder == other.encoder
        )

    def __hash__(self) -> int:
        return hash(len(self.encoder.labels))


class ItemComputeValue(Storable, SharedComputeValue):
    """The `compute_value` of the item with index `item`: applies the fitted encoder to new data."""

    def __init__(self, shared_encoder: SharedItemEncoder, item: int) -> None:
        super().__init__(shared_encoder)
        self.item = item

    def compute(self, data: Table, shared_data: sp.csc_array) -> np.ndarray:
        return shared_data[:, [self.item]].toarray().ravel().astype(float)

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.item == getattr(other, "item", None)

    def __hash__(self) -> int:
        return hash((super().__hash__(), self.item))


class BasketConverter:
    """Converts a Table to a basket table.

    `convert_table` replaces `options` with the detected ones, even if the conversion then fails.
    """

    def __init__(self, options: ConversionOptions) -> None:
        self.options = options

    def convert_table(self, table: Table, monitor: Monitor) -> ConversionResult:
        """Detect the layout of `table` and convert it, reporting progress to `monitor`.

        Raises `DataError` if `table` has no rows or produces no items.
        """
        if len(table) == 0:
            raise DataError("The data has no rows. Check the file, or loosen the filter before it.")
        columns = TableColumns(table, monitor)
        detected_layout = detect_table_layout(columns, self.options)
        options = self.options = detected_layout.options
        monitor.report_progress(_PROGRESS_AFTER_DETECTION)
        if options.layout == "columns":
            result = _encode_columns(columns, options)
            if detected_layout.long_format_hint:
                hint = f"If {detected_layout.long_format_hint}, choose the layout for purchases."
                result = replace(result, layout_hint=f"Each row was taken as a basket. {hint}")
        else:
            result = _group_into_baskets(columns, detected_layout)
            monitor.raise_if_stopped()
            monitor.report_progress(_PROGRESS_AFTER_GROUPING)
            if options.class_role != "target" and result.table.domain.class_vars:
                result = replace(
                    result,
                    table=_encode_columns(TableColumns(result.table, monitor), options).table,
                )
        if result.table.X.nnz == 0:
            message = "No row has an item. Check the layout and the columns."
            raise DataError(" ".join([message, *result.notes]))
        return result


def ensure_basket_rows(
    table: Table, encoder: ItemEncoder | None = None
) -> tuple[Table, tuple[str, ...]]:
    """Group `table` into baskets if it is in long format. Return the table and notes on grouping.

    Any other `table` is returned unchanged. Pass the `encoder` that will encode the result, if any:
    a table is not grouped if that encoder was fitted on its item column.
    """
    if len(table) == 0:
        return table, ()
    columns = TableColumns(table)
    detected_layout = detect_table_layout(
        columns, ConversionOptions(), expects_baskets=encoder is not None
    )
    options = detected_layout.options
    if options.layout != "long":
        return table, ()
    if encoder is not None and options.item_column in (
        *encoder.get_encoded_columns(),
        *encoder.ignored_columns,
    ):
        return table, ()
    return _group_long_format(columns, detected_layout)


def group_and_encode_table(
    table: Table, monitor: Monitor
) -> tuple[Table, ItemEncoder, EncodedData]:
    """Apply `ensure_basket_rows` and `fit_encoder` to `table`, detecting its layout only once.

    Returns the table with a row per basket, the encoder and the encoded rows. Raises
    `OperationCancelled` if `monitor` requests a stop.
    """
    with disable_gc():
        columns = TableColumns(table, monitor)
        detected_layout = detect_table_layout(columns, ConversionOptions())
        if detected_layout.options.layout != "long":
            return table, *fit_encoder_on_columns(columns, DEFAULT_ENCODER_OPTIONS, detected_layout)
        table, notes = _group_long_format(columns, detected_layout)
        encoder, encoded = fit_encoder_on_columns(
            TableColumns(table, monitor), DEFAULT_ENCODER_OPTIONS
        )
        return table, encoder, replace(encoded, notes=notes + encoded.notes)


def _group_long_format(
    columns: TableColumns, detected_layout: DetectedLayout[ConversionOptions]
) -> tuple[Table, tuple[str, ...]]:
    """Return the basket table for long-format `columns`, and notes that describe the grouping."""
    result = _group_into_baskets(columns, detected_layout)
    options = detected_layout.options
    grouping_note = (
        f"{pluralize(len(columns.table), 'row')} grouped by "
        f"{quote_names(options.basket_column or ())} into "
        f"{pluralize(len(result.table), 'basket')} of “{options.item_column}”; "
        "Make Baskets offers other ways."
    )
    return result.table, (grouping_note, *result.notes)


def _group_into_baskets(
    columns: TableColumns, detected_layout: DetectedLayout[ConversionOptions]
) -> ConversionResult:
    """Convert `columns` to baskets, for a `detected_layout` of "long", "list" or "lines"."""
    options = detected_layout.options
    source = columns.table
    if columns.is_sparse and len(columns.attribute_names) > _MAX_SPARSE_COLUMNS_TO_GROUP:
        raise DataError("The data is sparse, with a column for each item. Choose that layout.")
    if options.layout == "long" and not (options.basket_column and options.item_column):
        raise DataError("Choose the column that names the basket and the one with the item.")
    if options.layout == "list" and not options.item_column:
        raise DataError("Choose the column that holds the lists of items.")
    if options.layout == "lines" and not detected_layout.list_separators:
        raise DataError("No column holds names of items. Choose another layout.")
    categorical_columns = columns.get_categorical_columns()
    if options.layout == "lines":
        item_column_names = list(detected_layout.list_separators)
        baskets = create_baskets_from_lists(categorical_columns, item_column_names, "")
    else:
        baskets = options.create_baskets(categorical_columns)
    baskets = merge_case_variants(baskets)
    class_names = [variable.name for variable in source.domain.class_vars]
    table, notes = create_table_with_metadata(baskets, options.basket_column or (), class_names)
    table.name = source.name
    if baskets.basket_indices is None:
        _copy_table_properties(table, source)
    elif source.has_weights():
        with table.unlocked_reference():
            table.W = _compute_basket_weights(source, baskets.basket_indices, len(table))
    notes = [*format_skipped_row_notes(baskets.skipped_rows, "row"), *baskets.notes, *notes]
    return ConversionResult(table, notes, baskets.skipped_rows)


def _compute_basket_weights(
    source: Table, basket_indices: np.ndarray, basket_count: int
) -> np.ndarray:
    """Return the weight of each basket, given the `basket_indices` of the rows of `source`.

    Raises `DataError` if a weight is invalid, or if the rows of a basket differ in weight.
    """
    get_row_weights(source)  # validates the weights
    rows = np.flatnonzero(basket_indices >= 0)
    row_weights = source.W.ravel()[rows]
    weights = np.zeros(basket_count)
    weights[basket_indices[rows]] = row_weights
    if (weights[basket_indices[rows]] != row_weights).any():
        raise DataError(
            "The purchases of one basket have different weights, but only whole baskets can be "
            "weighted. Give them the same weight, or remove the weights."
        )
    return weights


def _copy_table_properties(destination: Table, source: Table) -> None:
    """Copy the name, row ids, weights and item revenue of `source` to `destination`."""
    destination.name = source.name
    destination.ids = source.ids.copy()
    with destination.unlocked_reference():
        destination.W = source.W.copy()
    propagate_item_revenue(source, destination)


def _encode_columns(columns: TableColumns, options: ConversionOptions) -> ConversionResult:
    """Convert `columns` to a basket per row with a new encoder. Ignored attributes become metas."""
    domain = columns.domain
    encoder_options = replace(
        options.encoder_options, includes_class=options.class_role == "items", has_basket_rows=True
    )
    encoder, encoded = fit_encoder_on_columns(columns, encoder_options)

    def get_variable_columns(variables: tuple[Variable, ...]) -> list[VariableColumn]:
        return [(variable, columns.get_values(variable)) for variable in variables]

    ignored_attributes = tuple(
        variable for variable in domain.attributes if variable.name in encoder.ignored_columns
    )
    meta_variables = domain.metas + ignored_attributes
    if options.class_role == "meta":
        meta_variables += domain.class_vars
    class_variables = domain.class_vars if options.class_role == "target" else ()
    create_compute_value = None
    if encoder.get_encoded_columns():
        create_compute_value = partial(ItemComputeValue, SharedItemEncoder(encoder))
    table = create_basket_table(
        encoded.matrix,
        encoder.labels,
        metas=get_variable_columns(meta_variables),
        targets=get_variable_columns(class_variables),
        compute_value=create_compute_value,
        item_attributes=encoder.get_item_attributes(),
    )
    _copy_table_properties(table, columns.table)
    quantity_columns = frozenset(columns.attribute_names).intersection(encoder.labels)
    return ConversionResult(table, list(encoded.notes), quantity_columns=quantity_columns)
