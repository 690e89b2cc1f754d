"""Bitsets as arrays of int64 words. Signed, as numba promotes int64 with uint64 to float."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .jit.decorators import force_inline


@intrinsic
def popcount(typing_context: Any, word: Any = None) -> Any:
    """Return the number of set bits in `word`."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def count_trailing_zeros(typing_context: Any, word: Any = None) -> Any:
    """Return the index of the lowest set bit in `word`, or 64 if `word` is 0."""

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate_code


@force_inline
def count_words(n_bits: int) -> int:
    """Return the number of words that a bitset of `n_bits` needs."""
    return (n_bits + 63) >> 6


@force_inline
def has_bit(words: np.ndarray, index: int) -> bool:
    return (words[index >> 6] >> (index & 63)) & 1 != 0


@force_inline
def set_bit(words: np.ndarray, index: int) -> None:
    words[index >> 6] |= 1 << (index & 63)
