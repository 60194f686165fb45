"""Lists the OpenCL devices and the target of each, for both the compiler and the runtime."""

import ctypes
import functools
import glob
import importlib
import os
import re
import site
import sys
import threading
from contextlib import suppress
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.errors import DeviceError

INSTALL = "pip install pyopencl"
INSTALL_DRIVER = (
    "install your GPU's OpenCL driver, or for an x86-64 processor: "
    "pip install intel-opencl-rt intel-cmplr-lib-rt"
)
_INTEL_LIBRARY = "libintelocl.so"
POCL = "Portable Computing Language"
_WARP = 32
_MAX_GROUP = 1024

_SHUFFLES = {"cl_intel_required_subgroup_size", "cl_intel_subgroups", "cl_khr_subgroup_ballot"}
_WIDE_ATOMICS = {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"}
# Queries that pyopencl does not know, and the bits of their answers.
_SUB_GROUP_SIZES = 0x4108
_FLOAT_ATOMICS = {"f32": 0x4231, "f64": 0x4232}
_ADDS = {"global": 1 << 1, "shared": 1 << 17}

_listing = threading.Lock()


def binding() -> Any:
    try:
        return importlib.import_module("pyopencl")
    except ImportError as error:
        raise DeviceError(f"OpenCL needs the pyopencl package ({error}): {INSTALL}") from None


def native(name: str, *parameters: Any, result: Any = ctypes.c_int32) -> Any:
    """Find the C function that pyopencl would call: a preloaded one, or else the loader's."""
    prototype = ctypes.CFUNCTYPE(result, *parameters)
    if sys.platform == "win32":
        return prototype((name, ctypes.CDLL("OpenCL")))
    try:
        return prototype((name, ctypes.CDLL(None)))
    except AttributeError:
        return prototype((name, ctypes.CDLL(binding()._cl.__file__)))


def _unregistered_intel() -> str | None:
    """Find the runtime of Intel's wheel, which registers it under a path that does not exist."""
    if os.environ.keys() & {"OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"}:
        return None
    for registration in glob.glob("/etc/OpenCL/vendors/*.icd"):
        with suppress(OSError), open(registration, errors="replace") as file:
            if _INTEL_LIBRARY in (path := file.read().strip()) and os.path.exists(path):
                return None
    # A wheel's data goes under the prefix whose lib/pythonX.Y/site-packages it is installed in.
    folders = [os.path.join(prefix, "lib") for prefix in (sys.prefix, site.getuserbase())]
    folders += [os.path.dirname(os.path.dirname(folder)) for folder in sys.path]
    paths = (os.path.join(folder, _INTEL_LIBRARY) for folder in folders if os.path.isabs(folder))
    return next(filter(os.path.exists, paths), None)


def _platforms() -> list[Any]:
    """List the platforms. The loader reads its settings once, so children need not get them."""
    cl, intel = binding(), _unregistered_intel()
    if intel:
        os.environ["OCL_ICD_FILENAMES"] = intel
    try:
        return list(cl.get_platforms())
    except cl.Error:
        return []
    finally:
        if intel:
            del os.environ["OCL_ICD_FILENAMES"]


def is_cpu(device: Any) -> bool:
    return bool(device.type & binding().device_type.CPU)


def _is_intel_cpu(device: Any) -> bool:
    return is_cpu(device) and "Intel" in device.platform.name


def _release(text: str) -> tuple[int, int]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _is_usable(device: Any) -> bool:
    """Whether a device can run kernels. The embedded profile may lack 64-bit integers."""
    return bool(
        device.available
        and device.compiler_available
        and device.endian_little
        and device.type & (binding().device_type.CPU | binding().device_type.GPU)
        and _release(device.opencl_c_version) >= (1, 2)
        and (device.profile == "FULL_PROFILE" or "cles_khr_int64" in device.extensions)
    )


@functools.cache
def _listed() -> list[Any]:
    found: list[Any] = []
    for platform in _platforms():
        with suppress(binding().Error):  # a driver whose hardware is absent
            found += filter(_is_usable, platform.get_devices())
    return sorted(found, key=lambda device: (is_cpu(device), not _is_intel_cpu(device)))


def listed() -> list[Any]:
    """List the GPUs, then Intel's CPU runtime, then other CPU runtimes. Raise if none."""
    with _listing:
        found = _listed()
    if not found:
        raise DeviceError(f"there is no device with OpenCL 1.2 or later; {INSTALL_DRIVER}")
    return found


def identity(device: Any) -> str:
    """Name a device so that equal names take the same binaries, as a processor's would not."""
    vectors = f"{device.native_vector_width_float} floats"
    return " / ".join((device.platform.name, device.name.strip(), device.driver_version, vectors))


def takes_spirv(device: Any) -> bool:
    if _release(device.version) < (2, 1) or device.address_bits != 64:
        return False
    with suppress(binding().Error, AttributeError):
        return "SPIR-V" in device.il_version
    return False


def _words(device: Any, query: int) -> list[int]:
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    get = native("clGetDeviceInfo", pointer, ctypes.c_uint32, size, pointer, pointer)
    answer = (ctypes.c_uint64 * 32)()
    failed = get(device.int_ptr, query, ctypes.sizeof(answer), answer, None)
    return [0] if failed else list(answer)


def _standard(device: Any) -> str:
    if _release(device.version) >= (3, 0):
        with suppress(binding().Error, AttributeError):
            if any(item.version >> 22 >= 3 for item in device.opencl_c_all_versions):
                return "CL3.0"
    return "CL2.0" if _release(device.opencl_c_version) >= (2, 0) else "CL1.2"


def _float_adds(device: Any, types: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        f"{name} {space}"
        for name in types
        for space, bit in _ADDS.items()
        if _words(device, _FLOAT_ATOMICS[name])[0] & bit
    )


def target_of(device: Any, kind: str, toolchain: str) -> GpuTarget:
    extensions, standard = set(device.extensions.split()), _standard(device)
    doubles, wide = "cl_khr_fp64" in extensions, extensions >= _WIDE_ATOMICS
    adds = "cl_ext_float_atomics" in extensions and standard != "CL1.2"
    rounds = device.single_fp_config & binding().device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    return GpuTarget(
        kind,
        identity(device),
        _WARP,
        shuffles=extensions >= _SHUFFLES and _WARP in _words(device, _SUB_GROUP_SIZES),
        doubles=doubles,
        wide_atomics=wide,
        float_adds=_float_adds(device, ("f32", "f64")[: 1 + (doubles and wide)]) if adds else (),
        # Intel's CPU runtime does not claim it, but takes the option and rounds correctly.
        exact_division=bool(rounds) or _is_intel_cpu(device),
        max_shared=device.local_mem_size,
        max_group=min(device.max_work_group_size, _MAX_GROUP),
        standard=standard,
        toolchain=toolchain,
        on_cpu=is_cpu(device),
        loops_over_threads=device.platform.name == POCL,
    )


def options(target: GpuTarget, *, source: bool) -> bytes:
    chosen = [f"-cl-std={target.standard}"] if source and target.standard else []
    if target.exact_division:
        chosen.append("-cl-fp32-correctly-rounded-divide-sqrt")
    if not target.optimises:
        chosen.append("-cl-opt-disable")
    return " ".join(chosen).encode()
