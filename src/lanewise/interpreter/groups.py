"""Groups and warps: who runs next, who meets whom, and shared arrays.

Groups run one after another. Within one, each warp runs as far as it can before the next starts,
and its lanes that are furthest behind go first, so that they catch up with those that wait.
"""

import contextlib
import functools
import itertools
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lanewise.errors import CompileError
from lanewise.interpreter import ordering, progress, source
from lanewise.interpreter.arrays import View
from lanewise.interpreter.launch_arrays import Allocation, Memory, grain_of
from lanewise.interpreter.shadow import Shadow
from lanewise.interpreter.tracing import Tracer
from lanewise.interpreter.workers import Crew, Task
from lanewise.language.threads import position

R = TypeVar("R")


class Geometry(NamedTuple):
    shape: tuple[int, ...]
    group: tuple[int, ...]
    warp_size: int
    max_shared: int


class Wait(NamedTuple):
    """Why a thread has paused. `scope` is "group", "warp", or "read" of uninitialised memory."""

    scope: str
    name: str = ""
    reached: progress.Progress = ()
    frame: FrameType | None = None
    value: Any = None


class Meeting:
    """The threads that have reached one operation together, and what each brought."""

    def __init__(self, lanes: list["Lane"], modulus: int) -> None:
        self.threads = [lane.thread for lane in lanes]
        self.values = {lane.number % modulus: lane.wait and lane.wait.value for lane in lanes}
        self.result: list[Any] = []  # filled by the first thread to resume


class GroupLaunch:
    """One launch in groups. `body` runs a kernel thread on a Python thread set up by `context`."""

    def __init__(
        self,
        geometry: Geometry,
        memory: Memory,
        body: Callable[[ordering.Thread], None],
        context: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.geometry, self.memory, self.body = geometry, memory, body
        self.crew = Crew(functools.partial(self._worker, context, sys.gettrace()))
        self.tracers: dict[int, Tracer] = {}

    def run(self) -> None:
        shape, group = self.geometry.shape, self.geometry.group
        counts = (range(extent // size) for extent, size in zip(shape, group, strict=True))
        teams = (Team(self, index) for index in itertools.product(*counts))
        self.crew.run(lane for team in teams for lane in team.schedule())

    @contextlib.contextmanager
    def _worker(
        self, context: Callable[[], AbstractContextManager[None]], launcher: Any
    ) -> Iterator[None]:
        tracer = self.tracers[threading.get_ident()] = Tracer(self.crew.poll, launcher)
        with context(), tracer:
            yield


class Team:
    """One running group."""

    def __init__(self, launch: GroupLaunch, index: tuple[int, ...]) -> None:
        self.launch = launch
        self.identity = ordering.Group(index)
        sizes = launch.geometry.group
        axes = (range(k * size, (k + 1) * size) for k, size in zip(index, sizes, strict=True))
        threads = (ordering.Thread(point, self.identity) for point in itertools.product(*axes))
        self.lanes = [Lane(self, number, thread) for number, thread in enumerate(threads)]
        self.arrays: dict[object, Allocation] = {}

    def schedule(self) -> Iterator["Lane"]:
        """Each lane that may run. The next is asked for once that one has paused or ended."""
        width = self.launch.geometry.warp_size
        warps = [self.lanes[start : start + width] for start in range(0, len(self.lanes), width)]
        while True:
            for warp in warps:
                ready = warp
                while ready:
                    yield from ready
                    ready = _release(_furthest_behind(warp), width)
            waiting = [lane for lane in self.lanes if lane.wait]
            if not waiting:
                break
            if failing := self._failing(waiting):
                yield failing
            _release(waiting, len(self.lanes))
        for allocation in self.arrays.values():
            allocation.shadow = None
        self.lanes.clear()

    def _failing(self, waiting: list["Lane"]) -> "Lane | None":
        """With no lane able to run, the one that must raise, unless all are at one operation."""
        for lane in waiting:
            if lane.wait and lane.wait.scope == "read":
                return lane
        first = waiting[0]
        for lane in self.lanes:
            if not (lane.wait and first.wait and lane.wait[:3] == first.wait[:3]):
                first.absentee = lane
                return first
        return None


def _furthest_behind(warp: list["Lane"]) -> list["Lane"]:
    waits = [(lane, lane.wait) for lane in warp if lane.wait and lane.wait.scope != "group"]
    if not waits or any(wait.scope == "read" for _, wait in waits):
        return []
    earliest = min((wait.reached, wait.name) for _, wait in waits)
    return [lane for lane, wait in waits if (wait.reached, wait.name) == earliest]


def _release(lanes: list["Lane"], modulus: int) -> list["Lane"]:
    meeting = Meeting(lanes, modulus)
    for lane in lanes:
        lane.wait, lane.meeting = None, meeting
    return lanes


class Lane(Task):
    """One thread of a group. It is the `Member` that `lw.group` and `lw.warp` call."""

    _root: FrameType
    _rounds: dict[FrameType, progress.Rounds]
    meeting: Meeting

    def __init__(self, team: Team, number: int, thread: ordering.Thread) -> None:
        self.team, self.number, self.thread = team, number, thread
        self.group_shape = team.launch.geometry.group
        self.warp_size = team.launch.geometry.warp_size
        self.wait: Wait | None = None
        self.absentee: Lane | None = None  # a thread that will not come to this one's operation

    def run(self) -> None:
        position.member = self
        self._root = sys._getframe()
        self._rounds = self.team.launch.tracers[threading.get_ident()].rounds
        self.team.launch.body(self.thread)
        self._rounds.clear()  # of generators that were dropped half way
        del self._root

    def shared(self, shape: tuple[int, ...], dtype: Any) -> View:
        frame = source.user_frame(sys._getframe(1))
        key = progress.site(progress.call_chain(frame, self._root)), dtype
        if key not in self.team.arrays:
            self.team.arrays[key] = self._allocate(shape, dtype, frame)
        allocation = self.team.arrays[key]
        if allocation.array.shape[: len(shape)] != shape:
            problem = f"the group's array has shape {allocation.array.shape}, not {shape}"
            raise allocation.memory.failure(ValueError, problem, frame)
        return View.of(allocation)

    def barrier(self, scope: str) -> None:
        group = self.team.identity if scope == "group" else None
        name = f"lw.{scope}.barrier()"
        self.meet(scope, name, None, lambda _: ordering.synchronise(self.meeting.threads, group))

    def meet(self, scope: str, name: str, value: Any, finish: Callable[[dict[int, Any]], R]) -> R:
        chain = progress.call_chain(sys._getframe(1), self._root)
        if scope == "warp":
            progress.require_source(chain, name)
        wait = Wait(scope, name, progress.progress(chain, self._rounds), chain[-1], value)
        self._pause(wait)
        if self.absentee is not None:
            raise self.team.launch.memory.report(_not_reached(self, wait, self.absentee))
        if not self.meeting.result:
            self.meeting.result.append(finish(self.meeting.values))
        result: R = self.meeting.result[0]
        return result

    def _pause(self, wait: Wait) -> None:
        self.wait = wait
        self.team.launch.memory.updates.interrupt()
        self.team.launch.crew.pause(self)
        self.team.launch.memory.thread = self.thread

    def _allocate(self, shape: tuple[int, ...], dtype: Any, frame: FrameType) -> Allocation:
        memory, limit = self.team.launch.memory, self.team.launch.geometry.max_shared
        total = math.prod(shape) * dtype.itemsize
        total += sum(allocation.array.nbytes for allocation in self.team.arrays.values())
        if total > limit:
            problem = f"the group needs {total} bytes of shared memory, and the device has {limit}"
            raise memory.failure(ValueError, problem, frame)
        name = source.assigned_name(frame) or "shared"
        allocation = Allocation(memory, name, np.zeros(shape, dtype))
        allocation.shadow = Shadow(grain_of(allocation.array, allocation.address))
        allocation.stall = _stall
        return allocation


def _stall() -> None:
    assert isinstance(position.member, Lane)
    position.member._pause(Wait("read"))


def _not_reached(lane: Lane, wait: Wait, absentee: Lane) -> CompileError:
    lines = [f"{wait.name} is not reached by every thread of the group"]
    lines += [f"  {lane.thread} waits at", _place(wait)]
    if absentee.wait is None:
        lines.append(f"  but {absentee.thread} has ended.")
    elif _place(absentee.wait) == _place(wait):
        lines.append(f"  but {absentee.thread} is there in another round or by other calls.")
    else:
        lines += [f"  but {absentee.thread} waits at", _place(absentee.wait)]
    lines.append(
        "  Guard the loads and stores, and keep the group operation outside the condition."
    )
    return CompileError("\n".join(lines))


def _place(wait: Wait) -> str:
    assert wait.frame is not None
    return source.describe_place(wait.frame.f_code, wait.frame.f_lasti)
