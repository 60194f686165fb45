"""Queues one compiled kernel on one stream, given its packed words."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lanewise.abi.buffers import ORIGIN
from lanewise.abi.launches import Header
from lanewise.devices.gpu import grids
from lanewise.devices.gpu.driver import Triple
from lanewise.devices.gpu.host_staging import Habits, Visit
from lanewise.devices.gpu.pool import Block
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.errors import DeviceError
from lanewise.launch.plans import Call

_SHAPE = slice(8 * Header.SHAPE, 8 * Header.INPUTS)
_FIRST, _WORD = struct.Struct("3q"), struct.Struct("q")
_MAX_GRIDS = 256


class ArrayInput(NamedTuple):
    name: str
    word: int  # of its pointer
    on_host: bool
    written: bool


class Grid(NamedTuple):
    groups: Triple
    group: Triple
    largest: Triple | None  # piece, if there must be several


class Launch:
    def __init__(self, call: Call, queue: WorkQueue, arrays: list[ArrayInput]) -> None:
        artefact, layout = call.artefact, call.artefact.layout
        assert layout is not None
        self.queue, self.arrays, self.layout, self.rank = queue, arrays, layout, len(call.shape)
        self.program = queue.device._load(artefact, self)
        self.group = artefact.group
        self.hint = grids.hardware_axes(call.options.group) if call.options.group else None
        self.grids: dict[bytes, Grid] = {}
        if layout.group:
            self._check_group(call.parameters.name, layout.group)
        self.ticket, self.reporter = 0, None
        if artefact.sites:
            self.ticket, self.reporter = queue.device._ticket(call.reporter())
        self.status = queue.status() if artefact.sites or Header.STATUS in layout.words else None
        self.has_addresses = queue.driver.target.has_addresses
        self.status_word = self.status.address if self.status and self.has_addresses else 0
        positions = {item.word: k for k, item in enumerate(arrays)}
        # Which array each of the layout's buffers is. The status comes after them all.
        self.buffers = [positions.get(word, -1) for word in layout.buffers]
        self.habits = Habits(call.parameters.function)

    def _check_group(self, name: str, group: Triple) -> None:
        device, widest = self.queue.device, self.queue.driver.max_group_shape
        if math.prod(group) > self.program.max_group:
            raise DeviceError(
                f"{name} has a group of {math.prod(group)} threads, but needs so many registers "
                f"that {device.name} can run only {self.program.max_group}. Use a smaller group"
            )
        if any(map(operator.gt, group, widest)):
            raise DeviceError(
                f"{name} needs a group of {group} threads in the hardware's x, y and z, where "
                f"{device.name} allows {widest}. Use a smaller group"
            )

    def handler(self) -> Callable[..., None]:
        """A kernel without arrays can only print or fail, so there is no reason to put that off."""
        waits = any(item.on_host for item in self.arrays) or (self.reporter and not self.arrays)
        return self.run_and_wait if waits else self.run

    def _grid(self, key: bytes) -> Grid:
        shape, driver = struct.unpack_from(f"{self.rank}q", key), self.queue.driver
        if self.layout.group and self.group:
            group = self.layout.group
            groups = grids.hardware_axes((*map(operator.floordiv, shape, self.group),))
        else:
            extents = grids.hardware_axes(shape)
            limit = min(self.program.max_group, driver.target.max_group)
            group = grids.choose_group(extents, self.hint, limit, driver)
            groups = grids.count_groups(extents, group)
        largest = grids.largest_piece(group, driver)
        if len(self.grids) >= _MAX_GRIDS:
            self.grids.clear()
        fits = all(count <= most for count, most in zip(groups, largest, strict=True))
        grid = self.grids[key] = Grid(groups, group, None if fits else largest)
        return grid

    def run(self, shared: int, words: bytes, *blocks: Block) -> None:
        queue, key = self.queue, words[_SHAPE]
        groups, group, largest = self.grids.get(key) or self._grid(key)
        buffers: Sequence[Any] = ()
        if not self.has_addresses:
            every: Sequence[Any] = (*blocks, self.status)
            buffers = [every[k].memory for k in self.buffers]
        with queue.lock:
            for block in blocks:
                if block.last is not queue:
                    queue.claim(block)
            if self.reporter:
                queue.reporters[self.ticket] = self.reporter
            queue.launches += 1
            if largest is None:
                self.program.launch(queue.handle, groups, group, shared, words, buffers)
            else:
                for first, piece in grids.pieces(groups, largest):
                    placed = self._placed(words, first, group)
                    self.program.launch(queue.handle, piece, group, shared, placed, buffers)
            if queue.borrowed:
                queue.queued()

    def _placed(self, words: bytes, first: Triple, group: Triple) -> bytes:
        scale = (1, 1, 1) if self.layout.group else group
        packed = _FIRST.pack(*(a * b for a, b in zip(first, scale, strict=True)))
        return words[: 8 * Header.FIRST] + packed + words[8 * Header.SHAPE :]

    def run_and_wait(self, shared: int, words: bytes, *given: Any) -> None:
        """Copy the host arrays in, run, wait, and copy the written ones back."""
        queue, blocks, edited = self.queue, [*given], bytearray(words)
        visitors = [k for k, item in enumerate(self.arrays) if item.on_host]
        with queue.lock:
            visit = Visit(queue, [(given[k], self.arrays[k].written) for k in visitors])
            for k, (block, address, strides) in zip(visitors, visit.places, strict=True):
                blocks[k], word = block, self.arrays[k].word
                _WORD.pack_into(edited, 8 * word, address - (0 if self.has_addresses else ORIGIN))
                struct.pack_into(
                    f"{len(strides)}q", edited, 8 * (word + 1 + len(strides)), *strides
                )
            self.run(shared, bytes(edited), *blocks)
            failure = visit.end()
        if failure:
            raise failure
        for k in visitors:
            self.habits.notice(self.arrays[k].name, given[k], queue.device.name)
