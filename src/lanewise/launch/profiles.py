"""`lw.profile()`: the calls, compile time and run time of each kernel on each device."""

import os
import threading
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple, Self

from lanewise.devices import timing
from lanewise.launch.measuring import RowKey, RowSums, open_profiles
from lanewise.launch.plan_cache import PlanCache
from lanewise.support.forks import LOCK, after_fork_in_child
from lanewise.support.tables import format_table

# A profile with this many unread pairs of GPU events reads those that have been reached.
MAX_PENDING = 64

_lock = threading.RLock()  # guards every profile's sums, and is never held while waiting


class Row(NamedTuple):
    """The launches of one kernel on one device."""

    kernel: str
    device: str
    calls: int
    compile_seconds: float
    run_seconds: float


class Profile:
    """Measures every launch, from any thread, while it is open. Print it for a table."""

    def __init__(self) -> None:
        self._sums: dict[RowKey, RowSums] = {}
        self._pending: deque[tuple[RowKey, timing.Span]] = deque()

    def __enter__(self) -> Self:
        with LOCK:
            if self in open_profiles:
                raise RuntimeError("this profile is open already; nest a new lw.profile() in it")
            PlanCache.suspend_fast_paths(self, suspended=True)
            open_profiles.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with LOCK:
            open_profiles.remove(self)
            PlanCache.suspend_fast_paths(self, suspended=False)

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

    def _add(self, key: RowKey, sums: RowSums, spans: Sequence[timing.Span] = ()) -> None:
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
    for each in open_profiles:
        each._pending.clear()
