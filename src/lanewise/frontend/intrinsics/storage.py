"""Local arrays, streaming access, and the layout of types."""

import math
from typing import Any

import numpy as np

from lanewise.frontend import conversions as conv
from lanewise.frontend import elements, iteration, views
from lanewise.frontend.arrays import allocation, literals
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import NONE, Array, Element, Static, Val, number
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Value, const, i64
from lanewise.language import storage as language
from lanewise.passes.utils.local_arrays import MAX_THREAD_BYTES

_NEGATIVE = "a local array cannot have a negative extent"


def extents(frame: Frame, shape: Val) -> list[Val]:
    return iteration.items(frame, shape) if literals.is_sequence(frame, shape) else [shape]


@intrinsic(language.local)
def _local(frame: Frame, shape: Val, dtype: Val) -> Val:
    element = casts.element_type(frame, dtype)
    sizes = [
        conv.as_index(frame, extent, "a local array's shape") for extent in extents(frame, shape)
    ]
    known = [size.value for size in sizes if isinstance(size, Const)]
    if min(known, default=0) < 0:
        raise frame.error(_NEGATIVE)
    total = math.prod(known) * element.dtype.itemsize
    if len(known) < len(sizes):
        frame.unit.unsized_locals.add(frame.builder.location)
    if len(known) < len(sizes) or total > MAX_THREAD_BYTES:
        return _zeros(frame, sizes, element)
    strides = views.packed_strides(frame, sizes, element.dtype.itemsize)
    return views.unfold(frame, Array.of(frame.emit(ops.LOCAL, attr=total), sizes, strides, element))


def _zeros(frame: Frame, shape: list[Value], element: Element) -> Array:
    for extent in shape:
        frame.check(frame.emit(ops.LE, i64(0), extent), "ValueError", _NEGATIVE, optional=False)
    array, builder, dtype = allocation.allocate(frame, shape, element), frame.builder, element.dtype
    unit = math.gcd(dtype.alignment if dtype.base.names is None else 4, dtype.itemsize, 8)
    word = const(types.integer(8 * unit, signed=False), 0)

    def store(index: Value) -> None:
        frame.emit(ops.STORE, builder.address(array.pointer, index, unit), word)

    builder.count(i64(0), views.size(frame, [*shape, i64(dtype.itemsize // unit)]), store)
    return Array(array.parts, array.tag._replace(indexing=element.indexing))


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
