"""Optional capabilities of summaries. Viewers check these protocols, never the miner's type."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

from ..summaries.maxent import TransactionBlock
from ..summaries.sh_tree import SHTreeView


@runtime_checkable
class SupportsFrequencyEstimation(Protocol):
    """A summary whose model estimates the frequency of any itemset."""

    def frequency(self, labels: Iterable[str]) -> float: ...

    def blocks(self, data: Any = None) -> Sequence[TransactionBlock]: ...


@runtime_checkable
class SupportsSHTree(Protocol):
    """A summary that can build the SH-tree of its rows."""

    def sh_tree(self, active_only: bool = False) -> SHTreeView: ...
