"""Fit the schedule to what most threads run, once its clamps are gone and its rows unrolled.

That may change the lanes. A launch that runs down columns is walked in tiles.
"""

import math

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import accesses
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, find
from lanewise.ir.remarks import Kind, remark
from lanewise.passes.context import Context
from lanewise.passes.utils.lane_counts import lanes_without_loops

# Enough rows to use all of the cache lines that the first of them brings in.
_TILE_ROWS = 32
_CACHE_LINE = 64


def fit_interior(module: Module, context: Context) -> Module:
    if module.group or module.schedule.in_order:
        return module
    body, width = module.kernel.body, context.machine.vector_bits // 32
    usual = usual_path(body)
    is_plain = not (find(usual, ops.LOOP, ops.ATOMIC) or find(body, ops.LOCAL, ops.SLOT))
    if is_plain and module.schedule.lanes > 1 and usual is not body:
        uniformity = Uniformity.in_vector(module)
        module = module.with_schedule(lanes=lanes_without_loops(usual, uniformity, width))
    if module.rank == 1:
        return module
    addresses = Addresses(body)
    for access in accesses(module.with_body(usual)):
        if (axis := _column_axis(addresses, access, module.rank)) is not None:
            remark(Kind.TILES, None, _TILE_ROWS)
            return module.with_schedule(tile_rows=_TILE_ROWS, tile_axis=axis)
    return module


def _column_axis(addresses: Addresses, access: Op, rank: int) -> int | None:
    """The outer axis along which an access finds its neighbours in memory, as in a transpose."""
    offset = addresses.of(access).offset

    def gap(axis: int) -> float:
        strides = (stride.constant for stride in addresses.strides(offset, axis))
        return min((math.inf if s is None else abs(s) for s in strides), default=0)

    if access.operands[0].type is not types.GLOBAL or (across := gap(rank - 1)) < _CACHE_LINE:
        return None
    return min((axis for axis in range(rank - 1) if 0 < gap(axis) < across), key=gap, default=None)
