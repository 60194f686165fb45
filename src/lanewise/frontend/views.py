"""Indexing and slicing of arrays. None of it touches memory."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.capture.arrays import is_opaque
from lanewise.frontend import conversions as conv
from lanewise.frontend import kinds
from lanewise.frontend.arrays import vectors
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Array,
    Element,
    Field,
    FromEitherEnd,
    Number,
    Place,
    Shaped,
    Slice,
    Val,
    VariableIndex,
    integer,
    is_static,
    is_string,
)
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Value, i64


def packed_strides(frame: Frame, shape: Sequence[Value], itemsize: int) -> list[Value]:
    strides: list[Value] = [i64(itemsize)]
    for extent in reversed(shape[1:]):
        strides.insert(0, frame.emit(ops.MUL, strides[0], extent))
    return strides[: len(shape)]


def size(frame: Frame, shape: Sequence[Value]) -> Value:
    first: Value = i64(1)
    return functools.reduce(lambda a, b: frame.emit(ops.MUL, a, b), shape, first)


def unfold(frame: Frame, array: Array) -> Array:
    """Make the axes of a fixed-buffer element into axes of the array."""
    dtype = array.tag.dtype
    inner = [i64(extent) for extent in dtype.shape]
    strides = [*array.strides, *packed_strides(frame, inner, dtype.base.itemsize)]
    element = array.tag._replace(dtype=dtype.base)
    return Array.of(array.pointer, [*array.shape, *inner], strides, element)


def field(frame: Frame, array: Array, name: str) -> Array:
    """View one field of every element. That of a `Place` is a `Place`, or else a `Field`."""
    fields: Mapping[str, Any] = array.tag.dtype.fields or {}
    if name not in fields:
        known = f"Its fields are {', '.join(fields)}." if fields else ""
        raise frame.error(f"an array of {array.tag.dtype} has no field {name!r}", known)
    pointer = frame.builder.address(array.pointer, i64(fields[name][1]), 1)
    element = array.tag.field(name)
    if not isinstance(array, Place):
        return unfold(frame, Array.of(pointer, array.shape, array.strides, element))
    place = Place.of(pointer, (), (), element)
    is_array = element.dtype.shape and array.tag.cls is None and not is_opaque(element.dtype)
    return as_field(unfold(frame, place)) if is_array else place


def as_field(view: Array) -> Field:
    return Field(view.parts, view.tag)


class Axis(NamedTuple):
    """An axis of a view. It moves by `step` along the axis `source`, or by nothing if it is new."""

    extent: Value
    source: int | None = None
    step: Value = i64(1)


class Selection(NamedTuple):
    """A view of any array: where it starts on each of that array's axes, and its own axes."""

    origin: dict[int, Value]
    axes: list[Axis]

    @property
    def shape(self) -> list[Value]:
        return [axis.extent for axis in self.axes]

    def strides(self, frame: Frame, old: Sequence[Value]) -> list[Value]:
        return [
            i64(0) if source is None else frame.emit(ops.MUL, old[source], step)
            for _, source, step in self.axes
        ]


def select(frame: Frame, array: Shaped, key: Val) -> Selection:
    """Work out, and check, a key of integers, slices, `None` and `...`."""
    keys = vectors.key_items(key)
    used = sum(not is_static(k, None) and not is_static(k, ...) for k in keys)
    if used > array.rank:
        raise frame.error(f"{used} indices are too many for {array.describe()}")
    origin, axes, sources = dict[int, Value](), list[Axis](), iter(enumerate(array.shape))
    for item in keys:
        if is_static(item, None):
            axes.append(Axis(i64(1)))
        elif is_static(item, ...):
            axes += [Axis(n, k) for k, n in itertools.islice(sources, array.rank - used)]
            used = array.rank
        else:
            axis, extent = next(sources)
            if isinstance(item, Slice):
                origin[axis], length, step = _slice(frame, item, extent)
                axes.append(Axis(length, axis, step))
            else:
                origin[axis] = position(frame, item, axis, extent)
    return Selection(origin, axes + [Axis(extent, axis) for axis, extent in sources])


def apply(frame: Frame, array: Array, selection: Selection) -> Array:
    pointer = array.pointer
    for axis, start in selection.origin.items():
        pointer = frame.builder.address(pointer, start, array.strides[axis])
    strides = selection.strides(frame, array.strides)
    return (Array if strides else Place).of(pointer, selection.shape, strides, array.tag)


def index(frame: Frame, array: Array, key: Val) -> Array:
    """`array[key]`: a `Place` if it names one element, else a view."""
    if is_string(key):
        return field(frame, array, key.obj)
    if isinstance(array, Place):
        array = unfold(frame, array)
    return apply(frame, array, select(frame, array, key))


def row(frame: Frame, array: Array, at: Value) -> Array:
    """`array[at]` for an index that is known to be in range."""
    pointer = frame.builder.address(array.pointer, at, array.strides[0])
    cls = Array if array.rank > 1 else Place
    return cls.of(pointer, array.shape[1:], array.strides[1:], array.tag)


def _counts_from_the_end(index: Number) -> bool:
    return not isinstance(index, VariableIndex) and (index.constant or 0) < 0


def from_start(frame: Frame, index: Number, extent: Value) -> Value:
    """Count an index from the start of an axis, if it is one that may count from the end."""
    at = conv.convert(frame, Number(index.ir, index.kind, index.literals), kinds.INT).ir
    if not (isinstance(index, FromEitherEnd) or _counts_from_the_end(index)):
        return at
    is_negative = frame.emit(ops.LT, at, i64(0))
    return frame.emit(ops.SELECT, is_negative, frame.emit(ops.ADD, extent, at), at)


def position(frame: Frame, key: Val, axis: int, extent: Value) -> Value:
    given = conv.as_integer(frame, key, "an index")
    if given.kind is kinds.BOOL:
        raise frame.error("NumPy reads a bool index as a mask", "Write int(flag) for 0 or 1.")
    at = from_start(frame, given, extent)
    if not frame.definition.semantics.in_bounds:
        check_index(frame, at, given, axis, extent)
    return at


def check_index(frame: Frame, at: Value, given: Number, axis: int, extent: Value) -> None:
    message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
    frame.check(frame.emit(ops.WITHIN, at, extent), "IndexError", message, given, integer(extent))


def _slice(frame: Frame, key: Slice, extent: Value) -> tuple[Value, Value, Value]:
    """Return the first index, the length and the step. An empty slice may start past the end."""
    emit, zero = frame.emit, i64(0)
    lower, upper, by = key.parts
    if all(is_static(part, None) for part in key.parts):
        return zero, extent, i64(1)
    step = i64(1) if is_static(by, None) else conv.as_index(frame, by, "a slice")
    frame.check(emit(ops.NE, step, zero), "ValueError", "slice step cannot be zero")
    up = emit(ops.LT, zero, step)
    low = emit(ops.SELECT, up, zero, i64(-1))
    high = emit(ops.ADD, extent, low)

    def clamped(at: Value) -> Value:
        """Going up, only the length is clamped, so that the start stays linear in an index."""
        return at if up is TRUE else emit(ops.MIN, at, high)

    def bound(given: Val, forward: Value, backward: Value) -> Value:
        if is_static(given, None):
            return emit(ops.SELECT, up, forward, backward)
        value = conv.as_integer(frame, given, "a slice")
        at = conv.as_index(frame, value, "a slice")
        if _counts_from_the_end(value):
            return emit(ops.MAX, emit(ops.ADD, at, extent), low)
        if isinstance(value, FromEitherEnd):
            back = emit(ops.MAX, emit(ops.ADD, at, extent), low)
            return emit(ops.SELECT, emit(ops.LT, at, zero), back, clamped(at))
        message = "slice bound {} is below zero; only a[:-k] and the like count from the end"
        frame.check(emit(ops.LE, zero, at), "IndexError", message, value)
        return clamped(at)

    start, stop = bound(lower, low, high), bound(upper, high, low)
    distance = emit(ops.SELECT, up, emit(ops.SUB, stop, start), emit(ops.SUB, start, stop))
    if up is TRUE:
        distance = emit(ops.MIN, distance, emit(ops.SUB, extent, start))
    pace = emit(ops.ABS, emit(ops.MAX, step, i64(1 - 2**63)))  # the least i64 has no opposite
    rounds = emit(ops.FLOORDIV, emit(ops.SUB, distance, i64(1)), pace)
    return start, emit(ops.MAX, emit(ops.ADD, rounds, i64(1)), zero), step


def transposition(array: Shaped, order: Sequence[int]) -> Selection:
    return Selection({}, [Axis(array.shape[axis], axis) for axis in order])


def is_packed(frame: Frame, array: Array, axes: slice = slice(None)) -> Value:
    """Whether some axes have the strides of a row-major array, as far as strides matter."""
    emit = frame.emit
    packed: Value = TRUE
    wanted = packed_strides(frame, array.shape, array.tag.dtype.itemsize)
    for extent, stride, expected in [*zip(array.shape, array.strides, wanted, strict=True)][axes]:
        fits = emit(ops.OR, emit(ops.EQ, stride, expected), emit(ops.LE, extent, i64(1)))
        packed = emit(ops.AND, packed, fits)
    return emit(ops.OR, packed, emit(ops.EQ, size(frame, array.shape), i64(0)))


def require_packed(frame: Frame, packed: Value, use: str) -> None:
    message = f"{use} needs a contiguous array; pass np.ascontiguousarray(a)"
    frame.check(packed, "ValueError", message, optional=False)


def reinterpret(frame: Frame, array: Array, element: Element) -> Array:
    old, new = array.tag.dtype.itemsize, element.dtype.itemsize
    if array.tag.dtype.hasobject or element.dtype.hasobject or not new:
        raise frame.error(f"{array.describe()} cannot be viewed as {element.dtype}")
    if array.tag.dtype.type in (np.float64, np.complex128):  # its bits must be those of doubles
        frame.note_kind(kinds.F64)
    if old == new:
        return unfold(frame, Array(array.parts, element))
    if array.rank == 0:
        raise frame.error("a 0-D array can be viewed only as a type of the same size")
    packed = is_packed(frame, array, slice(-1, None))
    require_packed(frame, packed, "a view as a type of another size")
    length = frame.emit(ops.MUL, array.shape[-1], i64(old))
    whole = frame.emit(ops.EQ, frame.emit(ops.MOD, length, i64(new)), i64(0))
    message = f"the last axis holds {{}} bytes, which is not a multiple of {new}"
    frame.check(whole, "ValueError", message, integer(length), optional=False)
    shape = [*array.shape[:-1], frame.emit(ops.FLOORDIV, length, i64(new))]
    return unfold(frame, Array.of(array.pointer, shape, [*array.strides[:-1], i64(new)], element))
