"""A sparse Orange table of baskets that stores item revenue and supports Save Data and Group By."""

from abc import ABCMeta
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, Table, Variable
from Orange.data.aggregate import OrangeTableGroupBy
from Orange.preprocess.discretize import Discretizer
from Orange.preprocess.transformation import Transformation
from Orange.util import dummy_callback

from ..utils.pickle_registry import Storable
from .basket_writers import WRITERS_BY_EXTENSION
from .table_columns import TableColumns

REVENUE_ATTRIBUTE = "revenue-of"
"""The variable attribute that identifies the revenue column, even after it is renamed."""
_MAX_DENSE_BATCH_CELLS = 10_000_000
"""The maximum cell count of a dense batch in Group By: trades memory for fewer batches."""


@dataclass(frozen=True, eq=False)
class _ItemRevenue:
    """The revenue of each item in each basket, shared by all tables derived from one table.

    `matrix` has shape (len(row_ids), len(labels)). `row_ids` are Orange's row ids, ascending.
    """

    row_ids: np.ndarray
    matrix: sp.csr_array
    labels: Sequence[str]

    @cached_property
    def label_to_index(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels)}

    def select_rows(self, table: Table) -> sp.csr_array | None:
        """Return the rows of `matrix` that have the ids of `table`, or None if an id is unknown."""
        if np.array_equal(self.row_ids, table.ids):
            return self.matrix
        row_indices = np.searchsorted(self.row_ids, table.ids).clip(max=len(self.row_ids) - 1)
        return self.matrix[row_indices] if (self.row_ids[row_indices] == table.ids).all() else None

    def rename_items(self, source_domain: Domain, domain: Domain) -> "_ItemRevenue":
        """Return the revenue under the labels of `domain`, derived from `source_domain`."""
        source_names = {}
        for variable in (*domain.variables, *domain.metas):
            source = variable
            while isinstance(source.compute_value, Transformation) and source not in source_domain:
                source = source.compute_value.variable
            if source.name != variable.name and source in source_domain:
                source_names[variable.name] = source.name
        indices = {
            label: self.label_to_index[source_name]
            for label in dict.fromkeys([*self.labels, *source_names] if source_names else ())
            if (source_name := source_names.get(label, label)) in self.label_to_index
        }
        if not source_names or indices == self.label_to_index:
            return self
        return _ItemRevenue(self.row_ids, self.matrix[:, list(indices.values())], list(indices))


class _TableAttributes(dict):
    """A table's `attributes`, which also reference its item revenue. A copy is a plain dict.

    A widget that rebuilds a table with `from_numpy`, as Edit Domain does to unlink a variable,
    passes on only this object. An entry would appear in Data Info and in saved files.
    """

    item_revenue: _ItemRevenue | None = None

    def __reduce__(self) -> tuple:
        return dict, (dict(self),)


class _TableEquivalentMeta(ABCMeta):
    """Makes a class compare equal to `Table`, without affecting `isinstance` and `issubclass`.

    Concatenate refuses its inputs unless the set of their types has one element, and Merge Data
    and other widgets turn a basket table into a plain one.
    """

    def __eq__(cls, other: object) -> bool:
        return other is Table or isinstance(other, _TableEquivalentMeta)

    def __hash__(cls) -> int:
        return hash(Table)

    # `ABCMeta` caches these two by class equality.
    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class BasketTable(Storable, Table, metaclass=_TableEquivalentMeta):
    """A table with a row per basket and a sparse 0/1 attribute per item.

    Orange preserves a table's class when it selects, samples or adds columns, so derived tables
    keep the item revenue and the overrides below.
    """

    attributes: dict[str, Any]

    @property
    def _item_revenue(self) -> _ItemRevenue | None:
        return getattr(self.attributes, "item_revenue", None)

    @_item_revenue.setter
    def _item_revenue(self, item_revenue: _ItemRevenue | None) -> None:
        self.attributes = _TableAttributes(self.attributes)  # the old object may be shared
        self.attributes.item_revenue = item_revenue

    def set_item_revenue(self, matrix: sp.csr_array, labels: Sequence[str]) -> None:
        """Store `matrix`, of shape (n_rows, len(`labels`)), as the item revenue.

        The table's ids must be distinct.
        """
        if (np.diff(self.ids) < 0).any():
            matrix = matrix[np.argsort(self.ids)]
        self._item_revenue = _ItemRevenue(np.sort(self.ids), matrix, labels)

    @classmethod
    def from_table(cls, domain: Domain, source: Table, row_indices: Any = ...) -> Table:
        """Return the `row_indices` of `source` in `domain`. A renamed item keeps its revenue.

        Discretized attributes with a class form a plain `Table`, which is the only type that Naive
        Bayes predicts without a Python loop over all cells.
        """
        is_discretized = bool(domain.attributes) and all(
            isinstance(variable.compute_value, Discretizer) for variable in domain.attributes
        )
        if is_discretized and domain.class_vars:
            return Table.from_table(domain, source, row_indices)
        result = propagate_item_revenue(source, super().from_table(domain, source, row_indices))
        if domain is not source.domain and isinstance(source, BasketTable):
            if len(domain.attributes) == len(domain) == 1 and sp.issparse(result.X):
                # This is how a `Transformation` reads its column, and many fail on a sparse one.
                with result.unlocked_reference():
                    result.X = result.X.toarray()
            _set_unknown_items_absent(result, source.domain)
            if item_revenue := result._item_revenue:
                result._item_revenue = item_revenue.rename_items(source.domain, domain)
        return result

    @classmethod
    def from_table_rows(cls, source: Table, row_indices: Any) -> Self:
        return propagate_item_revenue(source, super().from_table_rows(source, row_indices))

    @classmethod
    def concatenate(cls, tables: Sequence[Table], axis: int = 0, **options: Any) -> Table:
        """Concatenate `tables`, keeping the item revenue if all have it and no row id repeats."""
        result = super().concatenate(tables, axis, **options)
        if axis == 0 and len(tables) > 1 and len(np.unique(result.ids)) == len(result):
            matrices = [
                get_item_revenue(table, [variable.name for variable in table.domain.attributes])
                for table in tables
            ]
            if all(matrix is not None for matrix in matrices):
                labels = [variable.name for variable in result.domain.attributes]
                result.set_item_revenue(sp.vstack(matrices, format="csr"), labels)
        return result

    def __getstate__(self) -> dict[str, Any]:
        """Return the state with the item revenue of this table's rows only.

        The item revenue is omitted if the revenue column has been removed.
        """
        state = super().__getstate__()
        state["_lines"] = None  # this key is part of the pickle format
        if selection := _select_item_revenue(self):
            matrix, item_revenue = selection
            state["_lines"] = matrix, item_revenue.labels
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored_revenue = state.pop("_lines", None)
        super().__setstate__(state)
        if stored_revenue:
            matrix, labels = stored_revenue
            self.set_item_revenue(matrix, labels)

    def save(self, filename: str) -> None:
        """Write the table to `filename`, using the basket writers for sparse CSV and xlsx."""
        writer = WRITERS_BY_EXTENSION.get(Path(filename).suffix.lower())
        if writer and self.is_sparse():
            writer.write_file(filename, self)
        else:
            super().save(filename)

    def groupby(self, columns: list[Variable]) -> Any:
        return _SparseGroupBy(self, columns) if self.is_sparse() else super().groupby(columns)


def _set_unknown_items_absent(table: Table, source_domain: Domain) -> None:
    """Set the items of `table` that `source_domain` lacks to 0, in place of Orange's NaN.

    A basket file has a variable only for the items that occur in it, so the others are absent.
    """
    is_unknown = np.array(
        [
            variable.sparse and variable.compute_value is None and variable not in source_domain
            for variable in table.domain.attributes
        ],
        bool,
    )
    if is_unknown.any():
        matrix = sp.csr_matrix(table.X, copy=True)
        matrix.data[is_unknown[matrix.indices]] = 0
        matrix.eliminate_zeros()
        with table.unlocked_reference():
            table.X = matrix if sp.issparse(table.X) else matrix.toarray()


def propagate_item_revenue(source: Table, result: Any) -> Any:
    """Share the item revenue of `source` with `result`, and return `result`.

    The rows of `result` must come from `source` and keep their ids.
    """
    if isinstance(result, BasketTable) and isinstance(source, BasketTable):
        result._item_revenue = source._item_revenue
    return result


def find_revenue_variable(table: Table) -> Variable | None:
    """Return the meta or class variable of `table` with each basket's revenue, or None."""
    variables = table.domain.metas + table.domain.class_vars
    return next(
        (variable for variable in variables if REVENUE_ATTRIBUTE in variable.attributes), None
    )


def _select_item_revenue(table: Table) -> tuple[sp.csr_array, _ItemRevenue] | None:
    """Return the revenue matrix for the rows of `table` and its source, or None if unavailable."""
    item_revenue = (
        table._item_revenue
        if isinstance(table, BasketTable) and find_revenue_variable(table)
        else None
    )
    matrix = item_revenue.select_rows(table) if item_revenue else None
    return None if item_revenue is None or matrix is None else (matrix, item_revenue)


def get_item_revenue(table: Table, labels: Sequence[str]) -> sp.csr_array | None:
    """Return the revenue matrix of shape (len(`table`), len(`labels`)).

    Returns None if `table` has no item revenue for any label. The column of an unknown one is zero.
    """
    if (selection := _select_item_revenue(table)) is None:
        return None
    matrix, item_revenue = selection
    index_pairs = [
        (item_revenue.label_to_index[label], index)
        for index, label in enumerate(labels)
        if label in item_revenue.label_to_index
    ]
    if not index_pairs:
        return None
    coordinates = tuple(np.array(index_pairs, np.int32).reshape(-1, 2).T)
    return matrix @ sp.csr_array(
        (np.ones(len(index_pairs)), coordinates), (matrix.shape[1], len(labels))
    )


class _SparseGroupBy:
    """Adapts `OrangeTableGroupBy`, which needs dense data, by densifying columns in batches."""

    def __init__(self, table: Table, key_variables: list[Variable]) -> None:
        self.table = table
        self.key_variables = tuple(key_variables)
        self._columns = TableColumns(table)

    def _create_dense_table(self, variables: Iterable[Variable]) -> Table:
        """Return a dense table with the key variables and `variables`."""
        variables = list(dict.fromkeys([*self.key_variables, *variables]))
        primitive_variables = [variable for variable in variables if variable.is_primitive()]
        string_variables = [variable for variable in variables if not variable.is_primitive()]
        return Table.from_numpy(
            Domain(primitive_variables, metas=string_variables),
            self._stack_columns(primitive_variables, float),
            metas=self._stack_columns(string_variables, object),
        )

    def _stack_columns(self, variables: list[Variable], dtype: type) -> np.ndarray:
        """Return the values of `variables` as an array of shape (n_rows, len(`variables`))."""
        columns = [self._columns.get_values(variable) for variable in variables]
        return np.array(columns, dtype).reshape(-1, len(self.table)).T

    def aggregate(
        self, aggregations: dict[Variable, list], callback: Callable = dummy_callback
    ) -> Table:
        """Return a row per group with `aggregations` applied, reporting progress to `callback`."""
        variables = [variable for variable, functions in aggregations.items() if functions]
        batch_size = max(1, _MAX_DENSE_BATCH_CELLS // len(self.table))
        results: list[Table] = []
        for start in range(0, max(1, len(variables)), batch_size):
            batch = {
                variable: aggregations[variable] for variable in variables[start:][:batch_size]
            }
            result = OrangeTableGroupBy(
                self._create_dense_table(batch), list(self.key_variables)
            ).aggregate(batch)
            if results:  # only the first batch keeps the key columns
                metas = result.domain.metas[: -len(self.key_variables)]
                result = result.transform(Domain(result.domain.attributes, metas=metas))
            results.append(result)
            callback(min(1, (start + batch_size) / max(1, len(variables))))
        return Table.concatenate(results, axis=1)
