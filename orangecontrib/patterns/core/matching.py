"""Containment of itemsets in rows, and the standard cover of rows by ordered itemsets."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from .jit.decorators import force_inline, kernel
from .transactions import build_boolean_csr

Itemset = tuple[int, ...]
"""Items in ascending order."""

_MIN_MATCH_CAPACITY = 2**16
"""The initial size of the output buffer, which doubles when it is full."""


def pack_itemsets(itemsets: Sequence[Itemset]) -> tuple[np.ndarray, np.ndarray]:
    """Return `itemsets` as the CSR arrays (indptr, indices) that kernels take."""
    indptr = np.zeros(len(itemsets) + 1, np.int64)
    np.cumsum([len(itemset) for itemset in itemsets], out=indptr[1:])
    return indptr, np.array([item for itemset in itemsets for item in itemset], np.int32)


def unpack_itemsets(items: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> list[Itemset]:
    """Return `items[start:start + length]` as a tuple for each of `starts` and `lengths`."""
    ends = starts + lengths
    offset = starts.min(initial=len(items))
    item_list = items[offset : ends.max(initial=0)].tolist()
    ranges = zip((starts - offset).tolist(), (ends - offset).tolist(), strict=True)
    return [tuple(item_list[start:end]) for start, end in ranges]


def find_occurrences(matrix: sp.csr_array, itemsets: Sequence[Itemset]) -> sp.csr_array:
    """Return rows by `itemsets`: true where the row of `matrix` contains the non-empty itemset."""
    return _match_itemsets(matrix, itemsets, consumes_items=False)[0]


def compute_standard_cover(
    matrix: sp.csr_array, itemsets: Sequence[Itemset]
) -> tuple[sp.csr_array, sp.csr_array]:
    """Cover each row of `matrix` greedily with `itemsets`, in order (SHrimp paper, Algorithm 2).

    Returns rows by itemsets (those used) and rows by items (those left uncovered).
    """
    return _match_itemsets(matrix, itemsets, consumes_items=True)


def _match_itemsets(
    matrix: sp.csr_array, itemsets: Sequence[Itemset], consumes_items: bool
) -> tuple[sp.csr_array, sp.csr_array]:
    """Run `_match_row_blocks` on all rows, and return the matches and the uncovered items."""
    n_rows, n_items = matrix.shape
    itemset_indptr, itemset_items = pack_itemsets(itemsets)
    row_indptr = matrix.indptr.astype(np.int64)
    row_items = matrix.indices.astype(np.int32, copy=False)
    is_uncovered = np.ones(len(row_items), bool)
    match_indptr = np.zeros(n_rows + 1, np.int64)
    matches = np.empty(max(_MIN_MATCH_CAPACITY, 64 * len(itemsets)), np.int32)
    item_masks = np.zeros(n_items, np.int64)
    block_matches = np.empty((2, len(itemsets)), np.int64)
    next_row = 0
    while True:
        next_row = _match_row_blocks(
            row_indptr,
            row_items,
            itemset_indptr,
            itemset_items,
            consumes_items,
            next_row,
            item_masks,
            block_matches,
            match_indptr,
            matches,
            is_uncovered,
        )
        if next_row >= n_rows:
            break
        matches = np.concatenate([matches, np.empty_like(matches)])
    if consumes_items:
        row_indptr = np.concatenate([[0], np.cumsum(is_uncovered)])[row_indptr]
        row_items = row_items[is_uncovered]
    return (
        build_boolean_csr(match_indptr, matches[: match_indptr[-1]], len(itemsets)),
        build_boolean_csr(row_indptr, row_items, n_items),
    )


@force_inline
def _intersect_item_masks(item_masks: np.ndarray, itemset: np.ndarray) -> int:
    row_mask = -1
    for index in range(len(itemset) - 1, -1, -1):  # the rarest item first
        row_mask &= item_masks[itemset[index]]
        if row_mask == 0:
            break
    return row_mask


@kernel
def _match_row_blocks(
    row_indptr: np.ndarray,
    row_items: np.ndarray,
    itemset_indptr: np.ndarray,
    itemset_items: np.ndarray,
    consumes_items: bool,
    first_row: int,
    item_masks: np.ndarray,
    block_matches: np.ndarray,
    match_indptr: np.ndarray,
    matches: np.ndarray,
    is_uncovered: np.ndarray,
) -> int:
    """Match blocks of 64 rows from `first_row` on, until `matches` might overflow.

    Returns the next row. With `consumes_items`, a match covers its items for later itemsets.
    `item_masks[item]` has a bit for each row of the block in which the item is uncovered.
    `block_matches` has the indices of the itemsets that match in the block, and their row masks.
    """
    n_rows, n_itemsets = len(row_indptr) - 1, len(itemset_indptr) - 1
    for block_start in range(first_row, n_rows, 64):
        match_count = match_indptr[block_start]
        if match_count + 64 * n_itemsets > len(matches):
            return block_start
        block_end = min(block_start + 64, n_rows)
        for row in range(block_start, block_end):
            for item in row_items[row_indptr[row] : row_indptr[row + 1]]:
                item_masks[item] |= 1 << (row - block_start)
        block_match_count = 0
        for index in range(n_itemsets):
            itemset = itemset_items[itemset_indptr[index] : itemset_indptr[index + 1]]
            row_mask = _intersect_item_masks(item_masks, itemset)
            if row_mask != 0:
                block_matches[0, block_match_count] = index
                block_matches[1, block_match_count] = row_mask
                block_match_count += 1
                if consumes_items:
                    for item in itemset:
                        item_masks[item] &= ~row_mask
        for row in range(block_start, block_end):
            for match in range(block_match_count):
                matches[match_count] = block_matches[0, match]
                match_count += (block_matches[1, match] >> (row - block_start)) & 1
            match_indptr[row + 1] = match_count
            for entry in range(row_indptr[row], row_indptr[row + consumes_items]):
                is_uncovered[entry] = (item_masks[row_items[entry]] >> (row - block_start)) & 1
        for item in row_items[row_indptr[block_start] : row_indptr[block_end]]:
            item_masks[item] = 0
    return n_rows
