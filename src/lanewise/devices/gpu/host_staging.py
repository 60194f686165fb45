"""Host arrays that are passed to a GPU: copied in for one launch, and copied back if written."""

import warnings
import weakref
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lanewise.abi.buffers import address_of
from lanewise.abi.facts import WIDE_BYTES
from lanewise.capture.descriptions import is_own
from lanewise.devices.gpu import layouts
from lanewise.devices.gpu.pinned import Transfer
from lanewise.devices.gpu.pool import Block, spell_bytes
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.errors import KernelWarning

Array = np.ndarray[Any, Any]

# An array of this size that is copied for this many launches in a row gets a warning.
LARGE_BYTES, REPEATS = 8 << 20, 8


class Place(NamedTuple):
    block: Block
    address: int
    strides: tuple[int, ...]


class Visit:
    """The code was chosen for the host's strides and alignment, so the copies keep their facts."""

    def __init__(self, queue: WorkQueue, arrays: list[tuple[Array, bool]]) -> None:
        """Each array comes with whether it is written."""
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
            strides = [layouts.narrowed(first)]
            raw, narrow = layouts.laid_out(first, strides[0])
            narrow[...] = first
            low, high = address_of(raw), address_of(raw) + len(raw)
            starts = [address_of(narrow) - low]
        offset = (address_of(first) - starts[0]) % WIDE_BYTES
        block = self.queue.device._allocate(offset + high - low)
        self.queue.send(low, block, offset, high - low)
        base = block.address + offset
        return [Place(block, base + at, steps) for at, steps in zip(starts, strides, strict=True)]

    def end(self) -> BaseException | None:
        """Wait, and copy back the written arrays' own elements, never the bytes between them."""
        downloads, scattered = [], []
        for (array, written), (block, address, strides) in zip(
            self.arrays, self.places, strict=True
        ):
            if written and array.size:
                low, high = layouts.reach(array.shape, strides, array.itemsize)
                host = address_of(array) + low
                if not layouts.is_dense(array) or layouts.has_holes(array.dtype):
                    raw, copy = layouts.laid_out(array, strides)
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
    """NumPy copies the padding too, when two structs have one layout."""
    if layouts.has_holes(to.dtype):
        for name in to.dtype.names or ():
            _copy_fields(to[name], source[name])
    else:
        to[...] = source


def _overlapping(arrays: list[Array]) -> list[tuple[int, int, list[int]]]:
    """Stretches of host memory that do not meet, each with the arrays that are in it."""
    spans = []
    for k, array in enumerate(arrays):
        low, high = layouts.reach(array.shape, array.strides, array.itemsize)
        spans.append((address_of(array) + low, address_of(array) + high, k))
    merged: list[tuple[int, int, list[int]]] = []
    for low, high, k in sorted(spans):
        if merged and low < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]), [*merged[-1][2], k])
        else:
            merged.append((low, high, [k]))
    return merged


class Habits:
    """Notices a large host array that one kernel is given again and again."""

    def __init__(self, function: FunctionType) -> None:
        self.code, self.silent = function.__code__, is_own(function)
        self.seen: dict[str, tuple[weakref.ref[Any], int, int]] = {}

    def notice(self, name: str, array: Array, device: str) -> None:
        if self.silent or array.nbytes < LARGE_BYTES or 0 in array.strides:
            return
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        last, address, count = self.seen.get(name, (None, 0, 0))
        same = last is not None and last() is owner and address == address_of(array)
        count = count + 1 if same else 1
        self.seen[name] = (weakref.ref(owner), address_of(array), count)
        if count >= REPEATS:
            self.silent = True
            text = (
                f"{self.code.co_name} copies the same host array, {name!r} "
                f"({spell_bytes(array.nbytes)}), to {device} at every launch. Copy it once, with "
                f'lw.device("{device}").array({name}), and pass that'
            )
            place = (self.code.co_filename, self.code.co_firstlineno)
            warnings.warn_explicit(text, KernelWarning, *place)
