"""Sampling of rows that have one value in each categorical column, from a model of baskets.

Such a model treats a column's values as ordinary items, so some of its rows are invalid. Rejecting
them alone would favor the frequent values: a class of 10% would get about 1%. The proposal model is
therefore refitted by Monte Carlo maximum likelihood, until its valid rows have the frequencies of
the original model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import logsumexp, softmax

from ..core.matching import Itemset, find_occurrences
from ..core.maxent.coroutines import run_to_completion
from ..core.maxent.model.base import MaxEntModel
from ..core.maxent.model.row_margin import RowMarginModel
from ..core.maxent.model.sampling import sample_rows
from ..core.monitor import Monitor
from ..data.dataset import Vocabulary
from ..exceptions import DataError
from ..preprocessing.adapters import create_incidence_matrix

_MIN_BATCH_ROW_COUNT = 1000
"""Keeps the number of batches low if few rows are requested and many are rejected."""
_MAX_BATCH_ROW_COUNT = 50_000
"""Bounds a batch's memory, and the time between checks for cancellation."""
_INITIAL_DRAW_BUDGET = 10_000
"""Rejection sampling may draw this many rows without accepting one, so that it terminates."""
_DRAW_BUDGET_PER_ACCEPTED_ROW = 200
"""Each accepted row extends the budget by this much, which sets the minimum acceptance rate."""
_PILOT_ROW_COUNTS = (2000, 2000, 5000, 10_000, 50_000)
"""The valid rows of each refit iteration. The last count determines the remaining error."""
_MIN_EXPECTED_PILOT_SUPPORT = 20
"""A rarer basket item keeps its logit, because an update would mostly be sampling noise."""
_STEP_PRECISION = 2.0
"""The Gaussian prior on an update, which damps it for a feature that few pilot rows have."""
_MAX_STEP = 1.5
"""The trust region of an update, within which the pilot rows represent the updated model."""
_REFIT_PROGRESS_FRACTION = 0.5


@dataclass(frozen=True)
class RejectionSampler:
    """Samples rows with at most one value per column, and one if every mined row has one."""

    model: MaxEntModel
    vocabulary: Vocabulary
    column_membership: sp.csr_array
    """A 0/1 matrix of ranks by categorical columns."""

    def sample_matrix(
        self, n_rows: int, rng: np.random.Generator, monitor: Monitor
    ) -> sp.csr_array:
        """Return `n_rows` valid rows with the item, pattern and length frequencies of `model`."""
        proposal = self.model
        if self.column_membership.nnz and proposal.exclusive_groups is None:
            proposal = self._create_initial_proposal()
            refit_monitor = monitor.create_subrange(0, _REFIT_PROGRESS_FRACTION)
            progress = np.cumsum((0, *_PILOT_ROW_COUNTS)) / sum(_PILOT_ROW_COUNTS)
            for index, row_count in enumerate(_PILOT_ROW_COUNTS):
                pilot_monitor = refit_monitor.create_subrange(*progress[index : index + 2])
                pilot_rows = self._sample_valid_rows(proposal, row_count, rng, pilot_monitor)
                proposal = self._refit_proposal(proposal, pilot_rows, monitor)
            monitor = monitor.create_subrange(_REFIT_PROGRESS_FRACTION, 1)
        return self._sample_valid_rows(proposal, n_rows, rng, monitor)

    def _create_initial_proposal(self) -> MaxEntModel:
        """Return `model` with the column logits that would be exact for independent items.

        Among valid rows, a value's frequency p is proportional to its odds, p / (1 - p).
        """
        logits = self.model.logits.copy()
        columns = self.column_membership.tocsc()
        for items in np.split(columns.indices, columns.indptr[1:-1]):
            log_complements = np.log1p(-self.vocabulary.supports[items] / self.vocabulary.n_rows)
            # A common offset changes only the acceptance rate; this one is optimal for two values.
            logits[items] += log_complements - log_complements.min() / 2
        return _replace_parameters(self.model, logits, [0.0] * len(self.model.groups))

    def _sample_valid_rows(
        self, proposal: MaxEntModel, n_rows: int, rng: np.random.Generator, monitor: Monitor
    ) -> sp.csr_array:
        """Return the first `n_rows` valid rows that are sampled from `proposal`."""
        vocabulary = self.vocabulary
        is_complete_column = vocabulary.supports @ self.column_membership == vocabulary.n_rows
        batch_size = min(max(n_rows, _MIN_BATCH_ROW_COUNT), _MAX_BATCH_ROW_COUNT)
        batches = []
        drawn_count = accepted_count = 0
        while accepted_count < n_rows:
            monitor.raise_if_stopped()
            monitor.report_progress(accepted_count / n_rows)
            if drawn_count > _INITIAL_DRAW_BUDGET + _DRAW_BUDGET_PER_ACCEPTED_ROW * accepted_count:
                raise DataError(
                    "Hardly any row of this model has one value in each of the data's columns. "
                    "Mine the baskets without those columns."
                )
            rows = sample_rows(proposal, batch_size, rng)
            drawn_count += rows.shape[0]
            value_counts = (rows @ self.column_membership).toarray()
            is_valid = ((value_counts <= 1) & (value_counts >= is_complete_column)).all(axis=1)
            batches.append(rows[np.flatnonzero(is_valid)])
            accepted_count += batches[-1].shape[0]
        return sp.vstack(batches, "csr")[:n_rows]

    def _refit_proposal(
        self, proposal: MaxEntModel, pilot_rows: sp.csr_array, monitor: Monitor
    ) -> MaxEntModel:
        """Return `proposal` with parameters that correct the frequencies in its `pilot_rows`."""
        model, row_count = self.model, pilot_rows.shape[0]
        item_frequencies = self.vocabulary.supports / self.vocabulary.n_rows
        is_column_value = self.column_membership.sum(axis=1) > 0
        is_frequent = row_count * item_frequencies >= _MIN_EXPECTED_PILOT_SUPPORT
        items = np.flatnonzero(np.isfinite(model.logits) & (is_column_value | is_frequent))
        itemsets: list[Itemset] = [(item,) for item in items.tolist()]
        itemsets += [itemset for group in model.groups for itemset in group.itemsets]
        features = find_occurrences(pilot_rows, itemsets)
        targets = np.exp(run_to_completion(model.estimate_log_frequencies(itemsets)))
        # A model without item constraints has frequencies that do not sum to 1 within a column.
        value_indices = np.flatnonzero(is_column_value[items])
        targets[value_indices] = item_frequencies[items[value_indices]]
        if isinstance(model, RowMarginModel):
            lengths = pilot_rows @ np.isfinite(model.logits).astype(int)
            shape = row_count, len(model.length_distribution)
            length_features = create_incidence_matrix(np.arange(row_count), lengths, shape)
            features = sp.hstack([features, length_features], "csr")
            targets = np.concatenate([targets, model.length_distribution])

        steps = _fit_exponential_tilt(features.astype(float), targets, monitor)
        offsets = np.cumsum([len(items), *(len(group.itemsets) for group in model.groups)])
        item_steps, *steps_by_group, length_steps = np.split(steps, offsets)
        logits = proposal.logits.copy()
        logits[items] += item_steps
        refitted = _replace_parameters(proposal, logits, steps_by_group)
        if not (isinstance(proposal, RowMarginModel) and isinstance(refitted, RowMarginModel)):
            return refitted
        # Rows are normalized within each length, so the change of the normalizer is added back.
        is_observed = proposal.length_distribution > 0
        log_fractions = (
            proposal.partition_function.length_log_weights
            + refitted.partition_function.log_normalisers
            + length_steps
        )
        return replace(
            refitted, length_distribution=softmax(np.where(is_observed, log_fractions, -np.inf))
        )


def _replace_parameters(
    model: MaxEntModel, logits: np.ndarray, steps_by_group: Sequence[np.ndarray | float]
) -> MaxEntModel:
    """Return `model` with `logits`, and with `steps_by_group` added to its itemsets' weights."""
    groups = tuple(
        replace(group, logits=logits[group.items], weights=group.weights + steps)
        for group, steps in zip(model.groups, steps_by_group, strict=True)
    )
    return replace(model, logits=logits, groups=groups)


def _fit_exponential_tilt(
    features: sp.csr_array, targets: np.ndarray, monitor: Monitor
) -> np.ndarray:
    """Return `steps` such that rows weighted by exp(`features @ steps`) have the means `targets`.

    `features` is a 0/1 matrix of rows by features. A Gaussian prior shrinks the result towards 0.
    """
    row_count = features.shape[0]
    scales = 1 / np.sqrt(row_count * targets + _STEP_PRECISION)  # a diagonal preconditioner

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        monitor.raise_if_stopped()
        steps = scales * parameters
        log_weights = features @ steps
        loss = row_count * (logsumexp(log_weights) - steps @ targets)
        gradient = row_count * (softmax(log_weights) @ features - targets)
        prior_gradient = _STEP_PRECISION * steps
        return loss + prior_gradient @ steps / 2, scales * (gradient + prior_gradient)

    initial_parameters = np.zeros(len(targets))
    return (
        scales
        * minimize(
            compute_loss_and_gradient,
            initial_parameters,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(-_MAX_STEP / scales, _MAX_STEP / scales),
        ).x
    )
