"""Fit all parameters of a `RowMarginModel` jointly, by L-BFGS on its dual.

The initial Hessian approximation is block diagonal: each group's Newton system with the other
factors fixed, and a variance for each ungrouped item. The L-BFGS updates add the interactions.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from scipy.special import logit

from ...bitset import has_bit
from ...jit.decorators import kernel
from ...statistics import compute_log_length_bins
from ...transactions import Transactions
from ..coroutines import Coroutine
from ..model.decision_diagram import DecisionDiagram
from ..model.forward_backward import MarkovChain, allocate_markov_chain, run_forward_backward
from ..model.row_margin import (
    UNGROUPED,
    PartitionFunction,
    RowMarginModel,
    compute_group_polynomial,
)
from ..model.symmetric_polynomials import convert_logits_to_weights
from .group_fit import (
    FREQUENCY_TOLERANCE,
    MAX_ITERATIONS,
    MAX_LINE_SEARCH_FAILURES,
    MAX_LINE_SEARCH_STEPS,
)
from .newton import RIDGE, allocate_newton_system, compute_newton_direction

_LENGTH_BINS_PER_OCTAVE = 5 * np.log(2)
"""Lengths within a bin differ by about 20%, which trades the accuracy of a step for its time."""
LBFGS_HISTORY_SIZE = 16
"""The correction pairs that are kept. More improve the direction, and make it slower to compute."""

MAX_PARAMETER_STEP = 8.0
"""The limit on the change of any parameter in one step, since the curvature can be near 0."""

ACCEPTABLE_FREQUENCY_ERROR = 100 * FREQUENCY_TOLERANCE
"""A fit that stops before it reaches `FREQUENCY_TOLERANCE` still counts as converged below this."""

SATURATION_UPDATE_PERIOD, FIRST_SATURATION_UPDATE = 10, 4
"""The iterations at which saturations are recomputed: more often is more accurate, but slower."""

RESTART_PERIOD, MIN_ERROR_REDUCTION = 20, 4
"""The history is cleared unless each period divides the error by this factor. When parameters
diverge toward a limit, old curvature estimates are wrong."""

UNGROUPED_DAMPING, GROUP_DAMPING = 0.5, 0.1
"""Damping of the preconditioner, per unit of residual. More gives safer, but shorter, steps."""

ARMIJO_FRACTION = 0.01
"""A step is accepted if it achieves this fraction of the decrease that the slope predicts."""

MAX_SLOPE_RATIO = 0.9
"""The Wolfe bound on the new slope, relative to the magnitude of the initial slope."""

RELATIVE_ROUNDING_ERROR = 1e-12
"""The assumed rounding error of the objective, relative to the magnitude of its terms."""

MIN_STEP_FACTOR, DEFAULT_STEP_FACTOR, MAX_STEP_FACTOR = 0.1, 0.3, 0.6
"""Multiply a rejected step length: bounds on the secant estimate, and the factor without one."""

MIN_PROBABILITY = 1e-300
"""Added to a probability that is used as a divisor."""

CorrectionPair = tuple[np.ndarray, np.ndarray, float]
"""The change in the parameters, the change in the gradient, and their inner product."""


def bin_row_lengths(length_distribution: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bin the nonzero lengths of `length_distribution` on a log scale.

    Returns the mean length and the total probability of each non-empty bin.
    """
    sizes = np.flatnonzero(length_distribution[1:]) + 1
    bin_indices = np.unique(
        compute_log_length_bins(sizes, _LENGTH_BINS_PER_OCTAVE), return_inverse=True
    )[1]
    fractions = length_distribution[sizes]
    # `bincount` returns integers for an empty input.
    bin_fractions = np.bincount(bin_indices, fractions).astype(float)
    return np.bincount(bin_indices, fractions * sizes) / bin_fractions, bin_fractions


class JointFit:
    """An L-BFGS fit of a whole `RowMarginModel`.

    Attributes:
        parameters: the logits of the ungrouped items, then each group's logits and weights.
        entropy: the dual objective, in nats per row.
        n_evaluations: the number of evaluations of the objective so far.
    """

    def __init__(
        self,
        initial_model: RowMarginModel,
        item_frequencies: np.ndarray,
        itemset_frequencies: Sequence[np.ndarray],
    ) -> None:
        """Start at `initial_model`. `itemset_frequencies` has an array for each of its groups."""
        self._initial_model = initial_model
        self._ungrouped_items = np.flatnonzero(initial_model.group_by_item == UNGROUPED)
        self._diagrams = [group.inference_state[0] for group in initial_model.groups]
        self._chains = [allocate_markov_chain(diagram) for diagram in self._diagrams]
        parameters = [initial_model.logits[self._ungrouped_items]]
        targets = [item_frequencies[self._ungrouped_items]]
        for diagram, group, frequencies in zip(
            self._diagrams, initial_model.groups, itemset_frequencies, strict=True
        ):
            parameters += [initial_model.logits[diagram.items], group.weights]
            targets += [item_frequencies[diagram.items], frequencies]
        offsets = list(accumulate(map(len, parameters)))
        self._group_offsets = list(zip(offsets[:-1:2], offsets[1::2], offsets[2::2], strict=True))
        """For each group, indices into `parameters`: first logit, first weight, and end."""
        self._target_frequencies = np.concatenate(targets)
        self.n_evaluations = 0
        self._set_parameters(np.concatenate(parameters))
        self._saturations = self._compute_saturations()

    @property
    def max_frequency_error(self) -> float:
        return float(np.abs(self._gradient).max(initial=0))

    def run(self) -> Coroutine[bool]:
        """Iterate until convergence or a limit, and return whether the fit has converged."""
        history: deque[CorrectionPair] = deque(maxlen=LBFGS_HISTORY_SIZE)
        failure_count = 0
        period_start_error = np.inf
        for iteration in range(MAX_ITERATIONS):
            if (
                self.max_frequency_error < FREQUENCY_TOLERANCE
                or failure_count >= MAX_LINE_SEARCH_FAILURES
            ):
                break
            if iteration % SATURATION_UPDATE_PERIOD == FIRST_SATURATION_UPDATE:
                self._saturations = self._compute_saturations()
            if iteration % RESTART_PERIOD == 0:
                if self.max_frequency_error > period_start_error / MIN_ERROR_REDUCTION:
                    history.clear()
                period_start_error = self.max_frequency_error
            start_parameters, start_gradient = self.parameters, self._gradient
            if (yield from self._run_line_search(self._compute_direction(history))):
                step = self.parameters - start_parameters
                gradient_change = self._gradient - start_gradient
                if (curvature := float(step @ gradient_change)) > 0:
                    history.append((step, gradient_change, curvature))
            elif history:
                history.clear()
            else:
                failure_count += 1
        return self.max_frequency_error < ACCEPTABLE_FREQUENCY_ERROR

    def build_model(self) -> RowMarginModel:
        """Return the model with the current `parameters`, reusing the computed inference state."""
        logits = self._initial_model.logits.copy()
        logits[self._ungrouped_items] = self.parameters[: len(self._ungrouped_items)]
        groups = []
        for index, (start, middle, end) in enumerate(self._group_offsets):
            diagram = self._diagrams[index]
            group = replace(
                self._initial_model.groups[index],
                items=diagram.items,
                logits=self.parameters[start:middle].copy(),
                weights=self.parameters[middle:end].copy(),
                terminal_log_weights=self._terminal_log_weights[index],
            )
            vars(group)["inference_state"] = diagram, self._chains[index]
            logits[diagram.items] = group.logits
            groups.append(group)
        model = RowMarginModel(
            logits, tuple(groups), length_distribution=self._initial_model.length_distribution
        )
        vars(model)["partition_function"] = self._partition_function
        return model

    def _set_parameters(self, parameters: np.ndarray) -> None:
        """Store `parameters`, and recompute the objective and its gradient for them."""
        self.n_evaluations += 1
        self.parameters = parameters
        n_ungrouped = len(self._ungrouped_items)
        length_distribution = self._initial_model.length_distribution
        polynomials = [
            compute_group_polynomial(diagram, parameters[start:middle], parameters[middle:end])
            for diagram, (start, middle, end) in zip(
                self._diagrams, self._group_offsets, strict=True
            )
        ]
        partition_function = PartitionFunction.from_factors(
            parameters[:n_ungrouped], polynomials, length_distribution
        )
        self._partition_function = partition_function
        self._terminal_log_weights = partition_function.compute_terminal_log_weights()

        estimates = np.zeros(len(parameters))
        count_distribution = partition_function.compute_ungrouped_count_distribution()
        estimates[:n_ungrouped] = (
            partition_function.ungrouped_polynomial.compute_inclusion_probabilities(
                count_distribution
            )
        )
        for index, (start, middle, end) in enumerate(self._group_offsets):
            diagram, chain = self._diagrams[index], self._chains[index]
            logits, weights = parameters[start:middle], parameters[middle:end]
            run_forward_backward(diagram, logits, weights, self._terminal_log_weights[index], chain)
            _accumulate_frequencies(diagram, chain, estimates[start:end])
        self._estimated_frequencies = estimates
        self._gradient = estimates - self._target_frequencies
        self.entropy = float(
            -length_distribution @ partition_function.length_log_weights
            - parameters @ self._target_frequencies
        )

    def _compute_saturations(self) -> np.ndarray:
        """Approximate each ungrouped item's probability at the length of the rows that have it."""
        mean_counts, fractions = bin_row_lengths(
            self._partition_function.compute_ungrouped_count_distribution()
        )
        ratios = self._partition_function.ungrouped_polynomial.coefficient_ratios
        weights = convert_logits_to_weights(self.parameters[: len(self._ungrouped_items), None])
        probabilities = weights / (weights + ratios[np.round(mean_counts).astype(int) - 1])
        return probabilities**2 @ fractions / (probabilities @ fractions + MIN_PROBABILITY)

    def _apply_preconditioner(self, vector: np.ndarray) -> np.ndarray:
        """Return `vector` multiplied by the inverse of the initial Hessian approximation."""
        n_ungrouped = len(self._ungrouped_items)
        solution = np.empty(len(vector))
        estimates = self._estimated_frequencies[:n_ungrouped]
        variances = estimates * np.minimum(1 - self._saturations, 1 - estimates)
        damping = UNGROUPED_DAMPING * np.abs(self._gradient[:n_ungrouped]) + RIDGE
        solution[:n_ungrouped] = vector[:n_ungrouped] / (np.maximum(variances, 0) + damping)
        for diagram, chain, (start, _, end) in zip(
            self._diagrams, self._chains, self._group_offsets, strict=True
        ):
            # With these targets, the right-hand side of the Newton system is `vector`.
            targets = self._estimated_frequencies[start:end] + vector[start:end]
            system = allocate_newton_system(diagram)
            compute_newton_direction(
                diagram, chain, targets, True, GROUP_DAMPING, system, solution[start:end]
            )
        return solution

    def _compute_direction(self, history: Sequence[CorrectionPair]) -> np.ndarray:
        """Return the search direction, by Nocedal's two-loop recursion over `history`."""
        vector = self._gradient.copy()
        alphas = []
        for step, gradient_change, curvature in reversed(history):
            alphas.append(step @ vector / curvature)
            vector -= alphas[-1] * gradient_change
        direction = self._apply_preconditioner(vector)
        for (step, gradient_change, curvature), alpha in zip(
            history, reversed(alphas), strict=True
        ):
            direction += (alpha - gradient_change @ direction / curvature) * step
        return -direction * min(1.0, MAX_PARAMETER_STEP / (np.abs(direction).max() + RIDGE))

    def _run_line_search(self, direction: np.ndarray) -> Coroutine[bool]:
        """Move `parameters` along `direction`, and return whether a step was accepted.

        Near the optimum, the decrease of the objective is below its rounding error, so a step is
        also accepted on the basis of the new slope.
        """
        start_parameters, start_entropy = self.parameters, self.entropy
        start_slope = float(self._gradient @ direction)
        rounding_error = RELATIVE_ROUNDING_ERROR * (
            1 + abs(start_entropy) + float(np.abs(start_parameters) @ self._target_frequencies)
        )
        step_length = 1.0
        for _ in range(MAX_LINE_SEARCH_STEPS if start_slope < 0 else 0):
            self._set_parameters(start_parameters + step_length * direction)
            yield
            slope = float(self._gradient @ direction)
            armijo_bound = start_entropy + ARMIJO_FRACTION * step_length * start_slope
            if self.entropy < armijo_bound - rounding_error or (
                self.entropy < start_entropy + rounding_error
                and slope < -MAX_SLOPE_RATIO * start_slope
            ):
                return True
            if slope > 0:
                secant_factor = start_slope / (start_slope - slope)
                step_length *= min(MAX_STEP_FACTOR, max(MIN_STEP_FACTOR, secant_factor))
            else:
                step_length *= DEFAULT_STEP_FACTOR
        self._set_parameters(start_parameters)
        return False


@kernel
def _accumulate_frequencies(
    diagram: DecisionDiagram, chain: MarkovChain, frequencies: np.ndarray
) -> None:
    """Add the probability under `chain` of each item, then of each itemset, to `frequencies`.

    `diagram` must have one layer per item.
    """
    for layer in range(len(diagram.items)):
        completed_itemsets = diagram.completed_itemsets[
            diagram.completed_indptr[layer] : diagram.completed_indptr[layer + 1]
        ]
        for node in range(diagram.node_indptr[layer], diagram.node_indptr[layer + 1]):
            high_mass = chain.forward_probabilities[node] * chain.transition_probabilities[node, 1]
            frequencies[layer] += high_mass
            for index in completed_itemsets:
                frequencies[len(diagram.items) + index] += high_mass * has_bit(
                    diagram.states[node], index
                )


def fit_row_margin_model(data: Transactions) -> Coroutine[tuple[RowMarginModel, float]]:
    """Fit a model to the margins of `data`, and return it with its entropy in nats per row."""
    frequencies = data.supports / data.n_rows
    lengths = np.diff(data.indptr) - np.count_nonzero(frequencies == 1)
    initial_model = RowMarginModel(
        logit(frequencies), length_distribution=np.bincount(lengths, data.weights) / data.n_rows
    )
    fit = JointFit(initial_model, frequencies, [])
    yield from fit.run()
    return fit.build_model(), fit.entropy
