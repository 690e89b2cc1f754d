"""The scene that lays out an SH-tree horizontally or vertically, and the view that zooms it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from AnyQt.QtCore import QEvent, QPointF, QRectF, Qt
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QPainterPath, QPalette, QTransform
from Orange.widgets.visualize.owtreeviewer2d import TreeGraphicsScene, TreeGraphicsView

from ...summaries.sh_tree import SHTreeView
from ...viewmodels.sh_tree import VisibleNode, VisibleSubtree
from .tree_items import CollapsedChildrenItem, TreeEdgeItem, TreeNodeItem

# In pixels. The spacing after a level grows with its fan-out, so that the edges stay distinct.
_MIN_LEVEL_SPACING = 36
_MAX_LEVEL_SPACING = 130
_SIBLING_SPACING = 7
# Bounds on the automatic zoom, which keep the text at a readable size.
_MIN_AUTO_ZOOM = 0.7
_MAX_AUTO_ZOOM = 1.8

TreeSceneItem = TreeNodeItem | CollapsedChildrenItem


class SHTreeScene(TreeGraphicsScene):
    """A scene with the visible nodes of an SH-tree.

    The layout uses (depth, breadth) coordinates: (x, y) in a horizontal tree, (y, x) in a
    vertical one. Connect `expand_requested` and `collapse_requested` with a queued connection,
    because redrawing deletes the item whose event handler emits them.
    """

    expand_requested = Signal(object)
    collapse_requested = Signal(object)
    user_selection_changed = Signal()

    def __init__(self, parent: Any) -> None:
        super().__init__(parent, parent)
        self.node_items: dict[int, TreeNodeItem] = {}
        self.selected_nodes: set[int] = set()
        """The indices of the selected nodes, including collapsed ones."""
        self._is_vertical = False
        self._is_updating = False
        self._extends_selection = False
        self.selectionChanged.connect(self._on_selection_changed)

    def draw_tree(
        self,
        tree: SHTreeView | None,
        subtree: VisibleSubtree | None,
        is_vertical: bool,
        palette: QPalette,
        title: str = "",
    ) -> None:
        """Replace the items with the visible `subtree` of `tree`, keeping the selection.

        The scene is left empty if either is None.
        """
        self._is_updating = True
        self._is_vertical = is_vertical
        self.clear()
        self.node_items = {}
        self.setPalette(palette)
        self.setBackgroundBrush(palette.base())  # an exported SVG needs it behind light text
        if tree is not None and subtree is not None:
            max_node_width = 140 if is_vertical else 240 if subtree.n_levels > 3 else 340
            self._add_subtree(tree, subtree.root, None, max_node_width)
            self.fix_pos(self.node_items[tree.root])
            top_left = self.itemsBoundingRect().topLeft()
            font = self.font()
            font.setBold(True)
            title_item = self.addSimpleText(title, font)  # a scene item, for exported images
            title_item.setBrush(palette.text())
            title_item.setPos(top_left - QPointF(0, title_item.boundingRect().height() + 6))
        self.setSceneRect(self.itemsBoundingRect().adjusted(-10, -10, 10, 10))
        self.select_nodes(self.selected_nodes)

    def select_nodes(self, node_indices: Iterable[int]) -> None:
        """Replace the selection with `node_indices`, without emitting `user_selection_changed`."""
        self.selected_nodes = set(node_indices)
        self._is_updating = True
        for node_index, item in self.node_items.items():
            item.setSelected(node_index in self.selected_nodes)
        self._is_updating = False

    def _add_subtree(
        self, tree: SHTreeView, node: VisibleNode, parent_item: TreeNodeItem | None, max_width: int
    ) -> TreeNodeItem:
        """Add items for `node`, its visible descendants and their edges; return that of `node`."""
        item = self.node_items[node.node_index] = TreeNodeItem(
            parent_item, node, tree, self.palette(), max_width
        )
        self.addItem(item)
        child_items: list[TreeSceneItem] = [
            self._add_subtree(tree, child, item, max_width) for child in node.children
        ]
        if child_items and node.n_collapsed_children:
            child_items.append(
                CollapsedChildrenItem(item, self.palette(), 75 if self._is_vertical else max_width)
            )
            self.addItem(child_items[-1])
        for child_item in child_items:
            self.addItem(TreeEdgeItem(item, child_item, tree.row_counts[tree.root]))
        return item

    def fix_pos(self, root: TreeNodeItem) -> None:
        """Position the items under `root`, overriding Orange's layout.

        Sibling subtrees get disjoint intervals of the breadth axis, and each node is centred in
        the interval of its subtree.
        """
        level_sizes: dict[int, float] = defaultdict(float)
        level_spacings: dict[int, float] = defaultdict(lambda: _MIN_LEVEL_SPACING)
        breadths: dict[TreeSceneItem, float] = {}

        def measure_subtree(item: TreeSceneItem, level: int) -> float:
            size = self._orient_point(item.rect().bottomRight())
            level_sizes[level] = max(level_sizes[level], size.x())
            children_breadth = sum(measure_subtree(child, level + 1) for child in item.branches)
            spacing = min(0.15 * children_breadth, _MAX_LEVEL_SPACING)
            level_spacings[level] = max(level_spacings[level], spacing)
            breadths[item] = max(size.y() + _SIBLING_SPACING, children_breadth)
            return breadths[item]

        measure_subtree(root, 0)
        strides = (level_sizes[level] + level_spacings[level] for level in range(len(level_sizes)))
        depths = [0, *accumulate(strides)]

        def position_subtree(item: TreeSceneItem, level: int, start: float) -> None:
            size = self._orient_point(item.rect().bottomRight())
            center = start + breadths[item] / 2
            item.setPos(self._orient_point(QPointF(depths[level], center - size.y() / 2)))
            item.droplet.setPos(self._orient_point(QPointF(size.x() + 4, size.y() / 2)))
            edges = [edge for edge in item.graph_edges() if edge.node1 is item]
            child_start = center - sum(breadths[edge.node2] for edge in edges) / 2
            edge_start = center - sum(edge.width for edge in edges) / 2
            for edge in edges:
                position_subtree(edge.node2, level + 1, child_start)
                self._route_edge(
                    edge,
                    QPointF(depths[level] + size.x() - 2, edge_start + edge.width / 2),
                    depths[level] + level_sizes[level],
                    QPointF(depths[level + 1], child_start + breadths[edge.node2] / 2),
                )
                child_start += breadths[edge.node2]
                edge_start += edge.width

        position_subtree(root, 0, 0.0)

    def _route_edge(
        self, edge: TreeEdgeItem, start: QPointF, level_end: float, end: QPointF
    ) -> None:
        """Set the path of `edge`: straight from `start` to depth `level_end`, then curved to `end`.

        The straight segment keeps the curve clear of larger nodes on the same level.
        """
        middle_depth = (level_end + end.x()) / 2
        borders = []
        for offset in (-edge.width / 2, edge.width / 2):
            start_y = start.y() + offset
            end_y = end.y() + offset
            control_points = (
                QPointF(middle_depth, start_y),
                QPointF(middle_depth, end_y),
                QPointF(end.x(), end_y),
            )
            path = QPainterPath(self._orient_point(QPointF(start.x(), start_y)))
            path.lineTo(self._orient_point(QPointF(level_end, start_y)))
            path.cubicTo(*map(self._orient_point, control_points))
            borders.append(path)
        borders[0].connectPath(borders[1].toReversed())
        edge.setPath(borders[0])

    def _orient_point(self, point: QPointF) -> QPointF:
        """Convert `point` between (depth, breadth) and (x, y) coordinates, in either direction."""
        return QPointF(point.y(), point.x()) if self._is_vertical else point

    def mousePressEvent(self, event: Any) -> None:
        self._extends_selection = bool(event.modifiers() & Qt.ControlModifier)
        super().mousePressEvent(event)
        is_on_background = not event.isAccepted()
        if is_on_background and not self._extends_selection and self.selected_nodes:
            self.select_nodes(())
            self.user_selection_changed.emit()

    def _on_selection_changed(self) -> None:
        """Copy Qt's selection to `selected_nodes`. A Ctrl+click keeps collapsed nodes selected."""
        if not self._is_updating:
            selected_nodes = {item.visible_node.node_index for item in self.selectedItems()}
            if self._extends_selection:
                selected_nodes |= self.selected_nodes.difference(self.node_items)
            self.selected_nodes = selected_nodes
            self.user_selection_changed.emit()


class SHTreeGraphicsView(TreeGraphicsView):
    """A view of an `SHTreeScene` with rubber-band selection and a fixed or automatic zoom."""

    palette_changed = Signal()

    def __init__(self, scene: SHTreeScene) -> None:
        super().__init__(scene)
        self._zoom: float | None = None
        self.setDragMode(self.RubberBandDrag)
        self.resized.connect(lambda: self.set_zoom(self._zoom))

    def set_zoom(self, zoom: float | None) -> None:
        """Set the scale to `zoom`. None fits the tree to the viewport, within readable limits."""
        self._zoom = zoom
        if zoom is None:
            viewport_size = self.maximumViewportSize()
            bounds = self.sceneRect() | QRectF(0, 0, 1, 1)
            zoom = min(
                (viewport_size.width() - 4) / bounds.width(),
                (viewport_size.height() - 4) / bounds.height(),
            )
            zoom = min(max(zoom, _MIN_AUTO_ZOOM), _MAX_AUTO_ZOOM)
        self.setTransform(QTransform.fromScale(zoom, zoom))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.PaletteChange:
            self.palette_changed.emit()
