"""Each toolchain runs in a process of its own, since compilers abort, exit, hang and clash."""

import atexit
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any, cast

from lanewise.abi.targets import GpuTarget
from lanewise.errors import CompileError, DeviceError
from lanewise.toolchains import serve
from lanewise.toolchains.refusals import ADVICE, quoted

DEFAULT_TIMEOUT = 600.0  # seconds
_MAX_TIMEOUT = 1e6
_ERRORS = {"CompileError": CompileError, "DeviceError": DeviceError}


def timeout() -> float:
    setting = os.environ.get("LANEWISE_COMPILE_TIMEOUT")
    with suppress(ValueError):
        if (seconds := float(setting or DEFAULT_TIMEOUT)) > 0:
            return min(seconds, _MAX_TIMEOUT)
    raise DeviceError(f"LANEWISE_COMPILE_TIMEOUT must be a number of seconds, not {setting!r}")


class _Worker:
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # With a session of its own, it does not get the Ctrl-C that is meant for the user's code.
        self.process = subprocess.Popen(
            [sys.executable or "", "-P", "-u", serve.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            start_new_session=True,
        )
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)
        self.expired = False

    def ask(self, request: Any, seconds: float) -> tuple[str, Any]:
        """The reply, or "ended" and how, if the worker did not live to give one."""
        self.log.seek(0)
        self.log.truncate()
        timer = threading.Timer(seconds, self._expire)
        timer.daemon = True
        try:
            with suppress(RuntimeError):  # no thread can start once the interpreter is ending
                timer.start()
            serve.send(self.requests, request)
            return cast(tuple[str, Any], serve.receive(self.replies))
        except (EOFError, BrokenPipeError):
            return "ended", self._ending(seconds)
        finally:
            timer.cancel()

    def _expire(self) -> None:
        self.expired = True
        self._kill()

    def _kill(self) -> None:
        """With the linkers and other programs that it has started."""
        if self.process.returncode is None:
            with suppress(OSError):
                if sys.platform == "win32":
                    self.process.kill()
                else:
                    os.killpg(self.process.pid, signal.SIGKILL)

    def _ending(self, seconds: float) -> str:
        if self.expired:
            return f"was stopped after {seconds:g} s; LANEWISE_COMPILE_TIMEOUT sets that limit"
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        code = self.process.returncode or 0
        return f"crashed ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})"

    def output(self) -> str:
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def stop(self) -> None:
        self._kill()
        self.process.wait()
        self.close()

    def close(self) -> None:
        for file in (self.requests, self.replies, self.log):
            file.close()


_workers: dict[str, _Worker] = {}
_locks: dict[str, threading.Lock] = {}


def _stop(toolchain: str) -> None:
    if worker := _workers.pop(toolchain, None):
        worker.stop()


def _running(toolchain: str) -> _Worker:
    worker = _workers.get(toolchain)
    if worker is None or worker.process.poll() is not None:
        _stop(toolchain)
        try:
            worker = _workers[toolchain] = _Worker()
        except OSError as error:
            raise DeviceError(f"cannot start a process for the GPU's compiler: {error}") from None
    return worker


def build(toolchain: str, source: str | bytes, target: GpuTarget, function: str = "build") -> bytes:
    """Call a function of the module named `toolchain`, in that module's worker."""
    path = [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]
    seconds = timeout()
    with _locks.setdefault(toolchain, threading.Lock()):
        worker = _running(toolchain)
        try:
            outcome, value = worker.ask((path, toolchain, function, source, tuple(target)), seconds)
        except BaseException:
            _stop(toolchain)  # or the next request would get this one's reply
            raise
        if not outcome:
            return cast(bytes, value)
        if outcome in _ERRORS:
            raise _ERRORS[outcome](value)
        output = worker.output()
        _stop(toolchain)
    how, log = (value, output) if outcome == "ended" else ("failed", output + value)
    if how.startswith("crashed") and target.optimises and toolchain.endswith(".opencl"):
        return build(toolchain, source, target._replace(optimises=False))
    raise CompileError(f"the compiler for {target.name} {how}\n{quoted(log)}{ADVICE}")


@atexit.register
def _stop_all() -> None:
    for toolchain in list(_workers):
        _stop(toolchain)


def _disown() -> None:
    """A forked child starts workers of its own."""
    for worker in _workers.values():
        worker.process.returncode = 0  # so that nothing here waits for it, or kills it
        worker.close()
    _workers.clear()
    _locks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
