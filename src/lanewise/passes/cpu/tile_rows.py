"""Walk a launch in tiles, if most of its threads run down the columns of an array."""

import math

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import accesses
from lanewise.ir import types
from lanewise.ir.nodes import Module, Op
from lanewise.ir.remarks import Kind, remark

# Enough rows to use all of the cache lines that the first of them brings in.
_TILE_ROWS = 32
_CACHE_LINE = 64


def tile_rows(module: Module) -> Module:
    if (
        module.group
        or module.schedule.in_order
        or module.rank == 1
        or module.schedule.block_rows > 1
    ):
        return module
    usual = usual_path(body := module.kernel.body)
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
