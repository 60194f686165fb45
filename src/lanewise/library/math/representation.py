"""Functions of a float's exponent and its neighbours. All are exact."""

import numpy as np

from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, Word, constants, from_bits, scale, to_bits


def binade(x: Real) -> Real:
    """The largest power of two up to `abs(x)`, or zero for a subnormal."""
    return from_bits(to_bits(x) & to_bits(constants(x).INF))


def normalize(x: Real) -> tuple[Real, Word]:
    """`frexp` of a finite number other than zero, with an exponent as wide as `x`."""
    c = constants(x)
    subnormal = abs(x) < c.MIN_NORMAL
    bits = to_bits(x * c.INTEGRAL if subnormal else x)
    field = bits & to_bits(c.INF)
    exponent = (field >> c.MANTISSA) - (c.BIAS - 1)
    mantissa = from_bits(bits ^ field | to_bits(c.Float(0.5)))
    return mantissa, exponent - c.MANTISSA if subnormal else exponent


def _ordinary(x: Real) -> Word:
    return (x != 0) & (abs(x) < constants(x).INF)


def frexp(x: Real) -> tuple[Real, int]:
    mantissa, exponent = normalize(x)
    return (mantissa, int(exponent)) if _ordinary(x) else (x, 0)


def ldexp(x: Real, n: int) -> Real:
    c = constants(x)
    mantissa, exponent = normalize(x)
    total = exponent + c.Int(min(max(n, -4 * c.BIAS), 4 * c.BIAS))
    reach = c.Int(c.BIAS + c.MANTISSA + 2)  # past this, every result is zero or infinite
    return scale(mantissa, min(max(total, -reach), reach)) if _ordinary(x) else x


def nextafter(x: Real, y: Real) -> Real:
    c = constants(x)
    bits = to_bits(x)
    moved = from_bits(bits + 1 if (x < y) == (x > 0) else bits - 1)
    moved = np.copysign(c.MIN_SUBNORMAL, y) if x == 0 else moved
    return moved if (x < y) | (x > y) else y if x == y else x + y


def ulp(x: Real) -> Real:
    c = constants(x)
    return max(binade(x) * c.EPSILON, c.MIN_SUBNORMAL) if x == x else x


def spacing(x: Real) -> Real:
    """NumPy's step away from zero, which is positive at both zeros and NaN at infinity."""
    c = constants(x)
    step = from_bits(to_bits(x) + 1) - x
    return c.MIN_SUBNORMAL if x == 0 else step
