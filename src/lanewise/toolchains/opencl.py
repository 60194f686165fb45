"""Compiles OpenCL C or a SPIR-V module to one device's binary, with that device's driver."""

import functools
import importlib.util
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.errors import DeviceError
from lanewise.toolchains import opencl_devices
from lanewise.toolchains.refusals import refusal


def version() -> str:
    """Return a constant, since the driver compiles, and its version is in a target's `arch`."""
    if not importlib.util.find_spec("pyopencl"):
        opencl_devices.binding()
    return "OpenCL"


@functools.cache
def _context(arch: str) -> Any:
    """Make a context for the device that `arch` names, or for the first if it is empty."""
    for device in opencl_devices.listed():
        if arch in ("", opencl_devices.identity(device)):
            return opencl_devices.binding().Context([device])
    raise DeviceError(f"the compiler's process cannot find the OpenCL device {arch!r}")


def build(source: str | bytes, target: GpuTarget) -> bytes:
    cl, context = opencl_devices.binding(), _context(target.arch)
    (device,) = context.devices
    if not opencl_devices.target_of(device, "opencl", "").exact_division:
        target = target._replace(exact_division=False)
    # `pyopencl.Program` would add options, warnings and a disk cache of its own.
    program = None
    try:
        if isinstance(source, str):
            program = cl._cl._Program(context, source.encode(errors="replace"))
        else:
            program = cl._cl._create_program_with_il(context, source)
        program._build(opencl_devices.options(target, source=isinstance(source, str)), [device])
        return bytes(program.get_info(cl.program_info.BINARIES)[0])
    except cl.Error as error:
        log = program.get_build_info(device, cl.program_build_info.LOG) if program else ""
        raise refusal(f"The compiler of {device.platform.name}", log or str(error)) from None
