"""AMD GPUs, through the HIP runtime and AMD's binding to it.

Each function of the binding returns its error code, then its results.
"""

import importlib
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lanewise.abi import targets
from lanewise.devices.gpu.driver import Driver, EventHandle, Grid, Image, Memory, Program, Queue
from lanewise.errors import DeviceError
from lanewise.toolchains import build

_OUT_OF_MEMORY, _NO_DEVICE, _NOT_READY = 2, 100, 600
_STREAM_NON_BLOCKING, _EVENT_DISABLE_TIMING, _HOST_PORTABLE = 1, 2, 1
_NULL_STREAM = 0
_OLDEST_RUNTIME = 60_000_000  # 6.0, when the structure of a device's properties last changed
# HIP wants fewer than 2**32 threads along each axis.
_MAX_THREADS = 2**31
_INSTALL = "Install ROCm 6 or later, and set ROCM_PATH if it is not in /opt/rocm"
_NO_GPU = (
    "HIP finds no AMD GPU. It needs the amdgpu driver and access to /dev/kfd, which usually means "
    "being in the group `render`; check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES too"
)


def discover(kind: str) -> list[Driver]:
    if not os.path.exists("/dev/kfd") and not os.path.exists("/dev/dxg"):  # the second is WSL's
        raise DeviceError(
            "there is no driver for AMD GPUs (/dev/kfd). With one, install ROCm 6 or later and "
            "pip install hip-python"
        )
    return drivers(load_api(), build.version(kind))


def load_api() -> Any:
    try:
        api = importlib.import_module("rocm.bindings.hip")
    except ImportError:
        raise DeviceError("HIP's binding is not installed: pip install hip-python") from None
    try:
        _, version = api.hipRuntimeGetVersion()  # the first call loads the library
    except (RuntimeError, OSError) as error:
        raise DeviceError(f"the HIP runtime cannot be loaded ({error}). {_INSTALL}") from None
    if 0 < version < _OLDEST_RUNTIME:
        raise DeviceError(f"the HIP runtime is version {version // 10_000_000}. {_INSTALL}")
    return api


def drivers(api: Any, toolchain: str) -> list[Driver]:
    code, count = api.hipGetDeviceCount()
    if code and code != _NO_DEVICE:
        raise _error(api, "hipGetDeviceCount", code)
    found: list[Driver] = []
    reasons = []
    for ordinal in range(0 if code else count):
        try:
            found.append(RocmDriver(api, ordinal, toolchain))
        except DeviceError as error:
            reasons.append(str(error))
    if not found:
        raise DeviceError("; ".join(reasons) or _NO_GPU)
    return found


def _error(api: Any, name: str, code: Any) -> DeviceError:
    api.hipGetLastError()  # or PyTorch, which shares the runtime, takes the error for its own
    return DeviceError(f"{name} failed: {api.hipGetErrorString(code)[1]} ({code.name})")


def _checked(api: Any, name: str, result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise _error(api, name, result[0])
    return result[-1]


class RocmDriver(Driver):
    forward_progress = True  # a group that has started stays resident, as rocPRIM's scans assume

    def __init__(self, api: Any, ordinal: int, toolchain: str) -> None:
        self.api, self.ordinal = api, ordinal
        facts = _checked(api, "hipGetDeviceProperties", api.hipGetDeviceProperties(ordinal))
        self.description = facts.name or facts.gcnArchName
        try:
            target = targets.named("rocm", facts.gcnArchName)
        except DeviceError:
            raise DeviceError(
                f"{self.description} is a {facts.gcnArchName}, and Lanewise needs gfx900 or later"
            ) from None
        self.target = target._replace(
            warp_size=facts.warpSize,
            max_shared=facts.sharedMemPerBlock,
            max_group=facts.maxThreadsPerBlock,
            toolchain=toolchain,
        )
        self.compute_units = facts.multiProcessorCount
        self.max_groups = tuple(facts.maxGridSize)
        self.max_group_shape = tuple(facts.maxThreadsDim)
        self.max_threads = (_MAX_THREADS,) * 3

    def attempt(self, name: str, *arguments: Any) -> tuple[Any, ...]:
        """The current device belongs to the thread, and other libraries rely on it staying."""
        api = self.api
        previous = _checked(api, "hipGetDevice", api.hipGetDevice())
        if previous == self.ordinal:
            return tuple(getattr(api, name)(*arguments))
        try:
            _checked(api, "hipSetDevice", api.hipSetDevice(self.ordinal))
            return tuple(getattr(api, name)(*arguments))
        finally:
            api.hipSetDevice(previous)

    def call(self, name: str, *arguments: Any) -> Any:
        return _checked(self.api, name, self.attempt(name, *arguments))

    def release(self, name: str, handle: Any) -> None:
        """It fails only after a fault, which the next call that does any work reports."""
        with suppress(DeviceError):
            self.call(name, handle)

    def _reserve(self, name: str, size: int, *flags: int) -> int:
        result = self.attempt(name, size, *flags) if size < 2**63 else None
        if result is None or result[0] == _OUT_OF_MEMORY:
            self.api.hipGetLastError()
            raise MemoryError(f"{name} has no room for {size} bytes")
        return int(_checked(self.api, name, result))

    def allocate(self, size: int) -> Memory:
        return self._reserve("hipMalloc", size)

    def free(self, memory: Memory) -> None:
        self.release("hipFree", memory)

    def pin(self, size: int) -> tuple[Any, int]:
        address = self._reserve("hipHostMalloc", size, _HOST_PORTABLE)
        return address, address

    def unpin(self, handle: Any) -> None:
        self.release("hipHostFree", handle)

    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        way = self.api.hipMemcpyKind.hipMemcpyHostToDevice
        self.call("hipMemcpyAsync", memory + offset, host, size, way, queue)

    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        way = self.api.hipMemcpyKind.hipMemcpyDeviceToHost
        self.call("hipMemcpyAsync", host, memory + offset, size, way, queue)

    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        way = self.api.hipMemcpyKind.hipMemcpyDeviceToDevice
        self.call("hipMemcpyAsync", to + to_offset, source + offset, size, way, queue)

    def clear(self, queue: Queue, memory: Memory, offset: int, size: int) -> None:
        self.call("hipMemsetAsync", memory + offset, 0, size, queue)

    def default_queue(self) -> Queue:
        return _NULL_STREAM

    def new_queue(self) -> Queue:
        return int(self.call("hipStreamCreateWithFlags", _STREAM_NON_BLOCKING))

    def destroy_queue(self, queue: Queue) -> None:
        self.release("hipStreamDestroy", queue)

    def finish(self, queue: Queue) -> None:
        self.call("hipStreamSynchronize", queue)

    def record_event(self, queue: Queue, *, timed: bool) -> EventHandle:
        event = self.call("hipEventCreateWithFlags", 0 if timed else _EVENT_DISABLE_TIMING)
        try:
            self.call("hipEventRecord", event, queue)
        except DeviceError:
            self.release("hipEventDestroy", event)
            raise
        return event

    def destroy_event(self, event: EventHandle) -> None:
        self.release("hipEventDestroy", event)

    def reached(self, event: EventHandle) -> bool:
        result = self.attempt("hipEventQuery", event)
        if result[0] == _NOT_READY:
            self.api.hipGetLastError()
            return False
        _checked(self.api, "hipEventQuery", result)
        return True

    def await_event(self, event: EventHandle) -> None:
        self.call("hipEventSynchronize", event)

    def queue_after(self, queue: Queue, event: EventHandle) -> None:
        self.call("hipStreamWaitEvent", queue, event, 0)

    def seconds_between(self, start: EventHandle, end: EventHandle) -> float:
        return float(self.call("hipEventElapsedTime", start, end)) / 1000

    def load(self, image: Image) -> Program:
        return _Program(self, image)

    def close(self) -> None:
        """The runtime's context is not Lanewise's to end."""


class _Program(Program):
    def __init__(self, driver: RocmDriver, image: Image) -> None:
        self.driver = driver
        self.image = image.binary  # which the runtime may go on reading
        self.module = driver.call("hipModuleLoadData", self.image)
        try:
            name = image.symbol.encode()
            self.function = driver.call("hipModuleGetFunction", self.module, name)
            limit = driver.api.hipFunction_attribute.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
            self.max_group = driver.call("hipFuncGetAttribute", limit, self.function)
        except DeviceError:
            driver.release("hipModuleUnload", self.module)
            raise

    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        self.driver.call(
            "hipModuleLaunchKernel",
            self.function,
            *grid.groups,
            *grid.group,
            shared,
            queue,
            [words],
            None,
        )

    def unload(self) -> None:
        self.driver.release("hipModuleUnload", self.module)
