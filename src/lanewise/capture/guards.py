"""Guards: all that compiled code assumes about each Python object that its compilation read.

Objects that meet the same expectation are interchangeable, in this process or in another. What is
inside an object, such as a function's globals or a struct's fields, has guards of its own.

To guard a new kind of object, add its class to `Expected` and its case to `expect`. Checking and
the disk cache need no more. mypy then names each `match` that must learn of it: the frontend's,
the native launcher's, a bundle's and an exported library's.
"""

import enum
import functools
import operator
import types
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, dataclass_transform, get_origin

import numpy as np

from lanewise.abi.buffers import DeviceArray, DeviceView, HostArray
from lanewise.capture import classes, paths
from lanewise.capture.arrays import describe_dtype, is_array, on_device
from lanewise.capture.bytecode import code_digest
from lanewise.capture.ownership import is_open, is_own, is_users, qualified_name
from lanewise.capture.paths import Path, Step
from lanewise.language.annotations import annotations_of
from lanewise.language.scalars import as_time, convert_argument, scalar_class, scalar_name
from lanewise.language.structs import field_names
from lanewise.support.digests import digest

# A captured tuple of more numbers than this is guarded whole, not item by item.
TABLE_LENGTH = 16

_COMPLEX = ("complex", "c64", "c128")
# `copy`, pickles and deferred annotations leave these in a class as a program runs.
_CACHES = {
    *("__slotnames__", "__lw_annotations__"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__"),
}
_UNUSABLE = (types.GeneratorType,)
_BUILTIN_FUNCTIONS = (np.ufunc, type(np.clip), types.BuiltinFunctionType)
_KINDS: dict[str, Any] = {}


@dataclass_transform(frozen_default=True)
class _Kind(tuple[object, ...]):
    """A named tuple that begins with its class's tag, so that two kinds are never equal.

    Its fields are plain data. A dataclass for each kind would add 7 ms to every import.
    """

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str) -> None:
        _KINDS[tag], cls.tag, fields = cls, tag, tuple(annotations_of(cls))
        cls.__match_args__ = fields  # type: ignore[attr-defined, misc]
        for position, name in enumerate(fields, 1):
            setattr(cls, name, property(operator.itemgetter(position)))

    def __new__(cls, *fields: Any) -> Self:
        return tuple.__new__(cls, (cls.tag, *fields))


class Scalar(_Kind, tag="scalar"):
    name: str  # the type of a real number that is passed at run time


class Array(_Kind, tag="array"):
    layout: object  # of an element, from `describe_dtype`
    rank: int


class Wrapped(_Kind, tag="wrapped"):
    step: Step  # from an array that is not NumPy's own to one that is


class Complex(_Kind, tag="complex"):
    name: str  # the type of a complex number that is passed at run time


class Time(_Kind, tag="time"):
    dtype: str  # of a date or a duration, whose count has a guard of its own


class Number(_Kind, tag="number"):
    name: str  # the type of a number that is compiled in
    bits: str


class Text(_Kind, tag="text"):
    text: str  # the `repr` of a string, a range, a slice or a singleton such as None


class Tuple(_Kind, tag="tuple"):
    length: int


class Table(_Kind, tag="table"):
    digest: str  # of a long tuple of numbers that is compiled in


class Struct(_Kind, tag="record"):
    """An instance of a struct, a named tuple or a frozen dataclass."""


class TupleSubclass(_Kind, tag="tuple subclass"):
    length: int  # of a struct whose fields have no names


class Void(_Kind, tag="void"):
    layout: object  # of an element that was taken from a structured array


class Member(_Kind, tag="member"):
    """A member of an enum, chosen at run time."""


class FixedMember(_Kind, tag="fixed member"):
    value: str  # the `repr` of the value of an enum's member that is compiled in
    name: str


class Dtype(_Kind, tag="dtype"):
    layout: object


class Alias(_Kind, tag="alias"):
    text: str  # the `repr` of a generic class with its arguments


class Named(_Kind, tag="named"):
    name: str  # of a function or a class that no program can change


class Module(_Kind, tag="module"):
    name: str


class Class(_Kind, tag="class"):
    name: str
    digest: str  # of its bases, its fields, its members and the names that it defines


class Function(_Kind, tag="function"):
    """A Python function."""


class Code(_Kind, tag="code"):
    digest: str


class Method(_Kind, tag="method"):
    """A bound method."""


class Partial(_Kind, tag="partial"):
    keywords: tuple[str, ...]


class Instance(_Kind, tag="object"):
    class_name: str
    hiding: tuple[str, ...]  # its own attributes that hide those of its class


class Same(_Kind, tag="same"):
    first: Path  # where this very object was met before


class Unusable(_Kind, tag="unusable"):
    class_name: str  # of a container that kernels lack


Input: TypeAlias = Scalar | Array
Expected: TypeAlias = (
    (Input | Wrapped | Complex | Number | Text | Tuple | Table | Struct | TupleSubclass | Void)
    | (Member | FixedMember | Dtype | Alias | Named | Module | Class | Function | Code | Method)
    | (Partial | Instance | Same | Unusable | Time)
)
# Objects that have one identity however they are reached. What is inside them is guarded under
# the first path only, so the other paths must keep leading to the same object.
HAVE_IDENTITY = (Function, Class, Module, Instance)
# Values that become part of the code. An array is not among them, since each launch reads it.
COMPILED_IN = (Number, Text, Table, FixedMember)


class Guard(NamedTuple):
    """The object at `path` must be as expected. `dynamic` and `cast` are as for `expect`."""

    path: Path
    expected: Expected
    dynamic: bool = False
    cast: str = ""

    @classmethod
    def restore(cls, fields: tuple[Any, ...]) -> Self:
        """The guard that the disk cache holds as these plain tuples."""
        path, expected, dynamic, cast = fields
        return cls(path, tuple.__new__(_KINDS[expected[0]], expected), dynamic, cast)


def expect(value: Any, *, dynamic: bool, cast: str = "") -> Expected:
    """What code that is compiled for this value assumes of it.

    `dynamic` numbers are run-time inputs, and `cast` names the scalar type that they must become.
    Raises TypeError or OverflowError, with a sentence that lacks its subject, for a bad value.
    """
    if cast:
        value = convert_argument(value, scalar_class(cast))
    cls = type(value)
    if (name := scalar_name(cls)) is not None:
        if not dynamic:
            return Number(name, _bits(value))
        if name == "int":
            convert_argument(value, int)
        return Complex(name) if name in _COMPLEX else Scalar(name)
    if cls is np.ndarray or issubclass(cls, HostArray | DeviceView):
        return Array(describe_dtype(value.dtype), value.ndim)
    if value is None or value is ... or value is NotImplemented or cls in (str, np.str_):
        return Text(repr(value))
    if isinstance(value, enum.Enum):
        return Member() if dynamic else FixedMember(repr(value._value_), value._name_)
    if isinstance(value, tuple) and field_names(cls) is None:
        if is_users(cls):
            return TupleSubclass(tuple.__len__(value))
        table = None if dynamic or len(value) <= TABLE_LENGTH else _numbers(value)
        return Table(digest(table)) if table else Tuple(len(value))
    if isinstance(value, type):
        return _expect_class(value) if is_open(value) else Named(qualified_name(value))
    return _expect_object(value) if field_names(cls) is None else Struct()


def _bits(value: Any) -> str:
    if isinstance(value, np.generic):
        return value.tobytes().hex()
    return hex(value) if isinstance(value, int) else np.array(value).tobytes().hex()


def _numbers(value: Any) -> Any:
    """The numbers in a tuple, however it nests; None if it holds anything else."""
    if type(value) is tuple:
        items = [_numbers(item) for item in value]
        return None if None in items else items
    name = scalar_name(type(value))
    return name and (name, _bits(value))


def _expect_class(cls: type) -> Class:
    names = [
        (sorted(vars(base).keys() - _CACHES), classes.generated_comparisons(base))
        for base in filter(is_open, cls.__mro__)
    ]
    hints = getattr(cls, "__lw_hints__", None) or annotations_of(cls)
    members = getattr(cls, "__members__", {}) if issubclass(cls, enum.Enum) else {}
    values = [(name, member._value_) for name, member in members.items()]
    lineage = [*map(qualified_name, cls.__mro__)]
    return Class(qualified_name(cls), digest((lineage, names, field_names(cls), hints, values)))


def _expect_object(value: Any) -> Expected:
    if isinstance(value, types.FunctionType):
        home = classes.home(value).partition(".")[0]
        is_fixed = is_own(value) or (home in ("dataclasses", "numpy") and home == value.__module__)
        return Named(qualified_name(value)) if is_fixed and not value.__closure__ else Function()
    if isinstance(value, types.CodeType):
        return Code(code_digest(value))
    if isinstance(value, types.ModuleType):
        return Module(value.__name__)
    if isinstance(value, np.dtype):
        return Dtype(describe_dtype(value))
    if isinstance(value, range | slice):
        return Text(repr(value))
    if classes.owner(type(value), "__call__") is functools.partial:
        return Partial(tuple(value.keywords))
    if isinstance(value, types.MethodType):
        return Method()
    if isinstance(value, np.void) and value.dtype.names:
        return Void(describe_dtype(value.dtype))
    if (time := as_time(value)) is not None:
        return Time(time.dtype.str)
    if get_origin(value) is not None and not isinstance(value, types.UnionType):
        return Alias(repr(value))
    if isinstance(value, _BUILTIN_FUNCTIONS):
        if isinstance(owner := getattr(value, "__self__", None), np.ufunc):
            return Named(f"{qualified_name(owner)}.{value.__name__}")
        return Named(qualified_name(value))
    if type(value) in _UNUSABLE:
        return Unusable(type(value).__name__)
    if isinstance(value, DeviceArray):
        return Wrapped(paths.BUFFER_VIEW)
    if is_array(value):
        return Wrapped(paths.FOREIGN_VIEW if on_device(value) else paths.HOST_VIEW)
    inherited = {name for base in type(value).__mro__ for name in vars(base)}
    hiding = sorted(inherited.intersection(classes.peek(value, "__dict__") or ()))
    return Instance(qualified_name(type(value)), tuple(hiding))
