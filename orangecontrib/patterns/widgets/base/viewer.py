"""The base class of viewer widgets, whose view data and outputs are computed in the background."""

from collections.abc import Callable
from typing import Any

from AnyQt.QtCore import QSize
from Orange.widgets import gui
from Orange.widgets.settings import Setting

from ...core.monitor import Monitor
from .concurrent import OWConcurrentWidget


class OWViewer(OWConcurrentWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that recomputes its view data on a worker thread after each interaction.

    A subclass calls `reset_view` when an input changes, and `refresh_view` when a control changes.
    """

    # The Matplotlib writers support only Orange's scatter plots.
    graph_writers = [
        writer for writer in OWConcurrentWidget.graph_writers if "Matplotlib" not in writer.__name__
    ]

    settings_version = 1
    auto_commit = Setting(True)

    def __init__(self) -> None:
        super().__init__()
        self._outputs: tuple | None = None
        self._is_refresh_pending = False  # A control changed while a job was running.
        self._is_commit_pending = False  # Send the next outputs even if `auto_commit` is off.

    def sizeHint(self) -> QSize:
        return QSize(1200, 640)

    def create_job(self) -> Callable[[Monitor], Any] | None:
        """Return a function that computes the view data, or None if there is no input.

        The view data has an `outputs` tuple, which must be the same object for as long as the
        outputs are unchanged.
        """
        raise NotImplementedError

    def show_result(self, view_data: Any) -> None:
        """Display `view_data`, the result of the function that `create_job` returned."""
        raise NotImplementedError

    def send_outputs(self, outputs: tuple | None) -> None:
        """Send the tables in `outputs`, or clear all output signals if it is None."""
        raise NotImplementedError

    @property
    def is_up_to_date(self) -> bool:
        """Whether the displayed result corresponds to the current values of the controls."""
        return not self._is_refresh_pending

    def reset_view(self) -> None:
        """Cancel the running job, clear the outputs, and start a job for the new input."""
        self.cancel()
        self._outputs = None
        self._is_refresh_pending = False
        self.commit.now()
        self._is_commit_pending = True
        self.refresh_view()

    def refresh_view(self) -> None:
        """Start a job for the current controls, or schedule it if a job is running.

        The running job is not cancelled, so that dragging a control shows intermediate results.
        """
        self._is_refresh_pending = self.task is not None
        if not self._is_refresh_pending and (job_function := self.create_job()) is not None:
            self.start_job(job_function)

    def on_done(self, view_data: Any) -> None:
        """Display `view_data`, and commit its outputs unless a refresh is pending."""
        self.show_result(view_data)
        if self._is_refresh_pending:
            return
        has_new_outputs = view_data.outputs is not self._outputs
        self._outputs = view_data.outputs
        if self._is_commit_pending:
            self.commit.now()
        elif has_new_outputs:
            self.commit.deferred()

    def on_failed(self) -> None:
        self._outputs = None
        self.commit.now()
        self._is_commit_pending = True

    def on_idle(self) -> None:
        if self._is_refresh_pending:
            self.refresh_view()

    @gui.deferred
    def commit(self) -> None:
        """Send the outputs, or postpone that until the running job ends."""
        self._is_commit_pending = self.task is not None
        if not self._is_commit_pending:
            self.send_outputs(self._outputs)
