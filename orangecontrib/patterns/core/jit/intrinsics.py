"""Portable LLVM intrinsics for CPU operations that numba does not expose or would not emit."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..bitset import count_trailing_zeros
from .decorators import force_inline

COMPARE_LANE_COUNT = 16
"""The number of elements that one call of `compare_masked` compares."""
_PREFETCH_FLAGS = 0, 3, 1
"""The arguments of `llvm.prefetch`: read access, maximum locality, data cache."""


def emit_element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any
) -> Any:
    """Emit LLVM IR for the address of `array[index]`. `array_type` is the array's numba type."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def emit_broadcast(builder: Any, vector_type: ir.VectorType, value: Any) -> Any:
    """Emit LLVM IR for a vector of `vector_type` that has `value` in every lane."""
    vector = builder.insert_element(vector_type(None), value, cgutils.int32_t(0))
    zero_indices = ir.VectorType(cgutils.int32_t, vector_type.count)(None)
    return builder.shuffle_vector(vector, vector, zero_indices)


@intrinsic
def compare_masked(
    typing_context: Any, values: Any = None, start: Any = None, mask: Any = None, target: Any = None
) -> Any:
    """Return a bitmask whose bit i is set if `values[start + i] & mask == target`.

    It reads `COMPARE_LANE_COUNT` elements without a bounds check, so they must all be allocated.
    """

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector_type = ir.VectorType(context.get_data_type(values.dtype), COMPARE_LANE_COUNT)
        mask_vector, target_vector = (
            emit_broadcast(
                builder, vector_type, context.cast(builder, word, types.int64, values.dtype)
            )
            for word in args[2:]
        )
        address = builder.bitcast(
            emit_element_pointer(context, builder, values, *args[:2]), vector_type.as_pointer()
        )
        masked_values = builder.and_(builder.load(address, align=1), mask_vector)
        match_mask = builder.bitcast(
            builder.icmp_signed("==", masked_values, target_vector), ir.IntType(COMPARE_LANE_COUNT)
        )
        return builder.zext(match_mask, ir.IntType(64))

    return types.int64(values, types.int64, types.int64, types.int64), generate_code


@force_inline
def find_first_match(values: np.ndarray, start: int, mask: int, target: int) -> int:
    """Return the first index i >= `start` with `values[i] & mask == target`. One must exist."""
    while not compare_masked(values, start, mask, target):
        start += COMPARE_LANE_COUNT
    return start + count_trailing_zeros(compare_masked(values, start, mask, target))


@intrinsic
def select_branchless(
    typing_context: Any, condition: Any = None, if_true: Any = None, if_false: Any = None
) -> Any:
    """Return `if_true` or `if_false` without a branch, for an unpredictable `condition`."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        selected = builder.select(*args)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return types.int64(types.boolean, types.int64, types.int64), generate_code


@intrinsic
def move_elements(
    typing_context: Any,
    values: Any = None,
    source: Any = None,
    count: Any = None,
    destination: Any = None,
) -> Any:
    """Copy `count` elements of `values` from index `source` to `destination`, as memmove does."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        source_address = emit_element_pointer(context, builder, values, args[0], args[1])
        destination_address = emit_element_pointer(context, builder, values, args[0], args[3])
        item_size = values.dtype.bitwidth // 8
        cgutils.raw_memmove(builder, destination_address, source_address, args[2], item_size)

    return types.void(values, types.int64, types.int64, types.int64), generate_code


@intrinsic
def prefetch_element(typing_context: Any, values: Any = None, index: Any = None) -> Any:
    """Prefetch `values[index]` into the CPU cache. `index` may be out of bounds."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(
            emit_element_pointer(context, builder, values, *args), cgutils.voidptr_t
        )
        flags = [cgutils.int32_t(flag) for flag in _PREFETCH_FLAGS]
        signature = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0i8")
        builder.call(function, [address, *flags])

    return types.void(values, types.int64), generate_code
