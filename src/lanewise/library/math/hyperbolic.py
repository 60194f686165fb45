"""Hyperbolic sine, cosine and tangent, from one exponential of `abs(x)`."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, polynomial
from lanewise.library.math.exponential import exp_reduced, expm1_reduced, reduce, scale_normal


def _half_exp(a: Real) -> Real:
    """`exp(a) / 2`, which is finite a little further than `exp(a)`."""
    c = constants(a)
    r, rounded = reduce(min(a, c.COSH_LIMIT))
    return 2.0 * exp_reduced(r) * scale_normal(c.Float(0.25), rounded)


def sinh(x: Real) -> Real:
    a, z = abs(x), x * x
    half = _half_exp(a)
    small = fma(a * z, polynomial(z, constants(x).SINH), a)
    return np.copysign(small if a < 1.0 else half - 0.25 / half, x)


def cosh(x: Real) -> Real:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def tanh(x: Real) -> Real:
    c = constants(x)
    r, rounded = reduce(min(2.0 * abs(x), c.Float(c.MANTISSA)))  # from there on, the result is 1
    power = scale_normal(c.ONE, rounded)
    grown = fma(power, expm1_reduced(r), power - 1.0)
    return np.copysign(grown / (grown + 2.0), x)
