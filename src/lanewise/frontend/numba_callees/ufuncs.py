"""Numba's operators and ufuncs on arrays.

A ufunc's loop gives an operation its element type. But Numba fuses an expression's operations,
computes them by its rules for scalars, and converts only the last result. So an operation here is
an expression of the unconverted results, inside a conversion that the next operation takes off.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from lanewise.frontend import calls
from lanewise.frontend.arrays import allocation, assignment, broadcasting, lazy, literals
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.numba_callees import overloads, scalars
from lanewise.frontend.numba_callees.overloads import Case, Dtype
from lanewise.frontend.operator_table import BINARY, COMPARISONS, UNARY
from lanewise.frontend.values import (
    Array,
    Element,
    Expression,
    Number,
    Partial,
    Shaped,
    Static,
    Tuple,
    Val,
    number,
)

UFUNCS = {name: one.ufunc for name, one in (BINARY | COMPARISONS | UNARY).items() if one.ufunc}
# The ufuncs that differ from NumPy's at a zero divisor or a negative exponent.
_INTEGER_OPERATORS = {np.floor_divide: "floordiv", np.remainder: "mod", np.power: "pow"}
_MISFIT = "an operand of shape {} cannot be broadcast to the output's shape {}"


def element_dtypes(values: Sequence[Val]) -> list[Dtype] | None:
    """Find the type of each scalar, or of its elements. None unless all are numbers."""
    found = [v.element.dtype if isinstance(v, Shaped) else scalars.dtype_of(v) for v in values]
    known = [dtype for dtype in found if dtype is not None and dtype.kind in "biufc"]
    return known if len(known) == len(found) else None


def _loop(frame: Frame, ufunc: np.ufunc, operands: Sequence[Val]) -> Case:
    given = element_dtypes(operands) or []
    if (loop := overloads.first_loop(overloads.loops_of(ufunc), given)) is None:
        raise frame.error(f"np.{ufunc.__name__} does not take {' and '.join(map(str, given))}")
    return loop


def _in_loop(frame: Frame, function: Static, *items: Val) -> Val:
    """Apply a ufunc to scalars."""
    ufunc = function.obj
    loop = _loop(frame, ufunc, items)
    operands = scalars.cast_all(frame, items, loop)
    if ufunc in _INTEGER_OPERATORS and loop[0].kind in "iu":
        result = scalars.operate(frame, _INTEGER_OPERATORS[ufunc], operands, raises=False)
    else:
        result = calls.call(frame, function, operands)
    if isinstance(result, Tuple):
        return Tuple(scalars.cast_all(frame, result.parts, loop[ufunc.nin :]))
    return scalars.cast(frame, result, loop[-1])


def _as_scalars(frame: Frame, name: Static, *items: Val) -> Val:
    return scalars.operate(frame, name.obj, items, raises=False)


def _converted(frame: Frame, dtype: Static, item: Val) -> Val:
    return scalars.cast(frame, item, dtype.obj)


def converted(value: Shaped, dtype: Dtype) -> Shaped:
    if value.element.dtype == dtype:
        return value
    function = bound("astype", _converted, Static(dtype))
    return Expression.of(function, [value], value.shape, Element(dtype))


def _unconverted(value: Val) -> Val:
    if isinstance(value, Expression) and isinstance(value.function, Partial):
        if getattr(value.function.parts[0].obj, "handler", None) is _converted:
            return value.operands[0]
    return value


def _fused(frame: Frame, function: Val, operands: Sequence[Val], dtype: Dtype) -> Val:
    result = lazy.elementwise(frame, function, operands)
    if isinstance(result, Shaped):
        return converted(result, dtype)
    return result if isinstance(result, Tuple) else scalars.cast(frame, result, dtype)


def operate(frame: Frame, name: str, operands: Sequence[Val], *, reciprocals: bool) -> Val:
    """Apply an operator, one of whose operands is an array.

    With `reciprocals`, a real scalar divisor is inverted once, as Numba's optimiser does it.
    """
    dtype = _loop(frame, UFUNCS[name], operands)[-1]
    operands = [*map(_unconverted, operands)]
    if reciprocals and name == "truediv" and isinstance(divisor := operands[1], Number):
        case = overloads.best(overloads.OPERATORS[name], element_dtypes(operands) or ())
        if case and case[-1].kind == "f":
            pair = scalars.cast_all(frame, [number(1), divisor], [case[-1]] * 2)
            name, operands = "mul", [operands[0], _as_scalars(frame, Static(name), *pair)]
    return _fused(frame, bound(name, _as_scalars, Static(name)), operands, dtype)


def call(
    frame: Frame, ufunc: np.ufunc, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val | None:
    """Call a ufunc on numbers, or on arrays of them. None for any other call."""
    operands = [literals.operand(frame, value) for value in args[: ufunc.nin]]
    outputs = [*args[ufunc.nin :], *kwargs.values()]
    if ufunc.signature or len(operands) < ufunc.nin or not element_dtypes([*operands, *outputs]):
        return None
    if not outputs:
        function = bound(ufunc.__name__, _in_loop, Static(ufunc))
        dtype = _loop(frame, ufunc, operands)[-1]
        return _fused(frame, function, [*map(_unconverted, operands)], dtype)
    if len(outputs) > 1 or kwargs.keys() - {"out"} or not isinstance(outputs[0], Array):
        return None
    return apply_into(frame, ufunc, operands, outputs[0])


def apply_into(frame: Frame, ufunc: np.ufunc, operands: Sequence[Val], out: Array) -> Array:
    """Store a ufunc's results. Numba reads an array as it goes, even one that overlaps `out`."""
    function = bound(ufunc.__name__, _in_loop, Static(ufunc))
    for operand in operands:
        if isinstance(operand, Shaped):
            broadcasting.require(frame, operand.shape, out.shape, _MISFIT)

    def write(*sources: Val) -> None:
        supply = iter(sources)
        ready = [next(supply) if isinstance(x, Expression) else x for x in operands]
        result = lazy.elementwise(frame, function, ready, out.shape)
        assignment.fill(frame, out, stored(frame, out, result))

    assignment.guarded(frame, out, [x for x in operands if isinstance(x, Expression)], write)
    return out


def update(frame: Frame, name: str, target: Shaped, operand: Val) -> Val:
    out = allocation.computed(frame, target)
    assert isinstance(out, Array)
    return apply_into(frame, UFUNCS[name], [out, operand], out)


def stored(frame: Frame, target: Array, value: Val) -> Val:
    """Convert numbers that are about to be stored, so that they need not fit."""
    dtype = target.element.dtype.base
    if dtype.kind not in "biufc" or target.element.cls:
        return value
    if isinstance(value, Tuple):
        return value.with_parts([stored(frame, target, part) for part in value.parts])
    if element_dtypes([value]) is None:
        return value
    return (
        converted(value, dtype) if isinstance(value, Shaped) else scalars.cast(frame, value, dtype)
    )
