"""Randomization of tables and baskets."""

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.patterns import synthetic
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.significance.randomization import shuffle_item_matrix


@pytest.mark.parametrize("data", [Table("zoo"), synthetic.baskets(500, 5)])
def test_shuffling_preserves_supports_and_null_model_likelihood(data):
    dataset = Dataset.from_data(data)
    shuffled = shuffle_item_matrix(dataset, np.random.default_rng(0))
    assert (shuffled != dataset.matrix).nnz > shuffled.nnz / 2
    assert shuffled.sum(axis=0).tolist() == dataset.vocabulary.supports.tolist()
    model = dataset.get_null_model().model
    expected_bits = model.compute_row_bits(dataset.matrix).sum()
    assert model.compute_row_bits(shuffled).sum() == pytest.approx(expected_bits)
