"""What a vendor's module provides. Everything else about a GPU device is shared.

Each of `cuda.py`, `rocm.py`, `opencl.py` and `metal.py` has `discover(kind) -> list[Driver]`, which
raises `DeviceError`, with the reason and the remedy, instead of giving an empty list.

Any thread may call any method. A vendor's error becomes a `DeviceError`. Streams run in order, and
a method that takes a stream may return before its work is done.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

from lanewise.abi.targets import GpuTarget
from lanewise.compiler.artefact import Artefact

# The vendor's own handles. Where `target.has_addresses`, memory is its address, a stream is the
# integer that DLPack knows it by, and both are `int`.
Memory: TypeAlias = Any
Queue: TypeAlias = Any
Marker: TypeAlias = Any
Triple: TypeAlias = tuple[int, int, int]


class Program(ABC):
    """A loaded kernel."""

    max_group: int  # which its use of registers may have made less than the device's

    @abstractmethod
    def launch(
        self,
        queue: Queue,
        groups: Triple,
        group: Triple,
        shared: int,
        words: bytes,
        buffers: Sequence[Memory],
    ) -> None:
        """`shared` sizes the region. `buffers` follows the layout, or is empty with addresses."""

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
    forward_progress: bool
    is_cpu = False  # an OpenCL driver may run on the host's processor

    @abstractmethod
    def allocate(self, size: int) -> Memory:
        """At least one byte. Raises `MemoryError` if there is no room."""

    @abstractmethod
    def free(self, memory: Memory) -> None: ...

    @abstractmethod
    def pin(self, size: int) -> tuple[Any, int]:
        """Host memory that copies quickly: a handle, and its address."""

    @abstractmethod
    def unpin(self, handle: Any) -> None: ...

    @abstractmethod
    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        """The host's memory must stay as it is until the stream has passed this point."""

    @abstractmethod
    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        """The bytes have arrived once `finish` or `await_marker` has waited past this point."""

    @abstractmethod
    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        """Between stretches of this device that do not overlap."""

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
        """Wait, without holding the GIL."""

    @abstractmethod
    def mark(self, queue: Queue, *, timed: bool) -> Marker:
        """A new event, recorded at the stream's end, and sure to be reached with no more calls."""

    @abstractmethod
    def destroy_marker(self, marker: Marker) -> None:
        """It need not have been reached."""

    @abstractmethod
    def reached(self, marker: Marker) -> bool: ...

    @abstractmethod
    def await_marker(self, marker: Marker) -> None: ...

    @abstractmethod
    def queue_after(self, queue: Queue, marker: Marker) -> None:
        """Make the stream's later work wait for a marker of this device."""

    @abstractmethod
    def seconds_between(self, start: Marker, end: Marker) -> float:
        """Both are timed, and have been reached."""

    @abstractmethod
    def load(self, artefact: Artefact) -> Program: ...

    @abstractmethod
    def close(self) -> None:
        """Called once, at exit, after everything else has been released."""
