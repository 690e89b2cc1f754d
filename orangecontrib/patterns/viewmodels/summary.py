"""The view model of the Summary Viewer: the active view's content and the output tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from Orange.data import Table

from ..analysis.scoring.anomaly_score import ANOMALY_SCORE_THRESHOLD
from ..analysis.scoring.apply_summary import fit_anomaly_scorer
from ..core.monitor import Monitor
from ..data.dataset import RankedRows
from ..data.pattern_table import PatternTable, parse_pattern
from ..exceptions import DataError
from ..prediction.explanation import explain_anomalies
from ..prediction.recommender import Recommendation
from ..summaries.base import Summary
from ..utils.formatting import quote_names
from .cache import LastValueCache
from .charts import create_findings_chart
from .data_map import DataMap
from .descriptions import describe_selection
from .selection_outputs import SelectionOutputBuilder
from .summary_data import StepView, SummaryData, SupportEstimate

VIEW_FINDINGS = "findings"
VIEW_RECOMMENDATIONS = "next"
VIEW_DATA_MAP = "map"
VIEW_PROGRESS = "progress"
VIEW_ROW_EXPLANATION = "row"
VIEW_BLOCKS = "blocks"
VIEW_SUPPORT_ESTIMATE = "together"

RECOMMENDATION_COUNT = 10
"""Trades the completeness of the list of recommendations against its length."""
TOP_PATTERN_COUNT = 10
"""The number of patterns that always have a color; the other colors are for selected patterns."""
COLOR_COUNT = 16
"""The size of the palette."""

# The progress fraction at which each phase ends. The values affect only the progress bar.
_STEP_VIEW_PROGRESS = 0.3
_OUTPUTS_PROGRESS = 0.5


@dataclass(frozen=True)
class SummaryViewState:
    """The state of the controls of the Summary Viewer."""

    step: int
    selection: Sequence[Sequence[str]]
    """The items of each selected pattern."""
    requires_all_patterns: bool
    """Whether a matching row must contain all selected patterns, instead of any."""
    view: str
    """A `VIEW_*` constant."""
    itemset_query: str
    shows_all_patterns: bool = False
    """Whether the plots show all patterns of the summary, instead of only the findings."""
    basket_query: str = ""


@dataclass(frozen=True)
class RowCosts:
    """The code length of each row, with the summary's patterns and with none."""

    bits: np.ndarray
    baseline_bits: np.ndarray
    median_bits: float
    explain_anomaly: Callable[[int], str]
    """Returns why the row at an index is anomalous under the final summary; "" if unknown."""


@dataclass(frozen=True)
class SummaryViewData:
    """The content and outputs of the Summary Viewer for one `SummaryViewState`."""

    step_view: StepView
    selected_indices: list[int]
    matching_rows: np.ndarray
    selection_description: tuple[str, str]
    color_indices: dict[int, int]
    """The palette index of each colored pattern, by pattern index."""
    view: str
    content: Any
    """The data of the active view; None if that view needs rows and there are none."""
    outputs: tuple[Table | None, ...]
    """Selected patterns, matching data and annotated data; the same tuple while unchanged."""
    shows_all_patterns: bool


class SummaryPresenter:
    """Computes `SummaryViewData`, and caches its expensive parts. Not thread-safe."""

    def __init__(self, summary: Summary, data: Table | None) -> None:
        self._summary = summary
        self._data = data
        self._cache = LastValueCache()

    def compute_view_data(self, state: SummaryViewState, monitor: Monitor) -> SummaryViewData:
        """Return the view data for `state`, checking `monitor` for cancellation between phases."""
        cache = self._cache
        summary_data = cache("summary_data", None, lambda: SummaryData(self._summary, self._data))
        monitor.raise_if_stopped()
        step_view = cache("step_view", state.step, lambda: StepView(summary_data, state.step))
        pattern_table = step_view.pattern_table
        pattern_table.outline_numbers  # noqa: B018 - computes the property off the GUI thread
        monitor.report_progress(_STEP_VIEW_PROGRESS)
        monitor.raise_if_stopped()

        selected_indices = step_view.find_pattern_indices(state.selection)
        requires_all = state.requires_all_patterns and len(selected_indices) > 1
        selection_key = (state.step, selected_indices, requires_all) if selected_indices else None
        matching_rows = cache(
            "matching_rows",
            selection_key,
            lambda: step_view.find_matching_rows(selected_indices, requires_all),
        )
        builder = cache("output_builder", None, lambda: SelectionOutputBuilder(summary_data.table))
        outputs = cache(
            "outputs",
            selection_key,
            lambda: (
                _create_pattern_output(pattern_table, selected_indices),
                *builder.create_tables(matching_rows),
            ),
        )
        monitor.report_progress(_OUTPUTS_PROGRESS)
        monitor.raise_if_stopped()

        shows_all = state.shows_all_patterns or pattern_table.representatives is None
        final_top_patterns = cache(
            "final_top_patterns",
            shows_all,
            lambda: _get_top_pattern_items(self._summary, shows_all),
        )
        top_indices = _select_top_patterns(step_view.summary, shows_all)
        color_indices = _assign_colors(step_view, selected_indices, top_indices, final_top_patterns)
        description = describe_selection(step_view, selected_indices, matching_rows, requires_all)
        view_data = SummaryViewData(
            step_view=step_view,
            selected_indices=selected_indices,
            matching_rows=matching_rows,
            selection_description=description,
            color_indices=color_indices,
            view=state.view,
            content=None,
            outputs=outputs,
            shows_all_patterns=shows_all,
        )
        content_monitor = monitor.create_subrange(_OUTPUTS_PROGRESS, 1)
        return replace(view_data, content=self._compute_content(view_data, state, content_monitor))

    def _compute_content(
        self, view_data: SummaryViewData, state: SummaryViewState, monitor: Monitor
    ) -> Any:
        """Return the `content` field of `view_data` for the view `state.view`."""
        step_view = view_data.step_view
        if state.view == VIEW_FINDINGS:
            return create_findings_chart(step_view, view_data.selected_indices)
        if state.view == VIEW_PROGRESS:
            return self._summary
        if state.view == VIEW_SUPPORT_ESTIMATE:
            return _evaluate_itemset_query(step_view, state.itemset_query)
        if state.view == VIEW_RECOMMENDATIONS:
            return _compute_recommendations(self._summary, state.basket_query, monitor)
        if not step_view.summary_data.n_rows:
            return None
        if state.view == VIEW_DATA_MAP:
            key = state.step, list(view_data.color_indices), view_data.shows_all_patterns
            return self._cache(VIEW_DATA_MAP, key, lambda: _create_data_map(view_data))
        if state.view == VIEW_BLOCKS:
            return step_view.blocks
        explain_anomaly = self._cache(
            "anomaly_explainer",
            None,
            lambda: _create_anomaly_explainer(step_view.summary_data, monitor),
        )
        return self._cache(
            VIEW_ROW_EXPLANATION, state.step, lambda: _compute_row_costs(step_view, explain_anomaly)
        )


def _create_pattern_output(pattern_table: PatternTable, indices: list[int]) -> Table | None:
    """Return the rows of `pattern_table` at `indices` in display order, or None for no index."""
    if not indices:
        return None
    ordered_indices = pattern_table.ordered_indices
    return pattern_table.to_table(ordered_indices[np.isin(ordered_indices, indices)])


def _select_top_patterns(summary: Summary, shows_all_patterns: bool) -> list[int]:
    """Return the indices of the patterns of `summary` that are colored without being selected.

    Findings come first. If `shows_all_patterns` is true, other patterns follow, and significant
    subsets are omitted. Negative associations are skipped, because they form no useful block on
    the data map.
    """
    if (significance := summary.significance_results) is None:
        return list(range(len(summary.patterns)))[:TOP_PATTERN_COUNT]
    order = significance.display_order
    is_representative = significance.representatives[order] == order
    indices = order[is_representative]
    if shows_all_patterns:
        indices = np.concatenate([indices, order[~is_representative]])
        indices = indices[indices < len(summary.patterns)]
    return indices[~significance.is_negative_association[indices]][:TOP_PATTERN_COUNT].tolist()


def _get_top_pattern_items(summary: Summary, shows_all_patterns: bool) -> list[tuple[str, ...]]:
    indices = _select_top_patterns(summary, shows_all_patterns)
    return [summary.listed_patterns[index] for index in indices]


def _create_data_map(view_data: SummaryViewData) -> DataMap:
    """Return the data map for `view_data`.

    It shows the explanation of each row if `shows_all_patterns` is true, and otherwise all
    occurrences of the positively associated findings, their variants and the colored patterns.
    A selected significant subset explains no row, so its occurrences are always shown.
    """
    step_view = view_data.step_view
    colored_patterns = list(view_data.color_indices)
    if view_data.shows_all_patterns:
        subsets = [index for index in colored_patterns if index >= len(step_view.summary.patterns)]
        used_patterns = step_view.explanation_matrix + step_view.compute_occurrence_matrix(subsets)
        return DataMap(step_view, colored_patterns, used_patterns)
    significance = step_view.summary.significance_results
    assert significance is not None
    significant_patterns = np.flatnonzero(
        (significance.representatives >= 0) & ~significance.is_negative_association
    ).tolist()
    occurrences = step_view.compute_occurrence_matrix(significant_patterns + colored_patterns)
    return DataMap(step_view, colored_patterns, occurrences)


def _assign_colors(
    step_view: StepView,
    selected_indices: list[int],
    top_indices: list[int],
    final_top_patterns: list[tuple[str, ...]],
) -> dict[int, int]:
    """Return the palette index of each colored pattern of `step_view`, by pattern index.

    The `selected_indices` that are not in `top_indices` come first. A pattern in
    `final_top_patterns`, the top patterns of the last step, has the same color at every step.
    """
    extra_indices = [index for index in selected_indices if index not in top_indices]
    extra_indices = extra_indices[: COLOR_COUNT - TOP_PATTERN_COUNT]
    colored_indices = (*top_indices, *extra_indices)
    final_colors = {
        step_view.pattern_index_by_items.get(items): color
        for color, items in enumerate(final_top_patterns)
    }
    fixed_colors = {
        index: final_colors[index] for index in colored_indices if index in final_colors
    }
    unused_colors = (color for color in range(COLOR_COUNT) if color not in fixed_colors.values())
    colors = {
        index: fixed_colors[index] if index in fixed_colors else next(unused_colors)
        for index in colored_indices
    }
    return {index: colors[index] for index in (*extra_indices, *top_indices)}


def _create_anomaly_explainer(summary_data: SummaryData, monitor: Monitor) -> Callable[[int], str]:
    """Return a function from a row index of `summary_data` to the explanation of its anomaly."""
    summary, rows = summary_data.summary, summary_data.rows
    if summary.dataset is None or rows is None:
        return lambda _: ""
    recommender = summary.get_recommender(monitor)
    scorer = fit_anomaly_scorer(summary, monitor)
    is_anomalous = scorer(rows.row_lengths, summary.row_bits(rows)) > ANOMALY_SCORE_THRESHOLD

    def explain_anomaly(row: int) -> str:
        single_row = RankedRows(rows.matrix[[row]], rows.unseen_counts[[row]])
        return explain_anomalies(recommender, single_row, is_anomalous[[row]])[0]

    explain_anomaly(0)  # triggers any JIT compilation here, off the GUI thread
    return explain_anomaly


def _compute_recommendations(
    summary: Summary, basket_query: str, monitor: Monitor
) -> tuple[list[Recommendation], str]:
    """Return the recommendations for the comma-separated `basket_query`, and a note or error."""
    try:
        recommender = summary.get_recommender(monitor)
        known_items, unknown_labels = recommender.item_index.resolve_labels(
            parse_pattern(basket_query)
        )
    except DataError as error:
        return [], str(error)
    recommendations = recommender.recommend_items(known_items, RECOMMENDATION_COUNT)
    notes = []
    if unknown_labels:
        notes.append(f"Passed over, as in no mined row: {quote_names(unknown_labels)}.")
    if not known_items:
        notes.append("With nothing to go by, these are the commonest items.")
    if not recommendations:
        notes.append("There is nothing left to offer.")
    return recommendations, " ".join(notes)


def _compute_row_costs(step_view: StepView, explain_anomaly: Callable[[int], str]) -> RowCosts:
    """Return the code lengths of the rows of `step_view`, with the `explain_anomaly` callback."""
    step_view.explanation_matrix  # noqa: B018 - computes the cached property off the GUI thread
    bits = step_view.row_bits
    baseline_bits = step_view.summary_data.baseline_row_bits
    return RowCosts(bits, baseline_bits, float(np.median(bits)), explain_anomaly)


def _evaluate_itemset_query(step_view: StepView, query: str) -> SupportEstimate | str:
    """Return the support estimate for `query`, or a message if it is empty or invalid."""
    try:
        return step_view.estimate_support(query) or "Type some items, with commas between them."
    except DataError as error:
        return str(error)
