"""Synthetic rows, sampled from a model or made by shuffling."""

import numpy as np
import pandas as pd
import pytest
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.patterns import MTV, DataError, synthetic
from orangecontrib.patterns.core.monitor import Monitor, OperationCancelled
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.summaries.sampling import shuffle_in_original_domain

from ..prediction.support import HEART, count_support, get_row_item_sets, mine_shop_summary

ITEM_LISTS = ["tea; milk", "tea; milk; jam", "beer; nuts", "nuts; tea", "jam"] * 20


@pytest.mark.parametrize("data_kind", ["table", "baskets"])
def test_sampled_rows_are_valid_and_match_model_frequencies(data_kind):
    data = HEART if data_kind == "table" else mine_shop_summary().data
    summary = MTV(max_patterns=4)(data)
    n_rows = 20_000
    sample = summary.sample(n_rows, seed=1)
    assert sample.domain == data.domain and len(sample) == n_rows and "synthetic" in sample.name
    assert not summary.encode_data(sample).unseen_counts.any()
    singletons = [(label,) for label in summary.vocabulary.labels[:30]]
    rows = get_row_item_sets(summary, sample)
    for items in (*singletons, *(pattern.items for pattern in summary.patterns)):
        expected = n_rows * summary.frequency(items)
        assert abs(count_support(rows, items) - expected) <= 4 * np.sqrt(expected) + 1
    first, same_seed, other_seed = (
        summary.encode_data(summary.sample(50, seed)).matrix for seed in (0, 0, 1)
    )
    assert (first != same_seed).nnz == 0 < (first != other_seed).nnz
    with pytest.raises(DataError, match="from 1 up"):
        summary.sample(0)


def test_shuffling_preserves_supports_with_a_list_column():
    frame = pd.DataFrame(
        {"size": list("SML") * 33 + ["S"], "age": np.arange(100.0) % 37, "likes": ITEM_LISTS}
    )
    dataset = Dataset.from_data(frame)
    shuffled = dataset.vocabulary.encode_data(shuffle_in_original_domain(dataset)).matrix
    assert list(shuffled.sum(axis=0)) == list(dataset.vocabulary.supports)


def test_synthetic_baskets_keep_the_class_column():
    baskets = as_table([text.split("; ") for text in ITEM_LISTS])
    domain = Domain(baskets.domain.attributes, DiscreteVariable("shop", list("abc")))
    labelled = Table.from_numpy(domain, baskets.X, np.arange(100) % 3)
    summary = MTV()(labelled)
    assert not np.isnan(summary.sample(500).Y).any()
    assert sorted(shuffle_in_original_domain(summary.dataset).Y) == sorted(labelled.Y)


@pytest.mark.parametrize(
    ("class_frequencies", "chance"),
    [((0.905, 0.095), "auto"), ((0.65, 0.34, 0.01), "auto"), ((0.905, 0.095), "items")],
)
def test_sampled_baskets_with_a_class_keep_all_frequencies(class_frequencies, chance):
    rng = np.random.default_rng(0)
    classes = rng.choice(len(class_frequencies), 2000, p=class_frequencies)
    cells = rng.random((2000, 30)) < 0.06
    cells[:, 0] |= (classes == 1) & (rng.random(2000) < 0.7)
    cells[:, 1] |= ~cells.any(axis=1)
    baskets = as_table([[f"i{item}" for item in np.flatnonzero(row)] for row in cells])
    target = DiscreteVariable("shop", list("abc")[: len(class_frequencies)])
    data = Table.from_numpy(Domain(baskets.domain.attributes, target), baskets.X, classes)
    summary = MTV(max_patterns=3, chance=chance)(data)
    assert any("shop=" in item for pattern in summary.patterns for item in pattern.items)

    n_rows = 10_000
    mined_rows = get_row_item_sets(summary)
    rows = get_row_item_sets(summary, summary.sample(n_rows))
    singletons = [(label,) for label in summary.vocabulary.labels]
    for items in (*singletons, *(pattern.items for pattern in summary.patterns)):
        expected = n_rows * count_support(mined_rows, items) / len(data)
        assert abs(count_support(rows, items) - expected) <= 4 * np.sqrt(expected) + 1
    if chance == "auto":
        expected_length = np.mean(list(map(len, mined_rows)))
        assert np.mean(list(map(len, rows))) == pytest.approx(expected_length, abs=0.05)


@pytest.mark.parametrize("n_rows", [np.inf, -np.inf, np.nan, 1.5, "10"])
def test_invalid_row_count_raises_data_error(n_rows):
    with pytest.raises(DataError, match="n_rows must be an integer"):
        MTV(max_patterns=1)(Table("titanic")).sample(n_rows)


@pytest.mark.parametrize("data", [HEART, synthetic.baskets(200, 3)])
def test_shuffle_can_be_cancelled_after_it_has_started(data):
    monitor = Monitor(should_stop=iter([False, False, True]).__next__)
    with pytest.raises(OperationCancelled):
        shuffle_in_original_domain(Dataset.from_data(data), monitor=monitor)


def test_sampling_a_table_from_the_items_model_raises():
    with pytest.raises(DataError, match="one value in each column"):
        MTV(chance="items", max_patterns=1)(Table("titanic")).sample(5)
