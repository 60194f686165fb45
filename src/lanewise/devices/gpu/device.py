"""A GPU, whoever made it."""

import atexit
import itertools
import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from lanewise.abi.targets import GpuTarget
from lanewise.capture import arrays
from lanewise.compiler.artefact import Artefact
from lanewise.declaration import placement
from lanewise.devices.base import Device
from lanewise.devices.contents import usable
from lanewise.devices.gpu import buffers
from lanewise.devices.gpu.buffers import Buffer
from lanewise.devices.gpu.driver import Driver, Program
from lanewise.devices.gpu.marks import Marks
from lanewise.devices.gpu.pool import Block, Pool
from lanewise.devices.gpu.programs import Programs
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.gpu.streams import GpuEvent, GpuStream
from lanewise.devices.reports import Reporter
from lanewise.errors import DeviceError

# Streams that were dropped before they were synchronised are waited for, once there are this many.
MAX_ABANDONED = 16

# The usual element types, by identity, since looking into one takes longer than an allocation.
_PLAIN = {
    id(key): dtype for dtype in map(np.dtype, "?bBhHiIlLefdFD") for key in (dtype, dtype.type)
}

_DEVICES: list["GpuDevice"] = []


class _Refusal:
    """Takes the place of a device's locks, so that nothing else need ask whether it is usable."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __enter__(self) -> NoReturn:
        raise DeviceError(self.reason)

    def __exit__(self, *_: object) -> None: ...


class GpuDevice(Device):
    _target: GpuTarget

    def __init__(self, driver: Driver, name: str | None = None) -> None:
        self._driver, self._target = driver, (target := driver.target)
        self.kind, self.description = target.kind, driver.description
        self.name = name or (f"{self.kind}:{driver.ordinal}" if driver.ordinal else self.kind)
        self.warp_size, self.max_group = target.warp_size, target.max_group
        self.max_shared, self.forward_progress = target.usable_shared, driver.forward_progress
        self._lock: Any = threading.RLock()  # taken last, and never held while waiting
        self._pool = Pool(self.name, driver, self._settle)
        self._marks = Marks(driver)
        self._queues: list[WorkQueue] = []  # the default one is first
        self._abandoned: list[WorkQueue] = []
        self._unreported: list[BaseException] = []
        self._programs = Programs(driver, lambda: [queue.mark() for queue in [*self._queues]])
        self._reporters: WeakValueDictionary[object, Reporter] = WeakValueDictionary()
        self._tickets: WeakKeyDictionary[Reporter, int] = WeakKeyDictionary()
        self._new_tickets = itertools.count()
        _DEVICES.append(self)

    @property
    def compute_units(self) -> int:
        return self._driver.compute_units

    def array(self, host: Any) -> Buffer:
        with placement.preferring(self):
            source = usable(host)
        source = source if isinstance(source, Buffer) else np.asarray(source)
        made = self.empty(source.shape, source.dtype)
        made.copy_from(source)
        return made

    def empty(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Buffer:
        return buffers.allocate(self, shape, self._element(dtype))

    def zeros(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> Buffer:
        made = self.empty(shape, dtype)
        self._default().clear(made._block, 0, made.nbytes)
        return made

    def stream(self) -> GpuStream:
        return GpuStream(self, self._spare_queue() or self._new_queue())

    def event(self) -> GpuEvent:
        return GpuEvent(self)

    def synchronize(self) -> None:
        self._check_usable()
        for queue in [*self._queues]:
            if failure := queue.drain():
                self._unreported.append(failure)
        failures, self._unreported = self._unreported, []
        for other in failures[1:]:
            failures[0].add_note(f"Another stream failed too. {type(other).__name__}: {other}")
        if failures:
            raise failures[0]

    def _element(self, dtype: Any) -> np.dtype[Any]:
        if (plain := _PLAIN.get(id(dtype))) is not None:
            return plain
        found = super()._element(dtype)
        try:
            arrays.describe_dtype(found)
        except TypeError as error:
            raise TypeError(f"an array cannot be put on {self.name}: it {error}") from None
        return found

    def _load(self, artefact: Artefact, user: object) -> Program:
        """It stays loaded while `user` lives. The caller holds the compiler's lock."""
        self._check_usable()
        return self._programs.load(artefact, user)

    def _ticket(self, reporter: Reporter) -> tuple[int, Reporter]:
        """The same for kernels that share their code, so that a stream has few to remember."""
        key = (id(reporter.sites), reporter.name, *reporter.errors.values())
        reporter = self._reporters.setdefault(key, reporter)
        if reporter not in self._tickets:
            self._tickets[reporter] = next(self._new_tickets)
        return self._tickets[reporter], reporter

    def _allocate(self, size: int) -> Block:
        block = self._pool.take(size)
        if block.users:
            self._default().inherit(block)
        return block

    def _default(self) -> WorkQueue:
        if not self._queues:
            with self._lock:
                if not self._queues:
                    self._queues.append(WorkQueue(self, self._driver.default_queue()))
        return self._queues[0]

    def _new_queue(self) -> WorkQueue:
        self._default()
        with self._lock:
            self._queues.append(made := WorkQueue(self, self._driver.new_queue()))
        return made

    def _spare_queue(self) -> WorkQueue | None:
        """That of a stream which is gone. Its failures are not for the next stream to raise."""
        with self._lock:
            spare = [*self._abandoned]
            clean = [queue for queue in spare if not queue.reporters]
            if not clean and len(spare) < MAX_ABANDONED:
                return None
            self._abandoned.remove(queue := (clean or spare)[0])
        if queue.reporters and (failure := queue.drain()) and not self._unreported:
            self._unreported.append(failure)
        return queue

    def _settle(self) -> None:
        """Wait for everything, and report nothing."""
        for queue in [*self._queues]:
            self._driver.finish(queue.handle)

    def _check_usable(self) -> None:
        with self._lock:
            pass

    def _refuse(self, reason: str) -> None:
        self._lock = self._pool.lock = refusal = _Refusal(f"{self.name} cannot be used {reason}")
        for queue in self._queues:
            queue.lock = refusal

    def _close(self) -> None:
        """Release everything, users before what they use."""
        if isinstance(self._lock, _Refusal):
            return
        try:
            self.synchronize()
        except Exception as error:
            message = f"lanewise: work on {self.name} failed, and nothing waited for it"
            print(f"{message}\n{type(error).__name__}: {error}", file=sys.stderr)
        locks = [self._pool.lock, *(queue.lock for queue in self._queues)]
        self._refuse("once the interpreter has begun to exit")
        # A daemon thread may be in the middle of a call, and then all is left to the process's end.
        if not all(lock.acquire(timeout=1) for lock in locks):
            return
        with suppress(DeviceError):  # as after a fault, when a driver refuses every call
            self._settle()
            self._marks.close()
            self._programs.close()
            for queue in self._queues:
                queue.close()
            self._pool.close()
            for queue in self._queues[1:]:
                self._driver.destroy_queue(queue.handle)
        with suppress(DeviceError):
            self._driver.close()


@atexit.register
def _close_all() -> None:
    for device in reversed(_DEVICES):
        device._close()


def _disown_all() -> None:
    for device in _DEVICES:
        device._refuse(
            "in a process that was forked after its driver had started. Use "
            'multiprocessing.get_context("spawn"), or fork before the first use of a GPU'
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
