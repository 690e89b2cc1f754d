"""Incremental fitting of a `RowMarginModel`.

A candidate fit optimizes one group with all other parameters fixed, which gives a lower bound on
its gain. The whole model is refitted only for the accepted candidate.
"""

from collections.abc import Sequence
from math import log
from typing import Any, NamedTuple

import numpy as np

from ...jit.decorators import int64, jitable, kernel
from ...matching import Itemset
from ..coroutines import Coroutine
from ..model.base import ItemsetGroup
from ..model.row_margin import RowMarginModel
from ..model.symmetric_polynomials import MAX_ABS_LOGIT, log_correlate
from .incremental import CandidateFit, IncrementalModel
from .lbfgs import JointFit, bin_row_lengths

CALIBRATION_ITERATIONS = 8
"""Newton steps that match each bin's mean length. The mixture need only be approximate."""

MIN_LENGTH_VARIANCE = 1e-9
"""Added to each length variance, which is used as a divisor."""

MIN_ODDS_FACTOR = 1e-3
"""The lower bound on the factor for the remaining row length, so that no estimate is 0."""

MIN_PROBABILITY = 1e-300
"""Added to a sum of probabilities, so that its log and its reciprocal are finite."""


class RowLengthMixture(NamedTuple):
    """An approximation of the initial model, with one mixture component per bin of row lengths.

    A component has independent items, whose expected count is the mean length of its bin.
    """

    mean_lengths: np.ndarray
    row_fractions: np.ndarray
    item_probabilities: np.ndarray
    """Items by bins."""
    length_variances: np.ndarray
    """For each bin, the variance of the row length if the items are sampled independently."""

    @classmethod
    def from_model(cls, model: RowMarginModel) -> "RowLengthMixture":
        """Approximate `model`, which must have no groups."""
        mean_lengths, row_fractions = bin_row_lengths(model.length_distribution)
        clipped_logits = np.clip(model.logits, -MAX_ABS_LOGIT, MAX_ABS_LOGIT)
        distinct_logits, inverse = np.unique(clipped_logits, return_inverse=True)
        multiplicities = np.bincount(inverse, np.isfinite(model.logits))
        weights = np.exp(distinct_logits)[:, None]
        ratios = model.partition_function.ungrouped_polynomial.coefficient_ratios
        scales = ratios[mean_lengths.astype(int) - 1]
        for _ in range(CALIBRATION_ITERATIONS):
            probabilities = weights / (weights + scales)
            variances = multiplicities @ (probabilities * (1 - probabilities)) + MIN_LENGTH_VARIANCE
            length_errors = multiplicities @ probabilities - mean_lengths
            scales = scales * np.exp(np.clip(length_errors / variances, -1, 1))
        return cls(mean_lengths, row_fractions, probabilities[inverse], variances)


class IncrementalRowMarginModel(IncrementalModel):
    """An `IncrementalModel` whose groups are coupled through the distribution of row lengths."""

    is_coupled = True
    model: RowMarginModel

    def __init__(self, model: RowMarginModel, entropy: float, item_frequencies: np.ndarray) -> None:
        super().__init__(model, entropy, item_frequencies, fit_items=True)
        self.item_log_probabilities = np.log(item_frequencies)
        self._mixture = RowLengthMixture.from_model(model)
        self._message_by_itemset: dict[Itemset, np.ndarray] = {}
        """For each prepared candidate, the result of `marginalize_ungrouped_items`."""

    def is_up_to_date(self, candidate_fit: CandidateFit) -> bool:
        is_prepared = candidate_fit.itemsets[-1] in self._message_by_itemset
        return is_prepared and super().is_up_to_date(candidate_fit)

    def prepare_candidates(self, itemsets: Sequence[Itemset]) -> None:
        if itemsets:
            self.record_estimation_cost(itemsets)
            messages = self.model.marginalize_ungrouped_items(itemsets, are_present=False)
            self._message_by_itemset.update(zip(itemsets, messages, strict=True))

    def record_estimation_cost(self, itemsets: Sequence[Itemset]) -> None:
        message_size = len(self.model.partition_function.prefix_products[-1])
        message_entry_count = sum(message_size + len(itemset) for itemset in itemsets)
        # Empirical cost for each row length: 1/8 operation per item, and 3/2 per message entry.
        self.operation_count += len(self.model.length_distribution) * (
            len(self.model.logits) // 8 + 3 * message_entry_count // 2
        )

    def estimate_coupling_offsets(
        self, indptr: np.ndarray, items: np.ndarray, itemset_indices: np.ndarray
    ) -> Any:
        generation_marks = np.full(len(self.model.groups), -1)
        scratch = np.empty((2, len(self._mixture.mean_lengths)))
        offsets = np.empty(len(itemset_indices))
        _compute_coupling_offsets(
            self._mixture,
            self.model.group_by_item,
            indptr,
            items,
            itemset_indices,
            generation_marks,
            scratch,
            offsets,
        )
        return offsets

    def _prepare_merged_group(
        self,
        itemset: Itemset,
        new_items: np.ndarray,
        merged_groups: Sequence[ItemsetGroup],
        logits: np.ndarray,
    ) -> tuple[float, np.ndarray]:
        """Return the current entropy of `merged_groups` and `new_items`, and terminal log weights.

        Those weights normalize the merged group, so its entropy is its mean negative log weight.
        """
        message = self._message_by_itemset[itemset]
        entropy = -float(logits[new_items] @ self._item_frequencies[new_items])
        polynomials = self.model.partition_function.group_polynomials
        for group, polynomial in zip(self.model.groups, polynomials, strict=True):
            if group in merged_groups:
                entropy -= group.logits @ self._item_frequencies[group.items]
                entropy -= group.weights @ self._itemset_frequencies[group]
            else:
                message = log_correlate(message, polynomial, len(message) - len(polynomial) + 1)
        return entropy, message

    def accept_candidate(self, candidate_fit: CandidateFit) -> Coroutine[Any]:
        """Add the itemset of `candidate_fit`, and refit all parameters.

        Returns the new model, or None if the fit did not converge.
        """
        new_group = self._create_group(candidate_fit)
        logits = self.model.logits.copy()
        logits[new_group.items] = new_group.logits
        other_groups = [
            group for group in self.model.groups if group not in candidate_fit.merged_groups
        ]
        itemset_frequencies = [
            *(self._itemset_frequencies[group] for group in other_groups),
            candidate_fit.fit.target_frequencies[len(new_group.items) :],
        ]
        initial_model = RowMarginModel(
            logits, (*other_groups, new_group), length_distribution=self.model.length_distribution
        )
        fit = JointFit(initial_model, self._item_frequencies, itemset_frequencies)
        has_converged = yield from fit.run()
        # Empirical cost of an evaluation: 2/3 operation per row length and item.
        self.operation_count += (
            fit.n_evaluations * len(initial_model.length_distribution) * len(logits) * 2 // 3
        )
        if not has_converged:
            return None

        previous_model = self.model
        self.model = fit.build_model()
        self.entropy = fit.entropy / log(2)
        for group in previous_model.groups:
            group.clear_cache()
        if previous_model.groups:  # the model without groups is the data set's shared null model
            vars(previous_model).pop("partition_function", None)
        self._itemset_frequencies = {}
        self._message_by_itemset = {}
        for group, frequencies in zip(self.model.groups, itemset_frequencies, strict=True):
            self._register_group(group, frequencies)
        return self.model


@jitable
def _approximate_log_probability(
    mixture: RowLengthMixture,
    itemset: np.ndarray,
    group_by_item: np.ndarray,
    group: int,
    scratch: np.ndarray,
) -> float:
    """Return the log probability, under `mixture`, of the items of `itemset` that are in `group`.

    A `group` of -1 selects all items. Each item present lowers the odds of the next, since the
    length of the row is fixed.
    """
    posteriors, excess_lengths, log_probability, item_count = scratch[0], scratch[1], 0.0, 0
    for bin_index in range(len(posteriors)):
        posteriors[bin_index], excess_lengths[bin_index] = mixture.row_fractions[bin_index], 0.0
    for item in itemset:
        if group >= 0 and group_by_item[item] != group:
            continue
        probabilities, total = mixture.item_probabilities[item], MIN_PROBABILITY
        for bin_index in range(len(posteriors)):
            odds_factor = (
                1 - excess_lengths[bin_index] / mixture.length_variances[bin_index]
                if item_count < mixture.mean_lengths[bin_index]
                else 0.0
            )
            weight = probabilities[bin_index] * max(odds_factor, MIN_ODDS_FACTOR)
            posteriors[bin_index] *= weight / (weight + 1 - probabilities[bin_index])
            excess_lengths[bin_index] += 1 - probabilities[bin_index]
            total += posteriors[bin_index]
        for bin_index in range(len(posteriors)):
            posteriors[bin_index] *= 1 / total
        log_probability, item_count = log_probability + log(total), item_count + 1
    return log_probability


@kernel
def _compute_coupling_offsets(
    mixture: RowLengthMixture,
    group_by_item: np.ndarray,
    indptr: np.ndarray,
    items: np.ndarray,
    itemset_indices: np.ndarray,
    generation_marks: np.ndarray,
    scratch: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Write log(p(itemset) / product of p(subset)) under `mixture` to `offsets`.

    The itemsets are the rows `itemset_indices` of `indptr` and `items`. The subsets are each
    ungrouped item, and the intersection with each group. `generation_marks` has a -1 per group.
    """
    all_groups = int64(-1)
    for position, index in enumerate(itemset_indices):
        itemset = items[indptr[index] : indptr[index + 1]]
        offset = _approximate_log_probability(mixture, itemset, group_by_item, all_groups, scratch)
        for item_position, item in enumerate(itemset):
            group = group_by_item[item]
            if group < 0:
                singleton = itemset[item_position : item_position + 1]
                offset -= _approximate_log_probability(
                    mixture, singleton, group_by_item, all_groups, scratch
                )
            elif generation_marks[group] != position:
                generation_marks[group] = position
                offset -= _approximate_log_probability(
                    mixture, itemset, group_by_item, group, scratch
                )
        offsets[position] = offset
