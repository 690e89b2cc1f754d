"""The rows in which each item's column is unknown."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

_MAX_SKIPPED_BLANK_FRACTION = 0.9
"""A column that is missing in nearly all of a check box's blank rows is its follow-up question."""


class MissingValues(NamedTuple):
    """The items that mark missing values, and the items that they apply to."""

    is_marker: np.ndarray
    """By item: whether it stands for an empty cell."""
    marker_by_item: np.ndarray
    """By item: the marker of the rows in which its column is unknown, or -1."""
    marker_by_column: dict[str, int]
    """For each column with empty cells, except check boxes."""


def find_missing_values(
    matrix: sp.csr_array, items_by_column: Mapping[str, Collection[int]], markers: Mapping[str, int]
) -> MissingValues:
    """Return the missing values of `matrix`, given each column's other items and its marker.

    A check box is a column with one value and empty cells. An empty cell there means “no”, unless
    another question shows that the respondent skipped that part.
    """
    is_marker = np.zeros(matrix.shape[1], bool)
    is_marker[list(markers.values())] = True
    marker_by_item = np.full(matrix.shape[1], -1)
    if not markers:
        return MissingValues(is_marker, marker_by_item, {})
    supports = np.bincount(matrix.indices, minlength=matrix.shape[1])
    marker_by_column, check_boxes = {}, []
    for name, marker in markers.items():
        items = list(items_by_column[name])
        if len(items) == 1 and supports[items[0]] + supports[marker] == matrix.shape[0]:
            check_boxes += items
        else:
            marker_by_column[name] = marker_by_item[items] = marker
    if check_boxes and marker_by_column:
        candidates = np.array(sorted(marker_by_column.values()))
        marker_by_item[check_boxes] = _find_skip_markers(matrix, supports, check_boxes, candidates)
    return MissingValues(is_marker, marker_by_item, marker_by_column)


def _find_skip_markers(
    matrix: sp.csr_array, supports: np.ndarray, check_boxes: list[int], markers: np.ndarray
) -> list[int]:
    """Return, for each of `check_boxes`, the most frequent of `markers` that excludes it, or -1."""
    joint_counts = (matrix[:, check_boxes].T.astype(np.int32) @ matrix[:, markers]).tocsr()
    skip_markers = []
    for index, item in enumerate(check_boxes):
        max_support = _MAX_SKIPPED_BLANK_FRACTION * (matrix.shape[0] - supports[item])
        is_eligible = supports[markers] <= max_support
        start, end = joint_counts.indptr[index : index + 2]
        is_eligible[joint_counts.indices[start:end]] = False
        skip_markers.append(int(markers[is_eligible.argmax()]) if is_eligible.any() else -1)
    return skip_markers
