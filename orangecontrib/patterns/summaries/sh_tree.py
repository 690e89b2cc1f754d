"""A read-only view of a code table's SH-tree, with item labels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..core.matching import Itemset, compute_standard_cover, find_occurrences
from ..core.transactions import Transactions
from ..data.dataset import Dataset

ROOT_NODE = 0
_ACTIVE_STATE = 2
"""The state of an entry that a row contains (1) and uses in its cover (1 more)."""


class _PrefixTreeArrays(NamedTuple):
    """A prefix tree in breadth-first order. All arrays but the last are indexed by node."""

    parents: np.ndarray
    entries: np.ndarray
    """The node's code table entry: a rank, or the item count plus a pattern's index."""
    is_active: np.ndarray
    row_counts: np.ndarray
    terminal_nodes: np.ndarray
    """For each distinct row, the node at which its path ends."""


def _compute_indptr(group_indices: np.ndarray, group_count: int) -> np.ndarray:
    """Return the CSR offsets of `group_count` groups, for elements sorted by `group_indices`."""
    return np.concatenate([[0], np.cumsum(np.bincount(group_indices, minlength=group_count))])


def _build_prefix_tree(
    transactions: Transactions, patterns: Sequence[Itemset], active_only: bool
) -> _PrefixTreeArrays:
    """Build the prefix tree of each row's `patterns` and uncovered items, one level at a time.

    If `active_only` is true, a row's path has only the patterns that its cover uses.
    """
    used_patterns, used_singletons = compute_standard_cover(transactions.matrix, patterns)
    path_patterns = (
        used_patterns if active_only else find_occurrences(transactions.matrix, patterns)
    )
    pattern_states = path_patterns.astype(np.int8) + used_patterns.astype(np.int8)
    singleton_states = _ACTIVE_STATE * used_singletons.astype(np.int8)
    paths = sp.hstack((pattern_states, singleton_states), format="csr").sorted_indices()
    entry_count = paths.shape[1]
    path_lengths = np.diff(paths.indptr)
    # The columns of `paths` have the patterns first, whereas entries have the items first.
    entry_by_column = (np.arange(entry_count) + transactions.n_items) % entry_count
    levels = [
        (np.array([ROOT_NODE]), np.array([0]), np.array([False]), np.array([transactions.n_rows]))
    ]
    node_by_row = np.full(len(path_lengths), ROOT_NODE)
    unfinished_rows = np.flatnonzero(path_lengths)
    node_count = 1
    while len(unfinished_rows):
        offsets = paths.indptr[unfinished_rows] + len(levels) - 1
        keys = node_by_row[unfinished_rows] * entry_count + paths.indices[offsets]
        node_keys, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        row_counts = np.bincount(inverse, transactions.weights[unfinished_rows]).astype(np.int64)
        node_by_row[unfinished_rows] = node_count + inverse
        node_count += len(node_keys)
        unfinished_rows = unfinished_rows[path_lengths[unfinished_rows] > len(levels)]
        parents = node_keys // entry_count
        entries = entry_by_column[node_keys % entry_count]
        is_active = paths.data[offsets[first_indices]] == _ACTIVE_STATE
        levels.append((parents, entries, is_active, row_counts))
    parents, entries, is_active, row_counts = map(np.concatenate, zip(*levels, strict=True))
    return _PrefixTreeArrays(parents, entries, is_active, row_counts, node_by_row)


class SHTreeView:
    """The SH-tree of a code table on a data set.

    Nodes are integers, which index the public arrays. The numbering is deterministic for the same
    code table and data. A node is *active* if the covers of its rows use its entry.
    """

    root = ROOT_NODE

    def __init__(
        self, dataset: Dataset, patterns: Sequence[Itemset], active_only: bool = False
    ) -> None:
        """Build the tree of `dataset` for `patterns`, which are in cover order.

        If `active_only` is true, a row's path is its cover, without inactive nodes. Unlike in the
        paper, every uncovered item has a node, even if an inactive pattern contains it.
        """
        tree = _build_prefix_tree(dataset.transactions, patterns, active_only)
        node_count = len(tree.parents)
        self._vocabulary = dataset.vocabulary
        self._patterns = patterns
        self._table_row_indices = dataset.table_row_indices
        n_items = len(dataset.vocabulary.labels)
        self._entry_by_itemset = {itemset: entry for entry, itemset in enumerate(patterns, n_items)}
        self._terminal_node_by_row = tree.terminal_nodes[dataset.transactions.distinct_row_indices]
        self._terminal_rows = np.argsort(self._terminal_node_by_row, kind="stable")
        self._terminal_row_indptr = _compute_indptr(self._terminal_node_by_row, node_count)
        self._entries = tree.entries
        self.parents: np.ndarray = tree.parents
        self.row_counts: np.ndarray = tree.row_counts
        """For each node, the number of rows whose path includes it."""
        self.is_active: np.ndarray = tree.is_active
        self.depths = np.zeros(node_count, np.int32)
        self.n_descendants = np.zeros(node_count, np.int64)
        self._child_nodes = 1 + np.argsort(tree.parents[1:], kind="stable")
        self._child_indptr = _compute_indptr(tree.parents[1:], node_count)
        self.n_children = np.diff(self._child_indptr)

        self._levels = []
        level = self._gather_children(np.array([ROOT_NODE]))
        while len(level):
            self._levels.append(level)
            self.depths[level] = len(self._levels)
            level = self._gather_children(level)
        for level in reversed(self._levels):
            np.add.at(self.n_descendants, self.parents[level], self.n_descendants[level] + 1)

    def _gather_children(self, nodes: np.ndarray) -> np.ndarray:
        """Return the children of all `nodes` as one array."""
        starts = self._child_indptr[nodes]
        child_counts = self._child_indptr[nodes + 1] - starts
        offsets = np.repeat(starts - (np.cumsum(child_counts) - child_counts), child_counts)
        return self._child_nodes[offsets + np.arange(len(offsets))]

    def get_children(self, node: int) -> np.ndarray:
        """Return the children of `node` in cover order: patterns, then singletons."""
        children = self._gather_children(np.array([node]))
        entries = self._entries[children]
        return children[np.lexsort((entries, entries < len(self._vocabulary.labels)))]

    def get_items(self, node: int) -> tuple[str, ...]:
        """Return the labels of the pattern or singleton of `node`; empty for the root."""
        if node == ROOT_NODE:
            return ()
        entry, n_items = int(self._entries[node]), len(self._vocabulary.labels)
        return self._vocabulary.get_labels(
            [entry] if entry < n_items else self._patterns[entry - n_items]
        )

    def get_inactive_items(self, node: int) -> tuple[str, ...]:
        """Return the items of `node` that an active ancestor covers."""
        covered_items: set[str] = set()
        ancestor = self.parents[node]
        while ancestor != ROOT_NODE:
            covered_items.update(self.get_items(ancestor) if self.is_active[ancestor] else ())
            ancestor = self.parents[ancestor]
        return tuple(item for item in self.get_items(node) if item in covered_items)

    def find_row_indices(self, nodes: Iterable[int]) -> np.ndarray:
        """Return the indices of the table rows whose path includes any of `nodes`."""
        return np.unique(self._table_row_indices[self._compute_row_mask(nodes)])

    def count_rows(self, nodes: Iterable[int]) -> int:
        """Return the total weight of the rows whose path includes any of `nodes`."""
        return int(np.count_nonzero(self._compute_row_mask(nodes)))

    def _compute_row_mask(self, nodes: Iterable[int]) -> np.ndarray:
        """Return, for each row of the data set's matrix, whether its path has any of `nodes`."""
        is_in_subtree = np.zeros(len(self.parents), bool)
        is_in_subtree[list(nodes)] = True
        for level in self._levels:
            is_in_subtree[level] |= is_in_subtree[self.parents[level]]
        return is_in_subtree[self._terminal_node_by_row]

    def get_terminal_row_indices(self, node: int) -> np.ndarray:
        """Return the table rows whose path ends at `node`. A row of weight 2 is listed twice."""
        start, end = self._terminal_row_indptr[node], self._terminal_row_indptr[node + 1]
        return self._table_row_indices[self._terminal_rows[start:end]]

    def get_path(self, node: int) -> list[list[str]]:
        """Return the labels of each node from the root to `node`; valid in other trees too."""
        path = []
        while node != ROOT_NODE:
            path.append(list(self.get_items(node)))
            node = self.parents[node]
        return path[::-1]

    def find_node(self, path: Iterable[Sequence[str]]) -> int | None:
        """Return the node at `path`, or None if there is none; the inverse of `get_path`."""
        node = ROOT_NODE
        for labels in path:
            itemset, unknown_labels = self._vocabulary.resolve_names(labels)
            if unknown_labels:
                return None
            entry = itemset[0] if len(itemset) == 1 else self._entry_by_itemset.get(itemset, -1)
            children = self._gather_children(np.array([node]))
            matches = children[self._entries[children] == entry]
            if len(matches) == 0:
                return None
            node = int(matches[0])
        return node
