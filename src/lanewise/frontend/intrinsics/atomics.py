"""`lw.atomic`. A row, a vector or a struct is updated one component at a time."""

from collections.abc import Callable
from functools import partial

from lanewise.frontend import calls, containers, iteration, kinds, views
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import storage as heap
from lanewise.frontend.intrinsics import casts, storage
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import (
    NONE,
    Array,
    Number,
    Place,
    Range,
    Struct,
    StructTag,
    Tuple,
    Val,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64
from lanewise.language import atomic
from lanewise.library import primitives

# Takes one element's pointer and kind, and the operands as that kind; gives the old value.
Action = Callable[..., Value]


def _kind(frame: Frame, place: Array) -> kinds.Kind:
    kind = kinds.of_class(place.tag.dtype.type)
    if kind is None or kind.type.bits < 32:
        raise frame.error(
            f"atomics need 32- or 64-bit integers or floats, not {place.tag.dtype}",
            "Count in an array of lw.i32 or lw.f32, and convert it afterwards.",
        )
    return kind


def _each(
    frame: Frame, target: Array, operands: list[Val], step: Callable[[Place, list[Val]], Val]
) -> Val:
    dtype = target.tag.dtype
    if isinstance(target, Place) and not dtype.names and not dtype.shape:
        return step(target, operands)
    operands = [
        Tuple(iteration.items(frame, x)) if isinstance(x, Array) or heap.is_list(x) else x
        for x in operands
    ]
    vectors = [operand for operand in operands if isinstance(operand, Tuple | Struct)]
    if isinstance(target, Place) and dtype.names:
        parts = [views.field(frame, target, name) for name in dtype.names]
        model: Struct | Tuple = Struct((), StructTag(target.tag.cls, dtype.names))
    else:
        row = views.unfold(frame, target)
        if vectors:
            model, length = vectors[0], len(vectors[0].parts)
        else:
            indices = Range([number(0), row.parts[1], number(1)])
            model, length = Tuple(()), len(iteration.items(frame, indices))
        fits = frame.emit(ops.EQ, row.shape[0], i64(length))
        message = f"cannot update a row of {{}} with {length} values"
        frame.check(fits, "ValueError", message, row.parts[1])
        parts = [views.row(frame, row, i64(k)) for k in range(length)]
    if any(len(vector.parts) != len(parts) for vector in vectors):
        raise frame.error(f"this element has {len(parts)} components, so the value must too")
    results = []
    for k, part in enumerate(parts):
        column = [o.parts[k] if isinstance(o, Tuple | Struct) else o for o in operands]
        results.append(_each(frame, part, column, step))
    return model.with_parts(results)


def _apply(frame: Frame, array: Val, index: Val, action: Action, *operands: Val) -> Val:
    def step(place: Place, values: list[Val]) -> Val:
        kind = _kind(frame, place)
        numbers = (conv.as_number(frame, value, "an atomic") for value in values)
        converted = [conv.stored(frame, value, kind).ir for value in numbers]
        return Number(action(place.pointer, kind, *converted), kind)

    return _each(frame, storage.element(frame, array, index), [*operands], step)


def _modify(name: str, frame: Frame, array: Val, index: Val, value: Val) -> Val:
    def action(pointer: Value, kind: kinds.Kind, operand: Value) -> Value:
        if kind.is_float and name in ("and", "or", "xor"):
            raise frame.error(f"an atomic {name} needs an array of integers, not of {kind}")
        if name == "sub":
            return frame.emit(ops.ATOMIC, pointer, frame.emit(ops.NEG, operand), attr="add")
        return frame.emit(ops.ATOMIC, pointer, operand, attr=name)

    if isinstance(array, Array):
        containers.require_writable(frame, array)
    return _apply(frame, array, index, action, value)


for _name in ("add", "sub", "min", "max", "and_", "or_", "xor", "exchange"):
    intrinsic(getattr(atomic, _name))(partial(_modify, _name.rstrip("_")))


@intrinsic(atomic.store)
def _store(frame: Frame, array: Val, index: Val, value: Val) -> Val:
    _modify("exchange", frame, array, index, value)
    return NONE


@intrinsic(atomic.load)
def _load(frame: Frame, array: Val, index: Val) -> Val:
    def action(pointer: Value, kind: kinds.Kind) -> Value:
        return frame.emit(ops.ATOMIC_LOAD, pointer, type=kind.type)

    return _apply(frame, array, index, action)


@intrinsic(atomic.compare_exchange)
def _compare_exchange(frame: Frame, array: Val, index: Val, expected: Val, value: Val) -> Val:
    def action(pointer: Value, kind: kinds.Kind, *pair: Value) -> Value:
        old = frame.emit(ops.COMPARE_EXCHANGE, pointer, *(casts.bits_of(frame, v) for v in pair))
        return frame.emit(ops.BITCAST, old, type=kind.type)

    if isinstance(array, Array):
        containers.require_writable(frame, array)
    return _apply(frame, array, index, action, expected, value)


@intrinsic(atomic.update)
def _update(frame: Frame, array: Val, index: Val, fn: Val) -> Val:
    def step(place: Place, _: list[Val]) -> Val:
        _kind(frame, place)
        return calls.call_library(frame, "collectives", "update", Array(place.parts, place.tag), fn)

    return _each(frame, storage.element(frame, array, index), [], step)


intrinsic(primitives.same_bits)(casts.same_bits)


@intrinsic(atomic.fence)
def _fence(frame: Frame) -> Val:
    frame.emit(ops.FENCE)
    return NONE
