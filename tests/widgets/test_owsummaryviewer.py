"""Tests of the Summary Viewer widget."""

from threading import Event
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import QEvent, QPoint, QPointF, Qt
from AnyQt.QtGui import QMouseEvent
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication, QWidget
from Orange.data import Table
from Orange.widgets.tests.utils import simulate

from orangecontrib.patterns import Krimp
from orangecontrib.patterns.data.pattern_table import read_patterns
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.utils.formatting import format_estimate
from orangecontrib.patterns.viewmodels.summary import SummaryPresenter
from orangecontrib.patterns.widgets.owsummaryviewer import OWSummaryViewer

from ..prediction.support import mine_shop_summary
from .support import BackgroundWidgetTest
from .viewer_support import EDGE_CASE_LABELS, ViewerTest

# Synthetic transactions in which tea co-occurs with lemon, and bread with butter.
TEA, BREAD = ["lemon", "tea"], ["bread", "butter"]
ROWS = [TEA] * 30 + [TEA + BREAD] * 4 + [BREAD + ["jam"]] * 3 + [BREAD] * 12 + [["jam"]] * 11
TEA_ROW_INDICES, BREAD_ROW_INDICES = list(range(34)), list(range(30, 49))


class TestSummaryViewer(ViewerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shop_summary = Krimp(5)(ROWS)
        cls.zoo_summary = MTV(max_patterns=6)(Table("zoo"))

    def setUp(self):
        self.open_viewer(OWSummaryViewer, self.shop_summary, {"view": "map"})

    def click_row(self, row, modifier=Qt.NoModifier, table=None):
        table = table or self.widget.pattern_panel.table
        self.click_viewport(table, table.visualRect(table.model().index(row, 1)).center(), modifier)

    def click_header(self, column):
        header = self.widget.pattern_panel.table.horizontalHeader()
        self.click_viewport(header, QPoint(header.sectionViewportPosition(column) + 15, 5))

    def show_tab(self, pane):
        self.widget.tabs.setCurrentWidget(pane)
        self.wait_until_idle()

    def get_column_texts(self, title, table=None):
        """Return the texts of the column `title` in `table` (default: the pattern table)."""
        titles, *rows = (table or self.widget.pattern_panel.table).get_report_rows(1000)
        return [row[titles.index(title)] for row in rows]

    def get_matching_rows(self, source=None):
        """Return the indices in `source` (default: the shop data) of the Matching Data rows."""
        return self.get_output_row_indices(
            self.widget.Outputs.matching, source or self.shop_summary.data
        )

    def get_map_position(self, row, label):
        """Return the scene position of row `row` and the item `label` in the data map."""
        plot = self.widget.map_pane.plot
        labels = [plot.get_item_label(index) for index in range(plot.data_map.n_items)]
        item_index = labels.index(label)
        row_position = plot.data_map.row_order.tolist().index(row)
        return plot.vb.mapViewToScene(QPointF(row_position + 0.5, item_index + 0.5))

    def get_visible_tab_titles(self):
        tabs = self.widget.tabs
        return [tabs.tabText(index) for index in range(tabs.count()) if tabs.isTabVisible(index)]

    def test_shows_headline_patterns_and_tabs(self):
        assert self.widget.headline_label.text() == "2 findings beyond chance."
        assert self.widget.details_label.text().startswith(
            "60 rows and 5 items. Chance allows for "
        )
        assert self.get_column_texts("Pattern") == ["lemon ≡ tea", "bread ≡ butter"]
        assert self.get_column_texts("Support") == ["34", "19"]
        assert self.get_visible_tab_titles() == [
            "Findings",
            "Data map",
            "Progress",
            "Explain a row",
            "What next?",
        ]

    def test_selecting_patterns_sends_matching_rows(self):
        widget = self.widget
        assert self.get_matching_rows() is None
        assert not self.wait_for_output(widget.Outputs.annotated).get_column("Selected").any()
        self.click_row(1)
        assert self.get_matching_rows() == BREAD_ROW_INDICES
        expected_support = self.shop_summary.findings[1].by_chance
        expected_text = (
            f"In 19 of 60 rows (32%); chance would give {expected_support:.1f}. "
            f"That is {19 / expected_support:.1f}× ("
        )
        assert widget.pattern_panel.selection_description_label.text().startswith(expected_text)
        self.click_row(0, Qt.ControlModifier)
        assert self.get_matching_rows() == list(range(49))
        simulate.combobox_activate_index(widget.controls.match_mode, widget.MATCH_ALL)
        assert self.get_matching_rows() == [30, 31, 32, 33]
        selection_flags = self.wait_for_output(widget.Outputs.annotated).get_column("Selected")
        assert np.flatnonzero(selection_flags).tolist() == [30, 31, 32, 33]
        patterns = self.wait_for_output(widget.Outputs.patterns)
        assert read_patterns(patterns) == [tuple(TEA), tuple(BREAD)]
        assert len(Krimp(5, candidates=patterns)(ROWS).patterns) == 2

    def test_selection_persists_across_sorting_and_filtering(self):
        self.click_row(0)
        self.click_header(1)
        assert self.get_column_texts("Pattern") == ["bread ≡ butter", "lemon ≡ tea"]
        assert self.widget.pattern_panel.table.selectionModel().selectedRows()[0].row() == 1
        self.click_header(2)
        assert self.get_column_texts("Support") == ["34", "19"]
        self.click_header(2)
        assert self.get_column_texts("Support") == ["19", "34"]
        self.widget.pattern_panel.filter_edit.setText("BUTT")
        assert self.get_column_texts("Pattern") == ["bread ≡ butter"]
        assert self.get_matching_rows() == TEA_ROW_INDICES
        self.click_row(0, Qt.ControlModifier)
        assert self.get_matching_rows() == list(range(49))
        self.widget.pattern_panel.filter_edit.setText("tea")
        self.click_row(0)
        assert self.get_matching_rows() == TEA_ROW_INDICES

    def test_selection_persists_across_inputs_and_saving(self):
        self.click_row(1)
        self.show_tab(self.widget.row_pane)
        self.send_summary(None)
        assert (
            self.get_matching_rows() is None
            and self.wait_for_output(self.widget.Outputs.annotated) is None
        )
        self.send_summary(self.zoo_summary)
        assert self.get_matching_rows() is None
        self.reopen_viewer(self.shop_summary)
        assert self.get_matching_rows() == BREAD_ROW_INDICES
        assert self.widget.pattern_panel.table.selected_indices == {1}
        assert self.widget.tabs.currentWidget() is self.widget.row_pane

    def test_selection_is_not_sent_without_auto_commit(self):
        self.widget.controls.auto_commit.click()
        self.click_row(0)
        assert self.get_matching_rows() is None
        self.widget.commit.now()
        assert self.get_matching_rows() == TEA_ROW_INDICES
        self.send_summary(self.zoo_summary)
        assert len(self.wait_for_output(self.widget.Outputs.annotated)) == 101

    def test_only_last_of_rapid_selections_is_sent(self):
        resume_event = Event()
        compute_view_data = SummaryPresenter.compute_view_data
        table = self.widget.pattern_panel.table
        with (
            patch.object(
                SummaryPresenter,
                "compute_view_data",
                lambda *args: resume_event.wait(60) and compute_view_data(*args),
            ),
            patch.object(self.widget, "send_outputs") as send_outputs,
        ):
            for row in (0, 1):
                table.selectRow(row)
            resume_event.set()
            self.wait_until_idle()
        assert [len(call.args[0][1]) for call in send_outputs.call_args_list] == [19]

    def test_dragging_progress_marker_selects_earlier_step(self):
        widget = self.widget
        self.send_summary(self.zoo_summary)
        widget.pattern_panel.table.show_all_check_box.click()
        self.click_row(widget.pattern_panel.table.model().source_indices.tolist().index(4))
        self.show_tab(widget.progress_pane)
        plot = widget.progress_pane.plot
        bits = self.zoo_summary.steps[0].bits
        start, end = (
            plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, bits))) for x in (6, 2.2)
        )
        QTest.mousePress(plot.viewport(), Qt.LeftButton, Qt.NoModifier, start)
        for point in map(QPointF, ((start + end) / 2, end)):
            QTest.qWait(20)  # pyqtgraph rate-limits mouse move events.
            move_event = QMouseEvent(
                QEvent.MouseMove, point, Qt.NoButton, Qt.LeftButton, Qt.NoModifier
            )
            QApplication.sendEvent(plot.viewport(), move_event)
        QTest.mouseRelease(plot.viewport(), Qt.LeftButton, Qt.NoModifier, end)
        self.wait_until_idle()
        assert widget.headline_label.text().startswith("Step 2 of 6")
        assert widget.progress_pane.marker.value() == 2
        assert len(self.get_column_texts("Pattern")) == 2 and self.get_matching_rows() is None

        self.reopen_viewer(self.zoo_summary)
        assert len(self.get_column_texts("Pattern")) == 2
        self.widget.step_slider.slider.setValue(0)
        self.wait_until_idle()
        assert "no patterns yet" in self.widget.details_label.text()
        self.widget.step_slider.slider.setValue(6)
        assert (
            len(self.get_matching_rows(self.zoo_summary.data))
            == self.zoo_summary.patterns[4].support
        )

    def test_data_map_handles_hover_click_and_zoom(self):
        pane = self.widget.map_pane
        tooltip = pane.get_tooltip_at(self.get_map_position(35, "butter"))
        assert "In row 36." in tooltip and "Pattern 2: bread, butter" in tooltip
        assert "In no finding" in pane.get_tooltip_at(self.get_map_position(35, "jam"))
        assert "Not in row 36." in pane.get_tooltip_at(self.get_map_position(35, "tea"))
        self.click_viewport(pane.view, pane.view.mapFromScene(self.get_map_position(35, "butter")))
        assert self.get_matching_rows() == BREAD_ROW_INDICES
        legend_point = pane.legend.mapToScene(pane.legend.compute_entry_rect(0).center())
        self.click_viewport(pane.view, pane.view.mapFromScene(legend_point))
        assert self.get_matching_rows() == TEA_ROW_INDICES

        pane.zoom_buttons[0].click()
        assert pane.plot.vb.viewRange()[0] == [0, 30]
        pane.zoom_buttons[2].click()
        point = pane.view.mapFromScene(self.get_map_position(31, "tea"))
        QTest.mouseDClick(pane.view.viewport(), Qt.LeftButton, Qt.NoModifier, point)
        QTest.mouseRelease(pane.view.viewport(), Qt.LeftButton, Qt.NoModifier, point)
        self.wait_until_idle()
        assert self.widget.row_pane.explanation_browser.toPlainText().startswith("Row 32 ")

    def test_downsampled_data_map_covers_every_row(self):
        self.send_summary(Krimp(5)(ROWS * 100))
        plot = self.widget.map_pane.plot
        plot_rect = plot.vb.sceneBoundingRect()
        xs = np.arange(plot_rect.left() + 0.1, plot_rect.right(), 0.25)
        row_ranges = {
            hit[1]
            for x in xs
            if (hit := plot.find_item_and_rows_at(QPointF(x, plot_rect.center().y())))
        }
        assert len(row_ranges) <= plot_rect.width() + 1
        assert sorted(row for row_range in row_ranges for row in row_range) == list(range(6000))

    def test_row_pane_explains_selected_row(self):
        pane = self.widget.row_pane
        self.click_row(1)
        self.show_tab(pane)
        assert self.get_column_texts("Row", pane.table) == [
            str(row + 1) for row in BREAD_ROW_INDICES
        ]
        self.click_row(4, table=pane.table)
        text = " ".join(pane.explanation_browser.toPlainText().split())
        assert text.startswith(f"Row 35 takes {self.shop_summary.row_bits()[34]:.1f} bits")
        assert text.endswith("Pattern 2 bread, butter Left over jam")

    def test_shows_observed_and_expected_support(self):
        widget = self.widget
        self.send_summary(self.zoo_summary)
        widget.pattern_panel.table.show_all_check_box.click()
        patterns = [
            self.zoo_summary.patterns[index]
            for index in self.zoo_summary.build_pattern_table().ordered_indices
            if index < len(self.zoo_summary.patterns)
        ]
        assert self.get_column_texts("Expected") == [
            format_estimate(pattern.expected) for pattern in patterns
        ]
        self.click_row(0)
        assert self.wait_for_output(widget.Outputs.matching).domain == Table("zoo").domain

        self.show_tab(widget.blocks_pane)
        assert sum(map(int, self.get_column_texts("Rows", widget.blocks_pane.table))) == 101
        self.show_tab(widget.estimate_pane)
        widget.estimate_pane.itemset_edit.setText("Hair, milk")
        self.wait_until_idle()
        expected = 101 * self.zoo_summary.frequency(["hair", "milk"])
        result_label = widget.estimate_pane.result_label
        assert (
            result_label.text()
            == f"Together in 39 of 101 rows; the summary expects {expected:.0f}."
        )
        widget.estimate_pane.itemset_edit.setText("hair, wheels")
        self.wait_until_idle()
        assert "“wheels”" in result_label.text() and not widget.estimate_pane.chart.bars

    def test_data_input_replaces_mined_rows(self):
        other_data = Krimp()([["jam"], ["tea", "lemon", "rum"], BREAD]).data
        self.send_summary(self.shop_summary.without_data())
        self.click_row(0)
        assert self.widget.Warning.no_rows.is_shown() and self.get_matching_rows() is None
        self.send_signal(self.widget.Inputs.data, other_data)
        assert self.get_matching_rows(other_data) == [1]
        assert self.get_column_texts("Other data (%)") == ["33%", "33%"]
        (pattern_row,) = self.wait_for_output(self.widget.Outputs.patterns)
        assert round(pattern_row["Other data (%)"]) == 33
        assert "“rum”" in str(self.widget.Warning.data_mismatch)
        self.show_tab(self.widget.row_pane)
        assert (
            "1 item that the summary has never seen"
            in self.widget.row_pane.explanation_browser.toPlainText()
        )
        self.send_signal(self.widget.Inputs.data, other_data[:0])
        assert self.get_matching_rows(other_data) is None and self.widget.Warning.no_rows.is_shown()

    def test_empty_summary_shows_its_sentence_in_every_tab(self):
        for miner in (Krimp(), MTV()):
            empty_summary = miner([["a"], ["b"]])
            self.send_summary(empty_summary)
            for pane in filter(QWidget.isEnabled, self.widget.panes):
                self.show_tab(pane)
                assert self.widget.details_label.text() == empty_summary.sentence()

    def test_every_tab_escapes_labels_and_exports_images(self):
        widget = self.widget
        self.send_summary(
            MTV()([EDGE_CASE_LABELS] * 30 + [["u", "v", "w"], ["y"]] * 30 + [EDGE_CASE_LABELS[:1]])
        )
        self.click_row(["<b>" in text for text in self.get_column_texts("Pattern")].index(True))
        widget.estimate_pane.itemset_edit.setText(EDGE_CASE_LABELS[0])
        assert "&lt;b&gt;x" in widget.map_pane.get_tooltip_at(
            self.get_map_position(0, EDGE_CASE_LABELS[0])
        )
        for pane in widget.panes:
            self.show_tab(pane)
            report = self.get_report_html()
            assert "&lt;b&gt;x" in report and "<b>x" not in report
            assert ("<img" in report) == (
                pane in (widget.findings_pane, widget.map_pane, widget.progress_pane)
            )
            self.assert_exports_images(widget.current_plot)
            assert (widget.width(), widget.height()) == (1280, 720)
        assert EDGE_CASE_LABELS[0] in widget.row_pane.explanation_browser.toPlainText()


class TestRecommendations(BackgroundWidgetTest):
    def test_shows_recommendations_and_anomaly_explanation(self):
        widget = self.create_widget_with_summary(
            OWSummaryViewer, mine_shop_summary(), view="next", basket="pasta, parmesan, <b>"
        )
        item, _, explanation = widget.recommendations_pane.table.get_report_rows(1)[1]
        assert item == "tomato sauce" and "parmesan, pasta" in explanation
        assert "“<b>”" in widget.recommendations_pane.note_label.text()
        widget.send_report()
        widget.map_pane.row_double_clicked.emit(333)
        self.wait_until_idle()
        assert "It has rare items" in widget.row_pane.explanation_browser.toPlainText()
