"""Synthetic rows in the columns of the mined data, sampled from a model or made by shuffling."""

from math import inf
from numbers import Real

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ..core.maxent.model.base import MaxEntModel
from ..core.maxent.model.row_margin import RowMarginModel
from ..core.monitor import Monitor
from ..data.dataset import Dataset, Vocabulary
from ..data.inverse_transform import ItemDecoder
from ..exceptions import DataError
from ..preprocessing.adapters import create_basket_table, create_incidence_matrix
from ..significance.randomization import shuffle_item_matrix
from .rejection_sampling import RejectionSampler

MAX_CELL_COUNT = 200_000_000
"""Bounds the memory of a sampled table."""


def sample_synthetic_table(
    model: MaxEntModel,
    vocabulary: Vocabulary,
    dataset: Dataset | None,
    n_rows: int,
    seed: int | None,
    monitor: Monitor,
) -> Table:
    """Return `n_rows` rows sampled from `model`, in the columns of `dataset.table`.

    Without the mined table, the result has a 0/1 column for each item.
    """
    if not (isinstance(n_rows, Real) and 1 <= float(n_rows) < inf and n_rows % 1 == 0):
        raise DataError(f"n_rows must be an integer from 1 up, got {n_rows}.")
    cells_per_row = vocabulary.supports.sum() / vocabulary.n_rows
    if dataset is not None and (table := dataset.table) is not None:
        if table.is_sparse():
            cells_per_row += len(table.domain.metas)
        else:
            cells_per_row = len(table.domain)
    if n_rows * cells_per_row > MAX_CELL_COUNT:
        max_row_count = int(MAX_CELL_COUNT / cells_per_row)
        raise DataError(f"Ask for at most {max_row_count:,} rows of this data.")
    rng = np.random.default_rng(seed)
    column_membership = _build_column_membership(vocabulary)
    is_table = dataset.is_table if dataset else not isinstance(model, RowMarginModel)
    if column_membership.nnz and model.exclusive_groups is None and is_table:
        raise DataError(
            "This model does not know that a row has one value in each column, so its rows would "
            "not fit the table. In MTV, let chance allow for the columns."
        )
    sampler = RejectionSampler(model, vocabulary, column_membership)
    matrix = sampler.sample_matrix(int(n_rows), rng, monitor)
    return _create_synthetic_table(matrix, vocabulary, dataset, "Sample")


def shuffle_in_original_domain(
    dataset: Dataset, seed: int | None = 0, monitor: Monitor | None = None
) -> Table:
    """Return `dataset` in its table's columns, randomized with `seed` to remove associations."""
    rng = np.random.default_rng(seed)
    vocabulary = dataset.vocabulary
    is_column_value = _build_column_membership(vocabulary).sum(axis=1) > 0
    if dataset.is_table or not is_column_value.any():
        matrix = shuffle_item_matrix(dataset, rng, monitor)
        return _create_synthetic_table(matrix, vocabulary, dataset, "By chance")
    # Baskets with categorical columns: swap-randomize the basket items, and permute the columns.
    matrix = sp.csr_array(dataset.matrix.shape, dtype=bool)
    for item_mask, is_table in ((~is_column_value, False), (is_column_value, True)):
        masked_matrix = dataset.matrix.multiply(item_mask).tocsr()
        masked_matrix.eliminate_zeros()
        masked_dataset = Dataset(None, vocabulary, masked_matrix)
        # Preset the cached properties, so that they are not inferred from the masked matrix.
        vars(masked_dataset).update(is_table=is_table, exclusive_groups=dataset.exclusive_groups)
        matrix += shuffle_item_matrix(masked_dataset, rng, monitor)
    return _create_synthetic_table(matrix, vocabulary, dataset, "By chance")


def _build_column_membership(vocabulary: Vocabulary) -> sp.csr_array:
    """Return a 0/1 matrix of `vocabulary`'s ranks by the table columns that have several items."""
    ranks = vocabulary.rank_by_label
    ranks_by_column = (
        [ranks[label] for label in labels if label in ranks]
        for labels in vocabulary.encoder.get_column_items().values()
    )
    groups = [group for group in ranks_by_column if len(group) > 1]
    items = np.array([item for group in groups for item in group], int)
    columns = np.repeat(np.arange(len(groups)), np.array([len(group) for group in groups], int))
    shape = len(vocabulary.supports), len(groups)
    return create_incidence_matrix(items, columns, shape).astype(np.int32)


def _create_synthetic_table(
    matrix: sp.csr_array, vocabulary: Vocabulary, dataset: Dataset | None, name: str
) -> Table:
    """Decode `matrix` into a table called `name`, and mark it as synthetic."""
    if dataset is None or dataset.table is None:
        table = create_basket_table(matrix, vocabulary.labels)
    else:
        table = ItemDecoder(dataset).decode_matrix(matrix)
    table.name, table.attributes = f"{name} (synthetic)", {"synthetic": True}
    return table
