"""Tests of the Krimp widget, which also cover the base classes of all miner widgets."""

from threading import Event
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.data import Domain, StringVariable, Table
from orangewidget.utils.signals import summarize

from orangecontrib.patterns import Krimp
from orangecontrib.patterns.core.jit.decorators import is_compiling
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.widgets.base import concurrent
from orangecontrib.patterns.widgets.owkrimp import OWKrimp

from ..support import create_intractable_data
from .support import BackgroundWidgetTest


class TestKrimp(BackgroundWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWKrimp)
        self.zoo = Table("zoo")

    def mine_summary(self, data):
        self.send_signal(self.widget.Inputs.data, data)
        return self.wait_for_output(self.widget.Outputs.summary)

    def test_sends_outputs_and_shows_headline(self):
        summary = self.mine_summary(self.zoo)
        widget = self.widget
        assert summary.patterns == Krimp()(self.zoo).patterns
        table = self.wait_for_output(widget.Outputs.patterns)
        usages = table.get_column("Usage")
        assert len(usages) == len(summary.patterns)
        assert sorted(usages[~np.isnan(usages)]) == sorted(
            pattern.usage for pattern in summary.patterns
        )
        assert widget.headline_label.text() == f"{len(summary.findings)} findings beyond chance."
        assert widget.auto_support_label.text().startswith(f"{summary.min_support} rows")
        assert summarize(summary).summary == len(summary.findings)
        assert (
            self.mine_summary(None) is None
            and self.wait_for_output(widget.Outputs.patterns) is None
        )

    def test_controls_configure_miner_and_are_saved(self):
        controls = self.widget.controls
        controls.support_percent.setValue(10.1)
        controls.prune.click()
        controls.closed_only.click()
        controls.limit_length.click()
        expected = Krimp(11, prune=False, candidates="closed", max_length=5)(self.zoo).patterns
        assert self.mine_summary(self.zoo).patterns == expected
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.widget = self.create_widget(OWKrimp, stored_settings=settings)
        assert self.mine_summary(self.zoo).patterns == expected

    def test_support_percent_has_no_rounding_error(self):
        self.widget.controls.support_percent.setValue(1.1)
        assert self.mine_summary(as_table([["a", "b"]] * 1000)).min_support == 11

    def test_candidate_input_restricts_patterns(self):
        candidates = Krimp()(self.zoo).build_pattern_table().to_table(range(3))
        self.send_signal(self.widget.Inputs.candidates, candidates)
        assert len(self.mine_summary(self.zoo).patterns) == 3
        self.send_signal(self.widget.Inputs.candidates, self.zoo)
        assert self.wait_for_output(self.widget.Outputs.summary) is None
        assert "Pattern" in str(self.widget.Error.invalid_input)

    def test_input_change_clears_output_without_auto_apply(self):
        self.mine_summary(self.zoo)
        self.widget.controls.auto_apply.click()
        assert self.mine_summary(Table("titanic")) is None
        self.widget.commit.now()
        assert self.wait_for_output(self.widget.Outputs.summary).vocabulary.n_rows == 2201

    def test_unusable_data_shows_specific_message(self):
        meta_only_table = Table.from_list(
            Domain([], metas=[StringVariable("name")]), [["a"], ["b"]]
        )
        for data, expected_message in [
            (self.zoo[:0], "no rows"),
            (meta_only_table, "no usable items"),
        ]:
            self.mine_summary(self.zoo)
            assert self.mine_summary(data) is None
            assert expected_message in str(self.widget.Error.invalid_input)
        assert not self.mine_summary(as_table([["a", "b"]])).patterns
        assert "one row" in str(self.widget.Warning.no_patterns)
        assert not self.widget.Error.active

    def test_no_frequent_itemset_warning_states_highest_support(self):
        self.widget.controls.support_percent.setValue(50)
        assert not self.mine_summary(as_table([["a", "b"], ["c", "d"], ["e"], ["f"]])).patterns
        assert "is in 1 (25%)" in str(self.widget.Warning.no_patterns)

    def test_stop_keeps_valid_partial_code_table(self):
        self.mine_summary(self.zoo)
        self.widget.controls.support_rows.setValue(1)
        data = create_intractable_data()
        self.send_signal(self.widget.Inputs.data, data)
        while self.widget.progressBarValue < 0.5 or is_compiling():
            QTest.qWait(20)
        self.widget.stop_button.click()
        assert self.widget.headline_label.text().startswith("Stopped. Testing")
        summary = self.wait_for_output(self.widget.Outputs.summary)
        assert (
            summary.partial and summary.patterns and self.widget.Warning.partial_result.is_shown()
        )
        rebuilt_summary = type(summary).from_patterns(
            data, [summary.patterns[index] for index in summary.cover_order]
        )
        assert abs(rebuilt_summary.bits - summary.bits) < 1e-6

    def test_compilation_is_reported_and_can_be_stopped(self):
        resume_event = Event()
        with (
            patch.object(concurrent, "is_compiling", lambda: True),
            patch.object(Krimp, "build_summary", lambda *_: resume_event.wait(60)),
        ):
            self.send_signal(self.widget.Inputs.data, self.zoo)
            self.process_events(self.widget.Information.compiling.is_shown)
            self.widget.stop_button.click()
            assert self.wait_for_output(self.widget.Outputs.summary) is None
            resume_event.set()
        assert self.widget.headline_label.text().startswith("Stopped")

    def test_widget_recovers_from_memory_error(self):
        with patch.object(Krimp, "build_summary", lambda *_: np.ones(2**60, bool)):
            assert self.mine_summary(self.zoo) is None
        assert self.widget.Error.out_of_memory.is_shown()
        assert self.mine_summary(self.zoo).patterns and not self.widget.Error.active

    def test_item_labels_are_html_escaped(self):
        self.mine_summary(as_table([["<b>x</b>", "y"], ["u", "v"], ["u", "z"], ["z"]] * 30))
        self.widget.report_html = ""
        self.widget.send_report()
        tooltip = self.widget.patterns_view.model().index(0, 1).data(Qt.ToolTipRole)
        for html in (self.widget.report_html, tooltip):
            assert "&lt;b&gt;x" in html and "<b>x" not in html
