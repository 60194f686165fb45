"""Numba's versions of the functions of Python and NumPy, where they differ in type or in order."""

import ast
import functools
import inspect
import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.capture.ownership import is_users
from lanewise.frontend import attributes, calls, expressions, folds, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import literals
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import registry
from lanewise.frontend.numba_callees import functions, overloads, scalars, ufuncs
from lanewise.frontend.numba_callees.overloads import C64, C128, F32, F64, I64, Case
from lanewise.frontend.operator_table import BINARY, COMPARISONS, UNARY
from lanewise.frontend.values import (
    Complex,
    Number,
    Place,
    Range,
    Shaped,
    Static,
    Tuple,
    Val,
    is_class,
    number,
)
from lanewise.language.scalars import NUMPY_SCALARS, scalar_name

# It takes the frame, the function and the positional arguments, and may decline with None.
Handler = Callable[..., Val | None]

_ONE_OPERAND = (
    "exp exp2 expm1 fabs sqrt log log1p log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh "
    "acosh atanh degrees radians erf erfc gamma lgamma"
)


def call(frame: Frame, callee: Val, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val | None:
    """Translate a call that Numba defines in its own way. None for any other."""
    if not isinstance(callee, Static) or is_users(type(callee.obj)):
        return None
    obj = callee.obj
    if isinstance(obj, np.ufunc):
        return ufuncs.call(frame, obj, args, kwargs) if registry.knows(obj) else None
    if not isinstance(obj, Hashable):
        return None
    if obj in functions.BY_NUMPY:
        return _numpy_function(frame, obj, args, kwargs)
    handler = _construct if scalar_name(obj) in NUMPY_SCALARS else _HANDLERS.get(obj)
    return handler(frame, obj, *args) if handler and not kwargs else None


def attribute(frame: Frame, node: ast.Attribute) -> Val:
    """Read an attribute, which may be a method of arrays that Numba has its own version of."""
    owner = expressions.reference(frame, node.value)
    found = attributes.attribute(frame, owner, node.attr)
    if node.attr == "item" and (given := ufuncs.element_dtypes([owner])):
        return registry.bound("item", _item, Tuple([found, Static(given[0])]))
    if (
        node.attr in functions.METHODS
        and isinstance(owner, Shaped)
        and not isinstance(owner, Place)
    ):
        return registry.bound(node.attr, _method, Tuple([Static(node.attr), owner, found]))
    return found


def _item(frame: Frame, method: Tuple, /, *args: Val) -> Val:
    """`x.item()`, which keeps its type where NumPy's gives one of Python's numbers."""
    numpys, dtype = method.parts
    return scalars.cast(frame, calls.call(frame, numpys, args), dtype.obj)


def _method(frame: Frame, named: Tuple, /, *args: Val, **kwargs: Val) -> Val:
    name, array, numpys = named.parts
    own = _numpy_function(frame, getattr(np, name.obj), [array, *args], kwargs)
    return own or calls.call(frame, numpys, args, kwargs)


def _numpy_function(
    frame: Frame, function: Any, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val | None:
    """Call Numba's version, if it takes these arguments and the first holds numbers."""
    own = functions.BY_NUMPY[function]
    try:
        first, *_ = inspect.signature(own).bind(*args, **kwargs).arguments.values()
    except TypeError:
        return None
    return calls.call(frame, Static(own), args, kwargs) if ufuncs.element_dtypes([first]) else None


def _on_scalars(arity: int, handler: Handler) -> Handler:
    def run(frame: Frame, function: Any, *args: Val) -> Val | None:
        return (
            handler(frame, function, *args) if len(scalars.dtypes_of(args) or ()) == arity else None
        )

    return run


def _construct(frame: Frame, cls: Any, *args: Val) -> Val | None:
    if len(args) != 1:
        return None
    if literals.is_array_like(frame, args[0]):
        return calls.call(frame, Static(np.array), [args[0], Static(cls)])
    return (
        None if scalars.dtype_of(args[0]) is None else scalars.cast(frame, args[0], np.dtype(cls))
    )


def _int(frame: Frame, _: Any, x: Val) -> Val:
    return x if isinstance(x, Number) and x.kind.is_int else scalars.cast(frame, x, I64)


def _float(frame: Frame, _: Any, x: Val) -> Val:
    return x if isinstance(x, Number) and x.kind.is_float else scalars.cast(frame, x, F64)


def _complex(frame: Frame, _: Any, *parts: Val) -> Val | None:
    if not (given := scalars.dtypes_of(parts)):
        return None
    is_single = all(dtype == F32 for dtype in given)
    if len(parts) == 1:
        return scalars.cast(frame, parts[0], C64 if is_single else C128)
    return Complex(scalars.cast_all(frame, parts, [F32 if is_single else F64] * 2))


def _to_integer(rounding: np.ufunc, frame: Frame, function: Any, x: Val) -> Val:
    if conv.as_number(frame, x).kind.is_float:
        return scalars.cast(frame, calls.call(frame, Static(rounding), [x]), I64)
    is_unsigned = function is not round and np.dtype(scalars.dtype_of(x)).kind == "u"
    return scalars.cast(frame, x, overloads.U64 if is_unsigned else I64)


def _round(frame: Frame, function: Any, *args: Val) -> Val | None:
    if len(args) == 2 and (given := scalars.dtypes_of(args)):
        result = calls.call(frame, Static(functions.rounded), args)
        return scalars.cast(frame, result, F32 if np.can_cast(given[0], F32) else F64)
    return _on_scalars(1, functools.partial(_to_integer, np.rint))(frame, function, *args)


def _in_case(cases: list[Case], frame: Frame, function: Any, *args: Val) -> Val:
    """Call a function of `math` on operands of the type of its result."""
    result = scalars.choose(frame, f"math.{function.__name__}", cases, args)[-1]
    operands = [scalars.cast(frame, value, result) for value in args]
    return scalars.cast(
        frame, calls.call(frame, Static(_BODIES.get(function, function)), operands), result
    )


def _math_pow(frame: Frame, _: Any, *args: Val) -> Val:
    case = scalars.choose(frame, "math.pow", overloads.MATH_POW, args)
    return _operate("pow", frame, *scalars.cast_all(frame, args, case))


def _operate(name: str, frame: Frame, *operands: Val) -> Val:
    result = frame.rules.operate(frame, name, *operands)
    return result or calls.call(frame, Static(getattr(operator, f"__{name}__")), operands)


def _operator(name: str, arity: int, frame: Frame, _: Any, *args: Val) -> Val | None:
    return frame.rules.operate(frame, name, *args) if len(args) == arity else None


def _in_place(name: str, frame: Frame, _: Any, *args: Val) -> Val | None:
    return frame.rules.update(frame, name, *args) if len(args) == 2 else None


def _divmod(frame: Frame, _: Any, *args: Val) -> Val:
    operands = scalars.cast_all(
        frame, args, scalars.choose(frame, "divmod", overloads.DIVMOD, args)
    )
    return Tuple([_operate(name, frame, *operands) for name in ("floordiv", "mod")])


def _extreme(frame: Frame, function: Any, *args: Val) -> Val | None:
    """Compare scalars in their common type, pair by pair."""
    values = args[0].parts if len(args) == 1 and protocols.is_tuple(args[0]) else args
    if len(values) < 2 or not scalars.dtypes_of(values):
        return None

    def better(a: Val, b: Val) -> Val:
        common = np.result_type(*scalars.dtypes_of([a, b]) or ())
        return calls.call(frame, Static(function), scalars.cast_all(frame, [a, b], [common] * 2))

    return functools.reduce(better, values)


def _sum(frame: Frame, _: Any, *args: Val) -> Val | None:
    if len(args) not in (1, 2):
        return None
    start = args[1] if len(args) == 2 else number(np.int64(0))
    return folds.fold(frame, args[0], start, functools.partial(_operate, "add", frame))


def _isinstance(frame: Frame, function: Any, *args: Val) -> Val | None:
    """Test a type, taking `int` to name Numba's own."""
    if len(args) != 2:
        return None
    classes = args[1].parts if isinstance(args[1], Tuple) else args[1:]
    own = {int: Static(np.int64), float: Static(np.float64), np.bool_: Static(bool)}
    tested = Tuple([own.get(cls.obj, cls) if is_class(cls) else cls for cls in classes])
    return calls.call(frame, Static(function), [args[0], tested])


def _range(frame: Frame, function: Any, *args: Val) -> Val | None:
    if len(args) not in overloads.RANGE or not scalars.dtypes_of(args):
        return None
    case = scalars.choose(frame, "range", overloads.RANGE[len(args)], args)
    typed = [conv.as_number(frame, bound) for bound in scalars.cast_all(frame, args, case)]
    made = calls.call(frame, Static(function), [scalars.cast(frame, x, I64) for x in typed])
    assert isinstance(made, Range)
    return Range(made.parts, typed[0].kind)


_BODIES = {math.gcd: np.gcd}
_HANDLERS: dict[Any, Handler] = {
    int: _on_scalars(1, _int),
    float: _on_scalars(1, _float),
    complex: _complex,
    round: _round,
    divmod: _on_scalars(2, _divmod),
    min: _extreme,
    max: _extreme,
    sum: _sum,
    isinstance: _isinstance,
    range: _range,
    abs: functools.partial(_operator, "abs", 1),
    pow: functools.partial(_operator, "pow", 2),
    math.pow: _on_scalars(2, _math_pow),
}
for _names, _arity, _cases in (
    (_ONE_OPERAND, 1, overloads.MATH[1]),
    ("atan2 hypot", 2, overloads.MATH[2]),
    ("copysign nextafter", 2, overloads.MATH_OF_FLOATS),
    ("gcd", 2, overloads.MATH_GCD),
):
    for _name in _names.split():
        _HANDLERS[getattr(math, _name)] = _on_scalars(_arity, functools.partial(_in_case, _cases))
for _name in ("floor", "ceil", "trunc"):
    _rounding = functools.partial(_to_integer, getattr(np, _name))
    _HANDLERS[getattr(math, _name)] = _on_scalars(1, _rounding)
for _name in BINARY | COMPARISONS | UNARY:
    _handler = functools.partial(_operator, _name, 1 if _name in UNARY else 2)
    _HANDLERS[getattr(operator, f"__{_name}__")] = _handler
for _name in BINARY:
    _HANDLERS[getattr(operator, f"__i{_name}__")] = functools.partial(_in_place, _name)
