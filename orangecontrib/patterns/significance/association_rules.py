"""Association rules derived from findings. `doc/methods-actions.md` has the method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from Orange.data import StringVariable, Table

from ..core.matching import Itemset
from ..core.monitor import Monitor
from ..core.rules.antecedent_pruning import AntecedentPruner
from ..core.sampling_design import SamplingDesign
from ..data.dataset import Dataset
from ..data.pattern_table import Measure, PatternTable, format_pattern
from ..data.revenue import compute_revenues, create_revenue_measures
from ..utils.pickle_registry import Storable
from .evaluation import SignificanceEvaluator, SignificanceOptions
from .findings import MIN_EXPECTED_SUPPORT, Finding


@dataclass(frozen=True)
class Rule(Storable):
    """An association rule with the antecedent `given` and the single consequent `then`."""

    given: tuple[str, ...]
    then: str
    support: int
    """The number of rows that contain the antecedent and the consequent."""
    confidence: float
    """The weighted fraction of the rows with `given` that contain `then`, where that is known."""
    lift: float
    """The confidence, divided by the frequency of `then`."""
    by_chance: float
    """The expected value of `support` under the null model."""
    finding: int
    """The index, in the summary's `findings`, of the first finding that gives this rule."""
    revenue: float | None = None
    subject_count: int | None = None
    """The number of subjects that have a row with both sides; None without subjects."""
    share: float | None = None
    """The weighted fraction with both sides, among the rows in which their columns are known."""
    known_row_count: int | None = None
    """The number of rows in which the columns of both sides are known."""

    @property
    def items(self) -> tuple[str, ...]:
        return (*self.given, self.then)

    @property
    def ratio(self) -> float:
        return self.support / max(self.by_chance, MIN_EXPECTED_SUPPORT)

    def __str__(self) -> str:
        return f"{', '.join(self.given)} → {self.then}"


class _CandidateRule(NamedTuple):
    antecedent: Itemset
    consequent: int
    antecedent_support: int
    support: int
    finding_index: int

    @property
    def itemset(self) -> Itemset:
        return tuple(sorted((*self.antecedent, self.consequent)))


def find_rules(
    dataset: Dataset, findings: Sequence[Finding], options: SignificanceOptions, monitor: Monitor
) -> list[Rule]:
    """Return the significant rules of `findings`, by descending leverage and then confidence."""
    candidates = _generate_candidate_rules(dataset, findings, monitor.create_subrange(0, 0.8))
    support_by_itemset = {candidate.itemset: candidate.support for candidate in candidates}
    if not (itemsets := list(support_by_itemset)):
        return []
    # A subset of a finding is not necessarily significant, so each rule's itemset is tested.
    supports = np.array(list(support_by_itemset.values()), np.int64)
    is_negative = np.zeros(len(itemsets), bool)
    evaluator = SignificanceEvaluator(dataset, options)
    tests = evaluator.test_itemsets(itemsets, supports, is_negative)
    subject_counts = tests.estimates.subject_counts
    design = dataset.get_design(options.subject_column, options.strata_column).sampling_design
    confidences, lifts = _compute_confidences(dataset, design, candidates)
    revenues = compute_revenues(dataset, itemsets)
    index_by_itemset = {itemset: index for index, itemset in enumerate(itemsets)}
    vocabulary, rules = dataset.vocabulary, []
    for candidate, confidence, lift in zip(candidates, confidences, lifts, strict=True):
        index = index_by_itemset[candidate.itemset]
        if tests.is_significant[index]:
            rules.append(
                Rule(
                    given=vocabulary.get_labels(candidate.antecedent),
                    then=vocabulary.labels[candidate.consequent],
                    support=candidate.support,
                    confidence=confidence,
                    lift=lift,
                    by_chance=float(tests.estimates.expected_supports[index]),
                    finding=candidate.finding_index,
                    revenue=None if revenues is None else float(revenues[index]),
                    subject_count=None if subject_counts is None else int(subject_counts[index]),
                    share=float(tests.estimates.frequencies[index]),
                    known_row_count=int(tests.estimates.known_row_counts[index]),
                )
            )
    return sorted(
        rules, key=lambda rule: (round(rule.by_chance - rule.support, 6), -rule.confidence)
    )


def _compute_confidences(
    dataset: Dataset, design: SamplingDesign, rules: Sequence[_CandidateRule]
) -> tuple[list[float], list[float]]:
    """Return the weighted confidences and lifts of `rules`, where their columns are known."""
    matrix, missing_items = dataset.matrix, dataset.missing_values.marker_by_item
    if design.weights is None and (missing_items < 0).all():
        confidences = np.array([rule.support / rule.antecedent_support for rule in rules])
        consequent_supports = dataset.vocabulary.supports[[rule.consequent for rule in rules]]
        return confidences.tolist(), (confidences * design.n_rows / consequent_supports).tolist()
    tidlists, weights = matrix.tocsc(), design.row_weights

    @cache
    def get_row_mask(item: int) -> np.ndarray:
        return tidlists[:, [item]].toarray().ravel() if item >= 0 else np.zeros(len(weights), bool)

    pairs = []
    for rule in rules:
        is_known = ~np.any([get_row_mask(missing_items[item]) for item in rule.itemset], axis=0)
        has_antecedent = is_known & np.all(list(map(get_row_mask, rule.antecedent)), axis=0)
        consequent_weights = weights * get_row_mask(rule.consequent)
        confidence = consequent_weights[has_antecedent].sum() / weights[has_antecedent].sum()
        frequency = consequent_weights[is_known].sum() / weights[is_known].sum()
        pairs.append((float(confidence), float(confidence / frequency)))
    return [confidence for confidence, _ in pairs], [lift for _, lift in pairs]


def _generate_candidate_rules(
    dataset: Dataset, findings: Sequence[Finding], monitor: Monitor
) -> list[_CandidateRule]:
    """Return the distinct pruned rules of the positive `findings` and their variants."""
    pruner = AntecedentPruner(dataset.matrix)
    candidates: dict[tuple[Itemset, int], _CandidateRule] = {}
    for index, finding in enumerate(findings):
        if finding.direction != "together":
            continue
        for pattern in (finding, *finding.variants):
            monitor.raise_if_stopped()
            monitor.report_progress(index / len(findings))
            for rule in pruner.generate_rules(dataset.vocabulary.to_itemset(pattern.core)):
                candidates.setdefault(rule[:2], _CandidateRule(*rule, index))
    return list(candidates.values())


class RuleTable(PatternTable):
    """A table of rules. Each pattern lists the antecedent's items and then the consequent."""

    @classmethod
    def from_rules(cls, rules: Sequence[Rule], n_rows: int) -> "RuleTable":
        """Return the table of `rules`, which were mined from `n_rows` rows."""

        def collect_values(name: str) -> np.ndarray:
            return np.array([getattr(rule, name) for rule in rules], float)

        supports, confidences = collect_values("support"), collect_values("confidence")
        shares = np.array([rule.share or rule.support / n_rows for rule in rules], float)
        expected_supports = collect_values("by_chance")
        finding_numbers = collect_values("finding") + 1
        confidence_tip = "Of the rows with the left side, the share that have the right side."
        lift_tip = "The confidence, divided by the share of all rows that have the right side."
        ratio_tip = (
            "Its rows, divided by those that chance alone would give all its items. Unlike the "
            "lift, it allows for big baskets having more of everything."
        )
        has_revenue = bool(rules) and rules[0].revenue is not None
        subject_measures = []
        if rules and rules[0].subject_count is not None:
            tooltip = "How many subjects, such as customers, have a row with both sides."
            subject_measures.append(Measure("Subjects", tooltip, collect_values("subject_count")))
        measures = [
            Measure("Support", "The rows with the items of both sides.", supports, bar_type="rows"),
            Measure("Support (%)", "Their share.", 100 * shares, 2, is_visible=False),
            Measure("Confidence (%)", confidence_tip, 100 * confidences, 2, unit="%"),
            Measure("Confidence", confidence_tip, confidences, 4, is_visible=False),
            Measure("Lift", lift_tip, collect_values("lift"), 2, unit="×"),
            Measure("By chance", "The rows by chance.", expected_supports, 1, is_visible=False),
            Measure("Ratio", ratio_tip, collect_values("ratio"), 2, unit="×"),
            *subject_measures,
            *create_revenue_measures(collect_values("revenue") if has_revenue else None),
            Measure("Finding", "The finding's number.", finding_numbers, is_visible=False),
        ]
        return cls("Rules", [rule.items for rule in rules], measures, column_header="Rule")

    def format_label(self, index: int, expand_equivalents: bool = False) -> str:
        *antecedent, consequent = self.get_display_names(index, expand_equivalents)
        return f"{', '.join(antecedent)} → {consequent}"

    def to_table(self, indices: Any = None) -> Table:
        """Return the rules at `indices` as a pattern table with the extra metas If and Then."""
        table = super().to_table(indices)
        selected: Iterable[int] = self.ordered_indices if indices is None else indices
        for name, side in (("If", slice(-1)), ("Then", slice(-1, None))):
            texts = [format_pattern(self.patterns[index][side]) for index in selected]
            table = table.add_column(StringVariable(name), np.array(texts, object), to_metas=True)
        return table
