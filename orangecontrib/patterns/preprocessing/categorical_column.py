"""A dictionary-encoded string column, the common representation of file and Table columns."""

import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from Orange.data import Variable

from .detection.lexicon import BLANK_TOKENS

_WHITESPACE_TRANSLATION = str.maketrans("\xa0\u202f", "  ", "\ufeff\u200b")
"""Replaces no-break spaces with spaces, and deletes byte order marks and zero-width spaces."""
_FULL_WIDTH_OFFSET = 0xFEE0
"""The distance in Unicode from an ASCII character to its full-width form."""
_FULL_WIDTH_TRANSLATION = {
    ord(character) + _FULL_WIDTH_OFFSET: character
    for character in string.ascii_letters + string.digits + "."
}
_TRANSLATION_TABLE = _WHITESPACE_TRANSLATION | _FULL_WIDTH_TRANSLATION
_REPEATED_SPACES_PATTERN = re.compile("  +")


def normalize_text(text: str) -> str:
    """Return `text` in NFC, stripped, with single spaces, and with ASCII for full-width letters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TRANSLATION_TABLE)
    return (_REPEATED_SPACES_PATTERN.sub(" ", text) if "  " in text else text).strip()


def format_number(number: float) -> str:
    """Format `number` with up to 15 significant digits. Negative zero is formatted as "0"."""
    return f"{number + 0.0:.15g}"


@dataclass(frozen=True, eq=False)
class CategoricalColumn:
    """A dictionary-encoded string column.

    Each distinct value is stored once, so the cost of string operations does not depend on the row
    count. The `from_*` constructors ensure that `values` are distinct, normalized and not blank.
    """

    name: str
    codes: np.ndarray
    """For each row, an index into `values`, or -1 for a blank cell."""
    values: list[str]
    source_column: tuple[Variable, np.ndarray] | None = None
    """The original variable and its values, if the column comes from a Table."""

    @classmethod
    def from_codes(
        cls, name: str, codes: np.ndarray, texts: Iterable[str], *, assume_unique: bool = False
    ) -> "CategoricalColumn":
        """Create a column from `codes`, which are indices into `texts` or -1.

        `texts` may be blank, unnormalized or duplicated. `assume_unique` promises that they have no
        duplicates, so deduplication is skipped unless normalization changes one of them.
        """
        raw_values = list(texts)
        concatenated = "".join(raw_values)
        # For ASCII text without repeated spaces, `str.strip` is a faster equivalent.
        normalize = (
            str.strip if concatenated.isascii() and "  " not in concatenated else normalize_text
        )
        values = list(map(normalize, raw_values))
        code_map = np.arange(len(values), dtype=np.int32)
        if not (assume_unique and values == raw_values):
            code_map, unique_values = pd.factorize(np.array(values, object))
            values = unique_values.tolist()
        for token in BLANK_TOKENS:
            if token in values:
                blank_code = values.index(token)
                del values[blank_code]
                code_map = np.where(code_map == blank_code, -1, code_map - (code_map > blank_code))
        return cls(name, np.concatenate([code_map, [-1]], dtype=np.int32)[codes], values)

    @classmethod
    def from_texts(cls, name: str, texts: Sequence[str]) -> "CategoricalColumn":
        """Create a column from `texts`, which has a string for each row."""
        codes, unique_texts = pd.factorize(np.array(texts, object))
        return cls.from_codes(name, codes, unique_texts)

    @classmethod
    def from_variable(cls, variable: Variable, values: np.ndarray) -> "CategoricalColumn":
        """Create a column by formatting `values`, the Table column of `variable`, as strings."""
        if variable.is_discrete:
            codes = np.where(np.isnan(values), -1, values).astype(int)
            texts = variable.values
        else:
            codes, unique_values = pd.factorize(values)
            formatter = format_number if variable.is_continuous else str
            texts = list(
                map(variable.str_val if variable.is_time else formatter, unique_values.tolist())
            )
        column = cls.from_codes(
            variable.name, codes, texts, assume_unique=len(set(texts)) == len(texts)
        )
        return cls(column.name, column.codes, column.values, (variable, values))

    @classmethod
    def from_chunks(
        cls, name: str, chunks: Sequence[tuple[np.ndarray, Sequence[str]]]
    ) -> "CategoricalColumn":
        """Create a column by concatenating `chunks`, each (non-negative codes, distinct texts)."""
        texts: list[str] = []
        codes = [np.empty(0, np.int32)]
        for chunk_codes, chunk_texts in chunks:
            codes.append(chunk_codes + np.int32(len(texts)))
            texts.extend(chunk_texts)
        return cls.from_codes(name, np.concatenate(codes), texts, assume_unique=len(chunks) == 1)

    def take_rows(self, row_indices: np.ndarray) -> "CategoricalColumn":
        """Return a column with the rows at `row_indices`. Unused `values` are kept."""
        source_column = None
        if self.source_column:
            variable, source_values = self.source_column
            source_column = variable, source_values[row_indices]
        return replace(self, codes=self.codes[row_indices], source_column=source_column)

    def map_values(self, mapped_values: Iterable, fill_value: object, dtype: type) -> np.ndarray:
        """Return `mapped_values[code]` for the code of each row, or `fill_value` for a blank."""
        lookup_table = (
            mapped_values
            if isinstance(mapped_values, np.ndarray)
            else np.array([*mapped_values], dtype)
        )
        return np.concatenate([lookup_table, np.array([fill_value], dtype)])[self.codes]

    def count_values(self) -> np.ndarray:
        """Return the row count of each of `values`."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def has_duplicates(self) -> bool:
        """Return whether any value occurs in more than one row. Blank cells are ignored."""
        return bool(self.count_values().max(initial=0) > 1)

    def has_name_as_only_value(self) -> bool:
        """Return whether `name` is the only value, which is how survey tools export a checkbox."""
        return self.values == [self.name]

    def is_text(self) -> bool:
        """Return False if the column comes from a continuous variable, and True otherwise."""
        return self.source_column is None or not self.source_column[0].is_continuous
