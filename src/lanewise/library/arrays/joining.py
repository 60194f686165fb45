"""Functions that join arrays into a new one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, replaced
from lanewise.library.arrays.dtypes import common_type, given_or
from lanewise.library.arrays.primitives import allocate, as_array, is_constant, is_scalar
from lanewise.library.arrays.shapes import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    expand_dims,
    flat_line,
)


def _joined(arrays: Any, prepare: Callable[[Any], Any], axis: Any, dtype: Any) -> Any:
    """Join the items of a sequence, or the rows of an array, once `prepare` has shaped each."""
    if is_scalar(arrays):
        raise TypeError("this needs a tuple, a list or an array of the arrays to join")
    if len(arrays) == 0:
        raise ValueError("there must be at least one array to join")
    if isinstance(arrays, np.ndarray):
        rows = as_array(arrays)
        return _filled(rows, prepare, axis, rows.dtype, dtype)
    if not is_constant(len(arrays)):  # so its items have one type
        return _filled(arrays, prepare, axis, prepare(arrays[0]).dtype, dtype)
    parts = tuple(prepare(a) for a in arrays)
    return _filled(parts, as_array, axis, common_type(*(a.dtype for a in parts)), dtype)


def _filled(arrays: Any, prepare: Callable[[Any], Any], axis: Any, common: Any, dtype: Any) -> Any:
    dtype = given_or(dtype, common)
    if not np.can_cast(common, dtype, "same_kind"):
        raise TypeError(f"NumPy will not join arrays of {common} as {dtype}; use .astype()")
    shape = prepare(arrays[0]).shape
    if not shape:
        raise ValueError("arrays with no axes cannot be concatenated")
    axis, length = axis_number(axis, len(shape)), 0
    for item in arrays:
        other = prepare(item).shape
        if len(other) != len(shape) or replaced(other, axis, 0) != replaced(shape, axis, 0):
            raise ValueError(
                f"arrays of shapes {shape} and {other} cannot be joined on axis {axis}"
            )
        length += min(other[axis], EXTENT_LIMIT)  # which cannot be allocated, and cannot wrap
    result, start = allocate(replaced(shape, axis, length), dtype), 0
    for item in arrays:
        part = as_array(prepare(item), dtype)
        for index in np.ndindex(replaced(shape, axis, part.shape[axis])):
            result[replaced(index, axis, start + index[axis])] = part[index]
        start += part.shape[axis]
    return result


def concatenate(arrays: Any, /, axis: Any = 0, *, dtype: Any = None) -> Any:
    if axis is None:
        return _joined(arrays, flat_line, 0, dtype)
    return _joined(arrays, as_array, axis, dtype)


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((arr, values), axis)


def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    return _joined(arrays, lambda a: expand_dims(a, axis), axis, dtype)


def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return _joined(tup, atleast_2d, 0, dtype)


def hstack(tup: Any, *, dtype: Any = None) -> Any:
    has_planes = not is_scalar(tup) and _first_rank(tup) > 1
    return _joined(tup, atleast_1d, int(has_planes), dtype)


def _first_rank(arrays: Any) -> Any:
    if len(arrays) == 0:
        raise ValueError("there must be at least one array to join")
    return np.ndim(arrays[0])


def dstack(tup: Any) -> Any:
    return _joined(tup, atleast_3d, 2, None)


def column_stack(tup: Any) -> Any:
    return _joined(tup, lambda a: atleast_2d(a).T if np.ndim(a) < 2 else as_array(a), 1, None)
