"""Tests for sampling weight columns and for weighted discretization. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import ContinuousVariable

from orangecontrib.patterns import DataError, Slim, compare_groups, read_baskets
from orangecontrib.patterns.analysis.contrast.group_labels import (
    assign_groups,
    concatenate_as_groups,
)
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.preprocessing import EncoderOptions, as_table, fit_encoder
from orangecontrib.patterns.preprocessing.discretization import discretize_columns
from orangecontrib.patterns.preprocessing.sorted_column import SortedColumn
from orangecontrib.patterns.preprocessing.table_columns import get_sampling_weights

from .support import convert_to_baskets, create_table

ROW_COUNT = 300
_RANDOM = np.random.default_rng(0)
WEIGHTS = _RANDOM.lognormal(0, 0.8, ROW_COUNT)
BODY_WEIGHTS = _RANDOM.normal(70, 12, ROW_COUNT)
HEIGHTS = _RANDOM.normal(170, 9, ROW_COUNT)
ANSWERS = {name: _RANDOM.integers(0, 2, ROW_COUNT) for name in ("fig", "oat", "yam")}
WEIGHT_NOTE = "Taken as sampling weights, not as items: “{}”."


def attach_weights(table, weights):
    with table.unlocked_reference():
        table.W = np.full(len(table), weights, float)
    return table


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        *((name, WEIGHTS) for name in ("weight", "wgt", "WT", "Gewicht", "peso", "pweight")),
        ("weight", (WEIGHTS / WEIGHTS.mean()).round(2)),
        ("weight", WEIGHTS * 0.3),
        ("weight", WEIGHTS * 25_000),
        ("sample_weight", WEIGHTS * 70),
        ("weight_final", WEIGHTS),
        ("finalwt", (WEIGHTS * 9000).round()),
    ],
)
def test_named_column_gives_sampling_weights_and_no_items(name, weights):
    dataset = Dataset.from_data(pd.DataFrame(ANSWERS | {name: weights}))
    assert sorted(dataset.vocabulary.labels) == list(ANSWERS)
    assert dataset.vocabulary.n_rows == ROW_COUNT
    assert dataset.notes == (WEIGHT_NOTE.format(name),)
    np.testing.assert_allclose(
        dataset.get_design().sampling_design.weights, weights / weights.mean()
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"weight": BODY_WEIGHTS},
        {"Gewicht": BODY_WEIGHTS.round(1)},
        {"weight": (WEIGHTS * 3).round(2)},
        {"weight": (BODY_WEIGHTS * 50).round()},
        {"weight": WEIGHTS, "height": HEIGHTS},
        {"weight": WEIGHTS - 1},
        {"weight_kg": WEIGHTS},
        {"weight_final": BODY_WEIGHTS, "weight_initial": BODY_WEIGHTS + 2},
        {"weight": np.where(WEIGHTS > 1, "heavy", "light")},
    ],
)
def test_measured_weight_is_mined(columns):
    table = create_table(**ANSWERS, **columns)
    assert get_sampling_weights(table) is None
    assert columns.keys() <= fit_encoder(table)[0].get_column_items().keys()


def test_sampling_weight_is_found_beside_body_weight():
    table = create_table(height=HEIGHTS, weight=BODY_WEIGHTS, finalwt=WEIGHTS * 9000)
    np.testing.assert_allclose(get_sampling_weights(table), WEIGHTS * 9000)
    assert fit_encoder(table)[0].get_column_items().keys() == {"height", "weight"}


def test_row_weights_take_precedence_over_named_column():
    table = attach_weights(create_table(**ANSWERS, weight=WEIGHTS), 2)
    assert get_sampling_weights(table) is None
    assert Dataset.from_data(table).notes == ("Left out as weights: “weight”.",)


def test_rows_with_zero_or_missing_weight_are_excluded():
    table = create_table(**ANSWERS, weight=np.r_[0, np.nan, WEIGHTS[2:]])
    dataset = Dataset.from_data(table)
    assert dataset.table_row_indices.tolist() == list(range(2, ROW_COUNT))
    assert dataset.get_ranked_rows().matrix.shape[0] == ROW_COUNT
    assert dataset.notes == (WEIGHT_NOTE.format("weight"), "Left out 2 rows with no weight.")
    design_note = "Shares are weighted; the effective sample size is 152 of 298 rows."
    assert set(compare_groups(table, "fig").notes) == {*dataset.notes, design_note}


def test_named_column_and_row_weights_give_same_findings():
    answers = ANSWERS | {"kale": np.where(WEIGHTS > 0.5, ANSWERS["fig"], ANSWERS["oat"])}
    expected = Slim()(attach_weights(create_table(**answers), WEIGHTS))
    summary = Slim()(pd.DataFrame(answers | {"weight": WEIGHTS}))
    assert summary.findings
    np.testing.assert_allclose(summary.to_table().X, expected.to_table().X)


def test_make_baskets_keeps_weights():
    for table in (
        create_table(**ANSWERS, weight=WEIGHTS),
        attach_weights(create_table(**ANSWERS), WEIGHTS),
    ):
        baskets = convert_to_baskets(table)
        assert [variable.name for variable in baskets.domain.attributes] == list(ANSWERS)
        np.testing.assert_allclose(get_sampling_weights(baskets), WEIGHTS)


def test_weight_column_can_be_declared_a_measurement():
    options = EncoderOptions(measurement_columns=frozenset(["weight"]))
    baskets = convert_to_baskets(create_table(**ANSWERS, weight=WEIGHTS), encoder_options=options)
    assert len(baskets.domain.attributes) == len(ANSWERS) + 3
    assert get_sampling_weights(baskets) is None


def test_grouping_keeps_weight_of_each_basket():
    table = create_table(order=[1, 1, 2], product=["fig", "oat", "fig"])
    assert convert_to_baskets(attach_weights(table, [0.5, 0.5, 1.5])).W.tolist() == [0.5, 1.5]
    with pytest.raises(DataError, match="different weights"):
        convert_to_baskets(attach_weights(table, [0.5, 0.7, 1.5]))


@pytest.mark.parametrize("layout", ["wide", "columns", "list", "long"])
@pytest.mark.parametrize("csv_options", [{}, {"sep": ";", "decimal": ","}])
def test_basket_file_keeps_weight_column(tmp_path, layout, csv_options):
    weights = np.r_[0, WEIGHTS[1:]].round(5)
    frame = pd.DataFrame({"order": range(ROW_COUNT), "weight": weights, **ANSWERS, "yam": 1})
    item_lists = [[name for name in ANSWERS if row[name]] for _, row in frame.iterrows()]
    if layout == "list":
        frame = frame[["order", "weight"]].assign(items=list(map("|".join, item_lists)))
    elif layout == "long":
        frame = frame[["order", "weight"]].assign(product=item_lists).explode("product")
    frame.to_csv(path := tmp_path / "survey.csv", index=False, **csv_options)
    baskets = read_baskets(path, layout=layout if layout == "columns" else None)
    np.testing.assert_allclose(get_sampling_weights(baskets), weights)
    dataset = Dataset.from_data(baskets)
    assert sorted(dataset.vocabulary.labels) == list(ANSWERS)
    assert WEIGHT_NOTE.format("weight") in dataset.notes


@given(
    st.lists(st.tuples(st.integers(-2, 6) | st.integers(0, 99), st.integers(0, 9))),
    st.integers(2, 5),
)
def test_weighted_bins_match_bins_of_repeated_values(pairs, n_bins):
    values, weights = np.array([(1, 1), (2, 1), *pairs]).T
    variable, values = ContinuousVariable("v"), values.astype(float)
    weighted, repeated = (
        discretize_columns({"v": column}, n_bins)
        for column in (
            SortedColumn(variable, values, weights),
            SortedColumn(variable, values.repeat(weights)),
        )
    )
    assert weighted == repeated


@pytest.mark.parametrize("source", ["column", "sampling weights", "counts"])
def test_items_and_groups_are_cut_by_weight(source):
    weights = np.where(HEIGHTS > 175, 8, 1) / (1 if source == "counts" else 3)
    table = create_table(income=HEIGHTS, **({"pweight": weights} if source == "column" else {}))
    if source != "column":
        attach_weights(table, weights)
    item_shares = weights @ fit_encoder(table)[1].matrix / weights.sum()
    group_shares = np.bincount(assign_groups(table, "income").codes, weights) / weights.sum()
    np.testing.assert_allclose([item_shares, group_shares], 1 / 3, atol=0.05)


@pytest.mark.parametrize("convert", [as_table, convert_to_baskets])
def test_concatenation_scales_sampling_weights_of_each_table(convert):
    first = convert(create_table(**ANSWERS, pweight=WEIGHTS * 1000))
    table, _ = concatenate_as_groups(first, convert(create_table(**ANSWERS)))
    expected = np.r_[WEIGHTS / WEIGHTS.mean(), np.ones(ROW_COUNT)]
    np.testing.assert_allclose(get_sampling_weights(table), expected)
