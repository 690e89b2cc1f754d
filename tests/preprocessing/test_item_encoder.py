"""Tests for applying a fitted `ItemEncoder` to its training data and to new data."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from Orange.data import Domain, Table

from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.preprocessing import (
    ItemEncoder,
    as_table,
    ensure_basket_rows,
    fit_encoder,
)

from ..support import baskets
from .support import (
    convert_to_baskets,
    create_survey_table,
    create_table,
    decode_rows,
    encode_to_item_labels,
)


@given(baskets())
def test_baskets_round_trip_through_sparse_and_dense_tables(rows):
    table = as_table(rows)
    encoder, encoded = fit_encoder(table)
    assert encoder.labels == tuple(variable.name for variable in table.domain.attributes)
    assert encoded.matrix.indices.dtype == np.int32
    assert encoded.matrix.dtype == bool
    assert decode_rows(encoder, encoded) == encode_to_item_labels(table.to_dense()) == rows
    assert decode_rows(encoder, encoder.encode_table(table.to_dense())) == rows


@pytest.mark.parametrize("name", ["zoo", "titanic", "iris", "heart_disease", "housing"])
def test_encoding_is_invariant_to_order_sparsity_and_pickling(name):
    table = Table(name)
    assert ensure_basket_rows(table) == (table, ())
    encoder, encoded = fit_encoder(table)
    assert not any("Make Baskets" in note or "lists" in note for note in encoded.notes)
    expected_rows = decode_rows(encoder, encoded)

    domain = Domain(table.domain.attributes[::-1], table.domain.class_vars)
    reversed_table = table.transform(domain)[::-1]
    assert fit_encoder(reversed_table)[0].labels == encoder.labels
    unpickled_encoder = pickle.loads(pickle.dumps(encoder))
    for new_table in (reversed_table, reversed_table.to_sparse()):
        new_encoded = unpickled_encoder.encode_table(new_table)
        assert decode_rows(encoder, new_encoded) == expected_rows[::-1]
        assert not new_encoded.unseen_counts.any()
    assert decode_rows(encoder, unpickled_encoder.encode_table(table[5:6])) == expected_rows[5:6]


def test_unseen_values_and_mismatched_columns_are_reported():
    encoder, _ = fit_encoder(
        create_table(colour=["red", "blue"], size=["S", "L"], fig=["yes", "no"])
    )
    new_table = create_table(yam=[1, 0], fig=[False, True], colour=["green", "red"])
    encoded = encoder.encode_table(new_table)
    assert decode_rows(encoder, encoded) == [[], ["colour=red", "fig"]]
    assert encoded.unseen_counts.tolist() == [2, 0]
    assert "“size”" in encoded.notes[0]
    assert "“colour=green” and “yam”" in encoded.notes[1]


def test_new_baskets_are_encoded_in_any_layout():
    vocabulary = Dataset.from_data([["fig", "oat"], ["oat"]]).vocabulary
    for new_data in (
        [["fig", "yam"]],
        create_table(order=[1, 1], product=["fig", "yam"]),
        create_table(items=["yam, fig"]),
        create_table(yam=[2], fig=[1]),
    ):
        encoded = vocabulary.encode_data(new_data)
        assert [vocabulary.get_labels(row) for row in encoded.matrix.tolil().rows] == [("fig",)]
        assert encoded.unseen_counts.tolist() == [1]


def test_interval_alias_resolves_to_integer_range_label():
    table = create_table(age=[20, 31, 45, 52, 38, 61, 27, 70, 44])
    vocabulary = Dataset.from_data(table).vocabulary
    assert vocabulary.get_labels(vocabulary.to_itemset(["38≤age<50"])) == ("age=38–49",)


def test_unnormalized_label_matches_normalized_item():
    encoder = ItemEncoder(("a  b", "c"))
    assert decode_rows(encoder, encoder.encode_table(as_table([["a  b"]]))) == [["a  b"]]


def test_missing_value_is_unseen_if_training_data_had_none():
    new_table = create_survey_table(sure=[1, 0, None, None])
    survey_encoder, _ = fit_encoder(create_survey_table())
    assert survey_encoder.encode_table(new_table).unseen_counts.tolist() == [0, 0, 1, 1]

    quantity_encoder, _ = fit_encoder(create_table(fig=[0, 3, 0, 2], oat=[4, 0, 0, 1]))
    encoded = quantity_encoder.encode_table(create_table(fig=[0, None], oat=[1, 1]))
    assert encoded.unseen_counts.tolist() == [0, 1]

    basket_table = convert_to_baskets(create_survey_table())
    basket_encoder, _ = fit_encoder(basket_table)
    for table in (new_table, new_table.transform(basket_table.domain)):
        assert "“sure=missing”" in " ".join(basket_encoder.encode_table(table).notes)


def test_version_1_encoder_ignores_missing_values():
    encoder = ItemEncoder(("vote",), {"vote": None})
    for name in ("column_items", "missing_labels", "bin_medians", "bin_ranges", "constant_columns"):
        del vars(encoder)[name]  # version 1 pickles lack these fields
    encoder = pickle.loads(pickle.dumps(encoder))
    assert encoder.encode_table(create_survey_table()[:, "vote"]).unseen_counts.tolist() == [0] * 4
    assert encoder.get_column_items() == {"vote": ("vote",)}
