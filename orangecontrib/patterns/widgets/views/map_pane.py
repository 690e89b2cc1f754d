"""The Summary Viewer tab with the data map."""

from typing import Any

from AnyQt.QtCore import QPointF, Qt
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtWidgets import QGraphicsLinearLayout, QHBoxLayout, QToolButton, QToolTip
from Orange.widgets.visualize.utils.plotutils import GraphicsView, HelpEventDelegate
from pyqtgraph import GraphicsWidget

from ...utils.formatting import join_items
from ...viewmodels.charts import format_chart_title
from ...viewmodels.descriptions import describe_pattern
from ...viewmodels.summary import VIEW_DATA_MAP, SummaryViewData
from .legend import Legend, LegendEntry, TitleItem
from .map_plot import DataMapPlot
from .pane import SummaryPane
from .style import GRAY, PATTERN_COLORS, apply_alpha, format_tooltip

# Bounds the text that a one-line legend entry must measure and elide.
_MAX_LEGEND_ITEM_COUNT = 30
# Keeps the tooltip small where many patterns overlap.
_MAX_TOOLTIP_PATTERN_COUNT = 3


class DataMapPane(SummaryPane):
    """A `DataMapPlot` with its title, legend, tooltips and zoom buttons."""

    view_id = VIEW_DATA_MAP
    title = "Data map"
    description = "A mark shows that a row has an item; its colour, which pattern has it."

    pattern_clicked = Signal(object, bool)
    """The pattern's index or None, and whether the click extends the selection."""
    row_double_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._view_data: SummaryViewData | None = None
        self.plot = DataMapPlot()
        self.legend = Legend()
        self._central_item = GraphicsWidget()
        layout = QGraphicsLinearLayout(Qt.Vertical, self._central_item)
        layout.setContentsMargins(8, 8, 12, 6)
        self.title_item = TitleItem()
        layout.addItem(self.title_item)
        layout.addItem(self.plot)
        layout.addItem(self.legend)
        layout.setStretchFactor(self.plot, 1)
        self.view = GraphicsView()
        # Partial updates leave repaint artifacts in the legend.
        self.view.setViewportUpdateMode(GraphicsView.FullViewportUpdate)
        self.view.setCentralItem(self._central_item)
        self.view.scene().sigMouseClicked.connect(self._on_scene_clicked)
        self.view.scene().installEventFilter(HelpEventDelegate(self._show_tooltip, self))

        toolbar_layout = QHBoxLayout()
        toolbar_layout.setSpacing(2)
        toolbar_layout.addWidget(self.caption, 1)
        self.zoom_buttons = [
            QToolButton(text=text, toolTip=tooltip, clicked=slot)
            for text, tooltip, slot in (
                ("+", "Zoom in. Or scroll on the map, and drag it.", lambda: self.plot.zoom(2)),
                ("−", "Zoom out.", lambda: self.plot.zoom(0.5)),
                ("All", "Show all rows and items.", self.plot.reset_zoom),
            )
        ]
        for button in self.zoom_buttons:
            toolbar_layout.addWidget(button)
        self.main_layout.addLayout(toolbar_layout)
        self.main_layout.addWidget(self.view, 1)

    def get_image_widget(self) -> Any:
        self.plot.redraw()
        return self.view

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        """Display the `DataMap` in `view_data.content`, with unselected patterns dimmed."""
        self._view_data = view_data
        # Hiding the item would remove it from the layout, so make it transparent instead.
        self._central_item.setOpacity(view_data is not None)
        if view_data is None:
            self.plot.set_data_map(None)
            self.legend.set_entries([])
            return
        step_view = view_data.step_view
        summary = step_view.summary
        pattern_table = step_view.pattern_table
        selection = set(view_data.selected_indices)
        self.title_item.text = format_chart_title("Which rows have which patterns", step_view)
        self.title_item.update()
        entries = {}
        for index in view_data.content.colored_patterns:
            alpha = 1.0 if index in selection or not selection else 0.25
            names = pattern_table.get_display_names(index)[:_MAX_LEGEND_ITEM_COUNT]
            if step_view.is_negative_association(index):
                names = ["(apart)", *names]
            entries[index] = LegendEntry(
                apply_alpha(PATTERN_COLORS[view_data.color_indices[index]], alpha),
                names,
                index,
                pattern_table.outline_numbers[index],
            )
        noun = "pattern" if view_data.shows_all_patterns else "finding"
        other_entry = LegendEntry(
            apply_alpha(GRAY, 0.35 if selection else 0.85), [f"other {noun}s"]
        )
        uncovered_entry = LegendEntry(
            apply_alpha(GRAY, 0.18 if selection else 0.35), [f"in no {noun}"]
        )
        colors = [entry.color for entry in (*entries.values(), other_entry, uncovered_entry)]
        legend_entries = [
            entries[index] for index in pattern_table.ordered_indices if index in entries
        ]
        if len(entries) < len(step_view.patterns):
            legend_entries.append(other_entry)
        legend_entries.append(uncovered_entry)
        self.legend.set_entries(legend_entries)
        self.plot.set_data_map(
            view_data.content, summary.vocabulary.labels, colors, view_data.selected_indices
        )

    def get_tooltip_at(self, position: QPointF) -> str:
        """Return the tooltip for the legend entry or map pixel at scene `position`, or ""."""
        if self._view_data is None:
            return ""
        step_view = self._view_data.step_view
        patterns = step_view.patterns
        if (entry := self.legend.find_entry_at(position)) and entry.pattern_index is not None:
            items = join_items(patterns[entry.pattern_index], 1000)
            return format_tooltip(items, describe_pattern(step_view, entry.pattern_index))
        if (item_and_rows := self.plot.find_item_and_rows_at(position)) is None:
            return ""
        item, rows = item_and_rows
        region = self._view_data.content.inspect_region(item, rows)
        if len(rows) == 1:
            row = region.example_row_index
            row_name = step_view.summary_data.get_row_name(row)
            suffix = f" ({join_items([row_name], 80)})" if row_name else ""
            row_text = f"{'In' if region.present_row_count else 'Not in'} row {row + 1:,}{suffix}."
        else:
            row_text = f"In {region.present_row_count:,} of the {len(rows):,} rows here."
        numbers = step_view.pattern_table.outline_numbers
        noun = "pattern" if self._view_data.shows_all_patterns else "finding"
        lines = [
            f"Pattern {numbers[index]}: {join_items(patterns[index], 200)}"
            for index in region.pattern_indices
        ]
        if region.present_row_count and not lines:
            is_uncovered = region.uncovered_row_count == region.present_row_count
            lines = [f"In no {noun}." if is_uncovered else f"In other {noun}s."]
        return format_tooltip(
            self.plot.get_item_label(item),
            row_text,
            *lines[:_MAX_TOOLTIP_PATTERN_COUNT],
            "Double-click to explain the row.",
        )

    def _show_tooltip(self, event: Any) -> bool:
        """Show the tooltip for the help `event`, and return whether there is one."""
        text = self.get_tooltip_at(event.scenePos())
        QToolTip.showText(event.screenPos(), text, self.view)
        return bool(text)

    def _on_scene_clicked(self, event: Any) -> None:
        """Emit `pattern_clicked`, or `row_double_clicked` for a double click on the map."""
        if self._view_data is None or event.button() != Qt.LeftButton:
            return
        extends_selection = bool(event.modifiers() & Qt.ControlModifier)
        if entry := self.legend.find_entry_at(event.scenePos()):
            self.pattern_clicked.emit(entry.pattern_index, extends_selection)
        elif item_and_rows := self.plot.find_item_and_rows_at(event.scenePos()):
            region = self._view_data.content.inspect_region(*item_and_rows)
            if event.double():
                self.row_double_clicked.emit(region.example_row_index)
            else:
                pattern_index = next(iter(region.pattern_indices), None)
                self.pattern_clicked.emit(pattern_index, extends_selection)
