"""Imputation of missing cells with their most probable values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, Table, Variable

from ..core.monitor import Monitor
from ..core.prediction.scoring import NO_COLUMN
from ..data.dataset import Dataset, RankedRows
from ..data.inverse_transform import NO_ITEM, ItemDecoder
from ..preprocessing.categorical_column import CategoricalColumn, normalize_text
from ..preprocessing.detection.lexicon import get_presence_code, is_number
from ..preprocessing.table_columns import TableColumns
from ..utils.formatting import quote_names
from .recommender import Recommender

_BATCH_ROW_COUNT = 2**12
"""Rows per kernel call. Cancellation is checked between calls."""
_ABSENT_CODE = 1
"""The result of `get_presence_code` for a text that means “no”."""


@dataclass(frozen=True)
class ImputationResult:
    """A table with imputed cells, their confidences, and notes on columns that were not imputed."""

    table: Table
    confidences: dict[str, np.ndarray]
    """For each imputed column, by row: the imputed value's probability, or NaN if not imputed."""
    notes: tuple[str, ...]

    @property
    def imputed_cell_count(self) -> int:
        return sum(int(np.count_nonzero(~np.isnan(column))) for column in self.confidences.values())


def find_missing_cells(dataset: Dataset, table: Table) -> dict[str, np.ndarray]:
    """Return, by name of a column of `dataset`, the rows of `table` in which its cell is missing.

    Columns without missing cells are omitted. A column that `table` lacks is missing in all rows.
    """
    encoder = dataset.vocabulary.encoder
    columns = TableColumns(table)
    missing_labels = encoder.missing_labels or {}
    missing_rows_by_column = {}
    # In a boolean or quantity column without a missing-value item, an empty cell means “absent”.
    nullable_presence_names = [name for name in encoder.presence_columns if name in missing_labels]
    for name in (*encoder.categorical_columns, *encoder.binned_columns, *nullable_presence_names):
        if (variable := columns.get_variable(name)) is None:
            is_missing = np.full(
                len(table), not columns.is_sparse or name not in encoder.presence_columns
            )
        elif variable.is_continuous:
            is_missing = np.isnan(columns.get_values(variable))
        else:
            is_missing = columns.get_categorical_column(variable).codes < 0
        if is_missing.any():
            missing_rows_by_column[name] = np.flatnonzero(is_missing)
    for name, variables in _find_one_hot_columns(dataset, columns).items():
        missing_label = missing_labels.get(name)
        is_missing = np.zeros(len(table), bool)
        for variable in variables:
            values = columns.get_values(variable)
            is_missing |= values > 0 if variable.name == missing_label else np.isnan(values)
        if is_missing.any():
            missing_rows_by_column[name] = np.flatnonzero(is_missing)
    return missing_rows_by_column


def _find_one_hot_columns(dataset: Dataset, columns: TableColumns) -> dict[str, list[Variable]]:
    """Return the indicators in `columns` of each column that Make Baskets one-hot encoded."""
    encoder = dataset.vocabulary.encoder
    encoded_names = set(encoder.get_encoded_columns())
    indicators = {
        name: [columns.get_variable(label) for label in labels]
        for name, labels in encoder.get_column_items().items()
        if name not in encoded_names
    }
    return {name: variables for name, variables in indicators.items() if all(variables)}


def impute_missing_cells(
    dataset: Dataset,
    get_recommender: Callable[[Monitor], Recommender],
    table: Table,
    transformed_table: Table,
    monitor: Monitor,
) -> ImputationResult:
    """Return a copy of `table` in which each missing cell has its most probable value.

    Args:
        dataset: the mined data, which must include its table.
        get_recommender: returns the recommender of `dataset`. It is called only if a cell is
            missing, since fitting is expensive.
        table: the data to impute.
        transformed_table: the rows of `table`, with any derived columns that were mined.
        monitor: receives the progress, and can cancel the work.
    """
    vocabulary = dataset.vocabulary
    decoder = ItemDecoder(dataset)
    columns = TableColumns(table)
    if not (missing_rows_by_column := find_missing_cells(dataset, transformed_table)):
        return ImputationResult(table.copy(), {}, _describe_unimputed_columns(table, dataset))
    recommender = get_recommender(monitor.create_subrange(0, 0.5))
    encoded = vocabulary.encoder.encode_table(transformed_table)
    ranked_rows = RankedRows(vocabulary.to_ranked_matrix(encoded.matrix), encoded.unseen_counts)
    matrix = recommender.item_index.encode_rows(ranked_rows, missing_rows_by_column)
    result = table.copy()
    confidences = {}
    replaced_variables: dict[str, Variable] = {}
    one_hot_columns = _find_one_hot_columns(dataset, columns)
    for index, (name, rows) in enumerate(missing_rows_by_column.items()):
        monitor.report_progress(0.5 + 0.5 * index / len(missing_rows_by_column))
        variable = columns.get_variable(name)
        mined_variable = decoder.table_columns.get_variable(name)
        if not recommender.item_index.get_column_ranks(name):
            continue
        if name in one_hot_columns:
            items, probabilities = _predict_column(recommender, matrix, rows, name, monitor)
            for indicator in one_hot_columns[name]:
                rank = vocabulary.rank_by_label.get(indicator.name)
                _write_cells(result, indicator, rows, items == rank)
        elif variable is not None and mined_variable is not None:
            rows = rows[columns.get_categorical_column(variable).codes[rows] < 0]
            conversion = _convert_cell_values(
                variable,
                mined_variable,
                decoder.compute_cell_values(mined_variable),
                is_presence_column=name in vocabulary.encoder.presence_columns,
                is_all_missing=len(rows) == len(table),
            )
            if len(rows) == 0 or conversion is None:
                continue
            output_variable, value_by_item = conversion
            items, probabilities = _predict_column(recommender, matrix, rows, name, monitor)
            distinct_items, inverse = np.unique(items, return_inverse=True)
            dtype = float if output_variable.is_primitive() else object
            distinct_values = np.array([value_by_item[item] for item in distinct_items], dtype)
            _write_cells(result, variable, rows, distinct_values[inverse])
            if output_variable is not variable:
                replaced_variables[name] = output_variable
        else:
            continue
        confidences[name] = np.full(len(table), np.nan)
        confidences[name][rows] = probabilities
    if replaced_variables:
        result.domain = _replace_variables(table.domain, replaced_variables)
    notes = _describe_unimputed_columns(result, dataset)
    return ImputationResult(result, dict(sorted(confidences.items())), notes)


def _replace_variables(domain: Domain, replacements: dict[str, Variable]) -> Domain:
    """Return `domain` with each variable whose name is a key of `replacements` replaced."""
    attributes, class_vars, metas = (
        [replacements.get(variable.name, variable) for variable in variables]
        for variables in (domain.attributes, domain.class_vars, domain.metas)
    )
    return Domain(attributes, class_vars, metas)


def _predict_column(
    recommender: Recommender, matrix: sp.csr_array, rows: np.ndarray, name: str, monitor: Monitor
) -> tuple[np.ndarray, np.ndarray]:
    """Predict the value of the table column `name` in the `rows` of `matrix`.

    Returns:
        For each row, the most probable rank or `NO_ITEM` for “no”, and its probability.
    """
    item_index, predictor = recommender.item_index, recommender.predictor
    rank = item_index.get_column_ranks(name)[0]
    item_batches, probability_batches = [], []
    for start in range(0, len(rows), _BATCH_ROW_COUNT):
        monitor.raise_if_stopped()
        batch = matrix[rows[start : start + _BATCH_ROW_COUNT]]
        batch_rows = np.arange(batch.shape[0])
        predictions = predictor.predict_items(batch, batch_rows, np.full(len(batch_rows), rank))
        if item_index.column_by_item[rank] == NO_COLUMN:
            probabilities = predictions.probabilities
            item_batches.append(np.where(probabilities > 0.5, rank, NO_ITEM))
            probability_batches.append(np.maximum(probabilities, 1 - probabilities))
        else:
            items = predictions.most_probable_values
            probabilities = predictor.predict_items(batch, batch_rows, items).probabilities
            item_batches.append(np.where(items < item_index.n_ranks, items, NO_ITEM))
            probability_batches.append(probabilities)
    return np.concatenate(item_batches), np.concatenate(probability_batches)


def _convert_cell_values(
    variable: Variable,
    mined_variable: Variable,
    value_by_item: dict[int, Any],
    is_presence_column: bool,
    is_all_missing: bool,
) -> tuple[Variable, dict[int, Any]] | None:
    """Convert cell values of `mined_variable` to `variable`, which may have another type.

    Args:
        value_by_item: the cell value of `mined_variable` for each item.
        is_presence_column: whether the column is boolean or a quantity.
        is_all_missing: whether `variable` has no known cell, so that it can be replaced.

    Returns:
        The output variable, extended by any values that `variable` lacks, and its cell value for
        each item. None if `variable` cannot represent the values.
    """
    if variable is mined_variable or variable.is_continuous and mined_variable.is_continuous:
        return variable, value_by_item
    dtype = float if mined_variable.is_primitive() else object
    column = CategoricalColumn.from_variable(
        mined_variable, np.array(list(value_by_item.values()), dtype)
    )
    texts = dict(zip(value_by_item, column.map_values(column.values, "", object), strict=True))
    if variable.is_string:
        return variable, texts
    if variable.is_continuous:
        if is_presence_column:
            return variable, {
                item: float(item != NO_ITEM and get_presence_code(text) != _ABSENT_CODE)
                for item, text in texts.items()
            }
        if all(is_number(text) and "," not in text for text in texts.values() if text):
            return variable, {item: float(text or "nan") for item, text in texts.items()}
        if is_all_missing and mined_variable.is_primitive():
            return mined_variable, value_by_item
        return None

    def get_match_key(text: str) -> int | str:
        normalized = normalize_text(text)
        return get_presence_code(normalized) if is_presence_column else normalized

    keys = {get_match_key(text) for text in variable.values}
    new_values = sorted(
        {text for text in texts.values() if text and get_match_key(text) not in keys}
    )
    if new_values:
        extended_variable = DiscreteVariable(
            variable.name, (*variable.values, *new_values), sparse=variable.sparse
        )
        extended_variable.attributes = dict(variable.attributes)
        variable = extended_variable
    index_by_key = {get_match_key(text): float(index) for index, text in enumerate(variable.values)}
    return variable, {
        item: index_by_key[get_match_key(text)] if text else np.nan for item, text in texts.items()
    }


def _write_cells(table: Table, variable: Variable, rows: np.ndarray, values: np.ndarray) -> None:
    """Write `values` to the `rows` of the column `variable` of `table`, in place."""
    column_index = table.domain.index(variable)
    attribute_count = len(table.domain.attributes)
    if 0 <= column_index < attribute_count and sp.issparse(table.X):
        shape = table.X.shape
        entries = table.X.tocoo()
        is_kept = (entries.col != column_index) | ~np.isin(entries.row, rows)
        kept_cells = sp.csr_matrix(
            (entries.data[is_kept], (entries.row[is_kept], entries.col[is_kept])), shape
        )
        new_cells = sp.csr_matrix((values, (rows, np.full(len(rows), column_index))), shape)
        with table.unlocked_reference():
            table.X = kept_cells + new_cells
        return
    with table.unlocked():
        if column_index < 0:
            table.metas[rows, -1 - column_index] = values
        elif column_index < attribute_count:
            table.X[rows, column_index] = values
        elif table.Y.ndim == 1:
            table.Y[rows] = values
        else:
            table.Y[rows, column_index - attribute_count] = values


def _describe_unimputed_columns(table: Table, dataset: Dataset) -> tuple[str, ...]:
    """Return a note that names the columns of `table` that still have missing cells, if any do."""
    encoder = dataset.vocabulary.encoder
    columns = TableColumns(table)
    variables = table.domain.class_vars if columns.is_sparse else table.domain.variables
    names = [
        variable.name
        for variable in variables
        if variable.name not in (*encoder.presence_columns, *encoder.list_columns)
        and np.isnan(columns.get_values(variable)).any()
    ]
    if not names:
        return ()
    return (f"Not filled, as the summary has no such values: {quote_names(names)}.",)
