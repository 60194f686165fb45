"""Schedules the threads of groups and warps, brings them together, and holds their shared arrays.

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

from lanewise.declaration.launches import BoundLaunch
from lanewise.errors import CompileError
from lanewise.interpreter import progress, source
from lanewise.interpreter.allocations import Allocation, Memory, granularity_of
from lanewise.interpreter.coroutines import Coroutine, CoroutinePool
from lanewise.interpreter.happens_before import Group, Thread, synchronise
from lanewise.interpreter.shadow import Shadow
from lanewise.interpreter.tracing import Tracer
from lanewise.interpreter.views import View
from lanewise.language.threads import position

R = TypeVar("R")


class Wait(NamedTuple):
    """Why a thread has paused. `scope` is "group", "warp", or "read" of uninitialised memory."""

    scope: str
    name: str = ""
    reached: progress.Progress = ()
    frame: FrameType | None = None
    value: Any = None


class Rendezvous:
    """The threads that have reached one barrier or collective together, and their operands."""

    def __init__(self, lanes: list["Lane"], modulus: int) -> None:
        self.threads = [lane.thread for lane in lanes]
        self.values = {lane.number % modulus: lane.wait and lane.wait.value for lane in lanes}
        self.result: list[Any] = []  # filled by the first thread to resume


class GroupLaunch:
    """One launch in groups. `body` runs a kernel thread on a Python thread set up by `context`."""

    def __init__(
        self,
        bound: BoundLaunch,
        memory: Memory,
        body: Callable[[Thread], None],
        context: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.shape, self.device, self.memory, self.body = bound.shape, bound.device, memory, body
        self.group_shape = bound.kernel.options.group or ()
        self.coroutines = CoroutinePool(functools.partial(self._worker, context, sys.gettrace()))
        self.tracers: dict[int, Tracer] = {}

    def run(self) -> None:
        shape, sizes = self.shape, self.group_shape
        counts = (range(extent // size) for extent, size in zip(shape, sizes, strict=True))
        groups = (RunningGroup(self, index) for index in itertools.product(*counts))
        self.coroutines.run(lane for group in groups for lane in group.schedule())

    @contextlib.contextmanager
    def _worker(
        self, context: Callable[[], AbstractContextManager[None]], launcher: Any
    ) -> Iterator[None]:
        tracer = self.tracers[threading.get_ident()] = Tracer(self.coroutines.poll, launcher)
        with context(), tracer:
            yield


class RunningGroup:
    def __init__(self, launch: GroupLaunch, index: tuple[int, ...]) -> None:
        self.launch = launch
        self.identity = Group(index)
        sizes = launch.group_shape
        axes = (range(k * size, (k + 1) * size) for k, size in zip(index, sizes, strict=True))
        threads = (Thread(point, self.identity) for point in itertools.product(*axes))
        self.lanes = [Lane(self, number, thread) for number, thread in enumerate(threads)]
        self.arrays: dict[object, Allocation] = {}

    def schedule(self) -> Iterator["Lane"]:
        """Yield each lane that may run. The next is asked for once that one has paused or ended."""
        width = self.launch.device.warp_size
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
            if deadlocked := self._deadlocked(waiting):
                yield deadlocked
            _release(waiting, len(self.lanes))
        for allocation in self.arrays.values():
            allocation.shadow = None
        self.lanes.clear()

    def _deadlocked(self, waiting: list["Lane"]) -> "Lane | None":
        """Find the lane that must raise when none can run. None if all are at one operation."""
        for lane in waiting:
            if lane.wait and lane.wait.scope == "read":
                return lane
        first = waiting[0]
        for lane in self.lanes:
            if not (lane.wait and first.wait and lane.wait[:3] == first.wait[:3]):
                first.missing = lane
                return first
        return None


def _furthest_behind(warp: list["Lane"]) -> list["Lane"]:
    waits = [(lane, lane.wait) for lane in warp if lane.wait and lane.wait.scope != "group"]
    if not waits or any(wait.scope == "read" for _, wait in waits):
        return []
    earliest = min((wait.reached, wait.name) for _, wait in waits)
    return [lane for lane, wait in waits if (wait.reached, wait.name) == earliest]


def _release(lanes: list["Lane"], modulus: int) -> list["Lane"]:
    rendezvous = Rendezvous(lanes, modulus)
    for lane in lanes:
        lane.wait, lane.rendezvous = None, rendezvous
    return lanes


class Lane(Coroutine):
    """One thread of a group. It is the `GroupMember` that `lw.group` and `lw.warp` call."""

    _root: FrameType
    _rounds: dict[FrameType, progress.Rounds]
    rendezvous: Rendezvous

    def __init__(self, group: RunningGroup, number: int, thread: Thread) -> None:
        self.group, self.number, self.thread = group, number, thread
        self.group_shape, self.warp_size = group.launch.group_shape, group.launch.device.warp_size
        self.wait: Wait | None = None
        self.missing: Lane | None = None  # a thread that will not come to this one's operation

    def run(self) -> None:
        position.member = self
        self._root = sys._getframe()
        self._rounds = self.group.launch.tracers[threading.get_ident()].rounds
        self.group.launch.body(self.thread)
        self._rounds.clear()  # of generators that were dropped half way
        del self._root

    def shared(self, shape: tuple[int, ...], dtype: Any) -> View:
        frame = source.user_frame(sys._getframe(1))
        key = progress.site(progress.call_chain(frame, self._root)), dtype
        if key not in self.group.arrays:
            self.group.arrays[key] = self._allocate(shape, dtype, frame)
        allocation = self.group.arrays[key]
        if allocation.array.shape[: len(shape)] != shape:
            problem = f"the group's array has shape {allocation.array.shape}, not {shape}"
            raise allocation.memory.failure(ValueError, problem, frame)
        return View.of(allocation)

    def barrier(self, scope: str) -> None:
        group = self.group.identity if scope == "group" else None
        name = f"lw.{scope}.barrier()"
        self.meet(scope, name, None, lambda _: synchronise(self.rendezvous.threads, group))

    def meet(self, scope: str, name: str, value: Any, finish: Callable[[dict[int, Any]], R]) -> R:
        chain = progress.call_chain(sys._getframe(1), self._root)
        if scope == "warp":
            progress.require_source(chain, name)
        wait = Wait(scope, name, progress.progress(chain, self._rounds), chain[-1], value)
        self._pause(wait)
        if self.missing is not None:
            raise self.group.launch.memory.report(_not_reached(self, wait, self.missing))
        if not self.rendezvous.result:
            self.rendezvous.result.append(finish(self.rendezvous.values))
        result: R = self.rendezvous.result[0]
        return result

    def _pause(self, wait: Wait) -> None:
        self.wait = wait
        self.group.launch.memory.updates.interrupt()
        self.group.launch.coroutines.pause(self)
        self.group.launch.memory.thread = self.thread

    def _allocate(self, shape: tuple[int, ...], dtype: Any, frame: FrameType) -> Allocation:
        memory, limit = self.group.launch.memory, self.group.launch.device.max_shared
        total = math.prod(shape) * dtype.itemsize
        total += sum(allocation.array.nbytes for allocation in self.group.arrays.values())
        if total > limit:
            problem = f"the group needs {total} bytes of shared memory, and the device has {limit}"
            raise memory.failure(ValueError, problem, frame)
        name = source.assigned_name(frame) or "shared"
        allocation = Allocation(memory, name, np.zeros(shape, dtype))
        allocation.shadow = Shadow(granularity_of(allocation.array, allocation.address))
        allocation.stall = _stall
        return allocation


def _stall() -> None:
    assert isinstance(position.member, Lane)
    position.member._pause(Wait("read"))


def _not_reached(lane: Lane, wait: Wait, missing: Lane) -> CompileError:
    if missing.wait is None:
        elsewhere = "has ended."
    elif _place(missing.wait) == _place(wait):
        elsewhere = "is there in another round or by other calls."
    else:
        elsewhere = f"waits at\n{_place(missing.wait)}"
    return CompileError(
        f"{wait.name} is not reached by every thread of the group\n"
        f"  {lane.thread} waits at\n{_place(wait)}\n"
        f"  but {missing.thread} {elsewhere}\n"
        "  Guard the loads and stores, and keep the group operation outside the condition."
    )


def _place(wait: Wait) -> str:
    assert wait.frame is not None
    return source.describe_place(wait.frame.f_code, wait.frame.f_lasti)
