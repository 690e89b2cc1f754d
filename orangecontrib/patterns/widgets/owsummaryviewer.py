"""The Summary Viewer widget."""

from collections.abc import Callable
from typing import Any

from AnyQt.QtWidgets import QHBoxLayout, QSplitter, QTabWidget, QVBoxLayout, QWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.annotated_data import ANNOTATED_DATA_SIGNAL_NAME
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from ..core.monitor import Monitor
from ..viewmodels.descriptions import format_headline
from ..viewmodels.protocols import SupportsFrequencyEstimation
from ..viewmodels.summary import VIEW_FINDINGS, SummaryPresenter, SummaryViewData, SummaryViewState
from .base.migration import LegacyColumnNamesMixin
from .base.reporting import PlainTextReportMixin
from .base.signals import Summary
from .base.viewer import OWViewer
from .views.estimate_panes import BlocksPane, SupportEstimatePane
from .views.findings_pane import FindingsPane
from .views.map_pane import DataMapPane
from .views.pane import SummaryPane
from .views.pattern_list import PatternListPanel
from .views.progress import ProgressPane, StepSlider
from .views.recommendations_pane import RecommendationsPane
from .views.row_pane import RowExplanationPane
from .views.style import create_plain_label

# The widths of the table and the tabs. Qt scales these to the available width.
_SPLITTER_SIZES = [5000, 5000]
_SPLITTER_SIZES_WITH_SUBJECTS = [5800, 4200]


class OWSummaryViewer(LegacyColumnNamesMixin, PlainTextReportMixin, OWViewer):
    """Shows a summary's patterns with tabbed views, and sends the rows that match the selection."""

    name = "Summary Viewer"
    description = "See the findings, how far each is beyond chance, and which rows have them."
    icon = "icons/SummaryViewer.svg"
    priority = 200
    keywords = (
        "summary viewer, findings, chart, export, patterns, itemsets, data map, explain, code table"
    )

    class Inputs:
        summary = Input("Summary", Summary)
        data = Input("Data", Table)

    class Outputs:
        matching = Output("Matching Data", Table, default=True)
        patterns = Output("Selected Patterns", Table)
        annotated = Output(ANNOTATED_DATA_SIGNAL_NAME, Table)

    class Warning(OWWidget.Warning):
        no_rows = Msg("There are no rows to show the patterns on. Connect some to the Data input.")
        data_mismatch = Msg("{}")

    MATCH_ANY, MATCH_ALL = range(2)

    want_control_area = False
    graph_name = "current_plot"

    settings_version = 3
    renamed_settings = {
        "match": "match_mode",
        "rewound": "selected_step",
        "question": "itemset_query",
        "show_rest": "show_all_patterns",
    }

    view: str = Setting(VIEW_FINDINGS)
    """The `view_id` of the pane that the user selected."""
    match_mode: int = Setting(MATCH_ANY)
    selection: list[list[str]] = Setting([], schema_only=True)
    """The items of each selected pattern, including patterns that the current summary lacks."""
    selected_step: list[int] = Setting([], schema_only=True)
    """[step, rounded `summary.bits`]; the bits identify the summary. Empty for the last step."""
    explained_row: int = Setting(0, schema_only=True)
    item_filter: str = Setting("", schema_only=True)
    itemset_query: str = Setting("", schema_only=True)
    """The itemset whose support is estimated, as entered."""
    basket: str = Setting("", schema_only=True)
    """The basket for which items are recommended, as entered."""
    show_all_patterns: bool = Setting(False, schema_only=True)

    def __init__(self) -> None:
        super().__init__()
        self.summary: Summary | None = None
        self.data: Table | None = None
        self.view_data: SummaryViewData | None = None
        self._presenter: SummaryPresenter | None = None

        self.headline_label = create_plain_label(bold=True, scale=1.4)
        self.details_label = create_plain_label()
        self.pattern_panel = PatternListPanel()
        self.step_slider = StepSlider()
        self.map_pane = DataMapPane()
        self.progress_pane = ProgressPane()
        self.row_pane = RowExplanationPane()
        self.findings_pane = FindingsPane()
        self.blocks_pane = BlocksPane()
        self.estimate_pane = SupportEstimatePane()
        self.recommendations_pane = RecommendationsPane()
        self.tabs = QTabWidget()
        for pane in self.panes:
            self.tabs.addTab(pane, pane.title)
        self._build_layout()

        self.pattern_panel.filter_edit.setText(self.item_filter)
        self.estimate_pane.itemset_edit.setText(self.itemset_query)
        self.recommendations_pane.basket_edit.setText(self.basket)
        self.row_pane.row_index = self.explained_row
        self.pattern_panel.table.show_all_check_box.setChecked(self.show_all_patterns)
        self.handleNewSignals()

        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.step_slider.slider.valueChanged.connect(self._on_step_changed)
        self.progress_pane.step_selected.connect(self.step_slider.slider.setValue)
        self.pattern_panel.table.user_selection_changed.connect(self._on_selection_changed)
        self.pattern_panel.filter_edit.textChanged.connect(
            lambda text: setattr(self, "item_filter", text)
        )
        self.map_pane.pattern_clicked.connect(self._on_pattern_clicked)
        self.findings_pane.chart.clicked.connect(self._on_pattern_clicked)
        self.pattern_panel.table.show_all_check_box.toggled.connect(self._on_show_all_toggled)
        self.map_pane.row_double_clicked.connect(self._show_row_explanation)
        self.row_pane.row_selected.connect(
            lambda row_index: setattr(self, "explained_row", row_index)
        )
        self.estimate_pane.itemset_edit.textChanged.connect(self._on_itemset_query_changed)
        self.recommendations_pane.basket_edit.textChanged.connect(self._on_basket_changed)

    @property
    def panes(self) -> list[SummaryPane]:
        """All panes, in tab order."""
        return [
            self.findings_pane,
            self.map_pane,
            self.progress_pane,
            self.row_pane,
            self.blocks_pane,
            self.estimate_pane,
            self.recommendations_pane,
        ]

    @property
    def current_plot(self) -> Any:
        """The current pane's widget for image export; None if there is no view data."""
        return self.tabs.currentWidget().get_image_widget() if self.view_data else None

    def _build_layout(self) -> None:
        """Arrange the labels above a splitter with the pattern panel and the tabs."""
        output_row = QHBoxLayout()
        match_labels = ["any of the selected patterns", "all of the selected patterns"]
        output_row.addWidget(gui.widgetLabel(None, "Send rows with"))
        output_row.addWidget(
            gui.comboBox(None, self, "match_mode", items=match_labels, callback=self.refresh_view)
        )
        output_row.addStretch()
        output_row.addWidget(gui.auto_send(None, self, "auto_commit", box=False))
        self.pattern_panel.layout().addLayout(output_row)
        right_panel = QWidget()
        right_layout = QVBoxLayout(right_panel)
        right_layout.setContentsMargins(0, 0, 0, 0)
        right_layout.addWidget(self.tabs, 1)
        right_layout.addWidget(self.step_slider)
        self.splitter = splitter = QSplitter(handleWidth=10)
        splitter.addWidget(self.pattern_panel)
        splitter.addWidget(right_panel)
        splitter.setSizes(_SPLITTER_SIZES)
        self._is_splitter_moved = False
        splitter.splitterMoved.connect(lambda: setattr(self, "_is_splitter_moved", True))
        layout = self.mainArea.layout()
        layout.setContentsMargins(10, 8, 10, 4)
        layout.addWidget(self.headline_label)
        layout.addWidget(self.details_label)
        layout.addSpacing(4)
        layout.addWidget(splitter, 1)

    @Inputs.summary
    def set_summary(self, summary: Summary | None) -> None:
        self.summary = summary

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data

    def handleNewSignals(self) -> None:
        """Reset the views for the new inputs; restore `selected_step` if it is for this summary."""
        summary = self.summary
        self._presenter = None if summary is None else SummaryPresenter(summary, self.data)
        self._clear_result("Connect a summary." if summary is None else "Preparing the views…")
        step = 0 if summary is None else len(summary.steps)
        if summary is not None and self.selected_step[1:] == [round(summary.bits)]:
            step = min(step, self.selected_step[0])
        self.step_slider.set_summary(summary, step)
        self.progress_pane.set_step(step)
        for edit in (self.estimate_pane.itemset_edit, self.recommendations_pane.basket_edit):
            edit.set_completions(summary.vocabulary.labels if summary else ())
        self._update_tabs()
        self.reset_view()

    def _update_tabs(self) -> None:
        """Show the tabs that the summary supports, and select `view` if it is among them.

        `view` is not modified, so it applies to the next summary that supports it.
        """
        unavailable_panes: list[SummaryPane] = []
        if self.step_slider.slider.maximum() <= 0:
            unavailable_panes.append(self.progress_pane)
        if not isinstance(self.summary, SupportsFrequencyEstimation):
            unavailable_panes += [self.blocks_pane, self.estimate_pane]
        self.tabs.blockSignals(True)
        self.tabs.setCurrentIndex(0)
        for index, pane in enumerate(self.panes):
            is_available = pane not in unavailable_panes
            self.tabs.setTabVisible(index, is_available)
            self.tabs.setTabEnabled(index, is_available)  # Shortcuts can select a hidden tab.
            if is_available and pane.view_id == self.view:
                self.tabs.setCurrentIndex(index)
        self.tabs.blockSignals(False)

    def _clear_result(self, status: str) -> None:
        """Clear the pattern panel, the panes and the warnings; show `status` as the headline."""
        self.view_data = None
        self.Warning.clear()
        self.headline_label.setText(status)
        hint = "It comes from the Summary output of MTV, Krimp, SHrimp or Slim."
        self.details_label.setText(hint if self.summary is None else "")
        self.pattern_panel.show_view_data(None, [])
        for pane in self.panes:
            pane.show_view_data(None)

    def create_job(self) -> Callable[[Monitor], SummaryViewData] | None:
        if (presenter := self._presenter) is None:
            return None
        state = SummaryViewState(
            step=self.step_slider.slider.value(),
            selection=self.selection,
            requires_all_patterns=self.match_mode == self.MATCH_ALL,
            view=self.tabs.currentWidget().view_id,
            itemset_query=self.itemset_query,
            shows_all_patterns=self.show_all_patterns,
            basket_query=self.basket,
        )
        return lambda monitor: presenter.compute_view_data(state, monitor)

    def show_result(self, view_data: SummaryViewData) -> None:
        """Display `view_data` in its pane, and clear the other panes if the step changed."""
        step_view = view_data.step_view
        is_same_step = self.view_data is not None and self.view_data.step_view is step_view
        if self.view_data is None and not self._is_splitter_moved:
            significance = step_view.summary.significance_results
            has_subjects = significance is not None and significance.subject_counts is not None
            self.splitter.setSizes(
                _SPLITTER_SIZES_WITH_SUBJECTS if has_subjects else _SPLITTER_SIZES
            )
        self.view_data = view_data
        summary_data = step_view.summary_data
        headline, details = format_headline(step_view)
        self.headline_label.setText(headline)
        self.details_label.setText(details)
        self.Warning.no_rows(shown=not summary_data.n_rows)
        self.Warning.data_mismatch(" ".join(summary_data.notes), shown=bool(summary_data.notes))
        self.pattern_panel.show_view_data(view_data, self.selection)
        for pane in self.panes:
            if pane.view_id == view_data.view:
                pane.show_view_data(None if view_data.content is None else view_data)
            elif not is_same_step:
                pane.show_view_data(None)

    def on_failed(self) -> None:
        self._clear_result("Nothing to show: see the message below.")
        super().on_failed()

    def send_outputs(self, outputs: tuple | None) -> None:
        patterns, matching_data, annotated_data = outputs or (None, None, None)
        self.Outputs.patterns.send(self.add_legacy_columns(patterns))
        self.Outputs.matching.send(matching_data)
        self.Outputs.annotated.send(annotated_data)

    def _on_tab_changed(self) -> None:
        self.view = self.tabs.currentWidget().view_id
        self.refresh_view()

    def _on_step_changed(self, step: int) -> None:
        assert self.summary is not None
        is_intermediate_step = step < len(self.summary.steps)
        self.selected_step = [step, round(self.summary.bits)] if is_intermediate_step else []
        self.progress_pane.set_step(step)
        self.refresh_view()

    def _on_show_all_toggled(self, is_checked: bool) -> None:
        self.show_all_patterns = is_checked
        self.refresh_view()

    def _on_selection_changed(self) -> None:
        self.selection = self.pattern_panel.get_selected_itemsets()
        self.refresh_view()

    def _on_pattern_clicked(self, pattern_index: int | None, is_additive: bool) -> None:
        """Select the pattern `pattern_index` (None for no pattern); toggle it if `is_additive`."""
        table = self.pattern_panel.table
        clicked_indices = set() if pattern_index is None else {pattern_index}
        table.expand_representatives(clicked_indices)
        table.select_indices(
            table.selected_indices ^ clicked_indices if is_additive else clicked_indices,
            scroll_to_selection=not is_additive,
        )
        self._on_selection_changed()

    def _show_row_explanation(self, row_index: int) -> None:
        self.explained_row = self.row_pane.row_index = row_index
        self.tabs.setCurrentWidget(self.row_pane)

    def _on_itemset_query_changed(self, text: str) -> None:
        self.itemset_query = text
        self.refresh_view()

    def _on_basket_changed(self, text: str) -> None:
        self.basket = text
        self.refresh_view()

    def send_report(self) -> None:
        if self.view_data is None:
            return
        self.report_paragraph(self.headline_label.text(), self.details_label.text())
        if self.view_data.selected_indices:
            self.report_paragraph("Selected", ": ".join(self.view_data.selection_description))
        if self.view_data.content is not None:
            self.tabs.currentWidget().write_report(self)
        filter_suffix = f" with “{self.item_filter}”" if self.item_filter.strip() else ""
        self.pattern_panel.table.write_report(self, filter_suffix)
