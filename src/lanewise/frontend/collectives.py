"""Reductions and scans across threads, with an operator that the user gives."""

from collections.abc import Callable, Iterable
from functools import partial

from lanewise.analysis.collectives import combiner
from lanewise.frontend import byte_strings, calls, closures, iteration, merging
from lanewise.frontend.arrays import allocation, lazy, literals
from lanewise.frontend.associativity import is_not_associative, simplified
from lanewise.frontend.context import Frame, Unreachable
from lanewise.frontend.heap import storage
from lanewise.frontend.values import (
    Array,
    Bytes,
    Composite,
    Handle,
    Number,
    Opaque,
    Spread,
    Struct,
    Tuple,
    Val,
    holds_handle,
    is_static,
    signature,
    variable_leaves,
    with_leaves,
)
from lanewise.ir import ops
from lanewise.ir.identities import identity
from lanewise.ir.nodes import Function, Module, Value, Var, const
from lanewise.language.associativity import ADVICE

# Gives the value of the thread before this one, and whether there is none.
Previous = Callable[[Frame, Val], tuple[Val, Value]]

_MAX_TRIES = 4


def spread(frame: Frame, value: Val, *, in_record: bool = False) -> Val:
    """Put all of a value in registers for threads to exchange: numbers, and tuples of them."""
    if isinstance(value, Bytes) and in_record:
        cell = allocation.allocate(frame, (), lazy.element_for(frame, value))
        byte_strings.store(frame, cell, value)
        value = byte_strings.storage(cell)
    if isinstance(value, Array) and (in_record or value.sites):
        rows = iteration.items(frame, value)
        return Spread(spread(frame, row, in_record=True) for row in rows)
    if (items := storage.held(frame, value)) is not None:
        value = Tuple(items)
    if isinstance(value, Array | closures.Closure | Handle | Bytes):
        raise frame.error(
            f"threads cannot exchange {value.describe()}", "Exchange an index instead."
        )
    if not isinstance(value, Composite):
        return value
    in_record = isinstance(value, Opaque) or (isinstance(value, Struct) and not value.tag.cls)
    return value.with_parts([spread(frame, part, in_record=in_record) for part in value.parts])


def restored(frame: Frame, original: Val, value: Val) -> Val:
    """Undo `spread` for a value of the same form as the original."""
    if isinstance(original, Array):
        return literals.as_array(frame, value, original.tag)
    if isinstance(original, Bytes):
        raw = literals.as_array(frame, value, byte_strings.BYTE)
        return byte_strings.load(frame, Array(raw.parts[:1], lazy.element_for(frame, original)))
    if (items := storage.held(frame, original)) is not None:
        return storage.make(frame, iteration.items(frame, restored(frame, Tuple(items), value)))
    if not (isinstance(original, Composite) and isinstance(value, Composite)):
        return value
    return value.with_parts(map(partial(restored, frame), original.parts, value.parts))


def moved(frame: Frame, value: Val, move: Callable[[list[Value]], Iterable[Value]]) -> Val:
    """Give another thread's value. `move` exchanges the numbers in it."""
    flat = spread(frame, value)
    return restored(frame, value, with_leaves(flat, iter(move(variable_leaves(flat)))))


def exchange(frame: Frame, code: ops.Opcode, value: Val, source: Value) -> Val:
    def move(values: list[Value]) -> Iterable[Value]:
        return frame.builder.with_results(code, [*values, source], [v.type for v in values])

    return moved(frame, value, move)


def _operator(frame: Frame, schema: Val, op: Val) -> tuple[Function, Val]:
    """Translate `op` on two values of a schema, and find a schema that holds its result too."""
    inner = Frame(frame.unit, frame.definition, frame)
    inner.builder.location = None
    params = [Var(value.type) for value in variable_leaves(Tuple([schema, schema, op]))]
    a, b, callee = with_leaves(Tuple([schema, schema, op]), iter(params)).parts  # type: ignore[attr-defined]
    try:
        result = calls.call(inner, callee, [a, b])
    except Unreachable:
        raise frame.error("this operator never returns") from None
    subject = "an operand and the operator's result"
    wider = merging.loosen(merging.merged(frame, [schema, result], subject))
    inner.builder.jump(ops.RETURN, None, *merging.coerce(inner, result, wider))
    frame.warnings += inner.warnings
    return Function("operator", params, inner.builder.region), wider


def combine(frame: Frame, code: ops.Opcode, x: Val, op: Val) -> tuple[Val, Function]:
    op, flat = closures.seal(frame, op), spread(frame, x)
    schema = merging.loosen(flat)
    if holds_handle(op):
        raise frame.error(
            "an operator cannot use a list or an object", "Give it a tuple or a struct."
        )
    for _ in range(_MAX_TRIES):
        function, wider = _operator(frame, schema, op)
        if signature(wider) == signature(schema):
            break
        schema = wider
    else:
        raise frame.error("this operator gives a new type each time that it is applied")
    alone = Module(function)
    if any(inner.code.effect in ("convergent", "write") for inner in alone.operations()):
        raise frame.error("an operator cannot store to memory, or use lw.group or lw.warp")
    if is_not_associative(simplified(frame.unit.module, function)):
        raise frame.error("this operator is not associative", ADVICE)
    frame.unit.sizes[function] = sum(frame.unit.sizes.get(f, 1) for f in alone.functions())
    values = [*merging.coerce(frame, flat, schema)]
    made = frame.builder.with_results(
        code, [*values, *variable_leaves(op)], [v.type for v in values], function
    )
    return restored(frame, x, with_leaves(schema, iter(made))), function


def scan(
    frame: Frame, code: ops.Opcode, x: Val, op: Val, initial: Val, previous: Previous | None
) -> Val:
    """Translate a scan: inclusive, or with `previous` exclusive."""
    total, function = combine(frame, code, x, op)
    has_initial = not is_static(initial, None)

    def after_initial(value: Val) -> Val:
        return calls.call(frame, op, [initial, value]) if has_initial else value

    if previous is None:
        return after_initial(total)
    first = initial
    if not has_initial:
        known = combiner(simplified(frame.unit.module, function))
        if known is None or not isinstance(total, Number):
            raise frame.error(
                "an exclusive scan with this operator needs initial=..., the first thread's result",
                "Only add, mul, min, max, and, or and xor on real scalars have a known identity.",
            )
        first = Number(const(total.ir.type, identity(known.name, total.ir.type) + 0), total.kind)
    earlier, is_first = previous(frame, total)
    return merging.branch(frame, is_first, lambda: first, lambda: after_initial(earlier))
