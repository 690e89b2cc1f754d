"""Tests of the SH-tree as the viewer queries it, and of its visible subtree."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns import Krimp
from orangecontrib.patterns.summaries.codetable import CodeTableSummary
from orangecontrib.patterns.viewmodels.sh_tree import (
    MAX_VISIBLE_NODE_COUNT,
    compute_auto_min_rows,
    compute_visible_subtree,
)

from ..support import baskets


@given(baskets())
def test_active_only_tree_is_prefix_tree_of_covers(rows):
    summary = Krimp(1)(rows)
    tree, covers = summary.sh_tree(active_only=True), summary.cover()
    prefix_counts = Counter(
        tuple(cover[:length]) for cover in covers for length in range(len(cover) + 1)
    )
    assert len(tree.parents) == len(prefix_counts)
    for prefix, n_rows in prefix_counts.items():
        node = tree.find_node(prefix)
        assert tree.get_path(node) == [list(items) for items in prefix]
        assert tree.row_counts[node] == n_rows
        prefix_rows = [
            row for row, cover in enumerate(covers) if tuple(cover[: len(prefix)]) == prefix
        ]
        assert tree.find_row_indices([node]).tolist() == prefix_rows
        assert tree.get_terminal_row_indices(node).tolist() == [
            row for row in prefix_rows if covers[row] == [*prefix]
        ]
    assert tree.find_node([["never seen"]]) is None


@given(baskets())
def test_active_nodes_on_row_path_equal_cover(rows):
    summary = Krimp(1)(rows)
    tree, covers = summary.sh_tree(), summary.cover()
    for leaf in range(len(tree.parents)):
        path = tree.get_path(leaf)
        nodes = [tree.find_node(path[: depth + 1]) for depth in range(len(path))]
        active = [tree.get_items(node) for node in nodes if tree.is_active[node]]
        assert all(covers[row] == active for row in tree.get_terminal_row_indices(leaf))


@given(baskets(), st.integers(1, 4), st.integers(1, 6))
def test_visible_subtree_respects_limits_and_counts_collapsed_nodes(rows, max_depth, min_rows):
    tree = Krimp(1)(rows).sh_tree()
    nodes = [compute_visible_subtree(tree, max_depth, min_rows, {}).root]
    for node in nodes:
        nodes.extend(node.children)
        descendant_row_count = (
            sum(tree.row_counts[child.node_index] for child in node.children)
            + node.n_collapsed_rows
        )
        assert (
            descendant_row_count + len(tree.get_terminal_row_indices(node.node_index))
            == tree.row_counts[node.node_index]
        )
    expected = np.flatnonzero((tree.depths <= max_depth) & (tree.row_counts >= min_rows))
    assert {node.node_index for node in nodes} == {tree.root, *expected}
    assert len(nodes) + sum(node.n_collapsed_nodes for node in nodes) == len(tree.parents)


def test_wide_subtree_is_truncated_at_node_limit():
    rows = [[f"i{item}"] for item in range(500)] + [["i0"], ["i1"]] * 3
    tree = CodeTableSummary.from_patterns(rows, []).sh_tree()
    assert compute_auto_min_rows(tree, 3) == 4
    subtree = compute_visible_subtree(tree, 3, 1, {})
    assert (subtree.n_nodes, subtree.is_truncated, subtree.root.n_collapsed_nodes) == (
        MAX_VISIBLE_NODE_COUNT,
        True,
        300,
    )
