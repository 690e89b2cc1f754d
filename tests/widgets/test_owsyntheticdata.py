"""Tests of the Synthetic Data widget."""

import numpy as np

from orangecontrib.patterns import MTV
from orangecontrib.patterns.widgets.owsyntheticdata import OWSyntheticData

from ..prediction.support import (
    HEART,
    mine_heart_summary,
)
from .support import BackgroundWidgetTest


class TestSyntheticData(BackgroundWidgetTest):
    def test_samples_from_mtv_and_shuffles_for_other_summaries(self):
        summary = MTV(max_patterns=2)(HEART)
        widget = self.create_widget_with_summary(
            OWSyntheticData, summary, use_custom_row_count=True, n_rows=40
        )
        table = self.wait_for_output(widget.Outputs.data)
        assert np.array_equal(table.X, summary.sample(40).X, equal_nan=True)
        assert table[0]["Synthetic"] == "yes"
        self.send_signal(widget.Inputs.summary, mine_heart_summary(), widget=widget)
        table = self.wait_for_output(widget.Outputs.data)
        assert sorted(table.Y) == sorted(HEART.Y) and (table.Y != HEART.Y).any()
        assert "Only MTV" in widget.status_label.text()
        self.send_signal(widget.Inputs.summary, None, widget=widget)
        assert self.wait_for_output(widget.Outputs.data) is None
