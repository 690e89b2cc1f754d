"""Tests of the Rules widget."""

import numpy as np
from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtTest import QTest

from orangecontrib.patterns import Slim
from orangecontrib.patterns.widgets.owrules import OWRules

from ..prediction.support import (
    count_support,
    get_row_item_sets,
    mine_shop_summary,
)
from .support import BackgroundWidgetTest


class TestRules(BackgroundWidgetTest):
    def test_filters_and_match_mode_determine_outputs(self):
        widget = self.create_widget_with_summary(OWRules, mine_shop_summary())
        rules = mine_shop_summary().rules()
        table = self.wait_for_output(widget.Outputs.rules)
        assert list(table.get_column("Confidence")) == [rule.confidence for rule in rules]
        assert f"{100 * rules[0].confidence:.0f}%" in widget.rules_view.get_report_rows(1)[1]
        assert self.wait_for_output(widget.Outputs.matching) is None
        widget.filter_side = 2  # The consequent.
        widget.min_confidence_percent = 50
        widget.filter_edit.setText("Jam")
        expected_rules = [rule for rule in rules if rule.then == "jam" and rule.confidence >= 0.5]
        table = self.wait_for_output(widget.Outputs.rules)
        assert list(table.get_column("If")) == [", ".join(rule.given) for rule in expected_rules]
        assert (
            widget.rules_view.model().rowCount()
            == len(widget.scatter_plot.scatter_item.points())
            == len(expected_rules)
        )
        widget.rules_view.selectRow(0)
        assert len(self.wait_for_output(widget.Outputs.matching)) == expected_rules[0].support
        widget.match_mode = 1  # The antecedent without the consequent.
        widget.refresh_view()
        violation_count = (
            count_support(get_row_item_sets(mine_shop_summary()), expected_rules[0].given)
            - expected_rules[0].support
        )
        assert len(self.wait_for_output(widget.Outputs.matching)) == violation_count
        widget.send_report()
        widget.filter_edit.setText("no such thing")
        assert (
            self.wait_for_output(widget.Outputs.rules)
            is self.wait_for_output(widget.Outputs.matching)
            is None
        )

    def test_click_on_scatter_plot_background_clears_selection(self):
        widget = self.create_widget_with_summary(OWRules, mine_shop_summary())
        widget.show()
        plot = widget.scatter_plot
        plot.select_rules_in_rect(QRectF(1, 90, 9, 20), False)
        assert widget.rules_view.selected_indices
        corner = plot.getViewBox().sceneBoundingRect().bottomRight() - QPointF(3, 3)
        QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=plot.mapFromScene(corner))
        assert not widget.rules_view.selected_indices

    def test_both_plots_select_rules_and_selection_is_saved(self):
        widget = self.create_widget_with_summary(OWRules, mine_shop_summary())
        rules = mine_shop_summary().rules()
        widget.show()
        widget.scatter_plot.select_rules_in_rect(QRectF(1, 90, 9, 20), False)
        assert widget.rules_view.selected_indices == {
            index for index, rule in enumerate(rules) if rule.lift >= 10 and rule.confidence >= 0.9
        }
        widget.tabs.setCurrentIndex(1)
        graph = widget.graph_view
        label = next(
            item for item in graph.scene().items() if getattr(item, "text", str)() == "jam"
        )
        point = graph.mapFromScene(label.sceneBoundingRect().center())
        QTest.mouseClick(graph.viewport(), Qt.LeftButton, pos=point)
        selected_indices = widget.rules_view.selected_indices
        assert selected_indices and all("jam" in rules[index].items for index in selected_indices)
        rows = self.wait_for_output(widget.Outputs.matching)
        widget = self.create_widget_with_summary(
            OWRules, mine_shop_summary(), **widget.settingsHandler.pack_data(widget)
        )
        assert widget.rules_view.selected_indices == selected_indices
        assert np.array_equal(self.wait_for_output(widget.Outputs.matching).ids, rows.ids)

    def test_handles_summary_without_rules_and_missing_summary(self):
        widget = self.create_widget_with_summary(
            OWRules, Slim()([["a", "b"], ["a"], ["b", "c"]]), view=1
        )
        assert widget.headline_label.text() == "No rules" and not [*widget.Error.active]
        widget.send_report()
        self.send_signal(widget.Inputs.summary, None, widget=widget)
        assert self.wait_for_output(widget.Outputs.annotated) is None
