"""What a vendor's module provides. Everything else about a GPU device is shared.

Each of `cuda.py`, `rocm.py`, `opencl.py` and `metal.py` has `discover(kind) -> list[Driver]`, which
raises `DeviceError`, with the reason and the remedy, instead of giving an empty list.

Any thread may call any method. A vendor's error becomes a `DeviceError`. Streams run in order, and
a method that takes a stream may return before its work is done. No size is ever 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from lanewise.abi.launches import Layout
from lanewise.abi.targets import GpuTarget
from lanewise.errors import DeviceError

# The vendor's own handles. Where `target.has_addresses`, memory is its address, a stream is the
# integer that DLPack knows it by, and both are `int`.
Memory: TypeAlias = Any
Queue: TypeAlias = Any
EventHandle: TypeAlias = Any
Triple: TypeAlias = tuple[int, int, int]


class OutOfMemoryError(DeviceError, MemoryError):
    """A device has no room for an allocation."""


class Image(NamedTuple):
    """A compiled program: its code, the name of its entry point, and how to launch it."""

    binary: bytes
    symbol: str
    layout: Layout


class Grid(NamedTuple):
    """How many groups a launch has, and how many threads each has, in the hardware's x, y and z."""

    groups: Triple
    group: Triple


class Program(ABC):
    """An image that a driver has loaded."""

    max_group: int  # which its use of registers may have made less than the device's

    @abstractmethod
    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        """Queue a launch with `shared` bytes of shared memory.

        `buffers` follows the layout, and is empty where the target has addresses.
        """

    @abstractmethod
    def unload(self) -> None: ...


class Driver(ABC):
    """One device. Making one is cheap: it takes no context or memory until it is used."""

    ordinal: int
    description: str  # the product's name
    target: GpuTarget
    compute_units: int
    max_groups: Triple  # in one launch
    max_threads: Triple  # in one launch, along each axis
    max_group_shape: Triple
    forward_progress = False
    is_cpu = False  # an OpenCL driver may run on the host's processor

    @abstractmethod
    def allocate(self, size: int) -> Memory:
        """Take device memory. Raises `MemoryError` if there is no room."""

    @abstractmethod
    def free(self, memory: Memory) -> None: ...

    @abstractmethod
    def pin(self, size: int) -> tuple[Any, int]:
        """Take host memory that copies quickly, and give a handle and its address."""

    @abstractmethod
    def unpin(self, handle: Any) -> None: ...

    @abstractmethod
    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        """Queue a copy from pinned memory, which must not change until the copy has run."""

    @abstractmethod
    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        """Queue a copy to pinned memory. It has arrived once a wait has gone past this point."""

    @abstractmethod
    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        """Queue a copy between ranges of this device's memory that do not overlap."""

    @abstractmethod
    def clear(self, queue: Queue, memory: Memory, offset: int, size: int) -> None: ...

    @abstractmethod
    def default_queue(self) -> Queue: ...

    @abstractmethod
    def new_queue(self) -> Queue: ...

    @abstractmethod
    def destroy_queue(self, queue: Queue) -> None: ...

    @abstractmethod
    def finish(self, queue: Queue) -> None:
        """Wait for the stream's work, without holding the GIL."""

    @abstractmethod
    def record_event(self, queue: Queue, *, timed: bool) -> EventHandle:
        """Record a new event at the stream's end. It will be reached with no further call."""

    @abstractmethod
    def destroy_event(self, event: EventHandle) -> None:
        """Release an event, which need not have been reached."""

    @abstractmethod
    def reached(self, event: EventHandle) -> bool: ...

    @abstractmethod
    def await_event(self, event: EventHandle) -> None: ...

    @abstractmethod
    def queue_after(self, queue: Queue, event: EventHandle) -> None:
        """Make the stream's later work wait for an event of this device."""

    @abstractmethod
    def seconds_between(self, start: EventHandle, end: EventHandle) -> float:
        """The time between two timed events that have been reached."""

    @abstractmethod
    def load(self, image: Image) -> Program: ...

    @abstractmethod
    def close(self) -> None:
        """Release the device. It is called once, at exit, after all else has been released."""
