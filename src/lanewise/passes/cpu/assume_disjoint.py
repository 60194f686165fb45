"""Let the interior assume that no array which is written overlaps another, where that pays.

More of its accesses can then be combined into wide ones, by us or by LLVM. A launch whose arrays do
overlap has an empty interior.
"""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import find_split
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.update_runs import find_update_runs
from lanewise.analysis.wide_accesses import find_wide_accesses
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Region, find
from lanewise.passes.context import Context, Machine
from lanewise.passes.utils.overlaps import assuming_disjoint
from lanewise.passes.utils.rows import maps_known_row


def assume_disjoint(module: Module, context: Context) -> Module:
    split = find_split(module.kernel.body)
    if (
        not split
        or module.schedule.disjoint
        or not _gains(module, split.regions[0], context.machine)
    ):
        return module
    return assuming_disjoint(module)


def _gains(module: Module, interior: Region, machine: Machine) -> bool:
    """Whether more accesses could then be done as wide ones, or a short row as vectors."""
    if find(interior, ops.ATOMIC):
        each = (Addresses(module.kernel.body, disjoint=flag) for flag in (False, True))
        before, after = (sum(map(len, find_update_runs(interior, found))) for found in each)
        if after > before:
            return True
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
