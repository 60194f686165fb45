"""The array API's spellings of products and diagonals. They work on the last axes."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays import products
from lanewise.library.arrays.primitives import as_array


def matmul(x1: Any, x2: Any, /) -> Any:
    return products.matmul(x1, x2)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return products.vecdot(x1, x2, axis=axis)


def outer(x1: Any, x2: Any, /) -> Any:
    a, b = as_array(x1), as_array(x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"np.linalg.outer needs one axis in each array, not {a.ndim} and {b.ndim}")
    return np.outer(a, b)


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = as_array(x1), as_array(x2)
    if a.shape[axis] != 3 or b.shape[axis] != 3:
        raise ValueError(
            f"np.linalg.cross needs vectors of 3 components, not {a.shape[axis]} and "
            f"{b.shape[axis]}"
        )
    return np.cross(a, b, axis=axis)


def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


def matrix_transpose(x: Any, /) -> Any:
    return as_array(x).mT
