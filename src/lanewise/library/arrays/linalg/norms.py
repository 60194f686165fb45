"""Norms of vectors and matrices. Like NumPy's, a sum of squares may overflow or vanish."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.axes import axis_numbers, with_new_axes
from lanewise.library.arrays.linalg.common import real_type, squared
from lanewise.library.arrays.linalg.jacobi import svdvals
from lanewise.library.arrays.primitives import as_array, elementwise, in_memory, known


def _floating(x: Any) -> Any:
    a = as_array(x)
    is_whole = np.issubdtype(a.dtype, np.integer) or np.issubdtype(a.dtype, np.bool_)
    return as_array(a, np.float64) if is_whole else a


def _computed(result: Any) -> Any:
    """Give every branch's result one form, since `ord` may be known only at run time."""
    return in_memory(result) if isinstance(result, np.ndarray) else result


def _euclidean(a: Any, axis: Any) -> Any:
    return _computed(np.sqrt(np.sum(elementwise(squared, a), axis=axis)))


def _of_vectors(a: Any, order: Any, axis: Any) -> Any:
    if isinstance(order, str):
        raise ValueError(f"a vector has no norm of order {order!r}")
    if order is None or order == 2:
        return _euclidean(a, axis)
    real = real_type(a)
    if order == np.inf:
        return _computed(np.max(np.abs(a), axis=axis, initial=0))
    if order == -np.inf:
        return _computed(np.min(np.abs(a), axis=axis))
    if order == 0:
        return _computed(np.sum(a != 0, axis=axis, dtype=real))
    if order == 1:
        return _computed(np.sum(np.abs(a), axis=axis))
    return _computed(np.sum(np.abs(a) ** real(order), axis=axis) ** (1 / real(order)))


def _of_matrices(a: Any, order: Any, axes: Any) -> Any:
    if order is None or order in ("fro", "f"):
        return _euclidean(a, axes)
    planes = np.moveaxis(a, axes, (-2, -1))
    if order == "nuc":
        return np.sum(svdvals(planes), axis=-1)
    if isinstance(order, str) or abs(order) not in (1, 2, np.inf):
        raise ValueError(
            "the order of a matrix norm is 'fro', 'nuc', or 1, 2 or inf of either sign"
        )
    if abs(order) == 2:
        return _extreme(svdvals(planes), order)
    if abs(order) == 1:
        return _extreme(np.sum(np.abs(planes), axis=-2), order)
    return _extreme(np.sum(np.abs(planes), axis=-1), order)


def _extreme(sizes: Any, order: Any) -> Any:
    if order > 0:
        return _computed(np.max(sizes, axis=-1, initial=0))
    return _computed(np.min(sizes, axis=-1))


def _kept(result: Any, a: Any, axis: Any, keepdims: Any) -> Any:
    return as_array(result)[with_new_axes(axis, a.ndim)] if known(keepdims=keepdims) else result


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    a = _floating(x)
    axes = axis_numbers(axis, a.ndim)
    if ord is None and axis is None:
        result = _euclidean(a, None)
    elif len(axes) == 1:
        result = _of_vectors(a, ord, axes[0])
    elif len(axes) == 2:
        result = _of_matrices(a, ord, axes)
    else:
        raise ValueError("a norm of this kind needs one axis, or two")
    return _kept(result, a, axis, keepdims)


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    a = _floating(x)
    return _kept(_of_vectors(a, ord, axis), a, axis, keepdims)


def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)
