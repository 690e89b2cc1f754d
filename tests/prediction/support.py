"""Cached summaries and reference counts for tests of rules, prediction and sampling."""

from functools import cache

import numpy as np
from Orange.data import Table

from orangecontrib.patterns import Slim, read_baskets
from orangecontrib.patterns.core.prediction.scoring import NO_COLUMN

from ..support import PACKAGE_DIRECTORY

SHOP_FILE = PACKAGE_DIRECTORY / "datasets/synthetic-shop.csv"
HEART = Table("heart_disease")


@cache
def mine_shop_summary():
    return Slim()(read_baskets(SHOP_FILE))


@cache
def mine_heart_summary():
    return Slim()(HEART)


def get_row_item_sets(summary, data=None):
    """Return the set of item labels of each row of `data`, as encoded by `summary`."""
    matrix = summary.encode_data(data).matrix
    rows = np.split(matrix.indices, matrix.indptr[1:-1])
    return [set(summary.vocabulary.get_labels(ranks)) for ranks in rows]


def count_support(rows, items):
    """Return the number of the sets in `rows` that contain all `items`."""
    return sum(row.issuperset(items) for row in rows)


def generate_mixed_rows(rng):
    """Return a boolean (150, 11) matrix drawn from `rng`, and the column of each item.

    It has six correlated basket items, and two categorical columns with missing values.
    """
    column_by_item = np.array([NO_COLUMN] * 6 + [0, 0, 0, 1, 1])
    baskets = rng.random((150, 6)) < np.where(rng.random((150, 1)) < 0.4, 0.85, 0.1)
    one_hot_columns = [
        np.eye(value_count + 1, dtype=bool)[rng.integers(value_count + 1, size=150), :value_count]
        for value_count in (3, 2)
    ]
    return np.hstack([baskets, *one_hot_columns]), column_by_item
