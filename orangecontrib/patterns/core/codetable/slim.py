"""The driver of Slim: greedy merging of entry pairs, followed by iterated local search.

A *perturbation* deliberately worsens the table and then resumes merging. It is committed if it
reduces the total bits, and rolled back otherwise.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle

from ..monitor import Monitor, OperationCancelled
from ..transactions import Transactions
from .code_table import NOT_PRUNED, TOLERANCE_BITS, find_patterns_with_item, find_shared_items
from .kernel_control import STATUS_HALTED, add_operations, create_control
from .slim_candidates import STATUS_MAX_PATTERNS, PairCandidates, merge_pairs
from .state import CodeTableResult, CodeTableState
from .transaction_index import build_transaction_index

_BASE_BUDGET, _BUDGET_PER_NONZERO = 3_500_000_000, 500
"""In operations: several seconds, and more for large data."""
_PERTURBATION_CUTOFF_OPERATIONS = 800_000_000
"""A search that has used more operations, about one second, skips perturbations."""
_REMOVAL_BUDGET = 25_000_000
"""Operations for all perturbations that remove patterns. Trades time against compression."""
_THRESHOLD_BASE_BUDGET, _THRESHOLD_BUDGET_PER_NONZERO = 30_000_000, 1_000
_MAX_THRESHOLD_BUDGET = 200_000_000
"""Operations for all threshold-accepting perturbations. Trades time against compression."""
_ACCEPTANCE_THRESHOLDS = 14, 14, 18, 22, 26, 30
"""The bits that a pattern may add to the total, in successive threshold-accepting perturbations."""
_MAX_THRESHOLD_FAILURE_COUNT = 2
"""Threshold accepting ends after this many rollbacks. Trades time against compression."""
_THRESHOLD_DECAY_FACTORS = 0.5, 0
"""The threshold returns to 0 in stages, so that the most costly patterns are pruned first."""
_MIN_IMPROVEMENT_BITS = 1000 * TOLERANCE_BITS
"""Exceeds the rounding error that the many toggles of a perturbation accumulate."""
_PERTURBATION_COST = 200_000
"""The Python overhead of one perturbation."""


def compute_operation_budget(transactions: Transactions) -> int:
    """Return the operation budget for a search of `transactions`."""
    budget = _BASE_BUDGET + _BUDGET_PER_NONZERO * len(transactions.indices)
    return int(transactions.budget_scale * budget)


class _SlimLimitReached(Exception):
    """The search reached a limit before it converged. `args[0]` is the stop reason."""


def run_slim(
    transactions: Transactions, max_patterns: int | None, monitor: Monitor
) -> CodeTableResult:
    """Return Slim's code table of `transactions`, with at most `max_patterns` patterns.

    If `monitor` requests a stop, the result is the table so far.
    """
    state = CodeTableState(transactions)
    stop_reason = "score"
    try:
        try:
            _SlimSearch(state, max_patterns or NOT_PRUNED, monitor).run()
        except _SlimLimitReached as limit:
            stop_reason = limit.args[0]
        if stop_reason == "budget":
            state.prune_all_patterns(monitor)
    except OperationCancelled:
        stop_reason = "user"
    history = state.build_history()
    return CodeTableResult(state.finalize_table(), history, stop_reason)


class _SlimSearch:
    """One Slim search, which modifies `state` in place."""

    def __init__(self, state: CodeTableState, max_patterns: int, monitor: Monitor) -> None:
        self.state = state
        self.monitor = monitor
        self.totals = state.table.totals
        self.control = create_control(compute_operation_budget(state.transactions))
        index = build_transaction_index(state.transactions)
        state.build_cover(state.transactions, index, monitor)
        self.pair_candidates = PairCandidates.from_transaction_index(index, max_patterns)

    def run(self) -> None:
        """Run all stages. Raises `_SlimLimitReached` or `OperationCancelled` to end early."""
        self._find_local_optimum()
        if self._is_below_cutoff() and self.state.has_patterns:
            self._run_removal_perturbations()
            self._run_threshold_perturbations()
        self._run_final_pruning()

    def _is_below_cutoff(self) -> bool:
        return self.control["operation_count"] <= _PERTURBATION_CUTOFF_OPERATIONS

    def _merge_pairs(self) -> None:
        """Evaluate candidate pairs until the heap is empty."""
        status = self.state.run_kernel(
            self.monitor, self.control, merge_pairs, self._create_thread_args
        )
        if status == STATUS_MAX_PATTERNS:
            raise _SlimLimitReached("max_patterns")
        if status == STATUS_HALTED:
            raise OperationCancelled if self.control["stop_flag"] else _SlimLimitReached("budget")

    def _ensure_capacity(self) -> None:
        self.pair_candidates = self.pair_candidates.ensure_capacity(self.state.table)

    def _create_thread_args(self) -> list[tuple]:
        self._ensure_capacity()
        return [(self.pair_candidates,)]

    def _schedule_rescans(self, includes_unchanged: bool = False) -> bool:
        self._ensure_capacity()
        return self.pair_candidates.schedule_rescans(self.state.table, includes_unchanged)

    def _find_local_optimum(self) -> None:
        """Alternate merging with pruning of low-gain patterns, until pruning removes nothing."""
        n_toggles = None
        while n_toggles != self.totals["n_toggles"]:
            while self._schedule_rescans():
                self._merge_pairs()
            n_toggles = self.totals["n_toggles"]
            self.state.prune_low_gain_patterns(self.monitor)

    def _run_final_pruning(self) -> None:
        """Prune until every pattern has a gain. Below the cutoff, also merge until no pair has."""
        self.state.prune_all_patterns(self.monitor)
        while self._is_below_cutoff() and self._schedule_rescans():
            self._find_local_optimum()
            self.state.prune_all_patterns(self.monitor)

    def _try_perturbation(self, perturb_table: Callable[[], None]) -> bool:
        """Call `perturb_table`, roll back unless the total decreased, and return whether it did."""
        checkpoint = self.state.create_checkpoint()
        is_improved = False
        add_operations(self.control, _PERTURBATION_COST)
        try:
            perturb_table()
            is_improved = self.totals["bits"] < checkpoint.total_bits - _MIN_IMPROVEMENT_BITS
        except _SlimLimitReached:  # ends only the perturbation, not the search
            pass
        finally:
            self.totals["acceptance_threshold"] = 0
            if is_improved:
                self.state.commit_since_checkpoint(checkpoint)
            else:
                self.state.restore_checkpoint(checkpoint)
                self.pair_candidates.discard_changes(self.state.table)
        return is_improved

    def _run_removal_perturbations(self) -> None:
        """Try `_rebuild_item_patterns` on each shared item in a cycle, until none improves."""
        max_operations = self.control["operation_count"] + _REMOVAL_BUDGET
        shared_items = find_shared_items(self.state.table)
        n_failures = 0
        for item in cycle(shared_items):
            if n_failures == len(shared_items) or self.control["operation_count"] > max_operations:
                break
            is_improved = self._try_perturbation(partial(self._rebuild_item_patterns, item))
            n_failures = 0 if is_improved else n_failures + 1

    def _rebuild_item_patterns(self, item: int) -> None:
        """Remove all patterns that contain `item`, and resume merging."""
        self.state.remove_patterns(find_patterns_with_item(self.state.table, item), self.control)
        self._merge_pairs()

    def _run_threshold_perturbations(self) -> None:
        """Try `_merge_with_threshold` with each of `_ACCEPTANCE_THRESHOLDS`, within a budget."""
        nnz = len(self.state.transactions.indices)
        budget = _THRESHOLD_BASE_BUDGET + _THRESHOLD_BUDGET_PER_NONZERO * nnz
        max_operations = self.control["operation_count"] + min(budget, _MAX_THRESHOLD_BUDGET)
        n_failures = 0
        for threshold in _ACCEPTANCE_THRESHOLDS:
            if (
                self.control["operation_count"] >= max_operations
                or n_failures == _MAX_THRESHOLD_FAILURE_COUNT
            ):
                break
            if not self._try_perturbation(partial(self._merge_with_threshold, threshold)):
                n_failures += 1

    def _merge_with_threshold(self, threshold: float) -> None:
        """Accept patterns that add up to `threshold` bits, then prune and converge again.

        Such patterns can be merged into longer ones that have a gain.
        """
        self.totals["acceptance_threshold"] = threshold
        self._schedule_rescans(includes_unchanged=True)
        self._merge_pairs()
        for factor in _THRESHOLD_DECAY_FACTORS:
            self.totals["acceptance_threshold"] = factor * threshold
            self.state.prune_low_gain_patterns(self.monitor)
        self._find_local_optimum()
