"""The z-score of a row's code length among rows with as many items."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.statistics import merge_small_bins
from ...utils.pickle_registry import Storable

ANOMALY_SCORE_THRESHOLD = 3
"""The z-score above which a row counts as unusual."""
_MIN_BIN_ROW_COUNT = 50
"""Enough rows to estimate a mean and a variance."""
_MIN_STANDARD_DEVIATION = 2.0
"""In bits. Rows of one item have nearly equal code lengths, which would inflate their z-scores."""


@dataclass(frozen=True, eq=False)
class AnomalyScorer(Storable):
    """The mean and the variance of the code length, as functions of the row length.

    A linear regression extrapolates to unseen lengths, and interpolated bin means correct it.
    """

    bits_per_item: float
    bin_mean_lengths: np.ndarray
    bin_intercepts: np.ndarray
    """By bin: the mean code length, less `bits_per_item` for each item."""
    bin_variances: np.ndarray
    """By bin: the variance of the code length per item."""
    min_standard_deviation: float = 1.0

    @classmethod
    def fit(cls, lengths: np.ndarray, bits: np.ndarray) -> Self:
        """Fit the scorer to rows with these `lengths` and code lengths in `bits`."""
        centered = lengths - lengths.mean()
        slope = max(0.0, float(centered @ bits / (centered @ centered))) if centered.any() else 0.0
        bins = merge_small_bins(lengths, _MIN_BIN_ROW_COUNT, _MIN_BIN_ROW_COUNT)
        bin_sizes = np.bincount(bins)

        def compute_bin_means(values: np.ndarray) -> np.ndarray:
            return np.bincount(bins, values) / bin_sizes

        mean_lengths = compute_bin_means(lengths)
        intercepts = compute_bin_means(bits - slope * lengths)
        residuals = bits - slope * lengths - np.interp(lengths, mean_lengths, intercepts)
        variances = compute_bin_means(residuals**2 / np.maximum(lengths, 1))
        return cls(slope, mean_lengths, intercepts, variances, _MIN_STANDARD_DEVIATION)

    def __call__(self, lengths: np.ndarray, bits: np.ndarray) -> np.ndarray:
        """Return the z-score of each of `bits`, given the row `lengths`."""
        intercepts = np.interp(lengths, self.bin_mean_lengths, self.bin_intercepts)
        item_variances = np.interp(lengths, self.bin_mean_lengths, self.bin_variances)
        means = self.bits_per_item * lengths + intercepts
        deviations = np.sqrt(item_variances * np.maximum(lengths, 1))
        return (bits - means) / np.maximum(deviations, self.min_standard_deviation)
