"""A record of who last touched each cell of a stretch of memory, to find data races.

A cell is named by its address. Every report is a true race. Only two threads are remembered for
each kind of access to a cell, so a race with a third can be missed when fences or the barrier of
part of a warp order those two and not the third.

A load that meets an atomic or an update is only a suspect, since it may be part of an update too.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from lanewise.interpreter.ordering import Access, History, Thread, join
from lanewise.interpreter.updates import Load


class Conflict(NamedTuple):
    """An earlier access that nothing orders before the present one."""

    access: Access
    verb: str


class _Witnesses:
    """For each cell, the oldest and the newest access of one kind that may still conflict."""

    def __init__(self, verb: str) -> None:
        self.verb = verb
        self.oldest: dict[int, Access] = {}
        self.newest: dict[int, Access] = {}

    def add(self, cell: int, access: Access) -> None:
        oldest = self.oldest.get(cell)
        if oldest is None or access[0].plainly_follows(oldest):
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
    """Each method records an access to one cell, and returns what it races with, if anything."""

    def __init__(self, grain: int) -> None:
        self.grain = grain  # bytes in a cell
        self._writes: dict[int, Access] = {}
        self._twins: dict[int, Access] = {}  # an unordered store of the same value as the last
        self._reads: dict[Load, _Witnesses] = {}
        self._updates = _Witnesses("writes")
        self._atomic_reads = _Witnesses("atomically reads")
        self._atomic_writes = _Witnesses("atomically writes")
        self._kinds = [self._updates, self._atomic_writes, self._atomic_reads]
        self._released: dict[int, History | None] = {}

    def refine(self, grain: int) -> None:
        """Split the cells, so that an access aligned to `grain` covers whole ones."""
        finer = math.gcd(grain, self.grain)
        if finer == self.grain:
            return
        tables: list[dict[int, Any]] = [self._writes, self._twins, self._released]
        tables += [table for kind in self._kinds for table in (kind.oldest, kind.newest)]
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
                self._reads[load] = _Witnesses("reads")
                self._kinds.append(self._reads[load])
            self._reads[load].add(cell, access)
            if write is not None and not self._sees(cell, thread, write):
                return Conflict(write, "writes")
        return None

    def unordered_change(self, cell: int, thread: Thread) -> Conflict | None:
        """An update or an atomic that makes a suspect of the thread's load."""
        for kind in (self._updates, self._atomic_writes):
            if cell in kind.oldest and (conflict := kind.conflict(cell, thread)):
                return conflict
        return None

    def unordered_reads(self, cell: int, thread: Thread) -> Iterator[tuple[Load, Conflict]]:
        """The loads that the thread's update or atomic makes suspects of."""
        for load, kind in self._reads.items():
            if cell in kind.oldest and (conflict := kind.conflict(cell, thread)):
                yield load, conflict

    def update(self, cell: int, access: Access) -> Conflict | None:
        self._updates.add(cell, access)
        rival = self._unordered_store(cell, access[0])
        return Conflict(rival, "writes") if rival else None

    def write(self, cell: int, access: Access, old: Any, new: Any) -> Conflict | None:
        thread, write = access[0], self._writes.get(cell)
        for kind in self._kinds:
            if cell in kind.oldest:
                if conflict := kind.conflict(cell, thread):
                    return conflict
                kind.forget(cell)
        if write is not None:
            rival = self._unordered_store(cell, thread)
            if rival is None:
                self._twins.pop(cell, None)
            elif old.tobytes() == new.tobytes():
                self._twins[cell] = rival
            else:
                return Conflict(rival, "writes")
        self._writes[cell] = access
        return None

    def atomic_read(self, cell: int, access: Access) -> Conflict | None:
        thread, write = access[0], self._writes.get(cell)
        self._atomic_reads.add(cell, access)
        if cell in self._released:
            thread.observed = join(thread.observed, self._released[cell])
        if write is not None and not self._sees(cell, thread, write):
            return Conflict(write, "writes")
        return None

    def atomic_write(self, cell: int, access: Access) -> Conflict | None:
        thread = access[0]
        self._atomic_writes.add(cell, access)
        if thread.released is not None:
            self._released[cell] = join(self._released.get(cell), thread.released)
        rival = self._unordered_store(cell, thread)
        return Conflict(rival, "writes") if rival else None

    def _sees(self, cell: int, thread: Thread, write: Access) -> bool:
        return thread.follows(write) or (cell in self._twins and thread.follows(self._twins[cell]))

    def _unordered_store(self, cell: int, thread: Thread) -> Access | None:
        for store in (self._twins.get(cell), self._writes.get(cell)):
            if store is not None and not thread.follows(store):
                return store
        return None
