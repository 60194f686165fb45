"""`x ** n` for a small constant `n`, by products that carry their rounding errors along.

A pair `(hi, lo)` holds twice the type's digits, so the result is in effect rounded once.
"""

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real

# A power is worked out about this many binades nearer to 1, where `lo` cannot underflow, and nor
# can the power that is inverted overflow. It suits both types for exponents up to 32.
_HEADROOM = 64


def _squared(hi: Real, lo: Real) -> tuple[Real, Real]:
    square = hi * hi
    return square, fma(hi + hi, lo, fma(hi, hi, -square))


def _times(hi: Real, lo: Real, x: Real) -> tuple[Real, Real]:
    product = hi * x
    return product, fma(lo, x, fma(hi, x, -product))


def whole_power(x: Real, n: int, bits: tuple[bool, ...]) -> Real:
    """`x ** n`. `bits` are the binary digits of `abs(n)` after the first; there is at least one."""
    real, step, is_small = type(x), -(-_HEADROOM // abs(n)), abs(x) < 1
    x *= real(2.0**step) if is_small else real(2.0**-step)
    hi = x * x
    lo = fma(x, x, -hi)
    for position, bit in enumerate(bits):
        if position:
            hi, lo = _squared(hi, lo)
        if bit:
            hi, lo = _times(hi, lo, x)
    # Each test fails at a zero, an infinity or a NaN, which needs no correction.
    if n > 0:
        power = hi + lo if abs(lo) < abs(hi) else hi
    else:
        power = 1 / hi
        error = fma(-lo, power, fma(-hi, power, 1))
        power = fma(power, error, power) if abs(error) < 0.5 else power
    return power * (real(2.0 ** (-step * n)) if is_small else real(2.0 ** (step * n)))
