"""The Basket File widget."""

import os
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QComboBox, QFileDialog, QPushButton, QStyle
from Orange.data import Table, get_sample_datasets_dir
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, Output, OWWidget

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..io.options import LAYOUT_LABELS, ReadOptions
from ..io.reader import BasketReader, ReadResult
from ..preprocessing.conversion import BasketConverter, ConversionOptions
from .base import concurrent, recent_files
from .base.reporting import PlainTextReportMixin
from .views.auto_combo_box import (
    CELL_SEPARATOR_LABELS,
    AutoOptionsForm,
    BasketLayoutForm,
    apply_option_override,
)
from .views.basket_preview import BasketPreview, PreviewPane, PreviewTable

FILE_FILTER = "Baskets (*.csv *.tsv *.txt *.xlsx *.basket *.tab *.arff *.dat *.gz);;All files (*)"
ENCODING_LABELS = {
    "ascii": "ASCII",
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "windows-1252": "Western European",
    "windows-1250": "Central European",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1257": "Baltic",
    "mac-roman": "Mac Roman",
    "gb18030": "Chinese, simplified",
    "big5": "Chinese, traditional",
    "cp932": "Japanese",
    "cp949": "Korean",
}
_START_LINE_OPTION_COUNT = 50
"""Trades the longest preamble that can be skipped manually against the combo box's length."""


def _read_file(reader: BasketReader, monitor: Monitor) -> tuple[ReadResult, BasketPreview]:
    """Read the file of `reader`, and return the result and its preview."""
    result = reader.read(monitor)
    skipped_lines = PreviewTable(["Line", "Reason", "Text"], result.skipped_lines)
    return result, BasketPreview.from_table(result.table, result.notes, skipped_lines)


def _read_orange_sample(name: str, monitor: Monitor) -> tuple[ReadResult, BasketPreview]:
    """Convert Orange's sample data set `name` to baskets, and return the result and its preview."""
    table = Table(os.path.join(get_sample_datasets_dir(), name))
    conversion = BasketConverter(ConversionOptions()).convert_table(table, monitor)
    preview = BasketPreview.from_table(conversion.table, conversion.notes, PreviewTable())
    return ReadResult(conversion.table, [], [], conversion.notes), preview


class OWBasketFile(PlainTextReportMixin, concurrent.OWConcurrentWidget):
    """Reads baskets from a file, with controls that override the detected format and layout."""

    name = "Basket File"
    description = "Read baskets from a CSV, Excel or text file, in whatever layout it has."
    icon = "icons/BasketFile.svg"
    priority = 10
    keywords = "basket file, transactions, orders, receipts, load, open, csv, xlsx, fimi, arff"

    class Outputs:
        data = Output("Data", Table)

    class Warning(OWWidget.Warning):
        skipped_lines = Msg("{}")

    can_keep_partial_result = False

    settings_version = 2
    renamed_settings = {"recent": "recent_entries"}

    recent_entries: list[recent_files.RecentFileEntry] = Setting(
        [{"sample": "synthetic-shop.csv"}], schema_only=True
    )
    """The first entry is the open file. Schema-only, because the options contain column names."""

    def __init__(self) -> None:
        super().__init__()
        self._reader: BasketReader | None = None
        workflow_directory = self._get_workflow_directory()
        self.recent_entries = [
            recent_files.rebase_entry(entry, None, workflow_directory)
            for entry in self.recent_entries
        ]

        box = gui.vBox(self.controlArea, "File")
        self.file_combo = QComboBox(minimumContentsLength=24, activated=self._on_file_activated)
        self.file_combo.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        box.layout().addWidget(self.file_combo)
        button_layout = gui.hBox(box).layout()
        self.browse_button = self._create_button("Open…", QStyle.SP_DirOpenIcon, self.browse_files)
        self.reload_button = self._create_button("Reload", QStyle.SP_BrowserReload, self.load_file)
        self.stop_button = self._create_button("Stop", QStyle.SP_BrowserStop, self.request_stop)
        for button in (self.browse_button, self.reload_button, self.stop_button):
            button_layout.addWidget(button)

        self.layout_form = BasketLayoutForm(self.override_option)
        gui.widgetBox(self.controlArea, "Baskets", orientation=self.layout_form)
        self.format_form = form = AutoOptionsForm(self.override_option)
        form.add_option("sheet", "Sheet:", "The sheet of the workbook.")
        form.add_option("separator", "Separator:", "What stands between the cells of a line.")
        form.add_option(
            "skip_lines", "Starts at:", "Lines above this one, such as a title, are skipped."
        )
        form.add_option(
            "header", "Header:", "Whether the data starts with the names of its columns."
        )
        form.add_option("encoding", "Encoding:", "Choose another if accented letters look wrong.")
        form.add_option("merge_case", "Letter case:", "Whether “Milk” and “milk” are one item.")
        gui.widgetBox(self.controlArea, "Format", orientation=form)
        gui.rubber(self.controlArea)

        self.preview_pane = PreviewPane()
        gui.vBox(self.mainArea, True).layout().addWidget(self.preview_pane)
        self.load_file()

    def _create_button(
        self, text: str, icon: QStyle.StandardPixmap, callback: Callable[[], None]
    ) -> QPushButton:
        """Return a button with `text` and `icon` that calls `callback` without arguments."""
        button = QPushButton(self.style().standardIcon(icon), text, autoDefault=False)
        button.clicked.connect(lambda: callback())
        return button

    def sizeHint(self) -> QSize:
        return QSize(1000, 520)

    @property
    def current_entry(self) -> recent_files.RecentFileEntry:
        """The entry of the open file; the first sample if `recent_entries` is empty."""
        return recent_files.add_sample_entries(self.recent_entries)[0]

    def _get_workflow_directory(self) -> str | None:
        return self.workflowEnv().get("basedir")

    def _resolve_path(self, entry: recent_files.RecentFileEntry) -> Path:
        return recent_files.resolve_entry_path(entry, self._get_workflow_directory())

    def browse_files(self) -> None:
        """Show the file dialog, and open the selected file."""
        if "sample" in self.current_entry:
            directory = self._get_workflow_directory() or Path.home()
        else:
            directory = self._resolve_path(self.current_entry).parent
        path, _ = QFileDialog.getOpenFileName(self, "Open Baskets", str(directory), FILE_FILTER)
        if path:
            self.open_file(path)

    def open_file(self, path: str | Path) -> None:
        """Add `path` to the front of the recent files, and load it."""
        entry = {"path": str(Path(path).absolute())}
        self._open_entry(recent_files.rebase_entry(entry, None, self._get_workflow_directory()))

    def _on_file_activated(self, index: int) -> None:
        self._open_entry(recent_files.add_sample_entries(self.recent_entries)[index])

    def _open_entry(self, entry: recent_files.RecentFileEntry) -> None:
        self.recent_entries = recent_files.move_entry_to_front(self.recent_entries, entry)
        self.load_file()

    def override_option(self, option: str, value: Any) -> None:
        """Set the read option `option` of the open file to `value`, and reload the file.

        A `value` of None restores automatic detection.
        """
        overrides = apply_option_override(self.current_entry.get("options", {}), option, value)
        self._open_entry({**self.current_entry, "options": overrides})

    def workflowEnvChanged(self, key: str, value: Any, oldvalue: Any) -> None:
        """Rebase the recent files if `key` is "basedir", and reload if the open path changed."""
        if key == "basedir":
            self.recent_entries = [
                recent_files.rebase_entry(entry, oldvalue, value) for entry in self.recent_entries
            ]
            if self._reader is None or self._reader.path != self._resolve_path(self.current_entry):
                self.load_file()

    def load_file(self) -> None:
        """Clear the output, and start a job that reads the file of `current_entry`."""
        self.cancel()
        self.Warning.clear()
        self.Outputs.data.send(None)
        self.preview_pane.set_preview(BasketPreview("Reading…"))
        self._reader = None
        self._update_controls()
        sample = self.current_entry.get("sample")
        for form in (self.layout_form, self.format_form):
            form.parentWidget().setVisible(sample not in recent_files.ORANGE_SAMPLE_TITLES)
        if sample in recent_files.ORANGE_SAMPLE_TITLES:
            self.start_job(lambda monitor: _read_orange_sample(sample, monitor))
            return
        try:
            options = ReadOptions(**self.current_entry.get("options", {}))
        except DataError as error:
            self.on_exception(error)
            return
        reader = self._reader = BasketReader(self._resolve_path(self.current_entry), options)
        self.start_job(lambda monitor: _read_file(reader, monitor))

    def on_done(self, result: tuple[ReadResult, BasketPreview]) -> None:
        read_result, preview = result
        self._update_controls()
        self.preview_pane.set_preview(preview)
        self.Warning.skipped_lines(" ".join(read_result.warnings), shown=bool(read_result.warnings))
        self.Outputs.data.send(read_result.table)

    def on_stopped(self) -> None:
        self.preview_pane.set_preview(BasketPreview("Stopped. Press Reload to read the file."))

    def on_failed(self) -> None:
        self._update_controls()
        error_text = " ".join(str(message) for message in self.Error.active)
        self.preview_pane.set_preview(BasketPreview("The file was not read.", error_text))

    def _update_controls(self) -> None:
        self._update_file_combo()
        self._update_option_forms()

    def _update_file_combo(self) -> None:
        """Fill `file_combo` with the recent files and the samples; tooltips show the paths."""
        self.file_combo.clear()
        for index, entry in enumerate(recent_files.add_sample_entries(self.recent_entries)):
            self.file_combo.addItem(recent_files.format_entry_title(entry))
            if "sample" not in entry:
                tooltip = f"<p>{escape(str(self._resolve_path(entry)))}</p>"
                self.file_combo.setItemData(index, tooltip, Qt.ToolTipRole)
        self.file_combo.setToolTip(self.file_combo.itemData(0, Qt.ToolTipRole) or "")

    def _update_option_forms(self) -> None:
        """Show the overrides and the detected options of the open file in both forms."""
        reader = self._reader
        overrides = self.current_entry.get("options", {})
        detected_options = reader.options if reader else None
        sheet_names = reader.sheet_names if reader else []
        self.layout_form.update_all_options(
            LAYOUT_LABELS, reader.column_names if reader else [], overrides, detected_options
        )
        sheet_labels = {name: name for name in sheet_names}
        line_labels = {index: f"Line {index + 1}" for index in range(_START_LINE_OPTION_COUNT)}
        for option, value_labels, is_visible in (
            ("sheet", sheet_labels, bool(sheet_names) or "sheet" in overrides),
            ("separator", CELL_SEPARATOR_LABELS, not sheet_names),
            ("skip_lines", line_labels, True),
            ("header", {True: "Yes", False: "No"}, True),
            ("encoding", ENCODING_LABELS, not sheet_names),
            ("merge_case", {True: "Ignored", False: "Matters"}, True),
        ):
            detected_value = getattr(detected_options, option, None)
            self.format_form.update_option(
                option, value_labels, overrides.get(option), detected_value, is_visible
            )

    def send_report(self) -> None:
        settings = [
            ("File", recent_files.format_entry_title(self.current_entry)),
            *self.layout_form.get_report_settings(),
            *self.format_form.get_report_settings(),
        ]
        self.preview_pane.write_report(self, settings)
        if self.Warning.skipped_lines.is_shown():
            self.report_paragraph(str(self.Warning.skipped_lines))
