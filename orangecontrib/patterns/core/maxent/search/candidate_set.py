"""The candidate itemsets generated so far, with their estimates and their h (Section 6.1)."""

from collections.abc import Sequence
from math import exp, expm1, log

import numpy as np

from ...bitset import count_trailing_zeros
from ...jit.decorators import force_inline, kernel
from ...matching import Itemset
from ..coroutines import Coroutine
from ..fitting.incremental import IncrementalModel
from ..model.inference import LOG_UNDERFLOW, ItemsetQueries
from .enumeration import ItemsetNodes, concatenate_nodes, get_itemset_lengths, get_root_items

MAX_LOG_ESTIMATE = -1e-16
"""Keeps an estimate below 1, where h is infinite."""

MIN_RELIABLE_DIFFERENCE = 1e-8
"""A smaller difference between two estimates is within the error of the fit."""

MIN_EXTRA_SUPPORT = 1.5
"""A subset must be in at least 2 more rows than its superset; the half row allows for rounding."""


@force_inline
def compute_divergence(frequency: float, log_estimate: float) -> float:
    """Return the paper's h: the KL divergence of `frequency` from exp(`log_estimate`), in bits."""
    log_estimate = min(log_estimate, MAX_LOG_ESTIMATE)
    nats = 0.0
    if frequency > 0:
        nats += frequency * (log(frequency) - log_estimate)
    if frequency < 1:
        nats += (1 - frequency) * log((frequency - 1) / expm1(log_estimate))
    return nats / log(2)


class CandidateSet:
    """An append-only list of candidate itemsets. The arrays have one entry per candidate.

    Attributes:
        nodes: the itemsets and their supports.
        log_estimates: log probabilities under the model. They are approximate if groups are coupled
            or after a lazy update, until `refine_estimates` is called.
        gain_lower_bounds: the minimum gain in bits from adding a candidate: the row count times its
            h, minus its penalty.
        is_excluded: whether a candidate may no longer be selected.
        max_itemset_length: longer candidates exceed the node budget, so they are never refined.
        n_lazy_updates: the number of lazy updates since the last full one.
        superset_index: None, or the result of `IncrementalModel.build_superset_index`, which gives
            tighter bounds for subsets of the model's itemsets.
    """

    def __init__(
        self,
        incremental_model: IncrementalModel,
        n_rows: int,
        penalties: np.ndarray,
        direction_sign: int,
    ) -> None:
        """Create an empty set.

        Args:
            penalties: in bits, for each length from 0 to the item count; infinite if disallowed.
            direction_sign: 1 or -1 to allow only supports above or below the estimate; 0 for both.
        """
        self._incremental_model = incremental_model
        self._n_rows = n_rows
        self._n_items = len(penalties) - 1
        self._penalties = penalties
        self._direction_sign = direction_sign
        self.nodes = concatenate_nodes([])
        self.log_estimates = np.empty(0)
        self.gain_lower_bounds = np.empty(0)
        self.is_excluded = np.empty(0, bool)
        self.max_itemset_length = len(penalties)
        self.n_lazy_updates = 0
        self.superset_index: tuple[np.ndarray, np.ndarray] | None = None
        self._offsets = np.empty(0)
        """Each log estimate minus the sum of its log terms; nonzero if groups are coupled."""
        self._refined_indices: set[int] = set()
        self._queries = ItemsetQueries(self.nodes.indptr, self.nodes.indices, np.empty(0))
        self._root_items = get_root_items(self.nodes)

    def __len__(self) -> int:
        return len(self.gain_lower_bounds)

    def create_empty_copy(self) -> "CandidateSet":
        """Return an empty set that scores candidates in the same way as this one."""
        copy = CandidateSet(
            self._incremental_model, self._n_rows, self._penalties, self._direction_sign
        )
        copy.superset_index = self.superset_index
        return copy

    @property
    def has_candidates(self) -> bool:
        """Whether any itemset in the set has an allowed length."""
        return bool(np.isfinite(self._penalties[get_itemset_lengths(self.nodes)]).any())

    def get_itemset(self, index: int) -> Itemset:
        indptr = self.nodes.indptr
        return tuple(self.nodes.indices[indptr[index] : indptr[index + 1]].tolist())

    def add_candidates(self, new_nodes: ItemsetNodes) -> Coroutine[None]:
        """Append `new_nodes`, and compute their estimates and gain bounds."""
        first_index = len(self)
        self.nodes = concatenate_nodes([self.nodes, new_nodes])
        self._root_items = get_root_items(self.nodes)
        yield
        new_log_terms = self._incremental_model.item_log_probabilities[new_nodes.indices]
        log_terms = np.concatenate([self._queries.log_terms, new_log_terms])
        self._queries = ItemsetQueries(self.nodes.indptr, self.nodes.indices, log_terms)
        uninitialized = np.empty(len(new_nodes.supports))
        self.log_estimates = np.concatenate([self.log_estimates, uninitialized])
        self.gain_lower_bounds = np.concatenate([self.gain_lower_bounds, uninitialized])
        self._offsets = np.concatenate([self._offsets, uninitialized])
        has_disallowed_length = np.isinf(self._penalties[get_itemset_lengths(new_nodes)])
        self.is_excluded = np.concatenate([self.is_excluded, has_disallowed_length])
        distinct_items = tuple(np.flatnonzero(np.bincount(new_nodes.indices)).tolist())
        for group in self._incremental_model.find_overlapping_groups(distinct_items):
            yield from group.update_log_terms(self._queries, self._n_items, first_index)
        self._update_offsets_and_scores(np.arange(first_index, len(self)))

    def update_estimates(self, is_lazy: bool = False) -> Coroutine[None]:
        """Re-estimate the candidates that overlap the newest group; the others barely change.

        With `is_lazy`, the estimates are only marked as approximate. The next full update then
        covers all groups.
        """
        self._refined_indices.clear()
        if self.superset_index is not None:
            self.superset_index = self._incremental_model.build_superset_index()
        if is_lazy:
            self.n_lazy_updates += 1
            return
        groups = self._incremental_model.model.groups
        changed_groups = groups if self.n_lazy_updates else groups[-1:]
        self.n_lazy_updates = 0
        for group in changed_groups:
            indices = yield from group.update_log_terms(self._queries, self._n_items)
            self._update_offsets_and_scores(indices)

    def refine_estimates(self, indices: Sequence[int]) -> Coroutine[bool]:
        """Make the estimates at `indices` exact, and return whether any was approximate."""
        approximate_indices = [
            index
            for index in indices
            if index not in self._refined_indices
            and len(self.get_itemset(index)) <= self.max_itemset_length
        ]
        are_all_exact = not (self._incremental_model.is_coupled or self.n_lazy_updates)
        if are_all_exact or not approximate_indices:
            return False
        itemsets = list(map(self.get_itemset, approximate_indices))
        self._incremental_model.record_estimation_cost(itemsets)
        log_estimates = yield from self._incremental_model.model.estimate_log_frequencies(itemsets)
        self._offsets[approximate_indices] += (
            np.nan_to_num(log_estimates, neginf=LOG_UNDERFLOW)
            - self.log_estimates[approximate_indices]
        )
        self._refined_indices.update(approximate_indices)
        self._update_scores(np.array(approximate_indices))
        return True

    def select_best_per_root(self, count: int) -> list[int]:
        """Return the indices of up to `count` candidates, by descending gain bound.

        Takes the best candidate for each root item, then the best others if those are too few.
        """
        bounds = self.gain_lower_bounds
        best_by_root = np.full(len(self._penalties), -1, np.int64)
        _find_best_per_root(self._root_items, bounds, self.is_excluded, best_by_root)
        selected = best_by_root[best_by_root >= 0]
        if len(selected) < count:
            is_unavailable = self.is_excluded | np.isinf(bounds)
            is_unavailable[selected] = True
            extra_count = count - len(selected)
            extras = self._filter_top_candidates(np.flatnonzero(~is_unavailable), extra_count)
            extras = extras[np.argsort(-bounds[extras], kind="stable")[:extra_count]]
            selected = np.concatenate([selected, extras])
        return selected[np.argsort(-bounds[selected], kind="stable")[:count]].tolist()

    def select_top_candidates(self, count: int) -> np.ndarray:
        """Return the indices of the `count` candidates with the highest gain bounds, plus ties."""
        indices = np.flatnonzero(~self.is_excluded & np.isfinite(self.gain_lower_bounds))
        return self._filter_top_candidates(indices, count)

    def _filter_top_candidates(self, indices: np.ndarray, count: int) -> np.ndarray:
        """Return those of `indices` with the `count` highest gain bounds, plus ties, in order."""
        if len(indices) <= count:
            return indices
        bounds = self.gain_lower_bounds[indices]
        return indices[bounds >= np.partition(bounds, -count)[-count]]

    def _update_offsets_and_scores(self, indices: np.ndarray) -> None:
        """Recompute the coupling offsets, estimates and gain bounds at `indices`."""
        self._offsets[indices] = self._incremental_model.estimate_coupling_offsets(
            self.nodes.indptr, self.nodes.indices, indices
        )
        self._update_scores(indices)

    def _update_scores(self, indices: np.ndarray) -> None:
        """Recompute the estimates and gain bounds at `indices` from their log terms and offsets."""
        self.log_estimates[indices] = self._offsets[indices]
        _compute_gain_bounds(
            self._queries,
            self.nodes.supports,
            self._n_rows,
            self._penalties,
            self._direction_sign,
            indices,
            self.log_estimates,
            self.gain_lower_bounds,
        )
        if self.superset_index is not None and self._direction_sign >= 0:
            itemset_masks, superset_frequencies = self.superset_index
            fallback_log_probabilities = self._incremental_model.item_log_probabilities
            if self._incremental_model.is_coupled:
                fallback_log_probabilities = np.zeros_like(fallback_log_probabilities)
            _tighten_subset_bounds(
                itemset_masks,
                superset_frequencies,
                self.nodes,
                self._n_rows,
                self._penalties,
                self.log_estimates,
                fallback_log_probabilities,
                indices,
                self.gain_lower_bounds,
            )


@kernel
def _compute_gain_bounds(
    queries: ItemsetQueries,
    supports: np.ndarray,
    n_rows: int,
    penalties: np.ndarray,
    direction_sign: int,
    indices: np.ndarray,
    log_estimates: np.ndarray,
    gain_bounds: np.ndarray,
) -> None:
    """Add the log terms of the `queries` at `indices` to `log_estimates`, and set `gain_bounds`.

    The bound is minus infinity if the support deviates from the estimate against `direction_sign`.
    """
    for index in indices:
        log_terms = queries.log_terms[queries.indptr[index] : queries.indptr[index + 1]]
        log_estimate = log_estimates[index]
        for log_term in log_terms:
            log_estimate += log_term
        log_estimates[index] = log_estimate
        gain_bounds[index] = (
            n_rows * compute_divergence(supports[index] / n_rows, log_estimate)
            - penalties[len(log_terms)]
        )
        if direction_sign and direction_sign * (supports[index] - n_rows * exp(log_estimate)) < 0:
            gain_bounds[index] = -np.inf


@kernel
def _tighten_subset_bounds(
    itemset_masks: np.ndarray,
    superset_frequencies: np.ndarray,
    nodes: ItemsetNodes,
    n_rows: int,
    penalties: np.ndarray,
    log_estimates: np.ndarray,
    fallback_log_probabilities: np.ndarray,
    indices: np.ndarray,
    gain_bounds: np.ndarray,
) -> None:
    """Update `gain_bounds` for those `nodes` at `indices` that have a superset in the model.

    The model already fits the rows of the most frequent superset, which masks a deviation in the
    other rows. So h is computed on the other rows only. If the estimate for them is below
    `MIN_RELIABLE_DIFFERENCE`, it is derived from the items' `fallback_log_probabilities`.
    `itemset_masks` and `superset_frequencies` come from `IncrementalModel.build_superset_index`.
    """
    for index in indices:
        itemset = nodes.indices[nodes.indptr[index] : nodes.indptr[index + 1]]
        for word in range(itemset_masks.shape[1]):
            supersets, fallback_log_estimate = -1, 0.0
            for item in itemset:
                supersets &= itemset_masks[item, word]
                fallback_log_estimate += fallback_log_probabilities[item]
            if supersets:
                superset_frequency = superset_frequencies[
                    64 * word + count_trailing_zeros(supersets)
                ]
                observed = nodes.supports[index] / n_rows - superset_frequency
                expected = exp(log_estimates[index]) - superset_frequency
                if observed > max(expected, MIN_EXTRA_SUPPORT / n_rows):
                    log_expected = (
                        log(expected)
                        if expected > MIN_RELIABLE_DIFFERENCE
                        else min(fallback_log_estimate, log(MIN_RELIABLE_DIFFERENCE))
                    )
                    other_fraction = 1 - superset_frequency
                    divergence = compute_divergence(
                        observed / other_fraction, log_expected - log(other_fraction)
                    )
                    gain_bounds[index] = (
                        n_rows * other_fraction * divergence - penalties[len(itemset)]
                    )
                break


@kernel
def _find_best_per_root(
    root_items: np.ndarray,
    gain_bounds: np.ndarray,
    is_excluded: np.ndarray,
    best_by_root: np.ndarray,
) -> None:
    """Write each root's best non-excluded candidate to `best_by_root`, which is initially -1."""
    for index in range(len(gain_bounds)):
        best_index = best_by_root[root_items[index]]
        if not is_excluded[index] and gain_bounds[index] > (
            gain_bounds[best_index] if best_index >= 0 else -np.inf
        ):
            best_by_root[root_items[index]] = index
