import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import Table
from scipy.stats import binomtest

from orangecontrib.patterns import MTV, CodeTableSummary, DataError, Krimp, Slim, read_baskets
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.core.significance import p_values as p_values_module
from orangecontrib.patterns.core.significance.p_values import (
    StratifiedData,
    compute_p_values,
    find_first_equivalent_items,
)
from orangecontrib.patterns.core.statistics import (
    compute_log_bonferroni_factors,
    compute_min_row_count,
)
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.miners.base import PRECOMPUTE_THRESHOLD_NNZ
from orangecontrib.patterns.significance.evaluation import (
    SignificanceEvaluator,
    SignificanceOptions,
)
from orangecontrib.patterns.significance.randomization import shuffle_to_basket_table
from orangecontrib.patterns.synthetic import baskets, columns
from scripts.make_shop import PLANTED_PATTERNS, SHOP_PATH, SUBSTITUTE_PRODUCTS

from ..reference import significance
from ..support import require_shared_file
from .support import get_reported_findings


@pytest.fixture(scope="module")
def shop():
    return read_baskets(SHOP_PATH)


@given(st.integers(0, 2**32), st.integers(2, 8), st.booleans(), st.sampled_from([1, -1]))
def test_p_value_matches_reference_and_bounds_the_exact_tail(seed, length, is_by_length, sign):
    random = np.random.default_rng(seed)
    cells = random.random((random.integers(5, 200), 9)) < random.uniform(0.05, 0.9, 9)
    itemset = tuple(sorted(random.choice(9, length, replace=False).tolist()))
    if sign > 0:
        cells[np.ix_(random.random(len(cells)) < random.uniform(0, 0.6), itemset)] = True
    else:
        cells[cells[:, itemset].all(axis=1) & (random.random(len(cells)) < 0.9), itemset[0]] = False
    rows = [set(np.flatnonzero(row).tolist()) for row in cells]
    p, exact, is_significant = significance.run_productivity_test(
        rows, itemset, 9, is_by_length, sign
    )
    result = compute_p_values(
        StratifiedData(sp.csr_array(cells), is_by_length), [itemset], np.array([sign])
    )
    assert result.p_values[0] == pytest.approx(p, rel=1e-6, abs=0) and p >= exact * (1 - 1e-9)
    assert (result.significant_subsets[0] == itemset) == is_significant
    if core := result.significant_subsets[0]:
        p, _, is_significant = significance.run_productivity_test(rows, core, 9, is_by_length, sign)
        assert is_significant and result.subset_p_values[0] == pytest.approx(p, rel=1e-6, abs=0)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", ["items", "sizes", "one size"])
def test_p_values_are_valid(kind, sign, monkeypatch):
    """Unadjusted p-values are conservative on rows drawn from the null model."""
    monkeypatch.setattr(
        p_values_module,
        "compute_log_bonferroni_factors",
        lambda n: 0 * compute_log_bonferroni_factors(n),
    )
    random, p_values = np.random.default_rng(0), []
    itemsets = [*combinations(range(10), 2), *combinations(range(6), 3)]
    for _ in range(40):
        scale = np.exp(random.normal(size=(6000, 1))) if kind == "sizes" else 1
        odds = scale * 2 / np.arange(1, 11)  # scaling all odds alike changes only the sizes
        cells = random.random((6000, 10)) < odds / (1 + odds)
        cells = (cells[cells.sum(axis=1) == 3] if kind == "one size" else cells)[:500]
        signs = np.full(len(itemsets), sign)
        p_values += [
            *compute_p_values(
                StratifiedData(sp.csr_array(cells), kind != "items"), itemsets, signs
            ).p_values
        ]
    assert all(np.mean(np.less(p_values, level)) <= level for level in (0.001, 0.01, 0.05, 0.2))


def test_findings_are_independent_of_batch_size(shop, monkeypatch):
    expected = Slim()(shop).findings
    monkeypatch.setattr(p_values_module, "_MAX_BATCH_WORD_COUNT", 200)
    assert Slim()(shop).findings == expected


@pytest.mark.parametrize("miner", [Slim, Krimp])
def test_shop_has_its_ten_planted_findings_and_none_when_shuffled(miner, shop):
    findings = miner()(shop).findings
    planted_sets = [
        name
        for finding in findings
        for name, (_, core, extras) in PLANTED_PATTERNS.items()
        if set(core) <= set(finding.items) <= {*core, *extras}
    ]
    assert sorted(planted_sets) == sorted(PLANTED_PATTERNS) and len(findings) == 10
    leverages = [finding.support - finding.by_chance for finding in findings]
    assert leverages == sorted(leverages, reverse=True)
    shuffled_summary = miner()(shuffle_to_basket_table(shop))
    assert shuffled_summary.patterns and not shuffled_summary.findings
    assert shuffled_summary.sentence().startswith("No finding")


def test_findings_equal_the_planted_itemsets():
    table = baskets(n_planted=20)
    itemsets = {frozenset(finding.items) for finding in Slim()(table).findings}
    assert itemsets == set(map(frozenset, table.attributes["planted"]))
    noise = Slim()(columns(2000, 8, 0))
    assert noise.patterns and not noise.findings


@pytest.mark.parametrize("miner", [Slim, Krimp])
def test_two_columns_that_agree_are_found_inside_long_patterns(miner):
    random = np.random.default_rng(0)
    answers = pd.DataFrame(random.choice(list("abcde"), (5000, 5)), columns=list("vwxyz"))
    answers["z"] = answers["z"].mask(random.random(5000) < 0.5, answers["y"])
    cores = {finding.core for finding in miner()(answers).findings}
    assert cores == {(f"y={value}", f"z={value}") for value in "abcde"}


def test_independent_column_beside_baskets_is_not_significant():
    random = np.random.default_rng(0)
    rows = [
        [f"shop={random.integers(2)}", *(f"i{item}" for item in np.flatnonzero(row))]
        for row in random.random((5000, 12)) < 0.1
    ]
    pairs = [[f"shop={shop}", f"i{item}"] for shop in range(2) for item in range(12)]
    summary = CodeTableSummary.from_patterns(rows, pairs)
    summary.chance_kind = "sizes"
    assert len(summary.patterns) == 24 and summary.significance_results.p_values.min() > 0.05


def test_table_lists_findings_first_with_their_measures(shop):
    summary = Slim()(shop)
    first, table = summary.findings[0], summary.to_findings_table()
    interval = np.array(binomtest(first.support, 2000).proportion_ci()) * 2000 / first.by_chance
    assert first.interval == pytest.approx(interval) and first.items == first.core
    assert first.ratio == pytest.approx(first.support / first.by_chance)
    assert summary.patterns[first.index].items == first.items
    reported = [variant for finding in summary.findings for variant in (finding, *finding.variants)]
    assert list(table.get_column("p-value")) == [finding.p_value for finding in reported]
    results = [str(row["Verdict"]) for row in table]
    assert results.count("finding") == 10 and results[1] == "variant"
    verdicts = [str(row["Verdict"]) for row in summary.to_table()]
    reported_count = len({entry.items for entry in reported} & {p.items for p in summary.patterns})
    assert set(verdicts[:reported_count]) == {"finding", "variant"}
    assert set(verdicts[reported_count:]) == {"only shortens the code"}
    assert pickle.loads(pickle.dumps(summary.without_data())).findings == summary.findings


def test_finding_has_the_counts_of_its_significant_subset():
    summary = Slim()(Table("titanic"))
    findings = {finding.items: finding for finding in get_reported_findings(summary)}
    finding = findings["sex=female", "status=first", "survived=yes"]
    assert finding.support == 141 and finding.core == finding.items
    assert summary.patterns[finding.index].items == ("age=adult", *finding.items)
    assert summary.patterns[finding.index].support == 140


def test_each_pattern_is_tested_in_its_direction(shop):
    dataset = Dataset.from_data(shop)
    colas, film = map(
        dataset.vocabulary.to_itemset, [SUBSTITUTE_PRODUCTS, PLANTED_PATTERNS["film"][1]]
    )
    itemsets = [colas, film, colas, film]
    supports = np.array(
        [dataset.matrix[:, itemset].toarray().all(axis=1).sum() for itemset in itemsets]
    )
    results = SignificanceEvaluator(dataset, SignificanceOptions()).evaluate_patterns(
        itemsets, supports, np.array([True, True, False, False])
    )
    assert [(f.index, f.direction) for f in results.findings] == [(3, "together"), (0, "apart")]


def test_equivalent_items_count_as_one():
    same = ["no backup", "no net", "no television"]
    rows = [[*same, "post"]] * 40 + [same] * 5 + [["post"]] * 5 + [["card"]] * 50 + [[]] * 50
    summary = CodeTableSummary.from_patterns(rows, [[*same, "post"]])
    summary.chance_kind = "items"
    assert summary.findings[0].by_chance == pytest.approx(45 * 45 / 150)
    assert summary.build_pattern_table().format_label(0) == "no net ≡ 2 more, post"
    assert (
        summary.build_pattern_table().format_label(0, expand_equivalents=True)
        == " ≡ ".join(same) + ", post"
    )
    assert find_first_equivalent_items(
        sp.csr_array(np.eye(2, dtype=bool)[:, [0, 1, 0]])
    ).tolist() == [0, 1, 0]


@pytest.mark.parametrize("miner", [Slim, Krimp, MTV])
def test_ignoring_items_equals_removing_them(miner):
    rows = [["tea", "lemon"]] * 30 + [["bread", "butter"]] * 20 + [["jam"], ["tea"]] * 9
    posted = [row + ["POSTAGE"] * (index % 4 > 0) for index, row in enumerate(rows)]
    summary, plain = miner(ignore="postage, bag")(posted), miner()(rows)
    assert summary.patterns == plain.patterns and summary.findings == plain.findings
    assert summary.row_bits(posted[:9]) == pytest.approx(plain.row_bits(rows[:9]))
    assert "not ignored: “bag”" in " ".join(summary.dataset.notes)
    with pytest.raises(DataError, match="All items"):
        miner(ignore=["a"])([["a"], []])


def test_run_resumes_with_an_ignored_column():
    dataset, memory = Dataset.from_data(Table("titanic")), {}
    runs = [
        MTV(max_patterns=n, ignore=["status"]).mine_dataset(dataset, Monitor(), memory)
        for n in (1, 2)
    ]
    assert runs[0].dataset is runs[1].dataset
    assert not any(label.startswith("status") for label in runs[1].vocabulary.labels)


def test_itemsets_that_are_whole_baskets_are_found():
    planted_sets = [("milk", "tea"), ("bread", "butter", "jam"), ("beans", "eggs", "ham", "toast")]
    itemsets = {finding.items for finding in Slim()(planted_sets * 100).findings}
    assert itemsets == set(planted_sets)


def test_findings_are_independent_of_thread_count(shop, monkeypatch):
    expected = Slim()(shop).findings
    monkeypatch.setattr(p_values_module, "_MIN_WORDS_PER_THREAD", 1)
    monkeypatch.setattr(p_values_module, "count_available_threads", lambda: 3)
    assert Slim()(shop).findings == expected


@pytest.mark.parametrize("n_items", [2, 10, 500])
def test_too_few_rows_are_named_as_the_cause(n_items):
    def create_equivalent_pair(n_rows):
        cells = np.random.default_rng(0).random((n_rows, n_items)) < 0.5
        cells[:, 0] = cells[:, 1] = np.arange(n_rows) % 2
        return cells

    def find_significant_subset(n_rows):
        return compute_p_values(
            StratifiedData(sp.csr_array(create_equivalent_pair(n_rows)), False),
            [(0, 1)],
            np.array([1]),
        ).significant_subsets[0]

    min_row_count = compute_min_row_count(n_items)
    assert find_significant_subset(min_row_count) and not find_significant_subset(min_row_count - 1)
    too_small = CodeTableSummary.from_patterns(create_equivalent_pair(min_row_count - 1), ["0, 1"])
    large_enough = CodeTableSummary.from_patterns(create_equivalent_pair(min_row_count), ["0, 1"])
    assert "too few rows" in too_small.sentence() and "too few rows" not in large_enough.sentence()


@pytest.mark.parametrize(
    ("shape", "is_reduced"), [((10, 40_000), True), ((10, 400), False), ((40, 40_000), False)]
)
def test_budget_is_reduced_only_for_wide_data_with_too_few_rows(shape, is_reduced):
    dataset = Dataset.from_data(np.random.default_rng(0).random(shape) < 0.5)
    assert (dataset.transactions.budget_scale < 1) == is_reduced


def test_sentence_reports_an_unfinished_search():
    summary = Slim()(baskets())
    assert summary.patterns and "got to" not in summary.sentence()
    assert "got to" in replace(summary, ended_by="budget").sentence()


@pytest.mark.parametrize("miner", [Slim(), MTV(chance="items")])
def test_stoppable_run_on_large_data_has_the_same_findings(miner):
    """Such a run prepares the significance tests first, which must not show in its result."""
    table = baskets(n_rows=15_000, n_planted=3)
    assert table.X.nnz >= PRECOMPUTE_THRESHOLD_NNZ
    plain, stoppable = miner(table), miner(table, should_stop=lambda: False)
    assert plain.findings and stoppable.findings == plain.findings
    assert b"StratifiedData" not in pickle.dumps(stoppable)


@pytest.mark.parametrize("miner", [Slim, Krimp, MTV])
def test_exact_copy_of_a_column_is_found(miner):
    answers = pd.DataFrame(
        np.random.default_rng(0).choice(list("abc"), (600, 4)), columns=list("wxyz")
    )
    answers["copy"] = answers["z"]
    itemsets = {finding.items for finding in miner()(answers).findings}
    assert itemsets and itemsets <= {(f"copy={value}", f"z={value}") for value in "abc"}
    assert miner is MTV or len(itemsets) == 3  # for MTV's model, two values imply the third


def test_subset_of_a_known_pattern_is_no_finding(shop):
    known = [core for _, core, _ in PLANTED_PATTERNS.values() if len(core) > 2]
    summary = MTV(background=known)(shop)
    assert any(set(pattern.items) < set(core) for pattern in summary.patterns for core in known)
    findings = get_reported_findings(summary)
    assert findings and not any(set(f.items) <= set(core) for f in findings for core in known)


def test_required_item_alone_does_not_make_patterns_redundant():
    data = Table(str(require_shared_file("data/attrition.csv")))
    findings = MTV(must_contain=["Attrition"])(data).findings
    assert ("Attrition", "OverTime") in [finding.items for finding in findings]


def test_superset_with_much_less_leverage_does_not_hide_a_pair():
    rows = [["a", "b", "c"]] * 120 + [["a", "b"]] * 100 + [["a"], ["b"], ["c"]] * 60 + [[]] * 4000
    summary = CodeTableSummary.from_patterns(rows, ["a, b, c", "a, b"])
    summary.chance_kind = "items"
    assert summary.findings[0].items == ("a", "b")
