"""Views with strides that no slice can give: diagonals and sliding windows."""

import operator
from typing import Any

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, axis_numbers, replaced
from lanewise.library.arrays.primitives import (
    broadcast,
    in_memory,
    is_scalar,
    known,
    read_only,
    restrided,
)
from lanewise.library.arrays.shapes import moveaxis


def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    a = in_memory(a)
    if a.ndim < 2 or axis_number(axis1, a.ndim) == axis_number(axis2, a.ndim):
        raise ValueError("a diagonal needs two different axes")
    planes = moveaxis(a, (axis1, axis2), (-2, -1))
    shift = max(operator.index(offset), -planes.shape[-2])  # so that it can be negated
    corner = planes[..., max(-shift, 0) :, max(shift, 0) :]
    shape, strides = corner.shape, corner.strides
    line = restrided(corner, (*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:])))
    return read_only(line)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, writeable: Any = False
) -> Any:
    x, window = in_memory(x), broadcast(0, window_shape).shape
    axes = axis_numbers(axis, x.ndim)
    if len(axes) != len(window):
        raise ValueError(f"a window of shape {window} needs {len(window)} axes, not {len(axes)}")
    shape = x.shape
    for k, width in zip(axes, window, strict=True):
        if width > shape[k]:
            raise ValueError(f"a window of shape {window} is larger than the array, {x.shape}")
        shape = replaced(shape, k, shape[k] - width + 1)
    view = restrided(x, shape + window, x.strides + tuple(x.strides[k] for k in axes))
    return view if known(writeable=writeable) else read_only(view)


def _reach(shape: Any, strides: Any) -> tuple[int, int]:
    """Find the least and the greatest offset of an element."""
    far = tuple((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    return sum(min(offset, 0) for offset in far), sum(max(offset, 0) for offset in far)


def as_strided(x: Any, shape: Any = None, strides: Any = None, *, writeable: Any = True) -> Any:
    """Unlike NumPy's, this refuses a view that is misaligned, or reaches past the array's ends."""
    x = in_memory(x)
    shape = x.shape if shape is None else broadcast(0, shape).shape
    if strides is None or is_scalar(strides) or len(strides) != len(shape):
        raise TypeError("in a kernel, as_strided() needs `strides`, with one for each axis")
    steps = tuple(int(stride) for stride in strides)
    (low, high), (least, most) = _reach(shape, steps), _reach(x.shape, x.strides)
    fits = x.size > 0 and least <= low and high <= most
    for extent, step in zip(shape, steps, strict=True):
        longest = (most - least) // max(extent - 1, 1)  # past which the offsets may have wrapped
        fits &= step % x.itemsize == 0 and (extent == 1 or -longest <= step <= longest)
    if not fits and 0 not in shape:
        raise ValueError(f"the shape {shape} and the strides {steps} do not stay on the array")
    view = restrided(x, shape, steps)
    return view if known(writeable=writeable) else read_only(view)
