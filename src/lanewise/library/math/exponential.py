"""Exponentials, as `2**n * exp(r)` with `|r| <= log(2) / 2`.

The integer `n` travels as `ROUNDER + n`, called `rounded`. That float holds `n` in its low bits, so
no conversion to an integer is needed.
"""

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, from_bits, polynomial, scale, to_bits


def reduce(x: Real) -> tuple[Real, Real]:
    """`r` and `rounded` such that `x = r + n * log(2)`."""
    c = constants(x)
    rounded = fma(x, c.LOG2_E, c.ROUNDER)
    n = rounded - c.ROUNDER
    return fma(n, -c.LN2_LO, fma(n, -c.LN2, x)), rounded


def reduce_extended(hi: Real, lo: Real) -> tuple[Real, Real]:
    """`reduce(hi + lo)`, without the rounding of that sum."""
    c = constants(hi)
    rounded = fma(hi + lo, c.LOG2_E, c.ROUNDER)
    n = rounded - c.ROUNDER
    return fma(n, -c.LN2, hi) + fma(n, -c.LN2_LO, lo), rounded


def exp_reduced(r: Real) -> Real:
    return fma(fma(polynomial(r, constants(r).EXP), r, 1.0), r, 1.0)


def expm1_reduced(r: Real) -> Real:
    return fma(r * r, polynomial(r, constants(r).EXPM1), r)


def scale_normal(p: Real, rounded: Real) -> Real:
    """`p * 2**n`, where that is a normal number."""
    return from_bits(to_bits(p) + (to_bits(rounded) << constants(p).MANTISSA))


def scale_any(p: Real, rounded: Real, estimate: Real) -> Real:
    """`p * 2**n` for any `n`. Far out of range only `estimate`, which is about `n`, is read."""
    c = constants(p)
    beyond = c.ZERO if estimate < 0 else estimate + c.INF
    result = scale(p, to_bits(rounded) - to_bits(c.ROUNDER))
    return result if abs(estimate) < 1.5 * c.BIAS else beyond


def _assemble(p: Real, rounded: Real) -> Real:
    c = constants(p)
    n = rounded - c.ROUNDER
    result = scale_normal(p, rounded)
    if not abs(n) < c.BIAS - 1:
        result = scale_any(p, rounded, n)
    return result


def exp(x: Real) -> Real:
    r, rounded = reduce(x)
    return _assemble(exp_reduced(r), rounded)


def exp2(x: Real) -> Real:
    c = constants(x)
    rounded = x + c.ROUNDER
    r = x - (rounded - c.ROUNDER)
    return _assemble(fma(polynomial(r, c.EXP2), r, 1.0), rounded)


def expm1(x: Real) -> Real:
    c = constants(x)
    r, rounded = reduce(min(max(x, -c.Float(c.MANTISSA)), c.EXP_LIMIT))
    half_power = scale_normal(c.Float(0.5), rounded)  # 2**n itself may overflow
    result = 2.0 * fma(half_power, expm1_reduced(r), half_power - 0.5)
    return x if abs(x) < 0.25 * c.EPSILON else result
