"""AMD GPUs, through the HIP runtime and AMD's binding to it."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

from lanewise.abi import targets
from lanewise.devices.gpu.cuda_like import NO_DEVICE, CudaLikeDriver, ModuleProgram, usable_drivers
from lanewise.devices.gpu.driver import Driver, Grid, Image, Memory, Program, Queue
from lanewise.errors import DeviceError
from lanewise.toolchains import build

# HIP's names for CUDA's functions, where more than the prefix differs.
_NAMES = {
    "cuMemAlloc": "hipMalloc",
    "cuMemFree": "hipFree",
    "cuMemHostAlloc": "hipHostMalloc",
    "cuMemFreeHost": "hipHostFree",
    "cuMemsetD8Async": "hipMemsetAsync",
    "cuStreamCreate": "hipStreamCreateWithFlags",
    "cuEventCreate": "hipEventCreateWithFlags",
}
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
    if code and code != NO_DEVICE:
        raise _error(api, "hipGetDeviceCount", code)
    return usable_drivers(lambda k: RocmDriver(api, k, toolchain), 0 if code else count, _NO_GPU)


def _hip_name(name: str) -> str:
    return _NAMES.get(name) or (f"hip{name[2:]}" if name.startswith("cu") else name)


def _error(api: Any, name: str, code: Any) -> DeviceError:
    api.hipGetLastError()  # or PyTorch, which shares the runtime, takes the error for its own
    return DeviceError(f"{name} failed: {api.hipGetErrorString(code)[1]} ({code.name})")


def _ask(api: Any, name: str, *args: Any) -> Any:
    """The result of a call that needs no current device."""
    result = getattr(api, name)(*args)
    if result[0]:
        raise _error(api, name, result[0])
    return result[-1]


class RocmDriver(CudaLikeDriver):
    def __init__(self, api: Any, ordinal: int, toolchain: str) -> None:
        self.api, self.ordinal = api, ordinal
        facts = _ask(api, "hipGetDeviceProperties", ordinal)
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

    def attempt(self, name: str, *args: Any) -> Any:
        api, function = self.api, getattr(self.api, _hip_name(name))
        previous = _ask(api, "hipGetDevice")
        if previous == self.ordinal:
            return function(*args)
        try:
            _ask(api, "hipSetDevice", self.ordinal)
            return function(*args)
        finally:
            api.hipSetDevice(previous)

    def error(self, name: str, code: Any) -> DeviceError:
        return _error(self.api, _hip_name(name), code)

    def dismiss_error(self) -> None:
        self.api.hipGetLastError()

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

    def load(self, image: Image) -> Program:
        return _Program(self, image)

    def close(self) -> None:
        """Do nothing, since the runtime's context is not Lanewise's to end."""


class _Program(ModuleProgram):
    def read_limits(self) -> None:
        limit = self.driver.api.hipFunction_attribute.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        self.max_group = self.driver.call("hipFuncGetAttribute", limit, self.function)

    def launch(
        self, queue: Queue, grid: Grid, shared: int, words: bytes, buffers: Sequence[Memory]
    ) -> None:
        args = (self.function, *grid.groups, *grid.group, shared, queue, [words], None)
        self.driver.call("hipModuleLaunchKernel", *args)
