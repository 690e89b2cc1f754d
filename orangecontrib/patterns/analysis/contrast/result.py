"""The result of a group comparison, and its formatting as sentences and tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite

import numpy as np
from Orange.data import Table

from ...data.pattern_table import Measure, PatternTable
from ...utils.formatting import format_p_value, format_percent, format_ratio, join_items, pluralize

MAX_DISPLAYED_GROUP_COUNT = 4
"""With more groups, a visible column or chart series for each would be unreadable."""
_MAX_ANNOTATED_GROUP_COUNT = 3
"""An annotation names this many groups and counts the rest, to stay short."""

# Limits in characters, so that a long name does not displace the rest of a sentence.
_MAX_ANNOTATED_NAME_LENGTH = 40
_MAX_GROUP_TITLE_LENGTH = 60
_MAX_PATTERN_TEXT_LENGTH = 200


@dataclass(frozen=True, eq=False)
class Difference:
    """An item or pattern, and its frequency in each group.

    Shares and rates use the sampling weights, and the rows in which all columns of `items` are
    known. They are not adjusted for strata or for other differences.
    """

    items: tuple[str, ...]
    support: int
    """The number of rows that contain all of `items`."""
    subject_count: int | None
    """The number of subjects with such a row; None without a subject column."""
    known_row_count: int
    """The number of rows in which all columns of `items` are known."""
    group: str
    """The group with the highest share, among the groups that are large enough to test."""
    shares: dict[str, float]
    """For each group, the fraction of its rows that contain `items`; NaN if none is known."""
    overall_share: float
    """The fraction of all rows that contain `items`."""
    outcome: str
    """The group that the fields below refer to.

    With two groups it is the same for all differences. With more, it is the group that `items`
    discriminates best.
    """
    rate: float
    """The fraction of the rows with `items` that are in `outcome`."""
    overall_rate: float
    """The fraction of all rows that are in `outcome`."""
    elsewhere: float
    """The fraction of the rows outside `outcome` that contain `items`."""
    ratio: float
    """The risk ratio: the share in `outcome` divided by `elsewhere`."""
    interval: tuple[float, float]
    """The 95% confidence interval of `ratio`."""
    p_value: float
    """Conditional on basket size and the other differences; adjusted for multiple testing."""
    also: tuple[str, ...]
    """Other groups in which `items` is significantly more frequent than in the rest."""
    rows: np.ndarray = field(repr=False)
    """The indices of the rows that contain `items`; a second table's rows follow the first's."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare_groups`: the groups, their differences and their shared patterns."""

    by: str
    """The name of the grouping column; empty if there is none."""
    values: tuple[str, ...]
    """The names of all groups that can be selected as the outcome."""
    sizes: dict[str, int]
    """The row count of each compared group."""
    differences: Sequence[Difference]
    """Strongest first."""
    shared: Sequence[Difference]
    """Findings that are about equally frequent in all groups."""
    mean_sizes: dict[str, float]
    """The mean basket size of each group if the groups differ in it, and otherwise empty."""
    is_cut: bool
    """Whether `differences` was truncated to `max_differences`."""
    of_baskets: bool
    """Whether the rows are baskets, as opposed to tabular data."""
    notes: tuple[str, ...]
    """Sentences on the sampling design, and on what was excluded or discretized."""
    restating: tuple[str, ...]
    """Columns that leak the group, and were excluded to show the other differences."""
    subject_column: str | None
    """The column whose subjects the tests allow for; None if the rows count as independent."""
    strata_column: str | None
    tables: Sequence[Table]
    """The data, with a row for each basket, and the second table if there is one."""

    def __repr__(self) -> str:
        return f"<Comparison: {self.sentence()}>"

    @property
    def row_noun(self) -> str:
        return "basket" if self.of_baskets else "row"

    def format_group_title(self, group: str) -> str:
        """Return `group` with its column name, as in “Churn=Yes”. A bin label already has it."""
        is_bin_label = self.by in group and any(sign in group for sign in "=<≥")
        omits_column = not self.by or is_bin_label or group not in self.values
        title = group if omits_column else f"{self.by}={group}"
        return join_items([title], _MAX_GROUP_TITLE_LENGTH)

    @property
    def groups_description(self) -> str:
        """A phrase for all groups: “Churn=No and Churn=Yes”, or “the 38 Country groups”."""
        if len(self.sizes) == 2:
            return " and ".join(map(self.format_group_title, self.sizes))
        return join_items([f"the {len(self.sizes):,} {self.by[:_MAX_GROUP_TITLE_LENGTH]} groups"])

    def sentence(self) -> str:
        """Return a one-sentence summary of the comparison."""
        if self.differences:
            prefix = "The strongest " if self.is_cut else ""
            count_text = pluralize(len(self.differences), "difference")
            return f"{prefix}{count_text} between {self.groups_description}."
        if self.mean_sizes:
            return f"Only the size of their baskets differs between {self.groups_description}."
        return f"Nothing clearly differs between {self.groups_description}."

    def describe_basket_sizes(self) -> str:
        """Return a sentence on the extremes of `mean_sizes`, or "" if the sizes do not differ."""
        if not (means := self.mean_sizes):
            return ""
        smallest, *_, largest = sorted(means, key=means.__getitem__)
        return (
            f"Baskets have {means[largest]:.1f} items on average in "
            f"{self.format_group_title(largest)} and {means[smallest]:.1f} in "
            f"{self.format_group_title(smallest)}. What follows from that alone is not listed."
        )

    def about(self, difference: Difference) -> str:
        """Return a sentence that compares the rate of `difference` with the overall rate."""
        verb = "have" if self.by else "are in"
        rows_text = pluralize(difference.support, self.row_noun)
        items_text = join_items(difference.items, _MAX_PATTERN_TEXT_LENGTH)
        reference_text = "all"
        if difference.known_row_count < sum(self.sizes.values()):
            reference_text = f"the {difference.known_row_count:,} in which that is known"
        return (
            f"{format_percent(difference.rate).capitalize()} of the {rows_text} with {items_text} "
            f"{verb} {self.format_group_title(difference.outcome)}, "
            f"against {format_percent(difference.overall_rate)} of {reference_text}."
        )

    def describe_statistics(self, difference: Difference) -> str:
        """Return a sentence with the shares, ratio, interval and p-value of `difference`."""
        outcome_share = difference.shares[difference.outcome]
        outcome_title = self.format_group_title(difference.outcome)
        low, high = map(format_ratio, difference.interval)
        text = f"It is in {format_percent(outcome_share)} of {outcome_title} and "
        if isfinite(difference.ratio):
            text += f"{format_percent(difference.elsewhere)} of the rest: "
            text += f"{format_ratio(difference.ratio)} as often"
            if low != high:
                text += f" (95% interval {low} to {high})"
        else:
            text += "nowhere else"
        text += f"; {format_p_value(difference.p_value)}, allowing for the search."
        if difference.subject_count is not None:
            text += f" It occurs for {pluralize(difference.subject_count, 'subject')}."
        return text

    def format_annotation(self, difference: Difference) -> str:
        """Return the groups in which `difference` is enriched or depleted; "" for two groups."""
        if len(self.sizes) == 2:
            return ""
        if difference.ratio < 1:
            return f"rare in {join_items([difference.outcome], _MAX_ANNOTATED_NAME_LENGTH)}"
        names = [
            join_items([group], _MAX_ANNOTATED_NAME_LENGTH)
            for group in (difference.outcome, *difference.also)
        ]
        text = f"common in {', '.join(names[:_MAX_ANNOTATED_GROUP_COUNT])}"
        omitted_count = len(names) - _MAX_ANNOTATED_GROUP_COUNT
        return f"{text} and {omitted_count} more" if omitted_count > 0 else text

    def matching(self, differences: Iterable[Difference]) -> list[Table | None]:
        """Return, for each of `tables`, its rows that contain any of `differences`, or None."""
        tidsets = [difference.rows for difference in differences]
        rows = np.unique(np.concatenate([np.empty(0, int), *tidsets]))
        first_row_count = len(self.tables[0])
        first_rows = rows[rows < first_row_count]
        second_rows = rows[rows >= first_row_count] - first_row_count
        return [
            table[table_rows] if len(table_rows) else None
            for table, table_rows in zip(self.tables, (first_rows, second_rows), strict=False)
        ]

    def to_table(self) -> Table:
        """Return a table with a row for each difference."""
        return self.difference_table.to_table()

    @cached_property
    def difference_table(self) -> PatternTable:
        return self._build_pattern_table(self.differences, "Difference")

    @cached_property
    def shared_pattern_table(self) -> PatternTable:
        return self._build_pattern_table(self.shared, "Shared pattern")

    def _build_pattern_table(self, entries: Sequence[Difference], header: str) -> PatternTable:
        """Return the pattern table of `entries`, whose pattern column is titled `header`.

        Only `differences` gets the outcome measures and the annotations.
        """
        groups = tuple(self.sizes)
        are_differences = entries is self.differences
        has_few_groups = len(groups) <= MAX_DISPLAYED_GROUP_COUNT
        has_two_groups = len(groups) == 2

        def create_group_measure(title: str, tooltip: str, names: Iterable[str]) -> Measure:
            group_indices = list(map(groups.index, names))
            return Measure(title, tooltip, group_indices, labels=groups, is_visible=False)

        lengths = [len(entry.items) for entry in entries]
        supports = [entry.support for entry in entries]
        support_tooltip = f"The {self.row_noun}s that have all these items."
        measures = [
            Measure("Length", "Its items.", lengths, is_visible=False),
            Measure("Support", support_tooltip, supports, bar_type="rows"),
            *create_subject_measures(entries),
            *(
                create_percentage_measure(
                    f"% of {group}",
                    f"The share of {self.format_group_title(group)} "
                    f"({pluralize(size, self.row_noun)}) that has it.",
                    [entry.shares[group] for entry in entries],
                    has_few_groups,
                )
                for group, size in self.sizes.items()
            ),
            create_group_measure("Commonest in", "", (entry.group for entry in entries)),
        ]
        annotations: Sequence[str] = ()
        if are_differences:
            outcome_title = "the outcome"
            if has_two_groups and entries:
                outcome_title = self.format_group_title(entries[0].outcome)
            tooltip = "The group that it sets apart most clearly."
            outcomes = [entry.outcome for entry in entries]
            measures.append(create_group_measure("Outcome", tooltip, outcomes))
            measures += create_outcome_measures(entries, outcome_title, not has_few_groups)
            if not has_two_groups:
                annotations = list(map(self.format_annotation, entries))
        patterns = [entry.items for entry in entries]
        return PatternTable(
            f"{header}s", patterns, measures, annotations=annotations, column_header=header
        )


def create_percentage_measure(
    title: str, tooltip: str, fractions: Sequence[float], is_visible: bool = True
) -> Measure:
    """Return a measure that displays `fractions` as percentages."""
    return Measure(title, tooltip, 100 * np.array(fractions), 2, is_visible=is_visible, unit="%")


def create_subject_measures(entries: Sequence[Difference]) -> list[Measure]:
    """Return the measure of the subject counts of `entries`, or no measure without subjects."""
    counts = [entry.subject_count for entry in entries if entry.subject_count is not None]
    return [Measure("Subjects", "The subjects that have it in any row.", counts)] if counts else []


def create_outcome_measures(
    entries: Sequence[Difference], outcome_title: str, shows_fractions: bool
) -> list[Measure]:
    """Return the measures that relate each of `entries` to its outcome group.

    Args:
        entries: one for each table row.
        outcome_title: the name for the outcome group in the tooltips.
        shows_fractions: whether the first two measures, the shares inside and outside the outcome
            group, are visible.
    """
    estimates = np.array([(entry.ratio, *entry.interval) for entry in entries]).reshape(-1, 3)
    ratios, lower_bounds, upper_bounds = np.where(np.isfinite(estimates), estimates, np.nan).T
    inside_fractions = [entry.shares[entry.outcome] for entry in entries]
    outside_fractions = [entry.elsewhere for entry in entries]
    rates = [entry.rate for entry in entries]
    overall_rates = [entry.overall_rate for entry in entries]
    p_values = [entry.p_value for entry in entries]
    return [
        create_percentage_measure(
            "There (%)",
            f"The share of {outcome_title} that has it.",
            inside_fractions,
            shows_fractions,
        ),
        create_percentage_measure(
            "Elsewhere (%)", "The share of all other rows.", outside_fractions, shows_fractions
        ),
        Measure(
            "Ratio",
            f"Its share in {outcome_title}, divided by that elsewhere; "
            "none if no other row has it.",
            ratios,
            2,
            unit="×",
        ),
        Measure(
            "Ratio from", "The low end of its 95% interval.", lower_bounds, 2, is_visible=False
        ),
        Measure("Ratio to", "The high end of its 95% interval.", upper_bounds, 2, is_visible=False),
        create_percentage_measure(
            "Rate (%)", f"Of the rows that have it, the share in {outcome_title}.", rates
        ),
        create_percentage_measure(
            "Overall (%)", f"Of all rows, the share in {outcome_title}.", overall_rates
        ),
        Measure("p-value", "Adjusted for the search.", p_values, None, is_visible=False),
    ]
