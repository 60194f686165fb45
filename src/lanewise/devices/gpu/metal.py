"""The GPUs of a Mac, through PyObjC.

Each operation is a command buffer of its own. Metal orders those of one queue by the buffers that
they use, and keeps those buffers alive, so an object is released by dropping it.
"""

import ctypes
import functools
import re
import struct
import subprocess
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from lanewise.abi import targets
from lanewise.devices.gpu.driver import Driver, EventHandle, Grid, Image, Memory, Program, Queue
from lanewise.errors import DeviceError
from lanewise.toolchains import build
from lanewise.toolchains.metal import Api, library, load_api

_SHARED_ALIGNMENT = 16
_BLIT_ALIGNMENT = 4  # of offsets and sizes, on macOS
_MAX_THREADS = 2**31  # a thread's position is 32 bits
_ASSUMED_CORES = 16
_COPIERS, _COPIERS_GROUP = 1024, 64
_COPY_BYTES = """
#include <metal_stdlib>
struct Stretch { ulong to, from, size, step, clearing, within; };
kernel void copy_bytes(constant Stretch& stretch [[buffer(0)]],
                       device uchar* to [[buffer(1)]],
                       const device uchar* from [[buffer(2)]],
                       uint3 first [[thread_position_in_grid]]) {
    const device uchar* source = stretch.within ? to : from;
    for (ulong k = first.x; k < stretch.size; k += stretch.step)
        to[stretch.to + k] = stretch.clearing ? uchar(0) : source[stretch.from + k];
}
"""


def discover(kind: str) -> list[Driver]:
    toolchain = build.version(kind)
    return drivers(load_api(), toolchain, _cores())


def drivers(api: Api, toolchain: str, cores: int = _ASSUMED_CORES) -> list[Driver]:
    with api.pool():
        # Unlike MTLCreateSystemDefaultDevice, this works in a process that has no display.
        devices = sorted(api.metal.MTLCopyAllDevices(), key=lambda device: device.isLowPower())
        if not devices:
            raise DeviceError("Metal finds no GPU. A virtual machine or a sandbox may hide it")
        return [MetalDriver(api, device, k, toolchain, cores) for k, device in enumerate(devices)]


def _cores() -> int:
    """How many cores the GPU has. Metal does not say, but the I/O registry does for Apple's."""
    command = ["/usr/sbin/ioreg", "-r", "-c", "AGXAccelerator", "-d", "1"]
    with suppress(OSError, subprocess.SubprocessError):
        listing = subprocess.run(command, capture_output=True, timeout=5, check=False).stdout
        if found := re.search(rb'"gpu-core-count" = (\d+)', listing):
            return int(found[1])
    return _ASSUMED_CORES


@dataclass(eq=False)
class _Memory:
    """The only reference to a buffer but Metal's own, so that freeing it is prompt."""

    buffer: Any


@dataclass
class _Work:
    """A command buffer. As an event, it has signalled its queue's event with its number."""

    queue: "_Queue"
    number: int
    commands: Any
    clock: float = 0.0


class _Queue:
    def __init__(self, api: Api, device: Any) -> None:
        self.api = api
        with api.pool():
            self.queue, self.event = device.newCommandQueue(), device.newEvent()
        if self.queue is None or self.event is None:
            raise DeviceError("Metal cannot make another command queue")
        self.lock = threading.RLock()
        self.pending: deque[_Work] = deque()
        self.issued, self.retired, self.clock, self.failure = 0, 0, 0.0, ""

    @contextmanager
    def submit(self) -> Iterator[_Work]:
        with self.lock, self.api.pool():
            self._retire()
            commands = self.queue.commandBuffer()
            if commands is None:
                raise DeviceError("Metal cannot make another command buffer")
            self.issued += 1
            work = _Work(self, self.issued, commands)
            yield work
            commands.commit()
            self.pending.append(work)

    def _retire(self) -> None:
        metal = self.api.metal
        while self.pending:
            work = self.pending[0]
            status = work.commands.status()
            if status == metal.MTLCommandBufferStatusError:
                self.failure = self.failure or str(work.commands.error().localizedDescription())
            elif status != metal.MTLCommandBufferStatusCompleted:
                return
            self.clock = work.clock = max(self.clock, work.commands.GPUEndTime())
            self.retired = work.number
            self.pending.popleft()
            work.commands = None

    def passed(self, number: int, *, wait: bool) -> bool:
        """Whether all work up to that number is done. A failure is reported once."""
        with self.api.pool():
            if wait:
                with self.lock:
                    awaited = [work.commands for work in self.pending if work.number <= number]
                for commands in awaited:
                    commands.waitUntilCompleted()
            with self.lock:
                self._retire()
                failure, self.failure = self.failure, ""
        if failure:
            raise DeviceError(f"Metal stopped the GPU's work: {failure}")
        return self.retired >= number


class MetalDriver(Driver):
    def __init__(self, api: Api, device: Any, ordinal: int, toolchain: str, cores: int) -> None:
        self.api, self.device, self.ordinal, self.compute_units = api, device, ordinal, cores
        self.description = str(device.name())
        self.max_group_shape = tuple(device.maxThreadsPerThreadgroup())
        self.max_groups = self.max_threads = (_MAX_THREADS,) * 3
        target = targets.named("metal")
        third = device.supportsFamily_(api.metal.MTLGPUFamilyMetal3)
        self.target = target._replace(
            arch=self.description,
            # Other makers' GPUs choose a SIMD width for each kernel.
            shuffles=bool(device.supportsFamily_(api.metal.MTLGPUFamilyApple7)),
            float_adds=target.float_adds if third else (),
            max_shared=int(device.maxThreadgroupMemoryLength()),
            max_group=self.max_group_shape[0],
            toolchain=toolchain,
        )
        self._pinned: dict[int, _Memory] = {}  # by address
        self._lock = threading.Lock()
        self._default: _Queue | None = None

    def new_buffer(self, size: int, mode: int) -> _Memory:
        with self.api.pool():
            buffer = None
            if size <= self.device.maxBufferLength():
                buffer = self.device.newBufferWithLength_options_(size, mode)
        if buffer is None:
            raise MemoryError(f"Metal has no room for a buffer of {size} bytes")
        return _Memory(buffer)

    def allocate(self, size: int) -> Memory:
        # Metal hands out more than fits, and then fails the commands that use it.
        device = self.device
        if device.currentAllocatedSize() + size > device.recommendedMaxWorkingSetSize():
            raise MemoryError(f"Metal has no room for a buffer of {size} bytes")
        return self.new_buffer(size, self.api.metal.MTLResourceStorageModePrivate)

    def free(self, memory: Memory) -> None:
        memory.buffer = None

    def pin(self, size: int) -> tuple[Any, int]:
        memory = self.new_buffer(size, self.api.metal.MTLResourceStorageModeShared)
        with self.api.pool():  # `contents` autoreleases the buffer
            first = ctypes.c_char.from_buffer(memory.buffer.contents().as_buffer(1))
        self._pinned[address := ctypes.addressof(first)] = memory
        return address, address

    def unpin(self, handle: Any) -> None:
        del self._pinned[handle]

    def _pinned_at(self, host: int) -> tuple[_Memory, int]:
        """The buffer that holds a pinned address, and the offset in it."""
        start = max(address for address in [*self._pinned] if address <= host)
        return self._pinned[start], host - start

    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        self.copy(queue, memory, offset, *self._pinned_at(host), size)

    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        self.copy(queue, *self._pinned_at(host), memory, offset, size)

    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        with queue.submit() as work:
            self._transfer(work.commands, to, to_offset, source, offset, size)

    def clear(self, queue: Queue, memory: Memory, offset: int, size: int) -> None:
        self.copy(queue, memory, offset, None, 0, size)

    @functools.cached_property
    def _copier(self) -> "_Program":
        return _Program(self, _COPY_BYTES, "copy_bytes")

    def _transfer(
        self, commands: Any, to: Any, to_offset: int, source: Any, offset: int, size: int
    ) -> None:
        """Encode a copy, or a clear if there is no source. A kernel does what a blit cannot."""
        aligned = not (to_offset % _BLIT_ALIGNMENT or offset % _BLIT_ALIGNMENT)
        whole = size - size % _BLIT_ALIGNMENT if aligned else 0
        if whole:
            blit = commands.blitCommandEncoder()
            if source is None:
                blit.fillBuffer_range_value_(to.buffer, (to_offset, whole), 0)
            else:
                blit.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(
                    source.buffer, offset, to.buffer, to_offset, whole
                )
            blit.endEncoding()
        if rest := size - whole:
            groups = min(-(-rest // _COPIERS_GROUP), _COPIERS)
            stretch = to_offset + whole, offset + whole, rest, groups * _COPIERS_GROUP
            words = struct.pack("<6Q", *stretch, source is None, source is to)
            buffers = to, to if source is None else source
            self._copier.encode(
                commands, Grid((groups, 1, 1), (_COPIERS_GROUP, 1, 1)), 0, words, buffers
            )

    def default_queue(self) -> Queue:
        with self._lock:
            self._default = self._default or self.new_queue()
            return self._default

    def new_queue(self) -> Queue:
        return _Queue(self.api, self.device)

    def destroy_queue(self, queue: Queue) -> None:
        """Do nothing: it goes with its last reference, and command buffers hold Metal's queue."""

    def finish(self, queue: Queue) -> None:
        queue.passed(queue.issued, wait=True)

    @functools.cached_property
    def _scratch(self) -> Any:
        return self.new_buffer(_BLIT_ALIGNMENT, self.api.metal.MTLResourceStorageModePrivate)

    def record_event(self, queue: Queue, *, timed: bool) -> EventHandle:
        with queue.submit() as work:
            if timed:  # a command buffer with nothing to run may have no times
                self._transfer(work.commands, self._scratch, 0, None, 0, _BLIT_ALIGNMENT)
            work.commands.encodeSignalEvent_value_(queue.event, work.number)
        return work

    def destroy_event(self, event: EventHandle) -> None:
        """Do nothing: it goes with its last reference."""

    def reached(self, event: EventHandle) -> bool:
        return bool(event.queue.passed(event.number, wait=False))

    def await_event(self, event: EventHandle) -> None:
        event.queue.passed(event.number, wait=True)

    def queue_after(self, queue: Queue, event: EventHandle) -> None:
        if event.queue is not queue and event.queue.retired < event.number:
            with queue.submit() as work:
                work.commands.encodeWaitForEvent_value_(event.queue.event, event.number)

    def seconds_between(self, start: EventHandle, end: EventHandle) -> float:
        self.await_event(start)
        self.await_event(end)
        return float(end.clock - start.clock)

    def load(self, image: Image) -> Program:
        return _Program(self, image.binary.decode(), image.symbol, image.layout.buffers)

    def close(self) -> None:
        self._default = None
        for name in ("_copier", "_scratch"):
            vars(self).pop(name, None)


class _Program(Program):
    def __init__(
        self, driver: MetalDriver, source: str, symbol: str, pointers: Sequence[int] = ()
    ) -> None:
        self.driver, self.pointers = driver, pointers
        with driver.api.pool():
            function = library(driver.api, driver.device, source).newFunctionWithName_(symbol)
            if function is None:
                raise DeviceError(f"Metal's compiler left out the kernel {symbol}")
            pipeline, error = driver.device.newComputePipelineStateWithFunction_error_(
                function, None
            )
            if pipeline is None:
                raise DeviceError(f"Metal cannot load the kernel: {error.localizedDescription()}")
            width, expected = pipeline.threadExecutionWidth(), driver.target.warp_size
            if driver.target.shuffles and width != expected:
                raise DeviceError(f"Metal gave the kernel {width} lanes, and not {expected}")
            self.pipeline, self.max_group = pipeline, int(pipeline.maxTotalThreadsPerThreadgroup())

    def encode(
        self, commands: Any, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        """Encode a launch. The compiler has kept to 31 buffers, and to `setBytes`'s 4 KB."""
        encoder = commands.computeCommandEncoder()
        try:
            encoder.setComputePipelineState_(self.pipeline)
            encoder.setBytes_length_atIndex_(words, len(words), 0)
            for index, memory in enumerate(buffers, 1):
                encoder.setBuffer_offset_atIndex_(memory.buffer, 0, index)
            if shared:
                encoder.setThreadgroupMemoryLength_atIndex_(shared + -shared % _SHARED_ALIGNMENT, 0)
            encoder.dispatchThreadgroups_threadsPerThreadgroup_(*grid)
        finally:  # Metal aborts if an encoder is dropped before it has ended
            encoder.endEncoding()

    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        marked, slots = bytearray(words), dict[int, int]()
        for slot, (word, buffer) in enumerate(zip(self.pointers, buffers, strict=True), 1):
            # The top byte of an offset sends the kernel to an earlier slot with the same buffer.
            if (first := slots.setdefault(id(buffer), slot)) != slot:
                marked[8 * word + 7] = first
        with queue.submit() as work:
            self.encode(work.commands, grid, shared, bytes(marked), buffers)

    def unload(self) -> None:
        self.pipeline = None
