"""The summary that Krimp, SHrimp and Slim return."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..core.codetable.state import CodeTableHistory, CodeTableResult, CodeTableState, replay_history
from ..core.jit.gc import disable_gc
from ..core.matching import Itemset, compute_standard_cover
from ..data.dataset import Dataset
from ..data.pattern_table import Measure, resolve_itemsets
from ..exceptions import DataError
from ..utils.formatting import pluralize
from .base import Pattern, Step, Summary, create_usage_measure
from .sh_tree import SHTreeView

_GAIN_DECIMALS = 6
"""Gains are rounded before sorting, so that ties stay in cover order despite summation error."""


@dataclass(frozen=True)
class CodeTablePattern(Pattern):
    """A code table entry. `bits_saved` is the increase in total size if it were removed."""

    usage: int
    """The number of rows whose cover uses the pattern."""
    code_length: float


@dataclass(eq=False, repr=False, kw_only=True)
class CodeTableSummary(Summary):
    """A code table. `patterns` excludes singletons, and is sorted by descending `bits_saved`."""

    patterns: Sequence[CodeTablePattern]
    cover_order: np.ndarray
    """Indices into `patterns`, in the order in which they cover a row."""
    item_usages: np.ndarray
    """For each rank, the number of rows in which the item is covered by its singleton."""
    history: CodeTableHistory | None
    """The accepted and pruned patterns of each step; None after `without_data`."""

    non_finding_label = "only shortens the code"

    @classmethod
    @disable_gc()
    def from_result(
        cls,
        method_name: str,
        dataset: Dataset,
        result: CodeTableResult,
        notes: tuple[str, ...] = (),
    ) -> Self:
        """Return the summary of a search's `result`, with the item labels of `dataset`."""
        table, history, stop_reason, min_support, _ = result
        get_labels = cache(dataset.vocabulary.get_labels)  # most steps are also patterns
        total_usage = table.usages.sum() + table.item_usages.sum()
        patterns_in_cover_order = [
            CodeTablePattern(get_labels(itemset), support, gain, usage, code_length)
            for itemset, support, gain, usage, code_length in zip(
                table.itemsets,
                table.supports.tolist(),
                table.gains.tolist(),
                table.usages.tolist(),
                np.log2(total_usage / table.usages).tolist(),
                strict=True,
            )
        ]
        gain_order = np.argsort(-table.gains.round(_GAIN_DECIMALS), kind="stable")
        step_labels = map(get_labels, history.get_itemsets())
        return cls(
            method_name=method_name,
            vocabulary=dataset.vocabulary,
            dataset=dataset,
            patterns=[patterns_in_cover_order[index] for index in gain_order.tolist()],
            steps=list(map(Step, step_labels, history.total_bits.tolist())),
            bits=table.total_bits,
            baseline_bits=table.baseline_bits,
            ended_by=stop_reason,
            min_support=min_support,
            notes=notes,
            cover_order=np.argsort(gain_order),
            item_usages=table.item_usages,
            history=history,
        )

    @classmethod
    def from_patterns(cls, data: Any, patterns: Any) -> Self:
        """Return the code table in which `patterns` cover `data` in the order given."""
        dataset = Dataset.from_data(data)
        itemsets, notes = resolve_itemsets(dataset.vocabulary, patterns, "pattern")
        non_singletons = [itemset for itemset in itemsets if len(itemset) > 1]
        state = CodeTableState.from_patterns(dataset.transactions, non_singletons)
        empty_history = state.build_history().get_first_steps(0)
        return cls.from_result(
            "Code table",
            dataset,
            CodeTableResult(state.finalize_table(), empty_history, "score"),
            notes,
        )

    def without_data(self, can_act: bool = True) -> Self:
        stripped = super().without_data(can_act)
        stripped.history, stripped.steps = None, ()
        return stripped

    def get_pruned_patterns(self, step: int) -> list[tuple[str, ...]]:
        if self.history is None:
            return []
        pruned_indices = np.flatnonzero(self.history.pruned_at_step == step)
        return [self.steps[int(index)].items for index in pruned_indices]

    def _truncate_steps(self, n_steps: int) -> Self:
        if self.dataset is None or self.history is None:  # only step 0 can be reconstructed
            return replace(
                self,
                patterns=[],
                bits=self.baseline_bits,
                cover_order=self.cover_order[:0],
                item_usages=self.vocabulary.supports,
            )
        history = self.history.get_first_steps(n_steps)
        table = replay_history(self.dataset.transactions, history)
        return self.from_result(
            self.method_name,
            self.dataset,
            CodeTableResult(table, history, "score", self.min_support),
        )

    def sh_tree(self, active_only: bool = False) -> SHTreeView:
        """Return the SH-tree: a prefix tree of the patterns that each mined row contains.

        If `active_only` is true, it has only the patterns that each row's cover uses.
        """
        if self.dataset is None:
            raise DataError("This summary holds no rows, so it has no tree.")
        return SHTreeView(self.dataset, self._get_itemsets_in_cover_order(), active_only)

    def cover(self, data: Any = None) -> list[list[tuple[str, ...]]]:
        """Return the cover of each row of `data`: its patterns, followed by its singletons."""
        used_patterns, used_singletons = self._compute_cover(self.encode_data(data).matrix)
        covers = sp.hstack([used_patterns, used_singletons], format="csr")
        labels_by_entry = [self.patterns[index].items for index in self.cover_order]
        labels_by_entry += [(label,) for label in self.vocabulary.labels]
        flat_covers = [labels_by_entry[entry] for entry in covers.indices.tolist()]
        indptr = covers.indptr.tolist()
        return [flat_covers[start:end] for start, end in zip(indptr, indptr[1:], strict=False)]

    def compute_explanation_matrix(self, data: Any = None) -> sp.csr_array:
        used_patterns, _ = self._compute_cover(self.encode_data(data).matrix)
        return used_patterns[:, np.argsort(self.cover_order)].sorted_indices()

    def row_bits(self, data: Any = None) -> np.ndarray:
        """Return the code length of each row of `data`, in bits.

        Usages are Laplace-smoothed by 1, so that any row has a code. An unseen item costs an escape
        code, as long as that of an entry with usage 1, plus log2(item count + 1) bits.
        """
        rows = self.encode_data(data)
        used_patterns, used_singletons = self._compute_cover(rows.matrix)
        usages = np.array([self.patterns[index].usage for index in self.cover_order]) + 1.0
        item_usages = self.item_usages + 1.0
        total_usage = usages.sum() + item_usages.sum()
        escape_bits = np.log2(total_usage * (len(item_usages) + 1))
        pattern_bits = used_patterns @ np.log2(total_usage / usages)
        singleton_bits = used_singletons @ np.log2(total_usage / item_usages)
        return pattern_bits + singleton_bits + escape_bits * rows.unseen_counts

    def _compute_cover(self, matrix: sp.csr_array) -> tuple[sp.csr_array, sp.csr_array]:
        """Return the patterns, in cover order, and singletons that each row of `matrix` uses."""
        return compute_standard_cover(matrix, self._get_itemsets_in_cover_order())

    def _get_itemsets_in_cover_order(self) -> list[Itemset]:
        itemsets = self.itemsets
        return [itemsets[index] for index in self.cover_order]

    def _create_method_measures(self) -> list[Measure]:
        tooltip = "The bits it takes to name the pattern. Much-used patterns get short codes."
        code_lengths = [pattern.code_length for pattern in self.patterns]
        usage_measure = create_usage_measure([pattern.usage for pattern in self.patterns])
        return [usage_measure, Measure("Code length", tooltip, code_lengths, 2, is_visible=False)]

    def _explain_empty_result(self) -> str:
        vocabulary = self.vocabulary
        max_support = int(vocabulary.supports[0])
        percentage = 100 * max_support / vocabulary.n_rows
        if vocabulary.n_rows == 1:
            return "The data has one row, and a pattern is what rows share. Give it more rows."
        if self.ended_by == "budget":
            return f"No pattern was found in time. {self.notes[-1]}"
        if self.min_support is not None and self.min_support > max_support:
            return (
                f"Nothing is in {pluralize(self.min_support, 'row')}: the commonest item, "
                f"“{vocabulary.labels[0]}”, is in {max_support:,} ({percentage:.3g}%). "
                + ("Lower the minimum support." if max_support > 1 else "Give it more rows.")
            )
        if not isinstance(getattr(self.miner, "candidates", "all"), str):
            return "None of the candidates that the settings allow makes the description shorter."
        can_lower_support = self.min_support is not None and self.min_support > 2
        advice = "Try a lower minimum support." if can_lower_support else "More rows may show some."
        return f"No pattern makes the description of the data shorter. {advice}"
