"""Move the constant in an index, as in `a[i + 1]`, to the end of the address.

Then neighbouring accesses share the rest of it, and a vendor's compiler merges them into one.
"""

from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms, const, made_by
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I32, I64


def peel_offsets(module: Module) -> Module:
    return _Peeler(Ranges(module)).run(module)


class _Peeler(Rewriter):
    def __init__(self, ranges: Ranges) -> None:
        super().__init__()
        self.ranges = ranges

    def split(self, index: Value) -> tuple[Value, int]:
        """The new index less a constant, and that constant."""
        added = made_by(index, ops.ADD)
        if added is None or index.type is not I64:
            return self[index], 0
        if isinstance(added.operands[1], Const):
            rest, constant = self.split(added.operands[0])
            return rest, constant + added.operands[1].value
        (a, first), (b, second) = map(self.split, added.operands)
        return (
            (self.builder.emit(ops.ADD, a, b), first + second)
            if first or second
            else (self[index], 0)
        )

    def rewrite(self, op: Op) -> Value | None:
        if op.code is not ops.ADDRESS:
            return super().rewrite(op)
        builder, pointer = self.builder, self[op.operands[0]]
        for index, stride in address_terms(op):
            rest, constant = self.split(index) if isinstance(stride, Const) else (index, 0)
            # The rest must be a valid index too, or its offset might not fit in 32 bits.
            if 0 < constant <= min(self.ranges.of(index)[0], I32.high):
                pointer = builder.address(
                    builder.address(pointer, rest, stride), const(I64, constant), stride
                )
            else:
                pointer = builder.address(pointer, self[index], self[stride])
        return pointer
