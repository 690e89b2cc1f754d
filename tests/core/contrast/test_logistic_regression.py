"""Tests of the incremental logistic model."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from orangecontrib.patterns.core.contrast.logistic_regression import IncrementalLogisticModel, Term


@pytest.mark.parametrize("seed", range(3))
def test_model_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    terms = rng.random((600, 4)) < 0.3
    strata = rng.integers(3, size=600)
    labels = (rng.random(600) < 0.2 + 0.3 * terms[:, 0] + 0.1 * strata).astype(float)
    model = IncrementalLogisticModel.from_strata(labels, strata)
    estimated_gains = model.estimate_gains(sp.csr_array(terms.T.astype(float)))
    actual_gain = (
        model.add_term(Term(np.flatnonzero(terms[:, 0]))).penalized_log_likelihood
        - model.penalized_log_likelihood
    )
    assert estimated_gains[0] == pytest.approx(actual_gain, rel=0.1)
    for term in terms.T:
        model = model.add_term(Term(np.flatnonzero(term)))
    model = model.drop_term(4)
    design_matrix = np.c_[np.eye(3)[strata], terms[:, [0, 2, 3]]]
    expected = (
        LogisticRegression(C=1e6, tol=1e-8)
        .fit(design_matrix, labels)
        .predict_proba(design_matrix)[:, 1]
    )
    np.testing.assert_allclose(
        model.probabilities[model.covariate_pattern_indices], expected, atol=0.003
    )
    assert model.penalized_log_likelihood == pytest.approx(
        -600 * log_loss(labels, expected), abs=0.1
    )
