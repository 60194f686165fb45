"""The exceptions and warnings that users meet."""

import builtins
import importlib
from typing import TypeVar

E = TypeVar("E", bound=Exception)


class CompileError(Exception):
    """A kernel says something that cannot be compiled. The message shows where, and what to do."""

    __module__ = "lanewise"


class DeviceError(RuntimeError):
    """A device is unknown or cannot be used on this machine."""

    __module__ = "lanewise"


class RaceError(RuntimeError):
    """Threads conflict in a way that the device cannot put in order, or a barrier is missing."""

    __module__ = "lanewise"


class KernelWarning(UserWarning):
    """A kernel is valid, but probably does not do what its author wants."""

    __module__ = "lanewise"


def misuse(error: E) -> E:
    """Mark one of Python's own exceptions, about an argument or a launch, as the user's mistake."""
    vars(error)["_is_misuse"] = True
    return error


def is_compiler_fault(error: Exception) -> bool:
    """Whether an exception that arose while compiling is a bug in Lanewise."""
    return not isinstance(
        error, CompileError | DeviceError | RaceError
    ) and "_is_misuse" not in vars(error)


def exception_named(name: str) -> type[BaseException]:
    """Find an exception class of Python, NumPy or Lanewise by its name in a check."""
    module, _, own = name.rpartition(".")
    is_numpys = module in ("numpy.linalg", "numpy.exceptions")
    known = vars(importlib.import_module(module)) if is_numpys else globals()
    found: type[BaseException] = vars(builtins).get(name) or known.get(own, RuntimeError)
    return found
