"""Tests for the conversion of tables to baskets."""

import pytest
from Orange.data import Table

from orangecontrib.patterns import DataError
from orangecontrib.patterns.core.monitor import Monitor, OperationCancelled
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.preprocessing import ensure_basket_rows, fit_encoder

from ..io.support import EXPECTED_BY_FILE, INPUTS_DIRECTORY
from .support import convert_to_baskets, create_survey_table, create_table, encode_to_item_labels


@pytest.mark.parametrize(
    "name",
    ["zero-one", "true-false", "one-or-missing", "quantities", "list-column", "long-missing-key"],
)
def test_csv_loaded_by_orange_converts_to_expected_baskets(name):
    table, _ = ensure_basket_rows(Table(str(INPUTS_DIRECTORY / f"{name}.csv")))
    assert encode_to_item_labels(table) == EXPECTED_BY_FILE[f"{name}.csv"]


def test_long_format_is_grouped_by_dataset_and_rejected_by_fit_encoder():
    table = create_table(order=[1, 1, 2], product=["fig", "oat", "fig"])
    dataset = Dataset.from_data(table)
    assert dataset.matrix.shape == (2, 2)
    assert "grouped by “order”" in dataset.notes[0]
    with pytest.raises(DataError, match="Make Baskets"):
        fit_encoder(table)


def test_long_format_with_generic_column_names_adds_note():
    table = create_table(a=[1, 1, 2, 2, 3], b=["fig", "oat", "fig", "yam", "oat"])
    assert "Make Baskets" in " ".join(Dataset.from_data(table).notes)


@pytest.mark.parametrize("table", [create_survey_table(), Table("zoo"), Table("heart_disease")])
def test_conversion_preserves_column_items(table):
    encoder, encoded = fit_encoder(table)
    for baskets in (
        convert_to_baskets(table),
        convert_to_baskets(table, class_role="items"),
        convert_to_baskets(table).to_dense(),
    ):
        basket_encoder, _ = fit_encoder(baskets)
        assert basket_encoder.get_column_items() == encoder.get_column_items()
        assert basket_encoder.get_missing_value_items() == encoder.get_missing_value_items()
    for labels in encoder.get_column_items().values():
        assert encoded.matrix[:, list(map(encoder.labels.index, labels))].sum(axis=1).max() == 1


def test_stop_request_cancels_encoding():
    with pytest.raises(OperationCancelled):
        Dataset.from_data(Table("iris"), Monitor(should_stop=lambda: True))
