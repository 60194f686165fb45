"""Brings arguments into a device's memory, and results back to where the arguments were."""

from typing import Any

import numpy as np

from lanewise.algorithms import layout
from lanewise.devices.base import Device


def flat(device: Device, a: Any) -> Any:
    """Return the items in row-major order as a vector on the device; a view if evenly spaced."""
    if isinstance(a, np.ndarray):
        return device.array(a).reshape(-1)
    if a.ndim == 1:
        return a
    if a.size and layout.evenly_spaced(a._view):
        return a._with(a._view.reshape(-1))
    return a.copy().reshape(-1)


def bring_back(argument: Any, result: Any) -> Any:
    """Copy the result to host memory if the argument was there."""
    return np.asarray(result.numpy()) if isinstance(argument, np.ndarray) else result
