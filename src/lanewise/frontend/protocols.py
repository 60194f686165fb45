"""The classes of values, and the methods that users define on them."""

import enum
import inspect
import types
from typing import Any, TypeGuard

import numpy as np

from lanewise.binding import sources
from lanewise.frontend import calls, importing, kinds
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Array,
    Complex,
    Composite,
    Member,
    Number,
    Partial,
    Range,
    Record,
    Slice,
    Static,
    Subarray,
    Super,
    Text,
    Tuple,
    Val,
    is_static,
    number,
)
from lanewise.language.scalars import scalar_class

_CLASSES: dict[type, type] = {
    Tuple: tuple,
    Array: np.ndarray,
    Subarray: np.ndarray,
    Range: range,
    Slice: slice,
    Text: str,
}


def is_tuple(value: Val) -> TypeGuard[Composite]:
    if isinstance(value, Record) and value.tag.cls:
        return issubclass(value.tag.cls.obj, tuple)
    return isinstance(value, Tuple)


def class_of(frame: Frame, value: Val) -> Static:
    """`type(value)`"""
    match value:
        case Number():
            return Static(value.kind.cls)
        case Complex():
            return Static(scalar_class(kinds.COMPLEX_NAMES[value.parts[0].kind]))
        case Record():
            return value.tag.cls or Static(np.void)
        case Member():
            return value.tag
        case Static():
            return importing.static_child(frame, value, ("type", None))
    return Static(_CLASSES.get(type(value), types.FunctionType))


def _is_written(function: Any) -> bool:
    """False for the methods that dataclasses, named tuples and enums supply."""
    if not isinstance(function, types.FunctionType):
        return False
    generated = sources.is_generated(function.__code__)
    return not generated and function.__module__ not in ("enum", "collections", "dataclasses")


def class_attribute(frame: Frame, instance: Val, cls: Static, name: str) -> Val | None:
    """`instance.name` where its class supplies it: a bound method, a property's value, or data."""
    raw = inspect.getattr_static(cls.obj, name, None)
    if not any(name in vars(base) for base in cls.obj.__mro__):
        return None
    if isinstance(raw, types.FunctionType):
        written = _is_written(raw)
        return (
            Partial([importing.child(frame, cls, ("attr", name)), instance], ())
            if written
            else None
        )
    if isinstance(raw, property):
        holder = importing.static_child(frame, cls, ("attr", name))
        return calls.call(frame, importing.child(frame, holder, ("attr", "fget")), [instance])
    if isinstance(raw, staticmethod | classmethod | enum.Enum) or not hasattr(raw, "__get__"):
        return importing.child(frame, cls, ("attr", name))
    return None


def inherited(frame: Frame, proxy: Super, name: str) -> Val | None:
    """`super().name`"""
    own, instance = proxy.parts
    cls = class_of(frame, instance)
    order = cls.obj.__mro__
    for position in range(order.index(own.obj) + 1 if own.obj in order else len(order), len(order)):
        if name in vars(order[position]):
            base = importing.static_child(frame, cls, ("attr", "__mro__"), ("item", position))
            return class_attribute(frame, instance, base, name)
    return None


def call_method(frame: Frame, value: Val, name: str, *arguments: Val) -> Val | None:
    """Call a special method of a struct or an enum. None if the user has not written one."""
    if not isinstance(value, Record | Member):
        return None
    cls = class_of(frame, value)
    if not _is_written(inspect.getattr_static(cls.obj, name, None)):
        return None
    return calls.call(frame, importing.child(frame, cls, ("attr", name)), [value, *arguments])


def has_method(cls: type, name: str) -> bool:
    return _is_written(inspect.getattr_static(cls, name, None))


def is_instance(frame: Frame, value: Val, classes: Val, /) -> Val:
    def unpack(item: Val) -> object:
        if isinstance(item, Tuple):
            return tuple(map(unpack, item.parts))
        return type(None) if is_static(item, None) else getattr(item, "obj", item)

    cls = class_of(frame, value).obj
    try:
        kin = (bool, np.bool_) if cls is bool else (cls,)
        return number(any(issubclass(one, unpack(classes)) for one in kin))  # type: ignore[arg-type]
    except TypeError:
        raise frame.error(f"isinstance() needs a class, not {classes.describe()}") from None
