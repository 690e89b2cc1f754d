"""The base class of the Krimp and SHrimp widgets."""

from typing import Any

from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input

from ...miners.codetable import Krimp
from .miner import OWSupportMiner


class OWCandidateMiner(OWSupportMiner, openclass=True):  # type: ignore[call-arg]
    """A miner widget that selects a code table from mined or input candidate itemsets.

    A subclass sets `miner_class`.
    """

    miner_class: type[Krimp]

    class Inputs(OWSupportMiner.Inputs):
        candidates = Input("Candidates", Table, explicit=True)

    prune = Setting(True)
    closed_only = Setting(False)

    candidates: Table | None = None

    def add_controls(self) -> None:
        self.add_support_controls()
        box = gui.vBox(self.controlArea, "Patterns")
        self.add_length_control(box)
        self.add_check_box(
            box,
            "prune",
            "Drop those that stop helping",
            "Pruning: when a new pattern takes over an earlier one's work, remove the "
            "earlier one. This gives fewer and better patterns.",
        )
        self.add_check_box(
            box,
            "closed_only",
            "Try only complete ones (closed)",
            "Pass over a pattern if all its rows share some further item, and try only "
            "the longer one.",
        )

    @Inputs.candidates
    def set_candidates(self, candidates: Table | None) -> None:
        self.candidates = candidates
        self.controls.closed_only.setEnabled(candidates is None)

    def create_miner(self) -> Krimp:
        itemset_type = "closed" if self.closed_only else "all"
        return self.miner_class(
            self.get_min_support(),
            prune=self.prune,
            candidates=itemset_type if self.candidates is None else self.candidates,
            max_length=self.get_max_length(),
        )

    def get_report_settings(self) -> list[tuple[str, Any]]:
        itemset_type = "closed itemsets" if self.closed_only else "all frequent itemsets"
        return [
            ("Minimum support", self.format_min_support()),
            ("Candidates", itemset_type if self.candidates is None else "from the input"),
            ("Longest pattern (items)", self.get_max_length() or "no limit"),
            ("Pruning", "yes" if self.prune else "no"),
        ]
