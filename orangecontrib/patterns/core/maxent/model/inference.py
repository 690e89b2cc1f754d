"""Inference in one group (Section 4.6): the probabilities of itemsets and of blocks."""

from math import log
from typing import NamedTuple

import numpy as np

from ...bitset import has_bit
from ...jit.decorators import force_inline, jitable, kernel
from ..coroutines import MAX_OPERATIONS_PER_CALL, Coroutine
from .decision_diagram import DecisionDiagram, compute_max_layer_width
from .exclusive_groups import ExclusiveItemGroups
from .forward_backward import MarkovChain

LANE_COUNT = 32
"""The number of queries that share one vectorized pass over the diagram."""

LOG_UNDERFLOW = -750.0
"""A finite substitute for log(0), just below the log of the smallest float."""

SORTING_NODE_THRESHOLD = 256
"""In larger diagrams, queries are sorted by layer range: a pass visits only its queries' layers."""

OPERATIONS_PER_NODE = 8
"""The assumed cost of one query for each node and item. It only sets the size of a kernel call."""

QUERY_OVERHEAD_NODES = 200
"""The assumed fixed cost of one query, in nodes. It only sets the size of a kernel call."""

CANCELLATION_THRESHOLD = 0.99
"""From this probability p on, 1 - p is too imprecise to divide by."""

# The planes of the `factors` scratch array; each is layers by lanes.
# _PRESENT: the base probability that the query's items in the layer are all present. Before the
#     backward pass, it is replaced by the probability of the query given the low edge.
# _ABSENT: the probability that one of those items is absent, given the low edge.
# _HIGH_ALLOWED: 0 if the query requires an item of the layer to be absent, otherwise 1.
# _EXCLUDED: the probability that all such items are absent, given the low edge.
# _TOTALS: its first row accumulates the probability of each query.
_PRESENT, _ABSENT, _HIGH_ALLOWED, _EXCLUDED, _TOTALS = range(5)
_PLANE_COUNT = 5


class ItemsetQueries(NamedTuple):
    """Itemsets to estimate, in CSR form: query `q` is `indices[indptr[q]:indptr[q + 1]]`."""

    indptr: np.ndarray
    indices: np.ndarray
    log_terms: np.ndarray
    """Parallel to `indices`. The terms of a query sum to its log estimate. Its first item in a
    group stores the term of the whole group, so one group can be updated without the others."""


class DiagramItemIndex(NamedTuple):
    """Maps items to the layers of one diagram.

    The entries are the diagram's items, then the other values of their columns. Such a value
    implies that the diagram's items of its column are absent.
    """

    index_by_item: np.ndarray
    """For each item, the index of its entry, or -1."""
    layer_indices: np.ndarray
    """For each of the diagram's items, its layer."""
    index_ranges: np.ndarray
    """Entries by 2: the first and last index of the diagram's items that an entry constrains."""
    log_fractions: np.ndarray
    """For each entry: 0 for an item of the diagram. For another value, the log of its frequency
    among the rows that contain none of the diagram's items of its column."""


def build_item_index(
    diagram: DecisionDiagram, columns: ExclusiveItemGroups | None, n_items: int
) -> DiagramItemIndex:
    """Index the items of `diagram` and the other values of their `columns`, among `n_items`."""
    items = diagram.items.tolist()
    index_ranges = [(index, index) for index in range(len(items))]
    fractions = [1.0] * len(items)
    if columns is not None:
        indices_by_column: dict[int, list[int]] = {}
        for index, column in enumerate(columns.column_by_item[diagram.items].tolist()):
            indices_by_column.setdefault(column, []).append(index)
        for column, indices in indices_by_column.items():
            diagram_items = items[indices[0] : indices[-1] + 1]
            column_items = columns.items_by_column.get(column, ())
            other_items = [item for item in column_items if item not in diagram_items]
            items += other_items
            index_ranges += [(indices[0], indices[-1])] * len(other_items)
            remaining_row_count = max(columns.count_rows_without(column, diagram_items), 1)
            fractions += (columns.supports[other_items] / remaining_row_count).tolist()
    index_by_item = np.full(n_items, -1, np.int32)
    index_by_item[items] = np.arange(len(items))
    layer_indices = np.repeat(np.arange(len(diagram.itemset_masks)), np.diff(diagram.item_indptr))
    return DiagramItemIndex(index_by_item, layer_indices, np.array(index_ranges), np.log(fractions))


def compute_log_terms(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    item_index: DiagramItemIndex,
    queries: ItemsetQueries,
    first_query: int = 0,
) -> Coroutine[np.ndarray]:
    """Write the terms of `diagram` to `queries.log_terms`, starting at index `first_query`.

    Returns the indices of the queries that have an item in `item_index`.
    """
    n_layers, n_nodes = len(diagram.itemset_masks), len(diagram.states)
    matches = np.empty((2, len(queries.indptr) - 1 - first_query), np.int64)
    match_count = _find_overlapping_queries(queries, first_query, item_index, matches)
    query_indices, sort_keys = matches[:, :match_count]
    if n_nodes > SORTING_NODE_THRESHOLD:
        query_indices = query_indices[np.argsort(sort_keys, kind="stable")]
    factors = np.empty((_PLANE_COUNT, n_layers, LANE_COUNT))
    backward_values = np.empty((2, compute_max_layer_width(diagram), LANE_COUNT))
    query_cost = OPERATIONS_PER_NODE * (
        n_nodes + len(item_index.layer_indices) + QUERY_OVERHEAD_NODES
    )
    chunk_size = LANE_COUNT * max(1, MAX_OPERATIONS_PER_CALL // query_cost)
    for start in range(0, len(query_indices), chunk_size):
        chunk = query_indices[start : start + chunk_size]
        _evaluate_queries(diagram, chain, queries, chunk, item_index, factors, backward_values)
        yield
    return query_indices


@kernel
def _find_overlapping_queries(
    queries: ItemsetQueries, first_query: int, item_index: DiagramItemIndex, matches: np.ndarray
) -> int:
    """Find the queries from `first_query` on with an item in `item_index`; return their count.

    `matches[0]` receives their indices. `matches[1]` receives keys that sort similar layer ranges
    together: by the first layer in steps of 4, then by the last layer.
    """
    match_count = 0
    for query in range(first_query, len(queries.indptr) - 1):
        first_layer, last_layer = len(item_index.layer_indices), -1
        for item in queries.indices[queries.indptr[query] : queries.indptr[query + 1]]:
            if item_index.index_by_item[item] >= 0:
                layer = item_index.layer_indices[
                    item_index.index_ranges[item_index.index_by_item[item], 0]
                ]
                first_layer, last_layer = min(first_layer, layer), max(last_layer, layer)
        if last_layer >= 0:
            matches[0, match_count] = query
            matches[1, match_count] = (first_layer >> 2 << 16) + last_layer
            match_count += 1
    return match_count


@force_inline
def _condition_on_low_edge(all_present: float, subset_present: float, any_absent: float) -> float:
    """Return the probability that a subset of an item class is present, given the low edge.

    There are two formulas; each is precise where the other suffers from cancellation.

    Args:
        all_present: the base probability of the whole class.
        subset_present: the base probability of the subset.
        any_absent: the probability that an item of the subset is absent, given the low edge.
    """
    return max(
        0.0,
        (subset_present - all_present) / (1 - all_present)
        if all_present < CANCELLATION_THRESHOLD
        else 1 - any_absent,
    )


@jitable
def _run_backward_pass(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    factors: np.ndarray,
    first_layer: int,
    last_layer: int,
    backward_values: np.ndarray,
) -> None:
    """Compute the probability of each lane's query, given each node of `first_layer`.

    The pass starts at `last_layer`. `backward_values[layer & 1]` stores a layer, nodes by lanes.
    """
    node_indptr, n_lanes = diagram.node_indptr, backward_values.shape[2]
    child_values = backward_values[(last_layer + 1) & 1]
    for node in range(node_indptr[last_layer + 2] - node_indptr[last_layer + 1]):
        for lane in range(n_lanes):
            child_values[node, lane] = 1.0
    for layer in range(last_layer, first_layer - 1, -1):
        layer_values, child_values = backward_values[layer & 1], backward_values[1 - (layer & 1)]
        low_factors, high_factors = factors[_PRESENT, layer], factors[_HIGH_ALLOWED, layer]
        for node in range(node_indptr[layer], node_indptr[layer + 1]):
            low_probability = chain.transition_probabilities[node, 0]
            high_probability = chain.transition_probabilities[node, 1]
            low_values = child_values[diagram.children[node, 0] - node_indptr[layer + 1]]
            high_values = child_values[diagram.children[node, 1] - node_indptr[layer + 1]]
            node_values = layer_values[node - node_indptr[layer]]
            for lane in range(n_lanes):
                node_values[lane] = (
                    low_probability * low_factors[lane] * low_values[lane]
                    + high_probability * high_factors[lane] * high_values[lane]
                )


@force_inline
def _add_query_item(
    chain: MarkovChain, item_index: DiagramItemIndex, entry: int, lane: int, factors: np.ndarray
) -> None:
    """Update `factors` so that the query in `lane` requires the item at `entry` of `item_index`."""
    present, absent = factors[_PRESENT], factors[_ABSENT]
    high_allowed, excluded = factors[_HIGH_ALLOWED], factors[_EXCLUDED]
    for index in range(item_index.index_ranges[entry, 0], item_index.index_ranges[entry, 1] + 1):
        layer = item_index.layer_indices[index]
        if index == entry:
            absent[layer, lane] += (
                present[layer, lane] * chain.conditional_absence_probabilities[index]
            )
            present[layer, lane] *= chain.item_probabilities[index]
        else:
            is_first_exclusion = high_allowed[layer, lane] > 0
            excluded[layer, lane] *= (
                chain.conditional_absence_probabilities[index]
                if is_first_exclusion
                else 1 - chain.item_probabilities[index]
            )
            high_allowed[layer, lane] = 0.0


@kernel
def _evaluate_queries(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    queries: ItemsetQueries,
    query_indices: np.ndarray,
    item_index: DiagramItemIndex,
    factors: np.ndarray,
    backward_values: np.ndarray,
) -> None:
    """Write the log terms of the queries at `query_indices`, with one query in each lane.

    `factors` and `backward_values` are scratch space.
    """
    present, absent = factors[_PRESENT], factors[_ABSENT]
    high_allowed, excluded = factors[_HIGH_ALLOWED], factors[_EXCLUDED]
    totals = factors[_TOTALS, 0]
    n_layers, n_lanes = present.shape
    for start in range(0, len(query_indices), n_lanes):
        batch = query_indices[start : start + n_lanes]
        for layer in range(n_layers):
            for lane in range(n_lanes):
                present[layer, lane] = high_allowed[layer, lane] = excluded[layer, lane] = 1.0
                absent[layer, lane] = 0.0
        first_layer, last_layer = n_layers, 0
        for lane in range(len(batch)):
            for offset in range(queries.indptr[batch[lane]], queries.indptr[batch[lane] + 1]):
                entry = item_index.index_by_item[queries.indices[offset]]
                if entry >= 0:
                    _add_query_item(chain, item_index, entry, lane, factors)
                    first_layer = min(
                        first_layer, item_index.layer_indices[item_index.index_ranges[entry, 0]]
                    )
                    last_layer = max(
                        last_layer, item_index.layer_indices[item_index.index_ranges[entry, 1]]
                    )
        for layer in range(first_layer, last_layer + 1):
            for lane in range(n_lanes):
                if high_allowed[layer, lane] > 0:
                    present[layer, lane] = _condition_on_low_edge(
                        chain.all_present_probabilities[layer],
                        present[layer, lane],
                        absent[layer, lane],
                    )
                else:
                    present[layer, lane] *= excluded[layer, lane]
        _run_backward_pass(diagram, chain, factors, first_layer, last_layer, backward_values)
        for lane in range(n_lanes):
            totals[lane] = 0.0
        for node in range(diagram.node_indptr[first_layer], diagram.node_indptr[first_layer + 1]):
            forward_probability = chain.forward_probabilities[node]
            node_values = backward_values[first_layer & 1, node - diagram.node_indptr[first_layer]]
            for lane in range(n_lanes):
                totals[lane] += forward_probability * node_values[lane]
        for lane in range(len(batch)):
            log_term = log(totals[lane]) if totals[lane] > 0 else LOG_UNDERFLOW
            for offset in range(queries.indptr[batch[lane]], queries.indptr[batch[lane] + 1]):
                entry = item_index.index_by_item[queries.indices[offset]]
                if entry >= 0:
                    queries.log_terms[offset] = log_term + item_index.log_fractions[entry]
                    log_term = 0.0


def compute_block_probabilities(
    diagram: DecisionDiagram, chain: MarkovChain, constraints: np.ndarray
) -> np.ndarray:
    """Return the probability of each row of `constraints`, which is blocks by itemsets.

    An entry is 1 if the itemset must be contained, 0 if it must not, and -1 if it is unconstrained.
    """
    probabilities = np.empty(len(constraints))
    node_masses = np.zeros(len(diagram.states))
    chunk_size = max(1, MAX_OPERATIONS_PER_CALL // len(node_masses))
    for start in range(0, len(constraints), chunk_size):
        chunk = slice(start, start + chunk_size)
        chunk_constraints = np.ascontiguousarray(constraints[chunk])
        _evaluate_blocks(diagram, chain, chunk_constraints, node_masses, probabilities[chunk])
    return probabilities


@force_inline
def is_item_class_required(diagram: DecisionDiagram, constraints: np.ndarray, layer: int) -> bool:
    """Return whether the class of `layer` is in an itemset that `constraints` requires."""
    is_required = False
    for index in range(len(constraints)):
        is_required |= constraints[index] == 1 and has_bit(diagram.itemset_masks[layer], index)
    return is_required


@force_inline
def is_item_class_forbidden(
    diagram: DecisionDiagram, constraints: np.ndarray, layer: int, node: int
) -> bool:
    """Return whether the high edge of `node` satisfies an itemset that `constraints` forbids."""
    is_forbidden = False
    for index in diagram.completed_itemsets[
        diagram.completed_indptr[layer] : diagram.completed_indptr[layer + 1]
    ]:
        is_forbidden |= constraints[index] == 0 and has_bit(diagram.states[node], index)
    return is_forbidden


@kernel
def _evaluate_blocks(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    constraints: np.ndarray,
    node_masses: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Fill `probabilities` by a forward pass for each row of `constraints`, on the edges it allows.

    `node_masses` is scratch space, and is zero before and after the call.
    """
    for block in range(len(constraints)):
        node_masses[0] = 1.0
        for layer in range(len(diagram.itemset_masks)):
            is_required = is_item_class_required(diagram, constraints[block], layer)
            for node in range(diagram.node_indptr[layer], diagram.node_indptr[layer + 1]):
                mass, node_masses[node] = node_masses[node], 0.0
                if mass == 0:
                    continue
                if not is_item_class_forbidden(diagram, constraints[block], layer, node):
                    node_masses[diagram.children[node, 1]] += (
                        mass * chain.transition_probabilities[node, 1]
                    )
                if not is_required:
                    node_masses[diagram.children[node, 0]] += (
                        mass * chain.transition_probabilities[node, 0]
                    )
        probabilities[block] = node_masses[len(node_masses) - 1]
        node_masses[len(node_masses) - 1] = 0.0
