"""Tests of the design effect of a group comparison."""

import numpy as np
import pytest
import scipy.sparse as sp

from orangecontrib.patterns.core.contrast.design_effect import compute_marginal_design_effects
from orangecontrib.patterns.core.sampling_design import SamplingDesign

RNG = np.random.default_rng(0)
TERMS, LABELS = RNG.random((5, 3000)) < 0.3, (RNG.random(3000) < 0.4).astype(float)


@pytest.mark.parametrize("copy_count", [1, 7])
def test_design_effect_of_copied_rows_is_their_count(copy_count):
    subjects = np.repeat(np.arange(3000), copy_count)
    design = SamplingDesign(len(subjects), subjects)
    effects = compute_marginal_design_effects(
        design, sp.csr_array(TERMS[:, subjects] * 1.0), LABELS[subjects], design.row_weights
    )
    assert effects == pytest.approx(copy_count)


def test_design_effect_of_independent_weights_is_that_of_kish():
    weights = np.random.default_rng(1).lognormal(0, 0.5, 3000)
    design = SamplingDesign(3000, weights=weights / weights.mean())
    effects = compute_marginal_design_effects(
        design, sp.csr_array(TERMS * 1.0), LABELS, design.row_weights
    )
    assert effects == pytest.approx(3000 / design.effective_row_count, rel=0.07)
