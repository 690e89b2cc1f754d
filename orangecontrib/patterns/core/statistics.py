"""The significance rules that all analyses share, and the length bins that they condition on.

A reported effect must pass a test at `SIGNIFICANCE_LEVEL`, adjusted for the search, and reach a
minimum size. Unless a function says otherwise, its arguments may be arrays that broadcast.

| Analysis               | Test                                  | Minimum effect         |
|------------------------|---------------------------------------|------------------------|
| Splits of an itemset   | Chernoff bound (`significance/`)      | `has_min_effect`       |
| A whole itemset        | `compute_support_intervals`           | `has_min_effect`       |
| Rules as features      | `compute_log_likelihood_ratio`        | `has_min_effect`       |
| Group differences      | `compute_fisher_neg_log_p`            | `MIN_LOG_ODDS_RATIO`   |
| Items of an antecedent | `compute_confidence_z_score`          | `MIN_CONFIDENCE_RATIO` |
"""

from itertools import count
from math import comb, exp, log
from typing import Any

import numpy as np
from scipy.special import betaincinv, gammaln, kl_div, log_ndtr, rel_entr
from scipy.stats import hypergeom

from .jit.decorators import force_inline

SIGNIFICANCE_LEVEL = 0.05
"""The family-wise error rate: the maximum probability of any finding in data without structure."""
MIN_P_VALUE = 1e-300
"""Reported p-values are clipped here, so that none underflows to 0."""
MIN_EFFECT_RATIO = 1.25
"""No null model is exact, and large data detects its error, so a smaller ratio is not reported."""
MIN_LOG_ODDS_RATIO = log(MIN_EFFECT_RATIO)
MIN_CONFIDENCE_RATIO = 1.1
"""An antecedent's item must multiply the confidence by this, or divide the errors by its square."""

_Z_95 = 1.96
_STRATA_PER_OCTAVE = log(2) / 0.08
"""The row lengths within a stratum differ by at most 8%, so short rows match exactly."""
_MIN_STRATUM_ROW_COUNT = 20
"""A smaller stratum has too few rows to estimate its own rate."""


# Minimum effect


@force_inline
def has_min_effect(support: Any, expected_support: Any, max_support: Any) -> Any:
    """Return whether `support` and `expected_support` differ by a factor of `MIN_EFFECT_RATIO`.

    Dense items cannot have that factor, so it may also hold for the exceptions: the difference to
    `max_support`, the highest possible support. Kernels can call this with scalars.
    """
    high, low = np.maximum(support, expected_support), np.minimum(support, expected_support)
    has_support_ratio = high >= MIN_EFFECT_RATIO * low
    return has_support_ratio | (max_support - low >= MIN_EFFECT_RATIO * (max_support - high))


def compute_log_odds_ratio(joint_count: Any, support: Any, group_size: Any, n_rows: Any) -> Any:
    """Return the log odds ratio of a 2x2 table, with 0.5 added to each of its counts.

    Of `n_rows`, `support` contain the pattern, `group_size` are in the group, `joint_count` both.
    """
    concordant = (joint_count + 0.5) * (n_rows - support - group_size + joint_count + 0.5)
    discordant = (support - joint_count + 0.5) * (group_size - joint_count + 0.5)
    return np.log(concordant / discordant)


# Multiple testing


def compute_log_bonferroni_factors(n_items: int) -> np.ndarray:
    """Return log(2 k (k - 1) C(`n_items`, k)) for each itemset length k up to `n_items`.

    Length k gets 1 / (k (k - 1)) of the level, divided among its itemsets and the two tails.
    """
    k = np.arange(n_items + 1.0)
    log_itemset_counts = gammaln(n_items + 1) - gammaln(k + 1) - gammaln(n_items - k + 1)
    return log_itemset_counts + np.log(2 * np.maximum(k * (k - 1), 1))


def compute_min_row_count(n_items: int) -> int:
    """Return the number of rows below which no itemset of `n_items` items can be significant.

    The smallest possible p-value is that of two items that occur in the same half of the rows.
    """
    inverse_level = 2 * n_items * (n_items - 1) / SIGNIFICANCE_LEVEL
    return next(n_rows for n_rows in count(2) if comb(n_rows, n_rows // 2) >= inverse_level)


# Tests


def compute_log_likelihood_ratio(
    observed: Any, expected: Any, n_trials: Any, margin: float | None = None
) -> Any:
    """Return the binomial log-likelihood ratio of `observed` against `expected` successes.

    `expected` is clipped to stay `margin` away from 0 and `n_trials`; by default 1e-9 of them.
    """
    if margin is None:
        expected = np.clip(expected, 1e-9 * n_trials, (1 - 1e-9) * n_trials)
    else:
        expected = np.clip(expected, margin, n_trials - margin)
    return rel_entr(observed, expected) + rel_entr(n_trials - observed, n_trials - expected)


def compute_marginal_gain(joint_count: Any, support: Any, group_size: Any, n_rows: Any) -> Any:
    """Return the log-likelihood ratio of a 2x2 table, negated if the pattern is rare in the group.

    The arguments are those of `compute_log_odds_ratio`.
    """
    group_fraction = group_size / np.maximum(n_rows, 1)
    other_count = n_rows - support
    gain_inside = compute_log_likelihood_ratio(joint_count, support * group_fraction, support)
    gain_outside = compute_log_likelihood_ratio(
        group_size - joint_count, other_count * group_fraction, other_count
    )
    return np.sign(joint_count - support * group_fraction) * (gain_inside + gain_outside)


def convert_gain_to_neg_log_p(gain: float) -> float:
    """Return the one-sided -log p of a single parameter that adds `gain` to the log likelihood."""
    return -float(log_ndtr(-np.sqrt(2 * max(gain, 0))))


def compute_fisher_neg_log_p(joint_count: Any, support: Any, group_size: Any, n_rows: Any) -> Any:
    """Return -log p of Fisher's exact test, one-sided in the observed direction.

    The arguments are those of `compute_log_odds_ratio`.
    """
    is_enriched = joint_count * n_rows > support * group_size
    success_count = np.where(is_enriched, joint_count, group_size - joint_count)
    draw_count = np.where(is_enriched, support, n_rows - support)
    p_value = hypergeom.sf(success_count - 1, n_rows, group_size, draw_count)
    return -np.log(np.maximum(p_value, 1e-320))


def compute_equivalent_pair_p_value(support: float, expected_support: float, n_items: int) -> float:
    """Return the adjusted Chernoff bound for a pair of items with identical tidsets, as a scalar.

    The bound is against `expected_support` under the null model. A stratified test has no power if
    the two items are all that the baskets of their length contain.
    """
    neg_log_p = kl_div(support, expected_support) if support > expected_support else 0.0
    return max(min(1.0, 2 * n_items * (n_items - 1) * exp(-neg_log_p)), MIN_P_VALUE)


def compute_confidence_z_score(
    n_rows: float, consequent_support: float, antecedent_support: Any, rule_support: Any
) -> Any:
    """Return the hypergeometric z-score of a rule among `n_rows` rows.

    It is 0 if the rule's confidence exceeds the consequent's frequency by less than
    `MIN_CONFIDENCE_RATIO`.
    """
    frequency = consequent_support / n_rows
    confidence = rule_support / np.maximum(antecedent_support, 1)
    binomial_variance = antecedent_support * frequency * (1 - frequency)
    variance = binomial_variance * (n_rows - antecedent_support) / max(n_rows - 1, 1)
    is_large = (confidence >= MIN_CONFIDENCE_RATIO * frequency) | (
        1 - frequency >= MIN_CONFIDENCE_RATIO**2 * (1 - confidence)
    )
    leverage = rule_support - frequency * antecedent_support
    return is_large * leverage / np.sqrt(np.maximum(variance, 1e-9))


# Confidence intervals


def compute_support_intervals(supports: np.ndarray, n_rows: Any) -> np.ndarray:
    """Return the Clopper-Pearson 95% interval of each of `supports`, in rows; shape (n, 2).

    `supports` and `n_rows` may be fractional, as effective counts are.
    """
    # The quantiles are slow and many pairs repeat. A complex number sorts a pair as one value.
    pairs, inverse = np.unique(supports + 1j * n_rows, return_inverse=True)
    counts, sizes = pairs.real, pairs.imag
    low = np.where(counts > 0, betaincinv(counts, sizes - counts + 1, 0.025), 0)
    high = np.where(counts < sizes, betaincinv(counts + 1, sizes - counts, 0.975), 1)
    return (sizes[:, None] * np.column_stack([low, high]))[inverse]


def compute_risk_ratio(
    group_count: int, group_size: int, other_count: int, other_size: int
) -> tuple[float, float, float]:
    """Return the ratio of two proportions, and the ends of its Katz 95% interval, as scalars."""
    counts, sizes = np.array([group_count, other_count]), np.array([group_size, other_size])
    # The continuity correction applies only where a proportion of 0 or 1 would leave no interval.
    correction = 0.5 if ((counts == 0) | (counts == sizes)).any() else 0.0
    proportions = (counts + correction) / (sizes + correction)
    half_width = _Z_95 * np.sqrt(((1 - proportions) / (counts + correction)).sum())
    low, high = proportions[0] / proportions[1] * np.exp([-half_width, half_width])
    ratio = group_count * other_size / (other_count * group_size) if other_count else np.inf
    return float(ratio), float(min(low, ratio)), float(max(high, ratio))


# Bins of row lengths. The test of an itemset's splits uses none: it conditions on the exact length.


def compute_log_length_bins(lengths: np.ndarray, bins_per_octave: float) -> np.ndarray:
    """Return the bin of each of `lengths` on a logarithmic scale; length 0 is in bin 0."""
    return (bins_per_octave * np.log2(1 + lengths)).astype(np.int64)


def merge_small_bins(bins: np.ndarray, min_count: int, min_last_count: int = 0) -> np.ndarray:
    """Return `bins` renumbered from 0, after merging each bin of under `min_count` with the next.

    Args:
        bins: a non-negative integer for each row.
        min_count: the minimum number of rows in a merged bin other than the last.
        min_last_count: the last bin joins the one before if it has fewer rows than this.
    """
    counts = np.bincount(bins)
    merged_bins = np.zeros(len(counts), np.int64)
    merged_bin, merged_count, remaining_count = 0, 0, len(bins)
    for index in np.flatnonzero(counts):
        if merged_count >= min_count and remaining_count >= min_last_count:
            merged_bin, merged_count = merged_bin + 1, 0
        merged_bins[index] = merged_bin
        merged_count += counts[index]
        remaining_count -= counts[index]
    return merged_bins[bins]


def stratify_by_length(lengths: np.ndarray) -> np.ndarray:
    """Return the stratum of each row, for comparing groups among rows of similar `lengths`."""
    bins = compute_log_length_bins(lengths, _STRATA_PER_OCTAVE)
    return merge_small_bins(bins, _MIN_STRATUM_ROW_COUNT)
