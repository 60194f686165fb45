"""Instances of plain classes and mutable dataclasses: making them, and their attributes."""

import inspect
from collections.abc import Mapping, Sequence

from lanewise.capture import classes, numba_classes
from lanewise.capture.ownership import is_users
from lanewise.frontend import attributes, calls, constructors, merging, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import objects, pools, storage
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import (
    NONE,
    Handle,
    MaybeSet,
    Mismatch,
    Static,
    Tuple,
    Val,
    is_static,
)

_OBJECTS = f"{classes.BUILTIN}object"
_HOOKS = ("__new__", "__del__", "__getattribute__", "__setattr__", "__delattr__")


def is_plain_class(cls: object) -> bool:
    """Whether a class is a program's, and has no base that is built in but `object`."""
    if not (isinstance(cls, type) and is_users(cls)):
        return False
    return all(
        classes.role(base, "__new__") in (_OBJECTS, classes.STATIC_METHOD) for base in cls.__mro__
    )


def is_jitted(value: Val) -> bool:
    """Whether a value is an instance of one of Numba's jitclasses, whoever made it."""
    if isinstance(value, Handle):
        return numba_classes.is_jitclass(value.cls.obj)
    return isinstance(value, Static) and numba_classes.is_instance(value.obj)


def construct(frame: Frame, cls: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    protocols.refuse_overrides(frame, cls, *_HOOKS)
    constructors.refuse_abstract(frame, cls)
    made = objects.create(frame, cls, {})
    initialise = protocols.class_attribute(frame, made, "__init__")
    if initialise is None:
        raise frame.error(f"{cls.obj.__name__} has a constructor that a kernel cannot run")
    if not is_static(result := calls.call(frame, initialise, args, kwargs), None):
        raise frame.error(f"__init__() should return None, not {result.describe()}")
    return made


def initialiser(role: str, holder: Static, instance: Val) -> Val | None:
    """The `__init__` of `object`, or one that was generated for a dataclass."""
    handler = {_OBJECTS: _no_attributes, classes.GENERATED: _set_fields}.get(role)
    return handler and bound("__init__", handler, Tuple([holder, instance]))


def _no_attributes(frame: Frame, owner: Tuple, /) -> Val:
    return NONE


def _set_fields(frame: Frame, owner: Tuple, /, *args: Val, **kwargs: Val) -> Val:
    holder, instance = owner.parts
    fields, only_passed = constructors.initial_fields(frame, holder, args, kwargs)
    for name, value in fields.items():
        set_attribute(frame, instance, name, value)
    if only_passed is not None:
        protocols.call_method(frame, instance, "__post_init__", *only_passed)
    return NONE


def own_names(frame: Frame, instance: Handle) -> list[str]:
    place = pools.locate(frame, instance)
    fields = objects.fields(frame, place.pool if place else instance)
    return [name for name in fields if name != pools.HEADS]


def own(frame: Frame, instance: Handle, name: str) -> Val | None:
    if place := pools.locate(frame, instance):
        column = pools.lists_of(frame, place.pool).get(name)
        return column and storage.get(frame, column, place.slot)
    value = objects.fields(frame, instance).get(name)
    if isinstance(value, Mismatch):
        raise merging.mismatch_error(frame, f"the attribute {name!r}", value)
    return value


def _role(frame: Frame, instance: Handle, name: str) -> str:
    role = protocols.role(frame, instance.cls, name)
    if role == classes.DESCRIPTOR:
        raise frame.error(
            f"{instance.cls.obj.__name__}.{name} is a descriptor, which a kernel cannot run",
            "Make it a property or a plain attribute.",
        )
    return role


def attribute(frame: Frame, instance: Handle, name: str) -> Val | None:
    role = _role(frame, instance, name)
    held = None if role == classes.PROPERTY else own(frame, instance, name)

    def inherited() -> Val | None:
        absent = role == classes.FIELD
        return attributes.from_class(frame, instance, name, classes.ABSENT if absent else role)

    def inherited_or_fail() -> Val:
        text = f"{instance.cls.obj.__name__!r} object has no attribute {name!r}"
        return inherited() or frame.fail("AttributeError", text)

    if isinstance(held, MaybeSet):
        is_set, value = held.parts
        return merging.branch(frame, is_set.ir, lambda: value, inherited_or_fail)
    return held or inherited()


def has_attribute(frame: Frame, instance: Handle, name: str) -> bool | None:
    """Whether an instance has an attribute of its own. None if its class decides."""
    role = _role(frame, instance, name)
    held = own(frame, instance, name)
    if role not in (classes.ABSENT, classes.FIELD):
        return None
    if isinstance(held, MaybeSet):
        raise frame.error(
            f"whether this object has {name!r} depends on the path taken", "Set it in __init__."
        )
    if held is None:
        protocols.refuse_overrides(frame, instance.cls, "__getattr__")
    return held is not None


def set_attribute(frame: Frame, instance: Handle, name: str, value: Val) -> None:
    if is_jitted(instance):
        from lanewise.frontend.numba_callees import jitclasses

        return jitclasses.set_attribute(frame, instance, name, value)
    cls, role = instance.cls.obj, _role(frame, instance, name)
    if role == classes.PROPERTY:
        setter = protocols.accessor(frame, instance.cls, name, "fset")
        if is_static(setter, None):
            raise frame.error(f"the property {cls.__name__}.{name} has no setter")
        calls.call(frame, setter, [instance, value])
    elif inspect.isgetsetdescriptor(classes.raw(cls, name)):
        raise frame.error(f"a kernel cannot assign {name}")
    elif role != classes.FIELD and not cls.__dictoffset__:
        raise frame.error(f"{instance.describe()} has no attribute {name!r} that can be assigned")
    else:
        set_own(frame, instance, name, value)


def set_own(frame: Frame, instance: Handle, name: str, value: Val) -> None:
    if place := pools.locate(frame, instance):
        if (column := pools.lists_of(frame, place.pool).get(name)) is None:
            raise frame.error(
                f"an object in a list cannot gain the attribute {name!r}", "Set it in __init__."
            )
        storage.put(frame, column, place.slot, value)
    else:
        objects.change(frame, instance, {name: storage.keepable(frame, value)})
