"""Sums, extremes and tests of truth over axes. Each reads its operand where it is."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, reduced, reduced_size
from lanewise.library.arrays.dtypes import given_or, is_kind, reduction_type
from lanewise.library.arrays.ordering import greater, greater_of, is_nan, less, lesser_of
from lanewise.library.arrays.primitives import as_array, converted
from lanewise.library.arrays.summation import inner_axes, product, total


def _initial(initial: Any, dtype: Any) -> Any:
    if np.ndim(initial):
        raise TypeError("`initial` must be a scalar")
    return as_array(initial, dtype)[()]


def _start(initial: Any, identity: int, dtype: Any) -> Any:
    return converted(identity, dtype) if initial is None else _initial(initial, dtype)


def sum_(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, initial: Any = None
) -> Any:
    a = as_array(a)
    start = _start(initial, 0, given_or(dtype, reduction_type(np.add, a.dtype)))
    inner = inner_axes(axis, a.ndim)
    return reduced(lambda part: total(part, inner, start), a, axis, keepdims)


def prod(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, initial: Any = None
) -> Any:
    a = as_array(a)
    start = _start(initial, 1, given_or(dtype, reduction_type(np.multiply, a.dtype)))
    inner = inner_axes(axis, a.ndim)
    return reduced(lambda part: product(part, inner, start), a, axis, keepdims)


def fold(combine: Callable[[Any, Any], Any], a: Any, result: Any) -> Any:
    for index in np.ndindex(a.shape):
        result = combine(result, a[index])
    return result


def require_elements(a: Any, axis: Any, name: str) -> None:
    if reduced_size(a, axis) == 0:
        raise ValueError(f"a zero-size array has no {name}")


def extreme(
    find: Callable[[Any, Any], Any], name: str, a: Any, axis: Any, keepdims: Any, initial: Any
) -> Any:
    """Reduce by `find(part, start)`, which chooses an element, so may meet the first one twice."""
    a = as_array(a)
    if initial is not None:
        start = _initial(initial, a.dtype)
        return reduced(lambda part: find(part, start), a, axis, keepdims)
    require_elements(a, axis, name)
    return reduced(lambda part: find(part, part[(0,) * part.ndim]), a, axis, keepdims)


def _extreme_float(beats: Callable[[Any, Any], Any], a: Any, best: Any) -> Any:
    """Keep NaN aside, so that what each step waits for is one instruction."""
    nan = best
    for index in np.ndindex(a.shape):
        x = a[index]
        best, nan = best if beats(best, x) else x, x if is_nan(x) else nan
    return nan if is_nan(nan) else best


def _least(a: Any, start: Any) -> Any:
    return _extreme_float(less, a, start) if is_kind(a.dtype, "f") else fold(lesser_of, a, start)


def _greatest(a: Any, start: Any) -> Any:
    if is_kind(a.dtype, "f"):
        return _extreme_float(greater, a, start)
    return fold(greater_of, a, start)


def min_(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = None) -> Any:
    return extreme(_least, "minimum", a, axis, keepdims, initial)


def max_(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = None) -> Any:
    return extreme(_greatest, "maximum", a, axis, keepdims, initial)


amin, amax = min_, max_


def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    if a.dtype == np.bool_:
        raise TypeError("np.ptp() cannot subtract bools; convert them with .astype(np.int8)")
    require_elements(a, axis, "range")

    def widened(ends: Any, x: Any) -> Any:
        return lesser_of(ends[0], x), greater_of(ends[1], x)

    def span(part: Any) -> Any:
        low, high = fold(widened, part, (part[(0,) * part.ndim],) * 2)
        return high - low

    return reduced(span, a, axis, keepdims)


def _position(beats: Callable[[Any, Any], Any], a: Any) -> Any:
    """Find the flat index of the first NaN, or else of the first element that none beats."""
    best, found, position = a[(0,) * a.ndim], 0, 0
    for index in np.ndindex(a.shape):
        x = a[index]
        if (beats(x, best) | is_nan(x)) & (best == best):
            best, found = x, position
        position += 1  # noqa: SIM113
    return np.int64(found)


def _positions(beats: Callable[..., Any], name: str, a: Any, axis: Any, keepdims: Any) -> Any:
    a = as_array(a)
    axis = None if axis is None else axis_number(axis, max(a.ndim, 1))
    require_elements(a, axis, name)
    return reduced(lambda part: _position(beats, part), a, axis, keepdims)


def argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _positions(less, "argmin", a, axis, keepdims)


def argmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _positions(greater, "argmax", a, axis, keepdims)


def _truths(a: Any) -> Any:
    return converted(as_array(a), np.bool_)


# These do not stop early: the lanes of a vector seldom could together, and it would hide an error.
def any_(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = _truths(a)
    return reduced(lambda part: fold(np.logical_or, part, False), a, axis, keepdims)


def all_(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = _truths(a)
    return reduced(lambda part: fold(np.logical_and, part, True), a, axis, keepdims)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return sum_(_truths(a), axis, keepdims=keepdims)
