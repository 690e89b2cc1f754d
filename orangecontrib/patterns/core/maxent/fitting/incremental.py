"""Incremental fitting: add one itemset at a time, and refit only the group that it joins."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, expm1, log
from typing import Any

import numpy as np
from scipy.special import logit

from ...matching import Itemset
from ..coroutines import Coroutine
from ..model.base import ItemsetGroup, MaxEntModel
from ..model.decision_diagram import build_diagram
from ..model.forward_backward import LOG_ZERO, NO_TERMINAL_LOG_WEIGHTS
from ..search.node_budget import LARGE_GROUP_NODE_COUNT
from .group_fit import GroupFit

MIN_INITIAL_PROBABILITY = 1e-12
"""Replaces a probability of 0 when initializing parameters, so that they are finite."""

OPTIMISM_FACTOR = 4
"""Scales a fit's predicted remaining gain. A higher one drops fewer good fits, but is slower."""


@dataclass(frozen=True, eq=False)
class CandidateFit:
    """The fit of the group that adding a candidate itemset would create."""

    itemsets: tuple[Itemset, ...]
    """The itemsets of `merged_groups`, then the candidate."""
    merged_groups: tuple[ItemsetGroup, ...]
    """The groups that the new group would replace."""
    entropy_before: float
    """The value of `fit.entropy` for the model without the candidate."""
    fit: GroupFit

    @property
    def gain(self) -> float:
        """The decrease in entropy so far, in bits per row. Further iterations only increase it."""
        return (self.entropy_before - self.fit.entropy) / log(2)

    @property
    def optimistic_gain(self) -> float:
        """`gain`, plus `OPTIMISM_FACTOR` times the remaining gain that the Newton step predicts."""
        if self.fit.has_converged:
            return self.gain
        predicted_nats = self.fit.descent_rate / 2
        return self.gain + OPTIMISM_FACTOR * predicted_nats / log(2)


def compute_initial_weight(frequency: float, log_estimate: float) -> float:
    """Return the weight that moves an itemset's estimate from exp(`log_estimate`) to `frequency`.

    This is line 5 of Algorithm 1, in log space.
    """
    return (
        logit(frequency) - log_estimate + log(-expm1(log_estimate)) if frequency > 0 else LOG_ZERO
    )


def _merge_item_orders(
    groups: Sequence[ItemsetGroup], itemset: Itemset, new_items: np.ndarray
) -> list[int]:
    """Return the item order of the largest of `groups`, extended with all the other items.

    `new_items` and the items of the other groups are inserted after the last item of `itemset`.
    """
    largest_group, *other_groups = sorted(groups, key=lambda group: -group.n_nodes)
    order = largest_group.items.tolist()
    insertion_index = max(
        (index + 1 for index, item in enumerate(order) if item in itemset), default=len(order)
    )
    other_items = [item for group in other_groups for item in group.items.tolist()]
    return order[:insertion_index] + new_items.tolist() + other_items + order[insertion_index:]


class IncrementalModel:
    """A `MaxEntModel` under construction, with the state needed to fit candidate itemsets.

    Attributes:
        model: the model with all accepted itemsets.
        entropy: its entropy in bits per row.
        item_log_probabilities: each item's log probability under the initial model.
    """

    is_coupled = False
    """Whether groups are dependent, so that an estimate is not the product of per-group terms."""
    operation_count = 0
    """Operations spent on row margins, of about a nanosecond each. Long rows take the most."""

    def __init__(
        self, model: MaxEntModel, entropy: float, item_frequencies: np.ndarray, fit_items: bool
    ) -> None:
        """Start from a `model` with no groups. If `fit_items` is false, item logits stay fixed."""
        self.model = model
        self.entropy = entropy
        self.item_log_probabilities = -np.logaddexp(0, -model.logits)
        self._item_frequencies = item_frequencies
        self._fit_items = fit_items
        columns = model.exclusive_groups
        self._column_by_item = (
            np.arange(len(item_frequencies)) if columns is None else columns.column_by_item
        )
        self._group_by_column: dict[int, ItemsetGroup] = {}
        self._itemset_frequencies: dict[ItemsetGroup, np.ndarray] = {}
        self._group_entropies: dict[ItemsetGroup, float] = {}
        """In nats per row. Only defined if groups are independent."""

    def find_overlapping_groups(self, itemset: Itemset) -> tuple[ItemsetGroup, ...]:
        """Return the groups that share a column with `itemset`, in the order of its items."""
        columns = self._column_by_item[list(itemset)].tolist()
        return tuple(dict.fromkeys(filter(None, map(self._group_by_column.get, columns))))

    def has_itemset(self, itemset: Itemset) -> bool:
        """Return whether the model has a constraint on `itemset`."""
        return any(itemset in group.itemsets for group in self.find_overlapping_groups(itemset[:1]))

    def build_superset_index(self) -> tuple[np.ndarray, np.ndarray]:
        """Return an inverted index of the model's itemsets, numbered by descending frequency.

        Returns:
            For each item, the bitset of the itemsets that contain it; and their frequencies.
        """
        entries = [
            (frequency, itemset)
            for group, frequencies in self._itemset_frequencies.items()
            for frequency, itemset in zip(frequencies, group.itemsets, strict=True)
        ]
        entries.sort(reverse=True)
        itemset_masks = np.zeros((len(self._item_frequencies), len(entries) // 64 + 1), np.int64)
        for index, (_, itemset) in enumerate(entries):
            itemset_masks[list(itemset), index // 64] |= np.int64(1) << index % 64
        return itemset_masks, np.array([frequency for frequency, _ in entries], float)

    def is_up_to_date(self, candidate_fit: CandidateFit) -> bool:
        """Return whether the groups that `candidate_fit` merges are still those of the model."""
        itemset = candidate_fit.itemsets[-1]
        return candidate_fit.merged_groups == self.find_overlapping_groups(itemset)

    def prepare_candidates(self, itemsets: Sequence[Itemset]) -> None:
        """Precompute, in one batch, what `start_candidate_fit` needs for each of `itemsets`."""

    def record_estimation_cost(self, itemsets: Sequence[Itemset]) -> None:
        """Add the cost of exact estimates for `itemsets` to `operation_count`."""

    def estimate_coupling_offsets(
        self, indptr: np.ndarray, items: np.ndarray, itemset_indices: np.ndarray
    ) -> Any:
        """Approximate the difference between each log estimate and the sum of its log terms.

        The itemsets are the rows `itemset_indices` of the CSR arrays `indptr` and `items`.
        """
        return 0.0

    def start_candidate_fit(
        self, itemset: Itemset, frequency: float, log_estimate: float, max_nodes: int
    ) -> CandidateFit | None:
        """Initialize a fit of the model with `itemset`; return None if its group is too large.

        Args:
            frequency: the frequency of `itemset` in the data.
            log_estimate: its log probability under the current model.
            max_nodes: the limit on the size of the group's diagram.
        """
        merged_groups = self.find_overlapping_groups(itemset)
        itemsets = (*(member for group in merged_groups for member in group.itemsets), itemset)
        grouped_items = [item for group in merged_groups for item in group.items.tolist()]
        new_items = np.array(sorted(set(itemset).difference(grouped_items)), np.int64)
        item_order = []
        if any(group.n_nodes > LARGE_GROUP_NODE_COUNT for group in merged_groups):
            item_order = _merge_item_orders(merged_groups, itemset, new_items)
        diagram = build_diagram(
            itemsets, max_nodes, self.model.exclusive_groups, self.is_coupled, item_order
        )
        if diagram is None:
            return None

        logits = self.model.logits.copy()
        entropy, terminal_log_weights = self._prepare_merged_group(
            itemset, new_items, merged_groups, logits
        )
        log_estimate = min(log_estimate, -MIN_INITIAL_PROBABILITY)
        excess = (frequency - exp(log_estimate)) / -expm1(log_estimate)
        if self._fit_items and excess > 0:
            # The itemset accounts for part of its items' frequencies, so their logits start lower.
            new_columns = self._column_by_item[new_items].tolist()
            items = new_items[[column not in self._group_by_column for column in new_columns]]
            frequencies = self._item_frequencies[items]
            probabilities = np.maximum(
                (frequencies - excess) / (1 - excess), MIN_INITIAL_PROBABILITY
            )
            logits[items] += logit(probabilities) - logit(frequencies)
            log_estimate += float(np.log(probabilities / frequencies).sum())

        parameters = np.concatenate(
            [
                logits[diagram.items],
                *(group.weights for group in merged_groups),
                [compute_initial_weight(frequency, log_estimate)],
            ]
        )
        target_frequencies = np.concatenate(
            [
                self._item_frequencies[diagram.items],
                *(self._itemset_frequencies[group] for group in merged_groups),
                [frequency],
            ]
        )
        fit = GroupFit(
            diagram, parameters, target_frequencies, self._fit_items, terminal_log_weights
        )
        return CandidateFit(itemsets, merged_groups, entropy, fit)

    def _prepare_merged_group(
        self,
        itemset: Itemset,
        new_items: np.ndarray,
        merged_groups: Sequence[ItemsetGroup],
        logits: np.ndarray,
    ) -> tuple[float, np.ndarray]:
        """Return the current entropy of `merged_groups` and `new_items`, and terminal log weights.

        Updates `logits` in place, so that the merged group reproduces the current model.
        """
        entropy = sum(self._group_entropies[group] for group in merged_groups)
        columns = self.model.exclusive_groups
        for item in new_items.tolist():
            column = int(self._column_by_item[item])
            remaining_fraction = 1.0
            if columns is not None and column in self._group_by_column:
                # The item occurs only in rows that have none of the group's values of its column.
                grouped_siblings = np.intersect1d(
                    self._group_by_column[column].items, columns.get_sibling_items(item)
                )
                remaining_row_count = columns.count_rows_without(column, grouped_siblings.tolist())
                remaining_fraction = remaining_row_count / columns.n_rows
                conditional_frequency = columns.supports[item] / remaining_row_count
                if conditional_frequency == 1:
                    logits[item] = 0.0
                    continue
                logits[item] = logit(conditional_frequency)
                logits[grouped_siblings] -= log(1 - conditional_frequency)
            entropy += (
                remaining_fraction * np.logaddexp(0, logits[item])
                - self._item_frequencies[item] * logits[item]
            )
        return entropy, NO_TERMINAL_LOG_WEIGHTS

    def accept_candidate(self, candidate_fit: CandidateFit) -> Coroutine[Any]:
        """Add the itemset of a converged `candidate_fit` to the model.

        Returns this step's update for `MaxEntModel.apply_updates`, or None if refitting failed.
        """
        yield
        group = self._create_group(candidate_fit)
        for merged_group in candidate_fit.merged_groups:
            del self._itemset_frequencies[merged_group]
            del self._group_entropies[merged_group]
            merged_group.clear_cache()
        self._register_group(group, candidate_fit.fit.target_frequencies[len(group.items) :])
        self._group_entropies[group] = candidate_fit.fit.entropy
        self.model = self.model.apply_updates([group])
        self.entropy -= candidate_fit.gain
        return group

    def _create_group(self, candidate_fit: CandidateFit) -> ItemsetGroup:
        """Return a group with the parameters of `candidate_fit`, reusing its diagram and chain."""
        fit = candidate_fit.fit
        n_items = len(fit.diagram.items)
        group = ItemsetGroup(
            items=fit.diagram.items,
            logits=fit.parameters[:n_items].copy(),
            itemsets=candidate_fit.itemsets,
            weights=fit.parameters[n_items:].copy(),
            log_normaliser=fit.log_normaliser,
            n_nodes=len(fit.diagram.states),
            exclusive_groups=self.model.exclusive_groups,
        )
        vars(group)["inference_state"] = fit.diagram, fit.chain
        return group

    def _register_group(self, group: ItemsetGroup, itemset_frequencies: np.ndarray) -> None:
        """Store the `itemset_frequencies` of `group`, and map its columns to it."""
        self._itemset_frequencies[group] = itemset_frequencies
        columns = self._column_by_item[group.items].tolist()
        self._group_by_column.update(dict.fromkeys(columns, group))
