"""Times a hot kernel's schedules against each other on its real launches, and keeps the winner.

The launcher meters a variant that has rivals. Once it has run for as long as they take to compile,
its plans stop applying. Launches then come here, where the champion and one rival take turns.
"""

import ctypes
import math
import time
from collections.abc import Callable
from typing import Any

from lanewise.launch.native import NativeLauncher
from lanewise.launch.plans import WrittenPlan
from lanewise.support.forks import LOCK

# The least that a variant runs for before it is timed, in seconds.
HOT = 0.1
# Whose turn it is. Launches that alternate between two kinds give each side both.
_TURNS = (0, 1, 1, 0, 1, 0, 0, 1)
# A bout that has taken so many seconds ends halfway.
_LONG_BOUT = 1.0
# A rival wins with this share of the champion's time, and is dropped at once with this.
_WINS, _HOPELESS = 0.95, 1.5


class Trial:
    """How one variant and its rivals have fared. Each is known by its lanes."""

    def __init__(self, champion: int, rivals: list[int], compile_seconds: float) -> None:
        self.champion, self.rivals = champion, rivals
        # The nanoseconds that are left until the variant is hot, which the launcher counts down.
        self.meter = ctypes.c_int64(int(max(HOT, compile_seconds * len(rivals)) * 1e9))
        self.settle: Callable[[int], None] | None = None  # takes the winner
        self._times: tuple[list[float], list[float]] = ([], [])
        self._spent = 0.0

    @property
    def is_due(self) -> bool:
        return self.meter.value <= 0

    def next_up(self) -> int:
        sides = (self.champion, *self.rivals[:1])
        return sides[_TURNS[sum(map(len, self._times)) % len(_TURNS)] % len(sides)]

    def record(self, lanes: int, seconds: float, threads: int) -> None:
        """The caller holds `LOCK`."""
        if not self.rivals or lanes != self.next_up():  # another thread has had this turn
            return
        own, other = self._times
        (own if lanes == self.champion else other).append(seconds / max(threads, 1))
        self._spent += seconds
        count = len(own) + len(other)
        is_over = count == len(_TURNS) or (2 * count == len(_TURNS) and self._spent > _LONG_BOUT)
        if is_over or (other and min(other) > _HOPELESS * max(own)):
            rival = self.rivals.pop(0)
            if is_over and all(score(other) < _WINS * score(own) for score in (min, sum)):
                self.champion = rival
            self._times, self._spent = ([], []), 0.0
            if self.settle and not self.rivals:
                settle, self.settle = self.settle, None
                settle(self.champion)


class TrialPlans:
    """One kernel's plans for the variants that are on trial. Other launches go to `otherwise`."""

    def __init__(self, otherwise: Callable[..., Any]) -> None:
        self._launchers: dict[Trial, dict[int, NativeLauncher]] = {}
        self._otherwise = otherwise

    def __bool__(self) -> bool:
        return bool(self._launchers)

    def add(self, trial: Trial, plans: dict[int, WrittenPlan]) -> None:
        """The caller holds `LOCK`."""
        launchers = self._launchers.get(trial) or {lanes: NativeLauncher() for lanes in plans}
        for lanes, plan in plans.items():
            launchers[lanes].put_first(plan)
        self._launchers[trial] = launchers

    def attempt(self, shape: Any, /, *arguments: Any) -> Any:
        """Run a launch, or give True."""
        for trial, launchers in [*self._launchers.items()]:
            if not trial.rivals:
                self._launchers.pop(trial, None)
                continue
            lanes, start = trial.next_up(), time.perf_counter()
            if not launchers[lanes].call(shape, *arguments):
                seconds = time.perf_counter() - start
                extents = shape if isinstance(shape, tuple) else (shape,)
                with LOCK:
                    trial.record(lanes, seconds, math.prod(map(int, extents)))
                return False
        return self._otherwise(shape, *arguments)
