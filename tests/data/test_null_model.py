"""The null models, with and without patterns, compared with a brute-force reference."""

import pickle
from math import log2

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from Orange.data import Table

from orangecontrib.patterns import MTV, DataError, read_baskets, synthetic
from orangecontrib.patterns.core.maxent.model.sampling import sample_rows
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.significance.randomization import shuffle_to_basket_table

from ..core.maxent.test_model import rows_and_itemsets
from ..core.maxent.test_search import generate_mixture_rows
from ..reference.maxent import BruteForceModel, enumerate_itemsets
from ..support import require_shared_file


@st.composite
def draw_table_and_itemsets(draw):
    """Draw a table and background itemsets of its items.

    The table has three categorical columns, two of them with missing cells, and a boolean column.
    """
    cells = [st.sampled_from([*"abc"[: draw(st.integers(1, 3))], None]) for _ in range(2)]
    row_strategy = st.tuples(*cells, st.sampled_from("ab"), st.booleans())
    weighted_rows = draw(
        st.lists(st.tuples(row_strategy, st.integers(1, 4)), min_size=2, max_size=14)
    )
    rows = [("a", "a", "a", True), ("b", "b", "b", False)]
    rows += [row for row, weight in weighted_rows for _ in range(weight)]
    table = pd.DataFrame(rows, columns=[*"pqrs"])
    labels = sorted(Dataset.from_data(table).vocabulary.labels)
    itemset_strategy = st.frozensets(st.sampled_from(labels), min_size=2, max_size=3)
    itemsets = draw(st.lists(itemset_strategy, max_size=4, unique=True))
    return table, [sorted(itemset) for itemset in itemsets]


def fit_reference_model(summary, itemsets):
    """Return `summary`'s labelled rows, and its null model plus `itemsets` by brute force."""
    dataset, vocabulary = summary.dataset, summary.vocabulary
    rows = [vocabulary.get_labels(row) for row in dataset.matrix.tolil().rows]
    columns = [
        vocabulary.get_labels(items) for items in dataset.exclusive_groups.items_by_column.values()
    ]
    constraints = [*itemsets, *([label] for label in vocabulary.labels)]
    has_row_margins = summary.chance_kind == "sizes"
    return rows, BruteForceModel(
        rows, constraints, () if has_row_margins else columns, has_row_margins
    )


def assert_matches_reference(summary):
    """Assert that the frequencies, code lengths and blocks of `summary` match brute force."""
    patterns = [pattern.items for pattern in summary.patterns]
    rows, reference = fit_reference_model(summary, [*summary.background, *patterns])
    itemsets = [
        itemset
        for itemset in enumerate_itemsets(reference.items)
        if len(itemset) < 4 or len(itemset) == len(reference.items)
    ]
    for itemset in itemsets:
        assert summary.frequency(itemset) == pytest.approx(
            reference.estimate_frequency(itemset), abs=1e-6
        )
    assert summary.row_bits() == pytest.approx(
        [reference.compute_row_bits(row) for row in rows], abs=1e-5
    )
    null_model = summary.dataset.get_null_model(summary.chance_kind)
    parameter_count = null_model.n_parameters + len(summary.background) + len(patterns)
    penalty = parameter_count * log2(len(rows)) / 2
    expected_bits = len(rows) * reference.compute_entropy() + penalty
    assert summary.bits == pytest.approx(expected_bits, abs=1e-4)
    for block in summary.blocks():
        is_in_block = np.ones(len(reference.probabilities), bool)
        for index, pattern in enumerate(patterns):
            is_in_block &= reference.compute_containment_mask(pattern) == (index in block.patterns)
        assert block.expected == pytest.approx(
            len(rows) * reference.probabilities[is_in_block].sum(), abs=1e-4
        )
    for step, pattern in enumerate(summary.patterns):
        _, previous_model = fit_reference_model(summary, [*summary.background, *patterns[:step]])
        assert pattern.expected / len(rows) == pytest.approx(
            previous_model.estimate_frequency(pattern.items), abs=1e-6
        )
    _, null_reference = fit_reference_model(summary, [])
    ranked_itemsets = list(map(summary.vocabulary.to_itemset, itemsets))
    assert null_model.compute_expected_supports(ranked_itemsets) / len(rows) == pytest.approx(
        list(map(null_reference.estimate_frequency, itemsets)), abs=1e-6
    )
    arbitrary_row_bits = summary.row_bits([list(itemset) for itemset in itemsets] + [[]])
    assert np.isfinite(arbitrary_row_bits).all() and (arbitrary_row_bits >= 0).all()


@given(draw_table_and_itemsets())
def test_columns_model_matches_reference(case):
    table, background = case
    miner = MTV(chance="columns", background=background, penalty="bic", max_patterns=2)
    assert_matches_reference(miner(table))


@given(rows_and_itemsets())
@example((["ab", "ab", "c", "ac", ""], ["bc"]))  # a frequency of 0, and an empty row
@example((["abc", "ab", "abd"], ["ab", "abc"]))  # a frequency of 1
@example((["ab", "bc", "ac", "ad", "ab"], ["ab"]))  # rows of equal length
@example((["ab", "c"], []))  # row lengths that determine the distribution
@example((["abcd", "a", "b", "c", "d", "cd"], ["ab", "abc", "abcd"]))
def test_sizes_model_matches_reference(case):
    rows, background = ([list(itemset) for itemset in itemsets] for itemsets in case)
    miner = MTV(chance="sizes", background=background, penalty="bic", max_patterns=2)
    assert_matches_reference(miner(rows))


def mine_example_summary(kind):
    data = Table("titanic") if kind == "columns" else generate_mixture_rows(0, 3000, 7)
    return MTV(chance=kind, max_patterns=4, penalty="bic")(data)


@pytest.mark.parametrize("kind", ["columns", "sizes"])
def test_multi_group_model_matches_reference_and_round_trips(kind):
    summary = mine_example_summary(kind)
    assert_matches_reference(summary)
    loaded = pickle.loads(pickle.dumps(summary.without_data()))
    for step in range(5):
        assert loaded.at_step(step).row_bits(summary.data) == pytest.approx(
            summary.at_step(step).row_bits()
        )


@pytest.mark.parametrize("kind", ["columns", "sizes", "items"])
def test_sampled_row_counts_match_model_probabilities(kind):
    summary = mine_example_summary(kind)
    n_rows = 200_000
    rows = sample_rows(summary.model, n_rows, np.random.default_rng(0))
    bitmasks, first_indices, counts = np.unique(
        rows @ 2 ** np.arange(rows.shape[1]), return_index=True, return_counts=True
    )
    expected = n_rows * 2 ** -summary.model.compute_row_bits(rows[first_indices])
    assert expected.sum() == pytest.approx(n_rows, rel=1e-3) and len(bitmasks) > 20
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4.5


def test_auto_selects_columns_for_tables_and_sizes_for_baskets():
    one_hot = pd.get_dummies(pd.DataFrame(synthetic.columns(500).X.astype(int).astype(str)))
    wide_baskets = pd.DataFrame(synthetic.baskets(500).X.toarray() > 0)
    wide_baskets = wide_baskets.assign(shop=[*"xyzzz"] * 100)
    for data in (
        Table("zoo"),
        Table("titanic"),
        one_hot,
        shuffle_to_basket_table(Table("heart_disease")),
    ):
        assert Dataset.from_data(data).get_null_model().kind == "columns"
    assert len(Dataset.from_data(one_hot).exclusive_groups.items_by_column) == 10
    for data in synthetic.baskets(500), wide_baskets, [["a"], ["a", "b"], []]:
        assert Dataset.from_data(data).get_null_model().kind == "sizes"


def test_sizes_model_requires_singletons():
    with pytest.raises(DataError, match="must be"):
        MTV(chance="sizes", singletons=False)


def test_random_wide_format_baskets_have_no_findings():
    rng = np.random.default_rng(0)
    keys = rng.exponential(size=(3000, 12)) * np.arange(1, 13)
    baskets = pd.DataFrame(keys.argsort().argsort() < rng.geometric(0.3, (3000, 1)))
    for data in baskets, baskets.assign(store=rng.choice([*"ABC"], 3000)):
        summary = MTV()(data)
        assert summary.chance_kind == "sizes" and not summary.findings


def test_titanic_summary_has_expected_bits_and_supports():
    summary = MTV()(Table("titanic"))
    assert summary.at_step(0).row_bits().sum() == pytest.approx(8329.2, abs=0.05)
    assert summary.ended_by == "score" and len(summary.patterns) <= 10
    supports = [(pattern.support, round(pattern.expected, 1)) for pattern in summary.patterns[:3]]
    assert supports == [(862, 661.5), (344, 151.8), (90, 176.7)]
    assert summary.frequency(["sex=male", "sex=female"]) == 0


def test_sizes_model_saves_expected_bits_on_groceries():
    dataset = Dataset.from_data(read_baskets(require_shared_file("data/groceries.csv")))
    bits_saved = dataset.vocabulary.n_rows * (
        dataset.get_null_model("items").entropy_bits - dataset.get_null_model().entropy_bits
    )
    assert bits_saved == pytest.approx(7733, abs=1)


@pytest.mark.parametrize(("name", "min_bits_saved"), [("chess", 16_535), ("bmswebview1", 53_478)])
def test_search_without_min_support_reaches_expected_compression(name, min_bits_saved):
    summary = MTV(chance="items")(read_baskets(require_shared_file(f"data/{name}.dat.gz")))
    assert summary.baseline_bits - summary.bits >= min_bits_saved
