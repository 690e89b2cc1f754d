"""Branch-and-bound search of one itemset interval for the first candidate that Krimp accepts.

A rejected candidate does not change the table, so candidates are skipped if they provably fail: if
no row has all their items uncovered, or if `gain_bound` shows that they have no gain. A row is
*eligible* if at least one candidate has all its items uncovered in it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..array_utils import allocate_padded_record
from ..jit.decorators import create_record_dtype, force_inline, int64, ir_inline
from .code_table import (
    TOLERANCE_BITS,
    CodeTable,
    compare_itemsets,
    discard_usage_deltas,
    stage_candidate,
)
from .cover.interface import (
    estimate_row_search_operations,
    evaluate_toggle_in_rows,
    find_eligible_rows,
    is_uncovered,
    prefetch_covering_entries,
)
from .cover.usage_changes import Cover
from .gain_bound import MarginalCosts, compute_gain_upper_bound
from .itemset_intervals import is_optional, untag_item
from .kernel_control import add_operations, should_halt
from .parallel_sync import create_shared_state, get_first_match
from .transaction_index import MAX_SHORT_ROW_LENGTH, TransactionIndex, compute_frequent_item_mask

_MIN_BOUND_CANDIDATE_COUNT = 8
"""Computing the bound costs about as much as evaluating this many candidates."""
_MIN_BOUND_OPTIONAL_COUNT = 5
"""The smallest n for which C(n, 2) reaches `_MIN_BOUND_CANDIDATE_COUNT`."""
_PADDING_ITEM_COUNT = 32
"""Extra elements that prevent false sharing between the arrays of different threads."""

_FILTER_ROW_COST, _FILTER_ITEM_COST = 10, 4
_BOUND_ITEM_COST, _MIN_BOUND_ROW_COST = 8, 300
_BRANCH_COST, _BRANCH_ROW_COST = 10, 2
_BUILD_CANDIDATE_ITEM_COST = 2

_LEVEL_STATE_DTYPE = create_record_dtype(
    support=np.int64,
    length=np.int64,
    has_acceptable=np.bool_,  # `first_acceptable` is set
    has_accepted=np.bool_,  # the table's last entry is of this level; search only after it
    # The remaining fields describe the current batch.
    is_pruning=np.bool_,
    batch_start=np.int64,
    operation_count=np.int64,  # the coordinator's, when the batch was opened
    operation_budget=np.int64,
)
_CHOICE_DTYPE = create_record_dtype(next_index=np.int64, n_rows=np.int64, gain_bound=np.float64)
"""A search node: the next optional item to branch on, and the number of eligible rows."""


class CandidateSearch(NamedTuple):
    """The search state of one thread. The first four fields are shared by all threads."""

    level_state: Any
    first_acceptable: np.ndarray
    """The lexicographically first acceptable candidate that has been found in the level."""
    shared_state: np.ndarray
    """See `parallel_sync`."""
    thread_candidates: np.ndarray
    """The current candidate of each thread, with one row per thread."""
    required_items: np.ndarray
    optional_items: np.ndarray
    chosen_items: np.ndarray
    choice_stack: np.ndarray
    """The stack of the depth-first search over subsets of the optional items."""
    eligible_row_offsets: np.ndarray
    uncovered_suffix_counts: np.ndarray
    """Element `eligible_row_offsets[i] + k` is the number of uncovered items of
    `optional_items[k:]` in the row `cover.row_buffer[i]`."""
    marginal_costs: MarginalCosts

    @classmethod
    def create_per_thread(
        cls, transactions: TransactionIndex, n_threads: int
    ) -> list["CandidateSearch"]:
        """Return the states of `n_threads` threads that search `transactions` together."""
        item_capacity = len(transactions.tidlist_indptr) + _PADDING_ITEM_COUNT
        n_rows = len(transactions.weights)
        level_state = allocate_padded_record(_LEVEL_STATE_DTYPE)
        first_acceptable = np.zeros(item_capacity, np.int32)
        shared_state = create_shared_state(n_threads)
        thread_candidates = np.zeros((n_threads, item_capacity), np.int32)
        return [
            cls(
                level_state,
                first_acceptable,
                shared_state,
                thread_candidates,
                required_items=np.zeros(item_capacity, np.int32),
                optional_items=np.zeros(item_capacity, np.int32),
                chosen_items=np.zeros(item_capacity, np.int32),
                choice_stack=np.zeros(item_capacity, _CHOICE_DTYPE),
                eligible_row_offsets=np.zeros(n_rows, np.int64),
                uncovered_suffix_counts=np.empty(len(transactions.indices) + n_rows, np.int32),
                marginal_costs=MarginalCosts(
                    item_costs=np.full(item_capacity, np.inf),
                    optional_item_gains=np.zeros(item_capacity),
                    sorted_gains=np.zeros(item_capacity),
                ),
            )
            for _ in range(n_threads)
        ]


@force_inline
def _filter_eligible_rows(
    table: CodeTable,
    cover: Cover,
    search: CandidateSearch,
    n_rows: int,
    required_items: np.ndarray,
    optional_items: np.ndarray,
    control: Any,
) -> tuple[int, int]:
    """Compact the eligible rows of `cover.row_buffer[:n_rows]`, and fill their suffix counts.

    Returns their number, and the maximum number of the interval's items uncovered in any row.
    """
    length, rows = search.level_state.length, cover.row_buffer[:n_rows]
    n_eligible = max_uncovered_length = 0
    for position, row in enumerate(rows):
        prefetch_covering_entries(cover, rows, position)
        has_required = True
        for item in required_items:
            has_required &= is_uncovered(cover, table, row, item, length)
        if not has_required:
            continue
        offset = n_eligible * (len(optional_items) + 1)
        n_uncovered = search.uncovered_suffix_counts[offset + len(optional_items)] = 0
        for index in range(len(optional_items) - 1, -1, -1):
            n_uncovered += is_uncovered(cover, table, row, optional_items[index], length)
            search.uncovered_suffix_counts[offset + index] = n_uncovered
        n_items = len(required_items) + len(optional_items)
        add_operations(control, _FILTER_ROW_COST + _FILTER_ITEM_COST * n_items)
        cover.row_buffer[n_eligible], search.eligible_row_offsets[n_eligible] = row, offset
        n_eligible += len(required_items) + n_uncovered >= length
        max_uncovered_length = max(max_uncovered_length, len(required_items) + n_uncovered)
    return n_eligible, max_uncovered_length


@force_inline
def _partition_rows(rows: np.ndarray, search: CandidateSearch, index: int, n_remaining: int) -> int:
    """Move to the front the `rows` that stay eligible if the optional item `index` is chosen.

    In those, that item and at least `n_remaining` - 1 later ones are uncovered. Returns the count.
    """
    offsets, suffix_counts = search.eligible_row_offsets, search.uncovered_suffix_counts
    n_eligible = 0
    for position in range(len(rows)):
        n_uncovered = suffix_counts[offsets[position] + index]
        if (
            n_uncovered >= n_remaining
            and n_uncovered > suffix_counts[offsets[position] + index + 1]
        ):
            rows[position], rows[n_eligible] = rows[n_eligible], rows[position]
            offsets[position], offsets[n_eligible] = offsets[n_eligible], offsets[position]
            n_eligible += 1
    return n_eligible


@force_inline
def merge_itemsets(first: np.ndarray, second: np.ndarray, union: np.ndarray) -> None:
    """Merge the sorted, disjoint itemsets `first` and `second` into `union`."""
    i = j = 0
    while i + j < len(first) + len(second):
        if j == len(second) or (i < len(first) and first[i] < second[j]):
            union[i + j] = first[i]
            i += 1
        else:
            union[i + j] = second[j]
            j += 1


@force_inline
def _should_compute_bound(n_optional: int, n_chosen: int) -> bool:
    """Return whether C(`n_optional`, `n_chosen`) candidates justify the cost of the gain bound."""
    return n_optional >= _MIN_BOUND_CANDIDATE_COUNT or (
        n_optional >= _MIN_BOUND_OPTIONAL_COUNT and 1 < n_chosen < n_optional - 1
    )


@force_inline
def _split_items(
    tagged_items: np.ndarray, n_required: int, search: CandidateSearch
) -> tuple[int, int]:
    """Split `tagged_items` into `search.required_items` and `optional_items`; return both counts.

    An item is required here if all of the interval's candidates of the level's length contain it.
    """
    length, n_fixed, n_optional = search.level_state.length, 0, 0
    for tagged_item in tagged_items:
        item = untag_item(tagged_item)
        search.required_items[np.uint64(n_fixed)] = item
        search.optional_items[np.uint64(n_optional)] = item
        is_fixed = length == len(tagged_items) or not is_optional(tagged_item)
        n_fixed += is_fixed
        n_optional += not is_fixed and length > n_required
    return n_fixed, n_optional


@force_inline
def search_interval(
    table: CodeTable,
    cover: Cover,
    search: CandidateSearch,
    interval: Any,
    tagged_items: np.ndarray,
    position: int,
    control: Any,
) -> tuple[bool, int]:
    """Find the first acceptable candidate of `interval` that precedes `search.first_acceptable`.

    It writes only thread-local data, and aborts if another thread reports a match before the queue
    position `position`.

    Returns:
        Whether there is such a candidate, which is then in `search.thread_candidates`, and the new
        `max_uncovered_length` of `interval`.
    """
    max_uncovered_length = int64(interval.max_uncovered_length)
    n_fixed, n_optional = _split_items(
        tagged_items[interval.start : interval.start + interval.size], interval.n_required, search
    )
    required, optional = search.required_items[:n_fixed], search.optional_items[:n_optional]
    length, n_chosen = search.level_state.length, search.level_state.length - n_fixed
    n_rows = find_eligible_rows(cover, table, required, length, search.level_state.support)
    add_operations(control, estimate_row_search_operations(cover, required) + interval.size)
    if n_chosen:
        n_rows, max_uncovered_length = _filter_eligible_rows(
            table, cover, search, n_rows, required, optional, control
        )
    root = search.choice_stack[0]
    root.next_index, root.n_rows, root.gain_bound = 0, n_rows, np.inf
    if n_rows and _should_compute_bound(n_optional, n_chosen):
        rows, required_mask = cover.row_buffer[:n_rows], compute_frequent_item_mask(required)
        root.gain_bound = compute_gain_upper_bound(
            table, cover, rows, required, required_mask, optional, length, search.marginal_costs
        )
        sort_cost = n_optional**2 >> 3
        add_operations(control, n_rows * _BOUND_ITEM_COST * interval.size + sort_cost)
        for row in rows:  # the bound computes a cost for each item of each row
            row_length = cover.transactions.indptr[row + 1] - cover.transactions.indptr[row]
            long_row_cost = _BOUND_ITEM_COST * (row_length - MAX_SHORT_ROW_LENGTH)
            add_operations(control, max(_MIN_BOUND_ROW_COST, long_row_cost))
    if n_rows == 0:
        return False, max_uncovered_length
    is_match = _search_candidates(table, cover, search, required, optional, position, control)
    return is_match, max_uncovered_length


@ir_inline
def _branch_on_next_item(
    search: CandidateSearch, depth: int, rows: np.ndarray, n_remaining: int
) -> bool:
    """Include the next optional item in the node at `depth` + 1, and exclude it at `depth`.

    Each node's bound decreases by the gain that it assumed from the other alternative. Returns
    whether any of `rows` stays eligible with the item; `n_remaining` items are still to be chosen.
    """
    choice, child = search.choice_stack[depth], search.choice_stack[depth + 1]
    index = choice.next_index
    item_gain = search.marginal_costs.optional_item_gains[index]
    child.next_index, child.gain_bound = index + 1, choice.gain_bound + min(item_gain, 0.0)
    child.n_rows = _partition_rows(rows, search, index, n_remaining) if child.gain_bound > 0 else 0
    choice.next_index, choice.gain_bound = index + 1, choice.gain_bound - max(item_gain, 0.0)
    search.chosen_items[depth] = search.optional_items[index]
    return child.n_rows > 0


@ir_inline
def _search_candidates(
    table: CodeTable,
    cover: Cover,
    search: CandidateSearch,
    required: np.ndarray,
    optional: np.ndarray,
    position: int,
    control: Any,
) -> bool:
    """Evaluate candidates in lexicographic order, and return whether one is acceptable.

    If no `optional` item is to be chosen, cover types differ in the rows that they report as
    eligible, so only the operations of the evaluation are counted.
    """
    level, last_entry = search.level_state, table.entries[table.totals.n_entries - 1]
    candidate = search.thread_candidates[table.evaluation_state.thread_id, : level.length]
    item_gains = search.marginal_costs.optional_item_gains
    n_chosen, depth = level.length - len(required), 0
    while (
        depth >= 0 and not should_halt(control) and position < get_first_match(search.shared_state)
    ):
        choice = search.choice_stack[depth]
        rows, gain_bound = cover.row_buffer[: choice.n_rows], choice.gain_bound
        if gain_bound <= 0 or choice.next_index + n_chosen - depth > len(optional):  # backtrack
            depth -= 1
        elif depth < n_chosen:
            add_operations(control, _BRANCH_COST + _BRANCH_ROW_COST * len(rows))
            depth += _branch_on_next_item(search, depth, rows, n_chosen - depth)
        else:  # a complete candidate
            depth -= 1
            for excluded_gain in item_gains[choice.next_index : len(optional)]:
                gain_bound -= max(excluded_gain, 0.0)
            merge_itemsets(required, search.chosen_items[:n_chosen], candidate)
            build_cost = _BUILD_CANDIDATE_ITEM_COST * (len(candidate) + len(optional))
            add_operations(control, build_cost * (n_chosen > 0))
            if level.has_acceptable and compare_itemsets(candidate, search.first_acceptable) >= 0:
                return False
            if gain_bound <= 0 or (
                level.has_accepted
                and compare_itemsets(candidate, table.items[last_entry.start :]) <= 0
            ):
                continue
            index = stage_candidate(table, candidate, level.support)
            bits_delta = evaluate_toggle_in_rows(table, cover, index, rows, control)
            discard_usage_deltas(table)
            if bits_delta < -TOLERANCE_BITS:
                return True
    return False
