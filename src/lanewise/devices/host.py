"""The `cpu` and `python` devices, whose memory is the host's."""

import operator
from typing import Any

import numpy as np

from lanewise.abi.buffers import HostArray
from lanewise.devices import registry, sources, threads
from lanewise.devices.base import Device


class HostBuffer(HostArray):
    """A NumPy array with a buffer's methods, so that one program runs on every device."""

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy, as a plain NumPy array."""
        return np.array(self, order="C")

    def copy_from(self, source: Any) -> None:
        """Overwrite the elements with those of an array on any device, as `np.copyto` would."""
        given = sources.broadcast_on_host(source, self.shape, self.dtype)
        # NumPy does not notice every overlap of arrays of rank 1.
        np.copyto(self, given.copy() if np.may_share_memory(self, given) else given)

    def fill(self, value: Any) -> None:
        """Set every element."""
        self[...] = sources.element(value, self.dtype)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Make what NumPy computes from it a plain array, or a scalar."""
        return array[()] if return_scalar else array

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("array", np.asarray(self)), (registry.device("cpu"),)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


class HostDevice(Device):
    def array(self, host: Any) -> HostBuffer:
        given = host if isinstance(host, np.ndarray) else sources.to_host(host)
        return np.array(given).view(HostBuffer)

    def empty(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> HostBuffer:
        return np.empty(shape, self._element(dtype)).view(HostBuffer)

    def zeros(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> HostBuffer:
        return np.zeros(shape, self._element(dtype)).view(HostBuffer)

    def __reduce__(self) -> tuple[Any, ...]:
        return registry.device, (self.name,)


class CpuDevice(HostDevice):
    name = kind = "cpu"
    description = "every SIMD lane of every core"
    forward_progress = True

    @property
    def compute_units(self) -> int:
        return threads.pool_size()


class PythonDevice(HostDevice):
    """Runs the user's own function in the interpreter. `warp_size` may be set to 32 or 64."""

    name = kind = "python"
    description = "the interpreter, for debugging"
