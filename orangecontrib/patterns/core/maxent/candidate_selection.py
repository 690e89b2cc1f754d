"""One step of MTV: fit a shortlist of candidates, and select the one that lowers the score most."""

import heapq
from itertools import chain, islice
from math import exp, log

import numpy as np

from ..matching import Itemset
from ..thread_pool import count_available_threads, run_in_threads
from ..transactions import Transactions
from .coroutines import Coroutine
from .fitting.incremental import CandidateFit, IncrementalModel
from .model.base import ItemsetGroup
from .model.inference import LANE_COUNT
from .search.branch_and_bound import BranchAndBoundSearch
from .search.enumeration import get_itemset_lengths, select_nodes
from .search.node_budget import (
    LARGE_GROUP_NODE_COUNT,
    compute_gain_per_node,
    estimate_added_node_counts,
)

MAX_SKIPPED_CANDIDATE_COUNT = 200
"""After skipping this many oversized candidates, a step proceeds with an incomplete shortlist."""

MAX_FAILED_FIT_COUNT = 10
"""The run ends after this many fits have failed in one step, since each can take long."""

FALLBACK_SUBSET_LENGTH = 40
"""With row margins, a candidate that is too long for the budget is replaced by this many items."""

MAX_NEGATED_VARIANT_COUNT = 16
"""The limit on the equal-gain variants that are explored; their number can be exponential."""

MIN_FREE_NODE_FRACTION = 0.05
"""A group with less of the budget left accepts no more patterns, each of which would be slow."""

NODE_ESTIMATE_BATCH_SIZE = 512
"""With a large group, the top candidates whose added nodes are estimated; more take longer."""

LARGE_GROUP_SHORTLIST_SIZE = 3
"""With a large group, only this many candidates are fitted at first, since each fit is slow."""

FITS_PER_THREAD = 6
"""The fits that a thread starts between two yields. More balance the load, but delay a stop."""

MIN_GAIN_BITS = 1e-6
"""A smaller gain is rounding error."""

LEVERAGE_TOLERANCE, GAIN_TOLERANCE_BITS = 1e-7, 1e-3
"""Variants are equivalent if their leverages, as frequencies, and their gains are this close."""

ZERO_SUPPORT_SUBSTITUTE = 1e-300
"""Replaces a support of 0, so that its log is finite."""

IndexedFit = tuple[int, CandidateFit]
"""The index of a candidate in the `CandidateSet`, and its fit."""


class CandidateSelector:
    """Selects the itemset of each step. Fits are kept between steps while their groups exist.

    Attributes:
        step: the number of patterns accepted so far. The caller increments it.
        oversized_candidates: (step, candidate index) for each candidate that exceeded the budget.
        unconverged_candidates: the same, for each candidate whose fit did not converge.
    """

    def __init__(
        self,
        data: Transactions,
        search: BranchAndBoundSearch,
        incremental_model: IncrementalModel,
        penalties: np.ndarray,
        shortlist_size: int,
        max_nodes: int,
    ) -> None:
        """Select among the candidates of `search`. `penalties` is in bits, for each length."""
        self.step = 0
        self.oversized_candidates: list[tuple[int, int]] = []
        self.unconverged_candidates: list[tuple[int, int]] = []
        self._data = data
        self._search = search
        self._candidates = search.candidate_set
        self._incremental_model = incremental_model
        self._penalties = penalties
        self._shortlist_size = shortlist_size
        self._max_nodes = max_nodes
        self._fit_by_itemset: dict[Itemset, CandidateFit] = {}
        self._index_by_itemset: dict[Itemset, int] = {}
        self._fallback_indices: list[int] = []
        """The indices of the subsets that were added for candidates too long for the budget."""

    def select_candidate(self) -> Coroutine[IndexedFit | None]:
        """Return the best candidate with its converged fit, or None if none lowers the score."""
        best = yield from self._find_best_fit(LARGE_GROUP_SHORTLIST_SIZE)
        if best is None and self.find_large_group():
            # Retry with updated estimates and the full shortlist before the run ends.
            yield from self._candidates.update_estimates()
            best = yield from self._find_best_fit(self._shortlist_size)
        if best is None:
            return None
        return (yield from self._select_highest_lift_variant(*best))

    def find_large_group(self) -> ItemsetGroup | None:
        """Return the model's largest group if it exceeds `LARGE_GROUP_NODE_COUNT`, or else None."""
        groups = self._incremental_model.model.groups
        largest = max(groups, key=lambda group: group.n_nodes, default=None)
        return largest if largest and largest.n_nodes > LARGE_GROUP_NODE_COUNT else None

    def exclude_unconverged_candidate(self, index: int) -> None:
        """Exclude the candidate at `index`, and record it in `unconverged_candidates`."""
        self._candidates.is_excluded[index] = True
        self.unconverged_candidates.append((self.step, index))

    def _exclude_oversized_candidate(self, index: int) -> None:
        """Exclude the candidate at `index`, and record it in `oversized_candidates`."""
        self._candidates.is_excluded[index] = True
        self.oversized_candidates.append((self.step, index))

    def clear_fits(self) -> None:
        """Free the fits that are kept for the next step."""
        self._fit_by_itemset.clear()

    def _find_best_fit(self, large_group_fit_count: int) -> Coroutine[IndexedFit | None]:
        """Return the shortlisted candidate that lowers the score most, or None if none does.

        The fits are refined best first: the one with the highest priority takes the next Newton
        step, until that one has converged. Most fits never need a step. With a large group, the
        shortlist is limited to `large_group_fit_count` candidates.
        """
        while (
            sum(step == self.step for step, _ in self.unconverged_candidates) < MAX_FAILED_FIT_COUNT
        ):
            shortlist = yield from self._build_shortlist(large_group_fit_count)
            heap = [
                (-self._compute_priority(index, candidate_fit), rank)
                for rank, (index, candidate_fit) in enumerate(shortlist)
            ]
            heapq.heapify(heap)
            while heap and -heap[0][0] > MIN_GAIN_BITS:
                rank = heap[0][1]
                index, candidate_fit = shortlist[rank]
                if candidate_fit.fit.has_converged:
                    return index, candidate_fit
                if candidate_fit.fit.has_failed:
                    self.exclude_unconverged_candidate(index)
                    break
                candidate_fit.fit.run_iteration()
                heapq.heapreplace(heap, (-self._compute_priority(index, candidate_fit), rank))
                yield
            else:
                return None
        return None

    def _compute_priority(self, index: int, candidate_fit: CandidateFit) -> float:
        """Return the optimistic gain of `candidate_fit` in bits, minus its penalty.

        The result is discounted for the nodes that the fit adds beyond `LARGE_GROUP_NODE_COUNT`.
        """
        penalty = self._penalties[len(candidate_fit.itemsets[-1])]
        gain = self._data.n_rows * candidate_fit.optimistic_gain - penalty
        if not candidate_fit.fit.has_converged:
            gain = max(gain, self._candidates.gain_lower_bounds[index])
        base_node_count = max(
            [LARGE_GROUP_NODE_COUNT, *(group.n_nodes for group in candidate_fit.merged_groups)]
        )
        added_node_count = max(0, len(candidate_fit.fit.diagram.states) - base_node_count)
        return float(compute_gain_per_node(gain, added_node_count))

    def _select_highest_lift_variant(
        self, index: int, candidate_fit: CandidateFit
    ) -> Coroutine[IndexedFit]:
        """Return the variant of the candidate at `index` with equal gain and the highest lift.

        A variant negates binary items, so it is another cell of a 2x2 contingency table. It has the
        same gain if it has the same absolute leverage (observed minus expected support).
        """
        columns = self._incremental_model.model.exclusive_groups
        if columns is None:
            return index, candidate_fit
        candidates, n_rows = self._candidates, self._data.n_rows

        def compute_absolute_leverage(variant_index: int) -> float:
            expected_support = n_rows * exp(candidates.log_estimates[variant_index])
            return abs(candidates.nodes.supports[variant_index] - expected_support)

        def compute_log_lift(variant_index: int) -> float:  # up to a constant
            support = candidates.nodes.supports[variant_index] or ZERO_SUPPORT_SUBSTITUTE
            return log(support) - candidates.log_estimates[variant_index]

        # Breadth-first search: the loop also visits the indices that it appends.
        variant_indices = [index]
        visited_itemsets = {candidate_fit.itemsets[-1]}
        for variant_index in islice(variant_indices, MAX_NEGATED_VARIANT_COUNT):
            variants = columns.get_negated_variants(candidates.get_itemset(variant_index))
            new_variants = [variant for variant in variants if variant not in visited_itemsets]
            if not new_variants:
                continue
            visited_itemsets.update(new_variants)
            for new_index in (yield from self._search.add_itemsets(new_variants)):
                difference = compute_absolute_leverage(new_index) - compute_absolute_leverage(index)
                if abs(difference) < LEVERAGE_TOLERANCE * n_rows:
                    variant_indices.append(new_index)

        allowed_indices = [
            variant_index
            for variant_index in variant_indices
            if candidates.gain_lower_bounds[variant_index] > -np.inf
        ]
        best_index = max(allowed_indices, key=compute_log_lift)
        best_fit = candidate_fit if best_index == index else self._start_fit(best_index)
        if (
            best_fit is not None
            and (yield from best_fit.fit.run())
            and n_rows * (candidate_fit.gain - best_fit.gain) < GAIN_TOLERANCE_BITS
        ):
            return best_index, best_fit
        return index, candidate_fit

    def _build_shortlist(self, large_group_fit_count: int) -> Coroutine[list[IndexedFit]]:
        """Return the best candidates that are within the node budget, with their fits.

        With a large group, returns at most `large_group_fit_count`. If all the best candidates are
        oversized, returns the best of their fallback subsets.
        """
        candidates = self._candidates
        skipped_count = 0
        while skipped_count < MAX_SKIPPED_CANDIDATE_COUNT:
            indices = yield from self._search.select_shortlist(self._shortlist_size)
            if large_group := self.find_large_group():
                indices = yield from self._select_by_gain_per_node(
                    large_group, min(large_group_fit_count, self._shortlist_size)
                )
            previous_count = len(self.oversized_candidates)
            shortlist = yield from self._prepare_fits(indices)
            if len(shortlist) == len(indices):
                return shortlist
            skipped_itemsets = [
                candidates.get_itemset(index)
                for _, index in self.oversized_candidates[previous_count:]
            ]
            skipped_count += len(skipped_itemsets)
            subsets = [
                itemset[-FALLBACK_SUBSET_LENGTH:]
                for itemset in skipped_itemsets
                if len(itemset) > FALLBACK_SUBSET_LENGTH
            ]
            if subsets and self._incremental_model.is_coupled:
                self._fallback_indices += yield from self._search.add_itemsets(subsets)
        if shortlist:
            return shortlist

        indices = [index for index in self._fallback_indices if not candidates.is_excluded[index]]
        indices.sort(key=lambda index: -candidates.gain_lower_bounds[index])
        indices = indices[: self._shortlist_size]
        yield from candidates.refine_estimates(indices)
        indices = [index for index in indices if candidates.gain_lower_bounds[index] > 0]
        return (yield from self._prepare_fits(indices))

    def _select_by_gain_per_node(
        self, large_group: ItemsetGroup, count: int
    ) -> Coroutine[list[int]]:
        """Return the `count` candidates with the highest gain per node added to `large_group`.

        Excludes the candidates that are found to exceed the node budget.
        """
        candidates = self._candidates
        free_node_count = self._max_nodes - large_group.n_nodes
        if free_node_count <= MIN_FREE_NODE_FRACTION * self._max_nodes:
            free_node_count = 0
        while True:  # until at least half of a batch is within the budget
            indices = candidates.select_top_candidates(NODE_ESTIMATE_BATCH_SIZE)
            nodes = select_nodes(candidates.nodes, indices)
            added_counts = estimate_added_node_counts(large_group, nodes, self._data.n_items)
            is_oversized = added_counts > free_node_count
            for index in indices[is_oversized].tolist():
                self._exclude_oversized_candidate(index)
            yield
            if 2 * np.count_nonzero(is_oversized) <= len(indices):
                break
        indices = indices[~is_oversized]
        added_counts = added_counts[~is_oversized]
        penalties = self._penalties[get_itemset_lengths(nodes)][~is_oversized]
        while True:  # until the top candidates have exact estimates
            gains = candidates.gain_lower_bounds[indices] + penalties
            order = np.argsort(-compute_gain_per_node(gains, added_counts), kind="stable")
            top_indices = indices[order[: max(count, LANE_COUNT)]].tolist()
            if not (yield from candidates.refine_estimates(top_indices)):
                return top_indices[:count]

    def _prepare_fits(self, indices: list[int]) -> Coroutine[list[IndexedFit]]:
        """Return a new or reused fit for each candidate at `indices`.

        Excludes and omits duplicates, itemsets of the model, and candidates over the node budget.
        """
        candidates, incremental_model = self._candidates, self._incremental_model
        for index in indices:
            itemset = candidates.get_itemset(index)
            # An itemset that is both closed and a generator is in the candidate set twice.
            is_duplicate = self._index_by_itemset.setdefault(itemset, index) != index
            if is_duplicate or incremental_model.has_itemset(itemset):
                candidates.is_excluded[index] = True
        indices = [index for index in indices if not candidates.is_excluded[index]]
        self._fit_by_itemset = {
            itemset: candidate_fit
            for itemset, candidate_fit in self._fit_by_itemset.items()
            if incremental_model.is_up_to_date(candidate_fit)
        }
        new_indices = [
            index
            for index in indices
            if candidates.get_itemset(index) not in self._fit_by_itemset
            and len(candidates.get_itemset(index)) <= candidates.max_itemset_length
        ]
        incremental_model.prepare_candidates(list(map(candidates.get_itemset, new_indices)))
        yield from self._start_fits(new_indices)
        indexed_fits = []
        for index in indices:
            if candidate_fit := self._fit_by_itemset.get(candidates.get_itemset(index)):
                indexed_fits.append((index, candidate_fit))
            else:
                self._exclude_oversized_candidate(index)
        self._fit_by_itemset = {fit.itemsets[-1]: fit for _, fit in indexed_fits}
        return indexed_fits

    def _start_fits(self, indices: list[int]) -> Coroutine[None]:
        """Start and store a fit for each candidate at `indices` that is within the node budget.

        Uses threads if the groups are so large that most time is in kernels, which release the GIL.
        """
        uses_threads = not self._incremental_model.is_coupled and any(
            group.n_nodes > LARGE_GROUP_NODE_COUNT // 4
            for group in self._incremental_model.model.groups
        )
        n_threads = count_available_threads() if uses_threads else 1

        def start_chunk(chunk: list[int]) -> list[CandidateFit]:
            return list(filter(None, map(self._start_fit, chunk)))

        batch_size = 1 if n_threads == 1 else FITS_PER_THREAD * n_threads
        for start in range(0, len(indices), batch_size):
            batch = indices[start : start + batch_size]
            arguments = [
                (batch[thread::n_threads],) for thread in range(min(n_threads, len(batch)))
            ]
            for candidate_fit in chain.from_iterable(run_in_threads(start_chunk, arguments)):
                self._fit_by_itemset[candidate_fit.itemsets[-1]] = candidate_fit
            yield

    def _start_fit(self, index: int) -> CandidateFit | None:
        """Return a new fit of the candidate at `index`, or None if it exceeds the node budget."""
        candidates = self._candidates
        return self._incremental_model.start_candidate_fit(
            candidates.get_itemset(index),
            candidates.nodes.supports[index] / self._data.n_rows,
            candidates.log_estimates[index],
            self._max_nodes,
        )
