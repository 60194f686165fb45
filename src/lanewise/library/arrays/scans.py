"""Running totals, and the differences that undo them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, each_line, on_axis, replaced
from lanewise.library.arrays.dtypes import given_or, reduction_type
from lanewise.library.arrays.joining import concatenate
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    broadcast,
    converted,
    in_memory,
    is_constant,
    snapshot,
)
from lanewise.library.arrays.reductions import sum_
from lanewise.library.arrays.shapes import flat_line, line_and_axis


def scan(combine: Callable[[Any, Any], Any], a: Any, axis: int) -> Any:
    result = allocate(a.shape, a.dtype)

    def run(line: Any, out: Any) -> None:
        running = converted(0, a.dtype)
        for k in range(len(line)):
            item = line[k]
            out[k] = running = converted(combine(running, item), a.dtype) if k else item

    each_line(run, axis, a, result)
    return result


def _cumulative(ufunc: Any, a: Any, axis: Any, dtype: Any) -> Any:
    a, axis = line_and_axis(a, axis)
    return scan(ufunc, as_array(a, given_or(dtype, reduction_type(ufunc, a.dtype))), axis)


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _cumulative(np.add, a, axis, dtype)


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _cumulative(np.multiply, a, axis, dtype)


def _neighbours(a: Any, axis: int) -> tuple[Any, Any]:
    """View each element but the first along an axis, and the one before it."""
    count = max(a.shape[axis] - 1, 0)
    # With the same bound on both, it is plain that their shapes agree.
    later = a[on_axis(axis, slice(1, None))]
    return later, broadcast(a[on_axis(axis, slice(count))], later.shape)


def _differences(a: Any, axis: int) -> Any:
    later, earlier = _neighbours(a, axis)
    return later != earlier if a.dtype == np.bool_ else later - earlier


def _end(value: Any, a: Any, axis: int) -> Any:
    if value is None:
        return ()
    value = as_array(value)
    return (value if value.ndim else broadcast(value, replaced(a.shape, axis, 1)),)


def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a, n = as_array(a), operator.index(n)
    if n < 0:
        raise ValueError(f"the order of a difference cannot be {n}")
    if n == 0:
        return a
    if a.ndim == 0:
        raise ValueError("np.diff() needs an array with at least one axis")
    axis = axis_number(axis, a.ndim)
    if prepend is not None or append is not None:
        a = concatenate((*_end(prepend, a, axis), a, *_end(append, a, axis)), axis)
    if is_constant(n) and n <= 2:
        return diff(_differences(a, axis), n - 1, axis)
    result = snapshot(_differences(a, axis))
    for _ in range(min(n, a.shape[axis]) - 1):
        result = in_memory(_differences(result, axis))
    return result


def _extra(value: Any, dtype: Any) -> Any:
    if value is None:
        return ()
    if not np.can_cast(as_array(value).dtype, dtype, "same_kind"):
        raise TypeError(f"np.ediff1d() cannot add {as_array(value).dtype} values to {dtype} ones")
    return (flat_line(as_array(value, dtype)),)


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    later, earlier = _neighbours(flat_line(ary), 0)
    steps = later - earlier
    if to_end is None and to_begin is None:
        return steps
    return concatenate((*_extra(to_begin, steps.dtype), steps, *_extra(to_end, steps.dtype)))


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_array(y)
    axis = axis_number(axis, y.ndim)
    if x is None:
        widths = dx
    elif np.ndim(x) == 1:
        widths = diff(x)[(..., *(None,) * (y.ndim - 1 - axis))]
    else:
        widths = diff(x, axis=axis - y.ndim)
    later, earlier = _neighbours(y, axis)
    return sum_(widths * (later + earlier) / 2.0, axis - y.ndim)
