"""The view model of the Rules widget: filtered rules, descriptions and output tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from Orange.data import Table

from ..core.matching import find_occurrences
from ..core.monitor import Monitor
from ..significance.association_rules import Rule, RuleTable
from ..summaries.base import Summary
from ..utils.formatting import format_estimate, format_percent, format_ratio, join_items, pluralize
from .cache import LastValueCache
from .descriptions import format_subject_count, format_support, is_weighted_frequency
from .selection_outputs import SelectionOutputBuilder
from .summary_data import filter_patterns

SIDE_ANY, SIDE_ANTECEDENT, SIDE_CONSEQUENT = range(3)
MATCH_BOTH_SIDES, MATCH_ANTECEDENT_ONLY, MATCH_ANTECEDENT = range(3)

_CONFIDENCE_TOLERANCE = 1e-12
"""Keeps a rule whose confidence equals the minimum, despite floating-point error."""

# Limits in characters, so that long item names do not displace the rest of the sentence.
_MAX_ANTECEDENT_TEXT_LENGTH = 200
_MAX_CONSEQUENT_TEXT_LENGTH = 100


@dataclass(frozen=True)
class RuleViewState:
    """The state of the controls of the Rules widget."""

    item_filter: str
    filter_side: int
    """A `SIDE_*` constant: the part of a rule that `item_filter` applies to."""
    min_confidence_percent: int
    selection: Sequence[Sequence[str]]
    """The items of each selected rule, with the consequent last."""
    match_mode: int
    """A `MATCH_*` constant: which rows match a selected rule."""


@dataclass(frozen=True)
class RuleViewData:
    """The content and outputs of the Rules widget for one `RuleViewState`."""

    rules: Sequence[Rule]
    rule_table: RuleTable
    visible_indices: list[int]
    selected_indices: list[int]
    """The selected rules that pass the filters."""
    headline: tuple[str, str]
    selection_description: str
    outputs: tuple[Table | None, ...]
    """Visible rules, matching data and annotated data; the same tuple object while unchanged."""


class RulePresenter:
    """Computes the `RuleViewData` of a summary, and caches its expensive parts. Not thread-safe."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._cache = LastValueCache()

    def compute_view_data(self, state: RuleViewState, monitor: Monitor) -> RuleViewData:
        """Return the view data for `state`. The first call mines the rules under `monitor`."""
        summary, cache = self._summary, self._cache
        rules = cache("rules", None, lambda: summary.rules(monitor=monitor))
        rule_table = cache("rule_table", None, lambda: _create_rule_table(summary, rules))
        rule_table.outline_numbers  # noqa: B018 - computes the cached property off the GUI thread
        visible_indices = _filter_rules(rules, state)
        selection = set(map(tuple, map(summary.vocabulary.normalize_names, state.selection)))
        selected_indices = [index for index in visible_indices if rules[index].items in selection]
        selected_rules = [rules[index] for index in selected_indices]

        selection_key = (selected_indices, state.match_mode) if selected_indices else None
        matching_rows = cache(
            "matching_rows",
            selection_key,
            lambda: self._find_matching_rows(selected_rules, state.match_mode),
        )
        builder = cache("output_builder", None, lambda: SelectionOutputBuilder(summary.data))
        rule_output = cache(
            "rule_output",
            visible_indices,
            lambda: rule_table.to_table(visible_indices) if visible_indices else None,
        )
        row_outputs = cache(
            "row_outputs", selection_key, lambda: builder.create_tables(matching_rows)
        )
        outputs = cache(
            "outputs", (visible_indices, selection_key), lambda: (rule_output, *row_outputs)
        )

        if len(selected_rules) == 1:
            description = describe_rule(selected_rules[0], summary)
        elif selected_rules:
            rules_text = pluralize(len(selected_rules), "rule")
            description = f"{rules_text} selected: {pluralize(len(matching_rows), 'row')}."
        elif visible_indices:
            description = "Click a rule to read about it and to send its rows on."
        else:
            description = ""
        title, text = _format_rules_headline(summary, len(rules), len(visible_indices))
        headline = title, f"{text} {rule_table.design_description}".rstrip()
        return RuleViewData(
            rules, rule_table, visible_indices, selected_indices, headline, description, outputs
        )

    def _find_matching_rows(self, rules: Sequence[Rule], match_mode: int) -> np.ndarray:
        """Return the indices of the mined rows that match any of `rules` under `match_mode`."""
        if not rules or (dataset := self._summary.dataset) is None:
            return np.empty(0, np.intp)
        matrix = self._summary.encode_data().matrix
        to_itemset = self._summary.vocabulary.to_itemset
        antecedents = [to_itemset(rule.given) for rule in rules]
        rule_itemsets = [to_itemset(rule.items) for rule in rules]
        antecedent_counts = np.diff(find_occurrences(matrix, antecedents).indptr)
        rule_counts = np.diff(find_occurrences(matrix, rule_itemsets).indptr)
        if match_mode == MATCH_BOTH_SIDES:
            return np.flatnonzero(rule_counts)
        if match_mode == MATCH_ANTECEDENT_ONLY:
            # A row in which the consequent's column is missing does not contradict the rule.
            markers = dataset.missing_values.marker_by_item
            missing_items = [markers[to_itemset([rule.then])[0]] for rule in rules]
            unknown_itemsets = [
                tuple(sorted((*antecedent, int(item))))
                for antecedent, item in zip(antecedents, missing_items, strict=True)
                if item >= 0
            ]
            unknown_counts = np.diff(find_occurrences(matrix, unknown_itemsets).indptr)
            return np.flatnonzero(antecedent_counts - rule_counts - unknown_counts)
        return np.flatnonzero(antecedent_counts)


def _create_rule_table(summary: Summary, rules: Sequence[Rule]) -> RuleTable:
    """Return the table of `rules`, with the design description and the footnote of `summary`."""
    rule_table = RuleTable.from_rules(rules, summary.vocabulary.n_rows)
    if (significance := summary.significance_results) is None:
        return rule_table
    return replace(
        rule_table,
        design_description=significance.design_description,
        footnote=significance.skipped_columns_description,
    )


def _filter_rules(rules: Sequence[Rule], state: RuleViewState) -> list[int]:
    """Return the indices of the `rules` that pass the item and confidence filters of `state`."""
    slice_by_side = {SIDE_ANTECEDENT: slice(-1), SIDE_CONSEQUENT: slice(-1, None)}
    side = slice_by_side.get(state.filter_side, slice(None))
    min_confidence = state.min_confidence_percent / 100 - _CONFIDENCE_TOLERANCE
    return [
        index
        for index in filter_patterns([rule.items[side] for rule in rules], state.item_filter)
        if rules[index].confidence >= min_confidence
    ]


def _format_rules_headline(
    summary: Summary, rule_count: int, visible_count: int
) -> tuple[str, str]:
    """Return the title and text for `rule_count` rules, of which `visible_count` are visible."""
    positive_count = sum(finding.direction == "together" for finding in summary.findings)
    if not positive_count:
        negative_note = " Items that keep apart give no rules." if summary.findings else ""
        return "No rules", summary.sentence() + negative_note
    title = f"{pluralize(rule_count, 'rule')} from {pluralize(positive_count, 'finding')}"
    text = (
        f"Counted in {pluralize(summary.vocabulary.n_rows, 'row')}. Each goes beyond chance, and "
        "says more than any shorter rule."
    )
    if visible_count < rule_count:
        visible_text = f"{visible_count:,}" if visible_count else "none"
        text += f" The filters leave {visible_text}."
    return title, text


def describe_rule(rule: Rule, summary: Summary) -> str:
    """Describe the support, confidence, expected support and any revenue of `rule` in `summary`."""
    row_count = summary.vocabulary.n_rows
    known_row_count = rule.known_row_count or row_count
    frequency = rule.share or rule.support / row_count
    antecedent_text = join_items(rule.given, _MAX_ANTECEDENT_TEXT_LENGTH)
    consequent_text = join_items([rule.then], _MAX_CONSEQUENT_TEXT_LENGTH)
    confidence_text = format_percent(rule.confidence)
    baseline_text = f"of all rows, {format_percent(rule.confidence / rule.lift)} do."
    if is_weighted_frequency(frequency, rule.support, known_row_count):
        text = (
            f"In {format_support(rule.support, frequency, known_row_count, row_count)}. By weight, "
            f"{confidence_text} of the rows with {antecedent_text} have {consequent_text}; "
            f"{baseline_text}"
        )
    else:
        antecedent_support = round(rule.support / rule.confidence)
        text = (
            f"Of the {pluralize(antecedent_support, 'row')} with {antecedent_text}, "
            f"{rule.support:,} ({confidence_text}) have {consequent_text}; {baseline_text}"
        )
        if known_row_count < row_count:
            text += f" Only the {known_row_count:,} rows with these columns filled in count."
    text += (
        f" Chance would give {format_estimate(rule.by_chance)}, so the ratio is "
        f"{format_ratio(rule.ratio)}."
    )
    if rule.subject_count is not None and (significance := summary.significance_results):
        subjects_text = format_subject_count(rule.subject_count, significance.subject_column)
        text += f" Both sides occur for {subjects_text}."
    return text if rule.revenue is None else f"{text} Revenue: {rule.revenue:,.2f}."
