"""The columns of a Table by name, whether it is sparse or dense."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable

from ..core.monitor import Monitor
from ..exceptions import DataError
from .categorical_column import CategoricalColumn
from .detection.lexicon import get_presence_code, is_false_token, is_true_token
from .numeric_parsing import is_integer_valued, parse_numbers

FROM_SUMMARY_ATTRIBUTE = "from-summary"
"""The variable attribute that marks a column added by a summary. Orange's files keep it."""
MAX_TOTAL_WEIGHT = 20_000_000
"""Of all rows together."""


def get_row_weights(table: Table) -> np.ndarray:
    """For each row, how many rows it counts as: its weight, or 1."""
    if not table.has_weights():
        return np.ones(len(table), np.int64)
    weights = table.W.ravel()
    if not is_integer_valued(weights) or (weights < 0).any():
        raise DataError(
            "Row weights must be whole numbers from 0 up, since a weight counts as that many "
            "rows. Round the weights, or remove them."
        )
    if len(table) and not 0 < weights.sum() <= max(MAX_TOTAL_WEIGHT, len(table)):
        raise DataError(
            f"The row weights add up to {weights.sum():,.0f}, but must add up to between 1 and "
            f"{MAX_TOTAL_WEIGHT:,}, since a weight counts as that many rows. Scale or remove them."
        )
    return weights.astype(np.int64)


def is_presence_variable(variable: Variable) -> bool:
    """Whether the stored number is above zero exactly when the item is there."""
    if variable.is_discrete:
        values = variable.values
        return len(values) == 2 and is_false_token(values[0]) and is_true_token(values[1])
    return not variable.is_time


class TableColumns:
    """Orange's own look-up indexes every variable and scans a sparse matrix for each column."""

    def __init__(self, table: Table, monitor: Monitor | None = None) -> None:
        self._monitor = monitor or Monitor()
        self.table = table
        self.domain = table.domain
        self.is_sparse = sp.issparse(table.X)
        self.attribute_names = [variable.name for variable in self.domain.attributes]
        self._cells: dict[str, CategoricalColumn] = {}

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        return self.domain.variables + self.domain.metas

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {variable.name: position for position, variable in enumerate(self.variables)}

    @cached_property
    def _parts(self) -> list[np.ndarray | sp.csc_matrix]:
        parts = self.table.X, self.table.Y, self.table.metas
        return [
            part.tocsc() if sp.issparse(part) else part[:, None] if part.ndim == 1 else part
            for part in parts
        ]

    def get_variable(self, name: str) -> Variable | None:
        return self.variables[self._positions[name]] if name in self._positions else None

    def get_values(self, variable: Variable) -> np.ndarray:
        self._monitor.raise_if_stopped()  # all long work goes column by column
        position = self._positions[variable.name]
        for part in self._parts:
            if position < part.shape[1]:
                break
            position -= part.shape[1]
        column: Any = part[:, position]
        if not isinstance(column, np.ndarray):
            column = column.toarray().ravel()
        return column.astype(float, copy=False) if variable.is_primitive() else column

    def get_numeric_values(self, variable: Variable) -> np.ndarray:
        """The column as numbers, even if Orange took its few values for categories."""
        if variable.is_continuous:
            return self.get_values(variable)
        return parse_numbers(self.get_categorical_column(variable))

    def get_presence_codes(self, variable: Variable) -> np.ndarray:
        """For each row of a yes/no or quantity column, its `mark_code`."""
        if variable.is_primitive() and is_presence_variable(variable):
            column = self.get_values(variable)
            return np.where(np.isnan(column), -1, column <= 0)
        cells = self.get_categorical_column(variable)
        return cells.map_values(map(get_presence_code, cells.values), -1, int)

    def get_categorical_column(self, variable: Variable) -> CategoricalColumn:
        if variable.name not in self._cells:
            self._cells[variable.name] = CategoricalColumn.from_variable(
                variable, self.get_values(variable)
            )
        return self._cells[variable.name]

    def get_categorical_columns(self) -> list[CategoricalColumn]:
        return [self.get_categorical_column(variable) for variable in self.variables]

    def compute_presence_matrix(self) -> sp.csr_array:
        """Where a sparse table's attributes are above zero."""
        stored = self.table.X.tocsr()
        indices = stored.indices.astype(np.int32), stored.indptr.astype(np.int32)
        above = stored.data > 0
        matrix = sp.csr_array((above, *indices), shape=stored.shape)
        if not above.all():
            matrix.eliminate_zeros()
        matrix.sum_duplicates()
        return matrix
