"""Reader for plain delimited text, whose separator, header and layout must be detected."""

from Orange.data import Table

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.basket_grouping import BasketData
from ..preprocessing.detection.layout import DetectedLayout, detect_layout
from ..preprocessing.detection.lexicon import get_presence_code, has_role_name
from ..utils.formatting import quote_names
from . import basket_parser, formats
from .delimited import (
    REASON_BLANK_LINE,
    REASON_PREAMBLE,
    SCAN_WINDOW_BYTES,
    DelimitedText,
    ParsedRow,
    SkippedLines,
)
from .detection.delimiter import (
    detect_separator,
    parse_separator_directive,
    split_basket_id_prefixes,
    unquote_lines,
)
from .detection.footer import strip_footer
from .detection.free_text import create_free_text_warning
from .detection.header import detect_header, has_known_column_names
from .detection.sample_rows import SampleRows, drop_empty_unnamed_columns
from .options import DOUBLE_COLON_SEPARATOR, ReadOptions

REASON_SUBHEADER = "a rule or units under the header"

_FIMI_SUFFIXES = (".dat", ".fimi")
_FIMI_SAMPLE_ROW_COUNT = 100
"""A space-separated FIMI file leaves little to detect, so a small sample is sufficient."""
_DOUBLE_COLON_SUBSTITUTE = "\x1e"
"""Replaces "::" in the content, because the parsers require a one-character separator."""
_MAX_COLUMN_COUNT = 1000
"""Limit for parsing a file by column, which stores a code for every cell."""
_MAX_LISTED_COLUMN_COUNT = 12
"""Column names to list in an error message, which must stay readable."""
_ABSENT_CODE = 1
"""The result of `get_presence_code` for an explicit false value."""


class PlainTextReader:
    """Detects the structure of delimited text and dispatches to the parser for its layout.

    After `read`, even if it raises, `options` and `column_names` contain the values detected so
    far. `notes` and `warnings` collect messages for the user.

    Args:
        file_name: The name to show in error messages.
        suffix: The lowercase file extension, ignoring ".gz".
        options: The explicit options. Modified in place, and later replaced by a completed copy.
        skipped_lines: Receives the numbers of the lines that produce no item.
        is_worksheet: Whether the text was converted from an .xlsx sheet.
    """

    def __init__(
        self,
        file_name: str,
        suffix: str,
        options: ReadOptions,
        skipped_lines: SkippedLines,
        *,
        is_worksheet: bool,
    ) -> None:
        self.options = options
        self.column_names: list[str] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._file_name = file_name
        self._suffix = suffix
        self._skipped_lines = skipped_lines
        self._is_worksheet = is_worksheet

    def read(self, content: bytes, monitor: Monitor) -> BasketData | Table:
        """Parse the UTF-8 `content`. Return a `Table` for the layout "columns", else baskets."""
        text, rows = self._resolve_separator(content)
        options = self.options
        is_fimi = self._suffix in _FIMI_SUFFIXES and options.separator == " "
        if is_fimi and options.layout is None and options.header is None:
            is_numeric = all(cell.isdecimal() for cell in rows[-1].nonempty_cells)
            options.layout = "fimi" if is_numeric or not has_known_column_names(rows) else None
        sample = detect_header(rows, options)
        self.column_names = sample.column_names
        options.header = sample.has_header
        for name in options.get_column_names():
            if name not in sample.column_names:
                raise DataError(f"There is no column “{name}”. {_format_column_choices(sample)}")
        if options.layout is None and _has_unquoted_lists(sample):
            options.layout = "lines"
        text, header_cells = self._strip_preamble_and_header(text, sample, rows)
        if options.layout == "fimi":
            options.basket_column = options.basket_column or ()
            return self._read_lines_layout(text, sample, None, header_cells, monitor)
        if options.layout == "columns":
            return formats.read_orange_table(text, sample.column_names, monitor)

        detected = detect_layout(sample.columns, options, is_basket_file=True)
        if detected.options.layout != "lines" and sample.has_header:
            text = strip_footer(text, sample, self._skipped_lines)
        if (
            detected.options.layout not in ("lines", "wide")
            and len(sample.column_names) <= _MAX_COLUMN_COUNT
        ):
            # Recorded separately, because the lines and wide parsers would record them again.
            skipped_lines = SkippedLines()
            columns, line_numbers = text.read_columns(sample.column_names, skipped_lines, monitor)
            if len(line_numbers):
                # Detect again on all rows: the sample is insufficient for a shuffled long file.
                detected = detect_layout(
                    drop_empty_unnamed_columns(columns), options, is_basket_file=True
                )
        options = self.options = detected.options
        if self._suffix == ".tab" and sample.has_header and options.layout == "columns":
            return formats.read_orange_table(text, sample.column_names, monitor)
        if options.layout == "lines":
            return self._read_lines_layout(text, sample, detected, header_cells, monitor)
        if options.layout == "wide":
            return self._read_wide_layout(
                text, sample, detected.presence_columns, header_cells, monitor
            )
        self._validate_layout(detected, sample)
        baskets = options.create_baskets(columns)
        line_numbers_by_reason = skipped_lines.line_numbers_by_reason | {
            reason: line_numbers[row_indices]
            for reason, row_indices in baskets.skipped_rows.items()
        }
        for reason, skipped_numbers in line_numbers_by_reason.items():
            self._skipped_lines.add_lines(reason, skipped_numbers)
        return baskets

    def _resolve_separator(self, content: bytes) -> tuple[DelimitedText, list[ParsedRow]]:
        """Set `options.separator`; return the text below `skip_lines` and its sample rows."""
        options = self.options
        first_line_number = (options.skip_lines or 0) + 1
        explicit_separator = None if self._is_worksheet else options.separator
        options.separator = options.separator or parse_separator_directive(content)
        content = DelimitedText(content, ",").slice_from_line(first_line_number).content
        text = self._create_delimited_text(content, first_line_number, options.separator)
        if self._suffix in _FIMI_SUFFIXES and text.separator == " ":
            rows = text.read_sample_rows(_FIMI_SAMPLE_ROW_COUNT)
        else:
            rows = text.read_sample_rows()
        if not rows:
            prefix = f"The sheet “{options.sheet}” of " if self._is_worksheet else ""
            qualifier = " below the skipped lines" if options.skip_lines else ""
            raise DataError(f"{prefix}“{self._file_name}” is empty{qualifier}.")
        if options.layout != "list" and (unquoted := unquote_lines(text, rows)) is not None:
            self.notes.append("Each whole line is one quoted cell, and was split.")
            text = self._create_delimited_text(unquoted, first_line_number, explicit_separator)
            rows = text.read_sample_rows() or rows
        if options.layout in (None, "lines") and (
            text_with_ids := split_basket_id_prefixes(text, rows)
        ):
            text = text_with_ids
            rows = text.read_sample_rows()
            if options.basket_column is None and not options.header:
                options.layout = "lines"
                options.basket_column = ("Column 1",)
        is_substitute = text.separator == _DOUBLE_COLON_SUBSTITUTE
        options.separator = DOUBLE_COLON_SEPARATOR if is_substitute else text.separator
        return text, rows

    def _create_delimited_text(
        self, content: bytes, first_line_number: int, separator: str | None
    ) -> DelimitedText:
        """Wrap `content` with a one-character separator, detected if `separator` is None."""
        is_fimi = self.options.layout == "fimi" or self._suffix in _FIMI_SUFFIXES
        if separator is None:
            if is_fimi and not content[:SCAN_WINDOW_BYTES].translate(None, b"0123456789 \t\n"):
                separator = " "
            else:
                separator = detect_separator(
                    content, has_known_column_names, allow_space=self._suffix != ".basket"
                )
        if separator == DOUBLE_COLON_SEPARATOR:
            separator = _DOUBLE_COLON_SUBSTITUTE
            content = content.replace(DOUBLE_COLON_SEPARATOR.encode(), separator.encode())
        if separator == " ":
            content = content.replace(b"\t", b" ")
        return DelimitedText(content, separator, first_line_number)

    def _strip_preamble_and_header(
        self, text: DelimitedText, sample: SampleRows, rows: list[ParsedRow]
    ) -> tuple[DelimitedText, list[str] | None]:
        """Remove the lines above the data from `text`, record them and set `options.skip_lines`.

        `rows` are the leading rows of `text`, from which `sample` was detected.

        Returns:
            The remaining text, and the raw header cells, or None if there is no header.
        """
        options = self.options
        first_row = sample.first_row
        if options.skip_lines is None:
            # Leading blank lines of a FIMI file are empty baskets.
            is_fimi_without_preamble = options.layout == "fimi" and first_row is rows[0]
            options.skip_lines = 0 if is_fimi_without_preamble else first_row.line_number - 1
        start_line = options.skip_lines + 1
        preamble_lines = {row.line_number for row in rows} | set(range(1, text.first_line_number))
        for line_number in range(1, min(start_line, text.first_line_number + len(text.content))):
            reason = REASON_PREAMBLE if line_number in preamble_lines else REASON_BLANK_LINE
            self._skipped_lines.add_lines(reason, [line_number])
        header_cells = None
        if sample.has_header:
            header_line_count = 1 + sum(cell.count("\n") for cell in first_row.cells)
            start_line = first_row.line_number + header_line_count
            _, header_cells = next(text.slice_from_line(first_row.line_number).iter_records())
        if sample.subheader_row:
            self._skipped_lines.add_lines(REASON_SUBHEADER, [sample.subheader_row.line_number])
            start_line = sample.subheader_row.line_number + 1
        return text.slice_from_line(start_line), header_cells

    def _validate_layout(self, detected: DetectedLayout[ReadOptions], sample: SampleRows) -> None:
        """Raise `DataError` unless the options fully specify the layout "long" or "list"."""
        options = self.options
        if options.layout == "columns":
            options.layout = None
            subject = "The cells"
            if options.separator == DOUBLE_COLON_SEPARATOR:
                subject += f" split at “{DOUBLE_COLON_SEPARATOR}”"
            if detected.long_format_hint:
                raise DataError(
                    f"{subject} can be read in two ways: each line is a basket, or "
                    f"{detected.long_format_hint}. Choose the layout."
                )
            raise DataError(
                f"{subject} look like a table, and it is not clear which column holds the "
                "items. Choose the layout: purchases, lists, or a table with a line for each "
                "case, which Orange's File widget opens too."
            )
        if len(sample.column_names) > _MAX_COLUMN_COUNT:
            raise DataError(f"This layout can have {_MAX_COLUMN_COUNT:,} columns. Choose another.")
        if options.layout == "long" and not (options.basket_column and options.item_column):
            raise DataError(
                "It is not clear which column is the basket and which the item. "
                f"{_format_column_choices(sample)}"
            )
        if not options.item_column:
            raise DataError(
                f"It is not clear which column holds the lists. {_format_column_choices(sample)}"
            )

    def _read_lines_layout(
        self,
        text: DelimitedText,
        sample: SampleRows,
        detected: DetectedLayout | None,
        header_cells: list[str] | None,
        monitor: Monitor,
    ) -> BasketData:
        """Parse `text` with one basket per line. `detected` is None for the layout "fimi"."""
        column_names = sample.column_names
        metadata_names = set(self.options.basket_column or ())
        if detected and sample.has_header:
            metadata_names.update(
                column.name
                for column in sample.columns
                if not has_role_name(column.name, "unnamed")
                and column.name not in detected.list_separators
            )
        elif detected and (count_index := sample.find_item_count_column()) is not None:
            metadata_names.update(column_names[: count_index + 1])
            self.notes.append(
                "The leading numbers are not items: "
                f"“{column_names[count_index]}” counts those after it."
            )
        is_plain_fimi = not (detected or metadata_names) and text.content and text.separator == " "
        if is_plain_fimi and (baskets := basket_parser.read_fimi_integers(text.content, monitor)):
            return baskets
        metadata_indices = _find_column_indices(column_names, metadata_names)
        if detected and (warning := create_free_text_warning(sample, set(metadata_indices))):
            self.warnings.append(warning)
        return basket_parser.read_basket_lines(
            text,
            column_names,
            metadata_indices,
            header_cells,
            self._skipped_lines,
            monitor,
            keep_blank_lines=not detected,
        )

    def _read_wide_layout(
        self,
        text: DelimitedText,
        sample: SampleRows,
        presence_columns: list[str],
        header_cells: list[str] | None,
        monitor: Monitor,
    ) -> BasketData:
        """Parse `text` with one item per name in `presence_columns`; other columns are metadata."""
        column_names = sample.column_names
        item_names = set(presence_columns)
        nullable_names = {
            column.name
            for column in sample.columns
            if column.name in item_names and _ABSENT_CODE in map(get_presence_code, column.values)
        }
        metadata_indices = _find_column_indices(column_names, set(column_names) - item_names)
        if len(metadata_indices) > basket_parser.MAX_METADATA_COLUMN_COUNT:
            raise DataError(
                "Most columns contain neither yes/no values nor quantities. Choose another layout."
            )
        baskets = basket_parser.read_wide_format(
            text,
            column_names,
            _find_column_indices(column_names, item_names),
            _find_column_indices(column_names, nullable_names),
            metadata_indices,
            header_cells,
            self._skipped_lines,
            monitor,
        )
        key_names = self.options.basket_column or ()
        non_key_names = [
            column.name
            for column in baskets.metadata_columns
            if column.values and column.name not in key_names
        ]
        if non_key_names:
            self.notes.append(
                f"Kept beside the baskets, not as items: {quote_names(non_key_names)}."
            )
        if not sample.has_header:
            self.notes.append("No header names the items, so they are named by their columns.")
        return baskets


def _find_column_indices(column_names: list[str], selected_names: set[str]) -> list[int]:
    return [index for index, name in enumerate(column_names) if name in selected_names]


def _format_column_choices(sample: SampleRows) -> str:
    return f"Choose among {quote_names(sample.column_names, _MAX_LISTED_COLUMN_COUNT)}."


def _has_unquoted_lists(sample: SampleRows) -> bool:
    """Return whether the last column of `sample` has unquoted lists that extend past the header.

    An example is the row `1,fig,oat` under the header `id,items`.
    """
    last_name = sample.column_names[-1]
    width = len(sample.column_names)
    if not sample.has_header or not any(any(row.cells[width:]) for row in sample.data_rows):
        return False
    return has_role_name(last_name, "list") or (
        has_role_name(last_name, "item") and not sample.is_rectangular()
    )
