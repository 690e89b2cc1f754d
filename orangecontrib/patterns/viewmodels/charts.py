"""The data of a bar or dot chart, independent of its rendering."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..utils.formatting import format_ratio, join_items, pluralize
from .summary_data import StepView

MAX_CHART_ROW_COUNT = 10
"""Trades the completeness of a chart against its legibility."""
_MAX_DATA_NAME_LENGTH = 40
"""The limit, in characters, that keeps a long table name from filling the title."""


@dataclass(frozen=True)
class ChartRow:
    """One labeled row of a chart."""

    label: str
    values: Sequence[float]
    """One value for each series of the chart."""
    annotation: str = ""
    """Gray text after the label."""
    trailing_text: str = ""
    """Text at the right end of the row."""
    key: int | None = None
    """The value that is emitted when the row is clicked."""
    is_highlighted: bool = False


@dataclass(frozen=True)
class ChartData:
    """The titles, series and rows of a chart."""

    title: str
    subtitle: str
    series_names: Sequence[str]
    rows: Sequence[ChartRow]
    """Trailing rows are omitted if they do not fit the view."""
    unit: str = ""
    """The suffix of each value."""
    placeholder_text: str = ""
    """Displayed if there are no rows."""


def format_chart_title(title: str, step_view: StepView) -> str:
    """Return `title`, followed by the name of the mined table of `step_view` if it has one."""
    name = getattr(step_view.summary.data, "name", "untitled")
    return title if name == "untitled" else f"{title}: {join_items([name], _MAX_DATA_NAME_LENGTH)}"


def create_findings_chart(step_view: StepView, selected_indices: Sequence[int]) -> ChartData:
    """Return a chart of the observed and expected supports of the top findings of `step_view`.

    If `selected_indices` has several patterns, the chart shows those instead.
    """
    summary = step_view.summary
    pattern_table = step_view.pattern_table
    subtitle = f"{pluralize(summary.vocabulary.n_rows, 'row')}, mined with {summary.method_name}."
    if (significance := summary.significance_results) is None:
        return ChartData("Findings", subtitle, (), (), placeholder_text=summary.sentence())
    if len(selected_indices) > 1:
        title = "Selected patterns"
        selected_set = set(selected_indices)
        indices = [
            index for index in pattern_table.ordered_indices.tolist() if index in selected_set
        ]
    else:
        title = "Top findings"
        indices = pattern_table.representative_indices.tolist()
        subtitle = f"{summary.sentence()} {subtitle}"
    rows = [
        ChartRow(
            label=pattern_table.format_label(index),
            values=(significance.supports[index], significance.expected_supports[index]),
            annotation=pattern_table.format_annotation(index),
            trailing_text=format_ratio(significance.support_ratios[index, 0]),
            key=index,
            is_highlighted=[index] == selected_indices,
        )
        for index in indices[:MAX_CHART_ROW_COUNT]
    ]
    return ChartData(
        format_chart_title(title, step_view),
        subtitle,
        ("Rows in the data", "Rows by chance"),
        rows,
        placeholder_text="Nothing to chart.",
    )
