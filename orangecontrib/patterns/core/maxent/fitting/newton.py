"""The Newton direction for the dual of the maximum entropy problem.

The Hessian is the covariance of the items and itemsets. The items of a class interact with the rest
of the model only through the event that all of them are present, so a Schur complement eliminates
them. The remaining system has one feature for each item class and each itemset, regardless of the
number of items. Features are numbered by layer: its class, then the itemsets that it completes.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ...bitset import has_bit
from ...jit.decorators import force_inline, jitable, kernel
from ..model.decision_diagram import DecisionDiagram, compute_max_layer_width
from ..model.forward_backward import MarkovChain

RIDGE = 1e-12
"""Added to the diagonal, since constraints can be redundant or satisfied only in the limit."""

MIN_PIVOT = RIDGE / 100
"""A pivot this far below the ridge is rounding error."""


class NewtonSystem(NamedTuple):
    """Scratch space for one call of `compute_newton_direction`."""

    hessian: np.ndarray
    """Features by features; only the upper triangle is used."""
    feature_means: np.ndarray
    """Each feature's frequency under the model."""
    solution: np.ndarray
    """For each feature: first the right-hand side, then the solution."""
    conditional_means: np.ndarray
    """For two alternating layers, nodes by features: the means given that the node is reached."""
    schur_terms: np.ndarray
    """Layers by 2: `schur_rhs` and `schur_diagonal`, as defined in `_eliminate_items`."""
    residuals: np.ndarray
    """For each item, then each itemset: its frequency under the model minus its target."""
    curvatures: np.ndarray
    """For each item, its damped diagonal term."""


def allocate_newton_system(diagram: DecisionDiagram) -> NewtonSystem:
    """Return scratch space for one Newton direction on `diagram`."""
    n_features = len(diagram.itemset_masks) + len(diagram.completed_itemsets)
    return NewtonSystem(
        np.zeros((n_features, n_features)),
        np.zeros(n_features),
        np.empty(n_features),
        np.empty((2, compute_max_layer_width(diagram), n_features)),
        np.empty((len(diagram.itemset_masks), 2)),
        np.zeros(len(diagram.items) + len(diagram.completed_itemsets)),
        np.empty(len(diagram.items)),
    )


@force_inline
def _add_scaled_vector(target: np.ndarray, source: np.ndarray, factor: float) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@jitable
def _compute_covariances(
    diagram: DecisionDiagram, chain: MarkovChain, system: NewtonSystem
) -> None:
    """Write the feature means and covariances under `chain` to `system`, in one backward pass."""
    hessian, means, node_indptr = system.hessian, system.feature_means, diagram.node_indptr
    for layer in range(len(diagram.itemset_masks) - 1, -1, -1):
        completed_itemsets = diagram.completed_itemsets[
            diagram.completed_indptr[layer] : diagram.completed_indptr[layer + 1]
        ]
        class_feature = layer + diagram.completed_indptr[layer]
        layer_end = class_feature + 1 + len(completed_itemsets)
        layer_means = system.conditional_means[layer & 1]
        child_means = system.conditional_means[1 - (layer & 1)]
        for node in range(node_indptr[layer], node_indptr[layer + 1]):
            low_probability = chain.transition_probabilities[node, 0]
            high_probability = chain.transition_probabilities[node, 1]
            low_means = child_means[diagram.children[node, 0] - node_indptr[layer + 1], layer_end:]
            high_means = child_means[diagram.children[node, 1] - node_indptr[layer + 1], layer_end:]
            node_means = layer_means[node - node_indptr[layer]]
            later_means = node_means[layer_end:]
            for index in range(len(later_means)):
                later_means[index] = (
                    low_probability * low_means[index] + high_probability * high_means[index]
                )
            node_means[class_feature] = high_probability
            for index in range(len(completed_itemsets)):
                node_means[class_feature + 1 + index] = high_probability * has_bit(
                    diagram.states[node], completed_itemsets[index]
                )
            for feature in range(class_feature, layer_end):
                if node_means[feature] > 0:
                    for other_feature in range(feature, layer_end):
                        hessian[feature, other_feature] += (
                            chain.forward_probabilities[node] * node_means[other_feature]
                        )
                    _add_scaled_vector(
                        hessian[feature, layer_end:],
                        high_means,
                        chain.forward_probabilities[node] * high_probability,
                    )
    for feature in range(len(means)):
        means[feature] = hessian[feature, feature]
    for feature in range(len(means)):
        _add_scaled_vector(hessian[feature, feature:], means[feature:], -means[feature])


@force_inline
def _eliminate_four_rows(matrix: np.ndarray, row: int, first_pivot: int) -> None:
    """Apply the Cholesky updates of four rows, starting at `first_pivot`, to `row` of `matrix`.

    Compared with one at a time, `row` is read and written a quarter as often.
    """
    target = matrix[row, row:]
    row0, row1 = matrix[first_pivot, row:], matrix[first_pivot + 1, row:]
    row2, row3 = matrix[first_pivot + 2, row:], matrix[first_pivot + 3, row:]
    factor0, factor1, factor2, factor3 = row0[0], row1[0], row2[0], row3[0]
    for index in range(len(target)):
        target[index] -= (factor0 * row0[index] + factor1 * row1[index]) + (
            factor2 * row2[index] + factor3 * row3[index]
        )


@jitable
def _solve_cholesky(matrix: np.ndarray, values: np.ndarray) -> None:
    """Solve `matrix` x = `values` by Cholesky factorization, overwriting `values` with x.

    Reads and overwrites the upper triangle of `matrix`. An unknown whose pivot is at most
    `MIN_PIVOT` is set to 0.
    """
    size = len(values)
    for row in range(size):
        for pivot in range(0, row - 3, 4):
            _eliminate_four_rows(matrix, row, pivot)
        for pivot in range(row - row % 4, row):
            _add_scaled_vector(matrix[row, row:], matrix[pivot, row:], -matrix[pivot, row])
        for pivot in range(row):
            values[row] -= matrix[pivot, row] * values[pivot]
        scale = 1 / sqrt(matrix[row, row]) if matrix[row, row] > MIN_PIVOT else 0.0
        for column in range(row + 1, size):
            matrix[row, column] *= scale
        matrix[row, row] = scale
        values[row] *= scale
    for row in range(size - 1, -1, -1):
        total = values[row]
        for column in range(row + 1, size):
            total -= matrix[row, column] * values[column]
        values[row] = total * matrix[row, row]


@force_inline
def _eliminate_items(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    layer: int,
    target_frequencies: np.ndarray,
    damping: float,
    system: NewtonSystem,
) -> None:
    """Reduce the equations of the items of `layer` to one equation of `system`, for their class.

    Let a be an item's conditional absence probability, r its residual and c its curvature. Then
    its step is (a * shift - r) / c, where

        shift = (step of the class + schur_rhs) / schur_diagonal,
        schur_rhs = sum(a * r / c), and schur_diagonal = sum(a * a / c).
    """
    class_feature, low_probability = layer + diagram.completed_indptr[layer], 0.0
    for node in range(diagram.node_indptr[layer], diagram.node_indptr[layer + 1]):
        low_probability += (
            chain.forward_probabilities[node] * chain.transition_probabilities[node, 0]
        )
    schur_rhs = schur_diagonal = 0.0
    for index in range(diagram.item_indptr[layer], diagram.item_indptr[layer + 1]):
        absence_probability = chain.conditional_absence_probabilities[index]
        residual = 1 - target_frequencies[index] - low_probability * absence_probability
        system.residuals[index] = residual
        curvature = (
            low_probability * absence_probability * chain.item_probabilities[index]
            + damping * abs(residual)
            + RIDGE
        )
        system.curvatures[index] = curvature
        schur_rhs += absence_probability * residual / curvature
        schur_diagonal += absence_probability * absence_probability / curvature
    system.schur_terms[layer, 0], system.schur_terms[layer, 1] = schur_rhs, schur_diagonal
    system.hessian[class_feature, class_feature] += (
        1 / schur_diagonal - low_probability * chain.all_present_probabilities[layer]
    )
    system.solution[class_feature] = -schur_rhs / schur_diagonal


@force_inline
def _back_substitute_items(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    layer: int,
    system: NewtonSystem,
    direction: np.ndarray,
) -> None:
    """Write the steps of the items of `layer` to `direction`, from the solved step of the class."""
    class_step = system.solution[layer + diagram.completed_indptr[layer]]
    shift = (class_step + system.schur_terms[layer, 0]) / system.schur_terms[layer, 1]
    for index in range(diagram.item_indptr[layer], diagram.item_indptr[layer + 1]):
        numerator = chain.conditional_absence_probabilities[index] * shift - system.residuals[index]
        direction[index] = numerator / system.curvatures[index]


@kernel
def compute_newton_direction(
    diagram: DecisionDiagram,
    chain: MarkovChain,
    target_frequencies: np.ndarray,
    fit_items: bool,
    damping: float,
    system: NewtonSystem,
    direction: np.ndarray,
) -> tuple[float, float]:
    """Solve (covariance + `damping` * diag(|residuals|)) `direction` = -residuals.

    Damping in proportion to the residual bounds the step of a parameter with near-zero curvature.

    Args:
        target_frequencies: for the items, then the itemsets.
        fit_items: if false, only the itemset weights are solved for.
        system: a new result of `allocate_newton_system`.
        direction: receives the solution, in the order of `target_frequencies`.

    Returns:
        The largest absolute residual, and the dual's rate of descent along `direction`.
    """
    _compute_covariances(diagram, chain, system)
    hessian, residuals, solution = system.hessian, system.residuals, system.solution
    n_items, n_layers = len(diagram.items), len(diagram.itemset_masks)
    for layer in range(n_layers):
        for offset in range(diagram.completed_indptr[layer], diagram.completed_indptr[layer + 1]):
            feature, index = layer + 1 + offset, n_items + diagram.completed_itemsets[offset]
            residuals[index] = system.feature_means[feature] - target_frequencies[index]
            hessian[feature, feature] += damping * abs(residuals[index]) + RIDGE
            solution[feature] = -residuals[index]
        if fit_items:
            _eliminate_items(diagram, chain, layer, target_frequencies, damping, system)
        else:  # a negative pivot fixes the step of the class at 0
            class_feature = layer + diagram.completed_indptr[layer]
            hessian[class_feature, class_feature], solution[class_feature] = -1.0, 0.0
    _solve_cholesky(hessian, solution)
    for layer in range(n_layers):
        for offset in range(diagram.completed_indptr[layer], diagram.completed_indptr[layer + 1]):
            direction[n_items + diagram.completed_itemsets[offset]] = solution[layer + 1 + offset]
        if fit_items:
            _back_substitute_items(diagram, chain, layer, system, direction)
    max_residual = descent_rate = 0.0
    for index in range(len(residuals)):
        max_residual = max(max_residual, abs(residuals[index]))
        descent_rate -= residuals[index] * direction[index]
    return max_residual, descent_rate
