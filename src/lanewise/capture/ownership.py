"""Tells Lanewise's own objects, and the fixed classes of Python and NumPy, from a program's."""

import enum
import os
import sys
import types
from typing import Any

from lanewise.capture import classes, numba_containers
from lanewise.language.annotations import HEAP_TYPE
from lanewise.language.references import named
from lanewise.support.package import is_own_module

_IMMUTABLE_TYPE = 1 << 8  # in a class's flags
_STANDARD_LIBRARY = os.path.dirname(getattr(enum, "__file__", ""))


def qualified_name(obj: Any) -> str:
    return f"{module_of(obj)}.{getattr(obj, '__qualname__', None) or obj.__name__}"


def module_of(obj: Any) -> str:
    return str(getattr(obj, "__module__", None) or type(obj).__module__)


def package_of(obj: Any) -> str:
    return module_of(obj).partition(".")[0]


def is_own(obj: object) -> bool:
    """Whether an object is part of this package, whose version is in every cache key."""
    if isinstance(obj, types.ModuleType):
        return is_own_module(obj.__name__)
    if not is_own_module(classes.peek(obj, "__module__")):
        return False
    if isinstance(obj, types.FunctionType):  # `functools.wraps` copies the name of the module
        return has_own_code(obj)
    return isinstance(obj, type) or package_of(type(obj)) in ("lanewise", "typing")


def has_own_code(function: types.FunctionType) -> bool:
    """Whether a function was written in this package, though it may wrap a program's."""
    return is_own_module(classes.home(function))


def is_open(cls: type) -> bool:
    """Whether a class was written in Python outside this package, so may gain methods."""
    return bool(cls.__flags__ & HEAP_TYPE) and not is_own(cls)


def is_users(cls: type) -> bool:
    """Whether a program may change a class, as it does not Python's, NumPy's or this package's."""
    if not is_open(cls) or cls.__flags__ & _IMMUTABLE_TYPE or numba_containers.is_class(cls):
        return False
    package = package_of(cls)
    if package in sys.stdlib_module_names:  # unless a module of the program has taken the name
        file = getattr(sys.modules.get(package), "__file__", None) or _STANDARD_LIBRARY
        return not (file.startswith(_STANDARD_LIBRARY) and _is_importable(cls))
    if package not in ("numpy", "ml_dtypes"):
        return True
    # `np.recarray` names a module that NumPy does not load by itself.
    return not (_is_importable(cls) or named(package, cls.__qualname__) is cls)


def _is_importable(cls: type) -> bool:
    """Whether a class is found by its name. One that a factory made may bear the factory's."""
    return named(cls.__module__, cls.__qualname__) is cls
