"""Tests of widgets on weighted data: outputs contain each row once, and counts sum the weights."""

import numpy as np
from Orange.data import ContinuousVariable, Table

from orangecontrib.patterns import Slim
from orangecontrib.patterns.widgets.owapplysummary import OWApplySummary
from orangecontrib.patterns.widgets.owcomparegroups import OWCompareGroups
from orangecontrib.patterns.widgets.owkrimp import OWKrimp
from orangecontrib.patterns.widgets.owkrimpclassifier import OWKrimpClassifier
from orangecontrib.patterns.widgets.owmakebaskets import OWMakeBaskets
from orangecontrib.patterns.widgets.owmtv import OWMTV
from orangecontrib.patterns.widgets.owrules import OWRules
from orangecontrib.patterns.widgets.owshrimp import OWSHrimp
from orangecontrib.patterns.widgets.owshtreeviewer import OWSHTreeViewer
from orangecontrib.patterns.widgets.owslim import OWSlim
from orangecontrib.patterns.widgets.owsummaryviewer import OWSummaryViewer
from orangecontrib.patterns.widgets.owsyntheticdata import OWSyntheticData

from ..preprocessing.support import create_table, merge_duplicate_rows
from .viewer_support import ViewerTest


class TestWeightedData(ViewerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.unweighted_data = Table("titanic")
        cls.data = merge_duplicate_rows(cls.unweighted_data)
        cls.summary = Slim()(cls.data)

    def assert_rows_contain_items(self, rows, items):
        for item in items:
            name, value = item.split("=")
            assert {str(row[name]) for row in rows} == {value}

    def test_tree_viewer_counts_weights(self):
        self.open_viewer(OWSHTreeViewer, self.summary)
        tree = self.widget.view_data.tree
        node = max(tree.get_children(tree.root), key=tree.row_counts.__getitem__)
        self.widget.selection = [tree.get_path(node)]
        self.widget.refresh_view()
        self.wait_until_idle()
        rows = self.wait_for_output(self.widget.Outputs.selected)
        self.assert_rows_contain_items(rows, tree.get_items(node))
        assert rows.W.sum() == tree.row_counts[node] > len(rows)
        assert f"1 node, {tree.row_counts[node]:,} rows" in self.widget.details_label.text()
        assert len(self.wait_for_output(self.widget.Outputs.annotated)) == len(self.data)

    def test_summary_viewer_counts_weights(self):
        self.open_viewer(OWSummaryViewer, self.summary)
        chart = self.widget.findings_pane.chart
        finding = self.summary.findings[1]
        self.click_viewport(
            chart, chart.mapFromScene(chart.chart_item.compute_row_layout()[1][2].center())
        )
        rows = self.wait_for_output(self.widget.Outputs.matching)
        self.assert_rows_contain_items(rows, finding.items)
        assert rows.W.sum() == finding.support > len(rows)

    def test_anomaly_scores_match_unweighted_data(self):
        scores = []
        for table in (self.data, self.unweighted_data):
            self.open_viewer(OWApplySummary, Slim()(table))
            self.send_signal(self.widget.Inputs.data, self.data)
            self.wait_until_idle()
            scored_table = self.wait_for_output(self.widget.Outputs.data)
            assert scored_table.ids.tolist() == self.data.ids.tolist()
            assert scored_table.W.tolist() == self.data.W.tolist()
            scores.append(scored_table.get_column("Surprise"))
        np.testing.assert_allclose(*scores)


class TestSamplingWeights(ViewerTest):
    def create_weighted_tables(self):
        """Return a table with synthetic weights as row weights, and one with them as a column."""
        table = Table("titanic")[::4].copy()
        weights = np.r_[0, np.random.default_rng(0).lognormal(0, 0.5, len(table) - 1)]
        table_with_column = table.add_column(ContinuousVariable("weight"), weights)
        with table.unlocked():
            table.set_weights(weights)
        return table, table_with_column

    def test_every_widget_accepts_sampling_weights(self):
        miner_classes = OWMTV, OWKrimp, OWSHrimp, OWSlim
        data_classes = OWMakeBaskets, OWKrimpClassifier, OWCompareGroups
        summary_classes = OWSummaryViewer, OWSHTreeViewer, OWRules, OWApplySummary, OWSyntheticData
        for table in self.create_weighted_tables():
            summary = Slim()(table)
            for widget_class in (*miner_classes, *data_classes, *summary_classes):
                self.widget = widget = self.create_widget(widget_class)
                if widget_class in summary_classes:
                    self.send_summary(summary)
                if hasattr(widget.Inputs, "data"):
                    self.send_signal(widget.Inputs.data, table[1:])
                self.wait_until_idle()
                assert not list(widget.Error.active), widget.name


class TestFormerRangeLabels(ViewerTest):
    def setUp(self):
        rng = np.random.default_rng(0)
        levels = rng.integers(1, 6, 400)
        self.is_junior = (levels == 1) ^ (rng.random(400) < 0.1)
        self.table = create_table(
            Level=levels, Courses=rng.integers(0, 7, 400), Junior=self.is_junior
        )

    def test_saved_pattern_selection_resolves(self):
        settings = {"selection": [["Junior", "Level=0–1"]]}
        for widget_class in (OWSummaryViewer, OWRules):
            self.open_viewer(widget_class, Slim()(self.table), settings)
            assert self.wait_for_output(self.widget.Outputs.matching), widget_class.name

    def test_saved_difference_selection_resolves(self):
        self.widget = self.create_widget(OWCompareGroups, {"selection": [["Level=0–1"]]})
        self.send_signal(self.widget.Inputs.data, self.table[self.is_junior])
        self.send_signal(self.widget.Inputs.other, self.table[~self.is_junior])
        self.wait_until_idle()
        assert self.widget.selection == [["Level=1"]]
