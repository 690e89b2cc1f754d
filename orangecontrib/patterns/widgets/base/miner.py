"""Base classes of the miner widgets: job control, result display and reports."""

from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from typing import Any

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QGridLayout, QLabel, QWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg, Output

from ...core.monitor import Monitor
from ...data.dataset import Dataset
from ...data.pattern_table import parse_pattern
from ...exceptions import DataError
from ...miners.base import Miner
from ...utils.formatting import pluralize
from ...viewmodels.descriptions import describe_summary
from ...viewmodels.design_columns import DesignColumns, DesignSelection
from ..views.pattern_edit import PatternEdit
from .design import OWDesignJob
from .jobs import OWPatternJob
from .migration import LegacyColumnNamesMixin
from .signals import Summary

type MinerResult = tuple[Summary, Table, Table]
"""A summary, its findings table and its pattern table."""


@dataclass
class _MinerInput:
    """An input table, with the encoded dataset and the search cache that its jobs share.

    A widget's jobs run sequentially, so no lock is needed.
    """

    table: Table
    dataset: Dataset | None = None
    design_columns: DesignColumns | None = None
    search_cache: dict = field(default_factory=dict)

    def mine_summary(self, miner: Miner, design: DesignSelection, monitor: Monitor) -> MinerResult:
        """Run `miner` with `design`, and return its summary and output tables.

        The first call encodes `table` and detects its subject column.
        """
        self.dataset = self.dataset or Dataset.from_data(self.table, monitor)
        self.design_columns = self.design_columns or DesignColumns.from_table(self.dataset.table)
        miner = replace(miner, **asdict(design.resolve_columns(self.design_columns)))
        summary = miner.mine_dataset(
            self.dataset, monitor, self.search_cache, precompute_significance_data=True
        )
        return summary, summary.to_findings_table(), summary.to_table()


class OWMiner(LegacyColumnNamesMixin, OWDesignJob, OWPatternJob, openclass=True):  # type: ignore[call-arg]
    """A widget that mines a summary from its input table.

    A subclass implements `add_controls`, `create_miner` and `get_report_settings`.
    """

    class Inputs:
        data = Input("Data", Table, default=True)

    class Outputs:
        summary = Output("Summary", Summary, dynamic=False)
        findings = Output("Findings", Table, default=True)
        patterns = Output("Patterns", Table)

    class Warning(OWDesignJob.Warning):
        partial_result = Msg("Stopped early: this is a partial result, the best found so far.")
        no_patterns = Msg("{}")
        summary_notes = Msg("{}")

    settings_version = 3
    renamed_settings = {"ignored": "ignored_items"}

    ignored_items = Setting("", schema_only=True)
    """Comma-separated item labels or column names to exclude from mining."""

    def __init__(self) -> None:
        super().__init__()
        self._miner_input: _MinerInput | None = None
        self.summary: Summary | None = None

        self.add_controls()
        self._add_ignore_control()
        self.add_design_controls(gui.vBox(self.controlArea, True))
        gui.rubber(self.controlArea)
        self.add_stop_and_apply_buttons("End the search now, and keep the patterns found so far.")

        self._clear_result("Connect some data.")

    def sizeHint(self) -> QSize:
        return QSize(1200, 600)

    def add_controls(self) -> None:
        """Add the miner's controls to `controlArea`. They must call `invalidate_result`."""
        raise NotImplementedError

    def _add_ignore_control(self) -> None:
        """Add the line edit for `ignored_items`. Clearing its text applies immediately."""
        self.ignore_edit = PatternEdit("postage, bag, …")
        self.ignore_edit.setText(self.ignored_items)
        self.ignore_edit.setToolTip(
            "<p>Items, or a table's columns, with commas between them. "
            "The rows are mined as if they did not have them.</p>"
        )
        self.ignore_edit.editingFinished.connect(self._update_ignored_items)
        self.ignore_edit.textChanged.connect(
            lambda text: None if text else self._update_ignored_items()
        )
        gui.vBox(self.controlArea, "Ignore these items").layout().addWidget(self.ignore_edit)

    def _update_ignored_items(self) -> None:
        if self.ignore_edit.text() != self.ignored_items:
            self.ignored_items = self.ignore_edit.text()
            self.invalidate_result()

    def create_miner(self) -> Miner:
        """Return a miner for the current settings, to run on the worker thread.

        May raise `DataError`.
        """
        raise NotImplementedError

    def get_report_settings(self) -> list[tuple[str, Any]]:
        """Return the (label, value) pairs of the miner's settings for the report."""
        raise NotImplementedError

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self._miner_input = None if data is None else _MinerInput(data)
        self.ignore_edit.set_completions(())
        self.reset_design_columns(data)

    def handleNewSignals(self) -> None:
        if self._miner_input is not None:
            self._miner_input.search_cache = {}
        self.invalidate_result()

    @gui.deferred
    def commit(self) -> None:
        """Start a job that mines the input table with the current settings."""
        miner_input = self._miner_input
        if miner_input is None:
            self._clear_result("Connect some data.")
            return
        try:
            miner = replace(self.create_miner(), ignore=parse_pattern(self.ignored_items) or None)
        except DataError as error:
            self.on_exception(error)
            return
        design = self.design_selection
        self.start_job(lambda monitor: miner_input.mine_summary(miner, design, monitor))
        self.headline_label.setText("Searching…")

    def _update_design_columns(self) -> None:
        if self._miner_input is not None:
            self.show_design_columns(self._miner_input.design_columns)

    def on_idle(self) -> None:
        self._update_design_columns()

    def request_stop(self) -> None:
        if self.task is not None and self.stop_button is not None:
            self.headline_label.setText("Stopped. Testing the patterns so far against chance…")
            self.stop_button.setEnabled(False)
        super().request_stop()

    def on_partial_result(self, summary: Summary) -> None:
        """Display the patterns of the intermediate `summary`, without significance columns."""
        self._update_design_columns()
        self.headline_label.setText(
            f"Searching… {pluralize(len(summary.patterns), 'pattern')} so far."
        )
        self.details_label.setText("They are tested against chance when the search ends.")
        self.patterns_view.show_pattern_table(
            summary.build_pattern_table(include_significance=False)
        )

    def on_done(self, result: MinerResult) -> None:
        """Display and send the summary and the tables in `result`."""
        summary, findings_table, table = result
        assert summary.dataset is not None
        assert self._miner_input is not None and self._miner_input.dataset is not None
        encoding_notes = summary.dataset.notes
        self.ignore_edit.set_completions(self._miner_input.dataset.vocabulary.labels)
        self.summary = summary
        self.headline_label.setText(summary.sentence())
        self.details_label.setText(" ".join([self.describe_result(summary), *encoding_notes]))
        self.patterns_view.show_pattern_table(summary.build_pattern_table())
        self.Warning.partial_result(shown=summary.partial)
        self.Warning.no_patterns(summary.sentence(), shown=not summary.patterns)
        self.Warning.summary_notes(" ".join(summary.notes), shown=bool(summary.notes))
        self.Information.encoding_notes(" ".join(encoding_notes), shown=bool(encoding_notes))
        self.Outputs.summary.send(summary)
        self.Outputs.findings.send(findings_table)
        self.Outputs.patterns.send(self.add_legacy_columns(table))

    def on_stopped(self) -> None:
        self._clear_result("Stopped before any pattern was found.")

    def describe_result(self, summary: Summary) -> str:
        """Return the details text for `summary`: its row and item counts, and its description."""
        n_rows = summary.vocabulary.n_rows
        n_items = len(summary.vocabulary.labels)
        size = f"{pluralize(n_rows, 'row')} and {pluralize(n_items, 'item')}."
        return f"{size} {describe_summary(summary)}".strip()

    def _clear_result(self, status: str) -> None:
        self.summary = None
        super()._clear_result(status)
        self.Outputs.summary.send(None)
        self.Outputs.findings.send(None)

    def send_report(self) -> None:
        settings = [*self.get_report_settings(), *self.get_design_report_settings()]
        if self.ignored_items.strip():
            settings.append(("Ignored", self.ignored_items))
        self.report_items("Settings", settings)
        if self.summary is not None:
            sentences = [self.headline_label.text(), self.details_label.text(), *self.summary.notes]
            if self.summary.partial:
                sentences.append("The search was stopped early.")
            self.report_paragraph("Result", " ".join(sentences))
            self.patterns_view.write_report(self)


class OWSupportMiner(OWMiner, openclass=True):  # type: ignore[call-arg]
    """A miner widget with controls for the minimum support and the maximum pattern length."""

    SUPPORT_MODE_AUTOMATIC, SUPPORT_MODE_ROWS, SUPPORT_MODE_PERCENT = range(3)

    support_mode = Setting(SUPPORT_MODE_AUTOMATIC)
    support_rows = Setting(10)
    support_percent = Setting(5.0)
    limit_length = Setting(False)
    max_length = Setting(5)

    def add_length_control(self, box: QWidget) -> None:
        """Add the controls for `limit_length` and `max_length` to `box`."""
        self.add_spin_box(
            box,
            "max_length",
            minimum=2,
            maximum=10_000,
            label="Longest pattern (items):",
            checked="limit_length",
            tooltip="<p>Short patterns are easier to read; long ones say more.</p>",
        )

    def get_max_length(self) -> int | None:
        """Return the maximum pattern length, or None if it is unlimited."""
        return self.max_length if self.limit_length else None

    def add_support_controls(self) -> None:
        """Add the "Minimum support" box, with one row for each support mode, to `controlArea`."""
        grid = QGridLayout()
        box = gui.radioButtons(
            self.controlArea,
            self,
            "support_mode",
            box="Minimum support",
            orientation=grid,
            callback=self.invalidate_result,
        )
        box.setToolTip(
            "<p>In how many rows a pattern must be, at least. "
            "Lower values find more, and take longer.</p>"
        )
        for row, label in enumerate(["Automatic", "Rows:", "Percent:"]):
            grid.addWidget(gui.appendRadioButton(box, label, addToLayout=False), row, 0)
        self.auto_support_label = QLabel(alignment=Qt.AlignRight | Qt.AlignVCenter)
        grid.addWidget(self.auto_support_label, self.SUPPORT_MODE_AUTOMATIC, 1)
        rows_spin_box = self._create_support_spin_box(
            self.SUPPORT_MODE_ROWS, "support_rows", minimum=1, maximum=10**9
        )
        grid.addWidget(rows_spin_box, self.SUPPORT_MODE_ROWS, 1)
        percent_spin_box = self._create_support_spin_box(
            self.SUPPORT_MODE_PERCENT,
            "support_percent",
            minimum=0.001,
            maximum=100,
            spinType=float,
            decimals=3,
        )
        grid.addWidget(percent_spin_box, self.SUPPORT_MODE_PERCENT, 1)

    def _create_support_spin_box(
        self, mode: int, setting_name: str, minimum: float, maximum: float, **options: Any
    ) -> QWidget:
        """Return a spin box for `setting_name` that sets `support_mode` to `mode` when edited."""

        def select_mode() -> None:
            self.support_mode = mode
            self.invalidate_result()

        return self.add_spin_box(
            None, setting_name, minimum, maximum, callback=select_mode, **options
        )

    def get_min_support(self) -> float | None:
        """Return the miner's `min_support`: a row count, a fraction, or None for automatic."""
        if self.support_mode == self.SUPPORT_MODE_AUTOMATIC:
            return None
        if self.support_mode == self.SUPPORT_MODE_ROWS:
            return self.support_rows
        # Decimal division avoids a rounding error that could raise the threshold by one row.
        return float(Decimal(str(self.support_percent)) / 100)

    def format_min_support(self) -> str:
        """Return the minimum support as text for the report."""
        if self.support_mode == self.SUPPORT_MODE_ROWS:
            return pluralize(self.support_rows, "row")
        if self.support_mode == self.SUPPORT_MODE_PERCENT:
            return f"{self.support_percent:g}%"
        row_count = None if self.summary is None else self.summary.min_support
        return "automatic" if row_count is None else f"automatic: {pluralize(row_count, 'row')}"

    def on_done(self, result: MinerResult) -> None:
        super().on_done(result)
        summary = result[0]
        if self.support_mode == self.SUPPORT_MODE_AUTOMATIC and summary.min_support is not None:
            percent = 100 * summary.min_support / summary.vocabulary.n_rows
            self.auto_support_label.setText(
                f"{pluralize(summary.min_support, 'row')} ({percent:.3g}%)"
            )

    def _clear_result(self, status: str) -> None:
        super()._clear_result(status)
        self.auto_support_label.clear()
