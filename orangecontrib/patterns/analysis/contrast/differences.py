"""Selection of the candidates that differ between groups, and of those that all groups share."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.contrast.screening import (
    MIN_NEG_LOG_P,
    ContrastPattern,
    ContrastSearchContext,
    build_occurrence_matrix,
)
from ...core.contrast.stepwise_selection import StepwiseSelector
from ...core.matching import Itemset
from ...core.monitor import Monitor
from .group_counts import GroupCounts
from .result import Difference


def select_differences(
    group_counts: GroupCounts,
    context: ContrastSearchContext,
    target_groups: Sequence[int],
    max_differences: int,
    monitor: Monitor,
) -> tuple[list[Difference], bool]:
    """Run a one-vs-rest stepwise selection for each of `target_groups`, and merge the results.

    Returns:
        At most `max_differences` differences, by decreasing log-likelihood gain, and whether
        that list is truncated.
    """
    selected: list[tuple[ContrastPattern, int]] = []
    is_truncated = False
    for index, group in enumerate(target_groups):
        monitor.raise_if_stopped()
        selector = StepwiseSelector(context, group_counts.group_codes == group)
        selected += [(pattern, group) for pattern in selector.select_patterns(max_differences)]
        is_truncated |= selector.is_truncated
        monitor.report_progress((index + 1) / len(target_groups))

    has_multiple_targets = len(target_groups) > 1
    n_rows = len(group_counts.group_codes)
    reported: list[tuple[np.ndarray, list[int]]] = []
    differences: list[Difference] = []
    for pattern, group in sorted(selected, key=lambda pair: -pair[0].log_likelihood_gain):
        # The selection for another group may have returned the same or a correlated pattern.
        if has_multiple_targets and _is_redundant(pattern, group, reported, n_rows):
            continue
        if len(differences) == max_differences:
            return differences, True
        enriched_groups = group_counts.find_enriched_groups(
            pattern.itemset, pattern.row_indices, pattern.log_bonferroni_factor + MIN_NEG_LOG_P
        )
        reported.append((pattern.row_indices, [group, *enriched_groups]))
        outcome = group
        other_groups: list[int] = []
        if has_multiple_targets:
            if enriched_groups and pattern.sign < 0:
                outcome = enriched_groups[0]
            other_groups = [other for other in enriched_groups if other != outcome]
        differences.append(
            group_counts.create_difference(
                pattern.itemset,
                pattern.row_indices,
                outcome,
                pattern.adjusted_neg_log_p,
                other_groups,
            )
        )
    return differences, is_truncated


def _is_redundant(
    pattern: ContrastPattern,
    group: int,
    reported: Sequence[tuple[np.ndarray, list[int]]],
    n_rows: int,
) -> bool:
    """Return whether `pattern`, selected for `group`, duplicates a reported difference.

    `reported` has the tidset and the groups of each such difference. An equal tidset is always a
    duplicate. A correlated one is if `pattern` is depleted in `group`, or if the difference is
    already reported for `group`.
    """
    return any(
        np.array_equal(reported_rows, pattern.row_indices)
        or (
            (pattern.sign < 0 or group in reported_groups)
            and _are_correlated(reported_rows, pattern.row_indices, n_rows)
        )
        for reported_rows, reported_groups in reported
    )


def _are_correlated(first_rows: np.ndarray, second_rows: np.ndarray, n_rows: int) -> bool:
    """Return whether two tidsets over `n_rows` rows correlate positively, with r² above 1/2."""
    first_frequency = len(first_rows) / n_rows
    second_frequency = len(second_rows) / n_rows
    joint_frequency = len(np.intersect1d(first_rows, second_rows, assume_unique=True)) / n_rows
    covariance = joint_frequency - first_frequency * second_frequency
    variance_product = (
        first_frequency * (1 - first_frequency) * second_frequency * (1 - second_frequency)
    )
    return covariance > 0 and 2 * covariance**2 > variance_product


def find_shared_patterns(
    group_counts: GroupCounts,
    itemsets: Sequence[Itemset],
    differences: Sequence[Difference],
    outcome: int,
) -> Iterator[Difference]:
    """Yield the `itemsets` that are about equally frequent in all groups.

    Subsets and supersets of any of `differences` are skipped. The rates and ratios in the result
    refer to the group with index `outcome`.
    """

    def is_nested_with_difference(itemset: Itemset) -> bool:
        labels = set(group_counts.contrast_data.get_item_labels(itemset))
        return any(
            labels.issubset(difference.items) or labels.issuperset(difference.items)
            for difference in differences
        )

    occurrences = build_occurrence_matrix(group_counts.contrast_data.matrix, itemsets)
    tidsets = np.split(occurrences.indices, occurrences.indptr[1:])
    for itemset, rows in zip(itemsets, tidsets, strict=False):
        is_candidate = len(rows) and not is_nested_with_difference(itemset)
        if is_candidate and group_counts.is_shared(itemset, rows):
            yield group_counts.create_difference(itemset, rows, outcome)
