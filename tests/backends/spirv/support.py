"""Modules for the registered kernels, and the tools that read them."""

import shutil
import subprocess
import warnings

import lanewise as lw
from lanewise.abi.targets import ALL_FLOAT_ADDS, GpuTarget, named
from lanewise.devices.base import Device
from tests.harness import devices

# What a module may assume: nothing optional, or every Khronos extension that Lanewise can use.
TARGETS = {
    "plain": named("spirv"),
    "extended": GpuTarget("spirv", float_adds=ALL_FLOAT_ADDS, standard="CL3.0"),
}


class _Absent(Device):
    """Stands for a target, whatever drivers are here."""

    def __init__(self, target):
        self._target = target


def tool(name):
    """The path of a program, which Debian may have given a version number."""
    for suffix in ("", *(f"-{version}" for version in range(30, 14, -1))):
        if path := shutil.which(name + suffix):
            return path
    return devices.require(name.removeprefix("ld."), "it is not on PATH")


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def save_module(case, target, folder):
    return save_kernel(lw.kernel(**case.options)(case.function), case.arguments(), target, folder)


def save_kernel(kernel, arguments, target, folder):
    with warnings.catch_warnings(action="ignore"):
        binary = kernel.compile(*arguments, target=_Absent(TARGETS[target])).binary
    path = folder / "module.spv"
    path.write_bytes(binary)
    return path
