"""Exact sampling of rows from a model."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax

from .base import MaxEntModel
from .decision_diagram import DecisionDiagram
from .forward_backward import LOG_ZERO, MarkovChain, allocate_markov_chain, run_forward_backward
from .row_margin import UNGROUPED, RowMarginModel
from .symmetric_polynomials import log_convolve

CoordinateBatches = list[tuple[np.ndarray, np.ndarray]]
"""Entries of a sparse Boolean matrix, as pairs of parallel arrays: row indices and items."""


def sample_rows(model: MaxEntModel, n_rows: int, rng: np.random.Generator) -> sp.csr_array:
    """Return `n_rows` independent samples from `model`, as a Boolean matrix of rows by items."""
    rows = np.arange(n_rows)
    constant_items = np.flatnonzero(np.isinf(model.logits))
    batches = [(np.repeat(rows, len(constant_items)), np.tile(constant_items, n_rows))]
    if isinstance(model, RowMarginModel):
        batches += _sample_row_margin_model(model, rows, rng)
    else:
        group_batches = []
        for group in model.groups:
            diagram, chain = group.inference_state
            group_batches += _sample_paths(diagram, chain, rows, rng)
        batches += group_batches + _sample_ungrouped_items(model, rows, group_batches, rng)
    coordinates = tuple(
        np.concatenate(axis).astype(np.int32) for axis in zip(*batches, strict=True)
    )
    shape = n_rows, len(model.logits)
    return sp.coo_array((np.ones(len(coordinates[0]), bool), coordinates), shape=shape).tocsr()


def _sample_paths(
    diagram: DecisionDiagram, chain: MarkovChain, rows: np.ndarray, rng: np.random.Generator
) -> CoordinateBatches:
    """Sample a path through `diagram` for each of `rows`, and return one batch for each item."""
    nodes = np.zeros(len(rows), np.int64)
    batches = []
    for start, end in zip(diagram.item_indptr[:-1], diagram.item_indptr[1:], strict=True):
        is_high = rng.random(len(rows)) < chain.transition_probabilities[nodes, 1]
        nodes = diagram.children[nodes, is_high.astype(int)]
        # On a low edge, sample the first absent item. The items after it are independent.
        probabilities = chain.item_probabilities[start:end]
        prefix_probabilities = np.cumprod([1, *probabilities[:-1]])
        weights = chain.conditional_absence_probabilities[start:end] * prefix_probabilities
        first_absent = rng.choice(len(weights), len(rows), p=weights / weights.sum())
        first_absent = np.where(is_high, end, first_absent)
        for index, item in enumerate(diagram.items[start:end]):
            is_sampled = rng.random(len(rows)) < probabilities[index]
            item_rows = rows[(index < first_absent) | ((index > first_absent) & is_sampled)]
            batches.append((item_rows, np.full(len(item_rows), item)))
    return batches


def _sample_ungrouped_items(
    model: MaxEntModel, rows: np.ndarray, group_batches: CoordinateBatches, rng: np.random.Generator
) -> CoordinateBatches:
    """Sample the ungrouped items of `model` for `rows`.

    A multi-valued column is sampled only in the rows to which `group_batches` gives no value of it.
    """
    is_pending = np.isfinite(model.logits)
    for group in model.groups:
        is_pending[group.items] = False
    rows_by_item = {int(items[0]): item_rows for item_rows, items in group_batches if len(items)}
    batches = []
    if (columns := model.exclusive_groups) is not None:
        no_rows = rows[:0]
        for column, items in columns.items_by_column.items():
            pending_items = np.array([item for item in items if is_pending[item]], int)
            assigned_rows = [rows_by_item.get(item, no_rows) for item in items]
            unassigned_rows = np.delete(rows, np.concatenate([no_rows, *assigned_rows]))
            # The last outcome is that the row has no value in the column.
            counts = np.append(
                columns.supports[pending_items], columns.unassigned_row_counts[column]
            )
            outcomes = no_rows
            if len(unassigned_rows):
                outcomes = rng.choice(len(counts), len(unassigned_rows), p=counts / counts.sum())
            has_value = outcomes < len(pending_items)
            batches.append((unassigned_rows[has_value], pending_items[outcomes[has_value]]))
            is_pending[items] = False
    independent_items = np.flatnonzero(is_pending)
    supports = rng.binomial(len(rows), expit(model.logits[independent_items]))
    for item, support in zip(independent_items, supports, strict=True):
        batches.append((rng.choice(len(rows), support, replace=False), np.full(support, item)))
    return batches


def _sample_row_margin_model(
    model: RowMarginModel, rows: np.ndarray, rng: np.random.Generator
) -> CoordinateBatches:
    """Sample the non-constant items of `model` for `rows`.

    Samples each row's length, then each group's item count, then the items given those counts.
    """
    partition_function = model.partition_function
    n_lengths = len(model.length_distribution)
    remaining_lengths = rng.choice(n_lengths, len(rows), p=model.length_distribution)
    batches = []
    for index in reversed(range(len(model.groups))):
        group = model.groups[index]
        polynomial = partition_function.group_polynomials[index]
        remaining_polynomial = log_convolve(
            partition_function.ungrouped_polynomial.log_coefficients,
            partition_function.prefix_products[index],
            n_lengths,
        )
        item_counts = np.zeros_like(remaining_lengths)
        for length in np.unique(remaining_lengths):
            probabilities = softmax(
                polynomial[: length + 1] + remaining_polynomial[length::-1][: len(polynomial)]
            )
            has_length = remaining_lengths == length
            item_counts[has_length] = rng.choice(
                len(probabilities), np.count_nonzero(has_length), p=probabilities
            )
        diagram = group.inference_state[0]
        logits = model.logits[diagram.items]
        for item_count in np.unique(item_counts):
            chain = allocate_markov_chain(diagram)
            terminal_log_weights = np.where(np.arange(len(polynomial)) == item_count, 0, LOG_ZERO)
            run_forward_backward(diagram, logits, group.weights.copy(), terminal_log_weights, chain)
            batches += _sample_paths(diagram, chain, rows[item_counts == item_count], rng)
        remaining_lengths -= item_counts
    ungrouped_items = np.flatnonzero(model.group_by_item == UNGROUPED)
    subsets = _sample_conditional_poisson(model.logits[ungrouped_items], remaining_lengths, rng)
    return batches + [(item_rows, ungrouped_items[indices]) for item_rows, indices in subsets]


def _sample_conditional_poisson(
    logits: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> CoordinateBatches:
    """Sample a subset of each of `sizes`, with a probability proportional to exp(sum of `logits`).

    Returns batches of indices into `sizes` and into `logits`.
    """
    # `log_weights[n][j]` is the log of the total weight of the n-subsets of the first j items.
    log_weights = [np.zeros(len(logits) + 1)]
    for _ in range(sizes.max(initial=0)):
        terms = np.append(-np.inf, logits + log_weights[-1][:-1])
        log_weights.append(np.logaddexp.accumulate(terms))
    upper_bounds = np.full(len(sizes), len(logits))
    batches = []
    for remaining_count in range(len(log_weights) - 1, 0, -1):
        rows = np.flatnonzero(sizes >= remaining_count)
        log_cdf = log_weights.pop()
        thresholds = log_cdf[upper_bounds[rows]] - rng.exponential(size=len(rows))
        upper_bounds[rows] = np.searchsorted(log_cdf, thresholds) - 1  # the last remaining item
        batches.append((rows, upper_bounds[rows]))
    return batches
