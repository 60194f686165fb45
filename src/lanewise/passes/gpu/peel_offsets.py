"""Move the constant in an index, as in `a[i + 1]`, to the end of the address.

Then neighbouring accesses share the rest of it, and a vendor's compiler merges them into one.
"""

from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms, i64, made_by
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import I32, I64


def peel_offsets(module: Module) -> Module:
    ranges = Ranges(module)

    def peel(copier: Rewriter, op: Op) -> Value:
        address, pointer = copier.builder.address, copier[op.operands[0]]
        for index, stride in address_terms(op):
            rest, constant = _split(copier, index) if isinstance(stride, Const) else (index, 0)
            # The rest must be a valid index too, or its offset might not fit in 32 bits.
            if 0 < constant <= min(ranges.of(index)[0], I32.high):
                pointer = address(address(pointer, rest, stride), i64(constant), stride)
            else:
                pointer = address(pointer, copier[index], copier[stride])
        return pointer

    return replace_ops(module, module.find(ops.ADDRESS), peel)


def _split(copier: Rewriter, index: Value) -> tuple[Value, int]:
    """The new index less a constant, and that constant."""
    added = made_by(index, ops.ADD)
    if added is None or index.type is not I64:
        return copier[index], 0
    if isinstance(added.operands[1], Const):
        rest, constant = _split(copier, added.operands[0])
        return rest, constant + added.operands[1].value
    (a, first), (b, second) = (_split(copier, term) for term in added.operands)
    return copier.emit(ops.ADD, a, b) if first or second else copier[index], first + second
