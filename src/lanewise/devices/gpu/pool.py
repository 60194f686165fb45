"""A device's memory, and the pool that saves asking the driver for it each time."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lanewise.abi.buffers import ORIGIN, DeviceView, address_of
from lanewise.devices.gpu.driver import Driver, Memory, OutOfMemoryError, Queue
from lanewise.devices.gpu.events import RecordedEvent
from lanewise.support.sizes import spell_size

if TYPE_CHECKING:
    from lanewise.devices.gpu.queues import WorkQueue

_GRAIN = 256
# Sizes are rounded up to one of this many in each doubling, so that they recur.
_SIZES_PER_DOUBLING = 8
# Idle memory is given back once there is more than this, and more than was ever in use at once.
IDLE_ALLOWANCE = 256 << 20
_LARGEST = 1 << 56


class Block:
    """One allocation, for as long as any buffer refers to it.

    The pool may hand its memory out again while work is queued on it: `users` goes with the
    memory, and whoever is next waits for them. See `WorkQueue.claim`.
    """

    __slots__ = ("address", "last", "lent", "memory", "pool", "ready", "size", "users")

    def __init__(self, memory: Memory, size: int, address: int, pool: "Pool | None") -> None:
        self.memory, self.size, self.address, self.pool = memory, size, address, pool
        self.users: tuple[WorkQueue, ...] = ()  # the queues that may have work on it
        self.last: WorkQueue | None = None  # one of them, which has nothing more to wait for
        self.ready: RecordedEvent | None = None  # the default queue's work, which others wait for
        self.lent = False  # to a stream that is not ours, whose work we cannot see

    def offset_of(self, view: DeviceView) -> int:
        return address_of(view) - self.address

    def __del__(self) -> None:
        """Leave the memory to the pool: a finaliser may not lock or call the driver."""
        if self.pool is not None:
            self.pool.returned.append((self.memory, self.size, self.users, self.lent))


class BorrowedBlock(Block):
    """Another library's memory, which `owner` keeps. Any `stream` must wait for our work on it."""

    __slots__ = ("owner", "stream")

    def __init__(self, address: int, size: int, owner: object, stream: Queue | None) -> None:
        Block.__init__(self, address, size, address, None)
        self.owner, self.stream = owner, stream


def _rounded(size: int) -> int:
    step = max(_GRAIN, (1 << size.bit_length()) // (2 * _SIZES_PER_DOUBLING))
    return max(-(-size // step), 1) * step


class Pool:
    def __init__(self, name: str, driver: Driver, wait_idle: Callable[[], None]) -> None:
        self.name, self.driver, self.wait_idle = name, driver, wait_idle
        self.lock: Any = threading.RLock()
        self.returned: deque[tuple[Any, ...]] = deque()
        self.idle: dict[int, list[tuple[Any, ...]]] = {}
        self.held: dict[int, Memory] = {}  # everything from the driver, by the handle's identity
        self.lent: set[int] = set()
        self.idle_bytes = self.used_bytes = self.peak_bytes = 0

    def take(self, wanted: int) -> Block:
        """A block of at least this size. Its `users` may still work on its earlier contents."""
        size = _rounded(wanted)
        with self.lock:
            if self.returned:
                self._collect()
            if spare := self.idle.get(size):
                memory, users = spare.pop()
                self.idle_bytes -= size
            else:
                (memory, size), users = self._fresh(size, max(wanted, 1)), ()
            self.used_bytes += size
            self.peak_bytes = max(self.peak_bytes, self.used_bytes)
            address = memory if self.driver.target.has_addresses else ORIGIN
            block = Block(memory, size, address, self)
            block.users = users
            return block

    def lend(self, block: Block, *, unseen: bool) -> None:
        """Note that another library holds the block, on a stream that is `unseen` if not ours."""
        block.lent |= unseen
        self.lent.add(id(block.memory))

    def _collect(self) -> None:
        unseen = []
        while self.returned:
            memory, size, users, lent = self.returned.popleft()
            self.used_bytes -= size
            self.lent.discard(id(memory))
            if lent:
                unseen.append(memory)
            else:
                self.idle.setdefault(size, []).append((memory, users))
                self.idle_bytes += size
        self._free(unseen)

    def _free(self, memories: list[Memory]) -> None:
        """Give memory back. Drivers that can lend it wait here for every stream, ours or not."""
        if memories:
            self.wait_idle()
        for memory in memories:
            self.driver.free(self.held.pop(id(memory)))

    def empty(self) -> None:
        """Give all idle memory back to the driver."""
        with self.lock:
            self._collect()
            memories = [item[0] for spare in self.idle.values() for item in spare]
            self.idle, self.idle_bytes = {}, 0
            self._free(memories)

    def _ask(self, size: int) -> Memory | None:
        if size > _LARGEST:
            return None
        try:
            memory = self.driver.allocate(size)
        except MemoryError:
            return None
        self.held[id(memory)] = memory
        return memory

    def _fresh(self, size: int, wanted: int) -> tuple[Memory, int]:
        if self.idle_bytes > max(IDLE_ALLOWANCE, self.peak_bytes):
            self.empty()
        if (memory := self._ask(size)) is not None:
            return memory, size
        import gc

        self.wait_idle()
        gc.collect()  # buffers may be held by garbage, such as an old exception's frames
        self.empty()
        for attempt in (size, -(-wanted // _GRAIN) * _GRAIN):
            if (memory := self._ask(attempt)) is not None:
                return memory, attempt
        raise OutOfMemoryError(
            f"{self.name} is out of memory: it has no room for {spell_size(wanted)} in one piece, "
            f"and this process's buffers take {spell_size(self.used_bytes)} of it"
        )

    def close(self) -> None:
        """Free all memory but what another library still holds. The device is idle."""
        while self.returned:
            self.lent.discard(id(self.returned.popleft()[0]))
        held, self.held, self.idle = self.held, {}, {}
        for key, memory in held.items():
            if key not in self.lent:
                self.driver.free(memory)
