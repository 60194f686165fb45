"""Instances of a jitclass, whose fields have declared types and whose methods are Numba functions.

One that a thread makes is an object of `heap/`. One that Python made is read at each launch.
"""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.frontend import calls, captures, protocols
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances, objects
from lanewise.frontend.intrinsics import registry
from lanewise.frontend.numba_callees import callees, declarations, scalars, semantics
from lanewise.frontend.operator_table import COMPARISONS, SYMBOLS
from lanewise.frontend.values import NONE, Handle, MaybeSet, Partial, Static, Tuple, Val, is_static
from lanewise.language.scalars import scalar_name
from lanewise.support.diagnostics import did_you_mean

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_BITWISE = ("lshift", "rshift", "and", "or", "xor")
_OTHERS = "abs bool complex contains float getitem index int invert len neg pos setitem str"
# The special methods that Numba's code calls. Python calls some more.
_SPECIAL = {
    *(f"__{name}__" for name in (*COMPARISONS, *_OTHERS.split())),
    *(f"__{form}{name}__" for name in (*_BINARY, *_BITWISE) for form in ("", "i")),
}
_SPECIAL_IN_PYTHON = {
    *_SPECIAL,
    *(f"__r{name}__" for name in (*_BINARY, *_BITWISE)),
    *("__matmul__", "__imatmul__"),
}


class _Members(NamedTuple):
    """What `capture/numba_classes.py` finds in a class."""

    fields: dict[str, Any]
    unsupported: dict[str, str]
    methods: list[str]
    static_methods: list[str]
    properties: dict[str, list[str]]


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> _Members:
    return _Members(**json.loads(text))


def _class_type(frame: Frame, instance: Val) -> Static:
    """Find Numba's type for an instance's class, which holds the members as they were defined."""
    route = () if isinstance(instance, Handle) else ("_numba_type_",)
    return callees.attribute(frame, protocols.class_of(frame, instance), *route, "class_type")


def _members(frame: Frame, instance: Val) -> _Members:
    return _parsed(captures.ask(frame, "numba members", _class_type(frame, instance)))


def _dispatcher(frame: Frame, instance: Val, table: str, *keys: str) -> Static:
    steps = (("item", key) for key in keys)
    return captures.static_child(frame, _class_type(frame, instance), ("attr", table), *steps)


def _name(frame: Frame, instance: Val, member: str) -> str:
    return f"{protocols.class_of(frame, instance).obj.__name__}.{member}"


def _in_numba(frame: Frame) -> bool:
    return isinstance(frame.rules, semantics.Numba)


def construct(frame: Frame, cls: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    made = objects.create(frame, cls, {})
    for name, declared in _members(frame, made).fields.items():
        if (zero := _zero(frame, declared)) is not None:
            instances.set_own(frame, made, name, zero)
    initialise = _dispatcher(frame, made, "jit_methods", "__init__")
    if not is_static(result := calls.call(frame, initialise, [made, *args], kwargs), None):
        raise frame.error(f"__init__() should return None, not {result.describe()}")
    return made


def _zero(frame: Frame, declared: Any) -> Val | None:
    """Make what a field holds until it is assigned. None where that is a null pointer."""
    match declared:
        case "none" | {"optional": _}:
            return NONE
        case str():
            return captures.constant(frame, np.dtype(declared).type(0))
        case {"items": items}:
            parts = [part for item in items if (part := _zero(frame, item))]
            return Tuple(parts) if len(parts) == len(items) else None
    return None


def attribute(frame: Frame, instance: Val, name: str) -> Val:
    members = _members(frame, instance)
    if name in members.fields:
        value = _field(frame, instance, name)
        return value if _in_numba(frame) else callees.boxed(frame, value)
    if name in members.methods:
        return Partial([_dispatcher(frame, instance, "jit_methods", name), instance], ())
    if name in members.static_methods:
        return _dispatcher(frame, instance, "jit_static_methods", name)
    if "get" in members.properties.get(name, ()):
        return calls.call(frame, _dispatcher(frame, instance, "jit_props", name, "get"), [instance])
    known = {*members.fields, *members.methods, *members.static_methods, *members.properties}
    advice = did_you_mean(name, known - {name})
    raise frame.error(f"{instance.describe()} has no attribute {name!r}", advice)


def _field_type(frame: Frame, instance: Val, name: str) -> Any:
    members = _members(frame, instance)
    if name in members.unsupported:
        raise frame.error(
            f"{_name(frame, instance, name)} has the type {members.unsupported[name]}, which a "
            "kernel does not support in a jitclass",
            "Use a number, an array, a tuple, a numba.typed.List or Dict, or a jitclass.",
        )
    return members.fields[name]


def _field(frame: Frame, instance: Val, name: str) -> Val:
    declared, subject = _field_type(frame, instance, name), _name(frame, instance, name)
    if isinstance(instance, Static):
        if isinstance(declared, str) and declared != "none" and instance.path:
            cast = scalar_name(np.dtype(declared).type) or ""
            return captures.load(frame, (*instance.path, ("attr", name)), dynamic=True, cast=cast)
        found = captures.child(frame, instance, ("attr", name), dynamic=True)
        return declarations.converted(frame, found, declared, subject)
    assert isinstance(instance, Handle)
    value = instances.own(frame, instance, name)
    if value is None or isinstance(value, MaybeSet):
        raise frame.error(f"{subject} may be read before it is assigned", "Set it in __init__.")
    return value


def set_attribute(frame: Frame, instance: Handle, name: str, value: Val) -> None:
    members, subject = _members(frame, instance), _name(frame, instance, name)
    value = allocation.computed(frame, scalars.typed(frame, value, checked=True))
    if name in members.fields:
        value = declarations.converted(frame, value, _field_type(frame, instance, name), subject)
        instances.set_own(frame, instance, name, value)
    elif name not in members.properties:
        advice = did_you_mean(name, members.fields) or "Add it to the class's spec."
        raise frame.error(f"{instance.describe()} has no field {name!r}", advice)
    elif {*members.properties[name]} != {"get", "set"}:
        raise frame.error(f"to be assigned, the property {subject} needs a getter and a setter")
    else:
        value = declarations.converted(frame, value, _property_type(frame, instance, name), subject)
        calls.call(frame, _dispatcher(frame, instance, "jit_props", name, "set"), [instance, value])


def _property_type(frame: Frame, instance: Handle, name: str) -> Any:
    """Spell the type of a getter's result, to which Numba converts what the setter is given."""
    getter = callees.declared_function(
        frame, _dispatcher(frame, instance, "jit_props", name, "get")
    )
    result = None
    with frame.arm([]):  # which is dropped, so the getter does not run
        result = callees.invoke(frame, getter, [instance], {})
    if result is None or is_static(result, None):
        raise frame.error(
            f"a kernel cannot tell the type of the property {_name(frame, instance, name)} here",
            "Assign the field itself.",
        )
    return declarations.type_of(result)


def special_method(frame: Frame, instance: Val, name: str) -> Val:
    """Bind a method that an operator or a built-in function calls."""
    if name not in (_SPECIAL if _in_numba(frame) else _SPECIAL_IN_PYTHON):
        raise frame.error(f"Numba does not call {_name(frame, instance, name)} of a jitclass")
    method = attribute(frame, instance, name)
    if name in ("__bool__", "__contains__"):
        return registry.bound(name, _predicate, Tuple([Static(name), method]))
    return method


def _predicate(frame: Frame, named: Tuple, /, *args: Val) -> Val:
    """Call a method whose result Numba hands on as it is, where Python would take its truth."""
    name, method = named.parts
    result = calls.call(frame, method, args)
    if declarations.type_of(result) != "bool":
        raise frame.error(f"{name.obj}() should return a bool, not {result.describe()}")
    return result


def check_comparison(frame: Frame, name: str, left: Val, right: Val) -> None:
    """Refuse to reflect a comparison in Numba's code, which turns every one into `right > left`."""
    if not any(map(instances.is_jitted, (left, right))):
        return
    methods = _members(frame, left).methods if instances.is_jitted(left) else []
    if is_static(right, None) and not {"__eq__", "__ne__"} & {*methods}:
        return
    if f"__{name}__" not in methods and not (name == "ne" and "__eq__" in methods):
        raise frame.error(
            f"in a Numba function, {SYMBOLS[name]} between {left.describe()} and "
            f"{right.describe()} needs a jitclass with __{name}__ on its left"
        )
