"""Tests of the controls for the subject and strata columns."""

from threading import current_thread, main_thread
from unittest.mock import patch

import pandas as pd
from Orange.data import Table
from Orange.widgets.tests.utils import simulate

from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.viewmodels import design_columns
from orangecontrib.patterns.widgets.owcomparegroups import OWCompareGroups
from orangecontrib.patterns.widgets.owkrimp import OWKrimp
from orangecontrib.patterns.widgets.owmtv import OWMTV
from orangecontrib.patterns.widgets.owshrimp import OWSHrimp
from orangecontrib.patterns.widgets.owslim import OWSlim

from ...viewmodels.support import create_survey_table
from ..support import BackgroundWidgetTest

SURVEY = create_survey_table()


class TestDesignControls(BackgroundWidgetTest):
    def open_widget(self, widget_class, data, **settings):
        self.widget = self.create_widget(widget_class, stored_settings=settings)
        self.send_signal(self.widget.Inputs.data, data)
        self.wait_until_idle()
        return self.widget

    def get_summary_columns(self):
        """Return the subject column that the output summary used, and its strata column."""
        summary = self.wait_for_output(self.widget.Outputs.summary)
        return summary.significance_results.subject_column, summary.strata_column

    def test_every_miner_uses_selected_columns_and_clears_stale_outputs(self):
        for widget_class in (OWSlim, OWKrimp, OWSHrimp, OWMTV):
            widget = self.open_widget(widget_class, SURVEY)
            assert widget.subject_combo.currentText() == "Automatic (Customer ID)"
            assert self.get_summary_columns() == ("Customer ID", None)
            simulate.combobox_activate_item(widget.strata_combo, "Shop")
            assert self.get_summary_columns() == ("Customer ID", "Shop")
            widget.controls.auto_apply.click()
            simulate.combobox_activate_item(widget.subject_combo, "None")
            assert self.wait_for_output(widget.Outputs.summary) is None
            assert self.wait_for_output(widget.Outputs.patterns) is None
            widget.commit.now()
            assert self.get_summary_columns() == (None, "Shop")

    def test_absent_columns_are_kept_with_warning_and_saved_only_in_workflow(self):
        widget = self.open_widget(OWSlim, Table("zoo"), subject_column="D", strata_column="Shop")
        assert self.get_summary_columns() == (None, None)
        assert "“D” and “Shop”" in str(widget.Warning.absent_design_columns)
        settings = widget.settingsHandler.pack_data(widget)
        assert (settings["subject_column"], settings["strata_column"]) == ("D", "Shop")
        self.send_signal(widget.Inputs.data, SURVEY)
        assert self.get_summary_columns() == ("D", "Shop")
        assert not widget.Warning.absent_design_columns.is_shown()
        assert widget.strata_combo.currentText() == "Shop"
        widget.settingsHandler.update_defaults(widget)
        new_widget = self.create_widget(OWSlim, reset_default_settings=False)
        assert (new_widget.subject_column, new_widget.strata_column) == ("auto", None)

    def test_long_format_offers_basket_columns_and_detects_on_worker_thread(self):
        records = [
            (f"o{order}", f"c{order // 3}", f"p{(order + line) % 7}")
            for order in range(90)
            for line in range(3)
        ]
        data = as_table(pd.DataFrame(records, columns=["Order ID", "Customer ID", "Product"]))
        detect_subject_column, threads = design_columns.detect_subject_column, []

        def record_thread(columns):
            threads.append(current_thread())
            return detect_subject_column(columns)

        with patch.object(design_columns, "detect_subject_column", record_thread):
            widget = self.open_widget(OWSlim, data, strata_column="Product")
        assert len(threads) == 1 and threads[0] is not main_thread()
        assert widget.subject_combo.currentText() == "Automatic (Customer ID)"
        assert widget.subject_combo.findText("Product") == -1
        assert widget.Warning.absent_design_columns.is_shown()

    def get_comparison_columns(self):
        self.wait_until_idle()
        return self.widget.comparison.subject_column, self.widget.comparison.strata_column

    def test_compare_groups_uses_selected_columns_and_clears_stale_outputs(self):
        widget = self.open_widget(OWCompareGroups, SURVEY, group_column="A")
        assert self.get_comparison_columns() == ("Customer ID", None)
        assert widget.subject_combo.currentText() == "Automatic (Customer ID)"
        assert "“Customer ID”" in widget.pattern_views[0].pattern_table.design_description
        widget.controls.auto_apply.click()
        simulate.combobox_activate_item(widget.subject_combo, "None")
        simulate.combobox_activate_item(widget.strata_combo, "Shop")
        assert self.wait_for_output(widget.Outputs.differences) is None
        widget.commit.now()
        assert self.get_comparison_columns() == (None, "Shop")
        self.send_signal(widget.Inputs.data, Table("titanic"))
        assert self.get_comparison_columns() == (None, None)
        assert widget.Warning.absent_design_columns.is_shown() and widget.strata_column == "Shop"

    def test_compare_groups_shows_subject_that_repeats_only_across_tables(self):
        widget = self.open_widget(OWCompareGroups, SURVEY[::3])
        self.send_signal(widget.Inputs.other, SURVEY[1::3])
        assert self.get_comparison_columns() == ("Customer ID", None)
        assert widget.subject_combo.currentText() == "Automatic (Customer ID)"
