"""Correctly rounded `f32` division and square root, for a device whose own are approximate.

The device estimates a result of 25 bits from the mantissas, and its remainder corrects that. The
remainder is small, so it is right even though the products that give it wrap in 32 bits.
"""

from typing import Any

import numpy as np

from lanewise.language.bits import bitcast, cast, clz
from lanewise.language.semantics import LIBRARY as __lw_semantics__

_BIAS, _MANTISSA, _INFINITY = 127, 23, 0x7F80_0000
_SIGN = -(2**31)


def _is_ordinary(bits: Any) -> Any:
    """Whether these are the bits of a positive finite number."""
    return (bits > 0) & (bits < _INFINITY)


def _unpacked(bits: Any) -> tuple[Any, Any]:
    """A mantissa of 24 bits, and the exponent of its first."""
    shift = cast(max(clz(bits) - 8, 0), np.int32)  # of a subnormal number
    bits <<= shift
    return bits & (2**_MANTISSA - 1) | 2**_MANTISSA, (bits >> _MANTISSA) - _BIAS - shift


def _packed(mantissa: Any, is_inexact: Any, exponent: Any) -> Any:
    """The bits of the nearest float, for a mantissa of 25 bits that has been rounded down."""
    biased = min(max(exponent + _BIAS, 1), 255)
    dropped = min(1 + max(1 - _BIAS - exponent, 0), 26)
    kept, half = mantissa >> dropped, np.int32(1) << (dropped - 1)
    lost = mantissa & (2 * half - 1)
    rises = (lost > half) | ((lost == half) & (is_inexact | (kept & 1 == 1)))
    return _INFINITY if biased == 255 else ((biased - 1) << _MANTISSA) + kept + rises


def floor_quotient(a: Any, b: Any, estimate: Any) -> tuple[Any, Any]:
    """`divmod(a << 24, b)`."""
    rest = (a << 24) - estimate * b
    while rest < 0:
        estimate, rest = estimate - 1, rest + b
    while rest >= b:
        estimate, rest = estimate + 1, rest - b
    return estimate, rest


def floor_root(a: Any, estimate: Any) -> tuple[Any, Any]:
    """`isqrt(a << 25)`, and what its square leaves."""
    rest = (a << 25) - estimate * estimate
    while rest < 0:
        estimate, rest = estimate - 1, rest + 2 * estimate - 1
    while rest > 2 * estimate:
        estimate, rest = estimate + 1, rest - 2 * estimate - 1
    return estimate, rest


def rounded_quotient(x: Any, y: Any) -> Any:
    top, bottom = bitcast(x, np.int32), bitcast(y, np.int32)
    if not (_is_ordinary(top & ~_SIGN) & _is_ordinary(bottom & ~_SIGN)):
        return x / y
    (a, exponent), (b, lowering) = _unpacked(top & ~_SIGN), _unpacked(bottom & ~_SIGN)
    if a < b:
        a, exponent = 2 * a, exponent - 1
    estimate = cast(np.float32(a) / np.float32(b) * 2**24, np.int32)
    quotient, rest = floor_quotient(a, b, estimate)
    size = _packed(quotient, rest != 0, exponent - lowering)
    return bitcast(size | (top ^ bottom) & _SIGN, np.float32)


def rounded_root(x: Any) -> Any:
    if not _is_ordinary(bitcast(x, np.int32)):
        return np.sqrt(x)
    a, exponent = _unpacked(bitcast(x, np.int32))
    a <<= exponent & 1
    root, rest = floor_root(a, cast(np.sqrt(np.float32(a) * 2**25), np.int32))
    return bitcast(_packed(root, rest != 0, exponent >> 1), np.float32)
