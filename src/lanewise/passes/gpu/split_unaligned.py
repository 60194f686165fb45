"""Split each access that may be misaligned into ones that are not, since a GPU faults on it."""

from lanewise.abi.facts import ALIGNED, WIDE
from lanewise.analysis.alignment import LIMIT, Alignments, parameter_alignments
from lanewise.errors import misuse
from lanewise.ir import ops, types
from lanewise.ir.idioms import byte_offset, from_bits, to_bits, unsigned
from lanewise.ir.nodes import Message, Module, Op, Value, const, i64, made_by
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.support.diagnostics import report

_COMPLAINT = "an atomic needs an element whose address is a multiple of its size"


def split_unaligned(module: Module, context: Context) -> Module:
    units = [0] * len(module.inputs)
    for item, number, *_ in module.arrays().values():
        facts = context.facts.inputs[number]
        units[number] = LIMIT if facts & WIDE else item.alignment if facts & ALIGNED else 1
    module = module.with_launch(alignments=tuple(units))
    alignments = Alignments(module.kernel.body, parameter_alignments(module))
    return _Splitter(module.kernel.name, alignments).run(module)


class _Splitter(Rewriter):
    def __init__(self, name: str, alignments: Alignments) -> None:
        super().__init__()
        self.name, self.alignments = name, alignments

    def rewrite(self, op: Op) -> Value | None:
        if op.code in (ops.LOAD, ops.STORE, *ops.ATOMIC_ACCESSES):
            size = (op.operands[1] if op.code is ops.STORE else op).type.size
            unit = self.alignments.of(op.operands[0])
            if unit < size and op.code in ops.ATOMIC_ACCESSES:
                self.require_aligned(op)
            elif unit < size:
                return (self.load if op.code is ops.LOAD else self.store)(op, unit)
        return super().rewrite(op)

    def load(self, op: Op, unit: int) -> Value:
        builder, whole = self.builder, unsigned(op.type)
        bits: Value = const(whole, 0)
        for offset in range(0, whole.size, unit):
            at = builder.address(self[op.operands[0]], i64(offset), 1)
            piece = builder.emit(ops.LOAD, at, type=types.integer(8 * unit, signed=False))
            moved = builder.emit(ops.SHL, builder.convert(piece, whole), const(whole, 8 * offset))
            bits = builder.emit(ops.OR, bits, moved)
        return from_bits(builder, bits, op.type)

    def store(self, op: Op, unit: int) -> None:
        builder, (pointer, value) = self.builder, self.operands(op)
        bits = to_bits(builder, value)
        for offset in range(0, bits.type.size, unit):
            moved = builder.emit(ops.SHR, bits, const(bits.type, 8 * offset))
            piece = builder.convert(moved, types.integer(8 * unit, signed=False))
            builder.emit(ops.STORE, builder.address(pointer, i64(offset), 1), piece)

    def require_aligned(self, op: Op) -> None:
        """Refuse an atomic that may be misaligned, or check it if only its offset is in doubt."""
        builder, address = self.builder, made_by(op.operands[0], ops.ADDRESS)
        if address is None or self.alignments.of(address.operands[0]) < op.type.size:
            advice = "Use an aligned array, such as a.copy() or one of lw.dtype(...)."
            raise misuse(ValueError(report(f"{self.name}: {_COMPLAINT}", op.location, advice)))
        rest = builder.emit(ops.AND, byte_offset(builder, self[address]), i64(op.type.size - 1))
        builder.check(builder.emit(ops.EQ, rest, i64(0)), Message(_COMPLAINT, (), "ValueError"))
