"""Findings: the significant, non-redundant itemsets of a summary, and their measures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..data.pattern_table import Measure
from ..data.revenue import create_revenue_measures
from ..utils.pickle_registry import Storable

AssociationDirection = Literal["together", "apart"]

NO_REPRESENTATIVE = -1
NO_SOURCE = -1
MIN_EXPECTED_SUPPORT = 1e-30
"""Keeps a ratio to the expected support finite."""


@dataclass(frozen=True)
class Finding(Storable):
    """An itemset whose support differs significantly from that under the null model.

    It is a pattern of the summary or a subset of one. All its fields describe `items`.
    """

    items: tuple[str, ...]
    support: int
    """The number of rows that contain all the items."""
    by_chance: float
    """The expected support under the null model."""
    ratio: float
    """`support` divided by `by_chance`; with sampling weights, a ratio of weighted frequencies."""
    interval: tuple[float, float]
    """The 95% interval of `ratio`."""
    p_value: float
    """Adjusted for a search among all itemsets."""
    direction: AssociationDirection
    core: tuple[str, ...]
    """Equal to `items`, except in a summary that version 0.2.0 saved with its findings."""
    index: int | None
    """The index of a pattern of the summary that equals or contains `items`; None if pruned."""
    variants: tuple["Finding", ...] = ()
    """Significant patterns that are redundant with this one, such as its subsets and supersets."""
    revenue: float | None = None
    """The amount paid for its items in the baskets that contain all of them, if that is known."""
    subject_count: int | None = None
    """The number of subjects, such as customers, that have a row with the items; None without."""
    share: float | None = None
    """The weighted fraction with the items, among the rows in which all their columns are known."""


@dataclass(frozen=True, eq=False)
class SignificanceResults(Storable):
    """Parallel sequences for a summary's patterns and then for their significant proper subsets.

    It contains no rows. The fields with a default are absent from results of format version 2.
    """

    patterns: Sequence[tuple[str, ...]]
    supports: np.ndarray
    expected_supports: np.ndarray
    support_intervals: np.ndarray
    """Shape (patterns, 2): the 95% interval of the support."""
    p_values: np.ndarray
    is_negative_association: np.ndarray
    representatives: np.ndarray
    """For a finding its own index, for a variant its finding's, and else `NO_REPRESENTATIVE`."""
    equivalent_items: dict[str, str]
    """For an item whose tidset equals that of others, a label that all of them map to."""
    null_model_description: str
    revenues: np.ndarray | None = None
    source_indices: np.ndarray | None = None
    """The index of the summary's pattern that equals or contains the itemset, or `NO_SOURCE`."""
    is_significant: np.ndarray | None = None
    """True also for an itemset that is unreported because it is known or lacks a required item."""
    frequencies: np.ndarray | None = None
    known_row_counts: np.ndarray | None = None
    """The rows in which all columns of the itemset are known; None if no value is missing."""
    subject_counts: np.ndarray | None = None
    subject_column: str | None = None
    design_description: str = ""
    skipped_columns_description: str = ""
    significant_subsets: Sequence[tuple[str, ...]] | None = None
    """Only in format version 2, which tested a subset and reported the whole pattern."""

    @cached_property
    def display_order(self) -> np.ndarray:
        """Findings, strongest first, each followed by its variants; then the other patterns."""
        indices = np.arange(len(self.representatives))
        leverages = self.supports - self.expected_supports
        ranks = np.argsort(argsort_by_strength(leverages, self.is_negative_association))
        is_unreported = self.representatives == NO_REPRESENTATIVE
        group_ranks = np.where(is_unreported, len(indices) + indices, ranks[self.representatives])
        return np.lexsort((ranks, self.representatives != indices, group_ranks))

    @cached_property
    def support_ratios(self) -> np.ndarray:
        """Shape (patterns, 3): the support and its interval, divided by the expected support."""
        supports = np.column_stack([self.supports, self.support_intervals])
        return supports / np.maximum(self.expected_supports, MIN_EXPECTED_SUPPORT)[:, None]

    @cached_property
    def findings(self) -> list[Finding]:
        reported_count = np.count_nonzero(self.representatives != NO_REPRESENTATIVE)
        groups: dict[int, list[int]] = {}
        for index in self.display_order[:reported_count].tolist():
            groups.setdefault(self.representatives[index], []).append(index)
        return [self._create_finding(index, variants) for index, *variants in groups.values()]

    def _create_finding(self, index: int, variant_indices: Sequence[int] = ()) -> Finding:
        ratio, low, high = self.support_ratios[index].tolist()
        source_index = index if self.source_indices is None else int(self.source_indices[index])
        return Finding(
            items=self.patterns[index],
            support=int(self.supports[index]),
            by_chance=float(self.expected_supports[index]),
            ratio=ratio,
            interval=(low, high),
            p_value=float(self.p_values[index]),
            direction="apart" if self.is_negative_association[index] else "together",
            core=(self.significant_subsets or self.patterns)[index],
            index=None if source_index == NO_SOURCE else source_index,
            variants=tuple(map(self._create_finding, variant_indices)),
            revenue=None if self.revenues is None else float(self.revenues[index]),
            subject_count=None if self.subject_counts is None else int(self.subject_counts[index]),
            share=None if self.frequencies is None else float(self.frequencies[index]),
        )

    def create_annotations(self, non_finding_label: str) -> list[str]:
        """Return the text to show after each pattern: `non_finding_label`, a direction or ""."""
        is_unreported = self.representatives == NO_REPRESENTATIVE
        conditions = [self.is_excluded, is_unreported, self.is_negative_association]
        return np.select(
            conditions, ["already known", non_finding_label, "keep apart"], ""
        ).tolist()

    @property
    def is_excluded(self) -> np.ndarray:
        """The itemsets that are significant, but are part of a known pattern."""
        is_unreported = self.representatives == NO_REPRESENTATIVE
        return is_unreported & (False if self.is_significant is None else self.is_significant)

    def _create_design_measures(self) -> list[Measure]:
        measures = []
        if self.subject_counts is not None:
            tooltip = f"Its subjects, by “{self.subject_column}”; a row without one counts."
            measures.append(Measure("Subjects", tooltip, self.subject_counts))
        if self.known_row_counts is not None:
            tooltip = "The rows in which none of its columns is empty. It is tested among these."
            measures.append(Measure("Known rows", tooltip, self.known_row_counts, is_visible=False))
        return measures

    def create_measures(self, non_finding_label: str) -> list[Measure]:
        """Return the table columns; `non_finding_label` is the verdict of an unreported pattern."""
        is_unreported = self.representatives == NO_REPRESENTATIVE
        is_finding = self.representatives == np.arange(len(self.representatives))
        finding_numbers = np.empty(len(self.representatives))
        finding_numbers[self.display_order] = np.cumsum(is_finding[self.display_order])
        ratio, low, high = self.support_ratios.T
        return [
            Measure(
                "By chance",
                f"The rows that chance alone would give. {self.null_model_description}",
                self.expected_supports,
                1,
                bar_type="expected",
            ),
            Measure(
                "Ratio",
                "Its rows, divided by the rows by chance.",
                ratio,
                2,
                unit="×",
                visible_when_show_all=False,
            ),
            *self._create_design_measures(),
            *create_revenue_measures(self.revenues),
            Measure("Ratio from", "The low end of its 95% interval.", low, 2, is_visible=False),
            Measure("Ratio to", "The high end of its 95% interval.", high, 2, is_visible=False),
            Measure(
                "p-value",
                "At most how often chance would give such evidence for any itemset at all.",
                self.p_values,
                None,
                is_visible=False,
            ),
            Measure(
                "Verdict",
                "A finding goes beyond chance; a variant does too, but repeats a finding.",
                np.where(is_unreported, 2, ~is_finding),
                labels=("finding", "variant", non_finding_label),
                is_visible=False,
            ),
            Measure(
                "Direction",
                "Whether the items go together or keep apart.",
                self.is_negative_association,
                labels=("together", "apart"),
                is_visible=False,
            ),
            Measure(
                "Finding",
                "The number of the finding, which its variants share.",
                np.where(is_unreported, np.nan, finding_numbers),
                is_visible=False,
            ),
        ]


def argsort_by_strength(leverages: np.ndarray, is_negative: np.ndarray) -> np.ndarray:
    """Return the order by descending absolute leverage, with negative associations last."""
    return np.lexsort((-abs(leverages).round(6), is_negative))
