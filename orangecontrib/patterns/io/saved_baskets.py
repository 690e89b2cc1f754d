"""Reader for the files of `preprocessing.basket_writers`, also after editing in a spreadsheet."""

import csv
import re
from dataclasses import dataclass, replace

import numpy as np

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.adapters import create_incidence_matrix
from ..preprocessing.basket_grouping import BasketData
from ..preprocessing.basket_writers import (
    EMPTY_LIST,
    ITEMS_HEADER,
    WEIGHT_HEADER,
    canonicalize_header,
)
from ..preprocessing.categorical_column import CategoricalColumn, normalize_text
from ..preprocessing.labels import reserve_unique_name
from ..preprocessing.numeric_parsing import parse_numbers
from ..utils.spreadsheet import unescape_formula
from .delimited import REASON_PREAMBLE, SCAN_WINDOW_BYTES, DelimitedText, SkippedLines
from .options import NO_SEPARATOR

REASON_NO_LIST = f"no “{ITEMS_HEADER}”; an empty basket is {EMPTY_LIST}"

_SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")
_HEADER_LINE = re.compile(rb"^.*items.{0,8}comma.?separated.*", re.MULTILINE | re.IGNORECASE)
_LIST_ENTRY = re.compile(
    r"""\s*(?:"((?:[^"]|"")*)"|([^,]*?))  # a quoted or an unquoted label
    (?:\*(\?|-?(?:inf|\d+(?:\.\d+)?(?:e[-+]\d+)?)))?  # an optional quantity
    \s*(?:,|\Z)""",
    re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class SavedBasketFile:
    """A file whose header has `ITEMS_HEADER`."""

    column_names: list[str]
    body: DelimitedText
    """The lines below the header."""

    @classmethod
    def detect(cls, content: bytes) -> "SavedBasketFile | None":
        """Return the saved baskets in the UTF-8 `content`, or None if it has another format."""
        if not (match := _HEADER_LINE.search(content, 0, SCAN_WINDOW_BYTES)):
            return None
        line = match[0].decode(errors="ignore")
        body_line_number = content.count(b"\n", 0, match.start()) + 2
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [canonicalize_header(normalize_text(unescape_formula(cell))) for cell in cells]
            if ITEMS_HEADER in names:
                used_names: set[str] = set()
                names = [
                    reserve_unique_name(name or f"Column {number}", used_names)
                    for number, name in enumerate(names, 1)
                ]
                body = DelimitedText(content, separator).slice_from_line(body_line_number)
                return cls(names, body)
        return None

    def read(
        self, skipped_lines: SkippedLines, monitor: Monitor, *, has_escaped_formulas: bool
    ) -> tuple[BasketData, np.ndarray | None]:
        """Return the baskets and their weights, if any. Unused lines go to `skipped_lines`.

        `has_escaped_formulas` is false for a workbook, whose cell types make escaping unnecessary.
        """
        skipped_lines.add_lines(REASON_PREAMBLE, range(1, self.body.first_line_number - 1))
        columns, line_numbers = self.body.read_columns(self.column_names, skipped_lines, monitor)
        has_list = columns[self.column_names.index(ITEMS_HEADER)].codes >= 0
        skipped_lines.add_lines(REASON_NO_LIST, line_numbers[~has_list])
        columns_by_name = {}
        for column in columns:
            texts = map(unescape_formula, column.values) if has_escaped_formulas else column.values
            columns_by_name[column.name] = CategoricalColumn.from_codes(
                column.name, column.codes[has_list], texts
            )
        weights = None
        if WEIGHT_HEADER in columns_by_name:
            weights = _parse_weights(columns_by_name.pop(WEIGHT_HEADER), line_numbers[has_list])
        baskets = _parse_item_lists(columns_by_name.pop(ITEMS_HEADER), monitor)
        return replace(baskets, metadata_columns=list(columns_by_name.values())), weights


def _parse_weights(column: CategoricalColumn, line_numbers: np.ndarray) -> np.ndarray:
    """Return `column` as floats. Raises `DataError`, citing `line_numbers`, for an invalid one."""
    weights = parse_numbers(column)
    if (is_invalid := ~np.isfinite(weights) | (weights < 0)).any():
        row = is_invalid.argmax()
        text = [*column.values, ""][column.codes[row]]
        raise DataError(
            f"“{column.name}” must be a number from 0 up, but line {line_numbers[row]:,} has "
            f"“{text}”. Correct it, or remove the column."
        )
    return weights


def _parse_item_list(text: str) -> list[str]:
    """Return the labels in the list cell `text` whose quantity is positive or omitted."""
    if text == EMPTY_LIST:
        return []
    labels = (
        normalize_text(quoted.replace('""', '"') or unquoted)
        for quoted, unquoted, quantity in _LIST_ENTRY.findall(text)
        if not quantity or (quantity != "?" and float(quantity) > 0)
    )
    return list(filter(None, labels))


def _parse_item_lists(column: CategoricalColumn, monitor: Monitor) -> BasketData:
    """Return a basket, without metadata, for each row of the list `column`."""
    index_by_label: dict[str, int] = {}
    item_indices: list[int] = []
    list_lengths = []
    for text, row_count in zip(column.values, column.count_values().tolist(), strict=True):
        monitor.raise_if_stopped()
        labels = _parse_item_list(text) if row_count else []
        item_indices += [index_by_label.setdefault(label, len(index_by_label)) for label in labels]
        list_lengths.append(len(labels))
    items_by_value = create_incidence_matrix(
        np.repeat(np.arange(len(list_lengths)), np.array(list_lengths, int)),
        np.array(item_indices, np.int32),
        (len(list_lengths), len(index_by_label)),
    )
    return BasketData(items_by_value[column.codes], list(index_by_label), [])
