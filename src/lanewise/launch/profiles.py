"""`lw.profile()`: the calls, compile time and run time of each kernel on each device."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from lanewise.capture.ownership import is_own
from lanewise.declaration.launches import BoundLaunch
from lanewise.devices import timing
from lanewise.devices.base import Device
from lanewise.support.forks import LOCK, after_fork_in_child
from lanewise.support.tables import format_table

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


# A kernel's name, file and line, and a device. Closures of one definition share a row, and none of
# them is kept alive.
_Key: TypeAlias = tuple[str, str, int, str]
# Calls, compile seconds and run seconds.
_Sums: TypeAlias = tuple[int, float, float]


def measure_run(launch: BoundLaunch, run: Callable[..., Any], *arguments: Any) -> Any:
    """Call `run`, and count the launch in the open profiles unless that gives True for a miss.

    A launch that fails a check has run.
    """
    if not _open:
        return run(*arguments)
    spans: list[timing.Span] = []
    profiles, missed = [*_open], False
    token, start = timing.spans.set(spans), time.perf_counter()
    try:
        return (missed := run(*arguments))
    finally:
        seconds = time.perf_counter() - start
        timing.spans.reset(token)
        if spans:
            _record(profiles, launch, spans[0].resources.name, (1, 0.0, 0.0), spans)
        elif not missed:  # an empty launch on a GPU leaves no events to tell its device by
            device = launch.device_of_arguments() if 0 in launch.shape else launch.device
            sums = (1, 0.0, 0.0 if device._target else seconds)
            _record(profiles, launch, device.name, sums)


def measure_planning(launch: BoundLaunch, plan: Callable[[BoundLaunch], Device]) -> None:
    """Call `plan`, and count its time as compiling if the process has gained code by it."""
    if not _open:
        plan(launch)
        return
    from lanewise.launch.variants import cache_for

    variants = cache_for(launch.kernel.function.__code__)
    profiles, device, seconds = [*_open], None, 0.0
    try:
        with LOCK:  # so that waiting for another thread's compilation does not count
            known, start = variants.count(), time.perf_counter()
            try:
                device = plan(launch)
            finally:
                seconds = (time.perf_counter() - start) * (variants.count() > known)
    finally:
        if seconds:
            name = (device or launch.device_of_arguments()).name
            _record(profiles, launch, name, (0, seconds, 0.0))


def _record(
    profiles: list["Profile"],
    launch: BoundLaunch,
    device: str,
    sums: _Sums,
    spans: Sequence[timing.Span] = (),
) -> None:
    function = launch.kernel.function
    name, code = function.__name__, function.__code__
    if is_own(function):
        name = f"{function.__module__}.{name}"
    for each in profiles:
        each._add((name, code.co_filename, code.co_firstlineno, device), sums, spans)


class Profile:
    """Measures every launch, from any thread, while it is open. Print it for a table."""

    def __init__(self) -> None:
        self._sums: dict[_Key, _Sums] = {}
        self._pending: deque[tuple[_Key, timing.Span]] = deque()

    def __enter__(self) -> Self:
        with LOCK:
            if self in _open:
                raise RuntimeError("this profile is open already; nest a new lw.profile() in it")
            self._observe(True)
            _open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with LOCK:
            _open.remove(self)
            self._observe(False)

    def _observe(self, on: bool) -> None:
        from lanewise.launch.plan_cache import PlanCache

        PlanCache.suspend_fast_paths(self, suspended=on)

    @property
    def rows(self) -> list[Row]:
        """A row for each kernel and device, the longest run time first. It waits for GPUs."""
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

    def _add(self, key: _Key, sums: _Sums, spans: Sequence[timing.Span] = ()) -> None:
        with _lock:
            calls, compiling, running = self._sums.get(key, (0, 0.0, 0.0))
            self._sums[key] = (calls + sums[0], compiling + sums[1], running + sums[2])
            for span in spans:
                self._pending.append((key, span))
            if spans and len(self._pending) > MAX_PENDING:
                self._collect()

    def _collect(self) -> None:
        while self._pending and self._pending[0][1].done:
            key, span = self._pending.popleft()
            self._add(key, (0, 0.0, span.seconds))


def profile() -> Profile:
    """Use as `with lw.profile() as p:`, then `print(p)` or read `p.rows`."""
    return Profile()


@after_fork_in_child
def _after_fork() -> None:
    """Replace the lock, which another thread may have held, and drop the parent's GPU events."""
    global _lock
    _lock = threading.RLock()
    for each in _open:
        each._pending.clear()
