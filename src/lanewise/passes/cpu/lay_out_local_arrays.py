"""Lay out the copies of each local array that the lanes of a vector have.

Where an array is only ever accessed in aligned units of one size, the lanes' elements are
interleaved, so that a uniform index is one vector access and LLVM can keep a small array in
registers. Otherwise each lane has a stretch of its own.
"""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.utils.local_arrays import access_units, check_group_size

# The stack that the local arrays of a whole group may take.
MAX_BYTES = 1024 * 1024


def lay_out_local_arrays(module: Module) -> Module:
    if not (local := module.find(ops.LOCAL)):
        return module
    lanes, tiling = module.schedule.lanes, module.schedule.tiling
    vectors = tiling.vectors if tiling and module.find(ops.BARRIER) else 1
    check_group_size(local, lanes * vectors, MAX_BYTES)
    points_to = PointsTo(Flow(module.kernel.body))
    units = access_units(module, points_to)

    def lay_out(copier: Rewriter, op: Op) -> Value | None:
        builder, emit, operands = copier.builder, copier.emit, copier.operands(op)
        if op.code is ops.LOCAL:
            block = emit(ops.SCRATCH, attr=op.attr * lanes * vectors)
            if vectors > 1:
                block = builder.address(block, emit(ops.WARP_ID), op.attr * lanes)
            return builder.address(block, emit(ops.LANE, attr=lanes), units[op] or op.attr)
        if op.type is types.PRIVATE and all(units[root] for root in points_to.of(op)):
            operands[2::2] = [emit(ops.MUL, stride, i64(lanes)) for stride in operands[2::2]]
        return copier.copy(op, operands)

    return replace_ops(module, module.find(ops.LOCAL, ops.ADDRESS), lay_out)
