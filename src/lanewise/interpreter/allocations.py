"""The arrays of one launch, which report each access to the race detector."""

import math
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.capture.tensors import mark_written
from lanewise.errors import RaceError
from lanewise.interpreter import source, usage
from lanewise.interpreter.happens_before import Access, Thread
from lanewise.interpreter.references import Part
from lanewise.interpreter.shadow import Conflict, Shadow
from lanewise.interpreter.updates import Load, Site, Updates

E = TypeVar("E", bound=Exception)
Array = np.ndarray[Any, Any]


class Memory:
    """The state that every array of a launch shares. One kernel thread runs at a time."""

    def __init__(self, checks: bool, independent: bool, base: CodeType) -> None:
        """`base` is the code that calls the kernel."""
        self.checks, self.independent = checks, independent
        self.updates = Updates(base)
        # For each load that met an update or an atomic, the error if it is no update itself.
        self.suspected_races: dict[Load, RaceError] = {}
        self.thread = Thread(())
        self.atomic = False  # true inside `with memory:`
        self.captured: set[tuple[str, int]] = set()  # see `usage.counts_from_the_end`
        self.reported: Exception | None = None  # the last error that names its thread already
        self.redefining: dict[str, Any] = {}  # by name, the arrays that are not plain ndarrays
        self._globals: dict[Allocation, tuple[int, int]] = {}  # with the bounds of their bytes
        self._uses: dict[tuple[Site, Part], usage.Use] = {}

    def __enter__(self) -> None:
        self.atomic = True

    def __exit__(self, *exception: object) -> None:
        self.atomic = False

    def add_global(self, name: str, array: Array) -> "Allocation":
        """Register an array before any thread runs. Arrays that overlap get one shadow."""
        added = Allocation(self, name, array)
        if self.independent:
            return added
        shadow = added.shadow = Shadow(granularity_of(array, added.address))
        low, high = byte_bounds(array)
        for other, (other_low, other_high) in self._globals.items():
            if low < other_high and other_low < high and (replaced := other.shadow):
                shadow.refine(replaced.grain)
                for neighbour in self._globals:
                    if neighbour.shadow is replaced:
                        neighbour.shadow = shadow
        self._globals[added] = low, high
        return added

    def use_of_element(self, frame: FrameType, part: Part) -> usage.Use:
        """Find what becomes of a load. That depends on the callers, and on the launch's callees."""
        if source.is_internal(frame):
            return usage.WHOLE
        if (key := (self.updates.site(frame), part)) not in self._uses:
            self._uses[key] = usage.use_of_element(frame, part)
        return self._uses[key]

    def fence(self) -> None:
        self.updates.interrupt()
        self.thread.fence()

    def confirm_races(self) -> None:
        """Raise for the first suspected race that was real. Call it when every thread has ended."""
        for load, error in self.suspected_races.items():
            if not self.updates.is_update(load):
                raise error

    def close(self) -> None:
        """Free the shadows, which a traceback would otherwise keep alive."""
        for allocation in self._globals:
            allocation.shadow = None
        self._globals.clear()
        self.suspected_races.clear()
        self.reported = None

    def report(self, error: E) -> E:
        self.reported = error
        return error

    def failure(self, kind: type[E], problem: str, frame: FrameType) -> E:
        """Make an error about the access that `frame` makes, with its text, values and thread."""
        frame = source.user_frame(frame)
        text, values = usage.describe_operands(frame)
        heading = f"{text}: {problem}" if text else problem
        where = f", where {', '.join(values)}" if values else ""
        place = source.describe_place(frame.f_code, frame.f_lasti)
        return self.report(kind(f"{heading}\n{place}\n  in {self.thread}{where}"))


class Allocation:
    """An array as it came into the launch. Its views report their accesses here."""

    def __init__(self, memory: Memory, name: str, array: Array) -> None:
        self.memory = memory
        self.name = name
        self.array = array
        self.address: int = array.ctypes.data
        self.writable = array.flags.writeable
        self.origin: object = None  # the user's own array, until the first store to it
        self._struct_size = array.itemsize if array.dtype.names else 1
        self.shadow: Shadow | None = None  # None if its accesses cannot race
        # Set for shared memory, which starts uninitialised. It lets the rest of the group run.
        self.stall: Callable[[], None] | None = None

    def require_writable(self, frame: FrameType, part: Any) -> None:
        """Refuse a store to `part`, which is NumPy's view of some elements, if it is read-only."""
        if not part.flags.writeable:
            what = "this view" if self.writable else f"the array {self.name!r}"
            raise self.memory.failure(ValueError, f"{what} is read-only", frame)

    def read(self, address: int, size: int, frame: FrameType, operand: int | None = 0) -> None:
        """Trace a load by this operand of an expression. With None, it cannot begin an update."""
        memory, shadow = self.memory, self.shadow
        if shadow is None or (user := _kernel_frame(frame)) is None:
            return
        thread, load = memory.thread, None
        access = thread, thread.time, user.f_code, user.f_lasti
        if not memory.atomic:
            load = memory.updates.site(user), (address - self.address) % self._struct_size, operand
            memory.updates.load(load, address)
        is_one_cell = size == shadow.grain
        for cell in (address,) if is_one_cell else range(address, address + size, shadow.grain):
            conflict = shadow.read(cell, access, load) if load else shadow.atomic_read(cell, access)
            if conflict and not memory.independent:
                raise memory.report(self._race(cell, conflict, access, "reads"))
            if load and (conflict := shadow.unordered_change(cell, thread)):
                self._suspect_race(load, cell, conflict, access, "reads")
            if self.stall is not None and not shadow.is_written(cell):
                # If another thread is about to store here, its report names both lines.
                memory.atomic = False
                self.stall()
                raise self._uninitialised(cell, access)

    def write(self, address: int, old: Any, new: Any, frame: FrameType) -> None:
        if self.origin is not None:
            mark_written(self.origin)
            self.origin = None
        memory, shadow = self.memory, self.shadow
        if shadow is None or (user := _kernel_frame(frame)) is None:
            return
        thread, atomic = memory.thread, memory.atomic
        access = thread, thread.time, user.f_code, user.f_lasti
        updates = memory.updates.store(memory.updates.site(user), None if atomic else address)
        for cell in range(address, address + new.itemsize, shadow.grain):
            if atomic or updates:
                conflict = (shadow.atomic_write if atomic else shadow.update)(cell, access)
                for load, reader in shadow.unordered_reads(cell, thread):
                    self._suspect_race(load, cell, reader, access, "writes")
            else:
                conflict = shadow.write(cell, access, old, new)
            if conflict and not memory.independent:
                raise memory.report(self._race(cell, conflict, access, "writes"))

    def _suspect_race(
        self, load: Load, cell: int, conflict: Conflict, access: Access, verb: str
    ) -> None:
        if load not in self.memory.suspected_races and not self.memory.independent:
            self.memory.suspected_races[load] = self._race(cell, conflict, access, verb)

    def _element(self, address: int) -> str:
        """Spell the element that holds `address`, as `name[i, j]`."""
        shape, strides = self.array.shape, self.array.strides
        index, rest = [0] * len(shape), address - byte_bounds(self.array)[0]
        for axis in sorted(range(len(shape)), key=lambda axis: -abs(strides[axis])):
            if strides[axis]:
                steps = min(rest // abs(strides[axis]), shape[axis] - 1)
                rest -= steps * abs(strides[axis])
                index[axis] = steps if strides[axis] > 0 else shape[axis] - 1 - steps
        return f"{self.name}[{', '.join(map(str, index)) or '()'}]"

    def _race(self, cell: int, conflict: Conflict, access: Access, verb: str) -> RaceError:
        earlier, later = conflict.access[0], access[0]
        if earlier.group is not None and earlier.group is later.group:
            advice = "Put lw.group.barrier() between the two, or make both of them lw.atomic."
        else:
            advice = "Give each thread its own element, or make both accesses lw.atomic."
        if self.stall is None:
            advice += "\n  If the conflict is harmless, say so with the option independent=True."
        verb = f"atomically {verb}" if self.memory.atomic else verb
        return RaceError(
            f"data race on {self._element(cell)}\n"
            f"  {earlier} {conflict.verb} it:\n"
            f"{source.describe_place(*conflict.access[2:])}\n"
            f"  and {later} {verb} it, with nothing to order the two:\n"
            f"{source.describe_place(*access[2:])}\n"
            f"  {advice}"
        )

    def _uninitialised(self, cell: int, access: Access) -> RaceError:
        lines = (
            f"{access[0]} reads {self._element(cell)}, which is uninitialised shared memory",
            source.describe_place(*access[2:]),
            "  Store to it first, then call lw.group.barrier().",
        )
        return self.memory.report(RaceError("\n".join(lines)))


def _kernel_frame(frame: FrameType) -> FrameType | None:
    """Find the user's frame that is making an access. None if it is a debugger's prompt."""
    frame = source.user_frame(frame)
    return None if frame.f_code.co_name == "<module>" else frame


def granularity_of(array: Array, address: int) -> int:
    """The largest cell size at which every number in `array` covers whole cells."""
    return math.gcd(address, _element_granularity(array.dtype), *array.strides) or 1


def _element_granularity(element: np.dtype[Any]) -> int:
    fields = (element.base.fields or {}).values()
    parts = (math.gcd(_element_granularity(field[0]), field[1]) for field in fields)
    return math.gcd(element.base.itemsize, *parts)
