"""Plain data that says all that compiled code assumes about one object.

Equal descriptions mean interchangeable objects, in this process or in another. What is inside an
object (a function's globals, a struct's fields) is described under paths of its own.
"""

import enum
import functools
import os
import sys
import types
from typing import Any, TypeAlias, get_origin

import numpy as np

from lanewise.abi.buffers import DeviceArray, DeviceView, HostArray
from lanewise.capture import classes
from lanewise.capture.arrays import describe_dtype, is_array, on_device
from lanewise.capture.source_files import is_generated
from lanewise.language.annotations import HEAP_TYPE, annotations_of
from lanewise.language.references import named
from lanewise.language.scalars import convert_argument, scalar_class, scalar_name
from lanewise.language.structs import field_names
from lanewise.support.digests import digest
from lanewise.support.package import is_own_module

Description: TypeAlias = tuple[Any, ...]

# A captured tuple of more numbers than this is guarded whole, not item by item.
TABLE_LENGTH = 16

_COMPLEX = ("complex", "c64", "c128")
_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
# `copy`, pickles and deferred annotations leave these in a class as a program runs.
_CACHES = {
    *("__slotnames__", "__lw_annotations__"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__"),
}
_IMMUTABLE_TYPE = 1 << 8  # in a class's flags
_STANDARD_LIBRARY = os.path.dirname(getattr(enum, "__file__", ""))
_UNUSABLE = (list, set, frozenset, types.GeneratorType)
_NUMPY_FUNCTIONS = (np.ufunc, type(np.clip))


def qualified_name(obj: Any) -> str:
    module = getattr(obj, "__module__", None) or type(obj).__module__
    return f"{module}.{getattr(obj, '__qualname__', None) or obj.__name__}"


def is_own(obj: object) -> bool:
    """Whether an object is part of this package, whose version is in every cache key."""
    if isinstance(obj, types.ModuleType):
        return is_own_module(obj.__name__)
    if not is_own_module(classes.peek(obj, "__module__")):
        return False
    if isinstance(obj, types.FunctionType):  # `functools.wraps` copies the name of the module
        return is_own_module(classes.home(obj))
    return isinstance(obj, type) or _package(type(obj).__module__) in ("lanewise", "typing")


def _package(module: object) -> str:
    return module.partition(".")[0] if isinstance(module, str) else ""


def is_users(cls: type) -> bool:
    """Whether a program may change a class, as it does not Python's, NumPy's or this package's."""
    if not _is_open(cls) or cls.__flags__ & _IMMUTABLE_TYPE:
        return False
    package = _package(cls.__module__)
    if package in sys.stdlib_module_names:  # unless a module of the program has taken the name
        file = getattr(sys.modules.get(package), "__file__", None) or _STANDARD_LIBRARY
        return not (file.startswith(_STANDARD_LIBRARY) and _is_importable(cls))
    return not (package in ("numpy", "ml_dtypes") and _is_importable(cls))


def _is_importable(cls: type) -> bool:
    """A class that a factory made may bear the factory's module."""
    return named(cls.__module__, cls.__qualname__) is cls


def _constant(value: Any) -> Any:
    if isinstance(value, types.CodeType):
        return code_digest(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


def code_digest(code: types.CodeType) -> str:
    """Covers the file and the lines too, since messages quote them."""
    names = (code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    place = (code.co_filename, code.co_firstlineno, code.co_linetable)
    return digest((code.co_code, [*map(_constant, code.co_consts)], names, counts, place))


def _spell_number(value: Any) -> str:
    if isinstance(value, np.generic):
        return value.tobytes().hex()
    return hex(value) if isinstance(value, int) else np.array(value).tobytes().hex()


def _table(value: Any) -> Any:
    """The numbers in a tuple, however it nests; None if it holds anything else."""
    if type(value) is tuple:
        items = [_table(item) for item in value]
        return None if None in items else items
    name = scalar_name(type(value))
    return name and (name, _spell_number(value))


def _is_open(cls: type) -> bool:
    return bool(cls.__flags__ & HEAP_TYPE) and not is_own(cls)


def open_bases(cls: type) -> list[type]:
    """The classes in which a user may define, or later add, a method of this one."""
    return [*filter(_is_open, cls.__mro__)]


def generated_comparisons(cls: type) -> list[str]:
    """The comparisons that `dataclasses` wrote, which a kernel does without reading them."""
    codes = {name: getattr(vars(cls).get(name), "__code__", None) for name in _COMPARISONS}
    return [name for name, code in codes.items() if code and is_generated(code)]


def _describe_class(cls: type) -> Description:
    if not _is_open(cls):
        return ("fixed", qualified_name(cls))
    names = [
        (sorted(vars(base).keys() - _CACHES), generated_comparisons(base))
        for base in open_bases(cls)
    ]
    hints = getattr(cls, "__lw_hints__", None) or annotations_of(cls)
    members = getattr(cls, "__members__", {}) if issubclass(cls, enum.Enum) else {}
    values = [(name, member._value_) for name, member in members.items()]
    lineage = [*map(qualified_name, cls.__mro__)]
    return ("class", qualified_name(cls), digest((lineage, names, field_names(cls), hints, values)))


def describe(value: Any, *, dynamic: bool, cast: str = "") -> Description:
    """`dynamic` numbers are run-time inputs; `cast` names the scalar type that they must become.

    Raises TypeError or OverflowError, with a sentence that lacks its subject, for a bad value.
    """
    if cast:
        value = convert_argument(value, scalar_class(cast))
    cls = type(value)
    if (name := scalar_name(cls)) is not None:
        if not dynamic:
            return ("number", name, _spell_number(value))
        if name == "int":
            convert_argument(value, int)
        return ("complex" if name in _COMPLEX else "scalar", name)
    if cls is np.ndarray or issubclass(cls, HostArray | DeviceView):
        return ("array", describe_dtype(value.dtype), value.ndim)
    if value is None or value is ... or value is NotImplemented or cls in (str, np.str_):
        return ("text", repr(value))
    if isinstance(value, enum.Enum):
        return ("member",) if dynamic else ("fixed member", repr(value._value_), value._name_)
    if isinstance(value, tuple) and field_names(cls) is None:
        if is_users(cls):  # a record whose fields have no names
            return ("record", tuple.__len__(value))
        table = None if dynamic or len(value) <= TABLE_LENGTH else _table(value)
        return ("table", digest(table)) if table else ("tuple", len(value))
    if isinstance(value, type):
        return _describe_class(value)
    if field_names(cls) is not None:
        return ("record",)
    return _describe_object(value)


def _describe_object(value: Any) -> Description:
    if isinstance(value, types.FunctionType):
        supplied = value.__module__ in ("dataclasses", "numpy")
        own = is_own(value) or (supplied and _package(classes.home(value)) == value.__module__)
        return ("fixed", qualified_name(value)) if own and not value.__closure__ else ("function",)
    if isinstance(value, types.CodeType):
        return ("code", code_digest(value))
    if isinstance(value, types.ModuleType):
        return ("module", value.__name__)
    if isinstance(value, np.dtype):
        return ("dtype", describe_dtype(value))
    if isinstance(value, range | slice):
        return ("text", repr(value))
    if classes.owner(type(value), "__call__") is functools.partial:
        return ("partial", tuple(value.keywords))
    if isinstance(value, types.MethodType):
        return ("method",)
    if isinstance(value, np.void) and value.dtype.names:
        return ("void", describe_dtype(value.dtype))
    if get_origin(value) is not None and not isinstance(value, types.UnionType):
        return ("alias", repr(value))
    if isinstance(value, (*_NUMPY_FUNCTIONS, types.BuiltinFunctionType)):
        return ("fixed", qualified_name(value))
    if type(value) in _UNUSABLE:
        return ("unusable", type(value).__name__)
    if isinstance(value, DeviceArray):
        return ("buffer",)
    if is_array(value):
        return ("foreign buffer",) if on_device(value) else ("foreign",)
    inherited = {name for base in type(value).__mro__ for name in vars(base)}
    hiding = sorted(inherited.intersection(classes.peek(value, "__dict__") or ()))
    return ("object", qualified_name(type(value)), tuple(hiding))
