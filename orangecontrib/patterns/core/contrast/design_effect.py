"""Rao and Scott's design effect of a term in a group comparison, for subjects and weights.

A test that treats the weights as counts of independent rows overstates its log-likelihood ratio by
this factor. A row's score is its weight times the residual of the term times that of the group.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.stats import norm
from scipy.stats import t as student_t

from ..sampling_design import SamplingDesign, compute_effective_sample_size

MIN_GROUP_SUBJECT_COUNT = 2
"""The effect of a group with one subject cannot be separated from that of the subject."""
_MIN_VARIANCE = 1e-12


class GroupScores:
    """The residuals of one group's membership under a null model, summed within subjects.

    Args:
        design: provides the subjects.
        is_in_group: 0.0 or 1.0 for each row.
        probabilities: the null model's probability of `is_in_group`, for each row or for all.
        weights: the sampling weight of each row; 0 excludes it.
    """

    def __init__(
        self,
        design: SamplingDesign,
        is_in_group: np.ndarray,
        probabilities: np.ndarray | float,
        weights: np.ndarray,
    ) -> None:
        self._subjects = design.row_subjects
        self._weights = weights
        self._residuals = is_in_group - probabilities
        self._deviations = np.sqrt(probabilities * (1 - probabilities)) * (weights > 0)
        self._is_testable = all(
            np.count_nonzero(np.bincount(self._subjects, weights * is_member))
            >= MIN_GROUP_SUBJECT_COUNT
            for is_member in (is_in_group, 1 - is_in_group)
        )
        residual_products, deviation_products = (
            np.square(np.bincount(self._subjects, values)).sum() - values @ values
            for values in (weights * self._residuals, weights * self._deviations)
        )
        self._intraclass_correlation = np.clip(
            residual_products / max(deviation_products, _MIN_VARIANCE), 0, 1
        )

    def compute_design_effects(self, terms: Any, means: np.ndarray) -> np.ndarray:
        """Return the design effect, at least 1, of each of `terms`, centered by its `means`.

        `terms` is a sparse or dense array of terms by rows. The result is the larger of two ratios
        of variances. The empirical one is not centered, so the evidence is bounded by the number
        of subjects as in a sign test. The model-based one covers heavy subjects that happen to
        have small residuals.
        """
        if not self._is_testable:
            return np.full(len(means), np.inf)
        weights, squared_terms = self._weights, terms * terms

        def sum_row_squares(factors: np.ndarray) -> np.ndarray:
            sums = squared_terms @ factors - 2 * means * (terms @ factors)
            return np.maximum(sums + means**2 * factors.sum(), _MIN_VARIANCE)

        def sum_subject_squares(factors: np.ndarray) -> np.ndarray:
            by_subject = sp.csr_array((factors, self._subjects, np.arange(len(factors) + 1)))
            sums, totals = terms @ by_subject, np.bincount(self._subjects, factors)
            squares = (sums * sums).sum(axis=1)
            return squares - 2 * means * (sums @ totals) + means**2 * (totals @ totals)

        empirical = sum_subject_squares(weights * self._residuals)
        empirical /= sum_row_squares(weights * self._residuals**2)
        correlation, deviations = self._intraclass_correlation, weights * self._deviations
        model_based = correlation * sum_subject_squares(deviations)
        model_based += (1 - correlation) * sum_row_squares(deviations**2)
        model_based /= sum_row_squares(weights * self._deviations**2)
        return np.maximum(np.maximum(empirical, model_based), 1)


def compute_marginal_design_effects(
    design: SamplingDesign, occurrences: sp.csr_array, is_in_group: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the design effect of the 2x2 table of each row of `occurrences` with the group."""
    if not design.has_design_effect or not occurrences.shape[0]:
        return np.ones(occurrences.shape[0])
    group_fraction = min(is_in_group @ weights / weights.sum(), 1.0)
    scores = GroupScores(design, is_in_group, group_fraction, weights)
    return scores.compute_design_effects(occurrences, occurrences @ weights / weights.sum())


def compute_ratio_design_effect(
    design: SamplingDesign, has_pattern: np.ndarray, is_in_group: np.ndarray, weights: np.ndarray
) -> float:
    """Return the factor on the variance of a log risk ratio, for its 95% interval.

    It is the linearized cluster-robust variance over the binomial one, widened to Student's
    quantile for the side with fewer subjects. `has_pattern` and `is_in_group` are boolean.
    """
    if not design.has_design_effect:
        return 1.0
    subjects = design.row_subjects
    influences = np.zeros(len(weights))
    binomial_variance, subject_count, boundary_effect = _MIN_VARIANCE, np.inf, 1.0
    for sign, side_weights in ((1, weights * is_in_group), (-1, weights * ~is_in_group)):
        size, count = side_weights.sum(), side_weights[has_pattern].sum()
        if not size:
            return 1.0
        subject_count = min(
            subject_count, compute_effective_sample_size(np.bincount(subjects, side_weights))
        )
        if count:
            influences += sign * side_weights * (has_pattern - count / size) / count
            binomial_variance += max(1 - count / size, 0) / count
        # A share of 0 or 1 has no empirical variance, so the rows of a subject count as one.
        if not count or not side_weights[~has_pattern].any():
            unit_weights = side_weights if count else weights * has_pattern
            unit_count = compute_effective_sample_size(np.bincount(subjects, unit_weights))
            boundary_effect = max(boundary_effect, unit_weights.sum() / unit_count)
    effect = np.square(np.bincount(subjects, influences)).sum() / binomial_variance
    degrees = max(subject_count - 1, 1)
    quantile_ratio = student_t.ppf(0.975, degrees) / norm.ppf(0.975)
    return float(max(effect, boundary_effect) * (1 + 1 / degrees) * quantile_ratio**2)
