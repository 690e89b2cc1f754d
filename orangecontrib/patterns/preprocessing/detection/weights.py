"""Detection of sampling weight columns, as opposed to measurements such as a body weight."""

from collections.abc import Iterable

import numpy as np

from .lexicon import has_role_name

WEIGHT_ROLES = ("final_weight", "design_weight", "ambiguous_weight", "bare_weight")
"""The roles of weight column names. If a table has several, the earliest role is used."""

# Empirical thresholds. They trade undetected weights for measurements that are taken as weights.
_MIN_POSITIVE_FRACTION = 0.5
"""Respondents outside the weighted sample have 0 or no weight, but most rows have one."""
_MAX_MEASUREMENT_DECIMALS = 3
"""A measurement is recorded at most to the gram. More decimals indicate a computed value."""
_ROUNDED_MEAN_RANGE = 0.85, 1.15
"""For normalized weights: the minimum arithmetic mean and the maximum geometric mean."""
_COMPUTED_MEAN_RANGE = 0.0, 1.5
"""The same bounds for computed values. They are wider, to include a subset of a sample."""
_MAX_BODY_WEIGHT = 500
"""A larger median is no body or parcel weight in kilograms or pounds."""
_MIN_EXPANSION_WEIGHT_VARIATION = 0.4
"""The coefficient of variation above which large computed values sum to a population size."""


def is_sampling_weight(name: str, values: np.ndarray, column_names: Iterable[str]) -> bool:
    """Return whether the column `name`, which has one of `WEIGHT_ROLES`, has sampling weights.

    Args:
        values: the column as floats, with NaN for a missing value.
        column_names: the names of all columns of its table.
    """
    weights = values[values > 0]
    if (
        len(weights) <= _MIN_POSITIVE_FRACTION * len(values)
        or (values < 0).any()
        or np.isinf(weights).any()
    ):
        return False
    if has_role_name(name, "design_weight"):
        return True
    has_physical_columns = any(has_role_name(other, "physical") for other in column_names)
    is_large = bool(np.median(weights) > _MAX_BODY_WEIGHT)
    is_computed = not _is_rounded(weights, _MAX_MEASUREMENT_DECIMALS)
    min_mean, max_geometric_mean = _COMPUTED_MEAN_RANGE if is_computed else _ROUNDED_MEAN_RANGE
    is_normalized = bool(
        not _is_rounded(weights, 0)
        and weights.mean() >= min_mean
        and np.exp(np.log(weights).mean()) <= max_geometric_mean
    )
    if not has_role_name(name, "bare_weight"):
        return is_normalized or is_large or not has_physical_columns
    is_expansion_weight = bool(
        is_large
        and is_computed
        and weights.std() >= _MIN_EXPANSION_WEIGHT_VARIATION * weights.mean()
    )
    return (is_normalized or is_expansion_weight) and not has_physical_columns


def _is_rounded(values: np.ndarray, decimals: int) -> bool:
    """Return whether `values` have at most `decimals` decimals, within float32 precision."""
    return bool(np.allclose(values, values.round(decimals), rtol=1e-7, atol=0))
