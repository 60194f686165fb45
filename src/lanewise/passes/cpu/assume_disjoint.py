"""Let the interior assume that no array which is written overlaps another, where that pays.

More of its accesses can then be combined into wide ones, by us or by LLVM. A launch whose arrays do
overlap has an empty interior.
"""

from itertools import combinations

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import find_split
from lanewise.analysis.points_to import written_inputs
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.wide_accesses import find_wide_accesses
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Module, Region, Value, find, i64
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context, Machine
from lanewise.passes.utils.overlaps import are_apart, span_of
from lanewise.passes.utils.rows import maps_known_row
from lanewise.passes.utils.versions import Versions


def assume_disjoint(module: Module, context: Context) -> Module:
    split = find_split(module.kernel.body)
    if not split or not _gains(module, split.regions[0], context.machine):
        return module
    remark(Kind.DISJOINT)
    versions = Versions.of(module)
    *prologue, test = versions.prologue
    builder, (low, high) = Builder(prologue), test.operands
    high = builder.emit(ops.SELECT, _are_disjoint(builder, module), high, i64(0))
    is_inside = builder.emit(ops.INTERIOR, low, high)
    module = versions._replace(prologue=prologue, condition=is_inside).joined(module)
    return Rewriter().run(module).with_schedule(disjoint=True)


def _gains(module: Module, interior: Region, machine: Machine) -> bool:
    """Whether more accesses could then be done as wide ones, or a short row as vectors."""
    if module.schedule.lanes == 1:
        return module.uses_arrays and any(map(maps_known_row, find(interior, ops.LOOP)))
    if len(find(interior, ops.STORE)) < 2:
        return False
    flow = Flow(body := module.kernel.body)
    uniformity = Uniformity.in_vector(module, flow)

    def count_wide(*, disjoint: bool) -> int:
        addresses = Addresses(body, flow, disjoint=disjoint)
        found = find_wide_accesses(interior, uniformity, addresses, has_masks=machine.has_masks)
        return len([*found])

    return count_wide(disjoint=True) > count_wide(disjoint=False)


def _are_disjoint(builder: Builder, module: Module) -> Value:
    written = written_inputs(module)
    arrays = [(span_of(builder, one), written[one.number]) for one in module.arrays().values()]
    pairs = [(a, b) for (a, first), (b, second) in combinations(arrays, 2) if first or second]
    return builder.all_of(are_apart(builder, a, b) for a, b in pairs)
