"""Zero each local array where it is made, and refuse those that a thread cannot have."""

from lanewise.analysis.flow import Flow, defined_in
from lanewise.analysis.points_to import PointsTo
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, const, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.local_arrays import MAX_THREAD_BYTES, access_units
from lanewise.support.diagnostics import report

# Up to this many elements are zeroed by a store each, and more by a loop.
_UNROLLED = 16


def _refuse_carried(module: Module, flow: Flow, points_to: PointsTo) -> None:
    """Refuse an array that outlives its round of a loop, since every round reuses its place."""
    for loop in walk(module.kernel.body):
        carried = [p for p in loop.params if p.type is types.PRIVATE]
        for root in {root for p in carried for root in points_to.of(p)} & (
            defined_in(loop) if carried else set()
        ):
            complaint = "this local array is made in one round of a loop and still used in the next"
            advice = "Make the arrays before the loop, and swap them."
            raise CompileError(report(complaint, getattr(root, "location", None), advice))


def zero_local_arrays(module: Module) -> Module:
    local = [op for op in walk(module.kernel.body) if op.code is ops.LOCAL]
    if not local:
        return module
    if (size := sum(op.attr for op in local)) > MAX_THREAD_BYTES:
        complaint = (
            f"the local arrays take {size:,} bytes, but a thread may have {MAX_THREAD_BYTES:,}"
        )
        raise CompileError(report(complaint, local[-1].location, "Pass a scratch array instead."))
    flow = Flow(module.kernel.body)
    points_to = PointsTo(flow)
    _refuse_carried(module, flow, points_to)
    return _Zeroer(access_units(module, points_to)).run(module)


class _Zeroer(Rewriter):
    def __init__(self, units: dict[Value, int]) -> None:
        super().__init__()
        self.units = units

    def rewrite(self, op: Op) -> Value | None:
        array = super().rewrite(op)
        if op.code is ops.LOCAL and array is not None:
            builder = self.builder
            unit = self.units[op] or next(size for size in (4, 2, 1) if op.attr % size == 0)
            zero, count = const(types.integer(8 * unit, signed=False), 0), op.attr // unit

            def clear(index: Value) -> None:
                builder.emit(ops.STORE, builder.address(array, index, unit), zero)

            if count > _UNROLLED:
                builder.count(i64(0), i64(count), clear)
            else:
                for position in range(count):
                    clear(i64(position))
        return array
