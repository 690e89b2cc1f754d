"""The code table, and the total description length that it gives, in bits.

Entries 0 to n_items - 1 are the singletons. Patterns follow in order of acceptance, and keep their
index when they are pruned, so the entries are also the history of the search. The slots after the
last entry store the candidates under evaluation, one per thread.

To *toggle* a pattern is to add it if it is absent, and to remove it otherwise. The evaluation of a
toggle calls `add_usage_delta` and `compute_bits_delta`, and ends with `discard_usage_deltas` or
`commit_usage_deltas`.
"""

from collections.abc import Sequence
from math import log1p, log2
from typing import Any, NamedTuple

import numpy as np

from ..array_utils import allocate_padded_record, grow_array
from ..jit.decorators import create_record_dtype, force_inline, int64, ir_inline, jitable, kernel
from ..matching import Itemset, pack_itemsets, unpack_itemsets
from ..thread_pool import MAX_THREAD_COUNT
from .transaction_index import FREQUENT_ITEM_COUNT, compute_frequent_item_mask

TOLERANCE_BITS = 1e-6
"""A smaller change of the total is treated as rounding error."""
LOG2_E = 1.4426950408889634
NOT_PRUNED = 2**31 - 1
_INITIAL_PATTERN_CAPACITY, _INITIAL_ITEM_CAPACITY = 256, 4096
"""Trades memory against the number of reallocations, each of which restarts the kernel."""
_MAX_SERIES_ARGUMENT = 1e-3
"""Below this, five terms of the Taylor series are as accurate as `log1p`, and much faster."""

ENTRY_DTYPE = create_record_dtype(
    cover_priority=np.int64,  # higher is earlier in cover order; ties are lexicographic
    prefix_key=np.int64,  # the first two items, which resolve most ties
    start=np.int64,  # index of the first item in `CodeTable.items`
    length=np.int32,
    pruning_time=np.int32,  # `n_entries` when it was pruned; NOT_PRUNED while it is active
    usage=np.int64,
    standard_bits=np.float64,  # sum of the standard code lengths of its items
    is_queued=np.bool_,  # is in `pruning_queue`
    is_dirty=np.bool_,  # is in `dirty_entries`
    is_transient=np.bool_,  # added and pruned within one perturbation, so not a history step
    frequent_item_mask=np.int64,
    support=np.int64,
    lost_usage=np.int64,  # since `gain` was computed
    cumulative_change=np.int64,  # sum of the absolute values of all its usage deltas
    total_bits=np.float64,  # the total after its acceptance
    gain=np.float64,  # increase of the total if it is removed, as last computed
    gain_toggle_count=np.int64,  # `n_toggles` when `gain` was computed
)
TOTALS_DTYPE = create_record_dtype(
    n_items=np.int64,
    n_entries=np.int64,
    n_patterns=np.int64,  # active patterns
    n_used_entries=np.int64,  # entries with nonzero usage
    n_occurrences=np.int64,  # pairs of an active pattern and a distinct row that contains it
    usage=np.int64,
    log_usage=np.float64,
    bits=np.float64,
    acceptance_threshold=np.float64,  # bits that a pattern may add; 0 except in a perturbation
    n_toggles=np.int64,  # cumulative count of additions and removals
    n_queued=np.int64,
    n_dirty=np.int64,
)
_USAGE_DELTA_DTYPE = create_record_dtype(usage=np.int32, is_listed=np.bool_)
_EVALUATION_STATE_DTYPE = create_record_dtype(
    thread_id=np.int64,  # 0 for the coordinator, the only thread that may modify the table
    generation=np.int64,
    n_deltas=np.int64,
)


class CodeTable(NamedTuple):
    """The arrays of a code table. The fields from `evaluation_state` on are thread-local."""

    entries: np.ndarray
    """`ENTRY_DTYPE` records."""
    items: np.ndarray
    """The sorted items of all entries, concatenated."""
    totals: Any
    usage_log_terms: np.ndarray
    """(usage + 1) * log2(usage), indexed by usage."""
    pruning_queue: np.ndarray
    """The indices of the `totals.n_queued` patterns to be tested for pruning."""
    dirty_entries: np.ndarray
    """The indices of the `totals.n_dirty` entries whose rows may differ from Slim's last scan."""
    evaluation_state: Any
    generation_marks: np.ndarray
    """A mark per item for the current row. Marks below `evaluation_state.generation` are stale."""
    usage_deltas: np.ndarray
    """The pending usage delta of each entry."""
    delta_entries: np.ndarray
    """The indices of the `evaluation_state.n_deltas` entries that have a pending delta."""


def create_standard_table(supports: np.ndarray, n_rows: int) -> CodeTable:
    """Return the singleton-only code table for `n_rows` rows with the item `supports`."""
    n_items = len(supports)
    items = np.arange(n_items, dtype=np.int32)
    entries = np.zeros(n_items, ENTRY_DTYPE)
    frequent_items = items[:FREQUENT_ITEM_COUNT].astype(np.int64)
    entries["frequent_item_mask"][:FREQUENT_ITEM_COUNT] = 1 << frequent_items
    entries["start"] = items
    entries["length"] = 1
    entries["support"] = supports
    entries["standard_bits"] = np.log2(supports.sum() / np.maximum(supports, 1))
    entries["pruning_time"] = NOT_PRUNED
    totals = np.zeros(1, TOTALS_DTYPE)[0]
    totals["n_items"] = totals["n_entries"] = n_items
    usages = np.arange(2 * n_rows + 2)
    table = CodeTable(
        entries,
        items,
        totals,
        usage_log_terms=(usages + 1) * np.log2(np.maximum(usages, 1)),
        pruning_queue=np.zeros(0, np.int32),
        dirty_entries=np.zeros(0, np.int32),
        **_allocate_thread_fields(thread_id=0, n_items=n_items, n_entries=0),
    )
    set_usages(table, supports)
    return ensure_table_capacity(table, _INITIAL_PATTERN_CAPACITY, _INITIAL_ITEM_CAPACITY)


def _allocate_thread_fields(thread_id: int, n_items: int, n_entries: int) -> dict[str, Any]:
    """Return the thread-local fields of a `CodeTable` for the thread `thread_id`, by name."""
    evaluation_state = allocate_padded_record(_EVALUATION_STATE_DTYPE)
    evaluation_state["thread_id"] = thread_id
    return {
        "evaluation_state": evaluation_state,
        "generation_marks": np.zeros(n_items, np.int64),
        "usage_deltas": np.zeros(n_entries, _USAGE_DELTA_DTYPE),
        "delta_entries": np.zeros(n_entries, np.int32),
    }


def set_usages(table: CodeTable, usages: np.ndarray) -> None:
    """Assign `usages` to all entries of `table`, and recompute its totals."""
    table.entries["usage"][: len(usages)] = usages
    used_entries = table.entries[: len(usages)][usages > 0]
    table.totals["usage"] = usages.sum()
    table.totals["n_used_entries"] = len(used_entries)
    table.totals["log_usage"] = log2(usages.sum())
    code_lengths = np.log2(usages.sum() / used_entries["usage"])
    table.totals["bits"] = np.sum(
        (used_entries["usage"] + 1) * code_lengths + used_entries["standard_bits"]
    )


def ensure_table_capacity(table: CodeTable, n_entries: int = 1, n_items: int = 0) -> CodeTable:
    """Return `table` with capacity for `n_entries` more entries that have `n_items` items in all.

    It also reserves a candidate of any length for each thread.
    """
    last_entry = table.entries[table.totals["n_entries"] - 1]
    entry_capacity = table.totals["n_entries"] + n_entries + MAX_THREAD_COUNT
    n_candidate_items = MAX_THREAD_COUNT * len(table.generation_marks)
    item_capacity = last_entry["start"] + last_entry["length"] + n_items + n_candidate_items
    return table._replace(
        entries=grow_array(table.entries, entry_capacity),
        items=grow_array(table.items, item_capacity),
        usage_deltas=grow_array(table.usage_deltas, entry_capacity),
        delta_entries=grow_array(table.delta_entries, entry_capacity),
        pruning_queue=grow_array(table.pruning_queue, entry_capacity),
        dirty_entries=grow_array(table.dirty_entries, entry_capacity),
    )


def append_patterns(table: CodeTable, patterns: Sequence[Itemset]) -> CodeTable:
    """Return `table` with `patterns` appended, in that cover order. Their usages are not set."""
    indptr, indices = pack_itemsets(patterns)
    table = ensure_table_capacity(table, len(patterns), len(indices))
    _append_packed_patterns(table, indptr, indices)
    return table


@kernel
def _append_packed_patterns(table: CodeTable, indptr: np.ndarray, indices: np.ndarray) -> None:
    for index in range(len(indptr) - 1):
        candidate = stage_candidate(table, indices[indptr[index] : indptr[index + 1]], index)
        table.entries[candidate].cover_priority = len(indptr) - index
        toggle_entry(table, candidate)


def get_active_entries(table: CodeTable) -> np.ndarray:
    """Return the entry indices of the patterns of `table` that are not pruned."""
    start, end = table.totals["n_items"], table.totals["n_entries"]
    return start + np.flatnonzero(table.entries["pruning_time"][start:end] == NOT_PRUNED)


def create_thread_view(table: CodeTable, thread_id: int) -> CodeTable:
    """Return a view of `table` with new thread-local fields for the worker `thread_id`."""
    return table._replace(
        **_allocate_thread_fields(thread_id, len(table.generation_marks), len(table.entries))
    )


def _list_pattern_items(table: CodeTable) -> tuple[np.ndarray, np.ndarray]:
    """Return parallel arrays (entry indices, items) over all items of all active patterns."""
    start, end = table.totals["n_items"], table.totals["n_entries"]
    entry_indices = np.repeat(np.arange(start, end), table.entries["length"][start:end])
    is_active = table.entries["pruning_time"][entry_indices] == NOT_PRUNED
    return entry_indices[is_active], table.items[start : start + len(entry_indices)][is_active]


def find_shared_items(table: CodeTable) -> list[int]:
    """Return the items that occur in two or more active patterns of `table`."""
    return np.flatnonzero(np.bincount(_list_pattern_items(table)[1]) > 1).tolist()


def find_patterns_with_item(table: CodeTable, item: int) -> np.ndarray:
    """Return the entry indices of the active patterns that contain `item`."""
    entry_indices, items = _list_pattern_items(table)
    return entry_indices[items == item]


def get_patterns_in_cover_order(table: CodeTable) -> list[tuple[Itemset, int]]:
    """Return (itemset, entry index) for each active pattern of `table`, in cover order."""
    entry_indices = get_active_entries(table)
    sort_keys = (-table.entries["cover_priority"][entry_indices]).tolist()
    itemsets = unpack_itemsets(
        table.items, table.entries["start"][entry_indices], table.entries["length"][entry_indices]
    )
    patterns = sorted(zip(sort_keys, itemsets, entry_indices.tolist(), strict=True))
    return [(itemset, index) for _, itemset, index in patterns]


@ir_inline
def get_entry_items(table: CodeTable, index: int) -> np.ndarray:
    """Return a view of the sorted items of the entry `index`."""
    entry = table.entries[index]
    return table.items[entry.start : entry.start + entry.length]


@force_inline
def has_table_capacity(table: CodeTable) -> bool:
    """Return whether every thread can stage a candidate of any length in `table`."""
    last_entry = table.entries[table.totals.n_entries - 1]
    items_end = last_entry.start + last_entry.length + MAX_THREAD_COUNT * table.totals.n_items
    has_item_capacity = items_end <= len(table.items)
    entry_capacity = min(len(table.entries), len(table.delta_entries))
    return has_item_capacity and table.totals.n_entries + MAX_THREAD_COUNT < entry_capacity


@jitable
def stage_candidate(table: CodeTable, items: np.ndarray, support: int) -> int:
    """Write the candidate `items` with `support` to this thread's slot, and return its index."""
    index = table.totals.n_entries + table.evaluation_state.thread_id
    entry, last_entry = table.entries[index], table.entries[table.totals.n_entries - 1]
    thread_offset = table.evaluation_state.thread_id * table.totals.n_items
    start = last_entry.start + last_entry.length + thread_offset
    standard_bits = 0.0
    for position, item in enumerate(items):
        table.items[start + position] = item
        standard_bits += table.entries[item].standard_bits
    entry.start, entry.length = start, len(items)
    entry.pruning_time = 0
    entry.is_transient = False
    entry.lost_usage, entry.gain, entry.gain_toggle_count = 0, 0.0, -1
    entry.frequent_item_mask = compute_frequent_item_mask(items)
    entry.standard_bits = standard_bits
    entry.support = support
    entry.prefix_key = (int64(items[0]) << 32) + items[1]
    entry.cover_priority = (len(items) << 32) + support
    return index


@force_inline
def toggle_entry(table: CodeTable, index: int) -> None:
    """Activate the entry `index` if it is staged or pruned, and prune it if it is active."""
    entry, totals = table.entries[index], table.totals
    is_addition = entry.pruning_time != NOT_PRUNED
    totals.n_entries = max(totals.n_entries, index + 1)
    totals.n_patterns += 1 if is_addition else -1
    totals.n_toggles += 1
    entry.pruning_time = NOT_PRUNED if is_addition else totals.n_entries


@force_inline
def compare_itemsets(first: np.ndarray, second: np.ndarray) -> int:
    """Compare `first` lexicographically with the prefix of `second` that has the same length.

    Returns a negative number, zero or a positive number if `first` is less, equal or greater.
    """
    for position in range(len(first)):
        if first[position] != second[position]:
            return first[position] - second[position]
    return 0


@force_inline
def is_earlier_in_cover_order(table: CodeTable, first: int, second: int) -> bool:
    """Return whether the entry `first` precedes the entry `second` in cover order.

    The standard cover order is by decreasing length, decreasing support, then lexicographic.
    """
    first_entry, second_entry = table.entries[first], table.entries[second]
    if first_entry.cover_priority != second_entry.cover_priority:
        return first_entry.cover_priority > second_entry.cover_priority
    if first_entry.prefix_key != second_entry.prefix_key:
        return first_entry.prefix_key < second_entry.prefix_key
    comparison = (
        0
        if first == second
        else compare_itemsets(get_entry_items(table, first), table.items[second_entry.start :])
    )
    return comparison < 0 or (comparison == 0 and first < second)


@force_inline
def add_usage_delta(table: CodeTable, index: int, amount: int) -> None:
    """Add `amount` to the pending usage delta of the entry `index`."""
    delta = table.usage_deltas[np.uint32(index)]
    table.delta_entries[np.uint64(table.evaluation_state.n_deltas)] = index
    table.evaluation_state.n_deltas += not delta.is_listed
    delta.usage, delta.is_listed = delta.usage + amount, True


@force_inline
def compute_entry_bits(table: CodeTable, usage: int, standard_bits: float) -> float:
    """Return the term of the total for an entry with `usage` and `standard_bits`.

    It excludes (usage + 1) * log2(total usage), which `compute_normalizer_delta` accounts for.
    """
    return (usage > 0) * standard_bits - table.usage_log_terms[np.uint64(usage)]


@force_inline
def compute_normalizer_delta(totals: Any, usage_delta: int, used_count_delta: int) -> float:
    """Return the change in (total usage + used entries) * log2(total usage), without cancellation.

    `usage_delta` is the change in total usage, and `used_count_delta` that in used entries.
    """
    n_codes = totals.usage + usage_delta + totals.n_used_entries + used_count_delta
    x = usage_delta / totals.usage
    if abs(x) < _MAX_SERIES_ARGUMENT:
        log_ratio = x * (1 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x / 5))))
    else:
        log_ratio = log1p(x)
    return n_codes * log_ratio * LOG2_E + (usage_delta + used_count_delta) * totals.log_usage


@jitable
def compute_bits_delta(table: CodeTable) -> float:
    """Return the change in total bits that the pending usage deltas of `table` would cause.

    It first adds the singleton deltas that the pattern deltas imply.
    """
    entries, deltas, delta_entries = table.entries, table.usage_deltas, table.delta_entries
    n_deltas = table.evaluation_state.n_deltas
    for position in range(table.evaluation_state.n_deltas):
        index = np.uint32(delta_entries[position])
        entry, delta = entries[index], deltas[index].usage
        offset, item = entry.start, -1
        last_item = table.items[np.uint64(offset + entry.length - 1)] if delta else -1
        while item != last_item:  # LLVM would unroll a counted loop, too slow for short patterns
            item, offset = table.items[np.uint64(offset)], offset + 1
            item_delta = deltas[np.uint32(item)]
            delta_entries[np.uint64(n_deltas)] = item
            n_deltas += not item_delta.is_listed
            item_delta.usage, item_delta.is_listed = item_delta.usage - delta, True
    table.evaluation_state.n_deltas = n_deltas
    bits, usage_delta, used_count_delta = 0.0, 0, 0
    for position in range(n_deltas):
        index = np.uint32(delta_entries[position])
        entry, delta = entries[index], deltas[index].usage
        new_usage = entry.usage + delta
        new_bits = compute_entry_bits(table, new_usage, entry.standard_bits)
        bits += new_bits - compute_entry_bits(table, entry.usage, entry.standard_bits)
        usage_delta += delta
        used_count_delta += int(new_usage > 0) - int(entry.usage > 0)
    return bits + compute_normalizer_delta(table.totals, usage_delta, used_count_delta)


@force_inline
def discard_usage_deltas(table: CodeTable) -> None:
    """Reset all pending usage deltas of `table` to zero."""
    for position in range(table.evaluation_state.n_deltas):
        delta = table.usage_deltas[np.uint32(table.delta_entries[position])]
        delta.usage, delta.is_listed = 0, False
    table.evaluation_state.n_deltas = 0


@force_inline
def queue_for_pruning(table: CodeTable, index: int) -> None:
    """Append the entry `index` to `table.pruning_queue`, unless it is queued already."""
    table.pruning_queue[table.totals.n_queued] = index
    table.totals.n_queued += not table.entries[index].is_queued
    table.entries[index].is_queued = True


@force_inline
def mark_entry_dirty(table: CodeTable, index: int) -> None:
    """Append the entry `index` to `table.dirty_entries`, unless it is listed already."""
    table.dirty_entries[table.totals.n_dirty] = index
    table.totals.n_dirty += not table.entries[index].is_dirty
    table.entries[index].is_dirty = True


@jitable
def commit_usage_deltas(table: CodeTable, bits_delta: float) -> None:
    """Apply the pending usage deltas and `bits_delta`, and queue the patterns that lost usage."""
    totals = table.totals
    totals.bits += bits_delta
    for index in table.delta_entries[: table.evaluation_state.n_deltas]:
        entry, delta = table.entries[index], table.usage_deltas[index].usage
        mark_entry_dirty(table, index)
        if delta == 0:
            continue
        totals.n_used_entries += int(entry.usage == 0) - int(entry.usage + delta == 0)
        totals.usage += delta
        entry.usage += delta
        entry.cumulative_change += abs(delta)
        if delta < 0 and entry.length > 1 and entry.pruning_time == NOT_PRUNED:
            entry.lost_usage -= delta
            queue_for_pruning(table, index)
    totals.log_usage = log2(totals.usage)
    discard_usage_deltas(table)
