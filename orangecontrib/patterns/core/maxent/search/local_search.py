"""Hill climbing from the best candidates, at any support: add, remove or swap items to raise h."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from ...matching import Itemset, pack_itemsets
from ...transactions import Transactions
from ..coroutines import Coroutine
from ..model.exclusive_groups import ExclusiveItemGroups
from .candidate_set import CandidateSet
from .enumeration import (
    EnumerationTree,
    ItemsetNodes,
    add_items_to_nodes,
    concatenate_nodes,
    create_leaf_nodes,
    select_nodes,
)
from .initial_candidates import generate_initial_candidates
from .tidsets import create_projection_source

MAX_ITERATIONS = 12
"""The limit on the moves of one search. More can find better candidates, and take longer."""

MAX_ITEMSET_LENGTH = 200
"""No search starts from a longer itemset, since each of its items adds a neighbor to evaluate."""

MAX_EXTENSION_COUNT = 24
"""The extensions, selected by an approximate h, that get the slower estimate under the model."""

MAX_INITIAL_CANDIDATE_COUNT = 5_000
"""The limit on the initial candidates, since every later step has to update their estimates."""

PAIRED_ITEM_COUNT = 64
"""The most frequent items, whose pairs are initial candidates even if they are in no row."""

SWAP_SUBSET_COUNT = 2
"""The best subsets of a local optimum that are extended again, which swaps one item."""

MIN_IMPROVEMENT_BITS = 1e-6
"""A smaller increase of the gain bound is rounding error."""

MIN_LOG_ESTIMATE_CHANGE = 0.01
"""An itemset is visited again only after its log estimate has changed by more than this."""

MIN_LOG_ESTIMATE = -600
"""Keeps an expected support from underflowing to 0."""


class EstimatedItemset(NamedTuple):
    """An itemset with its support in the data and its log probability under the model."""

    itemset: Itemset
    support: int
    log_estimate: float

    @classmethod
    def from_candidate(cls, candidates: CandidateSet, index: int) -> "EstimatedItemset":
        return cls(
            candidates.get_itemset(index),
            int(candidates.nodes.supports[index]),
            float(candidates.log_estimates[index]),
        )


@dataclass
class _HillClimbingState:
    """The state of one search. A move must improve on `gain_lower_bound`."""

    gain_lower_bound: float
    current_itemsets: list[EstimatedItemset]
    """The current itemset; or, at a local optimum, its best subsets, for swapping an item."""
    is_local_optimum: bool = False


class CandidateLocalSearch:
    """Generates candidates below the minimum support of the exhaustive enumeration."""

    def __init__(
        self,
        data: Transactions,
        weights: np.ndarray,
        is_usable: np.ndarray,
        required_items: Itemset,
        max_length: int,
        columns: ExclusiveItemGroups | None,
    ) -> None:
        """Set up the search in `data`.

        Args:
            weights: for each distinct row, its multiplicity; 0 unless it has `required_items`.
            is_usable: for each item, whether the search may add it.
            required_items: part of every candidate. They count toward `max_length`.
            columns: the search never combines two items of one of these.
        """
        self._data = data
        self._required_items = required_items
        self._max_length = max_length
        self._columns = columns
        self._source = create_projection_source(data, weights, is_usable)
        # Separate trees, so that a rare root does not evict the shared projection of all rows.
        self._frequent_root_tree = EnumerationTree(data, weights, is_usable)
        self._rare_root_tree = EnumerationTree(data, weights, is_usable)
        self._visited_log_estimates: dict[Itemset, float] = {}
        """The log estimate of each itemset at its last visit."""

    def find_initial_candidates(
        self, candidates: CandidateSet, support_bound: int
    ) -> Coroutine[ItemsetNodes]:
        """Return itemsets with a support below `support_bound` and a positive gain bound.

        They are scored like `candidates`, which is not modified.
        """
        data = self._data
        greedy_nodes = yield from generate_initial_candidates(
            self._source, data, self._max_length - len(self._required_items)
        )
        singletons = self._frequent_root_tree.get_singletons()
        frequent_items = singletons.indices[:PAIRED_ITEM_COUNT].tolist()
        origins = [
            EstimatedItemset(
                self._add_required_items((item,)), support, float(np.log(support / data.n_rows))
            )
            for item, support in zip(frequent_items, singletons.supports.tolist(), strict=False)
        ]
        pairs, _ = yield from self._generate_neighbors(origins, [False] * len(origins))
        greedy_nodes = add_items_to_nodes(greedy_nodes, self._required_items, data.n_items)
        nodes = concatenate_nodes([greedy_nodes, pairs])
        rare_candidates = candidates.create_empty_copy()
        yield from rare_candidates.add_candidates(
            select_nodes(nodes, np.flatnonzero(nodes.supports < support_bound))
        )
        scores = self._compute_scores(rare_candidates)
        best_indices = np.argsort(-scores, kind="stable")[:MAX_INITIAL_CANDIDATE_COUNT]
        index_by_itemset = {
            rare_candidates.get_itemset(index): index
            for index in best_indices[scores[best_indices] > 0].tolist()
        }
        distinct_indices = np.array(list(index_by_itemset.values()), np.int64)
        return select_nodes(rare_candidates.nodes, distinct_indices)

    def add_local_optima(
        self, candidates: CandidateSet, start_indices: Sequence[int]
    ) -> Coroutine[None]:
        """Run a search from each of `start_indices`, and add every improvement to `candidates`."""
        states = []
        for index in start_indices:
            start = EstimatedItemset.from_candidate(candidates, index)
            if self._needs_visit(start) and len(start.itemset) <= MAX_ITEMSET_LENGTH:
                states.append(_HillClimbingState(candidates.gain_lower_bounds[index], [start]))
        support_by_itemset: dict[Itemset, int] = {}
        for _ in range(MAX_ITERATIONS):
            if not states:
                break
            states = yield from self._run_iteration(states, candidates)
            for state in states:
                if not state.is_local_optimum:
                    improved = state.current_itemsets[0]
                    support_by_itemset[improved.itemset] = improved.support
        if support_by_itemset:
            yield from candidates.add_candidates(
                create_leaf_nodes(list(support_by_itemset), list(support_by_itemset.values()))
            )

    def _run_iteration(
        self, states: list[_HillClimbingState], candidates: CandidateSet
    ) -> Coroutine[list[_HillClimbingState]]:
        """Move each of `states` to its best neighbor, and return those that have not finished.

        Neighbors are scored like `candidates`, which is not modified.
        """
        for state in states:
            if not state.is_local_optimum:
                self._mark_visited(state.current_itemsets[0])
        origins = [origin for state in states for origin in state.current_itemsets]
        state_by_origin = np.repeat(
            np.arange(len(states)), [len(state.current_itemsets) for state in states]
        )
        includes_subsets = [not states[index].is_local_optimum for index in state_by_origin]
        nodes, origin_indices = yield from self._generate_neighbors(origins, includes_subsets)
        neighbors = candidates.create_empty_copy()
        yield from neighbors.add_candidates(nodes)
        scores = self._compute_scores(neighbors)

        next_states = []
        for state_index, state in enumerate(states):
            indices = np.flatnonzero(state_by_origin[origin_indices] == state_index)
            ranking = indices[np.argsort(-scores[indices], kind="stable")].tolist()
            if ranking and scores[ranking[0]] > state.gain_lower_bound + MIN_IMPROVEMENT_BITS:
                best_neighbor = EstimatedItemset.from_candidate(neighbors, ranking[0])
                if self._needs_visit(best_neighbor):
                    self._mark_visited(best_neighbor)
                    next_states.append(_HillClimbingState(scores[ranking[0]], [best_neighbor]))
            elif not state.is_local_optimum:
                length = len(state.current_itemsets[0].itemset)
                subset_indices = [
                    index
                    for index in ranking
                    if nodes.indptr[index + 1] - nodes.indptr[index] < length
                ]
                subsets = [
                    EstimatedItemset.from_candidate(neighbors, index)
                    for index in subset_indices[:SWAP_SUBSET_COUNT]
                ]
                if subsets:
                    next_states.append(
                        _HillClimbingState(state.gain_lower_bound, subsets, is_local_optimum=True)
                    )
        return next_states

    def _needs_visit(self, candidate: EstimatedItemset) -> bool:
        """Return whether `candidate` is unvisited, or its estimate has changed since its visit."""
        last_log_estimate = self._visited_log_estimates.get(candidate.itemset, 1.0)
        return abs(last_log_estimate - candidate.log_estimate) > MIN_LOG_ESTIMATE_CHANGE

    def _mark_visited(self, candidate: EstimatedItemset) -> None:
        self._visited_log_estimates[candidate.itemset] = candidate.log_estimate

    def _compute_scores(self, candidates: CandidateSet) -> np.ndarray:
        """Return the gain bounds of `candidates`, with minus infinity for single occurrences.

        An itemset in one row is a pattern only if it was expected in at least one.
        """
        is_single_occurrence = (candidates.nodes.supports == 1) & (
            candidates.log_estimates < -np.log(self._data.n_rows)
        )
        return np.where(is_single_occurrence, -np.inf, candidates.gain_lower_bounds)

    def _add_required_items(self, items: Sequence[int]) -> Itemset:
        return tuple(sorted([*items, *self._required_items]))

    def _get_tree(self, itemset: Itemset) -> EnumerationTree:
        """Return the tree that counts the branches of the root of `itemset`."""
        has_frequent_root = itemset[-1] < self._source.n_frequent_items
        return self._frequent_root_tree if has_frequent_root else self._rare_root_tree

    def _generate_neighbors(
        self, origins: Sequence[EstimatedItemset], includes_subsets: Sequence[bool]
    ) -> Coroutine[tuple[ItemsetNodes, np.ndarray]]:
        """Return the neighbors of `origins`, and for each neighbor the index of its origin.

        Neighbors are extensions and, where `includes_subsets` is true, subsets that lack one item.
        """
        neighbors: list[tuple[Itemset, int, int]] = []  # itemset, support, origin index
        subsets_by_tree: dict[EnumerationTree, list[tuple[Itemset, int]]] = {}
        for origin_index, origin in enumerate(origins):
            itemset = origin.itemset
            optional_items = tuple(item for item in itemset if item not in self._required_items)
            if optional_items and origin.support and len(itemset) < self._max_length:
                neighbors += [
                    (tuple(sorted(itemset + added_items)), support, origin_index)
                    for added_items, support in self._select_extensions(origin, optional_items)
                ]
            if includes_subsets[origin_index] and len(optional_items) > 1:
                for index in range(len(optional_items)):
                    subset = optional_items[:index] + optional_items[index + 1 :]
                    tree = self._get_tree(subset)
                    subsets_by_tree.setdefault(tree, []).append((subset, origin_index))
            yield
        for tree, entries in subsets_by_tree.items():
            indptr, items = pack_itemsets([subset for subset, _ in entries])
            subset_nodes = yield from tree.count_supports(indptr, items)
            for (subset, origin_index), support in zip(
                entries, subset_nodes.supports.tolist(), strict=True
            ):
                neighbors.append((self._add_required_items(subset), support, origin_index))
        itemsets, supports, origin_indices = (
            zip(*neighbors, strict=True) if neighbors else ((), (), ())
        )
        return create_leaf_nodes(itemsets, supports), np.array(origin_indices, np.int64)

    def _select_extensions(
        self, origin: EstimatedItemset, optional_items: Itemset
    ) -> list[tuple[Itemset, int]]:
        """Return sets of items to add to `origin`, each with the resulting support.

        They are the single items with the highest approximate h, and the set of all perfect
        extensions. `optional_items` is the itemset of `origin` without the required items.
        """
        data = self._data
        origin_items = list(origin.itemset)
        items, supports = self._get_tree(optional_items).count_extension_supports(optional_items)
        column_by_item = (
            np.arange(data.n_items) if self._columns is None else self._columns.column_by_item
        )
        is_column_used = np.zeros(data.n_items, bool)
        is_column_used[column_by_item[origin_items]] = True
        is_allowed = ~is_column_used[column_by_item[items]]
        # Skip the negation of an item of the origin: their joint support of 0 is trivial.
        is_allowed &= (supports > 0) | ~np.isin(
            data.n_rows - data.supports[items], data.supports[origin_items]
        )
        items, supports = items[is_allowed], supports[is_allowed]

        expected = np.exp(max(origin.log_estimate, MIN_LOG_ESTIMATE)) * data.supports[items]
        poisson_divergences = rel_entr(supports, expected) - supports + expected
        best_indices = np.lexsort((items, -poisson_divergences))[:MAX_EXTENSION_COUNT]
        extensions: list[tuple[Itemset, int]] = [
            ((int(items[index]),), int(supports[index])) for index in best_indices
        ]
        perfect_extensions = tuple(items[supports == origin.support].tolist())
        if 1 < len(perfect_extensions) <= self._max_length - len(origin_items):
            extensions.append((perfect_extensions, origin.support))
        return extensions
