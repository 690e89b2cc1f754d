"""The parameters of a fitted maximum entropy model, and the queries that it supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Any

import numpy as np
import scipy.sparse as sp

from ....utils.pickle_registry import Storable
from ...matching import Itemset, find_occurrences, pack_itemsets
from ...transactions import Transactions
from ..coroutines import Coroutine
from .decision_diagram import DecisionDiagram, build_diagram
from .exclusive_groups import ExclusiveItemGroups
from .forward_backward import (
    LOG_ZERO,
    NO_TERMINAL_LOG_WEIGHTS,
    MarkovChain,
    allocate_markov_chain,
    run_forward_backward,
)
from .inference import (
    DiagramItemIndex,
    ItemsetQueries,
    build_item_index,
    compute_block_probabilities,
    compute_log_terms,
)

ESCAPE_BITS = 32.0
"""The code length of an event of probability 0: a little more than that of probability 1e-9."""

_CACHED_ATTRIBUTES = ("inference_state", "_item_index")


@dataclass(frozen=True, eq=False)
class ItemsetGroup(Storable):
    """A set of overlapping itemsets, with their items and the parameters of both."""

    items: np.ndarray
    """In the layer order of the decision diagram."""
    logits: np.ndarray
    """One for each of `items`."""
    itemsets: tuple[Itemset, ...]
    weights: np.ndarray
    """One for each of `itemsets`: the log of the paper's u."""
    log_normaliser: float
    n_nodes: int
    exclusive_groups: ExclusiveItemGroups | None = None
    terminal_log_weights: np.ndarray | None = None
    """Only in a `RowMarginModel`: for each count of `items` present, the log of the factor that
    the rest of the model contributes."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _CACHED_ATTRIBUTES}

    @cached_property
    def inference_state(self) -> tuple[DecisionDiagram, MarkovChain]:
        """The decision diagram of the group, and its Markov chain under the fitted parameters."""
        tracks_item_count = self.terminal_log_weights is not None
        item_order = self.items.tolist()
        diagram = build_diagram(
            self.itemsets, self.n_nodes, self.exclusive_groups, tracks_item_count, item_order
        )
        assert diagram is not None
        chain = allocate_markov_chain(diagram)
        if self.terminal_log_weights is None:
            terminal_log_weights = NO_TERMINAL_LOG_WEIGHTS
        else:
            terminal_log_weights = self.terminal_log_weights.copy()
        run_forward_backward(
            diagram, self.logits.copy(), self.weights.copy(), terminal_log_weights, chain
        )
        return diagram, chain

    def get_item_index(self, n_items: int) -> DiagramItemIndex:
        """Return the cached index from each of the `n_items` items to its layer in the diagram."""
        if "_item_index" not in vars(self):
            vars(self)["_item_index"] = build_item_index(
                self.inference_state[0], self.exclusive_groups, n_items
            )
        return vars(self)["_item_index"]

    def update_log_terms(
        self, queries: ItemsetQueries, n_items: int, first_query: int = 0
    ) -> Coroutine[np.ndarray]:
        """Write this group's terms to `queries.log_terms`, starting at index `first_query`.

        Returns the indices of the queries that overlap the group.
        """
        diagram, chain = self.inference_state
        return compute_log_terms(diagram, chain, self.get_item_index(n_items), queries, first_query)

    def clear_cache(self) -> None:
        """Free the diagram and item index. Summaries need only a replaced group's parameters."""
        for name in _CACHED_ATTRIBUTES:
            vars(self).pop(name, None)


@dataclass(frozen=True, eq=False)
class MaxEntModel(Storable):
    """A distribution over rows whose groups and other items or columns are mutually independent."""

    logits: np.ndarray
    """One for each item. A constant item has an infinite logit, and is in no group."""
    groups: tuple[ItemsetGroup, ...] = ()
    exclusive_groups: ExclusiveItemGroups | None = None

    def apply_updates(self, updates: Sequence[Any]) -> "MaxEntModel":
        """Return a model in which each group of `updates` replaces the earlier ones it overlaps."""
        logits = self.logits.copy()
        is_grouped = np.zeros(len(self.logits), bool)
        groups = []
        for group in reversed((*self.groups, *updates)):
            if not is_grouped[group.items[0]]:
                is_grouped[group.items] = True
                logits[group.items] = group.logits
                groups.append(group)
        return MaxEntModel(logits, tuple(reversed(groups)), self.exclusive_groups)

    def estimate_log_frequencies(self, itemsets: Sequence[Itemset]) -> Coroutine[np.ndarray]:
        """Return, for each of `itemsets`, the log probability that a row contains it."""
        n_items = len(self.logits)
        indptr, items = pack_itemsets(itemsets)
        queries = ItemsetQueries(indptr, items, -np.logaddexp(0, -self.logits[items]))
        for group in self.groups:
            yield from group.update_log_terms(queries, n_items)
        segment_ids = np.repeat(np.arange(len(itemsets)), np.diff(indptr))
        log_estimates = np.minimum(np.bincount(segment_ids, queries.log_terms, len(itemsets)), 0.0)
        if self.exclusive_groups is not None:
            # An itemset with two items of one column has probability 0.
            keys = np.sort(segment_ids * n_items + self.exclusive_groups.column_by_item[items])
            log_estimates[keys[1:][keys[1:] == keys[:-1]] // n_items] = -np.inf
        return log_estimates

    def compute_row_bits(self, matrix: sp.csr_array) -> np.ndarray:
        """Return the code length in bits of each row of `matrix`.

        A row costs `ESCAPE_BITS` for each frequency of 0 or 1 that it violates.
        """
        is_constant = np.isinf(self.logits)
        weights = np.concatenate([np.empty(0), *(group.weights for group in self.groups)])
        itemsets = [itemset for group in self.groups for itemset in group.itemsets]
        occurrences = find_occurrences(matrix, itemsets)
        has_zero_frequency = weights < LOG_ZERO / 2
        finite_logits = np.where(is_constant, 0.0, self.logits)
        costs, violation_counts = self._compute_item_costs(matrix, finite_logits)
        costs = costs - occurrences @ np.where(has_zero_frequency, 0.0, weights)
        violation_counts = violation_counts + is_constant.sum() - matrix @ is_constant.astype(float)
        violation_counts += occurrences @ has_zero_frequency.astype(float)
        return np.maximum(costs, 0) / log(2) + ESCAPE_BITS * violation_counts

    def _compute_item_costs(self, matrix: sp.csr_array, logits: np.ndarray) -> tuple[Any, Any]:
        """Return each row's cost in nats without the itemset weights, and its violation count.

        The violations are those of the column constraints. `logits` is 0 for constant items.
        """
        is_bernoulli = np.isfinite(self.logits)
        columns = self.exclusive_groups
        costs = sum(group.log_normaliser for group in self.groups)
        violation_counts = 0
        if columns is not None and columns.items_by_column:
            # In a multi-valued column, the values that are in no group, and the absence of any
            # value, divide the remaining rows in proportion to their counts.
            multivalued_columns = list(columns.items_by_column)
            has_logit = np.ones(len(logits), bool)
            has_logit[np.concatenate(list(columns.items_by_column.values()))] = False
            items = np.flatnonzero(~has_logit)
            for group in self.groups:
                has_logit[group.items] = True
            is_bernoulli &= has_logit
            remaining_counts = columns.n_rows - np.bincount(
                columns.column_by_item, columns.supports * has_logit
            )
            log_remaining_counts = np.log(np.maximum(remaining_counts, 1))
            log_fractions = np.log(columns.supports) - log_remaining_counts[columns.column_by_item]
            logits = np.where(has_logit, logits, log_fractions)

            coordinates = items, np.searchsorted(multivalued_columns, columns.column_by_item[items])
            incidence_matrix = sp.csr_array(
                (np.ones(len(items)), coordinates), (len(logits), len(multivalued_columns))
            )
            value_counts = matrix @ incidence_matrix
            has_value = value_counts.sign()
            unassigned_counts = columns.unassigned_row_counts[multivalued_columns]
            unassigned_costs = np.where(
                unassigned_counts > 0,
                log_remaining_counts[multivalued_columns]
                - np.log(np.maximum(unassigned_counts, 1)),
                0,
            )
            costs += unassigned_costs.sum() - has_value @ unassigned_costs
            requires_value = unassigned_counts == 0
            violation_counts = requires_value.sum() - has_value @ requires_value.astype(float)
            violation_counts += (value_counts - has_value).sum(axis=1)
        costs = np.logaddexp(0, logits[is_bernoulli]).sum() + costs - matrix @ logits
        return costs, violation_counts

    def compute_block_probabilities(
        self, itemsets: Sequence[Itemset], blocks: sp.csr_array
    ) -> np.ndarray:
        """Return the probability of each transaction block.

        Args:
            itemsets: itemsets of the model.
            blocks: a Boolean matrix, blocks by `itemsets`. A block is the set of transactions that
                contain its itemsets and no other of `itemsets`.
        """
        probabilities = np.ones(blocks.shape[0])
        for group in self.groups:
            constraints, inverse = find_block_constraints(group, itemsets, blocks)
            diagram, chain = group.inference_state
            probabilities *= compute_block_probabilities(diagram, chain, constraints)[inverse]
        return probabilities


def find_block_constraints(
    group: ItemsetGroup, itemsets: Sequence[Itemset], blocks: sp.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Project `blocks`, a Boolean matrix of blocks by `itemsets`, on the itemsets of `group`.

    Returns:
        The distinct projections, as rows over `group.itemsets` (1: contained, 0: not contained,
        -1: unconstrained); and for each block, the index of its projection.
    """
    column_by_itemset = {itemset: column for column, itemset in enumerate(itemsets)}
    constrained_indices = [
        index for index, itemset in enumerate(group.itemsets) if itemset in column_by_itemset
    ]
    block_columns = [column_by_itemset[group.itemsets[index]] for index in constrained_indices]
    projected_blocks = blocks[:, np.array(block_columns, int)]
    projected_blocks.sort_indices()
    distinct_blocks = Transactions.from_matrix(projected_blocks)
    constraints = np.full((distinct_blocks.n_distinct_rows, len(group.itemsets)), -1, np.int8)
    constraints[:, constrained_indices] = distinct_blocks.matrix.toarray()
    return constraints, distinct_blocks.distinct_row_indices
