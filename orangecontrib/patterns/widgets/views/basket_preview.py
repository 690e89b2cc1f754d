"""A preview of a basket table: its first baskets, most frequent items and skipped input rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from AnyQt.QtCore import QAbstractTableModel, QModelIndex, Qt
from AnyQt.QtWidgets import QHeaderView, QTableView, QTabWidget, QVBoxLayout, QWidget
from Orange.data import Table

from ...utils.formatting import pluralize
from ..base.reporting import PlainTextReportMixin
from .style import create_plain_label

# Rows per table, and items per basket. Bounds the formatting time on large data.
_MAX_PREVIEW_LENGTH = 200
# More metadata columns would push the Items column out of the viewport.
_MAX_METADATA_COLUMN_COUNT = 4
# Keeps the report short.
_MAX_REPORTED_ITEM_COUNT = 10
_ROOT_INDEX = QModelIndex()


@dataclass(frozen=True)
class PreviewTable:
    """A small table. Each cell is a str, an int (a count) or a float (a fraction)."""

    column_names: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()


@dataclass(frozen=True)
class BasketPreview:
    """The texts and tables that a `PreviewPane` displays."""

    headline: str
    details: str = ""
    baskets: PreviewTable = PreviewTable()
    frequent_items: PreviewTable = PreviewTable()
    skipped_rows: PreviewTable = PreviewTable()

    @classmethod
    def from_table(
        cls, table: Table, notes: Sequence[str], skipped_rows: PreviewTable
    ) -> "BasketPreview":
        """Return the preview of the sparse basket `table`, with `notes` appended to its details.

        Does not use Qt, so it can run on a worker thread.
        """
        matrix = table.X
        attributes = table.domain.attributes
        sizes = np.diff(matrix.indptr)
        supports = np.bincount(matrix.indices, minlength=len(attributes))
        variables = (table.domain.metas + table.domain.class_vars)[:_MAX_METADATA_COLUMN_COUNT]
        metadata = np.column_stack(
            [table.metas[:_MAX_PREVIEW_LENGTH], table.Y[:_MAX_PREVIEW_LENGTH]]
        )
        baskets = []
        for row, values in enumerate(metadata):
            items = matrix.indices[matrix.indptr[row] :][: min(sizes[row], _MAX_PREVIEW_LENGTH)]
            metadata_texts = [
                variable.str_val(value) for variable, value in zip(variables, values, strict=False)
            ]
            baskets.append([*metadata_texts, ", ".join(attributes[item].name for item in items)])
        frequent_items = [
            (int(supports[item]), float(supports[item] / len(table)), attributes[item].name)
            for item in np.argsort(-supports, kind="stable")[:_MAX_PREVIEW_LENGTH]
        ]
        details = f"A basket has {sizes.mean():.1f} items on average, and at most {sizes.max():,}."
        if empty_count := np.count_nonzero(sizes == 0):
            details += f" Empty baskets: {empty_count:,}."
        return cls(
            f"{pluralize(len(table), 'basket')}, {pluralize(len(attributes), 'different item')}",
            " ".join([details, *notes]),
            PreviewTable([*(variable.name for variable in variables), "Items"], baskets),
            PreviewTable(["Baskets", "Share", "Item"], frequent_items),
            skipped_rows,
        )


def _format_cell(value: Any) -> str:
    """Return `value` as one line of text. Floats are formatted as percentages."""
    if isinstance(value, str):
        return value.replace("\n", " ").replace("\t", " ⇥ ")
    return f"{value:.1%}" if isinstance(value, float) else f"{value:,}"


class _PreviewTableModel(QAbstractTableModel):
    """A read-only item model of a `PreviewTable`."""

    preview_table = PreviewTable()

    def set_preview_table(self, preview_table: PreviewTable) -> None:
        self.beginResetModel()
        self.preview_table = preview_table
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.preview_table.rows)

    def columnCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.preview_table.column_names)

    def data(self, index: QModelIndex, role: int = Qt.DisplayRole) -> Any:
        value = self.preview_table.rows[index.row()][index.column()]
        if role == Qt.DisplayRole:
            return _format_cell(value)
        if role == Qt.ToolTipRole and isinstance(value, str) and value:
            return f"<p>{escape(value)}</p>"
        if role == Qt.TextAlignmentRole and not isinstance(value, str):
            return Qt.AlignRight | Qt.AlignVCenter
        return None

    def headerData(self, section: int, orientation: Any, role: int = Qt.DisplayRole) -> Any:
        if orientation == Qt.Horizontal and role == Qt.DisplayRole:
            return self.preview_table.column_names[section]
        return None


class _PreviewTableView(QTableView):
    """A view of a `PreviewTable` whose last column stretches to the remaining width."""

    def __init__(self) -> None:
        super().__init__(alternatingRowColors=True, showGrid=False, wordWrap=False)
        self.setModel(_PreviewTableModel(self))
        self.setSelectionBehavior(QTableView.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setDefaultAlignment(Qt.AlignLeft | Qt.AlignVCenter)
        header.setHighlightSections(False)
        header.setResizeContentsPrecision(_MAX_PREVIEW_LENGTH)

    def set_preview_table(self, preview_table: PreviewTable) -> None:
        """Display `preview_table` and resize the columns to their contents."""
        self.model().set_preview_table(preview_table)
        for column in range(len(preview_table.column_names)):
            content_width = max(
                self.sizeHintForColumn(column), self.horizontalHeader().sectionSizeHint(column)
            )
            is_last = column == len(preview_table.column_names) - 1
            self.setColumnWidth(column, 100 if is_last else min(content_width + 12, 300))


class PreviewPane(QWidget):
    """A pane that displays a `BasketPreview`, with one tab per table."""

    def __init__(self) -> None:
        super().__init__()
        self.headline = create_plain_label(bold=True)
        self.details = create_plain_label()
        self.baskets_view = _PreviewTableView()
        self.frequent_items_view = _PreviewTableView()
        self.skipped_rows_view = _PreviewTableView()
        self.tabs = QTabWidget()
        self.tabs.addTab(self.baskets_view, "First baskets")
        self.tabs.addTab(self.frequent_items_view, "Commonest items")
        self.tabs.addTab(self.skipped_rows_view, "")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        for widget in (self.headline, self.details, self.tabs):
            layout.addWidget(widget)
        self.set_preview(BasketPreview(""))

    def set_preview(self, preview: BasketPreview) -> None:
        """Display `preview`. The tabs are disabled if it has no baskets."""
        self.preview = preview
        self.headline.setText(preview.headline)
        self.details.setText(preview.details)
        self.baskets_view.set_preview_table(preview.baskets)
        self.frequent_items_view.set_preview_table(preview.frequent_items)
        self.skipped_rows_view.set_preview_table(preview.skipped_rows)
        self.tabs.setEnabled(bool(preview.baskets.rows))
        self.tabs.setTabText(2, f"Left out ({len(preview.skipped_rows.rows):,})")

    def write_report(
        self, widget: PlainTextReportMixin, settings: Sequence[tuple[str, str]]
    ) -> None:
        """Add `settings`, the headline and the most frequent items to the report of `widget`."""
        preview = self.preview
        widget.report_items("Settings", settings)
        widget.report_paragraph("Baskets", f"{preview.headline}. {preview.details}")
        if rows := preview.frequent_items.rows[:_MAX_REPORTED_ITEM_COUNT]:
            widget.report_items(
                "Commonest items",
                [(item, f"{support:,} ({fraction:.1%})") for support, fraction, item in rows],
            )
