"""Checks source with Metal's run-time compiler.

It gives no binary that a program may keep, and has a disk cache of its own. So `build` shows that
the compiler takes the source, and returns that source for the device to compile again.
"""

import importlib
import importlib.util
import platform
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from lanewise.abi.targets import GpuTarget
from lanewise.errors import CompileError, DeviceError
from lanewise.toolchains.refusals import refusal

_OLDEST_MACOS = 12  # which has version 2.4 of the language


class Api(NamedTuple):
    """The framework, and a maker of autorelease pools: no Python thread drains one by itself."""

    metal: Any
    pool: Callable[[], AbstractContextManager[Any]]


def version() -> str:
    if sys.platform != "darwin":
        raise DeviceError("Metal needs macOS")
    return _macos_version()


def _macos_version() -> str:
    if importlib.util.find_spec("Metal") is None:
        raise DeviceError("Metal's binding is not installed: pip install pyobjc-framework-Metal")
    release = platform.mac_ver()[0]
    major = int(release.partition(".")[0] or 0)
    # To a Python that was built for an old system, every later one is 10.16.
    if 0 < major < _OLDEST_MACOS and release != "10.16":
        raise DeviceError(f"Lanewise needs macOS {_OLDEST_MACOS} or later, and this is {release}")
    return f"macOS {release} {platform.release()}"


def load_api() -> Api:
    try:
        metal, objc = map(importlib.import_module, ("Metal", "objc"))
    except ImportError as error:
        raise DeviceError(
            f"Metal's binding cannot be loaded ({error}): pip install pyobjc-framework-Metal"
        ) from None
    return Api(metal, objc.autorelease_pool)


def _is_recent(options: Any) -> bool:
    """Whether this is macOS 15 or later, with version 3.2 of the language."""
    return bool(options.respondsToSelector_("setMathMode:"))


def _options(metal: Any, device: Any) -> Any:
    """Make compile options. They name the language's version, whose default follows an SDK."""
    options = metal.MTLCompileOptions.alloc().init()
    if _is_recent(options):
        options.setMathMode_(metal.MTLMathModeSafe)
        options.setMathFloatingPointFunctions_(metal.MTLMathFloatingPointFunctionsPrecise)
        options.setLanguageVersion_(metal.MTLLanguageVersion3_2)
    else:
        options.setFastMathEnabled_(False)
        third = device.supportsFamily_(metal.MTLGPUFamilyMetal3)
        options.setLanguageVersion_(
            metal.MTLLanguageVersion3_0 if third else metal.MTLLanguageVersion2_4
        )
    return options


def library(api: Api, device: Any, source: str) -> Any:
    with api.pool():
        options = _options(api.metal, device)
        if "\n#define GLOBAL coherent" in source and not _is_recent(options):
            raise CompileError("on Metal, lw.atomic.fence() needs macOS 15 or later")
        made, error = device.newLibraryWithSource_options_error_(source, options, None)
        if made is None:  # warnings come as an error too, beside a library
            raise refusal("Metal's compiler", str(error.localizedDescription()))
        return made


def build(source: str, target: GpuTarget, api: Api | None = None) -> bytes:
    api = api or load_api()
    with api.pool():
        devices = list(api.metal.MTLCopyAllDevices())
        if not devices:
            raise DeviceError("Metal finds no GPU, and its compiler needs one")
        same = (device for device in devices if device.name() == target.arch)
        library(api, next(same, devices[0]), source)
    return source.encode()
