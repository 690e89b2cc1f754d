"""The item predictor's kernels, compared with a dense reference implementation."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.core.prediction.model import (
    ItemPredictor,
    allocate_workspace,
    to_row_batch,
)
from orangecontrib.patterns.core.prediction.rule_features import select_rule_features
from orangecontrib.patterns.core.prediction.scoring import (
    NO_COLUMN,
    NO_ITEM,
    PredictorParameters,
    accumulate_gradient,
)

from ...conftest import EXAMPLE_FACTOR
from ...prediction.support import generate_mixed_rows

LENGTH_BIN_COUNT = 8


def compute_reference_odds(predictor, parameters, is_in_row):
    """Return the odds of each item for the row mask `is_in_row`, and the row's length bin."""
    rule_index = predictor.rule_index
    weight_sums, max_lifts = np.zeros(len(is_in_row)), np.zeros(len(is_in_row))
    for rule, consequent in enumerate(rule_index.consequents):
        if is_in_row[predictor.get_antecedent(rule)].all():
            weight_sums[consequent] += parameters.rule_weights[rule]
            max_lifts[consequent] = max(max_lifts[consequent], rule_index.log_odds_lifts[rule])
    length_bin = int(2 * np.log2(1 + is_in_row.sum()))
    scores = (
        parameters.rule_sum_scales[length_bin] * weight_sums
        + parameters.max_lift_weights[length_bin] * max_lifts
    )
    return parameters.intercepts * np.exp(scores), length_bin


@settings(max_examples=4 * EXAMPLE_FACTOR)
@given(st.integers(0, 1000))
def test_predictions_and_gradient_match_reference(seed):
    rng = np.random.default_rng(seed)
    matrix, column_by_item = generate_mixed_rows(rng)
    is_basket_item = column_by_item == NO_COLUMN
    rule_index, confidences, strengths = select_rule_features(
        sp.csr_array(matrix), column_by_item, [(0, 1, 7)], Monitor()
    )
    field_lengths = [len(confidences), len(column_by_item)] + [LENGTH_BIN_COUNT] * 3
    log_vector = rng.normal(0, 0.5, sum(field_lengths))
    split_indices = np.cumsum(field_lengths)[:-1]

    def unpack_parameters(log_vector):
        rule_weights, *log_fields = np.split(log_vector, split_indices)
        return PredictorParameters(rule_weights, *map(np.exp, log_fields))

    parameters = unpack_parameters(log_vector)
    predictor = ItemPredictor(tuple(rule_index), tuple(parameters), confidences, strengths)
    for rule, consequent in enumerate(rule_index.consequents):
        has_antecedent = matrix[:, predictor.get_antecedent(rule)].all(axis=1)
        assert confidences[rule] == pytest.approx(matrix[has_antecedent, consequent].mean())

    # Mask basket item 0, and item 6, which is a value of the first column.
    complete_rows = matrix[:6]
    target_items = np.where(complete_rows[:, 0], 0, NO_ITEM)
    masked_rows = complete_rows & ~np.isin(np.arange(11), (0, 6))
    top_items, top_probabilities = predictor.predict_top_items(
        sp.csr_array(masked_rows), 2, is_basket_item
    )
    predictions = predictor.predict_items(
        sp.csr_array(masked_rows), np.repeat(np.arange(6), 2), np.tile([0, 6], 6)
    )
    for row, is_in_row in enumerate(masked_rows):
        odds, length_bin = compute_reference_odds(predictor, parameters, is_in_row)
        absent_odds = odds * (is_basket_item & ~is_in_row)
        expected_top = np.sort(absent_odds)[:-3:-1] / absent_odds.sum()
        assert top_probabilities[row] == pytest.approx(expected_top)
        assert top_items[row, 0] == absent_odds.argmax()
        null_odds = parameters.null_class_weights[length_bin]
        expected = odds[0] / (odds[0] + null_odds), odds[6] / odds[6:9].sum()
        assert predictions.probabilities[2 * row : 2 * row + 2] == pytest.approx(expected)
        assert predictions.most_probable_values[2 * row + 1] == 6 + odds[6:9].argmax()

    def compute_loss(log_vector):
        parameters = unpack_parameters(log_vector)
        loss = 0.0
        for is_in_row, complete_row, target in zip(
            masked_rows, complete_rows, target_items, strict=True
        ):
            odds, length_bin = compute_reference_odds(predictor, parameters, is_in_row)
            # The null class comes last, where `NO_ITEM` indexes it.
            class_odds = np.append(
                odds * (is_basket_item & ~is_in_row), parameters.null_class_weights[length_bin]
            )
            loss -= np.log(class_odds[target] / class_odds.sum())
            for column_items in (slice(6, 9), slice(9, 11)):
                loss -= np.log(softmax(np.log(odds[column_items]))) @ complete_row[column_items]
        return loss

    gradient = np.zeros(len(log_vector))
    gradient_views = PredictorParameters(*np.split(gradient, split_indices))
    basket_intercepts = parameters.intercepts * is_basket_item
    inverse_normalizer_sum = accumulate_gradient(
        rule_index,
        parameters,
        basket_intercepts.sum(),
        to_row_batch(sp.csr_array(masked_rows), LENGTH_BIN_COUNT),
        to_row_batch(sp.csr_array(complete_rows), LENGTH_BIN_COUNT),
        target_items,
        allocate_workspace(rule_index),
        np.zeros(11),
        gradient_views,
    )
    gradient_views.intercepts[:] += inverse_normalizer_sum * basket_intercepts
    step = 1e-5 * rng.normal(size=len(log_vector))
    central_difference = (compute_loss(log_vector + step) - compute_loss(log_vector - step)) / 2
    assert gradient @ step == pytest.approx(central_difference, rel=1e-4)
