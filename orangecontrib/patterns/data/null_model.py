"""Null models, which describe the data without patterns, and the detection of tabular data."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, log2
from typing import Literal

import numpy as np
from scipy.special import entr, logit

from ..core.matching import Itemset
from ..core.maxent.coroutines import run_to_completion
from ..core.maxent.fitting.lbfgs import fit_row_margin_model
from ..core.maxent.model.base import MaxEntModel
from ..core.maxent.model.exclusive_groups import ExclusiveItemGroups, find_one_hot_groups
from ..core.transactions import Transactions
from ..exceptions import DataError
from ..utils.pickle_registry import Storable

NullModelKind = Literal["auto", "columns", "sizes", "items"]

NULL_MODEL_DESCRIPTIONS = {
    "columns": "how common each value is, and that a row has one value in each column",
    "sizes": "how common each item is, and that big baskets have more of everything",
    "items": "only how common each item is",
}

MAX_ITEM_COUNT_TIMES_ROW_LENGTH = 1_000_000_000
"""The time to fit the "sizes" model is proportional to the item count times the longest row."""

# Thresholds of `is_tabular_data`. Each trades misclassified tables against misclassified baskets.
TABULAR_COLUMN_COUNT_THRESHOLD = 1000
"""So many categorical columns imply a table, such as gene data, even if some items are sparse."""
MIN_EXPECTED_EMPTY_ROW_COUNT = 5
"""If independent items would give this many empty rows, their absence indicates baskets."""
MIN_BASKET_ITEM_COUNT = 3
"""With fewer boolean items, the absence of empty rows is not used as evidence."""
MIN_TABULAR_MEAN_FREQUENCY = 0.15
"""Boolean columns with this mean frequency are treated as attributes, since products are sparse."""
MAX_TABULAR_BOOLEAN_ITEM_COUNT = 20
"""Up to this many boolean items next to categorical columns are treated as attributes."""
MIN_INFERRED_COLUMN_COUNT = 3
"""The categorical columns that this requires if not all boolean items are declared columns."""
MAX_TABULAR_VARIANCE_RATIO = 0.5
"""One-hot data has a lower variance of row length than independent items; this bounds the ratio."""


@dataclass(frozen=True, eq=False)
class NullModel(Storable):
    """The maximum entropy distribution of rows under the constraints that `kind` names."""

    kind: str
    model: MaxEntModel
    n_rows: int
    entropy_bits: float
    """The entropy per row."""
    n_parameters: int

    @property
    def column_by_item(self) -> np.ndarray:
        """For each rank, its column's index. Without exclusive groups, each item is a column."""
        groups = self.model.exclusive_groups
        return np.arange(len(self.model.logits)) if groups is None else groups.column_by_item

    @property
    def description(self) -> str:
        return f"Chance allows for {NULL_MODEL_DESCRIPTIONS[self.kind]}."

    @property
    def total_bits(self) -> float:
        """The code length of all rows under this model, plus the BIC penalty of its parameters."""
        return self.n_rows * self.entropy_bits + self.n_parameters * log2(self.n_rows) / 2

    def compute_expected_supports(self, itemsets: Sequence[Itemset]) -> np.ndarray:
        """Return the expected support, in rows, of each of `itemsets` under this model."""
        return self.n_rows * np.exp(
            run_to_completion(self.model.estimate_log_frequencies(itemsets))
        )


def find_exclusive_groups(
    data: Transactions, column_itemsets: Sequence[Itemset], encoder_indices: np.ndarray
) -> ExclusiveItemGroups:
    """Return the declared columns with several items, and the one-hot groups detected in `data`.

    Args:
        column_itemsets: the ranks of each column that the table declares.
        encoder_indices: for each rank, the item's index in the encoder.
    """
    declared_groups = [items for items in column_itemsets if len(items) > 1]
    is_ungrouped = np.ones(data.n_items, bool)
    is_ungrouped[[item for items in declared_groups for item in items]] = False
    return ExclusiveItemGroups.from_itemsets(
        data, declared_groups + find_one_hot_groups(data, is_ungrouped, encoder_indices)
    )


def is_tabular_data(
    data: Transactions, groups: ExclusiveItemGroups, column_itemsets: Sequence[Itemset]
) -> bool:
    """Return whether `data` is tabular data rather than baskets.

    The decision is based on the boolean items, those that are in none of the exclusive `groups` and
    not in every row: they are either attributes of a table or products. `column_itemsets` has the
    ranks of each declared column. `doc/methods-mtv.md` lists the rules.
    """
    group_sizes = np.bincount(groups.column_by_item)[groups.column_by_item]
    is_boolean_item = (group_sizes == 1) & (data.supports < data.n_rows)
    frequencies = data.supports[is_boolean_item] / data.n_rows
    boolean_count = len(frequencies)
    group_count = len(groups.items_by_column)
    if not boolean_count or group_count >= TABULAR_COLUMN_COUNT_THRESHOLD:
        return True
    row_lengths = data.matrix @ is_boolean_item.astype(float)
    lacks_empty_rows = (
        row_lengths.all() and data.n_rows * np.prod(1 - frequencies) >= MIN_EXPECTED_EMPTY_ROW_COUNT
    )
    if lacks_empty_rows and boolean_count >= MIN_BASKET_ITEM_COUNT and boolean_count > group_count:
        return False  # a basket has at least one product
    declared_items = [items[0] for items in column_itemsets]
    are_declared = np.isin(np.flatnonzero(is_boolean_item), declared_items).all()
    if are_declared and frequencies.mean() >= MIN_TABULAR_MEAN_FREQUENCY:
        return True
    min_group_count = 1 if are_declared else MIN_INFERRED_COLUMN_COUNT
    if boolean_count <= MAX_TABULAR_BOOLEAN_ITEM_COUNT and group_count >= min_group_count:
        return True
    if not group_count:
        return False
    # One-hot columns with missing values do not partition the rows, so they form no group, but
    # they make the row length nearly constant.
    variance = data.weights @ (row_lengths - frequencies.sum()) ** 2 / data.n_rows
    independent_variance = frequencies @ (1 - frequencies)
    return bool(variance < MAX_TABULAR_VARIANCE_RATIO * independent_variance)


def fit_null_model(data: Transactions, kind: str, groups: ExclusiveItemGroups | None) -> NullModel:
    """Return the null model of `kind` for `data`. `groups` is None unless `kind` is "columns"."""
    n_rows = data.n_rows
    if kind == "sizes":
        max_row_length = int(np.diff(data.indptr).max())
        if max_row_length * data.n_items > MAX_ITEM_COUNT_TIMES_ROW_LENGTH:
            raise DataError(
                f"One basket has {max_row_length:,} of {data.n_items:,} items, which is too many "
                "to tell patterns from chance. Leave out the largest baskets."
            )
        model, entropy_nats = run_to_completion(fit_row_margin_model(data))
        distinct_length_count = int(np.count_nonzero(model.length_distribution))
        parameter_count = data.n_items + distinct_length_count - 1
        return NullModel(kind, model, n_rows, max(entropy_nats, 0) / log(2), parameter_count)
    frequencies = data.supports / n_rows
    if groups is None:
        unassigned_counts = n_rows - data.supports
        complete_group_count = 0
    else:
        unassigned_counts = groups.unassigned_row_counts
        complete_group_count = sum(not unassigned_counts[group] for group in groups.items_by_column)
    entropy_nats = entr(frequencies).sum() + entr(unassigned_counts / n_rows).sum()
    independence_model = MaxEntModel(logit(frequencies), exclusive_groups=groups)
    # The frequencies of a group with an item in every row sum to 1, so one of them is redundant.
    parameter_count = data.n_items - complete_group_count
    return NullModel(
        kind, independence_model, n_rows, float(entropy_nats) / log(2), parameter_count
    )
