"""The Summary Viewer tab that shows a row's patterns, uncovered items and code length."""

from html import escape

import numpy as np
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtWidgets import QTextBrowser
from Orange.widgets.widget import OWWidget

from ...prediction.explanation import NO_ANOMALY_TEXT
from ...utils.formatting import format_estimate, join_items, pluralize
from ...viewmodels.summary import VIEW_ROW_EXPLANATION, SummaryViewData
from .bar_table import BarTable, BarTableColumn, create_bar_column
from .pane import SummaryPane
from .style import ACCENT_COLOR, GRAY, PATTERN_COLORS, get_contrasting_text_color

# Bounds the size of the HTML table; further patterns are only counted.
_MAX_LISTED_PATTERN_COUNT = 200


def _format_row_explanation(view_data: SummaryViewData, row: int) -> str:
    """Return HTML with the code length, anomalies, patterns and uncovered items of `row`."""
    step_view = view_data.step_view
    scores = view_data.content
    explanation = step_view.explain_row(row)
    title = f"Row {row + 1:,}"
    if row_name := step_view.summary_data.get_row_name(row):
        title += f" ({join_items([row_name], 100)})"
    baseline_bits = format_estimate(scores.baseline_bits[row])
    median_bits = format_estimate(scores.median_bits)
    subtitle = f"With no patterns it would take {baseline_bits}. A typical row takes {median_bits}."

    html_rows = []
    if (anomaly := scores.explain_anomaly(row)) not in ("", NO_ANOMALY_TEXT):
        anomaly_html = escape(join_items([anomaly], 3000))
        html_rows.append(f'<td align="center"><b>Odd</b></td><td>It {anomaly_html}.</td>')
    pattern_table = step_view.pattern_table
    color_indices = view_data.color_indices
    for index in explanation.pattern_indices[:_MAX_LISTED_PATTERN_COUNT]:
        items_html = escape(join_items(step_view.patterns[index], 3000))
        if pattern_table.annotations and (annotation := pattern_table.annotations[index]):
            items_html += f" <i>({annotation})</i>"
        color = PATTERN_COLORS[color_indices[index]] if index in color_indices else GRAY
        text_color = get_contrasting_text_color(color)
        html_rows.append(
            f'<td align="center" bgcolor="{color.name()}" style="color: {text_color.name()}">'
            f"Pattern&nbsp;{pattern_table.outline_numbers[index]}</td><td>{items_html}</td>"
        )
    if (omitted_count := len(explanation.pattern_indices) - _MAX_LISTED_PATTERN_COUNT) > 0:
        html_rows.append(f"<td></td><td>and {omitted_count:,} more patterns</td>")
    if not explanation.pattern_indices:
        html_rows.append('<td align="center">Patterns</td><td><i>none</i></td>')
    uncovered_html = escape(join_items(explanation.uncovered_items, 5000)) or "<i>nothing</i>"
    html_rows.append(f'<td align="center">Left&nbsp;over</td><td>{uncovered_html}</td>')
    if explanation.unseen_item_count:
        unseen_text = pluralize(explanation.unseen_item_count, "item")
        html_rows.append(
            f'<td align="center">New</td><td>{unseen_text} that the summary has never seen</td>'
        )
    return (
        f"<p><big><b>{escape(title)} takes {format_estimate(scores.bits[row])} bits</b></big>"
        f"<br>{subtitle}</p>"
        f'<table cellspacing="3" cellpadding="3"><tr>{"</tr><tr>".join(html_rows)}</tr></table>'
    )


class RowExplanationPane(SummaryPane):
    """A list of rows with their code lengths, above the explanation of the selected row."""

    view_id = VIEW_ROW_EXPLANATION
    title = "Explain a row"
    description = "Rows that the patterns describe well take few bits. Unusual rows take many."

    row_selected = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._view_data: SummaryViewData | None = None
        self._html = ""
        self.row_index = 0
        """The requested row. While it is not listed, the first listed row is explained instead."""
        self.table = BarTable(BarTable.SingleSelection)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 12)
        self.table.setWordWrap(False)
        self.table.user_selection_changed.connect(self._on_selection_changed)
        self.explanation_browser = QTextBrowser()
        self.explanation_browser.document().setDocumentMargin(8)
        self.main_layout.addWidget(self.caption)
        self.main_layout.addWidget(self.table, 5)
        self.main_layout.addWidget(self.explanation_browser, 4)

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        """List the rows that match the selected patterns, or all rows if none is selected."""
        self._view_data = view_data
        if view_data is None:
            self.table.set_contents([], [])
            self._show_explanation(None)
            return
        data = view_data.step_view.summary_data
        rows = view_data.matching_rows if view_data.selected_indices else np.arange(data.n_rows)
        caption = self.description
        if view_data.selected_indices:
            caption += f" Listed: the {pluralize(len(rows), 'row')} with the selected patterns."
        self.caption.setText(caption)

        def format_row(row: int, max_length: int = 200) -> str:
            row_name = data.get_row_name(row)
            prefix = f"{join_items([row_name], 60)}: " if row_name else ""
            return prefix + join_items(data.get_row_items(row), max_length)

        columns = [
            BarTableColumn(
                "Row",
                "The row's number in the data.",
                get_text=lambda row: f"{row + 1:,}",
                get_sort_keys=lambda: np.arange(data.n_rows),
                widest_text=f"{data.n_rows:,}",
            ),
            BarTableColumn(
                "Items",
                "What the row has.",
                get_text=format_row,
                get_full_text=lambda row: format_row(row, 2000),
            ),
            create_bar_column(
                "Bits",
                "What it takes to write the row down.",
                view_data.content.bits,
                ACCENT_COLOR,
                format_estimate,
            ),
        ]
        self.table.set_contents(columns, rows)
        selection = (
            [self.row_index]
            if self.row_index in rows
            else self.table.model().source_indices[:1].tolist()
        )
        self.table.select_indices(selection, scroll_to_selection=True)
        self._show_explanation(selection[0] if selection else None)

    def write_report(self, widget: OWWidget) -> None:
        widget.report_raw(self.title, self._html)

    def _on_selection_changed(self) -> None:
        if self.table.selected_indices:
            (self.row_index,) = self.table.selected_indices
            self._show_explanation(self.row_index)
            self.row_selected.emit(self.row_index)

    def _show_explanation(self, row: int | None) -> None:
        """Display the explanation of `row`, or clear the browser if `row` is None."""
        if self._view_data is None or row is None:
            self._html = ""
        else:
            self._html = _format_row_explanation(self._view_data, row)
        self.explanation_browser.setHtml(self._html)
