"""Do an atomic on 8 or 16 bits through the aligned word of 32 that holds the element."""

from lanewise.analysis.points_to import base_of
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import byte_offset
from lanewise.ir.nodes import Module, Op, Value, const, i64, made_by
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import U32
from lanewise.passes.utils.exchange_loops import exchange_loop, new_value


def widen_atomics(module: Module) -> Module:
    narrow = (op for op in module.find(*ops.ATOMIC_ACCESSES) if op.type.bits < 32)
    return replace_ops(module, narrow, _widen)


def _widen(copier: Rewriter, op: Op) -> Value:
    builder, emit, (pointer, *values) = copier.builder, copier.emit, copier.operands(op)
    skew = emit(ops.AND, _low_bits(builder, pointer), i64(3))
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


def _low_bits(builder: Builder, pointer: Value) -> Value:
    """The low bits of an address. A shared array is aligned, so its offset serves."""
    base, offset = base_of(pointer), byte_offset(builder, pointer)
    if made_by(base, ops.SHARED):
        return offset
    return builder.emit(ops.ADD, builder.emit(ops.POINTER_BITS, base), offset)
