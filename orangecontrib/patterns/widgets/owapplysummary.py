"""The Apply Summary widget."""

from functools import partial
from typing import Any

from Orange.data import Table
from Orange.preprocess.preprocess import Preprocess
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from ..analysis.scoring.anomaly_score import ANOMALY_SCORE_THRESHOLD
from ..analysis.scoring.apply_summary import ApplySummaryResult, PatternFeatures, apply_summary
from ..utils.formatting import pluralize
from .base.jobs import STATUS_LABEL_WIDTH_CHARS, OWJob
from .base.signals import Summary
from .views.style import create_plain_label

_COLUMN_OPTIONS = {
    "add_surprise": (
        "Surprise",
        "How unusual the row is among rows with as many items. 0 is typical; above 3 is rare.",
    ),
    "add_bits": (
        "Code length in bits",
        "How long the row's description is. Rows with more items take more bits.",
    ),
    "add_reason": (
        "Why the row is odd",
        "The combination that should not be there, or the item that is lacking.",
    ),
    "add_explanation": ("Patterns that explain the row", "The patterns' items, as text."),
    "add_patterns": (
        "A 0/1 column for each pattern",
        "1 where the row has all the pattern's items. To test a model on such columns, give the "
        "Preprocessor output to Test and Score.",
    ),
}
"""Maps the name of each output-column setting to the label and tooltip of its check box."""


class OWApplySummary(OWJob):
    """Adds anomaly scores, recommendations and pattern features to rows, and imputes values."""

    name = "Apply Summary"
    description = (
        "Find unusual rows, suggest items, fill missing values, or turn patterns into columns."
    )
    icon = "icons/ApplySummary.svg"
    priority = 300
    keywords = (
        "apply summary, outliers, anomaly, surprise, unusual, features, code length, suggest, "
        "recommend, impute, missing values"
    )

    class Inputs:
        summary = Input("Summary", Summary)
        data = Input("Data", Table)

    class Outputs:
        data = Output("Data", Table, default=True)
        preprocessor = Output("Preprocessor", Preprocess, dynamic=False)
        filled = Output("Filled Data", Table)

    class Warning(OWWidget.Warning):
        data_mismatch = Msg("{}")
        no_patterns = Msg("The summary has no patterns, so rows are judged by their single items.")

    class Information(OWJob.Information):
        target_notes = Msg("{}")

    want_main_area = False
    resizing_enabled = False
    can_keep_partial_result = False

    add_surprise = Setting(True)
    add_bits = Setting(True)
    add_explanation = Setting(True)
    add_reason = Setting(True)
    add_patterns = Setting(False)
    add_suggestions = Setting(False)
    n_suggestions = Setting(3)

    settings_version = 2

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int) -> None:
        super().migrate_settings(settings, version)
        if version < 2:  # Downstream widgets may depend on the output columns of version 1.
            settings["add_reason"] = False

    def __init__(self) -> None:
        super().__init__()
        self.summary: Summary | None = None
        self.data: Table | None = None
        self.apply_result: ApplySummaryResult | None = None

        box = gui.vBox(self.controlArea, "Add to each row")
        for setting_name, (label, tooltip) in _COLUMN_OPTIONS.items():
            self.add_check_box(box, setting_name, label, tooltip)
        self.add_spin_box(
            box,
            "n_suggestions",
            minimum=1,
            maximum=20,
            label="Items to suggest:",
            checked="add_suggestions",
            tooltip="<p>The likeliest items that the row lacks, each with its chance.</p>",
        )
        self.status_label = create_plain_label()
        self.status_label.setFixedWidth(
            STATUS_LABEL_WIDTH_CHARS * self.fontMetrics().averageCharWidth()
        )
        gui.vBox(self.controlArea, "Result").layout().addWidget(self.status_label)
        self.add_stop_and_apply_buttons()
        self.commit.now()

    @Inputs.summary
    def set_summary(self, summary: Summary | None) -> None:
        """Store `summary`, and send a preprocessor if it has a miner that can be refitted."""
        self.summary = summary
        has_miner = summary is not None and summary.miner is not None
        self.Outputs.preprocessor.send(PatternFeatures(summary) if summary and has_miner else None)

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data

    @gui.deferred
    def commit(self) -> None:
        """Start a job that applies the summary to `data`, or to the mined data if that is None."""
        if self.summary is None:
            self._clear_result("Connect a miner's Summary.")
            return
        compute_result = partial(
            apply_summary,
            self.summary,
            self.data,
            bits=self.add_bits,
            surprise=self.add_surprise,
            explanation=self.add_explanation,
            reason=self.add_reason,
            suggestions=self.n_suggestions if self.add_suggestions else 0,
            patterns=self.add_patterns,
            filled=True,
        )
        self.start_job(lambda monitor: compute_result(monitor=monitor))
        self.status_label.setText("Working…")

    def on_done(self, result: ApplySummaryResult) -> None:
        """Show the status text and messages of `result`, and send its tables."""
        assert self.summary is not None
        self.apply_result = result
        rows_text = pluralize(len(result.table), "row")
        lines = [f"Applied to {rows_text} of the {'mined' if self.data is None else 'input'} data."]
        if result.anomaly_scores is not None:
            anomaly_count = int((result.anomaly_scores > ANOMALY_SCORE_THRESHOLD).sum())
            lines.append(
                f"Unusual (surprise above {ANOMALY_SCORE_THRESHOLD}): "
                f"{pluralize(anomaly_count, 'row')}."
            )
        imputation = result.imputation
        assert imputation is not None
        if imputed_count := imputation.imputed_cell_count:
            lines.append(f"Filled Data has {pluralize(imputed_count, 'missing cell')} filled.")
        lines += imputation.notes
        self.status_label.setText("\n".join([*lines, *result.mismatch_warnings, *result.notes]))
        self.Warning.data_mismatch(
            " ".join(result.mismatch_warnings), shown=bool(result.mismatch_warnings)
        )
        self.Warning.no_patterns(shown=not self.summary.patterns)
        self.Information.target_notes(" ".join(result.notes), shown=bool(result.notes))
        self.Outputs.data.send(result.table)
        self.Outputs.filled.send(imputation.table)

    def _clear_result(self, status: str) -> None:
        self.apply_result = None
        self.status_label.setText(status)
        self.Warning.clear()
        self.Information.target_notes.clear()
        self.Outputs.data.send(None)
        self.Outputs.filled.send(None)

    def send_report(self) -> None:
        enabled_labels = [
            label
            for setting_name, (label, _) in _COLUMN_OPTIONS.items()
            if getattr(self, setting_name)
        ]
        if self.add_suggestions:
            enabled_labels.append(pluralize(self.n_suggestions, "suggestion"))
        self.report_items([("Added to each row", "; ".join(enabled_labels) or "nothing")])
        if self.summary is not None and self.apply_result is not None:
            self.report_paragraph(f"{self.summary.method_name} summary", self.summary.sentence())
            self.report_paragraph("Result", self.status_label.text())
