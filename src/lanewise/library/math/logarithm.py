"""Logarithms, as `e * log(2) + log(m)` with `m` between `sqrt(1/2)` and `sqrt(2)`."""

import numpy as np

from lanewise.language.bits import bitcast, cast, fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, from_bits, polynomial, to_bits


def _split_normal(x: Real) -> tuple[Real, Real]:
    c = constants(x)
    offset = to_bits(x) - to_bits(c.SQRT_HALF)
    m = from_bits((offset & ((1 << c.MANTISSA) - 1)) + to_bits(c.SQRT_HALF))
    # Few CPUs convert 64-bit integers in vector registers.
    return m, c.Float(cast(offset >> c.MANTISSA, np.int32))


def split(x: Real) -> tuple[Real, Real]:
    """`m` and `e` such that `x = m * 2**e`. Where `log(x)` is not finite, `e` is that value."""
    c = constants(x)
    m, e = _split_normal(x)
    smallest = to_bits(c.MIN_NORMAL)
    if bitcast(to_bits(x) - smallest, c.Unsigned) >= c.Unsigned(to_bits(c.INF) - smallest):
        m, e = _split_normal(x * c.INTEGRAL)
        e = e - c.MANTISSA if x < c.INF else x
        e = e if x > 0 else -c.INF if x == 0 else c.NAN
    return m, e


def _log1p_reduced(f: Real) -> Real:
    c = constants(f)
    if isinstance(f, np.float32):
        return fma(f * f, polynomial(f, c.LOG), f)
    # A polynomial in f would need 20 terms. As 2s = f - sf, the leading term stays exact.
    s = f / (2.0 + f)
    z = s * s
    return fma(s, fma(z, polynomial(z, c.LOG), -f), f)


def log_extended(x: Real) -> tuple[Real, Real]:
    """`log(x)` as `hi + lo`, good to about ten more bits than the type has.

    `lo` may reach `hi / 4096`. Where the logarithm is not finite, `hi` alone is meaningful.
    """
    c = constants(x)
    m, e = split(x)
    # log(m) = 2 atanh(u / 2) = u + u**3 / 12 + ..., where u = f / (1 + f / 2).
    f = m - 1.0
    inverse = 1.0 / fma(m, 0.5, 0.5)
    u = f * inverse
    u_lo = fma(-0.5 * f, u, f - u) * inverse
    square = u * u
    cube = square * u
    cube_lo = fma(fma(u, u, -square), u, fma(square, u, -cube))
    linear = fma(e, c.LN2_HEAD, u)
    hi = fma(cube, c.TWELFTH, linear)
    lost = (fma(e, c.LN2_HEAD, -linear) + u) + fma(cube, c.TWELFTH, linear - hi)
    small = fma(cube_lo, c.TWELFTH, fma(u_lo, fma(square, 0.25, 1.0), fma(e, c.LN2_TAIL, lost)))
    return hi, fma(cube, polynomial(square, c.LOG_EXTENDED), small)


def log(x: Real) -> Real:
    m, e = split(x)
    return fma(e, constants(x).LN2, _log1p_reduced(m - 1.0))


def log2(x: Real) -> Real:
    c = constants(x)
    m, e = split(x)
    natural = _log1p_reduced(m - 1.0)
    return fma(natural, c.LOG2_E, natural * c.LOG2_E_LO) + e


def log10(x: Real) -> Real:
    """`log10` in extended precision, so that `floor(log10(x))` is right at powers of ten."""
    c = constants(x)
    hi, lo = log_extended(x)
    result = fma(hi, c.LOG10_E, fma(hi, c.LOG10_E_LO, lo * c.LOG10_E))
    return result if abs(hi) < c.INF else hi


def log1p(x: Real) -> Real:
    c = constants(x)
    whole = 1.0 + x
    m, e = split(whole)
    reduced = _log1p_reduced(x if e == 0 else m - 1.0)
    lost = (x - (whole - 1.0)) / whole if abs(e) < c.INF else c.ZERO
    return reduced if e == 0 else fma(e, c.LN2, reduced + lost)


def log_base(x: Real, base: Real) -> Real:
    """`math.log(x, base)`, which `int(math.log(100, 10))` relies on to the last bit.

    Python divides two doubles that are all but correctly rounded. An `f32` gets that, rounded.
    """
    (hi, lo), (base_hi, base_lo) = _rounded_log(x), _rounded_log(base)
    quotient = hi / base_hi
    if isinstance(x, np.float32):
        lost = fma(-quotient, base_lo, fma(-quotient, base_hi, hi) + lo) / base_hi
        return quotient + lost if (lost == lost) & (lost != 0) else quotient
    return quotient


def _rounded_log(x: Real) -> tuple[Real, Real]:
    """`log(x)` rounded once, and what that lost."""
    hi, lo = log_extended(x)
    total = hi + lo
    return total if abs(hi) < constants(x).INF else hi, lo - (total - hi)
