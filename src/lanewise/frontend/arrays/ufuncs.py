"""Operators and ufuncs on arrays. NumPy itself chooses the types of each operation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import calls, kinds, promotions, protocols
from lanewise.frontend.arrays import (
    allocation,
    assignment,
    broadcasting,
    lazy,
    literals,
    meanings,
    vectors,
)
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.operator_table import BINARY, COMPARISONS, SYMBOLS, UNARY
from lanewise.frontend.values import (
    EVERYWHERE,
    NONE,
    Array,
    Complex,
    Element,
    Expression,
    Member,
    Modelled,
    Number,
    Shaped,
    Static,
    Tuple,
    Val,
    is_static,
)

_UFUNCS = {name: entry.ufunc for name, entry in (BINARY | COMPARISONS | UNARY).items()}
_COMPARISONS = {entry.ufunc for entry in COMPARISONS.values()}
# NumPy computes these powers of a float array by a function that rounds correctly.
_POWERS = {0.5: np.sqrt, -1: np.reciprocal}
_MISFIT = "an operand of shape {} cannot be broadcast to the output's shape {}"


def operator(frame: Frame, name: str, *operands: Val) -> Val:
    """Apply an operator, one of whose operands is an array. `name` is a key of `SYMBOLS`."""
    _require_numpy(frame, name, operands)
    last = operands[-1]
    if name == "pow" and isinstance(last, Number) and last.literals == (2, 2) and last.constant:
        return calls.call(frame, Static(np.square), operands[:1])  # which keeps bools narrow
    return calls.call(frame, Static(_UFUNCS[name] or np.matmul), operands)


def _require_numpy(frame: Frame, name: str, operands: Sequence[Val]) -> None:
    for value in operands:
        if isinstance(value, Shaped) and value.element.indexing is not Indexing.NUMPY:
            raise frame.error(
                f"kernels do not support {SYMBOLS[name]} on {value.describe()}",
                "For NumPy's meaning of it, use np.asarray(a).",
            )
    meanings.note(frame, SYMBOLS[name], operands)


def update(frame: Frame, name: str, target: Array, value: Val, where: Val = EVERYWHERE) -> None:
    """`target += value` and the like."""
    _require_numpy(frame, name, [target, value])
    if vectors.is_componentwise(value):
        value = calls.call_library(frame, "vector_ufuncs", "as_operand", value, target)
    if (ufunc := _UFUNCS[name]) is None:
        calls.call(frame, Static(np.matmul), [target, value, target])
    else:
        _into(frame, ufunc, [target, literals.operand(frame, value)], target, where)


def call(frame: Frame, ufunc: np.ufunc, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    name, options = f"np.{ufunc.__name__}", dict(kwargs)
    meanings.note(frame, f"{name}()", [*args, *kwargs.values()])
    if not ufunc.nin <= len(args) <= ufunc.nin + (ufunc.nout == 1):
        raise frame.error(f"{name}() takes {ufunc.nin} operands, but {len(args)} were given")
    out = args[-1] if len(args) > ufunc.nin else options.pop("out", NONE)
    out = out.parts[0] if isinstance(out, Tuple) and len(out.parts) == 1 else out
    where = literals.operand(frame, options.pop("where", EVERYWHERE))
    dtype = options.pop("dtype", NONE)
    for option in options:
        advice = "It takes out, where and dtype; use .astype() to change a type."
        raise frame.error(f"in a kernel, {name}() has no argument named {option!r}", advice)
    operands = [literals.operand(frame, value) for value in args[: ufunc.nin]]
    if not is_static(dtype, None):
        operands = _in_loop_for(frame, ufunc, operands, casts.element_type(frame, dtype))
    if is_static(out, None):
        if where is not EVERYWHERE:
            raise frame.error(f"{name}() with `where` leaves elements unset", "Give it an `out`.")
        return _apply(frame, ufunc, operands)
    if isinstance(out, Expression):  # as in `out=np.zeros_like(a)`
        out = allocation.copy(frame, out)
    if not isinstance(out, Array) or ufunc.nout > 1:
        raise frame.error(f"in a kernel, {name}() cannot write into {out.describe()}")
    _into(frame, ufunc, operands, out, where)
    return out


def _into(frame: Frame, ufunc: np.ufunc, operands: list[Val], out: Array, where: Val) -> None:
    for value in (*operands, where):
        if isinstance(value, Shaped):
            if value.rank > out.rank:
                frame.fail("ValueError", "an operand has more axes than the output")
            broadcasting.require(frame, value.shape, out.shape, _MISFIT)
    _store(frame, f"np.{ufunc.__name__}", out, _apply(frame, ufunc, operands, out), where)


def _store(frame: Frame, name: str, out: Array, result: Val, where: Val) -> None:
    given = result.element if isinstance(result, Shaped) else lazy.element_for(frame, result)
    if not np.can_cast(given.dtype, out.element.dtype, "same_kind"):
        raise frame.error(
            f"{name} gives {given.dtype} here, which NumPy will not store in {out.describe()}",
            f"Make a new array, as in a = a + b, or convert with .astype(np.{out.element.dtype}).",
        )
    assignment.assign(frame, out, result, where)


def _apply(frame: Frame, ufunc: np.ufunc, operands: list[Val], out: Array | None = None) -> Val:
    base, exponent = operands[0], operands[-1]
    if ufunc is np.power and isinstance(base, Shaped) and base.element.dtype.kind == "f":
        if isinstance(exponent, Number) and exponent.kind.weak and exponent.constant in _POWERS:
            ufunc, operands = _POWERS[exponent.constant], [base]
    function = bound(ufunc.__name__, on_items, Static(ufunc))
    return lazy.elementwise(frame, function, operands, out.shape if out else None)


def _loop(
    frame: Frame, ufunc: np.ufunc, operands: Sequence[Val], **options: Any
) -> tuple[np.dtype[Any], ...]:
    """Ask NumPy for the types of a ufunc's operands and results."""
    given = [_operand_type(frame, ufunc, value) for value in operands]
    try:
        return ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), **options)
    except TypeError as error:
        types = " and ".join(getattr(type_, "__name__", str(type_)) for type_ in given)
        raise frame.error(f"np.{ufunc.__name__} does not take {types}", str(error)) from None


def _operand_type(frame: Frame, ufunc: np.ufunc, value: Val) -> Any:
    if isinstance(value, Shaped):
        return value.element.dtype
    if isinstance(value, Member) and issubclass(value.tag.obj, int):
        return np.dtype(np.int64)
    if not isinstance(value, Number | Complex):
        raise frame.error(f"np.{ufunc.__name__} needs numbers or arrays, not {value.describe()}")
    cls = protocols.class_of(frame, value).obj
    return cls if cls in (int, float, complex) else np.dtype(cls)


def _in_loop_for(frame: Frame, ufunc: np.ufunc, operands: list[Val], result: Element) -> list[Val]:
    signature = (*[None] * ufunc.nin, *[result.dtype] * ufunc.nout)
    types = _loop(frame, ufunc, operands, signature=signature)
    return [
        literals.as_array(frame, value, Element(dtype))
        for value, dtype in zip(operands, types, strict=False)
    ]


def on_items(frame: Frame, function: Static, *items: Val) -> Val:
    """Apply a ufunc to one item of each operand, in the types of NumPy's loop."""
    ufunc = function.obj
    if any(isinstance(item, Modelled) for item in items):  # whose own handlers ask NumPy
        return calls.call(frame, function, items)
    types = _loop(frame, ufunc, items)
    numbers = [item for item in items if isinstance(item, Number)]
    if ufunc not in _COMPARISONS:  # which are exact as they stand
        if kind := kinds.of_class(types[0].type):
            promotions.note_promotion(frame, kind, *numbers)
        items = tuple(
            item
            if isinstance(item, Number) and item.kind is kinds.INT and dtype.kind in "iu"
            else lazy.as_element(frame, item, Element(dtype))
            for item, dtype in zip(items, types, strict=False)
        )
    result = calls.call(frame, function, items)
    results = result.parts if isinstance(result, Tuple) else [result]
    pairs = zip(results, types[ufunc.nin :], strict=True)
    typed = [lazy.as_element(frame, value, Element(dtype)) for value, dtype in pairs]
    return Tuple(typed) if ufunc.nout > 1 else typed[0]
