"""The Summary Viewer's pattern list."""

from AnyQt.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from ...viewmodels.summary import SummaryViewData
from ...viewmodels.summary_data import StepView, filter_patterns
from .pattern_edit import PatternEdit
from .patterns_view import PatternsView
from .style import create_plain_label


class PatternListPanel(QWidget):
    """A `PatternsView` with an item filter above it and a description of the selection below."""

    def __init__(self) -> None:
        super().__init__()
        self._step_view: StepView | None = None
        self.filter_edit = PatternEdit("Filter by item…")
        self.filter_edit.textChanged.connect(self._apply_filter)
        self.row_count_label = QLabel()
        self.table = PatternsView()
        self.table.rows_changed.connect(self._update_row_count_label)
        self.selection_title_label = create_plain_label(bold=True)
        self.selection_description_label = create_plain_label()

        filter_layout = QHBoxLayout()
        filter_layout.addWidget(self.filter_edit)
        filter_layout.addWidget(self.row_count_label)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(filter_layout)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.table.footer)
        layout.addWidget(self.selection_title_label)
        layout.addWidget(self.selection_description_label)

    def get_selected_itemsets(self) -> list[list[str]]:
        """Return the item labels of each selected pattern, in index order."""
        assert self._step_view is not None
        patterns = self._step_view.patterns
        return [list(patterns[index]) for index in sorted(self.table.selected_indices)]

    def show_view_data(self, view_data: SummaryViewData | None, selection: list[list[str]]) -> None:
        """Display `view_data`. If its `step_view` is new, select the itemsets in `selection`."""
        step_view = view_data.step_view if view_data else None
        self.table.color_indices = view_data.color_indices if view_data else {}
        title = description = ""
        if view_data and view_data.step_view.pattern_index_by_items:
            title, description = view_data.selection_description
        self.selection_title_label.setText(title)
        self.selection_title_label.setVisible(bool(title))
        self.selection_description_label.setText(description)
        if step_view is not self._step_view:
            self._step_view = step_view
            self.table.selected_indices = set(
                step_view.find_pattern_indices(selection) if step_view else ()
            )
            itemsets = step_view.pattern_index_by_items if step_view else ()
            items = {item for itemset in itemsets for item in itemset}
            self.filter_edit.set_completions(sorted(items))
            self._apply_filter()
            self.table.expand_representatives(self.table.selected_indices)
            self.table.select_indices(self.table.selected_indices, scroll_to_selection=True)
        self.table.viewport().update()

    def _apply_filter(self) -> None:
        """List only the patterns that match the text of `filter_edit`."""
        step_view = self._step_view
        indices = filter_patterns(step_view.patterns, self.filter_edit.text()) if step_view else []
        self.table.show_pattern_table(step_view.pattern_table if step_view else None, indices)

    def _update_row_count_label(self) -> None:
        n_rows = self.table.model().rowCount()
        self.row_count_label.setText(
            f"{n_rows:,} listed" if self.filter_edit.text().strip() else ""
        )
