"""A code table with its cover: construction, kernel calls, checkpoints and results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...utils.pickle_registry import Storable
from ..matching import Itemset, compute_standard_cover, find_occurrences, unpack_itemsets
from ..monitor import Monitor, OperationCancelled
from ..thread_pool import count_available_threads
from ..transactions import Transactions
from .code_table import (
    NOT_PRUNED,
    TOLERANCE_BITS,
    append_patterns,
    create_standard_table,
    create_thread_view,
    ensure_table_capacity,
    get_active_entries,
    get_patterns_in_cover_order,
    set_usages,
)
from .cover.bitset import BitsetCover
from .cover.block import build_block_cover
from .cover.interface import copy_with_new_scratch
from .cover.row_based import build_row_based_cover
from .cover.usage_changes import Cover
from .kernel_control import STATUS_BUFFER_FULL, STATUS_DONE, create_control, run_monitored_kernels
from .pruning import (
    OP_MEASURE_GAIN,
    OP_PRUNE_LOW_GAIN,
    OP_REMOVE,
    OP_REMOVE_UNUSED,
    OP_ROLLBACK,
    run_pruning_operation,
)
from .transaction_index import TransactionIndex, build_transaction_index

_MIN_NNZ_PER_THREAD = 2**16
"""Nonzeros per additional thread that computes gains. Trades parallelism against its overhead."""


@dataclass(frozen=True)
class CodeTableHistory(Storable):
    """All accepted patterns in order of acceptance, one per step, with their items in CSR form."""

    indptr: np.ndarray
    indices: np.ndarray
    supports: np.ndarray
    total_bits: np.ndarray
    """The total after each step, including its pruning. The patterns of a perturbation all take
    effect at the last of their steps; at the earlier ones the total is exactly unchanged."""
    pruned_at_step: np.ndarray
    """The step count at which each pattern was pruned; above the number of steps if it was not."""

    def __len__(self) -> int:
        return len(self.total_bits)

    def get_itemsets(self) -> list[Itemset]:
        """Return the pattern of each step."""
        return unpack_itemsets(self.indices, self.indptr[:-1], np.diff(self.indptr))

    def get_first_steps(self, n_steps: int) -> "CodeTableHistory":
        """Return the history truncated to `n_steps` steps."""
        indptr = self.indptr[: n_steps + 1]
        return CodeTableHistory(
            indptr,
            self.indices[: indptr[-1]],
            self.supports[:n_steps],
            self.total_bits[:n_steps],
            self.pruned_at_step[:n_steps],
        )

    def get_final_patterns(self) -> list[tuple[Itemset, int]]:
        """Return (itemset, support) for the patterns active at the end, in standard cover order."""
        n_steps = len(self)
        while n_steps > 1 and self.total_bits[n_steps - 1] == self.total_bits[n_steps - 2]:
            n_steps -= 1  # a step of an incomplete perturbation
        itemsets = self.get_itemsets()
        patterns = [
            (itemsets[step], int(self.supports[step]))
            for step in np.flatnonzero(self.pruned_at_step[:n_steps] > n_steps).tolist()
        ]
        return sorted(patterns, key=lambda pattern: (-len(pattern[0]), -pattern[1], pattern[0]))


@dataclass(frozen=True)
class FinalCodeTable:
    """The patterns with nonzero usage, in cover order, and the totals of their code table."""

    itemsets: list[Itemset]
    supports: np.ndarray
    usages: np.ndarray
    gains: np.ndarray
    """For each pattern, the increase of `total_bits` if it is removed."""
    item_usages: np.ndarray
    total_bits: float
    baseline_bits: float


class CodeTableResult(NamedTuple):
    """The result of a Krimp, SHrimp or Slim search."""

    final_table: FinalCodeTable
    history: CodeTableHistory
    stop_reason: Any
    min_support: int | None = None
    overflow_support: int | None = None
    """The support, if any, whose candidates did not fit in memory."""


class CodeTableCheckpoint(NamedTuple):
    """The state that a rollback of a code table needs."""

    total_bits: float
    is_active: np.ndarray
    """Shape (n_entries,)."""


class CodeTableState:
    """A code table and its cover of `transactions`. `cover` is None until `build_cover`.

    Growing an array replaces `table` or `cover`, so do not keep them across a kernel call.
    """

    def __init__(self, transactions: Transactions, cover_type: Any = BitsetCover) -> None:
        self.transactions = transactions
        self.table = create_standard_table(transactions.supports, transactions.n_rows)
        self.baseline_bits = float(self.table.totals["bits"])
        self.cover: Cover = None
        self._is_compiled = False
        self.cover_type = cover_type

    @classmethod
    def from_patterns(
        cls, transactions: Transactions, patterns: Sequence[Itemset], cover_type: Any = BitsetCover
    ) -> "CodeTableState":
        """Return the state in which `patterns`, in that cover order, cover `transactions`."""
        state = cls(transactions, cover_type)
        table = state.table = append_patterns(state.table, patterns)
        weights, n_items = transactions.weights, transactions.n_items
        used_patterns, uncovered_items = compute_standard_cover(transactions.matrix, patterns)
        set_usages(table, np.concatenate([weights @ uncovered_items, weights @ used_patterns]))
        supports = weights @ find_occurrences(transactions.matrix, patterns)
        table.entries["support"][n_items : n_items + len(patterns)] = supports
        state.build_cover(transactions, build_transaction_index(transactions), Monitor())
        return state

    @property
    def has_patterns(self) -> bool:
        return bool(self.table.totals["n_patterns"])

    def build_cover(
        self,
        transactions: Transactions,
        transaction_index: TransactionIndex,
        monitor: Monitor,
        uses_blocks: bool = False,
    ) -> None:
        """Replace the cover by one of `transactions`, which may omit the least frequent items.

        It is a `BlockCover` if `uses_blocks`, and otherwise a `cover_type`. Raises
        `OperationCancelled`, with nothing changed, if `monitor` requests a stop.
        """
        if uses_blocks:
            self.cover = build_block_cover(self.table, transactions, transaction_index, monitor)
        else:
            self.cover = build_row_based_cover(
                self.cover_type, self.table, transactions, transaction_index, monitor
            )
        self._is_compiled = False

    def run_kernel(
        self,
        monitor: Monitor,
        control: Any,
        kernel: Callable[..., int],
        create_thread_args: Callable[[], list[tuple]],
    ) -> int:
        """Call `kernel(table, cover, *args, control)`, growing the arrays whenever they are full.

        Each `args` in `create_thread_args()` runs on a separate thread. Only the first may add or
        remove patterns, and its status is returned.
        """
        status = STATUS_BUFFER_FULL
        while status == STATUS_BUFFER_FULL:
            self.table = ensure_table_capacity(self.table)
            self.cover = self.cover.ensure_capacity(self.table)
            if kernel is not run_pruning_operation and not self._is_compiled:
                # Compile both kernels now, so that compilation never delays a stop request. The
                # search kernel is first, since the precompilation process starts with the other.
                kernel(self.table, self.cover, *create_thread_args()[0], create_control(budget=-1))
                self._run_pruning_operation(OP_MEASURE_GAIN, Monitor())
                self._is_compiled = True
            argument_tuples = [
                self._build_kernel_arguments(thread_id, args, control)
                for thread_id, args in enumerate(create_thread_args())
            ]
            status = run_monitored_kernels(monitor, kernel, argument_tuples)[0]
        return status

    def _build_kernel_arguments(self, thread_id: int, args: tuple, control: Any) -> tuple:
        """Return (table, cover, *`args`, control), with new scratch if `thread_id` is not 0."""
        if thread_id == 0:
            return self.table, self.cover, *args, control
        worker_control = create_control()
        worker_control["uses_mean_row_cost"] = control["uses_mean_row_cost"]
        table_view = create_thread_view(self.table, thread_id)
        return table_view, copy_with_new_scratch(self.cover), *args, worker_control

    def _run_pruning_operation(
        self, operation: int, monitor: Monitor, entry_indices: Any = (), control: Any = None
    ) -> int:
        """Apply `operation` to `entry_indices` on one thread, and return the kernel's status."""
        if self.cover is None:
            return STATUS_DONE
        args = operation, np.array(entry_indices, np.int64)
        return self.run_kernel(
            monitor,
            create_control() if control is None else control,
            run_pruning_operation,
            lambda: [args],
        )

    def roll_back_to_step(self, n_steps: int) -> None:
        """Restore the table to its state after `n_steps` acceptances."""
        n_entries = self.table.totals["n_items"] + n_steps
        self._run_pruning_operation(OP_ROLLBACK, Monitor(), [n_entries])

    def remove_patterns(self, entry_indices: np.ndarray, control: Any) -> None:
        """Remove the patterns `entry_indices` regardless of gain; `control` counts the cost."""
        self._run_pruning_operation(OP_REMOVE, Monitor(), entry_indices, control)

    def create_checkpoint(self) -> CodeTableCheckpoint:
        """Return a checkpoint to pass to `commit_since_checkpoint` or `restore_checkpoint`."""
        entries = self.table.entries[: self.table.totals["n_entries"]]
        return CodeTableCheckpoint(
            float(self.table.totals["bits"]), entries["pruning_time"] == NOT_PRUNED
        )

    def commit_since_checkpoint(self, checkpoint: CodeTableCheckpoint) -> None:
        """Make all additions and removals since `checkpoint` take effect at one history step."""
        start, end = len(checkpoint.is_active), self.table.totals["n_entries"]
        self._set_pruning_times(checkpoint, end)
        new_entries = self.table.entries[start:end]
        new_entries["is_transient"] = new_entries["pruning_time"] != NOT_PRUNED
        last_step = start + max(np.flatnonzero(~new_entries["is_transient"]), default=-1)
        self.table.entries["total_bits"][start - 1 : last_step] = checkpoint.total_bits
        self.table.entries["total_bits"][last_step:end] = self.table.totals["bits"]

    def restore_checkpoint(self, checkpoint: CodeTableCheckpoint) -> None:
        """Undo all additions and removals since `checkpoint`."""
        n_entries = len(checkpoint.is_active)
        self._set_pruning_times(checkpoint, n_entries + 1)
        self._run_pruning_operation(OP_ROLLBACK, Monitor(), [n_entries])
        self.table.totals["bits"] = checkpoint.total_bits
        self.table.entries[n_entries - 1]["total_bits"] = checkpoint.total_bits
        self._unmark_discarded_entries()

    def _unmark_discarded_entries(self) -> None:
        """Remove the entries that a rollback discarded from the dirty list, and clear their flags.

        A new pattern in such a slot would otherwise count as listed already, so Slim would neither
        scan it nor rebuild its usage tidset.
        """
        table, n_entries = self.table, self.table.totals["n_entries"]
        dirty_entries = table.dirty_entries[: table.totals["n_dirty"]]
        remaining = dirty_entries[dirty_entries < n_entries]
        table.dirty_entries[: len(remaining)] = remaining
        table.totals["n_dirty"] = len(remaining)
        table.entries["is_dirty"][n_entries:] = False

    def _set_pruning_times(self, checkpoint: CodeTableCheckpoint, n_entries: int) -> None:
        """Set `pruning_time` to `n_entries` for the patterns of `checkpoint` pruned since then."""
        pruning_times = self.table.entries["pruning_time"][: len(checkpoint.is_active)]
        pruning_times[checkpoint.is_active & (pruning_times != NOT_PRUNED)] = n_entries

    def prune_low_gain_patterns(self, monitor: Monitor) -> None:
        """Retest the patterns with a gain below `RETEST_THRESHOLD_BITS` until none is removed.

        Raises `OperationCancelled` if `monitor` requests a stop.
        """
        stop_monitor = Monitor(should_stop=monitor.should_stop)
        entry_indices = get_active_entries(self.table)
        status = self._run_pruning_operation(OP_PRUNE_LOW_GAIN, stop_monitor, entry_indices)
        if status != STATUS_DONE:
            raise OperationCancelled

    def prune_all_patterns(self, monitor: Monitor) -> None:
        """Remove patterns until every remaining one has a positive gain.

        A pattern can lose its gain without losing usage, when later patterns can replace it.
        Raises `OperationCancelled` if `monitor` requests a stop.
        """
        while np.any(self._compute_gains(monitor) <= TOLERANCE_BITS):
            self.prune_low_gain_patterns(monitor)

    def _compute_gains(self, monitor: Monitor) -> np.ndarray:
        """Update and return the gains of the active patterns, which are divided among threads."""
        if not self.has_patterns:
            return np.zeros(0)
        entry_indices = get_active_entries(self.table)
        n_threads = min(
            count_available_threads(),
            1 + len(self.cover.transactions.indices) // _MIN_NNZ_PER_THREAD,
        )
        thread_args = [
            (OP_MEASURE_GAIN, entry_indices[thread_id::n_threads].copy())
            for thread_id in range(n_threads)
        ]
        self.run_kernel(
            Monitor(should_stop=monitor.should_stop),
            create_control(),
            run_pruning_operation,
            lambda: thread_args,
        )
        toggle_counts = self.table.entries["gain_toggle_count"][entry_indices]
        if np.any(toggle_counts != self.table.totals["n_toggles"]):
            raise OperationCancelled
        return self.table.entries["gain"][entry_indices]

    def build_history(self) -> CodeTableHistory:
        """Return the history of the table, with one step per pattern that is not transient."""
        start, end = self.table.totals["n_items"], self.table.totals["n_entries"]
        entries = self.table.entries[start:end]
        is_step = ~entries["is_transient"]
        steps = entries[is_step]
        step_counts = np.cumsum(is_step)
        items = self.table.items[start:][: entries["length"].sum()]
        # Changes at a transient entry are attributed to the preceding step.
        last_entry_of_step = np.searchsorted(step_counts, np.arange(len(steps)) + 1, "right") - 1
        is_pruned = steps["pruning_time"] != NOT_PRUNED
        pruning_times = np.where(is_pruned, steps["pruning_time"], end)
        return CodeTableHistory(
            np.concatenate([[0], np.cumsum(steps["length"], dtype=np.int64)]),
            items[np.repeat(is_step, entries["length"])],
            steps["support"].copy(),
            entries["total_bits"][last_entry_of_step],
            np.where(is_pruned, step_counts[pruning_times - start - 1], NOT_PRUNED),
        )

    def finalize_table(self) -> FinalCodeTable:
        """Remove the unused patterns, and return the result. No search may follow."""
        self._run_pruning_operation(OP_REMOVE_UNUSED, Monitor(), get_active_entries(self.table))
        self._compute_gains(Monitor())
        table = self.table
        set_usages(table, table.entries["usage"][: table.totals["n_entries"]])
        patterns = get_patterns_in_cover_order(table)
        entry_indices = np.array([index for _, index in patterns], np.int64)
        return FinalCodeTable(
            [itemset for itemset, _ in patterns],
            table.entries["support"][entry_indices],
            table.entries["usage"][entry_indices],
            table.entries["gain"][entry_indices],
            table.entries["usage"][: table.totals["n_items"]].copy(),
            float(table.totals["bits"]),
            self.baseline_bits,
        )


def replay_history(transactions: Transactions, history: CodeTableHistory) -> FinalCodeTable:
    """Return the code table of `transactions` after the last step of `history`."""
    return CodeTableState.from_patterns(
        transactions, [itemset for itemset, _ in history.get_final_patterns()]
    ).finalize_table()
