"""The bitset layout of stratified rows, and the contingency tables of a split of an itemset."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..bitset import popcount
from ..jit.decorators import force_inline, jitable, kernel

MAX_EXHAUSTIVE_SPLIT_LENGTH = 6
"""A longer itemset is only split into one item and the rest, as its splits are too many."""
_MAX_PART_A_LENGTH = MAX_EXHAUSTIVE_SPLIT_LENGTH // 2

COUNT_ROWS, COUNT_A, COUNT_B, COUNT_BOTH = range(4)


class BitsetStrata(NamedTuple):
    """The layout of tidsets. A block has the rows of one stratum and length, and starts a word."""

    table_indices: np.ndarray
    """By block: its contingency table. The table before that is for rows of one item fewer."""
    word_indptr: np.ndarray
    """By block: its first word; and at the end the word count."""
    all_rows: np.ndarray
    """The tidset of all rows, which excludes the padding."""
    log_factorials: np.ndarray
    known_rows: np.ndarray
    """Scratch: the rows in which no column of the current itemset is missing."""
    known_row_counts: np.ndarray
    """Scratch, by block: the number of `known_rows`."""
    part_a_tidsets: np.ndarray
    """Scratch: the rows with at least 1, 2 and 3 items of part A."""
    part_b_tidset: np.ndarray
    """Scratch: the rows with all items of part B."""
    contingency_tables: np.ndarray
    """Scratch, by table: `COUNT_ROWS`, `COUNT_A`, `COUNT_B` and `COUNT_BOTH`."""

    def copy_scratch(self) -> "BitsetStrata":
        """Return the same layout with separate scratch arrays, for use on one thread."""
        return self._replace(
            known_rows=self.known_rows.copy(),
            known_row_counts=self.known_row_counts.copy(),
            part_a_tidsets=self.part_a_tidsets.copy(),
            part_b_tidset=self.part_b_tidset.copy(),
            contingency_tables=self.contingency_tables.copy(),
        )


def build_strata(lengths: np.ndarray, strata: np.ndarray) -> tuple[BitsetStrata, np.ndarray]:
    """Return the layout of rows with these `lengths` and `strata`, and each row's bit index."""
    keys = strata.astype(np.int64) * (lengths.max() + 1 + _MAX_PART_A_LENGTH) + lengths
    block_keys, row_counts = np.unique(keys, return_counts=True)
    table_keys = np.unique(block_keys[:, None] - np.arange(_MAX_PART_A_LENGTH + 1))
    word_indptr = np.concatenate([[0], np.cumsum((row_counts + 63) >> 6)])
    padding = np.repeat(64 * word_indptr[:-1] - (np.cumsum(row_counts) - row_counts), row_counts)
    row_bit_indices = np.empty(len(keys), np.int32)
    row_bit_indices[np.argsort(keys, kind="stable")] = np.arange(len(keys)) + padding
    is_row = np.zeros(64 * word_indptr[-1], bool)
    is_row[row_bit_indices] = True
    all_rows = np.packbits(is_row, bitorder="little").view("<i8").astype(np.int64)
    layout = BitsetStrata(
        np.searchsorted(table_keys, block_keys),
        word_indptr,
        all_rows,
        log_factorials=gammaln(np.arange(1.0, len(keys) + 2)),
        known_rows=all_rows.copy(),
        known_row_counts=row_counts,
        part_a_tidsets=np.zeros((_MAX_PART_A_LENGTH, len(all_rows)), np.int64),
        part_b_tidset=np.zeros(len(all_rows), np.int64),
        contingency_tables=np.zeros((len(table_keys), 4), np.int64),
    )
    return layout, row_bit_indices


@kernel
def fill_item_tidsets(
    indptr: np.ndarray,
    indices: np.ndarray,
    row_bit_indices: np.ndarray,
    item_to_tidset: np.ndarray,
    tidsets: np.ndarray,
    first_word: int,
    end_word: int,
) -> None:
    """Set bit `row_bit_indices[row]` of `tidsets[item_to_tidset[item]]` for each CSR entry.

    Only the words from `first_word` up to `end_word` are written. Items mapped to -1 are skipped.
    """
    for row, bit in enumerate(row_bit_indices):
        if first_word <= bit >> 6 < end_word:
            for item in indices[indptr[row] : indptr[row + 1]]:
                if item_to_tidset[item] >= 0:
                    tidsets[item_to_tidset[item], bit >> 6] |= 1 << (bit & 63)


@jitable
def select_known_rows(
    strata: BitsetStrata, tidsets: np.ndarray, missing_items: np.ndarray, items: np.ndarray
) -> None:
    """Set `strata.known_rows` to the rows in which the column of each of `items` has a value.

    `missing_items[item]` is the index into `tidsets` of the rows that lack its column, or -1.
    """
    known_rows, all_rows = strata.known_rows, strata.all_rows
    for word in range(len(known_rows)):
        known_rows[word] = all_rows[word]
    for item in items:
        if missing_items[item] >= 0:
            missing_rows = tidsets[missing_items[item]]
            for word in range(len(known_rows)):
                known_rows[word] &= ~missing_rows[word]
    for block in range(len(strata.table_indices)):
        row_count = 0
        for bits in known_rows[strata.word_indptr[block] : strata.word_indptr[block + 1]]:
            row_count += popcount(bits)
        strata.known_row_counts[block] = row_count


@force_inline
def is_in_part_a(split: int, index: int, length: int) -> bool:
    """Return whether the item at `index` of an itemset of `length` is in part A of `split`.

    A `split` below `length` is the index of A's only item; a higher one is `length` plus a bitmask.
    """
    return index == split if split < length else (split - length) >> index & 1 == 1


@force_inline
def _add_counts(table: np.ndarray, row_count: int, b_count: int, has_a: bool) -> None:
    table[COUNT_ROWS] += row_count
    table[COUNT_B] += b_count
    table[COUNT_A] += has_a * row_count
    table[COUNT_BOTH] += has_a * b_count


@force_inline
def _add_item_to_part_a(part_a_tidsets: np.ndarray, a_length: int, tidset: np.ndarray) -> None:
    """Update `part_a_tidsets`, which cover `a_length` items, with the `tidset` of one more."""
    for level in range(a_length, -1, -1):
        upper, lower = part_a_tidsets[level], part_a_tidsets[level - 1] if level else tidset
        keep_mask = -1 if level < a_length else 0
        for word in range(len(tidset)):
            upper[word] = upper[word] & keep_mask | lower[word] & tidset[word]


@jitable
def fill_contingency_tables(
    strata: BitsetStrata,
    tidsets: np.ndarray,
    items: np.ndarray,
    split: int,
    shift: int,
    copies_parts: bool,
) -> int:
    """Count `split` of `items` in the known rows into the contingency tables, which are zero.

    A row's stratum is its length if `shift` is 0, and its number of items outside A if it is 1.
    The tidset of a one-item part is copied to the scratch arrays only with `copies_parts`, so a
    pair otherwise takes a single pass. Returns the length of part A.
    """
    intersection, a_length, b_length = strata.part_b_tidset, 0, 0
    a_tidset = b_tidset = intersection
    for index in range(len(items)):
        tidset = tidsets[items[index]]
        if is_in_part_a(split, index, len(items)):
            if split >= len(items) or copies_parts:
                _add_item_to_part_a(strata.part_a_tidsets, a_length, tidset)
            a_tidset, a_length = tidset, a_length + 1
            continue
        if b_length == 1:
            for word in range(len(intersection)):
                intersection[word] = b_tidset[word] & tidset[word]
        elif b_length > 1:
            for word in range(len(intersection)):
                intersection[word] &= tidset[word]
        b_tidset, b_length = intersection if b_length else tidset, b_length + 1
    if copies_parts and b_length == 1:
        for word in range(len(intersection)):
            intersection[word] = b_tidset[word]
    tables = strata.contingency_tables
    for level in range(a_length):
        tidset = a_tidset if a_length == 1 else strata.part_a_tidsets[level]
        for block, table in enumerate(strata.table_indices):
            low, high = strata.word_indptr[block], strata.word_indptr[block + 1]
            a_words, b_words = tidset[low:high], b_tidset[low:high]
            known_words = strata.known_rows[low:high]
            a_count = b_count = joint_count = 0
            for word in range(len(a_words)):
                a_bits, b_bits = (
                    a_words[word] & known_words[word],
                    b_words[word] & known_words[word],
                )
                a_count += popcount(a_bits)
                b_count += popcount(b_bits)
                joint_count += popcount(a_bits & b_bits)
            if level == 0:
                _add_counts(tables[table], strata.known_row_counts[block], b_count, False)
            if a_count:  # move these rows from the stratum of the previous level to the next
                _add_counts(tables[table - shift * level], -a_count, -joint_count, False)
                has_a = level + 1 == a_length
                _add_counts(tables[table - shift * (level + 1)], a_count, joint_count, has_a)
    return a_length
