"""The discriminative patterns of each class of a classifier, by one-vs-rest comparison."""

from dataclasses import replace
from math import log

import numpy as np
from Orange.data import Table

from ...core.contrast.stepwise_selection import StepwiseSelector
from ...core.monitor import Monitor
from ...data.dataset import Dataset
from ...data.design import AUTOMATIC_SUBJECT
from ...data.pattern_table import Measure, PatternTable
from ...preprocessing.table_columns import get_row_weights
from ...summaries.base import create_bits_saved_measure, create_count_measures, create_usage_measure
from ..classification.krimp import KrimpModel
from .candidates import mine_contrast_candidates
from .group_counts import GroupCounts
from .group_design import read_group_design
from .group_labels import assign_groups
from .result import create_outcome_measures, create_subject_measures
from .search_space import ContrastData

MAX_PATTERNS_PER_CLASS = 10
"""Trades the completeness of the list against its length."""


def find_class_patterns(model: KrimpModel, data: Table, monitor: Monitor) -> PatternTable:
    """Return, class by class, the items and patterns that are enriched in that class of `data`.

    `model` provides the item encoder, and the usage of each pattern in its class's code table.
    The tests allow for the sampling weights of `data`, and for a detected subject column.
    """
    groups = assign_groups(data, None).drop_empty_groups(get_row_weights(data))
    labeled_rows = np.flatnonzero(groups.codes >= 0)
    table = data[labeled_rows]
    matrix = model.encoder.encode_table(model.data_to_model_domain(table)).matrix
    dataset = Dataset.from_matrix(model.encoder, matrix, table)
    design, _ = read_group_design(data, groups, AUTOMATIC_SUBJECT, None)
    source_rows = labeled_rows[dataset.table_row_indices]
    group_counts = GroupCounts(
        ContrastData(dataset, design), groups.group_names, groups.codes[source_rows], source_rows
    )
    target_groups = group_counts.testable_groups.tolist() if len(groups.group_names) > 1 else []
    context, _ = mine_contrast_candidates(group_counts, max(len(target_groups), 1), monitor)

    differences, pattern_groups, class_supports, bits_saved = [], [], [], []
    for group in target_groups:
        selector = StepwiseSelector(context, group_counts.group_codes == group, True)
        for pattern in selector.select_patterns(MAX_PATTERNS_PER_CLASS):
            differences.append(
                group_counts.create_difference(
                    pattern.itemset, pattern.row_indices, group, pattern.adjusted_neg_log_p
                )
            )
            pattern_groups.append(group)
            class_supports.append(group_counts.count_rows_by_group(pattern.row_indices)[group])
            bits_saved.append(pattern.log_likelihood_gain / log(2))

    patterns = [difference.items for difference in differences]
    class_names = data.domain.class_var.values
    class_by_group = dict(
        zip(groups.codes[labeled_rows].tolist(), data.Y[labeled_rows].tolist(), strict=True)
    )
    classes = [int(class_by_group[group]) for group in pattern_groups]
    model_usages = model.get_usages()
    usages = [
        model_usages.get((class_names[class_index], frozenset(items)), 0)
        for class_index, items in zip(classes, patterns, strict=True)
    ]
    length, support, support_percent = create_count_measures(
        patterns, class_supports, group_counts.group_sizes[pattern_groups]
    )
    percentages = [100 * difference.shares[difference.outcome] for difference in differences]
    measures = [
        Measure("Class", "The class that it marks.", classes, labels=class_names),
        length,
        replace(support, tooltip="The rows of the class that have all these items."),
        replace(
            support_percent,
            values=percentages,
            tooltip="Their share of the class.",
            is_visible=True,
            unit="%",
        ),
        replace(create_usage_measure(usages), is_visible=False),
        replace(create_bits_saved_measure(bits_saved), is_visible=False),
        # The first outcome measure would duplicate `support_percent`.
        *create_outcome_measures(differences, "the class", shows_fractions=True)[1:],
        *create_subject_measures(differences),
    ]
    return PatternTable("Patterns by class", patterns, measures)
