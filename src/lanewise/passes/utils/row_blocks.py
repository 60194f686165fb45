"""Finds the loops along a thread's own row that are worth running several rounds at once."""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import access_size
from lanewise.analysis.rows import RowLoop, find_row_loops
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.wide_accesses import BLOCK_ITEM_SIZES
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, cost_of

# A round that costs more than this hides its gathers, and is slow to compile four times.
_MAX_COST = 64


def blockable_loops(module: Module) -> dict[Op, RowLoop]:
    if module.schedule.lanes == 1 or module.group or not module.find(ops.LOOP):
        return {}
    flow = Flow(body := module.kernel.body)
    return {
        found.loop: found
        for found in find_row_loops(body, Uniformity.in_vector(module, flow), flow)
        if all(access_size(op) in BLOCK_ITEM_SIZES for op in found.own)
        and cost_of(found.loop.regions[0]) <= _MAX_COST
    }
