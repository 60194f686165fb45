"""A radix sort in which a pass reads and writes each key once, if there is forward progress.

A group sorts its tile by one digit in shared memory, then writes each digit's keys as a stretch.
One thread for each digit finds where that stretch goes: by adding up the counts that earlier tiles
post, or without forward progress, in a table that was counted and scanned beforehand.
"""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms import cleanup
from lanewise.algorithms.gpu import tiling, transfers
from lanewise.algorithms.gpu.lookback import claim_tile
from lanewise.algorithms.gpu.scan import prefix_sums
from lanewise.algorithms.gpu.steps import add_wide, for_each_item, load_run, tile_bounds
from lanewise.algorithms.layout import tile_count
from lanewise.algorithms.ranks import DIGIT_BITS, DIGITS, Ranking, digit_of
from lanewise.devices.base import Device
from lanewise.language import atomic, group, warp
from lanewise.language.annotations import Const
from lanewise.language.bits import cast, popcount
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.language.storage import local, sizeof
from lanewise.launch.kernel import kernel

# So many lanes rank their keys together: a bit for each, and a slot of the tile, fill one u32.
TEAM = 16
TEAMS = DIGITS // TEAM
_MEMBERS = (1 << TEAM) - 1
# Values up to this size pass through shared memory. Of larger ones, only the places do.
MAX_PACKED = 8
# The low bits of a posted count: it is the tile's own, or the slot after the tile's last key.
_OWN, _FINAL, _FLAG_BITS = 1, 2, 2
# How many earlier tiles' counts are asked for at once.
WINDOW = 4


@kernel
def _count_digits(keys: Any, totals: Any, ranking: Ranking, run: Const[int]) -> None:
    """Count the keys that have each digit in each place, as the halves of 64-bit counts."""
    places = sizeof(keys.dtype)
    counts = group.shared(places * DIGITS, np.uint32)
    for slot in range(group.thread(), len(counts), group.size()):
        counts[slot] = 0
    group.barrier()

    def count(key: Any) -> None:
        for place in range(places):
            atomic.add(counts, place * DIGITS + digit_of(key, ranking, place * DIGIT_BITS), 1)

    for_each_item(keys, run, count)
    group.barrier()
    for slot in range(group.thread(), len(counts), group.size()):
        add_wide(totals, slot, counts[slot])


@kernel(group=DIGITS)
def _count_tiles(keys: Any, table: Any, ranking: Ranking, shift: int, size: int) -> None:
    counts, start = group.shared(DIGITS, np.uint32), group.id() * size
    counts[group.thread()] = 0
    group.barrier()
    for i in range(start + group.thread(), min(start + size, len(keys)), DIGITS):
        atomic.add(counts, digit_of(keys[i], ranking, shift), 1)
    group.barrier()
    table[group.thread() * group.count() + group.id()] = counts[group.thread()]


def _post(board: Any, tile: int, count: Any, flag: int) -> None:
    """Post a count in the tile's row. The board's first row only hands out the tiles."""
    word = cast(count, board.dtype) << _FLAG_BITS | flag
    atomic.store(board, (tile + 1) * DIGITS + group.thread(), word)


def _look_back(board: Any, tile: int) -> Any:
    """Find the slot after the last key, in earlier tiles, that has this thread's digit."""
    words, total, done = local(WINDOW, board.dtype), cast(0, board.dtype), False
    while not done:
        for k in range(WINDOW):
            words[k] = atomic.load(board, max(tile - k, 1) * DIGITS + group.thread())
        unbroken = True
        for k in range(WINDOW):
            unbroken &= (words[k] != 0) & (not done)
            if unbroken:
                total += words[k] >> _FLAG_BITS
                tile -= 1
                done = words[k] & _FINAL != 0
    return total


def _take_slot(free: Any, digit: int) -> Any:
    """Give consecutive slots, in order, to the members of a team that have one digit.

    Each adds one to the slot in the upper half of the digit's word, and its own bit to the lower.
    """
    member = np.uint32(group.thread() % TEAM)
    atomic.add(free, digit, np.uint32(1 << TEAM) | np.uint32(1) << member)
    warp.barrier()
    word = free[digit]
    warp.barrier()
    onward = (word & _MEMBERS) >> member
    if onward == 1:
        free[digit] = word >> TEAM << TEAM
    warp.barrier()
    return (word >> TEAM) - np.uint32(popcount(onward))


@kernel(group=DIGITS)
def _move(
    source: Any, target: Any, starts: Any, board: Any, ranking: Ranking, shift: int, run: Const[int]
) -> None:
    """Scatter a tile. `starts` has each digit's first slot, without a board for each tile."""
    (keys, values), (sorted_keys, sorted_values) = source, target
    thread, size = group.thread(), DIGITS * run
    free = group.shared((TEAMS, DIGITS), np.uint32)
    for team in range(TEAMS):
        free[team, thread] = 0
    tile = claim_tile(board)
    if board is None:
        group.barrier()
    start, left = tile_bounds(tile, size, len(keys))
    offset = thread // TEAM * TEAM * run + thread % TEAM

    held, ours = local(run, keys.dtype), free[thread // TEAM]
    for k in range(run):
        held[k] = ranking.last  # so the gaps in the last tile stay at its end
    load_run(held, keys, start + offset, left >= size, TEAM)
    for k in range(run):
        atomic.add(ours, digit_of(held[k], ranking, shift), 1)
    group.barrier()

    count = np.uint32(0)
    for team in range(TEAMS):
        count += free[team, thread]
    if board is not None:
        _post(board, tile, count if tile else starts[thread] + count, _OWN if tile else _FINAL)
    slot = first = group.scan(count, operator.add) - count
    for team in range(TEAMS):
        free[team, thread], slot = slot << TEAM, slot + free[team, thread]
    group.barrier()

    packed_keys = group.shared(size, keys.dtype)
    if values is not None:
        small = sizeof(values.dtype) <= MAX_PACKED
        packed_values = group.shared(size, values.dtype if small else np.uint16)
        if small:
            carried = local(run, values.dtype)
            load_run(carried, values, start + offset, left >= size, TEAM)
    for k in range(run):
        slot = _take_slot(ours, digit_of(held[k], ranking, shift))
        packed_keys[slot] = held[k]
        if values is not None:
            packed_values[slot] = carried[k] if small else offset + k * TEAM

    if board is None:
        goal = starts[thread * group.count() + tile]
    elif tile == 0:
        goal = starts[thread]
    else:
        goal = _look_back(board, tile)
        _post(board, tile, goal + count, _FINAL)
    shifts = group.shared(DIGITS, starts.dtype)
    shifts[thread] = goal - first  # it may wrap, and then it wraps back
    group.barrier()

    for at in range(thread, min(left, size), DIGITS):
        key = packed_keys[at]
        i = shifts[digit_of(key, ranking, shift)] + cast(at, starts.dtype)
        sorted_keys[i] = key
        if values is not None:
            value = packed_values[at]
            sorted_values[i] = value if small else values[start + int(value)]


def _digit_counts(device: Device, keys: Any, ranking: Ranking) -> Any:
    totals: Any = device.zeros(keys.itemsize * DIGITS, np.uint64)
    tile, groups = tiling.for_grid_stride(device, len(keys), keys.itemsize)
    tile.launch(_count_digits, groups)(keys, totals.view(np.uint32), ranking, tile.run)
    return totals.numpy().reshape(-1, DIGITS)


def _keys_per_thread(device: Device, keys: Any, values: Any) -> int:
    size = keys.itemsize
    if values is not None:
        size += values.itemsize if values.itemsize <= MAX_PACKED else 2
    room = device.max_shared - tiling.RESERVED_SHARED - DIGITS * (4 * TEAMS + 8)
    return tiling.items(device, min(tiling.SORT_BYTES, room // DIGITS), size)


def _pass(
    device: Device, source: Any, target: Any, firsts: Any, ranking: Ranking, place: int
) -> None:
    """Move every item, by one digit of its key. `firsts` is None without forward progress."""
    length, run, shift = len(source[0]), _keys_per_thread(device, *source), place * DIGIT_BITS
    count, counter = tile_count(length, DIGITS * run), _counter(length)
    if firsts is not None:
        starts, board = firsts[place], device.zeros((count + 1) * DIGITS, counter)
    else:
        starts, board = device.empty(count * DIGITS, counter), None
        _count_tiles[count * DIGITS](source[0], starts, ranking, shift, DIGITS * run)
        prefix_sums(device, starts, exclusive=True)
    _move[count * DIGITS](source, target, starts, board, ranking, shift, run)


def _sort(device: Device, home: tuple[Any, ...], ranking: Ranking) -> None:
    """Sort in place. A pass leaves its source whole, so that is copied back after an interrupt."""
    length, source = len(home[0]), home
    spare = tuple(None if a is None else device.empty(length, a.dtype) for a in home)
    totals, firsts = _digit_counts(device, home[0], ranking), None
    if device.forward_progress:
        firsts = device.array((totals.cumsum(axis=1) - totals).astype(_counter(length)))

    def passes() -> None:
        nonlocal source
        for place in np.flatnonzero(totals.max(axis=1) < length).tolist():  # others move nothing
            target = spare if source is home else home
            _pass(device, source, target, firsts, ranking, place)
            source = target

    def copy_back() -> None:
        if source is not home:
            cleanup.copy_all_or_none(source, home)

    cleanup.run_with_cleanup(passes, copy_back)


def _counter(length: int) -> np.dtype[Any]:
    return np.dtype(np.uint32 if length < 1 << 32 - _FLAG_BITS else np.uint64)


def sort(device: Device, keys: Any, values: Any, ranking: Ranking) -> None:
    given = (keys, values)
    if not any(isinstance(a, np.ndarray) for a in given):
        _sort(device, given, ranking)
        return
    # A buffer beside a host array is copied too, so that neither changes before the other.
    copies = tuple(None if a is None else device.array(a) for a in given)
    _sort(device, copies, ranking)
    results = [*map(transfers.bring_back, given, copies)]
    cleanup.copy_all_or_none(results, given)
