"""Enums and flags. A member is held as a code: its value if that is an int, else its position."""

import enum
import functools
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lanewise.capture import classes
from lanewise.errors import CompileError
from lanewise.frontend import (
    calls,
    captures,
    comparisons,
    kinds,
    merging,
    optionals,
    protocols,
    subclasses,
    tuples,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Member, Number, Static, Tuple, Val, integer, number
from lanewise.ir import ops, types
from lanewise.ir.nodes import FALSE, TRUE, Value, i64
from lanewise.language.scalars import scalar_name


def has_int_values(cls: type[enum.Enum]) -> bool:
    values = [member._value_ for member in cls.__members__.values()]
    return all(type(value) is int and types.I64.holds(value, value) for value in values)


def code_of(member: enum.Enum) -> int:
    cls = type(member)
    if has_int_values(cls):
        return int(member._value_)
    return next(k for k, other in enumerate(_canonical(cls)) if other is member)


def _canonical(cls: Any) -> list[Any]:
    """List the members without their aliases, whatever the class's equality or iteration say."""
    return [cls.__members__[name] for name in cls._member_names_]


def defect(cls: type[enum.Enum]) -> str:
    """Say why a member's code could not stand for it, as a predicate. Empty if it can."""
    members: list[Any] = [*cls.__members__.values()]
    hooks = ["__getattribute__"]
    if issubclass(cls, enum.Flag):
        hooks.append("_missing_")
        if not has_int_values(cls) or any(member._value_ < 0 for member in members):
            return "has flags that are not ints between 0 and 2**63"
    if issubclass(cls, int):
        hooks += ["__float__", "__complex__"]
        if any(int.__int__(member) != code_of(member) for member in members):
            return "has members that are ints of more than 64 bits, or other than their values"
    own = [name for name in hooks if classes.is_overridden(classes.role(cls, name))]
    return f"has its own {own[0]}, which a kernel cannot run" if own else ""


def constant(cls: Static, member: enum.Enum) -> Member:
    return Member([number(code_of(member))], cls)


def known_member(value: Member) -> Any:
    """The Python member, or None if it is chosen at run time."""
    code, cls = value.parts[0].constant, value.tag.obj
    if code is None:
        return None
    return enum.Enum.__new__(cls, code) if has_int_values(cls) else _canonical(cls)[code]


def is_flag(value: Member) -> bool:
    return issubclass(value.tag.obj, enum.Flag)


def all_flags(cls: Any) -> int:
    return functools.reduce(operator.or_, (m._value_ for m in cls.__members__.values()), 0)


def by_member(frame: Frame, value: Member, outcome: Callable[[Any], Val]) -> Val:
    """Compute `outcome` of the Python member, choosing at run time if the member is unknown."""
    cls, (code,) = value.tag.obj, value.parts
    if (member := known_member(value)) is not None:
        return outcome(member)
    if is_flag(value):
        raise frame.error(f"this needs to know which {cls.__name__} it has at compile time")
    members = _canonical(cls)
    if has_int_values(cls):
        position: Value = i64(len(members))
        for k, member in enumerate(members):
            found = frame.emit(ops.EQ, code.ir, i64(code_of(member)))
            position = frame.emit(ops.SELECT, found, i64(k), position)
        code = integer(position)
    return tuples.index(frame, Tuple(map(outcome, members)), code)


def by_data(frame: Frame, value: Member, outcome: Callable[[Val], Val]) -> Val:
    """Compute `outcome` of the `str`, `float` or `tuple` that a member is, by inheritance."""
    bases: tuple[Any, ...] = (str, float, tuple)
    base = next(base for base in bases if issubclass(value.tag.obj, base))

    def of(member: Any) -> Val:
        if base.__repr__(member) != repr(member._value_) or type(member._value_) is not base:
            raise frame.error(f"{member._name_} is a {base.__name__} other than its value")
        if not _is_literal(member._value_):
            raise frame.error(f"{member._name_} holds more than numbers and strings")
        return outcome(captures.constant(frame, member._value_))

    return by_member(frame, value, of)


def own_attribute(frame: Frame, value: Member, name: str) -> Val:
    """Read an attribute from the Python member, afresh at each launch."""

    def read(member: Any) -> Val:
        with suppress(AttributeError, KeyError):
            steps = (("attr", "_member_map_"), ("item", member._name_), ("attr", name))
            return captures.child(frame, value.tag, *steps)
        raise frame.error(f"{member!r} has no attribute {name!r}")

    return by_member(frame, value, read)


def _is_literal(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_literal, value))
    return value is None or type(value) is str or scalar_name(type(value)) is not None


def value_of(frame: Frame, value: Member) -> Val:
    cls, (code,) = value.tag.obj, value.parts
    if has_int_values(cls):
        return code
    if all(_is_literal(member._value_) for member in _canonical(cls)):
        return by_member(frame, value, lambda member: captures.constant(frame, member._value_))
    return own_attribute(frame, value, "_value_")


def truth(frame: Frame, value: Member) -> Value:
    """Test a member whose class overrides nothing. It may inherit a test, as from `str`."""
    cls = value.tag.obj
    if is_flag(value) or issubclass(cls, int):
        return conv.truth(frame, value.parts[0])
    if not (classes.owner(cls, "__bool__") or classes.owner(cls, "__len__")):
        return TRUE
    return conv.truth(frame, by_member(frame, value, lambda member: number(bool(member))))


def look_up(frame: Frame, cls: Static, value: Val) -> Member:
    """`cls(value)`"""
    if isinstance(value, Member) and value.tag == cls:
        return value
    if issubclass(cls.obj, enum.Flag):
        return _flag(frame, cls, conv.as_number(frame, value, f"{cls.obj.__name__}(...)"))
    wanted = subclasses.plain(frame, value)
    if not isinstance(wanted, Static):
        wanted = conv.as_number(frame, wanted, f"{cls.obj.__name__}(...)")
    valid: Value = FALSE
    code: Value = i64(0)
    for member in _canonical(cls.obj):
        held = value_of(frame, constant(cls, member))
        if not isinstance(held, Tuple):
            equal = conv.truth(frame, comparisons.compare(frame, "eq", wanted, held))
            valid = frame.emit(ops.OR, valid, equal)
            code = frame.emit(ops.SELECT, equal, i64(code_of(member)), code)
    found = Member([integer(code)], cls)
    if valid is not TRUE and protocols.overrides(frame, found, "_missing_"):
        either = merging.branch(frame, valid, lambda: found, lambda: _missing(frame, found, value))
        assert isinstance(either, Member)
        return either
    if isinstance(wanted, Number):
        frame.check(valid, "ValueError", f"{{}} is not a valid {cls.obj.__name__}", wanted)
    else:
        frame.check(valid, "ValueError", f"this is not a valid {cls.obj.__name__}")
    return found


def _missing(frame: Frame, model: Member, value: Val) -> Val:
    """Call `_missing_`. If it cannot be compiled, that is an error only when it is reached."""
    name, location = model.tag.obj.__name__, frame.builder.location
    try:
        hook = captures.child(frame, model.tag, ("attr", "_missing_"))
        result = calls.call(frame, hook, [value])
    except CompileError as error:
        frame.builder.location = location
        why = str(error).partition("\n")[0]
        frame.fail("ValueError", f"this is no value of {name}, whose _missing_ cannot run: {why}")
    result = optionals.required(frame, result, "ValueError", f"this is not a valid {name}")
    if not (isinstance(result, Member) and result.tag == model.tag):
        frame.fail("ValueError", f"this is not a valid {name}")
    return result


def _flag(frame: Frame, cls: Static, wanted: Number) -> Member:
    code, known = conv.as_index(frame, wanted, "a flag"), all_flags(cls.obj)
    boundary = captures.ask(frame, "boundary", cls)
    if boundary == "CONFORM":
        return Member([integer(frame.emit(ops.AND, code, i64(known)))], cls)
    if wanted.constant is not None and wanted.constant < 0:
        with suppress(ValueError):
            if isinstance(member := enum.Enum.__new__(cls.obj, int(wanted.constant)), enum.Flag):
                return constant(cls, member)
    stray = frame.emit(ops.AND, code, i64(types.I64.low if boundary == "KEEP" else ~known))
    valid = frame.emit(ops.EQ, stray, i64(0))
    frame.check(valid, "ValueError", f"{{}} is not a valid {cls.obj.__name__}", wanted)
    return Member([integer(code)], cls)


def combine(frame: Frame, name: str, a: Val, b: Val) -> Member | None:
    """`a & b`, `a | b` or `a ^ b` if that gives a flag."""
    flag = a if isinstance(a, Member) else b
    if name not in ("and", "or", "xor") or not isinstance(flag, Member) or not is_flag(flag):
        return None
    other = b if flag is a else a
    if isinstance(other, Member) and other.tag == flag.tag:
        both = frame.emit(ops.BY_NAME[name], flag.parts[0].ir, other.parts[0].ir)
        return flag.with_parts([integer(both)])
    other = subclasses.plain(frame, other)
    if issubclass(flag.tag.obj, int) and isinstance(other, Number) and other.kind is kinds.INT:
        both = frame.emit(ops.BY_NAME[name], flag.parts[0].ir, other.ir)
        return _flag(frame, flag.tag, integer(both))
    return None


def invert(frame: Frame, flag: Member) -> Member:
    """Translate `~flag`. With unknown bits, the result depends on the highest of them."""
    cls, code = flag.tag.obj, flag.parts[0].ir
    boundary = captures.ask(frame, "boundary", flag.tag)
    if boundary == "EJECT":
        raise frame.error(f"~ on a {cls.__name__} may give an int, since its boundary is EJECT")
    if (member := known_member(flag)) is not None:
        return constant(flag.tag, ~member)
    mask = (~known_member(flag.with_parts([number(0)])))._value_
    if boundary == "KEEP":
        message = f"a kernel cannot invert {cls.__name__}({{}}), which has bits above its members'"
        frame.check(frame.emit(ops.LE, code, i64(mask)), "ValueError", message, flag.parts[0])
    return flag.with_parts([integer(frame.emit(ops.AND, frame.emit(ops.NOT, code), i64(mask)))])
