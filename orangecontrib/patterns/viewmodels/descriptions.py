"""Descriptions of a summary, its patterns and its steps, as plain text without markup."""

from collections.abc import Sequence
from math import isclose, isnan

import numpy as np

from ..significance.findings import NO_REPRESENTATIVE, NO_SOURCE, SignificanceResults
from ..summaries.base import Summary
from ..utils.formatting import (
    format_estimate,
    format_p_value,
    format_percent,
    format_ratio,
    join_items,
    pluralize,
)
from .summary_data import StepView, SupportEstimate

_MIN_DISPLAYED_SUPPORT = 0.05
"""A smaller expected support would round to 0 at one decimal."""
_MAX_LISTED_PRUNED_COUNT = 2
"""A step's description lists this many pruned patterns and counts the rest, to stay short."""
_MAX_LISTED_FINDING_COUNT = 2
"""A pattern's description names this many of the findings that it contains."""

# Limits in characters, so that a long pattern does not displace the rest of the text.
_MAX_TITLE_LENGTH = 200
_MAX_PRUNED_PATTERN_LENGTH = 60
_MAX_CONTAINED_PATTERN_LENGTH = 80
_MAX_ADDED_PATTERN_LENGTH = 300


def _format_expected_support(support: float) -> str:
    return "almost none" if support < _MIN_DISPLAYED_SUPPORT else format_estimate(support)


def _explain_no_findings(summary: Summary) -> str:
    """Return a sentence on the likely reason why `summary` has no findings."""
    if summary.vocabulary.has_too_few_rows:
        row_count = summary.vocabulary.min_row_count
        return f"Among this many items, even the clearest pattern needs {row_count} rows of data."
    if summary.ended_by in ("budget", "user"):
        return "The search ended early, so there may be more."
    return "More rows may show more."


def is_weighted_frequency(frequency: float, support: int, row_count: int) -> bool:
    """Return whether sampling weights make `frequency` differ from `support` / `row_count`."""
    return not isclose(frequency * row_count, support, abs_tol=1e-6)


def format_frequency(frequency: float, support: int, row_count: int) -> str:
    """Return `frequency` in percent, marked as weighted unless it is `support` / `row_count`."""
    suffix = ", weighted" if is_weighted_frequency(frequency, support, row_count) else ""
    return format_percent(frequency) + suffix


def format_support(support: int, frequency: float, known_row_count: int, row_count: int) -> str:
    """Return a phrase such as '19 of 60 rows (32%)', of the `known_row_count` in `row_count`."""
    text = f"{support:,} of {pluralize(known_row_count, 'row')}"
    if known_row_count < row_count:
        text += " with these columns filled in"
    if isnan(frequency):
        return text
    return f"{text} ({format_frequency(frequency, support, known_row_count)})"


def format_subject_count(subject_count: int, subject_column: str | None) -> str:
    """Return a phrase such as '12 subjects (“Customer”)'."""
    return f"{pluralize(subject_count, 'subject')} (“{subject_column}”)"


def _count_verdicts(significance: SignificanceResults, entries: slice) -> list[str]:
    """Return the non-zero counts of findings and variants among the `entries` of `significance`."""
    representatives = significance.representatives
    is_finding = representatives == np.arange(len(representatives))
    is_variant = (representatives != NO_REPRESENTATIVE) & ~is_finding
    counts = {"finding": is_finding[entries].sum(), "variant": is_variant[entries].sum()}
    return [pluralize(int(count), noun) for noun, count in counts.items() if count]


def _describe_pattern_counts(summary: Summary, significance: SignificanceResults) -> str:
    """Count the patterns of `summary` by verdict, and then their significant subsets."""
    pattern_count = len(summary.patterns)
    prefix = f"{summary.method_name} keeps {pluralize(pattern_count, 'pattern')}"
    known_count = np.count_nonzero(significance.is_excluded)
    if not (summary.findings or known_count):
        return f"{prefix}, but chance could give as much. {_explain_no_findings(summary)}"
    if len(summary.findings) == len(significance.patterns) == pattern_count:
        return ""
    count_texts = _count_verdicts(significance, slice(pattern_count))
    if known_count:
        count_texts.append(f"{known_count:,} already known")
    unreported_count = np.count_nonzero(significance.representatives == NO_REPRESENTATIVE)
    if other_count := unreported_count - known_count:
        count_texts.append(f"{other_count:,} marked “{summary.non_finding_label}”")
    text = f"{prefix}: {', '.join(count_texts)}."
    if subset_texts := _count_verdicts(significance, slice(pattern_count, None)):
        text += f" Parts of them add {' and '.join(subset_texts)}."
    return text


def describe_summary(summary: Summary) -> str:
    """Describe the null model and design of `summary`, and count its patterns by verdict."""
    if (significance := summary.significance_results) is None or not summary.patterns:
        return ""
    sentences = (
        significance.null_model_description,
        significance.design_description,
        _describe_pattern_counts(summary, significance),
    )
    return " ".join(filter(None, sentences))


def format_headline(step_view: StepView) -> tuple[str, str]:
    """Return the title and the explanatory text for the summary at the step of `step_view`."""
    summary = step_view.summary
    summary_data = step_view.summary_data
    step_count = len(summary_data.summary.steps)
    is_intermediate_step = step_view.step < step_count
    rows_text = pluralize(summary.vocabulary.n_rows, "row")
    size_text = f"{rows_text} and {pluralize(len(summary.vocabulary.labels), 'item')}"
    if summary.patterns:
        title = summary.sentence()
        text = f"{size_text}. {describe_summary(summary)}".strip()
    else:
        title = f"{size_text}, and no patterns"
        bits_text = f"{summary.baseline_bits:,.0f}"
        baseline_text = f"With no patterns yet, writing the data down takes {bits_text} bits."
        text = baseline_text if is_intermediate_step else summary.sentence()
    if is_intermediate_step:
        title = f"Step {step_view.step:,} of {step_count:,}. {title}"
    if summary_data.summary.partial and summary.patterns:
        text += " The search was stopped early."
    if summary_data.uses_other_data:
        other_rows_text = pluralize(summary_data.n_rows, "row")
        text += f" The views and outputs show other data, with {other_rows_text}."
    return title, text


def _describe_mined_support(summary: Summary, index: int) -> str:
    """Return a sentence with the support, subjects and expected support of the entry `index`."""
    row_count = summary.vocabulary.n_rows
    if (significance := summary.significance_results) is None:
        support = summary.patterns[index].support
        return f"In {format_support(support, support / row_count, row_count, row_count)}."
    support = int(significance.supports[index])
    frequencies, known_row_counts = significance.frequencies, significance.known_row_counts
    text = format_support(
        support,
        support / row_count if frequencies is None else frequencies[index],
        row_count if known_row_counts is None else int(known_row_counts[index]),
        row_count,
    )
    if significance.subject_counts is not None:
        subject_count = int(significance.subject_counts[index])
        text += f", from {format_subject_count(subject_count, significance.subject_column)}"
    expected_text = _format_expected_support(significance.expected_supports[index])
    return f"In {text}; chance would give {expected_text}."


def _describe_contained_findings(step_view: StepView, index: int) -> str:
    """Name the findings, or else the variants, that are subsets of the pattern at `index`."""
    pattern_table, items = step_view.pattern_table, set(step_view.patterns[index])
    order = pattern_table.ordered_indices
    reported_indices = order[pattern_table.representatives[order] != NO_REPRESENTATIVE].tolist()
    contained = [other for other in reported_indices if items.issuperset(step_view.patterns[other])]
    findings = [other for other in contained if pattern_table.parent_indices[other] < 0]
    indices, noun = (findings, "finding") if findings else (contained, "variant")
    texts = [
        f"{noun} {pattern_table.outline_numbers[other]} "
        f"({join_items([pattern_table.format_label(other)], _MAX_CONTAINED_PATTERN_LENGTH)})"
        for other in indices[:_MAX_LISTED_FINDING_COUNT]
    ]
    if len(indices) > len(texts):
        texts.append(f"{len(indices) - len(texts):,} more")
    return f"It contains {' and '.join(texts)}." if texts else ""


def _describe_verdict(
    step_view: StepView, significance: SignificanceResults, index: int
) -> list[str]:
    """Return sentences on the test result of the pattern at `index`, and on related patterns."""
    summary, numbers = step_view.summary, step_view.pattern_table.outline_numbers
    representative = significance.representatives[index]
    if significance.is_excluded[index]:
        return ["No finding: it goes beyond chance, but is already known."]
    if representative == NO_REPRESENTATIVE:
        missing_labels = summary.vocabulary.encoder.get_missing_value_items().values()
        reason = "chance or its parts can explain it"
        if not set(missing_labels).isdisjoint(step_view.patterns[index]):
            reason = "it has an empty cell among its items"
        return [
            f"No finding ({summary.non_finding_label}): {reason}.",
            _describe_contained_findings(step_view, index),
        ]
    ratio, low, high = map(format_ratio, significance.support_ratios[index])
    interval_text = f" (95% interval {low} to {high})" if low != high else ""
    p_value_text = format_p_value(significance.p_values[index])
    sentences = [f"That is {ratio}{interval_text}; {p_value_text}, allowing for the search."]
    if representative != index:
        sentences.append(f"A variant of finding {numbers[representative]}.")
    sources = significance.source_indices
    if index >= len(summary.patterns) and sources is not None and sources[index] != NO_SOURCE:
        source_number = numbers[sources[index]]
        sentences.append(f"{summary.method_name} keeps it as a part of pattern {source_number}.")
    return sentences


def describe_pattern(step_view: StepView, index: int) -> str:
    """Describe the support, significance and revenue of the pattern at `index` in `step_view`."""
    sentences = [_describe_mined_support(step_view.summary, index)]
    if (significance := step_view.summary.significance_results) is not None:
        sentences += _describe_verdict(step_view, significance, index)
        if significance.revenues is not None:
            sentences.append(f"Revenue: {significance.revenues[index]:,.2f}.")
    if (other := step_view.other_data_frequencies) is not None:
        support_text = format_support(
            int(other.supports[index]),
            other.frequencies[index],
            int(other.known_row_counts[index]),
            step_view.summary_data.total_weight,
        )
        sentences.append(f"In the other data: {support_text}.")
    return " ".join(filter(None, sentences))


def describe_selection(
    step_view: StepView,
    selected_indices: Sequence[int],
    matching_rows: np.ndarray,
    requires_all_patterns: bool,
) -> tuple[str, str]:
    """Return a title and a sentence for the patterns at `selected_indices`.

    `matching_rows` has the indices of the rows that contain any of the patterns, or all of them
    if `requires_all_patterns` is true.
    """
    if not selected_indices:
        return "", "Click a pattern to read about it and to send its rows on."
    if len(selected_indices) == 1:
        index = selected_indices[0]
        title = join_items([step_view.pattern_table.format_label(index)], _MAX_TITLE_LENGTH)
        return title, describe_pattern(step_view, index)
    title = f"{pluralize(len(selected_indices), 'pattern')} selected"
    summary_data = step_view.summary_data
    if not summary_data.total_weight:
        return title, ""
    matching_row_count = int(summary_data.row_weights[matching_rows].sum())
    weights = summary_data.frequency_weights
    rows_text = pluralize(matching_row_count, "row")
    percent_text = format_frequency(
        weights[matching_rows].sum() / weights.sum(), matching_row_count, summary_data.total_weight
    )
    verb = "has" if matching_row_count == 1 else "have"
    quantifier = "all" if requires_all_patterns else "at least one"
    return title, f"{rows_text} ({percent_text}) {verb} {quantifier} of them."


def describe_step(summary: Summary, step: int) -> str:
    """Describe the bits saved and the patterns added and pruned at the 1-based `step`."""
    if step == 0:
        return "The start: every item on its own."
    current_step = summary.steps[step - 1]
    # Round before subtracting, so that the three displayed numbers are consistent.
    bits_before = round(summary.steps[step - 2].bits if step > 1 else summary.baseline_bits)
    bits_after = round(current_step.bits)
    if bits_before == bits_after:
        text = "Saves under 1 bit."
    else:
        saved_text = pluralize(bits_before - bits_after, "bit")
        text = f"{bits_before:,} to {bits_after:,} saves {saved_text}."
    if pruned_patterns := summary.get_pruned_patterns(step):
        pruned_texts = [
            f"({join_items(items, _MAX_PRUNED_PATTERN_LENGTH)})"
            for items in pruned_patterns[:_MAX_LISTED_PRUNED_COUNT]
        ]
        if omitted_count := len(pruned_patterns) - len(pruned_texts):
            pruned_texts.append(f"{omitted_count} more")
        text += f" Dropped: {' and '.join(pruned_texts)}."
    return f"{text} Added: {join_items(current_step.items, _MAX_ADDED_PATTERN_LENGTH)}."


def describe_support_estimate(estimate: SupportEstimate) -> str:
    """Return a sentence with the observed support and the model support of `estimate`."""
    model_text = f"the summary expects {_format_expected_support(estimate.model_support)}"
    rows_text = pluralize(estimate.n_rows, "row")
    if estimate.observed_support is None:
        return f"Of {rows_text}, {model_text}."
    prefix = "Together in" if len(estimate.items) > 1 else "In"
    return f"{prefix} {estimate.observed_support:,} of {rows_text}; {model_text}."
