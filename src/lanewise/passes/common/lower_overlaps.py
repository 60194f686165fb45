"""Decide each `overlap` that is left, or spell it as a comparison of offsets.

Below `Sharing.ALL`, the launch has found that no assignment stores to one argument what it later
loads from another. Where the distance between two arrays cannot be had, they may overlap.
"""

from lanewise.abi.sharing.hazards import Sharing
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo, base_of
from lanewise.ir import ops
from lanewise.ir.idioms import byte_offset
from lanewise.ir.nodes import FALSE, TRUE, Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.context import Context


def lower_overlaps(module: Module, context: Context) -> Module:
    if not (tests := module.find(ops.OVERLAP)):
        return module
    points_to, arguments = PointsTo(Flow(module.kernel.body)), module.arrays()
    disjoint = (context.facts.sharing or 0) < Sharing.ALL

    def lower(copier: Rewriter, op: Op) -> Value:
        builder, emit = copier.builder, copier.emit
        first, low, high, second, start, end = copier.operands(op)
        if not points_to.may_alias(op.operands[0], op.operands[3], disjoint=disjoint):
            return FALSE
        bases = base_of(first), base_of(second)
        gap: Value = i64(0)
        if bases[0] is not bases[1]:
            if context.gpu or not all(base in arguments for base in bases):
                return TRUE
            gap = emit(ops.DISTANCE, *bases)
        apart = emit(ops.SUB, byte_offset(builder, second), byte_offset(builder, first))
        gap = emit(ops.ADD, apart, gap)
        begins_inside = emit(ops.LT, emit(ops.ADD, gap, start), high)
        return emit(ops.AND, begins_inside, emit(ops.LT, low, emit(ops.ADD, gap, end)))

    return replace_ops(module, tests, lower)
