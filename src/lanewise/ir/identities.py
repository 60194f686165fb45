"""Algebraic identities that the builder applies as it makes pure operations.

A rule takes `emit`, the result's type and the operands, and returns a simpler value or None.
Constants are already on the right of commuting operations.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Const, Value, const, i64, made_by
from lanewise.ir.types import BOOL, F32, I64, Type


class Emit(Protocol):
    def __call__(
        self, code: ops.Opcode, *operands: Value, type: Type | None = None, attr: Any = None
    ) -> Value: ...


Rule = Callable[..., Value | None]


def identity(name: str, type_: Type) -> float:
    """The identity element of the combiner of this name."""
    if type_.is_float:
        return {"add": -0.0, "mul": 1.0, "min": math.inf, "max": -math.inf}[name]
    return {"mul": 1, "min": type_.high, "max": type_.low, "and": -1}.get(name, 0)


def atomic_identity(name: str, type_: Type) -> float:
    """The identity element of an atomic update, whose `min` and `max` prefer any number to NaN."""
    return math.nan if type_.is_float and name in ("min", "max") else identity(name, type_)


def _number(value: Value) -> Any:
    return value.value if isinstance(value, Const) else None


def _add(emit: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    if not type_.is_int or not isinstance(b, Const):
        return None
    if b.value == 0:
        return a
    if (inner := made_by(a, ops.ADD)) and isinstance(first := inner.operands[1], Const):
        return emit(ops.ADD, inner.operands[0], const(type_, first.value + b.value))
    return None


def _sub(emit: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    if not type_.is_int:
        return None
    if isinstance(b, Const) and (type_.kind == "i" or b.value == 0):
        return emit(ops.ADD, a, const(type_, -b.value))
    if (inner := made_by(a, ops.ADD)) and b in inner.operands:
        return inner.operands[inner.operands[0] is b]
    (first, offset), (second, other) = _less_constant(a), _less_constant(b)
    return const(type_, offset - other) if first is second else None


def _less_constant(value: Value) -> tuple[Value, int]:
    """An integer as the sum of a value and a constant."""
    if (inner := made_by(value, ops.ADD)) and isinstance(offset := inner.operands[1], Const):
        return inner.operands[0], offset.value
    return value, 0


def _sub_fits(emit: Emit, _: Type, a: Value, b: Value) -> Value | None:
    if isinstance(b, Const) and b.value != I64.low:
        return emit(ops.ADD_FITS, a, i64(-b.value))
    return None


def _mul(_: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    if type_.is_int and _number(b) in (0, 1):
        return a if _number(b) else b
    return None


def _power_of_two(value: Value) -> int | None:
    number = _number(value)
    return number.bit_length() - 1 if number and number > 0 and number & number - 1 == 0 else None


def _floordiv(emit: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    shift = _power_of_two(b)
    return None if shift is None else emit(ops.SHR, a, const(type_, shift))


def _mod(emit: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    shift = _power_of_two(b)
    return None if shift is None else emit(ops.AND, a, const(type_, (1 << shift) - 1))


def _and(_: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    return a if a is b or b is const(type_, -1) else b if _number(b) == 0 else None


def _or(_: Emit, type_: Type, a: Value, b: Value) -> Value | None:
    return a if a is b or _number(b) == 0 else b if b is const(type_, -1) else None


def _unchanged_by_zero(_: Emit, __: Type, a: Value, b: Value) -> Value | None:
    return a if _number(b) == 0 else None


def _not(_: Emit, __: Type, a: Value) -> Value | None:
    return inner.operands[0] if (inner := made_by(a, ops.NOT)) else None


def _same(_: Emit, __: Type, a: Value, b: Value) -> Value | None:
    return a if a is b else None


def _reflexive(result: Const) -> Rule:
    return lambda _, __, a, b: result if a is b and not a.type.is_float else None


def _select(emit: Emit, type_: Type, condition: Value, yes: Value, no: Value) -> Value | None:
    if isinstance(condition, Const) or yes is no:
        return no if condition is FALSE else yes
    if negated := made_by(condition, ops.NOT):
        return emit(ops.SELECT, negated.operands[0], no, yes)
    if type_ is not BOOL:
        return None
    if no is FALSE or no is condition:
        return emit(ops.AND, condition, yes)
    if yes is TRUE or yes is condition:
        return emit(ops.OR, condition, no)
    if yes is FALSE:
        return emit(ops.AND, emit(ops.NOT, condition), no)
    return emit(ops.OR, emit(ops.NOT, condition), yes) if no is TRUE else None


def keeps_value(source: Type, target: Type) -> bool:
    """Whether converting from `source` to `target` is exact for every value."""
    if source.is_float:
        return target.is_float and (source.bits < target.bits or source.bits == target.bits == 64)
    if target.is_float:
        return source.bits < target.bits and target.bits >= F32.bits
    return target.holds(source.low, source.high)


def _convert(emit: Emit, type_: Type, a: Value) -> Value | None:
    if a.type is type_:
        return a
    if type_ is BOOL:
        if a.type.is_float and a.type.bits == 16:
            a = emit(ops.CONVERT, a, type=F32)
        return emit(ops.NE, a, const(a.type, 0))
    if inner := made_by(a, ops.CONVERT):
        (source,) = inner.operands
        if source.type.is_float and source.type.bits == 16:
            return source if source.type is type_ else None  # these convert through f32 only
        wraps = source.type.is_int and a.type.is_int and type_.is_int and type_.bits <= a.type.bits
        # An integer wraps where the same value as a float would saturate.
        saturates = type_.is_int and a.type.is_float and not source.type.is_float
        if wraps or (keeps_value(source.type, a.type) and not saturates and type_.bits > 16):
            return emit(ops.CONVERT, source, type=type_)
    return None


def _bitcast(emit: Emit, type_: Type, a: Value) -> Value | None:
    if a.type.is_int and type_.is_int:
        return emit(ops.CONVERT, a, type=type_)
    inner = made_by(a, ops.BITCAST)
    return a if a.type is type_ else inner and emit(ops.BITCAST, inner.operands[0], type=type_)


def _address(emit: Emit, _: Type, *operands: Value) -> Value | None:
    """Flatten nested addresses into one from the array's base, with the constant terms last."""
    base, *rest = operands
    if inner := made_by(base, ops.ADDRESS):
        base, *rest = *inner.operands, *rest
    terms, offset = [], 0
    for index, stride in zip(rest[::2], rest[1::2], strict=True):
        if isinstance(index, Const) and isinstance(stride, Const):
            offset += index.value * stride.value
        elif _number(index) != 0 and _number(stride) != 0:
            terms += [index, stride]
    if I64.wrap(offset):
        terms += [i64(offset), i64(1)]
    if not terms:
        return base
    return None if [base, *terms] == list(operands) else emit(ops.ADDRESS, base, *terms)


RULES: dict[ops.Opcode, Rule] = {
    ops.ADD: _add,
    ops.SUB: _sub,
    ops.SUB_FITS: _sub_fits,
    ops.MUL: _mul,
    ops.FLOORDIV: _floordiv,
    ops.MOD: _mod,
    ops.MIN: _same,
    ops.MAX: _same,
    ops.AND: _and,
    ops.OR: _or,
    ops.XOR: _unchanged_by_zero,
    ops.SHL: _unchanged_by_zero,
    ops.SHR: _unchanged_by_zero,
    ops.NOT: _not,
    ops.EQ: _reflexive(TRUE),
    ops.LE: _reflexive(TRUE),
    ops.NE: _reflexive(FALSE),
    ops.LT: _reflexive(FALSE),
    ops.SELECT: _select,
    ops.CONVERT: _convert,
    ops.BITCAST: _bitcast,
    ops.ADDRESS: _address,
}
