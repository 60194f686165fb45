"""Queues one program on one stream, given its packed words."""

import operator
import struct
from collections.abc import Sequence
from typing import Any

from lanewise.abi.launches import Header
from lanewise.devices import timing
from lanewise.devices.gpu import grids, scratch
from lanewise.devices.gpu.driver import Grid, Image, Triple
from lanewise.devices.gpu.pool import Block
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.reports import Reporter

_SHAPE = slice(8 * Header.SHAPE, 8 * Header.INPUTS)
_FIRST = struct.Struct("3q")
_MAX_GRIDS = 256
_COUNTER_BYTES = 4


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
        # Which array each of the layout's buffers is. Scratch memory, then the status, come last.
        self._buffers = [
            pointers.index(word) if word in pointers else -1 if word == Header.STATUS else -2
            for word in self.layout.buffers
        ]
        # By packed shape: the grid, and the most groups in a piece if it needs several.
        self._grids: dict[bytes, tuple[Grid, Triple | None]] = {}

    def _grid(self, key: bytes, most: int) -> tuple[Grid, Triple]:
        """Lay out a packed shape, and give its extents too. A free group has `most` threads."""
        shape, driver = struct.unpack_from(f"{self.rank}q", key), self.queue.driver
        if (group := self.layout.group) and self.group:
            x, y, z = grids.hardware_axes((*map(operator.floordiv, shape, self.group),))
            return Grid((x, y, z), group), (x * group[0], y * group[1], z * group[2])
        extents = grids.hardware_axes(shape)
        hint = grids.hardware_axes(self.group) if self.group else None
        limit = min(self.program.max_group, driver.target.max_group, most)
        group = grids.choose_group(extents, hint, limit, driver)
        return Grid(grids.count_groups(extents, group), group), extents

    def _lay_out(self, key: bytes) -> tuple[Grid, Triple | None]:
        (groups, group), _ = self._grid(key, self.program.max_group)
        largest = grids.largest_piece(group, self.queue.driver)
        if len(self._grids) >= _MAX_GRIDS:
            self._grids.clear()
        fits = all(map(operator.le, groups, largest))
        found = self._grids[key] = Grid(groups, group), None if fits else largest
        return found

    def run(self, shared: int, words: bytes, *blocks: Block) -> None:
        """Queue a launch with this much shared memory. `blocks` has one for each array."""
        queue, key, heap = self.queue, words[_SHAPE], None
        largest: Triple | None
        with queue.lock:
            if self.layout.scratch:
                plan, block = self._take_scratch(words)
                grid, largest, blocks = plan.grid, plan.piece, (*blocks, block)
                words += plan.words(block.address if self.has_addresses else 0)
                heap = block if plan.heap else None
            else:
                grid, largest = self._grids.get(key) or self._lay_out(key)
            buffers: Sequence[Any] = ()
            if not self.has_addresses:
                every: Sequence[Any] = (*blocks, self.status)
                buffers = [every[k].memory for k in self._buffers]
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
                    if heap:
                        queue.driver.clear(queue.handle, heap.memory, 0, _COUNTER_BYTES)
                    piece, placed = Grid(groups, grid.group), self._placed(words, first, grid.group)
                    self.program.launch(queue.handle, piece, shared, placed, buffers)
            if spans is not None:
                spans.append(timing.Span(queue.resources, start, queue.record(timed=True)))
            if queue.borrowed:
                queue.return_borrowed()

    def _take_scratch(self, words: bytes) -> tuple[scratch.ScratchPlan, Block]:
        from lanewise.ir.formulas import evaluate

        share, needs_heap = (evaluate(formula, words) for formula in self.layout.scratch)
        driver = self.queue.driver

        def plan_for(budget: int) -> scratch.ScratchPlan:
            heap = budget if needs_heap else 0
            most = scratch.most_threads(share, heap, budget, driver)
            return scratch.plan(*self._grid(words[_SHAPE], most), most, share, heap, driver)

        return self.queue.scratch.take(plan_for)

    def _placed(self, words: bytes, first: Triple, group: Triple) -> bytes:
        """The words of the piece that begins at the group `first`."""
        scale = (1, 1, 1) if self.layout.group else group
        packed = _FIRST.pack(*map(operator.mul, first, scale))
        return words[: 8 * Header.FIRST] + packed + words[8 * Header.SHAPE :]
