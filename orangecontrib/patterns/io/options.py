"""Options that control how a file is parsed."""

from dataclasses import dataclass

from ..exceptions import DataError
from ..preprocessing.layout_options import LayoutOptions

LAYOUT_LABELS = {
    "lines": "A basket a line",
    "long": "A line for each purchase",
    "wide": "A column for each item",
    "list": "A column of lists",
    "fimi": "FIMI (an empty line is a basket)",
    "columns": "A table: items from the columns",
}

NO_SEPARATOR = "\x1f"
"""Placeholder separator for a file with one cell per line."""
DOUBLE_COLON_SEPARATOR = "::"
"""The only supported separator that is longer than one character."""


@dataclass(kw_only=True)
class ReadOptions(LayoutOptions):
    """Parsing options, in which None requests detection.

    `BasketReader` copies the options and stores the detected values in its copy.
    """

    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_lines: int | None = None
    """The number of lines above the header, or above the data if there is no header."""
    header: bool | None = None
    merge_case: bool | None = None
    """Whether labels that differ only in case, such as “Milk” and “milk”, are one item."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.normalize_column_names()
        if self.layout is not None and self.layout not in LAYOUT_LABELS:
            raise DataError(
                f"There is no layout “{self.layout}”. Choose {', '.join(LAYOUT_LABELS)}."
            )
        if self.separator not in (None, DOUBLE_COLON_SEPARATOR):
            separator_bytes = str(self.separator).encode()
            if len(separator_bytes) != 1 or separator_bytes in b'"\r\n':
                raise DataError(
                    f"separator must be {DOUBLE_COLON_SEPARATOR!r} or one ASCII character other "
                    f"than a quote or a line break, got {self.separator!r}."
                )
        if self.skip_lines is not None and self.skip_lines < 0:
            raise DataError(f"skip_lines must be at least 0, got {self.skip_lines}.")
