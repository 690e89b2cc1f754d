"""Detection and parsing of list columns, whose cells each contain several items."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from .adapters import create_incidence_matrix
from .categorical_column import CategoricalColumn, normalize_text
from .detection.lexicon import BLANK_TOKENS, has_role_name, is_number

LIST_SEPARATORS = (",", ";", "|", "\n", "\t")
_QUOTED_STRING_PATTERN = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_SINGLETON_LIST_PATTERN = re.compile(r""".(\d*|'.*'|".*").""")

_SAMPLE_VALUE_COUNT = 5000
"""Detection reads this many distinct values, which bounds its time on large columns."""

# Empirical thresholds. Stricter values miss more list columns; laxer ones split more plain text.
_MIN_SHARED_ITEM_FRACTION = 0.5
"""The items of lists recur in other cells."""
_MIN_SHARED_WORD_FRACTION = 0.7
"""The same threshold for the space separator, which is higher since any text has spaces."""
_MIN_POSITION_OVERLAP = 0.25
"""List items occur both first and later in a cell, unlike the parts of “Paris, France”."""
_MAX_MEAN_SPACES_PER_ITEM = 5
"""Longer parts are probably clauses of a sentence."""
_MIN_MULTI_ITEM_FRACTION = 0.3
"""A separator in only a few values is probably part of a name."""


def is_bracketed(text: str) -> bool:
    """Return whether `text` is enclosed in square brackets or braces."""
    return text[:1] + text[-1:] in ("[]", "{}")


def has_only_singleton_lists(column: CategoricalColumn) -> bool:
    """Return whether every value of `column` is a one-element list, such as `[4]` or `['fig']`."""
    has_list_name = has_role_name(column.name, "list")
    return bool(column.values) and all(
        is_bracketed(text)
        and "," not in text
        and (has_list_name or _SINGLETON_LIST_PATTERN.fullmatch(text))
        for text in column.values
    )


def split_list(text: str, separator: str) -> list[str]:
    """Return the non-blank items in `text`, which has the form `a, b`, `{a,b}` or `['a', 'b']`.

    If `separator` is empty, `text` is a single item.
    """
    if not separator:
        return [text]
    if is_bracketed(text):
        text = text[1:-1].strip()
        if text[:1] in ("'", '"') and not _QUOTED_STRING_PATTERN.sub("", text).strip(", "):
            parts = [
                re.sub(r"\\(.)", r"\1", single_quoted or double_quoted)
                for single_quoted, double_quoted in _QUOTED_STRING_PATTERN.findall(text)
            ]
            return [item for item in map(normalize_text, parts) if item not in BLANK_TOKENS]
    parts = text.split(separator)
    if len(separator) == 1 and "\n" not in text and any(part.lstrip()[:1] == '"' for part in parts):
        parts = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [item for item in map(normalize_text, parts) if item not in BLANK_TOKENS]


def split_list_columns(
    columns: Sequence[CategoricalColumn], separator: str
) -> tuple[sp.csr_array, list[str]]:
    """Split the cells of `columns` at `separator`, and return the incidence matrix and its labels.

    A row of the matrix contains the items that any of `columns` lists in that row.
    """
    index_by_label: dict[str, int] = {}
    coordinates_by_column = []
    for column in columns:
        item_indices: list[int] = []
        list_lengths = []
        for text, row_count in zip(column.values, column.count_values().tolist(), strict=True):
            labels = split_list(text, separator) if row_count else []
            item_indices.extend(
                [index_by_label.setdefault(label, len(index_by_label)) for label in labels]
            )
            list_lengths.append(len(labels))
        coordinates_by_column.append(
            (
                np.repeat(np.arange(len(list_lengths)), list_lengths),
                np.array(item_indices, np.int32),
            )
        )
    matrix = sp.csr_array((len(columns[0].codes), len(index_by_label)), dtype=bool)
    for column, (value_codes, items) in zip(columns, coordinates_by_column, strict=True):
        # The code -1 of a blank cell selects the extra, empty row.
        items_by_value = create_incidence_matrix(
            value_codes, items, (len(column.values) + 1, len(index_by_label))
        )
        matrix = matrix + items_by_value[column.codes]
    return matrix, list(index_by_label)


def find_most_frequent_separator(column: CategoricalColumn) -> str:
    """Return the separator that occurs in the most sampled values of `column`, or "," if none."""
    values = column.values[:_SAMPLE_VALUE_COUNT]
    concatenated = "".join(values)
    candidates = [separator for separator in LIST_SEPARATORS if separator in concatenated]
    return max(candidates or [","], key=lambda separator: sum(separator in text for text in values))


def detect_list_separator(
    column: CategoricalColumn, *, has_basket_rows: bool = False
) -> str | None:
    """Return the item separator of `column`, or None if it is not a list column.

    A comma is insufficient evidence (“Paris, France”; “bread, white”): lists must also vary in
    length and share items. `has_basket_rows` states that the data is not in long format, in which
    case the column name can be sufficient.
    """
    values = column.values[:_SAMPLE_VALUE_COUNT]
    if not values or not column.is_text():
        return None
    has_list_name = has_role_name(column.name, "list")
    separator = find_most_frequent_separator(column)
    are_all_bracketed = all(map(is_bracketed, values))
    if not any(separator in text for text in values):
        if has_only_singleton_lists(column):
            return ","
        if not (has_list_name and has_basket_rows):
            return None
        separator = " "
    if not has_list_name and all(is_number(text) and text.count(",") < 2 for text in values):
        return None  # numbers with decimal commas
    item_lists = [split_list(text, separator) for text in values]
    multi_item_lists = [items for items in item_lists if len(items) > 1]
    if not multi_item_lists:
        return None
    item_counts = Counter(item for items in item_lists for item in set(items))
    shared_fraction = np.mean(
        [item_counts[item] > 1 for items in multi_item_lists for item in items]
    )
    has_varying_length = len({len(items) for items in item_lists}) > 1
    if separator == " ":
        is_list = shared_fraction > _MIN_SHARED_WORD_FRACTION and has_varying_length
        return separator if is_list else None
    if has_basket_rows and (
        has_list_name
        or (has_role_name(column.name, "item") and len(multi_item_lists) * 2 > len(item_lists))
    ):
        return separator
    # “bread, white” and “bread, brown” also share parts, but each part has a fixed position.
    first_items = {items[0] for items in item_lists if items}
    later_items = {item for items in multi_item_lists for item in items[1:]}
    min_overlap = _MIN_POSITION_OVERLAP * min(len(first_items), len(later_items))
    has_varying_positions = len(first_items & later_items) >= min_overlap
    has_short_items = np.mean([item.count(" ") for item in item_counts]) < _MAX_MEAN_SPACES_PER_ITEM
    is_separator_frequent = len(multi_item_lists) >= _MIN_MULTI_ITEM_FRACTION * len(item_lists)
    if (
        has_short_items
        and is_separator_frequent
        and shared_fraction >= _MIN_SHARED_ITEM_FRACTION
        and has_varying_positions
        and (has_varying_length or has_list_name)
    ):
        return separator
    return separator if are_all_bracketed and (has_list_name or has_varying_length) else None
