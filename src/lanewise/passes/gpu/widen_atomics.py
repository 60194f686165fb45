"""Do an atomic on 8 or 16 bits through the aligned word of 32 that holds the element."""

from lanewise.ir import ops
from lanewise.ir.idioms import byte_offset
from lanewise.ir.nodes import Module, Op, Value, const, i64, made_by, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import U32
from lanewise.passes.utils.exchange_loops import exchange_loop, new_value


def widen_atomics(module: Module) -> Module:
    is_needed = any(map(_is_narrow, walk(module.kernel.body)))
    return _Widener().run(module) if is_needed else module


def _is_narrow(op: Op) -> bool:
    return op.code in ops.ATOMIC_ACCESSES and op.type.bits < 32


class _Widener(Rewriter):
    def rewrite(self, op: Op) -> Value | None:
        if not _is_narrow(op):
            return super().rewrite(op)
        builder, emit, (pointer, *values) = self.builder, self.builder.emit, self.operands(op)
        skew = emit(ops.AND, self.low_bits(pointer), i64(3))
        word = builder.address(pointer, skew, -1)
        shift = builder.convert(emit(ops.MUL, skew, i64(8)), U32)
        first = emit(ops.ATOMIC_LOAD, word, type=U32)
        if op.code is ops.ATOMIC_LOAD:
            return builder.convert(emit(ops.SHR, first, shift), op.type)

        def update(whole: Value) -> tuple[Value, Value]:
            old = builder.convert(emit(ops.SHR, whole, shift), op.type)
            change = emit(ops.XOR, old, new_value(builder, op.attr, old, values))
            change = emit(ops.AND, builder.convert(change, U32), const(U32, 2**op.type.bits - 1))
            return old, emit(ops.XOR, whole, emit(ops.SHL, change, shift))

        return exchange_loop(builder, word, first, op.type, update)

    def low_bits(self, pointer: Value) -> Value:
        """The low bits of an address. A shared array is aligned, so its offset serves."""
        address, offset = made_by(pointer, ops.ADDRESS), byte_offset(self.builder, pointer)
        base = address.operands[0] if address else pointer
        if made_by(base, ops.SHARED):
            return offset
        return self.builder.emit(ops.ADD, self.builder.emit(ops.POINTER_BITS, base), offset)
