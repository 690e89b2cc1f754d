"""A summary evaluated on rows: pattern occurrences, explanations and code lengths."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ..core.matching import Itemset, find_occurrences
from ..core.sampling_design import SamplingDesign
from ..core.significance.support_statistics import compute_support_statistics
from ..core.transactions import build_boolean_csr
from ..data.dataset import Dataset, RankedRows
from ..data.pattern_table import Measure, PatternTable, parse_pattern
from ..exceptions import DataError
from ..preprocessing import LabelResolver, ensure_basket_rows
from ..preprocessing.table_columns import get_row_weights, get_sampling_weights
from ..significance.evaluation import SignificanceEvaluator, SignificanceOptions
from ..summaries.base import Summary
from ..summaries.maxent import TransactionBlock
from .protocols import SupportsFrequencyEstimation


@dataclass(frozen=True)
class RowExplanation:
    """The patterns that explain one row, and the items that they leave uncovered."""

    pattern_indices: list[int]
    """Indices into the summary's patterns."""
    uncovered_items: tuple[str, ...]
    unseen_item_count: int


@dataclass(frozen=True)
class SupportEstimate:
    """The observed support of an itemset, and its estimates under the model and the null model."""

    items: tuple[str, ...]
    observed_support: int | None
    """None if there are no rows."""
    model_support: float
    expected_support: float | None
    """Under the null model; None if the summary has no dataset."""
    n_rows: int


@dataclass(frozen=True)
class ItemsetFrequencies:
    """Parallel arrays for a sequence of itemsets."""

    supports: np.ndarray
    known_row_counts: np.ndarray
    """The number of rows in which all columns of the itemset are known."""
    frequencies: np.ndarray
    """The weighted fraction of the known rows that contain the itemset; NaN if there are none."""


class SummaryData:
    """A final summary, and the encoded rows to display: those of `data`, or else the mined rows."""

    def __init__(self, summary: Summary, data: Table | None = None) -> None:
        self.summary = summary
        self.uses_other_data = data is not None and data is not summary.data
        self.table = summary.data
        self.rows: RankedRows | None = None
        self.notes: tuple[str, ...] = ()
        if self.uses_other_data:
            self.table, conversion_notes = ensure_basket_rows(data, summary.vocabulary.encoder)
            self.rows = summary.encode_data(self.table)
            self.notes = conversion_notes + self.rows.notes
        elif summary.dataset is not None:
            self.rows = summary.encode_data()
        self.n_rows = 0 if self.rows is None else self.rows.matrix.shape[0]

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The integer weight of each row."""
        dataset = self.summary.dataset
        if self.uses_other_data:
            return get_row_weights(self.table)
        table_row_indices = np.empty(0, int) if dataset is None else dataset.table_row_indices
        return np.bincount(table_row_indices, minlength=self.n_rows)

    @cached_property
    def total_weight(self) -> int:
        return int(self.row_weights.sum())

    @cached_property
    def frequency_weights(self) -> np.ndarray:
        """The weight of each row in a frequency: its sampling weight, or else `row_weights`."""
        weights = None if self.table is None else get_sampling_weights(self.table)
        return self.row_weights if weights is None else weights

    def compute_frequencies(self, itemsets: Sequence[Itemset]) -> ItemsetFrequencies:
        """Return the supports and frequencies of `itemsets` in `rows`, as for the mined rows."""
        assert self.rows is not None
        matrix = self.rows.matrix
        supports = self.row_weights @ find_occurrences(matrix, itemsets)
        if not (self.total_weight and itemsets):
            return ItemsetFrequencies(supports, supports, np.full(len(itemsets), np.nan))
        missing_items = Dataset(None, self.summary.vocabulary, matrix).missing_values.marker_by_item
        counted, weighted = (
            compute_support_statistics(
                matrix, itemsets, SamplingDesign(self.n_rows, weights=weights), missing_items, False
            )
            for weights in (self.row_weights, self.frequency_weights)
        )
        known_row_counts = counted.known_weights.round().astype(np.int64)
        known_weights = np.where(known_row_counts > 0, weighted.known_weights, np.nan)
        frequencies = np.minimum(weighted.weighted_supports / known_weights, 1)
        return ItemsetFrequencies(supports, known_row_counts, frequencies)

    def get_row_name(self, row: int) -> str:
        """Return the value of the first string meta at index `row`, or "" if there is none."""
        name = None if self._row_names is None else self._row_names[row]
        return name if isinstance(name, str) else ""

    def get_row_items(self, row: int) -> tuple[str, ...]:
        """Return the labels of the items in the row at index `row`."""
        assert self.rows is not None
        return self.summary.vocabulary.get_labels(get_nonzero_columns(self.rows.matrix, row))

    @cached_property
    def _row_names(self) -> np.ndarray | None:
        """The column of the first string meta; None if there is none."""
        metas = () if self.table is None else self.table.domain.metas
        variable = next((meta for meta in metas if meta.is_string), None)
        return None if self.table is None or variable is None else self.table.get_column(variable)

    @cached_property
    def baseline_row_bits(self) -> np.ndarray:
        """The code length of each row with no patterns."""
        return self.summary.at_step(0).row_bits(self.rows)


def get_nonzero_columns(matrix: sp.csr_array, row: int) -> list[int]:
    """Return the column indices of the stored entries in `row` of `matrix`."""
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].tolist()


class StepView:
    """The summary of `summary_data` after `step` steps, with cached results on its rows.

    A pattern index refers to `patterns`, and so to a row of `pattern_table`.
    """

    def __init__(self, summary_data: SummaryData, step: int) -> None:
        self.summary_data = summary_data
        self.step = step
        final_summary = summary_data.summary
        is_intermediate_step = step < len(final_summary.steps)
        self.summary = final_summary.at_step(step) if is_intermediate_step else final_summary
        self.patterns = self.summary.listed_patterns
        """The items of the summary's patterns, and then of their significant subsets."""
        self.pattern_index_by_items = {items: index for index, items in enumerate(self.patterns)}

    @cached_property
    def itemsets(self) -> list[Itemset]:
        """`patterns` as tuples of ranks."""
        return list(map(self.summary.vocabulary.to_itemset, self.patterns))

    @cached_property
    def pattern_table(self) -> PatternTable:
        """The summary's pattern table, with a support column for the other data if there is any."""
        pattern_table = self.summary.build_pattern_table()
        if self.other_data_frequencies is None:
            return pattern_table
        tooltip = "The same share in the other data."
        percentages = 100 * self.other_data_frequencies.frequencies
        measures = list(pattern_table.measures)
        index = [measure.title for measure in measures].index("Support (%)")
        mined_tooltip = f"In the mined data. {measures[index].tooltip}"
        measures[index] = replace(measures[index], tooltip=mined_tooltip, is_visible=True, unit="%")
        measures.insert(index + 1, Measure("Other data (%)", tooltip, percentages, 2, unit="%"))
        return replace(pattern_table, measures=measures)

    @cached_property
    def other_data_frequencies(self) -> ItemsetFrequencies | None:
        """The frequencies of `patterns` in the other data; None without other data."""
        if not self.summary_data.uses_other_data:
            return None
        return self.summary_data.compute_frequencies(self.itemsets)

    @cached_property
    def explanation_matrix(self) -> sp.csr_array:
        """Rows by `patterns`. A significant subset encodes no row, so its column is empty."""
        matrix = self.summary.compute_explanation_matrix(self.summary_data.rows)
        return build_boolean_csr(matrix.indptr, matrix.indices, len(self.patterns))

    @cached_property
    def row_bits(self) -> np.ndarray:
        return self.summary.row_bits(self.summary_data.rows)

    @cached_property
    def blocks(self) -> Sequence[TransactionBlock]:
        """The model's transaction blocks, with each row counted according to its weight."""
        assert isinstance(self.summary, SupportsFrequencyEstimation)
        rows = self.summary_data.rows
        if rows is not None:
            indices = np.repeat(np.arange(self.summary_data.n_rows), self.summary_data.row_weights)
            rows = RankedRows(rows.matrix[indices], rows.unseen_counts[indices])
        return self.summary.blocks(rows)

    def is_negative_association(self, index: int) -> bool:
        """Return whether the items of the pattern at `index` are negatively associated."""
        significance = self.summary.significance_results
        return significance is not None and bool(significance.is_negative_association[index])

    def compute_occurrence_matrix(self, pattern_indices: Iterable[int]) -> sp.csr_array:
        """Return the occurrences, rows by all patterns, with entries for `pattern_indices` only."""
        assert self.summary_data.rows is not None
        sorted_indices = np.array(sorted(set(pattern_indices)), np.int32)
        itemsets = self.itemsets
        occurrences = find_occurrences(
            self.summary_data.rows.matrix, [itemsets[index] for index in sorted_indices]
        )
        return build_boolean_csr(
            occurrences.indptr, sorted_indices[occurrences.indices], len(itemsets)
        )

    def find_pattern_indices(self, patterns: Iterable[Iterable[str]]) -> list[int]:
        """Return the sorted indices of those `patterns` that the summary lists."""
        return sorted(
            {
                self.pattern_index_by_items[items]
                for items in map(tuple, map(self.summary.vocabulary.normalize_names, patterns))
                if items in self.pattern_index_by_items
            }
        )

    def find_matching_rows(
        self, pattern_indices: Sequence[int], requires_all_patterns: bool
    ) -> np.ndarray:
        """Return the indices of the rows that contain any of the patterns at `pattern_indices`.

        If `requires_all_patterns` is true, a row must contain all of them.
        """
        if self.summary_data.rows is None or not pattern_indices:
            return np.empty(0, np.intp)
        itemsets = [self.itemsets[index] for index in pattern_indices]
        match_counts = np.diff(find_occurrences(self.summary_data.rows.matrix, itemsets).indptr)
        min_match_count = len(pattern_indices) if requires_all_patterns else 1
        return np.flatnonzero(match_counts >= min_match_count)

    def explain_row(self, row: int) -> RowExplanation:
        """Return the patterns that explain the row at index `row`, and its remaining items."""
        assert self.summary_data.rows is not None
        indices = get_nonzero_columns(self.explanation_matrix, row)
        covered_items = {item for index in indices for item in self.patterns[index]}
        uncovered_items = tuple(
            item for item in self.summary_data.get_row_items(row) if item not in covered_items
        )
        unseen_item_count = int(self.summary_data.rows.unseen_counts[row])
        return RowExplanation(indices, uncovered_items, unseen_item_count)

    def estimate_support(self, query: str) -> SupportEstimate | None:
        """Return the support estimate for the comma-separated items in `query`; None if empty.

        Raises `DataError` if `query` is malformed, or has an unknown or ambiguous item.
        """
        summary, rows = self.summary, self.summary_data.rows
        vocabulary = summary.vocabulary
        itemset = vocabulary.to_itemset(parse_pattern(query))
        if not itemset:
            return None
        assert isinstance(summary, SupportsFrequencyEstimation)
        items = vocabulary.get_labels(itemset)
        n_rows = vocabulary.n_rows
        observed_support = None
        if rows is not None:
            n_rows = self.summary_data.total_weight
            occurrences = find_occurrences(rows.matrix, [itemset])
            observed_support = int((self.summary_data.row_weights @ occurrences)[0])
        model_support = n_rows * summary.frequency(items)
        expected_support = self._compute_expected_support(itemset, n_rows)
        return SupportEstimate(items, observed_support, model_support, expected_support, n_rows)

    def _compute_expected_support(self, itemset: Itemset, n_rows: int) -> float | None:
        """Return the null model's support of `itemset` in `n_rows` rows; None with no dataset."""
        if (dataset := self.summary.dataset) is None:
            return None
        summary = self.summary
        if len(itemset) > 1:
            options = SignificanceOptions(
                summary.chance_kind, summary.subject_column, summary.strata_column
            )
            supports = find_occurrences(dataset.matrix, [itemset]).sum(axis=0)
            tests = SignificanceEvaluator(dataset, options).test_itemsets(
                [itemset], supports, np.zeros(1, bool)
            )
            (support,) = tests.estimates.expected_supports
        else:
            null_model = dataset.get_null_model(summary.chance_kind)
            (support,) = null_model.compute_expected_supports([itemset])
        return float(support) * n_rows / dataset.vocabulary.n_rows


def filter_patterns(patterns: Sequence[Sequence[str]], query: str) -> list[int]:
    """Return the indices of the `patterns` that match every term of `query`.

    Terms are comma-separated and case-insensitive. A term that equals an item of some pattern
    matches only that item. Any other term matches the items that have it as a substring.
    """
    try:
        terms = parse_pattern(query)
    except DataError:  # an unclosed quote, while the user is still typing
        terms = parse_pattern(query.replace('"', ""))
    indices = list(range(len(patterns)))
    if not terms:
        return indices
    casefolded_labels = {item: item.casefold() for pattern in patterns for item in pattern}
    for match in LabelResolver.from_labels(casefolded_labels).match_names(terms):
        term, matches = match.text.casefold(), set(match.labels)
        matches = matches or {item for item, label in casefolded_labels.items() if term in label}
        indices = [index for index in indices if not matches.isdisjoint(patterns[index])]
    return indices
