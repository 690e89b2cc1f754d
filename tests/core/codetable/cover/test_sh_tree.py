"""The incrementally updated SH-tree against the reference tree."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns.core.codetable.code_table import ensure_table_capacity, stage_candidate
from orangecontrib.patterns.core.codetable.cover import interface, sh_tree
from orangecontrib.patterns.core.codetable.cover.row_patterns import is_used, untag_index
from orangecontrib.patterns.core.codetable.cover.sh_tree import ROOT_NODE, SHTree
from orangecontrib.patterns.core.codetable.kernel_control import create_control
from orangecontrib.patterns.core.codetable.state import CodeTableState
from orangecontrib.patterns.core.codetable.transaction_index import (
    FREQUENT_ITEM_COUNT,
    build_transaction_index,
)
from orangecontrib.patterns.core.jit.decorators import kernel
from orangecontrib.patterns.core.matching import unpack_itemsets
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.dataset import Dataset

from ....reference import codetable as reference
from ....support import wide_baskets


@kernel
def toggle_pattern(table, tree, index, items, support, control):
    """Toggle the entry `index`, or add `items` as a new entry if `index` is negative."""
    if index < 0:
        index = stage_candidate(table, items, support)
    bits_delta = interface.evaluate_toggle(table, tree, index, control)
    interface.commit_toggle(table, tree, index, bits_delta, control)


def compute_item_mask(items):
    return sum(1 << item for item in items if item < FREQUENT_ITEM_COUNT)


def collect_nodes(state):
    """Return {path: (row count, is active, row item mask)} for the nodes below the root."""
    nodes = state.cover.nodes
    nodes_by_path = {}
    stack = [(ROOT_NODE, ())]
    while stack:
        parent, parent_path = stack.pop()
        child = nodes[parent]["first_child"]
        while child:
            node = nodes[child]
            entry = state.table.entries[[untag_index(node["tagged_index"])]]
            (itemset,) = unpack_itemsets(state.table.items, entry["start"], entry["length"])
            path = (*parent_path, itemset)
            assert path not in nodes_by_path and node["parent"] == parent
            item_mask = int(node["row_item_mask"]) % 2**64
            nodes_by_path[path] = node["n_rows"], is_used(node["tagged_index"]), item_mask
            stack.append((child, path))
            child = node["next_sibling"]
    assert len(nodes_by_path) == np.count_nonzero(nodes["n_rows"][1:])
    return nodes_by_path


def assert_tree_matches_reference(state, rows, patterns, max_leaf_rows):
    """Assert that the tree of `state` is a prefix of the reference tree of `rows` and `patterns`.

    A node may be missing only if it has at most 2 * `max_leaf_rows` rows, or is a singleton outside
    the frequent item mask.
    """
    actual = collect_nodes(state)
    expected = reference.build_sh_tree(set(rows), patterns)
    for path, (n_rows, is_active, _) in actual.items():
        assert (n_rows, is_active) == (expected[path][0], not expected[path][1])
    for row in set(rows):
        for path in reference.build_sh_tree([row], patterns):
            if path in actual:
                assert compute_item_mask(row) & ~actual[path][2] == 0
            elif len(path[-1]) > 1 or path[-1][0] < FREQUENT_ITEM_COUNT:
                assert expected[path][0] <= 2 * max_leaf_rows
                break


@given(wide_baskets(max_rows=12), st.sampled_from([0, 2]), st.data())
def test_tree_matches_reference_after_each_toggle(data, max_leaf_rows, draws):
    rows = reference.rank_items(data)[1]
    transactions = Dataset.from_data(data).transactions
    state = CodeTableState(transactions, SHTree)
    with patch.object(sh_tree, "MAX_LEAF_ROW_COUNT", max_leaf_rows):
        state.build_cover(transactions, build_transaction_index(transactions), Monitor())
    assert_tree_matches_reference(state, rows, [], max_leaf_rows)
    itemsets = st.sampled_from(
        sorted(items for items in reference.find_frequent_itemsets(rows, 1) if len(items) > 1)
    )
    candidates = draws.draw(st.lists(itemsets, min_size=1, max_size=6))
    entry_indices = {}
    for itemset in draws.draw(st.lists(st.sampled_from(candidates), min_size=3, max_size=12)):
        table = state.table = ensure_table_capacity(state.table)
        tree = state.cover = state.cover.ensure_capacity(table)
        index = entry_indices.pop(itemset, -1)
        if index < 0:
            entry_indices[itemset] = int(table.totals["n_entries"])
        support = reference.count_support(rows, itemset)
        toggle_pattern(table, tree, index, np.array(itemset, np.int32), support, create_control())
        patterns = reference.sort_in_cover_order(rows, entry_indices)
        assert_tree_matches_reference(state, rows, patterns, max_leaf_rows)
        assert abs(table.totals["bits"] - reference.compute_total_bits(rows, patterns)) < 1e-6
