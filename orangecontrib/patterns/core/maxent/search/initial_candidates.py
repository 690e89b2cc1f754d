"""Greedy generation of candidates without a minimum support.

Starting from each item, repeatedly add the item that gives the highest score: an approximate
log-likelihood ratio against independent items. `CandidateSet` later scores the results under the
actual model.
"""

from math import log
from typing import NamedTuple

import numpy as np

from ...jit.decorators import force_inline, int64, jitable, kernel
from ...transactions import Transactions
from ..coroutines import MAX_OPERATIONS_PER_CALL, Coroutine
from .enumeration import BATCH_ITEM_CAPACITY, ItemsetNodes, allocate_nodes, concatenate_nodes
from .tidsets import ProjectionSource

MAX_OPERATION_COUNT = 600_000_000
"""The operation budget for all start items, before it is scaled by `Transactions.budget_scale`."""

MAX_EXTENSION_STEPS = 40
"""The limit on the greedy steps from one start item, which bounds its time and its output."""

MIN_SCORE_FRACTION = 0.7
"""An extension needs this fraction of the best score so far. Lower values search longer."""

FIRST_SUPPORT_SHIFT, LATER_SUPPORT_SHIFT = 6, 2
"""The first extension must keep 1/64 of the support, and later ones 1/4. Larger shifts allow rarer
extensions, and score more items."""

OPERATIONS_PER_ROW, OPERATIONS_PER_SCORE = 10, 10
"""The assumed fixed costs of visiting a row and of scoring an item, for the operation budget."""


class _GreedyExtensionState(NamedTuple):
    """Buffers for the greedy extension of one itemset."""

    row_indices: np.ndarray
    """The tidlist of the current itemset."""
    conditional_supports: np.ndarray
    """For each item, its support in those rows; negative once it is in the itemset."""
    extension_items: np.ndarray
    """The items that occur together with the start item."""
    items: np.ndarray
    """The current itemset, in insertion order."""
    log_frequencies: np.ndarray
    """For each item, in the whole data."""


def generate_initial_candidates(
    source: ProjectionSource, data: Transactions, max_length: int
) -> Coroutine[ItemsetNodes]:
    """Return greedily extended itemsets of up to `max_length` items, as leaves.

    Rare start items come first: they are cheap, and frequent itemset mining misses them.
    """
    n_rows, n_items = data.n_rows, data.n_items
    state = _GreedyExtensionState(
        row_indices=np.empty(len(source.weights), np.int32),
        conditional_supports=np.zeros(n_items, np.int64),
        extension_items=np.zeros(n_items, np.int64),
        items=np.zeros(n_items, np.int64),
        log_frequencies=np.log(data.supports / n_rows),
    )
    # The kernel checks the capacity only between start items, so add the output of one.
    capacity = BATCH_ITEM_CAPACITY + (MAX_EXTENSION_STEPS + 1) * min(max_length, n_items)
    buffer = allocate_nodes(capacity, capacity)
    start_item = int(np.count_nonzero(data.supports > 1)) - 1
    total_operation_count = 0
    batches = []
    while start_item >= 0 and total_operation_count < data.budget_scale * MAX_OPERATION_COUNT:
        start_item, n_nodes, operation_count = _extend_start_items(
            source, state, start_item, log(n_rows), max_length, buffer
        )
        total_operation_count += operation_count
        indptr = buffer.indptr[: n_nodes + 1].copy()
        # The offsets make one sort order the items within each itemset.
        offsets = np.repeat(np.arange(n_nodes) * n_items, np.diff(indptr))
        items = np.sort(offsets + buffer.indices[: indptr[-1]]) - offsets
        supports = buffer.supports[:n_nodes].copy()
        extension_bounds = np.zeros(n_nodes, np.int64)
        batches.append(ItemsetNodes(indptr, items.astype(np.int32), supports, extension_bounds))
        yield
    return concatenate_nodes(batches)


@force_inline
def _update_supports(source: ProjectionSource, row: int, sign: int, supports: np.ndarray) -> int:
    """Add `sign` times the weight of `row` to its items' `supports`; return the operation count."""
    items = source.indices[source.indptr[row] : source.indptr[row + 1]]
    weight = sign * source.weights[row]
    for item in items:
        supports[item] += weight
    return OPERATIONS_PER_ROW + len(items)


@force_inline
def _initialize_state(
    source: ProjectionSource, state: _GreedyExtensionState, start_item: int
) -> tuple[int, int, int]:
    """Load the rows that contain `start_item` into `state`.

    Returns the number of rows, the number of extension items, and the operation count.
    """
    n_rows = n_extensions = operation_count = 0
    for row in source.tidlist_indices[
        source.tidlist_indptr[start_item] : source.tidlist_indptr[start_item + 1]
    ]:
        if source.weights[row]:
            state.row_indices[n_rows], n_rows = row, n_rows + 1
            for item in source.indices[source.indptr[row] : source.indptr[row + 1]]:
                if state.conditional_supports[item] == 0:
                    state.extension_items[n_extensions], n_extensions = item, n_extensions + 1
                state.conditional_supports[item] += source.weights[row]
            operation_count += OPERATIONS_PER_ROW + source.indptr[row + 1] - source.indptr[row]
    return n_rows, n_extensions, operation_count


@force_inline
def _filter_rows(
    source: ProjectionSource, state: _GreedyExtensionState, n_rows: int, item: int
) -> tuple[int, int]:
    """Keep those of the `n_rows` rows of `state` that contain `item`, and update its supports.

    Returns the number of remaining rows, and the operation count.
    """
    index, end, kept_count = source.tidlist_indptr[item], source.tidlist_indptr[item + 1], 0
    operation_count = n_rows + (end - index) // 4  # a tidlist entry counts as 1/4 operation
    for row in state.row_indices[:n_rows]:
        while index < end and source.tidlist_indices[index] < row:
            index += 1
        if index < end and source.tidlist_indices[index] == row:
            state.row_indices[kept_count], kept_count = row, kept_count + 1
        else:
            operation_count += _update_supports(source, row, -1, state.conditional_supports)
    return kept_count, operation_count


@jitable
def _extend_start_item(
    source: ProjectionSource,
    state: _GreedyExtensionState,
    start_item: int,
    log_row_count: float,
    max_length: int,
    buffer: ItemsetNodes,
    n_nodes: int,
) -> tuple[int, int]:
    """Extend `start_item` greedily, and append each closed itemset with a new best score.

    `buffer` already has `n_nodes` nodes. Returns its new node count, and the operation count.
    """
    n_rows, n_extensions, operation_count = _initialize_state(source, state, start_item)
    support, length = state.conditional_supports[start_item], 0
    log_expected, max_score = log_row_count, 0.0
    for step in range(MAX_EXTENSION_STEPS):
        for index in range(n_extensions):  # add all perfect extensions
            item = state.extension_items[index]
            if state.conditional_supports[item] == support and source.is_usable[item]:
                state.items[length], length = item, length + 1
                state.conditional_supports[item] = -1
                log_expected += state.log_frequencies[item]
        score = support * (log(support) - log_expected - 1) if support > 1 else 0.0
        if 1 < length <= max_length and score > max_score:
            start, max_score = buffer.indptr[n_nodes], score
            for index in range(length):
                buffer.indices[start + index] = state.items[index]
            buffer.indptr[n_nodes + 1], buffer.supports[n_nodes] = start + length, support
            n_nodes += 1
        best_item, best_score = -1, MIN_SCORE_FRACTION * max_score
        min_support = max(2, support >> (LATER_SUPPORT_SHIFT if step else FIRST_SUPPORT_SHIFT))
        for item in state.extension_items[: n_extensions if length < max_length else 0]:
            if state.conditional_supports[item] >= min_support and source.is_usable[item]:
                joint_support = state.conditional_supports[item]
                score = joint_support * (
                    log(joint_support) - log_expected - state.log_frequencies[item] - 1
                )
                best_item, best_score = (
                    (item, score) if score > best_score else (best_item, best_score)
                )
                operation_count += OPERATIONS_PER_SCORE
        operation_count += 2 * n_extensions
        if best_item < 0:
            break
        support = state.conditional_supports[best_item]
        n_rows, filter_cost = _filter_rows(source, state, n_rows, best_item)
        operation_count += filter_cost
    for item in state.extension_items[:n_extensions]:
        state.conditional_supports[item] = 0
    return n_nodes, operation_count


@kernel
def _extend_start_items(
    source: ProjectionSource,
    state: _GreedyExtensionState,
    start_item: int,
    log_row_count: float,
    max_length: int,
    buffer: ItemsetNodes,
) -> tuple[int, int, int]:
    """Extend the items from `start_item` down, until `buffer` is full or the call's budget ends.

    Returns the next start item, the number of nodes in `buffer`, and the operation count.
    """
    n_nodes, operation_count = int64(0), 0
    while (
        start_item >= 0
        and operation_count < MAX_OPERATIONS_PER_CALL
        and buffer.indptr[n_nodes] < BATCH_ITEM_CAPACITY
    ):
        if source.is_usable[start_item]:
            n_nodes, item_cost = _extend_start_item(
                source, state, start_item, log_row_count, max_length, buffer, n_nodes
            )
            operation_count += item_cost
        start_item -= 1
    return start_item, n_nodes, operation_count
