"""`sort`: a radix sort by bytes, between the arrays and one spare copy.

All cores partition a stretch by its leading digit: they count each tile's digits, turn the counts
into the first slot for each digit of each tile, and move every item to its slot. One core then
sorts each part within its cache. Ties keep their order at every step, so the result does
not depend on how the work is shared.

Ctrl-C may end any kernel. So the sort keeps a list of the stretches whose items are whole only in
the spare copy, and brings those home whatever happens.
"""

from typing import Any, NamedTuple

import numpy as np

from lanewise.algorithms import arguments, cleanup, layout, numpy_sort, radix, ranks
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.ranks import DIGIT_BITS, DIGITS, Ranking, digit_of, rank_of
from lanewise.devices import registry
from lanewise.language import atomic, group
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.storage import local
from lanewise.language.threads import index
from lanewise.launch.kernel import kernel
from lanewise.library.primitives import uninterruptible

# A tile is never shorter, so that its counts stay small beside its keys.
MIN_TILE = 1 << 15
# Several tiles for each core even out cores of unequal speed.
TILES_PER_UNIT = 4

Pair = tuple[NDArray, NDArray | None]  # keys and values
# Stretches that are whole in the spare copy: home, that copy, and rows of a start and a stop.
Displaced = list[tuple[Pair, Pair, NDArray]]


@kernel(group=1, checks=False)
def _count(keys: Any, slots: Any, tile: int, shift: int, ranking: Ranking) -> None:
    counts, start = local(DIGITS, int), group.id() * tile
    stop = min(start + tile, len(keys))
    radix.count_digits(keys, start, stop, lambda key: digit_of(key, ranking, shift), counts)
    for digit in range(DIGITS):
        slots[group.id(), digit] = counts[digit]


@kernel(group=1, checks=False)
def _allot(slots: Any, edges: Any) -> None:
    """Replace each count with its first slot, and find where each digit's part begins and ends."""
    total = 0
    for digit in range(DIGITS):
        edges[digit, 0] = total
        for tile in range(len(slots)):
            slots[tile, digit], total = total, total + int(slots[tile, digit])
        edges[digit, 1] = total


@kernel(group=1, checks=False)
def _move(source: Any, target: Any, slots: Any, tile: int, shift: int, ranking: Ranking) -> None:
    free, start = local(DIGITS, int), group.id() * tile
    for digit in range(DIGITS):
        free[digit] = slots[group.id(), digit]
    stop = min(start + tile, len(source[0]))
    radix.scatter(source, target, start, stop, lambda key: digit_of(key, ranking, shift), free)


@kernel(group=1, checks=False)
def _finish(home: Any, spare: Any, at_home: bool, edges: Any, bits: int, ranking: Ranking) -> None:
    """Sort each part at home, and empty its edges, since its spare copy is then spoilt."""
    uninterruptible()
    start, stop = int(edges[group.id(), 0]), int(edges[group.id(), 1])
    edges[group.id(), 1] = start
    if not at_home:  # and both are then in the cache, which halves the cost of a scattered store
        radix.copy(spare, home, start, stop)
    radix.sort_part(home, spare, start, stop, bits, ranking)


@kernel(checks=False)
def _differ(keys: Any, bits: Any, ranking: Ranking) -> None:
    atomic.or_(bits, 0, np.uint64(rank_of(keys[index()], ranking) ^ rank_of(keys[0], ranking)))


@kernel(checks=False)
def _copy(source: Any, target: Any) -> None:
    target[index()] = source[index()]


def _bits(a: Any) -> Any:
    """View numbers as unsigned integers, so that one kernel serves every type of a width."""
    return a.view(f"u{a.itemsize}") if a.dtype.names is None and a.itemsize in (1, 2, 4, 8) else a


def _check_values(keys: Any, values: Any) -> None:
    if len(values) != len(keys):
        raise ValueError(f"sort: there are {len(keys)} keys, but {len(values)} values")
    if layout.overlaps(keys, values):
        raise ValueError("sort: keys and values overlap, and a key is not a field of its value")


def sort(keys: Any, values: Any = None, *, descending: bool = False) -> None:
    """Sort `keys` in place, and move each of `values` with its key. Equal keys keep their order.

    NaN comes last in either direction, and -0.0 equals 0.0. `keys` may be a field of `values`.
    After Ctrl-C or any other exception, every key is still there, with its value.
    """
    keys = arguments.writable_vector("sort: keys", keys)
    if keys.dtype.names is not None or keys.dtype.kind in "cmMS":
        advice = '; sort by a field with sort(a["field"], a)' if keys.dtype.names else ""
        raise TypeError(f"sort: keys must be integers or floats, not {keys.dtype}{advice}")
    if values is not None:
        values = arguments.writable_vector("sort: values", values)
        _check_values(keys, values)
    device = arguments.gpu_for("sort", keys, values)
    if len(keys) <= 1:
        return
    if device is None and values is None and _is_for_numpy(keys):
        if numpy_sort.attempt(keys, bool(descending)):
            return
    ranking = ranks.ranking(keys.dtype, bool(descending))
    keys, values = _bits(keys), None if values is None else _bits(values)
    if device is None:
        _sort(keys, values, ranking)
    else:
        from lanewise.algorithms.gpu import sort as gpu

        gpu.sort(device, keys, values, ranking)


def _is_for_numpy(keys: NDArray) -> bool:
    device = registry.in_use.get() or registry.default_device()
    cores = device.compute_units if len(keys) > 2 * MIN_TILE else 1
    return device.kind == "cpu" and numpy_sort.is_faster(keys, cores)


def _sort(keys: NDArray, values: NDArray | None, ranking: Ranking) -> None:
    device = registry.in_use.get() or registry.default_device()
    tiles = device.compute_units * TILES_PER_UNIT
    if device.kind == "python":  # which can be interrupted anywhere in a kernel
        copies = (keys.copy(), None if values is None else values.copy())
        _sort_in_place(copies, ranking, tiles)
        cleanup.copy_all_or_none(copies, (keys, values))
    else:
        _sort_in_place((keys, values), ranking, tiles)


def _sort_in_place(home: Pair, ranking: Ranking, tiles: int) -> None:
    keys, values = home
    spare = (np.empty_like(keys), None if values is None else np.empty_like(values))
    longest, bits = min(max(len(keys) // tiles, 2 * MIN_TILE), radix.MAX_PART), 8 * keys.itemsize
    if len(keys) <= longest:
        _finish[1](home, spare, True, np.array([[0, len(keys)]]), bits, ranking)
        return
    splitter = _Partitioner(ranking, tiles, longest, [])
    cleanup.run_with_cleanup(lambda: splitter.sort(home, spare, None, bits), splitter.copy_back)


def _stretch(pair: Pair, start: int, stop: int) -> Pair:
    keys, values = pair
    return keys[start:stop], None if values is None else values[start:stop]


class _Partitioner(NamedTuple):
    ranking: Ranking
    tiles: int
    longest: int  # of a part that one core sorts
    displaced: Displaced

    def sort(self, home: Pair, spare: Pair, entry: NDArray | None, bits: int) -> None:
        """Sort by the lowest `bits`. A part that is too long for one core is partitioned again.

        If the items are in the spare copy, `entry` is the row of `displaced` that says so.
        """
        source, target = (home, spare) if entry is None else (spare, home)
        ranking, length = self.ranking, len(home[0])
        if not bits:
            if entry is not None:
                for copy, own in zip(spare, home, strict=True):
                    if own is not None:
                        _copy[length](copy, own)
                entry[1] = entry[0]
            return
        count, shift = min(length // MIN_TILE, self.tiles), max(bits - DIGIT_BITS, 0)
        tile = layout.tile_count(length, count)
        slots, edges = np.empty((count, DIGITS), np.int64), np.empty((DIGITS, 2), np.int64)
        _count[count](source[0], slots, tile, shift, ranking)
        _allot[1](slots, edges)
        sizes = edges[:, 1] - edges[:, 0]
        if sizes.max() == length:  # so go straight to the first bit in which the keys differ
            differing = np.zeros(1, np.uint64)
            _differ[length](source[0], differing, ranking)
            self.sort(home, spare, entry, int(differing[0]).bit_length())
            return
        short, long = edges[(sizes > 0) & (sizes <= self.longest)], edges[sizes > self.longest]
        _move[count](source, target, slots, tile, shift, ranking)
        # Both copies are whole now, and one step changes which of them counts.
        at_home = entry is not None
        if entry is not None:
            entry[1] = entry[0]
        else:
            self.displaced.extend([(home, spare, short), (home, spare, long)])
        _finish[len(short)](home, spare, at_home, short, shift, ranking)
        for row in long:
            self.sort(_stretch(home, *row), _stretch(spare, *row), None if at_home else row, shift)

    def copy_back(self) -> None:
        for home, spare, edges in self.displaced:
            for row in edges[edges[:, 0] < edges[:, 1]]:
                cleanup.copy_all_or_none(_stretch(spare, *row), _stretch(home, *row))
