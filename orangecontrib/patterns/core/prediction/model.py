"""The fitted item predictor: rule features, their weights and the calibration curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ...utils.pickle_registry import Storable
from .calibration import IDENTITY_CURVE, calibrate_probabilities
from .rule_features import compute_length_bins
from .scoring import (
    NO_COLUMN,
    NO_ITEM,
    NO_RULE,
    PredictorParameters,
    PredictorRowBatch,
    PredictorWorkspace,
    RuleFeatureIndex,
    find_top_items,
    score_queried_items,
)

_NORMALIZED_TOP_ITEM_COUNT = 10
"""Calibration can raise the sum of next-item probabilities above 1. It is capped over this many."""


class ItemPredictions(NamedTuple):
    """The predictions for (row, item) queries. Each array has one element per query."""

    probabilities: np.ndarray
    supporting_rules: np.ndarray
    """The active rule with the highest positive strength for the item, or `NO_RULE`."""
    opposing_rules: np.ndarray
    """The active rule with the lowest negative strength for the item, or `NO_RULE`."""
    most_probable_values: np.ndarray
    """If the item is a value of a column, the most probable value of that column."""


@dataclass(frozen=True, eq=False)
class ItemPredictor(Storable):
    """A fitted multinomial logit model over rule features.

    It stores no training rows. Each `matrix` parameter has shape (rows, items).
    """

    rule_index_arrays: tuple[np.ndarray, ...]
    """The fields of a `RuleFeatureIndex`, as a plain tuple so that pickles omit the class name."""
    parameters: tuple[np.ndarray, ...]
    """The fields of a `PredictorParameters`, on the scale that the kernels take."""
    rule_confidences: np.ndarray
    rule_strengths: np.ndarray
    next_item_calibration: tuple[float, ...] = IDENTITY_CURVE
    """The calibration curve for the probability that a basket item is the next item."""
    column_value_calibration: tuple[float, ...] = IDENTITY_CURVE
    """The calibration curve for the probability of a column's value."""

    @property
    def rule_index(self) -> RuleFeatureIndex:
        return RuleFeatureIndex(*self.rule_index_arrays)

    @cached_property
    def _basket_items(self) -> np.ndarray:
        """The items that belong to no column, by descending intercept."""
        items = np.flatnonzero(self.rule_index.item_to_column == NO_COLUMN)
        intercepts = PredictorParameters(*self.parameters).intercepts
        return items[np.argsort(-intercepts[items], kind="stable")]

    def get_antecedent(self, rule: int) -> list[int]:
        """Return the antecedent items of the rule with index `rule`."""
        rule_index = self.rule_index
        antecedent = np.searchsorted(rule_index.rule_indptr, rule, side="right") - 1
        start, end = rule_index.antecedent_indptr[antecedent : antecedent + 2]
        return rule_index.antecedent_indices[start:end].tolist()

    def predict_top_items(
        self, matrix: sp.csr_array, top_count: int, is_candidate: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `top_count` most probable absent items of each row of `matrix`.

        `is_candidate` is a mask over the items, and must include all basket items.

        Returns:
            The items, padded with `NO_ITEM`, and their calibrated probabilities in descending
            order. Both have shape (rows, `top_count`).
        """
        parameters = PredictorParameters(*self.parameters)
        shape = matrix.shape[0], max(top_count, _NORMALIZED_TOP_ITEM_COUNT)
        items = np.full(shape, NO_ITEM)
        probabilities = np.zeros(shape)
        find_top_items(
            self.rule_index,
            parameters,
            parameters.intercepts[self._basket_items].sum(),
            to_row_batch(matrix, len(parameters.rule_sum_scales)),
            self._basket_items,
            is_candidate,
            allocate_workspace(self.rule_index),
            items,
            probabilities,
        )
        is_basket_item = self.rule_index.item_to_column[items] == NO_COLUMN
        for mask, curve in (
            (is_basket_item, self.next_item_calibration),
            (~is_basket_item, self.column_value_calibration),
        ):
            probabilities[mask] = calibrate_probabilities(probabilities[mask], curve)
        basket_probabilities = (probabilities * is_basket_item)[:, :_NORMALIZED_TOP_ITEM_COUNT]
        row_sums = basket_probabilities.sum(axis=1, keepdims=True)
        probabilities /= np.where(is_basket_item, np.maximum(row_sums, 1), 1)
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :top_count]
        return np.take_along_axis(items, order, 1), np.take_along_axis(probabilities, order, 1)

    def predict_items(
        self, matrix: sp.csr_array, rows: np.ndarray, items: np.ndarray
    ) -> ItemPredictions:
        """Predict whether row `rows[i]` of `matrix` contains `items[i]`, given its other items.

        `rows` must be in ascending order.
        """
        parameters = PredictorParameters(*self.parameters)
        batch = to_row_batch(matrix, len(parameters.rule_sum_scales))
        query_indptr = np.searchsorted(rows, np.arange(matrix.shape[0] + 1)).astype(np.int64)
        queries = PredictorRowBatch(query_indptr, items.astype(np.int32), batch.length_bins)
        query_by_item = np.full(matrix.shape[1], -1)
        probabilities = np.empty(len(items))
        strongest_rules = np.full((len(items), 2), NO_RULE)
        most_probable_values = np.empty(len(items), np.int64)
        score_queried_items(
            self.rule_index,
            parameters,
            self.rule_strengths,
            batch,
            queries,
            allocate_workspace(self.rule_index),
            query_by_item,
            probabilities,
            strongest_rules,
            most_probable_values,
        )
        is_column_value = self.rule_index.item_to_column[items] != NO_COLUMN
        probabilities[is_column_value] = calibrate_probabilities(
            probabilities[is_column_value], self.column_value_calibration
        )
        return ItemPredictions(
            probabilities, strongest_rules[:, 0], strongest_rules[:, 1], most_probable_values
        )


def to_row_batch(matrix: sp.csr_array, length_bin_count: int) -> PredictorRowBatch:
    """Convert `matrix` to kernel input, with each length bin clipped to `length_bin_count` - 1."""
    length_bins = np.minimum(compute_length_bins(np.diff(matrix.indptr)), length_bin_count - 1)
    return PredictorRowBatch(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), length_bins
    )


def allocate_workspace(rule_index: RuleFeatureIndex) -> PredictorWorkspace:
    """Return a cleared workspace for the items and antecedents of `rule_index`."""
    n_items = len(rule_index.item_to_column)
    return PredictorWorkspace(
        is_in_row=np.zeros(n_items, np.int8),
        is_touched=np.zeros(n_items, np.int8),
        weight_sums=np.zeros(n_items),
        max_lifts=np.zeros(n_items),
        odds=np.zeros(n_items),
        touched_items=np.empty(n_items + 1, np.int32),
        active_antecedents=np.empty(len(rule_index.rule_indptr), np.int64),
    )
