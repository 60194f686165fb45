"""Descriptions of objects that hold in every release, and under every Python and NumPy.

`capture.descriptions` may change as the compiler does, and depends on where files are and on what
a version of Python puts in a class. A portrait is part of the bundle's format, and never changes.
"""

import enum
import sys
import types
from typing import Any, get_args, get_origin

from lanewise.bundles import imported_name
from lanewise.bundles.container import encoded
from lanewise.capture.descriptions import Description, generated_comparisons, is_own, open_bases
from lanewise.language.annotations import ArrayHint, FixedHint
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import field_names
from lanewise.support.digests import blake2b

# The kinds whose description is its own portrait. The committed bundle holds one of each.
LASTING = frozenset(
    {"array", "complex", "dtype", "fixed member", "member", "method", "number", "partial"}
    | {"record", "scalar", "table", "text", "tuple", "void"}
)
_NAMESPACES = ("atomic", "grid", "group", "warp", "random")
_BASES = (tuple, int, float, str, enum.Enum, enum.Flag, BaseException)


def _package(obj: Any) -> str:
    return str(getattr(obj, "__module__", None) or type(obj).__module__).partition(".")[0]


def _is_supplied(obj: Any) -> bool:
    """By Python, NumPy or Lanewise, any of which may move it between their own modules."""
    package = _package(obj)
    return package in sys.stdlib_module_names or package in ("lanewise", "numpy", "ml_dtypes")


def _public_name(obj: Any) -> str:
    root = sys.modules["lanewise"]
    name = obj.__name__.rpartition(".")[2]
    if obj is root or getattr(root, name, None) is obj:
        return str(name)
    qualified = getattr(obj, "__qualname__", obj.__name__)
    for space in _NAMESPACES if "." not in qualified or "<" in qualified else ():
        if getattr(getattr(root, space), name, None) is obj:
            return f"{space}.{name}"
    return str(qualified)


def name_of(obj: Any) -> str:
    if is_own(obj):
        return f"lanewise:{_public_name(obj)}"
    if isinstance(obj, types.ModuleType):
        return imported_name(obj.__name__)
    name = getattr(obj, "__qualname__", None) or obj.__name__
    home = _package(obj).lstrip("_") if _is_supplied(obj) else imported_name(obj.__module__)
    return f"{home}:{name}"


def _written(value: Any) -> bool:
    """Whether an attribute of a class is a method or a property that its author wrote."""
    if isinstance(value, staticmethod | classmethod | property):
        value = value.fget if isinstance(value, property) else value.__func__
    if not isinstance(value, types.FunctionType) or value.__code__.co_filename.startswith("<"):
        return False
    return not _is_supplied(value) and not value.__name__.startswith("__annotate")


def _hint(hint: Any, within: tuple[type, ...]) -> Any:
    """What a struct converts a field to."""
    if name := scalar_name(hint):
        return name
    if isinstance(hint, ArrayHint | FixedHint):
        return (
            "array" if isinstance(hint, ArrayHint) else "fixed",
            _hint(hint[0], within),
            hint[1],
        )
    if hint is ...:
        return "..."
    if marks := getattr(hint, "__metadata__", ()):
        return tuple(_hint(item, within) for item in (hint.__origin__, *marks))
    if (origin := get_origin(hint)) is tuple or field_names(origin) is not None:
        return tuple(_hint(item, within) for item in (origin, *get_args(hint)))
    is_ours = hint is tuple or field_names(hint) is not None or isinstance(hint, enum.EnumType)
    return _class(hint, within) if is_ours else None


def _class(cls: Any, within: tuple[type, ...] = ()) -> Any:
    """Compiled code relies on its fields, on their types, and on the methods that it lacks."""
    if cls in within or _is_supplied(cls):
        return name_of(cls)
    bases = [base for base in open_bases(cls) if not _is_supplied(base)]
    methods = tuple(
        (
            name_of(base),
            *sorted(f"{k} {type(v).__name__}" for k, v in vars(base).items() if _written(v)),
            *generated_comparisons(base),
        )
        for base in bases
    )
    inherits = [base.__name__ for base in _BASES if issubclass(cls, base)]
    inherits += [name_of(base) for base in cls.__mro__ if is_own(base) and field_names(base)]
    hints = getattr(cls, "__lw_hints__", {})
    members = cls.__members__ if issubclass(cls, enum.Enum) else {}
    fields = getattr(cls, "__dataclass_fields__", {})
    return (
        methods,
        tuple(inherits),
        field_names(cls),
        tuple(name for name, field in fields.items() if not field.init or field.kw_only),
        tuple(_hint(hint, (*within, cls)) for hint in hints.values()),
        tuple((name, repr(member.value)) for name, member in members.items()),
    )


def fingerprint(whole: Description) -> Description:
    """What a bundle stores of a portrait, which may tell of methods and fields that no kernel uses.

    A class keeps its name, for the message that says that it has changed.
    """
    checksum = blake2b(encoded(whole), digest_size=16).hexdigest()
    return (*whole[: 2 if whole[0] == "class" else 1], checksum)


def portrait(value: Any, description: Description) -> Description | None:
    """None for the kinds that need more than the object: code, and what was met before."""
    kind = description[0]
    if kind in LASTING:
        return description
    if kind == "function":
        return (kind, name_of(value) if _is_supplied(value) else "")
    if kind in ("fixed", "module"):
        return ("named", name_of(value))
    if kind == "class":
        name = name_of(value)
        return ("named", name) if _is_supplied(value) else (kind, name, _class(value))
    if kind == "alias":
        return (kind, _hint(value, ()) or repr(value))
    if kind == "object":
        hiding = tuple(name for name in description[2] if not name.startswith("__"))
        return (kind, name_of(type(value)), hiding)
    return None
