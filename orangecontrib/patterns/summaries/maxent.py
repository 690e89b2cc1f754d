"""The summary that MTV returns: patterns, and the maximum entropy model that they define."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import Any, Self

import numpy as np
from Orange.data import Table

from ..core.matching import find_occurrences
from ..core.maxent.coroutines import run_to_completion
from ..core.maxent.model.base import ESCAPE_BITS, ItemsetGroup, MaxEntModel
from ..core.monitor import Monitor
from ..core.transactions import Transactions
from ..data.pattern_table import Measure, PatternTable, parse_pattern
from ..significance.findings import AssociationDirection
from ..utils.formatting import quote_names
from .base import Pattern, Summary
from .sampling import sample_synthetic_table

DIRECTION_LABELS = ("less often", "more often")


@dataclass(frozen=True)
class MaxEntPattern(Pattern):
    """An itemset that MTV added to the model as a frequency constraint."""

    expected: float
    """The expected support under the model just before the pattern was added."""
    score: float
    """The score in bits just after the pattern was added."""
    rest_support: int = 0
    """The support of the pattern without the required items; 0 if no items are required."""


@dataclass(frozen=True)
class TransactionBlock:
    """The observed and expected count of the rows with exactly one subset of the patterns."""

    patterns: tuple[int, ...]
    """Indices into the summary's patterns."""
    observed: int
    expected: float


@dataclass(eq=False, repr=False, kw_only=True)
class MaxEntSummary(Summary):
    """MTV's result. `baseline_bits` is the score with the background itemsets and no patterns."""

    patterns: Sequence[MaxEntPattern]
    background: tuple[tuple[str, ...], ...]
    """The itemsets that were given as background knowledge."""
    initial_model: MaxEntModel
    """The model before the first pattern."""
    model_updates: tuple[ItemsetGroup | MaxEntModel, ...]
    """For each step, the refitted part: one group, or the whole model if it has row margins."""
    chance_kind: str = "items"
    empty_reason: str = ""
    """Why there are no patterns; empty if the null model simply explains the data."""
    required_items_frequency: float = 1.0
    """The fraction of the rows that contain the required items."""

    @property
    def model(self) -> MaxEntModel:
        """The model after the last pattern."""
        return self.initial_model.apply_updates(self.model_updates)

    def frequency(self, labels: Iterable[str] | str) -> float:
        """Return the model's estimate of the fraction of rows that contain all of `labels`."""
        labels = parse_pattern(labels) if isinstance(labels, str) else labels
        itemset = self.vocabulary.to_itemset(labels)
        return exp(run_to_completion(self.model.estimate_log_frequencies([itemset]))[0])

    def sample(
        self, n_rows: int | None = None, seed: int | None = 0, monitor: Monitor | None = None
    ) -> Table:
        """Return synthetic rows, sampled exactly from the model, in the mined data's columns.

        Args:
            n_rows: the number of rows; by default, as many as were mined.
            seed: the random seed; None gives different rows at each call.
            monitor: receives the progress, and can cancel the sampling.
        """
        n_rows = self.vocabulary.n_rows if n_rows is None else n_rows
        return sample_synthetic_table(
            self.model, self.vocabulary, self.dataset, n_rows, seed, monitor or Monitor()
        )

    def row_bits(self, data: Any = None) -> np.ndarray:
        """Return the code length of each row of `data`, in bits.

        An unseen item costs 32 bits, and so does each frequency constraint of 0 or 1 that the row
        violates. Violating a constraint that they only imply costs about as much, or more.
        """
        rows = self.encode_data(data)
        return self.model.compute_row_bits(rows.matrix) + ESCAPE_BITS * rows.unseen_counts

    def blocks(self, data: Any = None) -> list[TransactionBlock]:
        """Return the transaction blocks that occur in `data`, by descending row count."""
        occurrences = self.occurrences(data)
        if occurrences.shape[0] == 0:
            return []
        blocks = Transactions.from_matrix(occurrences)
        expected_counts = blocks.n_rows * self.model.compute_block_probabilities(
            self.itemsets, blocks.matrix
        )
        indptr, pattern_indices = blocks.indptr.tolist(), blocks.indices.tolist()
        return [
            TransactionBlock(
                tuple(pattern_indices[indptr[block] : indptr[block + 1]]),
                int(blocks.weights[block]),
                float(expected_counts[block]),
            )
            for block in np.argsort(-blocks.weights, kind="stable").tolist()
        ]

    def _truncate_steps(self, n_steps: int) -> Self:
        return replace(
            self,
            patterns=self.patterns[:n_steps],
            steps=self.steps[:n_steps],
            model_updates=self.model_updates[:n_steps],
            bits=self.steps[n_steps - 1].bits if n_steps else self.baseline_bits,
        )

    def build_pattern_table(self, include_significance: bool = True) -> PatternTable:
        """Return the pattern table, with the confidence and frequency of any required items."""
        pattern_table = super().build_pattern_table(include_significance)
        if not (self.required_items and self.patterns):
            return pattern_table
        confidences = [
            100 * pattern.support / max(pattern.rest_support, 1) for pattern in self.patterns
        ]
        if subsets := pattern_table.patterns[len(self.patterns) :]:
            confidences += self._compute_required_confidences(subsets)
        frequencies = [100 * self.required_items_frequency] * len(confidences)
        names = quote_names(self.required_items)
        confidence_tooltip = (
            f"Of the rows that have the pattern's other items, the share that also has {names}."
        )
        frequency_tooltip = f"The share of all rows that has {names}."
        extra_measures = [
            Measure("Rate (%)", confidence_tooltip, confidences, 1, unit="%"),
            Measure("Overall (%)", frequency_tooltip, frequencies, 1, unit="%"),
        ]
        return replace(pattern_table, measures=[*pattern_table.measures, *extra_measures])

    def _compute_required_confidences(self, patterns: Sequence[Sequence[str]]) -> list[float]:
        """Return the percentage of the rows with each pattern's other items that contain it."""
        if self.dataset is None:
            return [np.nan] * len(patterns)
        others = [set(items).difference(self.required_items) or items for items in patterns]
        itemsets = list(map(self.vocabulary.to_itemset, (*patterns, *others)))
        counts = find_occurrences(self.dataset.matrix, itemsets).sum(axis=0).reshape(2, -1)
        return (100 * counts[0] / counts[1]).tolist()

    def _get_known_patterns(self) -> Sequence[tuple[str, ...]]:
        return self.background

    def _get_directions(self) -> list[AssociationDirection]:
        return [
            "together" if pattern.support > pattern.expected else "apart"
            for pattern in self.patterns
        ]

    def _create_method_measures(self) -> list[Measure]:
        expected_supports = [pattern.expected for pattern in self.patterns]
        is_positive = [pattern.support > pattern.expected for pattern in self.patterns]
        ranks = range(1, len(self.patterns) + 1)
        scores = [pattern.score for pattern in self.patterns]
        tooltip = (
            "The rows that would have these items, judging by chance and the earlier patterns."
        )
        return [
            Measure("Rank", "The order in which they were found.", ranks, is_visible=False),
            Measure("Expected", tooltip, expected_supports, 1, bar_type="expected"),
            Measure(
                "Occurs", "More or less often than expected.", is_positive, labels=DIRECTION_LABELS
            ),
            Measure("Score", "The bits with the patterns so far.", scores, 1, is_visible=False),
        ]

    def _explain_empty_result(self) -> str:
        if self.empty_reason:
            return self.empty_reason
        if self.vocabulary.has_too_few_rows and not self.background:
            return "No pattern is worth its cost. The rows are too few to tell any from chance."
        prefix = "Apart from the known patterns, the" if self.background else "The"
        return f"{prefix} data looks like chance: no pattern is worth its cost."
