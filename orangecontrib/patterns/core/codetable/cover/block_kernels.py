"""The standard cover of up to 256 rows with SIMD, both before a toggle and after it.

A *block* is a scratch array with a *column* for each item: a vector with two bits per row, which
are set while the item is uncovered in that row. The low half of each word is for the table before
the toggle, and the high half for the table after it. The rows that use a pattern are the AND of its
items' columns.
"""

import numpy as np

from ...bitset import count_trailing_zeros
from ...jit.decorators import force_inline, int64, jitable
from ...jit.simd import (
    WORDS_PER_VECTOR,
    SIMDVector,
    allocate_aligned_like,
    broadcast_word,
    count_lane_bits,
    has_unequal_lanes,
    load_vector,
    store_vector,
    sum_lanes,
)

ROWS_PER_BLOCK = 32 * WORDS_PER_VECTOR
BEFORE_MASK, AFTER_MASK = 2**32 - 1, -(2**32)
_WEIGHT_COLUMNS_START, _ITEM_COLUMNS_START = 64, 128
"""In vectors. A block has temporaries, a column per bit of the row weights, and item columns."""
_LOW_HALF_MASKS = tuple((2**64 - 1) // (2 ** (1 << stage) + 1) for stage in range(5))
"""For each transposition stage, the mask of the low half of every 2 ** (stage + 1) bits."""


def allocate_block(n_words: int) -> np.ndarray:
    """Return a block for 64 * `n_words` items."""
    n_vectors = _ITEM_COLUMNS_START + 64 * n_words
    return allocate_aligned_like(np.empty(WORDS_PER_VECTOR * n_vectors, np.int64))


@jitable
def _transpose_bits(
    block: np.ndarray, words: np.ndarray, rows: np.ndarray, extra_bits: int, first_column: int
) -> int:
    """Transpose `words[rows]` into the columns of `block` from `first_column` on, one per bit.

    It writes only the columns of the bits set in any of those words or in `extra_bits`, and returns
    the mask of these. Bit b of lane l of a column is for `rows[WORDS_PER_VECTOR * b + l]`. Each
    lane is a bit matrix, which is transposed by swapping submatrices of doubling size, for as many
    stages as the number of rows requires.
    """
    n_stages = 0
    while WORDS_PER_VECTOR << n_stages < len(rows):
        n_stages += 1
    height, column_mask = 1 << n_stages, extra_bits
    for index in range((len(rows) - 1) // WORDS_PER_VECTOR, height):
        store_vector(block, index, broadcast_word(0))
    for position in range(len(rows)):
        block[position] = word = words[np.uint32(rows[position])]
        column_mask |= word
    for stage in range(n_stages if column_mask else 0):
        half = 1 << stage
        shift, mask = broadcast_word(half), broadcast_word(_LOW_HALF_MASKS[stage])
        for pair in range(height >> 1):
            index = pair + (pair & -half)
            low, high = load_vector(block, index), load_vector(block, index + half)
            swapped = ((low >> shift) ^ high) & mask
            store_vector(block, index, low ^ (swapped << shift))
            store_vector(block, index + half, high ^ swapped)
    bits, mask = column_mask, broadcast_word((1 << height) - 1)
    while bits:
        bit: int = count_trailing_zeros(bits)
        bits &= bits - 1
        column = (load_vector(block, bit & (height - 1)) >> broadcast_word(bit & -height)) & mask
        store_vector(block, first_column + bit, column | (column << broadcast_word(32)))
    return column_mask


@force_inline
def fill_item_columns(
    block: np.ndarray, row_masks: np.ndarray, rows: np.ndarray, word: int, extra_items: int
) -> int:
    """Fill the columns of the items from 64 * `word` on that are set in any of `row_masks[rows]`.

    The items of the mask `extra_items` are included. Returns the mask of the filled columns.
    """
    return _transpose_bits(block, row_masks, rows, extra_items, _ITEM_COLUMNS_START + 64 * word)


@force_inline
def fill_weight_columns(block: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> int:
    """Fill a column for each bit of `weights[rows]`, and return the OR of those weights."""
    return _transpose_bits(block, weights, rows, int64(0), int64(_WEIGHT_COLUMNS_START))


@force_inline
def apply_pattern(
    block: np.ndarray, items: np.ndarray, start: int, last_item: int, active_mask: int
) -> SIMDVector:
    """Cover the rows of `block` with a pattern, and return the vector of the rows that use it.

    Args:
        items: has the pattern from the index `start` up to the value `last_item`. LLVM would unroll
            a counted loop, which is slower for short patterns.
        active_mask: when the pattern is in the table: `BEFORE_MASK`, `AFTER_MASK` or their OR.
    """
    using_rows, position, item = broadcast_word(active_mask), start, -1
    while item != last_item:
        item, position = items[np.uint64(position)], position + 1
        using_rows = using_rows & load_vector(block, _ITEM_COLUMNS_START + item)
    position, item = start, -1
    while item != last_item:
        item, position = items[np.uint64(position)], position + 1
        column_index = _ITEM_COLUMNS_START + item
        store_vector(block, column_index, load_vector(block, column_index) ^ using_rows)
    return using_rows


@force_inline
def _compute_change_mask(row_vector: SIMDVector) -> SIMDVector:
    return (row_vector >> broadcast_word(32)) ^ (row_vector & broadcast_word(BEFORE_MASK))


@force_inline
def has_changed(row_vector: SIMDVector) -> bool:
    """Return whether any row of `row_vector` differs before and after the toggle."""
    return has_unequal_lanes(_compute_change_mask(row_vector), broadcast_word(0))


@force_inline
def count_set_bits(row_vector: SIMDVector) -> int:
    return sum_lanes(count_lane_bits(row_vector))


@force_inline
def compute_usage_delta(block: np.ndarray, row_vector: SIMDVector, weight_bits: int) -> int:
    """Return the weight of the rows in `row_vector` after the toggle, minus that before it.

    `weight_bits` is the result of `fill_weight_columns`.
    """
    total = broadcast_word(0)
    after = row_vector & broadcast_word(AFTER_MASK)
    before = row_vector & broadcast_word(BEFORE_MASK)
    while weight_bits:
        bit: int = count_trailing_zeros(weight_bits)
        weight_bits &= weight_bits - 1
        column = load_vector(block, _WEIGHT_COLUMNS_START + bit)
        count_deltas = count_lane_bits(after & column) - count_lane_bits(before & column)
        total = total + (count_deltas << broadcast_word(bit))
    return sum_lanes(total)


@force_inline
def list_changed_rows(
    block: np.ndarray, item: int, rows: np.ndarray, output_rows: np.ndarray
) -> int:
    """Write the `rows` in which the toggle covers or uncovers `item` to `output_rows`.

    Returns their number.
    """
    column, n_changed = load_vector(block, _ITEM_COLUMNS_START + item), 0
    store_vector(block, 0, _compute_change_mask(column))
    for lane in range(WORDS_PER_VECTOR if has_changed(column) else 0):
        bits = block[lane]
        while bits:
            output_rows[np.uint64(n_changed)] = rows[
                np.uint64(WORDS_PER_VECTOR * count_trailing_zeros(bits) + lane)
            ]
            n_changed += 1
            bits &= bits - 1
    return n_changed
