"""Every miner on data with extreme shapes, and stopped at various points of its run."""

from itertools import count

import numpy as np
import pytest
import scipy.sparse as sp
from Orange.data import Table

from orangecontrib.patterns import MTV, DataError, Krimp, SHrimp, Slim, read_baskets
from orangecontrib.patterns.preprocessing.adapters import create_basket_table

from ..support import INPUTS_DIRECTORY

parametrize_all_miners = pytest.mark.parametrize(
    "miner", [MTV(), Krimp(), SHrimp(), Slim()], ids=type
)
parametrize_code_table_miners = pytest.mark.parametrize(
    "miner", [Krimp(1), SHrimp(1), Slim()], ids=type
)


def create_table(matrix):
    """Return a basket table for the boolean `matrix`, with items named i0, i1 and so on."""
    labels = [f"i{item}" for item in range(matrix.shape[1])]
    return create_basket_table(sp.csr_array(matrix), labels)


def assert_valid_summary(summary):
    """Assert that `summary` has finite code lengths, correct supports and working outputs."""
    assert np.isfinite(summary.bits) and summary.bits <= summary.baseline_bits
    assert np.isfinite(summary.row_bits()).all()
    supports = summary.occurrences().sum(axis=0).tolist()
    assert supports == [pattern.support for pattern in summary.patterns]
    assert len(summary.to_table()) == len(summary.patterns) and summary.sentence()


@parametrize_all_miners
def test_pattern_is_found_despite_one_basket_of_10000_items(miner):
    summary = miner([list(range(10_000))] + [[1, 2], [3], [4], [5]] * 30)
    assert_valid_summary(summary)
    assert ("1", "2") in [pattern.items for pattern in summary.patterns]


@parametrize_all_miners
def test_single_basket_of_10000_items_gives_valid_summary(miner):
    assert_valid_summary(miner([list(range(10_000))]))


@parametrize_code_table_miners
@pytest.mark.parametrize("shape", [(100, 200), (1000, 5)])
def test_identical_rows_give_one_code_table_pattern(miner, shape):
    (pattern,) = miner(create_table(np.ones(shape, bool))).patterns
    assert (pattern.usage, len(pattern.items)) == shape


def test_mtv_reports_identical_rows():
    assert "All rows are the same" in MTV()(create_table(np.ones((100, 200), bool))).sentence()


@parametrize_code_table_miners
def test_billion_frequent_itemsets_give_valid_summary(miner):
    assert_valid_summary(miner(read_baskets(INPUTS_DIRECTORY / "one-long-basket.basket")))


@parametrize_all_miners
def test_data_with_only_empty_rows_raises(miner):
    with pytest.raises(DataError, match="no usable items"):
        miner(create_table(np.zeros((50, 5), bool)))


@pytest.fixture(scope="module")
def wide_table():
    singleton_rows = sp.eye_array(100_000, dtype=bool, format="csr")
    planted_row = sp.csr_array(np.isin(np.arange(100_000), [5, 99_999])[None])
    return create_table(sp.vstack([singleton_rows, *[planted_row] * 100]))


@parametrize_all_miners
def test_planted_pair_is_found_among_100000_columns(miner, wide_table):
    summary = miner(wide_table)
    assert_valid_summary(summary)
    assert summary.patterns[0].items == ("i5", "i99999")


@pytest.mark.parametrize("miner", [MTV(chance="items"), Krimp(), SHrimp(), Slim()], ids=type)
@pytest.mark.parametrize("n_rows", [63, 64, 65])
@pytest.mark.parametrize("n_items", [63, 64, 65])
def test_pattern_is_found_at_the_64_bit_word_boundary(miner, n_rows, n_items):
    """The planted pattern is in the last distinct rows and has the last ranks."""
    matrix = np.zeros((n_rows, n_items), bool)
    matrix[:, :-4] = np.random.default_rng(0).random((n_rows, n_items - 4)) < 0.1
    matrix[:10, :-4] = True
    matrix[-9:, -4:] = True
    summary = miner(create_table(matrix))
    assert_valid_summary(summary)
    planted_items = {f"i{item}" for item in range(n_items - 4, n_items)}
    assert any(planted_items <= set(pattern.items) for pattern in summary.patterns)


def create_stop_callback(call_limit):
    """Return a `should_stop` callback that is false for its first `call_limit` calls."""
    call_counter = count()
    return lambda: next(call_counter) >= call_limit


@pytest.mark.parametrize("miner", [MTV(max_patterns=4), Krimp(), SHrimp(), Slim()], ids=type)
def test_stopped_run_is_a_prefix_of_the_full_run(miner):
    data = Table("heart_disease")
    expected_steps = [step.items for step in miner(data).steps]
    for attempt in count():
        summary = miner(data, should_stop=create_stop_callback(attempt**2))
        assert_valid_summary(summary)
        assert [step.items for step in summary.steps] == expected_steps[: len(summary.steps)]
        if not summary.partial:
            break
    assert attempt > 1 and len(summary.steps) == len(expected_steps)


@pytest.mark.parametrize("matrix_type", [np.array, sp.csr_matrix])
def test_binary_matrix_columns_become_items(matrix_type):
    (pattern,) = Slim()(matrix_type([[1, 0, 1], [0, 1, 0]] * 20)).patterns
    assert (pattern.items, pattern.support) == (("0", "2"), 20)


def test_empty_candidate_list_is_reported_as_the_cause():
    assert "None of the candidates" in Krimp(candidates=[])(Table("zoo")).sentence()
