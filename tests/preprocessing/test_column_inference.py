"""Tests for the inference of column types, and for the handling of row weights."""

import numpy as np
import pytest
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.patterns import DataError, KrimpLearner, Slim, apply_summary
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.preprocessing import EncoderOptions, as_table, fit_encoder

from .support import (
    convert_to_baskets,
    create_table,
    decode_rows,
    encode_to_item_labels,
    merge_duplicate_rows,
)


def test_negative_items_are_included_only_on_request():
    zoo = Table("zoo")
    first_row = set(encode_to_item_labels(zoo)[0])
    assert {"hair", "legs=4", "type=mammal"} <= first_row
    assert not any("venomous" in label for label in first_row)
    first_row = set(encode_to_item_labels(zoo, includes_negative_items=True)[0])
    assert {"hair", "venomous=no"} <= first_row


def test_class_values_are_items_unless_excluded():
    assert {"survived=no", "survived=yes"} <= set(fit_encoder(Table("titanic"))[0].labels)
    zoo = Table("zoo")
    encoder, _ = fit_encoder(zoo, EncoderOptions(includes_class=False))
    assert not any(label.startswith("type") for label in encoder.labels)
    assert not encoder.encode_table(zoo).unseen_counts.any()


def test_identifiers_are_dropped_and_blank_tokens_are_missing():
    table = create_table(
        row=range(12),
        name=[f"n{index}" for index in range(12)],
        colour=["red", "?", "", None] * 3,
    )
    encoder, encoded = fit_encoder(table)
    assert decode_rows(encoder, encoded) == ([["colour=red"]] + [["colour=missing"]] * 3) * 3
    assert encoded.notes == ("Left out as identifiers: “row” and “name”.",)
    assert not encoder.encode_table(table).unseen_counts.any()


def test_constant_columns_and_ascending_ids_are_dropped():
    table = create_table(
        n=np.arange(12) ** 2 + 900, land=["UK"] * 12, ok=[1] * 12, sex=["f", "m"] * 6
    )
    encoder, encoded = fit_encoder(table)
    assert encoder.labels == ("sex=f", "sex=m")
    assert encoded.notes == (
        "Left out as identifiers: “n”.",
        "Left out as the same in every row: “land” and “ok”.",
    )
    new_table = create_table(land=["UK", "FR"], ok=["yes", "no"], sex=["f", "m"])
    assert encoder.encode_table(new_table).unseen_counts.tolist() == [0, 2]


def test_ratings_with_missing_values_are_not_quantities():
    ratings = [1, 2, 3, 4, 5, 5, 4, None]
    table = create_table(taste=ratings, look=ratings)
    assert encode_to_item_labels(table)[0] == ["look=1–2", "taste=1–2"]


def test_numeric_strings_with_blank_cell_are_discretized():
    encoder, _ = fit_encoder(create_table(paid=[f"{number}.5" for number in range(30)] + [" "]))
    assert encoder.labels == ("10≤paid<20", "paid<10", "paid=missing", "paid≥20")


def test_visible_attributes_in_bag_of_words_are_categorical():
    word_variable = ContinuousVariable("tea")
    word_variable.attributes["hidden"] = True
    domain = Domain([DiscreteVariable("sex", ("m", "f")), ContinuousVariable("age"), word_variable])
    table = Table.from_numpy(domain, sp.csr_matrix([[0, 30, 0.4], [1, 50, 0]]))
    assert encode_to_item_labels(table) == [["age=30", "sex=m", "tea"], ["age=50", "sex=f"]]


def test_sparse_column_with_negative_values_is_not_presence_column():
    domain = Domain([ContinuousVariable("fig"), ContinuousVariable("debt")])
    table = Table.from_numpy(domain, sp.csr_matrix([[1, -2.5], [0, 0], [1, -2.5]]))
    assert encode_to_item_labels(table) == [["debt=-2.5", "fig"], ["debt=0"], ["debt=-2.5", "fig"]]


def test_list_columns_and_padded_baskets_are_split_into_items():
    list_table = create_table(x=[["a,b", "c"], ["c"], []])
    assert encode_to_item_labels(list_table) == [["a,b", "c"], ["c"], []]
    padded_table = create_table(Item1=["fig", "oat"], Item2=["oat", None])
    assert encode_to_item_labels(padded_table) == [["fig", "oat"], ["oat"]]


def test_names_with_commas_are_not_split():
    towns = ["Paris, France", "Lyon, France", "Rome, Italy", "Milan, Italy", "Monaco"]
    assert encode_to_item_labels(create_table(town=towns))[0] == ["town=Paris, France"]


def test_basket_list_and_quantity_data_have_no_column_items():
    list_table = create_table(items=["a, b", "b"])
    quantity_table = create_table(fig=[0, 3, 0, 2], oat=[4, 0, 0, 1])
    for table in (
        as_table([["a", "b"], ["b"]]),
        list_table,
        quantity_table,
        convert_to_baskets(quantity_table),
    ):
        assert fit_encoder(table)[0].get_column_items() == {}


def test_text_only_table_raises_error_with_column_name():
    table = Table.from_list(Domain([], metas=[StringVariable("story")]), [["once"], ["twice"]])
    with pytest.raises(DataError, match="Text columns give no items: “story”"):
        Dataset.from_data(table)


@pytest.mark.parametrize(("measurement_count", "is_table"), [(5, False), (1000, True)])
def test_many_measurement_columns_make_count_data_tabular(measurement_count, is_table):
    rng = np.random.default_rng(0)
    sparse_counts = rng.poisson(rng.exponential(0.2, (40, 1)), (40, 100))
    x = np.hstack([rng.normal(size=(40, measurement_count)), sparse_counts])
    assert Dataset.from_data(Table.from_numpy(None, x)).is_table == is_table


def test_weighted_rows_are_equivalent_to_repeated_rows():
    titanic = Table("titanic")
    weighted_table = merge_duplicate_rows(titanic)
    expected = Dataset.from_data(titanic)
    expected_matrix = expected.vocabulary.encode_data(weighted_table).matrix
    for table in (weighted_table, convert_to_baskets(weighted_table)):
        dataset = Dataset.from_data(table)
        assert dataset.vocabulary.n_rows == 2201
        assert dataset.table is table
        assert dataset.transactions.weights.tolist() == expected.transactions.weights.tolist()
        assert (dataset.get_ranked_rows().matrix != expected_matrix).nnz == 0
    weighted_model = KrimpLearner()(weighted_table)
    expected_model = KrimpLearner()(titanic)
    np.testing.assert_allclose(
        weighted_model(weighted_table, weighted_model.Probs),
        expected_model(weighted_table, expected_model.Probs),
    )


def test_outputs_contain_each_weighted_row_once():
    table = merge_duplicate_rows(Table("titanic"))
    summary = Slim()(table)
    assert summary.bits == pytest.approx(Slim()(Table("titanic")).bits)
    assert apply_summary(summary).table.ids.tolist() == table.ids.tolist()
    supports = [pattern.support for pattern in summary.patterns]
    assert (table.W @ summary.occurrences()).tolist() == supports


def test_discretization_uses_row_weights():
    domain = Domain([ContinuousVariable("v")])
    values = np.c_[[0.5, 1.5, 2.5, 3.5, 4.5, 9.5]]
    weights = np.array([9.0, 9, 3, 3, 3, 0])
    dataset = Dataset.from_data(Table.from_numpy(domain, values, W=weights))
    assert dataset.vocabulary.supports.tolist() == [9, 9, 9]
    assert dataset.get_ranked_rows().matrix.shape[0] == 6


def test_items_only_in_zero_weight_rows_raise_data_error():
    table = as_table([["fig"], []])
    with table.unlocked():
        table.set_weights([0, 3])
    with pytest.raises(DataError, match="no usable items"):
        Dataset.from_data(table)


@pytest.mark.parametrize("weight", [-0.5, -1, np.nan, 1e12])
def test_invalid_weight_raises_data_error(weight):
    table = merge_duplicate_rows(Table("titanic"))
    with table.unlocked():
        table.W[0] = weight
    for consume_table in (Dataset.from_data, KrimpLearner()):
        with pytest.raises(DataError, match="weights"):
            consume_table(table)
