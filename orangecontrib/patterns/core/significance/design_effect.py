"""Rao and Scott's design effect of a split of an itemset, for subjects and sampling weights.

A row's residual is (A - mean A) (B - mean B), with the means of its stratum, and the test statistic
is the sum of the residuals. The design effect is the squared z-score of that sum for independent,
equal rows, divided by the one for weighted residuals that are first summed within each subject.
"""

from math import inf, log1p
from typing import NamedTuple

import numpy as np

from ..bitset import count_trailing_zeros
from ..jit.decorators import force_inline, jitable
from ..sampling_design import SamplingDesign
from ..statistics import has_min_effect
from .strata import COUNT_A, COUNT_B, COUNT_BOTH, COUNT_ROWS, BitsetStrata

_MIN_VARIANCE = 1e-12
"""Keeps a z-score finite if all residuals are equal."""


class BitsetDesign(NamedTuple):
    """A `SamplingDesign` by bit index of a `BitsetStrata`."""

    subjects: np.ndarray
    """Empty if the design has no design effect."""
    weights: np.ndarray
    """Empty without sampling weights."""
    subject_weights: np.ndarray
    squared_subject_weight_sum: float
    effective_subject_count: float
    visits_all_rows: bool
    """Otherwise the rows with no item of A and without B, which are most rows, are given their mean
    residual. That is exact for one stratum, and close for strata of length alone."""
    weighted_tables: np.ndarray
    """Scratch: the contingency tables with sampling weights."""
    subject_sums: np.ndarray
    """Scratch, zero between calls. By subject: the residuals and the weight of its visited rows."""
    visited_subjects: np.ndarray
    """Scratch."""

    @classmethod
    def from_design(
        cls,
        design: SamplingDesign,
        strata: BitsetStrata,
        row_bit_indices: np.ndarray,
        has_missing_values: bool,
    ) -> "BitsetDesign":
        """Return `design` in the layout of `strata`, with new scratch arrays."""

        def reorder_by_bit(values: np.ndarray, is_used: bool) -> np.ndarray:
            reordered = np.zeros(64 * len(strata.all_rows) if is_used else 0, values.dtype)
            if is_used:
                reordered[row_bit_indices] = values
            return reordered

        subject_weights = design.subject_weights
        n_subjects = len(subject_weights) if design.has_design_effect else 0
        return cls(
            reorder_by_bit(design.row_subjects, design.has_design_effect),
            reorder_by_bit(design.row_weights, design.weights is not None),
            subject_weights,
            float(subject_weights @ subject_weights),
            design.effective_subject_count,
            design.weights is not None or design.strata is not None or has_missing_values,
            weighted_tables=np.zeros(strata.contingency_tables.shape),
            subject_sums=np.zeros((n_subjects, 2)),
            visited_subjects=np.zeros(n_subjects + 1, np.int32),
        )

    def copy_scratch(self) -> "BitsetDesign":
        """Return the same design with separate scratch arrays, for use on one thread."""
        return self._replace(
            weighted_tables=self.weighted_tables.copy(),
            subject_sums=self.subject_sums.copy(),
            visited_subjects=self.visited_subjects.copy(),
        )


@force_inline
def _classify_row(strata: BitsetStrata, word: int, bit: int, a_length: int) -> tuple[int, int, int]:
    """Return the number of A's items in a row, and 1 or 0 for whether it contains A and B."""
    a_item_count = 0
    for level in range(a_length):
        a_item_count += strata.part_a_tidsets[level, word] >> bit & 1
    return a_item_count, int(a_item_count == a_length), strata.part_b_tidset[word] >> bit & 1


@jitable
def _fill_weighted_tables(
    strata: BitsetStrata, design: BitsetDesign, a_length: int, shift: int
) -> None:
    tables = design.weighted_tables
    for table in range(len(tables)):
        for column in range(4):
            tables[table, column] = (
                0 if len(design.weights) else strata.contingency_tables[table, column]
            )
    for block in range(len(strata.table_indices) if len(design.weights) else 0):
        for word in range(strata.word_indptr[block], strata.word_indptr[block + 1]):
            bits = strata.known_rows[word]
            while bits:
                bit: int = count_trailing_zeros(bits)
                bits &= bits - 1
                a_item_count, has_a, has_b = _classify_row(strata, word, bit, a_length)
                table = strata.table_indices[block] - shift * a_item_count
                weight = design.weights[64 * word + bit]
                tables[table, COUNT_ROWS] += weight
                tables[table, COUNT_A] += weight * has_a
                tables[table, COUNT_B] += weight * has_b
                tables[table, COUNT_BOTH] += weight * has_a * has_b


@jitable
def _sum_tables(tables: np.ndarray) -> tuple[float, float, bool]:
    """Return the total of `tables`, their sum of residuals, and whether the effect is large."""
    total = a_count = b_count = joint_count = expected = 0.0
    for table in tables:
        if table[COUNT_ROWS] > 0:
            total += table[COUNT_ROWS]
            a_count += table[COUNT_A]
            b_count += table[COUNT_B]
            joint_count += table[COUNT_BOTH]
            expected += table[COUNT_A] * table[COUNT_B] / table[COUNT_ROWS]
    is_large = has_min_effect(joint_count, expected, min(a_count, b_count))
    return total, joint_count - expected, is_large


@force_inline
def _compute_residual(tables: np.ndarray, table: int, has_a: int, has_b: int) -> float:
    total = tables[table, COUNT_ROWS]
    a_deviation = has_a * total - tables[table, COUNT_A]
    return a_deviation * (has_b * total - tables[table, COUNT_B]) / (total * total)


@force_inline
def _compute_squared_z_score(total: float, variance: float, n_units: float) -> float:
    """Return the squared z-score of a sum of `n_units`, corrected as Student's t for few units."""
    return (n_units - 1) * log1p(total * total / (max(variance, _MIN_VARIANCE) * n_units))


@jitable
def compute_design_effect(
    strata: BitsetStrata, design: BitsetDesign, a_length: int, shift: int, sign: int
) -> float:
    """Return the design effect of the split that `fill_contingency_tables` just counted and copied.

    It is at least 1, and infinite if the weighted effect is small or not in the direction `sign`.
    """
    tables, weighted_tables = strata.contingency_tables, design.weighted_tables
    is_weighted, sums = len(design.weights) > 0, design.subject_sums
    _fill_weighted_tables(strata, design, a_length, shift)
    n_rows, statistic, _ = _sum_tables(tables)
    total_weight, weighted_statistic, is_large = _sum_tables(weighted_tables)
    if sign * weighted_statistic <= 0 or (is_weighted and not is_large):
        return inf

    visited_count = subject_count = 0
    residual_sum = squared_residual_sum = 0.0
    for block in range(len(strata.table_indices)):
        for word in range(strata.word_indptr[block], strata.word_indptr[block + 1]):
            bits = strata.known_rows[word]
            if not design.visits_all_rows:
                bits &= strata.part_a_tidsets[0, word] | strata.part_b_tidset[word]
            while bits:
                bit: int = count_trailing_zeros(bits)
                bits &= bits - 1
                a_item_count, has_a, has_b = _classify_row(strata, word, bit, a_length)
                table = strata.table_indices[block] - shift * a_item_count
                residual, weight = _compute_residual(tables, table, has_a, has_b), 1.0
                visited_count += 1
                residual_sum += residual
                squared_residual_sum += residual * residual
                if is_weighted:
                    weight = design.weights[64 * word + bit]
                    residual = weight * _compute_residual(weighted_tables, table, has_a, has_b)
                subject = design.subjects[64 * word + bit]
                design.visited_subjects[subject_count] = subject
                subject_count += sums[subject, 1] == 0
                sums[subject, 0] += residual
                sums[subject, 1] += weight

    # Center the residuals. Each row that was not visited has `other_residual`.
    mean_residual = other_residual = weighted_statistic / total_weight
    other_count = n_rows - visited_count
    if other_count > 0:
        other_residual = (statistic - residual_sum) / other_count
    row_variance = squared_residual_sum + other_count * other_residual**2 - statistic**2 / n_rows
    offset = other_residual - mean_residual
    subject_variance = offset**2 * design.squared_subject_weight_sum
    for subject in design.visited_subjects[:subject_count]:
        base = offset * design.subject_weights[subject]
        centered_sum = base + sums[subject, 0] - sums[subject, 1] * other_residual
        subject_variance += centered_sum**2 - base**2
        sums[subject, 0] = sums[subject, 1] = 0

    n_subjects = min(design.effective_subject_count, n_rows)
    squared_z_score = _compute_squared_z_score(weighted_statistic, subject_variance, n_subjects)
    if squared_z_score <= 0:
        return inf
    return max(_compute_squared_z_score(statistic, row_variance, n_rows) / squared_z_score, 1.0)
