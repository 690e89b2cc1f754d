"""Tests of the text descriptions of a summary."""

from orangecontrib.patterns import Krimp, read_baskets
from orangecontrib.patterns.viewmodels.descriptions import describe_step
from scripts.make_shop import SHOP_PATH


def test_step_description_has_consistent_bits_and_lists_pruned_patterns():
    summary = Krimp()(read_baskets(SHOP_PATH))
    for step in range(1, 30):
        words = describe_step(summary, step).replace(",", "").split()
        assert int(words[0]) - int(words[2]) == int(words[4])
    step = next(step for step in range(1, len(summary.steps)) if summary.get_pruned_patterns(step))
    before, after = (
        {pattern.items for pattern in summary.at_step(index).patterns} for index in (step - 1, step)
    )
    assert set(summary.get_pruned_patterns(step)) == before - after
    assert f"Dropped: ({', '.join(summary.get_pruned_patterns(step)[0])})" in describe_step(
        summary, step
    )
