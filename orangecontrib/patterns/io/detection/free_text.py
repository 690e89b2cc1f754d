"""Detection of free-text cells among the items of a line."""

from collections import Counter
from collections.abc import Collection
from statistics import median

from ...utils.formatting import quote_names
from .sample_rows import SampleRows

_MIN_WORD_COUNT = 4
"""Cells with fewer words are treated as item names; trades missed text against false warnings."""
_MIN_DISTINCT_TEXT_COUNT = 3
"""Fewer distinct long texts cause a warning only if one ends with sentence punctuation."""
_MIN_SAME_COLUMN_FRACTION = 0.9
"""Fraction of the long cells that must be in one column, or last; items occur in any column."""


def create_free_text_warning(sample: SampleRows, metadata_indices: Collection[int]) -> str | None:
    """Return a warning if the sentence-like cells of `sample` concentrate in one column, or None.

    The last cells of ragged lines count as one column. Columns at `metadata_indices` are ignored.
    The cells could still be long item names, so they are reported but not removed.
    """
    rows = [
        [
            (index, cell)
            for index, cell in enumerate(row.cells)
            if cell and index not in metadata_indices
        ]
        for row in sample.data_rows
    ]
    rows = [row for row in rows if len(row) > 1]
    median_word_count = median([cell.count(" ") + 1 for row in rows for _, cell in row] or [1])
    min_word_count = max(_MIN_WORD_COUNT, 2 * median_word_count + 1)
    long_cells = [
        (index, cell, index == row[-1][0])
        for row in rows
        for index, cell in row
        if cell.count(" ") + 1 >= min_word_count
    ]
    texts = dict.fromkeys(cell for _, cell, _ in long_cells)
    has_sentence = any(text.endswith((".", "!", "?")) for text in texts)
    if len(texts) < _MIN_DISTINCT_TEXT_COUNT and not has_sentence:
        return None
    [(column_index, cell_count)] = Counter(index for index, _, _ in long_cells).most_common(1)
    min_cell_count = _MIN_SAME_COLUMN_FRACTION * len(long_cells)
    if cell_count >= min_cell_count and column_index < len(sample.column_names):
        subject = f"“{sample.column_names[column_index]}” has"
    elif sum(is_last for _, _, is_last in long_cells) >= min_cell_count:
        subject = "The last cells of some lines have"
    else:
        return None
    return (
        f"{subject} text that reads like remarks, and was taken as items: {quote_names(texts, 2)}. "
        "If these are no items, delete them from the file."
    )
