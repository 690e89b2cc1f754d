"""Graphics items for the nodes and edges of an SH-tree, based on Orange's tree viewer items."""

from html import escape
from typing import Any

from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtGui import QColor, QPainter, QPainterPath, QPalette, QPen
from AnyQt.QtWidgets import QGraphicsItem, QGraphicsPathItem, QGraphicsTextItem, QStyle
from Orange.widgets.visualize.owtreeviewer2d import GraphEdge, GraphicsDroplet, GraphicsNode

from ...summaries.sh_tree import SHTreeView
from ...utils.formatting import format_percent, join_items, pluralize
from ...viewmodels.sh_tree import VisibleNode
from .style import ACCENT_COLOR, BLUE, GRAY, blend_colors, format_tooltip, get_muted_text_color

_MAX_EDGE_WIDTH = 34  # pixels, for an edge that all rows pass through
# In characters. These bound the size of a node; its tooltip has the longer text.
_MAX_LABEL_LENGTH = 170
_MAX_ITEM_NAME_LENGTH = 60
# Only a node with this few rows lists row numbers, which keeps its footer short.
_MAX_NUMBERED_ROW_COUNT = 3


class _ExpandButton(GraphicsDroplet):
    """Orange's expand button, with a plus or minus sign.

    A click emits a scene signal, since collapsed nodes have no graphics items to show.
    """

    def __init__(self, node_item: "TreeNodeItem") -> None:
        super().__init__(-7, -7, 14, 14, node_item)
        self.setCursor(Qt.PointingHandCursor)
        self.setToolTip("Collapse" if node_item.visible_node.children else "Expand")

    def mousePressEvent(self, event: Any) -> None:
        node = self.parentItem().visible_node
        if node.children:
            self.scene().collapse_requested.emit(node)
        else:
            self.scene().expand_requested.emit(node)

    def paint(self, painter: QPainter, *_: Any) -> None:
        palette = self.scene().palette()
        painter.setPen(QPen(get_muted_text_color(palette), 1.2))
        painter.setBrush(palette.color(QPalette.Base))
        painter.drawEllipse(self.rect())
        painter.drawLine(QPointF(-3.5, 0), QPointF(3.5, 0))
        if not self.parentItem().visible_node.children:
            painter.drawLine(QPointF(0, -3.5), QPointF(0, 3.5))


class TreeTextItem(GraphicsNode):
    """A node item that is as wide as its `html` text, which wraps at `max_width` pixels."""

    def __init__(
        self, parent_item: "TreeNodeItem | None", node: VisibleNode, html: str, max_width: int
    ) -> None:
        super().__init__(parent_item)
        self.visible_node = node
        self.droplet.hide()
        self.document().setDocumentMargin(4)
        self.setHtml(html)
        self.setTextWidth(max_width)
        self.setTextWidth(self.document().idealWidth() + 10)

    def update_contents(self) -> None:
        """Do nothing: the base implementation disables word wrap."""

    def rect(self) -> QRectF:
        return QRectF(QPointF(0, 0), self.document().size())

    def boundingRect(self) -> QRectF:
        return self.rect().adjusted(-5, -5, 5, 5)

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        path.addRect(self.rect())
        return path

    def paint(self, painter: QPainter, option: Any, widget: Any = None) -> None:
        option.state &= ~(QStyle.State_Selected | QStyle.State_HasFocus)
        QGraphicsTextItem.paint(self, painter, option, widget)


class CollapsedChildrenItem(TreeTextItem):
    """A placeholder for the collapsed children of a node that also has visible children."""

    def __init__(self, parent_item: "TreeNodeItem", palette: QPalette, max_width: int) -> None:
        node = parent_item.visible_node
        child_count = node.n_collapsed_children
        text = f"+ {child_count:,} more: {pluralize(node.n_collapsed_rows, 'row')}"
        super().__init__(parent_item, node, f"<i>{text}</i>", max_width)
        self.n_rows = node.n_collapsed_rows
        self.color = GRAY
        self.setDefaultTextColor(get_muted_text_color(palette))
        self.setFlag(QGraphicsItem.ItemIsSelectable, False)
        self.setCursor(Qt.PointingHandCursor)
        branches = f"{child_count:,} {'branch' if child_count == 1 else 'branches'}"
        tooltip = f"Folded away: {branches}, {pluralize(node.n_collapsed_nodes, 'node')} in all."
        self.setToolTip(format_tooltip("", tooltip, "Click to show more."))

    def mousePressEvent(self, event: Any) -> None:
        self.scene().expand_requested.emit(self.visible_node)


class TreeNodeItem(TreeTextItem):
    """A selectable SH-tree node. `parent_item` is None for the root.

    Patterns are orange, singletons blue, and the root and inactive nodes grey.
    """

    def __init__(
        self,
        parent_item: "TreeNodeItem | None",
        node: VisibleNode,
        tree: SHTreeView,
        palette: QPalette,
        max_width: int,
    ) -> None:
        base_color = palette.color(QPalette.Base)
        text_color = palette.color(QPalette.Text)
        muted_color = get_muted_text_color(palette)
        items = tree.get_items(node.node_index)
        inactive_items = tree.get_inactive_items(node.node_index) if parent_item else ()
        self.n_rows = int(tree.row_counts[node.node_index])
        self.is_inactive = bool(inactive_items)
        label = "<b>All rows</b>"
        if parent_item:
            inactive_color = blend_colors(text_color, base_color, 0.5)
            label = _format_node_label(items, inactive_items, inactive_color)
        footer_text = _format_node_footer(tree, node)
        footer = f'<small style="color: {muted_color.name()}">{footer_text}</small>'
        super().__init__(parent_item, node, f"<center>{label}<br>{footer}</center>", max_width)
        if inactive_items or not parent_item:
            self.color = GRAY
        else:
            self.color = ACCENT_COLOR if len(items) > 1 else BLUE
        self._fill_color = (
            base_color if inactive_items else blend_colors(self.color, base_color, 0.2)
        )
        self.setDefaultTextColor(muted_color if inactive_items else text_color)
        self.droplet = _ExpandButton(self)
        self.droplet.setVisible(bool(node.children or node.n_collapsed_children))

        percentage = format_percent(self.n_rows / tree.row_counts[tree.root])
        lines = [f"{pluralize(self.n_rows, 'row')} ({percentage})"]
        if inactive_items:
            lines.append(
                f"Inactive: a pattern before it describes {join_items(inactive_items, 500)}."
            )
        elif parent_item:
            lines.append("A pattern in use." if len(items) > 1 else "An item on its own.")
        self.setToolTip(format_tooltip(join_items(items, 2000) or "All rows", *lines))

    def paint(self, painter: QPainter, option: Any, widget: Any = None) -> None:
        painter.save()
        if self.isSelected():
            painter.setPen(QPen(self.scene().palette().color(QPalette.Text), 2.5))
            painter.drawRoundedRect(self.rect().adjusted(-3, -3, 3, 3), 8, 8)
        painter.setPen(QPen(self.color, 1.3, Qt.DashLine if self.is_inactive else Qt.SolidLine))
        painter.setBrush(self._fill_color)
        painter.drawRoundedRect(self.rect(), 5, 5)
        painter.restore()
        super().paint(painter, option, widget)


def _format_node_label(
    items: tuple[str, ...], inactive_items: tuple[str, ...], inactive_color: QColor
) -> str:
    """Return `items` as HTML, with `inactive_items` struck out. An active pattern is bold."""
    parts: list[str] = []
    remaining_length = _MAX_LABEL_LENGTH
    for item in items:
        if remaining_length <= 0:
            parts.append(f"and {len(items) - len(parts):,} more")
            break
        html = escape(join_items([item], _MAX_ITEM_NAME_LENGTH))
        remaining_length -= min(len(item), _MAX_ITEM_NAME_LENGTH) + 2
        if item in inactive_items:
            html = f'<s style="color: {inactive_color.name()}">{html}</s>'
        parts.append(html)
    label = ", ".join(parts)
    return label if inactive_items or len(items) == 1 else f"<b>{label}</b>"


def _format_node_footer(tree: SHTreeView, node: VisibleNode) -> str:
    """Return the row count of `node` as text.

    A node with few rows adds the numbers of those that end at it, and a collapsed node adds the
    number of its descendants.
    """
    n_rows = int(tree.row_counts[node.node_index])
    terminal_rows = tree.get_terminal_row_indices(node.node_index)
    text = pluralize(n_rows, "row")
    if 0 < len(terminal_rows) <= n_rows <= _MAX_NUMBERED_ROW_COUNT:
        row_numbers = ", ".join(f"#{row + 1}" for row in terminal_rows)
        suffix = ""
        if len(terminal_rows) < n_rows:
            suffix = " ends here" if len(terminal_rows) == 1 else " end here"
        text += f" ({row_numbers}{suffix})"
    if node.n_collapsed_nodes and not node.children:
        text += f" · {pluralize(node.n_collapsed_nodes, 'node')} folded"
    return text


class TreeEdgeItem(QGraphicsPathItem, GraphEdge):
    """An edge whose width is proportional to the row count of `child_item`."""

    def __init__(
        self,
        parent_item: TreeNodeItem,
        child_item: TreeNodeItem | CollapsedChildrenItem,
        total_row_count: int,
    ) -> None:
        QGraphicsPathItem.__init__(self)
        GraphEdge.__init__(self, node1=parent_item, node2=child_item)
        self.width = _MAX_EDGE_WIDTH * child_item.n_rows / total_row_count
        color = QColor(child_item.color)
        color.setAlphaF(0.3 if isinstance(child_item, CollapsedChildrenItem) else 0.5)
        self.setBrush(color)
        self.setPen(QPen(color, 0.7))
        self.setZValue(-1)

    def update_ends(self) -> None:
        """Do nothing: `SHTreeScene` sets the path of each edge."""
