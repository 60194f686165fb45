"""Copies between the host and a device, through pinned memory."""

import ctypes
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lanewise.devices.gpu.driver import Driver, Memory, OutOfMemoryError, Queue
from lanewise.devices.gpu.events import Events, RecordedEvent

# The host fills or empties one half while the device works on the other.
HALF = 4 << 20
_ALIGNMENT = 64


class Transfer(NamedTuple):
    host: int
    memory: Memory
    offset: int
    size: int


class BounceBuffer:
    """The pinned memory that one queue's transfers go through, under that queue's lock."""

    def __init__(self, driver: Driver, queue: Queue, events: Events) -> None:
        self.driver, self.queue, self.events = driver, queue, events
        self.pinned: tuple[Any, int] | None = None
        self.half = self.used = 0
        self.other: RecordedEvent | None = None  # the end of the device's work on the other half

    def _chunks(self, transfer: Transfer) -> Iterator[tuple[int, int, int, bool]]:
        """Where each part starts, its size, its pinned address, and whether it began a half."""
        if self.pinned is None:
            try:
                self.pinned = self.driver.pin(2 * HALF)
            except MemoryError:
                raise OutOfMemoryError("the host is out of memory for copies to a GPU") from None
        for start in range(0, transfer.size, HALF):
            size = min(HALF, transfer.size - start)
            turned = self.used + size > HALF
            if turned:
                event = self.events.record(self.queue)
                if self.other is not None:
                    self.driver.await_event(self.other.handle)
                self.half, self.used, self.other = 1 - self.half, 0, event
            address = self.pinned[1] + self.half * HALF + self.used
            self.used += -(-size // _ALIGNMENT) * _ALIGNMENT
            yield start, size, address, turned

    def send(self, transfer: Transfer) -> None:
        """Queue a copy to the device. The host's memory may change as soon as this returns."""
        host, memory, offset, _ = transfer
        for start, size, address, _turned in self._chunks(transfer):
            ctypes.memmove(address, host + start, size)
            self.driver.upload(self.queue, memory, offset + start, address, size)

    def fetch(self, transfers: Iterable[Transfer]) -> None:
        """Copy to the host, and wait for the whole queue."""
        older: list[tuple[int, int, int]] = []
        newer: list[tuple[int, int, int]] = []
        for transfer in transfers:
            host, memory, offset, _ = transfer
            for start, size, address, turned in self._chunks(transfer):
                if turned:
                    _deliver(older)
                    older, newer = newer, []
                self.driver.download(self.queue, address, memory, offset + start, size)
                newer.append((host + start, address, size))
        self.driver.finish(self.queue)
        self.used, self.other = 0, None
        _deliver(older + newer)

    def close(self) -> None:
        if self.pinned is not None:
            self.driver.unpin(self.pinned[0])
            self.pinned = None


def _deliver(moves: list[tuple[int, int, int]]) -> None:
    for move in moves:
        ctypes.memmove(*move)
