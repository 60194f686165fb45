"""Lay out the copies of each local array that the lanes of a vector have.

Where an array is only ever accessed in aligned units of one size, the lanes' elements are
interleaved, so that a uniform index is one vector access and LLVM can keep a small array in
registers. Otherwise each lane has a stretch of its own.
"""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.local_arrays import access_units
from lanewise.support.diagnostics import report

# The stack that the local arrays of a whole group may take.
MAX_BYTES = 1024 * 1024


def lay_out_local_arrays(module: Module) -> Module:
    if not any(op.code is ops.LOCAL for op in walk(module.kernel.body)):
        return module
    points_to = PointsTo(Flow(module.kernel.body))
    waits = any(op.code is ops.BARRIER for op in walk(module.kernel.body))
    vectors = module.schedule.tiling.vectors if module.schedule.tiling and waits else 1
    local = [op for op in walk(module.kernel.body) if op.code is ops.LOCAL]
    size = sum(op.attr for op in local) * module.schedule.lanes * vectors
    if size > MAX_BYTES:
        complaint = (
            f"the local arrays of a group take {size:,} bytes, but it may have {MAX_BYTES:,}"
        )
        raise CompileError(report(complaint, local[-1].location, "Use a smaller group."))
    return _Interleaver(
        access_units(module, points_to), points_to, module.schedule.lanes, vectors
    ).run(module)


class _Interleaver(Rewriter):
    def __init__(
        self, units: dict[Value, int], points_to: PointsTo, lanes: int, vectors: int
    ) -> None:
        super().__init__()
        self.units, self.points_to, self.lanes, self.vectors = units, points_to, lanes, vectors

    def rewrite(self, op: Op) -> Value | None:
        builder, operands = self.builder, self.operands(op)
        if op.code is ops.LOCAL:
            block = builder.emit(ops.SCRATCH, attr=op.attr * self.lanes * self.vectors)
            if self.vectors > 1:
                block = builder.address(block, builder.emit(ops.WARP_ID), op.attr * self.lanes)
            return builder.address(
                block, builder.emit(ops.LANE, attr=self.lanes), self.units[op] or op.attr
            )
        if op.code is ops.ADDRESS and op.type is types.PRIVATE:
            if all(self.units[root] for root in self.points_to.of(op)):
                operands[2::2] = [builder.emit(ops.MUL, s, i64(self.lanes)) for s in operands[2::2]]
        return self.copy(op, operands)
