"""Mining of frequent or closed itemsets as `itemset_intervals`, one support range at a time.

The algorithm is Eclat with perfect extensions. It runs on the conditional database of each item in
turn, which keeps tidsets short on sparse data.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..bitset import count_trailing_zeros, count_words, popcount
from ..jit.decorators import create_record_dtype, force_inline, ir_inline, jitable, kernel
from ..monitor import Monitor
from ..projection import (
    ROW_SLICE_FIELDS,
    Projection,
    assign_columns,
    fill_tidsets,
    get_tidset_slice,
)
from .itemset_intervals import INTERVAL_DTYPE, ItemsetIntervals, SupportRange, tag_item, untag_item
from .kernel_control import (
    STATUS_BUFFER_FULL,
    STATUS_DONE,
    STATUS_HALTED,
    add_operations,
    run_monitored_kernel,
    should_halt,
)
from .transaction_index import (
    FREQUENT_ITEM_COUNT,
    TransactionIndex,
    find_item_offset,
    get_tidlist,
    prefetch_rows,
)

MAX_INTERVAL_COUNT = 2**23
"""The maximum number in memory at once. With their items they take less than 1 GB."""
_ITEM_CAPACITY_PER_INTERVAL = 16
_MIN_TIDSET_CAPACITY = 2**16
"""In words. Trades memory against restarts, which repeat the mining of a support range."""
_GROWTH_FACTOR = 4
"""Of both capacities. Trades memory against the number of passes over the data."""
_STATUS_TOO_MANY_INTERVALS = STATUS_BUFFER_FULL + 1
"""The intervals of a single support exceed the output capacity."""

_PROJECT_GROUP_COST, _PROJECT_ROW_COST, _PROJECT_ITEM_COST = 42, 10, 3
_MAX_CACHE_MISS_COST = 4
"""Projecting an item costs 1 more per 2**16 distinct items, whose counts miss the CPU cache."""
_NODE_COST, _INTERSECTION_COST = 60, 8
_CLOSURE_WORD_COST, _CLOSURE_GROUP_COST, _CLOSURE_ROW_COST = 1, 2, 20
_STORE_ITEM_COST = 4


class TooManyCandidatesError(Exception):
    """More than `MAX_INTERVAL_COUNT` intervals have the same support, `args[0]`."""


_RANGE_STATE_DTYPE = create_record_dtype(
    min_support=np.int64,  # increases when the output is full
    end_support=np.int64,  # exclusive
    max_length=np.int64,
    is_closed_only=np.bool_,
    n_intervals=np.int64,
    n_tagged_items=np.int64,
)
_EXTENSION_DTYPE = create_record_dtype(item=np.int64, support=np.int64, tidset_start=np.int64)
_FRAME_DTYPE = create_record_dtype(start=np.int64, next=np.int64, end=np.int64, path_size=np.int64)
"""A node of the search: its slice of the extensions, and the next of them to expand."""
_ROW_GROUP_DTYPE = create_record_dtype(**ROW_SLICE_FIELDS, end=np.int64, common_mask=np.int64)
"""The rows `range(row, end)`, which are equal up to the projected item. `common_mask` is the AND of
their frequent item masks."""


class _EclatWorkspace(NamedTuple):
    """The state and scratch arrays for mining one support range."""

    range_state: Any
    support_histogram: np.ndarray
    """The number of stored intervals, indexed by support."""
    projection: Projection
    """Its row slices are row groups. The tidsets of deeper frames follow those of its columns."""
    is_usable: np.ndarray
    common_rare_items: np.ndarray
    """Scratch for `_is_closed`."""
    path: np.ndarray
    """The tagged items of the current node."""
    frames: np.ndarray
    extensions: np.ndarray


def mine_support_ranges(
    transactions: TransactionIndex,
    supports: np.ndarray,
    min_support: int,
    max_length: int,
    is_closed_only: bool,
    initial_capacity: int,
    monitor: Monitor,
    control: Any,
) -> Iterator[SupportRange]:
    """Yield ranges of decreasing support and increasing size, until `min_support` or a halt.

    If the budget of `control` is exceeded, the last range is incomplete.

    Args:
        supports: the support of each item.
        is_closed_only: mine only closed itemsets, each as an interval without optional items.
        initial_capacity: the maximum number of intervals in the first range.
    """
    end_support = int(supports[0]) + 1
    capacity = min(initial_capacity, MAX_INTERVAL_COUNT)
    tidset_capacity = _MIN_TIDSET_CAPACITY + len(transactions.indices) // 8
    while end_support > min_support:
        records = np.empty(capacity, INTERVAL_DTYPE)
        tagged_items = np.empty(capacity * _ITEM_CAPACITY_PER_INTERVAL + len(supports), np.int32)
        output = ItemsetIntervals(records, tagged_items)
        range_state = np.array(
            [(min_support, end_support, max_length, is_closed_only, 0, 0)], _RANGE_STATE_DTYPE
        )[0]
        workspace = _allocate_workspace(transactions, range_state, tidset_capacity)
        status = run_monitored_kernel(
            monitor, control, _mine_intervals, transactions, supports, workspace, output
        )
        records = records[: range_state["n_intervals"]]
        if status == STATUS_HALTED:
            if not control["stop_flag"]:
                yield SupportRange.from_intervals(
                    records, tagged_items, int(range_state["min_support"]), is_complete=False
                )
            return
        if status == STATUS_BUFFER_FULL:
            tidset_capacity *= _GROWTH_FACTOR
            continue
        if status == STATUS_DONE:
            end_support = int(range_state["min_support"])
            yield SupportRange.from_intervals(records, tagged_items, end_support)
        elif capacity == MAX_INTERVAL_COUNT:
            raise TooManyCandidatesError(end_support - 1)
        capacity = min(_GROWTH_FACTOR * capacity, MAX_INTERVAL_COUNT)


def _allocate_workspace(
    transactions: TransactionIndex, range_state: Any, tidset_capacity: int
) -> _EclatWorkspace:
    """Return a workspace for `range_state`, with `tidset_capacity` words for all tidsets."""
    n_items, n_rows = len(transactions.tidlist_indptr) - 1, len(transactions.weights)
    max_words = count_words(int(transactions.weights.sum())) + 64  # a partial word per weight bit
    row_groups = np.empty(n_rows, _ROW_GROUP_DTYPE)
    return _EclatWorkspace(
        range_state,
        support_histogram=np.zeros(range_state["end_support"], np.int64),
        projection=Projection.allocate_buffers(row_groups, n_items, max_words, tidset_capacity),
        is_usable=np.ones(n_items, bool),
        common_rare_items=np.empty(n_items, np.int64),
        path=np.empty(n_items, np.int32),
        frames=np.empty(n_items + 2, _FRAME_DTYPE),
        extensions=np.empty(tidset_capacity + n_items, _EXTENSION_DTYPE),
    )


@kernel
def _mine_intervals(
    transactions: TransactionIndex,
    supports: np.ndarray,
    workspace: _EclatWorkspace,
    output: ItemsetIntervals,
    control: Any,
) -> int:
    """Write the intervals of one support range to `output`, and return a status constant."""
    for item in range(len(supports)):
        if supports[item] < workspace.range_state.min_support:
            break
        n_words = _project_on_item(transactions, item, workspace, control)
        if not n_words:
            return STATUS_BUFFER_FULL
        status = _run_eclat(transactions, workspace, n_words, output, control)
        if status != STATUS_DONE:
            return status
    return STATUS_DONE


@force_inline
def _group_rows(transactions: TransactionIndex, item: int, groups: np.ndarray) -> int:
    """Merge the rows that contain `item` and are equal up to it into `groups`; return the count.

    Rows are sorted, so such rows are adjacent.
    """
    n_groups = 0
    tidlist = get_tidlist(transactions, item)
    for position, row in enumerate(tidlist):
        prefetch_rows(transactions, tidlist, position)
        items = transactions.indices[transactions.indptr[row] : transactions.indptr[row + 1]]
        group = groups[max(n_groups - 1, 0)]
        is_in_group = n_groups > 0 and group.end == row and group.length <= len(items)
        for index in range(group.length if is_in_group else 0):
            is_in_group &= items[index] == transactions.indices[group.start + index]
        if not is_in_group:
            group = groups[n_groups]
            n_groups += 1
            group.row, group.start = row, transactions.indptr[row]
            group.weight, group.common_mask = 0, -1
            group.length = find_item_offset(transactions, row, item) - transactions.indptr[row] + 1
        group.end = row + 1
        group.common_mask &= transactions.frequent_item_masks[row]
        group.weight += transactions.weights[row]
    return n_groups


@force_inline
def _initialize_root_frame(workspace: _EclatWorkspace, item: int) -> None:
    """Make the projection's columns the root's extensions. Only the last, `item`, is expanded."""
    projection, last = workspace.projection, workspace.projection.dimensions.n_columns - 1
    for column in range(last + 1):
        column_item = projection.column_items[column]
        position = column - (column > projection.item_to_column[item])
        extension = workspace.extensions[last if column_item == item else position]
        extension.item, extension.support = column_item, projection.supports[column_item]
        extension.tidset_start = get_tidset_slice(projection, column_item).start
    frame = workspace.frames[0]
    frame.start, frame.next, frame.end, frame.path_size = 0, last, last + 1, 0


@ir_inline
def _project_on_item(
    transactions: TransactionIndex, item: int, workspace: _EclatWorkspace, control: Any
) -> int:
    """Build tidsets over the rows with `item`. Return the words per tidset, or 0 on overflow."""
    projection, min_support = workspace.projection, workspace.range_state.min_support
    n_groups = _group_rows(transactions, item, projection.row_slices)
    item_cost = _PROJECT_ITEM_COST + min(len(workspace.path) >> 16, _MAX_CACHE_MISS_COST)
    for group in projection.row_slices[:n_groups]:
        rows_cost = _PROJECT_ROW_COST * (group.end - group.row)
        add_operations(control, _PROJECT_GROUP_COST + item_cost * group.length + rows_cost)
    assign_columns(projection, n_groups, transactions.indices, workspace.is_usable, min_support)
    if projection.dimensions.n_columns * projection.dimensions.n_words > len(projection.tidsets):
        return 0
    fill_tidsets(projection, n_groups, transactions.indices)
    _initialize_root_frame(workspace, item)
    return projection.dimensions.n_words


@force_inline
def _intersect_tidsets(
    first: np.ndarray, second: np.ndarray, output: np.ndarray, weight_shifts: np.ndarray
) -> int:
    """Write `first & second` to `output`, and return its support under `weight_shifts`."""
    support = 0
    for word in range(len(output)):
        output[word] = first[word] & second[word]
        support += popcount(output[word]) << (weight_shifts[word] & 63)
    return support


@jitable
def _run_eclat(
    transactions: TransactionIndex,
    workspace: _EclatWorkspace,
    n_words: int,
    output: ItemsetIntervals,
    control: Any,
) -> int:
    """Mine the projection, whose tidsets have `n_words`, depth first. Return a status constant.

    A frame's extensions are sorted by decreasing support, and each is joined with the earlier ones.
    """
    state, extensions = workspace.range_state, workspace.extensions
    tidsets, weight_shifts = workspace.projection.tidsets, workspace.projection.weight_shifts
    depth = 0
    while depth >= 0:
        frame = workspace.frames[depth]
        if frame.next == frame.end or extensions[frame.next].support < state.min_support:
            depth -= 1
            continue
        if should_halt(control):
            return STATUS_HALTED
        if (frame.end + frame.next - frame.start + 1) * n_words > len(tidsets):
            return STATUS_BUFFER_FULL
        current = extensions[frame.next]
        tidset = tidsets[current.tidset_start : current.tidset_start + n_words]
        workspace.path[frame.path_size] = tag_item(current.item, False)
        size, end = frame.path_size + 1, frame.end
        for sibling in extensions[frame.start : frame.next]:
            intersection = tidsets[end * n_words : (end + 1) * n_words]
            support = _intersect_tidsets(
                tidset, tidsets[sibling.tidset_start :], intersection, weight_shifts
            )
            if support == current.support:  # a perfect extension
                workspace.path[size] = tag_item(sibling.item, not state.is_closed_only)
                size += 1
            elif support >= state.min_support:
                position = end
                while position > frame.end and extensions[position - 1].support < support:
                    extensions[position] = extensions[position - 1]
                    position -= 1
                extension = extensions[position]
                extension.item, extension.support = sibling.item, support
                extension.tidset_start = end * n_words
                end += 1
        sibling_cost = _INTERSECTION_COST + (n_words >> 1)
        add_operations(control, _NODE_COST + (frame.next - frame.start) * sibling_cost)
        frame.next += 1

        path = workspace.path[:size]
        if state.is_closed_only and (
            size > state.max_length
            or not _is_closed(transactions, workspace, path, tidset, control)
        ):
            continue
        n_required = size if state.is_closed_only else depth + 1
        should_store = current.support < state.end_support and size > 1
        if should_store and not _store_interval(
            workspace, output, path, n_required, current.support, control
        ):
            return _STATUS_TOO_MANY_INTERVALS
        if n_required < state.max_length:
            depth += 1
            child = workspace.frames[depth]
            child.start, child.next, child.end, child.path_size = frame.end, frame.end, end, size
    return STATUS_DONE


@jitable
def _is_closed(
    transactions: TransactionIndex,
    workspace: _EclatWorkspace,
    path: np.ndarray,
    tidset: np.ndarray,
    control: Any,
) -> bool:
    """Return whether the rows in `tidset` have no common item other than those of `path`.

    If they have, no descendant of this node is closed either. *Rare* items are those outside the
    frequent item mask.
    """
    n_rare_in_path = 0
    for tagged_item in path:
        n_rare_in_path += untag_item(tagged_item) >= FREQUENT_ITEM_COUNT
    common_mask, common_rare_items, n_common_rare = -1, workspace.common_rare_items, -1
    for word, bits in enumerate(tidset):
        add_operations(control, _CLOSURE_WORD_COST + _CLOSURE_GROUP_COST * popcount(bits))
        while bits:
            group = workspace.projection.row_slices[
                workspace.projection.bit_to_row_slice[64 * word + count_trailing_zeros(bits)]
            ]
            bits &= bits - 1
            common_mask &= group.common_mask
            row = group.row
            while n_common_rare != n_rare_in_path and row < group.end:
                start, end = transactions.indptr[row], transactions.indptr[row + 1]
                items = transactions.indices[start:end]
                rare_items = items[popcount(transactions.frequent_item_masks[row]) :]
                n_common_rare = _intersect_items(common_rare_items, n_common_rare, rare_items)
                add_operations(control, _CLOSURE_ROW_COST + len(items))
                row += 1
        if n_common_rare == n_rare_in_path and popcount(common_mask) + n_common_rare == len(path):
            return True
    return False


@force_inline
def _intersect_items(common_items: np.ndarray, size: int, items: np.ndarray) -> int:
    """Intersect `common_items[:size]` with `items` in place, and return the new size.

    Both must be sorted. A `size` of -1 denotes the set of all items.
    """
    position = n_matches = 0
    for item in items:
        while position < size and common_items[position] < item:
            position += 1
        if size < 0 or (position < size and common_items[position] == item):
            common_items[n_matches] = item
            n_matches += 1
    return n_matches


@force_inline
def _store_interval(
    workspace: _EclatWorkspace,
    output: ItemsetIntervals,
    path: np.ndarray,
    n_required: int,
    support: int,
    control: Any,
) -> bool:
    """Append the interval `path` to `output`, first increasing the minimum support if that is full.

    Returns False if `output` is full and the range has only one support.
    """
    state, item_capacity = workspace.range_state, len(output.tagged_items)
    while (
        state.n_intervals == len(output.records) or state.n_tagged_items + len(path) > item_capacity
    ):
        if state.min_support == state.end_support - 1:
            return False
        _increase_min_support(state, workspace.support_histogram, output)
    if support >= state.min_support:
        interval = output.records[state.n_intervals]
        interval.start = state.n_tagged_items
        interval.size = interval.max_uncovered_length = len(path)
        interval.n_required, interval.support = n_required, support
        sorted_items = output.tagged_items[state.n_tagged_items :]
        for size, tagged_item in enumerate(path):  # insertion sort
            position = size
            while position > 0 and sorted_items[position - 1] > tagged_item:
                sorted_items[position] = sorted_items[position - 1]
                position -= 1
            sorted_items[position] = tagged_item
            add_operations(control, _STORE_ITEM_COST + size - position)
        state.n_intervals += 1
        state.n_tagged_items += len(path)
        workspace.support_histogram[support] += 1
    return True


@jitable
def _increase_min_support(state: Any, histogram: np.ndarray, output: ItemsetIntervals) -> None:
    """Increase `state.min_support` to exclude about half of the intervals, and compact `output`."""
    n_excluded = 0
    while 2 * n_excluded < state.n_intervals and state.min_support < state.end_support - 1:
        n_excluded += histogram[state.min_support]
        state.min_support += 1
    n_intervals = n_items = 0
    for index in range(state.n_intervals):
        interval = output.records[index]
        if interval.support >= state.min_support:
            for offset in range(interval.size):
                output.tagged_items[n_items + offset] = output.tagged_items[interval.start + offset]
            interval.start = n_items
            n_items += interval.size
            output.records[n_intervals] = interval
            n_intervals += 1
    state.n_intervals, state.n_tagged_items = n_intervals, n_items
