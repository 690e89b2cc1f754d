import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns.core.matching import compute_standard_cover, find_occurrences
from orangecontrib.patterns.core.transactions import Transactions
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.exceptions import DataError

from ..reference import codetable
from ..support import baskets


def convert_to_sets(matrix):
    return [frozenset(np.flatnonzero(row).tolist()) for row in matrix.toarray()]


@st.composite
def matrices(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.sampled_from([1, 5, 63, 64, 65, 200]))
    return sp.csr_array(random.random((n_rows, 7)) < draw(st.floats(0, 1)))


@given(matrices(), st.integers(1, 7))
def test_rows_are_merged_and_sorted(matrix, n_items):
    transactions = Transactions.from_matrix(matrix).truncate_items(n_items)
    rows = convert_to_sets(matrix[:, :n_items])
    distinct = convert_to_sets(transactions.matrix)
    assert distinct == sorted(set(rows), key=sorted)
    assert [distinct[index] for index in transactions.distinct_row_indices] == rows
    assert transactions.weights.tolist() == [rows.count(row) for row in distinct]
    assert transactions.supports.tolist() == [
        codetable.count_support(rows, [i]) for i in range(n_items)
    ]


@given(matrices(), st.lists(st.sets(st.integers(0, 6), min_size=2, max_size=4), max_size=6))
def test_occurrences_and_cover_match_reference(matrix, sets):
    table, rows = [tuple(sorted(items)) for items in sets], convert_to_sets(matrix)
    expected = [{index for index, items in enumerate(sets) if items <= row} for row in rows]
    assert convert_to_sets(find_occurrences(matrix, table)) == expected
    for row, used, uncovered in zip(
        rows, *map(convert_to_sets, compute_standard_cover(matrix, table)), strict=True
    ):
        cover = [table[index] for index in sorted(used)] + [(item,) for item in sorted(uncovered)]
        assert cover == codetable.compute_row_cover(row, table)


def test_matching_grows_its_output_buffer():
    matrix = sp.csr_array(np.ones((5000, 30), bool))
    assert find_occurrences(matrix, [(item,) for item in range(30)]).toarray().all()


@given(baskets())
def test_items_are_ranked(rows):
    assert list(Dataset.from_data(rows).vocabulary.labels) == codetable.rank_items(rows)[0]


def test_ties_go_to_the_later_label_in_natural_order():
    assert Dataset.from_data([["9", "10", "2"]]).vocabulary.labels == ("10", "9", "2")


@pytest.mark.parametrize(
    ("min_support", "rows"), [(0.28, 14), (0.281, 15), (1.0, 50), (1, 1), (0.0, 1)]
)
def test_support_is_rounded_up_exactly(min_support, rows):
    assert Dataset.from_data([["a"]] * 50).to_absolute_support(min_support) == rows


@pytest.mark.parametrize("support", [0, -1, 1.5, float("nan")])
def test_invalid_min_support_raises(support):
    with pytest.raises(DataError, match="minimum support"):
        Dataset.from_data([["a"]]).to_absolute_support(support)
