"""Each group counts in shared memory, and adds its counts to the result at the end.

The host turns NumPy's edges into the first item of each bin, so no device needs their precision.
An estimate places nearly every item; only one that may be within its error of an edge is looked up.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import DType
from lanewise.algorithms.gpu import tiling, transfers
from lanewise.algorithms.gpu.steps import add_wide, for_each_item
from lanewise.devices.base import Device
from lanewise.language import atomic, group
from lanewise.language.annotations import Const
from lanewise.language.bits import cast
from lanewise.language.semantics import GPU_ALGORITHM as __lw_semantics__
from lanewise.language.storage import sizeof
from lanewise.launch.kernel import kernel

# With more, too few groups would fit in a compute unit to keep its memory busy.
MAX_SHARED_BYTES = 64 * 1024
MAX_KEPT_EDGES = 1 << 17
_BYTE_VALUES = 256
_EXACT = 2**53  # doubles hold every integer up to this


class Estimate(NamedTuple):
    """A linear estimate of an item's bin.

    An item is counted if `x = item - origin` is from `low` to `high`. Integers wrap. Its bin is the
    whole part of `(x - low) * scale + offset`, unless that is within `margin` of a whole number.
    """

    origin: Any
    low: Any
    high: Any
    scale: Any
    offset: Any
    margin: Any


def _search_bins(x: Any, firsts: Any, guess: Any) -> Any:
    """Search for the last bin whose first item is not above `x`."""
    low, high = np.int32(0), np.int32(len(firsts) - 1)
    while low < high:
        if firsts[guess] > x:
            high = guess - 1
        elif guess < high and firsts[guess + 1] <= x:
            low = guess + 1
        else:
            return guess
        guess = low + (high - low) // 2
    return low


def _visit_bin(item: Any, firsts: Any, estimate: Estimate, count: Any) -> None:
    """Call `count` with the item's bin, if it has one."""
    origin, low, high, scale, offset, margin = estimate
    x, real = cast(item, firsts.dtype) - origin, type(scale)
    if (low <= x) & (x <= high):
        place = real(x - low) * scale + offset
        slot = min(max(cast(place, np.int32), np.int32(0)), np.int32(len(firsts) - 1))
        if not abs(place - real(slot) - 0.5) < 0.5 - margin:
            slot = _search_bins(x, firsts, slot)
        count(int(slot))


@kernel
def _count(a: Any, firsts: Any, estimate: Estimate, totals: Any, run: Const[int]) -> None:
    """Count in shared memory. Bytes are counted by value, and only those counts are binned."""
    by_value = sizeof(a.dtype) == 1
    counts = group.shared(_BYTE_VALUES if by_value else len(firsts), np.uint32)
    for slot in range(group.thread(), len(counts), group.size()):
        counts[slot] = 0
    group.barrier()

    def visit(item: Any) -> None:
        if by_value:
            atomic.add(counts, cast(item, np.uint8), 1)
        else:
            _visit_bin(item, firsts, estimate, lambda slot: atomic.add(counts, slot, 1))

    def flush(slot: int, count: Any) -> None:
        if by_value:
            _visit_bin(cast(slot, a.dtype), firsts, estimate, lambda k: add_wide(totals, k, count))
        else:
            add_wide(totals, slot, count)

    for_each_item(a, run, visit)
    group.barrier()
    for slot in range(group.thread(), len(counts), group.size()):
        flush(slot, counts[slot])


@kernel
def _count_globally(a: Any, firsts: Any, estimate: Estimate, totals: Any, run: Const[int]) -> None:
    def count(slot: int) -> None:
        add_wide(totals, slot, np.uint32(1))

    for_each_item(a, run, lambda item: _visit_bin(item, firsts, estimate, count))


def _least_integer(bound: Any) -> int:
    """Find the least integer that is not below the bound, once converted to its type by NumPy."""
    if isinstance(bound, np.integer):
        return int(bound)
    edge = min(max(float(bound), -(2.0**65)), 2.0**65)
    if abs(edge) < _EXACT:
        return math.ceil(edge)
    middle = (int(edge) + int(math.nextafter(edge, -math.inf))) // 2
    return middle if float(middle) >= edge else middle + 1


def _integer_firsts(items: DType, edges: NDArray, limits: Any) -> tuple[NDArray, Any, Any] | None:
    """Return each bin's distance from the least item that counts, that item, and the widest."""
    unsigned, kind = np.uint64 if items.itemsize == 8 else np.uint32, np.iinfo(items)
    low = max(_least_integer(limits[0]), kind.min)
    whole = isinstance(limits[1], np.integer)
    high = min(int(limits[1]) if whole else -_least_integer(-limits[1]), kind.max)
    if low > high:
        return None
    if max(abs(float(edges[0])), abs(float(edges[-1]))) < _EXACT:
        firsts = np.ceil(edges[:-1]).astype(np.int64)
    else:
        firsts = np.array([*map(_least_integer, edges[:-1])], object)
    firsts[0] = low
    distances = np.maximum(firsts[firsts <= high] - low, 0).astype(unsigned)
    return distances, np.array(low % 2 ** (8 * distances.itemsize), unsigned)[()], high - low


def _rounded_up(edges: NDArray, real: Any) -> NDArray:
    near = edges.astype(real)
    return np.where(near < edges, np.nextafter(near, real(np.inf)), near)


def _plan(items: DType, edges: NDArray, limits: Any) -> tuple[NDArray, Estimate] | None:
    """Find the first item of each bin that can be reached. None if no item can be counted."""
    real = np.float64 if items == np.float64 else np.float32
    if items.kind in "iu":
        if (found := _integer_firsts(items, edges, limits)) is None:
            return None
        firsts, origin, high = found
        start = float(np.array(origin).astype(items))
        previous = firsts - 1.0
    else:
        firsts, origin, high = _rounded_up(edges[:-1], real), 0, -_rounded_up(-edges[-1:], real)[0]
        if not len(firsts := firsts[firsts <= high]):
            return None
        start, previous = float(firsts[0]), firsts.astype(float)
    low, scale = firsts[0], (len(edges) - 1) / (float(edges[-1]) - float(edges[0]))

    # How far the estimate can fall short at the start of a bin, and overshoot just before it.
    offset, slots = (start - float(edges[0])) * scale, np.arange(len(firsts))
    short = (slots - (firsts.astype(float) - low) * scale - offset)[1:].max(initial=-1)
    over = ((previous - low) * scale + offset - slots)[firsts > low].max(initial=-1)
    limit = np.finfo(real)
    rounding = 8 * float(limit.eps) * len(edges) + 4 * float(limit.tiny) * scale
    margin = (short + over) / 2 + rounding if scale >= limit.tiny else math.inf
    held = firsts.dtype.type
    numbers = map(real, (scale, offset + (short - over) / 2, margin))
    return firsts, Estimate(held(origin), low, held(high), *numbers)


@functools.lru_cache(maxsize=8, typed=True)
def _prepare(
    device: Device, items: DType, edges: bytes, precision: DType, low: Any, high: Any
) -> tuple[Any, Estimate] | None:
    """Plan and upload the bins. Cached, since it takes as long as counting millions of items."""
    with np.errstate(all="ignore"):  # an estimate that overflows is never trusted
        plan = _plan(items, np.frombuffer(edges, precision), (low, high))
    return plan and (device.array(plan[0]), plan[1])


def histogram(device: Device, a: Any, edges: NDArray, limits: Any) -> Any:
    totals: Any = device.zeros(len(edges) - 1, np.int64)
    prepare = _prepare if len(edges) <= MAX_KEPT_EDGES else _prepare.__wrapped__
    if a.size and (plan := prepare(device, a.dtype, edges.tobytes(), edges.dtype, *limits)):
        firsts, estimate = plan
        tile, groups = tiling.for_grid_stride(device, a.size, a.itemsize)
        room = min(device.max_shared - tiling.RESERVED_SHARED, MAX_SHARED_BYTES)
        count = _count if a.itemsize == 1 or 4 * len(firsts) <= room else _count_globally
        items = transfers.flat(device, a)
        tile.launch(count, groups)(items, firsts, estimate, totals.view(np.uint32), tile.run)
    return transfers.bring_back(a, totals)
