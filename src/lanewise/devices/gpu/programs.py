"""A device's loaded programs, each unloaded once it has no user and its launches have ended."""

import weakref
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from lanewise.devices.gpu.driver import Driver, Image, Program
from lanewise.devices.gpu.events import RecordedEvent

# So many of the latest stay loaded without a user, for kernels that a function makes at each call.
SPARE_PROGRAMS = 16


class _Loaded(NamedTuple):
    program: Program
    users: "weakref.WeakSet[object]"


class Programs:
    def __init__(self, driver: Driver, record_all: Callable[[], list[RecordedEvent]]) -> None:
        self._driver, self._record_all = driver, record_all
        self._loaded: dict[tuple[str, bytes], _Loaded] = {}  # the latest last
        # Those without users, and the end that each stream had when they were found so.
        self._retired: deque[tuple[list[RecordedEvent], list[Program]]] = deque()

    def load(self, image: Image, user: object) -> Program:
        """Load an image for as long as `user` lives. The caller holds the compiler's lock."""
        key = (image.symbol, image.binary)
        if key not in self._loaded:
            self._unload_unused()
            self._loaded[key] = _Loaded(self._driver.load(image), weakref.WeakSet())
        self._loaded[key] = loaded = self._loaded.pop(key)
        loaded.users.add(user)
        return loaded.program

    def _unload_unused(self) -> None:
        """Unload what is done with. No finaliser does this, as none may call the driver."""
        unused = [key for key, loaded in self._loaded.items() if not loaded.users]
        if unused := unused[: max(len(unused) - SPARE_PROGRAMS, 0)]:
            events = self._record_all()
            self._retired.append((events, [self._loaded.pop(key).program for key in unused]))
        while self._retired and all(self._driver.reached(e.handle) for e in self._retired[0][0]):
            for program in self._retired.popleft()[1]:
                program.unload()

    def close(self) -> None:
        """Unload everything. The device is idle."""
        retired = [program for _, programs in self._retired for program in programs]
        for program in (*retired, *(loaded.program for loaded in self._loaded.values())):
            program.unload()
