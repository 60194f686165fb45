"""NumPy's scalar functions that keep integers as integers, and the integer functions of `math`."""

import math
from functools import partial, reduce

import numpy as np

from lanewise.frontend import (
    arithmetic,
    calls,
    comparisons,
    complexes,
    folds,
    kinds,
    merging,
    operators,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import builtins, floats
from lanewise.frontend.intrinsics.floats import Body
from lanewise.frontend.intrinsics.registry import intrinsic, of_arity
from lanewise.frontend.operator_table import BINARY, COMPARISONS, UNARY
from lanewise.frontend.promotions import note_promotion
from lanewise.frontend.values import (
    NONE,
    Complex,
    Number,
    Tuple,
    Val,
    boolean,
    integer,
    is_static,
    number,
)
from lanewise.ir import ops

_ZERO, _ONE = number(0), number(1)


def _as_numpy(frame: Frame, value: Val) -> Val:
    """Give a value NumPy's type, since a ufunc never returns a Python number."""
    if isinstance(value, Complex):
        return complexes.convert(frame, value, kinds.strong(value.parts[0].kind))
    if isinstance(value, Tuple):
        return Tuple(_as_numpy(frame, part) for part in value.parts)
    result = conv.as_number(frame, value, "a NumPy function")
    return conv.convert(frame, result, kinds.strong(result.kind))


def _ufunc(function: object, body: Body, arity: int) -> None:
    def run(frame: Frame, *operands: Val) -> Val:
        for operand in operands:
            if not isinstance(operand, Complex):
                conv.as_number(frame, operand, "a NumPy function")
        return _as_numpy(frame, body(frame, *operands))

    intrinsic(function)(of_arity(arity, run))


def _in_one_type(frame: Frame, *operands: Val) -> list[Number]:
    values = [conv.as_number(frame, operand, "this function") for operand in operands]
    if all(value.kind is kinds.BOOL for value in values):
        return values
    kind = kinds.strong(arithmetic.common_kind(frame, *values))
    note_promotion(frame, kind, *values)
    return [conv.convert(frame, value, kind) for value in values]


def _from_source(name: str, module: str = "arithmetic") -> Body:
    return lambda frame, *xs: calls.call_library(frame, module, name, *_in_one_type(frame, *xs))


def _wrapping(body: Body) -> Body:
    """Make a function compute on Python's `int`s as on i64s, as NumPy does."""

    def run(frame: Frame, first: Val, *rest: Val) -> Val:
        if all(isinstance(x, Number) and x.kind is kinds.INT for x in (first, *rest)):
            first = _as_numpy(frame, first)
        return body(frame, first, *rest)

    return run


def _extreme(name: str, frame: Frame, x: Val, y: Val, *, nan_wins: bool = True) -> Val:
    a, b = _in_one_type(frame, x, y)
    plain = builtins.extreme(frame, name, a, b)  # this is `a` if either is NaN
    decides = b if nan_wins else a
    is_nan = comparisons.compare_numbers(frame, "ne", decides, decides)
    return merging.select(frame, is_nan, b, plain)


def _logical(code: ops.Opcode) -> Body:
    return lambda frame, *xs: boolean(frame.emit(code, *(conv.truth(frame, x) for x in xs)))


def _rounding(name: str, frame: Frame, x: Val) -> Val:
    value = conv.as_number(frame, x, name)
    return floats.ROUNDINGS[name](frame, value) if value.kind.is_float else value


def _fmod(frame: Frame, x: Val, y: Val) -> Val:
    a, b = _in_one_type(frame, x, y)
    body = floats.from_library("fmod") if a.kind.is_float else _from_source("truncated_mod")
    return body(frame, a, b)


def _divmod(frame: Frame, x: Val, y: Val) -> Val:
    return Tuple(operators.binary(frame, name, x, y) for name in ("floordiv", "mod"))


for _name, _entry in BINARY.items():
    _body = of_arity(2, operators.binary, _name)
    if _entry.ufunc:
        _ufunc(_entry.ufunc, _body if _name == "truediv" else _wrapping(_body), 2)
for _name, _entry in COMPARISONS.items():
    _ufunc(_entry.ufunc, of_arity(2, comparisons.compare, _name), 2)
for _name, _entry in UNARY.items():
    _ufunc(_entry.ufunc, _wrapping(of_arity(1, operators.unary, _name)), 1)
for _name in ("floor", "ceil", "trunc"):
    _ufunc(getattr(np, _name), partial(_rounding, _name), 1)
for _name in ("min", "max"):
    _ufunc(getattr(np, f"{_name}imum"), partial(_extreme, _name), 2)
    _ufunc(getattr(np, f"f{_name}"), partial(_extreme, _name, nan_wins=False), 2)
for _name, _arity in (("and", 2), ("or", 2), ("xor", 2), ("not", 1)):
    _ufunc(getattr(np, f"logical_{_name}"), _logical(ops.BY_NAME[_name]), _arity)
for _name in ("sign", "reciprocal"):
    _ufunc(getattr(np, _name), _from_source(_name), 1)
for _name in ("gcd", "lcm"):
    _ufunc(getattr(np, _name), _from_source(_name, "integers"), 2)
_ufunc(np.square, _wrapping(lambda frame, x: operators.binary(frame, "mul", x, x)), 1)
_ufunc(np.divmod, _wrapping(_divmod), 2)
_ufunc(np.fmod, _fmod, 2)
_ufunc(np.conjugate, complexes.conjugate, 1)


@intrinsic(np.clip)
def _clip(
    frame: Frame, a: Val, a_min: Val = NONE, a_max: Val = NONE, *, min: Val = NONE, max: Val = NONE
) -> Val:
    value = _as_numpy(frame, a)
    for name, bound in (("max", a_min), ("max", min), ("min", a_max), ("min", max)):
        if is_static(bound, None):
            continue
        kind, limit = conv.as_number(frame, value).kind, conv.as_number(frame, bound, "np.clip")
        edge = kind.type.low if name == "max" else kind.type.high
        # NumPy ignores a bound that cannot bite. Only a constant can be past the end of a u64.
        if kind.is_int and limit.kind is kinds.INT and (edge < 2**63 or limit.constant is not None):
            limit = conv.as_number(frame, builtins.extreme(frame, name, limit, number(edge)))
        value = _extreme(name, frame, value, limit)
    return value


@intrinsic(np.where)
def _where(frame: Frame, condition: Val, x: Val, y: Val, /) -> Val:
    holds = conv.truth(frame, condition)
    if isinstance(x, Complex) or isinstance(y, Complex):
        return _as_numpy(frame, merging.select(frame, holds, *complexes.in_one_type(frame, x, y)))
    return merging.select(frame, holds, *_in_one_type(frame, x, y))


@intrinsic(np.round, np.around)
def _round(frame: Frame, a: Val, decimals: Val = _ZERO) -> Val:
    return floats.round_number(frame, _as_numpy(frame, a), decimals)


def _on_ints(name: str, frame: Frame, *operands: Val) -> Val:
    values = [integer(conv.as_index(frame, value, f"math.{name}")) for value in operands]
    return calls.call_library(frame, "integers", name, *values)


for _name in ("isqrt", "factorial", "comb", "perm"):
    intrinsic(getattr(math, _name))(partial(_on_ints, _name))


def _variadic(name: str, identity: Val, frame: Frame, *operands: Val) -> Val:
    padded = [*operands, identity, identity][: max(len(operands), 2)]
    return reduce(lambda a, b: _on_ints(name, frame, a, b), padded)


intrinsic(math.gcd)(partial(_variadic, "gcd", _ZERO))
intrinsic(math.lcm)(partial(_variadic, "lcm", _ONE))


@intrinsic(math.prod)
def _prod(frame: Frame, items: Val, /, *, start: Val = _ONE) -> Val:
    return folds.fold(frame, items, start, lambda a, b: operators.binary(frame, "mul", a, b))
