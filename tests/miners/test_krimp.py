"""Krimp and SHrimp against the reference and the C++ Krimp, and properties shared with Slim."""

import csv
import gc
import pickle
import weakref
from random import Random
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from Orange.data import Table

from orangecontrib.patterns import DataError, Krimp, SHrimp, Slim, read_baskets
from orangecontrib.patterns.core.codetable import krimp, slim, state, transaction_index
from orangecontrib.patterns.core.codetable.cover import bitset, block, sh_tree
from orangecontrib.patterns.core.codetable.kernel_control import create_control

from ..conftest import EXAMPLE_FACTOR
from ..reference import codetable as reference
from ..support import baskets, create_intractable_data, require_shared_file, wide_baskets


def create_block_krimp(*args, **options):
    """Return a Krimp miner that uses the block cover regardless of the row count."""
    return patch.object(block, "_MIN_ROW_COUNT", 0)(Krimp(*args, **options).__call__)


def create_deep_tree_shrimp(*args, **options):
    """Return a SHrimp miner that expands every shared leaf, until its small node pool is empty."""
    return patch.multiple(sh_tree, MAX_LEAF_ROW_COUNT=1, _SPARE_NODE_COUNT=8)(
        SHrimp(*args, **options).__call__
    )


MINER_FACTORIES = [Krimp, create_block_krimp, SHrimp, create_deep_tree_shrimp]
miners = st.sampled_from(MINER_FACTORIES)


def get_code_table(summary):
    return [summary.itemsets[index] for index in summary.cover_order]


def assert_matches_reference(summary, rows, candidates, prune):
    """Assert that the steps, table and statistics of `summary` are those of the reference Krimp."""
    table, steps = reference.run_krimp(rows, candidates, prune)
    usages = reference.count_usages(rows, table)
    used_patterns = [pattern for pattern in table if usages[pattern]]
    step_itemsets = [summary.vocabulary.to_itemset(step.items) for step in summary.steps]
    assert step_itemsets == [itemset for itemset, _ in steps]
    assert [step.bits for step in summary.steps] == pytest.approx([bits for _, bits in steps])
    assert get_code_table(summary) == used_patterns
    assert summary.bits == pytest.approx(reference.compute_total_bits(rows, table))
    assert summary.baseline_bits == pytest.approx(reference.compute_total_bits(rows, []))
    for pattern, itemset in zip(summary.patterns, summary.itemsets, strict=True):
        other_patterns = [other for other in used_patterns if other != itemset]
        bits_without_pattern = reference.compute_total_bits(rows, other_patterns)
        assert pattern.support == reference.count_support(rows, itemset)
        assert pattern.usage == usages[itemset]
        assert pattern.bits_saved == pytest.approx(bits_without_pattern - summary.bits, abs=1e-6)
        assert pattern.code_length == pytest.approx(np.log2(usages.total() / usages[itemset]))


@pytest.mark.parametrize("miner", MINER_FACTORIES)
@given(
    wide_baskets(), st.integers(1, 5), st.booleans(), st.booleans(), st.none() | st.integers(2, 4)
)
def test_result_matches_reference(miner, data, min_support, prune, is_closed_only, max_length):
    candidate_type = "closed" if is_closed_only else "all"
    summary = miner(min_support, prune=prune, candidates=candidate_type, max_length=max_length)(
        data
    )
    rows = reference.rank_items(data)[1]
    find_itemsets = (
        reference.find_closed_itemsets if is_closed_only else reference.find_frequent_itemsets
    )
    candidates = find_itemsets(rows, min_support, max_length)
    assert_matches_reference(summary, rows, candidates, prune)


def generate_template_rows(seed):
    """Return rows that differ from a template in up to two items, which gives large intervals."""
    rng = Random(seed)
    labels = [f"i{item}" for item in range(9)]
    templates = [set(rng.sample(labels, rng.randint(5, 8))) for _ in range(rng.randint(1, 3))]
    rows = [
        sorted(rng.choice(templates) ^ set(rng.sample(labels, rng.randint(0, 2))))
        for _ in range(rng.randint(2, 7))
    ]
    return [row for row in rows + [[label] for label in labels] for _ in range(rng.randint(1, 9))]


@given(st.integers(0, 10**6), miners, st.booleans(), st.none() | st.integers(3, 6))
def test_skipped_candidates_do_not_change_the_result(seed, miner, prune, max_length):
    data = generate_template_rows(seed)
    rows = reference.rank_items(data)[1]
    summary = miner(1, prune=prune, max_length=max_length)(data)
    assert_matches_reference(
        summary, rows, reference.find_frequent_itemsets(rows, 1, max_length), prune
    )


@pytest.mark.parametrize("prune", [False, True])
def test_sparse_rows_without_tidsets_match_reference(prune, monkeypatch):
    monkeypatch.setattr(bitset, "_MAX_TIDSET_WORD_COUNT", 0)
    monkeypatch.setattr(transaction_index, "_MAX_TIDSET_WORD_COUNT", 100)
    rng = Random(0)
    planted_itemsets = [rng.sample(range(150), 3) for _ in range(40)]
    data = [
        [f"i{i:03}" for i in {*rng.choice(planted_itemsets), rng.randrange(150)}]
        for _ in range(300)
    ]
    rows = reference.rank_items(data)[1]
    assert_matches_reference(
        Krimp(5, prune=prune)(data), rows, reference.find_frequent_itemsets(rows, 5), prune
    )


@given(st.integers(0, 10**6), st.integers(200, 900), st.sampled_from([20, 70, 140]), st.booleans())
@settings(max_examples=10 * EXAMPLE_FACTOR)
def test_block_cover_matches_bitset_cover_on_weighted_rows(seed, n_rows, n_items, prune):
    rng = np.random.default_rng(seed)
    matrix = rng.random((n_rows, n_items)) < 3 / n_items
    for _ in range(12):
        matrix[np.ix_(rng.random(n_rows) < 0.2, rng.choice(n_items, 4))] = True
    matrix = np.repeat(matrix, rng.choice([1, 1, 2, 7, 40], n_rows), axis=0)
    actual = create_block_krimp(0.05, prune=prune, max_length=5)(matrix)
    with patch.object(block, "_MAX_ITEM_COUNT", 0):
        expected = Krimp(0.05, prune=prune, max_length=5)(matrix)
    assert actual.patterns and get_code_table(actual) == get_code_table(expected)
    assert [step.items for step in actual.steps] == [step.items for step in expected.steps]
    assert [s.bits for s in actual.steps] == pytest.approx([s.bits for s in expected.steps])


def pad_alternate_rows(data):
    """Add 64 unique items to every second row, which makes it long but adds no frequent itemset."""
    return [
        row + [f"z{index:03}-{item:02}" for item in range(64 * (index % 2))]
        for index, row in enumerate(data)
    ]


@given(baskets(max_rows=10), miners, st.booleans(), st.integers(0, 3))
def test_long_rows_match_reference(data, miner, prune, n_skipped):
    labels, rows = reference.rank_items(data)
    frequent = reference.find_frequent_itemsets(rows, 1)
    candidates = [[labels[item] for item in itemset] for itemset in frequent][n_skipped:]
    padded_data = pad_alternate_rows(data)
    padded_labels, padded_rows = reference.rank_items(padded_data)
    itemsets = [tuple(sorted(map(padded_labels.index, items))) for items in candidates]
    supports = {itemset: reference.count_support(padded_rows, itemset) for itemset in itemsets}
    summary = miner(candidates=candidates, prune=prune)(padded_data)
    assert_matches_reference(summary, padded_rows, supports, prune)


@given(baskets(), miners, st.data())
def test_explicit_candidates_match_reference(data, miner, draws):
    labels, rows = reference.rank_items(data)
    frequent = reference.find_frequent_itemsets(rows, 1)
    candidates = draws.draw(st.lists(st.sampled_from(sorted(frequent)), max_size=12))
    summary = miner(candidates=[[labels[item] for item in itemset] for itemset in candidates])(data)
    assert_matches_reference(
        summary, rows, {itemset: frequent[itemset] for itemset in candidates}, True
    )


def test_candidates_with_unknown_items_are_reported():
    summary = Krimp(candidates=[["a", "b"], ["a", "z"]])([["a", "b"]] * 20)
    assert len(summary.patterns) == 1
    assert "1 candidate" in summary.notes[0] and "“z”" in summary.notes[0]


@given(wide_baskets(), st.sampled_from([Krimp(), SHrimp(1, prune=False), Slim()]), st.randoms())
def test_result_is_independent_of_row_and_column_order(data, miner, rng):
    labels = reference.rank_items(data)[0]
    rng.shuffle(labels)
    shuffled = rng.sample(data, len(data))
    frame = pd.DataFrame({label: [label in row for row in shuffled] for label in labels})
    first, second = miner(data), miner(frame)
    assert (first.patterns, first.steps, first.bits) == (second.patterns, second.steps, second.bits)


@given(wide_baskets(), st.sampled_from([Krimp(1), SHrimp(prune=False), Slim()]))
def test_cover_is_lossless(data, miner):
    summary = miner(data)
    explanation = summary.compute_explanation_matrix().toarray()
    for row, cover, usage_flags in zip(data, summary.cover(data), explanation, strict=True):
        assert sorted(item for entry in cover for item in entry) == sorted(row)
        patterns = {summary.patterns[index].items for index in np.flatnonzero(usage_flags)}
        assert patterns == {entry for entry in cover if len(entry) > 1}


@given(baskets(), baskets())
def test_row_bits_of_unseen_rows_match_reference(data, unseen_rows):
    summary = pickle.loads(pickle.dumps(Krimp(1)(data).without_data()))
    labels, rows = reference.rank_items(data)
    table = get_code_table(summary)
    usages = reference.count_usages(rows, table)
    smoothed_total = usages.total() + len(table) + len(labels)
    for row, bits in zip(unseen_rows, summary.row_bits(unseen_rows), strict=True):
        known_items = {labels.index(label) for label in row if label in labels}
        cover = reference.compute_row_cover(known_items, table)
        cover_bits = sum(np.log2(smoothed_total / (usages[entry] + 1)) for entry in cover)
        escape_bits = (len(row) - len(known_items)) * np.log2(smoothed_total * (len(labels) + 1))
        assert bits == pytest.approx(cover_bits + escape_bits)


@given(baskets(), st.sampled_from([Krimp(1), Krimp(1, prune=False), Slim()]))
def test_at_step_reproduces_the_bits_of_each_step(data, miner):
    summary = miner(data)
    totals = [summary.baseline_bits] + [step.bits for step in summary.steps]
    assert [summary.at_step(n).bits for n in range(len(totals))] == pytest.approx(totals)
    assert totals == sorted(totals, reverse=True)
    assert totals[-1] == pytest.approx(summary.bits)


@pytest.mark.parametrize("budget", [10**6, 10**7, 3 * 10**7])
@pytest.mark.parametrize("min_block_rows", [0, 500])
def test_automatic_support_matches_explicit_support(budget, min_block_rows, monkeypatch):
    monkeypatch.setattr(block, "_MIN_ROW_COUNT", min_block_rows)
    monkeypatch.setattr(krimp, "compute_operation_budget", lambda _: budget)
    data = Table("heart_disease")
    summary = Krimp()(data)
    assert summary.min_support > 2 and summary.ended_by == "budget"
    assert f"support of {summary.min_support} rows" in summary.notes[0]
    assert "Slim" in summary.notes[0]
    for other in (Krimp(summary.min_support)(data), SHrimp()(data)):
        assert (other.min_support, other.itemsets) == (summary.min_support, summary.itemsets)
        assert other.bits == pytest.approx(summary.bits)


@pytest.mark.parametrize("budget", [10**5, 2 * 10**6])
def test_incomplete_first_support_range_gives_patterns(budget, monkeypatch):
    monkeypatch.setattr(krimp, "compute_operation_budget", lambda _: budget)
    matrix = np.random.default_rng(0).random((100, 200)) < 0.5
    matrix[:60, :5] = True
    summary = Krimp()(matrix)
    assert summary.patterns and summary.ended_by == "budget"
    assert summary.min_support <= min(pattern.support for pattern in summary.patterns)


def test_identical_long_rows_give_one_pattern_within_the_budget():
    summary = Krimp()([list(range(3000))] * 3)
    assert (len(summary.patterns[0].items), summary.ended_by) == (3000, "score")


@pytest.mark.parametrize("min_block_rows", [0, 500])
@pytest.mark.parametrize("miner", [Krimp(30), Krimp(), SHrimp(), Slim()])
def test_result_is_independent_of_thread_count(miner, min_block_rows, monkeypatch):
    monkeypatch.setattr(state, "_MIN_NNZ_PER_THREAD", 1)
    monkeypatch.setattr(krimp, "_MIN_PARALLEL_INTERVAL_COUNT", 1)
    monkeypatch.setattr(krimp, "compute_operation_budget", lambda _: 10**8)
    monkeypatch.setattr(block, "_MIN_ROW_COUNT", min_block_rows)
    results = []
    for n_threads in (1, 2, 4):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        summary = miner(Table("heart_disease"))
        results.append((summary.patterns, summary.steps, summary.min_support))
    assert results[0] == results[1] == results[2]


def test_operation_count_is_independent_of_cover_type_and_thread_count(monkeypatch):
    controls, operation_counts = [], []

    def create_recorded_control(budget):
        controls.append(create_control(budget))
        return controls[-1]

    monkeypatch.setattr(krimp, "create_control", create_recorded_control)
    for n_threads in (1, 2):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        for miner in (Krimp(1100), SHrimp(1100)):
            miner(create_intractable_data())
            operation_counts.append(controls[-1]["operation_count"])
    assert len(set(operation_counts)) == 1


@pytest.mark.parametrize("miner", [Krimp(), Slim()])
def test_budget_exceeded_before_any_pattern_is_reported(miner, monkeypatch):
    monkeypatch.setattr(krimp, "compute_operation_budget", lambda _: 1)
    monkeypatch.setattr(slim, "compute_operation_budget", lambda _: 1)
    summary = miner(Table("zoo"))
    assert summary.ended_by == "budget" and "limit of work" in summary.sentence()


@pytest.mark.parametrize("miner", [Krimp(1), SHrimp(), Slim()])
def test_immediate_stop_returns_the_baseline(miner):
    summary = miner(Table("zoo"), should_stop=lambda: True)
    assert summary.partial and summary.bits == summary.baseline_bits


def test_progress_ends_at_one():
    progress_values = []
    Krimp()(Table("zoo"), progress_values.append)
    assert progress_values[-1] == 1 and all(0 <= value <= 1 for value in progress_values)


@pytest.mark.parametrize(
    ("miner", "message"),
    [
        (Krimp(max_length=1), "at least 2"),
        (Krimp(candidates="some"), "closed"),
        (Slim(0), "at least"),
    ],
)
def test_invalid_arguments_raise_data_error(miner, message):
    with pytest.raises(DataError, match=message):
        miner([["a", "b"]])


CPP_KRIMP_RESULTS = [
    ("tic-tac-toe", 1, 46_262.15, 29_888.63, 28_862.94),
    ("soybean", 7, 56_058.73, 20_315.23, 19_620.42),
    ("primary-tumor", 4, 25_710.53, 12_149.84, 10_582.42),
    ("mushroom", 813, 1_113_311.58, 459_726.03, 454_477.60),
    ("chess", 1918, 688_180.29, 360_913.80, 358_053.59),
    ("connect", 60802, 17_777_083.50, 12_165_027.57, 12_149_586.78),
    ("pima", 1, 26_821.81, 9_533.78, 9_533.78),
]


@pytest.mark.parametrize(
    ("name", "min_support", "standard_bits", "unpruned_bits", "pruned_bits"), CPP_KRIMP_RESULTS
)
def test_result_matches_cpp_krimp(name, min_support, standard_bits, unpruned_bits, pruned_bits):
    data = read_baskets(require_shared_file(f"data/{name}.dat.gz"))
    with require_shared_file(f"reference/krimp-{name}-{min_support}.tsv").open() as file:
        expected = [
            (tuple(row["items"].split()), int(row["support"]), int(row["usage"]))
            for row in csv.DictReader(file, delimiter="\t")
            if " " in row["items"]
        ]
    for miner in (Krimp, SHrimp):
        summary = miner(min_support, prune=False)(data)
        patterns = [summary.patterns[index] for index in summary.cover_order]
        assert [(p.items, p.support, p.usage) for p in patterns] == expected
        assert (summary.baseline_bits, summary.bits) == pytest.approx(
            (standard_bits, unpruned_bits), abs=0.01
        )
    krimp_summary, shrimp_summary = Krimp(min_support)(data), SHrimp(min_support)(data)
    assert krimp_summary.bits <= pruned_bits + 0.01
    assert min(pattern.bits_saved for pattern in krimp_summary.patterns) > 0
    assert get_code_table(shrimp_summary) == get_code_table(krimp_summary)
    assert [p.usage for p in shrimp_summary.patterns] == [p.usage for p in krimp_summary.patterns]


@pytest.mark.parametrize(
    ("name", "min_support", "pruned_bits"),
    [
        (name, min_support, pruned_bits)
        for name, min_support, _, _, pruned_bits in CPP_KRIMP_RESULTS[:5]
    ],
)
def test_total_before_final_pruning_matches_cpp_krimp(name, min_support, pruned_bits, monkeypatch):
    monkeypatch.setattr(state.CodeTableState, "prune_all_patterns", lambda *_: None)
    summary = Krimp(min_support)(read_baskets(require_shared_file(f"data/{name}.dat.gz")))
    assert summary.bits == pytest.approx(pruned_bits, abs=0.01)


def test_mushroom_completes_at_min_support_1():
    data = read_baskets(require_shared_file("data/mushroom.dat.gz"))
    summary = Krimp(1)(data)
    assert summary.ended_by == "score" and len(summary.patterns) < 700
    ordered_patterns = [summary.patterns[index] for index in summary.cover_order]
    assert type(summary).from_patterns(data, ordered_patterns).bits == pytest.approx(summary.bits)


def test_automatic_support_is_deterministic():
    """It depends only on the operation count, so this detects any change to the cost constants."""
    assert Krimp()(create_intractable_data()).min_support == 953


@pytest.mark.parametrize("miner", [Krimp(30), SHrimp(30), Slim()])
def test_search_frees_arrays_without_garbage_collection(miner, monkeypatch):
    miner(Table("heart_disease"))  # compile first: the compiler creates reference cycles
    array_refs = []

    def build_tracked_index(transactions):
        index = transaction_index.build_transaction_index(transactions)
        array_refs.append(weakref.ref(index.frequent_item_masks))
        return index

    for module in (krimp, slim):
        monkeypatch.setattr(module, "build_transaction_index", build_tracked_index)
    gc.disable()
    try:
        miner(Table("heart_disease"))
        assert array_refs and all(array_ref() is None for array_ref in array_refs)
    finally:
        gc.enable()
