"""The arrays that devices hand out, as far as the compiler and the launcher need to know them."""

import ctypes
import sys
from typing import Any

import numpy as np

# Where a target has no addresses, every allocation is said to begin here.
ORIGIN = 1 << 40

_LOWEST = 16
_ADDRESS_SPACE = (ctypes.c_char * (sys.maxsize - _LOWEST)).from_address(_LOWEST)


class DeviceView(np.ndarray[Any, Any]):
    """A NumPy array that points at a device's memory. Reading an element would crash the process.

    It holds the address, shape, strides and dtype, so NumPy makes further views of it, and the
    launcher checks it as it checks any array.
    """

    def __repr__(self) -> str:
        return f"<layout {self.shape} {self.dtype} {self.strides}>"

    __str__ = __repr__


def device_view(address: int, shape: Any, dtype: np.dtype[Any], strides: Any = None) -> DeviceView:
    """A view of the device's memory at an address, which may be null if there are no elements."""
    return DeviceView(shape, dtype, _ADDRESS_SPACE, (address or ORIGIN) - _LOWEST, strides)  # type: ignore[arg-type]


def address_of(array: np.ndarray[Any, Any]) -> int:
    """Where the first element is. This is NumPy's own field, and far quicker than its interface."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


class DeviceArray:
    """An array in the memory of a GPU device."""

    __slots__ = ("__weakref__", "_view", "device")

    _view: DeviceView
    device: Any


class HostArray(np.ndarray[Any, Any]):
    """An array from a host device. It adds methods only, so kernels take it as it is."""
