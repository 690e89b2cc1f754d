"""Columns: sets of mutually exclusive items, and their detection in one-hot data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ....utils.pickle_registry import Storable
from ...matching import Itemset, pack_itemsets
from ...transactions import Transactions

MAX_BACKTRACK_COUNT = 100
"""The search for one column stops after this many backtracks; exact cover can be exponential."""

MAX_BITSET_OPERATION_COUNT = 20_000_000_000
"""The search for all columns stops after comparing this many bits."""

COMPARISON_OVERHEAD_BITS = 20_000
"""The assumed fixed cost of comparing two tidsets, in bits compared."""


@dataclass(frozen=True, eq=False)
class ExclusiveItemGroups(Storable):
    """A partition of the items into columns. A row contains at most one item of each column.

    A column with a single item is a Boolean column.
    """

    column_by_item: np.ndarray
    """For each item, the id of its column, which is the column's first item."""
    supports: np.ndarray
    n_rows: int

    @classmethod
    def from_itemsets(cls, data: Transactions, columns: Sequence[Itemset]) -> "ExclusiveItemGroups":
        """Partition the items of `data` into `columns` and a Boolean column for each other item."""
        column_by_item = np.arange(data.n_items)
        indptr, items = pack_itemsets(columns)
        column_by_item[items] = np.repeat(items[indptr[:-1]], np.diff(indptr))
        return cls(column_by_item, data.supports, data.n_rows)

    @cached_property
    def unassigned_row_counts(self) -> np.ndarray:
        """For each column id, the number of rows that contain none of the column's items."""
        assigned_row_counts = np.bincount(self.column_by_item, self.supports, len(self.supports))
        return self.n_rows - assigned_row_counts.astype(np.int64)

    @cached_property
    def items_by_column(self) -> dict[int, list[int]]:
        """The items of each column that has more than one."""
        items_by_column: dict[int, list[int]] = {}
        items = np.flatnonzero(np.bincount(self.column_by_item)[self.column_by_item] > 1)
        for item, column in zip(items.tolist(), self.column_by_item[items].tolist(), strict=True):
            items_by_column.setdefault(column, []).append(item)
        return items_by_column

    def get_sibling_items(self, item: int) -> list[int]:
        """Return the other items in the column of `item`."""
        column_items = self.items_by_column.get(self.column_by_item[item], ())
        return [sibling for sibling in column_items if sibling != item]

    def count_rows_without(self, column: int, items: Sequence[int]) -> int:
        """Return the number of rows that contain none of those `items` that are in `column`."""
        return self.n_rows - sum(
            int(self.supports[item]) for item in items if self.column_by_item[item] == column
        )

    def get_negated_variants(self, itemset: Itemset) -> list[Itemset]:
        """Return the variants of `itemset` in which one item is replaced by its negation.

        An item has a negation if its column has exactly two items, and every row has one of them.
        """
        return [
            tuple(sorted({*itemset, *siblings} - {item}))
            for item in itemset
            if len(siblings := self.get_sibling_items(item)) == 1
            and not self.unassigned_row_counts[self.column_by_item[item]]
        ]

    def is_feasible(self, itemset: Itemset) -> bool:
        """Return whether `itemset` has at most one item of each column."""
        return len(set(self.column_by_item[list(itemset)].tolist())) == len(itemset)


def find_one_hot_groups(
    data: Transactions, is_available: np.ndarray, item_positions: np.ndarray
) -> list[Itemset]:
    """Return disjoint sets of items whose tidsets partition the rows of `data`: one-hot columns.

    Runs Knuth's exact cover search, starting from each item of the shortest row.

    Args:
        is_available: for each item, whether it may be used.
        item_positions: for each item, its position in the source. Among alternatives, the search
            prefers the item nearest to the start item.
    """
    is_available = is_available & (data.supports < data.n_rows)
    # Short rows get the low bits and are covered first, which keeps the branching factor low.
    row_by_bit = np.argsort(np.diff(data.indptr), kind="stable")
    bit_by_row = np.argsort(row_by_bit)
    all_rows_mask = (1 << data.n_distinct_rows) - 1
    operation_count = 0

    @cache
    def get_tidset(item: int) -> int:
        indptr, row_indices = data.tidlists
        bits = np.zeros(data.n_distinct_rows, bool)
        bits[bit_by_row[row_indices[indptr[item] : indptr[item + 1]]]] = True
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    def get_available_items(row_bit: int) -> list[int]:
        row = row_by_bit[row_bit]
        items = data.indices[data.indptr[row] : data.indptr[row + 1]]
        return items[is_available[items]].tolist()

    def find_exact_cover(start_item: int) -> Itemset | None:
        nonlocal operation_count
        stack: list[tuple[Itemset, int]] = [((start_item,), 0)]
        backtrack_count = 0
        while (
            stack
            and backtrack_count < MAX_BACKTRACK_COUNT
            and operation_count < MAX_BITSET_OPERATION_COUNT
        ):
            partial_cover, covered_mask = stack.pop()
            covered_mask |= get_tidset(partial_cover[-1])
            if covered_mask == all_rows_mask:
                return tuple(sorted(partial_cover))
            first_uncovered_bit = (~covered_mask & (covered_mask + 1)).bit_length() - 1
            items = get_available_items(first_uncovered_bit)
            operation_count += len(items) * (data.n_distinct_rows + COMPARISON_OVERHEAD_BITS)
            extensions = [item for item in items if not get_tidset(item) & covered_mask]
            extensions.sort(
                key=lambda item: -abs(item_positions[item] - item_positions[start_item])
            )
            stack += [((*partial_cover, item), covered_mask) for item in extensions]
            if not extensions:
                backtrack_count += 1
        return None

    columns = []
    for start_item in sorted(get_available_items(0), key=item_positions.__getitem__):
        if is_available[start_item] and (column := find_exact_cover(start_item)):
            columns.append(column)
            is_available[list(column)] = False
    return columns
