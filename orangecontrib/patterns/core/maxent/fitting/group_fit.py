"""Fit one group of overlapping itemsets: the model of Algorithm 1, by damped Newton steps."""

import numpy as np

from ...jit.decorators import kernel
from ..coroutines import Coroutine
from ..model.decision_diagram import DecisionDiagram
from ..model.forward_backward import (
    NO_TERMINAL_LOG_WEIGHTS,
    allocate_markov_chain,
    compute_softplus,
    run_forward_backward,
)
from .newton import allocate_newton_system, compute_newton_direction

FREQUENCY_TOLERANCE = 1e-9
"""A fit has converged when every frequency is this close to its target."""

MAX_ITERATIONS = 1000
"""A fit fails after this many iterations, which bounds the time spent on one candidate."""

MAX_LINE_SEARCH_FAILURES = 4
"""A fit fails after this many line searches that did not decrease the objective."""

MAX_LINE_SEARCH_STEPS = 12
"""Step lengths tried in one line search. Each costs an evaluation of the objective."""

BACKTRACKING_DIVISOR = 3
"""Divides a rejected step length. A larger one takes fewer evaluations, but shorter steps."""

ARMIJO_FRACTION = 0.1
"""A step must achieve this fraction of the decrease that the initial slope predicts."""

RELATIVE_ROUNDING_ERROR = 1e-13
"""The assumed rounding error of the objective, relative to the magnitude of its terms."""

INITIAL_DAMPING, MIN_DAMPING, MAX_DAMPING = 0.05, 1e-4, 1.0
"""More damping gives safer steps far from the optimum, and slower convergence near it."""

DAMPING_FACTOR = 4
"""Divides the damping after a full step, and multiplies it after a shortened one."""


class GroupFit:
    """An iterative fit of one group's parameters.

    Attributes:
        parameters: the logits of `diagram.items`, then the weights of the itemsets.
        target_frequencies: the frequencies in the data, in the order of `parameters`.
        entropy: the dual objective, which is the data's cost in nats per row. It decreases to the
            entropy of the model (Corollary 3).
        descent_rate: the negated slope of the objective along the next Newton direction.
    """

    def __init__(
        self,
        diagram: DecisionDiagram,
        parameters: np.ndarray,
        target_frequencies: np.ndarray,
        fit_items: bool,
        terminal_log_weights: np.ndarray = NO_TERMINAL_LOG_WEIGHTS,
    ) -> None:
        """Start at `parameters`. If `fit_items` is false, the item logits stay fixed."""
        self.diagram = diagram
        self.parameters = parameters
        self.target_frequencies = target_frequencies
        self.terminal_log_weights = terminal_log_weights
        self.chain = allocate_markov_chain(diagram)
        self.n_iterations = 0
        self._line_search_failure_count = 0
        self._fit_items = fit_items
        self._damping = INITIAL_DAMPING
        self._direction = np.zeros(len(parameters))
        self._set_parameters(parameters)
        self._update_direction()

    @property
    def has_converged(self) -> bool:
        return self._max_frequency_error < FREQUENCY_TOLERANCE

    @property
    def has_failed(self) -> bool:
        return not self.has_converged and (
            self.n_iterations >= MAX_ITERATIONS
            or self._line_search_failure_count >= MAX_LINE_SEARCH_FAILURES
        )

    def run(self) -> Coroutine[bool]:
        """Iterate until the fit converges or fails, and return whether it has converged."""
        while not (self.has_converged or self.has_failed):
            yield
            self.run_iteration()
        return self.has_converged

    def run_iteration(self) -> None:
        """Take one Newton step with a backtracking line search, and adapt the damping."""
        start_parameters, start_entropy = self.parameters, self.entropy
        rounding_error = RELATIVE_ROUNDING_ERROR * (
            1 + abs(start_entropy) + float(np.abs(start_parameters) @ self.target_frequencies)
        )
        step_length = 1.0
        for _ in range(MAX_LINE_SEARCH_STEPS):
            self._set_parameters(start_parameters + step_length * self._direction)
            min_decrease = ARMIJO_FRACTION * step_length * self.descent_rate
            if self.entropy <= start_entropy - min_decrease + rounding_error:
                break
            step_length /= BACKTRACKING_DIVISOR
        else:
            self._set_parameters(start_parameters)
            self._line_search_failure_count += 1
        if step_length == 1:
            damping = self._damping / DAMPING_FACTOR
        else:
            damping = min(MAX_DAMPING, DAMPING_FACTOR * self._damping / step_length)
        self._damping = max(damping, MIN_DAMPING)
        self.n_iterations += 1
        self._update_direction()

    def _set_parameters(self, parameters: np.ndarray) -> None:
        """Store `parameters`, and recompute `chain`, `log_normaliser` and `entropy` for them."""
        n_items = len(self.diagram.items)
        self.parameters = parameters
        self.log_normaliser = run_forward_backward(
            self.diagram,
            parameters[:n_items],
            parameters[n_items:],
            self.terminal_log_weights,
            self.chain,
        )
        self.entropy = self.log_normaliser + compute_mean_cost(
            parameters, self.target_frequencies, n_items
        )

    def _update_direction(self) -> None:
        """Recompute the Newton direction, `descent_rate` and the largest frequency error."""
        self._max_frequency_error, self.descent_rate = compute_newton_direction(
            self.diagram,
            self.chain,
            self.target_frequencies,
            self._fit_items,
            self._damping,
            allocate_newton_system(self.diagram),
            self._direction,
        )


@kernel
def compute_mean_cost(parameters: np.ndarray, frequencies: np.ndarray, n_items: int) -> float:
    """Return the mean cost of a row in nats, excluding the log normalizer.

    `parameters` and `frequencies` list `n_items` items, then the itemsets.
    """
    total = 0.0
    for index in range(len(parameters)):
        total -= parameters[index] * frequencies[index]
        if index < n_items:
            total += compute_softplus(parameters[index])
    return total
