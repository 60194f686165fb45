"""`lw.profile()`: the calls, compile time and run time of each kernel on each device."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FunctionType
from typing import TYPE_CHECKING, NamedTuple, Self

from lanewise.capture.descriptions import is_own
from lanewise.declaration.placement import Elsewhere
from lanewise.devices.base import Device
from lanewise.support.forks import LOCK, after_fork_in_child
from lanewise.support.tables import format_table

if TYPE_CHECKING:
    from lanewise.launch.gpu_timing import Span

# A profile with this many unread pairs of GPU events reads those that have been reached.
MAX_PENDING = 64

_open: list["Profile"] = []
_lock = threading.RLock()  # guards every profile's sums, and is never held while waiting


class Row(NamedTuple):
    """The launches of one kernel on one device."""

    kernel: str
    device: str
    calls: int
    compile_seconds: float
    run_seconds: float


class _Key(NamedTuple):
    """Closures of one definition share a row, and none of them is kept alive."""

    name: str
    file: str
    line: int
    device: str


class Sample:
    """What one launch took. It counts in the profiles that were open when it began."""

    def __init__(self, function: FunctionType, device: Device) -> None:
        self.profiles, self.function, self.device = [*_open], function, device
        self.ran = False
        self.compile_seconds = self.run_seconds = 0.0
        self.spans: list[Span] = []  # on a GPU, these are its run time

    def submit(self) -> None:
        if not (self.ran or self.compile_seconds):
            return
        name, code = self.function.__name__, self.function.__code__
        if is_own(self.function):
            name = f"{self.function.__module__}.{name}"
        for each in self.profiles:
            each._add(_Key(name, code.co_filename, code.co_firstlineno, self.device.name), self)


def interpreting(function: FunctionType, device: Device) -> AbstractContextManager[None]:
    """Around a launch on the `python` device."""
    return _timed(Sample(function, device)) if _open else nullcontext()


@contextmanager
def _timed(sample: Sample) -> Iterator[None]:
    sample.ran, start = True, time.perf_counter()
    try:
        yield
    except Elsewhere:  # the device that has the array counts it
        sample.ran = False
        raise
    finally:
        sample.run_seconds = time.perf_counter() - start
        sample.submit()


class Profile:
    """Measures every launch, from any thread, while it is open. Print it for a table."""

    def __init__(self) -> None:
        self._sums: dict[_Key, tuple[int, float, float]] = {}
        self._pending: deque[tuple[_Key, Span]] = deque()

    def __enter__(self) -> Self:
        with LOCK:
            from lanewise.launch import timing

            if self in _open:
                raise RuntimeError("this profile is open already; nest a new lw.profile() in it")
            timing.start()
            _open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        from lanewise.launch import timing

        with LOCK:
            _open.remove(self)
            if not _open:
                timing.stop()

    @property
    def rows(self) -> list[Row]:
        """The longest run time first. This waits for the launches that GPUs have yet to run."""
        for _, span in self._pending.copy():
            span.wait()
        with _lock:
            self._collect()
            sums = dict(self._sums)
        namesakes = Counter(name for name, _, _ in {key[:3] for key in sums})
        rows = []
        for (name, file, line, device), figures in sums.items():
            place = f" ({os.path.basename(file)}:{line})" if namesakes[name] > 1 else ""
            rows.append(Row(name + place, device, *figures))
        return sorted(rows, key=lambda row: -row.run_seconds)

    def __str__(self) -> str:
        if not (rows := self.rows):
            return "No kernel was launched."
        table = [("kernel", "device", "calls", "compile, ms", "run, ms", "per call, ms")]
        for kernel, device, calls, compiling, running in rows:
            times = (f"{compiling * 1e3:.1f}", f"{running * 1e3:.3f}")
            each = f"{running * 1e3 / calls:.3f}" if calls else "-"
            table.append((kernel, device, str(calls), *times, each))
        return format_table(table, labels=2)

    __repr__ = __str__

    def _add(self, key: _Key, sample: Sample) -> None:
        with _lock:
            self._count(key, sample.ran, sample.compile_seconds, sample.run_seconds)
            self._pending.extend((key, span) for span in sample.spans)
            if sample.spans and len(self._pending) > MAX_PENDING:
                self._collect()

    def _collect(self) -> None:
        while self._pending and self._pending[0][1].done:
            key, span = self._pending.popleft()
            self._count(key, 0, 0.0, span.seconds)

    def _count(self, key: _Key, calls: int, compiling: float, running: float) -> None:
        before = self._sums.get(key, (0, 0.0, 0.0))
        self._sums[key] = (before[0] + calls, before[1] + compiling, before[2] + running)


def profile() -> Profile:
    """Use as `with lw.profile() as p:`, then `print(p)` or read `p.rows`."""
    return Profile()


@after_fork_in_child
def _after_fork() -> None:
    """Another thread may have held the lock, and a child cannot ask a GPU for its events."""
    global _lock
    _lock = threading.RLock()
    for each in _open:
        each._pending.clear()
