"""What the families share: constants by precision, bit patterns, polynomials and exact sums."""

from typing import Any, TypeAlias

import numpy as np

from lanewise.language.bits import bitcast, fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.support.float_mode import default_float_mode

with default_float_mode():  # the constants are rounded as they are imported
    from lanewise.library.math import double, single

# An `f32` or an `f64`, and an integer of the same width. NumPy's stubs cannot follow one type
# variable through mixed arithmetic.
Real: TypeAlias = Any
Word: TypeAlias = Any


def constants(x: Real) -> Any:
    """The module of constants for the type of `x`. A compile-time value."""
    return single if isinstance(x, np.float32) else double


def to_bits(x: Real) -> Word:
    return bitcast(x, np.int32 if isinstance(x, np.float32) else np.int64)


def from_bits(bits: Word) -> Real:
    return bitcast(bits, np.float32 if isinstance(bits, np.int32) else np.float64)


def flip_sign(x: Real, bits: Word) -> Real:
    """`-x` if the top bit of `bits` is set, else `x`."""
    return from_bits(to_bits(x) ^ (bits & (-1 << (constants(x).WIDTH - 1))))


def scale(x: Real, n: Word) -> Real:
    """`x * 2**n`, rounded once, for `x` near 1 and `n` up to nearly twice the largest exponent."""
    c = constants(x)
    half = n >> 1
    return (
        x * from_bits((half + c.BIAS) << c.MANTISSA) * from_bits((n - half + c.BIAS) << c.MANTISSA)
    )


def polynomial(x: Real, coefficients: tuple[Real, ...]) -> Real:
    """Horner's rule. The highest power comes first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def two_sum(a: Real, b: Real) -> tuple[Real, Real]:
    """`a + b` rounded, and exactly what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
