"""`cmath`, and what NumPy's functions of real numbers do for complex ones."""

import cmath
from collections.abc import Callable
from functools import partial

import numpy as np

from lanewise.frontend import calls, complexes, kinds, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.floats import math_kind
from lanewise.frontend.intrinsics.registry import intrinsic, of_arity, overload
from lanewise.frontend.values import Complex, Shaped, Static, Tuple, Val, number

# The name in `cmath`, and in NumPy where that differs.
_SHARED = (
    "exp log log10 sqrt sin cos tan sinh cosh tanh asin:arcsin acos:arccos atan:arctan "
    "asinh:arcsinh acosh:arccosh atanh:arctanh"
)
_NUMPYS = "exp2 expm1 log2 log1p rint reciprocal sign maximum minimum fmax fmin"


def _call(frame: Frame, name: str, *values: Complex) -> Complex:
    module = "complexes" if name in ("exp", "log", "sqrt") else "complex_functions"
    return complexes.library(frame, name, *values, module=module)


def _arguments(frame: Frame, *values: Val) -> list[Complex]:
    """Convert the arguments of a function of `cmath`, which keeps an f32 as `math` does."""
    given = [
        lazy.item(frame, value, (), ())
        if isinstance(value, Shaped) and not value.rank
        else protocols.call_method(frame, value, "__complex__") or value
        for value in values
    ]
    parts = [z.parts[0] if isinstance(z, Complex) else conv.as_number(frame, z) for z in given]
    return [complexes.convert(frame, z, math_kind(frame, parts)) for z in given]


def _of_cmath(frame: Frame, name: str, z: Val) -> Val:
    return _call(frame, name, *_arguments(frame, z))


def _of_numpy(frame: Frame, name: str, *operands: Val) -> Val:
    pair = complexes.in_one_type(frame, operands[0], operands[-1])[: len(operands)]
    kind = kinds.strong(pair[0].parts[0].kind)
    return _call(frame, name, *(complexes.convert(frame, z, kind) for z in pair))


def _for_complex(function: object, handler: Callable[..., Val]) -> None:
    overload(function, lambda value: isinstance(value, Complex), handler)


for _entry in f"{_SHARED} {_NUMPYS}".split():
    _name, _, _alias = _entry.partition(":")
    _ufunc = getattr(np, _alias or _name)
    _for_complex(_ufunc, of_arity(_ufunc.nin, _of_numpy, _name))
    if hasattr(cmath, _name):
        intrinsic(getattr(cmath, _name))(of_arity(1, _of_cmath, _name))


@intrinsic(cmath.log)
def _log(frame: Frame, z: Val, base: Val | None = None, /) -> Val:
    if base is None:
        return _of_cmath(frame, "log", z)
    logarithms = (_call(frame, "log", value) for value in _arguments(frame, z, base))
    return complexes.binary(frame, "truediv", *logarithms)


@intrinsic(cmath.polar)
def _polar(frame: Frame, z: Val, /) -> Val:
    (value,) = _arguments(frame, z)
    angle = calls.call(frame, Static(cmath.phase), [value])
    return Tuple([complexes.unary(frame, "abs", value), angle])


@intrinsic(cmath.rect)
def _rect(frame: Frame, r: Val, phi: Val, /) -> Val:
    parts = [conv.as_number(frame, value, "cmath.rect") for value in (r, phi)]
    return _call(frame, "rect", complexes.convert(frame, Complex(parts), math_kind(frame, parts)))


@intrinsic(cmath.isclose)
def _isclose(
    frame: Frame, a: Val, b: Val, *, rel_tol: Val = number(1e-9), abs_tol: Val = number(0.0)
) -> Val:
    tolerances = (conv.as_number(frame, value, "a tolerance") for value in (rel_tol, abs_tol))
    operands = _arguments(frame, a, b)
    return calls.call_library(frame, "complex_functions", "isclose", *operands, *tolerances)


def _float_power(frame: Frame, x: Val, y: Val, /) -> Val:
    return complexes.binary(frame, "pow", *(complexes.convert(frame, z, kinds.F64) for z in (x, y)))


def _round(function: object, frame: Frame, a: Complex, decimals: Val = number(0)) -> Val:
    return Complex(calls.call(frame, Static(function), [part, decimals]) for part in a.parts)


_for_complex(np.float_power, _float_power)
for _function in (np.round, np.around):
    _for_complex(_function, partial(_round, _function))
