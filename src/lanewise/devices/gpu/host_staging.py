"""Host arrays that are passed to a GPU: copied in for one launch, and copied back if written."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.abi.buffers import address_of
from lanewise.abi.facts import WIDE_BYTES
from lanewise.devices.gpu import layouts
from lanewise.devices.gpu.pinned import Transfer
from lanewise.devices.gpu.pool import Block
from lanewise.devices.gpu.queues import WorkQueue

Array = np.ndarray[Any, Any]


class Place(NamedTuple):
    block: Block
    address: int
    strides: tuple[int, ...]


class StagedArrays:
    """Copies of host arrays on a device. They keep the facts that the code was chosen for."""

    def __init__(self, queue: WorkQueue, arrays: list[tuple[Array, bool]]) -> None:
        """Queue the copies. Each array comes with whether the launch writes it."""
        self.queue, self.arrays = queue, arrays
        found: dict[int, Place] = {}
        for low, high, members in _overlapping([array for array, _ in arrays]):
            found.update(zip(members, self._send(low, high, members), strict=True))
        self.places = [found[k] for k in range(len(arrays))]

    def _send(self, low: int, high: int, members: list[int]) -> list[Place]:
        group = [self.arrays[k][0] for k in members]
        first, strides = group[0], [array.strides for array in group]
        starts = [address_of(array) - low for array in group]
        if len(group) == 1 and layouts.is_sparse(first):
            strides = [layouts.compact_strides(first)]
            raw, narrow = layouts.host_array_like(first, strides[0])
            narrow[...] = first
            low, high = address_of(raw), address_of(raw) + len(raw)
            starts = [address_of(narrow) - low]
        offset = (address_of(first) - starts[0]) % WIDE_BYTES
        block = self.queue.resources.allocate(offset + high - low)
        self.queue.send(low, block, offset, high - low)
        base = block.address + offset
        return [Place(block, base + at, steps) for at, steps in zip(starts, strides, strict=True)]

    def copy_back(self) -> BaseException | None:
        """Wait, and copy back the written arrays' own elements, never the bytes between them."""
        downloads, scattered = [], []
        for (array, written), (block, address, strides) in zip(
            self.arrays, self.places, strict=True
        ):
            if written and array.size:
                low, high = layouts.byte_bounds(array, strides)
                host = address_of(array) + low
                if not layouts.is_dense(array) or layouts.has_holes(array.dtype):
                    raw, copy = layouts.host_array_like(array, strides)
                    scattered.append((array, copy))
                    host = address_of(raw)
                offset = address - block.address + low
                downloads.append(Transfer(host, block.memory, offset, high - low))
        failure = self.queue.drain(downloads)
        for array, copy in scattered:
            _copy_fields(array, copy)
        for place in self.places:
            place.block.users = ()
        return failure


def _copy_fields(to: Array, source: Array) -> None:
    """Copy the fields alone. NumPy would copy the padding too, between structs of one layout."""
    if layouts.has_holes(to.dtype):
        for name in to.dtype.names or ():
            _copy_fields(to[name], source[name])
    else:
        to[...] = source


def _overlapping(arrays: list[Array]) -> list[tuple[int, int, list[int]]]:
    """Disjoint ranges of host memory, each with the arrays that are in it."""
    spans = []
    for k, array in enumerate(arrays):
        low, high = layouts.byte_bounds(array)
        spans.append((address_of(array) + low, address_of(array) + high, k))
    merged: list[tuple[int, int, list[int]]] = []
    for low, high, k in sorted(spans):
        if merged and low < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]), [*merged[-1][2], k])
        else:
            merged.append((low, high, [k]))
    return merged
