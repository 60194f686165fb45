"""The error function and its complement."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, polynomial
from lanewise.library.math.exponential import (
    exp_reduced,
    reduce,
    reduce_extended,
    scale_any,
    scale_normal,
)


def erf(x: Real) -> Real:
    c = constants(x)
    a = abs(x)
    if a > 1.0:
        r, rounded = reduce(polynomial(min(a, c.ERF_LIMIT) - 1.0, c.ERF_TAIL))
        return np.copysign(1.0 - scale_normal(exp_reduced(r), rounded), x)
    return fma(x, polynomial(x * x, c.ERF), x)


def erfc(x: Real) -> Real:
    """`exp(-a * a)` times a factor that is smooth over the whole half line, for `a = abs(x)`."""
    c = constants(x)
    a = min(abs(x), c.ERFC_LIMIT)
    # (a - pivot) / (a + pivot), in a form that keeps the low bits of a small `a`.
    p = polynomial(fma(a / (a + c.ERFC_PIVOT), 2.0, -1.0), c.ERFC)
    # The factor (1 + p) / (1 + 2a), and what its roundings lost.
    inverse = 1.0 / fma(a, 2.0, 1.0)
    factor = fma(p, inverse, inverse)
    factor_lo = (fma(factor, -2.0 * a, 1.0) - factor + p) * inverse
    square = a * a
    r, rounded = reduce_extended(-square, fma(-a, a, square))
    growth = exp_reduced(r)
    tail = scale_any(fma(growth, factor, growth * factor_lo), rounded, rounded - c.ROUNDER)
    return 2.0 - tail if x < 0 else tail if x != 0 else c.ONE
