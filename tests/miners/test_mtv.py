"""Tests of the `MTV` miner: parameters, stop reasons, synthetic data and edge cases."""

import importlib
import pkgutil
import weakref
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
from numba.core.dispatcher import Dispatcher
from Orange.data import Table

from orangecontrib.patterns import DataError, read_baskets, synthetic
from orangecontrib.patterns.core import maxent
from orangecontrib.patterns.core.jit.gc import disable_gc
from orangecontrib.patterns.core.maxent import candidate_selection
from orangecontrib.patterns.core.maxent.fitting import group_fit
from orangecontrib.patterns.core.maxent.search import branch_and_bound
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.data.pattern_table import read_patterns
from orangecontrib.patterns.miners import mtv
from orangecontrib.patterns.miners.mtv import MTV, MTVRun
from orangecontrib.patterns.preprocessing.adapters import create_basket_table

from ..core.maxent.test_search import generate_mixture_rows

INPUT_DIRECTORY = Path(__file__).parents[1] / "inputs"
TEA_ROWS = [["tea", "milk"]] * 40 + [["bread", "jam"]] * 30 + [["tea"], ["milk"], ["jam"], []] * 10


def get_pattern_items(summary):
    return [pattern.items for pattern in summary.patterns]


def create_table(matrix):
    """Return the Boolean `matrix` as a basket table with the items i0, i1 and so on."""
    labels = [f"i{item}" for item in range(matrix.shape[1])]
    return create_basket_table(sp.csr_array(matrix), labels)


def assert_estimates_match_supports(summary):
    """Assert that the model of `summary` reproduces the support of each of its patterns."""
    n_rows = summary.vocabulary.n_rows
    estimates = [n_rows * summary.frequency(pattern.items) for pattern in summary.patterns]
    assert estimates == pytest.approx([pattern.support for pattern in summary.patterns], abs=1e-4)


def test_pattern_table_and_steps_match_patterns():
    summary = MTV()(Table("titanic"))
    patterns = summary.patterns
    table = summary.to_table()
    table = table[np.argsort(table.get_column("Rank"))]
    assert table.get_column("Rank").tolist() == list(range(1, len(patterns) + 1))
    assert table.get_column("Expected").tolist() == [pattern.expected for pattern in patterns]
    assert [str(row["Occurs"]) for row in table] == [
        "more often" if pattern.support > pattern.expected else "less often" for pattern in patterns
    ]
    assert set(table.get_column("Occurs")) == {0, 1}
    scores = summary.baseline_bits - table.get_column("Bits saved").cumsum()
    assert scores == pytest.approx(table.get_column("Score"))
    assert [(step.items, step.bits) for step in summary.steps] == [
        (pattern.items, pattern.score) for pattern in patterns
    ]
    assert summary.bits == patterns[-1].score


def test_background_patterns_are_modeled_but_not_reported():
    assert ("milk", "tea") in get_pattern_items(MTV()(TEA_ROWS))
    miner = MTV(
        min_support=0.01,
        max_patterns=15,
        penalty="bic",
        shortlist=1,
        background=[["tea", "milk"], ["tea", "cake"]],
    )
    summary = miner(TEA_ROWS)
    assert summary.patterns and ("milk", "tea") not in get_pattern_items(summary)
    assert summary.background == (("milk", "tea"),) and "cake" in summary.notes[0]
    assert summary.at_step(0).frequency(["tea", "milk"]) == pytest.approx(40 / 110)


def test_complete_summary_as_background_yields_no_patterns():
    first_summary = MTV(max_patterns=None)(Table("zoo"))
    second_summary = MTV(background=first_summary.to_table())(Table("zoo"))
    assert not second_summary.patterns
    assert "Apart from the known patterns" in second_summary.sentence()
    assert second_summary.row_bits() == pytest.approx(first_summary.row_bits(), abs=1e-4)


def test_correction_is_labeled_and_excluded_from_findings():
    miner = MTV(chance="items", background=["a, c", "b, c"], candidates=["a, b"])
    summary = miner([[*"abc"]] * 200 + [["a"], ["b"], ["c"], [], [], [], ["d"]] * 200)
    assert summary.findings and summary.patterns[0].support > summary.patterns[0].expected
    summary = miner([[*"ac"], [*"bc"], [], [], [], []] * 200 + [[*"abc"]] * 70)
    (pattern,) = summary.patterns
    (row,) = summary.to_table()
    assert row["By chance"] < pattern.support < pattern.expected
    assert str(row["Verdict"]) == "correction" and not summary.findings


@pytest.mark.parametrize("data", [Table("titanic"), generate_mixture_rows(0, 3000, 10)])
def test_direction_restricts_the_sign_of_the_deviation(data):
    for direction, is_positive in ("together", True), ("apart", False):
        patterns = MTV(direction=direction, max_patterns=4)(data).patterns
        assert {pattern.support > pattern.expected for pattern in patterns} == {is_positive}


def test_min_support_is_enforced_and_none_allows_zero_support():
    rows = [["cola", "crisps"], ["lemonade", "crisps"], ["cola"], ["lemonade"], ["crisps"], []] * 80
    rows += [[*"xyz"], [*"xy"], [*"yz"], [*"xz"], ["cola", "x"], ["lemonade", "y"]] * 9
    assert ("cola", "lemonade") in get_pattern_items(MTV(chance="items")(rows))
    assert min(pattern.support for pattern in MTV(5, chance="items")(rows).patterns) >= 5


def test_must_contain_reports_the_conditional_rate_of_the_required_items():
    titanic = Table("titanic")
    rows = [
        {f"{variable.name}={row[variable]}" for variable in titanic.domain.variables}
        for row in titanic
    ]
    summary = MTV(must_contain="survived=yes")(titanic)
    table = summary.to_table()
    for items, rate in zip(read_patterns(table), table.get_column("Rate (%)"), strict=True):
        matching_rows = [row for row in rows if set(items) - {"survived=yes"} <= row]
        assert rate == pytest.approx(
            100 * np.mean(["survived=yes" in row for row in matching_rows])
        )
    assert summary.findings and all("survived=yes" in finding.core for finding in summary.findings)
    assert table.get_column("Overall (%)")[0] == pytest.approx(100 * 711 / 2201)


def test_explicit_candidates_may_have_zero_support():
    summary = MTV(candidates=["tea, jam", "tea, milk, bread, jam"])(TEA_ROWS)
    actual = [(pattern.items, pattern.support) for pattern in summary.patterns]
    assert actual == [(("jam", "tea"), 0)]
    assert "None of the candidates" in MTV(1, candidates=["tea, jam"])(TEA_ROWS).sentence()


def test_must_contain_restricts_patterns_and_reports_unusable_items():
    summary = MTV(must_contain="hair")(Table("zoo"))
    assert summary.patterns and all("hair" in items for items in get_pattern_items(summary))
    assert "required items" in MTV(must_contain=["tea", "jam"])(TEA_ROWS).sentence()
    assert "every row" in MTV(must_contain="bag")([[*row, "bag"] for row in TEA_ROWS]).notes[0]
    with pytest.raises(DataError, match="cake"):
        MTV(must_contain="cake")(TEA_ROWS)


@pytest.mark.parametrize(
    "parameters",
    [
        {"penalty": "aic"},
        {"chance": "luck"},
        {"direction": "up"},
        {"shortlist": 0},
        {"max_patterns": -1},
        {"max_length": 1},
        {"max_nodes": 0},
    ],
)
def test_invalid_parameters_raise_data_error(parameters):
    with pytest.raises(DataError, match="must be"):
        MTV(**parameters)


def test_summary_without_frequent_itemsets_reports_the_highest_item_support():
    summary = MTV(0.5)(read_baskets(INPUT_DIRECTORY / "nothing-frequent.basket"))
    assert f"most frequent item is in {summary.vocabulary.supports[0]} row" in summary.sentence()


def test_patterns_are_invariant_to_row_and_column_order():
    zoo = Table("zoo")
    rng = np.random.default_rng(0)
    shuffled = zoo[rng.permutation(len(zoo)), list(zoo.domain.variables[:-1][::-1])]
    assert MTV()(shuffled).patterns == MTV()(zoo[:, list(zoo.domain.attributes)]).patterns


def test_run_interrupted_at_every_yield_matches_uninterrupted_run():
    miner = MTV(background=["i0, i1"], max_patterns=6)
    dataset = Dataset.from_data(generate_mixture_rows(0, 900, 9))
    expected = miner.mine_dataset(dataset, Monitor())
    run = MTVRun(miner, dataset)
    poll_counter = count()

    def should_stop():
        return next(poll_counter) % 2 == 1

    pattern_counts = set()
    while (summary := run.advance(6, Monitor(should_stop=should_stop))).partial:
        assert summary.patterns == expected.patterns[: len(summary.patterns)]
        assert np.isfinite(summary.row_bits()).all()
        pattern_counts.add(len(summary.patterns))
    assert pattern_counts == set(range(6))
    assert (summary.patterns, summary.ended_by) == (expected.patterns, "max_patterns")
    assert run.advance(2, Monitor()).patterns == expected.patterns[:2]


def test_max_nodes_is_enforced_and_reported():
    rows = generate_mixture_rows(0, 2000, 12)
    summary = MTV(max_patterns=None, max_nodes=8)(rows)
    assert summary.ended_by == "budget" and "larger than its budget" in summary.notes[0]
    assert max(group.n_nodes for group in summary.model.groups) <= 8
    with pytest.raises(DataError, match="overlap too much"):
        MTV(background=MTV()(rows).patterns, max_nodes=10)(rows)


def test_unconverged_candidate_is_skipped_and_reported():
    with patch.object(group_fit, "MAX_ITERATIONS", 4):
        summary = MTV()(Table("zoo"))
    assert "did not converge" in summary.notes[0] and summary.ended_by == "budget"
    assert_estimates_match_supports(summary)


def test_candidate_and_operation_limits_are_reported():
    rows = generate_mixture_rows(0, 500, 12)
    with patch.object(branch_and_bound, "MAX_CANDIDATE_COUNT", 300):
        summary = MTV(1)(rows)
    assert f"raised to {summary.min_support} rows" in summary.notes[0]
    assert get_pattern_items(summary) == get_pattern_items(MTV(summary.min_support)(rows))
    with patch.multiple(branch_and_bound, BASE_OPERATION_BUDGET=10, OPERATIONS_PER_OCCURRENCE=0):
        assert "may have been missed" in MTV()(rows).notes[0]


def test_independent_data_yields_no_patterns():
    summary = MTV()(synthetic.independent())
    assert (get_pattern_items(summary), summary.ended_by) == ([], "score")
    assert "looks like chance" in summary.sentence()


def test_markov_data_yields_patterns_of_consecutive_items():
    summary = MTV()(synthetic.markov())
    itemsets = [[int(label.split()[1]) for label in items] for items in get_pattern_items(summary)]
    assert len(itemsets) > 15
    assert all(items == list(range(items[0], items[-1] + 1)) for items in itemsets)


def test_mosaic_data_yields_the_planted_patterns_first():
    data = synthetic.mosaic()
    assert set(get_pattern_items(MTV()(data))[:5]) == set(data.attributes["planted"])


@pytest.mark.parametrize("size", [63, 64, 65])
def test_pattern_is_found_at_bitset_word_boundaries(size):
    matrix = np.eye(size, dtype=bool)
    matrix[-20:, -6:] = True
    summary = MTV()(create_table(matrix))
    assert get_pattern_items(summary)[0] == tuple(f"i{item}" for item in range(size - 6, size))
    assert summary.patterns[0].support == 20


@pytest.mark.parametrize(
    "rows",
    [[list(range(10_000))], [list(range(200))] * 100, INPUT_DIRECTORY / "one-long-basket.basket"],
)
def test_identical_rows_have_zero_code_length(rows):
    summary = MTV(1)(read_baskets(rows) if isinstance(rows, Path) else rows)
    assert "All rows are the same" in summary.sentence() and not summary.row_bits().any()


@pytest.mark.parametrize(("n_items", "repeat_count"), [(10_000, 1), (200, 100)])
def test_long_row_among_short_rows_becomes_one_pattern(n_items, repeat_count):
    summary = MTV(1, chance="items")([list(range(n_items))] * repeat_count + TEA_ROWS)
    itemsets = get_pattern_items(summary)
    assert len(itemsets[0]) == n_items and ("milk", "tea") in itemsets
    assert_estimates_match_supports(summary)
    assert not summary.notes


def test_max_length_yields_subsets_of_a_long_repeated_row():
    rows = [list(range(200))] * 100 + [["tea"]] * 300
    summary = MTV(chance="items", max_length=3, max_patterns=2)(rows)
    assert [(len(pattern.items), pattern.support) for pattern in summary.patterns] == [(3, 100)] * 2


def test_itemset_too_long_for_the_row_margin_model_yields_a_subset():
    matrix = np.repeat(np.random.default_rng(0).random((100, 4)) < 0.3, 220, axis=1)
    summary = MTV(max_patterns=1)(create_table(matrix))
    assert len(summary.findings[0].items) >= 40 and "budget" in " ".join(summary.notes)


def test_pattern_is_found_among_100_000_columns():
    matrix = sp.lil_array((2000, 100_000), dtype=bool)
    matrix[np.arange(100_000) % 2000, np.arange(100_000)] = True
    matrix[:60, [5, 50_000, 99_999]] = True
    assert get_pattern_items(MTV()(create_table(matrix))) == [("i5", "i50000", "i99999")]


def test_group_supports_more_than_64_patterns():
    itemsets = [("hub", f"x{index}", f"y{index}") for index in range(70)]
    rows = [list(itemset) for itemset in itemsets] * 20
    rows += [[item] for itemset in itemsets for item in itemset] * 5
    summary = MTV(chance="items", candidates=itemsets, max_patterns=None, shortlist=1)(rows)
    assert sorted(get_pattern_items(summary)) == sorted(itemsets) and len(summary.model.groups) == 1
    assert_estimates_match_supports(summary)
    expected_counts = {block.patterns: block.expected for block in summary.blocks()}
    assert len(expected_counts) == 71
    assert expected_counts[0,] == pytest.approx(expected_counts[69,]) and expected_counts[69,] > 0


def test_each_kernel_is_compiled_for_one_signature():
    summary = MTV(background=["tea, milk"], must_contain="jam")(TEA_ROWS)
    assert summary.blocks()
    signature_counts = {
        len(value.signatures)
        for module in pkgutil.walk_packages(maxent.__path__, f"{maxent.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, Dispatcher)
    }
    assert signature_counts <= {0, 1}


def test_operation_budget_ends_the_run_and_scales_with_max_patterns(monkeypatch):
    dataset = Dataset.from_data(synthetic.baskets(3000, 10))
    complete_summary = MTV()(dataset.table)
    monkeypatch.setattr(mtv, "compute_operation_budget_per_pattern", lambda _: 100_000)
    run = MTVRun(MTV(), dataset)
    truncated = run.advance(20, Monitor())
    assert truncated.ended_by == "budget" and "ask for over 20" in truncated.notes[-1]
    assert 0 < len(truncated.patterns) < len(run.advance(2000, Monitor()).patterns)
    assert truncated.itemsets == complete_summary.itemsets[: len(truncated.patterns)]
    assert run.advance(20, Monitor()).itemsets == truncated.itemsets


def test_fallback_subset_is_selected_when_all_top_candidates_are_oversized(monkeypatch):
    monkeypatch.setattr(candidate_selection, "MAX_SKIPPED_CANDIDATE_COUNT", 1)
    matrix = np.random.default_rng(0).random((200, 400)) < 0.1
    matrix[:50, :250] = matrix[50:100, 150:] = True
    summary = MTV(chance="sizes", max_patterns=1, shortlist=1)(matrix)
    lengths = [len(pattern.items) for pattern in summary.patterns]
    assert lengths == [candidate_selection.FALLBACK_SUBSET_LENGTH]


def test_data_is_freed_without_the_garbage_collector():
    MTV(max_patterns=3)(Table("zoo"))  # compile first, since the compiler creates reference cycles
    with disable_gc():
        reference = weakref.ref(MTV(max_patterns=3)(Table("zoo")).dataset.transactions)
        assert reference() is None
