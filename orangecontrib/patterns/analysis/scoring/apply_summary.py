"""Applying a summary to a table: scores for each row, and a feature for each pattern."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from Orange.preprocess.preprocess import Preprocess

from ...core.monitor import Monitor
from ...data.dataset import RankedRows
from ...data.pattern_table import format_pattern
from ...exceptions import DataError
from ...prediction.imputation import ImputationResult, impute_missing_cells
from ...preprocessing import as_table, ensure_basket_rows
from ...preprocessing.column_inference import FROM_SUMMARY_ATTRIBUTE
from ...preprocessing.domain import (
    align_to_domain,
    drop_columns,
    get_generated_column_names,
    replace_table_arrays,
)
from ...preprocessing.labels import reserve_unique_name
from ...summaries.base import Summary
from ...utils.formatting import pluralize, quote_names
from ...utils.pickle_registry import Storable
from .anomaly_score import AnomalyScorer
from .compute_values import (
    ANOMALY_REASON_COLUMN,
    ANOMALY_SCORE_COLUMN,
    BITS_COLUMN,
    EXPLANATION_COLUMN,
    PROBABILITY_COLUMN_PREFIX,
    RECOMMENDATION_COLUMN_PREFIX,
    OccurrenceTransform,
    ScoreTransform,
    SummaryComputeValue,
)
from .refit import MinerRefitter, find_target_items

MAX_DENSE_CELLS = 500_000_000
"""The limit on rows times patterns for dense output, which takes 8 bytes for each cell."""
_BATCH_ROW_COUNT = 2**14
"""Trades the overhead of each batch against the delay until cancellation takes effect."""
_NULL_MONITOR = Monitor()

# The progress fraction at which each phase ends. The values affect only the progress bar.
_RECOMMENDER_PROGRESS = 0.4
_REFIT_PROGRESS = 0.6
_PATTERNS_AFTER_REFIT_PROGRESS = 0.8
_PATTERNS_PROGRESS = 0.5
_ANOMALY_SCORER_PROGRESS = 0.3


@dataclass(frozen=True)
class ApplySummaryResult:
    """The result of `apply_summary`: the table with its added columns, and diagnostics."""

    table: Table
    mismatch_warnings: tuple[str, ...]
    """Sentences on the parts of the data that did not match the summary."""
    notes: tuple[str, ...]
    """Sentences on how the target affects the features and the scores."""
    anomaly_scores: np.ndarray | None
    imputation: ImputationResult | None = None
    """Its table has metas that identify the imputed cells."""


def apply_summary(
    summary: Summary,
    data: Any = None,
    *,
    bits: bool = True,
    surprise: bool = True,
    explanation: bool = True,
    reason: bool = True,
    suggestions: int = 0,
    patterns: bool = False,
    filled: bool = False,
    monitor: Monitor = _NULL_MONITOR,
) -> ApplySummaryResult:
    """Add score columns and pattern features that `summary` computes to the rows of `data`.

    Args:
        summary: a summary that still has its mined rows.
        data: the rows to score; by default, the mined rows.
        bits: add a meta with the code length of each row.
        surprise: add a meta with the anomaly score.
        explanation: add a meta with the patterns that explain the row.
        reason: add a meta that explains why an anomalous row is anomalous.
        suggestions: the number of items to recommend for each row, with their probabilities.
        patterns: add a binary attribute for each pattern.
        filled: also return the data with its missing values imputed.
        monitor: receives the progress, and can cancel the computation.
    """
    mined_table = summary.data
    if mined_table is None:
        raise DataError("This summary holds no rows. Use the one that the miner returned.")
    table = mined_table
    conversion_notes: tuple[str, ...] = ()
    if data is not None and data is not mined_table:
        table, conversion_notes = ensure_basket_rows(as_table(data), summary.vocabulary.encoder)
    aligned_table = table if table is mined_table else align_to_domain(mined_table.domain, table)
    rows = summary.encode_data(aligned_table)
    recommender = None
    if reason or suggestions > 0:
        recommender = summary.get_recommender(monitor.create_subrange(0, _RECOMMENDER_PROGRESS))
        monitor = monitor.create_subrange(_RECOMMENDER_PROGRESS, 1)

    output_table = table
    notes = []
    class_variables = (*mined_table.domain.class_vars, *table.domain.class_vars)
    targets = {variable.name: variable for variable in class_variables}.values()
    mined_target_names = [
        target.name for target in targets if find_target_items(summary.vocabulary.encoder, [target])
    ]
    if patterns and mined_target_names:
        refitter = MinerRefitter.from_summary(summary)
        refitted_summary = refitter(
            mined_table, targets, monitor.create_subrange(0, _REFIT_PROGRESS)
        )
        pattern_monitor = monitor.create_subrange(_REFIT_PROGRESS, _PATTERNS_AFTER_REFIT_PROGRESS)
        output_table = _add_pattern_columns(table, refitted_summary, pattern_monitor)
        notes.append(
            f"The summary has the target, {quote_names(mined_target_names)}, among its items. "
            "So that they do not give it away, the pattern columns come from mining again "
            "without it."
        )
    elif patterns:
        pattern_monitor = monitor.create_subrange(0, _PATTERNS_PROGRESS)
        output_table = _add_pattern_columns(table, summary, pattern_monitor, rows)

    is_requested = {
        BITS_COLUMN: bits,
        ANOMALY_SCORE_COLUMN: surprise,
        ANOMALY_REASON_COLUMN: reason,
    }
    column_names = [name for name in is_requested if is_requested[name]]
    for rank in range(1, min(suggestions, len(summary.vocabulary.labels)) + 1):
        column_names.append(f"{RECOMMENDATION_COLUMN_PREFIX} {rank}")
        column_names.append(f"{PROBABILITY_COLUMN_PREFIX} {rank}")
    if explanation:
        column_names.append(EXPLANATION_COLUMN)
    if column_names:
        scorer = fit_anomaly_scorer(summary, monitor) if surprise or reason else None
        transform = ScoreTransform(summary, mined_table.domain, column_names, scorer, recommender)
        progress_start = _PATTERNS_AFTER_REFIT_PROGRESS if patterns else _ANOMALY_SCORER_PROGRESS
        output_table = _add_score_columns(
            output_table, transform, rows, monitor.create_subrange(progress_start, 1)
        )
        if mined_target_names:
            notes.append(
                f"The scores take {quote_names(mined_target_names)} into account: "
                "do not learn from them."
            )
    anomaly_scores = None
    if surprise:
        score_index = column_names.index(ANOMALY_SCORE_COLUMN)
        anomaly_scores = output_table.metas[:, score_index].astype(float)

    mismatch_warnings = conversion_notes + rows.notes
    # An unseen item can also be in a known column, which `rows.notes` does not report.
    if unseen_row_count := int(np.count_nonzero(rows.unseen_counts)):
        rows_text = pluralize(unseen_row_count, "row")
        mismatch_warnings += (f"Items that no mined row had add to the scores of {rows_text}.",)
    imputation = None
    if filled:
        assert summary.dataset is not None
        imputation = _add_imputation_columns(
            impute_missing_cells(
                summary.dataset, summary.get_recommender, table, aligned_table, monitor
            )
        )
    return ApplySummaryResult(
        output_table, mismatch_warnings, tuple(notes), anomaly_scores, imputation
    )


class PatternFeatures(Storable, Preprocess):
    """A preprocessor that mines its input as `summary` was mined, and adds a column per pattern.

    Only the miner's parameters are reused, so in cross-validation no test row affects a feature.
    """

    def __init__(self, summary: Summary) -> None:
        self.refitter = MinerRefitter.from_summary(summary)

    def __call__(self, data: Table) -> Table:
        data = as_table(data)
        # Generated columns were mined on other rows too, so they would leak test data.
        data = drop_columns(data, get_generated_column_names(data.domain))
        summary = self.refitter(data, data.domain.class_vars, _NULL_MONITOR)
        return _add_pattern_columns(data, summary, _NULL_MONITOR, summary.encode_data())

    def __repr__(self) -> str:
        return f"PatternFeatures(<{type(self.refitter.miner).__name__} summary>)"


def _iter_batches(rows: RankedRows, monitor: Monitor) -> Iterator[RankedRows]:
    """Yield `rows` in at least one batch, checking `monitor` for cancellation before each."""
    n_rows = len(rows.unseen_counts)
    for start in range(0, max(n_rows, 1), _BATCH_ROW_COUNT):
        monitor.raise_if_stopped()
        monitor.report_progress(start / max(n_rows, 1))
        batch = slice(start, start + _BATCH_ROW_COUNT)
        yield RankedRows(rows.matrix[batch], rows.unseen_counts[batch])


def fit_anomaly_scorer(summary: Summary, monitor: Monitor) -> AnomalyScorer:
    """Fit an anomaly scorer to the code lengths of the rows that `summary` was mined from."""
    assert summary.dataset is not None
    matrix = summary.dataset.matrix  # each row is repeated according to its weight
    rows = RankedRows(matrix, np.zeros(matrix.shape[0], np.int64))
    batches = _iter_batches(rows, monitor.create_subrange(0, _ANOMALY_SCORER_PROGRESS))
    bits = [summary.row_bits(batch) for batch in batches]
    return AnomalyScorer.fit(rows.row_lengths, np.concatenate(bits))


def _get_dense_metas(table: Table) -> np.ndarray:
    return (table.metas.toarray() if sp.issparse(table.metas) else table.metas).astype(object)


def _add_score_columns(
    table: Table, transform: ScoreTransform, rows: RankedRows, monitor: Monitor
) -> Table:
    """Return `table` with a meta for each column of `transform`; `rows` is the encoded `table`."""
    batch_results = [transform.compute_columns(batch) for batch in _iter_batches(rows, monitor)]
    domain = table.domain
    used_names = {variable.name for variable in domain}
    variables = []
    for name in transform.column_names:
        unique_name = reserve_unique_name(name, used_names)
        compute_value = SummaryComputeValue(transform, name)
        is_recommendation = name.startswith(RECOMMENDATION_COLUMN_PREFIX)
        if is_recommendation or name in (EXPLANATION_COLUMN, ANOMALY_REASON_COLUMN):
            variable = StringVariable(unique_name, compute_value)
        else:
            variable = ContinuousVariable(unique_name, 2, compute_value)
        variable.attributes[FROM_SUMMARY_ATTRIBUTE] = "score"
        variables.append(variable)
    columns = [
        np.concatenate([result[name] for result in batch_results])
        for name in transform.column_names
    ]
    # The narrow columns go first, to be visible without scrolling. The explanation goes last.
    leading_count = len(variables) - (EXPLANATION_COLUMN in transform.column_names)
    meta_variables = [*variables[:leading_count], *domain.metas, *variables[leading_count:]]
    meta_columns = [*columns[:leading_count], _get_dense_metas(table), *columns[leading_count:]]
    output_domain = Domain(domain.attributes, domain.class_vars, meta_variables)
    return replace_table_arrays(table, output_domain, metas=np.column_stack(meta_columns))


def _add_imputation_columns(imputation: ImputationResult) -> ImputationResult:
    """Return `imputation` with metas for each row's imputed columns and for their confidences."""
    table = imputation.table
    domain = table.domain
    used_names = {variable.name for variable in domain}
    variables = [StringVariable(reserve_unique_name("Filled", used_names))]
    joined_names = np.full(len(table), "", object)
    for name, confidences in imputation.confidences.items():
        joined_names[~np.isnan(confidences)] += f" + {name}"
        unique_name = reserve_unique_name(f"Confidence in {name}", used_names)
        variables.append(ContinuousVariable(unique_name, 2))
    for variable in variables:
        variable.attributes[FROM_SUMMARY_ATTRIBUTE] = "score"
    texts = np.array([text.removeprefix(" + ") or "nothing" for text in joined_names], object)
    output_domain = Domain(domain.attributes, domain.class_vars, [*domain.metas, *variables])
    metas = np.column_stack([_get_dense_metas(table), texts, *imputation.confidences.values()])
    return replace(imputation, table=replace_table_arrays(table, output_domain, metas=metas))


def _add_pattern_columns(
    table: Table, summary: Summary, monitor: Monitor, rows: RankedRows | None = None
) -> Table:
    """Return `table` with a binary attribute for each pattern of `summary` with non-zero support.

    `rows` is `table` encoded in the vocabulary of `summary`; if None, it is computed here.
    """
    assert summary.data is not None
    pattern_indices = [index for index, pattern in enumerate(summary.patterns) if pattern.support]
    n_patterns = len(pattern_indices)
    if n_patterns == 0:
        return table
    is_sparse = sp.issparse(table.X)
    if not is_sparse and len(table) * n_patterns > MAX_DENSE_CELLS:
        raise DataError(
            f"{pluralize(n_patterns, 'pattern column')} for {pluralize(len(table), 'row')} would "
            "take too much memory. Ask the miner for fewer patterns, or put Make Baskets before it."
        )
    transform = OccurrenceTransform(summary, summary.data.domain)
    rows = transform.encode(table) if rows is None else rows
    batches = _iter_batches(rows, monitor)
    occurrences = sp.vstack([summary.occurrences(batch) for batch in batches], "csr")
    if n_patterns < len(summary.patterns):
        occurrences = occurrences[:, pattern_indices]

    domain = table.domain
    used_names = {variable.name for variable in domain}
    variables = []
    for index in pattern_indices:
        name = reserve_unique_name(format_pattern(summary.patterns[index].items), used_names)
        compute_value = SummaryComputeValue(transform, index)
        variable = (
            ContinuousVariable(name, 0, compute_value, sparse=True)
            if is_sparse
            else DiscreteVariable(name, ("0", "1"), compute_value)
        )
        variable.attributes[FROM_SUMMARY_ATTRIBUTE] = "pattern"
        variables.append(variable)
    if is_sparse:
        features = sp.csr_matrix(sp.hstack([table.X.tocsr(), occurrences], "csr", float))
    else:
        features = np.hstack([table.X, occurrences.toarray()])
    output_domain = Domain([*domain.attributes, *variables], domain.class_vars, domain.metas)
    return replace_table_arrays(table, output_domain, X=features)
