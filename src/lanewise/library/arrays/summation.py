"""Sums and products, with the roundings that NumPy's have on a row-major array.

NumPy sums floats in pairs along the axes that come last in memory. It halves them until a run has
at most sixteen rounds of eight partial sums (four for complex numbers), adds those as a tree, and
then adds what is left over. Across any other axis it adds in order.
"""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import split_axes
from lanewise.library.arrays.dtypes import at_least_single, is_kind
from lanewise.library.arrays.primitives import as_array, compile_time, converted, is_constant

_ROUNDS = 16
# How many sums may wait for their other halves. These are variables, so that a sum needs no memory,
# and this many give NumPy's order for 16,384 real numbers.
_DEPTH = 8


@compile_time
def inner_axes(axis: Any, ndim: int) -> int:
    """Count the axes of a reduction that follow every axis that it keeps."""
    return ndim - 1 - max(split_axes(axis, ndim)[0], default=-1)


def total(a: Any, inner: int, start: Any) -> Any:
    """Add the elements to `start`, in its type. The last `inner` axes make runs."""
    dtype = start.dtype
    a = as_array(a, dtype)
    if inner and is_kind(dtype, "fc"):
        a = as_array(a, at_least_single(dtype))
        for index in np.ndindex(a.shape[: a.ndim - inner]):
            start = converted(start + _pairwise(a[index]), dtype)
    else:
        for index in np.ndindex(a.shape):
            start = converted(start + a[index], dtype)
    return start


def product(a: Any, inner: int, start: Any) -> Any:
    """Multiply `start` by the elements in order. A 16-bit float is rounded only after each run."""
    dtype = start.dtype
    a, wide = as_array(a, dtype), at_least_single(dtype)
    for outer in np.ndindex(a.shape[: a.ndim - inner]):
        running = converted(start, wide)
        for index in np.ndindex(a.shape[a.ndim - inner :]):
            running = converted(running * converted(a[outer + index], wide), wide)
        start = converted(running, dtype)
    return start


def _pairwise(a: Any) -> Any:
    width = 4 if is_kind(a.dtype, "c") else 8
    count, start, index = a.size, 0, (0,) * a.ndim
    if is_constant(count) and count <= _ROUNDS * width:
        return _sum_of_run(a, width, start, count, index)[0]
    zero = -a.dtype.type(0)
    waiting = (zero,) * _DEPTH
    while True:
        size, joins = _run_at(start, count, width)
        result, index = _sum_of_run(a, width, start, size, index)
        if count <= _ROUNDS * width:  # so that the loop folds away once the size is known
            return result
        for _ in range(joins):
            result, waiting = waiting[0] + result, (*waiting[1:], zero)
        start += size
        if start == count:
            return result
        waiting = (result, *waiting[:-2], waiting[-1] + waiting[-2])


def _run_at(start: int, count: int, width: int) -> tuple[int, int]:
    """Find the size of the run that starts here, and how many halves end with it."""
    size, joins = count, 0
    if count > _ROUNDS * width:
        while size > _ROUNDS * width:
            half = (size >> 1) & -width
            if start < half:
                size, joins = half, 0
            else:
                start, size, joins = start - half, size - half, joins + 1
    return size, joins


def _sum_of_run(a: Any, width: int, start: int, size: int, index: Any) -> Any:
    result, whole = -a.dtype.type(0), start + (size & -width)
    if size >= width:
        sums = (result,) * width
        for first in range(start, whole, width):
            if a.ndim == 1:
                sums = _add_each(sums, a, first)
            elif index[-1] + width <= a.shape[-1]:  # neighbours in a row can be loaded together
                sums = _add_each(sums, a[index[:-1]], index[-1])
                index = _stepped((*index[:-1], index[-1] + width - 1), a.shape)
            else:
                for _ in range(width):
                    sums, index = _rotated(sums, a[index]), _stepped(index, a.shape)
        result = _tree(sums)
    for position in range(whole, start + size):
        if a.ndim == 1:
            result += a[position]
        else:
            result, index = result + a[index], _stepped(index, a.shape)
    return result, index


def _add_each(sums: Any, line: Any, first: int) -> Any:
    for k in range(len(sums)):
        sums = _rotated(sums, line[first + k])
    return sums


def _rotated(sums: Any, item: Any) -> Any:
    """Add to the first sum and make it the last, so a loop can do each. Unrolled, none moves."""
    return (*sums[1:], sums[0] + item)


def _tree(items: Any) -> Any:
    half = len(items) // 2
    return _tree(items[:half]) + _tree(items[half:]) if half else items[0]


def _stepped(index: Any, shape: Any) -> Any:
    """Give the next index in row-major order, which is cheaper than dividing a position."""
    if len(index) == 1:
        return (index[0] + 1,)
    if index[-1] + 1 < shape[-1]:
        return (*index[:-1], index[-1] + 1)
    return (*_stepped(index[:-1], shape[:-1]), 0)
