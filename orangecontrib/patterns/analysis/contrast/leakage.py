"""Detection and removal of the items that leak the group of a row."""

from collections.abc import Collection

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ...preprocessing import ItemEncoder
from ...preprocessing.domain import get_target_labels

_MAX_RELATIVE_ERROR = 0.01
"""A column leaks if it makes at most this fraction of the errors of the majority predictor."""
_MIN_RELATIVE_ITEM_SUPPORT = 0.98
"""Relative to the smaller of two groups. A rarer item cannot leak, so it is not tested."""
_MIN_ROWS_PER_VALUE = 5
"""With fewer rows for each of its values, a column can separate the groups by overfitting."""


def get_column_labels(encoder: ItemEncoder, table: Table, names: Collection[str]) -> set[str]:
    """Return the labels of all items that encode the columns `names` of `table`."""
    labels_by_column = encoder.get_column_items()
    targets_and_metas = table.domain.class_vars + table.domain.metas
    return {
        *names,
        *get_target_labels([variable for variable in targets_and_metas if variable.name in names]),
        *(label for name in names for label in labels_by_column.get(name, ())),
    }


def mask_items(encoder: ItemEncoder, matrix: sp.csr_array, labels: set[str]) -> sp.csr_array:
    """Return a copy of `matrix`, of the same shape, without the entries of the items `labels`."""
    is_retained = np.array([label not in labels for label in encoder.labels], bool)
    masked_matrix = matrix.copy()
    masked_matrix.data = is_retained[masked_matrix.indices]
    masked_matrix.eliminate_zeros()
    return masked_matrix


def find_leaking_columns(
    encoder: ItemEncoder, matrix: sp.csr_array, group_codes: np.ndarray, weights: np.ndarray
) -> list[str]:
    """Return the names of the columns that alone predict the group almost without error.

    Each value of a column predicts its majority group. With two groups, a frequent item that
    belongs to no column is tested as a column of its own.

    Args:
        encoder: provides the item labels and the items of each column.
        matrix: rows by the items of `encoder`.
        group_codes: the group index of each row.
        weights: the weight of each row.
    """
    group_weights = sp.csr_array((weights, (np.arange(len(group_codes)), group_codes)))
    item_group_counts = (matrix.T @ group_weights).tocsr()
    group_sizes = group_weights.sum(axis=0)
    n_rows = group_sizes.sum()

    labels_by_column = dict(encoder.get_column_items())
    if len(group_sizes) == 2:
        column_labels = {label for labels in labels_by_column.values() for label in labels}
        min_support = _MIN_RELATIVE_ITEM_SUPPORT * group_sizes.min()
        for item in np.flatnonzero(item_group_counts.sum(axis=1) >= min_support):
            if (label := encoder.labels[item]) not in column_labels:
                labels_by_column[label] = (label,)

    item_by_label = {label: item for item, label in enumerate(encoder.labels)}
    max_error_count = _MAX_RELATIVE_ERROR * (n_rows - group_sizes.max())
    leaking_columns = []
    for name, labels in labels_by_column.items():
        if _MIN_ROWS_PER_VALUE * (len(labels) + 1) <= n_rows:
            items = [item_by_label[label] for label in labels if label in item_by_label]
            value_group_counts = item_group_counts[items].toarray()
            no_value_counts = group_sizes - value_group_counts.sum(axis=0)
            correct_count = value_group_counts.max(axis=1).sum() + no_value_counts.max()
            if n_rows - correct_count <= max_error_count:
                leaking_columns.append(name)
    return leaking_columns
