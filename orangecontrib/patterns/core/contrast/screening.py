"""The candidate itemsets of a group comparison, and their marginal test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset, find_occurrences
from ..monitor import Monitor
from ..sampling_design import SamplingDesign
from ..statistics import (
    MIN_LOG_ODDS_RATIO,
    SIGNIFICANCE_LEVEL,
    compute_log_odds_ratio,
)
from .beam_search import ConjunctionBeamSearch
from .contingency_table import compute_effective_fisher_neg_log_p, compute_weighted_gain
from .design_effect import compute_marginal_design_effects
from .logistic_regression import Term
from .missing_values import MissingValueIndex

MIN_NEG_LOG_P = -log(SIGNIFICANCE_LEVEL)
_PRESCREEN_MARGIN = 4
"""Fisher's test is slow, so it runs only where the log-likelihood ratio is this near to passing."""


@dataclass(frozen=True, eq=False)
class ContrastSearchContext:
    """The data and the candidates that the searches of all groups share."""

    matrix: sp.csr_array
    strata: np.ndarray
    """By row: its length stratum, crossed with that of `design`. Rows are compared within these."""
    design: SamplingDesign
    missing_values: MissingValueIndex
    itemsets: Sequence[Itemset]
    log_bonferroni_factors: np.ndarray
    """For each of `itemsets`."""
    beam_search: ConjunctionBeamSearch | None
    """The source of further candidates for a table; None for baskets."""
    log_bonferroni_factors_by_length: np.ndarray
    """For the itemsets that `beam_search` finds."""
    monitor: Monitor

    @cached_property
    def occurrence_matrix(self) -> sp.csr_array:
        return build_occurrence_matrix(self.matrix, self.itemsets)

    @cached_property
    def csc_matrix(self) -> sp.csc_array:
        return self.matrix.tocsc()

    def create_term(self, itemset: Itemset, row_indices: np.ndarray) -> Term:
        """Return the predictor for `itemset`, which occurs in `row_indices`."""
        unknown_rows = self.missing_values.get_unknown_rows(itemset)
        if not len(unknown_rows):
            return Term(row_indices)
        weights = self.design.row_weights
        known_weight = weights.sum() - weights[unknown_rows].sum()
        return Term(row_indices, unknown_rows, weights[row_indices].sum() / known_weight)


class ContrastPattern(NamedTuple):
    """An itemset that is more frequent in the group (`sign` 1) or less frequent (-1)."""

    itemset: Itemset
    term: Term
    sign: int
    log_bonferroni_factor: float
    adjusted_neg_log_p: float
    log_likelihood_gain: float = 0.0
    """Its gain as the only term beside the strata."""

    @property
    def row_indices(self) -> np.ndarray:
        return self.term.row_indices


def build_occurrence_matrix(matrix: sp.csr_array, itemsets: Sequence[Itemset]) -> sp.csr_array:
    """Return a float32 matrix of `itemsets` by rows: 1 where the row of `matrix` contains it."""
    singletons = [index for index, itemset in enumerate(itemsets) if len(itemset) == 1]
    others = [index for index, itemset in enumerate(itemsets) if len(itemset) > 1]
    blocks = (
        matrix[:, np.array([itemsets[index][0] for index in singletons], int)],
        find_occurrences(matrix, [itemsets[index] for index in others]),
    )
    occurrences = sp.vstack([block.T.tocsr() for block in blocks], format="csr")
    return occurrences[np.argsort(np.array(singletons + others, int))].astype(np.float32)


def screen_itemsets(
    context: ContrastSearchContext,
    itemsets: Sequence[Itemset],
    occurrences: sp.csr_array,
    log_bonferroni_factors: np.ndarray,
    is_in_group: np.ndarray,
    requires_enrichment: bool,
) -> list[ContrastPattern]:
    """Return the `itemsets` whose unadjusted frequency differs significantly in the group.

    Only these can be reported, so that every difference shows in the plain counts. Each
    itemset is tested among the rows in which its columns are known.

    Args:
        occurrences: itemsets by rows.
        log_bonferroni_factors: for each itemset.
        is_in_group: 0.0 or 1.0 for each row.
        requires_enrichment: whether to drop the itemsets that are less frequent in the group.
    """
    patterns: dict[int, ContrastPattern] = {}
    design = context.design
    for indices, weights in context.missing_values.partition_itemsets(itemsets, design.row_weights):
        context.monitor.raise_if_stopped()
        block = occurrences if len(indices) == len(itemsets) else occurrences[indices]
        group_counts, supports = block @ (weights * is_in_group), block @ weights
        totals = weights @ is_in_group, weights.sum()
        gains = compute_weighted_gain(group_counts, supports, *totals)
        log_odds_ratios = compute_log_odds_ratio(group_counts, supports, *totals)
        min_gains = log_bonferroni_factors[indices] + MIN_NEG_LOG_P - _PRESCREEN_MARGIN
        is_plausible = (gains if requires_enrichment else abs(gains)) > min_gains
        plausible = np.flatnonzero(is_plausible & (abs(log_odds_ratios) >= MIN_LOG_ODDS_RATIO))
        if not len(plausible):
            continue
        design_effects = compute_marginal_design_effects(
            design, block[plausible], is_in_group, weights
        )
        neg_log_p_values = compute_effective_fisher_neg_log_p(
            group_counts[plausible], supports[plausible], *totals, design_effects
        )
        for index, gain, neg_log_p in zip(
            indices[plausible].tolist(), gains[plausible], neg_log_p_values, strict=True
        ):
            log_factor = log_bonferroni_factors[index]
            if neg_log_p - log_factor >= MIN_NEG_LOG_P:
                start, end = occurrences.indptr[index : index + 2]
                term = context.create_term(itemsets[index], occurrences.indices[start:end])
                patterns[index] = ContrastPattern(
                    itemsets[index], term, int(np.sign(gain)), log_factor, neg_log_p - log_factor
                )
    return [patterns[index] for index in sorted(patterns)]
