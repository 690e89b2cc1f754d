"""Monotonic calibration of predicted probabilities.

A calibration curve is a tuple with one log-odds shift for each of `KNOTS`. Shifts between knots
are interpolated linearly.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

KNOTS = np.array([-6, -4, -3, -2, -1, 0, 1, 2, 3, 5.0])
"""In log odds. Stored curves have one shift per knot, so the knots must not change."""
IDENTITY_CURVE = (0.0,) * len(KNOTS)
_SMOOTHNESS_PRECISION = 30.0
"""Prior precision of the difference between adjacent shifts; higher gives a smoother curve."""
_SHIFT_PRECISION = 1.0
"""Prior precision of each shift; it keeps the curve near the identity where data is sparse."""
_MAX_ABSOLUTE_LOG_ODDS = 15
"""Log odds are clipped to this magnitude, so that probabilities of 0 and 1 have a finite loss."""
_LOG_ODDS_DECIMALS = 1
"""Examples are binned by rounded log odds, which bounds the optimizer's cost."""
_MIN_CURVE_SLOPE = 0.1
"""A positive slope makes calibration preserve the order of probabilities."""


def calibrate_probabilities(probabilities: np.ndarray, curve: tuple[float, ...]) -> np.ndarray:
    """Return `probabilities` with their log odds shifted by the calibration `curve`."""
    log_odds = logit(probabilities)
    return expit(log_odds + np.interp(log_odds, KNOTS, curve))


def fit_calibration_curve(probabilities: np.ndarray, y_true: np.ndarray) -> tuple[float, ...]:
    """Return the curve that calibrates the predicted `probabilities` to the 0/1 labels `y_true`.

    The fit is a logistic regression, with a Gaussian prior that favors small shifts and small
    differences between adjacent shifts. Without examples, the result is `IDENTITY_CURVE`.
    """
    log_odds = logit(probabilities).clip(-_MAX_ABSOLUTE_LOG_ODDS, _MAX_ABSOLUTE_LOG_ODDS)
    bin_log_odds, bin_indices = np.unique(log_odds.round(_LOG_ODDS_DECIMALS), return_inverse=True)
    if len(bin_log_odds) == 0:
        return IDENTITY_CURVE
    example_counts = np.bincount(bin_indices)
    positive_counts = np.bincount(bin_indices, y_true)
    identity = np.eye(len(KNOTS))
    basis = np.array([np.interp(bin_log_odds, KNOTS, row) for row in identity])
    differences = np.diff(identity, axis=0)
    precision = _SMOOTHNESS_PRECISION * differences.T @ differences + _SHIFT_PRECISION * identity

    def compute_loss_and_gradient(shifts: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = bin_log_odds + shifts @ basis
        log_loss = example_counts @ np.logaddexp(0, shifted) - positive_counts @ shifted
        gradient = basis @ (example_counts * expit(shifted) - positive_counts)
        return log_loss + shifts @ precision @ shifts / 2, gradient + precision @ shifts

    shifts = minimize(
        compute_loss_and_gradient, np.zeros(len(KNOTS)), jac=True, method="L-BFGS-B"
    ).x
    min_slope_line = _MIN_CURVE_SLOPE * KNOTS
    monotonic_log_odds = np.maximum.accumulate(KNOTS + shifts - min_slope_line) + min_slope_line
    return tuple((monotonic_log_odds - KNOTS).tolist())
