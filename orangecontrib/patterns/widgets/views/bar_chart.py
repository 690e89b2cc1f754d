"""A horizontal bar chart with a title and wrapped labels, for export as an image."""

from collections.abc import Sequence
from typing import Any

from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QColor, QFont, QFontMetrics, QMouseEvent, QPainter, QPalette, QStaticText
from AnyQt.QtWidgets import QGraphicsScene, QGraphicsView, QGraphicsWidget

from ...utils.formatting import format_estimate
from ...viewmodels.charts import ChartData, ChartRow
from .style import BLUE, GRAY, apply_alpha, create_wrapped_text, get_muted_text_color

_MARGIN = 12  # pixels left and right of the chart
_SPACING = 8  # pixels between the chart's elements


class BarChartItem(QGraphicsWidget):
    """A graphics item that paints `chart_data`, with one bar per series in each row.

    A subclass draws other marks by overriding `paint_marks` and `compute_marks_height`.
    """

    label_width_fraction = 0.54

    def __init__(self) -> None:
        super().__init__()
        self.chart_data: ChartData | None = None
        self.colors: Sequence[QColor] = ()

    def compute_row_layout(self) -> list[tuple[ChartRow, QStaticText, QRectF]]:
        """Return (row, label, rectangle) for the leading rows that fit, and at least the first."""
        if self.chart_data is None:
            return []
        width = self.size().width() - 2 * _MARGIN
        top = self._compute_header_layout()[-1]
        remaining_height = self.size().height() - top - _SPACING
        muted_color = get_muted_text_color(self.palette())
        marks_height = self.compute_marks_height()
        label_width = self.label_width_fraction * width
        visible_rows: list[tuple[ChartRow, QStaticText, float]] = []
        for row in self.chart_data.rows:
            label = create_wrapped_text(
                row.label, row.annotation, muted_color, self.font(), label_width
            )
            height = max(label.size().height(), marks_height) + _SPACING
            if height > remaining_height and visible_rows:
                break
            remaining_height -= height
            visible_rows.append((row, label, height))
        padding = min(max(remaining_height, 0) / max(len(visible_rows), 1), 3 * _SPACING)
        row_layout = []
        for row, label, height in visible_rows:
            row_layout.append((row, label, QRectF(_MARGIN, top, width, height + padding)))
            top += height + padding
        return row_layout

    def create_scaled_font(self, scale: float, bold: bool = False) -> QFont:
        """Return the item's font with its point size multiplied by `scale`."""
        font = self.font()
        font.setPointSizeF(scale * font.pointSizeF())
        font.setBold(bold)
        return font

    def compute_marks_height(self) -> float:
        """Return the total height of one row's bars, in pixels."""
        assert self.chart_data is not None
        bar_height = QFontMetrics(self.create_scaled_font(0.9)).ascent() + 2
        return len(self.chart_data.series_names) * bar_height

    def _compute_header_layout(self) -> tuple[QStaticText, QStaticText, float]:
        """Return the title, the subtitle and the y coordinate of the first row."""
        assert self.chart_data is not None
        width = self.size().width() - 2 * _MARGIN
        title = create_wrapped_text(
            self.chart_data.title, "", GRAY, self.create_scaled_font(1.3, True), width
        )
        subtitle = create_wrapped_text(self.chart_data.subtitle, "", GRAY, self.font(), width)
        legend_height = QFontMetrics(self.font()).height() + _SPACING
        top = _SPACING + title.size().height() + subtitle.size().height() + legend_height
        return title, subtitle, top

    def paint(self, painter: QPainter, *_: Any) -> None:
        if (chart := self.chart_data) is None:
            return
        text_color = self.palette().color(QPalette.Text)
        title, subtitle, top = self._compute_header_layout()
        painter.setPen(text_color)
        painter.setFont(self.create_scaled_font(1.3, True))
        painter.drawStaticText(QPointF(_MARGIN, _SPACING), title)
        painter.setPen(get_muted_text_color(self.palette()))
        painter.setFont(self.font())
        painter.drawStaticText(QPointF(_MARGIN, _SPACING + title.size().height()), subtitle)
        if not (row_layout := self.compute_row_layout()):
            painter.drawText(self.rect(), Qt.AlignCenter | Qt.TextWordWrap, chart.placeholder_text)
            return
        self._paint_legend(painter, chart, top)
        max_value = max(value for row, *_ in row_layout for value in row.values) or 1
        bold_metrics = QFontMetrics(self.create_scaled_font(1, True))
        trailing_width = max(
            bold_metrics.horizontalAdvance(row.trailing_text) for row, *_ in row_layout
        )
        for row, label, row_rect in row_layout:
            separator_rect = QRectF(row_rect.left(), row_rect.top(), row_rect.width(), 1)
            painter.fillRect(separator_rect, apply_alpha(text_color, 0.1))
            if row.is_highlighted:
                painter.fillRect(row_rect, apply_alpha(BLUE, 0.12))
            painter.setPen(text_color)
            painter.setFont(self.font())
            label_top = row_rect.center().y() - label.size().height() / 2
            painter.drawStaticText(QPointF(row_rect.left(), label_top), label)
            painter.setFont(self.create_scaled_font(1, True))
            painter.drawText(row_rect, Qt.AlignRight | Qt.AlignVCenter, row.trailing_text)
            painter.setFont(self.create_scaled_font(0.9))
            label_width = self.label_width_fraction * row_rect.width()
            marks_rect = row_rect.adjusted(label_width + _SPACING, 0, -trailing_width - _SPACING, 0)
            self.paint_marks(painter, row, marks_rect, max_value)

    def paint_marks(self, painter: QPainter, row: ChartRow, rect: QRectF, max_value: float) -> None:
        """Paint the labelled bars of `row` in `rect`. A bar of `max_value` has the full width."""
        assert self.chart_data is not None
        unit = self.chart_data.unit
        height = self.compute_marks_height() / len(row.values)
        max_bar_width = rect.width() - QFontMetrics(self.font()).horizontalAdvance(
            f" {format_estimate(max_value)}{unit} "
        )
        for index, value in enumerate(row.values):
            y = rect.center().y() + (index - len(row.values) / 2) * height
            bar = QRectF(rect.left(), y + 1, max(max_bar_width * value / max_value, 1), height - 2)
            painter.fillRect(bar, self.colors[index])
            text_rect = QRectF(bar.right() + 4, y, rect.width(), height)
            painter.drawText(
                text_rect, Qt.AlignVCenter | Qt.TextDontClip, format_estimate(value) + unit
            )

    def _paint_legend(self, painter: QPainter, chart: ChartData, bottom: float) -> None:
        """Paint the series names and their colours, right-aligned above y = `bottom`."""
        metrics = QFontMetrics(self.font())
        right = self.size().width() - _MARGIN
        max_name_width = int((right - _MARGIN) / len(chart.series_names)) - 30
        for name, color in reversed(list(zip(chart.series_names, self.colors, strict=False))):
            name = metrics.elidedText(name, Qt.ElideRight, max_name_width)
            right -= metrics.horizontalAdvance(name)
            painter.drawText(QPointF(right, bottom - 7), name)
            painter.fillRect(QRectF(right - 15, bottom - 17, 10, 10), color)
            right -= 30


class BarChart(QGraphicsView):
    """A view filled by one `chart_item_class` item. Save Image and `report_plot` accept it."""

    chart_item_class = BarChartItem

    clicked = Signal(object, bool)
    """The key of the clicked row or None, and whether the click extends the selection."""

    def __init__(self) -> None:
        super().__init__()
        self.chart_item = self.chart_item_class()
        self.setScene(QGraphicsScene(self))
        self.scene().addItem(self.chart_item)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarAlwaysOff)

    def show_chart(self, chart: ChartData | None, colors: Sequence[QColor] = (BLUE, GRAY)) -> None:
        """Display `chart`, or nothing if it is None. `colors` has one colour per series."""
        self.chart_item.chart_data = chart
        self.chart_item.colors = colors
        self.scene().setBackgroundBrush(self.palette().base())  # needed for SVG export
        self.chart_item.update()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self.chart_item.setGeometry(QRectF(self.viewport().rect()))
        self.scene().setSceneRect(self.chart_item.geometry())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton:
            point = self.mapToScene(event.pos())
            keys = (
                row.key
                for row, _, row_rect in self.chart_item.compute_row_layout()
                if row_rect.contains(point)
            )
            self.clicked.emit(next(keys, None), bool(event.modifiers() & Qt.ControlModifier))
