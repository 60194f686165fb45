"""The gamma function and its logarithm, both from `log(abs(gamma(x)))` in extended precision."""

import numpy as np

from lanewise.language.bits import cast, fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, polynomial, two_sum
from lanewise.library.math.exponential import exp_reduced, reduce_extended, scale_any
from lanewise.library.math.logarithm import log_extended

# Reflection rounds a sine, which would show near the zeros of lgamma. No float below this is close
# to one, and above it the recurrence's product fits an `f32`.
REFLECT_BELOW = -20.0


def _stirling(z: Real, z_lo: Real) -> tuple[Real, Real]:
    """`lgamma(z + z_lo)` as `hi + lo`, for `z` from `STIRLING_FROM` up."""
    c = constants(z)
    log_hi, log_lo = log_extended(z)
    log_less_one, log_lo = two_sum(log_hi - 1.0, log_lo)
    inverse = 1.0 / z
    series = inverse * polynomial(inverse * inverse, c.STIRLING)
    slope = fma(inverse, -0.5 - series, log_less_one + 1.0)
    product = (z - 0.5) * log_less_one
    lo = fma(z - 0.5, log_lo, fma(z - 0.5, log_less_one, -product))
    hi, lost = two_sum(product, c.STIRLING_OFFSET)
    return hi, series + (fma(z_lo, slope, lo) + (lost + c.STIRLING_OFFSET_LO))


def _log_gamma(x: Real) -> tuple[Real, Real]:
    """`lgamma(x)` as `hi + lo` away from the poles. After an overflow, only `hi` is meaningful.

    Moves the argument to where Stirling's series holds, then divides by what that multiplied.
    """
    c = constants(x)
    z, z_lo = x, c.ZERO
    divisor, divisor_lo = c.ONE, c.ZERO
    if x < REFLECT_BELOW:
        # abs(gamma(-z)) = 1 / (gamma(z) * z * sin(pi * r) / pi)
        z = -x
        r = abs(z - np.rint(z))
        span = z * r
        bend = r * r * polynomial(r * r, c.SINC)
        divisor = fma(span, bend, span)
        divisor_lo = fma(span, bend, span - divisor) + fma(z, r, -span) * (1.0 + bend)
    steps = c.ZERO
    while z < c.STIRLING_FROM:
        product = divisor * z
        divisor_lo = fma(divisor_lo, z, fma(divisor, z_lo, fma(divisor, z, -product)))
        divisor = product
        steps += 1.0
        z, z_lo = two_sum(x, steps)
    hi, lo = _stirling(z, z_lo)
    hi, lo = (-hi, -lo) if x < REFLECT_BELOW else (hi, lo)
    log_hi, log_lo = log_extended(abs(divisor))
    hi, lost = two_sum(hi, -log_hi)
    return hi, lo + (lost - (log_lo + divisor_lo / divisor))


def gamma(x: Real) -> Real:
    c = constants(x)
    whole = np.floor(x)
    if x == whole:
        if x <= 0:
            return 1.0 / x if x == 0 else c.NAN
        if x <= len(c.FACTORIALS):
            return c.FACTORIALS[cast(x, np.int32) - 1]
    hi, lo = _log_gamma(min(x, c.EXP_LIMIT))  # gamma has overflowed long before exp does
    hi, lo = two_sum(hi, lo)
    r, rounded = reduce_extended(hi, lo)
    magnitude = scale_any(exp_reduced(r), rounded, hi * c.LOG2_E)
    return -magnitude if (x < 0) & (2.0 * np.floor(0.5 * whole) != whole) else magnitude


def lgamma(x: Real) -> Real:
    c = constants(x)
    # Adding zero makes the results at 1 and 2 positive zeros.
    if abs(x - 1.0) <= 0.25:
        return fma(x - 1.0, polynomial(x - 1.0, c.LGAMMA_ONE), 0.0)
    if abs(x - 2.0) <= 0.25:
        return fma(x - 2.0, polynomial(x - 2.0, c.LGAMMA_TWO), 0.0)
    hi, lo = _log_gamma(x)
    # Poles, overflow and infinite arguments all leave a NaN in the low part.
    return hi + lo if lo == lo else abs(x) + c.INF
