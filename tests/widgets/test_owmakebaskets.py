"""Tests of the Make Baskets widget."""

import ast

from AnyQt.QtCore import Qt
from Orange.data import Table
from Orange.widgets.tests.base import WidgetTest

from orangecontrib.patterns.io import read_baskets
from orangecontrib.patterns.widgets.base.recent_files import DATASETS_DIRECTORY
from orangecontrib.patterns.widgets.owmakebaskets import OWMakeBaskets

from ..io.support import EXPECTED_BY_FILE, INPUTS_DIRECTORY, get_baskets
from ..preprocessing.support import create_table, encode_to_item_labels
from .test_owbasketfile import select_option


class TestMakeBaskets(WidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWMakeBaskets)

    def wait_for_data(self):
        self.wait_until_finished(self.widget, timeout=20_000)
        return self.get_output(self.widget.Outputs.data, self.widget)

    def convert_table(self, table):
        self.send_signal(self.widget.Inputs.data, table, widget=self.widget)
        return self.wait_for_data()

    def test_output_matches_read_baskets(self):
        path = DATASETS_DIRECTORY / "synthetic-shop.csv"
        converted = self.convert_table(Table(str(path)))
        assert converted.is_sparse() and get_baskets(converted) == get_baskets(read_baskets(path))
        assert {meta.name for meta in converted.domain.metas} > {
            "receipt",
            "date",
            "shop",
            "Weekday",
        }
        for name in ("list-column.csv", "quantities.csv", "long-missing-key.csv"):
            assert (
                get_baskets(self.convert_table(Table(str(INPUTS_DIRECTORY / name))))
                == EXPECTED_BY_FILE[name]
            )
        assert self.widget.Warning.skipped_rows.is_shown()

    def test_default_encoding_matches_miner_encoding(self):
        for name in ("zoo", "heart_disease"):
            table = Table(name)
            converted = self.convert_table(table)
            assert encode_to_item_labels(converted) == encode_to_item_labels(table)
            assert converted.ids.tolist() == table.ids.tolist()

    def test_class_role_and_negative_items_change_output(self):
        assert self.convert_table(Table("zoo")).domain.class_var.name == "type"
        self.widget.class_combo.activated.emit(1)
        assert "type=mammal" in get_baskets(self.wait_for_data())[0]
        self.widget.class_combo.activated.emit(2)
        assert not any(
            item.startswith("type") for item in encode_to_item_labels(self.wait_for_data())[0]
        )
        self.widget.controls.include_negative_items.click()
        assert "venomous=no" in get_baskets(self.wait_for_data())[0]

    def test_bin_count_and_quantity_columns_change_output(self):
        iris = Table("iris")
        assert len(self.convert_table(iris).domain.attributes) == 12
        self.widget.controls.n_bins.setValue(2)
        assert len(self.wait_for_data().domain.attributes) == 8
        self.widget.quantity_list.item(0).setCheckState(Qt.Checked)
        converted = self.wait_for_data()
        assert "sepal length" in get_baskets(converted)[0]
        assert (
            get_baskets(iris[70:72].transform(converted.domain).to_sparse())
            == get_baskets(converted)[70:72]
        )

    def test_overrides_are_saved_and_ignored_for_other_data(self):
        table = create_table(
            who=["ann", "ann", "bob"], what=["fig", "oat", "fig"], how=["a", "b", "a"]
        )
        self.convert_table(table)
        for option, value in ("layout", "long"), ("basket_column", "who"), ("item_column", "what"):
            select_option(self.widget.layout_form, option, value)
            self.wait_for_data()
        settings = ast.literal_eval(repr(self.widget.settingsHandler.pack_data(self.widget)))
        self.widget = self.create_widget(OWMakeBaskets, stored_settings=settings)
        assert len(self.convert_table(Table("zoo"))) == 101
        assert self.widget.Warning.unused_overrides.is_shown()
        assert get_baskets(self.convert_table(table)) == [["fig", "oat"], ["fig"]]
        self.widget.create_report_html()
        assert "2 baskets" in self.widget.report_html

    def test_names_are_html_escaped_in_report(self):
        self.convert_table(
            create_table(**{"order": [1, 1, 2], "item": ["<i>a", "b", "b"], "<i>c": [2, 3, 4]})
        )
        select_option(self.widget.layout_form, "price_column", "<i>c")
        assert self.wait_for_data().get_column("Revenue").tolist() == [5, 4]
        self.widget.create_report_html()
        assert "&lt;i&gt;a" in self.widget.report_html and "&lt;i&gt;c" in self.widget.report_html
        assert "<i>" not in self.widget.report_html

    def test_empty_or_missing_input_clears_output(self):
        zoo = Table("zoo")
        self.convert_table(zoo)
        assert self.convert_table(zoo[:0]) is None
        assert "no rows" in str(self.widget.Error.invalid_input)
        self.convert_table(zoo)
        assert self.convert_table(None) is None
        assert not self.widget.Error.active
