"""Helpers for the tests of the view models."""

import numpy as np
from Orange.data import DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.patterns.viewmodels.summary_data import StepView, SummaryData


def create_final_step_view(summary):
    """Return the view of `summary` at its last step, on its mined rows."""
    return StepView(SummaryData(summary), len(summary.steps))


def create_survey_table(is_weighted=False):
    """Return 900 synthetic rows of 300 customers in 2 shops, with the answers A to E.

    B mostly equals A. About a fifth of the rows lack B and E together.
    """
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=(900, 5)).astype(float)
    answers[:, 1] = np.where(rng.random(900) < 0.8, answers[:, 0], answers[:, 1])
    answers[np.ix_(rng.random(900) < 0.2, [1, 4])] = np.nan
    domain = Domain(
        [DiscreteVariable(name, ("x", "y", "z")) for name in "ABCDE"],
        metas=[StringVariable("Customer ID"), StringVariable("Shop")],
    )
    metas = np.array([[f"c{row // 3}", f"s{row % 2}"] for row in range(900)], object)
    weights = rng.lognormal(0, 0.5, 900) * (1 + (answers[:, 0] == 0)) if is_weighted else None
    return Table.from_numpy(domain, answers, metas=metas, W=weights)
