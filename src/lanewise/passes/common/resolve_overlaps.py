"""Decide each `overlap`, which may be true of arrays that share no memory."""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, const
from lanewise.ir.rewriter import Rewriter, replace_ops


def resolve_overlaps(module: Module) -> Module:
    if not (tests := module.find(ops.OVERLAP)):
        return module
    points_to = PointsTo(Flow(module.kernel.body))

    def resolve(copier: Rewriter, op: Op) -> Value:
        return const(types.BOOL, points_to.may_alias(op.operands[0], op.operands[3]))

    return replace_ops(module, tests, resolve)
