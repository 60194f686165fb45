"""Medians and quantiles, each read from a sorted copy."""

import math
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import reduced, split_axes, with_new_axes
from lanewise.library.arrays.dtypes import at_least_single, inexact, is_kind, operand_type
from lanewise.library.arrays.moments import divided
from lanewise.library.arrays.ordering import is_nan
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    compile_time,
    converted,
    known,
    snapshot,
)
from lanewise.library.arrays.shapes import flat_copy
from lanewise.library.arrays.sorting import sort_line

_INTERPOLATING, _CHOOSING = ("linear", "midpoint"), ("lower", "higher", "nearest")


def _in_order(a: Any, skips_nan: bool) -> tuple[Any, int]:
    """Sort the elements, and count those that take part."""
    line = flat_copy(a)
    sort_line(line)
    count = len(line)
    if skips_nan:
        for x in line:
            count -= is_nan(x)
    return line, count


def _median(a: Any, skips_nan: bool) -> Any:
    line, count = _in_order(a, skips_nan)
    dtype = inexact(a.dtype)
    wide = at_least_single(dtype)
    if count == 0:
        return divided(converted(0, wide), 0, dtype)
    if is_nan(line[count - 1]):
        return converted(line[count - 1], dtype)
    middle = converted(0, wide) + converted(line[(count - 1) >> 1], wide)
    if not count & 1:
        middle += converted(line[count >> 1], wide)
    return divided(middle, 2 - (count & 1), dtype)


def median(a: Any, axis: Any = None, *, overwrite_input: Any = False, keepdims: Any = False) -> Any:
    return reduced(lambda part: _median(part, False), as_array(a), axis, keepdims)


def nanmedian(
    a: Any, axis: Any = None, *, overwrite_input: Any = False, keepdims: Any = False
) -> Any:
    return reduced(lambda part: _median(part, True), as_array(a), axis, keepdims)


@compile_time
def _interpolates(method: str, dtype: Any, q: Any) -> bool:
    if method not in (*_INTERPOLATING, *_CHOOSING):
        names = ", ".join(map(repr, (*_INTERPOLATING, *_CHOOSING)))
        raise TypeError(f"kernels do not support the method {method!r}; they have {names}")
    interpolates = method == "midpoint" or (method == "linear" and np.result_type(q).kind == "f")
    if dtype.kind == "c" or (interpolates and dtype.kind == "b"):
        raise TypeError(f"NumPy has no quantiles of {dtype}; convert it to a real number type")
    return interpolates


def _quantile(line: Any, count: int, q: Any, method: str, dtype: Any) -> Any:
    if count == 0:
        return converted(math.nan, dtype)
    if is_nan(line[count - 1]):
        return converted(line[count - 1], dtype)
    place = (count - 1) * q
    if method == "midpoint":
        place = type(place * 0.5)(0.5 * (np.floor(place) + np.ceil(place)))
    whole = np.ceil(place) if method == "higher" else np.floor(place)
    whole = np.rint(place) if method == "nearest" else whole
    below = min(max(int(converted(whole, np.int64)), 0), count - 1)  # a short `q` may overflow
    if not _interpolates(method, line.dtype, operand_type(q)):
        return line[below]
    low, high, share = line[below], line[min(below + 1, count - 1)], place - below
    gap = converted(high - low, dtype) if is_kind(dtype, "f") else high - low
    # Measuring from the nearer end keeps the result between the two.
    if share >= 0.5:
        return converted(high, dtype) - gap * (1 - share)
    return converted(low, dtype) + gap * share


@compile_time
def _quantile_type(method: str, dtype: Any, q: Any) -> Any:
    if not _interpolates(method, dtype, q) or dtype.kind in "mM":
        return dtype
    return np.result_type(dtype, q, 0.0)


def _quantiles(a: Any, q: Any, axis: Any, method: Any, keepdims: Any, skips_nan: bool) -> Any:
    a, fractions = as_array(a), snapshot(q)
    for k in np.ndindex(fractions.shape):
        if not 0 <= fractions[k] <= 1:
            raise ValueError("a quantile must be from 0 to 1, and a percentile from 0 to 100")
    is_weak = type(q) in (int, float)
    dtype = _quantile_type(method, a.dtype, operand_type(q if is_weak else fractions))
    kept, removed = split_axes(axis, a.ndim)
    parts = a.transpose(kept + removed)
    result = allocate(fractions.shape + parts.shape[: len(kept)], dtype)
    for at in np.ndindex(parts.shape[: len(kept)]):
        line, count = _in_order(parts[at], skips_nan)
        if len(line) == 0 and not skips_nan:
            raise IndexError("an empty array has no quantiles")
        for k in np.ndindex(fractions.shape):
            result[k + at] = _quantile(line, count, q if is_weak else fractions[k], method, dtype)
    return (
        result[(..., *with_new_axes(removed, a.ndim))] if known(keepdims=keepdims) else result[()]
    )


def _fractions(q: Any) -> Any:
    return (q if type(q) in (int, float) else as_array(q, inexact(as_array(q).dtype))) / 100


def quantile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, q, axis, method, keepdims, False)


def percentile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, _fractions(q), axis, method, keepdims, False)


def nanquantile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, q, axis, method, keepdims, True)


def nanpercentile(
    a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
) -> Any:
    return _quantiles(a, _fractions(q), axis, method, keepdims, True)
