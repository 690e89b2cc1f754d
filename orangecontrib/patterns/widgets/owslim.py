"""The Slim widget."""

from typing import Any

from Orange.widgets import gui
from Orange.widgets.settings import Setting

from ..miners.codetable import Slim
from .base.miner import OWMiner


class OWSlim(OWMiner):
    """Mines a code table with Slim, optionally up to a maximum pattern count."""

    name = "Slim"
    description = "Find the patterns that describe the data most briefly, with nothing to set."
    icon = "icons/Slim.svg"
    priority = 110
    keywords = "slim, krimp, mdl, compression, code table, itemsets, baskets, patterns"

    limit_patterns = Setting(False)
    max_patterns = Setting(50)

    def add_controls(self) -> None:
        self.add_spin_box(
            gui.vBox(self.controlArea, "Patterns"),
            "max_patterns",
            minimum=1,
            maximum=1_000_000,
            label="At most:",
            checked="limit_patterns",
            tooltip="<p>End the search at this many patterns. Otherwise it goes on while any "
            "pattern shortens the description.</p>",
        )

    def create_miner(self) -> Slim:
        return Slim(self.max_patterns if self.limit_patterns else None)

    def get_report_settings(self) -> list[tuple[str, Any]]:
        return [("Most patterns", self.max_patterns if self.limit_patterns else "no limit")]
