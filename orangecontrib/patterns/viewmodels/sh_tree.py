"""The view model of the SH-Tree Viewer: the visible subtree and its collapsed nodes."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..summaries.base import Summary
from ..summaries.sh_tree import SHTreeView
from .cache import LastValueCache
from .protocols import SupportsSHTree
from .selection_outputs import SelectionOutputBuilder

MAX_VISIBLE_NODE_COUNT = 200
"""Bounds the size of the scene, however large the tree is."""
_MAX_AUTO_LINE_COUNT = 14
"""The number of lines of nodes that fit on the screen."""
_TREE_PROGRESS = 0.7
"""The fraction of the progress range for building the tree."""

NodePath = Sequence[Sequence[str]]
"""The items of each node on the path from the root to a node."""


@dataclass
class VisibleNode:
    """A drawn node of the tree, with its drawn children and counts for the collapsed ones."""

    node_index: int
    children: list["VisibleNode"] = field(default_factory=list)
    n_collapsed_children: int = 0
    n_collapsed_nodes: int = 0
    """The number of collapsed children and all their descendants."""
    n_collapsed_rows: int = 0


@dataclass(frozen=True)
class VisibleSubtree:
    """The drawn part of an SH-tree. It always contains the root."""

    root: VisibleNode
    n_nodes: int
    """The number of drawn nodes, excluding the root."""
    n_levels: int
    min_rows: int
    is_truncated: bool
    """Whether more than `MAX_VISIBLE_NODE_COUNT` nodes were requested."""


def compute_auto_min_rows(tree: SHTreeView, max_depth: int) -> int:
    """Return the lowest `min_rows` at which `tree`, down to `max_depth`, fits on the screen."""
    is_within_depth = tree.depths[1:] <= max_depth
    row_counts = tree.row_counts[1:][is_within_depth]
    if len(row_counts) > MAX_VISIBLE_NODE_COUNT:
        row_counts = np.partition(row_counts, -MAX_VISIBLE_NODE_COUNT)[-MAX_VISIBLE_NODE_COUNT:]
    nodes = 1 + np.flatnonzero((tree.row_counts[1:] >= row_counts.min()) & is_within_depth)
    best_min_rows = int(row_counts.max())
    for min_rows in np.unique(row_counts)[::-1].tolist():
        visible_nodes = nodes[tree.row_counts[nodes] >= min_rows]
        parents, visible_child_counts = np.unique(tree.parents[visible_nodes], return_counts=True)
        leaf_count = len(visible_nodes) - len(parents) + 1
        # The placeholder for a node's collapsed children counts as half a line.
        placeholder_count = np.count_nonzero(visible_child_counts < tree.n_children[parents])
        if leaf_count + placeholder_count / 2 > _MAX_AUTO_LINE_COUNT:
            break
        best_min_rows = min_rows
    return best_min_rows


def compute_visible_subtree(
    tree: SHTreeView, max_depth: int, min_rows: int, expanded_nodes: Mapping[int, int]
) -> VisibleSubtree:
    """Select, breadth-first, the nodes of `tree` down to `max_depth` with at least `min_rows` rows.

    `expanded_nodes` overrides both limits: it maps a node to the number of its largest children
    to show.
    """
    root = VisibleNode(tree.root)
    queue = deque([root])
    remaining_capacity = MAX_VISIBLE_NODE_COUNT
    is_truncated = False
    while queue:
        node = queue.popleft()
        children = tree.get_children(node.node_index)
        row_counts = tree.row_counts[children]
        default_count = 0
        if tree.depths[node.node_index] < max_depth:
            default_count = int(np.count_nonzero(row_counts >= min_rows))
        requested_count = min(expanded_nodes.get(node.node_index, default_count), len(children))
        is_truncated |= requested_count > remaining_capacity
        visible_count = min(requested_count, remaining_capacity)
        is_visible = np.zeros(len(children), bool)
        is_visible[np.argsort(-row_counts, kind="stable")[:visible_count]] = True
        node.children = [VisibleNode(child) for child in children[is_visible].tolist()]
        collapsed = children[~is_visible]
        node.n_collapsed_children = len(collapsed)
        node.n_collapsed_nodes = len(collapsed) + int(tree.n_descendants[collapsed].sum())
        node.n_collapsed_rows = int(row_counts[~is_visible].sum())
        remaining_capacity -= len(node.children)
        queue.extend(node.children)
    n_nodes = MAX_VISIBLE_NODE_COUNT - remaining_capacity
    n_levels = int(tree.depths[node.node_index])  # the last node in the queue is the deepest
    return VisibleSubtree(root, n_nodes, n_levels, min_rows, is_truncated)


@dataclass(frozen=True)
class TreeViewState:
    """The state of the controls of the SH-Tree Viewer."""

    active_only: bool
    max_depth: int
    min_rows: int
    """0 selects the value of `compute_auto_min_rows`."""
    expanded_nodes: Sequence[tuple[NodePath, int]]
    """Pairs of a node and the number of its children to show."""
    selection: Sequence[NodePath]


@dataclass(frozen=True)
class TreeViewData:
    """The content and outputs of the SH-Tree Viewer for one `TreeViewState`."""

    tree: SHTreeView
    visible_subtree: VisibleSubtree
    selected_nodes: list[int]
    selected_row_count: int
    """The number of rows in `selected_nodes`."""
    outputs: tuple
    """Selected and annotated data; the same tuple object while unchanged."""


class TreePresenter:
    """Computes the `TreeViewData` of a summary, and caches its expensive parts. Not thread-safe."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._cache = LastValueCache()

    def compute_view_data(self, state: TreeViewState, monitor: Monitor) -> TreeViewData:
        """Return the view data for `state`. Raises `DataError` if the summary has no SH-tree."""
        summary, cache = self._summary, self._cache
        if not isinstance(summary, SupportsSHTree):
            raise DataError(
                f"A summary from {summary.method_name} has no tree. Connect SHrimp, Krimp or Slim, "
                "or look at this one in Summary Viewer."
            )
        tree = cache(f"tree {state.active_only}", None, lambda: summary.sh_tree(state.active_only))
        monitor.report_progress(_TREE_PROGRESS)
        monitor.raise_if_stopped()
        subtree_key = state.active_only, state.max_depth, state.min_rows, state.expanded_nodes
        subtree = cache("subtree", subtree_key, lambda: _compute_subtree_for_state(tree, state))
        selected_nodes = [node for node in map(tree.find_node, state.selection) if node is not None]
        selection_key = (state.active_only, selected_nodes) if selected_nodes else None
        rows = cache("rows", selection_key, lambda: tree.find_row_indices(selected_nodes))
        builder = cache("output_builder", None, lambda: SelectionOutputBuilder(summary.data))
        outputs = cache("outputs", selection_key, lambda: builder.create_tables(rows))
        row_count = cache("row_count", selection_key, lambda: tree.count_rows(selected_nodes))
        return TreeViewData(tree, subtree, selected_nodes, row_count, outputs)


def _compute_subtree_for_state(tree: SHTreeView, state: TreeViewState) -> VisibleSubtree:
    """Return the visible subtree for `state`, ignoring expanded paths that are not in `tree`."""
    expanded_nodes = {
        node: child_count
        for path, child_count in state.expanded_nodes
        if (node := tree.find_node(path)) is not None
    }
    min_rows = state.min_rows or compute_auto_min_rows(tree, state.max_depth)
    return compute_visible_subtree(tree, state.max_depth, min_rows, expanded_nodes)
