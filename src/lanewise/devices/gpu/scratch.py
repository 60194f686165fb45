"""Gives a stream's launches their scratch memory, and cuts each into pieces that fit in it."""

import math
import struct
from collections.abc import Callable
from typing import NamedTuple

from lanewise.abi import scratch
from lanewise.devices.gpu.driver import Driver, Grid, OutOfMemoryError, Triple
from lanewise.devices.gpu.grids import largest_piece
from lanewise.devices.gpu.pool import Block

_WORDS = struct.Struct(f"{scratch.Scratch.SIZE}q")


class ScratchPlan(NamedTuple):
    """How one launch uses the memory."""

    grid: Grid
    piece: Triple  # the most groups in one
    heap: int
    threads: Triple  # the most in a piece, without the surplus ones
    width: int
    size: int

    def words(self, address: int) -> bytes:
        x, y, _ = self.threads
        return _WORDS.pack(address, self.heap, x, x * y, self.width)


def most_threads(share: int, heap: int, budget: int, driver: Driver) -> int:
    """How many threads may be in flight together."""
    most = min(driver.compute_units * scratch.THREADS_A_UNIT, budget // max(share, 1))
    return max(min(most, heap // scratch.HEAP_SHARE) if heap else most, 1)


def plan(
    grid: Grid, extents: Triple, most: int, share: int, heap: int, driver: Driver
) -> ScratchPlan:
    """Choose pieces of at most `most` threads, or of one group. `extents` are in threads."""
    room, sides = max(most // math.prod(grid.group), 1), []
    for groups, limit in zip(grid.groups, largest_piece(grid.group, driver), strict=True):
        sides.append(min(groups, limit, room))
        room //= sides[-1]
    x, y, z = (min(a * b, n) for a, b, n in zip(sides, grid.group, extents, strict=True))
    # On the host's processor, a thread's elements are better kept in few cache lines.
    width = min(1 if driver.is_cpu else driver.target.warp_size, 1 << (x * y * z).bit_length() - 1)
    size = scratch.GRAIN + heap + -(-x * y * z // width) * width * share
    return ScratchPlan(grid, (sides[0], sides[1], sides[2]), heap, (x, y, z), width, size)


class ScratchMemory:
    """A stream's block. Its launches run in order, so all can use it. Hold the stream's lock."""

    def __init__(self, allocate: Callable[[int], Block]) -> None:
        self._allocate, self._budget = allocate, scratch.BUDGET
        self._block: Block | None = None

    def take(self, plan_for: Callable[[int], ScratchPlan]) -> tuple[ScratchPlan, Block]:
        """Find a block for the plan of the largest budget that the device has room for."""
        while True:
            chosen, block = plan_for(self._budget), self._block
            if block is not None and block.size >= chosen.size:
                return chosen, block
            self._block = block = None  # first, so that the pool can give its memory back
            try:
                self._block = block = self._allocate(chosen.size)
                return chosen, block
            except OutOfMemoryError as error:
                if self._budget <= scratch.LEAST_BUDGET:
                    self.release()
                    error.add_note("It is for the arrays that the threads of one group make.")
                    raise
                self._budget //= scratch.BUDGET_STEP

    def drop(self) -> None:
        """Leave the block to the pool, which keeps others from it until the stream is done.

        This needs no lock, since a launch that is being queued holds the block too.
        """
        self._block = None

    def release(self) -> None:
        """Drop the block, and try the whole budget again at the next launch."""
        self._block, self._budget = None, scratch.BUDGET
