"""The rows-by-items matrix, permuted so that the colored patterns form blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..core.matching import pack_itemsets
from ..core.rendering.rasterize import accumulate_colors
from ..core.transactions import Transactions, build_boolean_csr
from .summary_data import StepView

_UNCOVERED_ENTRY_TYPE = 1
"""The type of a matrix entry that no pattern covers. Covered entries have type 2."""
_MIN_ALPHA = 0.1
"""The minimum opacity of a non-empty pixel, so that one entry among thousands stays visible."""
_EPSILON = 1e-9
"""Avoids a division by zero for empty pixels."""


@dataclass(frozen=True)
class MapRegionInfo:
    """Statistics of one item in a range of rows of the map."""

    present_row_count: int
    pattern_indices: list[int]
    """The colored patterns that cover the item in these rows, by decreasing row count."""
    uncovered_row_count: int
    example_row_index: int
    """A data row in the range: if possible one with the first pattern, or else with the item."""


def _compute_gray_code_ranks(masks: np.ndarray, n_bits: int) -> np.ndarray:
    """Return the rank of each of `masks` in a reflected Gray code over `n_bits` bits.

    In rank order, the masks with bit 0 are contiguous, as are those with bit 1, and 0 is last.
    """
    ranks = np.zeros_like(masks)
    parity = np.ones_like(masks)
    for bit in range(n_bits):
        parity ^= masks >> bit & 1
        ranks = ranks << 1 | parity
    return ranks


class DataMap:
    """The permuted rows-by-items matrix of a summary, which renders any region as an image.

    Row and item arguments are positions on the map. `row_order` and `item_order` convert them to
    data rows and item ranks.
    """

    def __init__(
        self,
        step_view: StepView,
        colored_patterns: Sequence[int],
        used_patterns: sp.csr_array | None = None,
    ) -> None:
        """Sort the rows and items of `step_view` by the colored patterns that they belong to.

        Args:
            step_view: the summary and its rows.
            colored_patterns: pattern indices. Earlier patterns are split into fewer blocks.
            used_patterns: rows by patterns; by default, the explanation matrix.
        """
        assert step_view.summary_data.rows is not None
        matrix = step_view.summary_data.rows.matrix
        if used_patterns is None:
            used_patterns = step_view.explanation_matrix
        self.colored_patterns = list(colored_patterns)
        color_count = len(colored_patterns)
        self.n_rows, self.n_items = matrix.shape
        pattern_items = build_boolean_csr(*pack_itemsets(step_view.itemsets), self.n_items)
        pattern_masks = np.zeros(used_patterns.shape[1], np.int64)
        pattern_masks[self.colored_patterns] = 1 << np.arange(color_count)
        row_masks = used_patterns @ pattern_masks
        item_masks = pattern_masks @ pattern_items

        self.row_order: np.ndarray = np.lexsort(
            (
                -Transactions.from_matrix(matrix).distinct_row_indices,
                Transactions.from_matrix(used_patterns).distinct_row_indices,
                np.diff(used_patterns.indptr) == 0,
                _compute_gray_code_ranks(row_masks, color_count),
            )
        )
        """The index of the data row at each map position."""
        self.item_order = np.argsort(
            _compute_gray_code_ranks(item_masks, color_count), kind="stable"
        )
        """The rank of the item at each map position."""
        self.n_colored_rows = int(np.count_nonzero(row_masks))
        self.n_colored_items = int(np.count_nonzero(item_masks))
        self._row_masks = row_masks[self.row_order]
        self._item_masks = item_masks[self.item_order]

        entry_types = matrix.astype(np.int8) + (used_patterns @ pattern_items).astype(np.int8)
        permuted_matrix = sp.csc_array(entry_types[self.row_order])[:, self.item_order]
        self._indptr = permuted_matrix.indptr.astype(np.int64)
        self._row_indices = permuted_matrix.indices.astype(np.int32, copy=False)
        self._entry_types = permuted_matrix.data
        # Trigger JIT compilation here, off the GUI thread.
        self.render_image(range(1), range(1), np.zeros((color_count + 2, 4)))

    def render_image(
        self,
        items: range,
        rows: range,
        colors: np.ndarray,
        foreground_patterns: Sequence[int] = (),
    ) -> np.ndarray:
        """Return an 8-bit RGBA image of a region; a pixel's opacity is the density of its entries.

        Args:
            items: the item positions. Each step of the range is one pixel high.
            rows: the row positions. Each step of the range is one pixel wide.
            colors: RGBA values from 0 to 1: one for each colored pattern, one for the entries of
                other patterns, and one for uncovered entries.
            foreground_patterns: the patterns that are drawn over those that they overlap.
        """
        item_counts = np.diff([*items, items.stop])
        row_counts = np.diff([*rows, rows.stop])
        premultiplied_colors = np.column_stack([colors[:, :3] * colors[:, 3:], colors[:, 3]])
        foreground_mask = sum(
            1 << bit
            for bit, pattern in enumerate(self.colored_patterns)
            if pattern in foreground_patterns
        )
        image = np.zeros((len(item_counts), len(row_counts), 4), np.float32)
        accumulate_colors(
            self._indptr[items.start : items.stop + 1],
            self._row_indices,
            self._entry_types,
            self._item_masks[items.start : items.stop],
            self._row_masks,
            foreground_mask,
            premultiplied_colors.astype(np.float32),
            rows.start,
            rows.stop,
            rows.step,
            items.step,
            image,
        )
        alpha_sums = image[..., 3].copy()
        image /= np.maximum(alpha_sums, _EPSILON)[..., None]
        mean_alphas = alpha_sums / np.outer(item_counts, row_counts)
        image[..., 3] = np.where(alpha_sums > 0, np.maximum(mean_alphas, _MIN_ALPHA), 0)
        return (255 * image + 0.5).astype(np.uint8)

    def inspect_region(self, item: int, rows: range) -> MapRegionInfo:
        """Return the statistics of the item at position `item` in the row positions `rows`."""
        item_entries = slice(self._indptr[item], self._indptr[item + 1])
        item_rows = self._row_indices[item_entries]
        region_entries = slice(*np.searchsorted(item_rows, [rows.start, rows.stop]))
        region_rows = item_rows[region_entries]
        masks = self._row_masks[region_rows] & self._item_masks[item]
        row_counts = {
            pattern: np.count_nonzero(masks >> bit & 1)
            for bit, pattern in enumerate(self.colored_patterns)
        }
        patterns = sorted(
            filter(row_counts.get, row_counts), key=lambda pattern: -row_counts[pattern]
        )
        example_rows = region_rows
        if patterns:
            example_rows = region_rows[masks >> self.colored_patterns.index(patterns[0]) & 1 == 1]
        entry_types = self._entry_types[item_entries][region_entries]
        uncovered_count = int(np.count_nonzero(entry_types == _UNCOVERED_ENTRY_TYPE))
        example_row = int(self.row_order[example_rows[0] if len(example_rows) else rows.start])
        return MapRegionInfo(len(region_rows), patterns, uncovered_count, example_row)
