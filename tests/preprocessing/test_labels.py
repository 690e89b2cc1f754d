"""Tests for the natural sort order of item labels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns.preprocessing import as_table, fit_encoder
from orangecontrib.patterns.preprocessing.labels import argsort_natural


@given(st.lists(st.text("aB019 ²", max_size=4), unique=True), st.randoms())
def test_natural_order_is_independent_of_input_order(labels, rng):
    shuffled = rng.sample(labels, len(labels))
    assert [labels[index] for index in argsort_natural(labels)] == [
        shuffled[index] for index in argsort_natural(shuffled)
    ]


@pytest.mark.parametrize("labels", [["2", "007", "7", "10"], ["2", "007", "7", "10", "a9", "A10"]])
def test_encoder_labels_are_in_natural_order(labels):
    assert fit_encoder(as_table([labels[::-1]]))[0].labels == tuple(labels)
