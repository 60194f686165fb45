"""What a class does for a name, found as Python finds it and without running any of its code.

The answers are stored in the disk cache and in bundles, so they hold under every version of Python.
"""

import collections
import dataclasses
import enum
import types
from typing import Any, get_args, get_origin

from lanewise.capture.source_files import is_generated
from lanewise.language.annotations import FixedHint
from lanewise.language.structs import field_hints, field_names, is_struct_hook

# The roles that a name can have in a class.
ABSENT = "absent"
DATA = "data"
FUNCTION = "function"
PROPERTY = "property"
STATIC_METHOD = "staticmethod"
CLASS_METHOD = "classmethod"
FIELD = "field"  # a slot, or a named tuple's own getter
DESCRIPTOR = "descriptor"  # of any other kind
GENERATED = "generated"  # by `dataclasses`
STRUCT_HOOK = "struct hook"  # put there by `@lw.struct`
SUPPLIED = "supplied"  # by `enum`, `collections` or `typing`
BUILTIN = "builtin "  # followed by the name of the class that it belongs to

_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")
_SUPPLIERS = ("enum", "collections", "dataclasses", "reprlib", "typing")
_TUPLE_GETTER = type(vars(collections.namedtuple("_", "field"))["field"])
_BUILTINS = (types.WrapperDescriptorType, types.MethodDescriptorType, types.GetSetDescriptorType)
_WRAPPERS = {property: PROPERTY, staticmethod: STATIC_METHOD, classmethod: CLASS_METHOD}


def home(function: types.FunctionType) -> str:
    """The module that a function was written in. `functools.wraps` replaces its `__module__`."""
    return str(function.__globals__.get("__name__"))


def peek(obj: object, name: str) -> Any:
    """An attribute or None, from an object whose `__getattr__` may raise anything."""
    try:
        return getattr(obj, name)
    except Exception:
        return None


def owner(cls: type, name: str) -> type | None:
    return next((base for base in cls.__mro__ if name in vars(base)), None)


def raw(cls: type, name: str) -> Any:
    """An attribute as its class holds it, unbound. None if there is none."""
    base = owner(cls, name)
    return None if base is None else vars(base)[name]


def _is_supplied(function: object) -> bool:
    return isinstance(function, types.FunctionType) and (
        home(function) in _SUPPLIERS or home(function).startswith("namedtuple_")
    )


def role(cls: type, name: str) -> str:
    """What a class does for a name: one of the roles above."""
    if owner(cls, name) is None:
        return ABSENT
    found = raw(cls, name)
    kind = type(found)
    if kind is types.FunctionType:
        if is_generated(found.__code__):
            return GENERATED
        if is_struct_hook(found):
            return STRUCT_HOOK
        return SUPPLIED if _is_supplied(found) else FUNCTION
    if kind in _BUILTINS and found.__name__ == name:
        return f"{BUILTIN}{found.__objclass__.__name__}"
    if kind is types.BuiltinFunctionType and name == found.__name__ == "__new__":
        return f"{BUILTIN}{found.__self__.__name__}"
    if kind in (types.MemberDescriptorType, _TUPLE_GETTER):
        return FIELD
    if owner(kind, "__get__") is None:
        return DATA
    wrapped = getattr(found, "__func__" if kind in (staticmethod, classmethod) else "fget", None)
    if kind is enum.property and wrapped is None:  # it stands for a member
        return DATA
    if kind in (*_WRAPPERS, enum.property) and _is_supplied(wrapped):
        return SUPPLIED
    if kind in (enum.property, types.DynamicClassAttribute):
        return PROPERTY
    return _WRAPPERS.get(owner(kind, "__get__"), DESCRIPTOR)  # type: ignore[arg-type]


def is_overridden(role: str) -> bool:
    """Whether a role is of the user's making."""
    return role not in (ABSENT, GENERATED, STRUCT_HOOK, SUPPLIED, FIELD) and BUILTIN not in role


def generated_comparisons(cls: type) -> list[str]:
    """The comparisons that `dataclasses` wrote, which a kernel does without reading them."""
    codes = {name: getattr(vars(cls).get(name), "__code__", None) for name in _COMPARISONS}
    return [name for name, code in codes.items() if code and is_generated(code)]


def _fields_of_owner(cls: type, method: str) -> dict[str, Any]:
    """The fields of the class that a method was generated for."""
    return dict(getattr(owner(cls, method), "__dataclass_fields__", {}))


def compared_fields(cls: type, method: str) -> str:
    """The fields that a generated comparison reads, in order, with spaces between."""
    fields = getattr(cls, "__dataclass_fields__", {})
    return " ".join(name for name in raw(cls, method).__code__.co_names if name in fields)


def shown_fields(cls: type) -> str:
    """The fields in a generated `repr`."""
    fields = _fields_of_owner(cls, "__repr__")
    names = [field.name for field in dataclasses.fields(cls)] if fields else []
    return " ".join(name for name in names if name in fields and fields[name].repr)


def generated_constructor(cls: type) -> types.FunctionType:
    function: types.FunctionType = raw(cls, "__init__")
    return getattr(function, "__lw_generated__", function)


def constructor_parameters(cls: type) -> str:
    """Four lists of names, with `;` between, that say what a generated `__init__` does.

    They are its positional parameters, those by keyword only, both as declared, and its hook.
    """
    code = generated_constructor(cls).__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    hook = ["__post_init__"] if "__post_init__" in code.co_names else []
    fields = _fields_of_owner(cls, "__init__")
    declared = [name for name in fields if name in names]
    parts = (names[1 : code.co_argcount], names[code.co_argcount :], declared, hook)
    return ";".join(map(" ".join, parts))


def hinted_classes(cls: type) -> list[type]:
    """The classes that the annotations of a record's fields name, however they nest."""
    found: list[type] = []

    def visit(hint: Any) -> None:
        inner = [hint.element] if isinstance(hint, FixedHint) else [*get_args(hint)]
        named = get_origin(hint) or hint
        if isinstance(named, type) and named not in found:
            found.append(named)
            inner += field_hints(named).values() if field_names(named) is not None else ()
        for item in inner:
            visit(item)

    visit(cls)
    return found
