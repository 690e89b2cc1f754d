"""Background jobs for widgets: progress, stopping with a partial result, and error messages."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

from AnyQt.QtCore import QTimer
from AnyQt.QtWidgets import QPushButton
from Orange.widgets import gui
from Orange.widgets.utils.concurrent import FutureWatcher
from Orange.widgets.widget import Msg, OWWidget

from ...core.jit.decorators import is_compiling
from ...core.monitor import Monitor, OperationCancelled
from ...exceptions import DataError
from .migration import SettingsMigrationMixin
from .precompilation import schedule_precompilation

COMPILING_MESSAGE = "Preparing for first use. This takes some seconds, and only once."
_PARTIAL_RESULT_INTERVAL_SECONDS = 0.25
"""Trades the refresh rate of partial results against the worker's time spent building them."""
_POLL_INTERVAL_MS = 100
"""Trades the latency of progress updates against the load on the GUI thread."""


class _BackgroundJob:
    """The state that the GUI thread and the worker thread share for one call of `job_function`.

    The worker accesses no widget, so the widget can be deleted while the job runs. The outcome is
    stored here instead of in `future`, which forms a reference cycle with its watcher's callback.
    """

    def __init__(self, job_function: Callable[[Monitor], Any], executor: Executor) -> None:
        self._job_function: Callable[[Monitor], Any] | None = job_function
        self._last_partial_result_time = 0.0
        self.progress = 0.0
        self.partial_results: list[Any] = []
        self.result: Any = None
        self.exception: Exception | None = None
        self.is_stop_requested = False
        self.future: Future[None] = executor.submit(self._run_function)
        self.watcher = FutureWatcher(self.future)

    def discard(self) -> None:
        """Stop the job, and release its inputs and outcome without waiting for the worker."""
        self.is_stop_requested = True
        self._job_function = None
        self.future.cancel()
        self._clear_outcome()

    def _run_function(self) -> None:
        """Call the job function with a monitor, and store its outcome. Runs on the worker."""
        monitor = Monitor(
            self._set_progress, lambda: self.is_stop_requested, self._store_partial_result
        )
        try:
            if (job_function := self._job_function) is not None:
                self.result = job_function(monitor)
        except Exception as exception:
            self.exception = exception
        if self._job_function is None:  # `discard` was called while the function ran.
            self._clear_outcome()

    def _clear_outcome(self) -> None:
        """Drop the results, and the exception, whose traceback refers back to this job."""
        self.result = self.exception = None
        self.partial_results = []

    def _set_progress(self, fraction: float) -> None:
        self.progress = max(self.progress, fraction)

    def _store_partial_result(self, build_result: Callable[[], Any]) -> None:
        """Store `build_result()`, at most once per `_PARTIAL_RESULT_INTERVAL_SECONDS`."""
        if monotonic() - self._last_partial_result_time > _PARTIAL_RESULT_INTERVAL_SECONDS:
            self.partial_results.append(build_result())
            self._last_partial_result_time = monotonic()


class OWConcurrentWidget(SettingsMigrationMixin, OWWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that runs one job at a time on a worker thread.

    After `start_job`, one of `on_done`, `on_stopped` and `on_failed` is called on the GUI thread,
    unless the job is cancelled.

    Orange's `ConcurrentWidgetMixin` is not used, because it keeps the inputs and the result of
    every task until the widget is deleted.
    """

    class Error(OWWidget.Error):
        invalid_input = Msg("{}")
        out_of_memory = Msg("There is not enough memory. Use fewer rows, or stricter settings.")

    class Information(OWWidget.Information):
        compiling = Msg(COMPILING_MESSAGE)

    stop_button: QPushButton | None = None
    can_keep_partial_result = True
    """Whether `request_stop` waits for the job's partial result instead of cancelling the job."""

    def __init__(self) -> None:
        OWWidget.__init__(self)
        self.task: _BackgroundJob | None = None
        """The running job, or None if the widget is idle."""
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS, timeout=self._poll_job)
        # A launcher may have imported the package before it created the canvas application.
        schedule_precompilation()

    def add_stop_and_apply_buttons(self, tooltip: str = "End the work now.") -> None:
        """Add a Stop button with `tooltip`, and the auto-apply control, to `buttonsArea`."""
        self.stop_button = gui.button(
            self.buttonsArea, self, "Stop", self.request_stop, autoDefault=False, tooltip=tooltip
        )
        self.stop_button.setEnabled(False)
        gui.auto_apply(self.buttonsArea, self)

    def start_job(self, job_function: Callable[[Monitor], Any]) -> None:
        """Cancel the running job, if any, and run `job_function` on the worker thread.

        `job_function` must not access the widget.
        """
        self.cancel()
        self.task = _BackgroundJob(job_function, self._executor)
        self.task.watcher.done.connect(self._on_job_finished)
        self.progressBarInit()
        self.setInvalidated(True)
        self._poll_timer.start()
        self.on_running_changed(True)

    def request_stop(self) -> None:
        """Request that the running job stop and return its partial result, if it has one."""
        if self.task is not None:
            self.task.is_stop_requested = True
            if not self.can_keep_partial_result:
                self._poll_job()

    def cancel(self) -> None:
        """Cancel the running job, discard its result, and clear the error messages."""
        job, self.task = self.task, None
        if job is not None:
            job.watcher.done.disconnect(self._on_job_finished)
            job.discard()
        self.Error.invalid_input.clear()
        self.Error.out_of_memory.clear()
        self._reset_running_state()

    def on_running_changed(self, is_running: bool) -> None:
        """Update the controls that depend on whether a job is running (`is_running`)."""
        if self.stop_button is not None:
            self.stop_button.setEnabled(is_running)

    def on_done(self, result: Any) -> None:
        """Handle the `result` that the job function returned."""
        raise NotImplementedError

    def on_partial_result(self, result: Any) -> None:
        """Handle an intermediate `result` of the running job. By default it is ignored."""

    def on_stopped(self) -> None:
        """Handle a job that was stopped before it had a result."""

    def on_failed(self) -> None:
        """Handle a job that raised an exception. The error message is already shown."""

    def on_idle(self) -> None:
        """Handle the end of a job. Unlike `on_done`, this hook may call `start_job`."""

    def on_exception(self, ex: Exception) -> None:
        """Call `on_stopped` if `ex` is a cancellation; otherwise show it and call `on_failed`."""
        if isinstance(ex, OperationCancelled):
            self.on_stopped()
            return
        if isinstance(ex, MemoryError):
            self.Error.out_of_memory()
        elif isinstance(ex, DataError):
            self.Error.invalid_input(str(ex))
        else:
            self.Error.invalid_input(f"Unexpected error. {type(ex).__name__}: {ex}", exc_info=ex)
        self.on_failed()

    def _on_job_finished(self) -> None:
        """Pass the job's outcome to `on_done` or `on_exception`, and release it."""
        job, self.task = self.task, None
        assert job is not None
        try:
            if job.exception is None:
                self.on_done(job.result)
            else:
                self.on_exception(job.exception)
        finally:
            job.discard()
            if self.task is None:  # A handler that processes events may have started a job.
                self._reset_running_state()
        self.on_idle()

    def _reset_running_state(self) -> None:
        """Stop polling, hide the progress, and let the outputs propagate."""
        self.progressBarFinished()
        self.setInvalidated(False)
        self.setStatusMessage("")
        self._poll_timer.stop()
        self.Information.compiling.clear()
        self.on_running_changed(False)

    def _poll_job(self) -> None:
        """Show the job's progress, compilation state and latest partial result.

        Cancels the job instead if a stop was requested and it has no partial result to keep.
        """
        job = self.task
        if job is None:  # A slot called by `on_done` is processing events.
            return
        if job.is_stop_requested and not (job.progress and self.can_keep_partial_result):
            # There is no result to keep, so do not wait for the compiler or a library call.
            self.cancel()
            self.on_stopped()
            return
        self.progressBarSet(100 * job.progress)
        if is_compiling() and not self.Information.compiling.is_shown():
            self.Information.compiling()
            self.setStatusMessage("Preparing for first use…")
        elif not is_compiling() and self.Information.compiling.is_shown():
            self.Information.compiling.clear()
            self.setStatusMessage("")
        if job.partial_results and not job.is_stop_requested:
            partial_results, job.partial_results = job.partial_results, []
            self.on_partial_result(partial_results[-1])

    def onDeleteWidget(self) -> None:
        self.cancel()  # Waiting for the job would block the GUI thread.
        super().onDeleteWidget()
