"""Loads, scans and loops that the kernels of several algorithms share."""

from typing import Any

import numpy as np

from lanewise.algorithms.elements import as_item
from lanewise.algorithms.operators import Function
from lanewise.language import atomic, grid, group, warp
from lanewise.language.bits import cast, clz
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.language.storage import local
from lanewise.language.threads import index


def tile_bounds(tile: int, size: int, length: int) -> tuple[int, int]:
    """Return a tile's start, and how many items there are from it on, up to `size + 1`.

    The clamps only show the compiler that indices fit in 32 bits if the length does, without which
    neighbouring accesses do not merge into vectors.
    """
    start = max(min(tile, length // size), 0) * size
    return start, max(min(length - start, size + 1), 1)


def load_run(items: Any, a: Any, first: int, whole: bool, step: int = 1) -> None:
    """Fill a local array from `a[first]` on, as far as `a` goes: all the way, if it is `whole`."""
    if whole:  # these loads merge into vectors
        for k in range(len(items)):
            items[k] = as_item(a[first + k * step], items)
    else:
        for k in range(len(items)):
            if first + k * step < len(a):
                items[k] = as_item(a[first + k * step], items)


def scan_lanes(x: Any, counts: bool, combine: Function, lanes: int) -> Any:
    """Scan, inclusively, the lanes that count, which come first and are at most `lanes`.

    Unlike `lw.warp.scan`, it needs no identity for the rest, and `combine` never sees them.
    """
    for level in range(32 - clz(np.uint32(lanes - 1))):
        earlier = warp.shuffle_up(x, 1 << level)
        if counts & (warp.lane() >= 1 << level):
            x = combine(earlier, x)
    return x


def scan_warps(x: Any, holds: bool, count: int, combine: Function, like: Any) -> Any:
    """Gives lane `k` of every warp the total of warps 0 to `k`, for `k` below `count`.

    In each warp, the lane that `holds` its total gives it as `x`. This waits for the group.
    """
    warps = group.size() // warp.size()
    totals = group.shared(warps, like.dtype)
    if holds:
        totals[warp.id()] = x
    group.barrier()
    counts = warp.lane() < count
    return scan_lanes(totals[warp.lane()] if counts else x, counts, combine, warps)


def for_each_item(a: Any, run: int, visit: Function) -> None:
    """Call `visit` on every item once, in a grid-stride loop."""
    items, runs = local(run, a.dtype), len(a) // run
    for at in range(index(), runs, grid.size()):
        load_run(items, a, at * run, True)
        for k in range(run):
            visit(items[k])
    if runs * run + index() < len(a):
        visit(a[runs * run + index()])


def add_wide(halves: Any, slot: int, count: Any) -> None:
    """Add a u32 to a 64-bit counter, seen as two u32, since not every device has wider atomics."""
    if count != 0:
        before = atomic.add(halves, 2 * slot, count)
        if cast(before + count, np.uint32) < count:
            atomic.add(halves, 2 * slot + 1, 1)
