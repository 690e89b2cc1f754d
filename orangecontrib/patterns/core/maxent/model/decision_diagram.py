"""The transaction blocks of a group of itemsets (Section 4.4), as a layered decision diagram.

Each layer tests one item class. A row takes a node's high edge (1) if it contains all the items of
the class, and the low edge (0) otherwise. A node's state is the set of itemsets that are undecided
and can still be satisfied. All the rows along a path contain the same itemsets, so sums over blocks
become sums over paths, with no subtraction.

The null models extend the state. Several values of one column get a layer each, and a bit is set
while the column has no value. With row margins, every item gets a layer and the last word of the
state counts the items present, so there is one terminal node for each count.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...bitset import has_bit, set_bit
from ...jit.decorators import force_inline, kernel
from ...matching import Itemset
from .exclusive_groups import ExclusiveItemGroups
from .variable_ordering import build_layers

MAX_FEATURE_COUNT = 600
"""The limit on a group's layers plus itemsets: a Newton step solves a dense system of this size."""

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
"""An odd 64-bit constant for multiplicative hashing."""

_HASH_SLOTS_PER_NODE = 4
"""A node has at most two children, so the hash table of the next layer is at most half full."""


class DecisionDiagram(NamedTuple):
    """A layered binary decision diagram. Nodes are numbered layer by layer; the root is node 0."""

    items: np.ndarray
    """Layer `l` tests `items[item_indptr[l]:item_indptr[l + 1]]`."""
    item_indptr: np.ndarray
    itemset_masks: np.ndarray
    """Layers by words: the bitset of the itemsets that contain the layer's item class."""
    completed_itemsets: np.ndarray
    """Layer `l` completes `completed_itemsets[completed_indptr[l]:completed_indptr[l + 1]]`."""
    completed_indptr: np.ndarray
    node_indptr: np.ndarray
    """The first node of each layer, then the first terminal node, then the node count."""
    states: np.ndarray
    """Nodes by words."""
    children: np.ndarray
    """Nodes by 2: the targets of the low and the high edge."""
    forbidden_edges: np.ndarray
    """For each node, the edge that the layer's column constraint excludes, or -1."""


class _TransitionRules(NamedTuple):
    """How each layer changes a node state. The column fields are those of `DiagramLayers`."""

    completed_masks: np.ndarray
    """Layers by words: the itemsets that a layer completes. An extra row receives their union."""
    column_bits: np.ndarray
    is_last_in_column: np.ndarray
    is_required: np.ndarray
    tracks_item_count: bool


def compute_max_layer_width(diagram: DecisionDiagram) -> int:
    """Return the largest number of nodes in any layer of `diagram`."""
    return int((diagram.node_indptr[1:] - diagram.node_indptr[:-1]).max())


def get_terminal_item_counts(diagram: DecisionDiagram) -> np.ndarray:
    """Return the item count of each terminal node. `diagram` must track the item count."""
    return diagram.states[diagram.node_indptr[-2] :, -1]


def build_diagram(
    itemsets: Sequence[Itemset],
    max_nodes: int,
    columns: ExclusiveItemGroups | None = None,
    tracks_item_count: bool = False,
    item_order: Sequence[int] = (),
) -> DecisionDiagram | None:
    """Return the diagram of `itemsets`, or None if it exceeds `max_nodes` or `MAX_FEATURE_COUNT`.

    Args:
        columns: the items that exclude each other.
        tracks_item_count: whether node states include the number of items present.
        item_order: the order of the layers; if empty, a greedy heuristic chooses it.
    """
    layers = build_layers(
        itemsets, columns, tracks_item_count, MAX_FEATURE_COUNT - len(itemsets), item_order
    )
    if layers is None:
        return None
    n_layers, n_words = layers.itemset_masks.shape
    max_width = (1 << min(n_layers, len(itemsets) + 1)) * (n_layers + 1 if tracks_item_count else 1)
    capacity = min(max_nodes, 1 + n_layers * max_width)
    diagram = DecisionDiagram(
        items=np.array([item for items in layers.item_classes for item in items], np.int64),
        item_indptr=np.array([0, *accumulate(map(len, layers.item_classes))], np.int64),
        itemset_masks=layers.itemset_masks,
        completed_itemsets=np.empty(len(itemsets), np.int64),
        completed_indptr=np.empty(n_layers + 1, np.int64),
        node_indptr=np.empty(n_layers + 2, np.int64),
        states=np.empty((capacity + 2, n_words), np.int64),
        children=np.empty((capacity + 2, 2), np.int32),
        forbidden_edges=np.empty(capacity + 2, np.int8),
    )
    rules = _TransitionRules(
        np.zeros((n_layers + 1, n_words), np.int64),
        layers.column_bits,
        layers.is_last_in_column,
        layers.is_required,
        tracks_item_count,
    )
    # Rounding a table's size up to a power of 2 at most doubles it.
    hash_table = np.empty(2 * _HASH_SLOTS_PER_NODE * capacity, np.int32)
    n_nodes = _build_nodes(diagram, rules, hash_table)
    if n_nodes > capacity:
        return None
    return diagram._replace(
        states=diagram.states[:n_nodes].copy(),
        children=diagram.children[:n_nodes].copy(),
        forbidden_edges=diagram.forbidden_edges[:n_nodes].copy(),
    )


@force_inline
def _find_completed_itemsets(diagram: DecisionDiagram, completed_masks: np.ndarray) -> None:
    """Write the itemsets that each layer completes to `diagram`, and to `completed_masks`.

    The last row of `completed_masks` receives the bitset of all itemsets.
    """
    n_layers = len(diagram.itemset_masks)
    seen_mask = completed_masks[n_layers]
    end = len(diagram.completed_itemsets)
    diagram.completed_indptr[n_layers] = end
    for layer in range(n_layers - 1, -1, -1):
        for index in range(len(diagram.completed_itemsets)):
            if has_bit(diagram.itemset_masks[layer], index) and not has_bit(seen_mask, index):
                set_bit(seen_mask, index)
                set_bit(completed_masks[layer], index)
                end -= 1
                diagram.completed_itemsets[end] = index
        diagram.completed_indptr[layer] = end


@force_inline
def _find_or_insert_node(
    states: np.ndarray, new_node: int, hash_table: np.ndarray, table_bits: int
) -> int:
    """Return the node in `hash_table` with the state of `new_node`, or insert and return it.

    The table has `2**table_bits` slots, and uses linear probing.
    """
    hash_value = 0
    for word in range(states.shape[1]):
        hash_value = (hash_value ^ states[new_node, word]) * _HASH_MULTIPLIER
        hash_value = (hash_value ^ (hash_value >> 32)) * _HASH_MULTIPLIER
    slot_mask = (1 << table_bits) - 1
    slot = (hash_value >> (64 - table_bits)) & slot_mask
    while hash_table[slot] >= 0:
        difference = 0
        for word in range(states.shape[1]):
            difference |= states[hash_table[slot], word] ^ states[new_node, word]
        if difference == 0:
            return hash_table[slot]
        slot = (slot + 1) & slot_mask
    hash_table[slot] = new_node
    return new_node


@force_inline
def _get_forbidden_edge(state: np.ndarray, rules: _TransitionRules, layer: int) -> int:
    """Return the edge that the column of `layer` excludes at a node with `state`, or -1."""
    if rules.column_bits[layer] < 0:
        return -1
    if not has_bit(state, rules.column_bits[layer]):
        return 1
    return 0 if rules.is_required[layer] else -1


@force_inline
def _write_child_state(
    diagram: DecisionDiagram,
    rules: _TransitionRules,
    layer: int,
    node: int,
    is_high: int,
    child: int,
) -> None:
    """Set the state of `child` to that after an edge of `node`: the high one if `is_high` is 1."""
    state, column_bit = diagram.states[child], rules.column_bits[layer]
    for word in range(len(state)):
        decided_mask = (
            rules.completed_masks[layer, word] if is_high else diagram.itemset_masks[layer, word]
        )
        state[word] = diagram.states[node, word] & ~decided_mask
    state[-1] += is_high * rules.tracks_item_count
    if column_bit >= 0 and rules.is_last_in_column[layer]:  # the next column reuses the bit
        set_bit(state, column_bit)
    elif column_bit >= 0 and is_high:
        state[column_bit >> 6] &= ~(1 << (column_bit & 63))


@kernel
def _build_nodes(diagram: DecisionDiagram, rules: _TransitionRules, hash_table: np.ndarray) -> int:
    """Create the nodes of `diagram` layer by layer, merging equal states, and return their count.

    Returns as soon as the count exceeds the capacity, `len(diagram.states) - 2`.
    """
    states, node_indptr = diagram.states, diagram.node_indptr
    n_layers, n_words = diagram.itemset_masks.shape
    _find_completed_itemsets(diagram, rules.completed_masks)
    for word in range(n_words):
        states[0, word] = rules.completed_masks[n_layers, word]
    set_bit(states[0], len(diagram.completed_itemsets))
    node_indptr[0], node_indptr[1], n_nodes = 0, 1, 1
    for layer in range(n_layers):
        table_bits = 2
        while 1 << table_bits < _HASH_SLOTS_PER_NODE * (n_nodes - node_indptr[layer]):
            table_bits += 1
        for slot in range(1 << table_bits):
            hash_table[slot] = -1
        for node in range(node_indptr[layer], node_indptr[layer + 1]):
            forbidden_edge = _get_forbidden_edge(states[node], rules, layer)
            diagram.forbidden_edges[node] = forbidden_edge
            for edge in range(2):
                # A forbidden edge has probability 0, and shares the target of the other edge.
                is_high = edge if forbidden_edge < 0 else 1 - forbidden_edge
                _write_child_state(diagram, rules, layer, node, is_high, n_nodes)
                child = _find_or_insert_node(states, n_nodes, hash_table, table_bits)
                diagram.children[node, edge] = child
                n_nodes += child == n_nodes
                if n_nodes > len(states) - 2:
                    return n_nodes
        node_indptr[layer + 2] = n_nodes
    return n_nodes
