"""Removes a contrast pattern of baskets if its supersets account for most of its effect."""

from collections import defaultdict

import numpy as np
import scipy.sparse as sp

from ..statistics import MIN_EFFECT_RATIO
from .screening import ContrastPattern

_MIN_ITEM_LEVERAGE_FRACTION = 0.5
"""A superset subsumes a single item if it has over this fraction of the item's leverage."""
_MIN_ITEMSET_LEVERAGE_FRACTION = 2 / 3
"""Higher for an itemset, which an extension that many of its baskets lack must not replace."""


class SubsumptionFilter:
    """Decides which patterns of one group are subsumed by longer ones.

    Args:
        matrix: rows by items.
        is_in_group: 0.0 or 1.0 for each row.
        residuals: `is_in_group` minus its probability given the row's stratum.
        weights: the sampling weight of each row.
    """

    def __init__(
        self,
        matrix: sp.csr_array,
        is_in_group: np.ndarray,
        residuals: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self._matrix = matrix
        self._is_in_group = is_in_group
        self._group_fraction = np.average(is_in_group, weights=weights)
        self._weights = weights
        self._residuals = residuals
        self._item_frequencies_by_sign = {
            sign: (is_member * weights) @ matrix / (is_member @ weights)
            for sign, is_member in ((1, is_in_group), (-1, 1 - is_in_group))
        }

    def remove_subsumed(self, patterns: list[ContrastPattern]) -> list[ContrastPattern]:
        """Return `patterns` without those that longer ones of the same sign subsume."""
        longer_by_item = defaultdict(list)
        for pattern in patterns:
            if len(pattern.itemset) > 1:
                for item in pattern.itemset:
                    longer_by_item[item, pattern.sign].append(pattern)
        return [
            pattern
            for pattern in patterns
            if not self._is_subsumed(pattern, longer_by_item[pattern.itemset[-1], pattern.sign])
        ]

    def find_representative(
        self, pattern: ContrastPattern, candidates: list[ContrastPattern], residuals: np.ndarray
    ) -> ContrastPattern:
        """Return the longest of `candidates` that subsumes `pattern` in a model, or else `pattern`.

        `residuals` has the group's residual for each row, in the model without `pattern`.
        """

        def compute_leverage(other: ContrastPattern) -> float:
            return pattern.sign * residuals[other.row_indices] @ self._weights[other.row_indices]

        min_leverage = _MIN_ITEMSET_LEVERAGE_FRACTION * compute_leverage(pattern)
        supersets = [
            other
            for other in candidates
            if other.sign == pattern.sign
            and self._is_dependent_superset(other, pattern)
            and compute_leverage(other) > min_leverage
        ]
        return max(
            supersets,
            key=lambda other: (len(other.itemset), compute_leverage(other)),
            default=pattern,
        )

    def _is_subsumed(self, pattern: ContrastPattern, candidates: list[ContrastPattern]) -> bool:
        supersets = [other for other in candidates if self._is_dependent_superset(other, pattern)]
        is_single_item = len(pattern.itemset) == 1
        fraction = _MIN_ITEM_LEVERAGE_FRACTION if is_single_item else _MIN_ITEMSET_LEVERAGE_FRACTION
        if any(
            (self._compute_leverages(superset) > fraction * self._compute_leverages(pattern)).any()
            for superset in supersets
        ):
            return True
        return len(supersets) > 1 and self._is_jointly_subsumed(pattern, supersets)

    def _is_dependent_superset(self, longer: ContrastPattern, pattern: ContrastPattern) -> bool:
        """Return whether `longer` extends `pattern` by items that are associated with it.

        Items that are each frequent in a group also co-occur there when they are independent.
        """
        if not set(longer.itemset) > set(pattern.itemset):
            return False
        extra_items = list(set(longer.itemset).difference(pattern.itemset))
        extra_frequency = self._item_frequencies_by_sign[pattern.sign][extra_items].prod()
        longer_count, pattern_count = (
            (self._is_in_group[row_indices] == (pattern.sign > 0)) @ self._weights[row_indices]
            for row_indices in (longer.row_indices, pattern.row_indices)
        )
        return bool(longer_count >= MIN_EFFECT_RATIO * pattern_count * extra_frequency)

    def _compute_leverages(self, pattern: ContrastPattern) -> np.ndarray:
        """Return the marginal and the stratum-adjusted leverage of `pattern`, times its sign."""
        rows = pattern.row_indices
        residuals = [self._is_in_group[rows] - self._group_fraction, self._residuals[rows]]
        return pattern.sign * np.array(residuals) @ self._weights[rows]

    def _is_jointly_subsumed(
        self, pattern: ContrastPattern, supersets: list[ContrastPattern]
    ) -> bool:
        """Return whether the mean effect of `pattern` is halved outside the rows of `supersets`.

        A row matches a superset if it lacks at most one of its items, and has one outside
        `pattern`. An item such as postage is in many supersets, but predicts the group equally well
        without them, so it is kept.
        """
        residuals = pattern.sign * self._residuals[pattern.row_indices]
        baskets = self._matrix[pattern.row_indices]
        is_outside = np.ones(len(residuals), bool)
        for superset in supersets:
            min_item_count = max(len(superset.itemset) - 1, len(pattern.itemset) + 1)
            is_outside &= baskets[:, list(superset.itemset)].sum(axis=1) < min_item_count
        if not is_outside.any():
            return True
        weights = self._weights[pattern.row_indices]
        outside_mean = np.average(residuals, weights=weights * is_outside)
        return bool(2 * outside_mean < np.average(residuals, weights=weights))
