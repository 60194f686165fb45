"""Each group packs a tile's kept items in shared memory, and writes them as one stretch.

With forward progress it finds the stretch's place on a board, so the array is read once. Otherwise
each stretch begins where its tile does, and a second kernel closes the gaps.
"""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms.elements import is_kept
from lanewise.algorithms.gpu import tiling, transfers
from lanewise.algorithms.gpu.lookback import claim_tile, look_back, new_board
from lanewise.algorithms.gpu.scan import prefix_sums
from lanewise.algorithms.gpu.steps import load_run, tile_bounds
from lanewise.algorithms.operators import Function
from lanewise.devices.base import Device
from lanewise.language import group, warp
from lanewise.language.annotations import Const
from lanewise.language.bits import cast, popcount
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.language.storage import local, sizeof
from lanewise.launch.kernel import kernel

# Items up to this size pass through shared memory. Of larger ones, only the places do.
MAX_PACKED = 16
# One pass writes to room for every item. A result that fills less than this share is copied out.
MIN_SHARE = 1 / 8


def _padded(slot: Any) -> Any:
    """Spreads the runs of neighbouring threads over the banks of shared memory."""
    return slot + (slot >> 5)


@kernel
def _pack_tiles(
    a: Any, out: Any, counts: Any, board: Any, predicate: Function, run: Const[int]
) -> None:
    """Compact a tile, and store its count; or with a board, just the sum of the counts."""
    tile, size = claim_tile(board), group.size() * run
    (start, left), offset = tile_bounds(tile, size, len(a)), group.thread() * run
    small = sizeof(a.dtype) <= MAX_PACKED
    packed = group.shared(_padded(size), a.dtype if small else np.uint16)
    place = group.shared(2, counts.dtype)  # of the stretch: its start and its length

    items, kept = local(run, a.dtype), np.uint32(0)
    load_run(items, a, start + offset, left >= size)
    for k in range(run):
        if offset + k < left and is_kept(predicate, items[k]):
            kept |= np.uint32(1 << k)
    end = group.scan(np.uint32(popcount(kept)), operator.add)
    slot = end - np.uint32(popcount(kept))
    for k in range(run):
        if kept & np.uint32(1 << k):
            packed[_padded(slot)] = items[k] if small else offset + k
            slot += 1

    if warp.id() == group.size() // warp.size() - 1:
        count = cast(warp.shuffle(end, warp.size() - 1), counts.dtype)
        if board is None:
            first = cast(start, counts.dtype)
        else:
            first = look_back(board, tile, count, operator.add, counts)
            first = first if tile > 0 else cast(0, counts.dtype)
        if warp.lane() == 0:
            place[0], place[1] = first, count
            if board is None:
                counts[tile] = count
            elif left <= size:
                counts[0] = first + count
    group.barrier()

    first, length = int(place[0]), min(int(place[1]), size)
    for k in range(run):
        at = k * group.size() + group.thread()
        if at < length:
            held = packed[_padded(at)]
            out[first + at] = held if small else a[start + int(held)]


@kernel
def _close_gaps(packed: Any, ends: Any, out: Any, size: int) -> None:
    tile = group.id()
    first = int(ends[tile - 1]) if tile > 0 else 0
    for k in range(group.thread(), int(ends[tile]) - first, group.size()):
        out[first + k] = packed[tile * size + k]


def select(device: Device, a: Any, predicate: Function) -> Any:
    if not a.size:
        return transfers.bring_back(a, device.empty(0, a.dtype))
    items, tile = transfers.flat(device, a), tiling.for_select(device, a.itemsize)
    count, counter = tile.count(a.size), np.dtype(np.uint32 if a.size < 2**32 else np.uint64)
    board = new_board(device, count, counter.itemsize) if device.forward_progress else None
    packed: Any = device.empty(a.size, a.dtype)
    counts: Any = device.empty(count if board is None else 1, counter)
    tile.launch(_pack_tiles, count)(items, packed, counts, board, predicate, tile.run)
    if board is None:
        prefix_sums(device, counts, exclusive=False)
    kept = int(counts[-1:].numpy()[0])
    if board is not None:
        wasteful = kept < MIN_SHARE * a.size
        return transfers.bring_back(a, packed[:kept].copy() if wasteful else packed[:kept])
    out = device.empty(kept, a.dtype)
    tile.launch(_close_gaps, count)(packed, counts, out, tile.size)
    return transfers.bring_back(a, out)
