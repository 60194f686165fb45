"""NVIDIA's GPUs, through cuda-bindings' driver API, in the context that PyTorch and CuPy use."""

import ctypes
import threading
from collections.abc import Sequence
from typing import Any

from lanewise.abi.targets import named
from lanewise.devices.gpu.cuda_like import (
    NO_DEVICE,
    OUT_OF_MEMORY,
    CudaLikeDriver,
    ModuleProgram,
    usable_drivers,
)
from lanewise.devices.gpu.driver import Driver, Grid, Image, Memory, Program, Queue, Triple
from lanewise.errors import DeviceError
from lanewise.toolchains import build
from lanewise.toolchains.nvrtc import binding

SHARED_WITHOUT_OPT_IN = 48 * 1024
_NAME_BYTES = 256

_INVALID_VALUE, _INVALID_CONTEXT = 1, 201
_UPDATE = "update NVIDIA's driver"
HINTS = {
    OUT_OF_MEMORY: "the GPU is out of memory",
    3: 'CUDA does not work in a fork of a process that has used it; use the "spawn" start method',
    34: "the libcuda that was found is the toolkit's stub; install NVIDIA's driver",
    46: "another process has the GPU to itself",
    NO_DEVICE: "there is no NVIDIA GPU here, or CUDA_VISIBLE_DEVICES hides them all",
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


def _failure(api: Any, function: str, code: Any) -> DeviceError:
    unknown, name = api.cuGetErrorName(code)
    text = f"error {int(code)}" if unknown else name.decode()
    if int(code) in HINTS:
        text += f": {HINTS[int(code)]}"
    elif not unknown:
        text += f": {api.cuGetErrorString(code)[1].decode()}"
    return DeviceError(f"CUDA's {function} gave {text}")


def _ask(api: Any, function: str, *args: Any) -> Any:
    """The result of a call that needs no context."""
    result = getattr(api, function)(*args)
    if result[0]:
        raise _failure(api, function, result[0])
    return result[-1]


class _Program(ModuleProgram):
    def read_limits(self) -> None:
        self._launch = self.driver.api.cuLaunchKernel
        self.max_group = self._attribute("MAX_THREADS_PER_BLOCK")
        self._static = self._attribute("SHARED_SIZE_BYTES")
        self._allowed = SHARED_WITHOUT_OPT_IN - self._static

    def _attribute(self, name: str) -> int:
        api = self.driver.api
        attribute = getattr(api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return int(self.driver.call("cuFuncGetAttribute", attribute, self.function))

    def _opt_in(self) -> None:
        """Allow the function all the shared memory there is, so that threads which race agree."""
        api, most = self.driver.api, self.driver.target.max_shared - self._static
        attribute = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self.driver.call("cuFuncSetAttribute", self.function, attribute, most)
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
        args = (self.function, x, y, z, width, height, depth, shared, queue, parameters, 0)
        driver = self.driver
        failed, context = driver.current()
        if not failed and int(context) == driver.context_address:  # the usual case of `call`
            (code,) = self._launch(*args)
            if code:
                raise driver.error("cuLaunchKernel", code)
        else:
            driver.call("cuLaunchKernel", *args)


class CudaDriver(CudaLikeDriver):
    """One GPU, driven through `cuda.bindings.driver` or an `api` with the same functions."""

    max_threads = (2**62, 2**62, 2**62)  # only the groups are limited
    exhausted = (OUT_OF_MEMORY, _INVALID_VALUE)

    def __init__(self, api: Any, ordinal: int, toolchain: str) -> None:
        self.api, self.ordinal = api, ordinal
        self._device = _ask(api, "cuDeviceGet", ordinal)
        name = _ask(api, "cuDeviceGetName", _NAME_BYTES, self._device)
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
        return int(_ask(self.api, "cuDeviceGetAttribute", attribute, self._device))

    def _triple(self, name: str) -> Triple:
        x, y, z = (self._attribute(f"{name}_{axis}") for axis in "XYZ")
        return x, y, z

    def _open(self) -> Any:
        with self._opening:
            if self._closed:
                raise DeviceError(f"cuda:{self.ordinal} has been closed, as Python is exiting")
            if self._context is None:
                self._context = _ask(self.api, "cuDevicePrimaryCtxRetain", self._device)
                self.context_address = int(self._context)
            return self._context

    def attempt(self, name: str, *args: Any) -> Any:
        # A thread's current context is also its current device in other libraries.
        api, function = self.api, getattr(self.api, name)
        current = int(_ask(api, "cuCtxGetCurrent"))
        if current == self.context_address:
            return function(*args)
        if not current and self.ordinal == 0:  # to them, no context means device 0
            _ask(api, "cuCtxSetCurrent", self._open())
            return function(*args)
        _ask(api, "cuCtxPushCurrent", self._open())
        try:
            return function(*args)
        finally:
            api.cuCtxPopCurrent()

    def error(self, name: str, code: Any) -> DeviceError:
        return _failure(self.api, name, code)

    def owner(self, address: int) -> int | None:
        """The ordinal of the device that an address belongs to, whichever that is."""
        name = "cuPointerGetAttribute"
        attribute = self.api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        code, ordinal = self.api.cuPointerGetAttribute(attribute, address)
        if int(code) == _INVALID_CONTEXT:
            code, ordinal = self.attempt(name, attribute, address)
        if code and int(code) != _INVALID_VALUE:
            raise self.error(name, code)
        return None if code else int(ordinal)

    def upload(self, queue: Queue, memory: Memory, offset: int, host: int, size: int) -> None:
        self.call("cuMemcpyHtoDAsync", memory + offset, host, size, queue)

    def download(self, queue: Queue, host: int, memory: Memory, offset: int, size: int) -> None:
        self.call("cuMemcpyDtoHAsync", host, memory + offset, size, queue)

    def copy(
        self, queue: Queue, to: Memory, to_offset: int, source: Memory, offset: int, size: int
    ) -> None:
        self.call("cuMemcpyDtoDAsync", to + to_offset, source + offset, size, queue)

    def load(self, image: Image) -> Program:
        return _Program(self, image)

    def close(self) -> None:
        context, self._context = self._context, None
        self._closed, self.context_address = True, -1
        if context is not None:
            self.api.cuDevicePrimaryCtxRelease(self._device)


def drivers(api: Any, toolchain: str) -> list[Driver]:
    _ask(api, "cuInit", 0)
    count = _ask(api, "cuDeviceGetCount")
    return usable_drivers(lambda k: CudaDriver(api, k, toolchain), count, HINTS[NO_DEVICE])


def discover(kind: str) -> list[Driver]:
    api = binding("driver")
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
