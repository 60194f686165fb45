"""Decoupled look-back: tiles post their totals on a `board`, so one pass can scan an array.

It needs forward progress. The totals form a tree with a warp's width of branches, and the last tile
under each node posts that node. A tile's prefix is the nodes to its left on each level. So operands
are always grouped in the same way, whichever tiles end first, and no tile waits on a long chain of
others.

A total is posted as 64-bit words that each hold a flag and 32 of its bits, which needs no fence.
Word 0 hands out the tiles, so that a group waits only on groups that have started.
"""

from typing import Any

import numpy as np

from lanewise.algorithms.gpu.steps import scan_lanes
from lanewise.algorithms.layout import tile_count
from lanewise.algorithms.operators import Function
from lanewise.devices.base import Device
from lanewise.language import atomic, group, warp
from lanewise.language.bits import cast
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.language.storage import local, sizeof

_POSTED = 1 << 32


def new_board(device: Device, count: int, itemsize: int) -> Any:
    """Allocate a board for `count` tiles. The upper levels add under a sixteenth as many nodes."""
    return device.zeros(1 + (count + count // 16) * tile_count(itemsize, 4), np.uint64)


def claim_tile(board: Any) -> int:
    """Return the number of the group's tile. With a board, this waits for the group."""
    if board is None:
        return group.id()
    claimed = group.shared(1, np.uint32)
    if group.thread() == 0:
        claimed[0] = cast(atomic.add(board, 0, 1), np.uint32)
    group.barrier()
    return int(claimed[0])


def _cell(like: Any) -> tuple[Any, Any, int]:
    """Return room for one item, the same room as words, and how many of them the item takes."""
    size = sizeof(like.dtype)
    cell = local(4 if size % 4 else 1, like.dtype)
    return cell, cell.view(np.uint32), (size + 3) // 4


def _post(board: Any, node: int, total: Any, like: Any) -> None:
    cell, words, count = _cell(like)
    cell[0] = total
    for k in range(count):
        atomic.store(board, 1 + node * count + k, np.uint64(words[k]) | _POSTED)


def _wait_for(board: Any, node: int, like: Any) -> Any:
    cell, words, count = _cell(like)
    posted = False
    while not posted:
        posted = True
        for k in range(count):
            word = atomic.load(board, 1 + node * count + k)
            words[k] = cast(word, np.uint32)
            posted &= word >= _POSTED
    return cell[0]


def look_back(board: Any, tile: int, total: Any, combine: Function, like: Any) -> Any:
    """Post a tile's total, and give the total of the tiles before it, if there are any.

    One whole warp calls it. The last tile's total is not used.
    """
    lanes, lane = warp.size(), warp.lane()
    level, nodes, node = 0, group.count(), tile  # where the level begins, its size, and our place
    prefix, found, posts = total, False, tile < nodes - 1
    while node > 0 or posts:
        if posts and lane == 0:
            _post(board, level + node, total, like)
        place = node % lanes
        posts &= place == lanes - 1
        if place > 0:
            x = _wait_for(board, level + node - place + lane, like) if lane < place else total
            x = scan_lanes(x, (lane < place) | posts, combine, lanes)
            earlier, total = warp.shuffle(x, place - 1), warp.shuffle(x, lanes - 1)
            prefix, found = combine(earlier, prefix) if found else earlier, True
        level, nodes, node = level + nodes, nodes // lanes, node // lanes
    return prefix
