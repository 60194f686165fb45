"""The users of each value, and the closure of a relation between values."""

from collections.abc import Callable, Hashable, Iterable, KeysView, Sequence
from typing import TypeVar

from lanewise.ir.nodes import Op, Region, Value, walk

T = TypeVar("T", bound=Hashable)


class Uses:
    """The uses under a region, as it is now: a later change to the region is not seen."""

    def __init__(self, region: Region) -> None:
        self._users: dict[Value, list[Op]] = {}
        for op in walk(region):
            for value in op.operands:
                self._users.setdefault(value, []).append(op)

    @property
    def values(self) -> KeysView[Value]:
        """The values that are used, in the order of their first uses."""
        return self._users.keys()

    def __contains__(self, value: Value) -> bool:
        return value in self._users

    def users(self, value: Value) -> Sequence[Op]:
        """The operations that use a value, in program order and once for each use."""
        return self._users.get(value, ())

    def count(self, value: Value) -> int:
        return len(self.users(value))


def closure(seeds: Iterable[T], step: Callable[[T], Iterable[T]]) -> KeysView[T]:
    """The seeds and all that `step` leads to from them, depth first. It sees each item once."""
    found: dict[T, None] = {}
    stack = [*seeds]
    while stack:
        if (item := stack.pop()) not in found:
            found[item] = None
            stack += step(item)
    return found.keys()
