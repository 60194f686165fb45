"""Queues one program on one stream, given its packed words."""

import operator
import struct
from collections.abc import Sequence
from typing import Any

from lanewise.abi.launches import Header
from lanewise.devices import timing
from lanewise.devices.gpu import grids
from lanewise.devices.gpu.driver import Grid, Image, Triple
from lanewise.devices.gpu.pool import Block
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.reports import Reporter

_SHAPE = slice(8 * Header.SHAPE, 8 * Header.INPUTS)
_FIRST = struct.Struct("3q")
_MAX_GRIDS = 256


class BoundProgram:
    """A program that is loaded for one queue, and stays loaded while this lives."""

    def __init__(
        self,
        queue: WorkQueue,
        image: Image,
        rank: int,
        pointers: Sequence[int],
        group: tuple[int, ...] | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        """Load the image. The caller holds the compiler's lock.

        `pointers` has the word of each array. `group` is only a hint, unless the layout has one.
        """
        queue.resources.check_usable()
        self.queue, self.layout, self.rank, self.group = queue, image.layout, rank, group
        self.program = queue.resources.programs.load(image, self)
        self.ticket, self.reporter = 0, reporter
        if reporter:
            self.ticket, self.reporter = queue.resources.ticket(reporter)
        self.status = queue.status() if reporter or Header.STATUS in self.layout.words else None
        self.has_addresses = queue.driver.target.has_addresses
        # Which array each of the layout's buffers is. The status comes after them all.
        self._buffers = [pointers.index(w) if w in pointers else -1 for w in self.layout.buffers]
        # By packed shape: the grid, and the most groups in a piece if it needs several.
        self._grids: dict[bytes, tuple[Grid, Triple | None]] = {}

    def _lay_out(self, key: bytes) -> tuple[Grid, Triple | None]:
        shape, driver = struct.unpack_from(f"{self.rank}q", key), self.queue.driver
        if self.layout.group and self.group:
            group = self.layout.group
            groups = grids.hardware_axes((*map(operator.floordiv, shape, self.group),))
        else:
            extents = grids.hardware_axes(shape)
            hint = grids.hardware_axes(self.group) if self.group else None
            limit = min(self.program.max_group, driver.target.max_group)
            group = grids.choose_group(extents, hint, limit, driver)
            groups = grids.count_groups(extents, group)
        largest = grids.largest_piece(group, driver)
        if len(self._grids) >= _MAX_GRIDS:
            self._grids.clear()
        fits = all(map(operator.le, groups, largest))
        found = self._grids[key] = Grid(groups, group), None if fits else largest
        return found

    def run(self, shared: int, words: bytes, *blocks: Block) -> None:
        """Queue a launch with this much shared memory. `blocks` has one for each array."""
        queue, key = self.queue, words[_SHAPE]
        grid, largest = self._grids.get(key) or self._lay_out(key)
        buffers: Sequence[Any] = ()
        if not self.has_addresses:
            every: Sequence[Any] = (*blocks, self.status)
            buffers = [every[k].memory for k in self._buffers]
        with queue.lock:
            for block in blocks:
                if block.last is not queue:
                    queue.claim(block)
            if self.reporter:
                queue.reporters[self.ticket] = self.reporter
            queue.launches += 1
            if (spans := timing.spans.get()) is not None:
                start = queue.record(timed=True)
            if largest is None:
                self.program.launch(queue.handle, grid, shared, words, buffers)
            else:
                for first, groups in grids.pieces(grid.groups, largest):
                    piece, placed = Grid(groups, grid.group), self._placed(words, first, grid.group)
                    self.program.launch(queue.handle, piece, shared, placed, buffers)
            if spans is not None:
                spans.append(timing.Span(queue.resources, start, queue.record(timed=True)))
            if queue.borrowed:
                queue.return_borrowed()

    def _placed(self, words: bytes, first: Triple, group: Triple) -> bytes:
        """The words of the piece that begins at the group `first`."""
        scale = (1, 1, 1) if self.layout.group else group
        packed = _FIRST.pack(*map(operator.mul, first, scale))
        return words[: 8 * Header.FIRST] + packed + words[8 * Header.SHAPE :]
