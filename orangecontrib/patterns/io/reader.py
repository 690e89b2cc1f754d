"""Top-level file reader: loads a file, dispatches on its format and reports skipped lines."""

import re
from collections import Counter
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from Orange.data import Table

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.basket_grouping import (
    BasketData,
    format_skipped_row_notes,
    get_column_by_name,
    merge_case_variants,
)
from ..preprocessing.basket_metadata import create_table_with_metadata
from ..preprocessing.conversion import BasketConverter, ConversionOptions
from ..preprocessing.detection.lexicon import has_role_name
from ..preprocessing.layout_options import LayoutOptions
from ..utils.formatting import pluralize, quote_names
from . import decoding, formats, xlsx
from .delimited import (
    REASON_BLANK_LINE,
    REASON_PREAMBLE,
    REASON_REPEATED_HEADER,
    DelimitedText,
    SkippedLines,
)
from .detection.footer import REASON_TOTALS
from .detection.preamble import count_leading_single_cell_lines
from .options import DOUBLE_COLON_SEPARATOR, ReadOptions
from .orange_header import normalize_orange_header
from .saved_baskets import SavedBasketFile
from .text_reader import REASON_SUBHEADER, PlainTextReader

_NON_DATA_REASONS = (
    REASON_BLANK_LINE,
    REASON_PREAMBLE,
    REASON_REPEATED_HEADER,
    REASON_TOTALS,
    REASON_SUBHEADER,
)
"""Lines skipped for these reasons contain no data, so they cause no warning."""
_CODE_FENCE = re.compile(rb"^```\w*[ \t]*$", re.MULTILINE)
_CODE_FENCE_SEARCH_BYTES = 1000
"""Markdown fences are removed only if one starts this early, which avoids a scan of most files."""
_MAX_EXCERPT_BYTES = 200
"""Length limit of the excerpt of a skipped line, since lines can be very long."""
_PROGRESS_AFTER_LOADING = 0.3
"""Estimated fraction of the total time that has elapsed when the file is loaded."""
_PROGRESS_AFTER_PARSING = 0.85
"""Estimated fraction of the total time that has elapsed when the file is parsed."""


@dataclass(frozen=True, eq=False)
class ReadResult:
    """The basket table of a file, with the diagnostics from reading it."""

    table: Table
    skipped_lines: list[tuple[int, str, str]]
    """Per line that produced no item: the line number, the reason and an excerpt."""
    warnings: list[str]
    """Messages about data that was skipped or merged, and about items that may be spurious."""
    notes: list[str]
    """Informational messages about how the file was interpreted."""


class BasketReader:
    """Reader for the file at `path`, which detects every option that `options` leaves as None.

    After `read`, even if it raises, `options`, `sheet_names`, `column_names` and `format_name`
    contain the values detected so far.
    """

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = replace(options)
        self.sheet_names: list[str] = []
        self.column_names: list[str] = []
        self.format_name = ""
        """The name of the format if it is self-describing, otherwise empty."""
        self._skipped_lines = SkippedLines()
        self._skipped_cells: list[tuple[int, str, str]] = []
        self._notes: list[str] = []
        self._parser_warnings: list[str] = []
        self._class_names: list[str] = []
        self._row_weights: np.ndarray | None = None
        self._suffix = Path(path.name.lower().removesuffix(".gz")).suffix

    def read(self, monitor: Monitor) -> ReadResult:
        """Read the file. Raises `DataError` if it is unreadable or its layout is ambiguous."""
        content = self._load_content(monitor.create_subrange(0, _PROGRESS_AFTER_LOADING))
        parse_monitor = monitor.create_subrange(_PROGRESS_AFTER_LOADING, _PROGRESS_AFTER_PARSING)
        data = self._read_self_describing_format(content, parse_monitor)
        if data is None:
            data = self._read_plain_text(content, parse_monitor)
        else:
            self._notes.append(f"Format: {self.format_name}.")
        monitor.raise_if_stopped()
        warnings = self._format_skip_warnings() + self._parser_warnings
        if isinstance(data, BasketData):
            table = self._create_basket_table(data, warnings)
        else:
            conversion_monitor = monitor.create_subrange(_PROGRESS_AFTER_PARSING, 1)
            table = self._convert_table(data, warnings, conversion_monitor)
        table.name = self.path.name.removesuffix(".gz").rsplit(".", 1)[0]
        return ReadResult(table, self._list_skipped_lines(content), warnings, self._notes)

    def _load_content(self, monitor: Monitor) -> bytes:
        """Return the file as UTF-8 text. For a workbook, return one sheet as CSV."""
        file_name = self.path.name
        options = self.options
        content = decoding.load_bytes(self.path, monitor)
        if xlsx.is_workbook(content):
            workbook = xlsx.WorkbookReader(content, file_name)
            self.sheet_names = workbook.sheet_names
            self._skipped_cells = workbook.skipped_cells  # filled by `convert_sheet_to_csv`
            options.sheet = options.sheet or workbook.detect_data_sheet()
            if len(self.sheet_names) > 1:
                self._notes.append(f"Only the sheet “{options.sheet}” was read.")
            options.separator = ","
            options.encoding = None
            return workbook.convert_sheet_to_csv(options.sheet, monitor)
        content, options.encoding = decoding.transcode_to_utf8(content, file_name, options.encoding)
        if _CODE_FENCE.search(content, 0, _CODE_FENCE_SEARCH_BYTES):
            return _CODE_FENCE.sub(b"", content)
        return content

    def _read_self_describing_format(
        self, content: bytes, monitor: Monitor
    ) -> BasketData | Table | None:
        """Parse `content` as saved baskets, ARFF, an Orange table, .basket or SPMF.

        Sets `format_name`. Returns None for plain text, and if explicit options request plain-text
        parsing.
        """
        options = self.options
        if options.header is False:
            return None
        if (baskets := self._read_saved_baskets(content, monitor)) is not None:
            return baskets
        content = DelimitedText(content, ",").slice_from_line((options.skip_lines or 0) + 1).content
        if formats.is_arff(content):
            self.format_name = "ARFF"
            return formats.read_arff(content)
        if self._suffix == ".tab":
            content = content.lstrip(b"\n")
        if (table := self._read_orange_table(content, monitor)) is not None:
            return table
        if options.layout or options.separator or options.header or options.get_column_names():
            return None
        if self._suffix in (".basket", ".bsk"):
            self.format_name = "Orange's .basket"
            baskets, self._class_names = formats.read_basket_format(content)
            return baskets
        spmf_baskets = formats.read_spmf(content, monitor)
        self.format_name = "SPMF" if spmf_baskets else ""
        return spmf_baskets

    def _read_saved_baskets(self, content: bytes, monitor: Monitor) -> BasketData | None:
        """Parse `content` as baskets from Save Data, or return None if it has another format."""
        options = self.options
        if options.layout or options.item_column or options.list_separator:
            return None
        if (saved_file := SavedBasketFile.detect(content)) is None:
            return None
        self.format_name = "Saved baskets"
        baskets, self._row_weights = saved_file.read(
            self._skipped_lines, monitor, has_escaped_formulas=not self.sheet_names
        )
        options.merge_case = bool(options.merge_case)  # the saved labels are distinct items
        if options.basket_column is None:
            names = [column.name for column in baskets.metadata_columns]
            id_names = [name for name in names if has_role_name(name, "order", "id")]
            options.basket_column = tuple(id_names[:1])
        for name in options.basket_column:
            get_column_by_name(baskets.metadata_columns, name)  # raises for an unknown name
        return baskets

    def _read_orange_table(self, content: bytes, monitor: Monitor) -> Table | None:
        """Parse `content` as a table with Orange's header, or return None if it has none."""
        options = self.options
        for separator in [options.separator] if options.separator else "\t,;":
            if separator == DOUBLE_COLON_SEPARATOR:
                continue
            is_tab_file = self._suffix == ".tab" and separator == "\t"
            preamble_line_count = 0
            if is_tab_file and options.skip_lines is None:
                preamble_line_count = count_leading_single_cell_lines(content)
            text = DelimitedText(content, separator).slice_from_line(preamble_line_count + 1)
            normalized_text = normalize_orange_header(text, is_tab_file)
            if normalized_text or formats.has_orange_header(text.content, separator, is_tab_file):
                self.format_name = "Orange's table"
                self._skipped_lines.add_lines(REASON_PREAMBLE, range(1, preamble_line_count + 1))
                return formats.read_orange_table(normalized_text or text, None, monitor)
        return None

    def _read_plain_text(self, content: bytes, monitor: Monitor) -> BasketData | Table:
        """Parse `content` as delimited text, and keep the detected values even on failure."""
        text_reader = PlainTextReader(
            self.path.name,
            self._suffix,
            self.options,
            self._skipped_lines,
            is_worksheet=bool(self.sheet_names),
        )
        try:
            return text_reader.read(content, monitor)
        finally:
            self.options = text_reader.options
            self.column_names = text_reader.column_names
            self._notes += text_reader.notes
            self._parser_warnings += text_reader.warnings

    def _format_skip_warnings(self) -> list[str]:
        """Return one warning per reason for which lines or cells with data were skipped."""
        line_warnings = [
            f"{pluralize(len(line_numbers), 'line')} left out: {reason}."
            for reason, line_numbers in self._skipped_lines.line_numbers_by_reason.items()
            if reason not in _NON_DATA_REASONS
        ]
        cell_counts = Counter(reason for _, reason, _ in self._skipped_cells)
        cell_warnings = [
            f"{pluralize(cell_count, 'cell')} left out: {reason}."
            for reason, cell_count in cell_counts.items()
        ]
        return line_warnings + cell_warnings

    def _create_basket_table(self, baskets: BasketData, warnings: list[str]) -> Table:
        """Build the output table from `baskets`, appending any new messages to `warnings`."""
        if baskets.matrix.nnz == 0:
            is_header_only = baskets.matrix.shape[0] == 0 and self.options.header and not warnings
            cause = "only a header" if is_header_only else "no items"
            raise DataError(" ".join([f"“{self.path.name}” has {cause}.", *warnings]))
        self.options.merge_case = self.options.merge_case is not False
        if self.options.merge_case:
            baskets = merge_case_variants(baskets)
        table, notes = create_table_with_metadata(
            baskets, self.options.basket_column or (), self._class_names
        )
        if self._row_weights is not None:
            with table.unlocked_reference():
                table.W = self._row_weights
        self._notes += baskets.notes + notes
        if multiline_labels := [label for label in baskets.labels if "\n" in label]:
            examples = quote_names(multiline_labels, 2)
            warnings.append(f"Items that span lines, perhaps by a stray quote: {examples}.")
        return table

    def _convert_table(self, source: Table, warnings: list[str], monitor: Monitor) -> Table:
        """Convert the typed table `source` to baskets in the same way as Make Baskets.

        Appends any new messages to `warnings`.
        """
        self.column_names = [
            variable.name for variable in source.domain.metas + source.domain.variables
        ]
        layout_options = {
            field.name: getattr(self.options, field.name) for field in fields(LayoutOptions)
        }
        if layout_options["layout"] in ("wide", "fimi"):
            layout_options["layout"] = "columns"
        converter = BasketConverter(ConversionOptions(**layout_options))
        try:
            result = converter.convert_table(source, monitor)
        finally:
            detected_options = {name: getattr(converter.options, name) for name in layout_options}
            self.options = replace(self.options, **detected_options)
        skipped_row_notes = format_skipped_row_notes(result.skipped_rows, "row")
        warnings += skipped_row_notes
        if result.layout_hint:
            warnings.append(result.layout_hint)
        self._notes += [note for note in result.notes if note not in skipped_row_notes]
        return result.table

    def _list_skipped_lines(self, content: bytes) -> list[tuple[int, str, str]]:
        """Return the entries of `ReadResult.skipped_lines`, with excerpts from `content`."""
        if not self._skipped_lines.line_numbers_by_reason:
            return self._skipped_cells
        newline_offsets = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
        line_boundaries = np.concatenate([[-1], newline_offsets, [len(content)]])
        entries = list(self._skipped_cells)
        for reason, line_numbers in self._skipped_lines.line_numbers_by_reason.items():
            clamped_numbers = np.minimum(line_numbers, len(line_boundaries) - 1)
            starts = line_boundaries[clamped_numbers - 1] + 1
            stops = np.minimum(line_boundaries[clamped_numbers], starts + _MAX_EXCERPT_BYTES)
            entries += [
                (line_number, reason, content[start:stop].decode(errors="ignore"))
                for line_number, start, stop in zip(
                    line_numbers, starts.tolist(), stops.tolist(), strict=True
                )
            ]
        return sorted(entries)
