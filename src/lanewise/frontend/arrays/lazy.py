"""Array expressions: how to make one, take a view of it, and compute an element."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import (
    byte_strings,
    calls,
    closures,
    elements,
    kinds,
    protocols,
    times,
    views,
)
from lanewise.frontend.arrays import broadcasting
from lanewise.frontend.arrays.broadcasting import Shape
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import objects
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import (
    Array,
    Bytes,
    Complex,
    Element,
    ElementType,
    Expression,
    Member,
    Number,
    Opaque,
    Place,
    Positions,
    Shaped,
    Struct,
    Time,
    Tuple,
    Val,
    holds_iterator,
    integer,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Region, Value, Var, i64


def elementwise(
    frame: Frame, function: Val, operands: Sequence[Val], shape: Shape | None = None
) -> Val:
    """Apply a function of scalars to each element. One that gives a tuple gives several arrays.

    Without a `shape` the operands are broadcast together, and 0-D ones give a scalar.
    """
    frame.unit.uses_arrays = True
    if shape is None:
        shapes = [operand.shape for operand in operands if isinstance(operand, Shaped)]
        if not (shape := broadcasting.common_shape(frame, shapes)):
            return calls.call(frame, function, [item(frame, x, (), ()) for x in operands])
    function, *operands = (closures.seal(frame, value) for value in (function, *operands))
    sample = _sample(frame, function, operands)
    if not isinstance(sample, Tuple):
        return Expression.of(function, operands, shape, element_for(frame, sample))
    return Tuple(
        Expression.of(bound("item", _nth, number(k)), [function, *operands], shape, element)
        for k, element in enumerate([element_for(frame, part) for part in sample.parts])
    )


def _nth(frame: Frame, position: Number, function: Val, *items: Val) -> Val:
    results = calls.call(frame, function, items)
    assert isinstance(results, Tuple)
    chosen: Val = results.parts[position.constant]
    return chosen


def _sample(frame: Frame, function: Val, operands: Sequence[Val]) -> Val:
    """Translate the function once and drop the code, for the type of its result."""
    dropped: Region = []
    result = None
    with frame.arm(dropped):
        result = calls.call(frame, function, [_any_item(frame, x) for x in operands])
    if result is None:  # it always fails, which only an empty array does not notice
        shaped = next((x for x in operands if isinstance(x, Shaped)), None)
        with frame.arm(dropped):
            result = _any_item(frame, shaped or number(0.0))
    assert result is not None
    return result


def _any_item(frame: Frame, operand: Val) -> Val:
    if isinstance(operand, Positions):
        return integer(Var(types.I64))
    if isinstance(operand, Shaped):
        return elements.read(frame, Place.of(Var(types.PRIVATE), (), (), operand.element))
    return operand


def element_for(frame: Frame, value: Val) -> Element:
    """Find the element type of the array that NumPy would keep a scalar in."""
    if isinstance(value, Number):
        return Element(np.dtype(kinds.strong(value.kind).cls))
    if isinstance(value, Complex):
        return Element(np.dtype(f"c{2 * value.parts[0].kind.type.size}"))
    if isinstance(value, Time | Opaque):
        return Element(value.tag)
    if isinstance(value, Struct) and value.tag.cls is None:
        fields = [(name, _field_type(frame, part)) for name, part in value.fields().items()]
        return Element(np.dtype(fields))
    if isinstance(value, Bytes):
        return Element(byte_strings.dtype_of(frame, value))
    if not isinstance(value, Struct | Member):
        advice = "Make a list of its items first." if holds_iterator(value) else ""
        raise frame.error(f"an array cannot hold {value.describe()}", advice)
    return casts.element_type(frame, protocols.class_of(frame, value))


def _field_type(frame: Frame, value: Val) -> np.dtype[Any]:
    if isinstance(value, Array):
        return np.dtype(
            (value.tag.dtype, tuple(n.constant for n in value.parts[1 : 1 + value.rank]))
        )
    return element_for(frame, value).dtype


def as_element(frame: Frame, value: Val, element: Element) -> Val:
    """Convert an item as `astype` does, which never raises and drops an imaginary part."""
    if element.dtype.kind in "mM" or isinstance(value, Time):
        return times.cast(frame, value, element.dtype)
    if element.dtype.kind == "S" or isinstance(value, Bytes):
        value = byte_strings.cast(frame, value, element.dtype)
    if element.dtype.names is not None or element.cls or not isinstance(value, Number | Complex):
        return value
    if isinstance(value, Complex) and element.dtype.kind not in "bc":
        value = value.parts[0]
    return casts.convert(frame, value, element.dtype)


def _converted(frame: Frame, dtype: ElementType, value: Val) -> Val:
    return as_element(frame, value, dtype.element)


def astype(frame: Frame, value: Shaped, element: Element) -> Expression:
    element = element._replace(indexing=Indexing.NUMPY)
    if times.is_generic(element.dtype) or not element.dtype.itemsize:  # it names no unit or width
        element = value.element if value.element.dtype.kind == element.dtype.kind else element
    function = bound("astype", _converted, ElementType(element))
    return Expression.of(function, [value], value.shape, element)


def repeated(frame: Frame, value: Val, shape: Shape) -> Expression:
    """Broadcast a scalar or an array to a shape that it is known to reach."""
    element = value.element if isinstance(value, Shaped) else element_for(frame, value)
    function = bound("astype", _converted, ElementType(element))
    return Expression.of(function, [value], shape, element._replace(indexing=Indexing.NUMPY))


def positions(shape: Shape, axis: int) -> Positions:
    """Make the array whose elements are their own indices on one axis."""
    return Positions.of(i64(0), shape, [i64(int(k == axis)) for k in range(len(shape))])


def stretched(frame: Frame, value: Shaped, shape: Shape) -> Shaped:
    """View a value with a shape that it is known to broadcast to."""
    if isinstance(value, Expression):
        return Expression.of(value.function, value.operands, shape, value.element)
    assert isinstance(value, Array | Positions)
    own = zip(reversed(value.shape), reversed(shape), reversed(value.strides), strict=False)
    strides = [broadcasting.step(frame, *axis) for axis in own][::-1]
    strides = [*[i64(0)] * (len(shape) - len(strides)), *strides]
    if isinstance(value, Positions):
        return Positions.of(value.first, shape, strides)
    return Array.of(value.pointer, shape, strides, value.tag)


def view(frame: Frame, value: Shaped, selection: "views.Selection") -> Val:
    """Take a view of any array. If that is one element of an expression, compute it."""
    if isinstance(value, Array):
        return views.apply(frame, value, selection)
    if not selection.axes:
        index = [selection.origin[axis] for axis in range(value.rank)]
        return item(frame, value, index, value.shape)
    if isinstance(value, Positions):
        first = _moved(frame, value, selection.origin)
        return Positions.of(first, selection.shape, selection.strides(frame, value.strides))
    assert isinstance(value, Expression)
    operands = [
        view(frame, stretched(frame, x, value.shape), selection) if isinstance(x, Shaped) else x
        for x in value.operands
    ]
    return Expression.of(value.function, operands, selection.shape, value.element)


def _moved(frame: Frame, value: Positions, origin: dict[int, Value]) -> Value:
    at = value.first
    for axis, start in origin.items():
        at = frame.emit(ops.ADD, at, frame.emit(ops.MUL, start, value.strides[axis]))
    return at


def place(frame: Frame, array: Array, index: Sequence[Value]) -> Place:
    """Find the element at an index that is known to be in range."""
    pointer = array.pointer
    for at, stride in zip(index, array.strides, strict=True):
        pointer = frame.builder.address(pointer, at, stride)
    return Place.of(pointer, (), (), array.tag)


def item(frame: Frame, value: Val, index: Sequence[Value], shape: Shape) -> Val:
    """Compute one element of a value that is broadcast to `shape`. A scalar is its own."""
    if not isinstance(value, Shaped):
        return value
    value = stretched(frame, value, shape)
    if isinstance(value, Array):
        numpys = Array(value.parts, value.tag._replace(indexing=Indexing.NUMPY))
        return elements.read(frame, place(frame, numpys, index))
    if isinstance(value, Positions):
        return integer(_moved(frame, value, dict(enumerate(index))))
    assert isinstance(value, Expression)
    items = [item(frame, operand, index, shape) for operand in value.operands]
    return as_element(frame, calls.call(frame, value.function, items), value.element)


def only_item(frame: Frame, value: Shaped, template: str) -> Val:
    """Compute the element of an array that must have just one. The template shows its size."""
    size = views.size(frame, value.shape)
    frame.check(frame.emit(ops.EQ, size, i64(1)), "ValueError", template, integer(size))
    return item(frame, value, [i64(0)] * value.rank, value.shape)


def for_each(frame: Frame, shape: Shape, body: Callable[[list[Value]], object]) -> None:
    """Run `body` on each index of a shape, in row-major order. It may assign no variable."""
    builder, frame.unit.uses_arrays = frame.builder, True

    def nest(index: list[Value]) -> None:
        if len(index) == len(shape):
            before = frame.variables
            body(index)
            if index and frame.unit.objects and not objects.is_unchanged(before, frame.variables):
                raise frame.error(
                    "a function that is applied to each element cannot change a list or an object",
                    "Write a loop.",
                )
            return
        with builder.enclosed(ops.LOOP, results=()) as loop, frame.arm(loop.regions[0]):
            extent = shape[len(index)]
            at = builder.range(i64(0), extent, i64(1), lambda _: builder.jump(ops.EXIT, loop))
            nest([*index, at])
            builder.jump(ops.CONTINUE, loop)

    nest([])
