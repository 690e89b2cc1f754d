"""Tests of the parameter estimation for one group."""

import numpy as np
import pytest

from orangecontrib.patterns.core.maxent.coroutines import run_to_completion
from orangecontrib.patterns.core.maxent.fitting.group_fit import GroupFit
from orangecontrib.patterns.core.maxent.model.decision_diagram import build_diagram


def test_fit_converges_from_logits_whose_probabilities_underflow():
    """Long runs on data with many exact implications produce parameters of this magnitude."""
    diagram = build_diagram([(0, 1, 2), (2, 3)], 100)
    target_frequencies = np.array([0.5, 0.5, 0.5, 0.5, 0.2, 0.3])
    baseline_fit, extreme_fit = (
        GroupFit(diagram, np.r_[[logit] * 4, 0.0, 0.0], target_frequencies, fit_items=True)
        for logit in (0.0, 900.0)
    )
    for fit in (baseline_fit, extreme_fit):
        run_to_completion(fit.run())
    assert extreme_fit.has_converged and extreme_fit.entropy == pytest.approx(baseline_fit.entropy)
