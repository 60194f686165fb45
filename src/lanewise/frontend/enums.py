"""Enums and flags. A member is held as a code: its value if that is an int, else its position."""

import enum
import functools
import operator
from typing import Any

from lanewise.frontend import comparisons, importing, tuples
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Member, Number, Static, Tuple, Val, integer, number
from lanewise.ir import ops, types
from lanewise.ir.nodes import FALSE, TRUE, Value, i64


def has_int_values(cls: type[enum.Enum]) -> bool:
    values = [member.value for member in cls.__members__.values()]
    return all(type(value) is int and types.I64.holds(value, value) for value in values)


def code_of(member: enum.Enum) -> int:
    cls = type(member)
    return int(member.value) if has_int_values(cls) else list(cls).index(member)


def constant(cls: Static, member: enum.Enum) -> Member:
    return Member([number(code_of(member))], cls)


def known_member(value: Member) -> Any:
    """The Python member, or None if it is chosen at run time."""
    code, cls = value.parts[0].constant, value.tag.obj
    return None if code is None else cls(code) if has_int_values(cls) else list(cls)[code]


def is_flag(value: Member) -> bool:
    return issubclass(value.tag.obj, enum.Flag)


def _all_flags(cls: Any) -> int:
    return functools.reduce(operator.or_, (m.value for m in cls.__members__.values()), 0)


def value_of(frame: Frame, value: Member) -> Val:
    cls, (code,) = value.tag.obj, value.parts
    if has_int_values(cls):
        result: Number = code
        return result
    values = Tuple(importing.constant(frame, member.value) for member in cls)
    return tuples.index(frame, values, code)


def truth(frame: Frame, value: Member) -> Value:
    if is_flag(value) or issubclass(value.tag.obj, int):
        return conv.truth(frame, value.parts[0])
    return TRUE


def look_up(frame: Frame, cls: Static, value: Val) -> Member:
    """`cls(value)`"""
    if isinstance(value, Member) and value.tag == cls:
        return value
    wanted = conv.as_number(frame, value, f"{cls.obj.__name__}(...)")
    valid: Value = FALSE
    code: Value = i64(0)
    if issubclass(cls.obj, enum.Flag):
        code = conv.as_index(frame, wanted, "a flag")
        stray = frame.emit(ops.AND, code, i64(~_all_flags(cls.obj)))
        keeps = issubclass(cls.obj, int)
        valid = frame.emit(ops.LE, i64(0), code) if keeps else frame.emit(ops.EQ, stray, i64(0))
    else:
        for member in cls.obj:
            equal = comparisons.compare(
                frame, "eq", wanted, importing.constant(frame, member.value)
            )
            valid = frame.emit(ops.OR, valid, conv.truth(frame, equal))
            code = frame.emit(ops.SELECT, conv.truth(frame, equal), i64(code_of(member)), code)
    frame.check(valid, "ValueError", f"{{}} is not a valid {cls.obj.__name__}", wanted)
    return Member([integer(code)], cls)


def combine(frame: Frame, name: str, a: Val, b: Val) -> Member | None:
    """`a & b`, `a | b` or `a ^ b` if that gives a flag."""
    flag = a if isinstance(a, Member) else b
    if name not in ("and", "or", "xor") or not isinstance(flag, Member) or not is_flag(flag):
        return None
    codes = []
    for side in (a, b):
        if isinstance(side, Member) and side.tag == flag.tag:
            codes.append(side.parts[0].ir)
        elif isinstance(side, Number) and side.kind.name == "int" and issubclass(flag.tag.obj, int):
            codes.append(side.ir)
        else:
            return None
    return flag.with_parts([integer(frame.emit(ops.BY_NAME[name], *codes))])


def invert(frame: Frame, flag: Member) -> Member:
    mask = _all_flags(flag.tag.obj)
    if issubclass(flag.tag.obj, int):
        mask = (1 << mask.bit_length()) - 1
    inverted = frame.emit(ops.AND, frame.emit(ops.NOT, flag.parts[0].ir), i64(mask))
    return flag.with_parts([integer(inverted)])
