"""The primitives on which `library/arrays/` builds NumPy's functions."""

import numpy as np

from lanewise.frontend import conversions as conv
from lanewise.frontend import elements, iteration
from lanewise.frontend.arrays import allocation, broadcasting, indexing, lazy, literals, reshaping
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import (
    NONE,
    Array,
    Element,
    Product,
    Range,
    Shaped,
    Static,
    Tuple,
    Val,
    integer,
    is_static,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64
from lanewise.library.arrays import primitives


def shape_of(frame: Frame, shape: Val) -> list[Value]:
    """Read a shape that the user gave: an integer, or a sequence of them."""
    given = iteration.items(frame, shape) if literals.has_axes(frame, shape) else [shape]
    extents = [conv.as_index(frame, extent, "a shape") for extent in given]
    valid = frame.builder.all_of(frame.emit(ops.LE, i64(0), extent) for extent in extents)
    frame.check(valid, "ValueError", "negative dimensions are not allowed", optional=False)
    return extents


def _element(frame: Frame, dtype: Val) -> Element | None:
    return None if is_static(dtype, None) else casts.element_type(frame, dtype)


@intrinsic(primitives.allocate, lazy=True)
def _allocate(frame: Frame, shape: Val, dtype: Val) -> Val:
    return allocation.allocate(frame, shape_of(frame, shape), casts.element_type(frame, dtype))


@intrinsic(primitives.zero)
def _zero(frame: Frame, dtype: Val) -> Val:
    element = casts.element_type(frame, dtype)
    if element.dtype.kind in "biufcmM":
        return number(0)
    elements.clear(frame, cell := allocation.allocate(frame, (), element))
    return cell


@intrinsic(primitives.as_array, lazy=True)
def _as_array(frame: Frame, value: Val, dtype: Val = NONE) -> Val:
    return literals.as_array(frame, value, _element(frame, dtype))


@intrinsic(primitives.in_memory, lazy=True)
def _in_memory(frame: Frame, value: Val) -> Val:
    return allocation.computed(frame, literals.as_array(frame, value))


@intrinsic(primitives.converted, lazy=True)
def _converted(frame: Frame, value: Val, dtype: Val) -> Val:
    element = casts.element_type(frame, dtype)
    if isinstance(value, Shaped):
        return lazy.astype(frame, value, element)
    return lazy.as_element(frame, value, element)


@intrinsic(primitives.elementwise, lazy=True)
def _elementwise(frame: Frame, function: Val, *operands: Val) -> Val:
    return lazy.elementwise(frame, function, [literals.operand(frame, x) for x in operands])


@intrinsic(primitives.from_indices, lazy=True)
def _from_indices(frame: Frame, shape: Val, function: Val) -> Val:
    extents = shape_of(frame, shape)
    indices = [lazy.positions(extents, axis) for axis in range(len(extents))]
    return lazy.elementwise(frame, function, indices, extents)


@intrinsic(primitives.broadcast, lazy=True)
def _broadcast(frame: Frame, value: Val, shape: Val) -> Shaped:
    extents, value = shape_of(frame, shape), literals.operand(frame, value)
    allocation.check_size(frame, extents)
    if isinstance(value, Shaped):
        template = "could not broadcast an array from shape {} into shape {}"
        broadcasting.require(frame, value.shape, extents, template)
    return lazy.repeated(frame, value, extents)


@intrinsic(primitives.broadcast_view, lazy=True)
def _broadcast_view(frame: Frame, array: Shaped, shape: Val) -> Val:
    result = _broadcast(frame, array, shape)
    return lazy.stretched(frame, array, result.shape) if isinstance(array, Array) else result


@intrinsic(primitives.reshaped, lazy=True)
def _reshaped(frame: Frame, array: Shaped, shape: Val, strided: Val) -> Val:
    extents = iteration.items(frame, shape) if literals.has_axes(frame, shape) else [shape]
    is_strided = bool(conv.constant_int(frame, strided, "strided"))
    return reshaping.reshape(frame, array, extents, strided=is_strided)


@intrinsic(primitives.restrided)
def _restrided(frame: Frame, array: Array, shape: Tuple, strides: Tuple) -> Val:
    extents, steps = ([part.ir for part in given.parts] for given in (shape, strides))
    return Array.of(array.pointer, extents, steps, array.tag)


@intrinsic(primitives.read_only, lazy=True)
def _read_only(frame: Frame, array: Shaped) -> Val:
    if not isinstance(array, Array):
        return array
    return Array(array.parts, array.tag._replace(read_only=True))


@intrinsic(primitives.update_at, lazy=True)
def _update_at(frame: Frame, ufunc: Static, a: Array, key: Val, operand: Val | None = None) -> Val:
    indexing.update_each(frame, ufunc, a, key, operand)
    return NONE


@intrinsic(primitives.is_scalar, lazy=True)
def _is_scalar(frame: Frame, value: Val) -> Val:
    return number(not literals.is_array_like(frame, value))


@intrinsic(primitives.is_constant)
def _is_constant(frame: Frame, value: Val) -> Val:
    return number(conv.as_number(frame, value).constant is not None)


@intrinsic(np.ndindex)
def _ndindex(frame: Frame, *shape: Val) -> Val:
    extents = shape_of(frame, shape[0] if len(shape) == 1 else Tuple(shape))
    return Product(Range([number(0), integer(extent), number(1)]) for extent in extents)
