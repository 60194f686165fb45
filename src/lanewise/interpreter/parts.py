"""A part of an allocation, whose elements can be traced all at once."""

from types import FrameType
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.capture.arrays import is_marked
from lanewise.interpreter.allocations import Allocation, Array, granularity_of


class ArrayPart:
    """Some of an allocation's elements. A `key` is NumPy's, and has been checked."""

    __slots__ = ("_address", "_allocation", "_array")

    def __init__(self, allocation: Allocation, array: Array, address: int) -> None:
        self._allocation = allocation
        self._array = array
        self._address = address  # of the first element; NumPy is slow to tell

    @classmethod
    def of(cls, allocation: Allocation) -> Self:
        return cls(allocation, allocation.array, allocation.address)

    def _contents(self) -> Array:
        """Return the elements themselves, as an array that NumPy indexes. Nothing is traced."""
        array = self._array
        if array.dtype.names is None and is_marked(array.dtype):
            array = array.view(array.dtype.str)
        return array

    def _holds(self, array: Array) -> bool:
        """Whether an array that NumPy gave back is a view of these elements."""
        (low, high), (first, end) = byte_bounds(self._array), byte_bounds(array)
        return array is self._array or (array.base is not None and low <= first <= end <= high)

    def _viewed_as(self, array: Array) -> Self:
        address = array.ctypes.data
        if self._allocation.shadow is not None:
            self._allocation.shadow.refine(granularity_of(array, address))
        return type(self)(self._allocation, array, address)

    def _indices(self) -> list[Array]:
        """Return each element's index along each axis, in arrays that take little memory."""
        shape = self._array.shape
        return [np.broadcast_to(index, shape) for index in np.ix_(*map(np.arange, shape))]

    def _addresses(self, key: Any) -> list[int]:
        found = np.broadcast_to(np.int64(self._address), self._array.shape)[key]
        for index, stride in zip(self._indices(), self._array.strides, strict=True):
            found = found + index[key] * stride
        addresses: list[int] = np.ravel(found).tolist()
        return addresses

    def _read(self, key: Any, frame: FrameType, operand: int | None = 0) -> None:
        """Trace a load of each element. `operand` is as for `Allocation.read`."""
        if self._allocation.shadow is not None:
            for address in self._addresses(key):
                self._allocation.read(address, self._array.itemsize, frame, operand)

    def _write(self, key: Any, new: Array, frame: FrameType) -> None:
        """Store `new`, which has the type and the shape of what `key` selects."""
        allocation, array = self._allocation, self._array
        allocation.require_writable(frame, array)
        if allocation.shadow is not None or allocation.origin is not None:
            # Of the stores to an element that an index array repeats, only the last is made.
            changes = zip(array[key].flat, new.flat, strict=True)
            for address, change in dict(zip(self._addresses(key), changes, strict=True)).items():
                allocation.write(address, *change, frame)
        array[key] = new


def plain(value: Any) -> Any:
    """Return NumPy's own array for a part, and any other value as it is."""
    return value._contents() if isinstance(value, ArrayPart) else value
