"""`BasketTable` under row selection, saving and grouping."""

import pickle

import numpy as np
import openpyxl
import pytest
from Orange.classification import NaiveBayesLearner
from Orange.data import Domain, Table
from Orange.data.filter import SameValue
from Orange.preprocess import Discretize
from Orange.widgets.data.owconcatenate import OWConcatenate
from Orange.widgets.data.oweditdomain import (
    AsCategorical,
    OWEditDomain,
    Rename,
    TransformRole,
    Unlink,
)
from Orange.widgets.data.owgroupby import OWGroupBy
from Orange.widgets.data.owmergedata import OWMergeData
from Orange.widgets.data.owsave import OWSave
from Orange.widgets.tests.base import WidgetTest

from orangecontrib.patterns import Slim, apply_summary, read_baskets
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.data.revenue import compute_revenues
from orangecontrib.patterns.preprocessing import basket_table
from orangecontrib.patterns.preprocessing.basket_table import BasketTable, get_item_revenue
from orangecontrib.patterns.widgets.base.recent_files import DATASETS_DIRECTORY

from ..io.support import SALES_CSV, get_baskets, get_column_texts, read_content


@pytest.fixture
def sales_table(tmp_path):
    return read_content(tmp_path, SALES_CSV).table


def compute_basket_revenue(table, items):
    """Return the revenue from `items` in each basket of `table`, or None if it is unknown."""
    values = get_item_revenue(table, list(set(items)))
    return None if values is None else values.sum(axis=1)


def compute_itemset_revenue(table, items):
    """Return the revenue that a summary of `table` reports for the itemset `items`."""
    dataset = Dataset.from_data(table)
    itemset = tuple(sorted(map(dataset.vocabulary.labels.index, items)))
    return compute_revenues(dataset, [itemset])[0]


def test_item_revenue_is_preserved_by_selection_and_pickling(sales_table):
    assert compute_basket_revenue(sales_table, ["oat", "=sea salt", "yam"]).tolist() == [
        4,
        15.25,
        0.5,
    ]
    north_table = SameValue("shop", "North")(sales_table)
    one_item_table = sales_table.transform(
        Domain(sales_table.domain.attributes[:1], metas=sales_table.domain.metas)
    )
    assert compute_basket_revenue(north_table, ["oat"]).tolist() == [4, 0]
    assert compute_basket_revenue(one_item_table.copy()[[1, 1, 0]], ["oat"]).tolist() == [15, 15, 4]
    assert compute_basket_revenue(
        pickle.loads(pickle.dumps(sales_table[::-1]))[1:], ["oat"]
    ).tolist() == [15, 4]
    assert (
        compute_basket_revenue(
            sales_table.transform(Domain(sales_table.domain.attributes)), ["oat"]
        )
        is None
    )
    assert compute_basket_revenue(Table("zoo"), ["hair"]) is None


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_scored_baskets_round_trip_through_file(tmp_path, sales_table, name):
    scored = apply_summary(Slim()(sales_table), patterns=True).table
    scored.save(str(tmp_path / name))
    loaded = read_baskets(tmp_path / name)
    assert get_baskets(loaded) == get_baskets(sales_table)
    for column in ("Revenue", "Surprise", "date"):
        assert loaded.domain[column].is_continuous, column
        np.testing.assert_allclose(loaded.get_column(column), scored.get_column(column))
    if name.endswith("xlsx"):
        sheet = openpyxl.load_workbook(tmp_path / name).active
        assert not any(cell.data_type == "f" for row in sheet for cell in row)


def test_discretized_items_have_no_revenue(sales_table):
    assert compute_revenues(Dataset.from_data(Discretize()(sales_table)), [(0,)]) is None


def test_chunked_group_by_matches_dense_group_by(sales_table, monkeypatch):
    monkeypatch.setattr(basket_table, "_MAX_DENSE_BATCH_CELLS", 6)
    aggregations = {
        variable: ["sum"]
        for variable in (*sales_table.domain.attributes, sales_table.domain["Revenue"])
    }
    sparse, dense = (
        table.groupby([table.domain["shop"]]).aggregate(aggregations)
        for table in (sales_table, sales_table.to_dense())
    )
    assert sparse.domain == dense.domain and sparse.X.tolist() == dense.X.tolist()
    assert sparse.get_column("Revenue - sum").tolist() == [7.5, 15.25]


class TestOrangeDataWidgets(WidgetTest):
    @pytest.fixture(autouse=True)
    def set_fixtures(self, tmp_path, sales_table):
        self.output_directory, self.sales_table = tmp_path, sales_table

    def test_group_by_and_save_data_accept_basket_table(self):
        table = read_baskets(DATASETS_DIRECTORY / "synthetic-shop.csv")
        table = table.transform(Domain(table.domain.attributes, metas=[table.domain["Weekday"]]))
        group_by_widget, save_widget = self.create_widget(OWGroupBy), self.create_widget(OWSave)
        self.send_signal(group_by_widget.Inputs.data, table, widget=group_by_widget)
        self.wait_until_finished(group_by_widget, timeout=20_000)
        grouped = self.get_output(group_by_widget.Outputs.data, group_by_widget)
        assert (
            len(grouped) == len(set(get_column_texts(table, "Weekday")))
            and "milk - Mean" in grouped.domain
        )
        self.send_signal(save_widget.Inputs.data, table, widget=save_widget)
        assert {name[-7:] for name in save_widget.valid_filters()} > {"(*.csv)", "*.xlsx)"}

    def edit_domain(self, table, transforms_by_name):
        """Return the output of Edit Domain for `table` with `transforms_by_name` applied."""
        widget = self.create_widget(OWEditDomain)
        self.send_signal(widget.Inputs.data, table, widget=widget)
        model = widget.variables_model
        for name, transforms in transforms_by_name.items():
            model.setData(model.index(table.domain.index(name)), transforms, TransformRole)
        widget.commit()
        return self.get_output(widget.Outputs.data, widget)

    def concatenate(self, *tables):
        """Return the output of Concatenate for `tables`."""
        widget = self.create_widget(OWConcatenate)
        for index, table in enumerate(tables):
            self.send_signal(widget.Inputs.additional_data, table, index, widget=widget)
        assert not widget.Error.active
        return self.get_output(widget.Outputs.data, widget)

    def test_renamed_item_keeps_revenue(self):
        for transforms in (
            [Rename("oats")],
            [Rename("oats"), Unlink()],
            [AsCategorical(), Rename("oats")],
        ):
            renamed = self.edit_domain(self.sales_table, {"oat": transforms})
            for table in (renamed, renamed.copy()[:], pickle.loads(pickle.dumps(renamed))):
                assert compute_basket_revenue(table, ["oats"]).tolist() == [4, 15, 0]
                assert compute_itemset_revenue(table, ["oats", "=sea salt"]) == 15.25

    def test_swapped_names_swap_revenue(self):
        transforms = {"oat": [Rename("=sea salt")], "=sea salt": [Rename("oat")]}
        swapped = self.edit_domain(self.sales_table, transforms)
        assert compute_basket_revenue(swapped, ["=sea salt"]).tolist() == [4, 15, 0]
        assert compute_basket_revenue(swapped, ["oat"]).tolist() == [0, 0.25, 0.5]
        assert compute_basket_revenue(self.sales_table, ["oat"]).tolist() == [4, 15, 0]

    def test_concatenate_accepts_baskets_beside_plain_table(self):
        table = self.sales_table
        merge_widget = self.create_widget(OWMergeData)
        self.send_signal(merge_widget.Inputs.data, table, widget=merge_widget)
        self.send_signal(merge_widget.Inputs.extra_data, table[:, "shop"], widget=merge_widget)
        merged = self.get_output(merge_widget.Outputs.data, merge_widget)
        assert type(merged) is Table and not isinstance(merged, BasketTable)
        for tables in ((table, merged), (merged, table)):
            assert get_baskets(self.concatenate(*tables)) == get_baskets(table) * 2

    def test_concatenate_keeps_items_and_revenue_of_different_files(self):
        content = "order,product,price\nA,oat,2\nA,kiwi,3\nB,kiwi,5\n"
        other_table = read_content(self.output_directory, content).table
        combined = self.concatenate(other_table, self.sales_table)
        assert get_baskets(combined) == get_baskets(other_table) + get_baskets(self.sales_table)
        assert compute_basket_revenue(combined, ["oat", "kiwi"]).tolist() == [5, 5, 4, 15, 0]


def test_naive_bayes_predicts_from_plain_table():
    table = read_baskets(DATASETS_DIRECTORY / "synthetic-shop.csv")[:100]
    table = table.transform(Domain(table.domain.attributes, table.domain["Weekend"]))
    model = NaiveBayesLearner()(table)
    assert type(table.transform(model.domain)) is Table
    expected = model(Table.from_table_rows(table, ...), model.Probs)
    np.testing.assert_allclose(model(table, model.Probs), expected)
