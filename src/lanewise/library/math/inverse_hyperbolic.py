"""Inverse hyperbolic functions, each as one `log1p` whose argument has no cancellation."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants
from lanewise.library.math.logarithm import log1p


def _log1p_or_doubled(a: Real, argument: Real) -> Real:
    """`log1p(argument)`, or `log(2 * a)` where that is the same and `a * a` might overflow."""
    c = constants(a)
    huge = a > c.SQUARE_MAX
    return log1p(a if huge else argument) + (c.LN2 if huge else c.ZERO)


def asinh(x: Real) -> Real:
    a = abs(x)
    return np.copysign(_log1p_or_doubled(a, fma(a, a / (1.0 + np.sqrt(fma(a, a, 1.0))), a)), x)


def acosh(x: Real) -> Real:
    t = x - 1.0
    result = _log1p_or_doubled(x, t + np.sqrt(fma(t, t, t + t)))
    return result if x >= 1.0 else constants(x).NAN


def atanh(x: Real) -> Real:
    a = abs(x)
    ratio = a / (1.0 - a)
    return np.copysign(0.5 * log1p(2.0 * (fma(a, ratio, a) if a < 0.5 else ratio)), x)
