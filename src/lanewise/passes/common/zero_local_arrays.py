"""Zero each local array where it is made, and refuse those that a thread cannot have."""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, const, find, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.utils.local_arrays import MAX_THREAD_BYTES, access_units
from lanewise.support.diagnostics import report

# Up to this many elements are zeroed by a store each, and more by a loop.
_UNROLLED = 16


def zero_local_arrays(module: Module) -> Module:
    if not (local := module.find(ops.LOCAL)):
        return module
    if (size := sum(op.attr for op in local)) > MAX_THREAD_BYTES:
        limit = f"a thread may have {MAX_THREAD_BYTES:,}"
        complaint = f"the local arrays take {size:,} bytes, but {limit}"
        raise CompileError(report(complaint, local[-1].location, "Pass a scratch array instead."))
    points_to = PointsTo(Flow(module.kernel.body))
    _refuse_carried(module, points_to)
    units = access_units(module, points_to)

    def zero(copier: Rewriter, op: Op) -> Value:
        builder, array = copier.builder, copier.emit(ops.LOCAL, attr=op.attr)
        unit = units[op] or next(size for size in (4, 2, 1) if op.attr % size == 0)
        word, count = const(types.integer(8 * unit, signed=False), 0), op.attr // unit

        def clear(index: Value) -> None:
            builder.emit(ops.STORE, builder.address(array, index, unit), word)

        if count > _UNROLLED:
            builder.count(i64(0), i64(count), clear)
        else:
            for position in range(count):
                clear(i64(position))
        return array

    return replace_ops(module, local, zero)


def _refuse_carried(module: Module, points_to: PointsTo) -> None:
    """Refuse an array that outlives its round of a loop, since every round reuses its place."""
    for loop in module.find(ops.LOOP):
        carried = {a for p in loop.params if p.type is types.PRIVATE for a in points_to.of(p)}
        for array in filter(carried.__contains__, find([loop], ops.LOCAL)):
            complaint = "this local array is made in one round of a loop and still used in the next"
            advice = "Make the arrays before the loop, and swap them."
            raise CompileError(report(complaint, array.location, advice))
