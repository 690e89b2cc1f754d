"""Slim's candidates (Smets and Vreeken 2012): unions of two entries used in the same rows.

The *co-usage* of two entries is the number of rows that use both. On retail data the co-usages of
all pairs would not fit in memory. Instead, an entry whose usage has changed is *scanned*: its
co-usages are recounted, and its pairs with the highest estimated gains are pushed onto a heap. A
stale pair is recounted when it is popped.
"""

from typing import Any, NamedTuple

import numpy as np

from ..array_utils import HEAP_ROOT_INDEX, HEAP_SCRATCH_INDEX, grow_array, pop_heap, push_heap
from ..jit.decorators import create_record_dtype, force_inline, int64, jitable, kernel
from .candidate_search import merge_itemsets
from .code_table import (
    TOLERANCE_BITS,
    CodeTable,
    compute_entry_bits,
    compute_normalizer_delta,
    get_entry_items,
    has_table_capacity,
    mark_entry_dirty,
    stage_candidate,
)
from .cooccurrence import (
    CooccurrenceCounter,
    count_co_usages,
    count_pair_co_usage,
    update_usage_tidsets,
)
from .cover.interface import (
    estimate_row_search_operations,
    find_supporting_rows,
    flush_updates,
    try_add_candidate,
)
from .cover.usage_changes import Cover
from .kernel_control import (
    STATUS_BUFFER_FULL,
    STATUS_DONE,
    STATUS_HALTED,
    add_operations,
    should_halt,
)
from .pruning import prune_queued_patterns
from .transaction_index import TransactionIndex

STATUS_MAX_PATTERNS = STATUS_BUFFER_FULL + 1
"""The status of `merge_pairs` when the table has `max_patterns` patterns."""
_MIN_PAIRS_PER_SCAN, _MAX_PAIRS_PER_SCAN = 12, 2**12
"""Limits on the pairs that one scan may keep. Trades heap size against the number of rescans."""
_OPERATIONS_PER_EXTRA_PAIR = 20_000
"""A scan keeps one more pair per this many operations, so expensive scans are repeated less."""
_STALE_FRACTION = 0.125
"""Until the heap is empty, an entry is rescanned or retested for pruning only after this fraction
of its usage has changed. Otherwise each small step would revisit most of the data."""
_ESTIMATE_MARGIN_BITS = 10
"""An estimate omits the gains of other entries, so a perturbation also tries pairs this far below
its threshold."""
_INITIAL_REJECTED_CAPACITY, _REJECTED_GROWTH_FACTOR = 2**14, 4
"""Powers of 2, since a slot of the hash set is selected by a bitmask."""
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_MAX_ESTIMATED_PROGRESS = 0.9
"""Leaves the remainder of the progress range to the stages after merging."""

_ESTIMATE_GAIN_COST, _PUSH_PAIR_COST, _POP_PAIR_COST, _MERGE_ITEM_COST = 20, 80, 150, 2

_PAIR_DTYPE = create_record_dtype(
    priority=np.float64,  # the estimated gain
    scanned_entry=np.int32,
    other_entry=np.int32,
    scan_id=np.int64,  # `n_scans` of `scanned_entry` when the pair was pushed
    cumulative_change=np.int64,  # summed over both entries, when the co-usage was counted
)
_SCAN_STATE_DTYPE = create_record_dtype(
    cumulative_change=np.int64,  # of the entry, at its last scan
    n_scans=np.int64,
    is_truncated=np.bool_,  # the last scan may have found more pairs than it pushed
    is_scheduled=np.bool_,  # scan regardless of `_STALE_FRACTION`
)
_STATE_DTYPE = create_record_dtype(
    max_patterns=np.int64,
    n_pairs=np.int64,
    n_rejected=np.int64,
    max_estimated_gain=np.float64,
)


class PairCandidates(NamedTuple):
    """Slim's priority queue of entry pairs, with the state that determines when to rescan."""

    state: Any
    heap: np.ndarray
    """A max-heap of `state.n_pairs` pairs by estimated gain."""
    top_pairs: np.ndarray
    """Scratch: the best pairs of one scan, as a heap by negated gain."""
    rejected_fingerprints: np.ndarray
    """A hash set of rejected pairs, with linear probing. 0 marks an empty slot."""
    scan_states: np.ndarray
    """One record per entry."""
    union_buffer: np.ndarray
    cooccurrence: CooccurrenceCounter

    @classmethod
    def from_transaction_index(
        cls, transactions: TransactionIndex, max_patterns: int
    ) -> "PairCandidates":
        """Return an empty queue for `transactions`. Call `ensure_capacity` before using it."""
        n_items = len(transactions.tidlist_indptr) - 1
        state = np.zeros(1, _STATE_DTYPE)[0]
        state["max_patterns"] = max_patterns
        scan_states = np.zeros(n_items, _SCAN_STATE_DTYPE)
        scan_states["is_truncated"] = True
        return cls(
            state,
            heap=np.zeros(0, _PAIR_DTYPE),
            top_pairs=np.zeros(_MAX_PAIRS_PER_SCAN + 2, _PAIR_DTYPE),
            rejected_fingerprints=np.zeros(_INITIAL_REJECTED_CAPACITY, np.int64),
            scan_states=scan_states,
            union_buffer=np.zeros(n_items, np.int32),
            cooccurrence=CooccurrenceCounter.from_transaction_index(transactions),
        )

    def ensure_capacity(self, table: CodeTable) -> "PairCandidates":
        """Return the queue with capacity for all entries of `table` and for one more scan."""
        rejected = self.rejected_fingerprints
        if 2 * self.state["n_rejected"] >= len(rejected):
            # No rehashing: a lost fingerprint costs only a second evaluation.
            rejected = np.zeros(_REJECTED_GROWTH_FACTOR * len(rejected), np.int64)
            self.state["n_rejected"] = 0
        return self._replace(
            heap=grow_array(self.heap, self.state["n_pairs"] + _MAX_PAIRS_PER_SCAN + 2),
            rejected_fingerprints=rejected,
            scan_states=grow_array(self.scan_states, len(table.entries)),
            cooccurrence=self.cooccurrence.ensure_capacity(table),
        )

    def schedule_rescans(self, table: CodeTable, includes_unchanged: bool) -> bool:
        """Schedule the entries whose last scan is stale or truncated, and return whether any is.

        With `includes_unchanged`, schedule every entry that has a usage of at least 2.
        """
        self.cooccurrence.state["n_synchronized"] = 0
        return _schedule_scans(table, self.scan_states, includes_unchanged)

    def discard_changes(self, table: CodeTable) -> None:
        """Empty the heap after a rollback of `table`, and ignore the usage changes it undid."""
        dirty_entries = table.dirty_entries[: table.totals["n_dirty"]]
        changes = table.entries["cumulative_change"][dirty_entries]
        self.scan_states["cumulative_change"][dirty_entries] = changes
        self.state["n_pairs"] = 0
        self.cooccurrence.state["n_synchronized"] = 0


@kernel
def _schedule_scans(table: CodeTable, scan_states: np.ndarray, includes_unchanged: bool) -> bool:
    """Set `is_scheduled` in `scan_states` and rebuild the dirty list. Return whether any is set."""
    table.totals.n_dirty = 0
    is_any_scheduled = False
    for index in range(table.totals.n_entries):
        entry, scan_state = table.entries[index], scan_states[index]
        scan_state.is_scheduled = entry.usage > 1 and (
            includes_unchanged
            or scan_state.is_truncated
            or scan_state.cumulative_change != entry.cumulative_change
        )
        is_any_scheduled |= scan_state.is_scheduled
        if entry.is_dirty or scan_state.is_scheduled:
            entry.is_dirty = False
            mark_entry_dirty(table, index)
    return is_any_scheduled


@kernel
def merge_pairs(table: CodeTable, cover: Cover, pairs: PairCandidates, control: Any) -> int:
    """Scan the dirty entries and evaluate the best pair until `pairs` is empty; return a status."""
    state, totals = pairs.state, table.totals
    while not should_halt(control):
        if totals.n_patterns >= state.max_patterns:
            return STATUS_MAX_PATTERNS
        has_pair_capacity = state.n_pairs + _MAX_PAIRS_PER_SCAN + 2 <= len(pairs.heap)
        has_pair_capacity &= 2 * state.n_rejected < len(pairs.rejected_fingerprints)
        if not (has_pair_capacity and has_table_capacity(table) and flush_updates(cover, table)):
            return STATUS_BUFFER_FULL
        update_usage_tidsets(table, cover, pairs.cooccurrence, control)
        if totals.n_dirty:
            totals.n_dirty = pairs.cooccurrence.state.n_synchronized = totals.n_dirty - 1
            _scan_entry(table, cover, pairs, int64(table.dirty_entries[totals.n_dirty]), control)
        elif state.n_pairs == 0:
            return STATUS_DONE
        elif _try_best_pair(table, cover, pairs, control):
            prune_queued_patterns(table, cover, np.float64(_STALE_FRACTION), control)
    return STATUS_HALTED


@jitable
def _estimate_gain(
    table: CodeTable, entry: Any, other_usage: int, other_standard_bits: float, co_usage: int
) -> float:
    """Return the gain if `entry` and another entry each lose `co_usage` uses to their union."""
    if co_usage < 2:  # one row can save bits on rare items, but is not a pattern
        return -np.inf
    bits = compute_entry_bits(table, co_usage, entry.standard_bits + other_standard_bits)
    new_bits = compute_entry_bits(table, entry.usage - co_usage, entry.standard_bits)
    bits += new_bits - compute_entry_bits(table, entry.usage, entry.standard_bits)
    new_bits = compute_entry_bits(table, other_usage - co_usage, other_standard_bits)
    bits += new_bits - compute_entry_bits(table, other_usage, other_standard_bits)
    used_count_delta = 1 - int(entry.usage == co_usage) - int(other_usage == co_usage)
    return -bits - compute_normalizer_delta(table.totals, -co_usage, used_count_delta)


@force_inline
def _get_min_estimated_gain(table: CodeTable) -> float:
    """Return the estimated gain that a pair must exceed in order to be evaluated."""
    threshold = table.totals.acceptance_threshold
    return -threshold - _ESTIMATE_MARGIN_BITS if threshold else TOLERANCE_BITS


@jitable
def _find_rejection_slot(pairs: PairCandidates, first: int, second: int) -> tuple[int, int]:
    """Return the hash set slot and the fingerprint of the entries `first` and `second`.

    The fingerprint changes when either entry is rescanned after a usage change.
    """
    first, second = min(first, second), max(first, second)
    first_change = pairs.scan_states[first].cumulative_change
    second_change = pairs.scan_states[second].cumulative_change
    fingerprint = 0
    for value in (first, second, first_change, second_change):
        fingerprint = (fingerprint ^ (fingerprint >> 29) ^ value) * _HASH_MULTIPLIER + 1
    fingerprint |= 1
    rejected = pairs.rejected_fingerprints
    slot = (fingerprint >> 24) & (len(rejected) - 1)
    while rejected[slot] != 0 and rejected[slot] != fingerprint:
        slot = (slot + 1) & (len(rejected) - 1)
    return slot, fingerprint


@jitable
def _scan_entry(
    table: CodeTable, cover: Cover, pairs: PairCandidates, index: int, control: Any
) -> None:
    """Count the co-usages of the entry `index`, and push its best pairs onto `pairs.heap`."""
    entry, scan_state, state = table.entries[index], pairs.scan_states[index], pairs.state
    entry.is_dirty = False
    if (
        scan_state.is_scheduled
        and state.n_pairs
        and control.operation_count > control.operation_budget // 2
    ):
        # The scheduled scans could exhaust the budget, so evaluate the existing pairs instead.
        scan_state.is_scheduled = False
        return
    usage_change = entry.cumulative_change - scan_state.cumulative_change
    if not scan_state.is_scheduled and usage_change < _STALE_FRACTION * entry.usage:
        return
    is_partial = not scan_state.is_scheduled
    scan_state.cumulative_change = entry.cumulative_change
    scan_state.is_scheduled = False
    scan_state.is_truncated = is_partial and len(pairs.cooccurrence.usage_tidsets) > 0
    scan_state.n_scans += 1
    if entry.usage < 2:
        return
    initial_count = control.operation_count
    n_cooccurring = count_co_usages(table, cover, pairs.cooccurrence, index, is_partial, control)
    n_extra_pairs = (control.operation_count - initial_count) // _OPERATIONS_PER_EXTRA_PAIR
    max_pairs = min(_MIN_PAIRS_PER_SCAN + n_extra_pairs, _MAX_PAIRS_PER_SCAN)
    top_pairs, n_top_pairs = pairs.top_pairs, int64(0)
    min_gain, min_co_usage, gain_bound = _get_min_estimated_gain(table), 1, -np.inf
    for other_index in pairs.cooccurrence.cooccurring_entries[:n_cooccurring]:
        co_usage = int64(pairs.cooccurrence.co_usages[other_index])
        pairs.cooccurrence.co_usages[other_index] = 0
        while gain_bound <= min_gain and min_co_usage < co_usage:
            # For a fixed co-usage, the gain is highest if the other entry has no other uses.
            min_co_usage += 1
            gain_bound = _estimate_gain(table, entry, min_co_usage, 0.0, min_co_usage)
        if co_usage < min_co_usage or gain_bound <= min_gain or other_index == index:
            continue
        other = table.entries[other_index]
        gain = _estimate_gain(table, entry, other.usage, other.standard_bits, co_usage)
        add_operations(control, _ESTIMATE_GAIN_COST)
        if gain <= min_gain:
            continue
        slot = _find_rejection_slot(pairs, index, int64(other_index))[0]
        if pairs.rejected_fingerprints[slot]:
            continue
        if n_top_pairs == max_pairs:
            n_top_pairs = pop_heap(top_pairs, n_top_pairs)
        top_pairs[HEAP_SCRATCH_INDEX].priority = -gain
        top_pairs[HEAP_SCRATCH_INDEX].other_entry = other_index
        n_top_pairs = push_heap(top_pairs, n_top_pairs)
        add_operations(control, _PUSH_PAIR_COST)
        if n_top_pairs == max_pairs:
            scan_state.is_truncated = True
            min_gain = -top_pairs[HEAP_ROOT_INDEX].priority
    add_operations(control, n_cooccurring)
    pair = pairs.heap[HEAP_SCRATCH_INDEX]
    for top_pair in top_pairs[1 : n_top_pairs + 1]:
        pair.priority = -top_pair.priority
        pair.scanned_entry, pair.other_entry = index, top_pair.other_entry
        pair.scan_id = scan_state.n_scans
        other_change = table.entries[top_pair.other_entry].cumulative_change
        pair.cumulative_change = entry.cumulative_change + other_change
        state.n_pairs = push_heap(pairs.heap, state.n_pairs)


@force_inline
def _try_best_pair(table: CodeTable, cover: Cover, pairs: PairCandidates, control: Any) -> bool:
    """Pop the pair with the highest estimated gain, and return whether its union was accepted."""
    state, pair = pairs.state, pairs.heap[HEAP_SCRATCH_INDEX]
    state.n_pairs = pop_heap(pairs.heap, state.n_pairs)
    add_operations(control, _POP_PAIR_COST)
    index, other_index = int64(pair.scanned_entry), int64(pair.other_entry)
    entry, other = table.entries[index], table.entries[other_index]
    if pair.scan_id != pairs.scan_states[index].n_scans or entry.usage == 0 or other.usage == 0:
        return False
    slot, fingerprint = _find_rejection_slot(pairs, index, other_index)
    if pairs.rejected_fingerprints[slot]:
        return False
    union = pairs.union_buffer[: entry.length + other.length]
    merge_itemsets(get_entry_items(table, index), get_entry_items(table, other_index), union)
    add_operations(control, _MERGE_ITEM_COST * len(union))

    if pair.cumulative_change != entry.cumulative_change + other.cumulative_change:
        co_usage = count_pair_co_usage(
            table, cover, pairs.cooccurrence, index, other_index, union, control
        )
        pair.priority = _estimate_gain(table, entry, other.usage, other.standard_bits, co_usage)
        pair.cumulative_change = entry.cumulative_change + other.cumulative_change
        if pair.priority <= _get_min_estimated_gain(table):
            return False
        if state.n_pairs and pair.priority < pairs.heap[HEAP_ROOT_INDEX].priority:
            state.n_pairs = push_heap(pairs.heap, state.n_pairs)
            return False

    # Estimated gains decrease roughly geometrically, from the first to about one bit.
    state.max_estimated_gain = max(state.max_estimated_gain, pair.priority, 2.0)
    fraction = 1 - np.log(max(pair.priority, 1.0)) / np.log(state.max_estimated_gain)
    control.progress = max(control.progress, _MAX_ESTIMATED_PROGRESS * fraction**3)

    support = 0
    for row in cover.row_buffer[: find_supporting_rows(cover, union)]:
        support += cover.transactions.weights[row]
    add_operations(control, estimate_row_search_operations(cover, union))
    stage_candidate(table, union, support)
    if try_add_candidate(table, cover, control):
        return True
    pairs.rejected_fingerprints[slot] = fingerprint
    state.n_rejected += 1
    return False
