"""Ranking of candidates for a large group, whose diagram approaches the node budget.

A large group keeps its layer order, so the nodes that a candidate would add can be counted without
building the diagram. Candidates that exceed the budget are skipped. The others are ranked by gain
per added node, which makes the best use of the remaining budget.
"""

from typing import Any

import numpy as np

from ...bitset import count_trailing_zeros
from ...jit.decorators import kernel
from ..model.base import ItemsetGroup
from ..model.decision_diagram import DecisionDiagram
from ..model.inference import DiagramItemIndex
from .enumeration import ItemsetNodes

LARGE_GROUP_NODE_COUNT = 5_000
"""A group with more nodes is large. A lower value speeds up steps, but makes them less thorough."""

BASE_NODE_COST = 250
"""A fixed cost in nodes for every pattern, so that those that add few nodes are ranked by gain."""


def compute_gain_per_node(gain: Any, added_node_count: Any) -> Any:
    """Return `gain` discounted for `added_node_count`; with no added nodes, it is unchanged."""
    return gain * BASE_NODE_COST / (BASE_NODE_COST + added_node_count)


def estimate_added_node_counts(
    group: ItemsetGroup, candidates: ItemsetNodes, n_items: int
) -> np.ndarray:
    """Estimate the number of nodes that each of `candidates` adds to the diagram of `group`."""
    diagram = group.inference_state[0]
    node_masks = np.empty((2, len(diagram.states)), np.int64)
    layer_masks = np.empty((3, len(diagram.itemset_masks)), np.int64)
    added_counts = np.zeros(len(candidates.supports), np.int64)
    item_index = group.get_item_index(n_items)
    _count_split_nodes(diagram, item_index, candidates, node_masks, layer_masks, added_counts)
    return added_counts


@kernel
def _count_split_nodes(
    diagram: DecisionDiagram,
    item_index: DiagramItemIndex,
    candidates: ItemsetNodes,
    node_masks: np.ndarray,
    layer_masks: np.ndarray,
    added_counts: np.ndarray,
) -> None:
    """Write the number of nodes of `diagram` that each of `candidates` splits to `added_counts`.

    An open candidate splits a node if it is still satisfiable on one path to the node, and violated
    on another. A candidate that overlaps the diagram counts one extra node. Candidates are
    processed 64 at a time, with one bit each in the scratch arrays `node_masks` and `layer_masks`.
    """
    is_satisfiable, is_violated = node_masks[0], node_masks[1]
    has_class_item, has_whole_class, is_open = layer_masks[0], layer_masks[1], layer_masks[2]
    for start in range(0, len(added_counts), 64):
        is_satisfiable[:], is_violated[:] = 0, 0
        has_class_item[:], has_whole_class[:], is_open[:] = 0, 0, 0
        for lane in range(min(64, len(added_counts) - start)):
            last_layer = -1
            for item in candidates.indices[
                candidates.indptr[start + lane] : candidates.indptr[start + lane + 1]
            ]:
                if item_index.index_by_item[item] >= 0:
                    layer = item_index.layer_indices[
                        item_index.index_ranges[item_index.index_by_item[item], 0]
                    ]
                    has_class_item[layer] |= 1 << lane
                    last_layer = max(last_layer, layer)
                    if diagram.item_indptr[layer + 1] - diagram.item_indptr[layer] == 1:
                        has_whole_class[layer] |= 1 << lane
            added_counts[start + lane] = last_layer >= 0
            for layer in range(last_layer + 1):
                is_open[layer] |= 1 << lane
        is_satisfiable[0] = -1
        for layer in range(len(has_class_item)):
            for node in range(diagram.node_indptr[layer], diagram.node_indptr[layer + 1]):
                split_mask = is_satisfiable[node] & is_violated[node] & is_open[layer]
                while split_mask:
                    added_counts[start + count_trailing_zeros(split_mask)] += 1
                    split_mask &= split_mask - 1
                low_child, high_child = diagram.children[node, 0], diagram.children[node, 1]
                is_satisfiable[low_child] |= is_satisfiable[node] & ~has_whole_class[layer]
                is_violated[low_child] |= (
                    is_violated[node] | is_satisfiable[node] & has_class_item[layer]
                )
                is_satisfiable[high_child] |= is_satisfiable[node]
                is_violated[high_child] |= is_violated[node]
