"""Indexing of tuples, at compile time and at run time."""

from collections.abc import Sequence
from typing import Any

from lanewise.frontend import conversions as conv
from lanewise.frontend import elements, merging, snapshots, views
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Composite,
    Slice,
    Tuple,
    Val,
    holds_handle,
    integer,
    is_static,
    number,
    signature,
    variable_leaves,
    with_leaves,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Table, Value, i64

# Up to this many constants are picked by comparisons, which beat a gather from a table.
_SELECTED_CONSTANTS = 4


def index(frame: Frame, items: Composite, key: Val) -> Val:
    parts: tuple[Val, ...] = items.parts
    if isinstance(key, Slice):
        bounds = [
            None if is_static(bound, None) else conv.constant_int(frame, bound, "a tuple's slice")
            for bound in key.parts
        ]
        if bounds[2] == 0:
            frame.fail("ValueError", "slice step cannot be zero")
        return (type(items) if isinstance(items, Tuple) else Tuple)(parts[slice(*bounds)])
    position = conv.as_integer(frame, key, "a tuple's index")
    if position.constant is not None or not parts:
        if not parts or not -len(parts) <= position.constant < len(parts):
            message = f"index {position.constant} is out of bounds for a tuple of {len(parts)}"
            frame.fail("IndexError", message)
        return parts[int(position.constant)]
    at = views.from_start(frame, position, i64(len(parts)))
    inside = frame.emit(ops.WITHIN, at, i64(len(parts)))
    message = "index {} is out of bounds for a tuple of {}"
    frame.check(inside, "IndexError", message, position, number(len(parts)))
    return pick(frame, parts, at)


def pick_key(parts: Sequence[Val], at: Value) -> tuple[Any, ...]:
    return at, signature(Tuple(parts)), *variable_leaves(Tuple(parts))


def pick(frame: Frame, parts: Sequence[Val], at: Value, noun: str = "tuple") -> Val:
    """Select the item at a run-time position that is known to be in range."""
    if frame.picked and (item := frame.picked.get(pick_key(parts, at))):
        return item
    if len(parts) > 1 and any(map(holds_handle, parts)):  # objects merge only at a join
        half = len(parts) // 2
        return merging.branch(
            frame,
            frame.emit(ops.LT, at, i64(half)),
            lambda: pick(frame, parts[:half], at),
            lambda: pick(frame, parts[half:], frame.emit(ops.SUB, at, i64(half))),
        )
    if (copy := snapshots.backing(frame, Tuple(parts))) and copy.rank == 1:
        return elements.read(frame, views.row(frame, copy, at))
    schema = merging.merged(frame, parts, f"an item of a {noun} that is indexed at run time")
    rows = [[*merging.coerce(frame, part, schema)] for part in parts]
    picked = [_pick(frame, column, at) for column in zip(*rows, strict=True)]
    return with_leaves(schema, iter(picked))


def _pick(frame: Frame, column: Sequence[Value], at: Value) -> Value:
    type_ = column[0].type
    constants = [value.value for value in column if isinstance(value, Const)]
    if len(constants) == len(column) > _SELECTED_CONSTANTS:
        narrows = type_ is types.I64 and types.I32.holds(min(constants), max(constants))
        stored = types.I32 if narrows or type_ is types.BOOL else type_
        table = frame.emit(ops.TABLE, attr=Table(stored, tuple(constants)))
        address = frame.builder.address(table, at, stored.size)
        return frame.builder.convert(frame.emit(ops.LOAD, address, type=stored), type_)
    result = column[-1]
    for position in reversed(range(len(column) - 1)):
        is_here = frame.emit(ops.EQ, at, i64(position))
        result = frame.emit(ops.SELECT, is_here, column[position], result)
    return result


def integers(values: Sequence[Value]) -> Tuple:
    return Tuple(map(integer, values))
