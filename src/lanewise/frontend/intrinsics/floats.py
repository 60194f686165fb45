"""The functions of `math` and NumPy that work on floats.

The two differ in their types. `math` keeps an f32 and otherwise gives a Python float. NumPy gives
a NumPy scalar: the smallest float that holds its operands.
"""

import cmath
import math
import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from lanewise.frontend import (
    arithmetic,
    attributes,
    calls,
    iteration,
    kinds,
    operators,
    promotions,
    protocols,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import intrinsic, of_arity
from lanewise.frontend.kinds import Kind
from lanewise.frontend.values import NONE, Complex, Number, Tuple, Val, boolean, is_static, number
from lanewise.ir import ops
from lanewise.ir.nodes import const
from lanewise.language import bits

Typing = Callable[[Frame, list[Number]], Kind]
Body = Callable[..., Val]

# Functions of the math library: the name in `math`, and in NumPy where that differs.
_UNARY = (
    "exp exp2 expm1 log2 log10 log1p sin cos tan asin:arcsin acos:arccos atan:arctan sinh cosh "
    "tanh asinh:arcsinh acosh:arccosh atanh:arctanh cbrt erf erfc gamma lgamma ulp"
)
_BINARY = "atan2:arctan2 logaddexp logaddexp2"


def math_kind(frame: Frame, values: list[Number]) -> Kind:
    typed = {value.kind for value in values if value.kind.is_float and not value.kind.weak}
    return kinds.F32 if typed == {kinds.F32} else kinds.FLOAT


def numpy_kind(frame: Frame, values: list[Number]) -> Kind:
    typed = [kinds.float_for(value.kind) for value in values if not value.kind.weak]
    floats = {value.kind for value in values if value.kind.is_float}
    if not typed or floats == {kinds.FLOAT}:
        kind = kinds.F64
    else:
        kind = reduce(lambda a, b: kinds.promote(a, b) or kinds.F64, typed)
    promotions.note_promotion(frame, kind, *values)
    return kind


def _without_bf16(frame: Frame, values: list[Number]) -> Kind:
    """Choose the type of a NumPy function that ml_dtypes does not define."""
    kind = numpy_kind(frame, values)
    return kinds.F32 if kind is kinds.BF16 else kind


def _float_power_kind(frame: Frame, values: list[Number]) -> Kind:
    """Choose the type of `np.float_power`: NumPy has only an f64 form, and ml_dtypes adds one."""
    return kinds.BF16 if all(value.kind is kinds.BF16 for value in values) else kinds.F64


def typed(typing: Typing, body: Body, arity: int) -> Callable[..., Val]:
    """Make a handler that converts its operands to one float type, then calls `body` on them."""

    def run(frame: Frame, *operands: Val) -> Val:
        values = [conv.as_number(frame, operand, "this function") for operand in operands]
        kind = typing(frame, values)
        return body(frame, *(conv.convert(frame, value, kind) for value in values))

    return of_arity(arity, run)


def register(
    name: str, body: Body, arity: int, *, in_math: bool = True, in_numpy: bool = True
) -> None:
    own, _, alias = name.partition(":")
    if in_math and hasattr(math, own):
        intrinsic(getattr(math, own))(typed(math_kind, body, arity))
    if in_numpy and hasattr(np, alias or own):
        intrinsic(getattr(np, alias or own))(typed(numpy_kind, body, arity))


def from_library(name: str) -> Body:
    fold = getattr(math, name, None)
    return lambda frame, *xs: arithmetic.float_function(frame, name, xs[0].kind, *xs, fold=fold)


def _from_opcode(code: ops.Opcode, fold: Callable[..., Any], frame: Frame, *values: Number) -> Val:
    kind = values[0].kind
    if all(value.constant is not None for value in values):
        with np.errstate(all="ignore"):
            return Number(const(kind.type, fold(*(v.constant for v in values))), kind)
    mode = frame.mode if code.attribute == "mode" else None
    operands = [conv.widen_half(frame, value) for value in values]
    return conv.rounded(frame, frame.emit(code, *operands, attr=mode), kind)


def from_source(name: str) -> Body:
    """Call a function of `library.arithmetic`, which works on any float type."""
    return lambda frame, *values: calls.call_library(frame, "arithmetic", name, *values)


def _of_neighbours(name: str, frame: Frame, *values: Number) -> Val:
    """Call a function of a float's neighbours, which for 16 bits cannot be computed in f32."""
    if values[0].kind.is_half:
        return calls.call_library(frame, "halves", name, *values)
    return from_library(name)(frame, *values)


def _rounded_once(name: str, frame: Frame, x: Number) -> Val:
    """Call `from_source`, computing a 16-bit float in f32 as NumPy does."""
    wide = conv.convert(frame, x, kinds.F32) if x.kind.is_half else x
    return conv.convert(frame, conv.as_number(frame, from_source(name)(frame, wide)), x.kind)


ROUNDINGS = {
    name: partial(_from_opcode, ops.BY_NAME[name], getattr(np, name))
    for name in ("floor", "ceil", "trunc", "rint")
}

for _arity, _names in enumerate((_UNARY, _BINARY), 1):
    for _name in _names.split():
        register(_name, from_library(_name.partition(":")[0]), _arity)
register("log", from_library("log"), 1, in_math=False)
register("hypot", from_library("hypot"), 2, in_math=False)
for _name in ("pow", "fmod", "remainder"):
    register(_name, from_library(_name), 2, in_numpy=False)
register("sqrt", partial(_from_opcode, ops.SQRT, np.sqrt), 1)
register("fabs", partial(_from_opcode, ops.ABS, abs), 1)
register("copysign", partial(_from_opcode, ops.COPYSIGN, math.copysign), 2)
register("rint", ROUNDINGS["rint"], 1)
register("nextafter", partial(_of_neighbours, "nextafter"), 2)
register("spacing", partial(_of_neighbours, "spacing"), 1)
register("modf", from_source("modf"), 1)
for _name, _alias in (("degrees", "rad2deg"), ("radians", "deg2rad")):
    register(_name, partial(_rounded_once, _name), 1, in_numpy=False)
    intrinsic(getattr(np, _name))(typed(_without_bf16, partial(_rounded_once, _name), 1))
    register(f"{_name}:{_alias}", partial(_rounded_once, _name), 1, in_math=False)
register("heaviside", from_source("heaviside"), 2)
intrinsic(np.float_power)(typed(_float_power_kind, from_library("pow"), 2))


@intrinsic(math.log)
def _log(frame: Frame, x: Val, base: Val | None = None, /) -> Val:
    if base is None:
        return typed(math_kind, from_library("log"), 1)(frame, x)
    values = [conv.as_number(frame, value, "math.log") for value in (x, base)]
    kind = math_kind(frame, values)
    # Rounding a base such as 1.001 to an f32 would change the result far beyond its last bit.
    working = kind if all(map(_fits_single, values)) else kinds.FLOAT
    result = arithmetic.float_function(frame, "log_base", working, *values, fold=math.log)
    return conv.convert(frame, result, kind)


def _fits_single(value: Number) -> bool:
    known = value.constant
    if known is None:
        return value.kind is kinds.F32 or value.kind.type.bits <= 16
    return bool(abs(known) < 2**64 and kinds.F32.type.round(known) == known)


@intrinsic(math.hypot)
def _hypot(frame: Frame, *coordinates: Val) -> Val:
    pair = typed(math_kind, from_library("hypot"), 2)
    padded = [*coordinates, number(0.0), number(0.0)][: max(len(coordinates), 2)]
    return reduce(lambda a, b: pair(frame, a, b), padded)


@intrinsic(math.dist)
def _dist(frame: Frame, p: Val, q: Val, /) -> Val:
    first = iteration.items(frame, p)
    second = iteration.items(frame, q, len(first))
    if len(first) != len(second):
        frame.fail("ValueError", "both points must have the same number of dimensions")
    minus = typed(math_kind, lambda frame, a, b: arithmetic.binary(frame, "sub", a, b), 2)
    return _hypot(frame, *(minus(frame, a, b) for a, b in zip(first, second, strict=True)))


@intrinsic(math.isclose)
def _isclose(
    frame: Frame, a: Val, b: Val, *, rel_tol: Val = number(1e-9), abs_tol: Val = number(0.0)
) -> Val:
    values = [conv.as_number(frame, value, "math.isclose") for value in (a, b, rel_tol, abs_tol)]
    kind = math_kind(frame, values)
    return from_source("isclose")(frame, *(conv.convert(frame, value, kind) for value in values))


def _ldexp(typing: Typing, frame: Frame, x: Val, exponent: Val, /) -> Val:
    value = conv.as_number(frame, x, "ldexp")
    kind = typing(frame, [value])
    wide = conv.widen_half(frame, conv.convert(frame, value, kind))
    by = conv.as_index(frame, exponent, "ldexp")
    scaled = frame.emit(ops.MATH, wide, by, type=wide.type, attr="ldexp")
    return conv.rounded(frame, scaled, kind)


def _frexp(exponent: Kind, frame: Frame, x: Number) -> Val:
    from lanewise.library import FUNCTIONS

    wide = conv.convert(frame, x, kinds.F64 if x.kind.type.bits == 64 else kinds.F32)
    result = calls.call_library(frame, FUNCTIONS["frexp"], "frexp", wide)
    assert isinstance(result, Tuple)
    pairs = zip(result.parts, (x.kind, exponent), strict=True)
    return Tuple(conv.convert(frame, part, kind, checked=False) for part, kind in pairs)


intrinsic(math.ldexp)(partial(_ldexp, math_kind))
intrinsic(np.ldexp)(partial(_ldexp, numpy_kind))
intrinsic(math.frexp)(typed(math_kind, partial(_frexp, kinds.INT), 1))
intrinsic(np.frexp)(typed(numpy_kind, partial(_frexp, kinds.BY_NAME["i32"]), 1))


def _predicate(name: str, frame: Frame, x: Val, /) -> Val:
    if isinstance(x, Complex):
        tests = [conv.truth(frame, _predicate(name, frame, part)) for part in x.parts]
        return boolean(frame.emit(ops.AND if name == "isfinite" else ops.OR, *tests))
    value = conv.as_number(frame, x, name)
    value = value if value.kind.is_float else conv.convert(frame, value, kinds.F32)
    ir = conv.widen_half(frame, value)
    magnitude, infinity = frame.emit(ops.ABS, ir), const(ir.type, math.inf)
    if name == "signbit":
        sign = frame.emit(ops.COPYSIGN, const(ir.type, 1), ir)
        return boolean(frame.emit(ops.LT, sign, const(ir.type, 0)))
    if name == "isnan":
        return boolean(frame.emit(ops.NE, ir, ir))
    return boolean(frame.emit(ops.EQ if name == "isinf" else ops.LT, magnitude, infinity))


for _name in ("isnan", "isinf", "isfinite"):
    intrinsic(*(getattr(module, _name) for module in (math, cmath, np)))(partial(_predicate, _name))
intrinsic(np.signbit)(partial(_predicate, "signbit"))


def _classify(name: str, frame: Frame, x: Number) -> Val:
    least = np.finfo(f"f{x.kind.type.size}").smallest_normal
    return from_source(name)(frame, x, Number(const(x.kind.type, float(least)), x.kind))


if sys.version_info >= (3, 15):
    intrinsic(math.signbit)(partial(_predicate, "signbit"))
    for _name in ("isnormal", "issubnormal"):
        register(_name, partial(_classify, _name), 1, in_numpy=False)
    for _name in ("fmax", "fmin"):
        register(_name, from_source(f"float_{_name[1:]}"), 2, in_numpy=False)


def _to_integer(name: str, method: str, frame: Frame, x: Val, /) -> Val:
    if (own := protocols.call_method(frame, x, method)) is not None:
        return own
    value = conv.as_number(frame, x, method.strip("_"))
    whole = ROUNDINGS[name](frame, value) if value.kind.is_float else value
    return conv.convert(frame, conv.as_number(frame, whole), kinds.INT)


for _name in ("floor", "ceil", "trunc"):
    intrinsic(getattr(math, _name))(partial(_to_integer, _name, f"__{_name}__"))


@intrinsic(round)
def round_number(frame: Frame, number: Val, ndigits: Val = NONE) -> Val:
    if is_static(ndigits, None):
        return _to_integer("rint", "__round__", frame, number)
    value = conv.as_number(frame, number, "round()")
    digits = conv.constant_int(frame, ndigits, "the number of digits")
    if not value.kind.is_float and digits >= 0:
        return value
    if abs(digits) > 18:
        raise frame.error("round() takes at most 18 digits in a kernel")
    if not value.kind.is_float:
        return calls.call_library(frame, "integers", "round_integer", value, ndigits)
    name = "round_exactly" if value.kind.weak else "round_scaled"
    return from_source(name)(frame, value, ndigits)


@intrinsic(bits.fma, *([math.fma] if hasattr(math, "fma") else []))
def _fma(frame: Frame, a: Val, b: Val, c: Val) -> Val:
    values = [conv.as_number(frame, value, "lw.fma") for value in (a, b, c)]
    kind = arithmetic.common_kind(frame, *values)
    if not kind.is_float:
        return operators.binary(frame, "add", operators.binary(frame, "mul", a, b), c)
    promotions.note_promotion(frame, kind, *values)
    wide = kinds.F64 if kind.is_half else kind  # exact there, so it rounds once
    operands = [conv.convert(frame, conv.convert(frame, value, kind), wide).ir for value in values]
    return conv.rounded(frame, frame.emit(ops.FMA, *operands), kind)


def _own_kind(frame: Frame, values: list[Number]) -> Kind:
    return values[0].kind if values[0].kind.is_float else kinds.FLOAT


_rsqrt = typed(_own_kind, partial(_from_opcode, ops.RSQRT, lambda x: 1 / np.sqrt(x)), 1)
intrinsic(bits.rsqrt)(lambda frame, x: _rsqrt(frame, x))


def _phase(typing: Typing, frame: Frame, z: Val, /) -> Val:
    imag, real = (attributes.attribute(frame, z, name) for name in ("imag", "real"))
    return typed(typing, from_library("atan2"), 2)(frame, imag, real)


intrinsic(cmath.phase)(partial(_phase, math_kind))
intrinsic(np.angle)(partial(_phase, numpy_kind))
intrinsic(np.real)(lambda frame, val: attributes.attribute(frame, val, "real"))
intrinsic(np.imag)(lambda frame, val: attributes.attribute(frame, val, "imag"))
