"""Explanations of anomalous rows: improbable combinations, absent items and rare items."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
import scipy.sparse as sp

from ..core.prediction.scoring import NO_COLUMN, NO_ITEM, NO_RULE
from ..data.dataset import RankedRows
from ..utils.formatting import pluralize
from .recommender import Recommender

NO_ANOMALY_TEXT = "nothing stands out"
UNEXPLAINED_ANOMALY_TEXT = "breaks no single habit, but is unusual as a whole"
MAX_REASON_COUNT = 3
"""The maximum number of reasons per row, which keeps the text short."""
MAX_LISTED_RARE_ITEM_COUNT = 3
"""Further rare items are only counted, which keeps the text short."""

# Each of these empirical thresholds trades missed anomalies against reasons for ordinary rows.
MAX_ANOMALY_PROBABILITY = 0.15
"""A column's value is reported only up to this probability, given the row's other items."""
MIN_RULE_CONFIDENCE = 0.8
"""An absent item is reported only if a rule with at least this confidence predicts it."""
MIN_ABSENT_ITEM_PROBABILITY = 0.5
"""An absent basket item is reported only if the model, too, predicts that it is present."""
MAX_ANOMALY_SUPPORT_RATIO = 0.2
"""A combination is reported only up to this ratio of its support to its expected support."""
MAX_RARE_ITEM_FREQUENCY = 0.01
"""An item is rare if it is in at most this fraction of the mined rows, or in a single row."""

AnomalyReasons = Iterable[tuple[float, int, str]]
"""For each anomaly: its approximate probability, its row index and its description."""


def explain_anomalies(
    recommender: Recommender, rows: RankedRows, is_unusual: np.ndarray
) -> np.ndarray:
    """Return an object array with a text for each of `rows` that describes its anomalies.

    Rare and unseen items come first, and then the other reasons by ascending probability. Rare
    items are reported only for a row that has unseen items or for which `is_unusual` is true.
    """
    matrix = recommender.item_index.encode_rows(rows)
    reasons_by_row: dict[int, list[str]] = {}
    for row in np.flatnonzero(is_unusual | (rows.unseen_counts > 0)).tolist():
        text = _describe_rare_items(recommender, rows, row)
        reasons_by_row[row] = [text] if text else []
    for _, row, text in sorted(
        (*_find_improbable_items(recommender, matrix), *_find_absent_items(recommender, matrix))
    ):
        reasons_by_row.setdefault(row, []).append(text)
    texts = np.full(len(is_unusual), NO_ANOMALY_TEXT, object)
    for row, reasons in reasons_by_row.items():
        texts[row] = "; ".join(reasons[:MAX_REASON_COUNT]) or UNEXPLAINED_ANOMALY_TEXT
    return texts


def _join_phrases(phrases: Sequence[str]) -> str:
    return " and ".join(phrases)


def _find_improbable_items(recommender: Recommender, matrix: sp.csr_array) -> AnomalyReasons:
    """Return, for each row of `matrix` that has one, the least probable item that violates a rule.

    Either a negative rule opposes it, or a confident rule predicts another value of its column.
    """
    predictor = recommender.predictor
    entries = matrix.tocoo()
    rows, items = entries.row, entries.col
    predictions = predictor.predict_items(matrix, rows, items)
    is_basket_item = recommender.item_index.column_by_item[items] == NO_COLUMN
    # `NO_RULE`, which is -1, indexes the appended 0.
    support_ratios = 1 + np.append(predictor.rule_strengths, 0)[predictions.opposing_rules]
    probabilities = np.where(is_basket_item, support_ratios, predictions.probabilities)
    is_improbable = probabilities <= MAX_ANOMALY_PROBABILITY

    mispredicted = np.flatnonzero(~is_basket_item & is_improbable)
    mispredicted = mispredicted[
        predictions.most_probable_values[mispredicted] != items[mispredicted]
    ]
    predicted_values = predictions.most_probable_values[mispredicted]
    rules = predictor.predict_items(matrix, rows[mispredicted], predicted_values).supporting_rules
    is_confident = np.append(predictor.rule_confidences, 0)[rules] >= MIN_RULE_CONFIDENCE
    expected_values = np.full(len(items), NO_ITEM)
    expected_values[mispredicted[is_confident]] = predicted_values[is_confident]
    supporting_rules = np.full(len(items), NO_RULE)
    supporting_rules[mispredicted[is_confident]] = rules[is_confident]

    is_rare_combination = (
        (predictions.opposing_rules != NO_RULE)
        & (support_ratios <= MAX_ANOMALY_SUPPORT_RATIO)
        & (is_basket_item | is_improbable)
    )
    reported = np.flatnonzero(is_rare_combination | (supporting_rules != NO_RULE))
    reported = reported[np.lexsort((probabilities[reported], rows[reported]))]
    reported = reported[np.unique(rows[reported], return_index=True)[1]]
    texts = map(
        cache(partial(_describe_improbable_item, recommender)),
        items[reported].tolist(),
        predictions.opposing_rules[reported].tolist(),
        expected_values[reported].tolist(),
        supporting_rules[reported].tolist(),
    )
    return zip(probabilities[reported].tolist(), rows[reported].tolist(), texts, strict=True)


def _describe_improbable_item(
    recommender: Recommender,
    item: int,
    opposing_rule: int,
    expected_value: int,
    supporting_rule: int,
) -> str:
    """Return the text for an improbable `item`.

    `supporting_rule` predicts `expected_value` instead of `item`. If it is `NO_RULE`, the text
    describes `opposing_rule`, which predicts the absence of `item`.
    """
    item_index = recommender.item_index
    rule = opposing_rule if supporting_rule == NO_RULE else supporting_rule
    antecedent = recommender.predictor.get_antecedent(rule)
    prefix = f"has {_join_phrases(item_index.get_labels(antecedent))}"
    label = item_index.get_label(item)
    if supporting_rule == NO_RULE:
        return f"{prefix} with {label}, which is rare"
    expected_label = item_index.get_label(expected_value)
    is_antecedent_negative = min(antecedent) >= item_index.n_ranks
    if item >= item_index.n_ranks:
        return f"{prefix}, but no {expected_label}{' either' if is_antecedent_negative else ''}"
    if expected_value >= item_index.n_ranks:
        return f"{prefix}, but {'has' if is_antecedent_negative else 'also'} {label}"
    return f"{prefix}, but {label} instead of {expected_label}"


def _find_absent_items(recommender: Recommender, matrix: sp.csr_array) -> AnomalyReasons:
    """Return the basket items that a confident rule predicts for a row of `matrix` without them."""
    item_index, predictor = recommender.item_index, recommender.predictor
    if not (is_basket_item := item_index.column_by_item == NO_COLUMN).any():
        return ()
    top_items = predictor.predict_top_items(matrix, MAX_REASON_COUNT, is_basket_item)[0]
    rows, top_indices = np.nonzero(top_items != NO_ITEM)
    items = top_items[rows, top_indices]
    predictions = predictor.predict_items(matrix, rows, items)
    confidences = np.append(predictor.rule_confidences, 0)[predictions.supporting_rules]
    reported = np.flatnonzero(
        (confidences >= MIN_RULE_CONFIDENCE)
        & (predictions.probabilities >= MIN_ABSENT_ITEM_PROBABILITY)
    )

    @cache
    def describe_absent_item(rule: int, item: int) -> str:
        antecedent = item_index.get_labels(predictor.get_antecedent(rule))
        return f"has {_join_phrases(antecedent)}, but no {item_index.get_label(item)}"

    rules = predictions.supporting_rules[reported]
    texts = map(describe_absent_item, rules.tolist(), items[reported].tolist())
    probabilities = 1 - np.minimum(confidences, predictions.probabilities)[reported]
    return zip(probabilities.tolist(), rows[reported].tolist(), texts, strict=True)


def _describe_rare_items(recommender: Recommender, rows: RankedRows, row: int) -> str:
    """Return a text on the unseen and rare items of row `row` of `rows`; empty if it has none."""
    vocabulary = recommender.item_index.vocabulary
    indptr = rows.matrix.indptr
    items = rows.matrix.indices[indptr[row] : indptr[row + 1]]
    max_support = max(MAX_RARE_ITEM_FREQUENCY * vocabulary.n_rows, 1)
    rare_items = items[vocabulary.supports[items] <= max_support]  # by descending support
    phrases = []
    if unseen_count := int(rows.unseen_counts[row]):
        phrases.append(f"{pluralize(unseen_count, 'item')} never seen before")
    if len(rare_items):
        labels = list(vocabulary.get_labels(rare_items[-MAX_LISTED_RARE_ITEM_COUNT:]))
        if len(rare_items) > MAX_LISTED_RARE_ITEM_COUNT:
            labels.append(f"{len(rare_items) - MAX_LISTED_RARE_ITEM_COUNT:,} more")
        noun = "items" if len(rare_items) > 1 else "item"
        phrases.append(f"rare {noun}: {_join_phrases(labels)}")
    return f"has {_join_phrases(phrases)}" if phrases else ""
