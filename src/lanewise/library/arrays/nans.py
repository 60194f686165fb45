"""The reductions that pass over NaN."""

import math
from typing import Any

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.axes import reduced
from lanewise.library.arrays.dtypes import given_or, is_kind
from lanewise.library.arrays.moments import divided, freedom, mean, root, squared_distance, var
from lanewise.library.arrays.ordering import is_nan, less
from lanewise.library.arrays.primitives import as_array, converted, elementwise
from lanewise.library.arrays.reductions import (
    all_,
    any_,
    argmax,
    argmin,
    count_nonzero,
    extreme,
    fold,
    prod,
    sum_,
)
from lanewise.library.arrays.scans import cumprod, cumsum
from lanewise.library.arrays.summation import inner_axes, total


def _replaced(a: Any, value: Any) -> Any:
    a = as_array(a)
    if not is_kind(a.dtype, "fc"):
        return a
    return as_array(elementwise(lambda x: converted(value, x.dtype) if is_nan(x) else x, a))


def nansum(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, initial: Any = None
) -> Any:
    return sum_(_replaced(a, 0), axis, dtype, keepdims=keepdims, initial=initial)


def nanprod(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, initial: Any = None
) -> Any:
    return prod(_replaced(a, 1), axis, dtype, keepdims=keepdims, initial=initial)


def nancumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return cumsum(_replaced(a, 0), axis, dtype)


def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return cumprod(_replaced(a, 1), axis, dtype)


def _least(a: Any, start: Any) -> Any:
    return fold(lambda x, y: x if less(x, y) | is_nan(y) else y, a, start)


def _greatest(a: Any, start: Any) -> Any:
    return fold(lambda x, y: x if less(y, x) | is_nan(y) else y, a, start)


def nanmin(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = None) -> Any:
    return extreme(_least, "minimum", a, axis, keepdims, initial)


def nanmax(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = None) -> Any:
    return extreme(_greatest, "maximum", a, axis, keepdims, initial)


def _with_numbers(a: Any, axis: Any, value: float) -> Any:
    a = as_array(a)
    if is_kind(a.dtype, "fc") and a.size and any_(all_(is_nan(a), axis)):
        raise ValueError("an all-NaN slice has no extreme")
    return _replaced(a, value)


def nanargmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return argmin(_with_numbers(a, axis, math.inf), axis, keepdims=keepdims)


def nanargmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return argmax(_with_numbers(a, axis, -math.inf), axis, keepdims=keepdims)


def _mean(a: Any, inner: int, dtype: Any) -> tuple[Any, int]:
    zero, count = converted(0, given_or(dtype, a.dtype)), int(count_nonzero(a == a))
    if not is_kind(zero.dtype, "fc"):
        raise TypeError("the `dtype` for an array that can hold NaN must be able to hold it too")
    return divided(total(_replaced(a, 0), inner, zero), count, zero.dtype), count


def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    if not is_kind(a.dtype, "fc"):
        return mean(a, axis, dtype, keepdims=keepdims)
    inner = inner_axes(axis, a.ndim)
    return reduced(lambda part: _mean(part, inner, dtype)[0], a, axis, keepdims)


def _square(x: Any, centre: Any) -> Any:
    square = converted(squared_distance(x, centre), x.real.dtype)
    return converted(0, square.dtype) if is_nan(x) else square


def _variance(a: Any, inner: int, dtype: Any, ddof: Any) -> Any:
    centre, count = _mean(a, inner, dtype)
    squares = as_array(elementwise(_square, a, centre))
    zero, left = converted(0, given_or(dtype, squares.dtype)), freedom(count, ddof)
    result = divided(total(squares, inner, zero), left, zero.dtype)
    return result if left > 0 else converted(math.nan, zero.dtype)


def nanvar(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    a = as_array(a)
    if not is_kind(a.dtype, "fc"):
        return var(a, axis, dtype, ddof=ddof, keepdims=keepdims)
    inner = inner_axes(axis, a.ndim)
    return reduced(lambda part: _variance(part, inner, dtype, ddof), a, axis, keepdims)


def nanstd(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    return elementwise(root, nanvar(a, axis, dtype, ddof=ddof, keepdims=keepdims))
