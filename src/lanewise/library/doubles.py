"""Between an f32 and the bits of a double, for devices that have no doubles."""

from typing import Any

import numpy as np

from lanewise.language.bits import bitcast, cast, clz
from lanewise.language.semantics import LIBRARY as __lw_semantics__

_EXTRA_BITS = 52 - 23
_EXTRA_BIAS = 1023 - 127


def f32_to_f64_bits(x: Any) -> Any:
    word = bitcast(x, np.uint32)
    size = word & 0x7FFFFFFF
    body = np.uint64(size) << _EXTRA_BITS
    if size >= 0x7F800000:
        body |= 0x7FF << 52
    elif size >= 0x00800000:
        body += _EXTRA_BIAS << 52
    elif size != 0:  # move the leading one to where it adds 1 to the exponent
        shift = cast(clz(size), np.uint64) - 8
        body = (body << shift) + (_EXTRA_BIAS - shift << 52)
    return body | np.uint64(word >> 31) << 63


def f64_bits_to_f32(bits: Any) -> Any:
    """Round a double's bits to the nearest f32, and a tie to even."""
    size = bits & (1 << 63) - 1
    exponent: Any = cast(size >> 52, np.int64) - _EXTRA_BIAS
    if size > 0x7FF << 52:
        body = np.uint64(0x7FC00000)
    elif exponent >= 255:
        body = np.uint64(0x7F800000)
    else:
        digits = size & (1 << 52) - 1 | 1 << 52
        shift = cast(min(max(_EXTRA_BITS + 1 - exponent, _EXTRA_BITS), 63), np.uint64)
        nudge = (np.uint64(1) << shift - 1) - 1 + (digits >> shift & 1)
        body = (digits + nudge >> shift) + (cast(max(exponent - 1, 0), np.uint64) << 23)
    return bitcast(cast(body | bits >> 63 << 31, np.uint32), np.float32)
