"""A naive productivity test, as doc/methods-findings.md defines it, on rows that are sets."""

from collections import Counter, defaultdict
from itertools import combinations
from math import comb, log

import numpy as np


def generate_splits(itemset):
    n = len(itemset)
    for size in range(1, (n // 2 if n <= 6 else 1) + 1):
        for a in combinations(itemset, size):
            if 2 * size < n or itemset[0] in a:
                yield set(a), set(itemset) - set(a)


def compute_contingency_tables(rows, a, b, get_stratum):
    """Return, for each stratum, the counts of all rows and of those with `a`, `b` and both."""
    tables = defaultdict(lambda: np.zeros(4, int))
    for row in rows:
        tables[get_stratum(row, a)] += 1, a <= row, b <= row, a | b <= row
    return [table.tolist() for table in tables.values()]


def compute_hypergeometric_pmf(n, a, b):
    return np.array([comb(a, k) * comb(n - a, b - k) / comb(n, b) for k in range(min(a, b) + 1)])


def compute_exact_tail(tables, sign):
    total = np.ones(1)
    for n, a, b, _ in tables:
        total = np.convolve(total, compute_hypergeometric_pmf(n, a, b))
    x = sum(table[3] for table in tables)
    return total[x:].sum() if sign > 0 else total[: x + 1].sum()


def compute_chernoff_bound(tables, sign):
    concordant = sum(x * (n - a - b + x) / n for n, a, b, x in tables) + 1e-300
    discordant = sum((a - x) * (b - x) / n for n, a, b, x in tables) + 1e-300
    tilt = sign * np.clip(sign * (log(concordant) - log(discordant)), 0, 40)
    moments = []
    for n, a, b, x in tables:
        p = compute_hypergeometric_pmf(n, a, b)
        k = np.flatnonzero(p)
        moments.append(np.logaddexp.reduce(np.log(p[k]) + tilt * (k - x)))
    return float(np.exp(min(sum(moments), 0)))


def has_min_effect(tables):
    expected = sum(a * b / n for n, a, b, _ in tables)
    _, a, b, x = np.sum(tables, axis=0)
    low, high = sorted([x, expected])
    return high >= 1.25 * low or min(a, b) - low >= 1.25 * (min(a, b) - high)


def create_stratum_function(rows, is_by_length, sign):
    sizes = Counter(map(len, rows))
    has_varying_lengths = 2 * sum(min(n, sizes[size + 1]) for size, n in sizes.items()) >= len(rows)
    if not is_by_length:
        return lambda row, a: 0
    return (
        (lambda row, a: len(row - a))
        if has_varying_lengths or sign < 0
        else (lambda row, a: len(row))
    )


def run_productivity_test(rows, itemset, n_items, is_by_length, sign):
    """Return the adjusted p-value by Chernoff bound and by exact tail, and whether it passes."""
    get_stratum, k = create_stratum_function(rows, is_by_length, sign), len(itemset)
    split_tables = [
        compute_contingency_tables(rows, a, b, get_stratum) for a, b in generate_splits(itemset)
    ]
    factor = 2 * k * (k - 1) * comb(n_items, k)
    p, exact = (
        min(1, factor * max(compute_tail(tables, sign) for tables in split_tables))
        for compute_tail in (compute_chernoff_bound, compute_exact_tail)
    )
    return p, exact, p <= 0.05 and all(map(has_min_effect, split_tables))


def compute_residuals(has_a, has_b, strata, weights):
    """Return each row's weight times (A - mean A) (B - mean B), with the means of its stratum."""
    residuals = np.zeros(len(weights))
    for stratum in set(strata):
        rows = [index for index, other in enumerate(strata) if other == stratum]
        a, b = (x[rows] - np.average(x[rows], weights=weights[rows]) for x in (has_a, has_b))
        residuals[rows] = weights[rows] * a * b
    return residuals


def compute_squared_z_score(residuals, weights, units, n_units):
    """Return the t-corrected squared z-score of the sum of `residuals`, clustered by `units`."""
    centered = residuals - weights * residuals.sum() / weights.sum()
    variance = max((np.bincount(units, centered) ** 2).sum(), 1e-12)
    return (n_units - 1) * np.log1p(residuals.sum() ** 2 / (variance * n_units))


def compute_design_p_value(rows, itemset, get_stratum, subjects, weights, n_subjects):
    """Return the unadjusted p-value of positive association, divided by the design effect.

    `rows` are the known rows, and `get_stratum` takes a row's index and part A.
    """
    p_values, ones = [], np.ones(len(rows))
    for a, b in generate_splits(itemset):
        strata = [get_stratum(index, a) for index in range(len(rows))]
        has_a, has_b = (np.array([part <= row for row in rows], float) for part in (a, b))
        cells = np.column_stack([ones, has_a, has_b, has_a * has_b])
        masks = [np.array([other == stratum for other in strata]) for stratum in set(strata)]
        tables = [cells[mask].sum(axis=0).astype(int).tolist() for mask in masks]
        weighted_tables = [weights[mask] @ cells[mask] for mask in masks]
        plain, weighted = (compute_residuals(has_a, has_b, strata, w) for w in (ones, weights))
        if weighted.sum() <= 1e-9 or (np.ptp(weights) and not has_min_effect(weighted_tables)):
            return 1.0
        plain_score = compute_squared_z_score(plain, ones, np.arange(len(rows)), len(rows))
        score = compute_squared_z_score(weighted, weights, subjects, min(n_subjects, len(rows)))
        p_values.append(compute_chernoff_bound(tables, 1) ** (1 / max(plain_score / score, 1)))
    return max(p_values)
