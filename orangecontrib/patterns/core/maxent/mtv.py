"""Algorithm 3: add the best itemset and refit the model, while the score decreases."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, isqrt, log, log2
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln

from ..matching import Itemset, pack_itemsets
from ..transactions import Transactions
from .candidate_selection import CandidateSelector
from .coroutines import Coroutine
from .fitting.incremental import IncrementalModel
from .fitting.incremental_row_margin import IncrementalRowMarginModel
from .model.base import MaxEntModel
from .model.row_margin import RowMarginModel
from .search.branch_and_bound import BranchAndBoundSearch, MTVSearchSpace
from .search.enumeration import EnumerationTree

MAX_LAZY_UPDATES = 30
"""With a large group, re-estimating all candidates is slow, so this many steps in a row skip it."""


class BackgroundFitError(Exception):
    """The background itemsets exceed the node budget, or their fit does not converge."""


@dataclass(frozen=True)
class MTVOptions:
    """The parameters of an `MTVSearch`."""

    search_space: MTVSearchSpace
    background: Sequence[Itemset]
    """Itemsets that are added to the model before the search, and are not reported."""
    uses_singletons: bool
    """Whether the model is constrained to the frequencies of the single items."""
    uses_length_penalty: bool
    """Whether a pattern's penalty includes the code length of its items."""
    shortlist_size: int
    """The number of candidates that are fitted at each step."""
    max_nodes: int
    """The node budget: the limit on the size of each group's diagram."""


@dataclass(frozen=True)
class AcceptedItemset:
    """The result of one step of the search."""

    itemset: Itemset
    support: int
    expected_support: float
    """Under the model before this step."""
    score: float
    """In bits, after this step."""
    model_update: Any
    """This step's update for `MaxEntModel.apply_updates`."""
    operation_count: int
    """The value of `IncrementalModel.operation_count` after this step."""


def compute_pattern_penalties(n_rows: int, n_items: int, options: MTVOptions) -> np.ndarray:
    """Return the penalty in bits for each pattern length up to `n_items`; infinite if disallowed.

    It is log2(`n_rows`) / 2, plus log2 C(`n_items`, length) with `options.uses_length_penalty`.
    """
    penalties = np.full(n_items + 1, log2(n_rows) / 2)
    if options.uses_length_penalty:
        log_factorials = gammaln(np.arange(1, n_items + 2))
        penalties += (log_factorials[-1] - log_factorials - log_factorials[::-1]) / log(2)
    penalties[: _get_min_pattern_length(options)] = np.inf
    return penalties


def _get_min_pattern_length(options: MTVOptions) -> int:
    return 2 if options.uses_singletons else 1


InitialModelState = tuple[MaxEntModel, float, int]
"""A model with no groups, its entropy in bits per row, and its number of parameters."""


def _create_uniform_model(data: Transactions, background: Sequence[Itemset]) -> InitialModelState:
    """Return the model in which every item of `data` has probability 1/2.

    The items of those `background` itemsets that are in every row are constant instead.
    """
    constant_itemsets = [
        itemset for itemset in background if (data.supports[list(itemset)] == data.n_rows).all()
    ]
    is_constant = np.isin(np.arange(data.n_items), pack_itemsets(constant_itemsets)[1])
    return MaxEntModel(np.where(is_constant, np.inf, 0.0)), float(np.sum(~is_constant)), 0


class MTVSearch:
    """A resumable MTV run. Its attributes describe a valid model at every yield of `run`.

    Attributes:
        candidate_search: generates the candidates.
        background: the background itemsets that have been processed so far.
        initial_model: the model with `background` and no patterns.
        initial_score: the score of `initial_model`, in bits.
        accepted_itemsets: the patterns, in the order of their selection.
        stop_reason: None until the run ends. Then "budget" if a skipped candidate is certain to
            lower the score, and otherwise "score".
    """

    def __init__(
        self, data: Transactions, options: MTVOptions, initial_state: InitialModelState | None
    ) -> None:
        """Set up a run on `data`. If `initial_state` is None, it starts from the uniform model."""
        self._data = data
        self._options = options
        model, entropy, n_parameters = initial_state or _create_uniform_model(
            data, options.background
        )
        item_frequencies = data.supports / data.n_rows
        self._incremental_model = (
            IncrementalRowMarginModel(model, entropy, item_frequencies)
            if isinstance(model, RowMarginModel)
            else IncrementalModel(model, entropy, item_frequencies, options.uses_singletons)
        )
        self._penalties = compute_pattern_penalties(data.n_rows, data.n_items, options)
        self._total_penalty = n_parameters * log2(data.n_rows) / 2

        self.candidate_search = BranchAndBoundSearch(
            data, options.search_space, self._penalties, self._incremental_model
        )
        if self._incremental_model.is_coupled:  # a diagram that counts n items has n * n / 2 nodes
            self.candidate_search.candidate_set.max_itemset_length = isqrt(2 * options.max_nodes)
        self._selector = CandidateSelector(
            data,
            self.candidate_search,
            self._incremental_model,
            self._penalties,
            options.shortlist_size,
            options.max_nodes,
        )
        self.background: list[Itemset] = []
        self.initial_model = self._incremental_model.model
        self.initial_score = self._compute_score()
        self.accepted_itemsets: list[AcceptedItemset] = []
        self.stop_reason: Literal["score", "budget"] | None = None

    @property
    def oversized_candidates(self) -> list[tuple[int, int]]:
        """For each candidate skipped for the node budget: the pattern count then, and its index."""
        return self._selector.oversized_candidates

    @property
    def unconverged_candidates(self) -> list[tuple[int, int]]:
        """For each candidate whose fit did not converge: the pattern count then, and its index."""
        return self._selector.unconverged_candidates

    def run(self) -> Coroutine[None]:
        """Add the background itemsets and then patterns, until `stop_reason` is set.

        The caller stores the generator. Storing it in this object would create a reference cycle
        that keeps the data alive.

        Raises:
            BackgroundFitError: if a background itemset cannot be added.
        """
        yield from self._add_background()
        yield from self.candidate_search.initialize_candidates()
        yield from self.candidate_search.run_local_search()
        candidates = self.candidate_search.candidate_set
        while selection := (yield from self._selector.select_candidate()):
            index, candidate_fit = selection
            model_update = yield from self._incremental_model.accept_candidate(candidate_fit)
            if model_update is None:
                self._selector.exclude_unconverged_candidate(index)
                continue
            self._record_pattern(index, model_update)
            yield
            yield from candidates.update_estimates(
                is_lazy=self._selector.find_large_group() is not None
                and not self._incremental_model.is_coupled
                and candidates.n_lazy_updates < MAX_LAZY_UPDATES
            )
            if not candidates.n_lazy_updates:
                yield from self.candidate_search.run_local_search()
        has_skipped_improvement = any(
            candidates.gain_lower_bounds[index] > 0
            for _, index in self.oversized_candidates + self.unconverged_candidates
        )
        self.stop_reason = "budget" if has_skipped_improvement else "score"
        self._selector.clear_fits()
        yield

    def _compute_score(self) -> float:
        """Return the data's code length under the current model plus all penalties, in bits."""
        return max(0.0, self._data.n_rows * self._incremental_model.entropy) + self._total_penalty

    def _record_pattern(self, index: int, model_update: Any) -> None:
        """Append the candidate at `index`, which is now in the model, to `accepted_itemsets`."""
        candidates = self.candidate_search.candidate_set
        itemset = candidates.get_itemset(index)
        candidates.is_excluded[index] = True
        self._total_penalty += self._penalties[len(itemset)]
        self._selector.step += 1
        self.accepted_itemsets.append(
            AcceptedItemset(
                itemset=itemset,
                support=int(candidates.nodes.supports[index]),
                expected_support=self._data.n_rows * exp(candidates.log_estimates[index]),
                score=float(self._compute_score()),
                model_update=model_update,
                operation_count=self._incremental_model.operation_count,
            )
        )

    def _add_background(self) -> Coroutine[None]:
        """Add the itemsets of `options.background` to the model and the score, one at a time."""
        data, background = self._data, self._options.background
        if not background:
            return
        tree = EnumerationTree(data, data.weights, np.ones(data.n_items, bool))
        nodes = yield from tree.count_supports(*pack_itemsets(background))
        for itemset, support in zip(background, nodes.supports.tolist(), strict=True):
            yield from self._fit_background_itemset(itemset, support)
            if len(itemset) >= _get_min_pattern_length(self._options):
                self._total_penalty += log2(data.n_rows) / 2
            self.background.append(itemset)
            self.initial_model = self._incremental_model.model
            self.initial_score = self._compute_score()
            yield

    def _fit_background_itemset(self, itemset: Itemset, support: int) -> Coroutine[None]:
        """Constrain the model to the `support` of `itemset`, unless that is redundant."""
        incremental_model = self._incremental_model
        itemset = tuple(item for item in itemset if incremental_model.model.logits[item] < np.inf)
        if not itemset:
            return
        (log_estimate,) = yield from incremental_model.model.estimate_log_frequencies([itemset])
        is_new_constraint = (
            len(itemset) >= _get_min_pattern_length(self._options)
            and log_estimate > -np.inf
            and not incremental_model.has_itemset(itemset)
        )
        if not is_new_constraint:
            return
        incremental_model.prepare_candidates([itemset])
        candidate_fit = incremental_model.start_candidate_fit(
            itemset, support / self._data.n_rows, log_estimate, self._options.max_nodes
        )
        if (
            candidate_fit is None
            or not (yield from candidate_fit.fit.run())
            or (yield from incremental_model.accept_candidate(candidate_fit)) is None
        ):
            raise BackgroundFitError
