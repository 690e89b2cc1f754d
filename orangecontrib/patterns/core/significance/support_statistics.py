"""The support of itemsets among the rows in which their columns are known, under a design."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..jit.decorators import force_inline, jitable, kernel
from ..matching import Itemset, find_occurrences, pack_itemsets
from ..sampling_design import SamplingDesign

_MAX_MOMENT_ORDER = 8
"""Longer itemsets use this moment of the row lengths, since higher ones depend on a few rows."""


class SupportStatistics(NamedTuple):
    """Arrays with an element for each itemset. Known rows have a value in all of its columns."""

    weighted_supports: np.ndarray
    known_weights: np.ndarray
    """The total weight of the known rows."""
    known_row_counts: np.ndarray
    max_supports: np.ndarray
    """The weighted support of its rarest item among the known rows."""
    expectation_factors: np.ndarray
    """Converts the expected support in all rows to the weighted, stratified one in known rows."""
    variances: np.ndarray
    """The variance of the weighted support, with subjects as the sampling units."""
    subject_counts: np.ndarray


class _RowData(NamedTuple):
    subjects: np.ndarray
    strata: np.ndarray
    weights: np.ndarray
    exposures: np.ndarray
    """By row: any item's probability is proportional to this. 1 in a table, else the length."""
    subject_weights: np.ndarray
    tidlist_indptr: np.ndarray
    tidlist_rows: np.ndarray
    missing_items: np.ndarray
    moments: np.ndarray
    """By order k and stratum: the weighted sum of `_compute_moment`."""
    plain_moments: np.ndarray
    """By order k: the same sum over all rows, without weights."""


class _Workspace(NamedTuple):
    row_marks: np.ndarray
    """By row: the last itemset for which it was unknown."""
    subject_marks: np.ndarray
    """By subject: the last itemset for which it was listed, and the last that it contains."""
    subject_sums: np.ndarray
    """By subject: the weight of its rows that contain the itemset, and of its unknown rows."""
    listed_subjects: np.ndarray
    stratum_sums: np.ndarray
    """By stratum: the known exposure, an item's known support, and the expectation."""


def compute_support_statistics(
    matrix: sp.csr_array,
    itemsets: Sequence[Itemset],
    design: SamplingDesign,
    missing_items: np.ndarray,
    scales_with_length: bool,
) -> SupportStatistics:
    """Return the statistics of `itemsets` in `matrix`.

    Args:
        missing_items: by item, the item that marks a missing value of its column, or -1.
        scales_with_length: whether the null model gives longer rows more of each item.
    """
    n_rows, n_subjects = matrix.shape[0], len(design.subject_weights)
    exposures = np.diff(matrix.indptr) if scales_with_length else np.ones(n_rows)
    exposures = exposures.astype(float)
    moments, plain_moments, terms = [], [], np.ones(n_rows)
    for order in range(_MAX_MOMENT_ORDER + 1):
        moments.append(np.bincount(design.row_strata, design.row_weights * terms))
        plain_moments.append(terms.sum())
        terms = terms * np.maximum(exposures - order * scales_with_length, 0)
    tidlists, occurrences = matrix.tocsc(), find_occurrences(matrix, itemsets).tocsc()
    rows = _RowData(
        design.row_subjects,
        design.row_strata,
        design.row_weights,
        exposures,
        design.subject_weights,
        tidlists.indptr.astype(np.int64),
        tidlists.indices.astype(np.int32, copy=False),
        missing_items.astype(np.int64),
        np.array(moments),
        np.array(plain_moments),
    )
    workspace = _Workspace(
        row_marks=np.full(n_rows, -1, np.int32),
        subject_marks=np.full((n_subjects, 2), -1, np.int32),
        subject_sums=np.zeros((n_subjects, 2)),
        listed_subjects=np.zeros(n_subjects, np.int32),
        stratum_sums=np.zeros((3, len(moments[0]))),
    )
    statistics = SupportStatistics(*np.zeros((len(SupportStatistics._fields), len(itemsets))))
    _fill_statistics(
        rows,
        *pack_itemsets(itemsets),
        occurrences.indptr.astype(np.int64),
        occurrences.indices.astype(np.int32, copy=False),
        float(scales_with_length),
        workspace,
        statistics,
    )
    return statistics


@force_inline
def _compute_moment(exposure: float, order: int, decrement: float) -> float:
    """Return the falling factorial of `exposure`, or its power if `decrement` is 0."""
    moment = 1.0
    for index in range(order):
        moment *= max(exposure - index * decrement, 0.0)
    return moment


@force_inline
def _list_subject(workspace: _Workspace, subject: int, index: int, listed_count: int) -> int:
    """Add `subject` to the list for the itemset `index` unless it is there; return the length."""
    if workspace.subject_marks[subject, 0] == index:
        return listed_count
    workspace.subject_marks[subject, 0] = index
    workspace.subject_sums[subject, 0] = workspace.subject_sums[subject, 1] = 0
    workspace.listed_subjects[listed_count] = subject
    return listed_count + 1


@jitable
def _exclude_unknown_rows(
    rows: _RowData,
    itemset: np.ndarray,
    index: int,
    decrement: float,
    workspace: _Workspace,
    statistics: SupportStatistics,
) -> int:
    """Mark the rows that lack a column of `itemset`, and subtract them from all totals.

    Returns the number of listed subjects.
    """
    order, listed_count = min(len(itemset), _MAX_MOMENT_ORDER), 0
    exposures, expectations = workspace.stratum_sums[0], workspace.stratum_sums[2]
    known_weight, known_count = 0.0, len(rows.weights)
    for stratum in range(len(exposures)):
        known_weight += rows.moments[0, stratum]
        exposures[stratum] = rows.moments[1, stratum]
        expectations[stratum] = rows.moments[order, stratum]
    for item in itemset:
        missing_item = rows.missing_items[item]
        if missing_item < 0:
            continue
        start, end = rows.tidlist_indptr[missing_item], rows.tidlist_indptr[missing_item + 1]
        for row in rows.tidlist_rows[start:end]:
            if workspace.row_marks[row] != index:
                workspace.row_marks[row] = index
                weight, exposure, stratum = rows.weights[row], rows.exposures[row], rows.strata[row]
                known_weight -= weight
                known_count -= 1
                exposures[stratum] -= weight * exposure
                expectations[stratum] -= weight * _compute_moment(exposure, order, decrement)
                listed_count = _list_subject(workspace, rows.subjects[row], index, listed_count)
                workspace.subject_sums[rows.subjects[row], 1] += weight
    statistics.known_weights[index] = known_weight if known_count else 0.0
    statistics.known_row_counts[index] = known_count
    return listed_count


@jitable
def _fill_expectation_factor(
    rows: _RowData,
    itemset: np.ndarray,
    index: int,
    workspace: _Workspace,
    statistics: SupportStatistics,
) -> None:
    """Scale each stratum's expectation by each item's rate there, relative to that in all rows."""
    sums = workspace.stratum_sums
    exposures, supports, expectations = sums[0], sums[1], sums[2]
    statistics.max_supports[index] = np.inf
    for item in itemset:
        tidlist = rows.tidlist_rows[rows.tidlist_indptr[item] : rows.tidlist_indptr[item + 1]]
        supports[:] = 0
        for row in tidlist:
            if workspace.row_marks[row] != index:
                supports[rows.strata[row]] += rows.weights[row]
        overall_rate, support = len(tidlist) / rows.plain_moments[1], 0.0
        for stratum in range(len(supports)):
            support += supports[stratum]
            rate = supports[stratum] / exposures[stratum] if supports[stratum] else 0.0
            expectations[stratum] *= rate / overall_rate
        statistics.max_supports[index] = min(statistics.max_supports[index], support)
    plain_moment = rows.plain_moments[min(len(itemset), _MAX_MOMENT_ORDER)]
    expectation = max(expectations.sum(), 0.0)
    statistics.expectation_factors[index] = expectation / plain_moment if plain_moment else 1.0


@kernel
def _fill_statistics(
    rows: _RowData,
    indptr: np.ndarray,
    items: np.ndarray,
    occurrence_indptr: np.ndarray,
    occurrence_rows: np.ndarray,
    decrement: float,
    workspace: _Workspace,
    statistics: SupportStatistics,
) -> None:
    """Fill `statistics` for the itemsets `indptr` and `items`, given the rows that contain each."""
    squared_weight_sum = 0.0
    for weight in rows.subject_weights:
        squared_weight_sum += weight * weight
    for index in range(len(indptr) - 1):
        itemset = items[indptr[index] : indptr[index + 1]]
        listed_count = _exclude_unknown_rows(rows, itemset, index, decrement, workspace, statistics)
        _fill_expectation_factor(rows, itemset, index, workspace, statistics)
        support = 0.0
        for row in occurrence_rows[occurrence_indptr[index] : occurrence_indptr[index + 1]]:
            subject = rows.subjects[row]
            listed_count = _list_subject(workspace, subject, index, listed_count)
            statistics.subject_counts[index] += workspace.subject_marks[subject, 1] != index
            workspace.subject_marks[subject, 1] = index
            workspace.subject_sums[subject, 0] += rows.weights[row]
            support += rows.weights[row]
        statistics.weighted_supports[index] = support
        # The sum of squares of each subject's support less its expected share of the total.
        fraction = support / statistics.known_weights[index] if support else 0.0
        variance = fraction**2 * squared_weight_sum
        for subject in workspace.listed_subjects[:listed_count]:
            weight = rows.subject_weights[subject]
            known_weight = weight - workspace.subject_sums[subject, 1]
            deviation = workspace.subject_sums[subject, 0] - fraction * known_weight
            variance += deviation**2 - (fraction * weight) ** 2
        statistics.variances[index] = variance
