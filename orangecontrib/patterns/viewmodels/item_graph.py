"""The graph of the items that association rules connect, and its layout."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from ..significance.association_rules import Rule

# Size limits that keep the graph readable.
MAX_ITEM_COUNT = 24
MAX_EDGE_COUNT = 40

_NODE_SPACING = 26.0
"""The minimum distance between node boxes; trades compactness against visible edges."""
_EDGE_SPACING = (2 * _NODE_SPACING, 2.5 * _NODE_SPACING)
"""The horizontal and vertical space for an edge, which is added to the mean node size."""
_OVERLAP_STEP_SIZE = 0.3
"""The fraction of an overlap that a node moves per iteration; trades speed against overshoot."""
_EPSILON = 1e-9
"""Avoids a division by the zero distance of a node to itself."""

# These counts trade the quality of the layout against its computation time.
_PACKING_WIDTH_COUNT = 30
_STRESS_ITERATION_COUNT = 100
_OVERLAP_ITERATION_COUNT = 200


@dataclass(frozen=True)
class ItemGraph:
    """A directed graph with an edge from each antecedent item of a rule to its consequent."""

    items: list[str]
    """The label of each node."""
    edges: dict[tuple[int, int], list[int]]
    """For each (antecedent node, consequent node) pair, the indices of its rules."""
    n_rules: int

    @classmethod
    def from_rules(cls, rules: Sequence[Rule], rule_indices: Iterable[int]) -> Self:
        """Build the graph of the `rules` at `rule_indices`, in order, up to the size limits."""
        node_by_item: dict[str, int] = {}
        edges: dict[tuple[int, int], list[int]] = defaultdict(list)
        n_rules = 0
        for index in rule_indices:
            rule = rules[index]
            if len({*node_by_item, *rule.items}) > MAX_ITEM_COUNT or len(edges) >= MAX_EDGE_COUNT:
                break
            *antecedent, consequent = (
                node_by_item.setdefault(item, len(node_by_item)) for item in rule.items
            )
            for node in antecedent:
                edges[node, consequent].append(index)
            n_rules += 1
        return cls(list(node_by_item), dict(edges), n_rules)

    def find_rules_with_item(self, item: int) -> set[int]:
        """Return the indices of the rules with an edge at the node with index `item`."""
        return {index for edge, indices in self.edges.items() if item in edge for index in indices}

    def compute_node_positions(self, node_sizes: np.ndarray, aspect_ratio: float) -> np.ndarray:
        """Lay out each connected component, pack the components, and return the node centers.

        Args:
            node_sizes: the width and height of each node, of shape (nodes, 2).
            aspect_ratio: the width of the view divided by its height.
        """
        adjacency = np.zeros((len(node_sizes), len(node_sizes)), bool)
        adjacency[tuple(np.array(list(self.edges)).T)] = True
        component_count, component_by_node = connected_components(adjacency, directed=False)
        distances = shortest_path(adjacency, directed=False, unweighted=True)
        centers = np.zeros_like(node_sizes)
        extents = np.zeros((component_count, 2))
        for component in range(component_count):
            is_member = component_by_node == component
            sizes = node_sizes[is_member]
            positions = _compute_component_layout(distances[is_member][:, is_member], sizes)
            centers[is_member] = positions - (positions - sizes / 2).min(axis=0)
            extents[component] = (centers[is_member] + sizes / 2).max(axis=0) + _NODE_SPACING
        widths = np.linspace(extents[:, 0].max(), extents[:, 0].sum(), _PACKING_WIDTH_COUNT)
        best_origins = min(
            (_pack_boxes(extents, width) for width in widths),
            key=lambda origins: ((origins + extents).max(axis=0) / (aspect_ratio, 1)).max(),
        )
        return centers + best_origins[component_by_node]


def _compute_component_layout(distances: np.ndarray, node_sizes: np.ndarray) -> np.ndarray:
    """Return the node centers of a connected graph with shortest-path `distances`.

    Runs stress majorization from a circular layout, and then removes the overlaps between boxes
    of `node_sizes`, each along the axis on which it is smaller.
    """
    angles = 2 * np.pi * np.arange(len(distances)) / len(distances) + np.pi / 2
    positions = np.column_stack([np.cos(angles), -np.sin(angles)])
    weights = np.divide(1, distances**2, where=distances > 0, out=np.zeros_like(distances))
    weights = weights[..., None]
    for _ in range(_STRESS_ITERATION_COUNT):
        offsets = positions[:, None] - positions
        offset_lengths = np.linalg.norm(offsets, axis=2, keepdims=True) + _EPSILON
        target_offsets = distances[..., None] * offsets / offset_lengths
        targets = (weights * (positions + target_offsets)).sum(axis=1) / weights.sum(axis=1)
        positions = (positions + targets) / 2
    positions *= node_sizes.mean(axis=0) + _EDGE_SPACING

    min_offsets = (node_sizes[:, None] + node_sizes) / 2 + _NODE_SPACING
    for _ in range(_OVERLAP_ITERATION_COUNT):
        offsets = positions[:, None] - positions
        overlaps = (min_offsets - abs(offsets)).clip(0)
        is_min_axis = overlaps == overlaps.min(axis=2, keepdims=True)
        positions += _OVERLAP_STEP_SIZE * (np.sign(offsets) * overlaps * is_min_axis).sum(axis=1)
    return positions


def _pack_boxes(extents: np.ndarray, max_width: float) -> np.ndarray:
    """Return the top left corners of boxes of `extents`, by shelf packing within `max_width`."""
    origins = []
    x = y = bottom = 0.0
    for width, height in extents:
        if x and x + width > max_width:
            x, y = 0.0, bottom
        origins.append((x, y))
        x += width
        bottom = max(bottom, y + height)
    return np.array(origins)
