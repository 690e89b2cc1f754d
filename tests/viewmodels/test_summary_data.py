"""Tests of row explanations and the pattern filter."""

from hypothesis import given

from orangecontrib.patterns import Krimp
from orangecontrib.patterns.viewmodels.summary_data import filter_patterns

from ..support import baskets
from .support import create_final_step_view


@given(baskets())
def test_row_explanation_matches_cover(rows):
    summary = Krimp(1)(rows)
    step_view = create_final_step_view(summary)
    for row, cover in enumerate(summary.cover()):
        explanation = step_view.explain_row(row)
        patterns = [summary.patterns[index].items for index in explanation.pattern_indices]
        assert sorted(patterns + [(item,) for item in explanation.uncovered_items]) == sorted(cover)


def test_filter_prefers_exact_item_match_to_substring():
    patterns = [["39", "Tea"], ["139", "tea pot"]]
    expected = {"": [0, 1], "39": [0], "3": [0, 1], "TEA": [0], "te, 13": [1], '"pot': [1], "x": []}
    expected |= {"39 ≡ tea": [0], "139 ≡ 2 more": [1], "Tea=Yes": [0]}
    assert {query: filter_patterns(patterns, query) for query in expected} == expected
