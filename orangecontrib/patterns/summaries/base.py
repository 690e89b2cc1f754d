"""`Summary`, the base class of every miner's result, and the measures that all summaries share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ..core.jit.gc import disable_gc
from ..core.matching import Itemset, find_occurrences
from ..core.monitor import Monitor
from ..data.dataset import Dataset, RankedRows, Vocabulary
from ..data.design import AUTOMATIC_SUBJECT
from ..data.pattern_table import Measure, PatternTable, parse_pattern
from ..exceptions import DataError
from ..prediction.imputation import impute_missing_cells
from ..prediction.recommender import Recommendation, Recommender
from ..preprocessing import as_table
from ..significance.association_rules import Rule, find_rules
from ..significance.evaluation import SignificanceEvaluator, SignificanceOptions
from ..significance.findings import AssociationDirection, Finding, SignificanceResults
from ..utils.formatting import pluralize
from ..utils.pickle_registry import Storable

StopReason = Literal["score", "max_patterns", "budget", "user"]
_NULL_MONITOR = Monitor()

create_usage_measure = partial(
    Measure,
    "Usage",
    "The rows that are described with this pattern. In others, a longer one takes over.",
    bar_type="rows",
)
create_bits_saved_measure = partial(
    Measure,
    "Bits saved",
    "By how much the pattern shortens the description of the data.",
    decimals=1,
    bar_type="bits",
)


def create_count_measures(
    patterns: Sequence[Sequence[str]], supports: Any, n_rows: Any
) -> list[Measure]:
    """Return the measures for the lengths of `patterns` and their `supports`, also in percent."""
    percentages = 100 * np.array(supports) / n_rows
    lengths = list(map(len, patterns))
    return [
        Measure("Length", "The number of items in the pattern.", lengths, is_visible=False),
        Measure(
            "Support", "The number of rows that have all these items.", supports, bar_type="rows"
        ),
        Measure("Support (%)", "Their share of all rows.", percentages, 2, is_visible=False),
    ]


class MinerProtocol(Protocol):
    """The part of a miner's interface that a summary uses."""

    def create_truncated_miner(self, summary: "Summary") -> Self: ...


@dataclass(frozen=True)
class Pattern(Storable):
    """An itemset of a summary, given by its item labels."""

    items: tuple[str, ...]
    support: int
    """The number of rows that contain all the items."""
    bits_saved: float


@dataclass(frozen=True)
class Step(Storable):
    """A pattern that the miner accepted, and the score in bits just after accepting it."""

    items: tuple[str, ...]
    bits: float


@dataclass(eq=False, repr=False, kw_only=True)
class Summary(Storable, ABC):
    """A miner's result: a small set of patterns, and the model of the data that they define."""

    method_name: str
    vocabulary: Vocabulary
    dataset: Dataset | None
    """The rows that were mined; None after `without_data`."""
    patterns: Sequence[Pattern]
    """Most important first; for MTV, in the order of acceptance."""
    steps: Sequence[Step]
    bits: float
    baseline_bits: float
    """The score with no patterns."""
    ended_by: StopReason
    min_support: int | None = None
    """As a row count, whether specified or chosen automatically; None if the method has none."""
    notes: tuple[str, ...] = ()
    """Messages for the user, such as a limit that was reached or candidates that were skipped."""
    miner: MinerProtocol | None = None
    """The miner that created the summary, with its settings; None after `without_data`."""
    chance_kind: str = "auto"
    """The kind of null model that the patterns are tested against."""
    required_items: tuple[str, ...] = ()
    """The items that every pattern had to contain."""
    subject_column: str | None = AUTOMATIC_SUBJECT
    strata_column: str | None = None
    """With `subject_column`: the miner's parameters for the significance test."""

    non_finding_label: ClassVar[str] = "correction"
    """The label of a pattern that is neither a finding nor a variant of one."""

    def __repr__(self) -> str:
        return f"<{self.method_name} summary: {self.sentence()}>"

    @property
    def data(self) -> Table | None:
        """The mined table; None after `without_data`."""
        return None if self.dataset is None else self.dataset.table

    @property
    def partial(self) -> bool:
        """Whether the user stopped the run before it finished."""
        return self.ended_by == "user"

    @property
    def itemsets(self) -> list[Itemset]:
        """The patterns as tuples of ranks."""
        return [self.vocabulary.to_itemset(pattern.items) for pattern in self.patterns]

    @cached_property
    @disable_gc()
    def significance_results(self) -> SignificanceResults | None:
        """The significance test of each pattern; None if the rows were removed before testing."""
        if self.dataset is None:
            return None
        supports = np.array([pattern.support for pattern in self.patterns], np.int64)
        is_negative = np.array([direction == "apart" for direction in self._get_directions()], bool)
        to_itemset = self.vocabulary.to_itemset
        return SignificanceEvaluator(self.dataset, self._significance_options).evaluate_patterns(
            self.itemsets,
            supports,
            is_negative,
            to_itemset(self.required_items),
            list(map(to_itemset, self._get_known_patterns())),
            (to_itemset(step.items) for step in self.steps),
        )

    @property
    def _significance_options(self) -> SignificanceOptions:
        return SignificanceOptions(self.chance_kind, self.subject_column, self.strata_column)

    @property
    def listed_patterns(self) -> Sequence[tuple[str, ...]]:
        """The items of each entry of the pattern table: `patterns`, then significant subsets."""
        if self.significance_results is None:
            return [pattern.items for pattern in self.patterns]
        return self.significance_results.patterns

    @property
    def findings(self) -> list[Finding]:
        """The significant patterns, strongest first, without their redundant variants."""
        return [] if self.significance_results is None else self.significance_results.findings

    def sentence(self) -> str:
        """Return a short description of the result, for display to the user."""
        if not self.patterns and self.ended_by == "max_patterns":
            return "No pattern has been added yet."
        if not self.patterns:
            return (
                "Stopped before any pattern was found."
                if self.partial
                else self._explain_empty_result()
            )
        if self.significance_results is None:
            return f"{pluralize(len(self.patterns), 'pattern')}, not tested against chance."
        if not self.findings:
            return f"No finding: {self._explain_no_findings()}"
        negative_count = sum(finding.direction == "apart" for finding in self.findings)
        text = f"{pluralize(len(self.findings), 'finding')} beyond chance"
        return text + (f", {negative_count:,} of items that keep apart." if negative_count else ".")

    def _explain_no_findings(self) -> str:
        """Return a clause that states why no pattern is significant."""
        if self.vocabulary.has_too_few_rows:
            return "there are too few rows to tell any pattern from chance."
        if self.ended_by in ("budget", "user"):
            return "no pattern that the search got to goes clearly beyond chance."
        return "no pattern here goes clearly beyond chance."

    def rules(self, monitor: Monitor = _NULL_MONITOR) -> list[Rule]:
        """Return the association rules of the findings, except those that a simpler rule explains.

        They are computed at the first call. `monitor` receives the progress, and can cancel it.
        """
        if "_rules" not in vars(self):
            rules = find_rules(
                self._require_dataset(), self.findings, self._significance_options, monitor
            )
            vars(self)["_rules"] = rules
        return list(vars(self)["_rules"])

    def get_recommender(self, monitor: Monitor = _NULL_MONITOR) -> Recommender:
        """Return the model of an item's probability, given the other items of its row.

        It is fitted at the first call. `monitor` receives the progress, and can cancel the fit.
        """
        if "_recommender" not in vars(self):
            recommender = Recommender.fit(self._require_dataset(), self.itemsets, monitor)
            vars(self)["_recommender"] = recommender
        return vars(self)["_recommender"]

    def suggest(self, basket: Iterable[str] | str, n: int = 5) -> list[tuple[str, float]]:
        """Return the `n` most probable items to add to `basket`, as (label, probability) pairs.

        The probability is that of being the basket's next item or, for a value of a column, that
        the row has this value. Pairs are sorted by descending probability. Unknown labels in
        `basket` are ignored; if none is known, the result is the most frequent items.
        """
        return [
            (recommendation.item, recommendation.chance)
            for recommendation in self.offers(basket, n)
        ]

    def offers(self, basket: Iterable[str] | str, n: int = 5) -> list[Recommendation]:
        """Return the items of `suggest` for `basket` and `n`, each with its supporting rule."""
        recommender = self.get_recommender()
        labels = parse_pattern(basket) if isinstance(basket, str) else basket
        return recommender.recommend_items(recommender.item_index.resolve_labels(labels)[0], n)

    def fill(self, data: Any = None) -> Table:
        """Return a copy of `data`, by default the mined table, with its missing cells imputed."""
        dataset = self._require_dataset()
        table = dataset.table if data is None else as_table(data)
        result = impute_missing_cells(dataset, self.get_recommender, table, table, _NULL_MONITOR)
        return result.table

    def _require_dataset(self) -> Dataset:
        """Return `dataset`. Raise `DataError` if `without_data` has removed it."""
        if self.dataset is None:
            raise DataError("This summary holds no rows. Use the one that the miner returned.")
        return self.dataset

    def without_data(self, can_act: bool = True) -> Self:
        """Return a copy that has the same model but no rows, for saving or sharing.

        If `can_act` is true, the copy keeps its rules and its recommender, which includes
        co-occurrence counts of item pairs.
        """
        if can_act and self.dataset is not None:
            # Both need the rows, so they are cached before copying.
            self.rules()
            self.get_recommender()
        stripped = copy(self)
        if not can_act:
            vars(stripped).pop("_rules", None)
            vars(stripped).pop("_recommender", None)
        stripped.significance_results = self.significance_results
        stripped.dataset = stripped.miner = None
        return stripped

    def encode_data(self, data: Any = None) -> RankedRows:
        """Return `data`, by default the mined rows, encoded with this summary's vocabulary."""
        if isinstance(data, RankedRows):
            return data
        if data is not None and data is not self.data:
            return self.vocabulary.encode_data(data)
        if self.dataset is None:
            raise DataError("This summary holds no rows. Give it the data to work on.")
        return self.dataset.get_ranked_rows()

    def occurrences(self, data: Any = None) -> sp.csr_array:
        """Return a (rows, patterns) matrix: true where the row of `data` contains the pattern."""
        return find_occurrences(self.encode_data(data).matrix, self.itemsets)

    def compute_explanation_matrix(self, data: Any = None) -> sp.csr_array:
        """Return a (rows, patterns) matrix: true where the pattern encodes the row of `data`."""
        return self.occurrences(data)

    def build_pattern_table(self, include_significance: bool = True) -> PatternTable:
        """Return the patterns with their measures.

        If `include_significance` is true, the table has all `listed_patterns` with their test
        results, and findings come first.
        """
        name, n_rows = f"{self.method_name} patterns", self.vocabulary.n_rows
        method_measures = [
            *self._create_method_measures(),
            create_bits_saved_measure([pattern.bits_saved for pattern in self.patterns]),
        ]
        results = self.significance_results if include_significance else None
        if results is None:
            items = [pattern.items for pattern in self.patterns]
            supports = [pattern.support for pattern in self.patterns]
            count_measures = create_count_measures(items, supports, n_rows)
            return PatternTable(name, items, [*count_measures, *method_measures])
        length, support, percentage = create_count_measures(
            results.patterns, results.supports, n_rows
        )
        if results.frequencies is not None:
            tooltip = "Their share of the rows in which their columns are known, by any weights."
            percentage = replace(percentage, tooltip=tooltip, values=100 * results.frequencies)
        subset_padding = np.full(len(results.patterns) - len(self.patterns), np.nan)
        measures = [length, support, percentage, *results.create_measures(self.non_finding_label)]
        measures += [
            replace(
                measure,
                values=np.append(np.asarray(measure.values, float), subset_padding),
                visible_when_show_all=True,
            )
            for measure in method_measures
        ]
        return PatternTable(
            name,
            results.patterns,
            measures,
            results.display_order,
            results.representatives,
            results.equivalent_items,
            results.create_annotations(self.non_finding_label),
            f"Show all that {self.method_name} keeps ({len(self.patterns):,})",
            subset_count=len(subset_padding),
            design_description=results.design_description,
            footnote=results.skipped_columns_description,
        )

    def to_table(self) -> Table:
        """Return `patterns` as an Orange Table; those that are findings or variants come first."""
        pattern_table = self.build_pattern_table()
        order = pattern_table.ordered_indices
        return pattern_table.to_table(order[order < len(self.patterns)])

    def to_findings_table(self) -> Table:
        """Return the findings as an Orange Table, each followed by its variants."""
        pattern_table, order = self.build_pattern_table(), np.empty(0, int)
        if (results := self.significance_results) is not None:
            order = results.display_order[: np.count_nonzero(results.representatives >= 0)]
        table = pattern_table.to_table(order)
        table.name = f"{self.method_name} findings"
        return table

    def at_step(self, n_steps: int) -> Self:
        """Return the summary after the first `n_steps` steps, as if the run had ended there."""
        if n_steps >= max(len(self.steps), bool(self.patterns)):
            return self
        truncated = self._truncate_steps(max(n_steps, 0))
        truncated.miner = self.miner and self.miner.create_truncated_miner(truncated)
        truncated.ended_by = "max_patterns"
        truncated.subject_column = self.subject_column
        truncated.strata_column = self.strata_column
        return truncated

    def get_pruned_patterns(self, step: int) -> list[tuple[str, ...]]:
        """Return the patterns that were pruned in `step`, which is 1-based."""
        return []

    def _get_known_patterns(self) -> Sequence[tuple[str, ...]]:
        """Return the patterns that the user entered as known. No subset of one is a finding."""
        return ()

    def _get_directions(self) -> list[AssociationDirection]:
        """Return the direction of each pattern's association according to the miner."""
        return ["together"] * len(self.patterns)

    @abstractmethod
    def _create_method_measures(self) -> list[Measure]:
        """Return the measures that are specific to the mining method."""

    @abstractmethod
    def row_bits(self, data: Any = None) -> np.ndarray:
        """Return the code length of each row of `data`, in bits. It is finite for any row."""

    @abstractmethod
    def _truncate_steps(self, n_steps: int) -> Self:
        """Return a new summary with the patterns and the model of the first `n_steps` steps."""

    @abstractmethod
    def _explain_empty_result(self) -> str:
        """Return a message that states why there are no patterns, and what the user can change."""
