"""How a dtype names a class that other processes cannot import.

Dask's workers exchange dtypes by the standard pickle, which would refuse such a class.
"""

import sys
import weakref
from typing import Any

# The class that was last seen under each module and name.
_KNOWN: "weakref.WeakValueDictionary[tuple[str, str], type]" = weakref.WeakValueDictionary()


def named(module: str, name: str) -> Any:
    """Look up a qualified name in a module that is loaded, or return None."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def pickler_copies() -> bool:
    """Whether cloudpickle, or a library's copy of it, called the calling `__reduce__`."""
    caller = sys._getframe(1).f_back
    return caller is not None and "cloudpickle" in str(caller.f_globals.get("__name__"))


def introduce(cls: type) -> None:
    _KNOWN[cls.__module__, cls.__qualname__] = cls


class ClassReference:
    """A class by its name. Users' pickles name this class, so its name and arguments stay."""

    def __init__(self, module: str, name: str, cls: type | None = None) -> None:
        self.module, self.name = module, name
        if cls is not None:
            introduce(cls)
        self._class = cls or self._find()

    def _find(self) -> type | None:
        found = _KNOWN.get((self.module, self.name)) or named(self.module, self.name)
        return found if isinstance(found, type) else None

    def get(self) -> type:
        self._class = self._class or self._find()
        if self._class is None:
            raise TypeError(
                f"has elements of the class {self.module}.{self.name}, which this process lacks; "
                "define it in a module that can be imported, or use it in the kernel's annotations"
            )
        return self._class

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassReference, (self.module, self.name, self._class if pickler_copies() else None)

    def __deepcopy__(self, _: object) -> "ClassReference":
        return self

    def __repr__(self) -> str:
        return f"<class '{self.module}.{self.name}'>"


def refer_to(cls: type) -> type | ClassReference:
    if cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
        return ClassReference(cls.__module__, cls.__qualname__, cls)
    return cls
