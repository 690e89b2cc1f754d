"""The base class of tests for the miner widgets."""

from Orange.data import Table

from .support import BackgroundWidgetTest


class MinerWidgetTest(BackgroundWidgetTest):
    """A test case that compares a miner widget with the corresponding miner."""

    def assert_widget_matches_miner(self, widget_class, settings, miner):
        """Assert that a `widget_class` with `settings` sends and reports the summary of `miner`."""
        zoo = Table("zoo")
        widget = self.create_widget(widget_class, stored_settings=settings)
        self.send_signal(widget.Inputs.data, zoo, widget=widget)
        summary = self.wait_for_output(widget.Outputs.summary)
        assert (summary.method_name, summary.patterns) == (widget.name, miner(zoo).patterns)
        widget.report_html = ""
        widget.send_report()
        assert summary.sentence() in widget.report_html
