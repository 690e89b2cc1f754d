"""The chunked polynomial kernels against plain numpy, on arrays that span several chunks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from orangecontrib.patterns.core.maxent.model.forward_backward import LOG_ZERO
from orangecontrib.patterns.core.maxent.model.symmetric_polynomials import (
    SymmetricPolynomial,
    log_correlate,
)

seeds = st.integers(0, 2**32)


def compute_log_coefficients(logits, degree):
    """Return the log coefficients, up to `degree`, of the product of all (1 + exp(logit) x)."""
    coefficients = np.array([0.0] + [-np.inf] * degree)
    for logit in logits:
        coefficients[1:] = np.logaddexp(coefficients[1:], coefficients[:-1] + logit)
    return coefficients


@given(seeds, st.integers(1, 150), st.sampled_from([1, 30, 500]), st.sampled_from([0, 0.5, 0.97]))
def test_log_correlate_matches_logsumexp(seed, length, scale, zero_fraction):
    rng = np.random.default_rng(seed)
    log_weights = np.cumsum(rng.normal(0, scale, length))
    message = np.cumsum(rng.normal(0, scale, 160))
    message[rng.random(160) < zero_fraction] = LOG_ZERO
    for lag, actual in enumerate(log_correlate(message, log_weights, 160)):
        expected = logsumexp(log_weights[: 160 - lag] + message[lag : lag + length])
        assert actual == pytest.approx(LOG_ZERO if expected < LOG_ZERO / 2 else expected, abs=1e-9)


@given(seeds, st.integers(1, 90), st.integers(1, 60), st.sampled_from([1, 8, 60]))
def test_symmetric_polynomial_matches_naive_product(seed, n_items, degree, scale):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, scale, n_items)
    polynomial = SymmetricPolynomial(logits, degree)
    log_coefficients = compute_log_coefficients(logits, degree)
    assert polynomial.log_coefficients == pytest.approx(
        np.maximum(log_coefficients, LOG_ZERO), abs=1e-8
    )
    max_count = min(degree, n_items)
    count_mass = np.zeros(degree + 1)
    count_mass[: max_count + 1] = rng.random(max_count + 1) * (rng.random(max_count + 1) < 0.5)
    for item, actual in enumerate(polynomial.compute_inclusion_probabilities(count_mass)):
        other_coefficients = compute_log_coefficients(np.delete(logits, item), degree)
        conditional_probabilities = np.exp(
            logits[item] + other_coefficients[:max_count] - log_coefficients[1 : max_count + 1]
        )
        expected = count_mass[1 : max_count + 1] @ conditional_probabilities
        assert actual == pytest.approx(expected, rel=1e-7, abs=1e-100)
