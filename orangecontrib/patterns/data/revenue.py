"""The revenue of a pattern: the amount paid for its items in the baskets that contain them all."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..core.matching import Itemset, find_occurrences, pack_itemsets
from ..preprocessing.basket_table import get_item_revenue
from ..preprocessing.table_columns import get_row_weights
from .dataset import Dataset
from .pattern_table import Measure


def compute_revenues(dataset: Dataset, itemsets: Sequence[Itemset]) -> np.ndarray | None:
    """Return the revenue of each of `itemsets`, or None if `dataset` has no prices or amounts."""
    table = dataset.table
    if table is None or (revenues := get_item_revenue(table, dataset.vocabulary.labels)) is None:
        return None
    tidsets = find_occurrences(dataset.get_ranked_rows().matrix, itemsets).T.tocsr()
    indptr, items = pack_itemsets(itemsets)
    itemset_indices = np.repeat(np.arange(len(itemsets)), np.diff(indptr))
    # A row for each item of each itemset, with the baskets that contain the itemset.
    line_items = tidsets[itemset_indices].tocoo()
    if not line_items.nnz:
        return np.zeros(len(itemsets))
    baskets = line_items.col
    amounts = sp.csr_matrix(revenues).sorted_indices()[baskets, items[line_items.row]].A1
    weighted_amounts = amounts * get_row_weights(table)[baskets]
    return np.bincount(itemset_indices[line_items.row], weighted_amounts, len(itemsets))


def create_revenue_measures(revenues: np.ndarray | None) -> list[Measure]:
    """Return a list with the measure for `revenues`, or an empty list if `revenues` is None."""
    tooltip = "What was paid for these items, in the baskets that have them all."
    return [] if revenues is None else [Measure("Revenue", tooltip, revenues, 2)]
