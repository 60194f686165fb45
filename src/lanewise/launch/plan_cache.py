"""Keeps a kernel's plans, and gives the latest to its native fast path."""

import enum
import random
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from lanewise.capture import contents, guards
from lanewise.launch.native import NativeLauncher
from lanewise.launch.plans import WrittenPlan
from lanewise.launch.resolution import ResolvedLaunch
from lanewise.support.forks import LOCK

# A plan keeps its code loaded. Past this many, a new one replaces one at random, so that a cycle
# through a few more misses only now and then.
CAPACITY = 1024
# A plan that has been found by its hash this often is one of the latest again.
PROMOTION_HITS = 8

_random = random.Random(0)  # which leaves the program's own sequence alone


class _Entry:
    def __init__(self, key: int, plan: WrittenPlan) -> None:
        self.key, self.plan, self.hits = key, plan, 0
        (alone := NativeLauncher()).plans = [plan]
        self.attempt = alone.call  # runs a launch by this plan, or gives True
        # The objects that the plan knows by their identity.
        self.guarded = [kept for kept in plan[1] if type(kept) is weakref.ref]


def _hashable(value: Any, constant: bool) -> object:
    """What is hashed of an argument. Plans that it does not tell apart are tried in turn."""
    cls = type(value)
    if cls is np.ndarray:
        return value.dtype.num, value.ndim
    if cls is FunctionType:
        return id(value.__code__)
    if cls is tuple:
        return tuple(_hashable(item, constant) for item in value)
    if cls is type or (constant and isinstance(value, enum.Enum)):
        return id(value)
    return value if cls is str or (constant and cls in (int, float)) else id(cls)


def _pins_an_object(launch: ResolvedLaunch) -> bool:
    """Whether the plan must hold an object strongly, which keeps any arrays inside it alive."""
    made = launch.artefact.guards
    found = (type(launch.objects[g.path]) for g in made if isinstance(g.expected, guards.Instance))
    return any(not (cls.__weakrefoffset__ or contents.is_guarded_by_class(cls)) for cls in found)


class PlanCache:
    """The latest plans are tried in turn, natively. Older ones are found by a hash of the call.

    It is changed under `LOCK`, and read without it.
    """

    # Whatever needs to see every launch, as a profile does. While there is any, fast paths have no
    # plans, so that a launch need never ask, and one that was subscripted earlier is seen too.
    suspended_by: ClassVar[set[object]] = set()
    _instances: ClassVar["weakref.WeakSet[PlanCache]"] = weakref.WeakSet()

    def __init__(self) -> None:
        self._latest = NativeLauncher(self._attempt_older)
        self.attempt = self._latest.call  # runs a launch, or gives True if no plan suits it
        self._fast_path: NativeLauncher | None = None
        self._constant: list[bool] = []  # for each parameter
        self._entries: list[_Entry] = []
        self._buckets: dict[int, tuple[_Entry, ...]] = {}
        with LOCK:
            self._instances.add(self)

    def fast_path(self, slow_path: Callable[..., None]) -> Callable[..., None]:
        """A native function that runs a call by the latest plans, or else hands it on."""
        self._fast_path = self._fast_path or NativeLauncher(slow_path)
        self._update_fast_path()
        return self._fast_path.call

    @classmethod
    def suspend_fast_paths(cls, observer: object, *, suspended: bool) -> None:
        """Send every kernel's launches down the slow path for an observer, or stop doing so."""
        with LOCK:
            (cls.suspended_by.add if suspended else cls.suspended_by.discard)(observer)
            for cache in cls._instances:
                cache._update_fast_path()

    def _update_fast_path(self) -> None:
        if self._fast_path:
            self._fast_path.plans = [] if self.suspended_by else self._latest.plans

    def _promote(self, plan: WrittenPlan) -> None:
        with LOCK:
            self._latest.put_first(plan)
            self._update_fast_path()

    def _key(self, arguments: tuple[Any, ...]) -> int:
        return hash((*map(_hashable, arguments, self._constant),))

    def add(self, plan: WrittenPlan, launch: ResolvedLaunch) -> None:
        self._promote(plan)
        if _pins_an_object(launch):
            return
        self._constant = [hints.constant for hints in launch.kernel.parameters.hints.values()]
        arguments = tuple(launch.objects[(("argument", k),)] for k in range(len(self._constant)))
        key = self._key(arguments)
        for other in self._buckets.get(key, ()):
            if any(reference() is None for reference in other.guarded):
                self._remove(other)
        if len(self._entries) >= CAPACITY:
            self._remove(_random.choice(self._entries))
        self._entries.append(entry := _Entry(key, plan))
        self._buckets[key] = (entry, *self._buckets.get(key, ()))

    def _remove(self, old: _Entry) -> None:
        self._entries.remove(old)
        if rest := tuple(entry for entry in self._buckets[old.key] if entry is not old):
            self._buckets[old.key] = rest
        else:
            del self._buckets[old.key]

    def _attempt_older(self, shape: Any, /, *arguments: Any) -> bool:
        for entry in self._buckets.get(self._key(arguments), ()):
            if not entry.attempt(shape, *arguments):
                entry.hits += 1
                if entry.hits % PROMOTION_HITS == 0:
                    self._promote(entry.plan)
                return False
        return True
