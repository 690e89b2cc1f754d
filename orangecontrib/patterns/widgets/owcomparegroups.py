"""The Compare Groups widget."""

from dataclasses import asdict, dataclass, replace

from AnyQt.QtCore import QSize
from AnyQt.QtWidgets import QLabel, QSplitter, QTabWidget, QVBoxLayout, QWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg, Output

from ..analysis.contrast.compare_groups import DEFAULT_MAX_DIFFERENCES, compare_groups
from ..analysis.contrast.group_labels import get_grouping_options
from ..analysis.contrast.result import Comparison, Difference
from ..core.monitor import Monitor
from ..data.design import AUTOMATIC_SUBJECT
from ..preprocessing import LabelResolver
from ..utils.formatting import quote_names
from ..viewmodels.comparison import (
    create_comparison_chart,
    describe_comparison,
    describe_differences,
)
from ..viewmodels.design_columns import DesignColumns, DesignSelection
from .base.design import OWDesignJob
from .base.signals import Summary
from .base.viewer import OWViewer
from .views.auto_combo_box import create_search_combo
from .views.dot_chart import DotChart
from .views.patterns_view import PatternsView
from .views.style import create_plain_label

TAB_TITLES = "Differences", "Shared by all"
_SHARED_TAB_INDEX = 1


@dataclass
class _ComparisonInput:
    """The input tables, with the design columns that their jobs share. Jobs run sequentially."""

    tables: list[Table]
    design_columns: DesignColumns | None = None

    def resolve_design(self, design: DesignSelection) -> DesignSelection:
        """Return `design` without the columns that `tables` lack. The first call reads the rows."""
        self.design_columns = self.design_columns or DesignColumns.from_input_tables(self.tables)
        return design.resolve_columns(self.design_columns)


class OWCompareGroups(OWDesignJob):
    """Finds the items and patterns whose frequency differs between groups of rows.

    The groups are the values of a column, or the two input tables.
    """

    name = "Compare Groups"
    description = "Find the few items and patterns that set groups of rows apart."
    icon = "icons/CompareGroups.svg"
    priority = 220
    keywords = "compare groups, differences, contrast, churn, segments, subgroups, drivers"

    class Inputs:
        data = Input("Data", Table, default=True)
        other = Input("Other Data", Table)
        summary = Input("Summary", Summary)

    class Outputs:
        matching = Output("Matching Data", Table, default=True)
        differences = Output("Differences", Table)
        other_matching = Output("Matching Other Data", Table)

    class Warning(OWDesignJob.Warning):
        leaking_columns = Msg("Left out, since each alone tells the groups apart: {}.")

    want_control_area = False
    can_keep_partial_result = False
    graph_name = "chart"
    graph_writers = OWViewer.graph_writers

    settings_version = 2
    renamed_settings = {"by": "group_column"}

    group_column: str = Setting("", schema_only=True)
    """The selected column's name. If the data lacks it, it is kept and the target is used."""
    outcome: list[str] = Setting([], schema_only=True)
    """[column name, group] for a one-versus-rest comparison; empty if no group is selected."""
    selection: list[list[str]] = Setting([], schema_only=True)
    """The items of each selected pattern, including patterns that the current result lacks."""
    tab: int = Setting(0, schema_only=True)
    """The index of the current tab in `TAB_TITLES`."""
    max_differences: int = Setting(DEFAULT_MAX_DIFFERENCES)

    def __init__(self) -> None:
        super().__init__()
        self.data: Table | None = None
        self.other_data: Table | None = None
        self.summary: Summary | None = None
        self.comparison: Comparison | None = None

        self.group_column_combo = create_search_combo(
            "The column that says which group each row is in. A number is cut into ranges."
        )
        self.outcome_combo = create_search_combo(
            "The group to set against all others. Its rate is given for each difference."
        )
        self.headline_label = create_plain_label(bold=True, scale=1.4)
        self.details_label = create_plain_label()
        self.selection_label = create_plain_label(bold=True)
        self.statistics_label = create_plain_label()
        self.pattern_views = (PatternsView(), PatternsView())  # One for each tab.
        self.tabs = QTabWidget()
        self.chart = DotChart()
        self.chart.setToolTip("<p>Select several lines in the table to chart just those.</p>")
        self._build_layout()
        self.tabs.setCurrentIndex(self.tab)

        self.group_column_combo.activated.connect(self._on_group_column_activated)
        self.outcome_combo.activated.connect(self._on_outcome_activated)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.chart.clicked.connect(self._on_chart_clicked)
        for view in self.pattern_views:
            view.user_selection_changed.connect(self._on_selection_changed)
        self.handleNewSignals()

    def sizeHint(self) -> QSize:
        return QSize(1280, 700)

    def _build_layout(self) -> None:
        """Arrange the control rows, the labels, the tabs and the chart in `mainArea`."""
        layout = self.mainArea.layout()
        layout.setContentsMargins(10, 8, 10, 4)
        self.buttonsArea = control_row = gui.hBox(self.mainArea)
        for label, combo in (
            ("Group by:", self.group_column_combo),
            ("Outcome:", self.outcome_combo),
        ):
            control_row.layout().addWidget(QLabel(label))
            control_row.layout().addWidget(combo)
        self.add_spin_box(
            control_row, "max_differences", minimum=1, maximum=200, label="List at most:"
        )
        control_row.layout().addStretch(1)
        self.add_stop_and_apply_buttons()
        design_row = gui.hBox(self.mainArea)
        self.add_design_controls(design_row)
        design_row.layout().addStretch(1)
        for title, view in zip(TAB_TITLES, self.pattern_views, strict=True):
            page = QWidget()
            page_layout = QVBoxLayout(page)
            page_layout.setContentsMargins(4, 4, 4, 4)
            page_layout.addWidget(view)
            page_layout.addWidget(view.footer)
            self.tabs.addTab(page, title)
        splitter = QSplitter(handleWidth=10)
        splitter.addWidget(self.tabs)
        splitter.addWidget(self.chart)
        splitter.setSizes([6200, 3800])  # Qt scales these to the available width.
        layout.addWidget(self.headline_label)
        layout.addWidget(self.details_label)
        layout.addWidget(splitter, 1)
        layout.addWidget(self.selection_label)
        layout.addWidget(self.statistics_label)

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data

    @Inputs.other
    def set_other_data(self, data: Table | None) -> None:
        self.other_data = data

    @Inputs.summary
    def set_summary(self, summary: Summary | None) -> None:
        self.summary = summary

    @property
    def source_table(self) -> Table | None:
        """The input data, or the data that the summary was mined from if there is none."""
        return self.summary.data if self.data is None and self.summary else self.data

    @property
    def active_group_column(self) -> str:
        """The name of the grouping column in use; empty if there is none or `other_data` is set."""
        return self.group_column_combo.currentData() or ""

    @property
    def active_outcome(self) -> str | None:
        """The group in `outcome` if it belongs to `active_group_column`, otherwise None."""
        return self.outcome[1] if self.outcome[:1] == [self.active_group_column] else None

    def handleNewSignals(self) -> None:
        tables = [table for table in (self.source_table, self.other_data) if table is not None]
        self._input = _ComparisonInput(tables)
        self.reset_design_columns(self.source_table)
        self._update_group_column_combo()
        self._update_outcome_combo([])
        self.cancel()
        self._clear_result("")
        self.commit.now()

    def _update_group_column_combo(self) -> None:
        """List the columns that can define groups; select `group_column`, or else the target."""
        table = self.source_table
        column_names = []
        if table is not None and self.other_data is None:
            column_names = list(get_grouping_options(table.domain))
        combo = self.group_column_combo
        combo.clear()
        combo.addItem("(choose a column)" if self.other_data is None else "(the two tables)")
        for name in column_names:
            combo.addItem(name, name)
        class_vars = () if table is None else table.domain.class_vars
        preferred_names = [self.group_column, *(variable.name for variable in class_vars)]
        indices = (column_names.index(name) + 1 for name in preferred_names if name in column_names)
        combo.setCurrentIndex(next(indices, 0))
        combo.setEnabled(bool(column_names))

    def _update_outcome_combo(self, groups: list[str]) -> None:
        """List `groups` in `outcome_combo`, and select `active_outcome`.

        `active_outcome` is listed even if `groups` lacks it, so that the user can deselect it.
        """
        outcome = self.active_outcome
        listed_groups = list(dict.fromkeys(groups + ([] if outcome is None else [outcome])))
        combo = self.outcome_combo
        combo.clear()
        combo.addItem("(each group)" if len(groups) > 2 else "(automatic)")
        for group in listed_groups:
            combo.addItem(group, group)
        combo.setCurrentIndex(0 if outcome is None else listed_groups.index(outcome) + 1)
        combo.setEnabled(bool(listed_groups))

    def _on_group_column_activated(self) -> None:
        self.group_column = self.active_group_column
        self._update_outcome_combo([])
        self.invalidate_result()

    def _on_outcome_activated(self) -> None:
        group = self.outcome_combo.currentData()
        self.outcome = [] if group is None else [self.active_group_column, group]
        self.invalidate_result()

    @gui.deferred
    def commit(self) -> None:
        """Start a job that compares the groups, or show which input or setting is missing."""
        table = self.source_table
        group_column = self.active_group_column or None
        other_data = self.other_data
        if table is None:
            self._clear_result("Connect data to compare its groups.")
            return
        if group_column is None and other_data is None:
            if self.group_column_combo.count() > 1:
                self._clear_result("Choose a column to group by, or connect Other Data.")
            else:
                self._clear_result("These baskets have no column to group by. Connect Other Data.")
            return
        summary = self.summary
        outcome = self.active_outcome
        max_differences = self.max_differences
        comparison_input, design = self._input, self.design_selection

        def compute_comparison(monitor: Monitor) -> Comparison:
            return compare_groups(
                table,
                group_column,
                other=other_data,
                summary=summary,
                outcome=outcome,
                max_differences=max_differences,
                progress_callback=monitor.report_progress,
                should_stop=monitor.should_stop,
                **asdict(comparison_input.resolve_design(design)),
            )

        self.start_job(compute_comparison)
        self.headline_label.setText("Comparing…")

    def on_idle(self) -> None:
        columns = self._input.design_columns
        if columns and self.comparison and self.subject_column == AUTOMATIC_SUBJECT:
            # The comparison also detects subjects that repeat only across the two tables.
            columns = replace(columns, detected_subject_column=self.comparison.subject_column)
        self.show_design_columns(columns)

    def on_done(self, comparison: Comparison) -> None:
        """Display `comparison`, restore the stored selection, and send the outputs."""
        self.comparison = comparison
        self.headline_label.setText(comparison.sentence())
        self.details_label.setText(describe_comparison(comparison))
        self.Warning.leaking_columns(
            quote_names(comparison.restating), shown=bool(comparison.restating)
        )
        # A selection that an earlier version saved can have outdated range labels.
        entries = (*comparison.differences, *comparison.shared)
        resolver = LabelResolver.from_labels({item for entry in entries for item in entry.items})
        self.selection = [list(map(resolver.normalize_name, items)) for items in self.selection]
        self._update_outcome_combo(list(comparison.values))
        selected_itemsets = set(map(tuple, self.selection))
        notes_text = " ".join(comparison.notes)
        pattern_tables = (comparison.difference_table, comparison.shared_pattern_table)
        for tab_index, pattern_table in enumerate(pattern_tables):
            view = self.pattern_views[tab_index]
            patterns = pattern_table.patterns
            view.show_pattern_table(replace(pattern_table, design_description=notes_text))
            view.select_indices(
                index for index, items in enumerate(patterns) if items in selected_itemsets
            )
            self.tabs.setTabText(tab_index, f"{TAB_TITLES[tab_index]} ({len(patterns):,})")
        self.Outputs.differences.send(comparison.to_table())
        self._apply_selection()

    def _clear_result(self, status: str) -> None:
        self.comparison = None
        self.headline_label.setText(status)
        self.details_label.clear()
        self.Warning.clear()
        for tab_index, view in enumerate(self.pattern_views):
            view.show_pattern_table(None)
            self.tabs.setTabText(tab_index, TAB_TITLES[tab_index])
        self.Outputs.differences.send(None)
        self._apply_selection()

    @property
    def selected_differences(self) -> list[Difference]:
        """The selected entries of the current tab, in the order of the comparison."""
        if (comparison := self.comparison) is None:
            return []
        entries = comparison.shared if self.tab == _SHARED_TAB_INDEX else comparison.differences
        return [entries[index] for index in sorted(self.pattern_views[self.tab].selected_indices)]

    def _on_tab_changed(self, tab_index: int) -> None:
        self.tab = tab_index
        self._apply_selection()

    def _on_selection_changed(self) -> None:
        self.pattern_views[1 - self.tab].select_indices(())  # Clear the other tab's selection.
        self.selection = [list(entry.items) for entry in self.selected_differences]
        self._apply_selection()

    def _on_chart_clicked(self, pattern_index: int | None, is_additive: bool) -> None:
        """Select the pattern `pattern_index` (None for no pattern); toggle it if `is_additive`."""
        if self.comparison is not None:
            view = self.pattern_views[self.tab]
            clicked_indices = set() if pattern_index is None else {pattern_index}
            view.select_indices(
                view.selected_indices ^ clicked_indices if is_additive else clicked_indices,
                scroll_to_selection=not is_additive,
            )
            self._on_selection_changed()

    def _apply_selection(self) -> None:
        """Update the selection labels and the chart, and send the rows that match the selection."""
        comparison = self.comparison
        selected_indices = sorted(self.pattern_views[self.tab].selected_indices)
        differences = self.selected_differences
        texts = describe_differences(comparison, differences) if comparison else ("", "")
        self.selection_label.setText(texts[0])
        self.statistics_label.setText(texts[1])
        is_shared_tab = self.tab == _SHARED_TAB_INDEX
        self.chart.show_chart(
            create_comparison_chart(comparison, is_shared_tab, selected_indices)
            if comparison
            else None
        )
        # `matching` returns one table per input; pad the list for the missing inputs.
        matching_tables = [*(comparison.matching(differences) if comparison else ()), None, None]
        self.Outputs.matching.send(matching_tables[0])
        self.Outputs.other_matching.send(matching_tables[1])

    def send_report(self) -> None:
        if (comparison := self.comparison) is None:
            return
        self.report_items("Settings", self.get_design_report_settings())
        warnings = [str(message) for message in self.Warning.active]
        self.report_paragraph(
            comparison.sentence(), " ".join([self.details_label.text(), *warnings])
        )
        if self.selected_differences:
            self.report_paragraph(
                "Selected", f"{self.selection_label.text()} {self.statistics_label.text()}"
            )
        self.report_plot(self.chart)
        for view in self.pattern_views:
            view.write_report(self)
