"""Orders work on a driver's stream, keeps borrowed memory alive for it, and reads its status."""

import threading
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.abi.buffers import address_of
from lanewise.abi.launches import Status
from lanewise.devices.gpu import status
from lanewise.devices.gpu.driver import Queue
from lanewise.devices.gpu.events import RecordedEvent
from lanewise.devices.gpu.pinned import BounceBuffer, Transfer
from lanewise.devices.gpu.pool import Block, BorrowedBlock
from lanewise.devices.gpu.scratch import ScratchMemory
from lanewise.devices.reports import Reporter

if TYPE_CHECKING:
    from lanewise.devices.gpu.resources import Resources

# Other libraries' arrays are let go in batches of this many, or of this size, each behind an event.
BATCH_BLOCKS, BATCH_BYTES = 32, 8 << 20
# The host waits rather than run further ahead of the device than this.
MAX_BATCHES = 32


class WorkQueue:
    """One stream. `lock` is held from claiming a block until the work on it has been queued."""

    def __init__(self, resources: "Resources", handle: Queue) -> None:
        self.resources, self.driver, self.handle = resources, resources.driver, handle
        self.lock: Any = threading.RLock()
        self._bounce = BounceBuffer(self.driver, handle, resources.events)
        self.launches = 0
        self.reporters: dict[int, Reporter] = {}  # by ticket, since the status was last read
        self.borrowed: list[BorrowedBlock] = []
        self._borrowed_bytes = self._returned = 0
        self._batches: deque[tuple[RecordedEvent, list[BorrowedBlock]]] = deque()
        self._status: Block | None = None
        self.scratch = ScratchMemory(resources.allocate)

    def record(self, *, timed: bool = False) -> RecordedEvent:
        return self.resources.events.record(self.handle, timed=timed)

    def order(self, first: Queue, then: Queue) -> None:
        """Make the later work of one stream wait for the work so far of another."""
        event = self.driver.record_event(first, timed=False)
        try:
            self.driver.queue_after(then, event)
        finally:
            self.driver.destroy_event(event)

    def _follow(self, others: Sequence["WorkQueue"]) -> None:
        for other in others:
            if other is not self:
                self.order(other.handle, self.handle)

    def claim(self, block: Block) -> None:
        """Prepare to work on a block. It is needless if this queue is the block's `last`.

        The default queue waits for the others' work on the block, and they for the default's.
        """
        if isinstance(block, BorrowedBlock):
            self.borrowed.append(block)
            self._borrowed_bytes += block.size
            return
        default = self.resources.default_queue()
        with self.resources.lock:
            if self is default:
                self._follow(block.users)
                block.ready = None
            else:
                if block.last is default:
                    block.ready = default.record()
                elif block.ready and self.driver.reached(block.ready.handle):
                    block.ready = None
                if block.ready:
                    self.driver.queue_after(self.handle, block.ready.handle)
            if self not in block.users:
                block.users += (self,)
            block.last = self

    def inherit(self, block: Block) -> None:
        """Make this, the default queue, wait for the users of a reused block, and replace them."""
        self._follow(block.users)
        block.users, block.last = (self,), self

    def return_borrowed(self) -> None:
        """Make the lenders' streams wait for the work just queued, and drop finished batches."""
        for block in self.borrowed[self._returned :]:
            if block.stream is not None:
                self.order(self.handle, block.stream)
        self._returned = len(self.borrowed)
        batches = self._batches
        if len(self.borrowed) >= BATCH_BLOCKS or self._borrowed_bytes >= BATCH_BYTES:
            batches.append((self.record(), self.borrowed))
            self.borrowed, self._borrowed_bytes, self._returned = [], 0, 0
            if len(batches) > MAX_BATCHES:
                self.driver.await_event(batches[0][0].handle)
            while batches and self.driver.reached(batches[0][0].handle):
                batches.popleft()

    def share(self, block: Block, consumer: Queue | None) -> None:
        """Make another library's stream wait for our work on a block. None is the default one."""
        with self.lock:
            if block.pool is not None:
                self.claim(block)
            if consumer is not None and consumer != self.handle:
                self.order(self.handle, consumer)
            if block.pool is not None:
                block.pool.lend(block, unseen=consumer not in (None, self.handle))

    def clear(self, block: Block, offset: int, size: int) -> None:
        with self.lock:
            if size:
                self.claim(block)
                self.driver.clear(self.handle, block.memory, offset, size)
                self.return_borrowed()

    def copy(self, to: Block, to_offset: int, source: Block, offset: int, size: int) -> None:
        with self.lock:
            self.claim(to)
            self.claim(source)
            self.driver.copy(self.handle, to.memory, to_offset, source.memory, offset, size)
            self.return_borrowed()

    def send(self, host: int, block: Block, offset: int, size: int) -> None:
        with self.lock:
            self.claim(block)
            self._bounce.send(Transfer(host, block.memory, offset, size))
            self.return_borrowed()

    def status(self) -> Block:
        """The memory in which this queue's launches record their prints and failed checks."""
        if self._status is None:
            block = self.resources.allocate(8 * Status.SIZE)
            with self.lock:
                if self._status is None:
                    self.clear(block, 0, 8 * Status.LOG)
                    self._status = block
        return self._status

    def synchronize(self) -> None:
        if failure := self.drain():
            raise failure

    def drain(self, downloads: Sequence[Transfer] = ()) -> BaseException | None:
        """Wait, write what was printed, and give the failure of a check, if there was one."""
        with self.lock:
            self.scratch.release()
            if downloads or self.reporters or self.borrowed or self._batches:
                return self._drain(downloads)
        self.driver.finish(self.handle)
        return None

    def _drain(self, downloads: Sequence[Transfer]) -> BaseException | None:
        if self.reporters:
            head, memory = np.empty(Status.LOG, np.int64), self.status().memory
            downloads = [*downloads, Transfer(address_of(head), memory, 0, head.nbytes)]
        self._bounce.fetch(downloads)
        self.borrowed, self._borrowed_bytes, self._returned = [], 0, 0
        self._batches.clear()
        if not self.reporters:
            return None
        failed, printed = status.counts(head)
        log = np.empty(min(printed, Status.LOG_WORDS), np.int64)
        if printed:
            self._bounce.fetch([Transfer(address_of(log), memory, 8 * Status.LOG, log.nbytes)])
        if failed or printed:
            self.driver.clear(self.handle, memory, 0, 8 * Status.RECORD)
        reporters, self.reporters = self.reporters, {}
        if printed:
            status.write_log(log, reporters, overflowed=printed > len(log))
        return status.failure(head, reporters) if failed else None

    def close(self) -> None:
        self.borrowed = []
        self._batches.clear()
        self._bounce.close()
