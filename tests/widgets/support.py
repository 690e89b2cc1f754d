"""The base class of tests for widgets that compute in the background."""

from AnyQt.QtTest import QTest
from Orange.widgets.evaluate.owtestandscore import OWTestAndScore
from Orange.widgets.tests.base import WidgetTest

TIMEOUT_MS = 240_000
"""Long enough to compile the kernels on a loaded machine."""
_POLL_INTERVAL_MS = 5
"""Short, because most jobs in the tests end within milliseconds."""


class BackgroundWidgetTest(WidgetTest):
    """A widget test case with methods that wait for background jobs."""

    def wait_until_idle(self, widget=None):
        """Process events until `widget` (default `self.widget`) has no running job."""
        widget = widget or self.widget
        for _ in range(TIMEOUT_MS // _POLL_INTERVAL_MS):
            if widget.task is None:
                return
            QTest.qWait(_POLL_INTERVAL_MS)
        self.fail(f"The job of {widget.name} did not end within {TIMEOUT_MS} ms.")

    def wait_for_output(self, signal):
        """Return the value of the output `signal` once its widget is idle."""
        self.wait_until_idle(signal.widget)
        return self.get_output(signal, widget=signal.widget)

    def create_widget_with_summary(self, widget_class, summary, **settings):
        """Set `self.widget` to a `widget_class` with `settings`, send `summary`, and return it."""
        self.widget = widget = self.create_widget(widget_class, stored_settings=settings)
        self.send_signal(widget.Inputs.summary, summary, widget=widget)
        self.wait_until_idle()
        return widget

    def cross_validate(self, data, learner, preprocessor=None):
        """Return the k-fold results of Orange's Test and Score widget for `learner` on `data`."""
        evaluator = self.create_widget(OWTestAndScore, {"resampling": OWTestAndScore.KFold})
        self.send_signal(evaluator.Inputs.preprocessor, preprocessor, widget=evaluator)
        self.send_signal(evaluator.Inputs.learner, learner, 0, widget=evaluator)
        self.send_signal(evaluator.Inputs.train_data, data, widget=evaluator)
        return self.get_output(evaluator.Outputs.evaluations_results, evaluator, wait=TIMEOUT_MS)
