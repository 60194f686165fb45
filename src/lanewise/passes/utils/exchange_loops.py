"""Builds an atomic update from compare-exchange."""

from collections.abc import Callable

from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Value, const

# From a word, makes the atomic's result and the word to store.
Update = Callable[[Value], tuple[Value, Value]]


def new_value(builder: Builder, name: str | None, old: Value, values: list[Value]) -> Value:
    """Compute what an atomic leaves in its element. A compare-exchange has no `name`."""
    emit, value = builder.emit, values[0]
    if name is None:
        return emit(ops.SELECT, emit(ops.EQ, old, value), values[1], old)
    if name == "exchange":
        return value
    if not old.type.is_float or name == "add":
        return emit(ops.BY_NAME[name], old, value)
    low, high = (_rank(builder, real) for real in ((value, old) if name == "min" else (old, value)))
    wins = emit(ops.OR, emit(ops.LT, low, high), emit(ops.NE, old, old))
    return emit(ops.SELECT, emit(ops.AND, wins, emit(ops.EQ, value, value)), value, old)


def _rank(builder: Builder, real: Value) -> Value:
    """Make an integer that is ordered as the float is, with -0.0 below 0.0."""
    emit, signed = builder.emit, types.integer(real.type.bits, signed=True)
    bits = emit(ops.BITCAST, real, type=signed)
    sign = emit(ops.SHR, bits, const(signed, signed.bits - 1))
    return emit(ops.XOR, bits, emit(ops.AND, sign, const(signed, signed.high)))


def exchange_loop(
    builder: Builder, pointer: Value, first: Value, type_: types.Type, update: Update
) -> Value:
    """Update a word that was `first`, retrying until no other thread has come between.

    An update that would change nothing is only a read.
    """
    with builder.enclosed(ops.LOOP, first, results=[type_]) as loop:
        emit, (old,) = builder.emit, loop.params
        result, new = update(old)
        (seen,) = builder.branch(
            emit(ops.NE, new, old), lambda: [emit(ops.COMPARE_EXCHANGE, pointer, old, new)], [old]
        )
        builder.branch(emit(ops.EQ, seen, old), lambda: builder.jump(ops.EXIT, loop, result))
        builder.jump(ops.CONTINUE, loop, seen)
    return loop.results[0]
