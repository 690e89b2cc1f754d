"""Tests of the SHrimp widget."""

from orangecontrib.patterns import SHrimp
from orangecontrib.patterns.widgets.owshrimp import OWSHrimp

from .miner_support import MinerWidgetTest


class TestSHrimp(MinerWidgetTest):
    def test_default_settings_match_miner_defaults(self):
        self.assert_widget_matches_miner(OWSHrimp, {}, SHrimp())
