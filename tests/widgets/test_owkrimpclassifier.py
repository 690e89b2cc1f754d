"""Tests of the Krimp Classifier widget."""

import pickle
from threading import Event
from unittest.mock import patch

import numpy as np
from AnyQt.QtTest import QTest
from Orange.data import Table
from Orange.widgets.evaluate.owconfusionmatrix import OWConfusionMatrix
from Orange.widgets.evaluate.owpredictions import OWPredictions

from orangecontrib.patterns import Krimp, Slim
from orangecontrib.patterns.widgets.owkrimpclassifier import OWKrimpClassifier

from ..analysis.classification.test_krimp import IRIS, ZOO, create_labeled_baskets
from .support import BackgroundWidgetTest


class TestKrimpClassifier(BackgroundWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWKrimpClassifier)

    def fit_model(self, data):
        self.send_signal(self.widget.Inputs.data, data, widget=self.widget)
        return self.wait_for_output(self.widget.Outputs.model)

    def test_controls_configure_learner(self):
        widget = self.widget
        self.assertEqual(self.wait_for_output(widget.Outputs.learner).miner, Slim())
        widget.controls.method.buttons[widget.METHOD_KRIMP].click()
        widget.controls.limit_support.click()
        widget.controls.support_percent.setValue(7)
        learner = self.wait_for_output(widget.Outputs.learner)
        self.assertEqual((learner.miner, learner.name), (Krimp(0.07), "Krimp Classifier"))

    def test_sends_model_and_class_patterns(self):
        model = self.fit_model(ZOO)
        self.assertNotIn(b"aardvark", pickle.dumps(model))
        patterns = self.wait_for_output(self.widget.Outputs.patterns)
        self.assertIn(("bird", "feathers"), [(row["Class"], row["Pattern"]) for row in patterns])
        self.assertIn("Nothing clearly marks “amphibian”", self.widget.details_label.text())
        self.widget.create_report_html()
        self.assertIn("mammal", self.widget.report_html)
        self.assertIsNone(self.fit_model(Table("housing")))
        self.assertIn("categorical target", str(self.widget.Error.invalid_input))
        self.assertIsNone(self.wait_for_output(self.widget.Outputs.patterns))
        self.assertIsNone(self.fit_model(None))
        self.assertFalse(self.widget.Error.invalid_input.is_shown())

    def test_blank_class_values_show_an_error(self):
        data = create_labeled_baskets([["a"]] * 5, [["b"]] * 5, values=["", "?"])
        self.assertIsNone(self.fit_model(data))
        self.assertIn("No row has a value", str(self.widget.Error.invalid_input))

    def test_stop_cancels_background_fit(self):
        started = Event()
        build_summary = Slim.build_summary

        def build_summary_after_stop(miner, dataset, monitor, search_cache):
            started.set()
            while not monitor.should_stop():
                Event().wait(0.01)
            return build_summary(miner, dataset, monitor, search_cache)

        with patch.object(Slim, "build_summary", build_summary_after_stop):
            self.send_signal(self.widget.Inputs.data, IRIS, widget=self.widget)
            while not started.is_set():
                QTest.qWait(5)
            self.widget.stop_button.click()
            self.assertIsNone(self.wait_for_output(self.widget.Outputs.model))
        self.assertIn("Stopped", self.widget.headline_label.text())

    def test_outputs_work_with_evaluation_widgets(self):
        model = self.fit_model(IRIS)
        confusion_matrix = self.create_widget(OWConfusionMatrix)
        results = self.cross_validate(IRIS, self.wait_for_output(self.widget.Outputs.learner))
        self.send_signal(
            confusion_matrix.Inputs.evaluation_results, results, widget=confusion_matrix
        )
        confusion_matrix.select_correct()
        self.assertGreater(
            len(self.get_output(confusion_matrix.Outputs.selected_data, confusion_matrix)), 135
        )
        predictions_widget = self.create_widget(OWPredictions)
        self.send_signal(predictions_widget.Inputs.data, IRIS, widget=predictions_widget)
        self.send_signal(predictions_widget.Inputs.predictors, model, 0, widget=predictions_widget)
        results = self.get_output(predictions_widget.Outputs.evaluation_results, predictions_widget)
        np.testing.assert_array_equal(results.predicted[0], model(IRIS))
