"""Split each access that may be misaligned into ones that are not, since a GPU faults on it."""

from lanewise.abi.facts import ALIGNED, WIDE
from lanewise.analysis.alignment import LIMIT, Alignments, parameter_alignments
from lanewise.analysis.points_to import access_size, accesses, base_of
from lanewise.errors import misuse
from lanewise.ir import ops, types
from lanewise.ir.idioms import byte_offset, from_bits, to_bits, unsigned
from lanewise.ir.nodes import Message, Module, Op, Value, const, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.context import Context
from lanewise.support.diagnostics import report

_COMPLAINT = "an atomic needs an element whose address is a multiple of its size"


def split_unaligned(module: Module, context: Context) -> Module:
    units = [0] * len(module.inputs)
    for item, number, *_ in module.arrays().values():
        facts = context.facts.inputs[number]
        units[number] = LIMIT if facts & WIDE else item.alignment if facts & ALIGNED else 1
    module = module.with_launch(alignments=tuple(units))
    unit_of = Alignments(module.kernel.body, parameter_alignments(module)).of

    def split(copier: Rewriter, op: Op) -> Value | None:
        if op.code not in ops.ATOMIC_ACCESSES:
            return (_load if op.code is ops.LOAD else _store)(copier, op, unit_of(op.operands[0]))
        # An atomic is checked if only its offset is in doubt, and otherwise refused.
        if unit_of(base_of(op.operands[0])) < op.type.size:
            complaint = f"{module.kernel.name}: {_COMPLAINT}"
            advice = "Use an aligned array, such as a.copy() or one of lw.dtype(...)."
            raise misuse(ValueError(report(complaint, op.location, advice)))
        builder, operands = copier.builder, copier.operands(op)
        rest = builder.emit(ops.AND, byte_offset(builder, operands[0]), i64(op.type.size - 1))
        builder.check(builder.emit(ops.EQ, rest, i64(0)), Message(_COMPLAINT, (), "ValueError"))
        return copier.copy(op, operands)

    doubtful = (op for op in accesses(module) if unit_of(op.operands[0]) < access_size(op))
    return replace_ops(module, doubtful, split)


def _load(copier: Rewriter, op: Op, unit: int) -> Value:
    builder, whole = copier.builder, unsigned(op.type)
    bits: Value = const(whole, 0)
    for offset in range(0, whole.size, unit):
        at = builder.address(copier[op.operands[0]], i64(offset), 1)
        piece = builder.emit(ops.LOAD, at, type=types.integer(8 * unit, signed=False))
        moved = builder.emit(ops.SHL, builder.convert(piece, whole), const(whole, 8 * offset))
        bits = builder.emit(ops.OR, bits, moved)
    return from_bits(builder, bits, op.type)


def _store(copier: Rewriter, op: Op, unit: int) -> None:
    builder, (pointer, value) = copier.builder, copier.operands(op)
    bits = to_bits(builder, value)
    for offset in range(0, bits.type.size, unit):
        moved = builder.emit(ops.SHR, bits, const(bits.type, 8 * offset))
        piece = builder.convert(moved, types.integer(8 * unit, signed=False))
        builder.emit(ops.STORE, builder.address(pointer, i64(offset), 1), piece)
