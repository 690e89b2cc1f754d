"""Tests of the Apply Summary widget."""

from threading import Event
from unittest.mock import patch

import numpy as np
from Orange.classification import LogisticRegressionLearner
from Orange.widgets.data.owtransform import OWTransform

from orangecontrib.patterns import Slim
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.widgets.owapplysummary import OWApplySummary
from orangecontrib.patterns.widgets.owmtv import OWMTV

from ..analysis.classification.test_krimp import HEART, IRIS
from ..analysis.scoring.test_apply_summary import SHOP_BASKETS
from ..prediction.support import mine_heart_summary
from .support import TIMEOUT_MS, BackgroundWidgetTest


class TestApplySummary(BackgroundWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWApplySummary)

    def send_input(self, name, value):
        """Send `value` to the input `name`, and return the Data output."""
        self.send_signal(getattr(self.widget.Inputs, name), value, widget=self.widget)
        return self.wait_for_output(self.widget.Outputs.data)

    def test_settings_determine_output_columns(self):
        widget = self.widget
        summary = Slim()(SHOP_BASKETS)
        table = self.send_input("summary", summary)
        names = [variable.name for variable in table.domain.metas]
        self.assertEqual(names, ["Bits", "Surprise", "Reason", "Explained by"])
        self.assertEqual(table.domain.attributes, summary.data.domain.attributes)
        for setting_name in ("add_bits", "add_reason", "add_explanation", "add_patterns"):
            getattr(widget.controls, setting_name).click()
        table = self.wait_for_output(widget.Outputs.data)
        self.assertEqual([variable.name for variable in table.domain.metas], ["Surprise"])
        self.assertIn("milk, tea", table.domain)
        self.assertIsNone(self.send_input("summary", None))
        self.assertIsNone(self.wait_for_output(widget.Outputs.preprocessor))

    def test_mismatch_warning_is_shown_and_html_escaped(self):
        self.send_input("summary", Slim()(SHOP_BASKETS))
        self.assertEqual(len(self.send_input("data", Slim()([["tea", "<b>x</b>"]]).data)), 1)
        self.assertIn("<b>x</b>", str(self.widget.Warning.data_mismatch))
        self.widget.create_report_html()
        self.assertIn("&lt;b&gt;x", self.widget.report_html)
        self.assertEqual(len(self.send_input("data", None)), len(SHOP_BASKETS))
        self.assertFalse(self.widget.Warning.data_mismatch.is_shown())

    def test_setting_change_clears_output_without_auto_apply(self):
        self.send_input("summary", Slim()(SHOP_BASKETS))
        self.widget.controls.auto_apply.click()
        self.widget.controls.add_bits.click()
        self.assertIsNone(self.wait_for_output(self.widget.Outputs.data))

    def test_output_domain_transforms_other_data(self):
        self.widget.controls.add_patterns.click()
        table = self.send_input("summary", Slim()(IRIS))
        self.assertTrue(self.widget.Information.target_notes.is_shown())
        transform_widget = self.create_widget(OWTransform)
        self.send_signal(transform_widget.Inputs.template_data, table, widget=transform_widget)
        self.send_signal(transform_widget.Inputs.data, IRIS[::7], widget=transform_widget)
        result = self.wait_for_output(transform_widget.Outputs.transformed_data)
        np.testing.assert_array_equal(result.X, table.X[::7])
        np.testing.assert_array_equal(result.metas, table.metas[::7])

    def test_pattern_columns_of_mtv_summary_with_target(self):
        self.widget.controls.add_patterns.click()
        table = self.send_input("summary", MTV(max_patterns=3)(HEART))
        assert len(table.domain.attributes) == len(HEART.domain.attributes) + 3

    def test_partial_result_is_ignored(self):
        has_reported, has_polled = Event(), Event()

        def report_partial_result(monitor):
            monitor.report_partial_result(object)
            has_reported.set()
            has_polled.wait(TIMEOUT_MS / 1000)

        with patch.object(self.widget, "on_done") as on_done:
            self.widget.start_job(report_partial_result)
            assert has_reported.wait(TIMEOUT_MS / 1000)
            try:
                self.widget._poll_job()
            finally:
                has_polled.set()
            self.wait_until_idle()
        on_done.assert_called_once_with(None)

    def test_preprocessor_output_works_in_test_and_score(self):
        miner = self.create_widget(OWMTV, {"max_patterns": 3})
        self.send_signal(miner.Inputs.data, IRIS, widget=miner)
        summary = self.wait_for_output(miner.Outputs.summary)
        self.assertIs(type(summary.miner), MTV)
        self.send_input("summary", summary)
        preprocessor = self.wait_for_output(self.widget.Outputs.preprocessor)
        results = self.cross_validate(IRIS, LogisticRegressionLearner(max_iter=1000), preprocessor)
        self.assertGreater(np.mean(results.predicted[0] == results.actual), 0.9)
        self.assertEqual(len(preprocessor(IRIS).domain.attributes), 4 + 3)

    def test_imputes_and_recommends_with_version_1_settings(self):
        widget = self.create_widget_with_summary(
            OWApplySummary, mine_heart_summary(), add_suggestions=True, __version__=1
        )
        assert not self.wait_for_output(widget.Outputs.filled).has_missing()
        assert "6 missing cells" in widget.status_label.text()
        domain = self.wait_for_output(widget.Outputs.data).domain
        assert "Chance 3" in domain and "Reason" not in domain
