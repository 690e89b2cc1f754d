"""Tests of the MTV widget."""

from threading import Event
from unittest.mock import patch

from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from Orange.data import Table

from orangecontrib.patterns.data.pattern_table import Measure, PatternTable, read_patterns
from orangecontrib.patterns.miners import mtv
from orangecontrib.patterns.miners.mtv import MTV, MTVRun
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.widgets.base import concurrent
from orangecontrib.patterns.widgets.owmtv import OWMTV

from .support import TIMEOUT_MS, BackgroundWidgetTest


class TestMTV(BackgroundWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWMTV)
        self.zoo = Table("zoo")

    def mine_summary(self, data):
        self.send_signal(self.widget.Inputs.data, data)
        return self.wait_for_summary()

    def wait_for_summary(self):
        return self.wait_for_output(self.widget.Outputs.summary)

    def enter_text(self, edit, text):
        """Set the text of `edit` to `text`, press Return, and return the Summary output."""
        edit.setText(text)
        QTest.keyClick(edit, Qt.Key_Return)
        return self.wait_for_summary()

    def test_default_settings_match_miner_defaults(self):
        summary = self.mine_summary(self.zoo)
        assert summary.patterns == MTV()(self.zoo).patterns
        assert type(summary.miner) is MTV
        assert len(self.wait_for_output(self.widget.Outputs.patterns)) == len(summary.patterns)
        findings_table = self.wait_for_output(self.widget.Outputs.findings)
        expected = summary.to_findings_table().get_column("Pattern").tolist()
        assert expected and findings_table.get_column("Pattern").tolist() == expected
        assert "No further pattern" in self.widget.details_label.text()
        self.widget.send_report()
        assert self.mine_summary(None) is None and self.widget.completion_model.stringList() == []

    def test_controls_configure_miner_and_are_saved(self):
        controls = self.widget.controls
        controls.support_rows.setValue(5)
        controls.max_patterns.setValue(4)
        controls.shortlist.setValue(1)
        for check_box in (controls.limit_length, controls.singletons, controls.use_mdl_penalty):
            check_box.click()
        self.enter_text(self.widget.required_items_edit, "hair")
        self.enter_text(self.widget.background_editor.pattern_edit, "hair, milk")
        expected = MTV(
            5,
            max_patterns=4,
            max_length=5,
            shortlist=1,
            singletons=False,
            penalty="bic",
            must_contain="hair",
            background=["hair, milk"],
        )(self.zoo).patterns
        assert expected and self.mine_summary(self.zoo).patterns == expected
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.widget = self.create_widget(OWMTV, stored_settings=settings)
        assert self.mine_summary(self.zoo).patterns == expected
        assert self.widget.background_editor.get_patterns() == ["hair, milk"]

    def test_version_1_settings_add_legacy_columns(self):
        legacy_column_names = {"Rank", "Support", "Expected", "Occurs", "Bits gained", "Score"}
        for version, has_legacy_columns in (1, True), (2, False):
            self.widget = self.create_widget(OWMTV, stored_settings={"__version__": version})
            self.mine_summary(self.zoo)
            domain = self.get_output(self.widget.Outputs.patterns).domain
            assert all(name in domain for name in legacy_column_names) == has_legacy_columns

    def test_null_model_and_direction_configure_miner(self):
        assert self.mine_summary(self.zoo).chance_kind == "columns"
        assert "one value in each column" in self.widget.details_label.text()
        self.widget.combo_boxes["null_model"].setCurrentIndex(3)
        self.widget.combo_boxes["direction"].setCurrentIndex(2)
        assert (
            self.wait_for_summary().patterns
            == MTV(chance="items", direction="apart")(self.zoo).patterns
        )

    def test_entered_items_are_not_saved_as_defaults(self):
        self.widget.background_patterns = ["pasta, tea"]
        self.widget.must_contain = "tea"
        self.widget.settingsHandler.update_defaults(self.widget)
        new_widget = self.create_widget(OWMTV, reset_default_settings=False)
        assert (new_widget.background_patterns, new_widget.must_contain) == ([], "")

    def test_only_max_patterns_change_resumes_search(self):
        controls = self.widget.controls
        all_patterns = MTV()(self.zoo).patterns
        controls.max_patterns.setValue(3)
        with patch.object(mtv, "MTVRun", wraps=MTVRun) as run_constructor:
            assert self.mine_summary(self.zoo).patterns == all_patterns[:3]
            for max_patterns in (8, 2):
                controls.max_patterns.setValue(max_patterns)
                assert self.wait_for_summary().patterns == all_patterns[:max_patterns]
            controls.limit_patterns.click()
            assert (
                self.wait_for_summary().patterns == all_patterns and run_constructor.call_count == 1
            )
            controls.shortlist.setValue(1)
            assert (
                self.wait_for_summary().patterns != all_patterns and run_constructor.call_count == 2
            )

    def test_partial_results_are_shown_and_kept_on_stop(self):
        all_patterns = MTV()(self.zoo).patterns
        resume_event = Event()
        store_partial_result = concurrent._BackgroundJob._store_partial_result

        def store_result_and_wait(job, build_result):
            store_partial_result(job, build_result)
            resume_event.wait(TIMEOUT_MS / 1000)

        with patch.object(
            concurrent._BackgroundJob, "_store_partial_result", store_result_and_wait
        ):
            self.send_signal(self.widget.Inputs.data, self.zoo)
            self.process_events(
                lambda: "1 pattern so far" in self.widget.headline_label.text(), TIMEOUT_MS
            )
            self.widget.stop_button.click()
            resume_event.set()
            summary = self.wait_for_summary()
        assert (summary.patterns, summary.ended_by) == (all_patterns[:1], "user")
        assert self.widget.Warning.partial_result.is_shown()
        self.widget.controls.max_patterns.setValue(30)
        assert self.wait_for_summary().patterns == all_patterns

    def test_background_and_candidate_inputs_are_used(self):
        first_summary = self.mine_summary(self.zoo)
        self.send_signal(self.widget.Inputs.known, first_summary.to_table()[:2])
        summary = self.enter_text(self.widget.background_editor.pattern_edit, "fins, aquatic")
        assert summary.background == (
            *read_patterns(first_summary.to_table()[:2]),
            ("aquatic", "fins"),
        )
        self.widget.background_editor.list_widget.selectAll()
        self.widget.background_editor.remove_button.click()
        assert len(self.wait_for_summary().background) == 2
        self.send_signal(
            self.widget.Inputs.candidates,
            PatternTable("", [["eggs", "milk"]], [Measure("n", "", [1])]).to_table(),
        )
        assert [pattern.items for pattern in self.wait_for_summary().patterns] == [("eggs", "milk")]

    def test_completion_replaces_only_current_item(self):
        self.mine_summary(as_table([["tea, green", "<b>milk</b>"], ["jam"]]))
        edit = self.widget.background_editor.pattern_edit
        self.widget.show()
        self.widget.activateWindow()
        edit.setFocus()
        self.process_events(edit.hasFocus)
        for typed_text, text in (
            ("GRE", '"tea, green"'),
            (", mil", '"tea, green", "<b>milk</b>"'),
        ):
            QTest.keyClicks(edit, typed_text)
            popup = edit.completer().popup()
            assert popup.model().rowCount() == 1
            QTest.keyClick(popup, Qt.Key_Down)
            QTest.keyClick(popup, Qt.Key_Return)
            assert edit.text() == text and self.widget.background_patterns == []
        QTest.keyClick(edit, Qt.Key_Return)
        assert self.wait_for_summary().background == (("<b>milk</b>", "tea, green"),)

    def test_unknown_items_are_reported_and_recoverable(self):
        self.mine_summary(self.zoo)
        assert self.enter_text(self.widget.required_items_edit, "wings") is None
        assert "wings" in str(self.widget.Error.invalid_input)
        assert "hair" in self.widget.completion_model.stringList()
        assert self.enter_text(self.widget.required_items_edit, "").patterns
        assert self.enter_text(self.widget.background_editor.pattern_edit, "hair, wings").patterns
        assert "wings" in str(self.widget.Warning.summary_notes)

    def test_independent_items_give_no_patterns(self):
        self.mine_summary(as_table([["a", "b"], ["a"], ["b"], []] * 50))
        assert "looks like chance" in self.widget.headline_label.text()
        assert len(self.wait_for_output(self.widget.Outputs.patterns)) == 0
