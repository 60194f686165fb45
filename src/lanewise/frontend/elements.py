"""Loads and stores of whole elements: scalars of every kind, structs and fixed buffers."""

import math
from collections.abc import Sequence

from lanewise.capture.arrays import is_opaque
from lanewise.frontend import (
    byte_strings,
    complexes,
    containers,
    enums,
    iteration,
    kinds,
    protocols,
    references,
    snapshots,
    times,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, assignment, lazy, literals
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Array,
    Complex,
    Composite,
    Element,
    Field,
    Member,
    Number,
    Opaque,
    Place,
    Shaped,
    Struct,
    StructTag,
    Time,
    Tuple,
    Val,
    boolean,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Value, i64
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import default_element, field_hints, field_names

# A fixed buffer that is read as a value becomes this many scalars at most.
MAX_BUFFER = 1024
# One of more items than this is copied by a loop.
LONG_BUFFER = 8


def read(frame: Frame, value: Val, *, streaming: bool = False, to_copy: bool = False) -> Val:
    """Load a `Place`; anything else is already a value.

    If it is only `to_copy`, its large parts are left where they are, as `Field`s.
    """
    if not isinstance(value, Place):
        return value
    dtype, cls = value.tag.dtype, value.tag.cls
    if is_opaque(dtype):
        held = [] if dtype.hasobject else [views.as_field(byte_strings.storage(value))]
        return Opaque([_kept(frame, part, to_copy) for part in held], dtype)
    if dtype.shape:
        return _read_fixed(frame, views.unfold(frame, value), streaming, to_copy)
    if dtype.names is not None:
        fields = [
            _kept(frame, field, to_copy)
            if isinstance(field := views.field(frame, value, name), Field)
            else read(frame, field, streaming=streaming, to_copy=to_copy)
            for name in dtype.names
        ]
        if cls is not None and cls.obj is tuple:
            return Tuple(fields)
        if cls is not None:  # a field declared `int` or `float` reads as Python's own
            hints = field_hints(cls.obj)
            fields = [_weaken(frame, f, hints[n]) for f, n in zip(fields, dtype.names, strict=True)]
        return Struct(fields, StructTag(cls, dtype.names))
    if dtype.kind in "mM":
        return Time([_load(frame, value.pointer, kinds.I64, streaming)], dtype)
    if dtype.kind == "S":
        return byte_strings.load(frame, value)
    name = scalar_name(dtype.type) or ""
    if part := kinds.COMPLEX_PARTS.get(name):
        return Complex(_load(frame, at, part, streaming) for at in _complex_parts(frame, value))
    loaded = _load(frame, value.pointer, kinds.BY_NAME[name], streaming)
    if cls:
        return Member([Number(loaded.ir, kinds.INT)], cls)
    return containers.loaded_item(frame, value.tag, loaded)


def _kept(frame: Frame, field: Field, to_copy: bool) -> Array:
    return field if to_copy else references.copy_field(frame, field)


def _read_fixed(frame: Frame, buffer: Array, streaming: bool, to_copy: bool) -> Val:
    is_long = math.prod(n.constant for n in buffer.parts[1 : 1 + buffer.rank]) > LONG_BUFFER
    if is_long and to_copy:
        return views.as_field(buffer)
    items = _read_buffer(frame, buffer, streaming)
    if is_long and isinstance(items, Tuple):
        snapshots.back(frame, items, buffer)
    return items


def _weaken(frame: Frame, value: Val, hint: object) -> Val:
    kind = kinds.of_class(hint)
    return conv.convert(frame, value, kind) if kind and isinstance(value, Number) else value


def _complex_parts(frame: Frame, place: Array) -> list[Value]:
    half = place.tag.dtype.itemsize // 2
    return [place.pointer, frame.builder.address(place.pointer, i64(half), 1)]


def _load(frame: Frame, pointer: Value, kind: kinds.Kind, streaming: bool) -> Number:
    stored = types.U8 if kind is kinds.BOOL else kind.type
    loaded = frame.emit(ops.LOAD, pointer, type=stored, attr=streaming or None)
    return Number(frame.builder.convert(loaded, kind.type), kind)


def _read_buffer(frame: Frame, array: Array, streaming: bool) -> Val:
    if isinstance(array, Place):
        return read(frame, array, streaming=streaming)
    if conv.constant_int(frame, Number(views.size(frame, array.shape), kinds.INT), "") > MAX_BUFFER:
        raise frame.error(
            f"this reads a fixed buffer of more than {MAX_BUFFER} items as one value",
            "Read the fields or items that you need straight from the array: a[i].buffer[k].",
        )
    rows = [views.row(frame, array, i64(k)) for k in range(array.parts[1].constant)]
    return Tuple(_read_buffer(frame, row, streaming) for row in rows)


def write(frame: Frame, target: Array, value: Val, *, streaming: bool = False) -> None:
    """Store into a `Place`, or anything that broadcasts into a view."""
    containers.require_writable(frame, target)
    dtype, cls = target.tag.dtype, target.tag.cls
    if isinstance(value, Shaped) and not value.rank and dtype.kind not in "biufc":
        value = lazy.item(frame, value, (), ())
    if dtype.names is not None and isinstance(value, Tuple):  # one field may be read for the next
        value = allocation.computed(frame, value)
    if isinstance(target, Place) and is_opaque(dtype):
        _write_opaque(frame, target, value)
        return
    if not isinstance(target, Place) or dtype.shape:
        _write_row(frame, views.unfold(frame, target), value, streaming)
        return
    if dtype.kind == "S":
        byte_strings.store(frame, target, value)
        return
    if dtype.names is not None:
        for name, item in zip(dtype.names, _fields(frame, target, value), strict=True):
            write(frame, views.field(frame, target, name), item, streaming=streaming)
        return
    name = scalar_name(dtype.type) or ""
    if part := kinds.COMPLEX_PARTS.get(name):
        parts = complexes.convert(frame, value, part).parts
        pairs = [*zip(_complex_parts(frame, target), parts, strict=True)]
    elif dtype.kind in "mM":
        pairs = [(target.pointer, times.stored(frame, value, dtype))]
    else:
        if dtype.kind == "b" and isinstance(value, Shaped):  # which may have one element
            value = boolean(conv.truth(frame, value))
        value = enums.look_up(frame, cls, value).parts[0] if cls else value
        item = conv.as_number(frame, value, f"an element of an array of {dtype}")
        item = containers.stored_item(frame, target.tag, item)
        pairs = [(target.pointer, conv.stored(frame, item, kinds.BY_NAME[name]))]
    for pointer, item in pairs:
        ir = frame.builder.convert(item.ir, types.U8) if item.kind is kinds.BOOL else item.ir
        frame.emit(ops.STORE, pointer, ir, attr=streaming or None)


def clear(frame: Frame, target: Array) -> None:
    """Store zeros in an array of any type."""
    dtype = target.tag.dtype
    if dtype.names is not None and not dtype.hasobject:
        for name in dtype.names:
            clear(frame, views.field(frame, target, name))
    elif dtype.shape:
        clear(frame, views.unfold(frame, target))
    elif dtype.kind == "S" or is_opaque(dtype) or dtype.hasobject:
        shape, strides = [*target.shape, i64(dtype.itemsize)], [*target.strides, i64(1)]
        write(frame, Array.of(target.pointer, shape, strides, byte_strings.BYTE), number(0))
    else:
        write(frame, type(target)(target.parts, Element(dtype)), number(0))


def _write_opaque(frame: Frame, target: Place, value: Val) -> None:
    dtype = target.tag.dtype
    if dtype.hasobject:
        advice = "Store the record's other fields one by one."
        raise frame.error("a kernel cannot store a field that holds Python objects", advice)
    if not isinstance(value, Opaque) or value.tag != dtype or not value.parts:
        advice = "A kernel can only copy it from a field of the same type."
        raise frame.error(f"{value.describe()} cannot be stored in a field of type {dtype}", advice)
    assignment.assign(frame, byte_strings.storage(target), value.parts[0])


def _fields(frame: Frame, target: Place, value: Val) -> tuple[Val, ...]:
    names, cls = target.tag.dtype.names or (), target.tag.cls
    if isinstance(value, Number) and cls is None:
        return (value,) * len(names)
    if isinstance(value, Struct) and value.tag.names == names:
        return value.parts
    if isinstance(value, Shaped) and value.rank and cls and default_element(cls.obj):
        return (*iteration.items(frame, allocation.copy(frame, value), len(names)),)
    positional = protocols.is_tuple(value) or (isinstance(value, Struct) and not value.tag.cls)
    if positional and isinstance(value, Composite) and len(value.parts) == len(names):
        return value.parts
    what = cls.obj.__name__ if cls and field_names(cls.obj) else "this array"
    raise frame.error(
        f"{value.describe()} cannot be stored as an element of {what}",
        f"Store a struct or a tuple with the fields {', '.join(names)}.",
    )


def _write_row(frame: Frame, row: Array, value: Val, streaming: bool) -> None:
    if row.rank == 0:
        write(frame, Place(row.parts, row.tag), value, streaming=streaming)
        return
    if (copy := snapshots.backing(frame, value)) and copy.tag.dtype == row.tag.dtype:
        value = copy
    elif row.tag.dtype.kind == "S":
        value = byte_strings.of_buffer(value)
    items = iteration.items(frame, value) if literals.is_sequence(frame, value) else []
    is_one_record = literals.is_record(frame, value, row.tag.dtype)
    if is_one_record or not _has_rank(frame, row, items, row.rank):
        assignment.assign(frame, row, value)
        return
    fits = frame.emit(ops.EQ, row.shape[0], i64(len(items)))
    message = f"cannot store {len(items)} values in a row of {{}}"
    frame.check(fits, "ValueError", message, row.parts[1])
    for position, item in enumerate(items):
        write(frame, views.row(frame, row, i64(position)), item, streaming=streaming)


def _has_rank(frame: Frame, row: Array, items: Sequence[Val], rank: int) -> bool:
    """Whether nested sequences have a scalar for each element, so that none is broadcast."""
    if len(items) < 2:
        return False
    if rank == 1:
        is_record = row.tag.dtype.names is not None
        return is_record or not any(literals.is_array_like(frame, item) for item in items)
    return all(
        literals.is_sequence(frame, item)
        and not literals.is_record(frame, item, row.tag.dtype)
        and _has_rank(frame, row, iteration.items(frame, item), rank - 1)
        for item in items
    )
