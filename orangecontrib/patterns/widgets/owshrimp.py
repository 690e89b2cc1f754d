"""The SHrimp widget."""

from ..miners.codetable import SHrimp
from .base.candidate_miner import OWCandidateMiner


class OWSHrimp(OWCandidateMiner):
    """Mines a code table with SHrimp."""

    name = "SHrimp"
    description = "Find Krimp's patterns by way of a tree of the rows."
    icon = "icons/SHrimp.svg"
    priority = 130
    keywords = "shrimp, krimp, sh-tree, mdl, compression, frequent itemsets, patterns"

    miner_class = SHrimp
