"""A numba type for SIMD vectors of 8 x int64, with lane-wise `&`, `|`, `^`, `+`, `-`, `<<`, `>>`.

LLVM lowers it to the widest instructions that the CPU has. Numba's array loops would store every
intermediate result in memory.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .intrinsics import emit_broadcast, emit_element_pointer

WORDS_PER_VECTOR = 8
_BYTES_PER_VECTOR = 8 * WORDS_PER_VECTOR
_LLVM_VECTOR_TYPE = ir.VectorType(ir.IntType(64), WORDS_PER_VECTOR)
SIMDVector = Any
intrinsic: Callable[..., Any] = extending.intrinsic


class _VectorType(types.Type):
    """The numba type of a SIMD vector."""


_vector_type = _VectorType("vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """The numba data model that represents `_VectorType` as an LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR_TYPE)


def allocate_aligned_like(array: np.ndarray) -> np.ndarray:
    """Return zeros of the size and dtype of `array`, aligned so no vector spans two cache lines."""
    buffer = np.zeros(array.nbytes + _BYTES_PER_VECTOR, np.uint8)
    offset = -buffer.ctypes.data % _BYTES_PER_VECTOR
    return buffer[offset : offset + array.nbytes].view(array.dtype)


def _emit_vector_pointer(
    context: Any, builder: Any, array_type: Any, words: Any, index: Any
) -> Any:
    """Emit LLVM IR for the address of the vector `index` of the int64 array `words`."""
    base_address = builder.bitcast(
        emit_element_pointer(context, builder, array_type, words, index.type(0)),
        _LLVM_VECTOR_TYPE.as_pointer(),
    )
    return builder.gep(base_address, [index])


@intrinsic
def load_vector(typing_context: Any, words: Any = None, index: Any = None) -> Any:
    """Return the vector that starts at `words[WORDS_PER_VECTOR * index]`."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, words, *args), align=8)

    return _vector_type(words, types.int64), generate_code


@intrinsic
def store_vector(
    typing_context: Any, words: Any = None, index: Any = None, vector: Any = None
) -> Any:
    """Write `vector` to `words`, starting at `words[WORDS_PER_VECTOR * index]`."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _emit_vector_pointer(context, builder, words, *args[:2]), align=8)

    return types.void(words, types.int64, _vector_type), generate_code


@intrinsic
def broadcast_word(typing_context: Any, word: Any = None) -> Any:
    """Return the vector that has `word` in every lane."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return emit_broadcast(builder, _LLVM_VECTOR_TYPE, args[0])

    return _vector_type(types.int64), generate_code


def _wrap_llvm_intrinsic(name: str, return_type: Any) -> Any:
    """Return a numba intrinsic that calls `llvm.<name>` on a vector and returns `return_type`."""

    @intrinsic
    def call_intrinsic(typing_context: Any, vector: Any = None) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
            signature = ir.FunctionType(context.get_value_type(return_type), [_LLVM_VECTOR_TYPE])
            symbol = f"llvm.{name}.v8i64"
            function = cgutils.get_or_insert_function(builder.module, signature, symbol)
            return builder.call(function, args)

        return return_type(_vector_type), generate_code

    return call_intrinsic


count_lane_bits = _wrap_llvm_intrinsic("ctpop", _vector_type)
sum_lanes = _wrap_llvm_intrinsic("vector.reduce.add", types.int64)


@intrinsic
def has_unequal_lanes(typing_context: Any, first: Any = None, second: Any = None) -> Any:
    """Return whether the vectors `first` and `second` differ in any lane."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lane_mask = builder.bitcast(builder.icmp_signed("!=", *args), ir.IntType(WORDS_PER_VECTOR))
        return builder.icmp_signed("!=", lane_mask, lane_mask.type(0))

    return types.boolean(_vector_type, _vector_type), generate_code


def _register_operator(python_operator: Callable[..., Any], instruction: str) -> None:
    """Implement the binary `python_operator` on vectors with the LLVM `instruction`."""

    @type_callable(python_operator)
    def create_typer(context: Any) -> Any:
        return lambda first, second: _vector_type if first == second == _vector_type else None

    @lower_builtin(python_operator, _VectorType, _VectorType)
    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_register_operator(operator.and_, "and_")
_register_operator(operator.or_, "or_")
_register_operator(operator.xor, "xor")
_register_operator(operator.add, "add")
_register_operator(operator.sub, "sub")
_register_operator(operator.lshift, "shl")
_register_operator(operator.rshift, "lshr")
