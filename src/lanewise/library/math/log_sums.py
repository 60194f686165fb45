"""Logarithms of sums of exponentials, with no overflow on the way.

Equal arguments are a case apart, because the difference of equal infinities is NaN.
"""

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, two_sum
from lanewise.library.math.exponential import exp, exp2
from lanewise.library.math.logarithm import log1p


def _gap(x: Real, y: Real) -> tuple[Real, Real]:
    """`-abs(x - y)` as `hi + lo`. The exponential would magnify the rounding of `hi` alone."""
    hi, lo = two_sum(x, -y)
    return -abs(hi), constants(x).ZERO if lo != lo else lo if hi < 0 else -lo


def logaddexp(x: Real, y: Real) -> Real:
    hi, lo = _gap(x, y)
    ratio = exp(hi)
    return x + constants(x).LN2 if x == y else max(x, y) + log1p(fma(ratio, lo, ratio))


def logaddexp2(x: Real, y: Real) -> Real:
    c = constants(x)
    hi, lo = _gap(x, y)
    ratio = exp2(hi)
    return x + 1.0 if x == y else fma(log1p(fma(ratio, lo * c.LN2, ratio)), c.LOG2_E, max(x, y))
