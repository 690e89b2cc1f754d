"""Base classes of widgets that compute one result from their inputs and settings."""

from typing import Any

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QWidget
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg

from ..views.patterns_view import PatternsView
from ..views.style import create_plain_label
from .concurrent import OWConcurrentWidget
from .reporting import PlainTextReportMixin

STATUS_LABEL_WIDTH_CHARS = 44
"""Width of the status label in a fixed-size widget. Trades window width against line wrapping."""


class OWJob(PlainTextReportMixin, OWConcurrentWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that recomputes its result in the background when an input or a setting changes.

    A subclass defines a deferred `commit` that starts the job, and `_clear_result(status)`, which
    clears the displayed result and the outputs, and shows the text `status`.
    """

    settings_version = 1
    auto_apply = Setting(True)

    def add_spin_box(
        self, box: QWidget | None, setting_name: str, minimum: float, maximum: float, **options: Any
    ) -> Any:
        """Add a spin box for the setting `setting_name` to `box`, and return `gui.spin`'s result.

        `options` are passed to `gui.spin`; the default callbacks invalidate the result. Keyboard
        tracking is off, so that a partly typed number starts no job.
        """
        callbacks = {"callback": self.invalidate_result, "checkCallback": self.invalidate_result}
        return gui.spin(
            box,
            self,
            setting_name,
            minimum,
            maximum,
            alignment=Qt.AlignRight,
            keyboardTracking=False,
            **(callbacks | options),
        )

    def add_check_box(self, box: QWidget, setting_name: str, label: str, tooltip: str) -> None:
        """Add a check box for the setting `setting_name` to `box`; it invalidates the result."""
        gui.checkBox(
            box,
            self,
            setting_name,
            label,
            callback=self.invalidate_result,
            tooltip=f"<p>{tooltip}</p>",
        )

    def handleNewSignals(self) -> None:
        self.invalidate_result()

    def invalidate_result(self) -> None:
        """Cancel the job, clear the result, and recompute it if `auto_apply` is set."""
        self.cancel()
        self._clear_result("Press Apply.")
        self.commit.deferred()

    def on_stopped(self) -> None:
        self._clear_result("Stopped before there was a result.")

    def on_failed(self) -> None:
        self._clear_result("No result: see the message below.")


class OWPatternJob(OWJob, openclass=True):  # type: ignore[call-arg]
    """A job widget that shows a headline, a details label and a pattern table.

    A subclass declares the output `Outputs.patterns`.
    """

    class Information(OWConcurrentWidget.Information):
        encoding_notes = Msg("{}")

    settings_version = 2
    renamed_settings = {"show_rest": "show_all_patterns"}

    show_all_patterns = Setting(False, schema_only=True)

    def __init__(self) -> None:
        super().__init__()
        self.headline_label = create_plain_label(bold=True, scale=1.2)
        self.details_label = create_plain_label()
        self.patterns_view = view = PatternsView()
        view.show_all_check_box.setChecked(self.show_all_patterns)
        view.show_all_check_box.toggled.connect(
            lambda is_checked: setattr(self, "show_all_patterns", is_checked)
        )
        box = gui.vBox(self.mainArea, True)
        for child in (self.headline_label, self.details_label, view, view.footer):
            box.layout().addWidget(child)

    def _clear_result(self, status: str) -> None:
        """Clear the pattern table, messages and pattern output; show `status` as the headline."""
        self.headline_label.setText(status)
        self.details_label.clear()
        self.patterns_view.show_pattern_table(None)
        self.Warning.clear()
        self.Information.encoding_notes.clear()
        self.Outputs.patterns.send(None)
