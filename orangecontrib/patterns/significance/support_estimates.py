"""The support of itemsets beside its expectation, allowing for the design and missing values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.matching import Itemset
from ..core.significance.p_values import StratifiedData
from ..core.significance.support_statistics import compute_support_statistics
from ..core.statistics import compute_support_intervals, has_min_effect
from ..data.null_model import NullModel


class SupportEstimates(NamedTuple):
    """Arrays by itemset. Each itemset is evaluated in the rows where its columns are known."""

    expected_supports: np.ndarray
    """Scaled so that the support divided by this is the ratio of the weighted frequencies."""
    intervals: np.ndarray
    """Shape (itemsets, 2): the 95% interval of the support, on the same scale."""
    frequencies: np.ndarray
    """The weighted fraction of the known rows that contain the itemset."""
    known_row_counts: np.ndarray
    subject_counts: np.ndarray | None
    has_large_effect: np.ndarray


def estimate_supports(
    data: StratifiedData,
    null_model: NullModel,
    itemsets: Sequence[Itemset],
    supports: np.ndarray,
    item_supports: np.ndarray,
) -> SupportEstimates:
    """Return the estimates for `itemsets`, whose row counts in `data` are `supports`.

    The interval is Korn and Graubard's: Clopper-Pearson at the effective sample size.
    """
    design, n_rows = data.design, data.matrix.shape[0]
    expected = np.asarray(null_model.compute_expected_supports(itemsets), float)
    if not (design.has_design_effect or design.strata is not None or data.has_missing_values):
        max_supports = item_supports[[itemset[-1] for itemset in itemsets]]
        return SupportEstimates(
            expected,
            compute_support_intervals(supports, n_rows),
            supports / n_rows,
            np.full(len(itemsets), n_rows),
            None,
            has_min_effect(supports, expected, max_supports),
        )
    statistics = compute_support_statistics(
        data.matrix, itemsets, design, data.missing_items, data.is_stratified_by_length
    )
    weighted_supports, row_counts = statistics.weighted_supports, statistics.known_row_counts
    known_weights = np.where(row_counts > 0, statistics.known_weights, 1)
    frequencies = np.minimum(weighted_supports / known_weights, 1)
    expected = expected * statistics.expectation_factors
    sample_sizes = np.maximum(row_counts, 1)
    if design.has_design_effect:
        # With a frequency of 0 or 1 there is no variance to go by, so Kish's formula applies.
        sample_sizes = np.minimum(sample_sizes, design.effective_row_count / n_rows * sample_sizes)
        has_variance = (supports > 0) & (supports < row_counts) & (statistics.variances > 0)
        unit_variances = known_weights**2 * frequencies * (1 - frequencies)
        np.divide(unit_variances, statistics.variances, out=sample_sizes, where=has_variance)
        sample_sizes = np.minimum(sample_sizes, np.maximum(row_counts, 1))
    intervals = compute_support_intervals(frequencies * sample_sizes, sample_sizes)
    rows_per_weight = np.divide(
        supports, weighted_supports, out=row_counts / known_weights, where=supports > 0
    )
    return SupportEstimates(
        expected * rows_per_weight,
        intervals * (known_weights * rows_per_weight / sample_sizes)[:, None],
        frequencies,
        row_counts.astype(np.int64),
        None if design.subjects is None else statistics.subject_counts.astype(np.int64),
        has_min_effect(weighted_supports, expected, statistics.max_supports),
    )
