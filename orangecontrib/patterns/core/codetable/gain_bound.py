"""An upper bound on the gain of the candidates of an interval, which avoids most evaluations.

With the total usage U fixed, let h(u) = (u + 1) log(U / u) + standard bits + u log(e) be the cost
of an entry with usage u, and h(0) = 0. The total increases by at least the sum of the changes in h,
minus a small slack for the change in U. Since h is concave, removing one use of an entry saves at
most the mean slope of h over all its affected uses, and adding one costs at least the mean slope
over the maximum number of uses that it could gain. These slopes are the *marginal costs*.

So a row gains at most the marginal costs of its codes that follow the candidate in cover order,
minus a cost for each item that the candidate leaves uncovered: the lowest marginal cost per item of
any entry that could cover it.
"""

from math import log2
from typing import NamedTuple

import numpy as np

from ..jit.decorators import force_inline, jitable
from .code_table import LOG2_E, CodeTable, add_usage_delta, compute_entry_bits, discard_usage_deltas
from .cover.interface import list_eligible_entries
from .cover.row_patterns import is_used, untag_index
from .cover.usage_changes import Cover

_ROUNDING_MARGIN_BITS = 1e-3
"""Added to the bound, so that rounding error cannot exclude an acceptable candidate."""


class MarginalCosts(NamedTuple):
    """The scratch and output arrays of `compute_gain_upper_bound`, for one thread."""

    item_costs: np.ndarray
    """For each uncovered item of the current row, a lower bound on its cost; otherwise infinity."""
    optional_item_gains: np.ndarray
    """The gain from including each optional item, minus the lowest gain among the best choice."""
    sorted_gains: np.ndarray


@force_inline
def _compute_mean_slope(
    table: CodeTable, standard_bits: float, min_usage: int, max_usage: int, log_total: float
) -> float:
    """Return the mean slope of h from `min_usage` to `max_usage`. `log_total` is log2(U)."""
    max_usage_bits = compute_entry_bits(table, max_usage, standard_bits)
    increase = max_usage_bits - compute_entry_bits(table, min_usage, standard_bits)
    return (increase + (min_usage == 0) * log_total) / (max_usage - min_usage) + log_total + LOG2_E


@force_inline
def _compute_marginal_cost(
    table: CodeTable, tagged_index: int, total_weight: int, log_total: float
) -> float:
    """Return the marginal cost of the entry `tagged_index`.

    If it is used, its pending usage delta must be its affected usage. If not, it can gain up to
    `total_weight` uses.
    """
    entry, is_entry_used = table.entries[untag_index(tagged_index)], is_used(tagged_index)
    min_usage = entry.usage - is_entry_used * table.usage_deltas[untag_index(tagged_index)].usage
    max_usage = entry.usage + (0 if is_entry_used else total_weight)
    return _compute_mean_slope(table, entry.standard_bits, min_usage, max_usage, log_total)


@jitable
def _list_row_entries(cover: Cover, table: CodeTable, row: int, length: int) -> int:
    """Call `list_eligible_entries`, which would otherwise be inlined at each call site."""
    return list_eligible_entries(cover, table, row, length)


@force_inline
def _record_affected_usages(
    table: CodeTable, cover: Cover, rows: np.ndarray, length: int
) -> tuple[int, int]:
    """Record as usage deltas the uses in `rows` that a candidate of `length` could replace.

    Returns the sum of those uses, and the total weight of `rows`.
    """
    affected_usage = total_weight = 0
    for row in rows:
        weight = cover.transactions.weights[row]
        total_weight += weight
        for tagged_index in cover.tagged_buffer[: _list_row_entries(cover, table, row, length)]:
            if is_used(tagged_index):
                add_usage_delta(table, untag_index(tagged_index), weight)
                affected_usage += weight
    return affected_usage, total_weight


@force_inline
def _compute_item_costs(
    table: CodeTable,
    tagged_indices: np.ndarray,
    length: int,
    required_mask: int,
    total_weight: int,
    log_total: float,
    item_costs: np.ndarray,
) -> tuple[float, int]:
    """Set `item_costs` for a row's uncovered items, given its `list_eligible_entries` output.

    Returns the row's gain if the candidate covered no item and cost nothing, and the number of
    uncovered items.
    """
    n_uncovered, gain = 0, 0.0
    for tagged_index in tagged_indices:
        entry = table.entries[untag_index(tagged_index)]
        items = table.items[entry.start : entry.start + entry.length]
        can_cover = (
            entry.length <= n_uncovered - length and not entry.frequent_item_mask & required_mask
        )
        if entry.length == 1 or can_cover or is_used(tagged_index):
            cost = _compute_marginal_cost(table, tagged_index, total_weight, log_total)
            gain += is_used(tagged_index) * cost
            if entry.length == 1:
                item_costs[items[0]] = cost
                n_uncovered += 1
            elif can_cover:
                for item in items:
                    can_cover &= item_costs[item] != np.inf
                for item in items[: can_cover * len(items)]:
                    item_costs[item] = min(item_costs[item], cost / entry.length)
    for tagged_index in tagged_indices[:n_uncovered]:
        gain -= item_costs[untag_index(tagged_index)]
    return gain, n_uncovered


@jitable
def compute_gain_upper_bound(
    table: CodeTable,
    cover: Cover,
    eligible_rows: np.ndarray,
    required_items: np.ndarray,
    required_mask: int,
    optional_items: np.ndarray,
    length: int,
    costs: MarginalCosts,
) -> float:
    """Return an upper bound on the gain of an interval's candidates that have `length` items.

    The bound for one candidate is lower by `abs(costs.optional_item_gains[i])` for each optional
    item i that it includes although that value is negative, or omits although it is positive.

    Args:
        eligible_rows: the rows that could use one of the candidates.
        required_mask: the frequent item mask of `required_items`.
    """
    totals, item_gains, item_costs = table.totals, costs.optional_item_gains, costs.item_costs
    n_chosen = length - len(required_items)
    affected_usage, total_weight = _record_affected_usages(table, cover, eligible_rows, length)
    log_total = totals.log_usage
    cost_per_use = (
        _compute_mean_slope(table, 0.0, 1, total_weight, log_total) if total_weight > 1 else 0.0
    )
    slack = (totals.n_items + totals.n_patterns + 1) * (
        log_total - log2(totals.usage - affected_usage + total_weight)
    )
    gain = slack + _ROUNDING_MARGIN_BITS - (2 * log_total + LOG2_E - cost_per_use)
    for item in required_items:
        gain -= table.entries[item].standard_bits
    for index, item in enumerate(optional_items):
        item_gains[index] = -table.entries[item].standard_bits

    for row in eligible_rows:
        row_weight = cover.transactions.weights[row]
        tagged_indices = cover.tagged_buffer[: _list_row_entries(cover, table, row, length)]
        row_gain, n_uncovered = _compute_item_costs(
            table, tagged_indices, length, required_mask, total_weight, log_total, item_costs
        )
        row_gain -= cost_per_use
        for item in required_items:
            row_gain += item_costs[item]
        n_available, cost_sum, min_cost = 0, 0.0, np.inf  # over the uncovered optional items
        for item in optional_items:
            if item_costs[item] != np.inf:
                n_available += 1
                cost_sum += item_costs[item]
                min_cost = min(min_cost, item_costs[item])
        if n_available == len(optional_items):  # the row would use every candidate
            gain += row_weight * row_gain
            for index, item in enumerate(optional_items):
                item_gains[index] += row_weight * item_costs[item]
        else:
            gain += row_weight * max(0.0, row_gain + cost_sum - (n_available - n_chosen) * min_cost)
        for tagged_index in tagged_indices[:n_uncovered]:
            item_costs[untag_index(tagged_index)] = np.inf
    discard_usage_deltas(table)

    sorted_gains = costs.sorted_gains
    for index in range(len(optional_items)):  # insertion sort, in decreasing order
        position = index
        while position > 0 and sorted_gains[position - 1] < item_gains[index]:
            sorted_gains[position] = sorted_gains[position - 1]
            position -= 1
        sorted_gains[position] = item_gains[index]
    for item_gain in sorted_gains[:n_chosen]:
        gain += item_gain
    for index in range(len(optional_items)):
        item_gains[index] -= sorted_gains[n_chosen - 1]
    return gain
