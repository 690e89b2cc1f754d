"""The code table miners: Krimp, SHrimp and Slim."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

from ..core.codetable.cover.bitset import BitsetCover
from ..core.codetable.cover.sh_tree import SHTree
from ..core.codetable.krimp import KrimpOptions, run_krimp
from ..core.codetable.slim import run_slim
from ..core.codetable.state import CodeTableResult
from ..core.monitor import Monitor
from ..data.dataset import Dataset
from ..data.pattern_table import resolve_itemsets
from ..exceptions import DataError
from ..summaries.base import Summary
from ..summaries.codetable import CodeTableSummary
from ..utils.formatting import pluralize
from .base import Miner, ParameterMapper, check_min_value


@dataclass
class Krimp(Miner[CodeTableSummary]):
    """A miner that greedily selects the frequent itemsets that reduce the description length.

    Args:
        min_support: a row count as an int, a fraction of the rows as a float, or None for the
            lowest support that a budget of a few seconds allows. The summary's `min_support` has
            the value used.
        prune: after each acceptance, remove the patterns that no longer reduce the length.
        candidates: "all" frequent itemsets, the "closed" ones, or a pattern table or a list of
            itemsets.
        max_length: the maximum number of items in a pattern.
    """

    min_support: float | None = None
    _: KW_ONLY
    prune: bool = True
    candidates: Any = "all"
    max_length: int | None = None

    _cover_type: ClassVar[Any] = BitsetCover

    def map_method_parameters(self, mapper: ParameterMapper) -> Self:
        candidates = mapper.map_candidates(self.candidates, "all")
        return replace(
            self, min_support=mapper.map_support(self.min_support), candidates=candidates
        )

    def create_truncated_miner(self, summary: Summary) -> Self:
        supports = (pattern.support for pattern in summary.patterns)
        return replace(self, min_support=min(supports, default=summary.vocabulary.n_rows))

    def build_summary(self, dataset: Dataset, monitor: Monitor, cache: dict) -> CodeTableSummary:
        check_min_value("max_length", self.max_length, 2)
        notes: tuple[str, ...] = ()
        itemsets, closed_only = None, False
        if not isinstance(self.candidates, str):
            itemsets, notes = resolve_itemsets(dataset.vocabulary, self.candidates, "candidate")
        elif self.candidates in ("all", "closed"):
            closed_only = self.candidates == "closed"
        else:
            raise DataError(
                "candidates must be 'all', 'closed', or a list or table of patterns, "
                f"got {self.candidates!r}."
            )
        min_support = dataset.to_absolute_support(self.min_support)
        options = KrimpOptions(
            self._cover_type, min_support, self.prune, self.max_length, closed_only, itemsets
        )
        result = run_krimp(dataset.transactions, options, monitor)
        if result.stop_reason == "budget":
            notes += (_describe_budget_stop(result),)
        return CodeTableSummary.from_result(type(self).__name__, dataset, result, notes)


def _describe_budget_stop(result: CodeTableResult) -> str:
    """Return a note that states which limit ended the search of `result`."""
    if result.overflow_support is not None:
        return (
            f"Too many itemsets are in exactly {pluralize(result.overflow_support, 'row')} to try "
            "them all, so the search ended there. Set a maximum length, or use Slim."
        )
    return (
        "The search reached its limit of work at a support of "
        f"{pluralize(result.min_support or 0, 'row')}. For rarer patterns use Slim, or set a lower "
        "minimum support and wait longer."
    )


class SHrimp(Krimp):
    """A miner that computes Krimp's code table, with an SH-tree as the cover's data structure.

    `min_support`, `prune`, `candidates` and `max_length` are the same as in `Krimp`.
    """

    _cover_type = SHTree


@dataclass
class Slim(Miner[CodeTableSummary]):
    """A miner whose candidates are unions of entries with high co-usage. It needs no support.

    Args:
        max_patterns: stop the search when the code table has this many patterns.
    """

    max_patterns: int | None = None

    def map_method_parameters(self, mapper: ParameterMapper) -> Self:
        return self

    def build_summary(self, dataset: Dataset, monitor: Monitor, cache: dict) -> CodeTableSummary:
        check_min_value("max_patterns", self.max_patterns, 1)
        result = run_slim(dataset.transactions, self.max_patterns, monitor)
        notes: tuple[str, ...] = ()
        if result.stop_reason == "budget":
            notes = (
                "The search reached its limit of work, and more patterns would save more bits. "
                "Choose fewer columns or items to let it finish.",
            )
        return CodeTableSummary.from_result("Slim", dataset, result, notes)
