"""Tests of the length-conditional anomaly score."""

import numpy as np

from orangecontrib.patterns.analysis.scoring.anomaly_score import AnomalyScorer


def test_anomaly_score_is_z_score_at_every_row_length():
    rng = np.random.default_rng(0)
    lengths = np.repeat([1, 2, 5, 20], 200)
    bits = 3 * lengths**1.3 + rng.normal(size=800) * 3 * lengths
    expected = [(sample - sample.mean()) / sample.std() for sample in bits.reshape(4, -1)]
    scorer = AnomalyScorer.fit(lengths, bits)
    np.testing.assert_allclose(scorer(lengths, bits), np.concatenate(expected))
    assert np.isfinite(scorer(np.array([0, 900]), np.array([0, 1e4]))).all()
