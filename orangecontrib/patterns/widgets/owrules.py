"""The Rules widget."""

from collections.abc import Callable
from typing import Any

from AnyQt.QtWidgets import QHBoxLayout, QSplitter, QTabWidget, QVBoxLayout, QWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.annotated_data import ANNOTATED_DATA_SIGNAL_NAME
from Orange.widgets.widget import Input, Output

from ..core.monitor import Monitor
from ..utils.formatting import pluralize
from ..viewmodels.rules import (
    MATCH_BOTH_SIDES,
    SIDE_ANY,
    RulePresenter,
    RuleViewData,
    RuleViewState,
)
from .base.reporting import PlainTextReportMixin
from .base.signals import Summary
from .base.viewer import OWViewer
from .views.pattern_edit import PatternEdit
from .views.patterns_view import PatternsView
from .views.rule_plots import MAX_SCATTER_POINT_COUNT, RuleGraphView, RuleScatterPlot
from .views.style import create_plain_label

_FILTER_SIDE_LABELS = ["on either side", "on the left (if)", "on the right (then)"]
_MATCH_MODE_LABELS = ["both sides", "the left side, but not the right", "the left side"]


class OWRules(PlainTextReportMixin, OWViewer):
    """Shows a summary's findings as association rules in a table, a scatter plot and a graph."""

    name = "Rules"
    description = "Who has A also has B: how likely? The findings as a few association rules."
    icon = "icons/Rules.svg"
    priority = 205
    keywords = "rules, association, confidence, lift, market basket, cross-sell, if then, revenue"

    class Inputs:
        summary = Input("Summary", Summary)

    class Outputs:
        rules = Output("Rules", Table, default=True)
        matching = Output("Matching Data", Table)
        annotated = Output(ANNOTATED_DATA_SIGNAL_NAME, Table)

    want_control_area = False
    graph_name = "current_plot"

    settings_version = 2
    renamed_settings = {
        "match": "match_mode",
        "side": "filter_side",
        "least_confidence": "min_confidence_percent",
    }

    view: int = Setting(0)
    """The index of the current plot tab."""
    match_mode: int = Setting(MATCH_BOTH_SIDES)
    filter_side: int = Setting(SIDE_ANY, schema_only=True)
    min_confidence_percent: int = Setting(0, schema_only=True)
    item_filter: str = Setting("", schema_only=True)
    selection: list[list[str]] = Setting([], schema_only=True)
    """The items of each selected rule, including rules that the current summary lacks."""

    def __init__(self) -> None:
        super().__init__()
        self.summary: Summary | None = None
        self.view_data: RuleViewData | None = None
        self._presenter: RulePresenter | None = None

        self.headline_label = create_plain_label(bold=True, scale=1.4)
        self.details_label = create_plain_label()
        self.selection_label = create_plain_label()
        self.caption_label = create_plain_label()
        self.filter_edit = PatternEdit("Filter by item…")
        self.rules_view = PatternsView()
        self.scatter_plot = RuleScatterPlot()
        self.graph_view = RuleGraphView()
        self.tabs = QTabWidget()
        self.tabs.addTab(self.scatter_plot, "Confidence and lift")
        self.tabs.addTab(self.graph_view, "Graph of items")
        self._build_layout()
        self.filter_edit.setText(self.item_filter)
        self.tabs.setCurrentIndex(self.view)
        self.handleNewSignals()

        self.filter_edit.textChanged.connect(self._on_filter_changed)
        self.rules_view.user_selection_changed.connect(self._on_selection_changed)
        # The plots depend on the table's sort order.
        self.rules_view.model().modelReset.connect(self._draw_plot)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.scatter_plot.rules_selected.connect(self._on_plot_rules_selected)
        self.graph_view.rules_selected.connect(self._on_plot_rules_selected)

    @property
    def current_plot(self) -> Any:
        """The plot of the current tab, for image export; None if there is no view data."""
        return self.tabs.currentWidget() if self.view_data else None

    def _build_layout(self) -> None:
        """Arrange the labels above a splitter with the rule table and the plots."""
        filter_row = self._create_filter_row()
        output_row = self._create_output_row()
        splitter = QSplitter(handleWidth=10)
        table_column = _add_splitter_column(splitter)
        table_column.addLayout(filter_row)
        table_column.addWidget(self.rules_view, 1)
        table_column.addWidget(self.rules_view.footer)
        table_column.addWidget(self.selection_label)
        table_column.addLayout(output_row)
        plot_column = _add_splitter_column(splitter)
        plot_column.addWidget(self.tabs, 1)
        plot_column.addWidget(self.caption_label)
        splitter.setSizes([6000, 4000])  # Qt scales these to the available width.
        layout = self.mainArea.layout()
        layout.setContentsMargins(10, 8, 10, 4)
        layout.addWidget(self.headline_label)
        layout.addWidget(self.details_label)
        layout.addWidget(splitter, 1)

    def _create_filter_row(self) -> QHBoxLayout:
        """Return a layout with the item, side and confidence filters."""
        row = QHBoxLayout()
        row.addWidget(self.filter_edit, 1)
        side_combo = gui.comboBox(
            None, self, "filter_side", items=_FILTER_SIDE_LABELS, callback=self.refresh_view
        )
        row.addWidget(side_combo)
        row.addWidget(gui.widgetLabel(None, "Confidence from"))
        confidence_spin_box = gui.spin(
            None, self, "min_confidence_percent", 0, 100, step=5, callback=self.refresh_view
        )
        confidence_spin_box.setSuffix("%")
        row.addWidget(confidence_spin_box)
        return row

    def _create_output_row(self) -> QHBoxLayout:
        """Return a layout with the controls for `match_mode` and `auto_commit`."""
        row = QHBoxLayout()
        row.addWidget(gui.widgetLabel(None, "Send rows with"))
        match_combo = gui.comboBox(
            None, self, "match_mode", items=_MATCH_MODE_LABELS, callback=self.refresh_view
        )
        row.addWidget(match_combo)
        row.addStretch()
        row.addWidget(gui.auto_send(None, self, "auto_commit", box=False))
        return row

    @Inputs.summary
    def set_summary(self, summary: Summary | None) -> None:
        self.summary = summary

    def handleNewSignals(self) -> None:
        self._presenter = None if self.summary is None else RulePresenter(self.summary)
        self._clear_result("Connect a summary." if self.summary is None else "Finding the rules…")
        self.reset_view()

    def _clear_result(self, status: str) -> None:
        """Clear the table and the plot, and show `status` as the headline."""
        self.view_data = None
        self.headline_label.setText(status)
        hint = "It comes from the Summary output of MTV, Krimp, SHrimp or Slim."
        self.details_label.setText(hint if self.summary is None else "")
        self.selection_label.clear()
        self.rules_view.show_pattern_table(None)
        self._draw_plot()

    def create_job(self) -> Callable[[Monitor], RuleViewData] | None:
        if (presenter := self._presenter) is None:
            return None
        state = RuleViewState(
            item_filter=self.item_filter,
            filter_side=self.filter_side,
            min_confidence_percent=self.min_confidence_percent,
            selection=self.selection,
            match_mode=self.match_mode,
        )
        return lambda monitor: presenter.compute_view_data(state, monitor)

    def show_result(self, view_data: RuleViewData) -> None:
        previous_data = self.view_data
        self.view_data = view_data
        self.headline_label.setText(view_data.headline[0])
        self.details_label.setText(view_data.headline[1])
        self.selection_label.setText(view_data.selection_description)
        if previous_data is None:
            self.filter_edit.set_completions(
                sorted({item for rule in view_data.rules for item in rule.items})
            )
        if previous_data is None or previous_data.visible_indices != view_data.visible_indices:
            self.rules_view.selected_indices = set(view_data.selected_indices)
            self.rules_view.show_pattern_table(view_data.rule_table, view_data.visible_indices)

    def on_failed(self) -> None:
        self._clear_result("Nothing to show: see the message below.")
        super().on_failed()

    def send_outputs(self, outputs: tuple | None) -> None:
        rules, matching_data, annotated_data = outputs or (None, None, None)
        self.Outputs.rules.send(rules)
        self.Outputs.matching.send(matching_data)
        self.Outputs.annotated.send(annotated_data)

    def _draw_plot(self) -> None:
        """Draw the visible rules, in table order, in the current plot, and update its caption."""
        rules = self.view_data.rules if self.view_data else ()
        rule_indices = self.rules_view.model().source_indices
        self.tabs.currentWidget().show_rules(rules, rule_indices, self.rules_view.selected_indices)
        if self.tabs.currentWidget() is self.graph_view:
            drawn_count = self.graph_view.item_graph.n_rules
            caption = (
                "Arrows go from the left side to the right, and are thicker for more confidence. "
                "Dotted ones need several items together. Click an item or an arrow."
            )
        else:
            drawn_count = min(len(rule_indices), MAX_SCATTER_POINT_COUNT)
            caption = (
                "A dot is a rule, and larger for more rows. Click one, or drag around several."
            )
        if drawn_count < len(rule_indices):
            caption = f"The first {pluralize(drawn_count, 'rule')} of the table. {caption}"
        self.caption_label.setText(caption if len(rule_indices) else "")

    def _on_tab_changed(self, tab_index: int) -> None:
        self.view = tab_index
        self._draw_plot()

    def _on_filter_changed(self, text: str) -> None:
        self.item_filter = text
        self.refresh_view()

    def _on_plot_rules_selected(self, rule_indices: set[int], is_additive: bool) -> None:
        """Select the rules `rule_indices` in the table.

        If `is_additive`, they are added to the selection, or removed if all are already selected.
        """
        selected_indices = self.rules_view.selected_indices
        if is_additive:
            if rule_indices <= selected_indices:
                rule_indices = selected_indices - rule_indices
            else:
                rule_indices = selected_indices | rule_indices
        self.rules_view.select_indices(rule_indices, scroll_to_selection=not is_additive)
        self._on_selection_changed()

    def _on_selection_changed(self) -> None:
        if self.view_data is not None:
            self.selection = [
                list(self.view_data.rules[index].items)
                for index in sorted(self.rules_view.selected_indices)
            ]
            self._draw_plot()
            self.refresh_view()

    def send_report(self) -> None:
        if self.view_data is None:
            return
        self.report_paragraph(*self.view_data.headline)
        filters = []
        if self.item_filter:
            filters.append(("Items", f"{self.item_filter} {_FILTER_SIDE_LABELS[self.filter_side]}"))
        if self.min_confidence_percent:
            filters.append(("Confidence from", f"{self.min_confidence_percent}%"))
        self.report_items(filters)
        if self.view_data.selected_indices:
            self.report_paragraph("Selected", self.view_data.selection_description)
        if self.view_data.visible_indices:
            self.report_plot(self.tabs.tabText(self.view), self.current_plot)
        self.rules_view.write_report(self)


def _add_splitter_column(splitter: QSplitter) -> QVBoxLayout:
    """Add an empty pane to `splitter`, and return the pane's layout."""
    pane = QWidget()
    splitter.addWidget(pane)
    layout = QVBoxLayout(pane)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    return layout
