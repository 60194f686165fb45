"""Functions that make an array."""

import itertools
import math
import operator
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    broadcast,
    converted,
    from_indices,
    is_scalar,
    reshaped,
    zero,
)
from lanewise.library.arrays.windows import diagonal


def _row_major(order: Any) -> None:
    """Accept an order. Every array that a kernel makes is row-major, which only strides show."""
    if order not in ("C", "F", "K", "A", None):
        raise TypeError("order must be one of 'C', 'F', 'A' and 'K'")


def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0
) -> Any:
    _row_major(order)
    a = as_array(object, dtype)
    if copy and not isinstance(object, tuple | list):  # which is new anyway
        a = converted(a, a.dtype)
    return a[(None,) * (ndmin - a.ndim)] if ndmin > a.ndim else a


def asarray(a: Any, dtype: Any = None) -> Any:
    return as_array(a, dtype)


def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    a = array(a, dtype, copy=None, ndmin=1)
    return reshaped(a, a.shape, strided=False)


def copy(a: Any, order: Any = "K") -> Any:
    return array(a, order=order)


def astype(x: Any, dtype: Any, *, copy: Any = True) -> Any:
    return array(x, dtype, copy=copy)


def empty(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    _row_major(order)
    return allocate(shape, float if dtype is None else dtype)


def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    _row_major(order)
    a = as_array(fill_value, dtype)
    return broadcast(a if a.dtype.kind in "SV" else a[()], shape)  # a record has no dtype


def zeros(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    dtype = float if dtype is None else dtype
    return full(shape, zero(dtype), dtype, order)


def ones(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return full(shape, 1, float if dtype is None else dtype, order)


def empty_like(prototype: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    a = as_array(prototype)
    return empty(a.shape if shape is None else shape, a.dtype if dtype is None else dtype, order)


def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
) -> Any:
    a = as_array(a)
    dtype = a.dtype if dtype is None else dtype
    return full(a.shape if shape is None else shape, fill_value, dtype, order)


def zeros_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    a = as_array(a)
    return zeros(a.shape if shape is None else shape, a.dtype if dtype is None else dtype, order)


def ones_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return full_like(a, 1, dtype, order, shape=shape)


def fill_method(a: Any, value: Any) -> None:
    if not is_scalar(value):
        raise TypeError("fill() takes a scalar; to copy an array, write a[...] = b")
    a[...] = value


def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    items = list(iter) if count < 0 else list(itertools.islice(iter, count))
    if len(items) < count:
        raise ValueError(f"np.fromiter() was asked for {count} items, but found {len(items)}")
    return array(items, dtype)


def tolist_method(a: Any) -> Any:
    if a.ndim == 0:
        return a[()].item()
    return [row.item() if a.ndim == 1 else tolist_method(row) for row in a]


def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if start is None and stop is None:
        raise TypeError("np.arange() needs a `stop`")
    if start is None:
        return arange(0, stop, step, dtype)
    if isinstance(start, str):
        return arange(as_array(start, dtype)[()], as_array(stop, dtype)[()], step)
    if stop is None:
        return arange(0, start, step, dtype)
    step = 1 if step is None else step
    if step == 0:
        raise ZeroDivisionError("division by zero")
    time = np.datetime64 | np.timedelta64
    if isinstance(start, time) or isinstance(stop, time):
        begin = start + (stop - stop) + step * 0  # in the finest of their units
        by = (begin - begin) + step
        if np.isnat(begin):
            raise ValueError("arange: cannot use NaT (not-a-time) datetime values")
        count = max(-int((begin - stop) // by), 0)
        return as_array(from_indices(count, lambda k: begin + k * by), dtype)
    whole = int | np.integer
    if isinstance(start, whole) and isinstance(stop, whole) and isinstance(step, whole):
        first, by = int(start), int(step)
        counted = from_indices(len(range(first, int(stop), by)), lambda k: first + k * by)
        return as_array(counted, dtype)
    count = max(math.ceil((stop - start) / step), 0)
    # NumPy steps by the difference of the first two items, in the result's type.
    kind = np.dtype(float if dtype is None else dtype).type
    origin, second = kind(start), kind(start + step)
    return from_indices(count, lambda k: second if k == 1 else origin + k * (second - origin))


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
) -> Any:
    if not (is_scalar(start) and is_scalar(stop)):
        raise TypeError("in a kernel, np.linspace() takes scalars as its ends")
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    kind = as_array((start + stop) * 1.0).dtype.type
    first, last, gaps = kind(start), kind(stop), int(num) - 1 if endpoint else int(num)
    span = last - first
    step = span / gaps if gaps > 0 else kind(math.nan)

    def point(k: int) -> Any:
        if gaps <= 0:
            return k * span + first
        if endpoint and k == gaps:
            return last
        return (kind(k) / gaps * span if step == 0 else k * step) + first

    points = from_indices(num, point)
    if dtype is not None and np.issubdtype(dtype, np.integer):
        points = np.floor(points)
    return (as_array(points, dtype), step) if retstep else as_array(points, dtype)


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    ones_at = from_indices((N, N if M is None else M), lambda i, j: j - i == k)
    return converted(ones_at, float if dtype is None else dtype)


def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, dtype=dtype)


def diag(v: Any, k: Any = 0) -> Any:
    v = as_array(v)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise TypeError("np.diag() needs an array with one or two axes")
    k = operator.index(k)
    n, down, zero = len(v) + abs(k), max(-k, 0), v.dtype.type(0)
    return from_indices((n, n), lambda i, j: v[i - down] if j - i == k else zero)
