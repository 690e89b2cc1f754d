"""Slim, against the reference implementation and the best known compression ratios."""

from unittest.mock import patch

import pytest
from hypothesis import example, given
from Orange.data import Table

from orangecontrib.patterns import Slim, read_baskets
from orangecontrib.patterns.core.codetable import cooccurrence, slim

from ..reference import codetable as reference
from ..support import require_shared_file, wide_baskets
from .test_krimp import get_code_table


@given(wide_baskets())
def test_result_is_consistent_and_locally_optimal(data):
    summary = Slim()(data)
    rows = reference.rank_items(data)[1]
    table = get_code_table(summary)
    assert table == reference.sort_in_cover_order(rows, table)
    assert summary.bits == pytest.approx(reference.compute_total_bits(rows, table))
    usages = reference.count_usages(rows, table)
    expected_usages = [usages[itemset] for itemset in summary.itemsets]
    assert [pattern.usage for pattern in summary.patterns] == expected_usages
    for estimated_gain, union in reference.estimate_slim_pair_gains(rows, table):
        if estimated_gain > 1e-3:
            extended_table = reference.sort_in_cover_order(rows, {*table, union})
            assert reference.compute_total_bits(rows, extended_table) > summary.bits - 1e-3


@given(wide_baskets())
def test_first_step_has_the_highest_estimated_gain(data):
    summary = Slim()(data)
    rows = reference.rank_items(data)[1]
    max_gain = max((gain for gain, _ in reference.estimate_slim_pair_gains(rows, [])), default=0)
    first_step_bits = summary.steps[0].bits if summary.steps else summary.baseline_bits
    assert summary.baseline_bits - first_step_bits == pytest.approx(max(max_gain, 0), abs=1e-5)


def test_max_patterns_ends_the_search():
    summary = Slim(max_patterns=5)(Table("zoo"))
    assert (len(summary.patterns), summary.ended_by) == (5, "max_patterns")


@pytest.mark.parametrize(
    ("name", "best_known_percent"),
    [
        ("tic-tac-toe.dat.gz", 48.10),
        ("soybean.dat.gz", 31.10),
        ("chess.dat.gz", 14.47),
        ("mushroom.dat.gz", 18.54),
        ("groceries.csv", 94.81),
        ("adult.dat.gz", 21.87),
        ("bmswebview1.dat.gz", 84.02),
        ("letrecog.dat.gz", 32.95),
    ],
)
def test_compressed_size_is_at_most_the_best_known(name, best_known_percent):
    summary = Slim()(read_baskets(require_shared_file(f"data/{name}")))
    assert 100 * summary.bits / summary.baseline_bits <= best_known_percent


def test_perturbations_reduce_bits_and_keep_steps_consistent(monkeypatch):
    data = Table("zoo")
    summary = Slim()(data)
    totals = [step.bits for step in summary.steps]
    assert len(set(totals)) < len(totals) and totals == sorted(totals, reverse=True)
    assert [summary.at_step(n + 1).bits for n in range(len(totals))] == pytest.approx(totals)
    monkeypatch.setattr(slim, "_PERTURBATION_CUTOFF_OPERATIONS", 0)
    assert summary.bits < 0.99 * Slim()(data).bits


@given(wide_baskets())
@example([list("abcde"), list("abcde"), list("abc"), list("ab")])  # reuses a rolled-back entry
def test_tidset_and_row_based_co_usage_counts_give_equal_steps(data):
    summaries = []
    for threshold in (0, 10**9):
        with patch.object(cooccurrence, "_MIN_ROW_ITEMS_PER_WORD", threshold):
            summaries.append(Slim()(data))
    assert summaries[0].steps == summaries[1].steps


@pytest.mark.parametrize("name", ["heart_disease", "zoo"])
def test_every_final_pattern_has_a_positive_gain(name):
    assert min(pattern.bits_saved for pattern in Slim()(Table(name)).patterns) > 0
