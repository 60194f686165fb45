"""Functions that choose elements by a condition."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.primitives import allocate, as_array, elementwise


def _count(a: Any) -> int:
    count = 0
    for index in np.ndindex(a.shape):
        count += bool(a[index])
    return count


def argwhere(a: Any) -> Any:
    a = as_array(a)
    found, row = allocate((_count(a), a.ndim), np.int64), 0
    for index in np.ndindex(a.shape):
        if a[index] and row < len(found):  # another thread may have changed the array
            found[row] = index
            row += 1
    return found


def _columns(table: Any, count: int) -> Any:
    return (*_columns(table, count - 1), table[:, count - 1]) if count else ()


def nonzero(a: Any) -> Any:
    a = as_array(a)
    if a.ndim == 0:
        raise TypeError("np.nonzero() needs an array with at least one axis")
    return _columns(argwhere(a), a.ndim)


def flatnonzero(a: Any) -> Any:
    a = as_array(a)
    found, count, position = allocate(_count(a), np.int64), 0, 0
    for index in np.ndindex(a.shape):
        if a[index] and count < len(found):
            found[count] = position
            count += 1
        position += 1  # noqa: SIM113
    return found


def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise TypeError("np.where() takes a condition alone, or with both of x and y")
    return elementwise(np.where, condition, x, y)
