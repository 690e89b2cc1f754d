"""The columns that are left empty together, as when respondents skip a part of a survey."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..core.statistics import (
    SIGNIFICANCE_LEVEL,
    compute_log_bonferroni_factors,
    compute_marginal_gain,
)
from ..data.dataset import Dataset
from ..utils.formatting import pluralize, quote_names

_MAX_COLUMN_COUNT = 1000
"""Pairs are counted among this many columns, those with the most missing values."""
_MIN_JACCARD_INDEX = 0.5
"""Two columns are skipped together if both are missing in this fraction of the rows with either."""
_MAX_NAMED_COLUMN_COUNT = 3


def find_skipped_column_groups(dataset: Dataset) -> list[list[str]]:
    """Return the names of each group of columns that are missing together, the largest first."""
    vocabulary = dataset.vocabulary
    column_by_item = {item: name for name, item in dataset.missing_values.marker_by_column.items()}
    items = sorted(column_by_item)[:_MAX_COLUMN_COUNT]
    if len(items) < 2:
        return []
    items.sort(key=vocabulary.encoder_indices.__getitem__)
    matrix, supports = dataset.matrix[:, items].astype(np.int32), vocabulary.supports[items]
    joint_counts = (matrix.T @ matrix).toarray()
    gains = compute_marginal_gain(joint_counts, supports[:, None], supports, vocabulary.n_rows)
    min_gain = compute_log_bonferroni_factors(len(items))[2] - np.log(SIGNIFICANCE_LEVEL)
    union_counts = supports[:, None] + supports - joint_counts
    is_linked = (gains >= min_gain) & (joint_counts >= _MIN_JACCARD_INDEX * union_counts)
    groups: dict[int, list[str]] = {}
    for item, component in zip(items, connected_components(is_linked)[1], strict=True):
        groups.setdefault(component, []).append(column_by_item[item])
    return sorted((names for names in groups.values() if len(names) > 1), key=len, reverse=True)


def describe_skipped_columns(dataset: Dataset) -> str:
    """Return one sentence on the columns of `dataset` that are missing together, or ""."""
    if not (groups := find_skipped_column_groups(dataset)):
        return ""
    text = f"Often left empty together: {quote_names(groups[0], _MAX_NAMED_COLUMN_COUNT)}"
    if len(groups) > 1:
        text += f"; and {pluralize(len(groups) - 1, 'other group')} of columns"
    return f"{text}."
