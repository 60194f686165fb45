"""Complex functions, on the real and imaginary parts of their operands.

Special values are C's. A device without doubles runs the `f64` form in `f32`, so no constant here
depends on the type.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__

Pair = tuple[Any, Any]

# Whole exponents up to this are multiplied out, as Python and NumPy do.
MULTIPLIED_POWER = 100
# Scaling by its square lifts any subnormal to a normal number.
_LIFT = 2.0**30


def _smith(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any]:
    """The parts of (a + bi) / (c + di), and their common divisor. Nothing overflows."""
    if c == 0 and d == 0:
        return a, b, abs(c)
    if abs(c) >= abs(d):
        ratio = d / c
        return a + b * ratio, b - a * ratio, c + d * ratio
    ratio = c / d
    return a * ratio + b, b * ratio - a, d + c * ratio


def divide(a: Any, b: Any, c: Any, d: Any) -> Pair:
    """Divide as NumPy does, multiplying by a reciprocal."""
    real, imag, scale = _smith(a, b, c, d)
    return real * (1 / scale), imag * (1 / scale)


def divide_weak(a: Any, b: Any, c: Any, d: Any) -> Pair:
    """Divide as Python does, with no reciprocal."""
    real, imag, scale = _smith(a, b, c, d)
    return real / scale, imag / scale


def exp(real: Any, imag: Any) -> Pair:
    size, cosine, sine = np.exp(real), np.cos(imag), np.sin(imag)
    x, y = size * cosine, size * sine
    if np.isinf(size):  # though a part may be finite
        root = np.exp(0.25 * real)
        x, y = cosine * root * root * root * root, sine * root * root * root * root
    if np.isinf(real) and not np.isfinite(imag):
        return size, size if real < 0 else y
    return x, imag if imag == 0 else y


def log(real: Any, imag: Any) -> Pair:
    """The logarithm. Near the unit circle it uses the distance to it, which does not cancel."""
    small, large = (abs(real), abs(imag)) if abs(real) < abs(imag) else (abs(imag), abs(real))
    if 0.5 < large < 1.5:
        outer, inner = type(real)(1), (large - 1) * (large + 1) + small * small
    else:
        outer, inner = large, np.square(small / large) if small != 0 else small
    size = np.inf if np.isinf(real) or np.isinf(imag) else np.log(outer) + 0.5 * np.log1p(inner)
    return size, np.arctan2(imag, real)


def _is_tiny(real: Any, imag: Any) -> Any:
    return abs(real) + abs(imag) < 1 / (_LIFT * _LIFT)


def sqrt(real: Any, imag: Any) -> Pair:
    scale = type(real)(_LIFT if _is_tiny(real, imag) else 0.5)
    x, y = real * (scale * scale), imag * (scale * scale)
    larger = np.sqrt(0.5 * abs(x) + 0.5 * np.hypot(x, y)) * (1 / scale)
    if np.isinf(imag):
        return abs(imag), imag
    smaller = abs(imag) / (2 * larger) if larger != 0 else larger
    if real >= 0:
        return larger, np.copysign(smaller, imag)
    return smaller, np.copysign(larger, imag)


def _product(a: Any, b: Any, c: Any, d: Any) -> Pair:
    return a * c - b * d, a * d + b * c


def _whole_power(a: Any, b: Any, exponent: Any, quotient: Callable[..., Pair]) -> Pair:
    one, zero = type(a)(1), type(a)(0)
    x, y, left = one, zero, np.int32(abs(exponent))
    while left != 0:
        if left & 1:
            x, y = _product(x, y, a, b)
        a, b = _product(a, b, a, b)
        left >>= 1
    return quotient(one, zero, x, y) if exponent < 0 else (x, y)


def _is_multiplied(c: Any, d: Any) -> Any:
    return d == 0 and abs(c) <= MULTIPLIED_POWER and np.floor(c) == c


def _polar_power(a: Any, b: Any, c: Any, d: Any, is_weak: bool) -> Pair:
    """A power in polar form. A real exponent goes through `pow`, so `9 ** 0.5` stays exact."""
    if a == 0 and b == 0:
        return (type(a)(0), type(a)(0)) if c > 0 else (type(a)(np.nan), type(a)(np.nan))
    size, angle = log(a, b)
    if d == 0:
        scale = type(a)(_LIFT * _LIFT if _is_tiny(a, b) else 1)
        length = np.power(np.hypot(a * scale, b * scale), c)
        if scale != 1:
            length *= np.power(1 / scale, c)
        if 0 < length < np.inf:
            return length * np.cos(angle * c), length * np.sin(angle * c)
    # Python leaves out a term of zero, which would be NaN for an infinite base.
    turn = angle * c if is_weak and d == 0 else size * d + angle * c
    return exp(size * c - angle * d, turn)


def power(a: Any, b: Any, c: Any, d: Any) -> Pair:
    """NumPy's power. The first three never meet a factor of one, which would spread a NaN."""
    if not _is_multiplied(c, d) or (a == 0 and b == 0 and c != 0):
        return _polar_power(a, b, c, d, False)
    if not 1 <= c <= 3:
        return _whole_power(a, b, c, divide)
    square = _product(a, b, a, b)
    return (a, b) if c == 1 else square if c == 2 else _product(a, b, *square)


def power_weak(a: Any, b: Any, c: Any, d: Any) -> Pair:
    if _is_multiplied(c, d):
        return _whole_power(a, b, c, divide_weak)
    return _polar_power(a, b, c, d, True)
