"""From a miner's patterns to findings. `doc/methods-findings.md` has the method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from ..core.matching import Itemset, find_occurrences
from ..core.significance.p_values import ProductivityTestResult, compute_p_values
from ..core.significance.redundancy import assign_representatives
from ..core.statistics import SIGNIFICANCE_LEVEL, compute_equivalent_pair_p_value
from ..data.dataset import Dataset
from ..data.design import AUTOMATIC_SUBJECT
from ..data.revenue import compute_revenues
from .findings import NO_REPRESENTATIVE, NO_SOURCE, SignificanceResults, argsort_by_strength
from .skipped_columns import describe_skipped_columns
from .support_estimates import SupportEstimates, estimate_supports

_MAX_LENGTH_FOR_PAIRS = 12
"""The pairs of a longer pattern are not tested, since their number is quadratic in its length."""


@dataclass(frozen=True)
class SignificanceOptions:
    """What chance allows for: the kind of null model, and the arguments of `TableDesign`."""

    null_model_kind: str = "auto"
    subject_column: str | None = AUTOMATIC_SUBJECT
    strata_column: str | None = None


class ItemsetTests(NamedTuple):
    """The outcome of `SignificanceEvaluator.test_itemsets`, by itemset."""

    p_values: np.ndarray
    is_significant: np.ndarray
    significant_subsets: list[Itemset]
    """The part that passes the productivity test: the itemset, a proper subset, or nothing."""
    estimates: SupportEstimates


class SignificanceEvaluator:
    """Tests itemsets against the null model and the sampling design of `dataset`."""

    def __init__(self, dataset: Dataset, options: SignificanceOptions) -> None:
        self._dataset = dataset
        self._null_model = dataset.get_null_model(options.null_model_kind)
        self._design = dataset.get_design(options.subject_column, options.strata_column)
        self._data = dataset.get_stratified_data(options.null_model_kind, self._design)
        self._equivalents = self._data.first_equivalent_items.tolist()

    def evaluate_patterns(
        self,
        patterns: Sequence[Itemset],
        supports: np.ndarray,
        is_negative: np.ndarray,
        required_items: Itemset = (),
        known_itemsets: Sequence[Itemset] = (),
        accepted_patterns: Iterable[Itemset] = (),
    ) -> SignificanceResults:
        """Return the results of `patterns`, followed by those of their significant proper subsets.

        Args:
            supports: the support of each pattern.
            is_negative: for each pattern, whether to test it for negative association.
            required_items: if given, a finding must contain one of these.
            known_itemsets: no subset of these is a finding.
            accepted_patterns: all that the miner accepted, including any that it pruned later.
        """
        tests = self.test_itemsets(patterns, supports, is_negative)
        sources = self._derive_subsets(patterns, tests.significant_subsets, is_negative)
        if skipped_description := describe_skipped_columns(self._dataset):
            sources = self._derive_pairs(patterns, accepted_patterns) | sources
        for pattern in patterns:
            sources.pop(pattern, None)
        itemsets, source_indices = list(patterns), np.arange(len(patterns))
        if subsets := list(sources):
            subset_supports = find_occurrences(self._dataset.matrix, subsets).sum(axis=0)
            is_subset_negative = np.zeros(len(subsets), bool)
            subset_tests = self.test_itemsets(subsets, subset_supports, is_subset_negative)
            kept = np.flatnonzero(
                subset_tests.is_significant
                & self._select_new_itemsets(subsets, required_items, known_itemsets)
            )
            itemsets += [subsets[index] for index in kept]
            source_indices = np.append(source_indices, np.array(list(sources.values()))[kept])
            supports = np.append(supports, subset_supports[kept])
            is_negative = np.append(is_negative, is_subset_negative[kept])
            tests = _concatenate_tests(tests, subset_tests, kept)
        estimates, vocabulary = tests.estimates, self._dataset.vocabulary
        is_reported = tests.is_significant & self._select_new_itemsets(
            itemsets, required_items, known_itemsets
        )
        leverages = supports - estimates.expected_supports
        return SignificanceResults(
            patterns=list(map(vocabulary.get_labels, itemsets)),
            supports=supports,
            expected_supports=estimates.expected_supports,
            support_intervals=estimates.intervals,
            p_values=tests.p_values,
            is_negative_association=is_negative,
            representatives=self._group_redundant_itemsets(
                itemsets, leverages, is_negative, is_reported, required_items
            ),
            equivalent_items=self._get_equivalent_labels(set().union(*itemsets)),
            null_model_description=self._null_model.description,
            revenues=compute_revenues(self._dataset, itemsets),
            source_indices=source_indices,
            is_significant=tests.is_significant,
            frequencies=estimates.frequencies,
            known_row_counts=estimates.known_row_counts if self._data.has_missing_values else None,
            subject_counts=estimates.subject_counts,
            subject_column=self._design.subject_column,
            design_description=self._design.description,
            skipped_columns_description=skipped_description,
        )

    def test_itemsets(
        self, itemsets: Sequence[Itemset], supports: np.ndarray, is_negative: np.ndarray
    ) -> ItemsetTests:
        """Test each of `itemsets`, whose row counts are `supports`, in its own direction.

        An itemset with a missing-value item is never significant, but the rest of it is tested.
        """
        is_missing_item = self._dataset.missing_values.is_marker.tolist()
        answers = [tuple(item for item in row if not is_missing_item[item]) for row in itemsets]
        is_complete = np.array(list(map(len, answers))) == list(map(len, itemsets))
        merged = list(map(self._merge_equivalent_items, itemsets))
        estimates = estimate_supports(
            self._data, self._null_model, merged, supports, self._dataset.vocabulary.supports
        )
        tested = list(map(self._merge_equivalent_items, answers))
        result = self._run_productivity_tests(tested, is_negative)
        p_values = np.where(is_complete, result.p_values, 1.0)
        subsets: list[Itemset] = []
        for index, subset in enumerate(result.significant_subsets):
            if not subset and is_complete[index] and self._is_equivalent_pair(tested[index]):
                p_value = self._test_equivalent_pair(supports[index], estimates, index)
                if p_value <= SIGNIFICANCE_LEVEL and not is_negative[index]:
                    subset, p_values[index] = tested[index], p_value
            classes = {self._equivalents[item] for item in subset}
            subsets.append(tuple(x for x in answers[index] if self._equivalents[x] in classes))
        low, high = estimates.intervals.T
        expected = estimates.expected_supports
        is_significant = np.where(is_negative, high < expected, low > expected)
        is_significant &= estimates.has_large_effect
        is_significant &= np.array(list(map(len, subsets))) == list(map(len, itemsets))
        return ItemsetTests(p_values, is_significant, subsets, estimates)

    def _run_productivity_tests(
        self, itemsets: Sequence[Itemset], is_negative: np.ndarray
    ) -> ProductivityTestResult:
        column_by_item = self._dataset.exclusive_groups.column_by_item
        column_items = set(np.flatnonzero(np.bincount(column_by_item)[column_by_item] > 1).tolist())
        return compute_p_values(self._data, itemsets, np.where(is_negative, -1, 1), column_items)

    def _is_equivalent_pair(self, itemset: Itemset) -> bool:
        return len(itemset) == 2 and self._equivalents[itemset[0]] == self._equivalents[itemset[1]]

    def _test_equivalent_pair(self, support: int, estimates: SupportEstimates, index: int) -> float:
        """Return the adjusted p-value of the pair at `index`, counting each subject once."""
        counts = estimates.subject_counts
        scale = 1.0 if counts is None else counts[index] / max(support, 1)
        scale *= self._data.design.effective_row_count / self._data.design.n_rows
        expected = estimates.expected_supports[index]
        return compute_equivalent_pair_p_value(
            scale * support, scale * expected, len(self._equivalents)
        )

    def _merge_equivalent_items(self, itemset: Itemset) -> Itemset:
        """Return `itemset` with one item for each distinct tidset, or a pair if all are equal."""
        distinct = {self._equivalents[item]: item for item in reversed(itemset)}
        return (
            tuple(map(distinct.__getitem__, sorted(distinct))) if len(distinct) > 1 else itemset[:2]
        )

    def _derive_subsets(
        self, patterns: Sequence[Itemset], subsets: Sequence[Itemset], is_negative: np.ndarray
    ) -> dict[Itemset, int]:
        """Return the further candidates that `patterns` contain, each with its first pattern.

        They are the significant `subsets`, and the sets of equivalent items.
        """
        sources: dict[Itemset, int] = {}
        largest_by_class: dict[int, tuple[Itemset, int]] = {}
        is_marker = self._dataset.missing_values.is_marker.tolist()
        has_equivalents = len(set(self._equivalents)) < len(self._equivalents)
        for index in np.flatnonzero(~is_negative).tolist():
            items = [item for item in patterns[index] if not is_marker[item]]
            if subsets[index]:
                sources.setdefault(subsets[index], index)
            if has_equivalents:
                items.sort(key=self._equivalents.__getitem__)
                for first_item, group in groupby(items, self._equivalents.__getitem__):
                    itemset = tuple(group)
                    if len(itemset) > len(largest_by_class.get(first_item, ((first_item,),))[0]):
                        largest_by_class[first_item] = itemset, index
        for itemset, index in largest_by_class.values():
            sources.setdefault(itemset, index)
        return sources

    def _derive_pairs(
        self, patterns: Sequence[Itemset], accepted_patterns: Iterable[Itemset]
    ) -> dict[Itemset, int]:
        """Return the pairs in both arguments, each with its first of `patterns` or `NO_SOURCE`.

        When respondents skip questions, all other answers co-occur. A code table then divides the
        rows of an associated pair among long patterns, or prunes it, so the pair is lost.
        """
        is_marker = self._dataset.missing_values.is_marker.tolist()
        sources: dict[Itemset, int] = {}
        for index, pattern in enumerate([*patterns, *accepted_patterns]):
            items = [item for item in pattern if not is_marker[item]]
            if len(items) <= _MAX_LENGTH_FOR_PAIRS:
                for pair in combinations(items, 2):
                    sources.setdefault(pair, index if index < len(patterns) else NO_SOURCE)
        return sources

    def _select_new_itemsets(
        self, itemsets: Sequence[Itemset], required: Itemset, known_itemsets: Sequence[Itemset]
    ) -> np.ndarray:
        """Return a mask of the `itemsets` that have a `required` item and are in no known one."""
        if not (required or known_itemsets):
            return np.ones(len(itemsets), bool)
        known_sets = [self._get_equivalence_classes(itemset) for itemset in known_itemsets]
        required_set = self._get_equivalence_classes(required)
        return np.array(
            [
                not (required and required_set.isdisjoint(classes))
                and not any(classes <= known_set for known_set in known_sets)
                for classes in map(self._get_equivalence_classes, itemsets)
            ],
            bool,
        )

    def _get_equivalence_classes(self, itemset: Itemset) -> set[int]:
        return {self._equivalents[item] for item in itemset}

    def _group_redundant_itemsets(
        self,
        itemsets: Sequence[Itemset],
        leverages: np.ndarray,
        is_negative: np.ndarray,
        is_reported: np.ndarray,
        required_items: Itemset,
    ) -> np.ndarray:
        """Return `SignificanceResults.representatives`. Each direction is grouped separately."""
        representatives = np.full(len(itemsets), NO_REPRESENTATIVE)
        order = argsort_by_strength(leverages, is_negative)
        common_items = self._get_equivalence_classes(required_items)
        for has_direction in (~is_negative, is_negative):
            reported = order[(is_reported & has_direction)[order]]
            merged = [
                tuple(sorted(self._get_equivalence_classes(itemsets[index]))) for index in reported
            ]
            representatives[reported] = reported[
                assign_representatives(
                    self._dataset.matrix, merged, abs(leverages[reported]), common_items
                )
            ]
        return representatives

    def _get_equivalent_labels(self, items: Iterable[int]) -> dict[str, str]:
        """Return `SignificanceResults.equivalent_items` for `items`."""
        labels, class_sizes = self._dataset.vocabulary.labels, np.bincount(self._equivalents)
        return {
            labels[item]: labels[self._equivalents[item]]
            for item in sorted(items)
            if class_sizes[self._equivalents[item]] > 1
        }


def _concatenate_tests(
    first: ItemsetTests, second: ItemsetTests, indices: np.ndarray
) -> ItemsetTests:
    """Return `first`, followed by the entries of `second` at `indices`."""
    estimates = [
        None if head is None or tail is None else np.concatenate([head, tail[indices]])
        for head, tail in zip(first.estimates, second.estimates, strict=True)
    ]
    return ItemsetTests(
        np.append(first.p_values, second.p_values[indices]),
        np.append(first.is_significant, second.is_significant[indices]),
        first.significant_subsets + [second.significant_subsets[index] for index in indices],
        SupportEstimates._make(estimates),
    )
