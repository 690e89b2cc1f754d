"""The driver of Krimp and SHrimp, which differ only in their cover type.

It alternates between mining a support range and selecting from its candidates, within a budget.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from ..matching import Itemset, find_occurrences
from ..monitor import Monitor, OperationCancelled
from ..thread_pool import count_available_threads
from ..transactions import Transactions
from .candidate_search import CandidateSearch
from .candidate_selection import SelectionState, select_candidates
from .cover.bitset import BitsetCover
from .cover.block import should_use_block_cover
from .eclat import TooManyCandidatesError, mine_support_ranges
from .itemset_intervals import SupportRange
from .kernel_control import STATUS_DONE, UNLIMITED_BUDGET, create_control
from .state import CodeTableResult, CodeTableState
from .transaction_index import build_transaction_index

MIN_AUTOMATIC_SUPPORT = 2
"""An itemset that occurs in only one row is not a pattern."""
_BASE_BUDGET, _BUDGET_PER_NONZERO = 1_500_000_000, 700
"""In operations: about two seconds, and more for large data."""
_MAX_BUDGET_FACTOR = 3
"""The budget starts at the first accepted pattern. The whole search is limited to this multiple."""
_MIN_PARALLEL_INTERVAL_COUNT = 2000
"""For a smaller support range, starting workers costs more than it saves."""
_NNZ_PER_INTERVAL = 64
"""When sizing a support range, this many nonzeros of the data count as one interval."""
_MIN_RANGE_CAPACITY = 2**12
"""A small first range gives an early result, and wastes little if the budget ends within it."""
_ITEM_PAIRS_PER_INTERVAL, _MAX_PAIR_BASED_CAPACITY = 2**13, 2**19
"""Each range takes a pass over the data, so the first is larger if rows have many item pairs."""
_FIXED_SUPPORT_CAPACITY, _MAX_INTERVAL_ROW_PRODUCT = 2**20, 2**35
"""Without a budget the first range is larger still, but smaller for data with many rows."""


@dataclass(frozen=True)
class KrimpOptions:
    """The parameters of `run_krimp`."""

    cover_type: Any
    min_support: int | None = None
    """None selects the lowest support that is completed within the operation budget."""
    uses_pruning: bool = True
    max_length: int | None = None
    uses_closed_itemsets: bool = False
    candidates: Sequence[Itemset] | None = None
    """If not None, these are used instead of mined itemsets."""


def compute_operation_budget(transactions: Transactions) -> int:
    """Return the operation budget for a search of `transactions` with automatic support."""
    budget = _BASE_BUDGET + _BUDGET_PER_NONZERO * len(transactions.indices)
    return int(transactions.budget_scale * budget)


def run_krimp(
    transactions: Transactions, options: KrimpOptions, monitor: Monitor
) -> CodeTableResult:
    """Return the code table of `transactions`, or the table so far if `monitor` requests a stop."""
    return _KrimpSearch(transactions, options, monitor).run()


class _KrimpSearch:
    """The state of one call of `run_krimp`."""

    def __init__(self, transactions: Transactions, options: KrimpOptions, monitor: Monitor) -> None:
        self.transactions = transactions
        self.options = options
        self.monitor = monitor
        self.is_automatic = options.min_support is None and options.candidates is None
        self.min_support = options.min_support or (
            MIN_AUTOMATIC_SUPPORT if self.is_automatic else 1
        )
        self.max_length = options.max_length or transactions.n_items
        self.state = CodeTableState(transactions, options.cover_type)
        self.max_support = int(transactions.supports[0])
        self.min_completed_support = self.max_support + 1
        """All candidates with at least this support have been evaluated."""
        self.operation_budget = (
            compute_operation_budget(transactions) if self.is_automatic else UNLIMITED_BUDGET
        )
        """Counted from the first accepted pattern."""
        self.control = create_control(
            min(_MAX_BUDGET_FACTOR * self.operation_budget, UNLIMITED_BUDGET)
        )

    def run(self) -> CodeTableResult:
        """Run the search and the final pruning, and return the result."""
        overflow_support = None
        try:
            self._process_support_ranges()
        except OperationCancelled:
            pass
        except TooManyCandidatesError as error:
            overflow_support = error.args[0]
        final_support = self.min_support
        stop_reason = "score"
        if self.min_completed_support > self.min_support:
            stop_reason = "user" if self.monitor.should_stop() else "budget"
            if self.is_automatic:
                final_support = (
                    min(self.min_completed_support, self.max_support)
                    if stop_reason == "user"
                    else self._roll_back_to_completed_support()
                )
        try:
            if self.options.uses_pruning and stop_reason != "user":
                self.state.prune_all_patterns(self.monitor)
        except OperationCancelled:
            stop_reason = "user"
        history = self.state.build_history()
        final_table = self.state.finalize_table()
        return CodeTableResult(final_table, history, stop_reason, final_support, overflow_support)

    def _roll_back_to_completed_support(self) -> int:
        """Restore the table that `min_support=min_completed_support` gives; return that support.

        If that would remove every pattern, keep the table and return the incomplete support.
        """
        supports = self.state.build_history().supports
        n_steps = int(np.sum(supports >= self.min_completed_support))
        if n_steps == 0 and len(supports):
            return int(supports[-1])
        self.state.roll_back_to_step(n_steps)
        return min(self.min_completed_support, self.max_support)

    def _process_support_ranges(self) -> None:
        """Select from one support range after another, until `min_support` or a halt."""
        n_frequent_items = self.transactions.count_frequent_items(self.min_support)
        if n_frequent_items == 0:
            self.min_completed_support = self.min_support
            return
        self.frequent_transactions = self.transactions.truncate_items(n_frequent_items)
        self.monitor.raise_if_stopped()
        self.transaction_index = build_transaction_index(self.frequent_transactions)
        for support_range in self._generate_support_ranges():
            if not support_range.is_complete:
                if not self.state.has_patterns:  # use the partial range to avoid an empty result
                    self.control["operation_budget"] = (
                        self.control["operation_count"] + self.operation_budget // 2
                    )
                    self._select_from_range(support_range)
                return
            if not self._select_from_range(support_range):
                return
            self.min_completed_support = support_range.min_support

    def _generate_support_ranges(self) -> Iterator[SupportRange]:
        """Yield `options.candidates` as one range if they are set, or else the mined ranges."""
        candidates = self.options.candidates
        if candidates is not None:
            occurrences = find_occurrences(self.transactions.matrix, candidates)
            supports = self.transactions.weights @ occurrences
            yield SupportRange.from_itemsets(candidates, supports, self.min_support)
            return
        yield from mine_support_ranges(
            self.transaction_index,
            self.frequent_transactions.supports,
            self.min_support,
            self.max_length,
            self.options.uses_closed_itemsets,
            self._compute_initial_capacity(),
            Monitor(should_stop=self.monitor.should_stop),
            self.control,
        )

    def _compute_initial_capacity(self) -> int:
        """Return the maximum number of intervals in the first mined support range."""
        transactions = self.frequent_transactions
        n_item_pairs = int(np.sum(np.diff(transactions.indptr) ** 2))
        capacity = max(
            _MIN_RANGE_CAPACITY,
            len(transactions.indices) // _NNZ_PER_INTERVAL,
            min(n_item_pairs // _ITEM_PAIRS_PER_INTERVAL, _MAX_PAIR_BASED_CAPACITY),
        )
        if self.is_automatic:
            return capacity
        row_based_limit = _MAX_INTERVAL_ROW_PRODUCT // transactions.n_distinct_rows
        return max(capacity, min(_FIXED_SUPPORT_CAPACITY, row_based_limit))

    def _select_from_range(self, support_range: SupportRange) -> bool:
        """Evaluate the candidates of `support_range`, and return whether all were evaluated."""
        state, intervals = self.state, support_range.intervals
        if len(intervals.records) == 0:
            return True
        self._ensure_cover(self.transactions.count_frequent_items(support_range.min_support))
        selection_state = SelectionState.from_intervals(
            intervals, self.max_length, self.options.uses_pruning, self.operation_budget
        )
        size = len(intervals.records) + len(state.cover.transactions.indices) // _NNZ_PER_INTERVAL
        is_parallel = size >= _MIN_PARALLEL_INTERVAL_COUNT

        def create_thread_args() -> list[tuple]:
            n_threads = count_available_threads() if is_parallel else 1
            searches = CandidateSearch.create_per_thread(state.cover.transactions, n_threads)
            return [(selection_state, search) for search in searches]

        monitor = self._create_range_monitor(support_range)
        status = state.run_kernel(monitor, self.control, select_candidates, create_thread_args)
        if status == STATUS_DONE:
            return True
        if support_range.is_complete:
            halted_support = intervals.records["support"][selection_state.cursor["first_interval"]]
            self.min_completed_support = int(halted_support) + 1
        return False

    def _ensure_cover(self, n_items: int) -> None:
        """Build a cover that includes the first `n_items` items, unless the current one does.

        Later items stay singletons, so rows that differ only in them can be merged. A cover of
        merged rows must be rebuilt for more items, so it is used only if the data is dense or the
        row count at least halves.
        """
        cover = self.state.cover
        if cover is not None and len(cover.transactions.tidlist_indptr) > n_items:
            return
        merged = self.frequent_transactions.truncate_items(n_items)
        self.monitor.raise_if_stopped()
        is_dense = should_use_block_cover(merged)
        self.control["uses_mean_row_cost"] = is_dense
        if is_dense or 2 * merged.n_distinct_rows <= self.frequent_transactions.n_distinct_rows:
            transaction_index = (
                self.transaction_index
                if merged is self.frequent_transactions
                else build_transaction_index(merged)
            )
            uses_blocks = is_dense and self.options.cover_type is BitsetCover
            self.state.build_cover(merged, transaction_index, self.monitor, uses_blocks)
        else:
            self.state.build_cover(self.frequent_transactions, self.transaction_index, self.monitor)

    def _create_range_monitor(self, support_range: SupportRange) -> Monitor:
        """Return a monitor that maps progress within `support_range` to overall progress."""
        if not self.is_automatic:
            return self.monitor.create_subrange(
                self._estimate_progress(self.min_completed_support),
                self._estimate_progress(support_range.min_support),
            )

        def report_budget_fraction(_: float) -> None:
            fraction = min(1.0, self.control["operation_count"] / self.control["operation_budget"])
            self.monitor.report_progress(fraction if self.state.has_patterns else 0.0)

        return Monitor(report_budget_fraction, self.monitor.should_stop)

    def _estimate_progress(self, support: int) -> float:
        """Return the progress from 0 to 1 on reaching `support`, which is linear in its log."""
        end_support = self.max_support + 1
        return log(end_support / support) / log(end_support / self.min_support)
