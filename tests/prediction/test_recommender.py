"""Item recommendations and their probabilities."""

import pickle

import numpy as np
import pytest

from orangecontrib.patterns import DataError, Slim, apply_summary, synthetic
from orangecontrib.patterns.core.monitor import Monitor, OperationCancelled

from .support import HEART, get_row_item_sets, mine_heart_summary, mine_shop_summary


def test_top_recommendation_completes_planted_pattern():
    summary = mine_shop_summary()
    top = summary.offers("Pasta, parmesan, no such thing", 1)[0]
    assert (top.item, top.given) == ("tomato sauce", ("parmesan", "pasta"))
    assert top.chance > 0.7 and top.confidence == pytest.approx(0.94, abs=0.01)
    assert {item for item, _ in summary.suggest(["tea"], 2)} == {"honey", "lemons"}
    table = apply_summary(summary, [["pasta", "parmesan"]], suggestions=2).table
    assert table[0]["Suggestion 1"] == "tomato sauce" and table[0]["Chance 1"] == top.chance


def test_basket_without_known_items_gets_most_frequent_items():
    summary = mine_shop_summary()
    assert [item for item, _ in summary.suggest([], 3)] == list(summary.vocabulary.labels[:3])
    assert summary.suggest(["no such thing"]) == summary.suggest([])


def test_next_item_probabilities_sum_to_at_most_one():
    suggestions = mine_shop_summary().suggest("pasta, parmesan, tea")
    assert sum(probability for _, probability in suggestions) <= 1


def test_suggestions_are_empty_for_full_basket_or_zero_count():
    summary = mine_shop_summary()
    assert summary.suggest(summary.vocabulary.labels) == summary.suggest(["tea"], 0) == []


def test_suggestions_exclude_columns_with_a_known_value():
    suggestions = mine_heart_summary().suggest(["gender=male"], 99)
    assert not any("gender" in item for item, _ in suggestions)


def test_summary_without_data_keeps_rules_and_recommender():
    summary = mine_shop_summary()
    loaded = pickle.loads(pickle.dumps(summary.without_data()))
    assert loaded.rules() == summary.rules()
    assert loaded.suggest(["tea"]) == summary.suggest(["tea"])
    with pytest.raises(DataError, match="holds no rows"):
        summary.without_data(can_act=False).suggest(["tea"])


def test_probabilities_are_invariant_to_row_order():
    data = synthetic.baskets(400, 5)
    summary = Slim()(data)
    shuffled_summary = Slim()(data[np.random.default_rng(0).permutation(len(data))])
    basket = summary.patterns[0].items[:1]
    assert shuffled_summary.suggest(basket) == summary.suggest(basket)


def test_recommender_fit_can_be_cancelled():
    with pytest.raises(OperationCancelled):
        Slim()(HEART[:50]).get_recommender(Monitor(should_stop=lambda: True))


def test_probabilities_are_calibrated_on_held_out_baskets():
    data = synthetic.baskets(9000, 10)
    rng = np.random.default_rng(0)
    summary = Slim()(data[:6000])
    rows = [sorted(row) for row in get_row_item_sets(summary, data[6000:]) if len(row) > 1]
    masked_items = [row.pop(rng.integers(len(row))) for row in rows]
    table = apply_summary(summary, rows, suggestions=1).table
    probabilities = table.get_column("Chance 1")
    is_correct = table.get_column("Suggestion 1") == masked_items
    for is_in_bin in (probabilities < 0.2, probabilities >= 0.2):
        assert is_in_bin.sum() > 200
        accuracy = is_correct[is_in_bin].mean()
        assert probabilities[is_in_bin].mean() == pytest.approx(accuracy, abs=0.06)
