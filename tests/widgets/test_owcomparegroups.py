"""Tests of the Compare Groups widget."""

from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.data import Table
from Orange.widgets.tests.utils import simulate

from orangecontrib.patterns import Slim
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.tutorials.headless import (
    EXAMPLE_PATHS,
    get_widgets_by_title,
    run_workflow,
)
from orangecontrib.patterns.widgets.owcomparegroups import OWCompareGroups

from ..analysis.contrast.test_compare_groups import (
    BARBECUE_ITEMS,
    SHOP,
    TITANIC,
    create_staff_dataframe,
)
from .support import BackgroundWidgetTest


class TestCompareGroups(BackgroundWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWCompareGroups)

    def wait_for_patterns(self, widget=None):
        """Return the "Pattern" column of the Differences output of `widget`, or None."""
        table = self.wait_for_output((widget or self.widget).Outputs.differences)
        return None if table is None else table.get_column("Pattern").tolist()

    def activate_combo_item(self, combo, text):
        self.wait_until_idle()
        simulate.combobox_activate_item(combo, text)
        self.wait_until_idle()

    def test_selection_is_described_sent_saved_and_reported(self):
        widget = self.widget
        self.send_signal(widget.Inputs.data, TITANIC)
        assert (
            self.wait_for_patterns()[0] == "sex=female"
            and self.wait_for_output(widget.Outputs.matching) is None
        )
        widget.pattern_views[0].selectRow(0)
        assert widget.selection_label.text() == (
            "73% of the 470 rows with sex=female have survived=yes, against 32% of all."
        )
        female_row_ids = TITANIC.ids[TITANIC.get_column("sex") == 0]
        np.testing.assert_array_equal(
            self.wait_for_output(widget.Outputs.matching).ids, female_row_ids
        )
        widget.create_report_html()
        assert "470 rows" in widget.report_html and "% of yes" in widget.report_html
        with TemporaryDirectory() as directory:
            widget.pattern_views[0].export_to_file(path := Path(directory) / "list.csv")
            assert "sex=female,1,470," in path.read_text(encoding="utf-8")

        self.activate_combo_item(widget.group_column_combo, "status")
        self.activate_combo_item(widget.outcome_combo, "first")
        widget.pattern_views[0].selectRow(0)
        assert widget.comparison.sizes == {"first": 325, "the rest": 1876}
        settings = widget.settingsHandler.pack_data(widget)
        restored_widget = self.create_widget(OWCompareGroups, stored_settings=settings)
        self.send_signal(restored_widget.Inputs.data, TITANIC, widget=restored_widget)
        assert self.wait_for_patterns(restored_widget) == self.wait_for_patterns(widget)
        assert (
            len(self.wait_for_output(restored_widget.Outputs.matching))
            == widget.selected_differences[0].support
        )
        self.send_signal(restored_widget.Inputs.data, Table("iris"), widget=restored_widget)
        assert (
            self.wait_for_patterns(restored_widget)
            and restored_widget.active_group_column == "iris"
        )
        self.send_signal(restored_widget.Inputs.data, None, widget=restored_widget)
        assert (
            self.wait_for_patterns(restored_widget) is None
            and self.wait_for_output(restored_widget.Outputs.matching) is None
        )

    def test_chart_and_shared_tab_select_baskets(self):
        widget = self.widget
        widget.show()
        self.send_signal(widget.Inputs.summary, Slim()(SHOP))
        assert (
            self.wait_for_patterns() is None and "Choose a column" in widget.headline_label.text()
        )
        for column_name in ("Weekday", "Weekend"):
            self.activate_combo_item(widget.group_column_combo, column_name)
            widget.grab()
        chart_row, _, row_rect = widget.chart.chart_item.compute_row_layout()[0]
        QTest.mouseClick(widget.chart.viewport(), Qt.LeftButton, pos=row_rect.center().toPoint())
        difference = widget.comparison.differences[0]
        assert chart_row.values == [100 * difference.shares["yes"], 100 * difference.shares["no"]]
        assert len(self.wait_for_output(widget.Outputs.matching)) == difference.support
        widget.tabs.setCurrentIndex(1)
        widget.pattern_views[1].selectRow(0)
        assert (
            len(self.wait_for_output(widget.Outputs.matching))
            == widget.comparison.shared[0].support
        )
        assert widget.chart.chart_item.chart_data.title.endswith("share")

    def test_two_tables_are_compared_and_names_are_html_escaped(self):
        widget = self.widget
        frame = create_staff_dataframe().rename(columns={"overtime": "<b>late"})
        self.send_signal(widget.Inputs.data, as_table(frame[frame.left == "yes"]))
        self.send_signal(widget.Inputs.other, as_table(frame[frame.left == "no"]))
        self.wait_until_idle()
        assert not widget.group_column_combo.isEnabled() and "“left”" in str(
            widget.Warning.leaking_columns
        )
        widget.pattern_views[0].selectRow(0)
        outputs = widget.Outputs.matching, widget.Outputs.other_matching
        assert (
            sum(len(self.wait_for_output(signal)) for signal in outputs)
            == (frame["<b>late"] == "yes").sum()
        )
        widget.create_report_html()
        assert "<b>late" not in widget.report_html and "&lt;b&gt;late" in widget.report_html

    def test_error_and_stop_clear_outputs(self):
        widget = self.widget
        self.send_signal(widget.Inputs.data, TITANIC[TITANIC.Y == 1])
        assert self.wait_for_patterns() is None and "only the value" in str(
            widget.Error.invalid_input
        )
        started = Event()
        build_summary = Slim.build_summary

        def build_summary_after_stop(miner, dataset, monitor, search_cache):
            started.set()
            while not monitor.should_stop():
                Event().wait(0.01)
            return build_summary(miner, dataset, monitor, search_cache)

        with patch.object(Slim, "build_summary", build_summary_after_stop):
            self.send_signal(widget.Inputs.data, TITANIC)
            assert started.wait(60)
            widget.stop_button.click()
            assert self.wait_for_patterns() is None and "Stopped" in widget.headline_label.text()
        assert not widget.Error.active

    def test_example_workflow_restores_selection(self):
        (path,) = (path for path in EXAMPLE_PATHS if path.name.startswith("060"))
        with run_workflow(path) as scheme:
            widgets = get_widgets_by_title(scheme)
            (difference,) = widgets["Weekends and Weekdays"].selected_differences
            assert (difference.items, difference.group) == (BARBECUE_ITEMS, "yes")
            assert len(widgets["Matching Baskets"].input.table) == difference.support
            assert "sex=female" in widgets["Who Survived"].selection_label.text()
