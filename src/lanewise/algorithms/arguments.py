"""Checks of the algorithms' arguments. `what` names the argument, as in "sort: keys"."""

import os
from typing import Any, TypeAlias

import numpy as np

from lanewise.abi.buffers import HostArray
from lanewise.capture.arrays import describe_dtype, is_array, remedy
from lanewise.capture.tensors import mark_written
from lanewise.devices import registry
from lanewise.devices.base import Device
from lanewise.devices.sources import as_array
from lanewise.errors import DeviceError

NDArray: TypeAlias = np.ndarray[Any, Any]


def array(what: str, value: Any) -> Any:
    """Return a view of any array that a kernel accepts: NumPy's, or a buffer on a GPU."""
    if not is_array(value):
        is_sequence = isinstance(value, tuple | range)
        advice = "; convert it with np.asarray" if is_sequence else remedy(value)
        raise TypeError(f"{what} must be an array, not {type(value).__name__}{advice}")
    try:
        view = as_array(value)
        describe_dtype(view.dtype)
        if view.dtype.hasobject:
            raise TypeError("has a field of Python objects, which a kernel cannot move")
    except TypeError as error:
        raise TypeError(f"{what} {error}") from None
    return view


def vector(what: str, value: Any) -> Any:
    view = array(what, value)
    if view.ndim != 1:
        raise ValueError(f"{what} must have one axis, but its shape is {view.shape}")
    return view


def writable_vector(what: str, value: Any) -> Any:
    view = vector(what, value)
    if not (view if isinstance(view, np.ndarray) else view._view).flags.writeable:
        raise ValueError(f"{what} is a read-only array")
    if len(view) > 1 and abs(view.strides[0]) < view.itemsize:
        raise ValueError(f"{what} cannot be written, because its items overlap each other")
    mark_written(value)
    return view


def gpu_for(what: str, *views: Any) -> Device | None:
    """Return the GPU that holds any of the arrays, else the one in use. None for the host."""
    device: Any = None
    for view in views:
        if view is not None and not isinstance(view, np.ndarray):
            if device not in (None, view.device):
                raise DeviceError(
                    f"{what}: the arrays are on two devices, {device.name} and {view.device.name}; "
                    "copy one of them with device.array"
                )
            device = view.device
    device = device or registry.in_use.get()
    if device is None and "LANEWISE_DEVICE" in os.environ:
        device = registry.default_device()
    return None if device is None or device._target is None else device


def like(given: Any, result: NDArray) -> Any:
    """Give a result a buffer's methods if the argument was a buffer of the host's devices."""
    return result.view(type(given)) if isinstance(given, HostArray) else result


def check_callable(what: str, value: Any) -> None:
    if not callable(value):
        raise TypeError(f"{what} must be a function, not {type(value).__name__}")
