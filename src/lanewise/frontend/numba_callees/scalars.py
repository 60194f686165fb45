"""Numba's scalars: none is weak, conversions never raise, and integers wrap in 64 bits."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from lanewise.frontend import (
    arithmetic,
    calls,
    captured,
    comparisons,
    complexes,
    kinds,
    merging,
    operators,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.numba_callees import overloads, powers, typed_containers
from lanewise.frontend.numba_callees.overloads import I32, I64, Case, Dtype
from lanewise.frontend.operator_table import CODES, COMPARISONS, SYMBOLS
from lanewise.frontend.values import (
    Complex,
    MaybeNone,
    Member,
    Number,
    Static,
    Struct,
    Tuple,
    Val,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Value, const

# Up to this exponent Numba multiplies, and past it calls `pow`.
_MULTIPLIED_POWER = 1 << 16
# A constant exponent up to this is worth writing out.
_UNROLLED_POWER = 1 << 8


def dtype_of(value: Val) -> Dtype | None:
    """Find Numba's type for a scalar. None for any other value."""
    if isinstance(value, Member) and issubclass(value.tag.obj, int):
        return I64
    if isinstance(value, Complex):
        return np.dtype(f"c{2 * value.parts[0].kind.type.size}")
    if not isinstance(value, Number):
        return None
    is_huge = value.kind is kinds.INT and (value.constant or 0) > types.I64.high
    dtype: Dtype = np.dtype((kinds.U64 if is_huge else kinds.strong(value.kind)).cls)
    return dtype


def dtypes_of(values: Iterable[Val]) -> list[Dtype] | None:
    found = [*map(dtype_of, values)]
    known = [dtype for dtype in found if dtype is not None]
    return known if len(known) == len(found) else None


def typed(frame: Frame, value: Val, *, checked: bool = False) -> Val:
    """Give each Python number in a value its 64-bit type. If `checked`, an `int` must fit."""
    if isinstance(value, Number) and value.kind.weak:
        kind = kinds.of_class(np.dtype(dtype_of(value)).type)
        assert kind is not None
        return conv.convert(frame, value, kind, checked=checked or value.constant is not None)
    if captured.is_typed(value):
        return typed_containers.unboxed(value)
    if isinstance(value, Tuple | Struct | Complex | MaybeNone):
        parts = [typed(frame, part, checked=checked) for part in value.parts]
        if any(new is not old for new, old in zip(parts, value.parts, strict=True)):
            return value.with_parts(parts)
    return value


def cast(frame: Frame, value: Val, dtype: Dtype) -> Val:
    """Convert a scalar. A float reaches a narrow integer through a wider one, as on processors."""
    if not isinstance(value, Complex):
        real = conv.as_number(frame, value)
        value = Number(real.ir, real.kind, real.literals)
        if real.kind.is_float and dtype.kind in "iu" and dtype not in (I32, I64, overloads.U64):
            value = casts.convert(frame, value, I32 if dtype.itemsize < 4 else I64)
    assert isinstance(value, Number | Complex)
    return casts.convert(frame, value, dtype)


def cast_all(frame: Frame, values: Sequence[Val], dtypes: Sequence[Dtype]) -> list[Val]:
    return [cast(frame, value, dtype) for value, dtype in zip(values, dtypes, strict=False)]


def choose(frame: Frame, what: str, cases: Iterable[Case], operands: Sequence[Val]) -> Case:
    given = dtypes_of(operands)
    if (case := overloads.best(cases, given) if given else None) is None:
        found = " and ".join(value.describe() for value in operands)
        raise frame.error(f"Numba has no {what} for {found}")
    return case


def operate(frame: Frame, name: str, operands: Sequence[Val], *, raises: bool) -> Val:
    """Apply an operator to scalars. `raises` says whether a division by zero does."""
    is_real = all(np.dtype(dtype_of(value)).kind != "f" for value in operands)
    cases = overloads.OPERATORS[name] if is_real or name not in overloads.BITWISE else []
    *taken, result = choose(frame, SYMBOLS[name], cases, operands)
    values = cast_all(frame, operands, taken)
    if name in COMPARISONS:
        return comparisons.compare(frame, name, *values)
    if len(values) == 1:  # in the operand's own width
        return cast(frame, operators.unary(frame, name, values[0]), result)
    a, b = cast_all(frame, values, [result, result])
    if name == "pow" and taken[1].kind in "iu":
        return _whole_power(
            frame, conv.as_number(frame, a), conv.as_number(frame, values[1]), raises
        )
    if raises and name in ("truediv", "floordiv", "mod"):
        _check_divisor(frame, b, "modulo by zero" if name == "mod" else "division by zero")
    if isinstance(a, Complex) and isinstance(b, Complex) and name == "truediv":
        return complexes.library(frame, "divide_weak", a, b)
    if isinstance(a, Number) and isinstance(b, Number) and a.kind.is_int:
        return Number(_integer(frame, name, a.ir, b.ir), a.kind)
    return operators.binary(frame, name, a, b)


def _check_divisor(frame: Frame, value: Val, message: str) -> None:
    frame.check(conv.truth(frame, value), "ZeroDivisionError", message, optional=False)


def _integer(frame: Frame, name: str, a: Value, b: Value) -> Value:
    """Emit integer arithmetic. As in the IR, a division by zero gives 0."""
    emit, type_ = frame.emit, a.type
    result = emit(CODES[name], a, b)
    if name != "floordiv" or type_.kind == "u":
        return result
    edge = emit(ops.EQ, a, const(type_, type_.low)), emit(ops.EQ, b, const(type_, -1))
    return emit(ops.SELECT, emit(ops.AND, *edge), const(type_, 0), result)


def _whole_power(frame: Frame, base: Number, exponent: Number, raises: bool) -> Val:
    emit, kind = frame.emit, base.kind
    is_negative = emit(ops.LT, exponent.ir, const(exponent.ir.type, 0))
    size = arithmetic.unary(frame, "abs", exponent)
    count = conv.convert(frame, size, kinds.U64)

    def multiplied() -> Val:
        power = _product(frame, base, count)
        inverse = partial(_inverse, frame, base, power, raises)
        return merging.branch(frame, is_negative, inverse, lambda: power)

    if kind.is_int:
        return multiplied()
    is_small = emit(ops.LE, count.ir, const(types.U64, _MULTIPLIED_POWER))
    by_logarithm = partial(arithmetic.float_function, frame, "pow", kind, base, exponent)
    return merging.branch(frame, is_small, multiplied, by_logarithm)


def _product(frame: Frame, base: Number, count: Number) -> Number:
    """Multiply the squares that the exponent's bits pick, from the lowest up."""
    one = Number(const(base.kind.type, 1), base.kind)
    if count.constant is None or count.constant > _UNROLLED_POWER:
        return conv.as_number(frame, calls.call(frame, Static(powers.power), [one, base, count]))
    result = None
    for digit in reversed(f"{count.constant:b}"):
        if digit == "1":
            result = arithmetic.binary(frame, "mul", result, base) if result else base
        base = arithmetic.binary(frame, "mul", base, base)
    return result or one


def _inverse(frame: Frame, base: Number, power: Number, raises: bool) -> Val:
    if raises:
        divisor = power if base.kind.is_float else base
        _check_divisor(frame, divisor, "0 cannot be raised to a negative power")
    if base.kind.is_float:
        return arithmetic.binary(frame, "truediv", number(1), power)
    emit, zero = frame.emit, const(base.kind.type, 0)
    is_unit = emit(ops.EQ, emit(ops.ABS, base.ir), const(base.kind.type, 1))
    small = emit(ops.SELECT, emit(ops.EQ, base.ir, zero), const(base.kind.type, -(2**63)), zero)
    return Number(emit(ops.SELECT, is_unit, power.ir, small), base.kind)
