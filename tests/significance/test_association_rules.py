"""Association rules and antecedent pruning, compared with direct counts."""

import re
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from orangecontrib.patterns import Slim
from orangecontrib.patterns.core.rules.antecedent_pruning import AntecedentPruner
from orangecontrib.patterns.summaries.sampling import shuffle_in_original_domain

from ..conftest import EXAMPLE_FACTOR
from ..prediction.support import (
    count_support,
    generate_mixed_rows,
    get_row_item_sets,
    mine_heart_summary,
    mine_shop_summary,
)


def test_rules_match_direct_counts_and_are_productive():
    for summary in (mine_shop_summary(), mine_heart_summary()):
        all_rows, rules = get_row_item_sets(summary), summary.rules()
        assert 10 < len(rules) == len({(rule.given, rule.then) for rule in rules}) < 200
        for rule in rules:
            markers = {f"{re.split('[=<≥]', item)[0]}=missing" for item in rule.items}
            rows = [row for row in all_rows if markers.isdisjoint(row)]
            assert rule.support == count_support(rows, rule.items)
            assert rule.confidence == rule.support / count_support(rows, rule.given)
            assert rule.lift == pytest.approx(
                rule.confidence * len(rows) / count_support(rows, [rule.then])
            )
            for length in range(len(rule.given)):
                for subset in combinations(rule.given, length):
                    support = count_support(rows, (*subset, rule.then))
                    assert support / count_support(rows, subset) < rule.confidence
    texts = set(map(str, mine_shop_summary().rules()))
    assert "pasta → tomato sauce" in texts and "parmesan, pasta → tomato sauce" not in texts


def test_shuffled_data_keeps_margins_and_has_no_rules():
    original = mine_shop_summary()
    shuffled = Slim()(shuffle_in_original_domain(original.dataset))
    assert sorted(shuffled.vocabulary.supports) == sorted(original.vocabulary.supports)
    expected_lengths = sorted(map(len, get_row_item_sets(original)))
    assert sorted(map(len, get_row_item_sets(shuffled))) == expected_lengths
    assert shuffled.rules() == []
    assert not any(recommendation.given for recommendation in shuffled.offers(["pasta"]))


@settings(max_examples=5 * EXAMPLE_FACTOR)
@given(st.integers(0, 1000))
def test_pruned_rule_supports_match_direct_counts(seed):
    matrix, _ = generate_mixed_rows(np.random.default_rng(seed))
    rules = AntecedentPruner(sp.csr_array(matrix)).generate_rules((0, 1, 2, 3))
    assert rules
    for antecedent, consequent, antecedent_support, support in rules:
        has_antecedent = matrix[:, list(antecedent)].all(axis=1)
        assert antecedent_support == has_antecedent.sum()
        assert support == matrix[has_antecedent, consequent].sum()
