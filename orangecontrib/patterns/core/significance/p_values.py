"""Runs the productivity test on a list of itemsets, in batches and on several threads."""

from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..matching import Itemset, pack_itemsets, unpack_itemsets
from ..sampling_design import SamplingDesign
from ..statistics import MIN_P_VALUE, SIGNIFICANCE_LEVEL, compute_log_bonferroni_factors
from ..thread_pool import count_available_threads, run_in_threads
from .design_effect import BitsetDesign
from .productivity_test import run_productivity_tests
from .strata import build_strata, fill_item_tidsets

_MAX_BATCH_WORD_COUNT = 2**24
"""Limits the tidsets of one batch to 128 MB."""
_MIN_WORDS_PER_THREAD = 2**16
"""A smaller task takes less time than handing it to a thread."""


class ProductivityTestResult(NamedTuple):
    """The outcome of the test for each itemset. P-values are adjusted for the search."""

    p_values: np.ndarray
    significant_subsets: list[Itemset]
    """The part of each itemset that passes: all of it, a proper subset, or the empty tuple."""
    subset_p_values: np.ndarray


class StratifiedData:
    """The rows of `matrix` in strata, prepared once for any number of tests.

    Args:
        is_stratified_by_length: whether a row is compared only with rows of as many other items.
        design: by default, the rows are independent and equally weighted.
        missing_items: by item, the item that marks a missing value of its column, or -1. An itemset
            is tested in the rows that have none of its items' marks.
    """

    def __init__(
        self,
        matrix: sp.csr_array,
        is_stratified_by_length: bool,
        design: SamplingDesign | None = None,
        missing_items: np.ndarray | None = None,
    ) -> None:
        self.design = design or SamplingDesign(matrix.shape[0])
        self.missing_items = (
            np.full(matrix.shape[1], -1) if missing_items is None else missing_items
        )
        self.has_missing_values = bool((self.missing_items >= 0).any())
        self.matrix = matrix
        self.is_stratified_by_length = is_stratified_by_length
        self.first_equivalent_items = find_first_equivalent_items(matrix)
        lengths = np.diff(matrix.indptr) * is_stratified_by_length
        counts = np.bincount(lengths)
        self.has_varying_lengths = 2 * np.minimum(counts[1:], counts[:-1]).sum() >= len(lengths)
        """Whether at least half of the rows can be paired with a row of the adjacent length."""
        self.strata, self.row_bit_indices = build_strata(lengths, self.design.row_strata)
        self.bitset_design = BitsetDesign.from_design(
            self.design, self.strata, self.row_bit_indices, self.has_missing_values
        )


def compute_p_values(
    data: StratifiedData,
    itemsets: Sequence[Itemset],
    signs: np.ndarray,
    column_items: Set[int] = frozenset(),
) -> ProductivityTestResult:
    """Test `itemsets` for positive (1 in `signs`) or negative (-1) association in `data`.

    `column_items` are the values of any categorical columns that accompany the baskets.
    """
    # The length outside part A reveals A if nearly all rows have one length, or if A is a column's
    # value, which adds nothing to the length. The stratum is then the whole length. Items are
    # negatively associated within such strata, so a test for positive association is conservative.
    has_only_basket_items = np.array(list(map(column_items.isdisjoint, itemsets)), bool)
    can_exclude_a = data.has_varying_lengths & has_only_basket_items | (signs < 0)
    shifts = (data.is_stratified_by_length & can_exclude_a).astype(np.int64)
    log_factors = compute_log_bonferroni_factors(data.matrix.shape[1])
    n_words = len(data.strata.part_b_tidset)
    neg_log_p_values = np.zeros((len(itemsets), 2))
    subset_lengths = np.zeros(len(itemsets), np.int64)
    subsets: list[Itemset] = []
    for batch in _split_into_batches(itemsets, _MAX_BATCH_WORD_COUNT // n_words):
        indptr, items = pack_itemsets(itemsets[batch])
        distinct_items = np.setdiff1d([items, data.missing_items[items]], -1)
        inverse = np.searchsorted(distinct_items, items)
        tidsets = _build_tidsets(data, distinct_items)
        missing_items = data.missing_items[distinct_items if data.has_missing_values else slice(0)]
        missing_indices = np.where(
            missing_items < 0, -1, np.searchsorted(distinct_items, missing_items)
        )
        inputs = tidsets, missing_indices, indptr, inverse, signs[batch], shifts[batch], log_factors
        outputs = neg_log_p_values[batch], subset_lengths[batch]
        # Apart from its tidset, an item costs about as much as 100 words.
        n_threads = _choose_thread_count(len(items) * (n_words + 100))
        threshold = -log(SIGNIFICANCE_LEVEL)
        run_in_threads(
            run_productivity_tests,
            [
                (
                    data.strata.copy_scratch(),
                    data.bitset_design.copy_scratch(),
                    *inputs,
                    threshold,
                    *outputs,
                    thread,
                    n_threads,
                )
                for thread in range(n_threads)
            ],
        )
        subsets += unpack_itemsets(distinct_items[inverse], indptr[:-1], subset_lengths[batch])
    p_values, subset_p_values = np.maximum(np.exp(-neg_log_p_values.T), MIN_P_VALUE)
    return ProductivityTestResult(p_values, subsets, subset_p_values)


def _choose_thread_count(word_count: int) -> int:
    return min(count_available_threads(), 1 + word_count // _MIN_WORDS_PER_THREAD)


def _build_tidsets(data: StratifiedData, items: np.ndarray) -> np.ndarray:
    """Return the tidset of each of `items` in the layout of `data.strata`."""
    matrix, n_words = data.matrix, len(data.strata.part_b_tidset)
    item_to_tidset = np.full(matrix.shape[1], -1)
    item_to_tidset[items] = np.arange(len(items))
    tidsets = np.zeros((len(items), n_words), np.int64)
    csr_arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    n_threads = _choose_thread_count(matrix.nnz // 8)
    word_bounds = [n_words * thread // n_threads for thread in range(n_threads + 1)]
    run_in_threads(
        fill_item_tidsets,
        [
            (*csr_arrays, data.row_bit_indices, item_to_tidset, tidsets, first_word, end_word)
            for first_word, end_word in pairwise(word_bounds)
        ],
    )
    return tidsets


def _split_into_batches(itemsets: Sequence[Itemset], max_item_count: int) -> Iterator[slice]:
    """Yield slices of `itemsets`; each ends once it has `max_item_count` distinct items."""
    start, batch_items = 0, set[int]()
    for index, itemset in enumerate(itemsets):
        batch_items.update(itemset)
        if len(batch_items) >= max_item_count or index == len(itemsets) - 1:
            yield slice(start, index + 1)
            start, batch_items = index + 1, set()


def find_first_equivalent_items(matrix: sp.csr_array) -> np.ndarray:
    """Return, for each item of `matrix`, the first item with an identical tidset.

    Tidsets are compared by a 64-bit hash: the sum of a random number for each row.
    """
    row_hashes = np.random.default_rng(0).integers(2**64, size=matrix.shape[0], dtype=np.uint64)
    _, first_items, inverse = np.unique(row_hashes @ matrix, return_index=True, return_inverse=True)
    return first_items[inverse]
