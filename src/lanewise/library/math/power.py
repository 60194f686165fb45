"""`pow`, as `exp(y * log(x))`. The product needs an exponent's width of extra bits."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants
from lanewise.library.math.exponential import exp_reduced, reduce_extended, scale_any, scale_normal
from lanewise.library.math.logarithm import log_extended


def pow(x: Real, y: Real) -> Real:
    c = constants(x)
    log_hi, log_lo = log_extended(abs(x))
    hi = y * log_hi
    r, rounded = reduce_extended(hi, fma(y, log_lo, fma(y, log_hi, -hi)))
    p = exp_reduced(r)
    result = scale_normal(p, rounded)
    if not ((abs(hi) < (c.BIAS - 3) * c.LN2) & (x > 0)):
        result = _special(x, y, scale_any(p, rounded, hi * c.LOG2_E))
    return result


def _special(x: Real, y: Real, magnitude: Real) -> Real:
    """Apply C's rules for signs and special values to `exp(y * log(abs(x)))`."""
    c = constants(x)
    integral = np.floor(y) == y
    odd = integral & (2.0 * np.floor(0.5 * y) != y)
    result = c.ONE if (y == 0) | (x == 1) | ((x == -1) & integral) else magnitude
    result = np.copysign(result, x) if odd else result
    return result if integral | (x >= 0) | (x == -c.INF) else c.NAN
