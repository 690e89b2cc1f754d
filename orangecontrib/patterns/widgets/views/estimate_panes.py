"""Summary Viewer tabs that compare observed supports with the estimates of a summary's model."""

import numpy as np
from AnyQt.QtCore import QRectF, Qt
from AnyQt.QtGui import QColor, QPainter, QPaintEvent, QPalette
from AnyQt.QtWidgets import QWidget
from Orange.widgets.widget import OWWidget

from ...utils.formatting import format_estimate, join_items
from ...viewmodels.descriptions import describe_support_estimate
from ...viewmodels.summary import VIEW_BLOCKS, VIEW_SUPPORT_ESTIMATE, SummaryViewData
from ...viewmodels.summary_data import SupportEstimate
from .bar_table import BarTable, BarTableColumn, create_bar_column
from .pane import SummaryPane
from .pattern_edit import PatternEdit
from .patterns_view import MAX_REPORT_ROW_COUNT
from .style import ACCENT_COLOR, BLUE, GRAY, create_plain_label

# Only the first blocks set the width of the Patterns column, to avoid formatting all of them.
_WIDTH_SAMPLE_SIZE = 30


class BlocksPane(SummaryPane):
    """A table of the observed and expected row counts of each transaction block."""

    view_id = VIEW_BLOCKS
    title = "Blocks"
    description = (
        "A block is the rows that have exactly the same patterns. Where its two bars agree, "
        "the summary has the data right."
    )

    def __init__(self) -> None:
        super().__init__()
        self.table = BarTable(BarTable.NoSelection)
        self._blocks = None
        self.main_layout.addWidget(self.caption)
        self.main_layout.addWidget(self.table, 1)

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        if view_data is None:
            self._blocks = None
            self.table.set_contents([], [])
            return
        if view_data.content is self._blocks:
            return
        blocks = self._blocks = view_data.content
        patterns = view_data.step_view.summary.patterns
        pattern_table = view_data.step_view.pattern_table
        observed = np.array([block.observed for block in blocks])
        expected = np.array([block.expected for block in blocks])
        max_count = max(observed.max(), expected.max())

        def format_pattern_numbers(block_index: int) -> str:
            indices = blocks[block_index].patterns
            return " + ".join(pattern_table.outline_numbers[index] for index in indices) or "none"

        def format_pattern_items(block_index: int) -> str:
            indices = blocks[block_index].patterns
            return " + ".join(f"({join_items(patterns[index].items, 300)})" for index in indices)

        sample_indices = range(min(len(blocks), _WIDTH_SAMPLE_SIZE))
        columns = [
            BarTableColumn(
                "Patterns",
                "The patterns that these rows have, by number. They have none of the others.",
                format_pattern_numbers,
                get_sort_keys=lambda: np.array([len(block.patterns) for block in blocks]),
                widest_text=max(map(format_pattern_numbers, sample_indices), key=len)[:24],
            ),
            BarTableColumn(
                "Their items",
                "The items of each of the patterns.",
                format_pattern_items,
                get_full_text=format_pattern_items,
            ),
            create_bar_column(
                "Rows", "The number of rows in the block.", observed, BLUE, max_value=max_count
            ),
            create_bar_column(
                "Expected",
                "How many the summary expects.",
                expected,
                GRAY,
                format_estimate,
                max_value=max_count,
            ),
        ]
        self.table.set_contents(columns, np.arange(len(blocks)))

    def write_report(self, widget: OWWidget) -> None:
        widget.report_table(
            self.title, self.table.get_report_rows(MAX_REPORT_ROW_COUNT), header_rows=1
        )


class _SupportBarChart(QWidget):
    """A chart with one horizontal bar for each (label, row count, colour) in `bars`."""

    def __init__(self) -> None:
        super().__init__()
        self.bars: list[tuple[str, float, QColor]] = []

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        line_height = self.fontMetrics().height()
        painter.setPen(self.palette().color(QPalette.WindowText))
        max_value = max([1.0, *(value for _, value, _ in self.bars)])
        text_width = self.fontMetrics().horizontalAdvance(f"  {max_value:,.1f} rows")
        max_bar_width = self.width() - text_width
        for index, (label, value, color) in enumerate(self.bars):
            top = line_height * (1 + 4.5 * index)
            painter.drawText(QRectF(0, top, self.width(), line_height), label)
            bar_width = max(1.0, max_bar_width * value / max_value)
            bar = QRectF(0, top + line_height + 4, bar_width, 2 * line_height)
            painter.fillRect(bar, color)
            text_rect = QRectF(bar.right() + 6, bar.top(), self.width(), bar.height())
            unit = "row" if value == 1 else "rows"
            painter.drawText(text_rect, Qt.AlignVCenter, f"{format_estimate(value)} {unit}")
        painter.end()


class SupportEstimatePane(SummaryPane):
    """The support of a typed itemset: observed, under the summary and under the null model."""

    view_id = VIEW_SUPPORT_ESTIMATE
    title = "How often?"
    description = "How often do these items occur together?"

    def __init__(self) -> None:
        super().__init__()
        self.itemset_edit = PatternEdit("Items, with commas between them")
        self.result_label = create_plain_label(bold=True, scale=1.15)
        self.chart = _SupportBarChart()
        self.main_layout.setContentsMargins(12, 12, 12, 12)
        self.main_layout.addWidget(self.caption)
        self.main_layout.addWidget(self.itemset_edit)
        self.main_layout.addSpacing(12)
        self.main_layout.addWidget(self.result_label)
        self.main_layout.addWidget(self.chart, 1)

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        """Display `view_data.content`, which is a `SupportEstimate` or a message."""
        result = view_data.content if view_data else ""
        self.chart.bars = []
        if isinstance(result, SupportEstimate):
            self.chart.bars = [
                (label, value, color)
                for label, value, color in (
                    ("In the data", result.observed_support, BLUE),
                    ("Expected from the summary", result.model_support, ACCENT_COLOR),
                    ("Expected by chance", result.expected_support, GRAY),
                )
                if value is not None
            ]
            result = describe_support_estimate(result)
        self.result_label.setText(result)
        self.chart.update()

    def write_report(self, widget: OWWidget) -> None:
        if self.chart.bars:
            text = f"{self.itemset_edit.text()}: {self.result_label.text()}"
            widget.report_paragraph(self.description, text)
