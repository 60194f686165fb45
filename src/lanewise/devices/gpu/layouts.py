"""Where the elements of an array lie. Nothing here reads one, so it serves device views too."""

from typing import Any

import numpy as np

from lanewise.abi.facts import WIDE_BYTES

Array = np.ndarray[Any, Any]

# Gaps are cheaper to copy than to avoid, up to this many bytes or as many as the elements have.
GAP_ALLOWANCE = 64 << 10


def byte_bounds(array: Array, strides: tuple[int, ...] = ()) -> tuple[int, int]:
    """The bytes that an array spans from its first element, or would with other `strides`."""
    if not array.size:
        return 0, 0
    low, high = 0, array.itemsize
    for extent, stride in zip(array.shape, strides or array.strides, strict=True):
        if stride < 0:
            low += (extent - 1) * stride
        else:
            high += (extent - 1) * stride
    return low, high


def is_sparse(array: Array) -> bool:
    """Whether the gaps between the elements are too large to copy along with them."""
    low, high = byte_bounds(array)
    return high - low - array.nbytes > max(array.nbytes, GAP_ALLOWANCE)


def _by_stride(array: Array) -> list[int]:
    moving = (axis for axis, extent in enumerate(array.shape) if extent > 1)
    return sorted(moving, key=lambda axis: abs(array.strides[axis]))


def is_dense(array: Array) -> bool:
    """Whether the elements fill their span, each byte once, in whatever order."""
    if array.flags.c_contiguous:
        return True
    span = array.itemsize
    for axis in _by_stride(array):
        if abs(array.strides[axis]) != span:
            return False
        span *= array.shape[axis]
    return True


def has_holes(dtype: np.dtype[Any]) -> bool:
    """Whether a struct has bytes outside its fields. In a view, they may be other fields."""
    dtype = dtype.base
    fields = [dtype[name] for name in dtype.names or ()]
    return bool(fields) and (
        sum(field.itemsize for field in fields) != dtype.itemsize or any(map(has_holes, fields))
    )


def compact_strides(array: Array) -> tuple[int, ...]:
    """Strides with smaller gaps, and the same facts: each keeps its sign, alignment and any gap."""
    strides, was, now = [*array.strides], array.itemsize, array.itemsize
    for axis in _by_stride(array):
        extent, stride = array.shape[axis], abs(strides[axis])
        if stride == 0:
            continue
        if stride < was:  # the axes interleave
            return array.strides
        least = now if stride == was == now else now + 1
        new = min(stride, least + (stride - least) % WIDE_BYTES)
        strides[axis] = new if strides[axis] > 0 else -new
        was, now = was + (extent - 1) * stride, now + (extent - 1) * new
    return tuple(strides)


def host_array_like(like: Array, strides: tuple[int, ...]) -> tuple[Array, Array]:
    """New host memory for an array with these strides: its bytes, and the array."""
    low, high = byte_bounds(like, strides)
    raw = np.zeros(high - low, np.uint8)
    return raw, np.ndarray(like.shape, like.dtype, raw, -low, strides)
