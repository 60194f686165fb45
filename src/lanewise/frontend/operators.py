"""Sends an operator to the arithmetic of its operands."""

import types

from lanewise.capture import classes
from lanewise.frontend import (
    arithmetic,
    byte_strings,
    complexes,
    enums,
    formats,
    protocols,
    subclasses,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, ufuncs, vectors
from lanewise.frontend.context import MAX_OPERATIONS, Frame
from lanewise.frontend.heap import lists, storage
from lanewise.frontend.operator_table import SYMBOLS
from lanewise.frontend.values import (
    Array,
    Complex,
    Handle,
    Member,
    Number,
    Shaped,
    Static,
    Struct,
    Text,
    Tuple,
    Val,
    holds_iterator,
    is_string,
)


def by_method(frame: Frame, name: str, a: Val, b: Val) -> Val | None:
    """`a.__name__(b)` or `b.__rname__(a)` in Python's order, if a class overrides one."""
    forward, reflected = f"__{name}__", f"__r{name}__"
    if isinstance(a, Shaped):
        return protocols.try_method(frame, b, reflected, a) if vectors.takes_arrays(b) else None
    has_reflected = protocols.overrides(frame, b, reflected)
    has_reflected = has_reflected and protocols.class_of(frame, a) != protocols.class_of(frame, b)
    if has_reflected and subclasses.right_goes_first(frame, a, b):
        mine, theirs = (classes.raw(protocols.class_of(frame, v).obj, reflected) for v in (a, b))
        if mine is not theirs:
            if (result := protocols.try_method(frame, b, reflected, a)) is not None:
                return result
            has_reflected = False
    if protocols.overrides(frame, a, forward):
        if (result := protocols.try_method(frame, a, forward, b)) is not None:
            return result
        if subclasses.number_class(a) and not has_reflected and not isinstance(b, Number | Complex):
            raise frame.error(f"{forward} of {a.describe()} does not take {b.describe()}")
    elif subclasses.takes(a, b):
        return None
    return protocols.try_method(frame, b, reflected, a) if has_reflected else None


def _is_type_or_union(value: Val) -> bool:
    if isinstance(value, Static):
        return value.obj is None or isinstance(value.obj, type | types.UnionType)
    return isinstance(value, Tuple) and all(map(_is_type_or_union, value.parts))


def binary(frame: Frame, name: str, a: Val, b: Val, *, in_place: bool = False) -> Val:
    """Apply an operator to any two values. `name` is a key of `BINARY`."""
    if isinstance(a, Number) and isinstance(b, Number):
        return arithmetic.binary(frame, name, a, b)
    if name == "mod" and is_string(a):
        return formats.percent(frame, a.obj, b)
    if name == "add" and not (in_place and isinstance(a, Shaped)):
        a, b = byte_strings.alike([a, b])
    if isinstance(a, Shaped) and in_place:
        target = a if isinstance(a, Array) else allocation.computed(frame, a)
        assert isinstance(target, Array)
        ufuncs.update(frame, name, target, b)
        return target
    if storage.is_list(a) and protocols.class_of(frame, b).obj is list:
        if (result := lists.binary(frame, name, a, b, in_place=in_place)) is not None:
            return result
    result = protocols.try_method(frame, a, f"__i{name}__", b) if in_place else None
    if (result := result or by_method(frame, name, a, b)) is not None:
        return result
    if isinstance(a, Shaped) or isinstance(b, Shaped):
        return ufuncs.operator(frame, name, a, b)
    if (result := lists.binary(frame, name, a, b, in_place=in_place)) is not None:
        return result
    if flag := enums.combine(frame, name, a, b):
        return flag
    if name == "or" and _is_type_or_union(a) and _is_type_or_union(b):
        return Tuple([a, b])  # a union of classes, which only isinstance can use
    if name == "add" and protocols.is_tuple(a) and protocols.is_tuple(b):
        return Tuple(a.parts + b.parts)
    if name == "add" and all(is_string(side) or isinstance(side, Text) for side in (a, b)):
        return formats.concatenate(frame, a, b)
    for items, count in ((a, b), (b, a)):
        if name == "mul" and protocols.is_tuple(items) and isinstance(count, Number):
            times = conv.constant_int(frame, count, "the number of times that a tuple repeats")
            if times > 1 and holds_iterator(items):
                raise frame.error("two items cannot share an iterator", "Make one for each.")
            if times * len(items.parts) > MAX_OPERATIONS // 10:
                raise frame.error("this tuple is too long", "Use lw.local(n, dtype).")
            return Tuple([allocation.settled(frame, item) for item in items.parts] * times)
    if any(isinstance(side, Struct | Tuple | Handle) for side in (a, b)):
        raise frame.error(
            f"there is no {SYMBOLS[name]} between {a.describe()} and {b.describe()}",
            f"Work on the parts one by one, or give the class a __{name}__ method.",
        )
    a, b = subclasses.plain(frame, a, b), subclasses.plain(frame, b, a)
    if isinstance(a, Complex) or isinstance(b, Complex):
        return complexes.binary(frame, name, a, b)
    x, y = (conv.as_number(frame, side, SYMBOLS[name]) for side in (a, b))
    return arithmetic.binary(frame, name, x, y)


def unary(frame: Frame, name: str, a: Val) -> Val:
    if (result := protocols.call_method(frame, a, f"__{name}__")) is not None:
        return result
    if isinstance(a, Shaped):
        return ufuncs.operator(frame, name, a)
    if isinstance(a, Complex):
        return complexes.unary(frame, name, a)
    if isinstance(a, Member) and name == "invert" and enums.is_flag(a):
        return enums.invert(frame, a)
    operand = conv.as_number(frame, subclasses.plain(frame, a), SYMBOLS[name])
    return arithmetic.unary(frame, name, operand)
