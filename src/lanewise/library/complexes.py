"""Complex functions, on the real and imaginary parts of their operands."""

from typing import Any

import numpy as np

Pair = tuple[Any, Any]


def _smith(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any]:
    """The parts of (a + bi) / (c + di), and their common divisor. Nothing overflows."""
    if abs(c) >= abs(d):
        ratio = d / c if c != 0 else c
        return a + b * ratio, b - a * ratio, abs(c) if c == 0 else c + d * ratio
    ratio = c / d
    return a * ratio + b, b * ratio - a, d + c * ratio


def divide(a: Any, b: Any, c: Any, d: Any) -> Pair:
    """NumPy multiplies by a reciprocal."""
    real, imag, scale = _smith(a, b, c, d)
    return real * (1 / scale), imag * (1 / scale)


def divide_weak(a: Any, b: Any, c: Any, d: Any) -> Pair:
    """Python divides."""
    real, imag, scale = _smith(a, b, c, d)
    return real / scale, imag / scale


def exp(real: Any, imag: Any) -> Pair:
    size = np.exp(real)
    return size * np.cos(imag), imag if imag == 0 else size * np.sin(imag)


def log(real: Any, imag: Any) -> Pair:
    return np.log(np.hypot(real, imag)), np.arctan2(imag, real)


def sqrt(real: Any, imag: Any) -> Pair:
    larger = np.sqrt(0.5 * abs(real) + 0.5 * np.hypot(real, imag))
    if np.isinf(imag):
        return abs(imag), imag
    smaller = abs(imag) / (2 * larger) if larger != 0 else larger
    if real >= 0:
        return larger, np.copysign(smaller, imag)
    return smaller, np.copysign(larger, imag)


def power(a: Any, b: Any, c: Any, d: Any) -> Pair:
    if c == 0 and d == 0:
        return type(a)(1), type(a)(0)
    if a == 0 and b == 0 and c > 0:
        return type(a)(0), type(a)(0)
    size, angle = log(a, b)
    return exp(size * c - angle * d, size * d + angle * c)
