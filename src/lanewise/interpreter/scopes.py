"""Stand-ins for a module and its globals, in which some values are replaced for one launch.

Any other name is read from the module itself, and an assignment reaches it too.
"""

import dis
from types import CodeType, ModuleType
from typing import Any

from lanewise.capture.bytecode import nested
from lanewise.capture.paths import current_value
from lanewise.interpreter import source
from lanewise.interpreter.parts import plain


@source.CodeCache
def assigned_globals(code: CodeType) -> frozenset[str]:
    steps = (step for inner in nested(code) for step in dis.get_instructions(inner))
    return frozenset(step.argval for step in steps if step.opname == "STORE_GLOBAL")


class Globals(dict[str, Any]):
    """The globals of a function's copy. Its own items are for debuggers, which bypass `[]`.

    Python assigns a global without calling any method. So a name that may be assigned has an item
    only until `flush` finds it there, as it does whenever a global is read.
    """

    def __init__(self, original: dict[str, Any]) -> None:
        super().__init__(original)
        self._original = original
        self._replaced: dict[str, tuple[Any, Any]] = {}  # a value, and what stands for it
        self._assigned: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if self._assigned:
            self.flush()
        value = current_value(self._original, name)
        pair = self._replaced.get(name)
        return pair[1] if pair and pair[0] is value else value

    def replace(self, name: str, value: Any, stand_in: Any) -> None:
        self._replaced[name] = value, stand_in
        if name not in self._assigned:
            self[name] = stand_in

    def admit(self, code: CodeType) -> None:
        """Prepare for the assignments that some code makes."""
        for name in assigned_globals(code) - self._assigned:
            self._assigned.add(name)
            self.pop(name, None)

    def assign(self, name: str, value: Any) -> None:
        self._original[name] = kept = plain(value)
        self.replace(name, kept, value)

    def flush(self) -> None:
        for name in self._assigned & self.keys():
            self.assign(name, self.pop(name))


class Module(ModuleType):
    __slots__ = ("_lw_globals", "_lw_original")
    _lw_globals: Globals
    _lw_original: ModuleType

    def __init__(self, original: ModuleType, scope: Globals) -> None:
        super().__init__(original.__name__, original.__doc__)
        super().__setattr__("_lw_original", original)
        super().__setattr__("_lw_globals", scope)

    def __getattr__(self, name: str) -> Any:
        try:
            return self._lw_globals[name]
        except KeyError:
            return getattr(self._lw_original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._lw_globals.flush()
        self._lw_globals.assign(name, value)
