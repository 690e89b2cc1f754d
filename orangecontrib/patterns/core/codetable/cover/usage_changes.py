"""The effect of toggling one pattern on the cover of one row (SHrimp paper, Algorithm 4).

The result is a list of *usage changes*: the new tagged indices of the patterns that the row starts
or stops using, with the toggled pattern first. The cover of a short row is recomputed. A long row
contains too many patterns for that, so changes are propagated through the items whose covering
entry changes. Neither method modifies the cover.
"""

from typing import Any

import numpy as np

from ...bitset import count_trailing_zeros
from ...jit.decorators import force_inline, int64, jitable
from ...jit.intrinsics import COMPARE_LANE_COUNT, compare_masked
from ..code_table import NOT_PRUNED, CodeTable, get_entry_items, is_earlier_in_cover_order
from ..kernel_control import add_operations
from ..transaction_index import find_item_offset, is_short_row
from .row_patterns import (
    compute_item_signature,
    compute_row_item_mask,
    find_pattern_position,
    get_row_patterns,
    is_used,
    tag_index,
    untag_index,
)

Cover = Any

_RECOMPUTE_ROW_COST, _PROPAGATE_ITEM_COST, _RECHECK_PATTERN_COST = 30, 30, 30


@force_inline
def find_usage_changes(table: CodeTable, cover: Cover, row: int, index: int, control: Any) -> int:
    """Write the usage changes in `row` from toggling pattern `index` to `cover.tagged_buffer`.

    `row` must contain the pattern. Returns the number of changes. If the row neither uses the
    pattern nor would use it, that is 0 and no operations are counted.
    """
    cover.tagged_buffer[0] = tag_index(index, table.entries[index].pruning_time != NOT_PRUNED)
    if is_short_row(cover.transactions, row):
        return _recompute_short_row(table, cover, row, index, control)
    if not _is_pattern_usable(table, cover, row, index, table.evaluation_state.generation + 2):
        return 0
    return _propagate_in_long_row(table, cover, row, control)


@force_inline
def _find_first_covering_pattern(cover: Cover, row: int, item_mask: int) -> int:
    """Return the first pattern that the short `row` uses for any item in `item_mask`, or -1."""
    tagged_indices, masks = cover.row_patterns.tagged_indices, cover.row_patterns.item_masks
    span = cover.row_patterns.spans[row]
    end = span.start + span.size
    for start in range(span.start, end, COMPARE_LANE_COUNT):
        used_lanes: int = compare_masked(tagged_indices, start, 1, 1)
        match_lanes: int = used_lanes & ~compare_masked(masks, start, item_mask, 0)
        if start + count_trailing_zeros(match_lanes) < min(end, start + COMPARE_LANE_COUNT):
            return untag_index(tagged_indices[np.uint64(start + count_trailing_zeros(match_lanes))])
    return -1


@force_inline
def _recompute_short_row(table: CodeTable, cover: Cover, row: int, index: int, control: Any) -> int:
    """Implement `find_usage_changes` for a short `row`, by recomputing its cover on bitmasks.

    A usable new pattern can be applied first, since no earlier used pattern overlaps it.
    """
    item_mask = compute_row_item_mask(cover.transactions, row, get_entry_items(table, index))
    is_addition = is_used(cover.tagged_buffer[0])
    first_covering = _find_first_covering_pattern(cover, row, item_mask)
    if not (
        (first_covering < 0 or is_earlier_in_cover_order(table, index, first_covering))
        if is_addition
        else first_covering == index
    ):
        return 0
    tagged_indices, masks = cover.row_patterns.tagged_indices, cover.row_patterns.item_masks
    span = cover.row_patterns.spans[row]
    add_operations(control, _RECOMPUTE_ROW_COST + (span.size >> 1))
    if first_covering < 0:
        return 1
    covered_mask, n_changes = item_mask * is_addition, int64(is_addition)
    end = span.start + span.size
    for start in range(span.start, end, COMPARE_LANE_COUNT):
        valid_lanes = (1 << min(end - start, COMPARE_LANE_COUNT)) - 1
        changed_lanes = valid_lanes & compare_masked(tagged_indices, start, 1, 1)
        usable_lanes = valid_lanes & compare_masked(masks, start, covered_mask, 0)
        usable_lanes &= ~compare_masked(tagged_indices, start, ~1, tag_index(index, False))
        while usable_lanes:
            changed_lanes ^= usable_lanes & -usable_lanes
            covered_mask |= masks[np.uint64(start + count_trailing_zeros(usable_lanes))]
            usable_lanes &= compare_masked(masks, start, covered_mask, 0)
        while changed_lanes:
            cover.tagged_buffer[np.uint64(n_changes)] = (
                tagged_indices[np.uint64(start + count_trailing_zeros(changed_lanes))] ^ 1
            )
            n_changes += 1
            changed_lanes &= changed_lanes - 1
    return n_changes


@force_inline
def get_covering_entry(cover: Cover, row: int, item: int) -> int:
    """Return the index of the entry that covers `item` in `row`, which must contain it."""
    return cover.row_patterns.covering_entries[find_item_offset(cover.transactions, row, item)]


@jitable
def _is_pattern_usable(
    table: CodeTable, cover: Cover, row: int, index: int, generation: int
) -> bool:
    """Return whether no earlier pattern covers an item of the pattern `index` in `row`.

    Marks of `generation` override the stored cover, as in `_propagate_in_long_row`.
    """
    for item in get_entry_items(table, index):
        if table.generation_marks[item] > generation:
            return False
        if table.generation_marks[item] < generation:
            covering_entry = get_covering_entry(cover, row, item)
            if (
                covering_entry != item
                and covering_entry != index
                and is_earlier_in_cover_order(table, covering_entry, index)
            ):
                return False
    return True


@jitable
def _propagate_in_long_row(table: CodeTable, cover: Cover, row: int, control: Any) -> int:
    """Implement `find_usage_changes` for a long `row`, from the change in `tagged_buffer[0]`.

    A pattern that becomes used displaces those that covered its items. One that becomes unused
    releases its other items, and later patterns with any of them are rechecked in cover order. A
    released item is marked with the generation, and a newly covered one with the generation + 1.
    """
    patterns, changes = get_row_patterns(cover.row_patterns, row), cover.tagged_buffer
    recheck_masks = cover.word_buffer[: -(-len(patterns) // COMPARE_LANE_COUNT)]
    table.evaluation_state.generation += 2
    generation = table.evaluation_state.generation
    recheck_masks[:] = 0
    n_changes, n_propagated, word = int64(1), 0, 0
    while n_propagated < n_changes or word < len(recheck_masks):
        if n_propagated < n_changes:
            index = int64(untag_index(changes[n_propagated]))
            if is_used(changes[n_propagated]):
                n_changes = _acquire_items(table, cover, row, index, n_changes)
            else:
                _release_items(table, cover, row, index, recheck_masks, control)
            n_propagated += 1
            add_operations(control, _PROPAGATE_ITEM_COST * table.entries[index].length)
        elif recheck_masks[word] == 0:
            word += 1
        else:
            position = COMPARE_LANE_COUNT * word + count_trailing_zeros(recheck_masks[word])
            recheck_masks[word] &= recheck_masks[word] - 1
            add_operations(control, _RECHECK_PATTERN_COST)
            if position < len(patterns) and not is_used(patterns[position]):
                changes[n_changes] = patterns[position] ^ 1
                n_changes += _is_pattern_usable(
                    table, cover, row, untag_index(patterns[position]), generation
                )
    return n_changes


@force_inline
def _acquire_items(table: CodeTable, cover: Cover, row: int, index: int, n_changes: int) -> int:
    """Mark the items of pattern `index` as covered, and append the patterns that it displaces.

    `n_changes` is the number of changes in `cover.tagged_buffer`. Returns the new number.
    """
    marks, generation = table.generation_marks, table.evaluation_state.generation
    for item in get_entry_items(table, index):
        covering_entry = get_covering_entry(cover, row, item) if marks[item] < generation else item
        if covering_entry != item:
            cover.tagged_buffer[n_changes] = tag_index(covering_entry, False)
            n_changes += 1
            for displaced_item in get_entry_items(table, covering_entry):
                marks[displaced_item] = max(marks[displaced_item], generation)
        marks[item] = generation + 1
    return n_changes


@force_inline
def _release_items(
    table: CodeTable, cover: Cover, row: int, index: int, recheck_masks: np.ndarray, control: Any
) -> None:
    """Mark the items of pattern `index` as released, unless another pattern has acquired them.

    Later patterns of `row` that match the signature of a released item are set in `recheck_masks`.
    """
    row_start, generation = cover.row_patterns.spans[row].start, table.evaluation_state.generation
    first_word = -1
    for item in get_entry_items(table, index):
        if table.generation_marks[item] <= generation:
            table.generation_marks[item] = generation
            signature = compute_item_signature(item)
            if first_word < 0:
                position = find_pattern_position(cover.row_patterns, row, index)
                first_word = position // COMPARE_LANE_COUNT
            later_masks = recheck_masks[first_word:]
            for word in range(len(later_masks)):
                start = row_start + COMPARE_LANE_COUNT * (first_word + word)
                later_masks[word] |= compare_masked(
                    cover.row_patterns.item_masks, start, signature, signature
                )
            add_operations(control, len(recheck_masks) + len(later_masks))
