"""The devices that tests run on, by the names that `--devices` and `LANEWISE_REQUIRE` take.

`python -m tests.harness.devices` prints the names of the real GPUs that are present.
"""

import functools
import os
from typing import NamedTuple

import pytest

import lanewise as lw

HOSTS = ("cpu", "python")
# "pocl" is PoCL's OpenCL device, which has no sub-groups. "opencl" is the first of any other maker.
OPENCL = ("opencl", "spirv", "pocl")
# Generated source, compiled for the host and driven through a stand-in for the vendor's API.
SHIMS = ("cuda-shim", "rocm-shim", "rocm64-shim", "metal-shim")
HARDWARE = ("cuda", "rocm", "metal")
GPUS = (*OPENCL, *SHIMS, *HARDWARE)
ALL = (*HOSTS, *GPUS)
# Where a test runs unless it is marked `devices(...)`, or `--devices` says otherwise.
USUAL = (*HOSTS, "opencl", *HARDWARE)
# For tests of many small kernels: a shim compiles in a fraction of OpenCL's time.
QUICK = (*HOSTS, "cuda-shim", *HARDWARE)


class Traits(NamedTuple):
    """What a kernel's meaning depends on, besides its text."""

    warp_size: int = 32
    doubles: bool = True
    wide_atomics: bool = True


HOST_TRAITS = Traits()


def traits(device):
    found = lw.device(device)
    if found.kind in HOSTS:
        return Traits(found.warp_size)
    return Traits(found.warp_size, found._target.doubles, found._target.wide_atomics)


def names_in(text):
    return [name for name in text.replace(" ", "").split(",") if name]


def _is_pocl(device):
    facts = f"{device.description} {device._target}".lower()
    return "pocl" in facts or "portable computing language" in facts


def _opencl(name):
    lw.device("opencl")  # for its reason, if there is none at all
    for device in lw.devices():
        if device.kind == "opencl" and _is_pocl(device) == (name == "pocl"):
            return device
    raise lw.DeviceError(
        "no OpenCL device is PoCL's: install pocl-opencl-icd"
        if name == "pocl"
        else "the only OpenCL device is PoCL's: install a vendor's driver, or intel-opencl-rt"
    )


@functools.cache
def _find(name):
    try:
        if name in SHIMS:
            from tests import shim

            return shim.device(name)
        return _opencl(name) if name in ("opencl", "pocl") else lw.device(name)
    except lw.DeviceError as error:
        return str(error)


def resolve(name):
    """The `Device` that tests know by this name. Raises `lw.DeviceError` if it is missing."""
    found = _find(name)
    if isinstance(found, str):
        raise lw.DeviceError(found)
    return found


def require(name, reason):
    """End a test for want of a device or a tool: a skip, unless `LANEWISE_REQUIRE` names it."""
    __tracebackhide__ = True
    if name in names_in(os.environ.get("LANEWISE_REQUIRE", "")):
        pytest.fail(f"LANEWISE_REQUIRE names {name}, which is missing: {reason}", pytrace=False)
    pytest.skip(f"no {name}: {reason}")


def present(name):
    """As `resolve`, but a missing device ends the test as `require` does."""
    found = _find(name)
    if isinstance(found, str):
        require(name, found)
    return found


def real_gpus():
    found = {name: _find(name) for name in (*HARDWARE, "opencl", "spirv")}
    return [
        name
        for name, device in found.items()
        if not isinstance(device, str) and not device._driver.is_cpu
    ]


if __name__ == "__main__":
    if not real_gpus():
        raise SystemExit("No GPU was found. `python -m lanewise devices` says why.")
    print(",".join(real_gpus()))
