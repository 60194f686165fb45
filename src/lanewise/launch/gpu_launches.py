"""Runs one compiled kernel on one stream, given its packed words, and stages its host arrays."""

import math
import operator
import struct
import warnings
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from lanewise.abi.buffers import ORIGIN, address_of
from lanewise.capture.ownership import is_own
from lanewise.devices.gpu.driver import Image, Triple
from lanewise.devices.gpu.host_staging import StagedArrays
from lanewise.devices.gpu.launches import BoundProgram
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.errors import DeviceError, KernelWarning
from lanewise.launch.resolution import ResolvedLaunch
from lanewise.support.sizes import spell_size

# A host array of this size that is copied for this many launches in a row gets a warning.
LARGE_BYTES, REPEATS = 8 << 20, 8

_WORD = struct.Struct("q")


class ArrayInput(NamedTuple):
    name: str
    word: int  # of its pointer
    on_host: bool
    written: bool


class KernelRunner(BoundProgram):
    def __init__(self, launch: ResolvedLaunch, queue: WorkQueue, arrays: list[ArrayInput]) -> None:
        artefact, layout = launch.artefact, launch.artefact.layout
        assert layout is not None
        super().__init__(
            queue,
            Image(artefact.binary, artefact.symbol, layout),
            len(launch.shape),
            [item.word for item in arrays],
            artefact.group if layout.group else launch.kernel.options.group,
            launch.reporter() if artefact.sites else None,
        )
        if layout.group:
            self._check_group(launch.kernel.name, layout.group)
        self.arrays, self.transfers = arrays, TransferStatistics(launch.kernel.function)
        self.status_word = self.status.address if self.status and self.has_addresses else 0

    def _check_group(self, name: str, group: Triple) -> None:
        device, widest = self.queue.resources.name, self.queue.driver.max_group_shape
        if math.prod(group) > self.program.max_group:
            raise DeviceError(
                f"{name} has a group of {math.prod(group)} threads, but needs so many registers "
                f"that {device} can run only {self.program.max_group}. Use a smaller group"
            )
        if any(map(operator.gt, group, widest)):
            raise DeviceError(
                f"{name} needs a group of {group} threads in the hardware's x, y and z, where "
                f"{device} allows {widest}. Use a smaller group"
            )

    def handler(self) -> Callable[..., None]:
        """What the launcher calls. A kernel without arrays only prints or fails, so it waits."""
        waits = any(item.on_host for item in self.arrays) or (self.reporter and not self.arrays)
        return self.run_and_wait if waits else self.run

    def run_and_wait(self, shared: int, words: bytes, *given: Any) -> None:
        """Copy the host arrays in, run, wait, and copy the written ones back."""
        queue, blocks, edited = self.queue, [*given], bytearray(words)
        on_host = [k for k, item in enumerate(self.arrays) if item.on_host]
        with queue.lock:
            staged = StagedArrays(queue, [(given[k], self.arrays[k].written) for k in on_host])
            for k, (block, address, strides) in zip(on_host, staged.places, strict=True):
                blocks[k], word = block, self.arrays[k].word
                _WORD.pack_into(edited, 8 * word, address - (0 if self.has_addresses else ORIGIN))
                struct.pack_into(
                    f"{len(strides)}q", edited, 8 * (word + 1 + len(strides)), *strides
                )
            self.run(shared, bytes(edited), *blocks)
            failure = staged.copy_back()
        if failure:
            raise failure
        for k in on_host:
            self.transfers.count(self.arrays[k].name, given[k], queue.resources.name)


class TransferStatistics:
    """Counts the copies of each large host array, and warns of one that is repeated."""

    def __init__(self, function: FunctionType) -> None:
        self.code, self.silent = function.__code__, is_own(function)
        self.seen: dict[str, tuple[weakref.ref[Any], int, int]] = {}

    def count(self, name: str, array: np.ndarray[Any, Any], device: str) -> None:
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
                f"({spell_size(array.nbytes)}), to {device} at every launch. Copy it once, with "
                f'lw.device("{device}").array({name}), and pass that'
            )
            place = (self.code.co_filename, self.code.co_firstlineno)
            warnings.warn_explicit(text, KernelWarning, *place)
