"""Products of vectors and matrices. Each sum adds its terms in order, from the first."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    broadcast,
    from_indices,
    in_memory,
    is_constant,
)
from lanewise.library.arrays.shapes import flat_line


def _in_one_type(a: Any, b: Any) -> tuple[Any, Any]:
    a, b = as_array(a), as_array(b)
    if a.dtype == b.dtype:
        return a, b
    dtype = (np.zeros(1, a.dtype) * np.zeros(1, b.dtype)).dtype  # which warns as `*` does
    return as_array(a, dtype), as_array(b, dtype)


def _total(count: int, dtype: Any, term: Callable[[int, Any], Any]) -> Any:
    """Add up `term(k, kind)`, where `kind` is the type to work in: `f32` for 16-bit floats."""
    kind = dtype.type
    is_half = dtype.itemsize == 2 and not np.issubdtype(dtype, np.integer)
    working = np.float32 if is_half else kind
    total = working(0)
    for k in range(count):
        total = np.add(total, term(k, working))
    return kind(total)


def _inner(u: Any, v: Any) -> Any:
    return _total(len(u), u.dtype, lambda k, kind: np.multiply(kind(u[k]), kind(v[k])))


def _delivered(result: Any, out: Any) -> Any:
    """Store a product as a ufunc does, which may convert it."""
    if out is None:
        return result
    if not isinstance(out, np.ndarray):
        raise TypeError("`out` must be an array")
    result = as_array(result)
    if result.shape != out.shape:
        raise ValueError(f"a product of shape {result.shape} does not fit the shape {out.shape}")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(
            f"NumPy will not store this {result.dtype} product in an array of {out.dtype}; "
            "make a new array, as in a = a @ b"
        )
    out[...] = result
    return out


def stack_of(a: Any, b: Any) -> Any:
    """The shape that the axes before the last two broadcast to."""
    if a.ndim == 2 or b.ndim == 2:
        return (*a.shape[:-2], *b.shape[:-2])
    return (broadcast(False, a.shape[:-2]) | broadcast(False, b.shape[:-2])).shape


def as_stack(a: Any, stack: Any) -> Any:
    """Repeat matrices to fill a stack that theirs broadcasts to."""
    return broadcast(a, (*stack, *a.shape[-2:])) if stack else a


def matmul(x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, b = _in_one_type(x1, x2)
    if a.ndim == 0 or b.ndim == 0:
        raise TypeError("a matrix product needs two arrays with axes; for a scalar, use *")
    if a.shape[-1] != (b.shape[-2] if b.ndim > 1 else len(b)):
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} differ in the axis to sum over")
    if a.ndim == 1 or b.ndim <= 2:
        return _delivered(_contracted(a, _summed_axis_last(b)), out)
    stack = stack_of(a, b)
    result = allocate((*stack, a.shape[-2], b.shape[-1]), a.dtype)
    left, right = as_stack(in_memory(a), stack), as_stack(in_memory(b), stack)
    for at in np.ndindex(stack):
        for i, j in np.ndindex(result.shape[-2:]):
            result[(*at, i, j)] = _inner(left[at][i], right[at][:, j])
    return _delivered(result, out)


def _summed_axis_last(b: Any) -> Any:
    return np.moveaxis(b, -2, -1) if b.ndim > 1 else b


def _contracted(a: Any, b: Any) -> Any:
    """The inner product of each row of `a` with each row of `b`."""
    if a.ndim == 1 and b.ndim == 1:
        return _inner(a, b)
    left, right = a if b.ndim == 1 else in_memory(a), b if a.ndim == 1 else in_memory(b)
    result = allocate((*a.shape[:-1], *b.shape[:-1]), a.dtype)
    for i in np.ndindex(a.shape[:-1]):
        for j in np.ndindex(b.shape[:-1]):
            result[(*i, *j)] = _inner(left[i], right[j])
    return result


def inner(a: Any, b: Any, /) -> Any:
    a, b = _in_one_type(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"shapes {a.shape} and {b.shape} not aligned in their last axes")
    return _contracted(a, b)


def dot(a: Any, b: Any) -> Any:
    a, b = _in_one_type(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    columns = _summed_axis_last(b)
    if a.shape[-1] != columns.shape[-1]:
        raise ValueError(
            f"shapes {a.shape} and {b.shape} not aligned: {a.shape[-1]} != {columns.shape[-1]}"
        )
    return _contracted(a, columns)


def conjugated(a: Any) -> Any:
    """The conjugate, or an array of real numbers as it is."""
    return np.conjugate(a) if np.issubdtype(a.dtype, np.complexfloating) else a


conj_method = conjugate_method = conjugated


def vdot(a: Any, b: Any, /) -> Any:
    a, b = _in_one_type(a, b)
    if a.size != b.size:
        raise ValueError(f"vdot needs arrays of one size, not {a.size} and {b.size}")
    return _inner(conjugated(flat_line(a)), flat_line(b))


def vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: int = -1) -> Any:
    a, b = _in_one_type(x1, x2)
    rows, columns = conjugated(np.moveaxis(a, axis, -1)), np.moveaxis(b, axis, -1)
    if rows.shape[-1] != columns.shape[-1]:
        raise ValueError(f"vecdot: shapes {a.shape} and {b.shape} differ in the axis to sum over")
    return _delivered(matmul(rows[..., None, :], columns[..., None])[..., 0, 0], out)


def matvec(x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, v = _in_one_type(x1, x2)
    if a.ndim < 2 or v.ndim < 1 or a.shape[-1] != v.shape[-1]:
        raise ValueError(f"matvec: shapes {a.shape} and {v.shape} are not (..., m, n) and (..., n)")
    return _delivered(matmul(a, v[..., None])[..., 0], out)


def vecmat(x1: Any, x2: Any, /, out: Any = None) -> Any:
    v, a = _in_one_type(x1, x2)
    if a.ndim < 2 or v.ndim < 1 or a.shape[-2] != v.shape[-1]:
        raise ValueError(f"vecmat: shapes {v.shape} and {a.shape} are not (..., n) and (..., n, m)")
    return _delivered(matmul(conjugated(v)[..., None, :], a)[..., 0, :], out)


def outer(a: Any, b: Any) -> Any:
    return flat_line(a)[:, None] * flat_line(b)


def kron(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    rank = max(a.ndim, b.ndim)
    a, b = a[(None,) * (rank - a.ndim)], b[(None,) * (rank - b.ndim)]
    blocks = in_memory(a[(slice(None), None) * rank] * b[(None, slice(None)) * rank])
    return blocks.reshape(tuple(m * n for m, n in zip(a.shape, b.shape, strict=True)))


def trace(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    a = as_array(a)
    if a.ndim < 2:
        raise ValueError("a trace needs an array with at least two axes")
    planes = np.moveaxis(a, (axis1, axis2), (-2, -1))
    planes = as_array(planes, _sum_type(a.dtype) if dtype is None else dtype)
    shift = max(operator.index(offset), -planes.shape[-2])  # so that it can be negated
    down, right = max(-shift, 0), max(shift, 0)
    count = min(planes.shape[-2] - down, planes.shape[-1] - right)

    def total(*at: int) -> Any:
        return _total(count, planes.dtype, lambda k, kind: kind(planes[at][k + down, k + right]))

    return from_indices(planes.shape[:-2], total) if a.ndim > 2 else total()


def _sum_type(dtype: Any) -> Any:
    if np.issubdtype(dtype, np.unsignedinteger):
        return np.uint64
    return np.int64 if np.issubdtype(dtype, np.integer) or np.issubdtype(dtype, np.bool_) else dtype


def _components(v: Any) -> tuple[Any, Any, Any]:
    """Split vectors along the last axis. Those of the plane have a `z` of zero."""
    n = v.shape[-1]
    if n != 2 and n != 3:
        raise ValueError(f"a cross product needs vectors of 2 or 3 components, not {n}")
    x, y, last = v[..., 0], v[..., 1], v[..., n - 1]
    return x, y, np.where(n == 3, last, v.dtype.type(0))


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    if axis is not None:
        return cross(a, b, axis, axis, axis)
    a, b = _in_one_type(a, b)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("a cross product needs vectors, not scalars")
    u, v = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    (ux, uy, uz), (vx, vy, vz) = _components(u), _components(v)
    z = ux * vy - uy * vx
    is_planar = u.shape[-1] + v.shape[-1] == 4
    if is_planar and is_constant(is_planar):
        return z
    if is_planar:  # the result's rank must be known at compile time
        raise ValueError(
            "np.cross of two 2-vectors needs their lengths at compile time: pass lw.vec2(a) and "
            "lw.vec2(b), or write a[0] * b[1] - a[1] * b[0]"
        )
    result = allocate((*np.shape(z), 3), a.dtype)
    result[..., 0], result[..., 1], result[..., 2] = uy * vz - uz * vy, uz * vx - ux * vz, z
    return result if result.ndim == 1 else np.moveaxis(result, -1, axisc)
