"""Each group scans a tile in its registers, and puts the total of the earlier tiles in front.

With forward progress it finds that total on a board, so the array is read once. Otherwise the tiles
are folded, and their totals scanned, beforehand.
"""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms import elements, operators
from lanewise.algorithms.elements import as_item, combined
from lanewise.algorithms.gpu import tiling, transfers
from lanewise.algorithms.gpu.lookback import claim_tile, look_back, new_board
from lanewise.algorithms.gpu.reduce import fold_tiles
from lanewise.algorithms.gpu.steps import load_run, scan_lanes, scan_warps, tile_bounds
from lanewise.algorithms.operators import Function, Operator
from lanewise.devices.base import Device
from lanewise.language import group, warp
from lanewise.language.annotations import Const
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.language.storage import local
from lanewise.launch.kernel import kernel


def _scan_rows(items: Any, before: Any, ahead: int, exclusive: bool, combine: Function) -> Any:
    """Scan each run in place, find the warp's total `before` it, and give the warp's own total.

    `ahead` counts the results from the thread's first on. Only what they need is combined.
    """
    (rows, run), lanes = items.shape, warp.size()
    carry = items[0, 0]
    for row in range(rows):
        for k in range(1, run):
            if k + exclusive < ahead:
                items[row, k] = combine(items[row, k - 1], items[row, k])
        x = scan_lanes(items[row, run - 1], run < ahead, combine, lanes)
        if row > 0 and run < ahead:
            x = combine(carry, x)
        earlier = warp.shuffle_up(x, 1)
        before[row] = earlier if warp.lane() > 0 else carry
        carry = warp.shuffle(x, lanes - 1)
        ahead -= lanes * run
    return carry


def _store_run(out: Any, first: int, results: Any, count: int) -> None:
    if count >= len(results):  # these stores merge into vectors
        for k in range(len(results)):
            out[first + k] = results[k]
    else:
        for k in range(len(results)):
            if k < count:
                out[first + k] = results[k]


@kernel
def _scan_tiles(
    a: Any,
    out: Any,
    carries: Any,
    board: Any,
    seed: Any,
    op: Function,
    regrouped: Function,
    exclusive: Const[bool],
    rows: Const[int],
    run: Const[int],
) -> None:
    """Scan a tile. `carries` gives the totals' type, and without a board each tile's prefix."""
    lanes, tile = warp.size(), claim_tile(board)
    size, span = group.size() * rows * run, lanes * rows * run
    (start, left), offset = tile_bounds(tile, size, len(a)), warp.id() * span + warp.lane() * run

    def first(row: int) -> int:
        """Locate a run. The product comes last, so the vendor's compiler sees the alignment."""
        return (start // run + (warp.id() * rows + row) * lanes + warp.lane()) * run

    def combine(x: Any, y: Any) -> Any:
        return combined(regrouped, x, y, carries)

    def extend(prefix: Any, x: Any, has_prefix: bool) -> Any:
        return combined(op, prefix, x, carries) if seed is not None or has_prefix else x

    items, before = local((rows, run), carries.dtype), local(rows, carries.dtype)
    if left >= size:
        for row in range(rows):
            load_run(items[row], a, first(row), True)
    else:
        for row in range(rows):
            load_run(items[row], a, first(row), False)
    total = _scan_rows(items, before, left - offset, exclusive, combine)
    totals = scan_warps(total, warp.lane() == 0, (left - 1) // span, combine, carries)
    earlier_warps = warp.shuffle(totals, max(warp.id() - 1, 0))

    prefix = total if seed is None else as_item(seed, carries)
    if board is None:
        if tile > 0:
            prefix = carries[tile - 1]
    else:
        found = group.shared(1, carries.dtype)
        if warp.id() == 0:
            own = warp.shuffle(totals, group.size() // lanes - 1)
            earlier_tiles = look_back(board, tile, own, combine, carries)
            if warp.lane() == 0:
                found[0] = extend(prefix, earlier_tiles, False) if tile > 0 else prefix
        group.barrier()
        prefix = found[0]

    results = local(run, carries.dtype)
    for row in range(rows):
        at = offset + row * lanes * run
        if at < left:
            inner = before[row]
            if warp.id() > 0:
                inner = combine(earlier_warps, inner) if row + warp.lane() > 0 else earlier_warps
            base = extend(prefix, inner, tile > 0) if at > 0 else prefix
            results[0] = base
            for k in range(int(exclusive), run):
                if at + k < left:
                    results[k] = extend(base, items[row, k - exclusive], start + at > 0)
            _store_run(out, first(row), results, left - at)


def _scan(device: Device, a: Any, out: Any, op: Operator, seed: Any, exclusive: bool) -> None:
    tile = tiling.for_scan(device, op.working.itemsize)
    count, board = tile.count(len(a)), None
    if device.forward_progress:
        carries, board = device.empty(0, op.working), new_board(device, count, op.working.itemsize)
    else:
        carries = device.empty(count - 1, op.working)
        if count > 1:
            fold_tiles(a, carries, op, None, tile)
            _scan(device, carries, carries, op, seed, exclusive=False)
    launch = tile.launch(_scan_tiles, count)
    launch(a, out, carries, board, seed, op.function, op.regrouped, exclusive, tile.rows, tile.run)


def scan(device: Device, a: Any, out: Any, op: Operator, seed: Any, exclusive: bool) -> None:
    """Scan a vector that is not empty. `seed` is an array of one item, or None if inclusive."""
    # A NaN in front is the builtins' result, and meeting the first item twice changes nothing.
    head = a if seed is None and op.regrouped is not op.function else seed
    initial = None if head is None else elements.first(head)
    target = device.empty(out.shape, out.dtype) if isinstance(out, np.ndarray) else out
    _scan(device, transfers.flat(device, a), target, op, initial, exclusive)
    if target is not out:
        out[...] = target.numpy()


def prefix_sums(device: Device, counts: Any, *, exclusive: bool) -> None:
    """Add up a buffer of integers in place."""
    add = operators.describe(operator.add, counts.dtype, widens=False)
    _scan(device, counts, counts, add, 0, exclusive)
