"""The arithmetic and bitwise operators on real scalars, with NumPy 2's types."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.analysis.intervals import TRANSFER, Interval
from lanewise.frontend import calls, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.kinds import Kind
from lanewise.frontend.operator_table import CODES, SYMBOLS
from lanewise.frontend.promotions import note_promotion
from lanewise.frontend.values import Number, Tuple, number
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Op, Value, const, i64

_UNBOUNDED = {plain: code for code, plain in ops.UNBOUNDED.items()}
_BITWISE = ("and", "or", "xor")
# Constant expressions are exact up to this many bits.
MAX_CONSTANT_BITS = 1 << 14
# The largest constant exponent that becomes multiplications of a float, and stays within 4 ULP.
_MULTIPLIED_POWER = 4
# The largest constant whole exponent that needs no logarithm.
_WHOLE_POWER = 32


def common_kind(frame: Frame, *values: Number) -> Kind:
    kind = values[0].kind
    for value in values:
        promoted = kinds.promote(kind, value.kind)
        if promoted is None:
            signed = value.kind if kind is kinds.U64 else kind
            raise frame.error(
                f"u64 and {signed} have no common integer type",
                "Cast one of them, with lw.u64(x) or lw.i64(x).",
            )
        kind = promoted
    return kind


def _fold_ints(frame: Frame, name: str, a: int, b: int) -> Number | None:
    """Fold two `int` constants as Python would. None where Python raises."""
    growth = b if name == "lshift" else b * (a.bit_length() - 1) if name == "pow" else 0
    if max(growth, a.bit_length() + b.bit_length()) > MAX_CONSTANT_BITS:
        raise frame.error(f"this constant has more than {MAX_CONSTANT_BITS} bits")
    try:
        return number(getattr(operator, f"__{name}__")(a, b))
    except (ArithmeticError, ValueError):
        return None


def binary(frame: Frame, name: str, a: Number, b: Number) -> Number:
    if name == "matmul":
        raise frame.error("@ needs matrices or vectors, not numbers", "Use *.")
    if a.kind is b.kind is kinds.BOOL and name in _BITWISE:
        return Number(frame.emit(CODES[name], a.ir, b.ir), kinds.BOOL)
    divides_integers = name == "truediv" and not (a.kind.is_float or b.kind.is_float)
    if divides_integers:
        kind = kinds.promote(a.kind, b.kind) or kinds.F64
    else:
        kind = common_kind(frame, a, b)
    if kind is kinds.INT and a.constant is not None and b.constant is not None:
        if folded := _fold_ints(frame, name, a.constant, b.constant):
            return folded
    if divides_integers or (name == "pow" and kind is kinds.INT and (b.constant or 0) < 0):
        kind = kinds.FLOAT if kind.weak else kinds.F64
    note_promotion(frame, kind, a, b)
    if name in ("floordiv", "rshift") or (name == "mod" and not _is_power_of_two(b)):
        conv.note_wrap(frame, a, "divided")
    if divides_integers and a.kind is b.kind is kinds.INT:
        if all(types.I64.holds(*(v.literals or (0, 0))) for v in (a, b)):
            return _divide_ints(frame, a.ir, b.ir)
    if kind is kinds.INT and name == "mod" and b.constant in (2**63, 2**64):
        name, b = "and", number(b.constant - 1)
    exponent = b.constant
    a, b = conv.convert(frame, a, kind), conv.convert(frame, b, kind)
    if kind.is_int:
        return _integer(frame, name, a, b)
    if name in (*_BITWISE, "lshift", "rshift"):
        raise frame.error(
            f"{SYMBOLS[name]} needs integers, not {kind}",
            "Convert with int(x), or take the bits with lw.bitcast(x, lw.u32).",
        )
    if name == "pow":
        return _float_power(frame, a, b, exponent)
    if name in ("floordiv", "mod"):
        fold = {"floordiv": operator.floordiv, "mod": operator.mod}[name]
        return float_function(frame, f"float_{name}", kind, a, b, fold=fold)
    x, y = conv.widen_half(frame, a), conv.widen_half(frame, b)
    return conv.rounded(frame, frame.emit(CODES[name], x, y, attr=frame.mode), kind)


def _divide_ints(frame: Frame, a: Value, b: Value) -> Number:
    """Divide two `int`s. Python rounds the exact quotient, though no float may hold them."""
    builder, emit = frame.builder, frame.emit
    plain = emit(ops.DIV, *(builder.convert(v, types.FLOAT) for v in (a, b)), attr=frame.mode)
    held = (emit(ops.WITHIN, emit(ops.ADD, v, i64(2**53)), i64(2**54)) for v in (a, b))

    def exactly() -> list[Value]:
        builder.append(ops.RARE)
        return [emit(ops.MATH, a, b, type=types.FLOAT, attr="exact_quotient")]

    (quotient,) = builder.branch(emit(ops.NOT, emit(ops.AND, *held)), exactly, [plain])
    return Number(quotient, kinds.FLOAT)


def _is_power_of_two(value: Number) -> bool:
    known = value.constant
    return isinstance(known, int) and known > 0 and known & known - 1 == 0


def emit_integer(frame: Frame, kind: Kind, code: ops.Opcode, *operands: Value) -> Value:
    """Emit integer arithmetic. A typed integer wraps, and an `int` grows unless `ints_fit`."""
    grows = kind is kinds.INT and code in _UNBOUNDED and not frame.definition.semantics.ints_fit
    if grows and not _keeps_size(code, operands[0], operands[-1]):
        code = _UNBOUNDED[code]
    return frame.emit(code, *operands)


def _keeps_size(code: ops.Opcode, a: Value, b: Value) -> bool:
    """Whether it is a division that cannot overflow, or folds to an operand or to 0."""
    if code is ops.FLOORDIV:
        return isinstance(b, Const) and b.value != -1
    neutral = (i64(0), i64(1)) if code is ops.MUL else (i64(0),)
    return b in neutral or (code.commutes and a in neutral) or (code is ops.SUB and a is b)


def _integer(frame: Frame, name: str, a: Number, b: Number) -> Number:
    kind, zero = a.kind, const(a.kind.type, 0)
    if name in ("floordiv", "mod"):
        what = "division" if name == "floordiv" else "modulo"
        message = f"integer {what} by zero: {{}} {SYMBOLS[name]} 0"
        frame.check(frame.emit(ops.NE, b.ir, zero), "ZeroDivisionError", message, a)
    elif name in ("lshift", "rshift") and kind.weak:
        frame.check(frame.emit(ops.LE, zero, b.ir), "ValueError", "negative shift count {}", b)
    if name == "pow":
        ir = _integer_power(frame, a, b)
    else:
        ir = emit_integer(frame, kind, CODES[name], a.ir, b.ir)
    result = Number(ir, kind)
    if kind.type.bits <= 16 and result.constant is None:
        if name in ("add", "sub", "mul", "pow", "lshift"):
            here = None if _unwrapped(ir) else frame.builder.location
            result.wraps = a.wraps or b.wraps or here
        elif name in ("or", "xor"):
            result.wraps = a.wraps or b.wraps
    return result


def _unwrapped(value: Value, depth: int = 6) -> Interval | None:
    """Find the range of an operation that plainly cannot wrap, such as `255 - x`."""
    if isinstance(value, Const):
        return value.value, value.value
    if not (depth and isinstance(value, Op) and value.code in TRANSFER):
        return None
    if value.operands[-1].type.is_float:
        return None
    operands = [_unwrapped(v, depth - 1) or (v.type.low, v.type.high) for v in value.operands]
    result = TRANSFER[value.code](*operands)
    return result if result and value.type.holds(*result) else None


def _by_squaring(base: Value, exponent: int, multiply: Callable[[Value, Value], Value]) -> Value:
    if exponent <= 1:
        return base if exponent else const(base.type, 1)
    half = _by_squaring(base, exponent // 2, multiply)
    square = multiply(half, half)
    return multiply(square, base) if exponent % 2 else square


def _integer_power(frame: Frame, a: Number, b: Number) -> Value:
    if b.constant is not None and b.constant >= 0:
        return _by_squaring(a.ir, b.constant, partial(emit_integer, frame, a.kind, ops.MUL))
    if b.kind.type.kind == "i":
        message = "an integer cannot be raised to the negative power {}; make the base a float"
        frame.check(frame.emit(ops.LE, const(b.kind.type, 0), b.ir), "ValueError", message, b)
    return conv.as_number(frame, calls.call_library(frame, "integers", "power", a, b)).ir


def _float_power(frame: Frame, a: Number, b: Number, exponent: Any) -> Number:
    x = conv.widen_half(frame, a)
    limit = _MULTIPLIED_POWER if frame.mode else 2
    if a.constant is None and exponent in range(limit + 1):
        ir = _by_squaring(x, int(exponent), lambda p, q: frame.emit(ops.MUL, p, q, attr=frame.mode))
    elif exponent == -1:
        ir = frame.emit(ops.DIV, const(x.type, 1), x, attr=frame.mode)
    elif a.constant is None and exponent == 0.5:
        root = frame.emit(ops.ABS, frame.emit(ops.SQRT, x, attr=frame.mode))
        lowest = frame.emit(ops.EQ, x, const(x.type, -math.inf))
        ir = frame.emit(ops.SELECT, lowest, const(x.type, math.inf), root)
    else:
        return float_function(frame, "pow", a.kind, a, b, fold=math.pow)
    return conv.rounded(frame, ir, a.kind)


def float_function(
    frame: Frame, name: str, kind: Kind, *operands: Number, fold: Callable[..., Any] | None = None
) -> Number:
    """Call a function of the math library. `fold` computes it for constant Python floats."""
    operands = tuple(conv.convert(frame, value, kind) for value in operands)
    if fold and kind.type.bits == 64 and all(value.constant is not None for value in operands):
        try:
            return Number(const(kind.type, fold(*(value.constant for value in operands))), kind)
        except (ArithmeticError, ValueError):
            pass  # the library gives the infinity or the NaN
    if name == "pow" and abs(operands[1].constant or 0) in range(2, _WHOLE_POWER + 1):
        return _whole_power(frame, operands[0], int(operands[1].constant))
    values = [conv.widen_half(frame, value) for value in operands]
    return conv.rounded(frame, frame.emit(ops.MATH, *values, type=values[0].type, attr=name), kind)


def _whole_power(frame: Frame, base: Number, n: int) -> Number:
    bits = Tuple([number(digit == "1") for digit in f"{abs(n):b}"[1:]])
    wide = conv.convert(frame, base, kinds.F32) if base.kind.is_half else base
    power = calls.call_library(frame, "math.whole_powers", "whole_power", wide, number(n), bits)
    return conv.rounded(frame, conv.as_number(frame, power).ir, base.kind)


def unary(frame: Frame, name: str, a: Number) -> Number:
    """Apply neg, pos, invert or abs."""
    if a.kind is kinds.BOOL:
        if name == "invert":
            return Number(frame.emit(ops.NOT, a.ir), kinds.BOOL)
        a = conv.convert(frame, a, kinds.INT)
    if a.kind is kinds.INT and a.constant is not None:
        return number(getattr(operator, name)(a.constant))
    if name == "pos":
        return a
    if name == "invert" and a.kind.is_float:
        raise frame.error(f"~ needs an integer or a bool, not {a.kind}", "Use `not`, or int(x).")
    code = CODES[name]
    if a.kind is kinds.INT:
        return Number(emit_integer(frame, a.kind, code, a.ir), a.kind)
    result = conv.rounded(frame, frame.emit(code, conv.widen_half(frame, a)), a.kind)
    result.wraps = a.wraps
    return result
