"""Tests that the view models describe each listed pattern, including significant subsets."""

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.patterns import MTV, Slim
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.pattern_table import read_patterns
from orangecontrib.patterns.summaries.codetable import CodeTableSummary
from orangecontrib.patterns.utils.formatting import format_percent
from orangecontrib.patterns.viewmodels.descriptions import describe_pattern, describe_summary
from orangecontrib.patterns.viewmodels.rules import (
    MATCH_ANTECEDENT_ONLY,
    SIDE_ANY,
    RulePresenter,
    RuleViewState,
)
from orangecontrib.patterns.viewmodels.summary import SummaryPresenter, SummaryViewState
from orangecontrib.patterns.viewmodels.summary_data import StepView, SummaryData

from .support import create_final_step_view, create_survey_table

PAIR = "A=x", "B=x"


def compute_view_data(summary, selection, view="findings", shows_all=False):
    state = SummaryViewState(len(summary.steps), selection, False, view, "", shows_all)
    return SummaryPresenter(summary, None).compute_view_data(state, Monitor())


def create_subset_summary(table):
    """Return a summary whose only pattern is `PAIR` with an independent item."""
    return CodeTableSummary.from_patterns(table, [[*PAIR, "C=x"]])


def get_pair_masks(table):
    """Return the masks of the rows of `table` that contain `PAIR`, and that have both columns."""
    values = table.X[:, :2]
    return (values == 0).all(axis=1), ~np.isnan(values).any(axis=1)


@pytest.mark.parametrize("miner", [Slim(), MTV(max_patterns=6)])
@pytest.mark.parametrize("shows_all", [False, True])
def test_outputs_and_data_map_match_direct_count_of_each_subset(miner, shows_all):
    summary = miner(Table("zoo"))
    summary_data = SummaryData(summary)
    row_items = [set(summary_data.get_row_items(row)) for row in range(summary_data.n_rows)]
    subsets = summary.listed_patterns[len(summary.patterns) :]
    assert subsets
    for items in subsets:
        expected_rows = [row for row, labels in enumerate(row_items) if labels >= set(items)]
        view_data = compute_view_data(summary, [items], "map", shows_all)
        patterns, matching_data, _ = view_data.outputs
        assert read_patterns(patterns) == [items]
        assert view_data.matching_rows.tolist() == expected_rows
        assert patterns[0]["Support"] == len(matching_data) == len(expected_rows)
        assert np.isnan(patterns[0]["Bits saved"])
        assert view_data.selection_description[1].startswith(f"In {len(expected_rows)} of 101 rows")
        data_map = view_data.content
        item = data_map.item_order.tolist().index(summary.vocabulary.rank_by_label[items[0]])
        colored_rows = [
            row
            for position, row in enumerate(data_map.row_order)
            if view_data.selected_indices[0]
            in data_map.inspect_region(item, range(position, position + 1)).pattern_indices
        ]
        assert sorted(colored_rows) == expected_rows


def test_descriptions_relate_pattern_and_its_significant_subset():
    summary = create_subset_summary(create_survey_table())
    step_view = create_final_step_view(summary)
    assert step_view.patterns == [(*PAIR, "C=x"), PAIR]
    assert describe_pattern(step_view, 0).endswith("It contains finding 1 (A=x, B=x).")
    assert describe_pattern(step_view, 1).endswith("keeps it as a part of pattern 2.")
    assert describe_summary(summary).endswith(
        "keeps 1 pattern: 1 marked “only shortens the code”. Parts of them add 1 finding."
    )


@pytest.mark.parametrize("is_weighted", [False, True])
def test_percentage_is_weighted_among_known_rows_in_mined_and_other_data(is_weighted):
    table = create_survey_table(is_weighted)
    has_pair, is_known = get_pair_masks(table)
    weights = table.W if is_weighted else np.ones(len(table))
    frequency = weights[has_pair].sum() / weights[is_known].sum()
    support_text = (
        f"{has_pair.sum()} of {is_known.sum()} rows with these columns filled in "
        f"({format_percent(frequency)}{', weighted' if is_weighted else ''})"
    )
    subject_count = len(set(table.get_column("Customer ID")[has_pair]))
    summary = create_subset_summary(table)
    for candidate in (summary, summary.without_data(can_act=False)):
        step_view = StepView(SummaryData(candidate, table.copy()), len(summary.steps))
        text = describe_pattern(step_view, 1)
        assert text.startswith(f"In {support_text}, from {subject_count} subjects (“Customer ID”);")
        assert text.endswith(f"In the other data: {support_text}.")
        (row,) = step_view.pattern_table.to_table([1])
        for title in ("Support (%)", "Other data (%)"):
            assert float(row[title]) == pytest.approx(100 * frequency)


def test_percentage_of_several_patterns_is_weighted():
    table = create_survey_table(is_weighted=True)
    has_pair, _ = get_pair_masks(table)
    summary = create_subset_summary(table)
    _, text = compute_view_data(summary, summary.listed_patterns).selection_description
    percent_text = format_percent(table.W[has_pair].sum() / table.W.sum())
    assert text.startswith(f"{has_pair.sum()} rows ({percent_text}, weighted)")


def test_typed_itemset_has_expected_support_of_finding():
    summary = MTV(max_patterns=6, strata_column="Shop")(create_survey_table(is_weighted=True))
    step_view, finding = create_final_step_view(summary), summary.findings[0]
    estimate = step_view.estimate_support(", ".join(finding.items))
    assert estimate.expected_support == pytest.approx(finding.by_chance)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_rule_is_described_and_matched_among_known_rows(is_weighted):
    table = create_survey_table(is_weighted)
    has_pair, is_known = get_pair_masks(table)
    has_antecedent = is_known & (table.X[:, 0] == 0)
    state = RuleViewState("", SIDE_ANY, 0, [PAIR], MATCH_ANTECEDENT_ONLY)
    view_data = RulePresenter(create_subset_summary(table)).compute_view_data(state, Monitor())
    rules, matching_data, _ = view_data.outputs
    assert matching_data.ids.tolist() == table.ids[has_antecedent & ~has_pair].tolist()
    weights = table.W if is_weighted else np.ones(len(table))
    frequency = weights[has_pair].sum() / weights[is_known].sum()
    assert float(rules[0]["Support (%)"]) == pytest.approx(100 * frequency)
    assert view_data.selection_description.startswith(
        f"In {has_pair.sum()} of {is_known.sum()} rows with these columns filled in"
        if is_weighted
        else f"Of the {has_antecedent.sum()} rows with A=x, {has_pair.sum()} ("
    )
