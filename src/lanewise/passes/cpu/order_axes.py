"""Take the lanes along whichever axis of the launch is the cheapest, as in a transposed argument.

The axes are renumbered so that it comes last, which is all that later passes see. Threads may run
in any order, so only prints keep theirs.
"""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.points_to import access_size, accesses
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.context import Context, Machine
from lanewise.passes.costs.prices import Pricer
from lanewise.passes.costs.profile import profile
from lanewise.passes.utils.rows import short_row

# Another axis must take at most this share of the last one's time.
_BETTER = 0.8


def order_axes(module: Module, context: Context) -> Module:
    rank = module.rank
    if rank == 1 or module.group or module.schedule.in_order or module.find(ops.PRINT):
        return module
    if (best := _best_axis(module, context.machine)) == rank - 1:
        return module
    # Where the first axis is contiguous, as in Fortran's order, the second is the next nearest.
    axes = (*(axis for axis in range(rank)[:: 1 if best else -1] if axis != best), best)
    remark(Kind.AXIS, None, best)

    def renumber(rewriter: Rewriter, op: Op) -> Value:
        return rewriter.emit(op.code, attr=axes.index(op.attr))

    places = module.find(ops.INDEX, ops.GRID_SIZE)
    return replace_ops(module, places, renumber).with_schedule(axes=axes)


def _best_axis(module: Module, machine: Machine) -> int:
    last = module.rank - 1
    if not (others := _contiguous_axes(module) - {last}) or short_row(module):
        return last

    def price(axis: int) -> float:
        nest, counts = profile(module, axis, machine), (1, machine.vector_bits // 32)
        least = min(Pricer(machine, lanes).total(nest) / lanes for lanes in counts)
        return least * (_BETTER if axis == last else 1)

    return min((last, *sorted(others)), key=price)


def _contiguous_axes(module: Module) -> set[int]:
    """The axes along which some access finds its neighbours in memory."""
    indices = {
        index
        for op in accesses(module)
        for index, stride in address_terms(op.operands[0])
        if isinstance(stride, Const) and abs(stride.value) <= 8 * access_size(op)
    }
    addresses = Addresses(module.kernel.body)
    inputs = {value for index in indices for value in addresses.inputs(index)}
    return {op.attr for op in inputs if isinstance(op, Op) and op.code is ops.INDEX}
