"""Construction of sparse basket tables, and conversion of other input types to Orange tables."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, Variable
from Orange.data.pandas_compat import OrangeDataFrame, table_from_frame
from Orange.data.sql.table import SqlTable

from ..core.jit.gc import disable_gc
from ..exceptions import DataError
from .basket_table import BasketTable
from .categorical_column import normalize_text
from .labels import argsort_natural, reserve_unique_name

MAX_ITEM_COUNT = 500_000
"""Each item needs an Orange variable. More items suggest a column of ids or of free text."""
MAX_SQL_ROW_COUNT = 10_000_000
"""Bounds memory use, since a database table is downloaded in full."""

VariableColumn = tuple[Variable, np.ndarray]
"""An Orange variable and its value in each row."""


def create_incidence_matrix(
    row_indices: np.ndarray, item_indices: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Return a boolean matrix of `shape` that is True at each (`row_indices`, `item_indices`) pair.

    Pairs may repeat. A pair with a negative item index is skipped.
    """
    if len(item_indices) and item_indices.min() < 0:
        is_valid = item_indices >= 0
        row_indices = row_indices[is_valid]
        item_indices = item_indices[is_valid]
    coordinates = (
        row_indices.astype(np.int32, copy=False),
        item_indices.astype(np.int32, copy=False),
    )
    return sp.coo_array((np.ones(len(item_indices), bool), coordinates), shape=shape).tocsr()


def create_basket_table(
    matrix: sp.csr_array,
    labels: Sequence[str],
    metas: Sequence[VariableColumn] = (),
    targets: Sequence[VariableColumn] = (),
    compute_value: Callable[[int], Any] | None = None,
    item_attributes: Mapping[str, Mapping[str, str]] | None = None,
) -> BasketTable:
    """Return a sparse table with a 0/1 attribute for each item, in natural order of the labels.

    Args:
        matrix: the incidence matrix, of shape (n_baskets, len(labels)).
        labels: the label of each column of `matrix`.
        metas: the meta columns. One whose name is already in use gets a numeric suffix.
        targets: the class columns, renamed in the same way.
        compute_value: maps an index into `labels` to the `compute_value` of that item's variable.
        item_attributes: by label, the variable attributes that record an item's source column.
    """
    if len(labels) > MAX_ITEM_COUNT:
        raise DataError(
            f"There are {len(labels):,} different items; the limit is {MAX_ITEM_COUNT:,}. "
            "Check that the items are not taken from a column of ids or of free text."
        )
    order = argsort_natural(labels)
    indices = np.argsort(order).astype(np.int32)[matrix.indices]
    x = sp.csr_matrix((np.ones(matrix.nnz), indices, matrix.indptr.copy()), shape=matrix.shape)
    x.sort_indices()
    with disable_gc():
        item_variables = [
            ContinuousVariable(labels[item], 0, compute_value and compute_value(item), sparse=True)
            for item in order
        ]
    if item_attributes:
        for variable in item_variables:
            variable.attributes.update(item_attributes.get(variable.name, {}))
    used_names = set(labels)

    def stack_columns(
        columns: Sequence[VariableColumn], dtype: type
    ) -> tuple[list[Variable], np.ndarray]:
        """Return the variables of `columns` with unique names, and their values as a 2D array."""
        variables = []
        array: np.ndarray = np.empty((matrix.shape[0], len(columns)), dtype)
        for index, (variable, values) in enumerate(columns):
            name = reserve_unique_name(variable.name, used_names)
            variables.append(variable if name == variable.name else variable.renamed(name))
            array[:, index] = values
        return variables, array

    class_variables, class_values = stack_columns(targets, float)
    meta_variables, meta_values = stack_columns(metas, object)
    domain = Domain(item_variables, class_variables, meta_variables)
    return BasketTable.from_numpy(domain, x, class_values, meta_values)


def _normalize_series_dtype(series: pd.Series) -> pd.Series:
    """Return `series` with a datetime, float or category dtype. Collections become JSON lists."""
    if series.dtype.kind == "M":
        return series
    if pd.api.types.is_numeric_dtype(series):
        return pd.Series(series.to_numpy(float, na_value=np.nan))

    def format_cell(cell: Any) -> str:
        if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
            return json.dumps(sorted(map(str, cell)), ensure_ascii=False)
        return str(cell)

    return series.astype(object).map(format_cell, na_action="ignore").astype("category")


def _convert_data_frame(frame: pd.DataFrame) -> Table:
    """Return `frame` as a Table. If all its columns are sparse, return a basket table."""
    if isinstance(frame, OrangeDataFrame):
        return table_from_frame(frame)
    used_names: set[str] = set()
    names = [reserve_unique_name(str(name), used_names) for name in frame.columns]
    if names and all(getattr(dtype, "fill_value", None) == 0 for dtype in frame.dtypes):
        return create_basket_table(sp.csr_array(frame.sparse.to_coo()) > 0, names)
    columns = (
        _normalize_series_dtype(column) for _, column in frame.reset_index(drop=True).items()
    )
    columns_by_name = dict(zip(names, columns, strict=True))
    categoricals = {
        name: column.cat for name, column in columns_by_name.items() if column.dtype == "category"
    }
    # Orange 3.41 would parse categories such as 13,50 as dates, so pass only their codes.
    codes_by_name = {
        name: categorical.codes.where(categorical.codes >= 0).astype(float)
        for name, categorical in categoricals.items()
    }
    table = table_from_frame(pd.DataFrame(columns_by_name | codes_by_name))
    variables = [
        DiscreteVariable(variable.name, categoricals[variable.name].categories.tolist())
        if variable.name in categoricals
        else variable
        for variable in table.domain.attributes
    ]
    return Table.from_numpy(Domain(variables), table.X)


def _convert_basket_list(baskets: Iterable[Iterable[Any]]) -> Table:
    """Return a basket table with a row for each of `baskets`. Skip None, NaN and blank items."""
    index_by_label: dict[str, int] = {}
    item_indices: list[int] = []
    basket_sizes = []
    for basket in baskets:
        if isinstance(basket, str | bytes) or not isinstance(basket, Iterable):
            raise DataError(
                f"Each basket must be a list of items, but one is {basket!r:.40}. "
                "Write [['tea', 'milk'], ['tea']]."
            )
        labels = [normalize_text(str(item)) for item in basket if item is not None and item == item]
        labels = list(filter(None, labels))
        item_indices.extend(
            [index_by_label.setdefault(label, len(index_by_label)) for label in labels]
        )
        basket_sizes.append(len(labels))
    row_indices = np.repeat(np.arange(len(basket_sizes)), basket_sizes)
    matrix = create_incidence_matrix(
        row_indices, np.array(item_indices, np.int32), (len(basket_sizes), len(index_by_label))
    )
    return create_basket_table(matrix, list(index_by_label))


def as_table(data: Any) -> Table:
    """Convert `data` to an in-memory Table.

    `data` may be a Table, an SqlTable, a DataFrame, a 0/1 or sparse matrix, or a list of baskets.
    """
    if isinstance(data, SqlTable):
        if len(data) > MAX_SQL_ROW_COUNT:
            raise DataError(
                f"The database table has more than {MAX_SQL_ROW_COUNT:,} rows. Filter or sample it."
            )
        data = data.copy()
        data.download_data()
        return Table.from_numpy(data.domain, data.X, data.Y, data.metas)
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return _convert_data_frame(data)
    is_dense_matrix = isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf"
    if sp.issparse(data) or (is_dense_matrix and np.isin(data, (0, 1)).all()):
        return create_basket_table(sp.csr_array(data > 0), list(map(str, range(data.shape[1]))))
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise DataError(
            f"The data must be a Table, a DataFrame or a list of baskets, got {data!r:.40}. "
            "For a file, use read_baskets."
        )
    return _convert_basket_list(data)
