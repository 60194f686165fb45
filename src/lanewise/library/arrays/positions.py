"""Functions that read or write elements by their positions."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number
from lanewise.library.arrays.dtypes import require_integers, result_type
from lanewise.library.arrays.primitives import (
    as_array,
    broadcast,
    converted,
    elementwise,
    from_indices,
    in_memory,
    is_scalar,
    known,
    snapshot,
)
from lanewise.library.arrays.shapes import flat_copy, is_column_major


def position(index: Any, extent: int, mode: Any = "raise") -> int:
    """Check an index, of which a negative one counts from the end, or wrap it, or clip it."""
    if known(mode=mode) not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', and not {mode!r}")
    if not isinstance(index, int | np.integer):
        raise TypeError("an index must be an integer; use int(x), or .astype(np.int64)")
    k = int(converted(index, np.int64))
    if not (-extent <= k < extent if mode == "raise" else extent > 0):
        raise IndexError(f"index {k} is out of bounds for size {extent}")
    if mode == "raise":
        return k + extent * (k < 0)  # with no branch, so that two of these are seen to be equal
    return k % extent if mode == "wrap" else min(max(k, 0), extent - 1)


def unravelled(k: Any, shape: Any) -> Any:
    """Find the index of a row-major position that is in range."""
    if len(shape) <= 1:
        return (k,) * len(shape)
    return (*unravelled(k // shape[-1], shape[:-1]), k % shape[-1])


def flattened(a: Any) -> Any:
    """Give the elements as one axis with no copy, for reading a few of them."""
    return a if a.ndim == 1 else from_indices(a.size, lambda k: a[unravelled(k, a.shape)])


def take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    a, indices = as_array(a), as_array(indices)
    require_integers(indices, "indices")
    a = flattened(a) if axis is None or a.ndim == 0 else a
    axis = axis_number(0 if axis is None else axis, a.ndim)
    end = axis + indices.ndim

    def element(*at: int) -> Any:
        k = position(converted(indices[at[axis:end]], np.int64), a.shape[axis], mode)
        return a[(*at[:axis], k, *at[end:])]

    return from_indices((*a.shape[:axis], *indices.shape, *a.shape[axis + 1 :]), element)[()]


def _along_axis(a: Any, indices: Any, axis: Any) -> Any:
    """Make a key that takes `indices` on one axis, and every position on the others."""
    require_integers(indices, "indices")
    if indices.ndim != a.ndim:
        raise ValueError(f"the indices have {indices.ndim} axes, and the array {a.ndim}")
    axis = axis_number(axis, a.ndim)
    return tuple(
        indices if k == axis else np.arange(a.shape[k])[(..., *(None,) * (a.ndim - 1 - k))]
        for k in range(a.ndim)
    )


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    a = flattened(as_array(arr)) if axis is None else as_array(arr)
    return a[_along_axis(a, as_array(indices), 0 if axis is None else axis)]


def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        raise TypeError("in a kernel, np.put_along_axis() needs an axis; or use np.put()")
    a = _destination(arr)
    a[_along_axis(a, as_array(indices), axis)] = values


def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("the condition must have one axis")
    return take(a, np.flatnonzero(condition), axis)


def compress_method(a: Any, condition: Any, axis: Any = None) -> Any:
    return compress(condition, a, axis)


def _destination(a: Any) -> Any:
    if not isinstance(a, np.ndarray):
        raise TypeError("this function changes its first argument, which must be an array")
    return in_memory(a)


def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    a = _destination(a)
    require_integers(as_array(ind), "ind")
    indices, values = (
        flat_copy(as_array(ind, np.int64)),
        flat_copy(as_array(v, a.dtype)),
    )
    for k in range(len(indices) if len(values) else 0):
        a[unravelled(position(indices[k], a.size, mode), a.shape)] = values[k % len(values)]


def put_method(a: Any, indices: Any, values: Any, mode: Any = "raise") -> None:
    put(a, indices, values, mode)


def fill_diagonal(a: Any, val: Any) -> None:
    a = _destination(a)
    if a.ndim < 2 or (a.ndim > 2 and min(a.shape) != max(a.shape)):
        raise ValueError(f"an array of shape {a.shape} has no diagonal to fill")
    values = flat_copy(as_array(val, a.dtype))
    for k in range(min(a.shape) if len(values) else 0):
        a[(k,) * a.ndim] = values[k % len(values)]


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = None) -> None:
    dst = _destination(dst)
    given = result_type(dst, src) if type(src) in (int, float, complex) else as_array(src).dtype
    if not np.can_cast(given, dst.dtype, known(casting=casting)):
        raise TypeError(f"{given} cannot be cast to {dst.dtype} by {casting!r}; use .astype()")
    if where is None:
        dst[...] = as_array(src, dst.dtype)
        return
    values = broadcast(snapshot(as_array(src, dst.dtype)), dst.shape)
    chosen = broadcast(snapshot(where), dst.shape)
    for index in np.ndindex(dst.shape):
        if chosen[index]:
            dst[index] = values[index]


def item_method(a: Any, *args: Any) -> Any:
    index = args[0] if len(args) == 1 and not is_scalar(args[0]) else args
    if len(index) == 0:
        if a.size != 1:
            raise ValueError(f"only an array of size 1 is one item, and this has {a.size}")
        return a[(0,) * a.ndim].item()
    if len(index) == 1:
        return flattened(a)[position(index[0], a.size)].item()
    if len(index) != a.ndim:
        raise ValueError(f"{len(index)} indices do not name an item of an array of {a.ndim} axes")
    return a[tuple(position(k, n) for k, n in zip(index, a.shape, strict=True))].item()


def _extents(shape: Any, order: Any) -> Any:
    extents = broadcast(0, shape).shape
    if np.prod(as_array(extents, float)) >= 2.0**63:
        raise ValueError(f"an array of shape {extents} would be too big")
    return extents[::-1] if is_column_major(order) else extents


def unravel_index(indices: Any, shape: Any, order: Any = "C") -> Any:
    require_integers(as_array(indices), "indices")
    extents = _extents(shape, order)
    size = broadcast(0, extents).size

    def split(index: Any) -> Any:
        if not 0 <= index < size:
            raise ValueError(f"index {index} is out of bounds for an array of size {size}")
        parts = unravelled(converted(index, np.int64), extents)
        return parts[::-1] if is_column_major(order) else parts

    return elementwise(split, indices)


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    extents = _extents(dims, order)
    if len(multi_index) != len(extents):
        raise ValueError(f"there are {len(multi_index)} indices for {len(extents)} axes")

    def joined(*index: Any) -> Any:
        flat = 0
        for k, n in zip(index[::-1] if is_column_major(order) else index, extents, strict=True):
            if not (0 <= k < n if mode == "raise" else n > 0):
                raise ValueError(f"the coordinate {k} is out of bounds for size {n}")
            flat = flat * n + position(k, n, mode)
        return np.int64(flat)

    return elementwise(joined, *(multi_index[k] for k in range(len(extents))))


def delivered(result: Any, out: Any) -> Any:
    """Store a function's result in the array that it was given as `out`."""
    result = as_array(result)
    if not isinstance(out, np.ndarray) or out.dtype != result.dtype:
        raise TypeError(
            f"in a kernel, `out` must be an array of this result's own type, {result.dtype}; "
            "to convert the result, assign it with out[...] = ..."
        )
    if out.shape != result.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit the shape {out.shape}")
    out = in_memory(out)
    out[...] = result
    return out
