"""The inverse of item encoding: from items to cells in the columns of the mined table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, StringVariable, Table, Variable

from ..preprocessing.adapters import create_basket_table
from ..preprocessing.list_columns import split_list_columns
from ..preprocessing.table_columns import TableColumns
from .dataset import Dataset

NO_ITEM = -1


class ItemDecoder:
    """Converts items to cell values of a data set's table, which must not be None.

    An item's cell value is taken from the mined rows that contain the item, so the original
    spelling is restored.
    """

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.table is not None
        self.dataset = dataset
        self.table = dataset.table
        self.encoder = dataset.vocabulary.encoder
        self.table_columns = TableColumns(dataset.table)

    @cached_property
    def _mined_csc_matrix(self) -> sp.csc_array:
        return self.dataset.matrix.tocsc()

    def get_column_ranks(self, name: str) -> list[int]:
        """Return the ranks of the items of the column `name`, including its missing-value item."""
        encoder = self.encoder
        ranks = self.dataset.vocabulary.rank_by_label
        is_encoded = (
            name in encoder.presence_columns
            or name in encoder.categorical_columns
            or name in encoder.binned_columns
        )
        labels = encoder.get_column_items().get(name, (name,)) if is_encoded else (name,)
        return [ranks[label] for label in labels if label in ranks]

    def compute_cell_values(self, variable: Variable) -> dict[int, Any]:
        """Return a representative cell value for each rank of the mined column `variable`.

        The key `NO_ITEM` has the value for a row that contains none of the column's items.
        """
        values = self.table_columns.get_values(variable)[self.dataset.table_row_indices]
        bin_medians = self.encoder.get_bin_medians()
        labels = self.dataset.vocabulary.labels
        has_no_item = np.ones(len(values), bool)
        value_by_item = {}
        for rank in self.get_column_ranks(variable.name):
            rows = _get_tidlist(self._mined_csc_matrix, rank)
            has_no_item[rows] = False
            value_by_item[rank] = bin_medians.get(labels[rank], _select_median(values[rows]))
        no_item_value = _select_median(values[has_no_item]) if has_no_item.any() else np.nan
        return value_by_item | {NO_ITEM: no_item_value}

    def decode_matrix(self, matrix: sp.csr_array) -> Table:
        """Return `matrix`, of shape (rows, ranks), as a table with the mined table's columns.

        Constant columns keep their value. Other columns that produce no items are left missing.
        """
        domain = self.table.domain
        is_sparse = self.table_columns.is_sparse
        if list_columns := self.encoder.list_columns:
            if is_sparse or not all(separator for separator, _ in list_columns.values()):
                # The items cannot be written back to their source columns.
                return create_basket_table(matrix, self.dataset.vocabulary.labels)
            attributes, class_vars, metas = (
                [variable for variable in variables if variable.name not in list_columns]
                for variables in (domain.attributes, domain.class_vars, domain.metas)
            )
            metas += [StringVariable(name) for name in list_columns]
            domain = Domain(attributes, class_vars, metas)
        csc_matrix = matrix.tocsc()
        if is_sparse:
            x = self._decode_sparse_attributes(csc_matrix)
        else:
            x = self._decode_columns(domain.attributes, csc_matrix, float)
        table_type = type(self.table) if is_sparse else Table
        return table_type.from_numpy(
            domain,
            x,
            self._decode_columns(domain.class_vars, csc_matrix, float),
            self._decode_columns(domain.metas, csc_matrix, object),
        )

    def _decode_sparse_attributes(self, matrix: sp.csc_array) -> sp.csr_matrix:
        """Return the attributes of a sparse table for `matrix`, of shape (rows, ranks).

        An attribute that is itself an item is copied from `matrix`, so it stays sparse.
        """
        ranks = self.dataset.vocabulary.rank_by_label
        names = self.table_columns.attribute_names
        attributes = self.table.domain.attributes
        decoded_names = {*self.encoder.get_encoded_columns(), *self.encoder.ignored_columns}
        copied_indices = [
            index for index, name in enumerate(names) if name not in decoded_names and name in ranks
        ]
        decoded_indices = [index for index, name in enumerate(names) if name in decoded_names]
        copied = matrix[:, np.array([ranks[names[index]] for index in copied_indices], int)]
        decoded = self._decode_columns(
            [attributes[index] for index in decoded_indices], matrix, float
        )
        entries = sp.hstack((copied, sp.csc_array(decoded)), "coo", float)
        coordinates = entries.row, np.array(copied_indices + decoded_indices)[entries.col]
        return sp.csr_matrix((entries.data, coordinates), shape=(matrix.shape[0], len(names)))

    def _decode_columns(
        self, variables: Sequence[Variable], matrix: sp.csc_array, dtype: type
    ) -> np.ndarray:
        """Return the cells of `variables` for `matrix`, with shape (rows, variables)."""
        columns = [self._decode_column(variable, matrix) for variable in variables]
        return np.array(columns, dtype).reshape(-1, matrix.shape[0]).T.copy()

    def _decode_column(self, variable: Variable, matrix: sp.csc_array) -> np.ndarray:
        """Return the cell of `variable` for each row of `matrix`."""
        name = variable.name
        n_rows = matrix.shape[0]
        dtype = float if variable.is_primitive() else object
        if name in self.encoder.list_columns:
            return self._decode_list_column(name, matrix)
        if name in (self.encoder.constant_columns or {}):
            return np.full(n_rows, self.table_columns.get_values(variable)[0], dtype)
        if name in self.encoder.ignored_columns or not (ranks := self.get_column_ranks(name)):
            return np.full(n_rows, variable.Unknown, dtype)
        value_by_item = self.compute_cell_values(variable)
        values = np.full(n_rows, value_by_item[NO_ITEM], dtype)
        for rank in ranks:
            values[_get_tidlist(matrix, rank)] = value_by_item[rank]
        return values

    def _decode_list_column(self, name: str, matrix: sp.csc_array) -> np.ndarray:
        """Return each row's items of the list column `name` in `matrix`, as delimited text."""
        separator, label_by_text = self.encoder.list_columns[name]
        ranks = self.dataset.vocabulary.rank_by_label
        column = self.table_columns.get_categorical_column(self.table_columns.get_variable(name))
        texts = split_list_columns([column], separator)[1]
        texts = sorted(text for text in texts if label_by_text.get(text, text) in ranks)
        column_ranks = [ranks[label_by_text.get(text, text)] for text in texts]
        submatrix = matrix[:, column_ranks].tocsr().sorted_indices()
        quoted_texts = np.array(
            [f'"{text}"' if separator in text else text for text in texts], object
        )
        texts_by_row = np.split(quoted_texts[submatrix.indices], submatrix.indptr[1:-1])
        return np.array(list(map(separator.join, texts_by_row)), object)


def _get_tidlist(matrix: sp.csc_array, rank: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[rank] : matrix.indptr[rank + 1]]


def _select_median(values: np.ndarray) -> Any:
    """Return the lower median of `values`, with NaN sorted last; for objects, the first value."""
    return np.sort(values)[(len(values) - 1) // 2] if values.dtype != object else values[0]
