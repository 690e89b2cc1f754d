"""The item predictor with item labels. Recommendation, imputation and explanation all use it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..core.matching import Itemset
from ..core.monitor import Monitor
from ..core.prediction.model import ItemPredictor
from ..core.prediction.scoring import NO_COLUMN, NO_ITEM, NO_RULE
from ..core.prediction.training import fit_item_predictor
from ..data.dataset import Dataset, RankedRows, Vocabulary
from ..preprocessing.adapters import create_incidence_matrix
from ..utils.pickle_registry import Storable

_MAX_NEGATED_LABEL_COUNT = 3
"""The label of a negative item lists at most this many of its column's values, to stay short."""


@dataclass(frozen=True)
class Recommendation:
    """A recommended item, with the rule that supports it."""

    item: str
    chance: float
    """The probability that the item is the basket's next item, or its column's value."""
    given: tuple[str, ...]
    """The antecedent of the strongest supporting rule; empty if the item is merely frequent."""
    confidence: float
    """The fraction of the mined rows with the antecedent that contain the item."""


@dataclass(frozen=True, eq=False)
class PredictorItemIndex(Storable):
    """The predictor's items: the ranks of a vocabulary, followed by the negative items.

    A column has a negative item (“no”) if some mined row has none of its items. A missing cell is
    encoded by no item, so that it counts neither as “no” nor as a value.
    """

    vocabulary: Vocabulary
    column_by_item: np.ndarray
    """For each item, its column or `NO_COLUMN`. A missing-value item has a separate column."""
    negative_item_columns: np.ndarray
    """For each negative item, its column."""
    missing_column_by_rank: np.ndarray
    """For each rank: the column whose missing value it represents, or -1."""

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return the index whose columns are the exclusive item groups of `dataset`."""
        vocabulary = dataset.vocabulary
        rank_by_label = vocabulary.rank_by_label
        groups = dataset.exclusive_groups
        group_by_rank = groups.column_by_item
        missing_labels = vocabulary.encoder.get_missing_value_items().values()
        missing_ranks = [rank_by_label[label] for label in missing_labels if label in rank_by_label]
        is_missing_item = np.isin(np.arange(len(group_by_rank)), missing_ranks)
        is_grouped = np.bincount(group_by_rank)[group_by_rank] > 1
        is_column_value = dataset.is_table | is_grouped | is_missing_item
        group_by_column, columns = np.unique(group_by_rank[is_column_value], return_inverse=True)
        column_by_rank = np.full(len(group_by_rank), NO_COLUMN)
        column_by_rank[is_column_value] = columns
        negative_item_columns = np.flatnonzero(groups.unassigned_row_counts[group_by_column] > 0)
        missing_column_by_rank = np.where(is_missing_item, column_by_rank, -1)
        missing_item_count = np.count_nonzero(is_missing_item)
        column_by_rank[is_missing_item] = len(group_by_column) + np.arange(missing_item_count)
        column_by_item = np.concatenate([column_by_rank, negative_item_columns])
        return cls(vocabulary, column_by_item, negative_item_columns, missing_column_by_rank)

    @property
    def n_ranks(self) -> int:
        """The size of the vocabulary, which is also the index of the first negative item."""
        return len(self.missing_column_by_rank)

    @cached_property
    def is_regular_item(self) -> np.ndarray:
        """For each item, whether it is neither a negative item nor a missing-value item."""
        return np.concatenate(
            [self.missing_column_by_rank < 0, np.zeros(len(self.negative_item_columns), bool)]
        )

    def resolve_labels(self, labels: Iterable[object]) -> tuple[Itemset, list[str]]:
        """Return the ranks of `labels`, and the labels that are unknown or ambiguous."""
        return self.vocabulary.resolve_names(labels)

    def get_column_items(self, column: int) -> np.ndarray:
        """Return the items of the predictor's `column`. A negative item comes last."""
        return np.flatnonzero(self.column_by_item == column)

    def find_column_index(self, name: str) -> int | None:
        """Return the predictor's column for the table column `name`, or None if it has no items.

        The result is `NO_COLUMN` for a boolean column of basket data.
        """
        ranks = self.get_column_ranks(name)
        return int(self.column_by_item[ranks[0]]) if ranks else None

    def get_column_ranks(self, name: str) -> list[int]:
        """Return the ranks of the regular items of the table column `name`."""
        ranks = self.vocabulary.rank_by_label
        labels = self.vocabulary.encoder.get_column_items().get(name, ())
        return [
            ranks[label]
            for label in labels
            if label in ranks and self.is_regular_item[ranks[label]]
        ]

    def encode_rows(
        self, rows: RankedRows, missing_rows_by_column: dict[str, np.ndarray] | None = None
    ) -> sp.csr_array:
        """Return `rows` as a matrix over the predictor's items.

        `missing_rows_by_column` has, by column name, the rows in which that cell is missing. If it
        is None, a row with an unseen item gets no negative items, as any might be a missing cell.
        """
        entries = rows.matrix.tocoo()
        n_rows = rows.matrix.shape[0]
        negative_count = len(self.negative_item_columns)
        column_by_rank = np.where(
            self.missing_column_by_rank < 0,
            self.column_by_item[: self.n_ranks],
            self.missing_column_by_rank,
        )
        # `NO_COLUMN` and the columns without a negative item map to -1, a padding column.
        negative_index_by_column = np.full(len(self.column_by_item) + 1, -1)
        negative_index_by_column[self.negative_item_columns] = np.arange(negative_count)
        has_negative_item = np.ones((n_rows, negative_count + 1), bool)
        entry_columns = column_by_rank[entries.col]
        has_negative_item[entries.row, negative_index_by_column[entry_columns]] = False
        if missing_rows_by_column is None:
            has_negative_item[rows.unseen_counts > 0] = False
        for name, missing_rows in (missing_rows_by_column or {}).items():
            if (column := self.find_column_index(name)) is not None:
                has_negative_item[missing_rows, negative_index_by_column[column]] = False
        negative_rows, negative_indices = np.nonzero(has_negative_item[:, :-1])
        regular_items = np.where(self.is_regular_item[entries.col], entries.col, -1)
        return create_incidence_matrix(
            np.concatenate([entries.row, negative_rows]),
            np.concatenate([regular_items, negative_indices + self.n_ranks]),
            (n_rows, len(self.column_by_item)),
        )

    def get_label(self, item: int) -> str:
        """Return the label of `item`. For a negative item, it is “no” and its column's labels."""
        labels = self.vocabulary.labels
        if item < self.n_ranks:
            return labels[item]
        ranks = self.get_column_items(self.column_by_item[item])[:-1]
        return "no " + " or ".join(labels[rank] for rank in ranks[:_MAX_NEGATED_LABEL_COUNT])

    def get_labels(self, items: Iterable[int]) -> tuple[str, ...]:
        """Return the labels of `items` in natural order, with the negative items last."""
        item_list = list(items)
        labels = self.vocabulary.get_labels(item for item in item_list if item < self.n_ranks)
        return (*labels, *(self.get_label(item) for item in item_list if item >= self.n_ranks))


@dataclass(frozen=True, eq=False)
class Recommender(Storable):
    """An `ItemPredictor` with the index that maps its items to labels. It stores no rows."""

    item_index: PredictorItemIndex
    predictor: ItemPredictor

    @classmethod
    def fit(cls, dataset: Dataset, patterns: Sequence[Itemset], monitor: Monitor) -> Self:
        """Return a recommender fitted to `dataset`, with rule features derived from `patterns`."""
        item_index = PredictorItemIndex.from_dataset(dataset)
        matrix = item_index.encode_rows(
            RankedRows(dataset.matrix, np.zeros(dataset.matrix.shape[0], int))
        )
        is_regular_item = item_index.is_regular_item.tolist()
        column_by_item = item_index.column_by_item.tolist()

        def has_distinct_columns(itemset: Itemset) -> bool:
            columns = [
                column_by_item[item] for item in itemset if column_by_item[item] != NO_COLUMN
            ]
            return len(set(columns)) == len(columns)

        regular_patterns = [
            tuple(item for item in pattern if is_regular_item[item]) for pattern in patterns
        ]
        valid_patterns = list(filter(has_distinct_columns, regular_patterns))
        predictor = fit_item_predictor(matrix, item_index.column_by_item, valid_patterns, monitor)
        return cls(item_index, predictor)

    def predict_next_items(
        self, matrix: sp.csr_array, top_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `top_count` most probable next items for each row of `matrix`.

        `matrix` is over the predictor's items. An empty row gets the most frequent items.

        Returns:
            The ranks, most probable first and padded with `NO_ITEM`, and their probabilities.
        """
        item_index = self.item_index
        items, probabilities = self.predictor.predict_top_items(
            matrix, max(0, min(top_count, item_index.n_ranks)), item_index.is_regular_item
        )
        if (is_empty := np.diff(matrix.indptr) == 0).any():
            supports = item_index.vocabulary.supports
            is_basket_item = item_index.column_by_item[: item_index.n_ranks] == NO_COLUMN
            frequencies = supports / np.where(
                is_basket_item, supports @ is_basket_item, item_index.vocabulary.n_rows
            )
            top_ranks = np.argsort(-frequencies, kind="stable")
            top_ranks = top_ranks[item_index.is_regular_item[top_ranks]][: items.shape[1]]
            items[is_empty, : len(top_ranks)] = top_ranks
            probabilities[is_empty, : len(top_ranks)] = frequencies[top_ranks]
        return items, probabilities

    def recommend_items(self, basket: Itemset, top_count: int) -> list[Recommendation]:
        """Return up to `top_count` recommendations for the ranks in `basket`, most probable first.

        A column without a value in `basket` is treated as missing, not as “no”.
        """
        item_index = self.item_index
        vocabulary = item_index.vocabulary
        ranks = np.array([item for item in basket if item_index.is_regular_item[item]], np.int32)
        shape = 1, len(item_index.column_by_item)
        matrix = sp.csr_array((np.ones(len(ranks), bool), ranks, [0, len(ranks)]), shape=shape)
        (items,), (probabilities,) = self.predict_next_items(matrix, top_count)
        items = items[items != NO_ITEM]
        predictions = self.predictor.predict_items(matrix, np.zeros(len(items), int), items)
        recommendations = []
        for item, probability, rule in zip(
            items.tolist(), probabilities.tolist(), predictions.supporting_rules, strict=False
        ):
            antecedent: tuple[str, ...] = ()
            if rule == NO_RULE:
                confidence = vocabulary.supports[item] / vocabulary.n_rows
            else:
                antecedent = item_index.get_labels(self.predictor.get_antecedent(rule))
                confidence = self.predictor.rule_confidences[rule]
            label = item_index.get_label(item)
            recommendations.append(
                Recommendation(label, probability, antecedent, float(confidence))
            )
        return recommendations
