"""The SH-Tree Viewer widget."""

from collections.abc import Callable

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QFormLayout, QLabel
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.annotated_data import ANNOTATED_DATA_SIGNAL_NAME
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from ..core.monitor import Monitor
from ..utils.formatting import pluralize
from ..viewmodels.sh_tree import (
    MAX_VISIBLE_NODE_COUNT,
    TreePresenter,
    TreeViewData,
    TreeViewState,
    VisibleNode,
)
from .base.reporting import PlainTextReportMixin
from .base.signals import Summary
from .base.viewer import OWViewer
from .views.style import ACCENT_COLOR, BLUE, GRAY, create_plain_label
from .views.tree_scene import SHTreeGraphicsView, SHTreeScene

_CHILDREN_PER_EXPANSION = 5
"""Trades the number of clicks that expand a wide node against the growth of the drawing."""
_LEGEND_HTML = (
    f'<p><span style="color: {ACCENT_COLOR.name()}">■</span> A pattern in use<br>'
    f'<span style="color: {BLUE.name()}">■</span> An item on its own<br>'
    f'<span style="color: {GRAY.name()}">□</span> Inactive: the rows have this pattern, but an '
    "earlier one took the <s>struck</s> items</p>"
    "<p>Each row is a path from “All rows”. Edges are as wide as their rows.</p>"
)


class OWSHTreeViewer(PlainTextReportMixin, OWViewer):
    """Shows the top levels of a code table's SH-tree, the prefix tree of the rows' patterns."""

    name = "SH-Tree Viewer"
    description = "See how the patterns of a code table combine in the rows, as a tree."
    icon = "icons/SHTreeViewer.svg"
    priority = 210
    keywords = "sh-tree viewer, treetop, shrimp, krimp, slim, code table, fp-tree"

    class Inputs:
        summary = Input("Summary", Summary)

    class Outputs:
        selected = Output("Selected Data", Table, default=True)
        annotated = Output(ANNOTATED_DATA_SIGNAL_NAME, Table)

    class Warning(OWWidget.Warning):
        too_many_nodes = Msg(
            f"Only {MAX_VISIBLE_NODE_COUNT} nodes are drawn. "
            "Collapse some, or raise the minimum rows."
        )

    INACTIVE_GREYED, INACTIVE_HIDDEN = range(2)
    LEFT_TO_RIGHT, TOP_DOWN = range(2)

    graph_name = "scene"

    settings_version = 2
    renamed_settings = {
        "inactive": "inactive_node_mode",
        "fit": "fit_to_window",
        "opened": "expanded_nodes",
    }

    depth: int = Setting(4)
    min_rows: int = Setting(0, schema_only=True)
    """The minimum row count of a visible node. 0 selects a value at which the tree fits."""
    inactive_node_mode: int = Setting(INACTIVE_GREYED)
    direction: int = Setting(LEFT_TO_RIGHT)
    fit_to_window: bool = Setting(True)
    zoom: int = Setting(100)
    """In percent; ignored if `fit_to_window` is set."""
    selection: list[list[list[str]]] = Setting([], schema_only=True)
    """The path of each selected node: the items of each node from the root to it."""
    expanded_nodes: list[tuple[list[list[str]], int]] = Setting([], schema_only=True)
    """(path, visible child count) for each node that the user expanded or collapsed."""

    def __init__(self) -> None:
        super().__init__()
        self.summary: Summary | None = None
        self.view_data: TreeViewData | None = None
        self._presenter: TreePresenter | None = None

        self.headline_label = create_plain_label(bold=True, scale=1.4)
        self.details_label = create_plain_label()
        self.scene = SHTreeScene(self)
        self.tree_view = SHTreeGraphicsView(self.scene)
        self.mainArea.layout().setContentsMargins(4, 8, 10, 4)
        for child in (self.headline_label, self.details_label, self.tree_view):
            self.mainArea.layout().addWidget(child)
        self._add_visibility_controls()
        self._add_display_controls()
        legend_label = QLabel(_LEGEND_HTML, wordWrap=True, minimumWidth=1)
        gui.vBox(self.controlArea, "How to read it").layout().addWidget(legend_label)
        gui.rubber(self.controlArea)
        gui.auto_send(self.buttonsArea, self, "auto_commit")

        self.scene.user_selection_changed.connect(self._on_selection_changed)
        self.scene.expand_requested.connect(self._expand_node, Qt.QueuedConnection)
        self.scene.collapse_requested.connect(self._collapse_node, Qt.QueuedConnection)
        self.tree_view.palette_changed.connect(self._draw_tree)
        self.set_summary(None)

    def _add_visibility_controls(self) -> None:
        """Add the controls for `depth`, `min_rows` and `inactive_node_mode`."""
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        gui.widgetBox(self.controlArea, "Treetop", orientation=form)
        spin_options = {
            "callback": self._on_visibility_changed,
            "keyboardTracking": False,
            "alignment": Qt.AlignRight,
        }
        form.addRow("Depth:", gui.spin(None, self, "depth", 1, 100, **spin_options))
        min_rows_spin_box = gui.spin(None, self, "min_rows", 0, 9_999_999, **spin_options)
        min_rows_spin_box.setSpecialValueText("Automatic")
        min_rows_spin_box.setToolTip(
            "<p>Nodes with fewer rows are folded away. Type 0 for automatic.</p>"
        )
        form.addRow("Minimum rows:", min_rows_spin_box)
        inactive_combo = gui.comboBox(
            None,
            self,
            "inactive_node_mode",
            items=["Greyed out", "Hidden"],
            callback=self._on_visibility_changed,
        )
        form.addRow("Inactive nodes:", inactive_combo)

    def _add_display_controls(self) -> None:
        """Add the controls for `direction`, `zoom` and `fit_to_window`."""
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        gui.widgetBox(self.controlArea, "Display", orientation=form)
        direction_combo = gui.comboBox(
            None, self, "direction", items=["Left to right", "Top down"], callback=self._draw_tree
        )
        form.addRow("Layout:", direction_combo)
        zoom_slider = gui.hSlider(
            None,
            self,
            "zoom",
            minValue=30,
            maxValue=250,
            createLabel=False,
            callback=self._on_zoom_changed,
        )
        form.addRow("Zoom:", zoom_slider)
        form.addRow(
            gui.checkBox(None, self, "fit_to_window", "Fit to window", callback=self._apply_zoom)
        )

    @Inputs.summary
    def set_summary(self, summary: Summary | None) -> None:
        self.summary = summary
        self._presenter = None if summary is None else TreePresenter(summary)
        self._clear_result("Connect a summary." if summary is None else "Growing the tree…")
        self.reset_view()

    def _clear_result(self, status: str) -> None:
        """Clear the tree and the warnings, and show `status` as the headline."""
        self.view_data = None
        self.Warning.clear()
        self.headline_label.setText(status)
        hint = "It comes from the Summary output of SHrimp, Krimp or Slim."
        self.details_label.setText(hint if self.summary is None else "")
        self._draw_tree()

    def create_job(self) -> Callable[[Monitor], TreeViewData] | None:
        if (presenter := self._presenter) is None:
            return None
        state = TreeViewState(
            active_only=self.inactive_node_mode == self.INACTIVE_HIDDEN,
            max_depth=self.depth,
            min_rows=self.min_rows,
            expanded_nodes=self.expanded_nodes,
            selection=self.selection,
        )
        return lambda monitor: presenter.compute_view_data(state, monitor)

    def show_result(self, view_data: TreeViewData) -> None:
        assert self.summary is not None
        previous_data = self.view_data
        self.view_data = view_data
        if self.is_up_to_date or previous_data is None or previous_data.tree is not view_data.tree:
            self.scene.select_nodes(view_data.selected_nodes)
        subtree = view_data.visible_subtree
        if previous_data is None or previous_data.visible_subtree is not subtree:
            self._draw_tree()
        self.Warning.too_many_nodes(shown=subtree.is_truncated)
        n_nodes = len(view_data.tree.parents) - 1  # Excludes the root.
        n_patterns = len(self.summary.patterns)
        n_rows = self.summary.vocabulary.n_rows
        self.headline_label.setText(
            f"{pluralize(n_rows, 'row')} as a tree of {pluralize(n_patterns, 'pattern')}"
        )
        details = f"All {pluralize(n_nodes, 'node')} shown."
        if subtree.n_nodes < n_nodes:
            details = (
                f"{subtree.n_nodes:,} of {pluralize(n_nodes, 'node')} shown, "
                f"{n_nodes - subtree.n_nodes:,} folded away "
                f"(depth {self.depth}, at least {pluralize(subtree.min_rows, 'row')})."
            )
        if not n_patterns:
            details = f"{self.summary.sentence()} The tree has single items only. {details}"
        if view_data.selected_nodes:
            details += (
                f" Selected: {pluralize(len(view_data.selected_nodes), 'node')}, "
                f"{pluralize(view_data.selected_row_count, 'row')}."
            )
        self.details_label.setText(details)

    def on_failed(self) -> None:
        self._clear_result("Nothing to show: see the message below.")
        super().on_failed()

    def send_outputs(self, outputs: tuple | None) -> None:
        selected_data, annotated_data = outputs or (None, None)
        self.Outputs.selected.send(selected_data)
        self.Outputs.annotated.send(annotated_data)

    def _draw_tree(self) -> None:
        """Draw the visible subtree, or clear the scene if there is no view data."""
        tree = self.view_data.tree if self.view_data else None
        subtree = self.view_data.visible_subtree if self.view_data else None
        title = f"{self.summary.method_name}: how the rows are described" if self.summary else ""
        is_top_down = self.direction == self.TOP_DOWN
        self.scene.draw_tree(tree, subtree, is_top_down, self.tree_view.palette(), title)
        self._apply_zoom()

    def _apply_zoom(self) -> None:
        self.tree_view.set_zoom(None if self.fit_to_window else self.zoom / 100)

    def _on_zoom_changed(self) -> None:
        self.fit_to_window = False
        self._apply_zoom()

    def _on_visibility_changed(self) -> None:
        self.expanded_nodes = []
        self.refresh_view()

    def _on_selection_changed(self) -> None:
        if self.view_data is not None:
            tree = self.view_data.tree
            self.selection = [tree.get_path(node) for node in sorted(self.scene.selected_nodes)]
            self.refresh_view()

    def _expand_node(self, node: VisibleNode) -> None:
        self._set_visible_child_count(node, len(node.children) + _CHILDREN_PER_EXPANSION)

    def _collapse_node(self, node: VisibleNode) -> None:
        self._set_visible_child_count(node, 0)

    def _set_visible_child_count(self, node: VisibleNode, child_count: int) -> None:
        """Record in `expanded_nodes` that `node` shows `child_count` children, and refresh."""
        if self.view_data is not None:
            path = self.view_data.tree.get_path(node.node_index)
            other_entries = [entry for entry in self.expanded_nodes if entry[0] != path]
            self.expanded_nodes = [*other_entries, (path, child_count)]
            self.refresh_view()

    def send_report(self) -> None:
        if self.view_data is not None:
            self.report_paragraph(self.headline_label.text(), self.details_label.text())
            self.report_plot()
            self.report_raw(_LEGEND_HTML)

    def onDeleteWidget(self) -> None:
        self.scene.draw_tree(None, None, False, self.palette())
        super().onDeleteWidget()
