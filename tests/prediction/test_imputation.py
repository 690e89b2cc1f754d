"""Imputation of missing cells."""

import numpy as np
import pandas as pd
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.patterns import Slim, apply_summary
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.preprocessing.conversion import BasketConverter, ConversionOptions

from .support import HEART, mine_heart_summary


def mask_random_cells(table):
    """Return `table` with 10% of its cells set to missing, and the mask of those cells in `X`."""
    is_masked = np.random.default_rng(0).random(table.X.shape) < 0.1
    y = np.where(np.arange(len(table)) % 10 == 0, np.nan, table.Y)
    return Table.from_numpy(table.domain, np.where(is_masked, np.nan, table.X), y), is_masked


@pytest.mark.parametrize("is_mined_with_missing_cells", [True, False])
def test_imputation_changes_only_missing_cells(is_mined_with_missing_cells):
    table, is_masked = mask_random_cells(HEART)
    original_x = table.X.copy()
    is_known = ~np.isnan(original_x)
    summary = Slim()(table) if is_mined_with_missing_cells else mine_heart_summary()
    output = apply_summary(summary, table, filled=True).imputation.table
    imputed = summary.fill(table)
    assert imputed.domain == table.domain and np.array_equal(table.X, original_x, equal_nan=True)
    assert np.array_equal(imputed.X[is_known], original_x[is_known]) and not imputed.has_missing()
    assert np.array_equal(output.X, imputed.X) and np.array_equal(output.ids, table.ids)
    assert (imputed.Y == HEART.Y)[::10].mean() > 0.7
    is_age_masked = is_masked[:, 0]
    bin_medians = set(summary.vocabulary.encoder.get_bin_medians().values())
    assert set(imputed.X[is_age_masked, 0]) <= bin_medians
    assert np.array_equal(output.get_column("Confidence in age") > 0.3, is_age_masked)
    is_age_listed = ["age" in text.split(" + ") for text in output.get_column("Filled")]
    assert is_age_listed == list(is_age_masked)


def test_imputation_converts_values_to_the_input_column_types():
    rows = [("red", "yes", "low"), ("blue", "no", "high")] * 30
    summary = Slim()(pd.DataFrame(rows, columns=["colour", "member", "fee"]))
    variables = DiscreteVariable("colour", ["red"]), DiscreteVariable("member", ["Y", "N"])
    cells = [[np.nan, 1, np.nan], [0, np.nan, np.nan]]
    imputed = summary.fill(Table.from_numpy(Domain([*variables, ContinuousVariable("fee")]), cells))
    assert [row.list for row in imputed] == [["blue", "N", "high"], ["red", "Y", "low"]]


def test_imputation_sets_one_indicator_of_a_one_hot_column():
    baskets = BasketConverter(ConversionOptions()).convert_table(HEART, Monitor()).table
    imputed = Slim()(baskets).fill()
    indicators = [
        variable for variable in imputed.domain.attributes if variable.name.startswith("thal=")
    ]
    assert baskets.get_column("thal=missing").sum() == 2
    assert imputed.get_column("thal=missing").sum() == 0
    assert (sum(imputed.get_column(indicator) for indicator in indicators) == 1).all()
