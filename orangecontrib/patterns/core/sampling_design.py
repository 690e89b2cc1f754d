"""The dependence among a data set's rows: their subjects, strata and sampling weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Arrays with an element for each of `n_rows` rows. None means that the feature is absent."""

    n_rows: int
    subjects: np.ndarray | None = None
    """Consecutive integers from 0. Rows of one subject may depend on each other."""
    strata: np.ndarray | None = None
    """Consecutive integers from 0. Rows are compared only within a stratum."""
    weights: np.ndarray | None = None
    """Positive sampling weights with a mean of 1."""

    @property
    def has_design_effect(self) -> bool:
        """Whether the rows carry less information than as many independent, equal rows."""
        return self.subjects is not None or self.weights is not None

    @cached_property
    def row_subjects(self) -> np.ndarray:
        """int32. `subjects`, or a separate subject for each row."""
        subjects = np.arange(self.n_rows) if self.subjects is None else self.subjects
        return subjects.astype(np.int32)

    @cached_property
    def row_strata(self) -> np.ndarray:
        """int32. `strata`, or 0 for each row."""
        return (
            np.zeros(self.n_rows, np.int32) if self.strata is None else self.strata.astype(np.int32)
        )

    @cached_property
    def row_weights(self) -> np.ndarray:
        """float64. `weights`, or 1 for each row."""
        return np.ones(self.n_rows) if self.weights is None else self.weights.astype(float)

    @cached_property
    def subject_weights(self) -> np.ndarray:
        """The total weight of each subject's rows."""
        return np.bincount(self.row_subjects, self.row_weights)

    @property
    def effective_row_count(self) -> float:
        return compute_effective_sample_size(self.row_weights)

    @property
    def effective_subject_count(self) -> float:
        return compute_effective_sample_size(self.subject_weights)


def compute_effective_sample_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size: the number of equal weights with the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))
