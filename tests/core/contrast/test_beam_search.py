"""Tests of the beam search for conjunctions."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp

from orangecontrib.patterns.core.contrast import beam_search
from orangecontrib.patterns.core.contrast.beam_search import ConjunctionBeamSearch
from orangecontrib.patterns.core.monitor import Monitor


def test_best_pair_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    matrix = rng.random((800, 7)) < 0.5
    labels = (rng.random(800) < 0.2 + 0.5 * (matrix[:, 2] & matrix[:, 5])).astype(float)
    search = ConjunctionBeamSearch(sp.csr_array(matrix), np.arange(7), Monitor())
    best_pair = max(
        combinations(range(7), 2), key=lambda pair: labels[matrix[:, pair].all(1)].mean()
    )
    assert search.find_candidates(labels, np.full(800, labels.mean()))[0] == best_pair == (2, 5)


@pytest.mark.parametrize("max_sparse_density", [0, 1])
def test_candidates_do_not_depend_on_tiles_or_sparse_products(monkeypatch, max_sparse_density):
    rng = np.random.default_rng(0)
    matrix = rng.random((900, 40)) < 0.3
    labels = (rng.random(900) < 0.2 + 0.5 * (matrix[:, 2] ^ matrix[:, 35])).astype(float)
    weights, probabilities = rng.lognormal(0, 0.5, 900), rng.uniform(0.3, 0.5, 900)

    def find_candidates():
        search = ConjunctionBeamSearch(sp.csr_array(matrix), np.arange(40), Monitor(), weights)
        return search.find_candidates(labels, probabilities)

    expected = find_candidates()
    monkeypatch.setattr(beam_search, "_TILE_SIZE", 7)
    monkeypatch.setattr(beam_search, "_MAX_SPARSE_DENSITY", max_sparse_density)
    assert find_candidates() == expected and len(expected) > 80
