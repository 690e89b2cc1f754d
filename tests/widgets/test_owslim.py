"""Tests of the Slim widget."""

from orangecontrib.patterns import Slim
from orangecontrib.patterns.widgets.owslim import OWSlim

from .miner_support import MinerWidgetTest


class TestSlim(MinerWidgetTest):
    def test_default_settings_match_miner_defaults(self):
        self.assert_widget_matches_miner(OWSlim, {}, Slim())

    def test_max_patterns_setting_configures_miner(self):
        settings = {"limit_patterns": True, "max_patterns": 4}
        self.assert_widget_matches_miner(OWSlim, settings, Slim(4))
