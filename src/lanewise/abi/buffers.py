"""The arrays that devices hand out, as far as the compiler and the launcher need to know them."""

import ctypes
import sys
from typing import Any

import numpy as np

# Where a target has no addresses, every allocation is said to begin here.
ORIGIN = 1 << 40

_LOWEST = 16
_EVERYWHERE = (ctypes.c_char * (sys.maxsize - _LOWEST)).from_address(_LOWEST)


class Phantom(np.ndarray[Any, Any]):
    """The layout of an array in a device's memory. Reading an element would crash the process.

    NumPy makes its views, and the launcher reads it as it reads any array.
    """

    def __repr__(self) -> str:
        return f"<layout {self.shape} {self.dtype} {self.strides}>"

    __str__ = __repr__


def phantom(address: int, shape: Any, dtype: np.dtype[Any], strides: Any = None) -> Phantom:
    """An array without elements may have a null address."""
    return Phantom(shape, dtype, _EVERYWHERE, (address or ORIGIN) - _LOWEST, strides)  # type: ignore[arg-type]


def address_of(array: np.ndarray[Any, Any]) -> int:
    """Where the first element is. This is NumPy's own field, and far quicker than its interface."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


class DeviceArray:
    """An array in the memory of a GPU device."""

    __slots__ = ("__weakref__", "_phantom", "device")

    _phantom: Phantom
    device: Any


class HostArray(np.ndarray[Any, Any]):
    """What the host's devices hand out. It adds methods only, so kernels take it as it is."""
