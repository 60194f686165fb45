"""Tier-up: code that is at hand serves until it has cost about what compiling better code would."""

import time
from collections.abc import Callable
from typing import Any

from lanewise.launch.native import NativeLauncher
from lanewise.launch.plans import WrittenPlan
from lanewise.support.forks import LOCK

# The seconds that a kernel spends in its bundle's generic variants before it is specialised.
GENERIC_THRESHOLD = 0.25
# A launch on a GPU returns before it has run, so each counts as at least this long.
_GPU_SECONDS = GENERIC_THRESHOLD / 32


class TierUp:
    """Counts the seconds spent in the slower tier against a threshold."""

    def __init__(self, threshold: float) -> None:
        self.threshold, self.spent = threshold, 0.0

    @property
    def is_due(self) -> bool:
        return self.spent >= self.threshold


class GenericPlans:
    """Plans for generic variants. They stay off the fast path, so that their launches are timed."""

    def __init__(self, tier_up: TierUp, otherwise: Callable[..., Any]) -> None:
        """Their launches count towards `tier_up`. Any other goes to `otherwise`."""
        self._launcher, self._least_seconds = NativeLauncher(), 0.0
        self._tier_up, self._otherwise = tier_up, otherwise

    def __bool__(self) -> bool:
        return bool(self._launcher.plans)

    def add(self, plan: WrittenPlan, *, on_gpu: bool) -> None:
        """The caller holds `LOCK`."""
        self._launcher.put_first(plan)
        self._least_seconds = _GPU_SECONDS * on_gpu

    def attempt(self, *call: Any) -> Any:
        """Run a launch, or give True. At the threshold the plans go, and launches are replanned."""
        start = time.perf_counter()
        if self._launcher.call(*call):
            return self._otherwise(*call)
        self._tier_up.spent += max(time.perf_counter() - start, self._least_seconds)
        if self._tier_up.is_due:
            with LOCK:
                self._launcher.plans = []
        return False
