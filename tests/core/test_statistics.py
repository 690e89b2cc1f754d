"""Tests of the statistics on 2-by-2 contingency tables."""

import numpy as np
import pytest
from scipy.stats import fisher_exact
from scipy.stats.contingency import relative_risk

from orangecontrib.patterns.core.statistics import compute_fisher_neg_log_p, compute_risk_ratio


@pytest.mark.parametrize("joint_count", [2, 9, 25])
def test_fisher_p_value_and_risk_ratio_match_scipy(joint_count):
    table = [[joint_count, 30 - joint_count], [50 - joint_count, 120 + joint_count]]
    expected_p_value = fisher_exact(table, "greater" if joint_count > 7.5 else "less").pvalue
    assert np.exp(-compute_fisher_neg_log_p(joint_count, 30, 50, 200)) == pytest.approx(
        expected_p_value
    )
    risk = relative_risk(joint_count, 50, 30 - joint_count, 150)
    expected = risk.relative_risk, *risk.confidence_interval()
    assert compute_risk_ratio(joint_count, 50, 30 - joint_count, 150) == pytest.approx(
        expected, rel=1e-3
    )
