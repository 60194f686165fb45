"""Build the atomics that a target lacks from compare-exchange, or refuse them."""

from lanewise.analysis.uses import Uses
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import from_bits, to_bits, unsigned
from lanewise.ir.nodes import Module, Op, Value, const
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.context import Context
from lanewise.passes.utils.exchange_loops import exchange_loop, new_value
from lanewise.support.diagnostics import report

# Adding an f32 at least this large neither depends on a subnormal number nor gives one.
_ABOVE_SUBNORMALS = 2.0**-100


def lower_atomics(module: Module, context: Context) -> Module:
    used, target = Uses(module.kernel.body), context.target

    def lower(copier: Rewriter, op: Op) -> Value | None:
        builder, operands = copier.builder, copier.operands(op)
        pointer, *values = operands
        if op.type.bits == 64 and not target.wide_atomics:
            complaint = f"the {target.kind} device has no atomics on {op.type}"
            raise CompileError(report(complaint, op.location, "Use an array of a 32-bit type."))
        if pointer.type is types.PRIVATE:  # no other thread can see a local array
            old = builder.emit(ops.LOAD, pointer, type=op.type)
            if values:
                builder.emit(ops.STORE, pointer, new_value(builder, op.attr, old, values))
            return old
        if not op.type.is_float:
            return copier.copy(op, operands)
        if op.code is ops.ATOMIC_LOAD or op.attr == "exchange":
            words = [to_bits(builder, value) for value in values]
            old = builder.emit(op.code, pointer, *words, type=unsigned(op.type), attr=op.attr)
            return from_bits(builder, old, op.type)
        if op.attr != "add" or f"{op.type} {pointer.type}" not in target.float_adds:
            return _retry(builder, op.attr, *operands)
        if context.abilities.flushing_adds and op.type is types.F32:
            return (_add_without_flushing if op in used else _add_unread)(builder, *operands)
        return copier.copy(op, operands)

    return replace_ops(module, module.find(*ops.ATOMIC_ACCESSES), lower)


def _retry(builder: Builder, name: str, pointer: Value, value: Value) -> Value:
    def update(bits: Value) -> tuple[Value, Value]:
        old = from_bits(builder, bits, value.type)
        return bits, to_bits(builder, new_value(builder, name, old, [value]))

    first = builder.emit(ops.ATOMIC_LOAD, pointer, type=unsigned(value.type))
    bits = exchange_loop(builder, pointer, first, first.type, update)
    return from_bits(builder, bits, value.type)


def _add_without_flushing(builder: Builder, pointer: Value, value: Value) -> Value:
    tiny = builder.emit(ops.LT, builder.emit(ops.ABS, value), const(value.type, _ABOVE_SUBNORMALS))
    choice = builder.construct(ops.IF, tiny, results=[value.type])
    with builder.inside(choice.regions[0]):
        builder.jump(ops.EXIT, choice, _retry(builder, "add", pointer, value))
    with builder.inside(choice.regions[1]):
        builder.jump(ops.EXIT, choice, builder.emit(ops.ATOMIC, pointer, value, attr="add"))
    return choice.results[0]


def _add_unread(builder: Builder, pointer: Value, value: Value) -> None:
    """Add, giving no old value. Sparse data's zeros need no load: +0.0 changes only -0.0."""
    emit, bits = builder.emit, to_bits(builder, value)
    zero, minus_zero = const(bits.type, 0), const(bits.type, 1 << 31)
    with builder.when(emit(ops.EQ, bits, zero)):
        emit(ops.COMPARE_EXCHANGE, pointer, minus_zero, zero)
    with builder.when(emit(ops.NE, bits, zero)):
        _add_without_flushing(builder, pointer, value)
