"""Operators and small functions that are easier to say in Python than in IR.

Each works on any type that makes sense for it, and gives that type back.
"""

import math
from typing import Any

import numpy as np

from lanewise.language.bits import cast, clz, fma, popcount
from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__


def float_mod(a: Any, b: Any) -> Any:
    """`a % b`, which has the sign of `b`."""
    rest = np.fmod(a, b)
    if rest == 0:
        return np.copysign(rest, b)
    return rest + b if (b < 0) != (rest < 0) else rest


def float_floordiv(a: Any, b: Any) -> Any:
    """`a // b`, consistent with `a % b` even where `a / b` rounds to a whole number."""
    rest = np.fmod(a, b)
    quotient = (a - rest) / b
    if rest != 0 and (b < 0) != (rest < 0):
        quotient -= 1
    whole = np.floor(quotient)
    if quotient - whole > 0.5:
        whole += 1
    plain = a / b
    return plain if b == 0 else np.copysign(whole, plain) if quotient == 0 else whole


def exact_quotient(a: int, b: int) -> float:
    """`a / b`, by long division to more bits than a float has, with a sticky last one."""
    if b == 0:
        return float(a) / 0.0
    divisor = cast(abs(b), np.uint64)
    quotient, rest = divmod(cast(abs(a), np.uint64), divisor)
    scale = 1.0 if (a < 0) == (b < 0) else -1.0
    while rest != 0 and quotient < 2**62:
        bit = 2 * rest >= divisor
        quotient, rest = 2 * quotient + bit, 2 * rest - divisor * bit
        scale *= 0.5
    return float(quotient | (rest != 0)) * scale


def truncated_mod(a: Any, b: Any) -> Any:
    """C's remainder of integers, which has the sign of `a`."""
    if b == 0:
        raise ZeroDivisionError("integer modulo by zero")
    rest = a % b
    return type(a)(rest - b) if rest != 0 and (a < 0) != (b < 0) else rest


def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    if (a | b) >> 32 == 0:
        return a * b % modulus
    total = np.uint64(0)
    while b != 0:  # the modulus is at most 2**63, so no sum overflows
        if b & 1:
            total = (total + a) % modulus
        a, b = (a + a) % modulus, b >> 1
    return total


def modular_power(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if exponent < 0:
        raise ValueError("in a kernel, pow() with a modulus needs an exponent of at least 0")
    size = cast(abs(modulus), np.uint64)
    factor, result = cast(base % abs(modulus), np.uint64), np.uint64(1) % size
    while exponent > 0:
        if exponent & 1:
            result = _modular_product(result, factor, size)
        factor, exponent = _modular_product(factor, factor, size), exponent >> 1
    return int(result) % modulus


def bit_length(n: int) -> int:
    return 64 - clz(abs(n))


def bit_count(n: Any) -> int:
    return popcount(abs(n))


def is_integer(x: Any) -> bool:
    return bool(x - np.floor(x) == 0)


def sign(x: Any) -> Any:
    """`np.sign`. ml_dtypes keeps the sign of a zero, and NumPy's own floats do not."""
    one, zero = type(x)(1), type(x)(0) if isinstance(x, np.floating) else x
    return one if x > 0 else type(x)(0 - one) if x < 0 else zero if x == 0 else x


def reciprocal(x: Any) -> Any:
    if isinstance(x, np.integer):
        return x if abs(x) == 1 else type(x)(0)
    return 1 / x


def heaviside(x: Any, at_zero: Any) -> Any:
    return at_zero if x == 0 else x if x != x else type(x)(x > 0)


def modf(x: Any) -> tuple[Any, Any]:
    whole = type(x)(np.trunc(x))
    return type(x)(np.copysign(0 if math.isinf(x) else x - whole, x)), whole


def degrees(x: Any) -> Any:
    return x * (180 / math.pi)


def radians(x: Any) -> Any:
    return x * (math.pi / 180)


def isclose(a: Any, b: Any, relative: Any, absolute: Any) -> Any:
    if relative < 0 or absolute < 0:
        raise ValueError("tolerances must be non-negative")
    gap = abs(a - b)
    near = gap <= max(relative * max(abs(a), abs(b)), absolute)
    return a == b or (near and not math.isinf(a) and not math.isinf(b))


def isnormal(x: Any, least: Any) -> Any:
    return least <= abs(x) < math.inf


def issubnormal(x: Any, least: Any) -> Any:
    return 0 < abs(x) < least


def float_max(a: Any, b: Any) -> Any:
    """The greater of two floats, where a NaN counts as missing."""
    return a if a > b or b != b else b


def float_min(a: Any, b: Any) -> Any:
    return a if a < b or b != b else b


def round_scaled(x: Any, digits: int) -> Any:
    """Round to some digits as NumPy does, by scaling."""
    scale = 10.0 ** abs(digits)
    return np.rint(x * scale) / scale if digits >= 0 else np.rint(x / scale) * scale


def round_exactly(x: float, digits: int) -> float:
    """Round as Python does: a tie that only the scaling made goes the way of the exact value."""
    scale = 10.0 ** abs(digits)
    scaled = x * scale if digits >= 0 else x / scale
    if not abs(scaled) < 2.0**52:
        return x
    lost = fma(x, scale, -scaled) if digits >= 0 else fma(-scaled, scale, x)
    whole = float(np.rint(scaled))
    if abs(scaled - whole) == 0.5 and lost != 0:
        whole = math.copysign(scaled + math.copysign(0.5, lost), x)
    return whole / scale if digits >= 0 else whole * scale
