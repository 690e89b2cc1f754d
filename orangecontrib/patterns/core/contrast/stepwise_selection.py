"""Stepwise selection of the itemsets that predict a group, each given the others.

The stages are marginal screening, forward selection into a logistic model, backward elimination,
and ranking. Forward selection differs between baskets and tables.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset
from ..statistics import MIN_LOG_ODDS_RATIO, convert_gain_to_neg_log_p
from .beam_search import ConjunctionBeamSearch, compute_productive_mask
from .contingency_table import compute_weighted_gain
from .design_effect import GroupScores
from .logistic_regression import IncrementalLogisticModel, Term
from .screening import (
    MIN_NEG_LOG_P,
    ContrastPattern,
    ContrastSearchContext,
    build_occurrence_matrix,
    screen_itemsets,
)
from .subsumption import SubsumptionFilter

_SHORTLIST_SIZE = 3
_MAX_FITS_PER_STEP = 25
"""A forward step fits candidates until `_SHORTLIST_SIZE` have passed or this many were tried."""
_DEPLETION_PENALTY = 1
"""In log likelihood. An enriched pattern is easier to read, so it is preferred in a near tie."""
_MAX_COVARIATE_COUNT = 15
"""Each covariate can double the number of covariate patterns, and so the time of a fit."""
_MIN_COVARIATE_GAIN = 3.0
"""The log-likelihood ratio from which an itemset counts as weakly associated with the group."""


class StepwiseSelector:
    """Selects the contrast patterns of one group.

    Args:
        context: the data and the candidates.
        is_in_group: a boolean for each row.
        requires_enrichment: whether to ignore itemsets that are less frequent in the group.
    """

    def __init__(
        self,
        context: ContrastSearchContext,
        is_in_group: np.ndarray,
        requires_enrichment: bool = False,
    ) -> None:
        self._context = context
        self._is_in_group = is_in_group.astype(float)
        self._requires_enrichment = requires_enrichment
        weights = context.design.row_weights
        if context.design.strata is not None:
            weights = weights * find_mixed_stratum_rows(context.strata, self._is_in_group)
        self._has_comparable_rows = bool(weights.any())
        self._null_model = IncrementalLogisticModel.from_strata(
            self._is_in_group, context.strata, weights if self._has_comparable_rows else None
        )
        self._model = self._null_model
        self._terms: list[ContrastPattern | None] = [None] * len(self._model.coefficients)
        """By coefficient of `_model`: its pattern, or None for a stratum or a covariate."""
        self.is_truncated = False
        """Whether a significant candidate remained when forward selection reached its limit."""

    def select_patterns(self, max_count: int) -> list[ContrastPattern]:
        """Return the selected patterns, strongest first. A forward pass adds up to `max_count`."""
        if not self._has_comparable_rows:
            return []
        context = self._context
        candidates = self._screen_itemsets(
            context.itemsets, context.occurrence_matrix, context.log_bonferroni_factors
        )
        if context.beam_search is None:
            return self._select_basket_patterns(candidates, max_count)
        self._select_table_terms(candidates, context.beam_search, max_count)
        return self._rank_patterns(self._eliminate_backward())

    def _screen_itemsets(
        self, itemsets: Sequence[Itemset], occurrences: sp.csr_array, log_factors: np.ndarray
    ) -> list[ContrastPattern]:
        return screen_itemsets(
            self._context,
            itemsets,
            occurrences,
            log_factors,
            self._is_in_group,
            self._requires_enrichment,
        )

    # Baskets

    def _select_basket_patterns(
        self, candidates: list[ContrastPattern], max_count: int
    ) -> list[ContrastPattern]:
        """Select among maximal patterns first, then among the subsets of those not selected."""
        if not candidates:
            return []
        all_candidates = candidates
        self._add_shared_itemset_covariates()
        residuals = self._is_in_group - self._null_model.row_probabilities
        subsumption = SubsumptionFilter(
            self._context.matrix, self._is_in_group, residuals, self._context.design.row_weights
        )
        while candidates and not self.is_truncated:
            maximal = subsumption.remove_subsumed(candidates)
            self._select_forward(maximal, max_count)
            tried = {pattern.itemset for pattern in maximal}
            selected = [set(term.itemset) for term in self._terms if term]
            candidates = [
                pattern
                for pattern in candidates
                if pattern.itemset not in tried
                and not any(itemset.issuperset(pattern.itemset) for itemset in selected)
            ]
        patterns = self._rank_patterns(self._eliminate_backward())
        return self._extend_to_supersets(patterns, all_candidates, subsumption)

    def _extend_to_supersets(
        self,
        patterns: list[ContrastPattern],
        candidates: list[ContrastPattern],
        subsumption: SubsumptionFilter,
    ) -> list[ContrastPattern]:
        """Replace each of the selected `patterns` by the one of `candidates` that represents it.

        Near the threshold, sampling noise decides which subset of an itemset passes the model test.
        The superset keeps the subset's rank, and the larger of the two p-values.
        """
        index_by_itemset = {term.itemset: index for index, term in enumerate(self._terms) if term}
        unselected = [other for other in candidates if other.itemset not in index_by_itemset]
        extended: dict[Itemset, ContrastPattern] = {}
        for pattern in patterns:
            reduced = self._model.drop_term(index_by_itemset[pattern.itemset])
            residuals = self._is_in_group - reduced.row_probabilities
            superset = subsumption.find_representative(pattern, unselected, residuals)
            superset = superset._replace(
                adjusted_neg_log_p=min(superset.adjusted_neg_log_p, pattern.adjusted_neg_log_p),
                log_likelihood_gain=pattern.log_likelihood_gain,
            )
            extended.setdefault(superset.itemset, superset)
        return list(extended.values())

    def _add_shared_itemset_covariates(self) -> None:
        """Adjust for itemsets that are associated with the group only given the length strata.

        Such an itemset lengthens baskets in all groups, which moves them to other strata.
        """
        context, is_in_group = self._context, self._is_in_group
        indices = [index for index, itemset in enumerate(context.itemsets) if len(itemset) > 1]
        if not indices:
            return
        occurrences = context.occurrence_matrix[indices]
        weights = context.design.row_weights
        marginal_gains = compute_weighted_gain(
            occurrences @ (weights * is_in_group),
            occurrences @ weights,
            weights @ is_in_group,
            weights.sum(),
        )
        gains = self._null_model.estimate_gains(occurrences)
        gains = abs(gains) * (np.sign(gains) * marginal_gains < _MIN_COVARIATE_GAIN)
        covariates: list[set[int]] = []
        for index in np.argsort(-gains)[: np.count_nonzero(gains > _MIN_COVARIATE_GAIN)]:
            itemset = context.itemsets[indices[index]]
            is_distinct = all(len(other.intersection(itemset)) < 2 for other in covariates)
            if is_distinct and len(covariates) < _MAX_COVARIATE_COUNT:
                covariates.append(set(itemset))
                item_counts = context.csc_matrix[:, list(itemset)].sum(axis=1)
                self._add_covariate(Term(np.flatnonzero(item_counts >= max(len(itemset) - 1, 2))))

    # Tables

    def _select_table_terms(
        self, candidates: list[ContrastPattern], beam_search: ConjunctionBeamSearch, max_count: int
    ) -> None:
        """Select among single values first, then among conjunctions that add to them."""
        singletons = [pattern for pattern in candidates if len(pattern.itemset) == 1]
        self._select_forward(self._remove_depleted_complements(singletons), max_count)
        mined = [pattern for pattern in candidates if len(pattern.itemset) > 1]
        self._select_forward(self._find_conjunctions(mined, beam_search), max_count)
        # A covariate that stayed in the model could make a selected pattern insignificant.
        for index in reversed(range(len(self._null_model.coefficients), len(self._terms))):
            if self._terms[index] is None:
                self._drop_term(index)

    def _remove_depleted_complements(
        self, patterns: list[ContrastPattern]
    ) -> list[ContrastPattern]:
        """Of two `patterns` that partition the known rows, keep the one that is enriched."""

        def is_complement(first: ContrastPattern, second: ContrastPattern) -> bool:
            row_count = len(first.row_indices) + len(second.row_indices)
            return (
                row_count + len(first.term.unknown_rows) == len(self._is_in_group)
                and np.array_equal(first.term.unknown_rows, second.term.unknown_rows)
                and not np.isin(first.row_indices, second.row_indices).any()
            )

        return [
            pattern
            for pattern in patterns
            if pattern.sign > 0 or not any(is_complement(pattern, other) for other in patterns)
        ]

    def _find_conjunctions(
        self, mined: list[ContrastPattern], beam_search: ConjunctionBeamSearch
    ) -> list[ContrastPattern]:
        """Return the productive patterns among `mined` and the results of `beam_search`."""
        context, patterns = self._context, list(mined)
        if itemsets := beam_search.find_candidates(
            self._is_in_group, self._model.row_probabilities
        ):
            log_factors = context.log_bonferroni_factors_by_length[list(map(len, itemsets))]
            occurrences = build_occurrence_matrix(context.matrix, itemsets)
            patterns += self._screen_itemsets(itemsets, occurrences, log_factors)
        if not patterns:
            return []
        itemsets = [pattern.itemset for pattern in patterns]
        is_productive = compute_productive_mask(
            context.matrix,
            itemsets,
            self._is_in_group,
            context.design.row_weights,
            context.missing_values,
        )
        return [patterns[index] for index in np.flatnonzero(is_productive)]

    def _add_main_effects(self, conjunction: Itemset) -> None:
        """Adjust for the items of `conjunction`, so that the rest of its 2x2 table is explained."""
        selected = {term.itemset for term in self._terms if term}
        for item in conjunction:
            if (item,) not in selected:
                row_indices = self._context.csc_matrix[:, [item]].indices
                self._add_covariate(self._context.create_term((item,), row_indices))

    # Forward selection, backward elimination and ranking

    def _select_forward(self, candidates: list[ContrastPattern], max_count: int) -> None:
        """Add the best of `candidates` to the model while one is significant, up to `max_count`."""
        if not candidates:
            return
        terms = _build_term_matrix([pattern.term for pattern in candidates], len(self._is_in_group))
        is_rejected = np.zeros(len(candidates), bool)
        for added_count in range(max_count + 1):
            step = self._find_best_step(candidates, terms, is_rejected)
            if step is None:
                return
            if added_count == max_count:
                self.is_truncated = True
                return
            pattern, self._model = step
            self._terms.append(pattern)
            if self._context.beam_search is not None and len(pattern.itemset) > 1:
                self._add_main_effects(pattern.itemset)

    def _find_best_step(
        self, candidates: list[ContrastPattern], terms: sp.csr_array, is_rejected: np.ndarray
    ) -> tuple[ContrastPattern, IncrementalLogisticModel] | None:
        """Return the significant candidate with the highest net gain, and the model with it.

        Candidates are fitted in the order of their estimated gain; one whose estimate is under half
        of the threshold is skipped. Returns None if no candidate is significant.

        The estimates ignore the design effect. A candidate that fails only by it is marked in
        `is_rejected`, so that it does not use up the fits of this step or of later ones.
        """
        signs, log_factors = np.array(
            [(pattern.sign, pattern.log_bonferroni_factor) for pattern in candidates]
        ).T
        penalties = log_factors + _DEPLETION_PENALTY * (signs < 0)
        estimates = signs * self._model.estimate_gains(terms)
        plausible = np.flatnonzero((estimates > (log_factors + MIN_NEG_LOG_P) / 2) & ~is_rejected)
        order = plausible[np.argsort((log_factors - estimates)[plausible])]
        shortlist, fit_count = [], 0
        for index in order.tolist():
            self._context.monitor.raise_if_stopped()
            pattern = candidates[index]
            model = self._model.add_term(pattern.term)
            gain = model.penalized_log_likelihood - self._model.penalized_log_likelihood
            if _combine_tests(pattern, gain, model.coefficients[-1]) >= MIN_NEG_LOG_P:
                effective_gain = gain / self._compute_design_effect(self._model, pattern.term)
                if _combine_tests(pattern, effective_gain, model.coefficients[-1]) < MIN_NEG_LOG_P:
                    is_rejected[index] = True
                    continue
                shortlist.append((gain - penalties[index], index, model))
            fit_count += 1
            if len(shortlist) == _SHORTLIST_SIZE or fit_count == _MAX_FITS_PER_STEP:
                break
        if not shortlist:
            return None
        _, index, model = max(shortlist)
        return candidates[index], model

    def _compute_design_effect(self, model: IncrementalLogisticModel, term: Term) -> float:
        """Return the factor by which the gain of adding `term` to `model` is inflated."""
        design, strata = self._context.design, self._context.strata
        if not design.has_design_effect and design.strata is None:
            return 1.0
        residuals, probabilities = model.compute_term_residuals(term), model.row_probabilities
        effect = 1.0
        if design.has_design_effect:
            scores = GroupScores(design, self._is_in_group, probabilities, model.row_weights)
            effect = float(scores.compute_design_effects(residuals[None], np.zeros(1))[0])
        if design.strata is not None:
            # The intercept of a stratum of n rows inflates the gain by n / (n - 1).
            sizes = np.bincount(strata)[strata]
            information = model.row_weights * probabilities * (1 - probabilities) * residuals**2
            if information.any():
                effect *= np.average(sizes / np.maximum(sizes - 1, 1), weights=information)
        return effect

    def _eliminate_backward(self) -> list[ContrastPattern]:
        """Drop the weakest pattern while it is insignificant given the others; return the rest."""
        while True:
            self._context.monitor.raise_if_stopped()
            model, tests = self._model, []
            for index, pattern in enumerate(self._terms):
                if pattern is not None:
                    reduced = model.drop_term(index)
                    gain = model.penalized_log_likelihood - reduced.penalized_log_likelihood
                    gain /= self._compute_design_effect(reduced, pattern.term)
                    neg_log_p = _combine_tests(pattern, gain, model.coefficients[index])
                    tests.append((neg_log_p, index, pattern))
            if not tests or min(tests)[0] >= MIN_NEG_LOG_P:
                return [
                    pattern._replace(adjusted_neg_log_p=neg_log_p)
                    for neg_log_p, _, pattern in tests
                ]
            self._drop_term(min(tests)[1])

    def _rank_patterns(self, patterns: list[ContrastPattern]) -> list[ContrastPattern]:
        """Return `patterns` with their `log_likelihood_gain` set, in descending order of it."""
        null_log_likelihood = self._null_model.penalized_log_likelihood
        scored = []
        for pattern in patterns:
            model = self._null_model.add_term(pattern.term)
            gain = model.penalized_log_likelihood - null_log_likelihood
            scored.append(pattern._replace(log_likelihood_gain=gain))
        return sorted(scored, key=lambda pattern: -pattern.log_likelihood_gain)

    def _add_covariate(self, term: Term) -> None:
        self._model = self._model.add_term(term)
        self._terms.append(None)

    def _drop_term(self, index: int) -> None:
        self._model = self._model.drop_term(index)
        del self._terms[index]


def find_mixed_stratum_rows(strata: np.ndarray, group_codes: np.ndarray) -> np.ndarray:
    """Return, by row, whether its stratum has several groups. Other strata carry no information."""
    reference_codes = np.zeros(strata.max() + 1, group_codes.dtype)
    reference_codes[strata] = group_codes
    return (np.bincount(strata, group_codes != reference_codes[strata]) > 0)[strata]


def _build_term_matrix(terms: Sequence[Term], n_rows: int) -> sp.csr_array:
    """Return the values of `terms` as a matrix of terms by rows."""
    tidsets = [rows for term in terms for rows in (term.row_indices, term.unknown_rows)]
    lengths = list(map(len, tidsets))
    values = np.repeat([value for term in terms for value in (1.0, term.imputed_value)], lengths)
    indptr = np.cumsum([0, *lengths])[::2]
    return sp.csr_array((values, np.concatenate(tidsets), indptr), (len(terms), n_rows))


def _combine_tests(pattern: ContrastPattern, gain: float, coefficient: float) -> float:
    """Return the lower adjusted -log p of the marginal test and the likelihood ratio test.

    It is -inf if the `coefficient` of `pattern` is below the minimum effect or has the wrong sign.
    """
    if pattern.sign * coefficient < MIN_LOG_ODDS_RATIO:
        return -np.inf
    model_neg_log_p = convert_gain_to_neg_log_p(gain) - pattern.log_bonferroni_factor
    return min(pattern.adjusted_neg_log_p, model_neg_log_p)
