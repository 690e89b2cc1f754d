"""The counts and marginal statistics of a pattern in every group."""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from ...core.contrast.contingency_table import compute_effective_fisher_neg_log_p
from ...core.contrast.design_effect import (
    GroupScores,
    compute_marginal_design_effects,
    compute_ratio_design_effect,
)
from ...core.matching import Itemset
from ...core.statistics import (
    MIN_LOG_ODDS_RATIO,
    MIN_P_VALUE,
    SIGNIFICANCE_LEVEL,
    compute_log_likelihood_ratio,
    compute_log_odds_ratio,
    compute_risk_ratio,
    convert_gain_to_neg_log_p,
)
from .result import Difference
from .search_space import ContrastData

MIN_GROUP_ROW_COUNT = 4
"""A smaller group is not tested."""
_MIN_BASKET_SIZE_RATIO = 1.05
"""The minimum ratio of mean basket sizes that is reported, since large data detects any."""
_BASKET_SIZE_LEVEL = SIGNIFICANCE_LEVEL / 5
"""Stricter than the differences' level, since this test adds to their false positives."""
_MIN_ROW_COUNT_FOR_MEAN = 30
"""The mean basket size of a smaller group is too noisy to report."""


class GroupCounts:
    """Counts patterns by group, with sampling weights, among the rows where they are known.

    Args:
        contrast_data: the rows.
        group_names: by group.
        group_codes: by row, an index into `group_names`.
        source_rows: by row, its index in the user's data.
    """

    def __init__(
        self,
        contrast_data: ContrastData,
        group_names: Sequence[str],
        group_codes: np.ndarray,
        source_rows: np.ndarray,
    ) -> None:
        self.contrast_data = contrast_data
        self.group_names = group_names
        self.group_codes = group_codes
        self._source_rows = source_rows
        self.group_sizes = np.bincount(group_codes, minlength=len(group_names))
        self.testable_groups = np.flatnonzero(self.group_sizes >= MIN_GROUP_ROW_COUNT)
        self._design = contrast_data.design

    def count_rows_by_group(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.group_codes[rows], minlength=len(self.group_names))

    def count_subjects_by_group(self) -> np.ndarray:
        coordinates = self.group_codes, self._design.row_subjects
        return np.diff(sp.csr_array((np.ones(len(self.group_codes)), coordinates)).indptr)

    def _sum_weights(
        self, itemset: Itemset, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the known weights of `itemset`, and their sums by group in `rows` and overall."""
        missing_values, n_groups = self.contrast_data.missing_values, len(self.group_names)
        weights = missing_values.get_known_weights(itemset, self._design.row_weights)
        counts = np.bincount(self.group_codes[rows], weights[rows], n_groups)
        return weights, counts, np.maximum(np.bincount(self.group_codes, weights, n_groups), counts)

    def _find_significant_groups(
        self, itemset: Itemset, rows: np.ndarray, threshold: float
    ) -> Iterator[tuple[int, float]]:
        """Yield each group whose statistic reaches `threshold`, and that; negated if depleted.

        The statistic is about -log p of the group's count in `rows`: the lower of the marginal and
        the stratum-adjusted one. Both effects must reach the minimum.
        """
        weights, counts, sizes = self._sum_weights(itemset, rows)
        support, total, strata = counts.sum(), sizes.sum(), self.contrast_data.strata
        stratum_weights = np.bincount(strata, weights)
        frequencies = np.bincount(strata[rows], weights[rows], len(stratum_weights))
        frequencies /= np.where(stratum_weights > 0, stratum_weights, 1)
        expected = np.bincount(self.group_codes, weights * frequencies[strata], len(sizes))
        adjusted = compute_log_likelihood_ratio(counts, expected, support)
        other_counts = sizes - counts
        adjusted += compute_log_likelihood_ratio(other_counts, sizes - expected, other_counts.sum())
        marginal_effects = compute_log_odds_ratio(counts, support, sizes, total)
        adjusted_effects = marginal_effects - compute_log_odds_ratio(
            expected, support, sizes, total
        )
        signs = np.sign(counts * total - support * sizes)
        effects = np.minimum(signs * marginal_effects, signs * adjusted_effects)
        is_plausible = (effects >= MIN_LOG_ODDS_RATIO) & (adjusted >= threshold)
        occurrences = sp.csr_array((np.ones(len(rows)), rows, [0, len(rows)]), (1, len(weights)))
        for group in self.testable_groups[is_plausible[self.testable_groups]].tolist():
            is_in_group = (self.group_codes == group).astype(float)
            [design_effect] = compute_marginal_design_effects(
                self._design, occurrences, is_in_group, weights
            )
            marginal = compute_effective_fisher_neg_log_p(
                counts[group], support, sizes[group], total, design_effect
            )
            if (statistic := min(marginal, adjusted[group] / design_effect)) >= threshold:
                yield group, signs[group] * statistic

    def find_enriched_groups(
        self, itemset: Itemset, rows: np.ndarray, threshold: float
    ) -> list[int]:
        """Return the groups whose statistic for `itemset` reaches `threshold`, highest first."""
        statistics = dict(self._find_significant_groups(itemset, rows, threshold))
        groups = [group for group, statistic in statistics.items() if statistic > 0]
        return sorted(groups, key=lambda group: -statistics[group])

    def is_shared(self, itemset: Itemset, rows: np.ndarray) -> bool:
        """Return whether `rows` occur in every large group, with no significant effect in any."""
        is_large = self.group_sizes >= np.sort(self.group_sizes)[-2] / 2
        threshold = log(len(self.testable_groups) / SIGNIFICANCE_LEVEL)
        return bool(self.count_rows_by_group(rows)[is_large].all()) and not any(
            self._find_significant_groups(itemset, rows, threshold)
        )

    def compute_mean_basket_sizes(self) -> dict[str, float]:
        """Return each large group's mean basket size if they differ significantly, or else {}."""
        lengths = self.contrast_data.row_lengths
        if lengths is None or lengths.min() == lengths.max():
            return {}
        min_size = min(_MIN_ROW_COUNT_FOR_MEAN, np.sort(self.group_sizes)[-2])
        groups = np.flatnonzero(self.group_sizes >= min_size).tolist()
        codes, weights = self.group_codes, self._design.row_weights
        means = (np.bincount(codes, weights * lengths) / np.bincount(codes, weights))[groups]
        if means.max() <= _MIN_BASKET_SIZE_RATIO * means.min():
            return {}
        test_count = 1 if len(self.group_names) == 2 else len(groups)
        threshold, ranks = log(2 * test_count / _BASKET_SIZE_LEVEL), rankdata(lengths)
        if all(self._compute_rank_sum_neg_log_p(ranks, group) < threshold for group in groups):
            return {}
        return dict(zip((self.group_names[group] for group in groups), means.tolist(), strict=True))

    def _compute_rank_sum_neg_log_p(self, ranks: np.ndarray, group: int) -> float:
        """Return the one-sided -log p of a stratified rank-sum test of `group` against the rest."""
        design = self._design
        strata, weights = design.row_strata, design.row_weights
        is_in_group = (self.group_codes == group).astype(float)
        probabilities, mean_ranks = (
            (np.bincount(strata, weights * values) / np.bincount(strata, weights))[strata]
            for values in (is_in_group, ranks)
        )
        residuals, sizes = ranks - mean_ranks, np.bincount(strata)[strata]
        variances = probabilities * (1 - probabilities) * sizes / np.maximum(sizes - 1, 1)
        variance = (weights * variances) @ residuals**2
        if variance <= 0:
            return 0.0
        if design.has_design_effect:
            scores = GroupScores(design, is_in_group, probabilities, weights)
            variance *= scores.compute_design_effects(residuals[None], np.zeros(1))[0]
        score = (weights * (is_in_group - probabilities)) @ residuals
        return convert_gain_to_neg_log_p(score**2 / (2 * variance))

    def create_difference(
        self,
        itemset: Itemset,
        rows: np.ndarray,
        outcome: int,
        neg_log_p: float = 0.0,
        other_enriched_groups: Sequence[int] = (),
    ) -> Difference:
        """Return the statistics of `itemset`, which occurs in `rows`, for the group `outcome`."""
        weights, counts, sizes = self._sum_weights(itemset, rows)
        fractions = counts / np.where(sizes > 0, sizes, np.nan)
        is_other = np.arange(len(sizes)) != outcome
        table = np.array([counts[outcome], sizes[outcome], counts @ is_other, sizes @ is_other])
        has_pattern = np.zeros(len(weights), bool)
        has_pattern[rows] = True
        design_effect = compute_ratio_design_effect(
            self._design, has_pattern, self.group_codes == outcome, weights
        )
        ratio, low, high = compute_risk_ratio(*table / design_effect)
        highest_group = self.testable_groups[
            np.nan_to_num(fractions)[self.testable_groups].argmax()
        ]
        subjects = self._design.subjects
        return Difference(
            items=self.contrast_data.get_item_labels(itemset),
            support=len(rows),
            subject_count=None if subjects is None else len(np.unique(subjects[rows])),
            known_row_count=int(np.count_nonzero(weights)),
            group=self.group_names[highest_group],
            shares=dict(zip(self.group_names, fractions.tolist(), strict=True)),
            outcome=self.group_names[outcome],
            rate=float(counts[outcome] / counts.sum()),
            overall_rate=float(sizes[outcome] / sizes.sum()),
            overall_share=float(counts.sum() / sizes.sum()),
            elsewhere=float(table[2] / table[3]),
            ratio=ratio,
            interval=(low, high),
            p_value=max(float(np.exp(-neg_log_p)), MIN_P_VALUE),
            also=tuple(self.group_names[group] for group in other_enriched_groups),
            rows=np.unique(self._source_rows[rows]),
        )
