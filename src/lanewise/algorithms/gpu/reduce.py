"""Each group folds a tile as a binary tree, in order, and the totals are folded in the same way."""

from typing import Any

from lanewise.algorithms.elements import combined, mapped
from lanewise.algorithms.gpu import tiling, transfers
from lanewise.algorithms.gpu.steps import scan_lanes, scan_warps, tile_bounds
from lanewise.algorithms.operators import Function, Operator
from lanewise.devices.base import Device
from lanewise.language import group, warp
from lanewise.language.annotations import Const
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.launch.kernel import kernel


def _tree(item: Function, combine: Function, first: int, count: int) -> Any:
    if count == 1:
        return item(first)
    half = count // 2
    return combine(
        _tree(item, combine, first, half), _tree(item, combine, first + half, count - half)
    )


@kernel
def _fold_tiles(a: Any, totals: Any, op: Function, map: Function | None, run: Const[int]) -> None:
    size, span = group.size() * run, warp.size() * run
    start, left = tile_bounds(group.id(), size, len(a))
    left, offset = min(left, size), group.thread() * run

    def item(k: int) -> Any:
        return mapped(map, a[k], totals)

    def combine(x: Any, y: Any) -> Any:
        return combined(op, x, y, totals)

    if offset + run <= left:
        total = _tree(lambda k: item(start + offset + k), combine, 0, run)
    else:
        total = item(start + min(offset, left - 1))
        for k in range(offset + 1, left):
            total = combine(total, item(start + k))
    total = scan_lanes(total, offset < left, combine, warp.size())
    is_last = (warp.lane() == warp.size() - 1) | (offset + run >= left)
    warps = (left + span - 1) // span
    total = scan_warps(total, is_last & (offset < left), warps, combine, totals)
    if group.thread() == warps - 1:
        totals[group.id()] = total


def fold_tiles(a: Any, totals: Any, op: Operator, map: Function | None, tile: tiling.Tile) -> None:
    """Store the totals of the first `len(totals)` tiles."""
    tile.launch(_fold_tiles, len(totals))(a, totals, op.regrouped, map, tile.rows * tile.run)


def fold(device: Device, a: Any, op: Operator, map: Function | None) -> Any:
    """Reduce an array that is not empty to a buffer of one total."""
    a = transfers.flat(device, a)
    while True:
        tile = tiling.for_fold(device, a.itemsize, op.working.itemsize)
        totals = device.empty(tile.count(len(a)), op.working)
        fold_tiles(a, totals, op, map, tile)
        if len(totals) == 1:
            return totals
        a, map = totals, None
