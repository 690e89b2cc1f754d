"""The miner of itemset intervals, against brute force and against the C++ Krimp's counts."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns import Krimp, read_baskets
from orangecontrib.patterns.core.codetable import eclat
from orangecontrib.patterns.core.codetable.kernel_control import create_control
from orangecontrib.patterns.core.codetable.transaction_index import build_transaction_index
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.dataset import Dataset

from ...reference import codetable as reference
from ...support import require_shared_file, wide_baskets


def mine_ranges(data, min_support, max_length, is_closed_only=False, initial_capacity=2**18):
    """Return the list of all support ranges of `data`."""
    transactions = Dataset.from_data(data).transactions
    return list(
        eclat.mine_support_ranges(
            build_transaction_index(transactions),
            transactions.supports,
            min_support,
            max_length,
            is_closed_only,
            initial_capacity,
            Monitor(),
            create_control(),
        )
    )


def count_itemsets(ranges, max_length):
    return sum(
        reference.count_support_range_itemsets(support_range, max_length)
        for support_range in ranges
    )


@given(
    wide_baskets(), st.integers(1, 6), st.integers(2, 9), st.booleans(), st.sampled_from([1, 999])
)
def test_ranges_contain_each_itemset_once_by_decreasing_support(
    data, min_support, max_length, is_closed_only, initial_capacity
):
    ranges = mine_ranges(data, min_support, max_length, is_closed_only, initial_capacity)
    actual = [
        pair
        for support_range in ranges
        for pair in reference.generate_support_range_itemsets(support_range, max_length)
    ]
    find_itemsets = (
        reference.find_closed_itemsets if is_closed_only else reference.find_frequent_itemsets
    )
    supports = find_itemsets(reference.rank_items(data)[1], min_support, max_length)
    expected = {itemset: support for itemset, support in supports.items() if len(itemset) > 1}
    assert sorted(actual) == sorted(expected.items())
    assert [support for _, support in actual] == sorted(expected.values(), reverse=True)
    assert count_itemsets(ranges, max_length) == len(expected)


@pytest.mark.parametrize(
    ("name", "min_support", "expected_count"),
    [
        ("tic-tac-toe", 1, 250_985),
        ("soybean", 7, 2_613_499),
        ("primary-tumor", 4, 1_290_968),
        ("mushroom", 813, 574_431),
        ("chess", 1918, 254_944),
        ("connect", 60802, 27_127),
        ("pima", 1, 28_845),
        ("retail", 20, 57_697),
    ],
)
def test_candidate_count_matches_cpp_krimp(name, min_support, expected_count):
    data = read_baskets(require_shared_file(f"data/{name}.dat.gz"))
    n_singletons = Dataset.from_data(data).transactions.count_frequent_items(min_support)
    n_patterns = count_itemsets(mine_ranges(data, min_support, 999), 999)
    assert n_singletons + n_patterns == expected_count


def test_support_that_exceeds_max_interval_count_is_reported(monkeypatch):
    monkeypatch.setattr(eclat, "MAX_INTERVAL_COUNT", 2**12)
    data = [["a", "b"]] * 50 + [list(pair) for pair in combinations(map(str, range(120)), 2)]
    summary = Krimp(1)(data)
    assert [pattern.items for pattern in summary.patterns] == [("a", "b")]
    assert summary.ended_by == "budget"
    assert "exactly 1 row" in summary.notes[0]
