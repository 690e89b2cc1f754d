"""Plots of association rules: a scatter plot of confidence against lift, and an item graph."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QLineF, QPointF, QRectF, Qt
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPalette, QPen, QPolygonF
from AnyQt.QtWidgets import QGraphicsItem, QGraphicsScene, QGraphicsView
from Orange.widgets.visualize.utils.plotutils import AxisItem, PlotWidget

from ...significance.association_rules import Rule
from ...utils.formatting import format_percent, format_ratio, join_items, pluralize
from ...viewmodels.item_graph import ItemGraph
from ...viewmodels.text_elision import elide_label
from .style import ACCENT_COLOR, BLUE, apply_alpha, blend_colors, format_tooltip

# Bounds the time to redraw the scatter plot.
MAX_SCATTER_POINT_COUNT = 5000
# In characters. Longer labels widen the nodes, which shrinks the whole graph.
_MAX_LABEL_LENGTH = 32
# Keeps the tooltip of an edge small.
_MAX_TOOLTIP_RULE_COUNT = 5
# Keeps a graph with few nodes from being magnified to fill the view.
_MAX_GRAPH_ZOOM = 1.3
# The `QGraphicsItem.data` key under which a node or edge stores its rule indices.
_RULE_INDICES_KEY = 0


def _has_extend_modifier(event: Any) -> bool:
    """Return whether Ctrl or Shift, which extend the selection, is pressed in `event`."""
    return bool(event.modifiers() & (Qt.ControlModifier | Qt.ShiftModifier))


def _format_rule_measures(rule: Rule) -> str:
    rows = pluralize(rule.support, "row")
    return f"{rows}, confidence {format_percent(rule.confidence)}, lift {format_ratio(rule.lift)}"


class _LiftAxis(AxisItem):
    """An axis whose coordinates are log10(lift) and whose labels are lifts."""

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        pixels_per_decade = size / max(high - low, 1e-9)
        mantissas: tuple[float, ...] = (1,)
        if pixels_per_decade > 500:
            mantissas = (1, 1.2, 1.5, 2, 3, 5, 7)
        elif pixels_per_decade > 130:
            mantissas = (1, 2, 5)
        ticks = np.log10(np.outer(10.0 ** np.arange(8), mantissas).ravel())
        return [(1, ticks[(ticks >= low) & (ticks <= high)].tolist())]

    def tickStrings(self, values: list[float], *_: Any) -> list[str]:
        return [f"{round(10**value, 1):,g}×" for value in values]


class _RubberBandViewBox(pg.ViewBox):
    """A view box in which a drag selects a rectangle, and a click an empty one."""

    rect_selected = Signal(QRectF, bool)
    """The rectangle in data coordinates, and whether it extends the selection."""

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        self.updateScaleBox(event.buttonDownPos(), event.pos())
        if event.isFinish():
            self.rbScaleBox.hide()
            rect = self.childGroup.mapRectFromParent(QRectF(event.buttonDownPos(), event.pos()))
            self.rect_selected.emit(rect.normalized(), _has_extend_modifier(event))

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.rect_selected.emit(QRectF(), _has_extend_modifier(event))


class RuleScatterPlot(PlotWidget):
    """A scatter plot of confidence against lift. A point's size grows with its rule's support."""

    rules_selected = Signal(set, bool)
    """The rule indices, and whether they extend the selection."""

    def __init__(self) -> None:
        view_box = _RubberBandViewBox(enableMenu=False)
        axes = {"bottom": _LiftAxis("bottom")}
        super().__init__(viewBox=view_box, axisItems=axes, enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setLabels(left="Confidence (%)", bottom="Lift")
        self.plotItem.setContentsMargins(6, 10, 16, 6)
        self.setYRange(0, 100, padding=0.04)
        self._rules: Sequence[Rule] = ()
        self.scatter_item = pg.ScatterPlotItem(
            antialias=True, hoverable=True, tip=self._format_point_tooltip
        )
        self.addItem(self.scatter_item)
        self.scatter_item.sigClicked.connect(self._on_points_clicked)
        view_box.rect_selected.connect(self.select_rules_in_rect)

    def show_rules(
        self, rules: Sequence[Rule], order: np.ndarray, selected_indices: Collection[int]
    ) -> None:
        """Plot the `rules` at the first `MAX_SCATTER_POINT_COUNT` indices in `order`.

        Rules in `selected_indices` are highlighted. They and smaller points are drawn on top.
        """
        self._rules = rules
        indices = sorted(
            order[:MAX_SCATTER_POINT_COUNT].tolist(),
            key=lambda index: (index in selected_indices, -rules[index].support),
        )
        measures = [
            (rules[index].lift, rules[index].confidence, rules[index].support) for index in indices
        ]
        lifts, confidences, supports = np.array(measures).reshape(-1, 3).T
        default_brush = pg.mkBrush(apply_alpha(BLUE, 0.5))
        selected_brush = pg.mkBrush(ACCENT_COLOR)
        self.scatter_item.setData(
            np.log10(lifts),
            100 * confidences,
            size=(6 + 14 * np.sqrt(supports / supports.max(initial=1))).round(),
            brush=[
                selected_brush if index in selected_indices else default_brush for index in indices
            ],
            pen=pg.mkPen(apply_alpha(BLUE, 0.9)),
            data=indices,
        )
        self.setXRange(0, np.log10(lifts.max(initial=2)), padding=0.05)
        self.plotItem.setVisible(bool(indices))
        self.scene().setBackgroundBrush(self.palette().base())  # needed for SVG export

    def select_rules_in_rect(self, rect: QRectF, extends_selection: bool) -> None:
        """Emit `rules_selected` for the points inside `rect`, which is in data coordinates."""
        points = self.scatter_item.points()
        indices = {int(point.data()) for point in points if rect.contains(point.pos())}
        self.rules_selected.emit(indices, extends_selection)

    def _on_points_clicked(self, _: Any, points: Any, event: Any) -> None:
        indices = {int(point.data()) for point in points}
        self.rules_selected.emit(indices, _has_extend_modifier(event))

    def _format_point_tooltip(self, x: float, y: float, data: int) -> str:
        """Return the tooltip of the rule with index `data`. pyqtgraph passes these keywords."""
        rule = self._rules[data]
        return format_tooltip(join_items([str(rule)], 300), _format_rule_measures(rule))


class RuleGraphView(QGraphicsView):
    """A directed graph with a node per item, and edges from antecedent items to consequents."""

    rules_selected = Signal(set, bool)
    """The rule indices, and whether they extend the selection."""

    def __init__(self) -> None:
        super().__init__()
        self.setScene(QGraphicsScene(self))
        self.setRenderHint(QPainter.Antialiasing)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
        self.item_graph = ItemGraph([], {}, 0)
        self._rules: Sequence[Rule] = ()
        self._selected_indices: Collection[int] = ()

    def show_rules(
        self, rules: Sequence[Rule], order: np.ndarray, selected_indices: Collection[int]
    ) -> None:
        """Draw the `rules` at the first indices in `order`, and highlight `selected_indices`."""
        self.item_graph = ItemGraph.from_rules(rules, order)
        self._rules = rules
        self._selected_indices = selected_indices
        self._draw_graph()

    def _draw_graph(self) -> None:
        """Rebuild the scene from `item_graph` and scale it to the viewport."""
        scene = self.scene()
        graph = self.item_graph
        metrics = self.fontMetrics()
        scene.clear()
        scene.setBackgroundBrush(self.palette().base())
        if not graph.items:
            return
        names = [join_items([item]) for item in graph.items]
        labels = [
            elide_label(name, names, lambda text: len(text) <= _MAX_LABEL_LENGTH) for name in names
        ]
        labels = [join_items([label], 2 * _MAX_LABEL_LENGTH) for label in labels]
        sizes = np.array(
            [(metrics.horizontalAdvance(label) + 14.0, metrics.height() + 8) for label in labels]
        )
        view_size = self.viewport().size()
        aspect_ratio = view_size.width() / max(view_size.height(), 1)
        corners = graph.compute_node_positions(sizes, aspect_ratio) - sizes / 2
        rects = [QRectF(*corner, *size) for corner, size in zip(corners, sizes, strict=True)]
        for (source, target), rule_indices in graph.edges.items():
            self._add_edge(rects[source], rects[target], rule_indices)
        for item, (label, rect) in enumerate(zip(labels, rects, strict=True)):
            self._add_node(item, label, rect)
        bounds = scene.itemsBoundingRect().adjusted(-12, -12, 12, 12)
        scene.setSceneRect(bounds)
        self.resetTransform()
        zoom = min(
            view_size.width() / bounds.width(),
            view_size.height() / bounds.height(),
            _MAX_GRAPH_ZOOM,
        )
        self.scale(zoom, zoom)

    def _get_color(self, rule_indices: Collection[int]) -> QColor:
        is_selected = any(index in self._selected_indices for index in rule_indices)
        return ACCENT_COLOR if is_selected else BLUE

    def _add_node(self, item: int, label: str, rect: QRectF) -> None:
        """Add the node of `item` to the scene, as a rounded `rect` that contains `label`."""
        rule_indices = self.item_graph.find_rules_with_item(item)
        outline = QPainterPath()
        outline.addRoundedRect(rect, 6, 6)
        color = self._get_color(rule_indices)
        fill_color = blend_colors(color, self.palette().color(QPalette.Base), 0.18)
        shape_item = self.scene().addPath(outline, QPen(color, 1.2), fill_color)
        text_item = self.scene().addSimpleText(label, self.font())
        text_item.setBrush(self.palette().text())
        text_item.setPos(rect.center() - text_item.boundingRect().center())
        tooltip = format_tooltip(self.item_graph.items[item], pluralize(len(rule_indices), "rule"))
        self._attach_rules([shape_item, text_item], rule_indices, tooltip)

    def _add_edge(self, source_rect: QRectF, target_rect: QRectF, rule_indices: list[int]) -> None:
        """Add an arrow for `rule_indices` from `source_rect` to `target_rect`.

        The arrow is offset to the right of the centre line, so that the reverse edge does not
        overlap it. It is dotted if every rule has several antecedent items.
        """
        line = QLineF(source_rect.center(), target_rect.center())
        direction = QPointF(line.dx(), line.dy()) / line.length()
        normal = QPointF(-direction.y(), direction.x())

        def compute_border_point(rect: QRectF, sign: int) -> QPointF:
            chord_length = min(
                rect.width() / (abs(direction.x()) + 1e-9),
                rect.height() / (abs(direction.y()) + 1e-9),
            )
            return rect.center() + direction * (sign * (chord_length / 2 + 2)) + normal * 4

        rules = [self._rules[index] for index in rule_indices]
        color = self._get_color(rule_indices)
        pen = QPen(apply_alpha(color, 0.75), 0.8 + 2.4 * max(rule.confidence for rule in rules))
        pen.setStyle(Qt.SolidLine if any(len(rule.given) == 1 for rule in rules) else Qt.DotLine)
        start = compute_border_point(source_rect, 1)
        end = compute_border_point(target_rect, -1)
        arrow_base = end - direction * 9
        arrowhead = QPolygonF([end, arrow_base + normal * 4, arrow_base - normal * 4])
        graphics_items = [
            self.scene().addLine(QLineF(start, end), QPen(Qt.transparent, 8)),  # wide click target
            self.scene().addLine(QLineF(start, arrow_base), pen),
            self.scene().addPolygon(arrowhead, QPen(Qt.NoPen), color),
        ]
        lines = [
            f"{join_items([str(rule)], 200)}: {_format_rule_measures(rule)}"
            for rule in rules[:_MAX_TOOLTIP_RULE_COUNT]
        ]
        self._attach_rules(graphics_items, set(rule_indices), format_tooltip("", *lines))

    def _attach_rules(
        self, graphics_items: Sequence[QGraphicsItem], rule_indices: set[int], tooltip: str
    ) -> None:
        """Set `tooltip` on `graphics_items`, and make a click on them select `rule_indices`."""
        for graphics_item in graphics_items:
            graphics_item.setData(_RULE_INDICES_KEY, sorted(rule_indices))
            graphics_item.setToolTip(tooltip)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._draw_graph()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton:
            graphics_item = self.itemAt(event.pos())
            rule_indices = set(graphics_item.data(_RULE_INDICES_KEY) if graphics_item else ())
            self.rules_selected.emit(rule_indices, _has_extend_modifier(event))
