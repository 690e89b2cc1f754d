"""Statistics of a 2x2 table of sums of weights. Arguments are those of `compute_log_odds_ratio`."""

from typing import Any

import numpy as np

from ..statistics import compute_fisher_neg_log_p, compute_marginal_gain

_WEIGHT_RESOLUTION = 2.0**-10
"""Sums of multiples of a power of two are exact, so no derived cell becomes negative."""


def _round_table(
    joint_count: Any, support: Any, group_size: Any, n_rows: Any, unit: Any
) -> tuple[Any, Any, Any, Any]:
    """Return the arguments as counts of `unit`, with each cell rounded to a whole number."""
    both, pattern_only, group_only, neither = (
        np.maximum(np.rint(cell / unit), 0)
        for cell in (
            joint_count,
            support - joint_count,
            group_size - joint_count,
            n_rows - support - group_size + joint_count,
        )
    )
    return both, both + pattern_only, both + group_only, both + pattern_only + group_only + neither


def compute_weighted_gain(joint_count: Any, support: Any, group_size: Any, n_rows: Any) -> Any:
    """Return `compute_marginal_gain` for counts that have rounding errors."""
    table = _round_table(joint_count, support, group_size, n_rows, _WEIGHT_RESOLUTION)
    return _WEIGHT_RESOLUTION * compute_marginal_gain(*table)


def compute_effective_fisher_neg_log_p(
    joint_count: Any, support: Any, group_size: Any, n_rows: Any, design_effect: Any = 1.0
) -> Any:
    """Return -log p of Fisher's test on the effective counts: those divided by `design_effect`."""
    *counts, total = _round_table(joint_count, support, group_size, n_rows, design_effect)
    return compute_fisher_neg_log_p(counts[0], counts[1], counts[2], np.maximum(total, 1))
