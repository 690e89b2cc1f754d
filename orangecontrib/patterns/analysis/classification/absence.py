"""The code length of what a row lacks. A code table encodes only the items that it contains."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ...data.dataset import Dataset
from ...preprocessing import EncodedData, ItemEncoder
from ...preprocessing.adapters import create_incidence_matrix
from ...utils.pickle_registry import Storable

_PSEUDO_ROW_COUNT = 2
"""Each class is smoothed with this many rows that have the frequencies of all classes together."""


@dataclass(frozen=True, eq=False)
class AbsenceModel(Storable):
    """For each class, the code lengths of the absent items of a row.

    An *optional column* is a yes/no column or a basket item: some training rows have an item of
    it, and others have none. In a categorical column, the present value implies the absent ones.
    """

    column_by_item: np.ndarray
    """For each item of the encoder, its optional column, or -1."""
    absent_column_bits: np.ndarray
    """Optional columns by classes: the code length of a row's having no item of the column."""
    is_empty_bits: np.ndarray
    """Shape (2, classes): the code length of having an item of some optional column, or of none."""
    log_mean_lengths: np.ndarray
    """For each class, log2 of its mean row length."""

    @classmethod
    def fit(
        cls, encoder: ItemEncoder, matrix: sp.csr_array, classes: np.ndarray, n_classes: int
    ) -> Self | None:
        """Fit the rows `matrix` with `classes`. Return None if no column is optional."""
        dataset = Dataset.from_matrix(encoder, matrix)
        groups = dataset.exclusive_groups
        is_optional = groups.unassigned_row_counts[groups.column_by_item] > 0
        if not is_optional.any():
            return None
        column_by_item = np.full(matrix.shape[1], -1)
        column_by_item[dataset.vocabulary.encoder_indices[is_optional]] = np.unique(
            groups.column_by_item[is_optional], return_inverse=True
        )[1]
        n_rows = len(classes)
        class_indicators = create_incidence_matrix(np.arange(n_rows), classes, (n_rows, n_classes))
        class_indicators = class_indicators.astype(float)
        class_sizes = class_indicators.sum(axis=0)

        def estimate_means(sums: np.ndarray) -> np.ndarray:
            """Return smoothed means per row for `sums`, whose last axis is the class."""
            pooled_means = sums.sum(axis=-1, keepdims=True) / n_rows
            return (sums + _PSEUDO_ROW_COUNT * pooled_means) / (class_sizes + _PSEUDO_ROW_COUNT)

        has_column = _find_present_columns(matrix, column_by_item)
        absent_counts = class_sizes - (has_column.T @ class_indicators).toarray()
        empty_counts = (np.diff(has_column.indptr) == 0) @ class_indicators
        is_empty_bits = np.zeros((2, n_classes))
        if empty_counts.any():
            is_empty_bits = -np.log2(
                estimate_means(np.array([class_sizes - empty_counts, empty_counts]))
            )
        return cls(
            column_by_item,
            -np.log2(estimate_means(absent_counts)),
            is_empty_bits,
            np.log2(estimate_means(np.diff(matrix.indptr) @ class_indicators)),
        )

    def compute_class_bits(
        self,
        matrix: sp.csr_array,
        is_known_item: np.ndarray,
        singleton_weight: float,
        is_missing: sp.csr_array | None = None,
    ) -> np.ndarray:
        """Return the term to add to `ClassCodeTable.compute_row_bits`, as rows by classes.

        It completes the cover with a flag for a row of only “no” values. It converts the singleton
        code, in which an item has its share of all occurrences, to the item's frequency among the
        rows, and adds the absent columns. The result of that is the naive Bayes code.

        Args:
            is_missing: rows by items; true if the item's cell is missing, which is not a “no”.
        """
        has_column = _find_present_columns(matrix, self.column_by_item)
        is_not_absent = has_column
        if is_missing is not None:
            is_not_absent = _find_present_columns(matrix + is_missing, self.column_by_item)
        singleton_bits = (
            self.absent_column_bits.sum(axis=0)
            - is_not_absent @ self.absent_column_bits
            - np.outer(matrix @ is_known_item.astype(int), self.log_mean_lengths)
        )
        is_nonempty = np.diff(has_column.indptr) > 0
        is_empty = np.diff(is_not_absent.indptr) == 0
        cover_bits = np.column_stack([is_nonempty, is_empty]) @ self.is_empty_bits
        return (1 - singleton_weight) * cover_bits + singleton_weight * singleton_bits


def _find_present_columns(matrix: sp.csr_array, column_by_item: np.ndarray) -> sp.csr_array:
    """Return rows by optional columns: whether the row of `matrix` has an item of the column."""
    items = np.flatnonzero(column_by_item >= 0)
    shape = len(column_by_item), column_by_item.max() + 1
    return matrix @ create_incidence_matrix(items, column_by_item[items], shape)


def find_missing_cells(encoder: ItemEncoder, data: Table, encoded: EncodedData) -> sp.csr_array:
    """Return rows by items: whether `data`, whose rows are `encoded`, lacks the item's cell.

    A dense table can lack a whole column. In baskets, an item without a column is absent instead.
    """
    rows_by_column = dict(encoded.missing_rows)
    names = encoder.get_encoded_columns()
    if not sp.issparse(data.X) and any(name in data.domain for name in names):
        rows_by_column |= {
            name: np.arange(len(data))
            for name in encoder.presence_columns
            if name not in data.domain
        }
    index_by_label = {label: index for index, label in enumerate(encoder.labels)}
    column_items = encoder.get_column_items()
    row_chunks, item_chunks = [np.empty(0, int)], [np.empty(0, int)]
    for name, rows in rows_by_column.items():
        for label in index_by_label.keys() & column_items.get(name, (name,)):
            row_chunks.append(rows)
            item_chunks.append(np.full(len(rows), index_by_label[label]))
    return create_incidence_matrix(
        np.concatenate(row_chunks), np.concatenate(item_chunks), encoded.matrix.shape
    )
