"""Kernels of the item predictor, a multinomial logit over rule features.

A *rule* has an antecedent itemset, one consequent item and a weight. It is *active* in a row that
contains its antecedent. An item's score is computed from its active rules, and scores are
normalized by softmax: once over the values of each column, and once over the *basket items* (those
of no column) together with a *null class*, which means that the row has no further item.
`doc/methods-actions.md` describes the model.
"""

from math import exp
from typing import NamedTuple

import numpy as np

from ..jit.decorators import force_inline, jitable, kernel

NO_COLUMN, NO_ITEM, NO_RULE = -1, -1, -1
_MAX_ABSOLUTE_SCORE = 200.0
"""Scores are clipped to this magnitude, so that `exp` neither overflows nor underflows."""
_MIN_RELATIVE_NORMALIZER = 1e-12
"""A floor relative to the sum of intercepts, since the normalizer is subject to cancellation."""
_MIN_NORMALIZER = 1e-300
"""Prevents a division by zero if there are no basket items."""


class RuleFeatureIndex(NamedTuple):
    """The rules grouped by antecedent, and the antecedents grouped by their last item.

    Each `_indptr` array holds CSR offsets, and so has one more element than there are groups.
    """

    last_item_indptr: np.ndarray
    """For each item, the range of the antecedents whose last item it is."""
    antecedent_indptr: np.ndarray
    """For each antecedent, the range of its items in `antecedent_indices`."""
    antecedent_indices: np.ndarray
    rule_indptr: np.ndarray
    """For each antecedent, the range of its rules."""
    consequents: np.ndarray
    """For each rule, its consequent item."""
    log_odds_lifts: np.ndarray
    """For each rule, the increase in its consequent's log odds if significant, and otherwise 0."""
    item_to_column: np.ndarray
    """For each item, its column, or `NO_COLUMN` for a basket item."""
    column_indptr: np.ndarray
    """For each column, the range of its values in `column_items`."""
    column_items: np.ndarray


class PredictorParameters(NamedTuple):
    """The model's parameters, or a quantity of the same shape, such as their gradient.

    Training and gradients use the log scale. Kernels take all but `rule_weights` exponentiated.
    """

    rule_weights: np.ndarray
    """For each rule; always on the log scale."""
    intercepts: np.ndarray
    """For each item, its odds when no rule is active."""
    rule_sum_scales: np.ndarray
    """For each length bin, the factor on the sum of rule weights; it discounts redundant rules."""
    max_lift_weights: np.ndarray
    """For each length bin, the factor on the maximum lift; one strong rule can suffice."""
    null_class_weights: np.ndarray
    """For each length bin, the odds of the null class."""


class PredictorRowBatch(NamedTuple):
    """Rows in CSR form, with the length bin of each row."""

    indptr: np.ndarray
    indices: np.ndarray
    length_bins: np.ndarray


class PredictorWorkspace(NamedTuple):
    """Scratch arrays for scoring one row.

    All but the last two are indexed by item. The first four must be zero between rows.
    """

    is_in_row: np.ndarray
    is_touched: np.ndarray
    weight_sums: np.ndarray
    """The sum of the weights of the item's active rules."""
    max_lifts: np.ndarray
    """The maximum of the `log_odds_lifts` of the item's active rules."""
    odds: np.ndarray
    """Valid for touched items only. For a value of a column, it is normalized to a probability."""
    touched_items: np.ndarray
    """A list of the row's items, the consequents of its active rules, and all column values."""
    active_antecedents: np.ndarray
    """A list of the antecedents that the row contains."""


@force_inline
def _mark_touched(workspace: PredictorWorkspace, item: int, touched_count: int) -> int:
    """Append `item` to `workspace.touched_items` unless it is there; return the list's length."""
    workspace.touched_items[touched_count] = item
    touched_count += 1 - workspace.is_touched[item]
    workspace.is_touched[item] = 1
    return touched_count


@jitable
def _score_row(
    rule_index: RuleFeatureIndex,
    parameters: PredictorParameters,
    rows: PredictorRowBatch,
    row: int,
    workspace: PredictorWorkspace,
) -> tuple[int, int, float]:
    """Fill `workspace` with the odds of the touched items for row `row` of `rows`.

    Returns:
        The number of touched items, the number of active antecedents, and the total odds of the
        absent basket items minus the sum of all basket items' intercepts.
    """
    items, active_count, touched_count = rows.indices[rows.indptr[row] : rows.indptr[row + 1]], 0, 0
    for item in items:
        workspace.is_in_row[item] = 1
        touched_count = _mark_touched(workspace, item, touched_count)
    for item in items:
        for antecedent in range(
            rule_index.last_item_indptr[item], rule_index.last_item_indptr[item + 1]
        ):
            entry = rule_index.antecedent_indptr[antecedent]
            entry_end = rule_index.antecedent_indptr[antecedent + 1]
            while entry < entry_end and workspace.is_in_row[rule_index.antecedent_indices[entry]]:
                entry += 1
            if entry == entry_end:
                workspace.active_antecedents[active_count] = antecedent
                active_count += 1
                start = rule_index.rule_indptr[antecedent]
                end = rule_index.rule_indptr[antecedent + 1]
                consequents = rule_index.consequents[start:end]
                weights = parameters.rule_weights[start:end]
                lifts = rule_index.log_odds_lifts[start:end]
                for rule in range(len(consequents)):
                    consequent = consequents[rule]
                    workspace.weight_sums[consequent] += weights[rule]
                    workspace.max_lifts[consequent] = max(
                        workspace.max_lifts[consequent], lifts[rule]
                    )
                    touched_count = _mark_touched(workspace, consequent, touched_count)
    for item in rule_index.column_items:
        touched_count = _mark_touched(workspace, item, touched_count)
    scale = parameters.rule_sum_scales[rows.length_bins[row]]
    lift_weight = parameters.max_lift_weights[rows.length_bins[row]]
    odds_delta = 0.0
    for item in workspace.touched_items[:touched_count]:
        score = scale * workspace.weight_sums[item] + lift_weight * workspace.max_lifts[item]
        score = max(-_MAX_ABSOLUTE_SCORE, min(score, _MAX_ABSOLUTE_SCORE))
        workspace.odds[item] = parameters.intercepts[item] * (exp(score) if score != 0 else 1.0)
        if rule_index.item_to_column[item] == NO_COLUMN:
            odds_delta += (
                workspace.odds[item] * (1 - workspace.is_in_row[item]) - parameters.intercepts[item]
            )
    for column in range(len(rule_index.column_indptr) - 1):
        start, end = rule_index.column_indptr[column], rule_index.column_indptr[column + 1]
        normalizer = 0.0
        for item in rule_index.column_items[start:end]:
            normalizer += workspace.odds[item]
        for item in rule_index.column_items[start:end]:
            workspace.odds[item] /= normalizer
    return touched_count, active_count, odds_delta


@force_inline
def _clear_workspace(workspace: PredictorWorkspace, touched_count: int) -> None:
    """Reset the first `touched_count` touched items of `workspace` for the next row."""
    for item in workspace.touched_items[:touched_count]:
        workspace.is_in_row[item] = workspace.is_touched[item] = 0
        workspace.weight_sums[item] = workspace.max_lifts[item] = 0.0


@kernel
def accumulate_gradient(
    rule_index: RuleFeatureIndex,
    parameters: PredictorParameters,
    basket_intercept_sum: float,
    masked_rows: PredictorRowBatch,
    complete_rows: PredictorRowBatch,
    target_items: np.ndarray,
    workspace: PredictorWorkspace,
    residuals: np.ndarray,
    gradient: PredictorParameters,
) -> float:
    """Add the gradient of the log loss on masked examples to `gradient`, in place.

    Args:
        basket_intercept_sum: the sum of the intercepts of all basket items.
        masked_rows: the model's input.
        complete_rows: the rows before masking, whose column values are predicted.
        target_items: for each row, its masked basket item, or `NO_ITEM` for the null class.
        residuals: a scratch array indexed by item; zero before and after the call.

    Returns:
        The sum over the rows of 1 / (the basket items' normalizer). For each basket item, the
        caller must add its intercept times this sum to `gradient.intercepts`. This lets the kernel
        skip the items without an active rule.
    """
    inverse_normalizer_sum = 0.0
    for row in range(len(target_items)):
        touched_count, active_count, odds_delta = _score_row(
            rule_index, parameters, masked_rows, row, workspace
        )
        length_bin = masked_rows.length_bins[row]
        target = target_items[row]
        null_odds = parameters.null_class_weights[length_bin]
        normalizer = max(basket_intercept_sum + odds_delta, 0.0) + null_odds
        inverse_normalizer_sum += 1 / normalizer
        gradient.null_class_weights[length_bin] += null_odds / normalizer - (target == NO_ITEM)
        if target != NO_ITEM and not workspace.is_touched[target]:
            gradient.intercepts[target] -= 1
        for item in complete_rows.indices[
            complete_rows.indptr[row] : complete_rows.indptr[row + 1]
        ]:
            column = rule_index.item_to_column[item]
            if column != NO_COLUMN:
                start, end = rule_index.column_indptr[column], rule_index.column_indptr[column + 1]
                for value in rule_index.column_items[start:end]:
                    residuals[value] = workspace.odds[value] - (value == item)
        scale = parameters.rule_sum_scales[length_bin]
        for item in workspace.touched_items[:touched_count]:
            if rule_index.item_to_column[item] == NO_COLUMN:
                probability = workspace.odds[item] * (1 - workspace.is_in_row[item]) / normalizer
                residuals[item] = probability - (item == target)
                gradient.intercepts[item] -= parameters.intercepts[item] / normalizer
            gradient.intercepts[item] += residuals[item]
            gradient.rule_sum_scales[length_bin] += (
                residuals[item] * scale * workspace.weight_sums[item]
            )
            gradient.max_lift_weights[length_bin] += (
                residuals[item]
                * parameters.max_lift_weights[length_bin]
                * workspace.max_lifts[item]
            )
        for antecedent in workspace.active_antecedents[:active_count]:
            start, end = rule_index.rule_indptr[antecedent], rule_index.rule_indptr[antecedent + 1]
            consequents = rule_index.consequents[start:end]
            weight_gradient = gradient.rule_weights[start:end]
            for rule in range(len(consequents)):
                weight_gradient[rule] += scale * residuals[consequents[rule]]
        for item in workspace.touched_items[:touched_count]:
            residuals[item] = 0.0
        _clear_workspace(workspace, touched_count)
    return inverse_normalizer_sum


@force_inline
def _insert_top_item(
    items: np.ndarray, probabilities: np.ndarray, item: int, probability: float
) -> None:
    """Insert `item` into the top-k list `items`, which is sorted by descending `probabilities`."""
    index = len(items) - 1
    if probability > probabilities[index]:
        while index > 0 and probability > probabilities[index - 1]:
            items[index], probabilities[index] = items[index - 1], probabilities[index - 1]
            index -= 1
        items[index], probabilities[index] = item, probability


@kernel
def find_top_items(
    rule_index: RuleFeatureIndex,
    parameters: PredictorParameters,
    basket_intercept_sum: float,
    rows: PredictorRowBatch,
    basket_items: np.ndarray,
    is_candidate: np.ndarray,
    workspace: PredictorWorkspace,
    top_items: np.ndarray,
    top_probabilities: np.ndarray,
) -> None:
    """Write the most probable absent items of each of `rows` to `top_items`.

    Args:
        basket_intercept_sum: the sum of the intercepts of `basket_items`.
        basket_items: all basket items, sorted by descending intercept.
        is_candidate: a mask of the items that may be returned. A row that contains a candidate
            value of a column gets no other value of that column.
        top_items: output of shape (rows, k).
        top_probabilities: output of shape (rows, k), initially 0. For a basket item, it receives
            the probability of being the row's next item.
    """
    for row in range(len(top_items)):
        touched_count, _, odds_delta = _score_row(rule_index, parameters, rows, row, workspace)
        normalizer = max(
            basket_intercept_sum + odds_delta,
            _MIN_RELATIVE_NORMALIZER * basket_intercept_sum,
            _MIN_NORMALIZER,
        )
        for item in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            column = rule_index.item_to_column[item]
            if column != NO_COLUMN and is_candidate[item]:
                start, end = rule_index.column_indptr[column], rule_index.column_indptr[column + 1]
                for value in rule_index.column_items[start:end]:
                    workspace.odds[value] = 0.0
        row_items, row_probabilities = top_items[row], top_probabilities[row]
        for item in workspace.touched_items[:touched_count]:
            if is_candidate[item] and not workspace.is_in_row[item]:
                divisor = normalizer if rule_index.item_to_column[item] == NO_COLUMN else 1.0
                _insert_top_item(
                    row_items, row_probabilities, item, min(workspace.odds[item] / divisor, 1.0)
                )
        for item in basket_items:
            if parameters.intercepts[item] / normalizer <= row_probabilities[-1]:
                break
            if not workspace.is_touched[item]:
                _insert_top_item(
                    row_items,
                    row_probabilities,
                    item,
                    min(parameters.intercepts[item] / normalizer, 1.0),
                )
        _clear_workspace(workspace, touched_count)


@kernel
def score_queried_items(
    rule_index: RuleFeatureIndex,
    parameters: PredictorParameters,
    rule_strengths: np.ndarray,
    rows: PredictorRowBatch,
    queries: PredictorRowBatch,
    workspace: PredictorWorkspace,
    query_by_item: np.ndarray,
    probabilities: np.ndarray,
    strongest_rules: np.ndarray,
    most_probable_values: np.ndarray,
) -> None:
    """Compute the probability that each queried item is in its row, given the row's other items.

    Args:
        queries: for each of `rows`, the items to score. The outputs have one element per query.
        query_by_item: a scratch array indexed by item; -1 before and after the call.
        probabilities: output.
        strongest_rules: output of shape (queries, 2), initially `NO_RULE`. It receives the item's
            active rule with the highest positive strength, and that with the lowest negative one.
        most_probable_values: output. For a value of a column, that column's most probable value.
    """
    for row in range(len(rows.length_bins)):
        query_start, query_end = queries.indptr[row], queries.indptr[row + 1]
        if query_start == query_end:
            continue
        touched_count, active_count, _ = _score_row(rule_index, parameters, rows, row, workspace)
        column, best_value = NO_COLUMN, NO_ITEM
        for query in range(query_start, query_end):
            item = queries.indices[query]
            if (
                rule_index.item_to_column[item] != column
                and rule_index.item_to_column[item] != NO_COLUMN
            ):
                column, best_value = rule_index.item_to_column[item], item
                start, end = rule_index.column_indptr[column], rule_index.column_indptr[column + 1]
                for value in rule_index.column_items[start:end]:
                    best_value = (
                        value if workspace.odds[value] > workspace.odds[best_value] else best_value
                    )
            most_probable_values[query] = best_value
            odds = (
                workspace.odds[item] if workspace.is_touched[item] else parameters.intercepts[item]
            )
            is_basket_item = rule_index.item_to_column[item] == NO_COLUMN
            probabilities[query] = (
                odds / (odds + parameters.null_class_weights[rows.length_bins[row]])
                if is_basket_item
                else odds
            )
            query_by_item[item] = query
        for antecedent in workspace.active_antecedents[:active_count]:
            for rule in range(
                rule_index.rule_indptr[antecedent], rule_index.rule_indptr[antecedent + 1]
            ):
                query, strength = query_by_item[rule_index.consequents[rule]], rule_strengths[rule]
                if query >= 0 and strength != 0:
                    sign_index = 0 if strength > 0 else 1
                    best_rule = strongest_rules[query, sign_index]
                    if best_rule == NO_RULE or abs(strength) > abs(rule_strengths[best_rule]):
                        strongest_rules[query, sign_index] = rule
        for item in queries.indices[query_start:query_end]:
            query_by_item[item] = -1
        _clear_workspace(workspace, touched_count)
