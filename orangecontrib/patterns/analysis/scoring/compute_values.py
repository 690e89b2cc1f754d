"""Orange compute values, which derive a summary's score and pattern columns for new data."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any
from uuid import uuid4

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, Table, Variable
from Orange.data.util import SharedComputeValue

from ...core.prediction.scoring import NO_ITEM
from ...core.transactions import Transactions
from ...data.dataset import RankedRows
from ...data.pattern_table import format_pattern
from ...prediction.explanation import explain_anomalies
from ...prediction.recommender import Recommender
from ...preprocessing.adapters import create_incidence_matrix
from ...preprocessing.domain import align_to_domain, check_rows_are_baskets
from ...summaries.base import Summary
from ...utils.pickle_registry import Storable
from .anomaly_score import ANOMALY_SCORE_THRESHOLD, AnomalyScorer
from .refit import find_target_items

BITS_COLUMN = "Bits"
ANOMALY_SCORE_COLUMN = "Surprise"
EXPLANATION_COLUMN = "Explained by"
ANOMALY_REASON_COLUMN = "Reason"
RECOMMENDATION_COLUMN_PREFIX = "Suggestion"
PROBABILITY_COLUMN_PREFIX = "Chance"


def format_explanations(summary: Summary, rows: RankedRows, empty_text: str) -> np.ndarray:
    """Return the patterns that explain each of `rows`, most important first: (a & b) + (c & d).

    A row with no pattern gets `empty_text`. Commas are not used as separators, because a
    downstream miner would then parse the column as a list of items.
    """
    pattern_texts = [
        f"({' & '.join(format_pattern([label]) for label in pattern.items)})"
        for pattern in summary.patterns
    ]
    if not pattern_texts or rows.matrix.shape[0] == 0:
        return np.full(rows.matrix.shape[0], empty_text, object)
    explanations = Transactions.from_matrix(summary.compute_explanation_matrix(rows))
    entry_texts = np.array(pattern_texts, object)[explanations.indices].tolist()
    distinct_texts = [
        " + ".join(entry_texts[start:end]) or empty_text
        for start, end in pairwise(explanations.indptr.tolist())
    ]
    return np.array(distinct_texts, object)[explanations.distinct_row_indices]


def impute_target(summary: Summary, rows: RankedRows, target: Variable) -> RankedRows:
    """Return `rows` with each missing `target` imputed by the value with the shortest code length.

    This applies only if every row that `summary` was mined from had a value. A missing value
    alone would then raise a row's anomaly score.
    """
    vocabulary = summary.vocabulary
    labels = find_target_items(vocabulary.encoder, [target]).intersection(vocabulary.rank_by_label)
    ranks = np.array(vocabulary.to_itemset(labels), int)
    if vocabulary.supports[ranks].sum() < vocabulary.n_rows:
        return rows
    missing_rows = np.flatnonzero(np.diff(rows.matrix[:, ranks].indptr) == 0)
    if len(missing_rows) == 0:
        return rows
    submatrix = rows.matrix[missing_rows]
    bits_by_value = []
    for rank in ranks:
        value_matrix = create_incidence_matrix(
            np.arange(len(missing_rows)), np.full(len(missing_rows), rank), submatrix.shape
        )
        completed_rows = RankedRows(submatrix + value_matrix, rows.unseen_counts[missing_rows])
        bits_by_value.append(summary.row_bits(completed_rows))
    best_ranks = ranks[np.argmin(bits_by_value, axis=0)]
    imputed_matrix = create_incidence_matrix(missing_rows, best_ranks, rows.matrix.shape)
    return RankedRows(rows.matrix + imputed_matrix, rows.unseen_counts)


class SharedSummaryTransform(Storable):
    """Base class of the computation that a summary's columns share. It stores no mined rows."""

    def __init__(self, summary: Summary, domain: Domain) -> None:
        self.summary = summary.without_data(can_act=False)
        self.domain = domain
        self.identity_token = uuid4().hex  # makes a copied or unpickled instance equal to this one

    def encode(self, data: Table) -> RankedRows:
        """Align `data` to the mined domain, and encode its rows in the summary's vocabulary."""
        table = align_to_domain(self.domain, data)
        check_rows_are_baskets(table, self.summary.vocabulary.encoder)
        return self.summary.encode_data(table)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.identity_token == getattr(
            other, "identity_token", None
        )

    def __hash__(self) -> int:
        return hash(self.identity_token)


class ScoreTransform(SharedSummaryTransform):
    """Computes the score columns in `column_names` for the rows of a table."""

    InheritEq = True
    empty_explanation_text = ""  # the default for pickles of format version 1
    recommender: Recommender | None = None

    def __init__(
        self,
        summary: Summary,
        domain: Domain,
        column_names: list[str],
        anomaly_scorer: AnomalyScorer | None,
        recommender: Recommender | None = None,
    ) -> None:
        super().__init__(summary, domain)
        self.column_names = column_names
        self.anomaly_scorer = anomaly_scorer
        self.recommender = recommender
        self.empty_explanation_text = "no pattern"  # Orange displays an empty string as “?”

    def __call__(self, data: Table) -> Mapping[str, np.ndarray]:
        return self.compute_columns(self.encode(data))

    def compute_columns(self, rows: RankedRows) -> Mapping[str, np.ndarray]:
        """Return the score columns of `rows` by name, including intermediate ones.

        Missing targets are imputed for all columns except the recommendations.
        """
        imputed_rows = rows
        for target in self.domain.class_vars:
            imputed_rows = impute_target(self.summary, imputed_rows, target)
        columns = {}
        if BITS_COLUMN in self.column_names or self.anomaly_scorer is not None:
            columns[BITS_COLUMN] = self.summary.row_bits(imputed_rows)
        if self.anomaly_scorer is not None:
            columns[ANOMALY_SCORE_COLUMN] = self.anomaly_scorer(
                imputed_rows.row_lengths, columns[BITS_COLUMN]
            )
        if EXPLANATION_COLUMN in self.column_names:
            columns[EXPLANATION_COLUMN] = format_explanations(
                self.summary, imputed_rows, self.empty_explanation_text
            )
        if self.recommender is not None:
            if ANOMALY_REASON_COLUMN in self.column_names:
                is_anomalous = columns[ANOMALY_SCORE_COLUMN] > ANOMALY_SCORE_THRESHOLD
                columns[ANOMALY_REASON_COLUMN] = explain_anomalies(
                    self.recommender, imputed_rows, is_anomalous
                )
            recommendation_count = sum(
                name.startswith(RECOMMENDATION_COLUMN_PREFIX) for name in self.column_names
            )
            if recommendation_count:
                columns |= _compute_recommendation_columns(
                    self.recommender, rows, recommendation_count
                )
        return columns


def _compute_recommendation_columns(
    recommender: Recommender, rows: RankedRows, recommendation_count: int
) -> dict[str, np.ndarray]:
    """Return an item and a probability column for each of the top `recommendation_count` ranks."""
    items, probabilities = recommender.predict_next_items(
        recommender.item_index.encode_rows(rows), recommendation_count
    )
    labels = np.array([*recommender.item_index.vocabulary.labels, ""], object)
    columns = {}
    for rank, (rank_items, rank_probabilities) in enumerate(
        zip(items.T, probabilities.T, strict=True), 1
    ):
        columns[f"{RECOMMENDATION_COLUMN_PREFIX} {rank}"] = labels[rank_items]
        columns[f"{PROBABILITY_COLUMN_PREFIX} {rank}"] = np.where(
            rank_items == NO_ITEM, np.nan, rank_probabilities
        )
    return columns


class OccurrenceTransform(SharedSummaryTransform):
    """Computes the occurrence matrix of a table: rows by patterns, in CSC format."""

    InheritEq = True

    def __call__(self, data: Table) -> sp.csc_array:
        return self.summary.occurrences(self.encode(data)).tocsc()


class SummaryComputeValue(Storable, SharedComputeValue):
    """Extracts one column from a shared transform: a score by name, or a pattern by index."""

    def __init__(
        self, transform: ScoreTransform | OccurrenceTransform, column_key: str | int
    ) -> None:
        super().__init__(transform)
        self.column_key = column_key

    def compute(self, data: Table, shared_data: Any) -> np.ndarray:
        if isinstance(self.column_key, str):
            return shared_data[self.column_key]
        start, end = shared_data.indptr[self.column_key : self.column_key + 2]
        column = np.zeros(len(data))
        column[shared_data.indices[start:end]] = 1
        return column

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.column_key == getattr(other, "column_key", None)

    def __hash__(self) -> int:
        return hash((super().__hash__(), self.column_key))
