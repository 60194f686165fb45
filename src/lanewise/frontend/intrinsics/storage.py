"""Local arrays, streaming access, and the layout of types."""

import math
from typing import Any

import numpy as np

from lanewise.frontend import conversions as conv
from lanewise.frontend import elements, protocols, views
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import NONE, Array, Static, Val, number
from lanewise.ir import ops
from lanewise.ir.nodes import i64
from lanewise.language import storage as language
from lanewise.passes.utils.local_arrays import MAX_THREAD_BYTES


def extents(shape: Val) -> tuple[Val, ...]:
    return shape.parts if protocols.is_tuple(shape) else (shape,)


@intrinsic(language.local)
def _local(frame: Frame, shape: Val, dtype: Val) -> Val:
    element = casts.element_type(frame, dtype)
    sizes = [conv.constant_int(frame, extent, "a local array's shape") for extent in extents(shape)]
    if min(sizes, default=0) < 0:
        raise frame.error("a local array cannot have a negative extent")
    total = math.prod(sizes) * element.dtype.itemsize
    if total > MAX_THREAD_BYTES:
        raise frame.error(
            f"this local array takes {total:,} bytes, but a thread may have {MAX_THREAD_BYTES:,}",
            "Pass a scratch array with a row for each thread.",
        )
    known = [i64(size) for size in sizes]
    strides = views.packed_strides(frame, known, element.dtype.itemsize)
    return views.unfold(frame, Array.of(frame.emit(ops.LOCAL, attr=total), known, strides, element))


def element(frame: Frame, array: Val, index: Val) -> Array:
    if not isinstance(array, Array):
        raise frame.error(f"this needs an array, not {array.describe()}")
    return views.index(frame, array, index)


@intrinsic(language.load_streaming)
def _load_streaming(frame: Frame, array: Val, index: Val) -> Val:
    return elements.read(frame, element(frame, array, index), streaming=True)


@intrinsic(language.store_streaming)
def _store_streaming(frame: Frame, array: Val, index: Val, value: Val) -> Val:
    elements.write(frame, element(frame, array, index), value, streaming=True)
    return NONE


def _measured(frame: Frame, cls: Val) -> np.dtype[Any]:
    """Resolve a type that is only measured, so that its doubles need none of the device."""
    before, dtype = frame.unit.first_double, casts.element_type(frame, cls).dtype
    frame.unit.first_double = before
    return dtype


@intrinsic(language.sizeof)
def _sizeof(frame: Frame, cls: Val) -> Val:
    return number(_measured(frame, cls).itemsize)


@intrinsic(language.offsetof)
def _offsetof(frame: Frame, cls: Val, field: Val) -> Val:
    dtype = _measured(frame, cls)
    try:
        return number(language.offsetof(dtype, field.obj if isinstance(field, Static) else ""))
    except ValueError as error:
        raise frame.error(str(error)) from None
