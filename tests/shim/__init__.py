"""CUDA, HIP and Metal source, run on the host by the real device modules.

| file | is |
| --- | --- |
| `cuda_api.py`, `hip_api.py`, `metal_api.py` | a stand-in for each vendor's API |
| `machine.py`, `runtimes.py` | the memory, streams and events behind them |
| `kernels.py`, `compiling.py` | generated source to a function of the host, under the sanitiser |
| `scheduler.cpp`, `builtins.cpp`, `include/` | threads as fibres, and each vendor's built-ins |

This proves the generated logic, and how the runtime packs arguments and keeps things alive. It says
nothing of a vendor's compiler, driver or memory model.
"""

import functools
import warnings
from contextlib import contextmanager, suppress

from lanewise.devices.gpu import cuda, metal, rocm
from lanewise.devices.gpu.device import GpuDevice
from lanewise.toolchains import build
from lanewise.toolchains.metal import Api
from tests.shim import compiling, kernels
from tests.shim.cuda_api import Cuda
from tests.shim.hip_api import Hip
from tests.shim.machine import FAULTS, Fault
from tests.shim.metal_api import Metal, autorelease_pool

__all__ = ["Fault", "device", "fresh", "other_order", "prebuild", "take_faults"]

TOOLCHAIN = "shim"


def _build(source, target):
    kernels.Kernel(source, target.kind).compile()
    return source.encode()


build.SUBSTITUTES[TOOLCHAIN] = _build


def fresh(name):
    """A new stand-in, and the drivers of its two devices."""
    compiling.scheduler()
    if name == "metal-shim":
        api = Metal(backwards=True)
        return api, metal.drivers(Api(api, autorelease_pool), TOOLCHAIN, cores=2)
    module, api = {
        "cuda-shim": lambda: (cuda, Cuda()),
        "rocm-shim": lambda: (rocm, Hip("gfx1100", 32, backwards=True)),
        "rocm64-shim": lambda: (rocm, Hip("gfx942:sramecc+:xnack-", 64)),
    }[name]()
    return api, module.drivers(api, TOOLCHAIN)


@functools.cache
def _shared(name):
    api, drivers = fresh(name)
    names = name, f"{name}:1"
    return api, [*map(GpuDevice, drivers, names)]


def device(name, ordinal=0):
    """Raises `DeviceError` if the host cannot build the shim."""
    return _shared(name)[1][ordinal]


@contextmanager
def other_order(name):
    """Run groups, and the threads of each, the other way round."""
    api = _shared(name)[0]
    api.backwards = not api.backwards
    try:
        yield
    finally:
        api.backwards = not api.backwards


def rehearse(chosen, launches):
    """The kernels that these functions of a device launch. Each is called, but no kernel runs.

    Whatever one raises or warns of is left for the real launch.
    """
    chosen.synchronize()
    with kernels.rehearsal() as asked, warnings.catch_warnings(action="ignore"):
        for launch in launches:
            with suppress(Exception):
                launch(chosen)
        chosen.synchronize()
    return [*asked.values()]


def prebuild(name, launches):
    """Compile what `rehearse` finds as one translation unit, which is several times quicker."""
    kernels.compile_all(rehearse(device(name), launches))


def take_faults():
    """Those since the last call, including any that a finaliser or an `except` swallowed."""
    found, FAULTS[:] = [*FAULTS], []
    return found
