"""Array allocation helpers, and a binary max-heap in a record array.

A heap of `size` records occupies the indices 1 to `size`, ordered by the field `priority`. Index 0
is the scratch record, through which records are pushed and popped.
"""

from typing import Any

import numpy as np

from .jit.decorators import jitable

HEAP_SCRATCH_INDEX = 0
HEAP_ROOT_INDEX = 1
_PADDING_BYTES = 128
"""At least one CPU cache line."""


def grow_array(array: np.ndarray, size: int, used_count: int | None = None) -> np.ndarray:
    """Return `array` if it has at least `size` elements, or else a copy with 2 * `size`.

    The copy has the first `used_count` elements of `array` (by default all), followed by zeros.
    """
    if len(array) >= size:
        return array
    resized = np.zeros(2 * size, array.dtype)
    used_count = len(array) if used_count is None else used_count
    resized[:used_count] = array[:used_count]
    return resized


def allocate_padded_record(dtype: np.dtype) -> Any:
    """Return a zeroed record of `dtype`, padded on both sides to prevent false sharing."""
    n_padding_records = 1 + _PADDING_BYTES // dtype.itemsize
    return np.zeros(2 * n_padding_records + 1, dtype)[n_padding_records]


@jitable
def push_heap(heap: np.ndarray, size: int) -> int:
    """Insert the scratch record into `heap`, which has `size` records. Return the new size."""
    index = size + 1
    while index > HEAP_ROOT_INDEX and heap[index >> 1].priority < heap[HEAP_SCRATCH_INDEX].priority:
        heap[index] = heap[index >> 1]
        index >>= 1
    heap[index] = heap[HEAP_SCRATCH_INDEX]
    return size + 1


@jitable
def pop_heap(heap: np.ndarray, size: int) -> int:
    """Move the root of `heap`, which has `size` records, to the scratch. Return the new size."""
    heap[HEAP_SCRATCH_INDEX] = heap[HEAP_ROOT_INDEX]
    index = HEAP_ROOT_INDEX
    while 2 * index < size:
        child = 2 * index
        child += child + 1 < size and heap[child + 1].priority > heap[child].priority
        if heap[child].priority <= heap[size].priority:
            break
        heap[index] = heap[child]
        index = child
    heap[index] = heap[size]
    return size - 1
