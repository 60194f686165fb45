"""Asks each vendor's module, once, which devices it has."""

import importlib
from typing import Any

from lanewise.errors import DeviceError
from lanewise.support.forks import LOCK

_MODULES = {"spirv": "opencl"}

_found: dict[str, list[Any]] = {}


def discover(kind: str) -> list[Any]:
    """A failure is not remembered, since its remedy may have been applied by the next call."""
    if kind not in _found:
        with LOCK:
            if kind not in _found:
                _found[kind] = _devices(kind)
    _found[kind][0]._check_usable()
    return _found[kind]


def _devices(kind: str) -> list[Any]:
    name = _MODULES.get(kind, kind)
    # A driver that was started before a fork may hang in the child at its first call.
    for other, devices in _found.items():
        if _MODULES.get(other, other) == name:
            devices[0]._check_usable()
    try:
        drivers = importlib.import_module(f"{__package__}.{name}").discover(kind)
    except DeviceError as error:
        raise DeviceError(f"{kind} cannot be used: {error}") from None
    except Exception as error:  # one vendor's broken installation must not hide the others
        raise DeviceError(f"{kind} cannot be used: its driver gave {error!r}") from error
    from lanewise.devices.gpu.device import GpuDevice

    return [*map(GpuDevice, drivers)]
