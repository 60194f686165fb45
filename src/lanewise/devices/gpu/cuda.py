"""NVIDIA's GPUs, through cuda-bindings' driver API, in the context that PyTorch and CuPy use."""

import ctypes
import importlib
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from lanewise.abi.targets import named
from lanewise.devices.gpu.driver import (
    Driver,
    EventHandle,
    Grid,
    Image,
    Memory,
    Program,
    Queue,
    Triple,
)
from lanewise.errors import DeviceError
from lanewise.toolchains import build
from lanewise.toolchains.nvrtc import INSTALL

_LEGACY_STREAM = 1
_NON_BLOCKING_STREAM = 1
_UNTIMED_EVENT = 2
_PORTABLE_HOST_MEMORY = 1
SHARED_WITHOUT_OPT_IN = 48 * 1024
_NAME_BYTES = 256

_INVALID_VALUE, _OUT_OF_MEMORY, _INVALID_CONTEXT, _NOT_READY = 1, 2, 201, 600
_UPDATE = "update NVIDIA's driver"
HINTS = {
    _OUT_OF_MEMORY: "the GPU is out of memory",
    3: 'CUDA does not work in a fork of a process that has used it; use the "spawn" start method',
    34: "the libcuda that was found is the toolkit's stub; install NVIDIA's driver",
    46: "another process has the GPU to itself",
    100: "there is no NVIDIA GPU here, or CUDA_VISIBLE_DEVICES hides them all",
    701: "the kernel needs too many registers for a group of this size",
    803: "the driver's library and its kernel module differ; reboot, or reinstall the driver",
    **dict.fromkeys((200, 209, 218, 222), f"the driver may be older than NVRTC; {_UPDATE}"),
    # These stick: every later call in the process gives the same.
    **dict.fromkeys(
        (214, 226, 702, 710, 715, 719, 721, 810, 911),
        "work has failed on the GPU, and CUDA cannot be used again until the process restarts",
    ),
    **dict.fromkeys(
        (700, 714, 716, 717, 718),
        "a kernel has gone outside its memory, perhaps one with checks off or another library's, "
        "and CUDA cannot be used again until the process restarts",
    ),
}


def _failure(api: Any, function: Callable[..., Any], code: Any) -> DeviceError:
    unknown, name = api.cuGetErrorName(code)
    text = f"error {int(code)}" if unknown else name.decode()
    if int(code) in HINTS:
        text += f": {HINTS[int(code)]}"
    elif not unknown:
        text += f": {api.cuGetErrorString(code)[1].decode()}"
    return DeviceError(f"CUDA's {function.__name__} gave {text}")


def _ask(api: Any, function: Callable[..., Any], *args: Any) -> Any:
    """A call that needs no context."""
    result = function(*args)
    if result[0]:
        raise _failure(api, function, result[0])
    return result[-1]


class _Kernel(Program):
    def __init__(self, driver: "CudaDriver", module: Any, symbol: str) -> None:
        self._driver, self._module = driver, module
        api = driver.api
        self._launch = api.cuLaunchKernel
        self._function = driver.call(api.cuModuleGetFunction, module, symbol.encode())
        self.max_group = self._attribute("MAX_THREADS_PER_BLOCK")
        self._static = self._attribute("SHARED_SIZE_BYTES")
        self._allowed = SHARED_WITHOUT_OPT_IN - self._static

    def _attribute(self, name: str) -> int:
        api = self._driver.api
        attribute = getattr(api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return int(self._driver.call(api.cuFuncGetAttribute, attribute, self._function))

    def _opt_in(self) -> None:
        """To all there is, so that threads which race here agree."""
        api, most = self._driver.api, self._driver.target.max_shared - self._static
        attribute = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self._driver.call(api.cuFuncSetAttribute, self._function, attribute, most)
        self._allowed = most

    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        if shared > self._allowed:
            self._opt_in()
        # The address of a pointer to the words is a list of one parameter, with nothing copied.
        pointer = ctypes.c_char_p(words)
        parameters = ctypes.addressof(pointer)
        (x, y, z), (width, height, depth) = grid
        args = (self._function, x, y, z, width, height, depth, shared, queue, parameters, 0)
        driver = self._driver
        failed, context = driver.current()
        if not failed and int(context) == driver.context_address:  # the usual case of `call`
            (code,) = self._launch(*args)
            if code:
                raise _failure(driver.api, self._launch, code)
        else:
            driver.call(self._launch, *args)

    def unload(self) -> None:
        self._driver.release(self._driver.api.cuModuleUnload, self._module)


class CudaDriver(Driver):
    """`api` is `cuda.bindings.driver`, or something with the same functions."""

    max_threads = (2**62, 2**62, 2**62)  # only the groups are limited
    forward_progress = True

    def __init__(self, api: Any, ordinal: int, toolchain: str) -> None:
        self.api, self.ordinal = api, ordinal
        self._device = _ask(api, api.cuDeviceGet, ordinal)
        name = _ask(api, api.cuDeviceGetName, _NAME_BYTES, self._device)
        self.description = name.partition(b"\0")[0].decode(errors="replace").strip()
        major, minor = (
            self._attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR")
        )
        try:
            target = named("cuda", f"sm_{major}{minor}")
        except DeviceError:
            raise DeviceError(
                f"{self.description} has compute capability {major}.{minor}, and 7.5 is the least"
            ) from None
        self.target = target._replace(
            max_shared=self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            max_group=self._attribute("MAX_THREADS_PER_BLOCK"),
            toolchain=toolchain,
        )
        self.compute_units = self._attribute("MULTIPROCESSOR_COUNT")
        self.max_groups = self._triple("MAX_GRID_DIM")
        self.max_group_shape = self._triple("MAX_BLOCK_DIM")
        self.current = api.cuCtxGetCurrent
        self._opening = threading.RLock()
        self._context: Any = None
        self.context_address = -1
        self._closed = False

    def _attribute(self, name: str) -> int:
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_ask(self.api, self.api.cuDeviceGetAttribute, attribute, self._device))

    def _triple(self, name: str) -> Triple:
        x, y, z = (self._attribute(f"{name}_{axis}") for axis in "XYZ")
        return x, y, z

    def _open(self) -> Any:
        with self._opening:
            if self._closed:
                raise DeviceError(f"cuda:{self.ordinal} has been closed, as Python is exiting")
            if self._context is None:
                self._context = _ask(self.api, self.api.cuDevicePrimaryCtxRetain, self._device)
                self.context_address = int(self._context)
            return self._context

    def _attempt(self, function: Callable[..., Any], *args: Any) -> Any:
        """A thread's current context is also its current device in other libraries, so keep it."""
        api, current = self.api, int(_ask(self.api, self.current))
        if current == self.context_address:
            return function(*args)
        if not current and self.ordinal == 0:  # to them, no context means device 0
            _ask(api, api.cuCtxSetCurrent, self._open())
            return function(*args)
        _ask(api, api.cuCtxPushCurrent, self._open())
        try:
            return function(*args)
        finally:
            api.cuCtxPopCurrent()

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """The value of a call in this device's context."""
        result = self._attempt(function, *args)
        if result[0]:
            raise _failure(self.api, function, result[0])
        return result[-1]

    def release(self, function: Callable[..., Any], handle: Any) -> None:
        """It fails only once the context is lost, and the resource has gone with that."""
        with suppress(DeviceError):
            self._attempt(function, handle)

    def _reserve(self, function: Callable[..., Any], size: int, *flags: int) -> int:
        if size >= 2**63:
            raise MemoryError
        code, address = self._attempt(function, size, *flags)
        if int(code) in (_OUT_OF_MEMORY, _INVALID_VALUE):
            raise MemoryError
        if code:
            raise _failure(self.api, function, code)
        return int(address)

    def allocate(self, size: int) -> Memory:
        return self._reserve(self.api.cuMemAlloc, size)

    def free(self, memory: Memory) -> None:
        self.release(self.api.cuMemFree, memory)

    def pin(self, size: int) -> tuple[Any, int]:
        address = self._reserve(self.api.cuMemHostAlloc, size, _PORTABLE_HOST_MEMORY)
        return address, address

    def unpin(self, handle: Any) -> None:
        self.release(self.api.cuMemFreeHost, handle)

    def owner(self, address: int) -> int | None:
        """The ordinal of the device that an address belongs to, whichever that is."""
        function = self.api.cuPointerGetAttribute
        attribute = self.api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        code, ordinal = function(attribute, address)
        if int(code) == _INVALID_CONTEXT:
            code, ordinal = self._attempt(function, attribute, address)
        if code and int(code) != _INVALID_VALUE:
            raise _failure(self.api, function, code)
        return None if code else int(ordinal)

    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        self.call(self.api.cuMemcpyHtoDAsync, memory + offset, host, size, queue)

    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        self.call(self.api.cuMemcpyDtoHAsync, host, memory + offset, size, queue)

    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        self.call(self.api.cuMemcpyDtoDAsync, to + to_offset, source + offset, size, queue)

    def clear(self, queue: Queue, memory: Memory, offset: int, size: int) -> None:
        self.call(self.api.cuMemsetD8Async, memory + offset, 0, size, queue)

    def default_queue(self) -> Queue:
        return _LEGACY_STREAM

    def new_queue(self) -> Queue:
        return int(self.call(self.api.cuStreamCreate, _NON_BLOCKING_STREAM))

    def destroy_queue(self, queue: Queue) -> None:
        if queue != _LEGACY_STREAM:
            self.release(self.api.cuStreamDestroy, queue)

    def finish(self, queue: Queue) -> None:
        self.call(self.api.cuStreamSynchronize, queue)

    def record_event(self, queue: Queue, *, timed: bool) -> EventHandle:
        event = self.call(self.api.cuEventCreate, 0 if timed else _UNTIMED_EVENT)
        try:
            self.call(self.api.cuEventRecord, event, queue)
        except BaseException:
            self.destroy_event(event)
            raise
        return event

    def destroy_event(self, event: EventHandle) -> None:
        self.release(self.api.cuEventDestroy, event)

    def reached(self, event: EventHandle) -> bool:
        (code,) = self._attempt(self.api.cuEventQuery, event)
        if code and int(code) != _NOT_READY:
            raise _failure(self.api, self.api.cuEventQuery, code)
        return not code

    def await_event(self, event: EventHandle) -> None:
        self.call(self.api.cuEventSynchronize, event)

    def queue_after(self, queue: Queue, event: EventHandle) -> None:
        self.call(self.api.cuStreamWaitEvent, queue, event, 0)

    def seconds_between(self, start: EventHandle, end: EventHandle) -> float:
        return float(self.call(self.api.cuEventElapsedTime, start, end)) / 1000

    def load(self, image: Image) -> Program:
        module = self.call(self.api.cuModuleLoadData, image.binary)
        try:
            return _Kernel(self, module, image.symbol)
        except BaseException:
            self.release(self.api.cuModuleUnload, module)
            raise

    def close(self) -> None:
        context, self._context = self._context, None
        self._closed, self.context_address = True, -1
        if context is not None:
            self.api.cuDevicePrimaryCtxRelease(self._device)


def drivers(api: Any, toolchain: str) -> list[Driver]:
    """A GPU that cannot be used is left out, and the others keep CUDA's own ordinals."""
    _ask(api, api.cuInit, 0)
    found: list[Driver] = []
    reason = DeviceError(HINTS[100])
    for ordinal in range(_ask(api, api.cuDeviceGetCount)):
        try:
            found.append(CudaDriver(api, ordinal, toolchain))
        except DeviceError as error:
            reason = error
    if not found:
        raise reason
    return found


def discover(kind: str) -> list[Driver]:
    try:
        api = importlib.import_module("cuda.bindings.driver")
    except ImportError as error:
        raise DeviceError(f"CUDA needs the cuda-bindings package ({error}): {INSTALL}") from None
    try:
        code, release = api.cuDriverGetVersion()
    except (RuntimeError, OSError):
        raise DeviceError("CUDA needs an NVIDIA GPU and its driver: install that driver") from None
    # The bindings load the NVRTC of their own major version, whose cubins need such a driver.
    needed = api.CUDA_VERSION // 1000
    if not code and release // 1000 < needed:
        older = ', or: pip install "cuda-bindings<13" nvidia-cuda-nvrtc-cu12'
        raise DeviceError(
            f"the driver supports CUDA {release // 1000}.{release % 1000 // 10}, and cuda-bindings "
            f"is for CUDA {needed}; {_UPDATE}{older if release // 1000 == 12 else ''}"
        )
    try:
        toolchain = build.version(kind)
    except DeviceError:  # bundled kernels need no compiler, and any other will say what is missing
        toolchain = ""
    return drivers(api, toolchain)
