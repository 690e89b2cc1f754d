"""Selects the association rules that the item predictor uses as features.

They are the rules of a summary's patterns, and for each item its most significant pair rules.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from ..matching import Itemset, find_occurrences, pack_itemsets
from ..monitor import Monitor
from ..statistics import compute_log_length_bins, compute_log_likelihood_ratio, has_min_effect
from ..transactions import build_boolean_csr
from .scoring import NO_COLUMN, RuleFeatureIndex

MAX_PAIR_RULES_PER_ITEM = 100
"""Keeps the number of features linear in the number of items."""
MIN_PAIR_SUPPORT = 3
"""A pair is counted if its observed or its expected support reaches this."""
MAX_PATTERN_LENGTH = 12
"""A longer pattern gives no rules, since few baskets contain so long an antecedent."""
_LENGTH_BINS_PER_OCTAVE = 2
"""Stored predictors have parameters by length bin, so this is part of the pickle format."""
_PAIRS_PER_BLOCK = 2**22
_PATTERN_RULES_PER_BLOCK = 2000
"""Rules are counted in blocks, which limits memory and the time between checks for a stop."""
_MAX_CONFIDENCE = 0.98
"""Keeps a rule's log-odds lift finite."""
_LENGTH_DISCOUNT = 0.97
"""Of equally strong rules, one with two antecedent items is the clearest explanation."""


class RuleFeatures(NamedTuple):
    """The selected rules, in the order of `rule_index`."""

    rule_index: RuleFeatureIndex
    rule_confidences: np.ndarray
    rule_strengths: np.ndarray
    """0 if insignificant; else up to 1 if it predicts its consequent, or -1 if its absence."""


class _RuleCounts(NamedTuple):
    """Parallel arrays with an element for each rule. `antecedents` are indices into a list."""

    antecedents: np.ndarray
    consequents: np.ndarray
    antecedent_supports: np.ndarray
    supports: np.ndarray
    expected_supports: np.ndarray

    def compute_log_likelihood_ratios(self) -> np.ndarray:
        return compute_log_likelihood_ratio(
            self.supports, self.expected_supports, self.antecedent_supports, margin=1e-3
        )

    def select_rules(self, indices: np.ndarray) -> "_RuleCounts":
        return _RuleCounts(*(array[indices] for array in self))


def compute_length_bins(lengths: np.ndarray) -> np.ndarray:
    """Return the predictor's bin of each of the row `lengths`."""
    return compute_log_length_bins(lengths, _LENGTH_BINS_PER_OCTAVE)


def select_rule_features(
    matrix: sp.csr_array, item_to_column: np.ndarray, patterns: Sequence[Itemset], monitor: Monitor
) -> RuleFeatures:
    """Return the rule features of `matrix`, which is rows by items, and of its mined `patterns`.

    `item_to_column` has each item's categorical column, or `NO_COLUMN`.
    """
    n_items = matrix.shape[1]
    rules, antecedents = _count_candidate_rules(matrix, item_to_column, patterns, monitor)

    # The index lists antecedents by their last item, and rules by antecedent and consequent.
    used_antecedents = np.unique(rules.antecedents)
    last_items = np.array([antecedents[index][-1] for index in used_antecedents], int)
    antecedent_order = np.argsort(last_items, kind="stable")
    antecedent_ranks = np.argsort(antecedent_order)[
        np.searchsorted(used_antecedents, rules.antecedents)
    ]
    rules = rules.select_rules(np.lexsort((rules.consequents, antecedent_ranks)))

    strengths = _compute_rule_strengths(rules, n_items)
    smoothed_expected_confidences = (rules.expected_supports + 0.05) / (
        rules.antecedent_supports + 0.1
    )
    lifts = logit(strengths.clip(0, _MAX_CONFIDENCE)) - logit(smoothed_expected_confidences)
    column_items = np.flatnonzero(item_to_column != NO_COLUMN)
    columns = item_to_column[column_items]
    rule_index = RuleFeatureIndex(
        _build_indptr(last_items, n_items),
        *pack_itemsets([antecedents[index] for index in used_antecedents[antecedent_order]]),
        _build_indptr(antecedent_ranks, len(used_antecedents)),
        rules.consequents.astype(np.int32),
        np.maximum(lifts, 0),
        item_to_column.astype(np.int32),
        _build_indptr(columns, item_to_column.max(initial=NO_COLUMN) + 1),
        column_items[np.argsort(columns, kind="stable")].astype(np.int32),
    )
    lengths = np.repeat(np.diff(rule_index.antecedent_indptr), np.diff(rule_index.rule_indptr))
    strengths *= np.where(strengths > 0, _LENGTH_DISCOUNT ** abs(lengths - 2), 1)
    confidences = rules.supports / np.maximum(rules.antecedent_supports, 1)
    return RuleFeatures(rule_index, confidences, strengths)


def _count_candidate_rules(
    matrix: sp.csr_array, item_to_column: np.ndarray, patterns: Sequence[Itemset], monitor: Monitor
) -> tuple[_RuleCounts, list[Itemset]]:
    """Return the counts of the pair rules and the rules of `patterns`, and their antecedents."""
    n_items = matrix.shape[1]
    counter = _RuleCounter(matrix, item_to_column)
    cooccurrence_counts = counter.item_row_matrix @ np.diff(matrix.indptr).astype(float)
    n_blocks = int(np.minimum(cooccurrence_counts, n_items).sum() / _PAIRS_PER_BLOCK) + 1
    blocks = []
    for block in range(n_blocks):
        monitor.raise_if_stopped()
        monitor.report_progress(block / n_blocks)
        blocks.append(counter.count_pair_rules(np.arange(block, n_items, n_blocks)))
    pattern_rules = [
        (pattern[:index] + pattern[index + 1 :], pattern[index])
        for pattern in sorted(set(patterns))
        if 2 < len(pattern) <= MAX_PATTERN_LENGTH
        for index in range(len(pattern))
    ]
    antecedents: list[Itemset] = [(item,) for item in range(n_items)]
    antecedents += sorted({antecedent for antecedent, _ in pattern_rules})
    index_by_antecedent = {antecedent: index for index, antecedent in enumerate(antecedents)}
    for start in range(0, len(pattern_rules), _PATTERN_RULES_PER_BLOCK):
        monitor.raise_if_stopped()
        rules = pattern_rules[start : start + _PATTERN_RULES_PER_BLOCK]
        indices = np.array([index_by_antecedent[antecedent] for antecedent, _ in rules])
        blocks.append(counter.count_pattern_rules(rules, indices))
    return _RuleCounts(*map(np.concatenate, zip(*blocks, strict=True))), antecedents


def _build_indptr(segment_ids: np.ndarray, n_segments: int) -> np.ndarray:
    return np.cumsum(np.bincount(segment_ids + 1, minlength=n_segments + 1), dtype=np.int64)


def _compute_rule_strengths(rules: _RuleCounts, n_items: int) -> np.ndarray:
    """Return `RuleFeatures.rule_strengths`; significance is adjusted for all pairs of `n_items`."""
    supports, expected = rules.supports, rules.expected_supports
    is_significant = has_min_effect(supports, expected, rules.antecedent_supports) & (
        rules.compute_log_likelihood_ratios() > 2 * log(n_items) + 1
    )
    smoothed_confidences = supports / (rules.antecedent_supports + 2)
    relative_deficits = (supports + 1) / (expected + 1) - 1
    return np.where(supports > expected, smoothed_confidences, relative_deficits) * is_significant


class _RuleCounter:
    """Counts rules, and their expected supports given each item's frequency by length bin."""

    def __init__(self, matrix: sp.csr_array, item_to_column: np.ndarray) -> None:
        self.matrix = matrix.astype(np.int32)
        self.item_to_column = item_to_column
        self.item_row_matrix = self.matrix.T.tocsr()
        self.supports = np.diff(self.item_row_matrix.indptr)
        self.items_by_support = np.argsort(-self.supports, kind="stable").astype(np.int32)
        is_basket_item = item_to_column == NO_COLUMN
        lengths = self.matrix @ is_basket_item.astype(int)
        distinct_bins, bins = np.unique(compute_length_bins(lengths), return_inverse=True)
        self.length_bin_indicators = np.eye(len(distinct_bins), dtype=np.float32)[bins]
        row_counts = self.length_bin_indicators.sum(axis=0)
        frequencies = (self.item_row_matrix @ self.length_bin_indicators) / row_counts
        self.item_frequencies = frequencies.T.clip(0, 1)
        # A basket item in the antecedent leaves one item fewer in the row for the consequent.
        total_lengths = np.maximum(lengths @ self.length_bin_indicators, row_counts)
        remaining_fractions = (1 - row_counts / total_lengths)[:, None]
        self.adjusted_item_frequencies = np.where(
            is_basket_item,
            1 - (1 - self.item_frequencies) ** remaining_fractions,
            self.item_frequencies,
        )

    def _compute_expected_supports(
        self,
        occurrences: sp.csr_array,
        last_items: np.ndarray,
        antecedents: np.ndarray,
        consequents: np.ndarray,
    ) -> np.ndarray:
        """Return the expected support of each rule of `antecedents` and `consequents`.

        `antecedents` index `last_items` and `occurrences`, which is antecedents by rows.
        """
        supports_by_bin = (occurrences @ self.length_bin_indicators).T.copy()
        frequencies_by_bin = np.hstack([self.item_frequencies, self.adjusted_item_frequencies])
        is_adjusted = (self.item_to_column[last_items] == NO_COLUMN)[antecedents]
        frequency_indices = consequents + len(self.supports) * is_adjusted
        expected = np.zeros(len(antecedents))
        for supports, frequencies in zip(supports_by_bin, frequencies_by_bin, strict=True):
            expected += supports[antecedents] * frequencies[frequency_indices]
        return expected

    def count_pair_rules(self, items: np.ndarray) -> _RuleCounts:
        """Return the most significant pair rules that have one of `items` as their antecedent."""
        occurrences, supports = self.item_row_matrix[items], self.supports[items]
        # The matrix product omits pairs that never co-occur, which can be the most significant. So
        # each entry is twice the pair's support, plus 1 if its expected support is high enough.
        min_supports = MIN_PAIR_SUPPORT * self.matrix.shape[0] / np.maximum(supports, 1e-9)
        sorted_supports = self.supports[self.items_by_support]
        counts = np.searchsorted(-sorted_supports, -min_supports, side="right")
        indptr = np.concatenate([[0], np.cumsum(counts)])
        indices = self.items_by_support[np.arange(indptr[-1]) - np.repeat(indptr[:-1], counts)]
        is_expected = build_boolean_csr(indptr, indices, len(self.supports))
        entries = (2 * (occurrences @ self.matrix) + is_expected).tocoo()

        antecedent_columns = self.item_to_column[items[entries.row]]
        is_exclusive = np.where(
            antecedent_columns == NO_COLUMN,
            items[entries.row] == entries.col,
            antecedent_columns == self.item_to_column[entries.col],
        )
        is_kept = ~is_exclusive & ((entries.data >= 2 * MIN_PAIR_SUPPORT) | (entries.data % 2 == 1))
        antecedents, consequents = entries.row[is_kept], entries.col[is_kept]
        rules = _RuleCounts(
            items[antecedents],
            consequents,
            supports[antecedents],
            entries.data[is_kept] // 2,
            self._compute_expected_supports(occurrences, items, antecedents, consequents),
        )
        # One key sorts by antecedent, and then by descending significance.
        keys = antecedents + 1 / (2 + rules.compute_log_likelihood_ratios())
        order = np.argsort(keys, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(antecedents[order], antecedents[order])
        return rules.select_rules(order[ranks < MAX_PAIR_RULES_PER_ITEM])

    def count_pattern_rules(
        self, rules: Sequence[tuple[Itemset, int]], antecedent_indices: np.ndarray
    ) -> _RuleCounts:
        """Return the counts of the (antecedent, consequent) `rules` whose antecedent occurs."""
        antecedents = [antecedent for antecedent, _ in rules]
        consequents = np.array([consequent for _, consequent in rules])
        occurrences = find_occurrences(self.matrix, antecedents).T.tocsr()
        last_items = np.array([antecedent[-1] for antecedent in antecedents])
        counts = _RuleCounts(
            antecedent_indices,
            consequents,
            np.diff(occurrences.indptr),
            occurrences.multiply(self.item_row_matrix[consequents]).sum(axis=1),
            self._compute_expected_supports(
                occurrences, last_items, np.arange(len(rules)), consequents
            ),
        )
        return counts.select_rules(counts.antecedent_supports > 0)
