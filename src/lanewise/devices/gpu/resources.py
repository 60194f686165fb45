"""Owns all that the process takes from one GPU's driver, and releases it at exit."""

import atexit
import itertools
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn
from weakref import WeakKeyDictionary, WeakValueDictionary

from lanewise.devices.gpu.driver import Driver
from lanewise.devices.gpu.events import Events
from lanewise.devices.gpu.pool import Block, Pool
from lanewise.devices.gpu.programs import Programs
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.devices.reports import Reporter
from lanewise.errors import DeviceError
from lanewise.support.forks import after_fork_in_child, before_fork

# Streams that were dropped before they were synchronised are waited for, once there are this many.
MAX_ABANDONED = 16

_ALL: list["Resources"] = []


class _PoisonedLock:
    """Raises when taken. It replaces a device's locks, so that no caller need test the device."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __enter__(self) -> NoReturn:
        raise DeviceError(self.reason)

    def __exit__(self, *_: object) -> None: ...


class Resources:
    def __init__(self, name: str, driver: Driver) -> None:
        self.name, self.driver = name, driver
        self.lock: Any = threading.RLock()  # taken last, and never held while waiting
        self.events = Events(driver)
        self.programs = Programs(driver, lambda: [queue.record() for queue in [*self._queues]])
        self.abandoned: list[WorkQueue] = []  # those of streams that are gone
        self._queues: list[WorkQueue] = []  # the default one is first
        self._pool = Pool(name, driver, self._wait_idle)
        self._unreported: list[BaseException] = []
        self._reporters: WeakValueDictionary[object, Reporter] = WeakValueDictionary()
        self._tickets: WeakKeyDictionary[Reporter, int] = WeakKeyDictionary()
        self._new_tickets = itertools.count()
        _ALL.append(self)

    def allocate(self, size: int) -> Block:
        block = self._pool.take(size)
        if block.users:
            self.default_queue().inherit(block)
        return block

    def default_queue(self) -> WorkQueue:
        if not self._queues:
            with self.lock:
                if not self._queues:
                    self._queues.append(WorkQueue(self, self.driver.default_queue()))
        return self._queues[0]

    def take_queue(self) -> WorkQueue:
        """A queue for a new stream. It may be an abandoned one, but brings no failure with it."""
        self.default_queue()
        with self.lock:
            spare = [*self.abandoned]
            clean = [queue for queue in spare if not queue.reporters]
            if not clean and len(spare) < MAX_ABANDONED:
                self._queues.append(made := WorkQueue(self, self.driver.new_queue()))
                return made
            self.abandoned.remove(queue := (clean or spare)[0])
        if queue.reporters and (failure := queue.drain()) and not self._unreported:
            self._unreported.append(failure)
        return queue

    def ticket(self, reporter: Reporter) -> tuple[int, Reporter]:
        """Number a reporter. Equal ones become one, so that a stream has few to remember."""
        key = (id(reporter.sites), reporter.name, *reporter.errors.values())
        reporter = self._reporters.setdefault(key, reporter)
        if reporter not in self._tickets:
            self._tickets[reporter] = next(self._new_tickets)
        return self._tickets[reporter], reporter

    def synchronize(self) -> None:
        """Wait for every queue, write what was printed, and raise any check that failed."""
        self.check_usable()
        for queue in [*self._queues]:
            if failure := queue.drain():
                self._unreported.append(failure)
        failures, self._unreported = self._unreported, []
        for other in failures[1:]:
            failures[0].add_note(f"Another stream failed too. {type(other).__name__}: {other}")
        if failures:
            raise failures[0]

    def _wait_idle(self) -> None:
        """Wait for every queue, take back its scratch memory, and report nothing."""
        for queue in [*self._queues]:
            queue.scratch.drop()
            self.driver.finish(queue.handle)

    def finish_on_host(self) -> None:
        """Wait for the work that runs on threads of this process, and report nothing."""
        if self.driver.is_cpu and not isinstance(self.lock, _PoisonedLock):
            with suppress(DeviceError):
                for queue in [*self._queues]:
                    self.driver.finish(queue.handle)

    def check_usable(self) -> None:
        """Raise `DeviceError` in a forked child, and once the device has been closed."""
        with self.lock:
            pass

    def poison(self, reason: str) -> None:
        self.lock = self._pool.lock = _PoisonedLock(f"{self.name} cannot be used {reason}")
        for queue in self._queues:
            queue.lock = self.lock

    def close(self) -> None:
        """Release everything, users before what they use."""
        if isinstance(self.lock, _PoisonedLock):
            return
        try:
            self.synchronize()
        except Exception as error:
            message = f"lanewise: work on {self.name} failed, and nothing waited for it"
            print(f"{message}\n{type(error).__name__}: {error}", file=sys.stderr)
        locks = [self._pool.lock, *(queue.lock for queue in self._queues)]
        self.poison("once the interpreter has begun to exit")
        # A daemon thread may be in the middle of a call, and then all is left to the process's end.
        if not all(lock.acquire(timeout=1) for lock in locks):
            return
        with suppress(DeviceError):  # as after a fault, when a driver refuses every call
            self._wait_idle()
            self.events.close()
            self.programs.close()
            for queue in self._queues:
                queue.close()
            self._pool.close()
            for queue in self._queues[1:]:
                self.driver.destroy_queue(queue.handle)
        with suppress(DeviceError):
            self.driver.close()


@atexit.register
def _close_all() -> None:
    for resources in reversed(_ALL):
        resources.close()


@before_fork
def _finish_all() -> None:
    """As a child exits, Intel's driver waits for what was queued, though its threads are gone."""
    for resources in [*_ALL]:
        resources.finish_on_host()


@after_fork_in_child
def _poison_all() -> None:
    for resources in _ALL:
        resources.poison(
            "in a process that was forked after its driver had started. Use "
            'multiprocessing.get_context("spawn"), or fork before the first use of a GPU'
        )
