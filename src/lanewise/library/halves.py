"""Conversions of the 16-bit floats, on their bits, for devices that have no instruction."""

from typing import Any

import numpy as np

from lanewise.language.bits import bitcast, cast
from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__

_F16_TO_F32_BIAS = (127 - 15) << 23


def f16_to_f32(half: Any) -> Any:
    word = np.uint32(half)
    body = (word & 0x7FFF) << 13
    if body >= 0x7C00 << 13:
        body |= 0x7F800000
    elif body >= 0x0400 << 13:
        body += _F16_TO_F32_BIAS
    else:
        body = bitcast(np.float32(np.int32(word & 0x3FF)) * 2.0**-24, np.uint32)
    return bitcast(body | (word & 0x8000) << 16, np.float32)


def f32_to_f16(x: Any) -> Any:
    word = bitcast(x, np.uint32)
    size = word & 0x7FFFFFFF
    if x != x:
        body = np.uint32(0x7E00)
    elif abs(x) >= 65520:
        body = np.uint32(0x7C00)
    elif abs(x) < 2.0**-14:
        body = cast(np.int32(np.rint(abs(x) * 2.0**24)), np.uint32)
    else:
        body = (size - _F16_TO_F32_BIAS + 0xFFF + (size >> 13 & 1)) >> 13
    return cast(body | word >> 16 & 0x8000, np.uint16)


def f32_to_bf16(x: Any) -> Any:
    word = bitcast(x, np.uint32)
    rounded = word | 0x400000 if x != x else word + 0x7FFF + (word >> 16 & 1)
    return cast(rounded >> 16, np.uint16)


def f64_to_odd_f32(x: Any) -> Any:
    """Round to odd, so that rounding the result again equals rounding once."""
    near = np.float32(x)
    word = bitcast(near, np.uint32)
    if np.float64(near) != x and x == x:
        word = (word - 1 if abs(np.float64(near)) > abs(x) else word) | 1
    return bitcast(word, np.float32)


def _step(x: Any, upward: Any) -> Any:
    """The neighbour of a 16-bit float that is not NaN."""
    word = bitcast(x, np.uint16)
    if x == 0:
        word = np.uint16(1 if upward else 0x8001)
    else:
        word = np.uint16(word + 1 if upward == (x > 0) else word - 1)
    return bitcast(word, type(x))


def nextafter(x: Any, y: Any) -> Any:
    """Step towards `y`. Of equal values, `f16` gives the first, and `bf16` the second."""
    if x == y:
        return x if isinstance(x, np.float16) else y
    return _step(x, x < y) if x == x and y == y else x + y


def spacing(x: Any) -> Any:
    """The gap to a neighbour: upward for NumPy's `f16`, away from zero for ml_dtypes' `bf16`."""
    upward = isinstance(x, np.float16) or not np.signbit(x)
    return _step(x, upward) - x if np.isfinite(x) else x - x
