"""Enumeration of the candidates that can be more frequent than expected.

It depends only on supports, not on the model, so it runs once.
"""

import numpy as np

from ..coroutines import Coroutine
from .enumeration import (
    ALL_ITEMSETS,
    CLOSED_ITEMSETS,
    EnumerationTree,
    ItemsetNodes,
    concatenate_nodes,
    get_itemset_lengths,
    select_nodes,
)

ITEMS_PER_EXTRA_COST = 64
"""An itemset counts as one more candidate per this many items, since long ones take more memory."""

PRUNING_THRESHOLD = 1.25
"""Within a level, prune at this multiple of the limit. It trades memory for fewer sorts."""

MIN_RETAINED_FRACTION = 1 / 8
"""If raising the minimum support would leave less of the limit in use, some ties are kept."""

CandidateEnumeration = tuple[ItemsetNodes, int, int, bool]
"""The nodes, their kind, their minimum support, and whether all such itemsets are included."""


def _compute_node_costs(nodes: ItemsetNodes) -> np.ndarray:
    """Return what each of `nodes` counts toward the candidate limit; 0 for a singleton."""
    lengths = get_itemset_lengths(nodes)
    return (lengths > 1) + lengths // ITEMS_PER_EXTRA_COST


def enumerate_candidates(
    tree: EnumerationTree, max_length: int, max_count: int, operation_budget: int
) -> Coroutine[CandidateEnumeration]:
    """Enumerate the closed itemsets, or all up to `max_length` if a closed one is longer.

    Raises `tree.min_support` until at most `max_count` candidates remain. Each kind of itemset may
    take about `operation_budget` operations.
    """
    min_support = tree.min_support
    enumeration = yield from _enumerate_levelwise(
        tree, CLOSED_ITEMSETS, max_length, max_count, operation_budget
    )
    if enumeration is None:
        tree.reset_min_support(min_support)
        enumeration = yield from _enumerate_levelwise(
            tree, ALL_ITEMSETS, max_length, max_count, operation_budget
        )
    assert enumeration is not None
    return enumeration


def _enumerate_levelwise(
    tree: EnumerationTree, kind: int, max_length: int, max_count: int, operation_budget: int
) -> Coroutine[CandidateEnumeration | None]:
    """Enumerate the itemsets of `kind` breadth first; return None if one exceeds `max_length`.

    Each level may use half of what remains of `operation_budget`.
    """
    nodes = level = tree.get_singletons()
    operation_limit = tree.operation_count + operation_budget
    depth = 1
    is_complete = True
    while len(level.supports) and (kind == CLOSED_ITEMSETS or depth < max_length):
        level_start = len(nodes.supports)
        batches = [nodes]
        total_cost = _compute_node_costs(nodes).sum()
        level_operation_limit = (tree.operation_count + operation_limit) // 2
        for batch in tree.generate_children(level, kind):
            if get_itemset_lengths(batch).max(initial=0) > max_length:
                return None
            batches.append(batch)
            total_cost += _compute_node_costs(batch).sum()
            yield
            if total_cost > PRUNING_THRESHOLD * max_count:
                nodes, level_start = _prune_nodes(
                    tree, kind, concatenate_nodes(batches), level_start, max_count
                )
                batches = [nodes]
                total_cost = _compute_node_costs(nodes).sum()
                yield
            if tree.operation_count > level_operation_limit:
                is_complete = False
                break
        nodes, level_start = _prune_nodes(
            tree, kind, concatenate_nodes(batches), level_start, max_count
        )
        level = select_nodes(nodes, np.arange(level_start, len(nodes.supports)))
        depth += 1
    min_support = int(nodes.supports.min(initial=tree.min_support))
    return nodes, kind, min_support, is_complete and min_support == tree.min_support


def _prune_nodes(
    tree: EnumerationTree, kind: int, nodes: ItemsetNodes, level_start: int, max_count: int
) -> tuple[ItemsetNodes, int]:
    """Raise `tree.min_support` until the frequent `nodes` are within `max_count`.

    Returns the remaining nodes, and the new value of `level_start`: the index of the first node of
    the current level.
    """
    costs = _compute_node_costs(nodes)
    if costs.sum() <= max_count:
        return nodes, level_start
    order = np.argsort(-nodes.supports, kind="stable")
    cutoff = int(np.searchsorted(np.cumsum(costs[order]), max_count, side="right"))
    tree.min_support = max(tree.min_support, int(nodes.supports[order[cutoff]]) + 1)
    kept_indices = np.flatnonzero(nodes.supports >= tree.min_support)
    if kind == ALL_ITEMSETS and costs[kept_indices].sum() < MIN_RETAINED_FRACTION * max_count:
        # The subsets of one long itemset all have the same support. Keep some rather than none.
        kept_indices = np.sort(order[:cutoff])
    return select_nodes(nodes, kept_indices), int(np.searchsorted(kept_indices, level_start))
