"""Complex scalars, as pairs of floats."""

from functools import partial
from typing import Any

from lanewise.frontend import arithmetic, calls, kinds, promotions
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.kinds import Kind
from lanewise.frontend.operator_table import SYMBOLS
from lanewise.frontend.values import Complex, Tuple, Val, number
from lanewise.ir import ops
from lanewise.ir.nodes import Value


def constant(value: Any) -> Complex:
    return Complex([number(value.real), number(value.imag)])


def convert(frame: Frame, value: Val, kind: Kind) -> Complex:
    """Convert any number to the complex type whose parts are of `kind`."""
    if not isinstance(value, Complex):
        value = Complex([conv.as_number(frame, value), number(0.0)])
    return Complex(conv.convert(frame, part, kind) for part in value.parts)


def in_one_type(frame: Frame, a: Val, b: Val) -> tuple[Complex, Complex]:
    reals = [v.parts[0] if isinstance(v, Complex) else conv.as_number(frame, v) for v in (a, b)]
    kind = arithmetic.common_kind(frame, *reals)
    kind = kind if kind in kinds.COMPLEX_NAMES else kinds.F32
    promotions.note_promotion(frame, kind, *reals)
    return convert(frame, a, kind), convert(frame, b, kind)


def library(frame: Frame, name: str, *values: Complex, module: str = "complexes") -> Complex:
    """Call a function of the library, which takes and gives parts."""
    kind = values[0].parts[0].kind
    parts = [conv.convert(frame, part, kinds.strong(kind)) for v in values for part in v.parts]
    result = calls.call_library(frame, module, name, *parts)
    assert isinstance(result, Tuple)
    return convert(frame, Complex(result.parts), kind)


def binary(frame: Frame, name: str, left: Val, right: Val) -> Complex:
    a, b = in_one_type(frame, left, right)
    (p, q), (r, s) = a.parts, b.parts
    real = partial(arithmetic.binary, frame)
    if name in ("add", "sub"):
        return Complex([real(name, p, r), real(name, q, s)])
    if name == "mul":
        x = real("sub", real(name, p, r), real(name, q, s))
        return Complex([x, real("add", real(name, p, s), real(name, q, r))])
    if name == "truediv":
        return library(frame, "divide_weak" if p.kind.weak else "divide", a, b)
    if name != "pow":
        raise frame.error(f"complex numbers have no {SYMBOLS[name]}")
    from lanewise.library.complexes import MULTIPLIED_POWER

    if s.constant == 0 and r.constant in range(1, MULTIPLIED_POWER + 1):
        return _whole_power(frame, a, int(r.constant))
    return library(frame, "power_weak" if p.kind.weak else "power", a, b)


def _whole_power(frame: Frame, base: Complex, exponent: int) -> Complex:
    """Write out the library's products, for a positive exponent that is known."""
    result = None
    while exponent:
        if exponent & 1:
            result = base if result is None else binary(frame, "mul", result, base)
        base, exponent = binary(frame, "mul", base, base), exponent >> 1
    assert result is not None
    return result


def unary(frame: Frame, name: str, value: Complex) -> Val:
    """Apply neg, pos or abs."""
    if name == "abs":
        return arithmetic.float_function(frame, "hypot", value.parts[0].kind, *value.parts)
    return Complex(arithmetic.unary(frame, name, part) for part in value.parts)


def conjugate(frame: Frame, value: Val) -> Val:
    if not isinstance(value, Complex):
        return value
    real, imag = value.parts
    return Complex([real, arithmetic.unary(frame, "neg", imag)])


def equal(frame: Frame, left: Val, right: Val) -> Value:
    a, b = in_one_type(frame, left, right)
    same = [frame.emit(ops.EQ, x.ir, y.ir) for x, y in zip(a.parts, b.parts, strict=True)]
    return frame.emit(ops.AND, *same)
