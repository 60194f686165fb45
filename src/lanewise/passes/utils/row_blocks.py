"""Finds the loops along a thread's own row that are worth running several rounds at once."""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import access_size
from lanewise.analysis.rows import RowLoop, find_row_loops
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.wide_accesses import BLOCK_ITEM_SIZES
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, cost_of, walk

# A round that costs more than this hides its gathers, and is slow to compile four times.
_MAX_COST = 64


def blockable_loops(module: Module, count: int) -> dict[Op, RowLoop]:
    body = module.kernel.body
    if count == 1 or module.group or not any(op.code is ops.LOOP for op in walk(body)):
        return {}
    flow = Flow(body)
    return {
        found.loop: found
        for found in find_row_loops(
            body, Uniformity(body, vector_seed(module.rank, count), flow), flow
        )
        if all(access_size(op) in BLOCK_ITEM_SIZES for op in found.own)
        and cost_of(found.loop.regions[0]) <= _MAX_COST
    }
