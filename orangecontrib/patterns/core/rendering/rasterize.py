"""Rasterization of a sparse matrix by summing the colors of the entries in each pixel."""

import numpy as np

from ..bitset import count_trailing_zeros
from ..jit.decorators import force_inline, kernel


@force_inline
def _find_lower_bound(sorted_rows: np.ndarray, row: int) -> int:
    """Return the first index in `sorted_rows` whose value is at least `row`, by binary search."""
    low, high = 0, len(sorted_rows)
    while low < high:
        middle = (low + high) >> 1
        if sorted_rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def accumulate_colors(
    indptr: np.ndarray,
    row_indices: np.ndarray,
    entry_types: np.ndarray,
    item_masks: np.ndarray,
    row_masks: np.ndarray,
    foreground_mask: int,
    colors: np.ndarray,
    start_row: int,
    end_row: int,
    rows_per_pixel: int,
    items_per_pixel: int,
    color_sums: np.ndarray,
) -> None:
    """Add the color of each entry of a CSC matrix to its pixel of `color_sums`, in place.

    An entry has the color of the lowest bit that is set in the masks of both its item and its
    row. Bits in `foreground_mask` take precedence. With no such bit it has `colors[-entry_type]`.

    Args:
        indptr: item `i` has the entries from `indptr[i]` up to `indptr[i + 1]`.
        row_indices: the row of each entry, ascending within each item.
        entry_types: the type of each entry, which selects its fallback color.
        item_masks: for each item, a bit for each colored pattern that contains it.
        row_masks: for each row, a bit for each colored pattern that it uses.
        foreground_mask: the bits of the patterns that are drawn over the others.
        colors: one RGBA color for each mask bit, followed by the fallback colors.
        start_row: the first row to draw.
        end_row: the exclusive end of the rows to draw.
        rows_per_pixel: the number of rows that one pixel aggregates.
        items_per_pixel: the number of items that one pixel aggregates.
        color_sums: the output, of shape (item pixels, row pixels, 4).
    """
    for item in range(len(item_masks)):
        scanline = color_sums[item // items_per_pixel]
        item_rows = row_indices[indptr[item] : indptr[item + 1]]
        item_types = entry_types[indptr[item] : indptr[item + 1]]
        start_entry = _find_lower_bound(item_rows, start_row)
        end_entry = _find_lower_bound(item_rows, end_row)
        pixel, pixel_end_row = 0, start_row + rows_per_pixel
        for entry in range(start_entry, end_entry):
            row = item_rows[entry]
            if row >= pixel_end_row:
                pixel = (row - start_row) // rows_per_pixel
                pixel_end_row = start_row + (pixel + 1) * rows_per_pixel
            mask = item_masks[item] & row_masks[row]
            mask = mask & foreground_mask or mask
            color_index = count_trailing_zeros(mask) if mask else len(colors) - item_types[entry]
            for channel in range(4):
                scanline[pixel, channel] += colors[color_index, channel]
