"""A sorted numeric column that supports range queries by binary search."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from Orange.data import Variable


class SortedColumn:
    """A numeric column with its non-NaN values in ascending order, and summary statistics.

    Queries use `bisect`: a linear scan would be slow on long columns, and the overhead of a numpy
    call would be slow on many short ones.

    `weights` has the weight of each of `values` in units of rows. Rows of weight 0 are omitted.
    """

    def __init__(
        self, variable: Variable, values: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        self._sorted_weights = None
        if weights is not None:
            values, weights = values[weights > 0], weights[weights > 0]
            self._sorted_weights = weights[np.argsort(values)]
        self.variable = variable
        self.unsorted_values = values
        sorted_array = np.sort(values)
        non_missing = sorted_array[: sorted_array.searchsorted(np.nan)]
        self.sorted_values: Any = non_missing.data
        """The non-NaN values, ascending, as a memoryview, so that indexing gives Python floats."""
        self.n_missing = len(values) - len(non_missing)
        change_count = np.count_nonzero(non_missing[1:] != non_missing[:-1])
        self.n_distinct = change_count + 1 if len(non_missing) else 0
        self.is_integer_valued = not np.count_nonzero(non_missing != np.floor(non_missing))

    @property
    def finite_values(self) -> Any:
        """The slice of `sorted_values` without infinities."""
        return self.sorted_values[
            bisect_right(self.sorted_values, -inf) : bisect_left(self.sorted_values, inf)
        ]

    def get_values_in_range(self, low: float, high: float) -> Any:
        """Return the sorted values in the closed interval from `low` to `high`."""
        return self.sorted_values[
            bisect_left(self.sorted_values, low) : bisect_right(self.sorted_values, high)
        ]

    def get_weights_in_range(self, low: float, high: float) -> np.ndarray | None:
        """Return the weights of `get_values_in_range`, or None if the column has no weights."""
        if self._sorted_weights is None:
            return None
        return self._sorted_weights[
            bisect_left(self.sorted_values, low) : bisect_right(self.sorted_values, high)
        ]

    def count_occurrences(self, value: float) -> int:
        """Return the number of rows that equal `value`."""
        return len(self.get_values_in_range(value, value))

    def iter_distinct_values(self) -> Iterator[float]:
        """Yield the distinct non-NaN values in ascending order."""
        index = 0
        while index < len(self.sorted_values):
            yield self.sorted_values[index]
            index = bisect_right(self.sorted_values, self.sorted_values[index], index)
