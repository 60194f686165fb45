"""Exact remainders, by long division whose digits are as wide as a mantissa."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, flip_sign, to_bits
from lanewise.library.math.representation import binade, normalize


def _step(a: Real, b: Real) -> Real:
    """`a` modulo `b`, for a quotient that fits the mantissa. It can only round one too high."""
    rest = fma(-np.trunc(a / b), b, a)
    return rest + b if rest < 0 else rest


def _long_division(a: Real, b: Real) -> Real:
    c = constants(a)
    rest = a if (a < c.INF) & (b > 0) else c.NAN
    mantissa, _ = normalize(b)
    while rest >= b:
        # Any `b * 2**k` leaves the remainder as it is. This one fills the quotient's mantissa.
        rest = _step(rest, max(b, mantissa * binade(rest) * (4.0 * c.EPSILON)))
    return rest


def _modulo(a: Real, b: Real) -> Real:
    c = constants(a)
    rest = _step(a, b)
    if not ((a < b * c.INTEGRAL) & (b < c.INF)):
        rest = _long_division(a, b)
    return rest


def fmod(x: Real, y: Real) -> Real:
    return np.copysign(_modulo(abs(x), abs(y)), x)


def remainder(x: Real, y: Real) -> Real:
    """IEEE 754's remainder: the quotient is rounded to nearest, ties to even."""
    b = abs(y)
    rest = _modulo(abs(x), b + b)
    odd = rest >= b
    rest = rest - b if odd else rest
    round_up = (rest > b - rest) | ((rest == b - rest) & odd)
    return flip_sign(rest - b if round_up else rest, to_bits(x))
