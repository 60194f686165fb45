"""Shadow memory: who last touched each cell of some arrays, to find data races.

A cell is named by its address. Every report is a true race. Only two threads are remembered for
each kind of access to a cell, so a race with a third can be missed when fences or the barrier of
part of a warp order those two and not the third.

A load that meets an atomic or an update is only a suspect, since it may be part of an update too.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from lanewise.interpreter.happens_before import Access, History, Thread, join
from lanewise.interpreter.updates import Load


class Conflict(NamedTuple):
    """An earlier access that nothing orders before the present one."""

    access: Access
    verb: str


class _AccessLog:
    """For each cell, the oldest and the newest access of one kind that may still conflict."""

    def __init__(self, verb: str) -> None:
        self.verb = verb
        self.oldest: dict[int, Access] = {}
        self.newest: dict[int, Access] = {}

    def add(self, cell: int, access: Access) -> None:
        oldest = self.oldest.get(cell)
        if oldest is None or access[0].follows_in_group(oldest):
            self.oldest[cell] = access
        else:
            self.newest[cell] = access

    def conflict(self, cell: int, thread: Thread) -> Conflict | None:
        for access in (self.oldest.get(cell), self.newest.get(cell)):
            if access is not None and not thread.follows(access):
                return Conflict(access, self.verb)
        return None

    def forget(self, cell: int) -> None:
        del self.oldest[cell]
        self.newest.pop(cell, None)


class Shadow:
    """The accesses to each cell. A method that records one returns what it races with, if any."""

    def __init__(self, grain: int) -> None:
        self.grain = grain  # bytes in a cell
        self._writes: dict[int, Access] = {}
        self._equal_writes: dict[int, Access] = {}  # unordered with the last, and of its value
        self._reads: dict[Load, _AccessLog] = {}
        self._updates = _AccessLog("writes")
        self._atomic_reads = _AccessLog("atomically reads")
        self._atomic_writes = _AccessLog("atomically writes")
        self._logs = [self._updates, self._atomic_writes, self._atomic_reads]
        self._released: dict[int, History | None] = {}

    def refine(self, grain: int) -> None:
        """Split the cells, so that an access aligned to `grain` covers whole ones."""
        finer = math.gcd(grain, self.grain)
        if finer == self.grain:
            return
        tables: list[dict[int, Any]] = [self._writes, self._equal_writes, self._released]
        tables += [table for log in self._logs for table in (log.oldest, log.newest)]
        for table in tables:
            for cell, entry in list(table.items()):
                table.update(dict.fromkeys(range(cell, cell + self.grain, finer), entry))
        self.grain = finer

    def is_written(self, cell: int) -> bool:
        return cell in self._writes or cell in self._atomic_writes.oldest

    def read(self, cell: int, access: Access, load: Load) -> Conflict | None:
        thread, write = access[0], self._writes.get(cell)
        # Right after the thread's own store, whatever races with the read races with the store.
        if write is None or write[0] is not thread or write[1] != access[1]:
            if load not in self._reads:
                self._reads[load] = _AccessLog("reads")
                self._logs.append(self._reads[load])
            self._reads[load].add(cell, access)
            return write and self._unseen_write(cell, thread, write)
        return None

    def unordered_change(self, cell: int, thread: Thread) -> Conflict | None:
        """Find an update or an atomic that the thread's load may race with."""
        for log in (self._updates, self._atomic_writes):
            if cell in log.oldest and (conflict := log.conflict(cell, thread)):
                return conflict
        return None

    def unordered_reads(self, cell: int, thread: Thread) -> Iterator[tuple[Load, Conflict]]:
        """Find the loads that may race with the thread's update or atomic."""
        for load, log in self._reads.items():
            if cell in log.oldest and (conflict := log.conflict(cell, thread)):
                yield load, conflict

    def update(self, cell: int, access: Access) -> Conflict | None:
        self._updates.add(cell, access)
        return self._unordered_store(cell, access[0])

    def write(self, cell: int, access: Access, old: Any, new: Any) -> Conflict | None:
        thread, write = access[0], self._writes.get(cell)
        for log in self._logs:
            if cell in log.oldest:
                if conflict := log.conflict(cell, thread):
                    return conflict
                log.forget(cell)
        if write is not None:
            rival = self._unordered_store(cell, thread)
            if rival is None:
                self._equal_writes.pop(cell, None)
            elif old.tobytes() == new.tobytes():
                self._equal_writes[cell] = rival.access
            else:
                return rival
        self._writes[cell] = access
        return None

    def atomic_read(self, cell: int, access: Access) -> Conflict | None:
        thread, write = access[0], self._writes.get(cell)
        self._atomic_reads.add(cell, access)
        if cell in self._released:
            thread.observed = join(thread.observed, self._released[cell])
        return write and self._unseen_write(cell, thread, write)

    def atomic_write(self, cell: int, access: Access) -> Conflict | None:
        thread = access[0]
        self._atomic_writes.add(cell, access)
        if thread.released is not None:
            self._released[cell] = join(self._released.get(cell), thread.released)
        return self._unordered_store(cell, thread)

    def _unseen_write(self, cell: int, thread: Thread, write: Access) -> Conflict | None:
        equal = self._equal_writes.get(cell)
        is_seen = thread.follows(write) or (equal is not None and thread.follows(equal))
        return None if is_seen else Conflict(write, "writes")

    def _unordered_store(self, cell: int, thread: Thread) -> Conflict | None:
        for store in (self._equal_writes.get(cell), self._writes.get(cell)):
            if store is not None and not thread.follows(store):
                return Conflict(store, "writes")
        return None
