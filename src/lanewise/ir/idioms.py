"""Short sequences of operations that the frontend and several passes build."""

from collections.abc import Sequence

from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Message, Value, address_terms, const, i64
from lanewise.ir.types import BOOL, I64, U64, Type


def thread_number(builder: Builder, group: Sequence[int], place: Sequence[Value] = ()) -> Value:
    """The row-major number of a place in the group; by default, the thread's own."""
    emit = builder.emit
    total: Value = i64(0)
    for axis, extent in enumerate(group):
        along = place[axis] if place else emit(ops.THREAD, attr=axis)
        total = emit(ops.ADD, emit(ops.MUL, total, i64(extent)), along)
    return total


def highest_lane(builder: Builder, mask: Value) -> Value:
    """The highest lane in a mask, or -1."""
    return builder.emit(ops.SUB, i64(63), builder.convert(builder.emit(ops.CLZ, mask), I64))


def lanes_below(builder: Builder, lane: Value) -> Value:
    """The mask of the lanes before one."""
    one = const(U64, 1)
    return builder.emit(ops.SUB, builder.emit(ops.SHL, one, builder.convert(lane, U64)), one)


def unsigned(type_: Type) -> Type:
    """The unsigned integer that takes as many bytes as a scalar."""
    return types.integer(8 * type_.size, signed=False)


def to_bits(builder: Builder, value: Value) -> Value:
    """A scalar as the unsigned integer of its bits."""
    if value.type is BOOL:
        return builder.convert(value, types.U8)
    return builder.emit(ops.BITCAST, value, type=unsigned(value.type))


def from_bits(builder: Builder, bits: Value, type_: Type) -> Value:
    """The scalar whose bits are the low ones of an integer."""
    bits = builder.convert(bits, unsigned(type_))
    if type_ is BOOL:
        return builder.convert(bits, BOOL)
    return builder.emit(ops.BITCAST, bits, type=type_)


def byte_offset(builder: Builder, pointer: Value) -> Value:
    """The offset of an address from its base, in bytes."""
    total: Value = i64(0)
    for index, stride in address_terms(pointer):
        term = builder.emit(ops.MUL, builder.convert(index, I64), stride)
        total = builder.emit(ops.ADD, total, term)
    return total


def check_in_thread(
    builder: Builder, message: Message, operands: Sequence[Value], indices: Sequence[Value]
) -> None:
    """Add a check that carries its thread's indices, which the back end no longer knows."""
    condition, *values = operands
    message = message._replace(classes=message.classes + ("int",) * len(indices))
    builder.check(condition, message, *values, *indices)
