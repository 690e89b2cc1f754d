"""A dot plot with one row per pattern and one dot per group."""

from collections.abc import Sequence

from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtGui import QColor, QFontMetrics, QPainter, QPalette, QPen

from ...utils.formatting import format_estimate
from ...viewmodels.charts import ChartData, ChartRow
from .bar_chart import BarChart, BarChartItem
from .style import ACCENT_COLOR, BLUE, GRAY, PATTERN_COLORS, apply_alpha, get_muted_text_color

_DOT_RADIUS = 5.5  # pixels
_SERIES_COLORS = ACCENT_COLOR, BLUE, PATTERN_COLORS[2], PATTERN_COLORS[3]


class _DotChartItem(BarChartItem):
    """A chart item that paints each row's percentages as dots on a horizontal axis."""

    label_width_fraction = 0.38

    def compute_marks_height(self) -> float:
        return 2 * QFontMetrics(self.create_scaled_font(0.9)).height()

    def paint_marks(self, painter: QPainter, row: ChartRow, rect: QRectF, max_value: float) -> None:
        """Paint the dots of `row` in `rect`. If `row` has a `name`, it labels the first dot."""
        assert self.chart_data is not None
        text_color = self.palette().color(QPalette.Text)
        group_name = getattr(row, "name", "")
        metrics = painter.fontMetrics()
        y = rect.center().y() + self.compute_marks_height() / 5
        left = rect.left() + _DOT_RADIUS
        width = rect.width() - 4 * _DOT_RADIUS
        x_positions = [left + width * value / max_value for value in row.values]
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setPen(apply_alpha(text_color, 0.15))
        painter.drawLine(QPointF(left, y), QPointF(left + width, y))
        painter.drawLine(QPointF(left, rect.top()), QPointF(left, rect.bottom()))
        painter.setPen(QPen(apply_alpha(text_color, 0.3), 2))
        painter.drawLine(QPointF(min(x_positions), y), QPointF(max(x_positions), y))
        has_series_colors = not group_name and len(x_positions) == len(self.chart_data.series_names)
        painter.setPen(QPen(self.palette().color(QPalette.Base), 0.7))
        for index in reversed(range(len(x_positions))):
            is_colored = has_series_colors or (index == 0 and group_name)
            radius = _DOT_RADIUS if is_colored else 0.65 * _DOT_RADIUS
            painter.setBrush(self.colors[index] if is_colored else apply_alpha(GRAY, 0.7))
            painter.drawEllipse(QPointF(x_positions[index], y), radius, radius)

        # Label the named dot, the maximum and the minimum. A label that overlaps an earlier one
        # is omitted in a named row, and shifted left otherwise.
        labelled_indices = [0] if group_name else []
        labelled_indices.append(x_positions.index(max(x_positions)))
        labelled_indices.append(x_positions.index(min(x_positions)))
        label_rects: list[QRectF] = []
        for index in dict.fromkeys(labelled_indices):
            prefix = group_name if index == 0 else ""
            text = f"{prefix} {format_estimate(row.values[index])}%".strip()
            label_rect = QRectF(0, 0, metrics.horizontalAdvance(text) + 6, metrics.height())
            label_rect.moveCenter(
                QPointF(x_positions[index], y - _DOT_RADIUS - metrics.height() / 2)
            )
            max_left = rect.right() + 6 - label_rect.width()
            label_rect.moveLeft(max(min(label_rect.left(), max_left), rect.left() - 12))
            if overlapping := [other for other in label_rects if other.intersects(label_rect)]:
                if group_name:
                    continue
                label_rect.moveRight(overlapping[0].left())
            label_rects.append(label_rect)
            is_muted = group_name and index > 0
            painter.setPen(get_muted_text_color(self.palette()) if is_muted else text_color)
            painter.drawText(label_rect, Qt.AlignCenter, text)


class DotChart(BarChart):
    """A `BarChart` that draws dots instead of bars."""

    chart_item_class = _DotChartItem

    def show_chart(
        self, chart: ChartData | None, colors: Sequence[QColor] = _SERIES_COLORS
    ) -> None:
        """Display `chart`. If a row has more values than there are series, the extras are grey."""
        if chart and any(len(row.values) != len(chart.series_names) for row in chart.rows):
            colors = (ACCENT_COLOR, GRAY)[-len(chart.series_names) :]
        super().show_chart(chart, colors)
