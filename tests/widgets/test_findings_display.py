"""Tests of the findings table and chart, their export, and HTML escaping in all reports."""

import csv
import pkgutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pytest
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication
from Orange.data import DiscreteVariable, Table
from orangewidget.workflow.discovery import widget_desc_from_module

from orangecontrib.patterns import DataError, Krimp, Slim, read_baskets, widgets
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.widgets.owrules import OWRules
from orangecontrib.patterns.widgets.owslim import OWSlim
from orangecontrib.patterns.widgets.owsummaryviewer import OWSummaryViewer
from scripts.make_shop import SHOP_PATH

from ..viewmodels.support import create_survey_table
from .viewer_support import ViewerTest

SPECIAL_LABELS = ["=1+1", 'FRAME 7" SIZE', "http://tea"]
"""Item labels that a spreadsheet could parse as a formula, a quoted field or a hyperlink."""


def create_rows_with_pattern(*labels):
    """Return baskets in which the itemset `labels` has a support of 40."""
    return (
        [[*labels]] * 40 + [[label] for label in labels] * 2 + [["x", "y"], ["x"], ["y", "z"]] * 20
    )


class TestFindingsDisplay(ViewerTest):
    def show_slim_patterns(self, data):
        """Mine `data` in a visible Slim widget, and return its pattern view."""
        self.widget = self.create_widget(OWSlim)
        self.widget.show()
        self.widget.resize(1200, 600)
        self.send_signal(self.widget.Inputs.data, data)
        self.wait_until_idle()
        return self.widget.patterns_view

    def test_click_expands_variants_and_show_all_lists_every_pattern(self):
        view = self.show_slim_patterns(read_baskets(SHOP_PATH))
        summary, model = self.widget.summary, view.model()
        assert [summary.listed_patterns[index] for index in model.source_indices] == [
            finding.items for finding in summary.findings
        ]
        self.click_viewport(view, view.visualRect(model.index(0, model.columnCount() - 1)).center())
        assert model.rowCount() == 10 + len(summary.findings[0].variants)
        assert model.index(1, 0).data() == "1.1"
        QTest.keyClick(view, Qt.Key_Left)
        assert model.rowCount() == 10
        view.show_all_check_box.click()
        titles, *rows = view.get_report_rows(1000)
        assert len(rows) == len(summary.patterns) and "Bits saved" in titles
        assert rows[-1][1].endswith("(only shortens the code)")

    def test_subset_is_selectable_and_filterable_but_absent_from_show_all(self):
        summary = Slim()(Table("zoo"))
        self.open_viewer(OWSummaryViewer, summary)
        panel = self.widget.pattern_panel
        model = panel.table.model()
        row = int((model.source_indices >= len(summary.patterns)).argmax())
        index, finding = model.source_indices[row], summary.findings[row]
        assert index >= len(summary.patterns)
        panel.table.selectRow(row)
        assert len(self.wait_for_output(self.widget.Outputs.matching)) == finding.support
        assert self.widget.selection == [list(finding.items)]
        panel.filter_edit.setText(", ".join(finding.items))
        assert index in model.source_indices
        with TemporaryDirectory() as directory:
            panel.table.export_to_file(path := Path(directory, "a.csv"))
            rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
        label = panel.table.pattern_table.format_label(index, expand_equivalents=True)
        (cells,) = (cells for cells in rows if cells["Pattern"] == label)
        assert (cells["Support"], cells["Usage"]) == (str(finding.support), "")
        panel.filter_edit.clear()
        panel.table.show_all_check_box.click()
        self.wait_until_idle()
        assert sorted(model.source_indices) == list(range(len(summary.patterns)))
        assert "nan" not in self.get_report_html().split("<table")[-1]

    def test_widgets_reports_and_exports_show_design_and_skipped_columns(self):
        view = self.show_slim_patterns(create_survey_table(is_weighted=True))
        summary = self.widget.summary
        design = summary.significance_results.design_description
        footnote = summary.significance_results.skipped_columns_description
        assert "“Customer ID”" in design and "effective sample size" in design
        assert "“B” and “E”" in footnote
        for widget_class in (OWSlim, OWSummaryViewer, OWRules):
            if widget_class is not OWSlim:
                self.open_viewer(widget_class, summary)
                view = self.widget.findChild(type(view))
            assert design in self.widget.details_label.text()
            assert view.footnote_label.isVisible() and view.footnote_label.text() == footnote
            report = self.get_report_html()
            assert design in report and report.index(footnote) > report.rindex("</table>")
            with TemporaryDirectory() as directory:
                view.export_to_file(path := Path(directory, "a.xlsx"))
                cells = openpyxl.load_workbook(path).active["A"]
            assert [cell.value for cell in cells[-3:]] == [None, footnote, design]
        self.send_summary(None)
        assert not view.footnote_label.isVisible()

    def test_long_patterns_wrap(self):
        view = self.show_slim_patterns(
            as_table(create_rows_with_pattern(*(letter * 150 for letter in "abc")))
        )
        assert view.rowHeight(0) > 3 * view.fontMetrics().height()
        assert view.horizontalScrollBar().maximum() == 0

    def test_narrow_table_scrolls_and_keeps_pattern_column_width(self):
        view = self.show_slim_patterns(as_table(create_rows_with_pattern("tea", "lemon", "bag")))
        view.setFixedWidth(200)
        QTest.qWait(20)
        assert view.horizontalScrollBar().maximum() > 0
        assert view.columnWidth(1) > view.fontMetrics().horizontalAdvance("bag, lemon, tea")

    def test_copy_and_export_escape_formulas_and_hyperlinks(self):
        view = self.show_slim_patterns(as_table(create_rows_with_pattern(*SPECIAL_LABELS)))
        text = ", ".join(SPECIAL_LABELS)
        view.selectRow(0)
        QTest.keyClick(view, Qt.Key_C, Qt.ControlModifier)
        titles, row = (line.split("\t") for line in QApplication.clipboard().text().splitlines())
        assert row[0] == f"'{text}" and row[titles.index("Support")] == "40"
        with TemporaryDirectory() as directory:
            for name in ("a.xlsx", "a.csv"):
                view.export_to_file(Path(directory, name))
            cells = list(openpyxl.load_workbook(Path(directory, "a.xlsx")).active)[1]
            assert [cell.value for cell in (cells[0], *cells[-3:])] == [text, *SPECIAL_LABELS]
            assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
            lines = Path(directory, "a.csv").read_text(encoding="utf-8-sig").splitlines()
            assert list(csv.reader(lines))[1][-3:] == ["'=1+1", *SPECIAL_LABELS[1:]]
            with pytest.raises(DataError, match="could not be written"):
                view.export_to_file(Path(directory, "absent", "a.xlsx"))

    def test_ignored_items_are_saved_in_workflow_but_not_as_default(self):
        self.show_slim_patterns(as_table(create_rows_with_pattern("tea", "lemon", "bag")))
        QTest.keyClicks(self.widget.ignore_edit, "Bag")
        QTest.keyClick(self.widget.ignore_edit, Qt.Key_Return)
        assert self.wait_for_output(self.widget.Outputs.summary).findings[0].items == (
            "lemon",
            "tea",
        )
        assert self.widget.settingsHandler.pack_data(self.widget)["ignored_items"] == "Bag"
        self.widget.settingsHandler.update_defaults(self.widget)
        assert self.create_widget(OWSlim).ignored_items == ""

    def test_chart_plots_findings_and_click_selects_one(self):
        summary = Slim()(read_baskets(SHOP_PATH))
        self.open_viewer(OWSummaryViewer, summary)
        chart = self.widget.findings_pane.chart
        row_layout = chart.chart_item.compute_row_layout()
        assert chart.chart_item.chart_data.title == "Top findings: synthetic-shop"
        assert [chart_row.values for chart_row, *_ in row_layout] == [
            (finding.support, finding.by_chance) for finding in summary.findings
        ]
        self.click_viewport(chart, chart.mapFromScene(row_layout[2][2].center()))
        assert (
            len(self.wait_for_output(self.widget.Outputs.matching)) == summary.findings[2].support
        )

    def test_every_report_escapes_html_in_names(self):
        html_label = "<h1>X</h1>"
        data = as_table(create_rows_with_pattern(html_label, "tea"))
        data = data.add_column(
            DiscreteVariable(html_label + "?", (html_label, "b")), [0, 1] * 52, to_metas=True
        )
        data = data.transform(type(data.domain)(data.domain.attributes, data.domain.metas))
        data.name = html_label
        inputs = {"Data": data, "Summary": Krimp(10**6)(data)}, {"Summary": Slim()(data)}
        module_names = [
            module_info.name
            for module_info in pkgutil.iter_modules(widgets.__path__)
            if module_info.name.startswith("ow")
        ]
        escaped_count = 0
        for name in module_names:
            module = import_module(f"{widgets.__name__}.{name}")
            widget_class = getattr(
                module, widget_desc_from_module(module).qualified_name.split(".")[-1]
            )
            self.widget = self.create_widget(widget_class)
            for values_by_signal in inputs:
                for signal in self.widget.get_signals("inputs"):
                    if signal.name in values_by_signal:
                        self.send_signal(
                            signal.name, values_by_signal[signal.name], widget=self.widget
                        )
                self.wait_until_idle()
                report = self.get_report_html()
                assert html_label not in report and "&amp;lt;" not in report, name
                escaped_count += "&lt;h1&gt;X" in report
        assert escaped_count >= len(module_names)
