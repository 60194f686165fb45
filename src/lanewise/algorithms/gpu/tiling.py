"""How each algorithm divides its items among groups and threads.

The sizes suit the registers and shared memory of an H100. None has been timed.
"""

from typing import Any, NamedTuple

from lanewise.algorithms.layout import tile_count
from lanewise.devices.base import Device

THREADS = 256
# The widest access of one thread.
VECTOR_BYTES = 16
# How much a thread holds at once. More keeps more loads in flight, until registers run out.
FOLD_BYTES, SCAN_BYTES, SELECT_BYTES, STRIDE_BYTES, SORT_BYTES = 64, 128, 64, 32, 96
# And as a number of items, which bounds the unrolled code.
MAX_ITEMS = 32
# The same, where a processor runs the threads in turn, or shuffles cost barriers.
FEW_ITEMS = 8
# Above this size, a group has one warp, so that its shared memory holds few items.
LARGE_ITEM = 256
# Enough groups for each compute unit to fill it, in a kernel that loops over the array.
GROUPS_PER_UNIT = 8
# Shared memory that is left for the compiler's own exchanges between threads.
RESERVED_SHARED = 3 * 1024


class Tile(NamedTuple):
    """A group's items. Each warp has `rows` consecutive rows, and each lane a `run` of each row."""

    threads: int
    run: int
    rows: int = 1

    @property
    def size(self) -> int:
        return self.threads * self.rows * self.run

    def count(self, length: int) -> int:
        return tile_count(length, self.size)

    def launch(self, kernel: Any, groups: int) -> Any:
        return kernel.options(group=self.threads)[groups * self.threads]


def _is_wide(device: Any) -> bool:
    return device._target is not None and device._target.shuffles and not device._driver.is_cpu


def items(device: Device, budget: int, itemsize: int) -> int:
    """How many items of a thread fit in so many bytes."""
    return max(min(budget // max(itemsize, 1), MAX_ITEMS if _is_wide(device) else FEW_ITEMS), 1)


def _threads(device: Device, itemsize: int) -> int:
    return device.warp_size if itemsize > LARGE_ITEM else min(THREADS, device.max_group)


def for_fold(device: Device, itemsize: int, total_size: int) -> Tile:
    return Tile(_threads(device, total_size), items(device, FOLD_BYTES, itemsize))


def for_scan(device: Device, itemsize: int) -> Tile:
    """Tile a scan with a vector in each run, so that a warp's row is one stretch of memory."""
    count = items(device, SCAN_BYTES, itemsize)
    run = min(items(device, VECTOR_BYTES, itemsize), count) if _is_wide(device) else count
    return Tile(_threads(device, itemsize), run, count // run)


def for_select(device: Device, itemsize: int) -> Tile:
    return Tile(_threads(device, 0), items(device, SELECT_BYTES, itemsize))


def for_grid_stride(device: Device, length: int, itemsize: int) -> tuple[Tile, int]:
    """Tile a grid-stride loop, and count groups enough that each meets under 2**32 items."""
    tile = Tile(_threads(device, 0), items(device, STRIDE_BYTES, itemsize))
    groups = min(tile.count(length), device.compute_units * GROUPS_PER_UNIT)
    return tile, max(groups, tile_count(length, 2**31))
