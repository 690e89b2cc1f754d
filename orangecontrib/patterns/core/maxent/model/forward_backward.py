"""The forward-backward pass, which turns a diagram and its parameters into a Markov chain.

The model (Theorem 2, Section 4.5) has a base distribution of independent items, each with the odds
`exp(logit)`. It multiplies a row's probability by `exp(weight)` for each itemset that the row
contains, and normalizes.
"""

from math import exp, log, log1p
from typing import NamedTuple

import numpy as np

from ...bitset import has_bit
from ...jit.decorators import force_inline, kernel
from .decision_diagram import DecisionDiagram

LOG_ZERO = -1e12
"""The weight of an itemset of frequency 0. Unlike minus infinity, it can be multiplied by 0."""

NO_TERMINAL_LOG_WEIGHTS = np.empty(0)
"""The terminal log weights of a diagram that does not track the item count."""


class MarkovChain(NamedTuple):
    """The probabilities of the items, layers, edges and nodes of a `DecisionDiagram`."""

    item_probabilities: np.ndarray
    """For each item, its probability under the base distribution."""
    conditional_absence_probabilities: np.ndarray
    """For each item, the probability that it is absent, given the low edge of its layer."""
    all_present_probabilities: np.ndarray
    """For each layer, the probability of its high edge under the base distribution."""
    transition_probabilities: np.ndarray
    """Nodes by 2: the probabilities of the low and the high edge under the model."""
    forward_probabilities: np.ndarray
    """For each node, the probability that a row's path passes through it."""


def allocate_markov_chain(diagram: DecisionDiagram) -> MarkovChain:
    """Return an uninitialized chain with the dimensions of `diagram`."""
    n_nodes = len(diagram.states)
    return MarkovChain(
        np.empty(len(diagram.items)),
        np.empty(len(diagram.items)),
        np.empty(len(diagram.itemset_masks)),
        np.empty((n_nodes, 2)),
        np.empty(n_nodes),
    )


@force_inline
def compute_softplus(value: float) -> float:
    """Return log(1 + exp(`value`)). For a logit, this is -log P(the item is absent)."""
    return max(value, 0.0) + log1p(exp(-abs(value)))


@force_inline
def _compute_class_probabilities(
    diagram: DecisionDiagram, layer: int, logits: np.ndarray, chain: MarkovChain
) -> tuple[float, float]:
    """Write the probabilities of the items of `layer` to `chain`.

    Returns the log probabilities of the low and the high edge under the base distribution.
    """
    indices = range(diagram.item_indptr[layer], diagram.item_indptr[layer + 1])
    log_low, log_high, all_present_probability = -np.inf, 0.0, 1.0
    for index in indices:
        log_present = -compute_softplus(-logits[index])
        chain.conditional_absence_probabilities[index] = log_present - logits[index]
        log_first_absent = log_high + chain.conditional_absence_probabilities[index]
        log_low = log_first_absent + compute_softplus(log_low - log_first_absent)
        log_high += log_present
        chain.item_probabilities[index] = exp(log_present)
        # Queries compute the same product, so that it cancels exactly for a whole class.
        all_present_probability *= chain.item_probabilities[index]
    for index in indices:
        chain.conditional_absence_probabilities[index] = exp(
            chain.conditional_absence_probabilities[index] - log_low
        )
    chain.all_present_probabilities[layer] = all_present_probability
    return log_low, log_high


@kernel
def run_forward_backward(
    diagram: DecisionDiagram,
    logits: np.ndarray,
    weights: np.ndarray,
    terminal_log_weights: np.ndarray,
    chain: MarkovChain,
) -> float:
    """Write the probabilities of `diagram` to `chain`, and return the log normalizer.

    The backward pass is in log space, since the weight of a long itemset can be in the thousands.

    Args:
        logits: one for each of `diagram.items`.
        weights: one for each itemset.
        terminal_log_weights: one for each item count, or `NO_TERMINAL_LOG_WEIGHTS`.
    """
    children, transitions = diagram.children, chain.transition_probabilities
    log_backward = chain.forward_probabilities  # this buffer is unused until the forward pass
    first_terminal = diagram.node_indptr[len(diagram.itemset_masks)]
    for node in range(first_terminal, len(children)):
        log_backward[node] = (
            terminal_log_weights[diagram.states[node, -1]] if len(terminal_log_weights) else 0.0
        )
    for layer in range(len(diagram.itemset_masks) - 1, -1, -1):
        base_log_low, base_log_high = _compute_class_probabilities(diagram, layer, logits, chain)
        completed_itemsets = diagram.completed_itemsets[
            diagram.completed_indptr[layer] : diagram.completed_indptr[layer + 1]
        ]
        for node in range(diagram.node_indptr[layer], diagram.node_indptr[layer + 1]):
            log_high = base_log_high + log_backward[children[node, 1]]
            for index in completed_itemsets:
                log_high += weights[index] * has_bit(diagram.states[node], index)
            log_low = base_log_low + log_backward[children[node, 0]]
            log_high = -np.inf if diagram.forbidden_edges[node] == 1 else log_high
            log_low = -np.inf if diagram.forbidden_edges[node] == 0 else log_low
            ratio = exp(-abs(log_high - log_low))
            log_backward[node] = max(log_high, log_low) + log(1 + ratio)
            likelier_edge = 1 if log_high > log_low else 0
            transitions[node, likelier_edge] = 1 / (1 + ratio)
            transitions[node, 1 - likelier_edge] = ratio / (1 + ratio)
    log_normaliser = log_backward[0]
    for node in range(len(children)):
        chain.forward_probabilities[node] = node == 0
    for node in range(first_terminal):
        chain.forward_probabilities[children[node, 0]] += (
            chain.forward_probabilities[node] * transitions[node, 0]
        )
        chain.forward_probabilities[children[node, 1]] += (
            chain.forward_probabilities[node] * transitions[node, 1]
        )
    return log_normaliser
