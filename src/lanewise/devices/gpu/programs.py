"""A device's loaded kernels, each unloaded once no plan uses it and its launches have ended."""

import weakref
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from lanewise.compiler.artefact import Artefact
from lanewise.devices.gpu.driver import Driver, Program
from lanewise.devices.gpu.marks import Mark

# So many of the latest stay loaded without a plan, for kernels that a function makes at each call.
SPARE_PROGRAMS = 16


class _Loaded(NamedTuple):
    program: Program
    users: "weakref.WeakSet[object]"


class Programs:
    """It calls the driver only from `load` and `close`, and never from a finaliser."""

    def __init__(self, driver: Driver, mark_all: Callable[[], list[Mark]]) -> None:
        self._driver, self._mark_all = driver, mark_all
        self._loaded: dict[tuple[str, bytes], _Loaded] = {}  # the latest last
        # Those without users, and the end that each stream had when they were found so.
        self._retired: deque[tuple[list[Mark], list[Program]]] = deque()

    def load(self, artefact: Artefact, user: object) -> Program:
        """It stays loaded while `user` lives. The caller holds the compiler's lock."""
        key = (artefact.symbol, artefact.binary)
        if key not in self._loaded:
            self._unload_unused()
            self._loaded[key] = _Loaded(self._driver.load(artefact), weakref.WeakSet())
        self._loaded[key] = loaded = self._loaded.pop(key)
        loaded.users.add(user)
        return loaded.program

    def _unload_unused(self) -> None:
        unused = [key for key, loaded in self._loaded.items() if not loaded.users]
        if unused := unused[: max(len(unused) - SPARE_PROGRAMS, 0)]:
            marks = self._mark_all()
            self._retired.append((marks, [self._loaded.pop(key).program for key in unused]))
        while self._retired and all(self._driver.reached(m.marker) for m in self._retired[0][0]):
            for program in self._retired.popleft()[1]:
                program.unload()

    def close(self) -> None:
        """Every stream has been waited for."""
        retired = [program for _, programs in self._retired for program in programs]
        for program in (*retired, *(loaded.program for loaded in self._loaded.values())):
            program.unload()
