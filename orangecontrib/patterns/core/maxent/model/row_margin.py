"""The model with row margins: it also matches the distribution of row lengths.

p(row) = fraction(n) * weight(row) / Z[n] for a row of n items (Mampaey, Vreeken and Tatti 2012).
Z is the product of a polynomial for each group and one for the ungrouped items, so all of them are
coupled, but only through their item counts. Constant items do not count toward the length.
Polynomials are arrays of log coefficients. A message is an array of log factors by item count.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import exp, log1p
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...bitset import has_bit
from ...jit.decorators import force_inline, kernel
from ...matching import Itemset, pack_itemsets
from ..coroutines import MAX_OPERATIONS_PER_CALL, Coroutine
from .base import ItemsetGroup, MaxEntModel, find_block_constraints
from .decision_diagram import DecisionDiagram, get_terminal_item_counts
from .forward_backward import LOG_ZERO
from .inference import is_item_class_forbidden, is_item_class_required
from .symmetric_polynomials import (
    NEGLIGIBLE_LOG_RATIO,
    SymmetricPolynomial,
    log_convolve,
    log_correlate,
    log_correlate_complements,
)

UNGROUPED, CONSTANT = -1, -2
"""The values of `RowMarginModel.group_by_item` for items that are in no group."""

QUERY_OVERHEAD_PER_LENGTH = 8
"""The assumed fixed operations of a query for each row length. It only sets the size of a batch."""


def compute_group_polynomial(
    diagram: DecisionDiagram,
    logits: np.ndarray,
    weights: np.ndarray,
    is_present: np.ndarray | None = None,
    constraints: np.ndarray | None = None,
) -> np.ndarray:
    """Return, for each count n, the log of the total weight of the n-subsets of a group's items.

    Args:
        diagram: the group's diagram, which must track the item count.
        logits: one for each of `diagram.items`.
        weights: one for each itemset.
        is_present: a mask over all items. Only subsets that contain the marked items are summed.
        constraints: a row from `find_block_constraints`. Only subsets in that block are summed.
    """
    is_forced = np.zeros(len(logits), bool) if is_present is None else is_present[diagram.items]
    if constraints is None:
        constraints = np.full(len(weights), -1, np.int8)
    log_forward = np.full(len(diagram.states), LOG_ZERO)
    _sum_path_weights(diagram, logits, weights, is_forced, constraints, log_forward)
    polynomial = np.empty(len(logits) + 1)
    polynomial[get_terminal_item_counts(diagram)] = log_forward[-len(polynomial) :]
    return polynomial


@force_inline
def _log_add_exp(first: float, second: float) -> float:
    difference = abs(first - second)
    return max(first, second) + (
        log1p(exp(-difference)) if difference < NEGLIGIBLE_LOG_RATIO else 0.0
    )


@kernel
def _sum_path_weights(
    diagram: DecisionDiagram,
    logits: np.ndarray,
    weights: np.ndarray,
    is_forced: np.ndarray,
    constraints: np.ndarray,
    log_forward: np.ndarray,
) -> None:
    """Write the log of the total weight of the paths to each node to `log_forward`.

    Only paths that satisfy `constraints` and contain the items in `is_forced` are summed.
    `log_forward` must be filled with `LOG_ZERO`.
    """
    log_forward[0] = 0.0
    for layer in range(len(logits)):
        completed_itemsets = diagram.completed_itemsets[
            diagram.completed_indptr[layer] : diagram.completed_indptr[layer + 1]
        ]
        may_be_absent = not (
            is_forced[layer] or is_item_class_required(diagram, constraints, layer)
        )
        for node in range(diagram.node_indptr[layer], diagram.node_indptr[layer + 1]):
            if log_forward[node] < LOG_ZERO / 2:
                continue
            low_child, high_child = diagram.children[node, 0], diagram.children[node, 1]
            if may_be_absent:
                log_forward[low_child] = _log_add_exp(log_forward[low_child], log_forward[node])
            if not is_item_class_forbidden(diagram, constraints, layer, node):
                log_weight = log_forward[node] + logits[layer]
                for index in completed_itemsets:
                    log_weight += weights[index] * has_bit(diagram.states[node], index)
                log_forward[high_child] = _log_add_exp(log_forward[high_child], log_weight)


def _multiply_polynomials(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return log_convolve(first, second, len(first) + len(second) - 1)


class PartitionFunction(NamedTuple):
    """The polynomial Z, with its factors and their partial products from the forward pass."""

    ungrouped_polynomial: SymmetricPolynomial
    group_polynomials: list[np.ndarray]
    prefix_products: list[np.ndarray]
    """Entry k is the product of the first k of `group_polynomials`, for k from 0 to all."""
    log_normalisers: np.ndarray
    """For each row length n, log(Z[n])."""
    length_log_weights: np.ndarray
    """For each row length n, log(fraction(n) / Z[n])."""

    @classmethod
    def from_factors(
        cls,
        ungrouped_logits: np.ndarray,
        group_polynomials: list[np.ndarray],
        length_distribution: np.ndarray,
    ) -> "PartitionFunction":
        """Multiply `group_polynomials` and the polynomial of `ungrouped_logits`.

        Z is truncated to the row lengths that `length_distribution` covers.
        """
        n_lengths = len(length_distribution)
        ungrouped_polynomial = SymmetricPolynomial(ungrouped_logits, n_lengths - 1)
        prefix_products = list(
            accumulate(group_polynomials, _multiply_polynomials, initial=np.zeros(1))
        )
        log_normalisers = log_convolve(
            ungrouped_polynomial.log_coefficients, prefix_products[-1], n_lengths
        )
        is_observed = length_distribution > 0
        length_log_weights = np.full(n_lengths, LOG_ZERO)
        length_log_weights[is_observed] = (
            np.log(length_distribution[is_observed]) - log_normalisers[is_observed]
        )
        return cls(
            ungrouped_polynomial,
            group_polynomials,
            prefix_products,
            log_normalisers,
            length_log_weights,
        )

    def compute_ungrouped_count_distribution(self) -> np.ndarray:
        """Return the probability of each number of ungrouped items in a row."""
        polynomial = self.ungrouped_polynomial.log_coefficients
        message = log_correlate(self.length_log_weights, self.prefix_products[-1], len(polynomial))
        return np.exp(polynomial + message)

    def compute_message_to_groups(self) -> np.ndarray:
        """Return the log factor for each count of grouped items, summing out the ungrouped ones."""
        return log_correlate(
            self.length_log_weights,
            self.ungrouped_polynomial.log_coefficients,
            len(self.prefix_products[-1]),
        )

    def compute_terminal_log_weights(self) -> list[np.ndarray]:
        """Run the backward pass: return, for each group, the log factor for each item count."""
        message = self.compute_message_to_groups()
        terminal_log_weights = []
        for polynomial, prefix_product in zip(
            self.group_polynomials[::-1], self.prefix_products[-2::-1], strict=True
        ):
            terminal_log_weights.append(log_correlate(message, prefix_product, len(polynomial)))
            message = log_correlate(message, polynomial, len(prefix_product))
        return terminal_log_weights[::-1]


@dataclass(frozen=True, eq=False)
class RowMarginModel(MaxEntModel):
    """A model with a fixed distribution of row lengths, which couples its groups."""

    length_distribution: np.ndarray = field(kw_only=True)
    """For each length, the fraction of the rows that have it."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("logits", "groups", "length_distribution")}

    def apply_updates(self, updates: Sequence[Any]) -> MaxEntModel:
        """Return the last of `updates`, if any. Each step refits and stores a whole model."""
        return updates[-1] if updates else self

    @cached_property
    def group_by_item(self) -> np.ndarray:
        """For each item, the index of its group, or `UNGROUPED`, or `CONSTANT`."""
        group_by_item = np.where(np.isinf(self.logits), CONSTANT, UNGROUPED)
        for index, group in enumerate(self.groups):
            group_by_item[group.items] = index
        return group_by_item

    @cached_property
    def partition_function(self) -> PartitionFunction:
        polynomials = [self.compute_polynomial(group) for group in self.groups]
        return PartitionFunction.from_factors(
            self.logits[self.group_by_item == UNGROUPED], polynomials, self.length_distribution
        )

    def compute_polynomial(
        self,
        group: ItemsetGroup,
        is_present: np.ndarray | None = None,
        constraints: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the polynomial of `group`. `compute_group_polynomial` describes the conditions."""
        diagram = group.inference_state[0]
        return compute_group_polynomial(
            diagram, self.logits[diagram.items], group.weights.copy(), is_present, constraints
        )

    def marginalize_ungrouped_items(
        self, itemsets: Sequence[Itemset], are_present: bool
    ) -> np.ndarray:
        """For each of `itemsets`, sum out the ungrouped items that are not in it.

        Returns one message per itemset, over the count of the grouped items plus the itemset's
        ungrouped items. With `are_present`, the latter are fixed as present, and the message is
        over the count of the grouped items alone.
        """
        is_ungrouped = self.group_by_item == UNGROUPED
        indptr, items = pack_itemsets(itemsets)
        indptr = np.concatenate([[0], np.cumsum(is_ungrouped[items])])[indptr]
        items = items[is_ungrouped[items]]
        lengths = np.diff(indptr)
        message_size = len(self.partition_function.prefix_products[-1])
        if not are_present:
            message_size += int(lengths.max())
        offsets = lengths if are_present else np.zeros_like(lengths)
        messages = log_correlate_complements(
            self.logits,
            is_ungrouped,
            self.partition_function.length_log_weights,
            (indptr, items),
            offsets,
            message_size,
        )
        if not are_present:
            return messages
        segment_ids = np.repeat(np.arange(len(lengths)), lengths)
        return messages + np.bincount(segment_ids, self.logits[items], len(lengths))[:, None]

    def estimate_log_frequencies(self, itemsets: Sequence[Itemset]) -> Coroutine[np.ndarray]:
        """Return, for each of `itemsets`, the log probability that a row contains it."""
        log_estimates = np.empty(len(itemsets))
        is_present = np.zeros(len(self.logits), bool)
        query_cost = len(self.length_distribution) * (
            QUERY_OVERHEAD_PER_LENGTH + len(self.partition_function.prefix_products[-1])
        )
        batch_size = 2 + MAX_OPERATIONS_PER_CALL // query_cost
        for start in range(0, len(itemsets), batch_size):
            batch = itemsets[start : start + batch_size]
            messages = self.marginalize_ungrouped_items(batch, are_present=True)
            log_estimates[start : start + batch_size] = messages[:, 0]  # final if no groups exist
            yield
            for offset, itemset in enumerate(batch if self.groups else ()):
                is_present[list(itemset)] = True
                overlapping_groups = set(self.group_by_item[list(itemset)].tolist())
                message = messages[offset]
                for index, polynomial in enumerate(self.partition_function.group_polynomials):
                    if index in overlapping_groups:
                        polynomial = self.compute_polynomial(self.groups[index], is_present)
                    message = log_correlate(message, polynomial, len(message) - len(polynomial) + 1)
                log_estimates[start + offset] = message[0]
                is_present[list(itemset)] = False
                yield
        return np.where(log_estimates < LOG_ZERO / 4, -np.inf, np.minimum(log_estimates, 0.0))

    def _compute_item_costs(self, matrix: sp.csr_array, logits: np.ndarray) -> tuple[Any, Any]:
        """Return each row's cost in nats without the itemset weights, and a violation count of 0.

        An unobserved row length costs one bit more than the rarest observed length.
        """
        lengths = matrix @ (self.group_by_item != CONSTANT).astype(np.int64)
        partition_function = self.partition_function
        padding = max(0, lengths.max(initial=0) + 1 - len(self.length_distribution))
        fractions = np.pad(self.length_distribution, (0, padding))
        if padding:
            partition_function = PartitionFunction.from_factors(
                self.logits[self.group_by_item == UNGROUPED],
                partition_function.group_polynomials,
                fractions,
            )
        fractions = np.maximum(fractions, fractions[fractions > 0].min() / 2)
        length_costs = partition_function.log_normalisers - np.log(fractions)
        return length_costs[lengths] - matrix @ logits, 0

    def compute_block_probabilities(
        self, itemsets: Sequence[Itemset], blocks: sp.csr_array
    ) -> np.ndarray:
        """Return the probability of each row of `blocks`, a Boolean matrix over `itemsets`.

        Blocks with the same constraints on the first groups share the messages of those groups.
        """
        messages = [self.partition_function.compute_message_to_groups()]
        message_by_block = np.zeros(blocks.shape[0], np.int64)
        for group in self.groups:
            constraints, inverse = find_block_constraints(group, itemsets, blocks)
            polynomials = [self.compute_polynomial(group, constraints=row) for row in constraints]
            keys, message_by_block = np.unique(
                message_by_block * len(polynomials) + inverse, return_inverse=True
            )
            message_size = len(messages[0]) - len(group.items)
            index_pairs = zip(*np.divmod(keys, len(polynomials)), strict=True)
            messages = [
                log_correlate(messages[message_index], polynomials[polynomial_index], message_size)
                for message_index, polynomial_index in index_pairs
            ]
        return np.exp(np.concatenate(messages))[message_by_block]
