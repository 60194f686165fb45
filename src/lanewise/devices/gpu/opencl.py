"""OpenCL devices, through pyopencl. The `spirv` kind is the same devices, given other binaries."""

import ctypes
import functools
import os
import struct
import threading
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ParamSpec, TypeVar

import numpy as np

from lanewise.abi.launches import Layout
from lanewise.devices.gpu.driver import Driver, EventHandle, Grid, Image, Memory, Program, Queue
from lanewise.errors import DeviceError
from lanewise.toolchains import build, opencl_devices

_P = ParamSpec("_P")
_R = TypeVar("_R")

# MEM_OBJECT_ALLOCATION_FAILURE, OUT_OF_RESOURCES and OUT_OF_HOST_MEMORY.
_EXHAUSTED = (-4, -5, -6)
_HINTS = {
    -4: "the device is out of memory",
    -5: "the device is out of memory or registers, or an earlier kernel faulted",
    -6: "the host is out of memory",
}
_PATTERN_BYTES = 16
_KERNEL_WORK_GROUP_SIZE = 0x11B0
_HANDLE = struct.Struct("P")
_sizes = struct.Struct("3N").pack


def _failure(what: str, code: int) -> DeviceError:
    name = opencl_devices.binding().status_code.to_string(code, "error %d")
    hint = f": {_HINTS[code]}" if code in _HINTS else ""
    return DeviceError(f"OpenCL's {what} gave {name}{hint}")


def _translated(method: Callable[_P, _R]) -> Callable[_P, _R]:
    @functools.wraps(method)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except opencl_devices.binding().Error as error:
            raise _failure(error.routine, error.code) from None

    return call


@functools.cache
def _calls() -> SimpleNamespace:
    """The C functions that are called directly, where pyopencl is in the way.

    Its copies give an event whose destructor waits, and its kernels need a database under the home
    folder and take 10 µs to be given a number.
    """
    pointer, size, count = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32
    native, events = opencl_devices.native, (count, pointer, pointer)
    transfer = (pointer, pointer, count, size, size, pointer, *events)
    return SimpleNamespace(
        write=native("clEnqueueWriteBuffer", *transfer),
        read=native("clEnqueueReadBuffer", *transfer),
        create=native("clCreateKernel", pointer, pointer, pointer, result=pointer),
        release=native("clReleaseKernel", pointer),
        ask=native("clGetKernelWorkGroupInfo", pointer, pointer, count, size, pointer, pointer),
        set=native("clSetKernelArg", pointer, count, size, pointer),
        enqueue=native("clEnqueueNDRangeKernel", pointer, pointer, count, *[pointer] * 3, *events),
        flush=native("clFlush", pointer),
    )


def _check(what: str, code: int) -> None:
    if code:
        raise _failure(what, code)


class _Program(Program):
    def __init__(self, program: Any, device: Any, symbol: str, layout: Layout) -> None:
        self._calls = calls = _calls()
        code, most = ctypes.c_int32(), ctypes.c_size_t()
        self._kernel = calls.create(program.int_ptr, symbol.encode(), ctypes.byref(code))
        _check("clCreateKernel", code.value)
        answer = (ctypes.sizeof(most), ctypes.byref(most), None)
        failed = calls.ask(self._kernel, device.int_ptr, _KERNEL_WORK_GROUP_SIZE, *answer)
        _check("clGetKernelWorkGroupInfo", failed)
        self.max_group = most.value
        first = len(layout.buffers)
        self._words = [(first + n, slice(8 * k, 8 * k + 8)) for n, k in enumerate(layout.words)]
        self._region = first + len(layout.words) if layout.shared else None
        # Arguments are state of the kernel. So a launch sets only the words that have changed, and
        # no other may come between its setting them and its being enqueued.
        self._given = b""
        self._lock = threading.Lock()

    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        calls, kernel, give, stream = self._calls, self._kernel, self._calls.set, queue.int_ptr
        groups, group = grid
        threads = _sizes(groups[0] * group[0], groups[1] * group[1], groups[2] * group[2])
        with self._lock:
            given, self._given, code = self._given, b"", 0
            for position, buffer in enumerate(buffers):
                code = code or give(kernel, position, _HANDLE.size, _HANDLE.pack(buffer.int_ptr))
            if words != given:
                for position, place in self._words:
                    if (word := words[place]) != given[place]:
                        code = code or give(kernel, position, 8, word)
            if self._region is not None:
                code = code or give(kernel, self._region, max(shared, 1), None)
            _check("clSetKernelArg", code)
            self._given = words
            code = calls.enqueue(stream, kernel, 3, None, threads, _sizes(*group), 0, None, None)
        _check("clEnqueueNDRangeKernel", code or calls.flush(stream))

    def unload(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            self._calls.release(kernel)


class OpenCLDriver(Driver):
    # OpenCL has no query for these, and GPUs' drivers inherit the limits of their other APIs.
    max_groups = (2**31 - 1, 65535, 65535)
    max_threads = (2**31, 2**31, 2**31)

    def __init__(self, device: Any, kind: str, ordinal: int, toolchain: str) -> None:
        self._cl, self._device = opencl_devices.binding(), device
        self.ordinal = ordinal
        self.description = f"{device.name.strip()} ({device.platform.name})"
        self.target = opencl_devices.target_of(device, kind, toolchain)
        self.compute_units = device.max_compute_units
        self.max_group_shape = tuple(device.max_work_item_sizes[:3])
        self.is_cpu = opencl_devices.is_cpu(device)
        self._largest, self._room = device.max_mem_alloc_size, device.global_mem_size
        self._opening = threading.RLock()
        self._opened: dict[str, Any] = {}

    def _once(self, name: str, make: Callable[[], Any]) -> Any:
        with self._opening:
            if name not in self._opened:
                self._opened[name] = make()
            return self._opened[name]

    def _context(self) -> Any:
        return self._once("context", lambda: self._cl.Context([self._device]))

    def _buffer(self, size: int, flags: int) -> Any:
        if size > self._largest:
            raise MemoryError(f"this device's largest buffer is {self._largest} bytes")
        try:
            return self._cl.Buffer(self._context(), self._cl.mem_flags.READ_WRITE | flags, size)
        except self._cl.Error as error:
            if error.code in _EXHAUSTED:
                raise MemoryError from None
            raise

    @_translated
    def allocate(self, size: int) -> Memory:
        """Make a buffer, counting the room here: drivers take memory only at its first use."""
        if size > self._room:
            raise MemoryError
        memory = self._buffer(size, 0)
        self._room -= size
        return memory

    @_translated
    def free(self, memory: Memory) -> None:
        size = memory.size
        memory.release()
        self._room += size

    @_translated
    def pin(self, size: int) -> tuple[Any, int]:
        cl, queue = self._cl, self._once("mapping", self.new_queue)
        memory = self._buffer(size, cl.mem_flags.ALLOC_HOST_PTR)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        mapped, _ = cl.enqueue_map_buffer(queue, memory, access, 0, (size,), np.uint8)
        return (memory, mapped), mapped.ctypes.data

    @_translated
    def unpin(self, handle: Any) -> None:
        memory, mapped = handle
        mapped.base.release().wait()
        memory.release()

    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        code = _calls().write(queue.int_ptr, memory.int_ptr, 0, offset, size, host, 0, 0, 0)
        _check("clEnqueueWriteBuffer", code)

    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        code = _calls().read(queue.int_ptr, memory.int_ptr, 0, offset, size, host, 0, 0, 0)
        _check("clEnqueueReadBuffer", code)

    @_translated
    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        self._cl._cl._enqueue_copy_buffer(queue, source, to, size, offset, to_offset)

    @_translated
    def clear(self, queue: Queue, memory: Memory, offset: int, size: int) -> None:
        bits = offset | size | _PATTERN_BYTES
        self._cl._cl._enqueue_fill_buffer(queue, memory, bytes(bits & -bits), offset, size)

    def default_queue(self) -> Queue:
        return self._once("default", self.new_queue)

    @_translated
    def new_queue(self) -> Queue:
        timed = self._cl.command_queue_properties.PROFILING_ENABLE
        return self._cl.CommandQueue(self._context(), self._device, timed)

    @_translated
    def destroy_queue(self, queue: Queue) -> None:
        """Flush the queue. pyopencl releases it, like an event, along with its object."""
        queue.flush()

    @_translated
    def finish(self, queue: Queue) -> None:
        queue.finish()

    @_translated
    def record_event(self, queue: Queue, *, timed: bool) -> EventHandle:
        event = self._cl.enqueue_marker(queue)
        queue.flush()
        return event

    def destroy_event(self, event: EventHandle) -> None:
        pass

    @_translated
    def reached(self, event: EventHandle) -> bool:
        status: int = event.command_execution_status
        if status < 0:
            raise _failure("queue", status)
        return status == 0

    @_translated
    def await_event(self, event: EventHandle) -> None:
        event.wait()

    @_translated
    def queue_after(self, queue: Queue, event: EventHandle) -> None:
        self._cl.enqueue_barrier(queue, wait_for=[event])

    @_translated
    def seconds_between(self, start: EventHandle, end: EventHandle) -> float:
        return float(end.profile.end - start.profile.end) * 1e-9

    @_translated
    def load(self, image: Image) -> Program:
        cl, device, binary = self._cl, self._device, image.binary
        if device.platform.name == opencl_devices.POCL:  # or each size of group compiles here
            os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
        if self.target.kind == "spirv":
            binary = build.build_module(binary, self.target)
        program = cl._cl._Program(self._context(), [device], [binary])
        program._build(opencl_devices.options(self.target, source=False), [device])
        kernel = _Program(program, device, image.symbol, image.layout)
        kernel.max_group = min(kernel.max_group, self.target.max_group)
        return kernel

    def close(self) -> None:
        self._opened.clear()


@_translated
def discover(kind: str) -> list[Driver]:
    devices = opencl_devices.listed()
    if kind == "spirv":
        devices = list(filter(opencl_devices.takes_spirv, devices))
        if not devices:
            raise DeviceError(f"no OpenCL device takes SPIR-V; {opencl_devices.INSTALL_DRIVER}")
    toolchain = build.version(kind)
    return [OpenCLDriver(device, kind, n, toolchain) for n, device in enumerate(devices)]
