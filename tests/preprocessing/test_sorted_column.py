"""Tests for the queries and statistics of `SortedColumn`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import ContinuousVariable

from orangecontrib.patterns.preprocessing.sorted_column import SortedColumn


@given(st.lists(st.floats() | st.integers(-2, 3)), st.integers(-2, 3))
def test_queries_match_linear_scan(numbers, value):
    column = SortedColumn(ContinuousVariable("a"), np.array(numbers, float))
    non_missing = sorted(float(number) for number in numbers if number == number)
    finite_values = [number for number in non_missing if abs(number) < np.inf]
    assert list(column.sorted_values) == non_missing
    assert list(column.finite_values) == finite_values
    assert list(column.iter_distinct_values()) == sorted(set(non_missing))
    assert column.n_distinct == len(set(non_missing))
    assert column.n_missing == len(numbers) - len(non_missing)
    assert column.count_occurrences(value) == non_missing.count(value)
    assert column.is_integer_valued == all(number.is_integer() for number in finite_values)
