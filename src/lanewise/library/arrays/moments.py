"""Means and variances."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_numbers, reduced, split_axes, with_new_axes
from lanewise.library.arrays.dtypes import at_least_single, common_type, given_or, inexact, is_kind
from lanewise.library.arrays.primitives import (
    as_array,
    broadcast,
    compile_time,
    converted,
    elementwise,
    is_scalar,
    known,
)
from lanewise.library.arrays.reductions import any_, sum_
from lanewise.library.arrays.summation import inner_axes, total


def divided(x: Any, count: Any, dtype: Any) -> Any:
    """Divide as NumPy does, in doubles. Two singles give the same result without them."""
    if x.dtype == np.float32 and dtype == np.float32:
        return x / count
    return converted(converted(x, inexact(common_type(x.dtype, np.dtype(np.int64)))) / count, dtype)


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    zero = converted(0, given_or(dtype, at_least_single(inexact(a.dtype))))
    inner, dtype = inner_axes(axis, a.ndim), given_or(dtype, inexact(a.dtype))
    return reduced(lambda x: divided(total(x, inner, zero), x.size, dtype), a, axis, keepdims)


def squared_distance(x: Any, centre: Any) -> Any:
    dtype = common_type(x.dtype, centre.dtype)
    gap = converted(x, dtype) - converted(centre, dtype)
    return gap.real * gap.real + gap.imag * gap.imag if is_kind(dtype, "c") else gap * gap


def _variance(a: Any, inner: int, dtype: Any, ddof: Any) -> Any:
    a = as_array(a, np.int8) if a.dtype == np.bool_ else a
    zero = converted(0, given_or(dtype, inexact(a.dtype)))
    centre = divided(total(a, inner, zero), a.size, zero.dtype)
    squares = as_array(elementwise(squared_distance, a, centre))
    zero = converted(0, given_or(dtype, squares.dtype))
    return divided(total(squares, inner, zero), freedom(a.size, ddof), zero.dtype)


def freedom(count: int, ddof: Any) -> Any:
    return max(count - (int(ddof) if isinstance(ddof, int | np.integer) else float(ddof)), 0)


def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    a = as_array(a)
    inner = inner_axes(axis, a.ndim)
    return reduced(lambda part: _variance(part, inner, dtype, ddof), a, axis, keepdims)


def root(x: Any) -> Any:
    return converted(np.sqrt(x), x.dtype)


def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Any:
    a = as_array(a)
    inner = inner_axes(axis, a.ndim)
    return reduced(lambda part: root(_variance(part, inner, dtype, ddof)), a, axis, keepdims)


@compile_time
def _weighted_type(dtype: Any, weights: Any) -> Any:
    return np.result_type(dtype, weights, inexact(dtype))


@compile_time
def _in_order(axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(axes.index, sorted(axes)))


def _aligned(weights: Any, a: Any, axis: Any) -> Any:
    """Give weights the axes of the array. They have its shape, or that of the reduced axes."""
    if weights.ndim == a.ndim:
        wanted, result = a.shape, weights
    elif axis is None or weights.ndim != len(axis_numbers(axis, a.ndim)):
        raise TypeError("np.average() needs weights with the array's shape, or that of its `axis`")
    else:
        axes = axis_numbers(axis, a.ndim)
        wanted = tuple(a.shape[k] for k in axes)
        key = with_new_axes(split_axes(axis, a.ndim)[0], a.ndim)
        result = weights.transpose(_in_order(axes))[key]
    if weights.shape != wanted:
        if axis is None:
            raise TypeError(f"weights of shape {weights.shape} need an axis, for shape {wanted}")
        raise ValueError(f"the weights have the shape {weights.shape}, and not {wanted}")
    return result


def average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    a = as_array(a)
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        scale = converted(a.size / result.size, result.dtype)
    else:
        weights = as_array(weights)
        dtype = _weighted_type(a.dtype, weights.dtype)
        weights = as_array(_aligned(weights, a, axis), dtype)
        scale = sum_(weights, axis, keepdims=keepdims)
        if any_(scale == 0):
            raise ZeroDivisionError("the weights sum to zero")
        result = sum_(as_array(a, dtype) * weights, axis, keepdims=keepdims) / scale
    if not known(returned=returned):
        return result
    return result, scale if is_scalar(result) else broadcast(scale, result.shape)
