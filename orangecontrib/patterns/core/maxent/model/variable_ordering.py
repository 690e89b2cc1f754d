"""Variable ordering for the decision diagram: partition items into classes, and order the classes.

An item class is the items that belong to exactly the same itemsets. An itemset is open between its
first and its last class. Open itemsets that have had the same classes so far form a frontier class:
a partial row satisfies all of them or none. Each frontier class can double the width of a layer.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...bitset import count_words
from ...jit.decorators import force_inline, kernel
from ...matching import Itemset
from .exclusive_groups import ExclusiveItemGroups

MAX_ORDERING_ATTEMPTS = 8
"""Start classes of the greedy ordering. More take longer, and may give a smaller diagram."""

MAX_UNORDERED_CLASS_COUNT = 3
"""Up to this many classes keep their order, since any order gives a small diagram."""

OPENING_PENALTY = 0.3
"""The greedy cost of opening an itemset, relative to that of adding a frontier class."""

NODE_COST_RATIO = 20
"""The assumed cost of a diagram node, relative to one evaluation of the greedy cost."""


class DiagramLayers(NamedTuple):
    """The layers of a decision diagram, in order. Each field has one entry per layer."""

    item_classes: list[list[int]]
    itemset_masks: np.ndarray
    """Layers by words: the bitset of the class's itemsets, padded to the width of a node state."""
    column_bits: np.ndarray
    """The state bit that tracks the layer's column, or -1."""
    is_last_in_column: np.ndarray
    is_required: np.ndarray
    """Whether a row that has no earlier value of the column must have this one."""


def build_layers(
    itemsets: Sequence[Itemset],
    columns: ExclusiveItemGroups | None,
    tracks_item_count: bool,
    max_layer_count: int,
    item_order: Sequence[int],
) -> DiagramLayers | None:
    """Return the ordered layers for `itemsets`, or None if there are over `max_layer_count`.

    Items of the same one of `columns` get one layer each, and those layers are adjacent. With
    `tracks_item_count`, every item gets a layer. A non-empty `item_order` fixes the order.
    """
    mask_by_item: dict[int, int] = {}
    for index, itemset in enumerate(itemsets):
        for item in itemset:
            mask_by_item[item] = mask_by_item.get(item, 0) | 1 << index

    # The units to order: an item class has its mask as the key, and a column has ~column.
    items_by_key: dict[int, list[int]] = {}
    for item in item_order or sorted(mask_by_item):
        has_sibling = columns is not None and any(
            sibling in mask_by_item for sibling in columns.get_sibling_items(item)
        )
        key = ~int(columns.column_by_item[item]) if columns and has_sibling else mask_by_item[item]
        if tracks_item_count and item_order:
            key = item + 1
        items_by_key.setdefault(key, []).append(item)
    n_layers = sum(
        len(items) if tracks_item_count or key < 0 else 1 for key, items in items_by_key.items()
    )
    if n_layers > max_layer_count:
        return None
    n_bytes = 8 * (count_words(len(itemsets) + 1) + tracks_item_count)

    def pack_masks(masks: Iterable[int]) -> np.ndarray:
        words = np.frombuffer(b"".join(mask.to_bytes(n_bytes, "little") for mask in masks), "<i8")
        return words.astype(np.int64).reshape(-1, n_bytes // 8)

    keys = list(items_by_key)
    if not item_order:
        unit_masks = pack_masks(
            key if key > 0 else sum(mask_by_item[item] for item in items_by_key[key])
            for key in keys
        )
        keys = [keys[index] for index in order_item_classes(unit_masks, len(itemsets)).tolist()]

    item_classes: list[list[int]] = []
    column_rules: list[tuple[int, bool, bool]] = []
    for key in keys:
        items = items_by_key[key]
        new_classes = [[item] for item in items] if tracks_item_count or key < 0 else [items]
        item_classes += new_classes
        column_bit = len(itemsets) if key < 0 else -1
        column_rules += [(column_bit, False, False)] * len(new_classes)
        if columns and key < 0:
            column_rules[-1] = column_bit, True, columns.count_rows_without(~key, items) == 0
    itemset_masks = pack_masks(mask_by_item[item_class[0]] for item_class in item_classes)
    column_bits, is_last_in_column, is_required = np.array(column_rules).T.copy()
    return DiagramLayers(item_classes, itemset_masks, column_bits, is_last_in_column, is_required)


class _OrderingState(NamedTuple):
    """The state of a partial greedy ordering. Frontier class 0 is the itemsets not yet opened."""

    indptr: np.ndarray
    """Item class `c` belongs to the itemsets `itemset_indices[indptr[c]:indptr[c + 1]]`."""
    itemset_indices: np.ndarray
    item_class_counts: np.ndarray
    """For each itemset, the number of its item classes."""
    remaining_class_counts: np.ndarray
    """For each itemset, the number of its item classes that are not in the order yet."""
    frontier_class_by_itemset: np.ndarray
    frontier_class_sizes: np.ndarray
    scratch_counts: np.ndarray
    """Scratch space for each frontier class; zero between uses."""
    scratch_labels: np.ndarray
    """Scratch space for each frontier class; zero between uses."""


def order_item_classes(itemset_masks: np.ndarray, n_itemsets: int) -> np.ndarray:
    """Return a permutation of the item classes that keeps the number of frontier classes low.

    `itemset_masks` has a row for each item class: a bitset over the `n_itemsets` itemsets.
    """
    n_classes = len(itemset_masks)
    if n_classes <= MAX_UNORDERED_CLASS_COUNT:
        return np.arange(n_classes)
    bits = np.unpackbits(itemset_masks.astype("<i8").view(np.uint8), axis=1, bitorder="little")
    class_indices, itemset_indices = np.divmod(np.flatnonzero(bits), bits.shape[1])
    max_frontier_class_count = len(itemset_indices) + 1
    state = _OrderingState(
        indptr=class_indices.searchsorted(np.arange(n_classes + 1)),
        itemset_indices=itemset_indices,
        item_class_counts=np.bincount(itemset_indices),
        remaining_class_counts=np.zeros(n_itemsets, np.int64),
        frontier_class_by_itemset=np.zeros(n_itemsets, np.int64),
        frontier_class_sizes=np.zeros(max_frontier_class_count, np.int64),
        scratch_counts=np.zeros(max_frontier_class_count, np.int64),
        scratch_labels=np.zeros(max_frontier_class_count, np.int64),
    )
    best_order, scratch_order = np.empty((2, n_classes), np.int64)
    _find_best_order(state, best_order, scratch_order)
    return best_order


@force_inline
def _compute_append_cost(state: _OrderingState, item_class: int) -> float:
    """Return the greedy cost of appending `item_class` to the order.

    It is the change in the number of frontier classes, adjusted to favor a class that opens few
    itemsets and brings many near completion.
    """
    itemset_indices = state.itemset_indices[state.indptr[item_class] : state.indptr[item_class + 1]]
    cost = 0.0
    for index in itemset_indices:
        frontier_class = state.frontier_class_by_itemset[index]
        state.scratch_counts[frontier_class] += 1
        state.scratch_labels[frontier_class] |= state.remaining_class_counts[index] > 1
        cost += OPENING_PENALTY * (frontier_class == 0) - 1 / state.remaining_class_counts[index]
    for index in itemset_indices:
        frontier_class = state.frontier_class_by_itemset[index]
        cost += state.scratch_labels[frontier_class] - (
            state.scratch_counts[frontier_class] == state.frontier_class_sizes[frontier_class]
        )
        state.scratch_counts[frontier_class] = state.scratch_labels[frontier_class] = 0
    return cost


@force_inline
def _build_greedy_order(state: _OrderingState, first_class: int, order: np.ndarray) -> float:
    """Fill `order` with `first_class`, followed at each step by the class of the lowest cost.

    Returns an upper bound on the node count of the diagram with that order.
    """
    for item_class in range(len(order)):
        order[item_class] = item_class
    for index in range(len(state.remaining_class_counts)):
        state.remaining_class_counts[index] = state.item_class_counts[index]
        state.frontier_class_by_itemset[index] = 0
    # The extra member keeps frontier class 0 from becoming empty.
    state.frontier_class_sizes[0] = len(state.remaining_class_counts) + 1
    last_label, frontier_width, max_node_count = 0, 0, 0.0
    for layer in range(len(order)):
        best_position, min_cost = first_class, np.inf
        for position in range(layer, len(order) if layer else 0):
            cost = _compute_append_cost(state, order[position])
            if cost < min_cost:
                best_position, min_cost = position, cost
        order[layer], order[best_position] = order[best_position], order[layer]
        itemset_indices = state.itemset_indices[
            state.indptr[order[layer]] : state.indptr[order[layer] + 1]
        ]
        first_new_label = last_label + 1
        for index in itemset_indices:
            frontier_class = state.frontier_class_by_itemset[index]
            state.remaining_class_counts[index] -= 1
            state.frontier_class_sizes[frontier_class] -= 1
            frontier_width -= state.frontier_class_sizes[frontier_class] == 0
            if state.remaining_class_counts[index]:
                if state.scratch_labels[frontier_class] == 0:
                    last_label, frontier_width = last_label + 1, frontier_width + 1
                    state.scratch_labels[frontier_class] = last_label
                    state.scratch_counts[last_label] = frontier_class
                    state.frontier_class_sizes[last_label] = 0
                state.frontier_class_by_itemset[index] = state.scratch_labels[frontier_class]
                state.frontier_class_sizes[state.scratch_labels[frontier_class]] += 1
        # For a new frontier class, `scratch_counts` stores the class that it was split from.
        for frontier_class in range(first_new_label, last_label + 1):
            state.scratch_labels[state.scratch_counts[frontier_class]] = 0
            state.scratch_counts[frontier_class] = 0
        max_node_count += 2.0**frontier_width
    return max_node_count


@kernel
def _find_best_order(state: _OrderingState, best_order: np.ndarray, order: np.ndarray) -> None:
    """Write the best greedy order from several start classes to `best_order`; `order` is scratch.

    Stops early when the attempts have cost more than the diagram that they could shrink.
    """
    n_classes, min_node_count = len(best_order), np.inf
    for attempt in range(MAX_ORDERING_ATTEMPTS):
        node_count = _build_greedy_order(state, attempt * n_classes // MAX_ORDERING_ATTEMPTS, order)
        if node_count < min_node_count:
            min_node_count = node_count
            for layer in range(n_classes):
                best_order[layer] = order[layer]
        if NODE_COST_RATIO * min_node_count < (attempt + 1) * n_classes**2:
            break
