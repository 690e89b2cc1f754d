"""The dot chart and the text descriptions of a group comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, isnan

from ..analysis.contrast.result import MAX_DISPLAYED_GROUP_COUNT, Comparison, Difference
from ..utils.formatting import format_percent, format_ratio, join_items, pluralize
from .charts import MAX_CHART_ROW_COUNT, ChartData, ChartRow

_MIN_PLOTTED_GROUP_ROW_COUNT = 20
"""With many groups, a smaller one is plotted only as the outcome: its share is mostly noise."""

# Limits in characters, so that a long name does not displace the rest of a row or sentence.
_MAX_GROUP_NAME_LENGTH = 30
_MAX_PATTERN_TEXT_LENGTH = 200


@dataclass(frozen=True)
class GroupChartRow(ChartRow):
    """A row of a comparison chart.

    If `group_name` is set, the first value is that group's, and all others form one series.
    """

    group_name: str = ""


def create_comparison_chart(
    comparison: Comparison, shows_shared: bool, selected_indices: Sequence[int]
) -> ChartData:
    """Return a chart of each group's share for the first entries of `comparison`.

    Args:
        comparison: the result to plot.
        shows_shared: whether the entries are the shared patterns, instead of the differences.
        selected_indices: if there are several, these entries are plotted instead of the first.
    """
    entries = comparison.shared if shows_shared else comparison.differences
    sizes = comparison.sizes
    has_two_groups = len(sizes) == 2
    has_few_groups = len(sizes) <= MAX_DISPLAYED_GROUP_COUNT
    groups = list(sizes)
    if has_two_groups and entries:
        groups.sort(key=lambda group: group != entries[0].outcome)
    if not has_few_groups:
        large_groups = [group for group in groups if sizes[group] >= _MIN_PLOTTED_GROUP_ROW_COUNT]
        groups = large_groups or groups

    indices = sorted(selected_indices) if len(selected_indices) > 1 else range(len(entries))
    rows: list[ChartRow] = []
    for index in indices[:MAX_CHART_ROW_COUNT]:
        entry = entries[index]
        row_groups = groups
        group_name = ""
        ratio_text = ""
        if not shows_shared:
            ratio_text = format_ratio(entry.ratio) if isfinite(entry.ratio) else "only"
            if not has_few_groups:
                group_name = join_items([entry.outcome], _MAX_GROUP_NAME_LENGTH)
                row_groups = [entry.outcome, *(name for name in groups if name != entry.outcome)]
        shares = [entry.shares[group] for group in row_groups]
        rows.append(
            GroupChartRow(
                label=join_items(entry.items),
                values=[0.0 if isnan(share) else 100 * share for share in shares],
                trailing_text=ratio_text,
                key=index,
                is_highlighted=[index] == selected_indices,
                group_name=group_name,
            )
        )

    if has_two_groups:
        series_names = [
            f"{comparison.format_group_title(group)} ({sizes[group]:,})" for group in groups
        ]
    elif has_few_groups:
        series_names = groups
    elif shows_shared:
        series_names = ["Each group"]
    else:
        series_names = ["The group that stands out", "Each other group"]
    subtitle = f"The share of each group's {comparison.row_noun}s."
    if shows_shared:
        title = f"What {comparison.groups_description} share"
        placeholder_text = "No finding is shared by all groups."
    else:
        title = f"What sets {comparison.groups_description} apart"
        placeholder_text = comparison.sentence()
        if entries:
            outcome_title = "the group that stands out"
            if has_two_groups:
                outcome_title = comparison.format_group_title(groups[0])
            subtitle += f" On the right, {outcome_title} against the rest."
    return ChartData(title, subtitle, series_names, rows, "%", placeholder_text)


def describe_comparison(comparison: Comparison) -> str:
    """Return the row count, outcome, basket sizes and notes of `comparison` as sentences."""
    sentences = [f"{pluralize(sum(comparison.sizes.values()), comparison.row_noun)}."]
    if len(comparison.sizes) == 2 and comparison.differences:
        outcome_title = comparison.format_group_title(comparison.differences[0].outcome)
        sentences.append(f"Ratios and rates are of {outcome_title}.")
    sentences += [comparison.describe_basket_sizes(), *comparison.notes]
    return " ".join(filter(None, sentences))


def describe_differences(comparison: Comparison, selected: Sequence[Difference]) -> tuple[str, str]:
    """Return a main sentence and a detail sentence for the `selected` entries of `comparison`."""
    if not selected:
        has_entries = comparison.differences or comparison.shared
        return "", "Click a line to read about it and to send its rows on." if has_entries else ""
    if len(selected) > 1:
        return f"{len(selected):,} selected.", "The rows that have any of them are sent on."
    entry = selected[0]
    if entry in comparison.differences:
        return comparison.about(entry), comparison.describe_statistics(entry)
    items_text = join_items(entry.items, _MAX_PATTERN_TEXT_LENGTH)
    rows_text = pluralize(entry.support, comparison.row_noun)
    percent_text = format_percent(entry.overall_share)
    size_caveat = ", but for the size of its baskets" if comparison.mean_sizes else ""
    return (
        f"{items_text}: in {rows_text} ({percent_text}).",
        f"No group has it clearly more or less often{size_caveat}.",
    )
