"""Streaming parsers for the layouts with one basket per line: lines, FIMI and wide.

Lines can be very wide, so the text is parsed in blocks and only the present items are stored.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.adapters import create_incidence_matrix
from ..preprocessing.basket_grouping import BasketData
from ..preprocessing.categorical_column import CategoricalColumn
from ..preprocessing.detection.lexicon import (
    MISSING_VALUE_TOKENS,
    get_presence_code,
    parse_presence,
)
from ..preprocessing.item_encoder import MISSING_LABEL_ATTRIBUTE, SOURCE_COLUMN_ATTRIBUTE
from ..preprocessing.labels import reserve_unique_name
from ..utils.formatting import pluralize, quote_names
from .delimited import (
    REASON_BLANK_LINE,
    REASON_REPEATED_HEADER,
    REASON_TOO_MANY_CELLS,
    ColumnChunk,
    DelimitedText,
    SkippedLines,
)

MAX_METADATA_COLUMN_COUNT = 100
"""More non-item columns than this indicate that the file is being read with the wrong layout."""

_BLOCK_CELL_COUNT = 500_000
"""Cells held as Python strings at a time; trades peak memory against per-block overhead."""
_FIMI_CHUNK_BYTES = 1 << 19
"""FIMI bytes tokenized at a time; trades peak memory against per-chunk overhead."""
_FIMI_TOKEN_LIMIT = 10**18
"""Tokens with 19 or more digits may overflow int64, so they are left to the text parser."""
_PADDING_TOKENS = MISSING_VALUE_TOKENS | {"none", "0"}
_MAX_PADDING_TOKEN_LENGTH = 4
"""Length of the longest padding token; longer labels are rejected without case folding."""


@dataclass(frozen=True, eq=False)
class _RecordBlock:
    """Consecutive records whose cells are concatenated into one dictionary-encoded column."""

    cells: CategoricalColumn
    row_lengths: np.ndarray
    """The cell count of each record; the sum is the length of `cells`."""
    line_numbers: list[int]
    empty_mask: np.ndarray
    """Per cell, whether it is empty or whitespace. A question mark does not count as empty."""

    @classmethod
    def from_texts(
        cls, texts: list[str], row_lengths: list[int], line_numbers: list[int]
    ) -> "_RecordBlock":
        """Create a block from the concatenated cell `texts` of records with `row_lengths`."""
        codes, distinct_texts = pd.factorize(np.array(texts, object))
        empty_mask = np.array([not text.strip() for text in distinct_texts], bool)[codes]
        cells = CategoricalColumn.from_codes("", codes, distinct_texts)
        return cls(cells, np.array(row_lengths, int), line_numbers, empty_mask)

    @property
    def row_offsets(self) -> np.ndarray:
        """The index in `cells` of the first cell of each record."""
        return np.cumsum(self.row_lengths) - self.row_lengths

    def compute_row_indices(self) -> np.ndarray:
        """Return the row index of each cell, relative to the block."""
        return np.repeat(np.arange(len(self.row_lengths), dtype=np.int32), self.row_lengths)

    def compute_column_indices(self) -> np.ndarray:
        """Return the column index of each cell."""
        return np.arange(len(self.cells.codes)) - np.repeat(self.row_offsets, self.row_lengths)

    def extract_column(self, column_index: int) -> ColumnChunk:
        """Return the codes and texts at `column_index`; shorter records get an empty text."""
        has_column = self.row_lengths > column_index
        codes = np.full(len(self.row_lengths), -1)
        codes[has_column] = self.cells.codes[self.row_offsets[has_column] + column_index]
        used_codes, codes = np.unique(codes, return_inverse=True)
        return codes, [self.cells.values[code] if code >= 0 else "" for code in used_codes.tolist()]


def _iter_record_blocks(
    text: DelimitedText,
    header_cells: list[str] | None,
    skipped_lines: SkippedLines,
    monitor: Monitor,
    *,
    keep_blank_lines: bool = False,
    column_count: int | None = None,
    pad_rows: bool = False,
) -> Iterator[_RecordBlock]:
    """Yield the records of `text` in blocks. The last block may be empty.

    Args:
        header_cells: Records equal to this are skipped as repeated headers.
        skipped_lines: Receives the line numbers of the skipped records.
        keep_blank_lines: Whether a blank line is an empty basket.
        column_count: For the wide layout; records with text beyond this many cells are skipped.
        pad_rows: Whether to pad shorter records to `column_count` with empty cells.
    """
    cell_texts: list[str] = []
    row_lengths: list[int] = []
    line_numbers: list[int] = []
    for line_number, cells in text.iter_records(monitor):
        # In the wide layout, a full row of empty cells is a basket with no items.
        is_full_row = column_count is not None and len(cells) >= column_count
        if not (keep_blank_lines or is_full_row) and not "".join(cells).strip():
            blank_lines = skipped_lines.line_numbers_by_reason.setdefault(REASON_BLANK_LINE, [])
            blank_lines.append(line_number)
        elif cells == header_cells:
            skipped_lines.add_lines(REASON_REPEATED_HEADER, [line_number])
        elif column_count is not None and "".join(cells[column_count:]).strip():
            skipped_lines.add_lines(REASON_TOO_MANY_CELLS, [line_number])
        else:
            if pad_rows and column_count is not None:
                cells += [""] * (column_count - len(cells))
            cell_texts += cells
            row_lengths.append(len(cells))
            line_numbers.append(line_number)
            if len(cell_texts) + len(row_lengths) >= _BLOCK_CELL_COUNT:
                yield _RecordBlock.from_texts(cell_texts, row_lengths, line_numbers)
                cell_texts, row_lengths, line_numbers = [], [], []
    yield _RecordBlock.from_texts(cell_texts, row_lengths, line_numbers)


def _build_metadata_columns(
    column_names: Sequence[str], chunks_by_column: dict[int, list[ColumnChunk]]
) -> list[CategoricalColumn]:
    """Concatenate the chunks in `chunks_by_column`, whose keys index `column_names`."""
    return [
        CategoricalColumn.from_chunks(column_names[column_index], chunks)
        for column_index, chunks in chunks_by_column.items()
    ]


def read_basket_lines(
    text: DelimitedText,
    column_names: Sequence[str],
    metadata_indices: Collection[int],
    header_cells: list[str] | None,
    skipped_lines: SkippedLines,
    monitor: Monitor,
    *,
    keep_blank_lines: bool,
) -> BasketData:
    """Parse `text` with one basket per record and one item per cell.

    Args:
        column_names: The names of the columns; only those of metadata columns are used.
        metadata_indices: The indices of the columns that contain metadata instead of items.
        header_cells: Records equal to this are skipped as repeated headers.
        skipped_lines: Receives the line numbers of the skipped records.
        keep_blank_lines: Whether a blank line is an empty basket, as in FIMI files.
    """
    metadata_chunks: dict[int, list[ColumnChunk]] = {index: [] for index in metadata_indices}
    item_chunks, row_index_chunks, row_length_chunks = [], [], []
    n_rows = 0
    for block in _iter_record_blocks(
        text, header_cells, skipped_lines, monitor, keep_blank_lines=keep_blank_lines
    ):
        is_item = block.cells.codes >= 0
        if metadata_indices:
            is_item &= ~np.isin(block.compute_column_indices(), list(metadata_indices))
        for column_index, chunks in metadata_chunks.items():
            chunks.append(block.extract_column(column_index))
        codes, used_codes = pd.factorize(block.cells.codes[is_item])
        labels = [block.cells.values[code] for code in used_codes.tolist()]
        item_chunks.append((codes.astype(np.int32), labels))
        row_index_chunks.append(block.compute_row_indices()[is_item] + n_rows)
        row_length_chunks.append(block.row_lengths)
        n_rows += len(block.row_lengths)
    items = CategoricalColumn.from_chunks("", item_chunks)
    row_indices = np.concatenate(row_index_chunks)
    notes = []
    has_equal_lengths = len(np.unique(np.concatenate(row_length_chunks))) == 1
    if has_equal_lengths and (padding := _find_padding_token(items, row_indices)):
        notes.append(f"“{padding}” only fills lines up to the same length, so it is no item.")
        labels = ["" if label == padding else label for label in items.values]
        items = CategoricalColumn.from_codes("", items.codes, labels)
    matrix = create_incidence_matrix(row_indices, items.codes, (n_rows, len(items.values)))
    metadata_columns = _build_metadata_columns(column_names, metadata_chunks)
    return BasketData(matrix, items.values, metadata_columns, notes=notes)


def _find_padding_token(items: CategoricalColumn, row_indices: np.ndarray) -> str | None:
    """Return the label in `items`, such as NA, that only pads rows, or None.

    A padding token occurs twice in some row and is never followed by another item in its row.
    `row_indices` has the row of each entry of `items`.
    """
    is_next_in_same_row = row_indices[1:] == row_indices[:-1]
    for code, label in enumerate(items.values):
        if len(label) <= _MAX_PADDING_TOKEN_LENGTH and label.casefold() in _PADDING_TOKENS:
            next_codes = items.codes[1:][is_next_in_same_row & (items.codes[:-1] == code)]
            if len(next_codes) and (next_codes == code).all():
                return label
    return None


def read_fimi_integers(content: bytes, monitor: Monitor) -> BasketData | None:
    """Parse FIMI `content` with numpy, without creating a Python object per token.

    Returns None if a token does not round-trip through int64, because it has a non-digit, a
    leading zero or too many digits. The caller then falls back to `read_basket_lines`.
    """
    if content.translate(None, b"0123456789 \n"):
        return None
    item_id_chunks, row_length_chunks = [], []
    start = 0
    while start < len(content):
        end = content.find(b"\n", start + _FIMI_CHUNK_BYTES) + 1 or len(content)
        chunk = content[start:end].removesuffix(b"\n") + b"\n"
        characters = np.frombuffer(b" " + chunk, np.uint8)
        is_digit = characters >= ord("0")
        if (~is_digit[:-2] & (characters[1:-1] == ord("0")) & is_digit[2:]).any():
            return None  # a leading zero: 007 and 7 are different items
        tokens = np.fromstring(chunk.replace(b"\n", b" -1 "), np.int64, sep=" ")  # -1 ends a row
        if tokens.max() >= _FIMI_TOKEN_LIMIT:
            return None
        item_id_chunks.append(tokens[tokens >= 0].astype(np.min_scalar_type(-1 - tokens.max())))
        row_length_chunks.append(np.diff(np.flatnonzero(tokens < 0), prepend=-1) - 1)
        start = end
        monitor.raise_if_stopped()
        monitor.report_progress(start / len(content))
    item_ids = pd.Index(np.concatenate([pd.unique(ids) for ids in item_id_chunks])).unique()
    codes = np.concatenate([item_ids.get_indexer(ids).astype(np.int32) for ids in item_id_chunks])
    row_lengths = np.concatenate(row_length_chunks)
    row_indices = np.repeat(np.arange(len(row_lengths), dtype=np.int32), row_lengths)
    labels = list(map(str, item_ids.tolist()))
    matrix = create_incidence_matrix(row_indices, codes, (len(row_lengths), len(labels)))
    return BasketData(matrix, labels, [])


def read_wide_format(
    text: DelimitedText,
    column_names: Sequence[str],
    item_column_indices: Sequence[int],
    nullable_indices: Collection[int],
    metadata_indices: Collection[int],
    header_cells: list[str] | None,
    skipped_lines: SkippedLines,
    monitor: Monitor,
) -> BasketData:
    """Parse `text` with one basket per record and one column per item.

    Args:
        column_names: The names of all columns, which the three index collections refer to.
        item_column_indices: The columns that contain boolean tokens or quantities.
        nullable_indices: The item columns that have an explicit false value. A blank cell in one
            of them is a missing value, and produces the item `<column>=missing`.
        metadata_indices: The columns to keep as basket metadata.
        header_cells: Records equal to this are skipped as repeated headers.
        skipped_lines: Receives the line numbers of the skipped records.
    """
    column_count = len(column_names)
    labels = [column_names[column_index] for column_index in item_column_indices]
    # Both lookup arrays have an extra entry for the empty cells beyond the last column.
    is_nullable = np.isin(np.arange(column_count + 1), list(nullable_indices))
    item_by_column = np.full(column_count + 1, -1, np.int32)
    item_by_column[list(item_column_indices)] = np.arange(len(item_column_indices))
    metadata_chunks: dict[int, list[ColumnChunk]] = {index: [] for index in metadata_indices}
    row_index_chunks, item_chunks, blank_mask_chunks, line_number_chunks = [], [], [], []
    n_rows = 0
    has_explicit_absence = False
    for block in _iter_record_blocks(
        text,
        header_cells,
        skipped_lines,
        monitor,
        column_count=column_count,
        pad_rows=bool(nullable_indices),
    ):
        cells = block.cells
        presence_by_value = [parse_presence(value) for value in cells.values]
        row_indices = block.compute_row_indices()
        column_indices = np.minimum(block.compute_column_indices(), column_count)
        items = item_by_column[column_indices]
        is_item_cell = items >= 0
        is_invalid = cells.map_values((flag is None for flag in presence_by_value), False, bool)
        if (is_invalid := is_invalid & is_item_cell).any():
            cell_index = is_invalid.argmax()
            raise DataError(
                f"Line {block.line_numbers[row_indices[cell_index]]:,} has "
                f"“{cells.values[cells.codes[cell_index]]:.40}” under "
                f"“{labels[items[cell_index]]}”, which is neither a quantity nor a mark such "
                "as yes, no or x. Correct it, or choose another layout."
            )
        is_present = cells.map_values(map(bool, presence_by_value), False, bool) & is_item_cell
        is_nonempty = ~block.empty_mask
        has_explicit_absence |= bool((is_nonempty & ~is_present & is_item_cell).any())
        nonempty_counts = np.bincount(row_indices[is_nonempty], minlength=len(block.row_lengths))
        blank_mask_chunks.append(nonempty_counts == 0)
        line_number_chunks.append(np.array(block.line_numbers, int))
        is_null = cells.map_values(
            (get_presence_code(value) < 0 for value in cells.values), True, bool
        )
        is_missing = is_null & is_nullable[column_indices]
        row_index_chunks += [row_indices[is_present] + n_rows, row_indices[is_missing] + n_rows]
        item_chunks += [items[is_present], items[is_missing] + len(labels)]
        for column_index, chunks in metadata_chunks.items():
            chunks.append(block.extract_column(column_index))
        n_rows += len(block.row_lengths)
    matrix = create_incidence_matrix(
        np.concatenate(row_index_chunks), np.concatenate(item_chunks), (n_rows, 2 * len(labels))
    )
    metadata_columns = _build_metadata_columns(column_names, metadata_chunks)

    # A row of empty cells is skipped if an empty basket would have had an id or explicit false
    # values, or if no basket follows it. Otherwise it is an empty basket.
    is_skipped = np.concatenate(blank_mask_chunks)
    notes = []
    if not (has_explicit_absence or any(column.values for column in metadata_columns)):
        is_trailing = np.logical_and.accumulate(is_skipped[::-1])[::-1]
        if empty_basket_count := int((is_skipped & ~is_trailing).sum()):
            notes.append(
                f"{pluralize(empty_basket_count, 'line')} with cells but no mark: empty baskets."
            )
        is_skipped = is_trailing
    if is_skipped.any():
        skipped_lines.add_lines(REASON_BLANK_LINE, np.concatenate(line_number_chunks)[is_skipped])
        kept_rows = np.flatnonzero(~is_skipped)
        matrix = matrix[kept_rows]
        metadata_columns = [column.take_rows(kept_rows) for column in metadata_columns]

    # Matrix column `len(labels) + i` is the missing-value item of item `i`. Drop the unused ones.
    missing_items = np.unique(matrix.indices[matrix.indices >= len(labels)])
    matrix = matrix[:, np.append(np.arange(len(labels)), missing_items)]
    used_labels = set(labels)
    source_names = [labels[item - len(labels)] for item in missing_items]
    missing_labels = [reserve_unique_name(f"{name}=missing", used_labels) for name in source_names]
    if missing_labels:
        notes.append(
            f"A blank in a column that has “no” or 0 is an item: {quote_names(missing_labels)}."
        )
    item_attributes = {
        label: {SOURCE_COLUMN_ATTRIBUTE: name, MISSING_LABEL_ATTRIBUTE: missing_label}
        for name, missing_label in zip(source_names, missing_labels, strict=True)
        for label in (name, missing_label)
    }
    return BasketData(
        matrix,
        labels + missing_labels,
        metadata_columns,
        notes=notes,
        item_attributes=item_attributes,
    )
