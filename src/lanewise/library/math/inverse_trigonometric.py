"""Inverse sine, cosine and tangent, as a multiple of `pi / 4` plus a small angle."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, polynomial, to_bits


def _add_right_angles(count: Real, angle: Real) -> Real:
    c = constants(angle)
    return fma(count, c.HALF_PI, fma(count, c.HALF_PI_LO, angle))


def _small_angle(a: Real) -> Real:
    """`asin(a)` up to a half. Above that, `acos(a)`, which is `2 * asin(sqrt((1 - a) / 2))`."""
    c = constants(a)
    folded = fma(a, -0.5, 0.5)
    z, s = (folded, 2.0 * np.sqrt(folded)) if a > 0.5 else (a * a, a)
    return fma(s * z, polynomial(z, c.ASIN), s)


def asin(x: Real) -> Real:
    angle = _small_angle(abs(x))
    return np.copysign(_add_right_angles(constants(x).ONE, -angle) if abs(x) > 0.5 else angle, x)


def acos(x: Real) -> Real:
    c = constants(x)
    angle = np.copysign(_small_angle(abs(x)), x)
    count = c.ZERO if x > 0.5 else c.Float(2) if x < -0.5 else c.ONE
    return _add_right_angles(count, angle if abs(x) > 0.5 else -angle)


def _atan_reduced(q: Real) -> Real:
    z = q * q
    return fma(q * z, polynomial(z, constants(q).ATAN), q)


def atan(x: Real) -> Real:
    c = constants(x)
    a = abs(x)
    count, above, below = (c.Float(0.5), a - 1.0, a + 1.0) if a > 0.5 else (c.ZERO, a, c.ONE)
    count, above, below = (c.ONE, -c.ONE, a) if a > 2.0 else (count, above, below)
    return np.copysign(_add_right_angles(count, _atan_reduced(above / below)), x)


def atan2(y: Real, x: Real) -> Real:
    c = constants(x)
    steep = abs(y) > abs(x)
    small, large = (abs(x), abs(y)) if steep else (abs(y), abs(x))
    # Near the diagonal, measure from it. The difference is exact; halving keeps the sum finite.
    diagonal = (small + small >= large) & (small > 0) & ((large < c.INF) | (small == large))
    half = c.Float(0.5) if large > 1.0 else c.ONE
    above, below = (
        (half * (small - large), fma(half, small, half * large)) if diagonal else (small, large)
    )
    angle = _atan_reduced(c.ZERO if small == large else above / below)
    count = c.Float(0.5) if diagonal else c.ZERO
    count, angle = (1.0 - count, -angle) if steep else (count, angle)
    count, angle = (2.0 - count, -angle) if to_bits(x) < 0 else (count, angle)
    return np.copysign(_add_right_angles(count, angle), y)
