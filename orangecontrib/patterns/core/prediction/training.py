"""Training of the item predictor: fit it to predict masked items, and calibrate it on a holdout.

`fit_item_predictor` is the driver. All stages draw from one seeded generator, so the result depends
on the order of the draws. The hyperparameters are empirical; see `doc/methods-actions.md`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset
from ..monitor import Monitor
from ..transactions import argsort_csr_rows
from .calibration import fit_calibration_curve
from .model import ItemPredictor, allocate_workspace, to_row_batch
from .rule_features import compute_length_bins, select_rule_features
from .scoring import (
    NO_COLUMN,
    NO_ITEM,
    PredictorParameters,
    RuleFeatureIndex,
    accumulate_gradient,
)

RANDOM_SEED = 0
"""Fixed, so that the same data always gives the same predictor."""
FEATURE_SELECTION_PROGRESS = 0.4
"""The fraction of a fit's progress range that is assigned to selecting the rule features."""

# Holdout split
MAX_ITEM_PAIR_COUNT = 300_000_000
"""Data with more item pairs within rows is subsampled, which bounds the cost of counting pairs."""
HOLDOUT_DIVISOR = 4
"""One row in this many is held out. It trades training rows against calibration rows."""
MAX_HOLDOUT_ROW_COUNT = 5000
"""Bounds the cost of calibration."""
MIN_HOLDOUT_ROW_COUNT = 10
"""A smaller holdout is too noisy to fit a curve to, so calibration is skipped."""
MIN_ROW_TO_HOLDOUT_RATIO = 12
"""From this ratio on, a refit that includes the holdout would add too few rows to matter."""

# Initial parameters, which are also the means of the Gaussian priors
SUPPORT_PSEUDOCOUNT = 0.5
"""Keeps the log intercept finite for an item that is in no training row."""
INITIAL_SCALE_EXPONENT = 0.3
"""The rule sum is scaled by row length to minus this power: a long row's rules are redundant."""
INITIAL_MAX_LIFT_WEIGHT = 0.7
"""Trades the single strongest rule against the intercept and the sum of rule weights."""

# Precisions of the Gaussian priors. A higher one trades fit to the training rows for less variance.
SIGNIFICANT_RULE_PRECISION = 2.0
"""Low, so that the data determines the weight of a significant rule."""
INSIGNIFICANT_COLUMN_RULE_PRECISION = 6.0
"""Shrinks the weight of an insignificant rule whose consequent is a column's value."""
INSIGNIFICANT_BASKET_RULE_PRECISION = 20.0
"""Shrinks the weight of an insignificant rule whose consequent is a basket item."""
INTERCEPT_PRECISION = 0.5
"""Lets the intercepts, and the weights of the null class, move almost freely."""
SCALE_PRECISION = 200.0
"""Keeps the scales of the rule sum close to their initial values."""
MAX_LIFT_WEIGHT_PRECISION = 30.0
"""Keeps the weights of the maximum lift close to `INITIAL_MAX_LIFT_WEIGHT`."""

# AdaGrad
STEP_COUNT = 150
"""The number of minibatches in a fit. It trades convergence against time."""
TARGET_EPOCH_COUNT = 6
"""The batch size is chosen to give this many passes over the rows, within the limits below."""
MIN_BATCH_SIZE = 200
"""Limits the gradient noise on small data."""
MAX_BATCH_SIZE = 2000
"""Limits the time of a step on large data."""
MAX_OPERATION_COUNT = 400_000_000
"""The budget of a fit, in rules visited. It reduces the batch size for long rows."""
LEARNING_RATE = 0.25
"""Trades speed of convergence against noise. It decays linearly in the second half of the steps."""
INITIAL_SQUARED_GRADIENT_SUM = 0.1
"""Positive, which damps the first updates of a parameter with small gradients."""

# Masked examples
DEFAULT_MASK_PROBABILITY = 0.1
"""The probability that a column value is masked. Most examples have a few missing values."""
RANDOM_MASK_RATE_FRACTION = 0.2
"""The fraction of examples with a uniformly random mask probability, to cover any missing rate."""

# Calibration
MAX_HOLDOUT_REPEAT_COUNT = 3
"""A holdout row is repeated with different masks, which gives a small holdout more examples."""
MAX_CALIBRATION_ROW_COUNT = 2 * MAX_HOLDOUT_ROW_COUNT
"""Bounds the number of holdout rows after repetition."""
CALIBRATION_TOP_ITEM_COUNT = 10
"""The next-item curve is fitted to this many top predictions per example, to bound the cost."""
MAX_CALIBRATION_QUERY_COUNT = 500_000
"""Bounds the size of the dense matrix of examples by column values."""


class _MaskedExamples(NamedTuple):
    """Examples in which the model must predict masked items. Matrices are (examples, items)."""

    masked_rows: sp.csr_array
    """The model's input."""
    complete_rows: sp.csr_array
    """The rows before masking. Their column values are the targets for the columns."""
    target_items: np.ndarray
    """For each example, its masked basket item, or `NO_ITEM` for the null class."""


def fit_item_predictor(
    matrix: sp.csr_array, column_by_item: np.ndarray, patterns: Sequence[Itemset], monitor: Monitor
) -> ItemPredictor:
    """Return a predictor fitted to `matrix`, and calibrated if there are enough rows.

    Args:
        matrix: the data, with shape (rows, items).
        column_by_item: each item's column, or `NO_COLUMN` for a basket item.
        patterns: itemsets to derive rule features from, in addition to item pairs.
        monitor: receives the progress, and can cancel the fit.
    """
    rng = np.random.default_rng(RANDOM_SEED)

    def fit_rows(rows: np.ndarray, fit_monitor: Monitor) -> ItemPredictor:
        return _fit_uncalibrated_predictor(matrix[rows], column_by_item, patterns, rng, fit_monitor)

    rows = _sample_row_indices(matrix, rng)
    holdout_rows, training_rows = _split_holdout(rows)
    if len(holdout_rows) < MIN_HOLDOUT_ROW_COUNT:
        return fit_rows(rows, monitor)
    needs_refit = len(rows) < MIN_ROW_TO_HOLDOUT_RATIO * len(holdout_rows)
    predictor = fit_rows(training_rows, monitor.create_subrange(0, 0.5) if needs_refit else monitor)
    next_item_curve, column_value_curve = _fit_calibration(predictor, matrix, holdout_rows, rng)
    if needs_refit:
        predictor = fit_rows(rows, monitor.create_subrange(0.5, 1))
    return replace(
        predictor,
        next_item_calibration=next_item_curve,
        column_value_calibration=column_value_curve,
    )


def _sample_row_indices(matrix: sp.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Return the shuffled row indices of `matrix`, cut to about `MAX_ITEM_PAIR_COUNT` pairs.

    The shuffle starts from the lexicographic order, so the sequence of rows that it selects does
    not depend on their order in `matrix`.
    """
    n_rows = matrix.shape[0]
    row_lengths = np.diff(matrix.indptr).astype(float)
    pair_count = row_lengths @ row_lengths
    max_row_count = int(n_rows * MAX_ITEM_PAIR_COUNT / (pair_count + 1)) + 1
    order, _ = argsort_csr_rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))
    return rng.permutation(order)[:max_row_count]


def _split_holdout(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the shuffled indices `rows` into holdout rows and training rows."""
    holdout_count = min(len(rows) // HOLDOUT_DIVISOR, MAX_HOLDOUT_ROW_COUNT)
    return rows[:holdout_count], rows[holdout_count:]


def _fit_uncalibrated_predictor(
    matrix: sp.csr_array,
    column_by_item: np.ndarray,
    patterns: Sequence[Itemset],
    rng: np.random.Generator,
    monitor: Monitor,
) -> ItemPredictor:
    """Select rule features on all rows of `matrix`, and return a predictor with fitted weights."""
    rule_index, rule_confidences, rule_strengths = select_rule_features(
        matrix, column_by_item, patterns, monitor.create_subrange(0, FEATURE_SELECTION_PROGRESS)
    )
    initial_parameters = _compute_initial_parameters(matrix, rule_index)
    precisions = _compute_prior_precisions(
        rule_index, rule_strengths, len(initial_parameters.rule_sum_scales)
    )
    parameters = _run_adagrad(
        matrix,
        rule_index,
        initial_parameters,
        precisions,
        rng,
        monitor.create_subrange(FEATURE_SELECTION_PROGRESS, 1),
    )
    return ItemPredictor(tuple(rule_index), tuple(parameters), rule_confidences, rule_strengths)


def _compute_initial_parameters(
    matrix: sp.csr_array, rule_index: RuleFeatureIndex
) -> PredictorParameters:
    """Return log-scale parameters: rule weights of 0, and intercepts from `matrix`'s supports."""
    is_basket_item = rule_index.item_to_column == NO_COLUMN
    supports = np.bincount(matrix.indices, minlength=matrix.shape[1]) + SUPPORT_PSEUDOCOUNT
    row_lengths = np.diff(matrix.indptr)
    length_bin_count = int(compute_length_bins(row_lengths).max()) + 1
    # log(1 + length) at the center of each bin; the bins are half an octave wide.
    bin_log_lengths = np.log(2) * (np.arange(length_bin_count) / 2 + 0.25)
    return PredictorParameters(
        rule_weights=np.zeros(len(rule_index.consequents)),
        intercepts=np.log(supports / max(supports[is_basket_item].sum(), 1)),
        rule_sum_scales=INITIAL_SCALE_EXPONENT * (np.log(row_lengths.mean() + 1) - bin_log_lengths),
        max_lift_weights=np.full(length_bin_count, np.log(INITIAL_MAX_LIFT_WEIGHT)),
        null_class_weights=-bin_log_lengths,
    )


def _compute_prior_precisions(
    rule_index: RuleFeatureIndex, rule_strengths: np.ndarray, length_bin_count: int
) -> PredictorParameters:
    """Return each parameter's prior precision. A 0 in `rule_strengths` means insignificant."""
    insignificant_rule_precisions = np.where(
        rule_index.item_to_column[rule_index.consequents] == NO_COLUMN,
        INSIGNIFICANT_BASKET_RULE_PRECISION,
        INSIGNIFICANT_COLUMN_RULE_PRECISION,
    )
    return PredictorParameters(
        rule_weights=np.where(
            rule_strengths == 0, insignificant_rule_precisions, SIGNIFICANT_RULE_PRECISION
        ),
        intercepts=np.full(len(rule_index.item_to_column), INTERCEPT_PRECISION),
        rule_sum_scales=np.full(length_bin_count, SCALE_PRECISION),
        max_lift_weights=np.full(length_bin_count, MAX_LIFT_WEIGHT_PRECISION),
        null_class_weights=np.full(length_bin_count, INTERCEPT_PRECISION),
    )


def _choose_batch_size(matrix: sp.csr_array, rule_index: RuleFeatureIndex) -> int:
    """Return the minibatch size for the rows of `matrix`, within `MAX_OPERATION_COUNT`."""
    rule_count_by_item = np.diff(rule_index.rule_indptr[rule_index.last_item_indptr])
    operations_per_row = (matrix @ rule_count_by_item).mean() + len(rule_index.column_items) + 1
    target_size = TARGET_EPOCH_COUNT * matrix.shape[0] / STEP_COUNT
    clipped_size = min(max(target_size, MIN_BATCH_SIZE), MAX_BATCH_SIZE)
    return int(min(clipped_size, MAX_OPERATION_COUNT / STEP_COUNT / operations_per_row)) + 1


def _run_adagrad(
    matrix: sp.csr_array,
    rule_index: RuleFeatureIndex,
    initial_parameters: PredictorParameters,
    precisions: PredictorParameters,
    rng: np.random.Generator,
    monitor: Monitor,
) -> PredictorParameters:
    """Minimize the log loss on masked rows of `matrix` by AdaGrad, with a proximal step for priors.

    Each epoch visits the rows in the same random order, with new masks.

    Args:
        initial_parameters: the starting point and the prior means, on the log scale.
        precisions: the prior precision of each parameter.

    Returns:
        The fitted parameters, on the scale that the kernels take.
    """
    n_rows = matrix.shape[0]
    is_basket_item = rule_index.item_to_column == NO_COLUMN
    batch_size = _choose_batch_size(matrix, rule_index)
    batches = np.resize(rng.permutation(n_rows), (STEP_COUNT, batch_size))
    # A batch gets the fraction of the prior that equals its fraction of the rows visited.
    penalties = np.concatenate(precisions) * batch_size / min(n_rows, batch_size * STEP_COUNT)

    prior_means = np.concatenate(initial_parameters)
    split_indices = np.cumsum([len(field) for field in initial_parameters])[:-1]
    offsets = np.zeros(len(prior_means))  # from the prior means
    squared_gradient_sums = np.full(len(prior_means), INITIAL_SQUARED_GRADIENT_SUM)
    for step, rows in enumerate(batches):
        monitor.raise_if_stopped()
        monitor.report_progress(step / STEP_COUNT)
        examples = _create_masked_examples(matrix, rows, is_basket_item, rng)
        parameters = _unpack_parameters(prior_means + offsets, split_indices)
        gradient = _compute_gradient(rule_index, parameters, examples, split_indices)
        squared_gradient_sums += gradient * gradient
        learning_rate = LEARNING_RATE * min(1, 2 - 2 * step / STEP_COUNT)
        inverse_step_sizes = np.sqrt(squared_gradient_sums) / learning_rate
        offsets = (offsets * inverse_step_sizes - gradient) / (inverse_step_sizes + penalties)
    return _unpack_parameters(prior_means + offsets, split_indices)


def _unpack_parameters(log_vector: np.ndarray, split_indices: np.ndarray) -> PredictorParameters:
    """Split `log_vector` at `split_indices`, and exponentiate all but the rule weights."""
    rule_weights, *log_fields = np.split(log_vector, split_indices)
    return PredictorParameters(rule_weights, *map(np.exp, log_fields))


def _compute_gradient(
    rule_index: RuleFeatureIndex,
    parameters: PredictorParameters,
    examples: _MaskedExamples,
    split_indices: np.ndarray,
) -> np.ndarray:
    """Return the gradient of the log loss on `examples` with respect to the log-scale parameters.

    The result is one vector, whose fields start at `split_indices`.
    """
    length_bin_count = len(parameters.rule_sum_scales)
    basket_intercepts = parameters.intercepts * (rule_index.item_to_column == NO_COLUMN)
    gradient = np.zeros(sum(len(field) for field in parameters))
    gradient_views = PredictorParameters(*np.split(gradient, split_indices))
    inverse_normalizer_sum = accumulate_gradient(
        rule_index,
        parameters,
        basket_intercepts.sum(),
        to_row_batch(examples.masked_rows, length_bin_count),
        to_row_batch(examples.complete_rows, length_bin_count),
        examples.target_items,
        allocate_workspace(rule_index),
        np.zeros(len(basket_intercepts)),
        gradient_views,
    )
    gradient_views.intercepts[:] += inverse_normalizer_sum * basket_intercepts
    return gradient


def _create_masked_examples(
    matrix: sp.csr_array, rows: np.ndarray, is_basket_item: np.ndarray, rng: np.random.Generator
) -> _MaskedExamples:
    """Return examples made from the `rows` of `matrix` by masking random items.

    Each row gives an example with one basket item masked, unless that is its only item. A row with
    n basket items also gives, with probability 1 / (n + 1), an example of the null class, with none
    masked. The odds of an item against the null class then equal those in the data. Column values
    are masked independently in all examples.
    """
    basket_item_counts = matrix[rows] @ is_basket_item.astype(int)
    row_lengths = matrix.indptr[rows + 1] - matrix.indptr[rows]
    is_maskable = (basket_item_counts != 1) | (row_lengths > 1)
    has_null_example = (basket_item_counts > 0) & (
        rng.random(len(rows)) * (basket_item_counts + 1) < 1
    )
    complete_rows = matrix[np.concatenate([rows[is_maskable], rows[has_null_example]])]
    example_count = complete_rows.shape[0]
    example_by_entry = np.repeat(np.arange(example_count), np.diff(complete_rows.indptr))
    is_basket_entry = is_basket_item[complete_rows.indices]

    has_random_rate = rng.random(example_count) < RANDOM_MASK_RATE_FRACTION
    mask_rates = np.where(has_random_rate, rng.random(example_count), DEFAULT_MASK_PROBABILITY)
    is_visible = is_basket_entry | (rng.random(complete_rows.nnz) > mask_rates[example_by_entry])

    target_entries = _sample_target_entries(is_basket_entry, basket_item_counts[is_maskable], rng)
    is_visible[target_entries] = False
    target_items = np.full(example_count, NO_ITEM)
    target_items[example_by_entry[target_entries]] = complete_rows.indices[target_entries]

    masked_rows = sp.csr_array(
        (is_visible, complete_rows.indices.copy(), complete_rows.indptr.copy()),
        shape=complete_rows.shape,
    )
    masked_rows.eliminate_zeros()
    return _MaskedExamples(masked_rows, complete_rows, target_items)


def _sample_target_entries(
    is_basket_entry: np.ndarray, basket_item_counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the CSR entry of one random basket item in each leading row that has any.

    Args:
        is_basket_entry: for each CSR entry of the examples, whether it is a basket item.
        basket_item_counts: the number of basket items in each of the leading rows.
    """
    row_starts = np.cumsum(basket_item_counts) - basket_item_counts
    offsets = (rng.random(len(basket_item_counts)) * basket_item_counts).astype(int)
    return np.flatnonzero(is_basket_entry)[(row_starts + offsets)[basket_item_counts > 0]]


def _fit_calibration(
    predictor: ItemPredictor,
    matrix: sp.csr_array,
    holdout_rows: np.ndarray,
    rng: np.random.Generator,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the next-item and column-value curves of `predictor`, fitted on `holdout_rows`.

    Rules are selected and weighted on the same rows, which makes the model overconfident.
    """
    is_basket_item = predictor.rule_index.item_to_column == NO_COLUMN
    repeat_count = min(MAX_HOLDOUT_REPEAT_COUNT, MAX_CALIBRATION_ROW_COUNT // len(holdout_rows))
    repeated_rows = np.repeat(holdout_rows, repeat_count)
    examples = _create_masked_examples(matrix, repeated_rows, is_basket_item, rng)
    return _fit_next_item_curve(predictor, examples), _fit_column_value_curve(predictor, examples)


def _fit_next_item_curve(predictor: ItemPredictor, examples: _MaskedExamples) -> tuple[float, ...]:
    """Return the calibration curve for `predictor`'s top basket items on `examples`."""
    has_target = examples.target_items != NO_ITEM
    items, probabilities = predictor.predict_top_items(
        examples.masked_rows[np.flatnonzero(has_target)],
        CALIBRATION_TOP_ITEM_COUNT,
        predictor.rule_index.item_to_column == NO_COLUMN,
    )
    is_target = items == examples.target_items[has_target, None]
    is_predicted = items != NO_ITEM
    return fit_calibration_curve(probabilities[is_predicted], is_target[is_predicted])


def _fit_column_value_curve(
    predictor: ItemPredictor, examples: _MaskedExamples
) -> tuple[float, ...]:
    """Return the calibration curve for all values of the non-missing columns of `examples`."""
    rule_index = predictor.rule_index
    column_items = rule_index.column_items
    max_row_count = MAX_CALIBRATION_QUERY_COUNT // (len(column_items) + 1) + 1
    n_rows = min(examples.complete_rows.shape[0], max_row_count)
    has_value = examples.complete_rows[:n_rows][:, column_items].toarray()
    if has_value.size:
        has_column = np.logical_or.reduceat(has_value, rule_index.column_indptr[:-1], axis=1)
        is_queried = has_column[:, rule_index.item_to_column[column_items]]
    else:
        is_queried = has_value
    rows, value_indices = np.nonzero(is_queried)
    predictions = predictor.predict_items(examples.masked_rows, rows, column_items[value_indices])
    return fit_calibration_curve(predictions.probabilities, has_value[rows, value_indices])
