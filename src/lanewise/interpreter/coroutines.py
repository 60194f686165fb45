"""Runs kernel threads as coroutines: each on a Python thread, with only one running at any time.

A worker keeps taking new kernel threads until one of them pauses, so a kernel that never waits uses
one worker. Workers are reused from group to group.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

# How long an interrupted launch waits for the running thread, which may be in a debugger.
_GRACE_SECONDS = 2.0
# A wait with no timeout cannot be interrupted on every platform.
_POLL_SECONDS = 0.1


class Cancelled(BaseException):
    """Unwinds a kernel thread whose launch has failed."""


class Coroutine:
    """A kernel thread. `gate` is the lock that its worker waits on, once it has started."""

    gate: "threading.Lock | None" = None

    def run(self) -> None:
        raise NotImplementedError


class CoroutinePool:
    """Runs tasks in the order that `schedule` gives. It is asked when one pauses or ends."""

    def __init__(self, worker_context: Callable[[], AbstractContextManager[object]]) -> None:
        self._worker_context = worker_context
        self._schedule: Iterator[Coroutine] = iter(())
        self._next: Coroutine | None = None
        self._idle: list[threading.Lock] = []
        self._workers: list[tuple[threading.Thread, threading.Lock]] = []
        self._failure: BaseException | None = None
        self._stopping = False
        self._over = threading.Event()

    def run(self, schedule: Iterator[Coroutine]) -> None:
        """Run until the schedule ends, or raise what the first failing task raised."""
        self._schedule = schedule
        try:
            self._hand_to(next(schedule, None))
            while not self._over.wait(_POLL_SECONDS):
                pass
        finally:
            self._stopping = True
            if self._over.wait(_GRACE_SECONDS):
                for worker, _ in self._workers:
                    worker.join()
        if self._failure is not None:
            raise self._failure

    def poll(self) -> None:
        """End the calling task if the launch is over."""
        if self._stopping:
            raise Cancelled

    def pause(self, task: Coroutine) -> None:
        """Let other tasks run, until the schedule names `task` again."""
        self.poll()
        following = next(self._schedule)
        if following is not task:
            assert task.gate is not None
            self._hand_to(following)
            task.gate.acquire()
            self.poll()

    def _hand_to(self, task: Coroutine | None) -> None:
        if task is None:
            self._end(None)
        elif task.gate is not None:
            task.gate.release()
        else:
            self._next = task
            (self._idle.pop() if self._idle else self._start_worker()).release()

    def _start_worker(self) -> threading.Lock:
        gate = threading.Lock()
        gate.acquire()
        worker = threading.Thread(target=self._work, args=(gate,), name="lanewise", daemon=True)
        worker.start()
        self._workers.append((worker, gate))
        return gate

    def _work(self, gate: threading.Lock) -> None:
        try:
            gate.acquire()
            with self._worker_context():
                while not self._over.is_set():
                    task, self._next = self._next, None
                    while task is not None and task.gate is None:
                        self.poll()
                        task.gate = gate
                        task.run()
                        task = next(self._schedule, None)
                    self._idle.append(gate)
                    self._hand_to(task)
                    gate.acquire()
        except BaseException as error:
            self._end(error)

    def _end(self, failure: BaseException | None) -> None:
        """Stop every worker. The running one calls it, when the others wait at their gates."""
        if self._over.is_set():
            return
        self._failure, self._stopping = failure, True
        self._over.set()
        for _, gate in self._workers:
            with contextlib.suppress(RuntimeError):  # opened just before an interrupt
                gate.release()
