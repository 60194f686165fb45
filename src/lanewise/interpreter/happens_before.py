"""The happens-before order: which accesses of other threads precede what a thread does now.

Time comes from one counter, which ticks at each barrier and fence. An access is stamped with the
time of its thread's last such event.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from types import CodeType

_clock = itertools.count(1)


class History:
    """Covers the accesses of each marked thread or group before its mark, and what parents cover.

    Histories form a graph that is searched on demand. Vector clocks would be copied at each fence,
    which is quadratic when every thread of a launch signals through one counter.
    """

    __slots__ = ("marks", "parents")

    def __init__(self, marks: dict[object, int], parents: Iterable["History | None"]) -> None:
        self.marks = marks
        self.parents = tuple(parent for parent in dict.fromkeys(parents) if parent)


def join(*histories: History | None) -> History | None:
    """Return a history that covers all of these."""
    joined = History({}, histories)
    return joined if len(joined.parents) > 1 else next(iter(joined.parents), None)


class _Search:
    """A breadth-first walk of one history, which goes only as far as each question needs."""

    def __init__(self, root: History) -> None:
        self.root = root
        self._marks: dict[object, int] = {}
        self._seen = {root}
        self._frontier = deque([root])

    def covers(self, thread: "Thread", time: int) -> bool:
        marks = self._marks
        while time >= marks.get(thread, 0) and time >= marks.get(thread.group, 0):
            if not self._frontier:
                return False
            history = self._frontier.popleft()
            for who, mark in history.marks.items():
                marks[who] = max(mark, marks.get(who, 0))
            self._frontier.extend(p for p in history.parents if p not in self._seen)
            self._seen.update(history.parents)
        return True


class Group:
    """The identity of a group, and the time of its last barrier."""

    __slots__ = ("index", "synced")

    def __init__(self, index: tuple[int, ...]) -> None:
        self.index = index
        self.synced = 0


class Thread:
    """A kernel thread, as the race detector sees it."""

    __slots__ = ("acquired", "group", "index", "observed", "released", "search", "time")

    def __init__(self, index: tuple[int, ...], group: Group | None = None) -> None:
        self.index = index
        self.group = group
        self.time = 0
        self.acquired: History | None = None  # happens before this thread
        self.observed: History | None = None  # read by its atomics; acquired at its next fence
        self.released: History | None = None  # what its atomic stores publish
        self.search: _Search | None = None

    def __str__(self) -> str:
        text = f"thread {_show(self.index)}"
        return f"{text} (group {_show(self.group.index)})" if self.group else text

    def follows_in_group(self, access: "Access") -> bool:
        """Whether program order or a group barrier puts `access` first."""
        other = access[0]
        return other is self or (
            other.group is not None and other.group is self.group and access[1] < other.group.synced
        )

    def follows(self, access: "Access") -> bool:
        """Whether `access` happens before what this thread does now."""
        if self.follows_in_group(access):
            return True
        if self.acquired is None:
            return False
        if access[1] < self.acquired.marks.get(access[0], 0):
            return True
        if self.search is None or self.search.root is not self.acquired:
            self.search = _Search(self.acquired)
        return self.search.covers(access[0], access[1])

    def fence(self) -> None:
        self.time = next(_clock)
        self.acquired = join(self.acquired, self.observed)
        self.observed = None
        self.released = History({self: self.time}, [self.acquired])


# Who, when, and at which instruction. A plain tuple, since a launch makes millions.
Access = tuple[Thread, int, CodeType, int]


def synchronise(threads: Sequence[Thread], group: Group | None) -> None:
    """Record a barrier among `threads`, which are all of `group` if one is given.

    Fences carry across it, so one thread may fence and another signal, as on a GPU.
    """
    now = next(_clock)
    marks: dict[object, int] = {group: now} if group else dict.fromkeys(threads, now)
    acquired = History(marks, (thread.acquired for thread in threads))
    observed = join(*(thread.observed for thread in threads))
    released = join(*(thread.released for thread in threads))
    for thread in threads:
        thread.time = now
        thread.acquired, thread.observed, thread.released = acquired, observed, released
    if group:
        group.synced = now


def _show(index: tuple[int, ...]) -> str:
    return str(index[0] if len(index) == 1 else index)
