"""Numerical formulas: polynomials, convolution, windows, rounding and piecewise choices."""

import math
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.dtypes import at_least_single, common_type, inexact, result_type
from lanewise.library.arrays.primitives import (
    as_array,
    converted,
    elementwise,
    from_indices,
    in_memory,
    known,
)
from lanewise.library.arrays.searching import as_line
from lanewise.library.arrays.shapes import atleast_1d


def _sinc(x: Any) -> Any:
    angle = math.pi * converted(x, inexact(as_array(x).dtype))
    return converted(1, angle.dtype) if angle == 0 else np.sin(angle) / angle


def sinc(x: Any) -> Any:
    return elementwise(_sinc, x)


def polyval(p: Any, x: Any) -> Any:
    p = in_memory(p)
    if p.ndim != 1:
        raise TypeError("in a kernel, the coefficients of np.polyval() must have one axis")
    dtype = common_type(p.dtype, as_array(x).dtype)

    def value(at: Any) -> Any:
        y = converted(0, dtype)
        for coefficient in p:
            y = converted(y * converted(at, dtype) + converted(coefficient, dtype), dtype)
        return y

    return elementwise(value, x)


def _convolved(a: Any, v: Any, mode: Any, leans_right: Any) -> Any:
    """Compute part of the full convolution. `leans_right` picks one of two that are as central."""
    a, v = in_memory(as_line(a, "each operand")), in_memory(as_line(v, "each operand"))
    short, long = min(len(a), len(v)), max(len(a), len(v))
    if short == 0:
        raise ValueError("neither operand can be empty")
    if known(mode=mode) == "full":
        first, count = 0, long + short - 1
    elif mode == "same":
        first, count = (short - 1 + leans_right) >> 1, long
    elif mode == "valid":
        first, count = short - 1, long - short + 1
    else:
        raise ValueError(f"mode must be 'full', 'same' or 'valid', and not {mode!r}")
    dtype = common_type(a.dtype, v.dtype)
    wide = at_least_single(dtype)

    def element(k: int) -> Any:
        total, at = converted(0, wide), first + k
        for j in range(max(at - len(v) + 1, 0), min(at + 1, len(a))):
            total = converted(total + converted(a[j], wide) * converted(v[at - j], wide), wide)
        return converted(total, dtype)

    return in_memory(from_indices(count, element))


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    return _convolved(atleast_1d(a), atleast_1d(v), mode, False)


def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = as_line(a, "each operand"), as_line(v, "each operand")
    mirrored = np.conjugate(v[::-1]) if np.iscomplexobj(v) else v[::-1]
    return _convolved(a, mirrored, mode, len(v) > len(a))


def _raised_cosine(count: Any, floor: float, swing: float) -> Any:
    def element(k: int) -> Any:
        return (
            floor + swing * math.cos(math.pi * (2 * k + 1 - count) / (count - 1))
            if count > 1
            else 1.0
        )

    return from_indices(max(count, 0), element)


def hanning(M: Any) -> Any:
    return _raised_cosine(int(M), 0.5, 0.5)


def hamming(M: Any) -> Any:
    return _raised_cosine(int(M), 0.54, 0.46)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions, choices = tuple(condlist), tuple(choicelist)
    if len(conditions) != len(choices) or not conditions:
        raise ValueError(f"there are {len(conditions)} conditions for {len(choices)} choices")
    if any(as_array(condition).dtype != np.bool_ for condition in conditions):
        raise TypeError("each condition of np.select() must hold bools")
    dtype, count = result_type(default, *choices), len(choices)

    def chosen(otherwise: Any, *items: Any) -> Any:
        result = converted(otherwise, dtype)
        for holds, choice in zip(items[:count][::-1], items[count:][::-1], strict=True):
            result = converted(choice, dtype) if holds else result
        return result

    return elementwise(chosen, default, *conditions, *choices)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return elementwise(np.clip, a, a_min if min is None else min, a_max if max is None else max)


def clip_method(a: Any, min: Any = None, max: Any = None) -> Any:
    return clip(a, min, max)


def round_(a: Any, decimals: Any = 0) -> Any:
    return elementwise(np.round, a, known(decimals=decimals))


around = round_


def angle(z: Any) -> Any:
    z = as_array(z)
    return elementwise(np.angle, as_array(z, float) if z.dtype == np.bool_ else z)
