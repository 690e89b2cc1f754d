"""The SH-tree (SHrimp paper, Definitions 1 and 2): a prefix tree of the rows' pattern lists.

A row's path has a node for each pattern that it contains, in cover order and active if the row uses
it, and then a node for each of its items that is in none of them. With no patterns, the tree is
an FP-tree.

Only shared prefixes are materialized. A leaf stores a linked list of its rows, and the rest of
their paths is in `RowPatterns`. A leaf with too many rows is *expanded*: they move to its children.
"""

from typing import Any, NamedTuple

import numpy as np

from ...array_utils import grow_array
from ...bitset import count_trailing_zeros, count_words
from ...jit.decorators import create_record_dtype, force_inline, int64, jitable
from ...jit.intrinsics import COMPARE_LANE_COUNT
from ..code_table import CodeTable
from ..transaction_index import FREQUENT_ITEM_COUNT, TransactionIndex, compute_frequent_item_mask
from .interface import (
    find_eligible_rows,
    find_supporting_rows,
    flush_updates,
    is_uncovered,
    prefetch_covering_entries,
)
from .row_based import register_row_based_cover, update_row_index
from .row_patterns import RowPatterns, has_spare_capacity, is_used, tag_index, untag_index

ROOT_NODE = NO_NODE = 0
NO_ROW = _NO_TAGGED_INDEX = -1
MAX_LEAF_ROW_COUNT = 96
"""A leaf with more rows is expanded. Trades the cost of moving paths against that of traversal."""
_SPARE_NODE_COUNT = 2**12
"""The node pool has this many nodes in addition to one per row."""
_MAX_ROWS_PER_OCCURRENCE = 16
"""An itemset in less than 1 of this many rows is found by tidlists, as with an FP-tree header."""
_MAX_TRAVERSAL_STEP_COUNT = 2**12
"""Tidlists are also used if a traversal takes more steps than this, or than the itemset's rows."""
_SAMPLE_ROW_COUNT = 8
"""The rows that are tested to estimate whether filtering a tidlist would remove enough rows."""
_MIN_SAMPLED_TIDLIST_LENGTH = 4 * _SAMPLE_ROW_COUNT
"""A tidlist of at most this length is always filtered, since sampling would save little."""
_HASH_MULTIPLIER = 40507

NODE_DTYPE = create_record_dtype(
    # The three masks are unions of frequent item masks.
    row_item_mask=np.int64,  # over the rows that pass, or ever passed, through the node
    covered_mask=np.int64,  # over the active nodes from the root to the node
    path_mask=np.int64,  # over all nodes from the root to the node
    tagged_index=np.int32,  # its entry, and whether it is active
    length=np.int32,  # of its entry
    n_rows=np.int32,  # distinct rows that pass through it
    first_row=np.int32,
    parent=np.int32,
    first_child=np.int32,
    next_sibling=np.int32,
    previous_sibling=np.int32,
    next_in_bucket=np.int32,
    is_expanded=np.bool_,
)
_ROW_LINK_DTYPE = create_record_dtype(
    node=np.int32, depth=np.int32, previous_row=np.int32, next_row=np.int32
)
_STATE_DTYPE = create_record_dtype(
    first_free_node=np.int64, total_weight=np.int64, max_leaf_rows=np.int64
)
_STACK_FRAME_DTYPE = create_record_dtype(node=np.int64, covered_mask=np.int64)


@register_row_based_cover
class SHTree(NamedTuple):
    """SHrimp's row-based cover, which finds eligible rows by traversing the tree."""

    transactions: TransactionIndex
    row_patterns: RowPatterns
    row_buffer: np.ndarray
    tagged_buffer: np.ndarray
    word_buffer: np.ndarray
    state: Any
    nodes: np.ndarray
    """A fixed pool, with a free list through `next_sibling`. If that list is empty, rows stay at
    the deepest existing node of their path."""
    row_links: np.ndarray
    """For each row, the node whose list contains it, and its neighbors in that list."""
    child_buckets: np.ndarray
    """A chained hash table from (parent, tagged index) to the child node."""
    traversal_stack: np.ndarray
    """Scratch for `_traverse_tree`."""

    @classmethod
    def create_empty(
        cls, transactions: TransactionIndex, table: CodeTable, n_occurrences: int
    ) -> "SHTree":
        """Return a tree without rows, with capacity for `n_occurrences` of patterns in rows."""
        n_rows = len(transactions.weights)
        nodes = np.zeros(_SPARE_NODE_COUNT + n_rows, NODE_DTYPE)
        nodes["first_row"] = NO_ROW
        nodes["next_sibling"][1:-1] = np.arange(2, len(nodes))
        row_links = np.zeros(n_rows + 1, _ROW_LINK_DTYPE)  # the last is a sentinel for NO_ROW
        row_links["depth"] = -1
        tree = cls(
            transactions,
            RowPatterns.create_empty(transactions, n_occurrences),
            row_buffer=np.zeros(n_rows + 1, np.int32),
            tagged_buffer=np.zeros(0, np.int32),
            word_buffer=np.zeros(count_words(n_rows) + COMPARE_LANE_COUNT, np.int64),
            state=np.array([(1, transactions.weights.sum(), MAX_LEAF_ROW_COUNT)], _STATE_DTYPE)[0],
            nodes=nodes,
            row_links=row_links,
            child_buckets=np.zeros(1 << len(nodes).bit_length(), np.int32),
            traversal_stack=np.zeros(len(nodes) + 1, _STACK_FRAME_DTYPE),
        )
        return tree.ensure_capacity(table)

    def get_extra_scratch_fields(self) -> tuple[str, ...]:
        return ("traversal_stack",)

    def ensure_capacity(self, table: CodeTable) -> "SHTree":
        """Return the tree with capacity for all entries of `table` and for one more toggle."""
        return self._replace(
            row_patterns=self.row_patterns.ensure_capacity(),
            tagged_buffer=grow_array(self.tagged_buffer, len(table.entries) + 1),
            word_buffer=grow_array(self.word_buffer, len(table.entries)),
        )


@find_eligible_rows.register(SHTree)
def _find_eligible_rows(
    tree: SHTree, table: CodeTable, items: np.ndarray, length: int, support: int
) -> int:
    """Implement `find_eligible_rows` as the paper's UsingTransactions, or else with tidlists."""
    total_weight = tree.state.total_weight
    if (
        items[len(items) - 1] < FREQUENT_ITEM_COUNT
        and _MAX_ROWS_PER_OCCURRENCE * support >= total_weight
    ):
        estimated_row_count = len(tree.row_links) * support // total_weight
        max_steps = min(estimated_row_count, _MAX_TRAVERSAL_STEP_COUNT)
        n_eligible = _traverse_tree(tree, compute_frequent_item_mask(items), length, max_steps)
        if n_eligible >= 0:
            return n_eligible
    rows = tree.row_buffer[: find_supporting_rows(tree, items)]
    if len(rows) > _MIN_SAMPLED_TIDLIST_LENGTH:
        n_eligible_samples = 0
        for row in rows[:: len(rows) // _SAMPLE_ROW_COUNT][:_SAMPLE_ROW_COUNT]:
            n_eligible_samples += _are_items_uncovered(tree, table, row, items, length)
        # If over a third are eligible, filtering costs more than it saves in the evaluation.
        if 3 * n_eligible_samples > _SAMPLE_ROW_COUNT:
            return len(rows)
    n_eligible = 0
    for position, row in enumerate(rows):
        prefetch_covering_entries(tree, rows, position)
        tree.row_buffer[np.uint64(n_eligible)] = row
        n_eligible += _are_items_uncovered(tree, table, row, items, length)
    return n_eligible


@force_inline
def _are_items_uncovered(
    tree: SHTree, table: CodeTable, row: int, items: np.ndarray, length: int
) -> bool:
    """Return whether all `items` are uncovered at `length` in `row`."""
    position = len(items) - 1
    while position >= 0 and is_uncovered(tree, table, row, items[position], length):
        position -= 1
    return position < 0


@jitable
def _traverse_tree(tree: SHTree, item_mask: int, length: int, max_steps: int) -> int:
    """Write rows that contain the items `item_mask` to `tree.row_buffer`, and return their number.

    It skips subtrees in which an item is absent, or is covered at `length` by an ancestor. Returns
    -1 if the traversal takes more than `max_steps`.
    """
    nodes, stack, output_rows = tree.nodes, tree.traversal_stack, tree.row_buffer
    row_masks = tree.transactions.frequent_item_masks
    stack[0].node, stack[0].covered_mask = ROOT_NODE, 0
    stack_size, n_rows, n_steps = 1, 0, 0
    while stack_size:
        if n_steps > max_steps:
            return -1
        stack_size -= 1
        node, parent_covered_mask = nodes[stack[stack_size].node], stack[stack_size].covered_mask
        row, child = node.first_row, node.first_child
        while row != NO_ROW:
            output_rows[np.uint64(n_rows)] = row
            n_rows += row_masks[np.uint32(row)] & item_mask == item_mask
            row, n_steps = tree.row_links[np.uint32(row)].next_row, n_steps + 1
        while child != NO_NODE:
            node = nodes[np.uint32(child)]
            covered_mask = node.covered_mask if node.length >= length else parent_covered_mask
            frame = stack[np.uint64(stack_size)]
            frame.node, frame.covered_mask = child, covered_mask
            stack_size += node.row_item_mask & ~covered_mask & item_mask == item_mask
            child, n_steps = node.next_sibling, n_steps + 1
    return n_rows


@update_row_index.register(SHTree)
def _update_row_index(
    tree: SHTree, table: CodeTable, row: int, position: int, n_changes: int
) -> None:
    """Move `row` to its new path: the paper's Insert (Algorithm 5) and its inverse, for one row.

    The row is detached from its path at depth `position`, and merged into the nodes from there on.
    """
    nodes, link = tree.nodes, tree.row_links[row]
    index, depth = int64(link.node), int64(link.depth)
    if depth < 0:  # not in the tree yet
        index, depth = ROOT_NODE, 0
        nodes[ROOT_NODE].n_rows += 1
    elif depth < position or (depth == position and not nodes[index].is_expanded):
        return
    else:
        _unlink_row(tree, row)
    while depth > position:
        index, depth = _remove_row_from_node(tree, index), depth - 1
    while nodes[index].is_expanded or nodes[index].n_rows > tree.state.max_leaf_rows:
        if not nodes[index].is_expanded:
            _expand_node(tree, table, index, depth)
        child = _add_row_to_child(tree, table, row, index, depth)
        if child == NO_NODE:
            break
        index, depth = child, depth + 1
    _link_row(tree, row, index, depth)


@jitable
def _expand_node(tree: SHTree, table: CodeTable, index: int, depth: int) -> None:
    """Move each row of the leaf `index`, at `depth`, to the next node of its path, if any."""
    node = tree.nodes[index]
    row = int64(node.first_row)
    node.first_row, node.is_expanded = NO_ROW, True
    while row != NO_ROW:
        next_row = tree.row_links[row].next_row
        child = _add_row_to_child(tree, table, row, index, depth)
        _link_row(tree, row, child or index, depth + (child != NO_NODE))
        row = int64(next_row)


@force_inline
def _get_next_tagged_index(tree: SHTree, row: int, node: Any, depth: int) -> int:
    """Return the tagged index after `node`, at `depth`, on the path of `row`, or -1 at its end.

    Singletons outside the frequent item mask get no nodes, since no traversal searches for them.
    """
    span = tree.row_patterns.spans[row]
    if depth < span.size:
        return int64(tree.row_patterns.tagged_indices[span.start + depth])
    remaining = tree.transactions.frequent_item_masks[row] & ~node.path_mask
    return tag_index(count_trailing_zeros(remaining), True) if remaining else _NO_TAGGED_INDEX


@force_inline
def _add_row_to_child(tree: SHTree, table: CodeTable, row: int, parent: int, depth: int) -> int:
    """Count `row` in the child of `parent` on its path, creating that child if necessary.

    Returns the child, or `NO_NODE` if the path ends at `parent` or the pool is exhausted.
    """
    nodes, parent_node = tree.nodes, tree.nodes[parent]
    tagged_index = _get_next_tagged_index(tree, row, parent_node, depth)
    if tagged_index == _NO_TAGGED_INDEX:
        return NO_NODE
    bucket = _compute_bucket(tree, parent, tagged_index)
    index = int64(tree.child_buckets[bucket])
    while index != NO_NODE and (
        nodes[index].parent != parent or nodes[index].tagged_index != tagged_index
    ):
        index = nodes[index].next_in_bucket
    if index == NO_NODE:
        index = tree.state.first_free_node
        if index == NO_NODE:
            return NO_NODE
        node, entry = nodes[index], table.entries[untag_index(tagged_index)]
        tree.state.first_free_node = node.next_sibling
        node.tagged_index, node.length = tagged_index, entry.length
        node.row_item_mask, node.is_expanded = 0, False
        active_mask = entry.frequent_item_mask if is_used(tagged_index) else 0
        node.covered_mask = parent_node.covered_mask | active_mask
        node.path_mask = parent_node.path_mask | entry.frequent_item_mask
        node.parent = parent
        node.previous_sibling, node.next_sibling = NO_NODE, parent_node.first_child
        nodes[parent_node.first_child].previous_sibling = index
        parent_node.first_child = index
        node.next_in_bucket, tree.child_buckets[bucket] = tree.child_buckets[bucket], index
    nodes[index].n_rows += 1
    nodes[index].row_item_mask |= tree.transactions.frequent_item_masks[row]
    return index


@force_inline
def _remove_row_from_node(tree: SHTree, index: int) -> int:
    """Decrement the row count of the node `index`, free the node at 0, and return its parent."""
    nodes, node = tree.nodes, tree.nodes[index]
    node.n_rows -= 1
    if node.n_rows == 0:
        nodes[node.next_sibling].previous_sibling = node.previous_sibling
        if node.previous_sibling == NO_NODE:
            nodes[node.parent].first_child = node.next_sibling
        else:
            nodes[node.previous_sibling].next_sibling = node.next_sibling
        bucket = _compute_bucket(tree, int64(node.parent), int64(node.tagged_index))
        predecessor = tree.child_buckets[bucket]
        if predecessor == index:
            tree.child_buckets[bucket] = node.next_in_bucket
        else:
            while nodes[predecessor].next_in_bucket != index:
                predecessor = nodes[predecessor].next_in_bucket
            nodes[predecessor].next_in_bucket = node.next_in_bucket
        node.next_sibling, tree.state.first_free_node = tree.state.first_free_node, index
    return int64(node.parent)


@force_inline
def _compute_bucket(tree: SHTree, parent: int, tagged_index: int) -> int:
    return (parent + _HASH_MULTIPLIER * tagged_index) & (len(tree.child_buckets) - 1)


@force_inline
def _link_row(tree: SHTree, row: int, index: int, depth: int) -> None:
    """Prepend `row` to the row list of the node `index`, which is at `depth`."""
    link, node = tree.row_links[row], tree.nodes[index]
    link.node, link.depth, link.previous_row, link.next_row = index, depth, NO_ROW, node.first_row
    tree.row_links[node.first_row].previous_row = row
    node.first_row = row


@force_inline
def _unlink_row(tree: SHTree, row: int) -> None:
    """Remove `row` from the row list of its node."""
    link = tree.row_links[row]
    tree.row_links[link.next_row].previous_row = link.previous_row
    if link.previous_row == NO_ROW:
        tree.nodes[link.node].first_row = link.next_row
    else:
        tree.row_links[link.previous_row].next_row = link.next_row


@flush_updates.register(SHTree)
def _flush_updates(tree: SHTree, table: CodeTable) -> bool:
    return has_spare_capacity(tree.row_patterns)
