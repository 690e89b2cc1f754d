"""The enumeration tree of Algorithm 4, expanded on demand, one level of a branch at a time.

A child extends its parent by an item that is more frequent than the last one added, so a branch
keeps its rarest item, the root. Among itemsets with the same tidset, h is highest for the largest
(closed) one or a smallest one (a generator), so the tree can be restricted to either kind.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...bitset import count_trailing_zeros
from ...jit.decorators import force_inline, int64, jitable, kernel
from ...matching import Itemset, pack_itemsets
from ...projection import Projection, get_tidset_slice
from ...transactions import Transactions, build_boolean_csr
from ..coroutines import MAX_OPERATIONS_PER_CALL, Coroutine
from .tidsets import (
    NO_ROOT,
    ProjectionSource,
    SparseTidset,
    allocate_projection,
    allocate_sparse_tidset,
    count_extension_support,
    create_projection_source,
    intersect_tidsets,
    update_projection,
)

CLOSED_ITEMSETS, GENERATOR_ITEMSETS, ALL_ITEMSETS = range(3)
"""The kinds of itemsets that a tree can generate."""

BATCH_NODE_CAPACITY, BATCH_ITEM_CAPACITY = 2**14, 2**18
"""The size of the output buffer of one kernel call. A larger one saves calls, and costs memory."""

OPERATIONS_PER_ITEM = 4
"""The assumed fixed cost of testing one item, which counts toward the operation budgets."""


class ItemsetNodes(NamedTuple):
    """Tree nodes in CSR form: node `n` is the sorted itemset `indices[indptr[n]:indptr[n + 1]]`."""

    indptr: np.ndarray
    indices: np.ndarray
    supports: np.ndarray
    extension_bounds: np.ndarray
    """For each node, the exclusive upper bound on the item that a child adds; 0 for a leaf."""


def get_itemset_lengths(nodes: ItemsetNodes) -> np.ndarray:
    return nodes.indptr[1:] - nodes.indptr[:-1]


def get_root_items(nodes: ItemsetNodes) -> np.ndarray:
    """Return the rarest item, which is the last, of each of `nodes`."""
    return nodes.indices[nodes.indptr[1:] - 1]


def select_nodes(nodes: ItemsetNodes, node_indices: np.ndarray) -> ItemsetNodes:
    """Return a copy of the `nodes` at `node_indices`."""
    lengths = nodes.indptr[node_indices + 1] - nodes.indptr[node_indices]
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    entries = np.repeat(nodes.indptr[node_indices] - indptr[:-1], lengths) + np.arange(indptr[-1])
    return ItemsetNodes(
        indptr,
        nodes.indices[entries],
        nodes.supports[node_indices],
        nodes.extension_bounds[node_indices],
    )


def concatenate_nodes(batches: Sequence[ItemsetNodes]) -> ItemsetNodes:
    """Return the nodes of all `batches`, in order. `batches` may be empty."""
    empty = np.empty(0, np.int64)
    return ItemsetNodes(
        np.cumsum(np.concatenate([[0], *map(get_itemset_lengths, batches)])),
        np.concatenate([empty.astype(np.int32), *(batch.indices for batch in batches)]),
        np.concatenate([empty, *(batch.supports for batch in batches)]),
        np.concatenate([empty, *(batch.extension_bounds for batch in batches)]),
    )


def allocate_nodes(node_capacity: int, item_capacity: int) -> ItemsetNodes:
    """Return an output buffer for `node_capacity` leaves with `item_capacity` items in total."""
    return ItemsetNodes(
        np.zeros(node_capacity + 1, np.int64),
        np.empty(item_capacity, np.int32),
        np.zeros(node_capacity, np.int64),
        np.zeros(node_capacity, np.int64),
    )


def create_leaf_nodes(itemsets: Sequence[Itemset], supports: Sequence[int]) -> ItemsetNodes:
    """Return `itemsets` and their `supports` as nodes that have no children."""
    return ItemsetNodes(
        *pack_itemsets(itemsets), np.array(supports, np.int64), np.zeros(len(itemsets), np.int64)
    )


def add_items_to_nodes(nodes: ItemsetNodes, items: Itemset, n_items: int) -> ItemsetNodes:
    """Return `nodes` with `items` added to every itemset. The data has `n_items` items."""
    if not items:
        return nodes
    indptr = np.arange(len(nodes.indptr)) * len(items)
    repeated_items = np.tile(np.array(items, np.int32), len(indptr) - 1)
    added_matrix = build_boolean_csr(indptr, repeated_items, n_items)
    union = build_boolean_csr(nodes.indptr, nodes.indices, n_items) + added_matrix
    return nodes._replace(
        indptr=union.indptr.astype(np.int64), indices=union.indices.astype(np.int32)
    )


class EnumerationTree:
    """Enumerates and counts the itemsets of the items in `is_usable`, in the rows of `data`.

    `weights` has the multiplicity of each distinct row; 0 excludes it.

    Attributes:
        min_support: may be raised at any time. Only `reset_min_support` may lower it.
        operation_count: the operations of `generate_children` and `count_extension_supports`.
    """

    def __init__(self, data: Transactions, weights: np.ndarray, is_usable: np.ndarray) -> None:
        self.min_support = 1
        self.operation_count = 0
        self._source = create_projection_source(data, weights, is_usable)
        self._item_supports = data.supports if weights is data.weights else weights @ data.matrix
        self._projection = allocate_projection(data, self._source)
        self._tidset = allocate_sparse_tidset(self._projection)
        self._batch = allocate_nodes(BATCH_NODE_CAPACITY, BATCH_ITEM_CAPACITY + 2 * data.n_items)

    def reset_min_support(self, min_support: int) -> None:
        """Set `min_support`, and invalidate the projection, which lacks the infrequent items."""
        self.min_support = min_support
        self._source.projected_root[0] = NO_ROOT

    def get_singletons(self) -> ItemsetNodes:
        """Return the first level of the tree: the usable items that reach `min_support`."""
        items = np.flatnonzero(self._source.is_usable & (self._item_supports >= self.min_support))
        indptr = np.arange(len(items) + 1, dtype=np.int64)
        return ItemsetNodes(indptr, items.astype(np.int32), self._item_supports[items], items)

    def generate_children(self, parents: ItemsetNodes, kind: int) -> Iterator[ItemsetNodes]:
        """Yield batches of the frequent children of `parents` that are of the given `kind`.

        Parents with the same root should be adjacent, so that they share a projection.
        """
        cursor = np.array([0, -1], np.int64)
        batch = self._batch
        while cursor[0] < len(parents.supports):
            n_nodes, operation_count = _expand_nodes(
                self._source,
                self._projection,
                self._tidset,
                parents,
                kind,
                self.min_support,
                cursor,
                batch,
            )
            self.operation_count += operation_count
            yield ItemsetNodes(
                batch.indptr[: n_nodes + 1].copy(),
                batch.indices[: batch.indptr[n_nodes]].copy(),
                batch.supports[:n_nodes].copy(),
                batch.extension_bounds[:n_nodes].copy(),
            )

    def count_extension_supports(self, itemset: Itemset) -> tuple[np.ndarray, np.ndarray]:
        """Return the items in the projection for `itemset`, and its support with each one added."""
        supports = np.zeros(len(self._item_supports), np.int64)
        self.operation_count += _count_extension_supports(
            self._source, self._projection, self._tidset, np.array(itemset, np.int32), supports
        )
        n_columns = self._projection.dimensions["n_columns"]
        return self._projection.column_items[:n_columns].copy(), supports[:n_columns]

    def count_supports(self, indptr: np.ndarray, items: np.ndarray) -> Coroutine[ItemsetNodes]:
        """Return the itemsets in the CSR arrays `indptr` and `items` as leaves with supports."""
        supports, extension_bounds = np.zeros((2, len(indptr) - 1), np.int64)
        nodes = ItemsetNodes(indptr, items, supports, extension_bounds)
        order = np.argsort(get_root_items(nodes), kind="stable")
        processed_count = 0
        while processed_count < len(order):
            processed_count += _count_supports(
                self._source, self._projection, self._tidset, nodes, order[processed_count:], 1
            )
            yield
        return nodes


@force_inline
def _get_root_item(itemset: np.ndarray) -> int:
    return itemset[-1] + 0  # converts to int64, so that callees are compiled only once


@kernel
def _count_supports(
    source: ProjectionSource,
    projection: Projection,
    tidset: SparseTidset,
    nodes: ItemsetNodes,
    node_indices: np.ndarray,
    min_support: int,
) -> int:
    """Write `nodes.supports` for a prefix of `node_indices`, and return the length of the prefix.

    A support below `min_support` may be left at 0.
    """
    operation_count = 0
    for position in range(len(node_indices)):
        if operation_count > MAX_OPERATIONS_PER_CALL:
            return position
        node = node_indices[position]
        itemset = nodes.indices[nodes.indptr[node] : nodes.indptr[node + 1]]
        operation_count += update_projection(
            source, _get_root_item(itemset), min_support, projection
        )
        word_count = intersect_tidsets(projection, itemset, tidset)
        if word_count:
            nodes.supports[node] = count_extension_support(
                projection, tidset, word_count, itemset[0]
            )
        operation_count += len(itemset) * projection.dimensions.n_words
    return len(node_indices)


@kernel
def _count_extension_supports(
    source: ProjectionSource,
    projection: Projection,
    tidset: SparseTidset,
    itemset: np.ndarray,
    supports: np.ndarray,
) -> int:
    """Write the support of `itemset` with each projected item to `supports`, by column.

    Returns the operation count.
    """
    operation_count = update_projection(source, _get_root_item(itemset), int64(1), projection)
    word_count = intersect_tidsets(projection, itemset, tidset)
    for column in range(projection.dimensions.n_columns):
        supports[column] = count_extension_support(
            projection, tidset, word_count, projection.column_items[column]
        )
    return operation_count + (word_count + OPERATIONS_PER_ITEM) * projection.dimensions.n_columns


@jitable
def _write_closure(
    source: ProjectionSource,
    projection: Projection,
    tidset: SparseTidset,
    word_count: int,
    itemset: np.ndarray,
    added_item: int,
    closure: np.ndarray,
) -> tuple[int, int]:
    """Write the closure of `itemset` with `added_item` to `closure`, in ascending order.

    `tidset` is that of `itemset`, and has `word_count` nonzero words.

    Returns:
        The length of the closure, and the operation count. The length is 0 if the closure adds an
        item rarer than `added_item`: then it belongs to another branch (Uno's prefix-preserving
        closure extension).
    """
    added_tidset, first_index = projection.tidsets[get_tidset_slice(projection, added_item)], 0
    while tidset.words[first_index] & added_tidset[tidset.word_indices[first_index]] == 0:
        first_index += 1
    word = tidset.word_indices[first_index]
    bit = 64 * word + count_trailing_zeros(tidset.words[first_index] & added_tidset[word])
    # The closure is a subset of every supporting row, so only the items of the first are tested.
    row = projection.row_slices[projection.bit_to_row_slice[bit]].row
    length, itemset_position, operation_count = 0, len(itemset) - 1, first_index
    for entry in range(source.indptr[row + 1] - 1, source.indptr[row] - 1, -1):
        item = source.indices[entry]
        operation_count += OPERATIONS_PER_ITEM
        if itemset_position >= 0 and item == itemset[itemset_position]:
            itemset_position -= 1
        elif item != added_item:
            if projection.item_to_column[item] < 0:
                continue
            item_tidset, index = projection.tidsets[get_tidset_slice(projection, item)], first_index
            while index < word_count:
                word = tidset.word_indices[index]
                if tidset.words[index] & added_tidset[word] & ~item_tidset[word]:
                    break
                index += 1
            operation_count += index - first_index
            if index < word_count:
                continue
            if item > added_item:
                return 0, operation_count
        closure[length] = item
        length += 1
    for index in range(length // 2):
        closure[index], closure[length - 1 - index] = closure[length - 1 - index], closure[index]
    return length, operation_count


@force_inline
def _is_generator_extension(
    projection: Projection, tidset: SparseTidset, itemset: np.ndarray, added_item: int
) -> bool:
    """Return whether removing any item of `itemset` raises the support of it with `added_item`."""
    added_tidset = projection.tidsets[get_tidset_slice(projection, added_item)]
    for item in itemset:
        item_tidset, word = projection.tidsets[get_tidset_slice(projection, item)], 0
        while (
            word < len(added_tidset)
            and tidset.one_missing_tidset[word] & added_tidset[word] & ~item_tidset[word] == 0
        ):
            word += 1
        if word == len(added_tidset):
            return False
    return True


@force_inline
def _append_node(
    batch: ItemsetNodes, n_nodes: int, length: int, support: int, extension_bound: int
) -> int:
    """Append a node whose `length` items are already in `batch`, and return the new node count."""
    batch.indptr[n_nodes + 1] = batch.indptr[n_nodes] + length
    batch.supports[n_nodes], batch.extension_bounds[n_nodes] = support, extension_bound
    return n_nodes + 1


@kernel
def _expand_nodes(
    source: ProjectionSource,
    projection: Projection,
    tidset: SparseTidset,
    parents: ItemsetNodes,
    kind: int,
    min_support: int,
    cursor: np.ndarray,
    batch: ItemsetNodes,
) -> tuple[int, int]:
    """Write children of `parents` to `batch`, and return their number and the operation count.

    Stops when `batch` is full or at `MAX_OPERATIONS_PER_CALL`. `cursor` stores the parent and the
    projection column at which to resume. At column -1, a root of the tree of closed itemsets is
    replaced by its closure, if that is larger.
    """
    n_nodes = operation_count = 0
    for parent in range(cursor[0], len(parents.supports)):
        first_column, cursor[1] = cursor[1], -1
        itemset = parents.indices[parents.indptr[parent] : parents.indptr[parent + 1]]
        support, extension_bound = parents.supports[parent], parents.extension_bounds[parent]
        if support < min_support or extension_bound == 0:
            continue
        operation_count += update_projection(
            source, _get_root_item(itemset), min_support, projection
        )
        word_count = intersect_tidsets(projection, itemset, tidset)
        operation_count += (
            len(itemset) * projection.dimensions.n_words + projection.dimensions.n_columns
        )
        for column in range(first_column, projection.dimensions.n_columns):
            child = batch.indices[batch.indptr[n_nodes] :]
            is_batch_full = n_nodes == len(batch.supports) or len(child) < len(source.is_usable)
            if is_batch_full or (
                operation_count > MAX_OPERATIONS_PER_CALL and column > first_column
            ):
                cursor[0], cursor[1] = parent, column
                return n_nodes, operation_count
            if column < 0:
                if kind == CLOSED_ITEMSETS and len(itemset) == 1:
                    root = _get_root_item(itemset)
                    length, closure_cost = _write_closure(
                        source, projection, tidset, word_count, itemset, root, child
                    )
                    operation_count += closure_cost
                    if length > 1:
                        n_nodes = _append_node(batch, n_nodes, length, support, extension_bound)
                    if length != 1:
                        break
                continue
            added_item = projection.column_items[column]
            if added_item >= extension_bound:
                continue
            child_support = count_extension_support(projection, tidset, word_count, added_item)
            operation_count += word_count + OPERATIONS_PER_ITEM
            if child_support < min_support or (child_support == support and kind != ALL_ITEMSETS):
                continue
            if kind == CLOSED_ITEMSETS:
                length, closure_cost = _write_closure(
                    source, projection, tidset, word_count, itemset, added_item, child
                )
                operation_count += closure_cost
            elif kind == ALL_ITEMSETS or _is_generator_extension(
                projection, tidset, itemset, added_item
            ):
                length, child[0] = len(itemset) + 1, added_item
                for index in range(len(itemset)):
                    child[index + 1] = itemset[index]
            else:
                length = 0
                operation_count += projection.dimensions.n_words
            if length:
                n_nodes = _append_node(batch, n_nodes, length, child_support, added_item)
        if operation_count > MAX_OPERATIONS_PER_CALL:
            cursor[0] = parent + 1
            return n_nodes, operation_count
    cursor[0] = len(parents.supports)
    return n_nodes, operation_count
