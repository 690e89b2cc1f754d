"""The row search against plain numpy, on tidsets that span several chunks."""

import numpy as np
import scipy.sparse as sp

from orangecontrib.patterns import Slim


def test_supports_and_usages_include_all_tidset_chunks():
    matrix = np.random.default_rng(0).random((150_000, 30)) < 0.4
    matrix[::7, :3] = True
    summary = Slim(8)(sp.csr_array(matrix))
    assert summary.dataset.transactions.n_distinct_rows > 2 * 64 * 1024
    assert len(summary.patterns) == 8
    usages = summary.compute_explanation_matrix().sum(axis=0)
    for pattern, usage in zip(summary.patterns, usages, strict=True):
        assert pattern.support == matrix[:, list(map(int, pattern.items))].all(axis=1).sum()
        assert pattern.usage == usage
