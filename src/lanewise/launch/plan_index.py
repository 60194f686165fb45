"""Finds a plan by a hash of the arguments, for a kernel with more than the launcher tries."""

import enum
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from lanewise.launch.native import host
from lanewise.launch.plans import Call, WrittenPlan

# A plan keeps its code loaded. Past this many, a new one replaces one at random, so that a cycle
# through a few more misses only now and then.
CAPACITY = 1024
# A plan that has been found here this often goes back to the launcher's own list.
PROMOTION_HITS = 8


@dataclass(eq=False, slots=True)
class _Entry:
    key: int
    plan: WrittenPlan
    attempt: Callable[..., Any]  # runs a launch by this plan, or gives True
    guarded: list["weakref.ref[Any]"]  # the objects that it knows by their identity
    hits: int = 0


def _missed(*_: object) -> bool:
    return True


def _mark(value: Any, constant: bool) -> object:
    """What tells most plans apart. Those with equal marks are tried in turn."""
    cls = type(value)
    if cls is np.ndarray:
        return value.dtype.num, value.ndim
    if cls is FunctionType:
        return id(value.__code__)
    if cls is tuple:
        return tuple(_mark(item, constant) for item in value)
    if cls is type or (constant and isinstance(value, enum.Enum)):
        return id(value)
    return value if cls is str or (constant and cls in (int, float)) else id(cls)


def _pins_an_object(call: Call) -> bool:
    """A plan holds an object that it cannot refer to weakly, and so any arrays inside it."""
    return any(
        description[0] == "object" and not type(call.objects[path]).__weakrefoffset__
        for path, description, *_ in call.artefact.observations
    )


class PlanIndex:
    """It is changed under the compiler's lock, and read without it."""

    def __init__(self, promote: Callable[[WrittenPlan], None]) -> None:
        self._promote, self._state = promote, 0
        self._constant: list[bool] = []  # for each parameter
        self._entries: list[_Entry] = []
        self._buckets: dict[int, tuple[_Entry, ...]] = {}

    def _key(self, arguments: tuple[Any, ...]) -> int:
        return hash((*map(_mark, arguments, self._constant),))

    def add(self, plan: WrittenPlan, call: Call, constant: list[bool]) -> None:
        if _pins_an_object(call):
            return
        self._constant = constant
        arguments = tuple(call.objects[(("argument", k),)] for k in range(len(constant)))
        attempt, state = host().launcher(_missed)
        state.append(plan)
        key, guarded = self._key(arguments), [x for x in plan[1] if type(x) is weakref.ref]
        for other in self._buckets.get(key, ()):
            if any(reference() is None for reference in other.guarded):
                self._remove(other)
        if len(self._entries) >= CAPACITY:
            self._remove(self._entries[self._victim()])
        self._entries.append(entry := _Entry(key, plan, attempt, guarded))
        self._buckets[key] = (entry, *self._buckets.get(key, ()))

    def _victim(self) -> int:
        """A linear congruential generator, whose high bits are the random ones."""
        self._state = (self._state * 1664525 + 1013904223) % 2**32
        return self._state * len(self._entries) >> 32

    def _remove(self, old: _Entry) -> None:
        self._entries.remove(old)
        if rest := tuple(entry for entry in self._buckets[old.key] if entry is not old):
            self._buckets[old.key] = rest
        else:
            del self._buckets[old.key]

    def attempt(self, shape: Any, /, *arguments: Any) -> bool:
        """Run a launch, or give True if no plan suits it."""
        for entry in self._buckets.get(self._key(arguments), ()):
            if not entry.attempt(shape, *arguments):
                entry.hits += 1
                if entry.hits % PROMOTION_HITS == 0:
                    self._promote(entry.plan)
                return False
        return True
