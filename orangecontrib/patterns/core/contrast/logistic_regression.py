"""Ridge logistic regression of group membership, to which terms are added one at a time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from ..statistics import compute_log_likelihood_ratio

_RIDGE_PENALTY = 0.02
"""Keeps a coefficient finite under complete separation."""
_MAX_NEWTON_ITERATIONS = 100
_NEWTON_DECREMENT_TOLERANCE = 1e-3
"""Far below the gain in log likelihood that a significant term needs."""
_MAX_NEWTON_STEP = 4
"""The limit on a coefficient's change in one iteration; the Hessian is flat at extreme logits."""
_MAX_VARIANCE_INFLATION = 50
"""Bounds the estimated gain of a term that is nearly collinear with the model's."""


class Term(NamedTuple):
    """A predictor that is 1 in `row_indices`, `imputed_value` in `unknown_rows`, and else 0."""

    row_indices: np.ndarray
    unknown_rows: np.ndarray = np.empty(0, int)
    imputed_value: float = 0.0
    """The mean of the known rows, so that the term is uncorrelated with being unknown."""


@dataclass(frozen=True, eq=False)
class IncrementalLogisticModel:
    """An immutable fitted model with one coefficient for each stratum and each added term.

    Rows that agree in every term are one covariate pattern, so the time of a fit does not depend
    on the number of rows.
    """

    is_in_group: np.ndarray
    """By row: the response, 0.0 or 1.0."""
    row_weights: np.ndarray
    """By row: its sampling weight; 0 excludes it."""
    covariate_pattern_indices: np.ndarray
    """By row."""
    stratum_design: sp.csr_array
    """The design matrix of covariate patterns by strata."""
    term_design: np.ndarray
    """The design matrix of covariate patterns by added terms."""
    row_counts: np.ndarray
    """By covariate pattern."""
    total_weights: np.ndarray
    """By covariate pattern: the weight of its rows."""
    positive_weights: np.ndarray
    """By covariate pattern: the weight of its rows that are in the group."""
    coefficients: np.ndarray
    """Those of the strata, then those of the added terms."""

    @classmethod
    def from_strata(
        cls, is_in_group: np.ndarray, strata: np.ndarray, row_weights: np.ndarray | None = None
    ) -> Self:
        """Fit the model that has only an intercept for each of the rows' `strata`."""
        row_weights = np.ones(len(strata)) if row_weights is None else row_weights
        row_counts = np.bincount(strata)
        n_strata = len(row_counts)
        return cls(
            is_in_group,
            row_weights,
            covariate_pattern_indices=strata,
            stratum_design=sp.eye_array(n_strata, format="csr"),
            term_design=np.empty((n_strata, 0)),
            row_counts=row_counts,
            total_weights=np.bincount(strata, row_weights),
            positive_weights=np.bincount(strata, row_weights * is_in_group),
            coefficients=np.zeros(n_strata),
        )._fit_coefficients()

    @property
    def stratum_count(self) -> int:
        return self.stratum_design.shape[1]

    def add_term(self, term: Term) -> Self:
        """Return the refitted model with `term` as its last term."""
        n_patterns = len(self.row_counts)
        # Covariate pattern i splits into i, without the term, i + n_patterns, with it, and
        # i + 2 * n_patterns, where it is unknown.
        pattern_indices = self.covariate_pattern_indices.copy()
        pattern_indices[term.row_indices] += n_patterns
        pattern_indices[term.unknown_rows] += 2 * n_patterns
        moved_rows = np.concatenate([term.row_indices, term.unknown_rows])
        moved_patterns, moved_weights = pattern_indices[moved_rows], self.row_weights[moved_rows]

        def split_sums(sums: np.ndarray, moved_values: np.ndarray | None) -> np.ndarray:
            parts = np.bincount(moved_patterns, moved_values, 3 * n_patterns).reshape(3, -1)
            return np.concatenate([sums - parts[1] - parts[2], parts[1], parts[2]])

        row_counts = split_sums(self.row_counts, None)
        total_weights = split_sums(self.total_weights, moved_weights)
        positive_weights = split_sums(
            self.positive_weights, moved_weights * self.is_in_group[moved_rows]
        )
        nonempty = np.flatnonzero(row_counts)
        levels, parents = np.divmod(nonempty, n_patterns)
        values = np.array([0, 1, term.imputed_value])[levels]
        return replace(
            self,
            covariate_pattern_indices=(np.cumsum(row_counts > 0) - 1)[pattern_indices],
            stratum_design=self.stratum_design[parents],
            term_design=np.column_stack([self.term_design[parents], values]),
            row_counts=row_counts[nonempty],
            total_weights=total_weights[nonempty],
            positive_weights=positive_weights[nonempty],
            coefficients=np.append(self.coefficients, 0),
        )._fit_coefficients()

    def drop_term(self, coefficient_index: int) -> Self:
        """Return the refitted model without the added term at `coefficient_index`."""
        term_index = coefficient_index - self.stratum_count
        return replace(
            self,
            term_design=np.delete(self.term_design, term_index, 1),
            coefficients=np.delete(self.coefficients, coefficient_index),
        )._fit_coefficients()

    @cached_property
    def probabilities(self) -> np.ndarray:
        """By covariate pattern: the fitted probability of being in the group."""
        return expit(self._logits)

    @property
    def row_probabilities(self) -> np.ndarray:
        return self.probabilities[self.covariate_pattern_indices]

    @cached_property
    def penalized_log_likelihood(self) -> float:
        log_normalizers = np.logaddexp(0, self._logits)
        log_likelihood = self.positive_weights @ self._logits - self.total_weights @ log_normalizers
        return float(log_likelihood - _RIDGE_PENALTY * self.coefficients @ self.coefficients / 2)

    def estimate_gains(self, terms: sp.csr_array) -> np.ndarray:
        """Estimate the gain in log likelihood of each candidate term, signed as its coefficient.

        `terms` is candidates by rows. The estimate is the log-likelihood ratio in the term's
        rows, times the variance inflation from its correlation with the model's terms.
        """

        def index_by_pattern(values: np.ndarray) -> sp.csr_array:
            indices = self.covariate_pattern_indices[terms.indices]
            shape = terms.shape[0], len(self.row_counts)
            return sp.csr_array((values, indices, terms.indptr), shape)

        weighted_values = terms.data * self.row_weights[terms.indices]
        pattern_weights = index_by_pattern(weighted_values)
        supports = np.maximum(terms @ self.row_weights, 1e-9)
        observed = np.minimum(terms @ (self.row_weights * self.is_in_group), supports)
        expected = pattern_weights @ self.probabilities
        variances = self.probabilities * (1 - self.probabilities)
        diagonal, cross_block, schur_complement = self._hessian_blocks
        stratum_covariances = pattern_weights @ (sp.diags_array(variances) @ self.stratum_design)
        covariances = pattern_weights @ (variances[:, None] * self.term_design)
        covariances -= stratum_covariances @ (cross_block / diagonal[:, None])
        explained = (stratum_covariances * stratum_covariances) @ (1 / diagonal)
        explained += (covariances * np.linalg.solve(schur_complement, covariances.T).T).sum(1)
        total_variances = index_by_pattern(weighted_values * terms.data) @ variances
        residual_variances = np.maximum(total_variances - explained, 1e-9)
        inflation = expected * (1 - expected / supports) / residual_variances
        gains = compute_log_likelihood_ratio(observed, expected, supports)
        return np.sign(observed - expected) * gains * np.minimum(inflation, _MAX_VARIANCE_INFLATION)

    def compute_term_residuals(self, term: Term) -> np.ndarray:
        """Return, by row, the part of `term` that the strata and the model's terms do not fit."""
        values = np.zeros(len(self.is_in_group))
        values[term.row_indices], values[term.unknown_rows] = 1, term.imputed_value
        sums = np.bincount(self.covariate_pattern_indices, values * self.row_weights)
        variances = self.probabilities * (1 - self.probabilities)
        coefficients = self._solve_hessian(self._multiply_transposed_design(sums * variances))
        return values - self._multiply_design(coefficients)[self.covariate_pattern_indices]

    def _multiply_design(self, coefficients: np.ndarray) -> np.ndarray:
        intercepts, slopes = np.split(coefficients, [self.stratum_count])
        return intercepts[self.stratum_design.indices] + self.term_design @ slopes

    def _multiply_transposed_design(self, values: np.ndarray) -> np.ndarray:
        stratum_sums = np.bincount(self.stratum_design.indices, values)
        return np.append(stratum_sums, values @ self.term_design)

    @cached_property
    def _logits(self) -> np.ndarray:
        offset = logit(self.positive_weights.sum() / self.total_weights.sum())
        return offset + self._multiply_design(self.coefficients)

    @cached_property
    def _hessian_blocks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Hessian of the negated penalized log likelihood, in time linear in the strata.

        The parts are the diagonal block of the strata, the block of strata by terms, and the Schur
        complement of the first.
        """
        variances = self.total_weights * self.probabilities * (1 - self.probabilities)
        weighted_terms = self.term_design * variances[:, None]
        diagonal = np.bincount(self.stratum_design.indices, variances) + _RIDGE_PENALTY
        cross_block = self.stratum_design.T @ weighted_terms
        term_block = self.term_design.T @ weighted_terms
        term_block += _RIDGE_PENALTY * np.eye(len(term_block))
        return diagonal, cross_block, term_block - cross_block.T @ (cross_block / diagonal[:, None])

    def _solve_hessian(self, vector: np.ndarray) -> np.ndarray:
        diagonal, cross_block, schur_complement = self._hessian_blocks
        stratum_part, term_part = np.split(vector, [self.stratum_count])
        term_part = term_part - (stratum_part / diagonal) @ cross_block
        slopes = np.linalg.solve(schur_complement, term_part)
        return np.append((stratum_part - cross_block @ slopes) / diagonal, slopes)

    def _fit_coefficients(self) -> Self:
        """Return the model at its optimum, found by Newton's method with step halving."""
        model = self
        for _ in range(_MAX_NEWTON_ITERATIONS):
            residuals = model.positive_weights - model.total_weights * model.probabilities
            gradient = model._multiply_transposed_design(residuals)
            gradient -= _RIDGE_PENALTY * model.coefficients
            step = model._solve_hessian(gradient)
            if step @ gradient < _NEWTON_DECREMENT_TOLERANCE:
                break
            step /= max(1, np.abs(step).max() / _MAX_NEWTON_STEP)
            trial = replace(model, coefficients=model.coefficients + step)
            while trial.penalized_log_likelihood < model.penalized_log_likelihood:
                step /= 2
                trial = replace(model, coefficients=model.coefficients + step)
            model = trial
        return model
