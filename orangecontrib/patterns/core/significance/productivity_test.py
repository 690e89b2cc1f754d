"""Webb's test of productive itemsets, within Mantel-Haenszel strata.

An itemset passes if parts A and B are dependent for every split of it into two parts.
`doc/methods-findings.md` has the method.
"""

from math import exp, inf, log

import numpy as np

from ..bitset import popcount
from ..jit.decorators import force_inline, jitable, kernel
from ..statistics import has_min_effect
from .design_effect import BitsetDesign, compute_design_effect
from .strata import (
    COUNT_A,
    COUNT_B,
    COUNT_BOTH,
    COUNT_ROWS,
    MAX_EXHAUSTIVE_SPLIT_LENGTH,
    BitsetStrata,
    fill_contingency_tables,
    is_in_part_a,
    select_known_rows,
)

MAX_EXPONENTIAL_TILT = 40.0
"""Bounds the tilt where the odds ratio is 0 or infinite."""
_SERIES_TOLERANCE = 1e-13
"""A term of a moment's series below this fraction of the largest ends the summation."""


@force_inline
def _is_canonical_split(split: int, length: int) -> bool:
    """Return whether A is the smaller part of `split` or, on a tie, contains the first item."""
    a_length = 1 if split < length else popcount(split - length)
    if split >= length and a_length < 2:
        return False
    return 2 * a_length < length or (2 * a_length == length and is_in_part_a(split, 0, length))


@jitable
def _compute_log_moment(
    n: int, a: int, b: int, x: int, tilt: float, log_factorials: np.ndarray
) -> float:
    """Return log E[exp(`tilt` (X - `x`))], where X is the overlap of `a` and `b` among `n` rows.

    X is hypergeometric. The series is summed outwards from its largest term.
    """
    odds, remainder = exp(tilt), n - a - b
    min_overlap, max_overlap = max(0, -remainder), min(a, b)
    mode, high = min_overlap, max_overlap
    while mode < high:
        k = (mode + high) >> 1
        if odds * (a - k) * (b - k) > (k + 1.0) * (remainder + k + 1):
            mode = k + 1
        else:
            high = k
    total, term = 1.0, 1.0
    for k in range(mode, max_overlap):
        term *= odds * (a - k) * (b - k) / ((k + 1.0) * (remainder + k + 1))
        total += term
        if term < _SERIES_TOLERANCE:
            break
    term = 1.0
    for k in range(mode, min_overlap, -1):
        term *= k * (remainder + k + 0.0) / (odds * (a - k + 1) * (b - k + 1))
        total += term
        if term < _SERIES_TOLERANCE:
            break
    logs = log_factorials
    log_numerator = logs[a] + logs[n - a] + logs[b] + logs[n - b] - logs[n]
    log_denominator = logs[mode] + logs[a - mode] + logs[b - mode] + logs[remainder + mode]
    return log_numerator - log_denominator + tilt * (mode - x) + log(total)


@jitable
def _evaluate_split(
    strata: BitsetStrata, sign: int, log_bonferroni_factor: float
) -> tuple[float, bool]:
    """Return the adjusted -log p of the contingency tables, and whether the effect is large.

    p is the Chernoff bound on the exact tail in direction `sign`, tilted by the Mantel-Haenszel
    odds ratio. The tables are reset to zero.
    """
    tables, expected, concordant, discordant = strata.contingency_tables, 0.0, 1e-300, 1e-300
    a_count = b_count = joint_count = 0
    for stratum in range(len(tables)):
        n, a = tables[stratum, COUNT_ROWS], tables[stratum, COUNT_A]
        b, x = tables[stratum, COUNT_B], tables[stratum, COUNT_BOTH]
        a_count, b_count, joint_count = a_count + a, b_count + b, joint_count + x
        if a and b:
            expected += a * b / n
            concordant += x * (n - a - b + x) / n
            discordant += (a - x) * (b - x) / n
    tilt = sign * min(sign * (log(concordant) - log(discordant)), MAX_EXPONENTIAL_TILT)
    neg_log_p = -log_bonferroni_factor
    # By Jensen's inequality, -log p is at most tilt * (joint_count - expected).
    can_pass = sign * tilt > 0 and tilt * (joint_count - expected) > log_bonferroni_factor
    for stratum in range(len(tables)):
        n, a = tables[stratum, COUNT_ROWS], tables[stratum, COUNT_A]
        b, x = tables[stratum, COUNT_B], tables[stratum, COUNT_BOTH]
        if can_pass and 0 < a < n and 0 < b < n:
            neg_log_p -= _compute_log_moment(n, a, b, x, tilt, strata.log_factorials)
        for column in range(4):
            tables[stratum, column] = 0
    return max(neg_log_p, 0.0), has_min_effect(joint_count + 0.0, expected, min(a_count, b_count))


@jitable
def _test_splits(
    strata: BitsetStrata,
    design: BitsetDesign,
    tidsets: np.ndarray,
    itemset: np.ndarray,
    sign: int,
    shift: int,
    log_bonferroni_factor: float,
    min_neg_log_p: float,
    needs_p_value: bool,
) -> tuple[float, int]:
    """Return the lowest adjusted -log p of the splits of `itemset`, and the first to fail or -1.

    The design effect is expensive and can only lower the result, so a second pass applies it once
    the first has not decided. Without `needs_p_value`, a failure ends the test.
    """
    length, weakest, failed_split = len(itemset), inf, -1
    mask_count = 1 << length if length <= MAX_EXHAUSTIVE_SPLIT_LENGTH else 0
    for pass_index in range(2 if len(design.subjects) else 1):
        uses_design = pass_index == 1
        for split in range(length + mask_count):
            if not _is_canonical_split(split, length):
                continue
            a_length = fill_contingency_tables(strata, tidsets, itemset, split, shift, uses_design)
            design_effect = 1.0
            if uses_design:
                design_effect = compute_design_effect(strata, design, a_length, shift, sign)
            neg_log_p, is_large = _evaluate_split(strata, sign, log_bonferroni_factor)
            if neg_log_p > 0 and design_effect > 1:
                unadjusted = (neg_log_p + log_bonferroni_factor) / design_effect
                neg_log_p = max(unadjusted - log_bonferroni_factor, 0.0)
            weakest = min(weakest, neg_log_p)
            if failed_split < 0 and (neg_log_p < min_neg_log_p or not is_large):
                failed_split = split
            if failed_split >= 0 and (weakest == 0 or not needs_p_value):
                return weakest, failed_split
    return weakest, failed_split


@kernel
def run_productivity_tests(
    strata: BitsetStrata,
    design: BitsetDesign,
    tidsets: np.ndarray,
    missing_items: np.ndarray,
    indptr: np.ndarray,
    items: np.ndarray,
    signs: np.ndarray,
    shifts: np.ndarray,
    log_bonferroni_factors: np.ndarray,
    min_neg_log_p: float,
    neg_log_p_values: np.ndarray,
    subset_lengths: np.ndarray,
    first: int,
    step: int,
) -> None:
    """Test every `step`-th itemset from `first` on, and find its significant subset.

    Backward elimination removes part A of the first split that fails, until a subset passes.

    Args:
        missing_items: the argument of `select_known_rows`; empty if no value is missing.
        indptr, items: the itemsets, most frequent item first, as indices into `tidsets`. Each
            significant subset is moved to the front of its itemset.
        signs: by itemset, 1 to test for positive association and -1 for negative.
        shifts: by itemset, the argument of `fill_contingency_tables`.
        log_bonferroni_factors: by itemset length.
        min_neg_log_p: the threshold of a split.
        neg_log_p_values: output; by itemset, the adjusted -log p of itself and of its subset.
        subset_lengths: output; stays 0 for an itemset without a significant subset.
    """
    for itemset_index in range(first, len(signs), step):
        itemset = items[indptr[itemset_index] : indptr[itemset_index + 1]]
        sign, shift, length = signs[itemset_index], shifts[itemset_index], len(itemset)
        while length > 1:
            subset, is_whole = itemset[:length], length == len(itemset)
            if len(missing_items):
                select_known_rows(strata, tidsets, missing_items, subset)
            factor = log_bonferroni_factors[length]
            neg_log_p, failed_split = _test_splits(
                strata, design, tidsets, subset, sign, shift, factor, min_neg_log_p, is_whole
            )
            neg_log_p_values[itemset_index, 1] = neg_log_p
            if is_whole:
                neg_log_p_values[itemset_index, 0] = neg_log_p
            if failed_split < 0:
                subset_lengths[itemset_index] = length
                break
            kept_count = 0
            for index in range(length):
                if not is_in_part_a(failed_split, index, length):
                    itemset[kept_count] = itemset[index]
                    kept_count += 1
            length = kept_count if sign > 0 else 0
