"""A compressed representation of the candidates of Krimp and SHrimp.

An *itemset interval* has required items, and optional items that occur in every row that contains
the required ones. Its itemsets, the required items with any subset of the optional ones, all have
the same tidset. Each frequent itemset of two or more items is in exactly one interval; the 5.6
billion of the mushroom data form fewer than a million intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..jit.decorators import create_record_dtype, force_inline
from ..matching import Itemset, pack_itemsets

INTERVAL_DTYPE = create_record_dtype(
    start=np.int64,  # index of the first item in `tagged_items`
    size=np.int32,  # required and optional items
    n_required=np.int32,
    support=np.int32,
    max_uncovered_length=np.int32,  # no longer itemset of the interval is uncovered in any row
)


class ItemsetIntervals(NamedTuple):
    """Itemset intervals, as `INTERVAL_DTYPE` records that refer to slices of `tagged_items`."""

    records: np.ndarray
    tagged_items: np.ndarray
    """The items of each interval in increasing order, encoded by `tag_item`."""


@force_inline
def tag_item(item: Any, is_optional_item: Any) -> Any:
    """Return `item` shifted left, with `is_optional_item` in the lowest bit."""
    return 2 * item + is_optional_item


@force_inline
def untag_item(tagged_item: int) -> int:
    return tagged_item >> 1


@force_inline
def is_optional(tagged_item: int) -> bool:
    return tagged_item & 1 != 0


@dataclass(frozen=True)
class SupportRange:
    """The intervals from `min_support` up to the previous range, sorted by decreasing support."""

    intervals: ItemsetIntervals
    min_support: int
    is_complete: bool = True
    """False if mining halted, so that only intervals of the most frequent items are included."""

    @classmethod
    def from_intervals(
        cls,
        records: np.ndarray,
        tagged_items: np.ndarray,
        min_support: int,
        is_complete: bool = True,
    ) -> "SupportRange":
        """Return the range of the interval `records`, which may be in any order."""
        order = np.argsort(-records["support"], kind="stable")
        return cls(ItemsetIntervals(records.take(order), tagged_items), min_support, is_complete)

    @classmethod
    def from_itemsets(
        cls, itemsets: Sequence[Itemset], supports: np.ndarray, min_support: int
    ) -> "SupportRange":
        """Return a range with one interval for each of the `itemsets` that has `min_support`."""
        indptr, items = pack_itemsets(itemsets)
        records = np.zeros(len(itemsets), INTERVAL_DTYPE)
        records["start"] = indptr[:-1]
        records["support"] = supports
        records["size"] = records["max_uncovered_length"] = records["n_required"] = np.diff(indptr)
        is_frequent = supports >= min_support
        return cls.from_intervals(records[is_frequent], tag_item(items, False), min_support)
