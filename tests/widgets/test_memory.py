"""No widget keeps a past input or result."""

import weakref
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from unittest.mock import patch

from Orange.data import Table

from orangecontrib.patterns.core.jit.gc import disable_gc
from orangecontrib.patterns.exceptions import DataError
from orangecontrib.patterns.widgets.base.concurrent import OWConcurrentWidget

from .lifecycle_support import WIDGET_CLASSES, send_new_input, wait_for_worker
from .support import TIMEOUT_MS, BackgroundWidgetTest

TABLE = Table("iris")[::2].copy()


def create_references(values):
    """Return weak references to `values`, with tuples flattened and None omitted."""
    references = []
    for value in values:
        if isinstance(value, tuple):
            references += create_references(value)
        elif value is not None and type(value).__weakrefoffset__:
            references.append(weakref.ref(value))
    return references


class TestMemory(BackgroundWidgetTest):
    """The garbage collector is off: it ignores array sizes, so it frees large cycles too late."""

    def setUp(self):
        self.path = Path(self.enterContext(TemporaryDirectory()), "synthetic.basket")
        self.path.write_text("a,b,c\na,b\nd,e\n" * 20)

    @contextmanager
    def track_jobs(self, widget, references, after_job):
        """Add each job's function and result to `references`; call `after_job` on the worker."""

        def start_job(job_function):
            def run_job(monitor):
                try:
                    result = job_function(monitor)
                    references.extend(create_references([result]))
                    return result
                finally:
                    after_job(monitor)

            references.extend(create_references([job_function]))
            OWConcurrentWidget.start_job(widget, run_job)

        with patch.object(widget, "start_job", start_job):
            yield

    def check_all_widgets(self, run_job):
        """Assert that all that `run_job(widget, references)` tracks is freed by the next input."""
        for widget_class in WIDGET_CLASSES:
            with self.subTest(widget_class.name):
                widget = self.create_widget(widget_class)
                for _ in range(2):  # The first pass may compile, which creates reference cycles.
                    references = []
                    with disable_gc():
                        run_job(widget, references)
                        send_new_input(widget, TABLE, self.path)
                        wait_for_worker(widget)
                        retained = [type(ref()) for ref in references if ref() is not None]
                    if not retained:
                        break
                assert references and retained == []

    def send_input(self, widget, references):
        references += create_references(send_new_input(widget, TABLE, self.path))

    def test_all_widgets_are_covered(self):
        assert len(WIDGET_CLASSES) >= 13

    def test_finished_job_is_released(self):
        def run_job(widget, references):
            with self.track_jobs(widget, references, lambda _: None):
                self.send_input(widget, references)
                self.wait_until_idle(widget)
            assert [str(error) for error in widget.Error.active] == []
            outputs = [
                value for (w, _), value in self.signal_manager.outputs.items() if w is widget
            ]
            references += create_references(outputs)

        self.check_all_widgets(run_job)

    def test_failed_job_is_released(self):
        def raise_error(_):
            raise DataError("Simulated failure.")

        def run_job(widget, references):
            with self.track_jobs(widget, references, raise_error):
                self.send_input(widget, references)
                self.wait_until_idle(widget)
            assert widget.Error.invalid_input.is_shown()

        self.check_all_widgets(run_job)

    def check_cancelled_jobs(self, should_raise):
        """Cancel a running job and a queued one. The former returns, unless `should_raise`."""

        def run_job(widget, references):
            has_run, is_cancelled = Event(), Event()

            def wait_for_cancellation(monitor):
                has_run.set()
                assert is_cancelled.wait(TIMEOUT_MS / 1000)
                if should_raise:
                    monitor.raise_if_stopped()

            with self.track_jobs(widget, references, wait_for_cancellation):
                self.send_input(widget, references)
                assert has_run.wait(TIMEOUT_MS / 1000)
                self.send_input(widget, references)
            widget.cancel()
            is_cancelled.set()

        self.check_all_widgets(run_job)

    def test_cancelled_job_that_returns_is_released(self):
        self.check_cancelled_jobs(should_raise=False)

    def test_cancelled_job_that_raises_is_released(self):
        self.check_cancelled_jobs(should_raise=True)
