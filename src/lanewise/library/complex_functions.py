"""The rest of `cmath` and of NumPy's complex ufuncs, on the parts of their operands.

Special values are C's. The inverse functions use Kahan's products of square roots, which put each
branch cut on the side that the sign of a zero names. No constant here depends on the type.
"""

import math
from typing import Any

import numpy as np

from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__
from lanewise.library.complexes import Pair, divide, exp, log, sqrt

# From here on, one is lost beside a square.
_LARGE = 2.0**30
# From here on, `exp(-x)` is lost beside `exp(x)`.
_STEEP = 20.0


def _grown(factor: Any, x: Any) -> Any:
    """`factor * exp(abs(x)) / 2`, which may be finite though the exponential is not."""
    root = np.exp(0.25 * abs(x))
    return factor * root * root * root * (0.5 * root)


def _hyperbolic(x: Any, with_cosh: Any, with_sinh: Any) -> Pair:
    """`with_cosh * cosh(x)` and `with_sinh * sinh(x)`. A zero factor gives a zero."""
    even, odd = with_cosh * np.cosh(x), with_sinh * np.sinh(x)
    if np.isinf(even) or np.isinf(odd):
        even, odd = _grown(with_cosh, x), _grown(with_sinh * np.sign(x), x)
    if with_sinh == 0 or (x == 0 and np.isnan(with_sinh)):
        odd = with_sinh * np.copysign(1, x) if with_sinh == 0 and x == x else type(x)(0)
    return with_cosh if with_cosh == 0 else even, odd


def cosh(x: Any, y: Any) -> Pair:
    real, imag = _hyperbolic(x, np.cos(y), np.sin(y))
    return abs(x) if np.isinf(x) and not np.isfinite(y) else real, imag


def sinh(x: Any, y: Any) -> Pair:
    imag, real = _hyperbolic(x, np.sin(y), np.cos(y))
    return abs(x) if np.isinf(x) and not np.isfinite(y) else real, imag


def tanh(x: Any, y: Any) -> Pair:
    if abs(x) > _STEEP:
        fading = 4 * np.sin(y) * np.cos(y) * np.exp(-2 * abs(x))
        if not np.isfinite(y):
            return (np.sign(x), type(x)(0)) if np.isinf(x) else (fading, fading)
        return np.sign(x), fading
    level, slope, shrink = np.tanh(x), np.tan(y), 1 / np.cosh(x)
    divisor = 1 + np.square(level * slope)
    real = level * (1 + slope * slope) / divisor
    return x if x == 0 else real, y if y == 0 else slope / divisor * shrink * shrink


def cos(x: Any, y: Any) -> Pair:
    return cosh(-y, x)


def sin(x: Any, y: Any) -> Pair:
    real, imag = sinh(-y, x)
    return imag, -real


def tan(x: Any, y: Any) -> Pair:
    real, imag = tanh(-y, x)
    return imag, -real


def _is_large(x: Any, y: Any) -> Any:
    return abs(x) > _LARGE or abs(y) > _LARGE


def _arc(x: Any, y: Any) -> Pair:
    """What `asin(z)` and `acos(z)` share, which depends on the sign of neither part.

    That is the side that makes their angles with `x`, and the size of their imaginary parts.
    """
    x, y = abs(x), abs(y)
    if _is_large(x, y):
        return y, log(x, y)[0] + math.log(2)
    (a, b), (c, d) = sqrt(1 - x, y), sqrt(1 + x, y)  # no part is negative, so no sum cancels
    return a * c + b * d, np.arcsinh(a * d + b * c)


def asin(x: Any, y: Any) -> Pair:
    side, size = _arc(x, y)
    return x if x == 0 else np.arctan2(x, side), np.copysign(size, y)


def acos(x: Any, y: Any) -> Pair:
    side, size = _arc(x, y)
    return math.pi / 2 if x == 0 else np.arctan2(side, x), np.copysign(size, -y)


def asinh(x: Any, y: Any) -> Pair:
    angle, size = asin(y, x)
    return size, angle


def acosh(x: Any, y: Any) -> Pair:
    angle, size = acos(x, y)
    return abs(size), np.copysign(angle, y)


def atanh(x: Any, y: Any) -> Pair:
    a, b = abs(x), abs(y)
    if _is_large(x, y):
        half = np.hypot(0.5 * a, 0.5 * b)
        real, imag = 0.25 * (a / half) / half, math.pi / 2 - 0.25 * (b / half) / half
        if np.isinf(half):
            real, imag = type(x)(0), math.pi / 2 if b == b else b
    elif a == 1 and b < 1 / _LARGE:  # its square may underflow
        real, imag = 0.5 * (math.log(2) - np.log(b)), b if b == 0 else math.pi / 4 + 0.25 * b
    else:
        real = a if a == 0 else 0.25 * np.log1p(4 * a / ((1 - a) * (1 - a) + b * b))
        imag = 0.5 * np.arctan2(2 * b, (1 - a) * (1 + a) - b * b)
    return np.copysign(real, x), np.copysign(imag, y)


def atan(x: Any, y: Any) -> Pair:
    real, imag = atanh(-y, x)
    return imag, -real


def rect(size: Any, angle: Any) -> Pair:
    if angle == 0:
        return size, angle * np.copysign(1, size) if size == size else abs(angle)
    if not np.isfinite(angle) and (size == 0 or np.isinf(size)):
        return abs(size), abs(size) if size == 0 else type(size)(math.nan)
    return size * np.cos(angle), size * np.sin(angle)


def log10(x: Any, y: Any) -> Pair:
    real, imag = log(x, y)
    return real / math.log(10), imag / math.log(10)


def log2(x: Any, y: Any) -> Pair:
    real, imag = log(x, y)
    return real / math.log(2), imag / math.log(2)


def log1p(x: Any, y: Any) -> Pair:
    """Near zero it uses the excess of the squared length over one, which does not cancel."""
    real, imag = log(1 + x, y)
    return 0.5 * np.log1p(x * (2 + x) + y * y) if abs(x) + abs(y) < 0.5 else real, imag


def exp2(x: Any, y: Any) -> Pair:
    return exp(x * math.log(2), y * math.log(2))


def expm1(x: Any, y: Any) -> Pair:
    return np.expm1(x) * np.cos(y) - 2 * np.square(np.sin(0.5 * y)), np.exp(x) * np.sin(y)


def rint(x: Any, y: Any) -> Pair:
    return np.rint(x), np.rint(y)


def reciprocal(x: Any, y: Any) -> Pair:
    if x == 0 and y == 0:
        return type(x)(math.nan), type(x)(math.nan)
    return divide(type(x)(1), type(x)(0), x, y)


def sign(x: Any, y: Any) -> Pair:
    """The point of the unit circle in the same direction, or zero."""
    size, zero = np.hypot(x, y), type(x)(0)
    if np.isinf(x) != np.isinf(y):
        return (np.sign(x), zero) if np.isinf(x) else (zero, np.sign(y))
    return (zero, zero) if size == 0 else (x / size, y / size)


def _is_below(a: Any, b: Any, c: Any, d: Any) -> Any:
    """NumPy's order of complex numbers: by their real parts, and then by the others."""
    return (a < c and b == b and d == d) or (a == c and b < d)


def _is_nan(x: Any, y: Any) -> Any:
    return x != x or y != y


def maximum(a: Any, b: Any, c: Any, d: Any) -> Pair:
    return (c, d) if not _is_nan(a, b) and (_is_nan(c, d) or _is_below(a, b, c, d)) else (a, b)


def minimum(a: Any, b: Any, c: Any, d: Any) -> Pair:
    return (c, d) if not _is_nan(a, b) and (_is_nan(c, d) or _is_below(c, d, a, b)) else (a, b)


def fmax(a: Any, b: Any, c: Any, d: Any) -> Pair:
    return (c, d) if not _is_nan(c, d) and (_is_nan(a, b) or _is_below(a, b, c, d)) else (a, b)


def fmin(a: Any, b: Any, c: Any, d: Any) -> Pair:
    return (c, d) if not _is_nan(c, d) and (_is_nan(a, b) or _is_below(c, d, a, b)) else (a, b)


def isclose(a: Any, b: Any, rel_tol: Any, abs_tol: Any) -> Any:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if np.isinf(a) or np.isinf(b):
        return a == b
    gap = abs(a - b)
    return a == b or gap <= rel_tol * abs(a) or gap <= rel_tol * abs(b) or gap <= abs_tol
