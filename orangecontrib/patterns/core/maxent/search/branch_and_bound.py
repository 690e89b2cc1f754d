"""Find the itemsets with the highest h: Algorithm 4, keeping the expanded nodes between steps.

For an itemset that is more frequent than expected, h is highest at its closure, so the closed
itemsets are enumerated at the start. For one that is rarer, h is highest at a generator. Generators
are mined on demand: no descendant of X has an h above h(minimum support, p(X)), so a node stays in
the frontier until that bound is high enough for the shortlist.

If no minimum support is specified, `local_search` adds candidates below that of the enumeration.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
from scipy.optimize import brentq

from ...matching import Itemset, find_occurrences, pack_itemsets
from ...transactions import Transactions
from ..coroutines import Coroutine
from ..fitting.incremental import IncrementalModel
from ..model.exclusive_groups import ExclusiveItemGroups
from .candidate_set import CandidateSet, compute_divergence
from .closed_itemsets import enumerate_candidates
from .enumeration import (
    CLOSED_ITEMSETS,
    GENERATOR_ITEMSETS,
    EnumerationTree,
    ItemsetNodes,
    add_items_to_nodes,
    concatenate_nodes,
    get_itemset_lengths,
    get_root_items,
    select_nodes,
)
from .local_search import CandidateLocalSearch

MIN_AUTO_SUPPORT = 2
"""The lower bound on an automatic minimum support: an itemset in one row is not a pattern."""

AUTO_SUPPORT_CANDIDATE_COUNT = 30_000
"""An automatic minimum support is the lowest that leaves at most this many closed itemsets."""

MAX_CANDIDATE_COUNT = 400_000
"""The limit on closed itemsets, and on generators. It bounds the memory and the time of a step."""

LOCAL_SEARCH_START_COUNT = 8
"""The local searches at each step. More can find better candidates, and take longer."""

MAX_REFINEMENT_ITERATIONS = 10
"""The limit on reselecting a shortlist after exact estimates have replaced approximate ones."""

BASE_OPERATION_BUDGET, OPERATIONS_PER_OCCURRENCE = 4_000_000_000, 1_000
"""The budget for mining each kind of itemset: a constant, plus a term for the size of the data."""

LOOKAHEAD_FRACTION = 0.7
"""Expand down to this fraction of the threshold, which falls at each step, to expand less often."""

ITEMSETS_PER_YIELD = 4096
"""Explicit itemsets are filtered in chunks of this size, so that a stop request is seen quickly."""


@dataclass(frozen=True)
class MTVSearchSpace:
    """The constraints on the itemsets that may become patterns."""

    min_support: int | None = None
    max_length: int | None = None
    required_items: Itemset = ()
    candidates: Sequence[Itemset] | None = None
    direction_sign: int = 0
    """1 allows only itemsets that are more frequent than expected, -1 only those that are rarer."""
    exclusive_groups: ExclusiveItemGroups | None = None
    """The local search never combines two items of one column, even if the model has no columns."""


def _compute_bound_margin(log_estimate: float, min_frequency: float, threshold: float) -> float:
    """Return the upper bound on h for the descendants of a node, minus `threshold`.

    A descendant has a frequency of at least `min_frequency`, and a log estimate of at most
    `log_estimate`. This is not a method: `brentq` leaves its function in a reference cycle, which
    would keep the data alive.
    """
    if log_estimate > log(min_frequency):
        return compute_divergence(min_frequency, log_estimate) - threshold
    return -threshold


class BranchAndBoundSearch:
    """Generates the candidates in an `MTVSearchSpace`, and shortlists the best under the model.

    Attributes:
        candidate_set: the candidates generated so far.
        min_support: the minimum support in effect, which a limit may have raised.
        is_complete: false if a limit has prevented the generation of an itemset with that support.
    """

    def __init__(
        self,
        data: Transactions,
        space: MTVSearchSpace,
        penalties: np.ndarray,
        incremental_model: IncrementalModel,
    ) -> None:
        """Set up the search in `data`. `penalties` has the penalty in bits for each length."""
        self.candidate_set = CandidateSet(
            incremental_model, data.n_rows, penalties, space.direction_sign
        )
        self.min_support = space.min_support
        self.is_complete = True
        self._data = data
        self._space = space
        self._incremental_model = incremental_model
        self._columns = incremental_model.model.exclusive_groups
        self._local_search: CandidateLocalSearch | None = None
        self._is_usable = data.supports < data.n_rows
        self._required_items = self._remove_constant_items(space.required_items)
        self._max_length = space.max_length or data.n_items
        budget_scale = 1 if space.min_support else data.budget_scale
        self._operation_budget = int(
            budget_scale * (BASE_OPERATION_BUDGET + OPERATIONS_PER_OCCURRENCE * len(data.indices))
        )
        max_generator_length = min(
            data.n_items, len(self._required_items) + data.n_rows.bit_length()
        )
        self._min_penalty = penalties[: max_generator_length + 1].min()
        self._frontier = concatenate_nodes([])
        """The generators that have not been expanded, without the required items."""
        self._frontier_indices = np.empty(0, np.int64)
        """Their indices in `candidate_set`."""

    def initialize_candidates(self) -> Coroutine[None]:
        """Fill `candidate_set` with the explicit candidates, or else with mined ones.

        Mined candidates are the closed itemsets, the initial candidates of the local search, and
        the roots of the tree of generators.
        """
        if self._space.candidates is not None:
            yield from self._add_valid_itemsets(self._space.candidates)
            return
        data, required_items, candidates = self._data, self._required_items, self.candidate_set
        weights = data.weights
        is_usable = self._is_usable.copy()
        if required_items:
            yield from self._add_valid_itemsets([required_items])
            weights = weights * find_occurrences(data.matrix, [required_items]).toarray().ravel()
            is_usable[list(required_items)] = False
        yield
        self._tree = tree = EnumerationTree(data, weights, is_usable)
        tree.min_support = self.min_support = self._space.min_support or MIN_AUTO_SUPPORT
        yield
        if self._max_length <= len(required_items):
            return
        max_count = MAX_CANDIDATE_COUNT if self._space.min_support else AUTO_SUPPORT_CANDIDATE_COUNT
        nodes, kind, self.min_support, self.is_complete = yield from enumerate_candidates(
            tree, self._max_length - len(required_items), max_count, self._operation_budget
        )
        yield from candidates.add_candidates(self._add_required_items(nodes))
        if self._space.min_support is None:
            candidates.superset_index = self._incremental_model.build_superset_index()
            columns = self._space.exclusive_groups
            self._local_search = CandidateLocalSearch(
                data, weights, is_usable, required_items, self._max_length, columns
            )
            rare_nodes = yield from self._local_search.find_initial_candidates(
                candidates, self.min_support
            )
            yield from candidates.add_candidates(rare_nodes)
        if kind == CLOSED_ITEMSETS and self._space.direction_sign <= 0:
            yield from self._add_generators(tree.get_singletons())
            self._candidate_limit = len(candidates) + MAX_CANDIDATE_COUNT
            self._operation_limit = tree.operation_count + self._operation_budget

    def select_shortlist(self, count: int) -> Coroutine[list[int]]:
        """Return the indices of the best `count` candidates, after making their estimates exact."""
        for _ in range(MAX_REFINEMENT_ITERATIONS):
            shortlist = yield from self._select_approximate_shortlist(count)
            if not (yield from self.candidate_set.refine_estimates(shortlist)):
                break
        return shortlist

    def run_local_search(self) -> Coroutine[None]:
        """Add the candidates that hill climbing finds from the best ones, if it is enabled."""
        if self._local_search is not None:
            start_indices = self.candidate_set.select_best_per_root(LOCAL_SEARCH_START_COUNT)
            yield from self._local_search.add_local_optima(self.candidate_set, start_indices)

    def add_itemsets(self, itemsets: Sequence[Itemset]) -> Coroutine[range]:
        """Add those of `itemsets` that are in the search space, and return their indices."""
        first_index = len(self.candidate_set)
        if self._space.candidates is not None:
            itemsets = [itemset for itemset in itemsets if itemset in self._space.candidates]
        yield from self._add_valid_itemsets(itemsets)
        return range(first_index, len(self.candidate_set))

    def _select_approximate_shortlist(self, count: int) -> Coroutine[list[int]]:
        """Return the indices of the best `count` candidates by their current estimates.

        Expands the frontier until no descendant of it can have a higher gain bound than those.
        """
        candidates, n_rows = self.candidate_set, self._data.n_rows
        while True:
            shortlist = candidates.select_best_per_root(count)
            if not len(self._frontier_indices):
                return shortlist
            is_full = len(shortlist) == count
            min_gain = candidates.gain_lower_bounds[shortlist[-1]] if is_full else -np.inf
            threshold = max(0.0, (min_gain + self._min_penalty) / n_rows)
            log_estimates = candidates.log_estimates[self._frontier_indices]
            min_frequency = self._tree.min_support / n_rows
            if _compute_bound_margin(log_estimates.max(), min_frequency, threshold) <= 0:
                return shortlist
            min_log_estimate = brentq(
                _compute_bound_margin,
                log(min_frequency),
                0.0,
                (min_frequency, LOOKAHEAD_FRACTION * threshold),
            )
            is_selected = log_estimates >= min(min_log_estimate, log_estimates.max())
            yield from self._expand_frontier(is_selected)

    def _expand_frontier(self, is_selected: np.ndarray) -> Coroutine[None]:
        """Replace the frontier nodes in the mask `is_selected` by their children.

        At the candidate or operation limit, stops expanding for good and clears `is_complete`.
        """
        selected, remaining = np.flatnonzero(is_selected), np.flatnonzero(~is_selected)
        root_order = np.argsort(get_root_items(self._frontier)[selected], kind="stable")
        parents = select_nodes(self._frontier, selected[root_order])
        self._frontier = select_nodes(self._frontier, remaining)
        self._frontier_indices = self._frontier_indices[remaining]
        batches = []
        candidate_count = len(self.candidate_set)
        is_over_limit = False
        for batch in self._tree.generate_children(parents, GENERATOR_ITEMSETS):
            batches.append(batch)
            candidate_count += len(batch.supports)
            yield
            is_over_limit = (
                candidate_count > self._candidate_limit
                or self._tree.operation_count > self._operation_limit
            )
            if is_over_limit:
                break
        yield from self._add_generators(concatenate_nodes(batches))
        if is_over_limit:
            self.is_complete = False
            self._frontier_indices = self._frontier_indices[:0]

    def _add_generators(self, nodes: ItemsetNodes) -> Coroutine[None]:
        """Add `nodes` to the candidates, and those that can have children to the frontier."""
        lengths = get_itemset_lengths(nodes) + len(self._required_items)
        expandable = np.flatnonzero((nodes.extension_bounds > 0) & (lengths < self._max_length))
        self._frontier = concatenate_nodes([self._frontier, select_nodes(nodes, expandable)])
        self._frontier_indices = np.concatenate(
            [self._frontier_indices, len(self.candidate_set) + expandable]
        )
        yield from self.candidate_set.add_candidates(self._add_required_items(nodes))

    def _add_valid_itemsets(self, itemsets: Sequence[Itemset]) -> Coroutine[None]:
        """Add those of `itemsets` that satisfy the column, length, item and support constraints."""
        required_items = set(self._required_items)
        valid_itemsets = set()
        for index, itemset in enumerate(itemsets):
            itemset = self._remove_constant_items(itemset)
            if (
                (self._columns is None or self._columns.is_feasible(itemset))
                and 0 < len(itemset) <= self._max_length
                and required_items.issubset(itemset)
            ):
                valid_itemsets.add(itemset)
            if index % ITEMSETS_PER_YIELD == 0:
                yield
        indptr, items = pack_itemsets(sorted(valid_itemsets))
        nodes = yield from self._counting_tree.count_supports(indptr, items)
        default_min_support = MIN_AUTO_SUPPORT if self._space.candidates is None else 0
        min_support = self._space.min_support or default_min_support
        yield from self.candidate_set.add_candidates(
            select_nodes(nodes, np.flatnonzero(nodes.supports >= min_support))
        )

    @cached_property
    def _counting_tree(self) -> EnumerationTree:
        """A tree over all rows and non-constant items, for the supports of explicit itemsets."""
        return EnumerationTree(self._data, self._data.weights, self._is_usable)

    def _remove_constant_items(self, itemset: Itemset) -> Itemset:
        return tuple(item for item in itemset if self._is_usable[item])

    def _add_required_items(self, nodes: ItemsetNodes) -> ItemsetNodes:
        return add_items_to_nodes(nodes, self._required_items, self._data.n_items)
