"""Randomization of a data set: it preserves the margins and removes associations between items."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ..core.monitor import Monitor
from ..data.dataset import Dataset
from ..preprocessing.adapters import create_basket_table

_SWAP_ROUND_COUNT = 30
"""Each round proposes one swap for every matrix entry. More rounds mix better and take longer."""


def shuffle_item_matrix(
    dataset: Dataset, rng: np.random.Generator, monitor: Monitor | None = None
) -> sp.csr_array:
    """Return a randomized copy of `dataset.matrix` in which each item keeps its support.

    Tabular data is permuted column by column. Basket data is swap-randomized, which also preserves
    the length of each row. `monitor` receives the progress, and can cancel the shuffle.
    """
    monitor = monitor or Monitor()
    entries = dataset.matrix.tocoo()
    rows, items = entries.row.copy(), entries.col.copy()
    if dataset.is_table:
        columns = dataset.exclusive_groups.column_by_item[items]
        order = np.argsort(columns, kind="stable")
        for column_entries in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1):
            monitor.raise_if_stopped()
            rows[column_entries] = rng.choice(entries.shape[0], len(column_entries), replace=False)
    else:
        _swap_items(rows, items, entries.shape[1], rng, monitor)
    return sp.coo_array((np.ones(len(rows), bool), (rows, items)), shape=entries.shape).tocsr()


def _swap_items(
    rows: np.ndarray, items: np.ndarray, n_items: int, rng: np.random.Generator, monitor: Monitor
) -> None:
    """Swap the `items` of random pairs of COO entries in place.

    A swap is rejected if it would duplicate an item within one of `rows`.
    """
    row_offsets = rows.astype(np.int64) * n_items
    pair_count = len(items) // 2
    for round_index in range(_SWAP_ROUND_COUNT):
        monitor.raise_if_stopped()
        monitor.report_progress(round_index / _SWAP_ROUND_COUNT)
        pairs = rng.permutation(len(items))[: 2 * pair_count].reshape(2, pair_count)
        proposed_keys = (row_offsets[pairs] + items[pairs[::-1]]).ravel()
        keys = np.concatenate([row_offsets + items, proposed_keys])
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_unique = (counts[inverse[len(items) :]] == 1).reshape(2, pair_count)
        pairs = pairs[:, is_unique.all(axis=0)]
        items[pairs] = items[pairs[::-1]]


def shuffle_to_basket_table(data: Any, seed: int = 0) -> Table:
    """Return `data`, randomized with `seed`, as a table with a column for each item.

    `data` is a `Dataset`, or any input that a miner accepts.
    """
    dataset = data if isinstance(data, Dataset) else Dataset.from_data(data)
    vocabulary = dataset.vocabulary
    matrix = shuffle_item_matrix(dataset, np.random.default_rng(seed))
    item_attributes = vocabulary.encoder.get_item_attributes() if dataset.is_table else None
    table = create_basket_table(matrix, vocabulary.labels, item_attributes=item_attributes)
    table.name = "Shuffled (synthetic)"
    return table
