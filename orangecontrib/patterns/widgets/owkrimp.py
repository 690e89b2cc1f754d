"""The Krimp widget."""

from ..miners.codetable import Krimp
from .base.candidate_miner import OWCandidateMiner


class OWKrimp(OWCandidateMiner):
    """Mines a code table with Krimp."""

    name = "Krimp"
    description = "Pick the frequent patterns that together describe the data most briefly."
    icon = "icons/Krimp.svg"
    priority = 120
    keywords = "krimp, mdl, compression, code table, frequent itemsets, patterns"

    miner_class = Krimp
