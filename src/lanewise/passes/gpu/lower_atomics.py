"""Build the atomics that a target lacks from compare-exchange, or refuse them."""

from lanewise.analysis.uses import Uses
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.idioms import from_bits, to_bits, unsigned
from lanewise.ir.nodes import Module, Op, Value, const
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.passes.utils.exchange_loops import exchange_loop, new_value
from lanewise.support.diagnostics import report

# Adding an f32 at least this large neither depends on a subnormal number nor gives one.
_ABOVE_SUBNORMALS = 2.0**-100


def lower_atomics(module: Module, context: Context) -> Module:
    return _Lowerer(module, context).run(module)


class _Lowerer(Rewriter):
    def __init__(self, module: Module, context: Context) -> None:
        super().__init__()
        self.used = Uses(module.kernel.body)
        self.target, self.flushes = context.target, context.abilities.flushing_adds

    def rewrite(self, op: Op) -> Value | None:
        if op.code not in ops.ATOMIC_ACCESSES:
            return super().rewrite(op)
        builder, (pointer, *values) = self.builder, self.operands(op)
        if op.type.bits == 64 and not self.target.wide_atomics:
            complaint = f"the {self.target.kind} device has no atomics on {op.type}"
            raise CompileError(report(complaint, op.location, "Use an array of a 32-bit type."))
        if pointer.type is types.PRIVATE:
            return self.alone(op, pointer, values)
        if not op.type.is_float:
            return super().rewrite(op)
        if op.code is ops.ATOMIC_LOAD or op.attr == "exchange":
            words = [to_bits(builder, value) for value in values]
            old = builder.emit(op.code, pointer, *words, type=unsigned(op.type), attr=op.attr)
            return from_bits(builder, old, op.type)
        if op.attr != "add" or f"{op.type} {pointer.type}" not in self.target.float_adds:
            return self.retry(op.attr, pointer, values[0])
        if self.flushes and op.type is types.F32:
            if op in self.used:
                return self.add_without_flushing(pointer, values[0])
            self.add_unread(pointer, values[0])
            return None
        return super().rewrite(op)

    def alone(self, op: Op, pointer: Value, values: list[Value]) -> Value:
        """Load and store plainly, since no other thread can see a local array."""
        old = self.builder.emit(ops.LOAD, pointer, type=op.type)
        if op.code is not ops.ATOMIC_LOAD:
            self.builder.emit(ops.STORE, pointer, new_value(self.builder, op.attr, old, values))
        return old

    def retry(self, name: str, pointer: Value, value: Value) -> Value:
        builder, word = self.builder, unsigned(value.type)

        def update(bits: Value) -> tuple[Value, Value]:
            old = from_bits(builder, bits, value.type)
            return bits, to_bits(builder, new_value(builder, name, old, [value]))

        first = builder.emit(ops.ATOMIC_LOAD, pointer, type=word)
        return from_bits(builder, exchange_loop(builder, pointer, first, word, update), value.type)

    def add_without_flushing(self, pointer: Value, value: Value) -> Value:
        builder, emit = self.builder, self.builder.emit
        tiny = emit(ops.LT, emit(ops.ABS, value), const(value.type, _ABOVE_SUBNORMALS))
        choice = builder.construct(ops.IF, tiny, results=[value.type])
        with builder.inside(choice.regions[0]):
            builder.jump(ops.EXIT, choice, self.retry("add", pointer, value))
        with builder.inside(choice.regions[1]):
            builder.jump(ops.EXIT, choice, emit(ops.ATOMIC, pointer, value, attr="add"))
        return choice.results[0]

    def add_unread(self, pointer: Value, value: Value) -> None:
        """Add, giving no old value. Sparse data's zeros need no load: +0.0 changes only -0.0."""
        builder, emit, bits = self.builder, self.builder.emit, to_bits(self.builder, value)
        zero, minus_zero = const(bits.type, 0), const(bits.type, 1 << 31)

        def add_zero() -> None:
            emit(ops.COMPARE_EXCHANGE, pointer, minus_zero, zero)

        def add_other() -> None:
            self.add_without_flushing(pointer, value)

        builder.branch(emit(ops.EQ, bits, zero), add_zero)
        builder.branch(emit(ops.NE, bits, zero), add_other)
