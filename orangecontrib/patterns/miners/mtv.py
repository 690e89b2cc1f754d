"""MTV: greedy selection of the most informative itemsets under a maximum entropy model."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, Self, get_args

from ..core.matching import find_occurrences
from ..core.maxent.mtv import BackgroundFitError, MTVOptions, MTVSearch
from ..core.maxent.search.branch_and_bound import MTVSearchSpace
from ..core.monitor import Monitor
from ..data.dataset import Dataset
from ..data.null_model import NullModelKind
from ..data.pattern_table import parse_pattern, resolve_itemsets
from ..exceptions import DataError
from ..summaries.base import Step, StopReason
from ..summaries.maxent import MaxEntPattern, MaxEntSummary
from ..utils.formatting import pluralize
from .base import Miner, ParameterMapper, check_min_value

MAX_NODE_BUDGET = 200_000
"""The upper limit of `max_nodes`. The time and memory of a fit grow with the diagram's size."""
DEFAULT_MAX_PATTERNS = 20
"""Trades run time against completeness. A run gets the budget of at least this many patterns."""
SIGN_BY_DIRECTION = {"both": 0, "together": 1, "apart": -1}
_BASE_OPERATION_BUDGET = 300_000_000
"""Per pattern; about a third of a second of fitting the row margin model."""
_OPERATION_BUDGET_PER_ENTRY = 100
"""Per pattern and matrix entry, so that large data gets a larger budget."""
_ASSUMED_REMAINING_PATTERN_COUNT = 30
"""Without `max_patterns` the total is unknown, so the progress assumes this many more."""


def compute_operation_budget_per_pattern(dataset: Dataset) -> int:
    """Return the row margin operations that a run on `dataset` may use per requested pattern."""
    return _BASE_OPERATION_BUDGET + _OPERATION_BUDGET_PER_ENTRY * dataset.matrix.nnz


@dataclass
class MTV(Miner[MaxEntSummary]):
    """A miner that repeatedly adds the itemset that most improves a maximum entropy model.

    Args:
        min_support: a row count as an int, a fraction of the rows as a float, or None to search
            at any support.
        chance: the null model. "items" has only the item frequencies, as in the paper. "columns"
            adds that a row of a table has one value in each column, "sizes" adds the distribution
            of basket sizes, and "auto" selects one of those two.
        direction: "together" or "apart" for only the patterns that are more, or less, frequent
            than expected.
        max_patterns: the maximum number of patterns; None to run until the score stops improving.
        max_length: the maximum number of items in a pattern.
        penalty: "bic" is the paper's score. "mdl" adds the cost of encoding a pattern's items.
        shortlist: the number of top candidates that are fitted at each step. The paper uses 1.
        background: patterns that are known already, as a pattern table or a list.
        candidates: restrict the search to these patterns.
        must_contain: items that every pattern must contain.
        singletons: whether the initial model includes the item frequencies.
        max_nodes: the maximum size of the decision diagram of a group of overlapping patterns.
    """

    min_support: float | None = None
    _: KW_ONLY
    chance: NullModelKind = "auto"
    direction: Literal["both", "together", "apart"] = "both"
    max_patterns: int | None = DEFAULT_MAX_PATTERNS
    max_length: int | None = None
    penalty: Literal["mdl", "bic"] = "mdl"
    shortlist: int = 24
    background: Any = None
    candidates: Any = None
    must_contain: Any = None
    singletons: bool = True
    max_nodes: int = 20_000

    def __post_init__(self) -> None:
        check_min_value("max_patterns", self.max_patterns, 0)
        check_min_value("max_length", self.max_length, 2 if self.singletons else 1)
        check_min_value("shortlist", self.shortlist, 1)
        choices_by_parameter = {
            "penalty": ("mdl", "bic"),
            "chance": get_args(NullModelKind),
            "direction": SIGN_BY_DIRECTION,
        }
        for name, choices in choices_by_parameter.items():
            if (value := getattr(self, name)) not in choices:
                raise DataError(f"{name} must be one of {tuple(choices)}, got {value!r}.")
        if not self.singletons and self.chance not in ("auto", "items"):
            raise DataError(
                f"chance must be 'items' or 'auto' if singletons=False, got {self.chance!r}."
            )
        if not 2 <= self.max_nodes <= MAX_NODE_BUDGET:
            raise DataError(
                f"max_nodes must be between 2 and {MAX_NODE_BUDGET:,}, got {self.max_nodes}."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1.0 had no `chance` parameter, and always used the "items" model.
        super().__setstate__({"chance": "items"} | state)

    @property
    def null_model_kind(self) -> str:
        return self.chance if self.singletons else "items"

    def map_method_parameters(self, mapper: ParameterMapper) -> Self:
        return replace(
            self,
            min_support=mapper.map_support(self.min_support),
            background=mapper.map_patterns(self.background),
            candidates=mapper.map_candidates(self.candidates, None),
            must_contain=mapper.map_items(self.must_contain),
        )

    def build_summary(self, dataset: Dataset, monitor: Monitor, cache: dict) -> MaxEntSummary:
        """Mine `dataset`, resuming the run in `cache` if only `max_patterns` differs."""
        # The key has the absolute support, since 1 == 1.0 although they mean different supports.
        min_support = dataset.to_absolute_support(self.min_support)
        key = (
            dataset,
            replace(
                self,
                min_support=min_support,
                max_patterns=None,
                subject_column=None,
                strata_column=None,
            ),
        )
        # The run is removed while it advances, since it cannot be resumed after an exception.
        cached_key, run = cache.pop("run", (None, None))
        run = run if key == cached_key else MTVRun(self, dataset)
        summary = run.advance(self.max_patterns, monitor)
        cache["run"] = key, run
        return summary


class MTVRun:
    """A resumable MTV search on one data set: it can be stopped, and later extended."""

    def __init__(self, miner: MTV, dataset: Dataset) -> None:
        self._dataset = dataset
        vocabulary = dataset.vocabulary
        background, self._notes = resolve_itemsets(
            vocabulary, () if miner.background is None else miner.background, "known pattern"
        )
        candidates = None
        if miner.candidates is not None:
            candidates, notes = resolve_itemsets(vocabulary, miner.candidates, "candidate")
            self._notes += notes
        must_contain = () if miner.must_contain is None else miner.must_contain
        self._search_space = MTVSearchSpace(
            dataset.to_absolute_support(miner.min_support),
            miner.max_length,
            vocabulary.to_itemset(
                parse_pattern(must_contain) if isinstance(must_contain, str) else must_contain
            ),
            candidates,
            SIGN_BY_DIRECTION[miner.direction],
            dataset.exclusive_groups,
        )
        required_items = self._search_space.required_items
        self._notes += tuple(
            f"“{vocabulary.labels[item]}” is in every row, so it stays out of the patterns."
            for item in required_items
            if vocabulary.supports[item] == vocabulary.n_rows
        )
        options = MTVOptions(
            self._search_space,
            background,
            miner.singletons,
            miner.penalty == "mdl",
            miner.shortlist,
            miner.max_nodes,
        )
        null_model = dataset.get_null_model(miner.null_model_kind)
        initial_state = None
        if miner.singletons:
            initial_state = null_model.model, null_model.entropy_bits, null_model.n_parameters
        self._mtv_search = MTVSearch(dataset.transactions, options, initial_state)
        self._null_model_kind = null_model.kind
        self._coroutine = self._mtv_search.run()
        self._required_items_frequency = self._count_support(required_items) / vocabulary.n_rows
        self._background_count = len(background)
        self._patterns: list[MaxEntPattern] = []

    def advance(self, max_patterns: int | None, monitor: Monitor) -> MaxEntSummary:
        """Continue the search until it has `max_patterns` patterns or ends; return the summary.

        The result equals that of an uninterrupted run. `monitor` can stop the search earlier.
        """
        search = self._mtv_search
        while not search.stop_reason and (
            len(search.accepted_itemsets) < self._compute_pattern_limit(max_patterns)
            or len(search.background) < self._background_count
        ):
            if monitor.should_stop():
                return self._build_summary("user")
            previous_count = len(search.accepted_itemsets)
            try:
                next(self._coroutine)
            except BackgroundFitError:
                raise DataError(
                    f"Only the first {pluralize(len(search.background), 'known pattern')} can be "
                    "modelled: they overlap too much. Give fewer, or raise the budget."
                ) from None
            if (pattern_count := len(search.accepted_itemsets)) > previous_count:
                total_count = max_patterns or pattern_count + _ASSUMED_REMAINING_PATTERN_COUNT
                monitor.report_progress(pattern_count / total_count)
                monitor.report_partial_result(lambda: self._build_summary("user"))
        pattern_limit = self._compute_pattern_limit(max_patterns)
        if len(search.accepted_itemsets) < pattern_limit:
            return self._build_summary(search.stop_reason or "user")
        if pattern_limit == max_patterns:
            return self._build_summary("max_patterns", max_patterns)
        summary = self._build_summary("budget", int(pattern_limit))
        note = (
            "The rows are so long that the search reached its limit of work after "
            f"{pluralize(int(pattern_limit), 'pattern')}. To give it more time, ask for over "
            f"{max(max_patterns or 0, DEFAULT_MAX_PATTERNS):,}."
        )
        return replace(summary, notes=(*summary.notes, note))

    def _compute_pattern_limit(self, max_patterns: int | None) -> float:
        """Return the pattern count at which the operation budget was exceeded, if it has been.

        Otherwise return `max_patterns`, or infinity if that is None.
        """
        if max_patterns is None:
            return float("inf")
        budget_per_pattern = compute_operation_budget_per_pattern(self._dataset)
        operation_budget = max(max_patterns, DEFAULT_MAX_PATTERNS) * budget_per_pattern
        for count, accepted in enumerate(self._mtv_search.accepted_itemsets[:max_patterns], 1):
            if accepted.operation_count > operation_budget:
                return count
        return max_patterns

    def _build_summary(
        self, stop_reason: StopReason, pattern_count: int | None = None
    ) -> MaxEntSummary:
        """Return the summary of the first `pattern_count` accepted itemsets; by default, of all."""
        search = self._mtv_search
        vocabulary = self._dataset.vocabulary
        required_items = self._search_space.required_items
        for accepted in search.accepted_itemsets[len(self._patterns) :]:
            previous_score = self._patterns[-1].score if self._patterns else search.initial_score
            other_items = set(accepted.itemset) - set(required_items)
            self._patterns.append(
                MaxEntPattern(
                    items=vocabulary.get_labels(accepted.itemset),
                    support=accepted.support,
                    bits_saved=previous_score - accepted.score,
                    expected=accepted.expected_support,
                    score=accepted.score,
                    rest_support=self._count_support(other_items) if required_items else 0,
                )
            )
        patterns = tuple(self._patterns[:pattern_count])
        return MaxEntSummary(
            method_name="MTV",
            chance_kind=self._null_model_kind,
            vocabulary=vocabulary,
            dataset=self._dataset,
            patterns=patterns,
            steps=tuple(Step(pattern.items, pattern.score) for pattern in patterns),
            bits=patterns[-1].score if patterns else search.initial_score,
            baseline_bits=search.initial_score,
            ended_by=stop_reason,
            min_support=search.candidate_search.min_support,
            notes=self._notes + self._describe_reached_limits(pattern_count),
            required_items=vocabulary.get_labels(required_items),
            required_items_frequency=self._required_items_frequency,
            background=tuple(map(vocabulary.get_labels, search.background)),
            initial_model=search.initial_model,
            model_updates=tuple(
                accepted.model_update for accepted in search.accepted_itemsets[:pattern_count]
            ),
            empty_reason="" if patterns else self._explain_empty_result(stop_reason),
        )

    def _count_support(self, items: Collection[int]) -> int:
        """Return the number of rows that contain all `items`."""
        matrix = self._dataset.matrix
        return find_occurrences(matrix, [tuple(sorted(items))]).nnz if items else matrix.shape[0]

    def _describe_reached_limits(self, pattern_count: int | None) -> tuple[str, ...]:
        """Return a note for each limit that affected the first `pattern_count` patterns."""
        search = self._mtv_search
        requested_support = self._search_space.min_support
        notes = []
        if requested_support:
            effective_support = search.candidate_search.min_support or requested_support
            if effective_support > requested_support:
                notes.append(
                    "There are too many itemsets at a minimum support of "
                    f"{pluralize(requested_support, 'row')}, "
                    f"so it was raised to {pluralize(effective_support, 'row')}."
                )
        if not search.candidate_search.is_complete:
            notes.append(
                "There are too many itemsets to consider them all, so a better pattern may have "
                "been missed. Raise the minimum support, or use fewer columns."
            )
        for skipped_candidates, cause in (
            (search.oversized_candidates, "that would have made the model larger than its budget"),
            (search.unconverged_candidates, "whose fit did not converge"),
        ):
            steps = [
                step
                for step, _ in skipped_candidates
                if pattern_count is None or step < pattern_count
            ]
            if steps:
                count_text = pluralize(len(steps), "candidate")
                notes.append(f"From pattern {steps[0] + 1} on, passed over {count_text} {cause}.")
        return tuple(notes)

    def _explain_empty_result(self, stop_reason: StopReason) -> str:
        """Return why no pattern was accepted; empty if the null model simply explains the data."""
        search = self._mtv_search.candidate_search
        space = self._search_space
        vocabulary = self._dataset.vocabulary
        if stop_reason == "budget":
            return "No pattern fits the budget for the model's size. Raise the budget."
        non_constant_supports = vocabulary.supports[vocabulary.supports < vocabulary.n_rows]
        if len(non_constant_supports) == 0:
            return "All rows are the same, so there is nothing for a pattern to explain."
        if space.candidates is not None:
            return "None of the candidates that the settings allow is worth its cost."
        support_text = pluralize(search.min_support or 1, "row")
        if search.candidate_set.has_candidates:
            if space.required_items:
                return "No pattern with the required items is worth its cost."
            if space.direction_sign:
                verb = "go together" if space.direction_sign > 0 else "keep apart"
                return f"No items {verb} beyond chance."
            if (space.min_support or 0) > 2:
                return (
                    f"No pattern in {support_text} or more is worth its cost. "
                    "To look for rarer ones, lower the minimum support."
                )
            return ""
        if space.required_items:
            return (
                "No pattern that the settings allow has the required items and is in "
                f"{support_text}."
            )
        return (
            f"No combination of items is in {support_text} or more; the most frequent item is in "
            f"{pluralize(int(non_constant_supports[0]), 'row')}."
            + (" Lower the minimum support." if space.min_support else "")
        )
