"""Elementary symmetric polynomials, for items that depend on others only through the row length.

Coefficient n of their polynomial Z is the total weight of the n-subsets of the items. Z is stored
as the ratios Z[n] / Z[n - 1], which stay in floating-point range for any row length. It is only
ever multiplied, by (1 + w x) for an item of weight w, and never divided.
"""

from math import exp, isqrt, log

import numpy as np

from ...jit.decorators import force_inline, jitable, kernel
from .forward_backward import LOG_ZERO

MAX_ABS_LOGIT = 300
"""Logits are clipped to this magnitude, so that a product of two weights stays in range."""

NEGLIGIBLE_LOG_RATIO = 40
"""A term whose log is this far below that of another is lost in the rounding of their sum."""

_MIN_PROBABILITY = 1e-150
"""Smaller probabilities are flushed to 0, since arithmetic on subnormal numbers is slow."""

_CHUNK_SIZE = 32
"""The terms of a correlation that are tested, and skipped if negligible, together."""


def convert_logits_to_weights(logits: np.ndarray) -> np.ndarray:
    """Return exp(`logits`), after clipping them to `MAX_ABS_LOGIT`."""
    return np.exp(np.clip(logits, -MAX_ABS_LOGIT, MAX_ABS_LOGIT))


@force_inline
def _multiply_by_item(ratios: np.ndarray, weight: float, out: np.ndarray) -> None:
    """Write the coefficient ratios of Z * (1 + `weight` x) to `out`.

    `ratios[n - 1]` is Z[n] / Z[n - 1], or 0 if Z has fewer than n items.
    """
    out[0] = ratios[0] + weight
    lower, upper, out_tail = ratios[:-1], ratios[1:], out[1:]
    for n in range(len(out_tail)):
        out_tail[n] = lower[n] * ((upper[n] + weight) / (lower[n] + weight))


@force_inline
def _copy_array(source: np.ndarray, target: np.ndarray) -> None:
    for n in range(len(source)):
        target[n] = source[n]


@force_inline
def _multiply_by_item_pair(
    ratios: np.ndarray, weight_sum: float, weight_product: float, out: np.ndarray
) -> None:
    """Write the coefficient ratios of Z * (1 + `weight_sum` x + `weight_product` x^2) to `out`.

    This takes half as many divisions as two calls of `_multiply_by_item`.
    """
    out[0] = ratios[0] + weight_sum
    if len(ratios) > 1:
        out[1] = (ratios[0] * (ratios[1] + weight_sum) + weight_product) / out[0]
    lower, middle, upper, out_tail = ratios[:-2], ratios[1:], ratios[2:], out[2:]
    for n in range(len(out_tail)):
        denominator = lower[n] * (middle[n] + weight_sum) + weight_product
        out_tail[n] = lower[n] * (
            (middle[n] * (upper[n] + weight_sum) + weight_product) / denominator
        )


@jitable
def _multiply_by_items(ratios: np.ndarray, weights: np.ndarray, scratch: np.ndarray) -> None:
    """Multiply the polynomial in `ratios`, in place, by (1 + w x) for each w in `weights`."""
    unrolled_count = len(weights) & ~3
    for index in range(0, unrolled_count, 4):
        w0, w1, w2, w3 = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
        _multiply_by_item_pair(ratios, w0 + w1, w0 * w1, scratch)
        _multiply_by_item_pair(scratch, w2 + w3, w2 * w3, ratios)
    for weight in weights[unrolled_count:]:
        _multiply_by_item(ratios, weight, scratch)
        _copy_array(scratch, ratios)


@kernel
def _compute_checkpoints(
    weights: np.ndarray, stride: int, checkpoints: np.ndarray, scratch: np.ndarray
) -> None:
    """Set `checkpoints[k]` to the coefficient ratios for the first `k * stride` of `weights`."""
    for block in range(len(checkpoints) - 1):
        _copy_array(checkpoints[block], checkpoints[block + 1])
        _multiply_by_items(
            checkpoints[block + 1], weights[block * stride : (block + 1) * stride], scratch
        )


class SymmetricPolynomial:
    """The product of (1 + exp(logit) x) over `logits`, truncated at `degree`.

    Attributes:
        coefficient_ratios: Z[n] / Z[n - 1] for n from 1 to `max(degree, 1)`.
        log_coefficients: log(Z[n]) for n from 0 to `max(degree, 1)`; `LOG_ZERO` where Z[n] is 0.
    """

    def __init__(self, logits: np.ndarray, degree: int) -> None:
        self._weights = convert_logits_to_weights(logits)
        # Only every `_stride`-th partial product is stored. The others are recomputed when needed.
        self._stride = isqrt(len(logits)) + 1
        n_ratios = max(degree, 1)
        self._checkpoints = np.zeros((len(logits) // self._stride + 2, n_ratios))
        _compute_checkpoints(self._weights, self._stride, self._checkpoints, np.empty(n_ratios))
        self.coefficient_ratios = self._checkpoints[-1]
        self.log_coefficients = np.empty(n_ratios + 1)
        _compute_log_coefficients(self.coefficient_ratios, self.log_coefficients)

    def compute_inclusion_probabilities(self, count_distribution: np.ndarray) -> np.ndarray:
        """Return each item's probability, if the number present follows `count_distribution`."""
        block_ratios = np.empty((self._stride, len(self.coefficient_ratios)))
        included_masses = np.zeros(len(count_distribution) + 4)  # padded for the unrolled sum
        probabilities = np.empty(len(self._weights))
        _compute_inclusion_probabilities(
            self._weights,
            self._checkpoints,
            count_distribution[1:].copy(),
            block_ratios,
            included_masses,
            probabilities,
        )
        return probabilities


@kernel
def _compute_log_coefficients(ratios: np.ndarray, log_coefficients: np.ndarray) -> None:
    """Write the cumulative sums of log(`ratios`), after an initial 0, to `log_coefficients`."""
    log_coefficients[0] = 0.0
    for n in range(len(ratios)):
        log_coefficients[n + 1] = (
            log_coefficients[n] + log(ratios[n]) if ratios[n] > 0 else LOG_ZERO
        )


@kernel
def _compute_inclusion_probabilities(
    weights: np.ndarray,
    checkpoints: np.ndarray,
    masses: np.ndarray,
    block_ratios: np.ndarray,
    included_masses: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Write each item's inclusion probability to `probabilities`, from the last item to the first.

    `masses[n]` is the probability that n + 1 of the unprocessed items are present, and is updated
    in place. Given that count, an item of weight w is present with probability w / (w + r[n]),
    where r is the coefficient ratios of the items before it. `block_ratios` and `included_masses`
    are scratch space; the latter must be zero.
    """
    stride, shifted_masses = len(block_ratios), included_masses[1:]
    for block in range(len(checkpoints) - 2, -1, -1):
        block_weights = weights[block * stride : (block + 1) * stride]
        while len(masses) > 1 and masses[-1] == 0:  # the remaining count can only decrease
            masses = masses[:-1]
            included_masses[len(masses)] = 0
        _copy_array(checkpoints[block, : len(masses)], block_ratios[0])
        for index in range(len(block_weights) - 1):
            _multiply_by_item(
                block_ratios[index, : len(masses)],
                block_weights[index],
                block_ratios[index + 1, : len(masses)],
            )
        for index in range(len(block_weights) - 1, -1, -1):
            ratios, weight = block_ratios[index], block_weights[index]
            for n in range(len(masses)):
                scale = masses[n] / (ratios[n] + weight)
                included_masses[n], masses[n] = scale * weight, scale * ratios[n]
            for n in range(len(masses)):
                mass = masses[n] + shifted_masses[n]
                masses[n] = mass if mass > _MIN_PROBABILITY else 0.0
            sum0 = sum1 = sum2 = sum3 = 0.0  # independent accumulators, so additions can overlap
            for n in range(0, len(masses), 4):
                sum0 += included_masses[n]
                sum1 += included_masses[n + 1]
                sum2 += included_masses[n + 2]
                sum3 += included_masses[n + 3]
            probabilities[block * stride + index] = sum0 + sum1 + sum2 + sum3


@jitable
def _write_log_correlation(message: np.ndarray, polynomial: np.ndarray, out: np.ndarray) -> None:
    """Write `log_correlate(message, polynomial, len(out))` to `out`.

    Most terms are negligible. One term per chunk gives the initial log scale, and chunks whose
    terms are all far below the scale are skipped.
    """
    for k in range(len(out)):
        n_terms = min(len(polynomial), len(message) - k)
        log_scale, total = LOG_ZERO / 2, 0.0
        for j in range(0, n_terms, _CHUNK_SIZE):
            log_scale = max(log_scale, polynomial[j] + message[k + j])
        for start in range(0, n_terms, _CHUNK_SIZE):
            coefficients = polynomial[start : min(start + _CHUNK_SIZE, n_terms)]
            factors = message[k + start :]
            significant_count = 0
            for j in range(len(coefficients)):
                significant_count += coefficients[j] + factors[j] > log_scale - NEGLIGIBLE_LOG_RATIO
            for j in range(len(coefficients) if significant_count else 0):
                term = coefficients[j] + factors[j]
                if term > log_scale + NEGLIGIBLE_LOG_RATIO:
                    log_scale, total = term, total * exp(log_scale - term)
                if term > log_scale - NEGLIGIBLE_LOG_RATIO:
                    total += exp(term - log_scale)
        out[k] = log_scale + log(total) if total else LOG_ZERO


@kernel
def _run_log_correlation(message: np.ndarray, polynomial: np.ndarray, out: np.ndarray) -> None:
    """Run the compiled `_write_log_correlation`, for callers in Python."""
    _write_log_correlation(message, polynomial, out)


def log_correlate(message: np.ndarray, polynomial: np.ndarray, size: int) -> np.ndarray:
    """Return out[k] = logsumexp over j of (`polynomial[j]` + `message[k + j]`), for k < `size`.

    If `message` is over the total item count of two sets and `polynomial` belongs to one of them,
    the result is the message over the item count of the other.
    """
    out = np.empty(size)
    _run_log_correlation(message, polynomial, out)
    return out


def log_convolve(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """Return the lowest `size` log coefficients of the product of `first` and `second`."""
    padded = np.concatenate([np.full(len(second) - 1, LOG_ZERO), first])
    return log_correlate(padded, second[::-1].copy(), size)


def log_correlate_complements(
    logits: np.ndarray,
    is_ungrouped: np.ndarray,
    message: np.ndarray,
    itemsets: tuple[np.ndarray, np.ndarray],
    offsets: np.ndarray,
    size: int,
) -> np.ndarray:
    """For each itemset, correlate `message` with the polynomial of all other ungrouped items.

    Args:
        logits: one for each item.
        is_ungrouped: a mask over the items.
        itemsets: sets of ungrouped items in CSR form, as (indptr, items).
        offsets: for each itemset, the index in `message` at which to start.

    Returns:
        An array of shape (number of itemsets, `size`), with the results of `log_correlate`.
    """
    indptr, items = itemsets
    n_itemsets = len(indptr) - 1
    is_in_all_complements = is_ungrouped.copy()
    is_in_all_complements[items] = False
    degree = len(message) - 1
    level_ratios = np.empty((n_itemsets.bit_length() + 3, max(degree, 1)))
    level_ratios[0] = SymmetricPolynomial(logits[is_in_all_complements], degree).coefficient_ratios
    weights = convert_logits_to_weights(logits)
    generation_marks = np.zeros(len(logits), np.int64)
    added_weights = np.empty(len(items))
    log_coefficients = np.empty(level_ratios.shape[1] + 1)
    out = np.empty((n_itemsets, size))
    _correlate_complements(
        weights,
        message,
        indptr,
        items,
        offsets,
        level_ratios,
        generation_marks,
        added_weights,
        log_coefficients,
        out,
    )
    return out


@kernel
def _correlate_complements(
    weights: np.ndarray,
    message: np.ndarray,
    indptr: np.ndarray,
    items: np.ndarray,
    offsets: np.ndarray,
    level_ratios: np.ndarray,
    generation_marks: np.ndarray,
    added_weights: np.ndarray,
    log_coefficients: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the result of `log_correlate_complements` to `out`, by divide and conquer.

    The itemsets are the leaves of a binary tree. A node's polynomial is its parent's, multiplied by
    the items that occur only under its sibling. `level_ratios` stores the polynomials on the
    current path, with the root's in row 0. `generation_marks`, `added_weights` and
    `log_coefficients` are scratch space.
    """
    n_itemsets, depth, generation = len(out), len(level_ratios) - 3, 0
    for index in range(n_itemsets):
        for level in range(1, depth + 1):
            width = 1 << (depth - level)
            if index % width:
                continue
            generation, sibling, added_count = generation + 1, min(index ^ width, n_itemsets), 0
            for item in items[indptr[index] : indptr[min(index + width, n_itemsets)]]:
                generation_marks[item] = generation
            for item in items[indptr[sibling] : indptr[min(sibling + width, n_itemsets)]]:
                if generation_marks[item] != generation:
                    generation_marks[item], added_weights[added_count] = generation, weights[item]
                    added_count += 1
            _copy_array(level_ratios[level - 1], level_ratios[level])
            _multiply_by_items(level_ratios[level], added_weights[:added_count], level_ratios[-1])
        _compute_log_coefficients(level_ratios[depth], log_coefficients)
        _write_log_correlation(message[offsets[index] :], log_coefficients, out[index])
