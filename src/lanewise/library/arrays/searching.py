"""Binary search, and the functions that look values up in sorted ones."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.dtypes import common_type, is_kind, require_integers
from lanewise.library.arrays.joining import concatenate
from lanewise.library.arrays.ordering import is_nan, sorts_before
from lanewise.library.arrays.primitives import as_array, converted, elementwise, in_memory, known
from lanewise.library.arrays.reductions import any_
from lanewise.library.arrays.sorting import sorted_with_ranks


def insertion_point(line: Any, value: Any, after_ties: Any) -> int:
    """Search a sorted line. Any value takes as many steps, so lanes stay together."""
    found, left = 0, len(line)
    while left > 0:
        half = (left + 1) >> 1
        item = line[found + half - 1]
        passes = not sorts_before(value, item) if after_ties else sorts_before(item, value)
        found += half if passes else 0
        left -= half
    return found


def _points(line: Any, values: Any, after_ties: Any) -> Any:
    dtype = common_type(line.dtype, as_array(values).dtype)
    line = as_array(line, dtype)
    return elementwise(
        lambda x: np.int64(insertion_point(line, converted(x, dtype), after_ties)), values
    )


def as_line(a: Any, name: str) -> Any:
    a = as_array(a)
    if a.ndim != 1:
        raise ValueError(f"{name} must have one axis, and not {a.ndim}")
    return a


def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a = as_line(a, "the array to search")
    if known(side=side) not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', and not {side!r}")
    if sorter is not None:
        sorter = as_line(sorter, "sorter")
        require_integers(sorter, "sorter")
        if len(sorter) != len(a):
            raise ValueError(f"sorter has {len(sorter)} items, and the array {len(a)}")
        a = a[elementwise(lambda k: _in_range(k, len(sorter)), sorter)]
    return _points(a, v, side == "right")


def _in_range(index: Any, count: int) -> Any:
    if not 0 <= index < count:
        raise ValueError(f"sorter holds {index}, which is not an index of the array")
    return index


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = as_line(bins, "bins")
    if is_kind(as_array(x).dtype, "c") or is_kind(bins.dtype, "c"):
        raise TypeError("np.digitize() does not take complex numbers")
    rises = falls = False
    for k in range(1, len(bins)):
        rises, falls = rises | (bins[k - 1] < bins[k]), falls | (bins[k] < bins[k - 1])
    if rises and falls:
        raise ValueError("bins must increase monotonically, or decrease so")
    below = _points(bins[:: -1 if falls else 1], x, not right)
    return elementwise(lambda count: len(bins) - count if falls else count, below)


def _interpolated(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    last = len(xp) - 1
    k = max(insertion_point(xp, x, True) - 1, 0)
    beyond = min(k + 1, last)
    x0, x1, y0, y1 = xp[k], xp[beyond], fp[k], fp[beyond]
    if is_nan(x) and last:
        return x
    if x < x0:
        return fp[0] if left is None else np.float64(left)
    if k == last and x > x0 and right is not None:
        return np.float64(right)
    if k == last or x == x0:
        return y0
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    if is_nan(y):  # an end is infinite, and the other may still give an answer
        y = slope * (x - x1) + y1
    return y0 if is_nan(y) and y0 == y1 else y


def _parts(z: Any) -> tuple[Any, Any]:
    return (None, None) if z is None else (z.real, z.imag)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    xp, fp = as_array(as_line(xp, "xp"), np.float64), as_line(fp, "fp")
    if is_kind(as_array(x).dtype, "c"):
        raise TypeError("np.interp() cannot interpolate at complex points")
    if is_kind(fp.dtype, "c"):
        ends = _parts(left), _parts(right)
        real = interp(x, xp, fp.real, ends[0][0], ends[1][0], period)
        imag = interp(x, xp, fp.imag, ends[0][1], ends[1][1], period)
        return elementwise(np.complex128, real, imag)
    if len(xp) != len(fp) or len(xp) == 0:
        raise ValueError(f"xp and fp need the same length above zero, not {len(xp)} and {len(fp)}")
    fp = as_array(fp, np.float64)
    if period is None:
        return elementwise(lambda at: _interpolated(np.float64(at), xp, fp, left, right), x)
    if period == 0:
        raise ValueError("the period cannot be zero")
    xp, order = sorted_with_ranks(xp % abs(period), 0)
    fp = in_memory(fp[order])
    xp = concatenate((xp[-1:] - abs(period), xp, xp[:1] + abs(period)))
    return interp(as_array(x, np.float64) % abs(period), xp, concatenate((fp[-1:], fp, fp[:1])))


def contains(a: Any, value: Any) -> Any:
    """`value in a`"""
    return any_(a == value)
