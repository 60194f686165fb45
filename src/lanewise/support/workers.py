"""Calls functions in a worker process, which may crash, exit or hang without harm to its parent.

`multiprocessing` does not fit: its workers import the user's main module, outlive a parent that is
killed, and cannot be stopped one at a time.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from lanewise.errors import CompileError, DeviceError
from lanewise.support import package, worker_main
from lanewise.support.forks import after_fork_in_child

_ERRORS = {"CompileError": CompileError, "DeviceError": DeviceError}


class WorkerError(Exception):
    """A call failed unexpectedly. `output` has its traceback, and what a quiet worker printed."""

    def __init__(self, how: str, output: str) -> None:
        super().__init__(how, output)
        self.how, self.output = how, output

    def __str__(self) -> str:
        return f"a worker process {self.how}\n{self.output}".rstrip()


class WorkerCrash(WorkerError):
    """The process ended during the call."""


class WorkerTimeout(WorkerError):
    """The call ran out of time."""


@contextmanager
def watchdog(seconds: float | None, action: Callable[[], None]) -> Iterator[None]:
    """Run `action` on another thread if the block takes more than so many seconds."""
    timer = threading.Timer(seconds or 0, action)
    timer.daemon = True
    try:
        if seconds:
            with suppress(RuntimeError):  # no thread can start once the interpreter is ending
                timer.start()
        yield
    finally:
        timer.cancel()


class _Process:
    def __init__(self, environment: Mapping[str, str] | None, quiet: bool) -> None:
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # With a session of its own, it does not get the Ctrl-C that is meant for its parent.
        self.child = subprocess.Popen(
            [sys.executable or "", "-P", "-u", worker_main.__file__, package.FOLDER],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log if quiet else None,
            env=environment,
            start_new_session=True,
        )
        self.requests = cast(IO[bytes], self.child.stdin)
        self.replies = cast(IO[bytes], self.child.stdout)
        self.calls, self.expired = 0, False

    def ask(self, request: object, timeout: float | None) -> Any:
        self.calls += 1
        self.log.seek(0)
        self.log.truncate()
        try:
            with watchdog(timeout, self._expire):
                worker_main.send(self.requests, request)
                error, value = worker_main.receive(self.replies)
        except (EOFError, OSError):
            raise self._ending(timeout) from None
        if error in _ERRORS:
            raise _ERRORS[error](value)
        if error:
            raise WorkerError("failed", self._output() + value)
        return value

    def _expire(self) -> None:
        self.expired = True
        self.kill()

    def _ending(self, timeout: float | None) -> WorkerError:
        if self.expired:
            return WorkerTimeout(f"was stopped after {timeout:g} s", self._output())
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(1)
        code = self.child.returncode or 0
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return WorkerCrash(f"crashed ({cause})", self._output())

    def _output(self) -> str:
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def kill(self) -> None:
        """End the process, with the linkers and other programs that it has started."""
        if self.child.returncode is None:
            with suppress(OSError):
                if sys.platform == "win32":
                    self.child.kill()
                else:
                    os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()


class Worker:
    """A process that starts on the first call, and again after a failure or `max_calls` calls.

    It serves one thread at a time, and ends with its parent. A forked child starts its own.
    """

    def __init__(
        self,
        *,
        environment: Mapping[str, str] | None = None,
        quiet: bool = False,
        max_calls: int | None = None,
    ) -> None:
        self._environment, self._quiet, self._max_calls = environment, quiet, max_calls
        self._process: _Process | None = None
        self._lock, self._is_closed = threading.Lock(), False
        _workers.add(self)

    def call(self, module: str, function: str, *args: object, timeout: float | None = None) -> Any:
        """Return what a module's function returns for these arguments.

        The arguments are pickled. The result must be plain data, so that reading it runs no code.
        A `CompileError` or `DeviceError` is raised as such, and any other failure is a
        `WorkerError`. `OSError` means that the process could not start.
        """
        path = [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]
        request = (path, module, function, pickle.dumps(args))
        with self._lock:
            process = self._process
            if process is None or process.child.poll() is not None:
                self._discard()
                process = self._process = _Process(self._environment, self._quiet)
            try:
                if self._is_closed:  # tested last, since `close` cannot kill what is yet to start
                    process.kill()
                return process.ask(request, timeout)
            except BaseException as error:
                if not isinstance(error, CompileError | DeviceError):
                    self._discard()  # or the next request could get this one's reply
                raise
            finally:
                if process.calls == self._max_calls:
                    self._discard()

    def close(self) -> None:
        """End the process for good, from any thread. A call in progress raises `WorkerCrash`."""
        self._is_closed = True
        self._stop()

    def _stop(self) -> None:
        if process := self._process:
            process.kill()
        if self._lock.acquire(blocking=False):  # otherwise the calling thread closes the pipes
            self._discard()
            self._lock.release()

    def _discard(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            for file in (process.requests, process.replies, process.log):
                file.close()

    def _disown(self) -> None:
        if self._process:
            self._process.child.returncode = 0  # so that nothing here waits for it, or kills it
        self._discard()
        self._lock = threading.Lock()


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    for worker in list(_workers):
        worker._stop()


@after_fork_in_child
def _disown_all() -> None:
    for worker in _workers:
        worker._disown()
