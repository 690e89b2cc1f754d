"""A sortable table with bars in its cells. Only visible cells are formatted.

A *source index* is the index of a row in the caller's data, before sorting and filtering.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from AnyQt.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPointF,
    QRectF,
    Qt,
)
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QColor, QFont, QMouseEvent, QPainter, QPalette, QStaticText
from AnyQt.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QTableView

from .style import (
    apply_alpha,
    create_wrapped_text,
    format_tooltip,
    get_contrasting_text_color,
    get_muted_text_color,
)

_CELL_PADDING = 6  # pixels
_INDENT_WIDTH = 14  # pixels
# Keeps text columns readable in a narrow window; the table scrolls horizontally instead.
_MIN_COLUMN_CHARACTER_COUNT = 20


@dataclass(frozen=True)
class BarTableColumn:
    """The specification of one column. Callbacks with a parameter take a source index."""

    title: str
    header_tooltip: str
    get_text: Callable[[int], str]
    get_sort_keys: Callable[[], np.ndarray] | None = None
    """Returns the sort key of every source index. Without it, a click restores the input order."""
    widest_text: str | None = None
    """Text that sets the column's width. With None, the column shares the remaining width."""
    bar_spec: tuple[np.ndarray, float, QColor] | None = None
    """The value of each source index, the value of a full-width bar, and the bar colour."""
    get_badge_color: Callable[[int], QColor | None] | None = None
    """If set, the text is centred, on a badge of the returned colour unless that is None."""
    get_full_text: Callable[[int], str] | None = None
    """Returns the text for tooltips and reports."""
    get_annotation: Callable[[int], str] | None = None
    """Returns muted text to append. If set, the text wraps and the row height grows to fit."""
    is_indented: Callable[[int], bool] = lambda _: False
    is_descending_by_default: bool = False
    """Whether the first click sorts in descending order, as it always does for bar columns."""
    is_control: bool = False
    """Whether the cells act as buttons. Reports omit such columns."""


def create_bar_column(
    title: str,
    tooltip: str,
    values: Sequence[float] | np.ndarray,
    color: QColor,
    format_value: Callable[[Any], str] = "{:,}".format,
    max_value: float | None = None,
) -> BarTableColumn:
    """Return a column that shows each of `values` as text above a bar.

    `max_value` is the value of a full-width bar, by default the largest of `values`.
    """
    value_array = np.asarray(values)
    largest_value = np.fmax.reduce(value_array, initial=0)
    return BarTableColumn(
        title,
        tooltip,
        get_text=lambda source_index: format_value(value_array[source_index]),
        get_sort_keys=lambda: value_array,
        widest_text=max(format_value(largest_value), "00,000", key=len),
        bar_spec=(value_array, float(max_value or largest_value or 1), color),
    )


class BarTableModel(QAbstractTableModel):
    """The item model of `BarTable`. It stores no cell text; `data` calls the column callbacks."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[BarTableColumn] = ()
        self.source_indices = np.empty(0, np.intp)
        """The source index of each displayed row."""

    def set_columns(self, columns: Sequence[BarTableColumn], source_indices: np.ndarray) -> None:
        """Reset the model to `columns` and the rows `source_indices`, in that order."""
        self.beginResetModel()
        self.columns = columns
        self.source_indices = source_indices
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.source_indices)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.DisplayRole) -> Any:
        if role not in (Qt.DisplayRole, Qt.ToolTipRole):
            return None
        column = self.columns[index.column()]
        source_index = int(self.source_indices[index.row()])
        if role == Qt.DisplayRole:
            return column.get_text(source_index)
        return column.get_full_text and format_tooltip("", column.get_full_text(source_index))

    def headerData(self, section: int, orientation: Qt.Orientation, role: int) -> Any:
        if orientation != Qt.Horizontal or section >= len(self.columns):
            return None
        if role == Qt.ToolTipRole:
            return format_tooltip("", self.columns[section].header_tooltip)
        return self.columns[section].title if role == Qt.DisplayRole else None


def _create_wrapped_label(
    column: BarTableColumn, source_index: int, muted_color: QColor, font: QFont, cell_width: float
) -> tuple[int, QStaticText]:
    """Return the left margin and the wrapped text of a cell in a column with annotations."""
    assert column.get_annotation is not None
    left_margin = _CELL_PADDING // 2
    if column.is_indented(source_index):
        left_margin += _INDENT_WIDTH
    return left_margin, create_wrapped_text(
        column.get_text(source_index),
        column.get_annotation(source_index),
        muted_color,
        font,
        cell_width - left_margin - _CELL_PADDING,
    )


class _BarCellDelegate(QStyledItemDelegate):
    """An item delegate that paints bars, badges and wrapped text."""

    def initStyleOption(self, option: Any, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        option.state &= ~QStyle.State_HasFocus
        column = self.parent().model().columns[index.column()]
        if column.bar_spec or column.get_badge_color or column.get_annotation:
            option.text = ""
        elif column.widest_text is not None:
            option.displayAlignment = Qt.AlignCenter

    def paint(self, painter: QPainter, option: Any, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        model = self.parent().model()
        column = model.columns[index.column()]
        source_index = int(model.source_indices[index.row()])
        if not (column.bar_spec or column.get_badge_color or column.get_annotation):
            return
        is_selected = bool(option.state & QStyle.State_Selected)
        text_color = option.palette.color(
            QPalette.HighlightedText if is_selected else QPalette.Text
        )
        text = column.get_text(source_index)
        metrics = option.fontMetrics
        cell_rect = QRectF(option.rect)
        painter.save()
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setPen(Qt.NoPen)
        if column.get_annotation:
            muted_color = text_color if is_selected else get_muted_text_color(option.palette)
            left_margin, label = _create_wrapped_label(
                column, source_index, muted_color, option.font, cell_rect.width()
            )
            painter.setPen(text_color)
            painter.setFont(option.font)
            label_top = cell_rect.center().y() - label.size().height() / 2
            painter.drawStaticText(QPointF(cell_rect.left() + left_margin, label_top), label)
            painter.restore()
            return
        if column.bar_spec:
            values, max_value, color = column.bar_spec
            value = np.nan_to_num(values[source_index])
            text_rect = QRectF(0, 0, cell_rect.width() - 2 * _CELL_PADDING, metrics.height() + 7)
            text_rect.moveCenter(cell_rect.center())
            bar_rect = QRectF(text_rect.left(), text_rect.bottom() - 6, text_rect.width(), 6)
            painter.fillRect(bar_rect, apply_alpha(text_color, 0.08))
            min_bar_width = 1.0 if value > 0 else 0.0
            bar_rect.setWidth(max(bar_rect.width() * value / max_value, min_bar_width))
            painter.fillRect(bar_rect, text_color if is_selected else color)
            alignment = Qt.AlignLeft | Qt.AlignTop
        else:
            size = metrics.size(0, text)
            text_rect = QRectF(0, 0, max(size.width() + 8, size.height() + 6), size.height() + 3)
            text_rect.moveCenter(cell_rect.center())
            if (color := column.get_badge_color(source_index)) is not None:
                painter.setBrush(color)
                painter.drawRoundedRect(text_rect, 4, 4)
                text_color = get_contrasting_text_color(color)
            elif not is_selected:
                text_color = get_muted_text_color(option.palette)
            alignment = Qt.AlignCenter
        painter.setPen(text_color)
        painter.setFont(option.font)
        painter.drawText(text_rect, alignment, text)
        painter.restore()


class BarTable(QTableView):
    """A table view of `BarTableColumn`s.

    `selected_indices` contains source indices, so the selection persists across sorting and
    filtering.
    """

    user_selection_changed = Signal()
    """Emitted when the user changes the selection; `select_indices` does not emit it."""

    def __init__(self, selection_mode: QTableView.SelectionMode) -> None:
        super().__init__(
            showGrid=False,
            alternatingRowColors=True,
            selectionMode=selection_mode,
            selectionBehavior=QTableView.SelectRows,
            tabKeyNavigation=False,
            horizontalScrollMode=QTableView.ScrollPerPixel,
        )
        self.selected_indices: set[int] = set()
        self._is_restoring_selection = False
        self._keeps_hidden_selection = False
        self.setModel(BarTableModel(self))
        self.setItemDelegate(_BarCellDelegate(self))
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.Fixed)
        self.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().lineSpacing() + 6)
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.Fixed)
        header.setHighlightSections(False)
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(-1, Qt.AscendingOrder)
        header.sectionPressed.disconnect()  # the default slot selects the clicked column
        header.sectionClicked.connect(self._sort_by_column)
        header.sectionResized.connect(self._update_row_heights)
        self.verticalScrollBar().valueChanged.connect(self._update_row_heights)
        self._sort_column_title = ""
        self._unsorted_indices = np.empty(0, np.intp)
        self.selectionModel().selectionChanged.connect(self._on_selection_changed)
        # A click that deselects only hidden rows emits no `selectionChanged`.
        self.clicked.connect(self._on_selection_changed)

    def set_contents(
        self, columns: Sequence[BarTableColumn], source_indices: Iterable[int] | np.ndarray
    ) -> None:
        """Display `columns` for the rows `source_indices`, keeping the sorting and selection."""
        header = self.horizontalHeader()
        indices = self._unsorted_indices = np.asarray(source_indices, np.intp)
        order = header.sortIndicatorOrder()
        titles = [column.title for column in columns]
        sort_column = (
            titles.index(self._sort_column_title) if self._sort_column_title in titles else -1
        )
        header.setSortIndicator(sort_column, order)
        if sort_column >= 0 and (get_sort_keys := columns[sort_column].get_sort_keys):
            if order == Qt.DescendingOrder:  # reversing before and after keeps the sort stable
                indices = indices[::-1]
            indices = indices[np.argsort(get_sort_keys()[indices], kind="stable")]
            indices = indices[::-1] if order == Qt.DescendingOrder else indices
        self.model().set_columns(columns, indices)
        self._update_column_widths()
        self.select_indices(self.selected_indices)
        self._update_row_heights()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._update_column_widths()
        self._update_row_heights()

    def _update_column_widths(self) -> None:
        """Size the columns with a `widest_text`, and split the remaining width among the others."""
        measure_text = self.fontMetrics().horizontalAdvance
        columns = self.model().columns
        fixed_widths = {
            index: max(measure_text(column.widest_text), measure_text(column.title) + 8) + 18
            for index, column in enumerate(columns)
            if column.widest_text is not None
        }
        remaining_width = self.viewport().width() - sum(fixed_widths.values())
        stretch_width = max(
            remaining_width // max(len(columns) - len(fixed_widths), 1),
            measure_text("0" * _MIN_COLUMN_CHARACTER_COUNT),
        )
        for index in range(len(columns)):
            self.setColumnWidth(index, fixed_widths.get(index, stretch_width))

    def _update_row_heights(self) -> None:
        """Fit the rows in the viewport to their wrapped text. Other rows are not measured."""
        model = self.model()
        default_height = self.verticalHeader().defaultSectionSize()
        column_index = next(
            (index for index, column in enumerate(model.columns) if column.get_annotation), None
        )
        if column_index is None:
            return
        column = model.columns[column_index]
        width = self.columnWidth(column_index)
        first_row = max(self.rowAt(0), 0)
        n_rows = self.viewport().height() // default_height + 2
        visible_indices = model.source_indices[first_row : first_row + n_rows].tolist()
        for row, source_index in enumerate(visible_indices, first_row):
            _, label = _create_wrapped_label(column, source_index, QColor(), self.font(), width)
            self.setRowHeight(row, max(default_height, int(label.size().height()) + _CELL_PADDING))

    def set_current_source_index(self, source_index: int) -> None:
        """Move the keyboard cursor to the row of `source_index`, without changing the selection."""
        for row in np.flatnonzero(self.model().source_indices == source_index).tolist():
            index = self.model().index(row, 0)
            self.selectionModel().setCurrentIndex(index, QItemSelectionModel.NoUpdate)

    def select_indices(
        self, source_indices: Iterable[int], scroll_to_selection: bool = False
    ) -> None:
        """Replace the selection with `source_indices`, which may include hidden rows."""
        self.selected_indices = set(source_indices)
        model = self.model()
        is_selected = np.isin(model.source_indices, list(self.selected_indices))
        run_boundaries = np.flatnonzero(np.diff(is_selected, prepend=False, append=False))
        selection = QItemSelection()
        for start, end in run_boundaries.reshape(-1, 2).tolist():
            selection.select(model.index(start, 0), model.index(end - 1, len(model.columns) - 1))
        self._is_restoring_selection = True
        self.selectionModel().select(selection, QItemSelectionModel.ClearAndSelect)
        self._is_restoring_selection = False
        if scroll_to_selection and len(run_boundaries):
            self.set_current_source_index(model.source_indices[run_boundaries[0]])
            self.scrollTo(self.currentIndex())

    def get_report_rows(self, max_row_count: int) -> list[list[str]]:
        """Return the header row and the first `max_row_count` rows, as plain text."""

        def format_cell(column: BarTableColumn, source_index: int) -> str:
            annotation = column.get_annotation(source_index) if column.get_annotation else ""
            text = (column.get_full_text or column.get_text)(source_index)
            return f"{text} ({annotation})" if annotation else text

        columns = [column for column in self.model().columns if not column.is_control]
        rows = [[column.title for column in columns]]
        for source_index in self.model().source_indices[:max_row_count].tolist():
            rows.append([format_cell(column, source_index) for column in columns])
        return rows

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._keeps_hidden_selection = bool(event.modifiers() & Qt.ControlModifier)
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self._keeps_hidden_selection = False

    def _on_selection_changed(self) -> None:
        """Copy Qt's selection to `selected_indices`. A Ctrl+click keeps hidden rows selected."""
        if self._is_restoring_selection:
            return
        source_indices = self.model().source_indices
        selected_indices: set[int] = set()
        if self._keeps_hidden_selection:
            selected_indices = self.selected_indices.difference(source_indices.tolist())
        for row_range in self.selectionModel().selection():
            selected_indices.update(
                source_indices[row_range.top() : row_range.bottom() + 1].tolist()
            )
        if selected_indices != self.selected_indices:
            self.selected_indices = selected_indices
            self.user_selection_changed.emit()

    def _sort_by_column(self, column_index: int) -> None:
        """Sort by `column_index`, or restore the input order if that column has no sort keys."""
        model = self.model()
        column = model.columns[column_index]
        if column.title != self._sort_column_title:
            is_descending = column.bar_spec or column.is_descending_by_default
            self.horizontalHeader().setSortIndicator(
                column_index, Qt.DescendingOrder if is_descending else Qt.AscendingOrder
            )
        self._sort_column_title = column.title if column.get_sort_keys else ""
        self.set_contents(model.columns, self._unsorted_indices)
