"""The pattern table view, with copy, export and report, that all widgets use to list patterns."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from AnyQt.QtCore import QEvent, QModelIndex, Qt
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QColor, QKeyEvent, QKeySequence
from AnyQt.QtWidgets import (
    QApplication,
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)
from Orange.widgets.widget import OWWidget

from ...data.pattern_table import Measure, PatternTable
from ...exceptions import DataError
from ...utils.formatting import format_estimate, format_ratio, join_items
from ...viewmodels import export
from .bar_table import BarTable, BarTableColumn, create_bar_column
from .style import ACCENT_COLOR, BLUE, GRAY, PATTERN_COLORS, create_plain_label

# Keeps a report short; Export writes all rows.
MAX_REPORT_ROW_COUNT = 100
_COLOR_BY_BAR_TYPE = {"rows": BLUE, "expected": GRAY, "bits": ACCENT_COLOR}
_SUFFIX_BY_FILE_FILTER = {
    "Excel workbook (*.xlsx)": ".xlsx",
    "Comma-separated values (*.csv)": ".csv",
}


def _create_measure_column(measure: Measure, max_row_count: float) -> BarTableColumn:
    """Return the table column of `measure`. Bars of row counts are scaled to `max_row_count`."""
    values = np.asarray(measure.values)
    if labels := measure.labels:
        return BarTableColumn(
            measure.title,
            measure.tooltip,
            get_text=lambda index: "" if np.isnan(values[index]) else labels[int(values[index])],
            get_sort_keys=lambda: values,
            widest_text=max(labels, key=len)[:30],
        )

    def format_value(value: float) -> str:
        if np.isnan(value):
            return ""
        if measure.unit == "×":
            return format_ratio(value)
        return (format_estimate(value) if measure.decimals else f"{value:,.0f}") + measure.unit

    if not measure.bar_type:
        return BarTableColumn(
            measure.title,
            measure.tooltip,
            get_text=lambda index: format_value(values[index]),
            get_sort_keys=lambda: values,
            widest_text=format_value(np.fmax.reduce(values, initial=0)),
            is_descending_by_default=True,
        )
    max_value = None if measure.bar_type == "bits" else max_row_count
    color = _COLOR_BY_BAR_TYPE[measure.bar_type]
    return create_bar_column(measure.title, measure.tooltip, values, color, format_value, max_value)


class PatternsView(BarTable):
    """A view of a `PatternTable`, in which a representative expands to show its variants.

    Source indices are pattern indices. The caller must add `footer`, which contains the table's
    footnote, the Show all check box and the Copy and Export buttons, to its layout below the view.
    """

    rows_changed = Signal()

    def __init__(self, selection_mode: Any = BarTable.ExtendedSelection) -> None:
        super().__init__(selection_mode)
        self.color_indices: dict[int, int] = {}
        """The index into `PATTERN_COLORS` of each pattern that has a colour."""
        self.pattern_table: PatternTable | None = None
        self._filter_mask = np.empty(0, bool)
        self._expanded_indices: set[int] = set()
        self.show_all_check_box = QCheckBox(toggled=self._update_contents)
        self.show_all_check_box.setToolTip(
            "<p>Show all that the method keeps, with its own measures, and not only what goes "
            "beyond chance.</p>"
        )
        self.copy_button = QPushButton("Copy", autoDefault=False, clicked=self.copy_rows)
        self.copy_button.setToolTip("<p>Copy the selected rows, or all, for a spreadsheet.</p>")
        self.export_button = QPushButton(
            "Export…", autoDefault=False, clicked=self.show_export_dialog
        )
        self.export_button.setToolTip("<p>Save the list, with its variants, as xlsx or CSV.</p>")
        self.footnote_label = create_plain_label()
        button_layout = QHBoxLayout()
        button_layout.addWidget(self.show_all_check_box)
        button_layout.addStretch()
        button_layout.addWidget(self.copy_button)
        button_layout.addWidget(self.export_button)
        self.footer = QWidget()
        footer_layout = QVBoxLayout(self.footer)
        footer_layout.setContentsMargins(0, 0, 0, 0)
        footer_layout.addWidget(self.footnote_label)
        footer_layout.addLayout(button_layout)
        self.clicked.connect(self._on_cell_clicked)
        self.show_pattern_table(None)

    def show_pattern_table(
        self, pattern_table: PatternTable | None, filtered_indices: Iterable[int] | None = None
    ) -> None:
        """Display the patterns `filtered_indices` of `pattern_table`; by default, all of them.

        A new table collapses all rows. Without `filtered_indices`, it also clears the selection.
        """
        if pattern_table is not self.pattern_table:
            self._expanded_indices = set()
            if filtered_indices is None:
                self.selected_indices = set()
        self.pattern_table = pattern_table
        n_patterns = len(pattern_table.patterns) if pattern_table else 0
        self._filter_mask = np.full(n_patterns, filtered_indices is None)
        self._filter_mask[list(filtered_indices or ())] = True
        show_all_label = pattern_table.show_all_label if pattern_table else ""
        self.show_all_check_box.setVisible(n_patterns > 0 and bool(show_all_label))
        self.show_all_check_box.setText(show_all_label)
        self.footnote_label.setText(pattern_table.footnote if pattern_table else "")
        self.footnote_label.setVisible(bool(self.footnote_label.text()))
        self._update_contents()

    def expand_representatives(self, pattern_indices: Iterable[int]) -> None:
        """Expand the representative of each variant in `pattern_indices`."""
        if self.pattern_table is not None:
            parent_indices = self.pattern_table.parent_indices
            representatives = {int(parent_indices[index]) for index in pattern_indices} - {-1}
            if not representatives <= self._expanded_indices:
                self._expanded_indices |= representatives
                self._update_contents()

    def copy_rows(self) -> None:
        """Copy the selected rows to the clipboard as TSV, or all rows if none is selected."""
        indices = self.model().source_indices.tolist()
        if self.pattern_table is not None:
            indices = [index for index in indices if index in self.selected_indices] or indices
            QApplication.clipboard().setText(
                export.format_as_tsv(export.create_export_rows(self.pattern_table, indices))
            )

    def show_export_dialog(self) -> None:
        """Prompt for a file name and export to it. A `DataError` is shown in a message box."""
        dialog = QFileDialog(self, "Export", str(Path.home()), ";;".join(_SUFFIX_BY_FILE_FILTER))
        dialog.setAcceptMode(QFileDialog.AcceptSave)
        dialog.setDefaultSuffix(".xlsx")
        dialog.filterSelected.connect(
            lambda file_filter: dialog.setDefaultSuffix(_SUFFIX_BY_FILE_FILTER[file_filter])
        )
        if dialog.exec():
            try:
                self.export_to_file(Path(dialog.selectedFiles()[0]))
            except DataError as error:
                QMessageBox(QMessageBox.Warning, "Export", str(error), parent=self).exec()
        dialog.deleteLater()

    def export_to_file(self, path: Path) -> None:
        """Write the listed patterns, including collapsed variants, to the xlsx or CSV `path`."""
        if self.pattern_table is None:
            raise DataError("There is no result to export.")
        indices = self._get_listed_indices().tolist()
        export.write_spreadsheet(export.create_export_sheet(self.pattern_table, indices), path)

    def write_report(self, widget: OWWidget, suffix: str = "") -> None:
        """Add the first displayed rows to the report of `widget`. `suffix` follows the title."""
        if self.pattern_table is not None and (row_count := self.model().rowCount()):
            shows_findings_only = (
                self.pattern_table.representatives is not None
                and not self.show_all_check_box.isChecked()
            )
            title = "Findings" if shows_findings_only else f"{self.pattern_table.column_header}s"
            if row_count > MAX_REPORT_ROW_COUNT:
                title = f"First {MAX_REPORT_ROW_COUNT} {title.lower()}"
            widget.report_table(
                title + suffix, self.get_report_rows(MAX_REPORT_ROW_COUNT), header_rows=1
            )
        if footnote := self.footnote_label.text():
            widget.report_caption(footnote)

    def event(self, event: QEvent) -> bool:
        # Override the widget's Copy shortcut, which copies its image.
        if event.type() == QEvent.ShortcutOverride and event.matches(QKeySequence.Copy):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.Copy):
            self.copy_rows()
        elif event.key() in (Qt.Key_Right, Qt.Key_Left) and self.currentIndex().isValid():
            self._set_row_expanded(self.currentIndex().row(), event.key() == Qt.Key_Right)
        else:
            super().keyPressEvent(event)

    def _get_listed_indices(self) -> np.ndarray:
        """Return the patterns that pass the filter and Show all, in order, even if collapsed."""
        assert self.pattern_table is not None
        order = self.pattern_table.ordered_indices
        representatives = self.pattern_table.representatives
        is_listed = self._filter_mask
        if self.show_all_check_box.isChecked():
            order = order[order < len(order) - self.pattern_table.subset_count]
        elif representatives is not None:
            is_listed = is_listed & (np.asarray(representatives) >= 0)
        return order[is_listed[order]]

    def _update_contents(self) -> None:
        """Rebuild the rows and columns, and emit `rows_changed`.

        A variant is hidden if its representative passes the filter and is collapsed.
        """
        if self.pattern_table is None:
            self.set_contents([], [])
        else:
            indices = self._get_listed_indices()
            if not self.show_all_check_box.isChecked():
                parents = self.pattern_table.parent_indices[indices]
                is_collapsed = ~np.isin(parents, list(self._expanded_indices))
                is_hidden = (parents >= 0) & self._filter_mask[parents] & is_collapsed
                indices = indices[~is_hidden]
            self.set_contents(self._create_columns(self.pattern_table), indices)
        for button in (self.copy_button, self.export_button):
            button.setEnabled(self.model().rowCount() > 0)
        self.rows_changed.emit()

    def _on_cell_clicked(self, index: QModelIndex) -> None:
        """Expand or collapse the row of `index` if the click is in the More column."""
        model = self.model()
        if model.columns[index.column()].is_control:
            is_expanded = int(model.source_indices[index.row()]) in self._expanded_indices
            self._set_row_expanded(index.row(), not is_expanded)

    def _set_row_expanded(self, row: int, is_expanded: bool) -> None:
        """Expand or collapse the displayed `row`, keeping the scroll position."""
        pattern_index = int(self.model().source_indices[row])
        scroll_position = self.verticalScrollBar().value()
        if is_expanded:
            self._expanded_indices.add(pattern_index)
        else:
            self._expanded_indices.discard(pattern_index)
        self._update_contents()
        self.verticalScrollBar().setValue(scroll_position)
        self.set_current_source_index(pattern_index)

    def _get_pattern_color(self, index: int) -> QColor | None:
        return PATTERN_COLORS[self.color_indices[index]] if index in self.color_indices else None

    def _create_columns(self, table: PatternTable) -> Sequence[BarTableColumn]:
        """Return the columns of `table`: number, pattern, visible measures and optionally More."""
        shows_all = self.show_all_check_box.isChecked() and table.representatives is not None
        measures = [
            measure
            for measure in table.measures
            if measure.is_visible and measure.visible_when_show_all in (None, shows_all)
        ]
        max_row_count = max(
            (
                np.fmax.reduce(measure.values, initial=1)
                for measure in measures
                if measure.bar_type in ("rows", "expected")
            ),
            default=1,
        )
        parents = table.parent_indices
        n_patterns = len(table.patterns)
        variant_counts = np.bincount(parents[parents >= 0], minlength=n_patterns)
        if shows_all:
            variant_counts[:] = 0  # no variant is collapsed
        # Under Show all, the representative of a variant is unlisted if it is a subset.
        is_indented = (parents >= 0) & (parents < n_patterns - shows_all * table.subset_count)

        def format_expander(index: int) -> str:
            distinct_texts = {
                (
                    table.format_label(index, is_expanded),
                    table.format_annotation(index),
                )
                for is_expanded in (False, True)
            }
            if not variant_counts[index] and len(distinct_texts) == 1:
                return ""
            arrow = "▾" if index in self._expanded_indices else "▸"
            return f"{arrow} {variant_counts[index] or ''}".strip()

        columns = [
            BarTableColumn(
                "#",
                "The pattern's number, and its colour in the pictures.",
                get_text=lambda index: table.outline_numbers[index],
                widest_text=max(["00", *table.outline_numbers], key=len) if shows_all else "00.0",
                get_badge_color=self._get_pattern_color,
            ),
            BarTableColumn(
                table.column_header,
                "Items that belong together. Those joined by ≡ are in exactly the same rows.",
                get_text=lambda index: join_items(
                    [table.format_label(index, index in self._expanded_indices)], 600
                ),
                get_sort_keys=lambda: np.array(
                    [table.format_label(index)[:100].casefold() for index in range(n_patterns)]
                ),
                get_full_text=lambda index: join_items(
                    [table.format_label(index, expand_equivalents=True)], 3000
                ),
                get_annotation=lambda index: join_items([table.format_annotation(index)], 300),
                is_indented=lambda index: is_indented[index],
            ),
            *(_create_measure_column(measure, max_row_count) for measure in measures),
        ]
        if variant_counts.any() or table.equivalent_items:
            tooltip = "Click to unfold its variants, and all names of items with the same rows."
            columns.append(
                BarTableColumn(
                    "More", tooltip, format_expander, widest_text="▸ 00", is_control=True
                )
            )
        return columns
