"""Lays a launch's shape over the hardware's grid."""

import itertools
import math
from collections.abc import Iterator

from lanewise.abi.facts import SMALL_LIMIT
from lanewise.devices.gpu.driver import Driver, Triple

# Kernels count the threads of a piece, along each axis, in 32 bits.
MAX_PIECE = 2**31
# Threads in a group, for a kernel that does not care.
GPU_GROUP = 256
# A group that spans rows is at most this wide, so that neighbouring rows share its cache.
GPU_ROW = 64
# On the host's processor a group is a loop, which pays for itself only if it is long.
CPU_GROUP, CPU_SHORTEST = 1024, 128


def hardware_axes(extents: tuple[int, ...]) -> Triple:
    *rest, y, x = (1, *extents)
    return x, y, math.prod(rest)


def takes_small_grids(driver: Driver) -> bool:
    """Whether the device can run code for small grids, which needs all of x in one piece."""
    return driver.max_groups[0] >= SMALL_LIMIT and driver.max_threads[0] >= SMALL_LIMIT + 1024


def choose_group(extents: Triple, hint: Triple | None, limit: int, driver: Driver) -> Triple:
    """A group of at most `limit` threads, for a program that is right with any size."""
    if hint is None:
        hint = _for_cpu(extents, min(limit, CPU_GROUP)) if driver.is_cpu else _for_gpu(extents)
    widest = driver.max_group_shape
    x = min(hint[0], widest[0], limit)
    y = min(hint[1], widest[1], limit // x)
    return x, y, min(hint[2], widest[2], limit // (x * y))


def _for_gpu(extents: Triple) -> Triple:
    x = min(extents[0], GPU_ROW)
    y = min(extents[1], GPU_GROUP // x)
    z = min(extents[2], GPU_GROUP // (x * y))
    return min(extents[0], GPU_GROUP // (x * y * z) * x), y, z


def _for_cpu(extents: Triple, limit: int) -> Triple:
    """A group of powers of two, since some drivers compile a program again for each size."""
    room = 1 << (limit.bit_length() - 1)
    x, y, z = (1 << (extent - 1).bit_length() for extent in extents)
    exact = extents[0] & -extents[0]
    x = min(x, room, exact if exact >= CPU_SHORTEST else max(CPU_SHORTEST, x // 16))
    y = min(y, max(min(room, CPU_SHORTEST) // x, 1))
    return x, y, min(z, max(min(room, CPU_SHORTEST) // (x * y), 1))


def count_groups(extents: Triple, group: Triple) -> Triple:
    x, y, z = (-(-extent // size) for extent, size in zip(extents, group, strict=True))
    return x, y, z


def largest_piece(group: Triple, driver: Driver) -> Triple:
    limits = zip(driver.max_groups, driver.max_threads, group, strict=True)
    x, y, z = (
        max(min(groups, min(threads, MAX_PIECE) // size), 1) for groups, threads, size in limits
    )
    return x, y, z


def pieces(groups: Triple, largest: Triple) -> Iterator[tuple[Triple, Triple]]:
    """The first group of each piece, and how many it has."""
    for z in range(0, groups[2], largest[2]):
        for y, x in itertools.product(*(range(0, groups[k], largest[k]) for k in (1, 0))):
            a, b, c = (min(largest[k], groups[k] - first) for k, first in enumerate((x, y, z)))
            yield (x, y, z), (a, b, c)
