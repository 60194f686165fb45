"""A driver's stream, with what must wait for it, what must outlive it, and what it has to say."""

import functools
import threading
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.abi.buffers import address_of
from lanewise.abi.launches import Status
from lanewise.devices.gpu import status
from lanewise.devices.gpu.driver import Queue
from lanewise.devices.gpu.marks import Mark
from lanewise.devices.gpu.pinned import Staging, Transfer
from lanewise.devices.gpu.pool import Block
from lanewise.devices.reports import Reporter

if TYPE_CHECKING:
    from lanewise.devices.gpu.buffers import Buffer
    from lanewise.devices.gpu.device import GpuDevice

# Other libraries' arrays are let go in batches of this many, or of this size, each behind an event.
BATCH_BLOCKS, BATCH_BYTES = 32, 8 << 20
# The host waits rather than run further ahead of the device than this.
MAX_BATCHES = 32


@functools.cache
def _foreign() -> Any:
    from lanewise.devices.gpu import foreign

    return foreign


class WorkQueue:
    """`lock` is held from claiming a block until the work on it has been queued."""

    def __init__(self, device: "GpuDevice", handle: Queue) -> None:
        self.device, self.driver, self.handle = device, device._driver, handle
        self.lock: Any = threading.RLock()
        self.staging = Staging(self.driver, handle, device._marks)
        self.launches = 0
        self.reporters: dict[int, Reporter] = {}  # by ticket, since the status was last read
        self.borrowed: list[Block] = []
        self._borrowed_bytes = self._handed_back = 0
        self._batches: deque[tuple[Mark, list[Block]]] = deque()
        self._status: Block | None = None

    def mark(self) -> Mark:
        return self.device._marks.new(self.handle)

    def _follow(self, others: Sequence["WorkQueue"]) -> None:
        for other in others:
            if other is not self:
                mark = other.mark()
                self.driver.queue_after(self.handle, mark.marker)

    def claim(self, block: Block) -> None:
        """Prepare to work on a block. It is needless if this queue is the block's `last`.

        The default queue waits for the others' work on the block, and they for the default's.
        """
        if block.pool is None:
            self.borrowed.append(block)
            self._borrowed_bytes += block.size
            return
        default = self.device._default()
        with self.device._lock:
            if self is default:
                self._follow(block.users)
                block.ready = None
            else:
                if block.last is default:
                    block.ready = default.mark()
                elif block.ready and self.driver.reached(block.ready.marker):
                    block.ready = None
                if block.ready:
                    self.driver.queue_after(self.handle, block.ready.marker)
            if self not in block.users:
                block.users += (self,)
            block.last = self

    def inherit(self, block: Block) -> None:
        """Stand, as the default queue, for all who used the memory in its last life."""
        self._follow(block.users)
        block.users, block.last = (self,), self

    def queued(self) -> None:
        """Follows work on borrowed blocks: hands them back, and drops those that are done with."""
        if self._handed_back < len(self.borrowed):
            hand_back = _foreign().hand_back
            for block in self.borrowed[self._handed_back :]:
                hand_back(block.owner, self.driver, self.handle)
            self._handed_back = len(self.borrowed)
        batches = self._batches
        if len(self.borrowed) >= BATCH_BLOCKS or self._borrowed_bytes >= BATCH_BYTES:
            batches.append((self.mark(), self.borrowed))
            self.borrowed, self._borrowed_bytes, self._handed_back = [], 0, 0
            if len(batches) > MAX_BATCHES:
                self.driver.await_marker(batches[0][0].marker)
            while batches and self.driver.reached(batches[0][0].marker):
                batches.popleft()

    def adopt(self, array: Any) -> "Buffer":
        """Another library's array, for use on this queue."""
        self.device._check_usable()
        made: Buffer = _foreign().import_array(array, self.device, self.handle)
        return made

    def share(self, block: Block, consumer: Queue | None) -> None:
        """Order, as the default queue, another library's use of a block after ours."""
        with self.lock:
            if block.pool is not None:
                self.claim(block)
            if consumer is not None and consumer != self.handle:
                mark = self.mark()
                self.driver.queue_after(consumer, mark.marker)
            if block.pool is not None:
                block.pool.lend(block, unseen=consumer not in (None, self.handle))

    def clear(self, block: Block, offset: int, size: int) -> None:
        with self.lock:
            if size:
                self.claim(block)
                self.driver.clear(self.handle, block.memory, offset, size)
                self.queued()

    def send(self, host: int, block: Block, offset: int, size: int) -> None:
        with self.lock:
            self.claim(block)
            self.staging.send(Transfer(host, block.memory, offset, size))
            self.queued()

    def status(self) -> Block:
        if self._status is None:
            block = self.device._allocate(8 * Status.SIZE)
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
            if downloads or self.reporters or self.borrowed or self._batches:
                return self._drain(downloads)
        self.driver.finish(self.handle)
        return None

    def _drain(self, downloads: Sequence[Transfer]) -> BaseException | None:
        if self.reporters:
            head, memory = np.empty(Status.LOG, np.int64), self.status().memory
            downloads = [*downloads, Transfer(address_of(head), memory, 0, head.nbytes)]
        self.staging.fetch(downloads)
        self.borrowed, self._borrowed_bytes, self._handed_back = [], 0, 0
        self._batches.clear()
        if not self.reporters:
            return None
        failed, printed = status.counts(head)
        log = np.empty(min(printed, Status.LOG_WORDS), np.int64)
        if printed:
            self.staging.fetch([Transfer(address_of(log), memory, 8 * Status.LOG, log.nbytes)])
        if failed or printed:
            self.driver.clear(self.handle, memory, 0, 8 * Status.RECORD)
        reporters, self.reporters = self.reporters, {}
        if printed:
            status.write_log(log, reporters, overflowed=printed > len(log))
        return status.failure(head, reporters) if failed else None

    def close(self) -> None:
        self.borrowed = []
        self._batches.clear()
        self.staging.close()
