"""The `Device` for a GPU, whoever made it."""

import math
import operator
from typing import Any

import numpy as np

from lanewise.abi.buffers import device_view
from lanewise.abi.targets import GpuTarget
from lanewise.capture import arrays, gpu_arrays
from lanewise.devices import registry, sources
from lanewise.devices.base import Device
from lanewise.devices.gpu.buffers import Buffer
from lanewise.devices.gpu.driver import Driver
from lanewise.devices.gpu.pool import BorrowedBlock
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.gpu.resources import Resources
from lanewise.devices.gpu.streams import GpuEvent, GpuStream

# The usual element types, by identity, since looking into one takes longer than an allocation.
_PLAIN = {
    id(key): dtype for dtype in map(np.dtype, "?bBhHiIlLefdFD") for key in (dtype, dtype.type)
}


class GpuDevice(Device):
    _target: GpuTarget

    def __init__(self, driver: Driver, name: str | None = None) -> None:
        self._driver, self._target = driver, (target := driver.target)
        self.kind, self.description = target.kind, driver.description
        self.name = name or (f"{self.kind}:{driver.ordinal}" if driver.ordinal else self.kind)
        self.warp_size, self.max_group = target.warp_size, target.max_group
        self.max_shared, self.forward_progress = target.usable_shared, driver.forward_progress
        self._resources = Resources(self.name, driver)

    @property
    def compute_units(self) -> int:
        return self._driver.compute_units

    def array(self, host: Any) -> Buffer:
        source = sources.as_source(host, self)
        source = source if isinstance(source, Buffer) else np.asarray(source)
        made = self.empty(source.shape, source.dtype)
        made.copy_from(source)
        return made

    def empty(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Buffer:
        dtype = self._element(dtype)
        extents = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))
        if min(extents, default=0) < 0:
            raise ValueError(f"a buffer's shape cannot be negative, as {shape!r} is")
        block = self._resources.allocate(math.prod(extents) * dtype.itemsize)
        return Buffer(self, block, device_view(block.address, extents, dtype))

    def zeros(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Buffer:
        made = self.empty(shape, dtype)
        self._resources.default_queue().clear(made._block, 0, made.nbytes)
        return made

    def stream(self) -> GpuStream:
        return GpuStream(self, self._resources.take_queue())

    def event(self) -> GpuEvent:
        return GpuEvent(self, self._resources)

    def synchronize(self) -> None:
        self._resources.synchronize()

    def _check_usable(self) -> None:
        self._resources.check_usable()

    def _element(self, dtype: Any) -> np.dtype[Any]:
        if (plain := _PLAIN.get(id(dtype))) is not None:
            return plain
        found = super()._element(dtype)
        try:
            arrays.describe_dtype(found)
            if found.hasobject:
                raise TypeError("has a field of Python objects")
        except TypeError as error:
            raise TypeError(f"an array cannot be put on {self.name}: it {error}") from None
        return found

    def _borrow(self, array: Any, queue: WorkQueue) -> Buffer:
        """Another library's array on this device. `queue` waits for that library's work so far."""
        self._resources.check_usable()
        ordinal, handle = self._driver.ordinal, queue.handle
        view, address, owner, stream = gpu_arrays.borrow(array, self.kind, ordinal, handle)
        if stream == handle:
            stream = None
        elif stream is not None:
            queue.order(stream, handle)
        return Buffer(self, BorrowedBlock(address, view.nbytes, owner, stream), view)

    def __reduce__(self) -> tuple[Any, ...]:
        return registry.device, (self.name,)
