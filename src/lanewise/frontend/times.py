"""`np.datetime64` and `np.timedelta64`. NumPy itself chooses the unit of each operation."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from lanewise.capture.arrays import remedy
from lanewise.frontend import calls, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.operator_table import BINARY, COMPARISONS, UNARY
from lanewise.frontend.values import (
    Modelled,
    Number,
    Shaped,
    Static,
    Time,
    Tuple,
    Val,
    is_string,
    number,
)
from lanewise.ir.nodes import Var

Dtype: TypeAlias = np.dtype[Any]

UFUNCS = [
    getattr(np, name)
    for names in (
        "add subtract multiply divide floor_divide remainder divmod negative positive absolute",
        "sign minimum maximum fmin fmax isnat isnan isfinite isinf",
    )
    for name in names.split()
] + [entry.ufunc for entry in COMPARISONS.values()]

# A month is the calendar's mean one, as NumPy has it for a duration.
_SECONDS = {"Y": 31_556_952, "M": 2_629_746, "W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_ATTOSECONDS = {unit: seconds * 1000**6 for unit, seconds in _SECONDS.items()}
_ATTOSECONDS |= {unit: 1000**k for k, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms"))}


def constant(value: np.datetime64 | np.timedelta64) -> Time:
    return Time([number(value.astype(np.int64))], value.dtype)


def is_generic(dtype: Dtype) -> bool:
    """Whether it is a type of times that names no unit, and so takes that of its values."""
    return dtype.kind in "mM" and np.datetime_data(dtype)[0] == "generic"


def _length(dtype: Dtype) -> int:
    unit, count = np.datetime_data(dtype)
    return _ATTOSECONDS[unit] * count


def _library(frame: Frame, name: str, *values: Val) -> Any:
    return calls.call_library(frame, "times", name, *values)


def _scaled(frame: Frame, count: Val, source: Dtype, target: Dtype) -> Val:
    lengths = _length(source), _length(target)
    ratio = [length // math.gcd(*lengths) for length in lengths]
    if max(ratio) >= 2**63:
        raise frame.error(f"the units of {source} and {target} are too far apart to convert")
    factors = (number(np.int64(part)) for part in ratio)
    return count if ratio == [1, 1] else _library(frame, "scale", count, *factors)


def _in_unit(frame: Frame, value: Time, dtype: Dtype) -> Val:
    count, source = value.parts[0], value.tag
    if source == dtype or source.kind != dtype.kind or is_generic(source):
        return count
    from_calendar, to_calendar = (np.datetime_data(d)[0] in ("Y", "M") for d in (source, dtype))
    if dtype.kind == "m" or from_calendar == to_calendar:
        return _scaled(frame, count, source, dtype)
    months, days = np.dtype("M8[M]"), np.dtype("M8[D]")
    first, last = (months, days) if from_calendar else (days, months)
    name = "days_of_months" if from_calendar else "months_of_days"
    return _scaled(frame, _library(frame, name, _scaled(frame, count, source, first)), last, dtype)


def cast(frame: Frame, value: Val, dtype: Dtype) -> Val:
    """Convert to or from a time, as `astype` does. A finer unit is rounded down."""
    if dtype.kind not in "mM":
        if dtype.kind not in "biufc" or not isinstance(value, Time):
            raise frame.error(f"a kernel cannot convert {value.describe()} to {dtype}")
        return casts.convert(frame, value.parts[0], dtype)
    if is_string(value):
        if value.obj.strip().lower() in ("now", "today"):
            raise frame.error("a kernel has no clock", "Pass the time as an argument.")
        try:
            value = constant(dtype.type(value.obj))
        except ValueError as error:
            raise frame.error(str(error)) from None
    if isinstance(value, Shaped) and not value.rank:
        value = lazy.item(frame, value, (), ())
    if isinstance(value, Time):
        if is_generic(dtype):
            dtype = np.dtype(f"{dtype.kind}8{value.tag.str[3:]}")
        return Time([_in_unit(frame, value, dtype)], dtype)
    count = conv.as_number(frame, value, f"a value of type {dtype}")
    if count.kind.is_float:
        return Time([_library(frame, "of_float", conv.convert(frame, count, kinds.FLOAT))], dtype)
    return Time([conv.convert(frame, count, kinds.I64)], dtype)


def stored(frame: Frame, value: Val, dtype: Dtype) -> Number:
    """Convert as `a[i] = value` does, and give the count."""
    is_float = isinstance(value, Number) and value.kind.is_float
    if is_float or (isinstance(value, Time) and not np.can_cast(value.tag, dtype, "same_kind")):
        raise frame.error(
            f"NumPy will not store {value.describe()} as {dtype}",
            f'Convert it first: np.asarray(x).astype("{dtype}").',
        )
    result = cast(frame, value, dtype)
    assert isinstance(result, Time)
    return result.parts[0]


def _type_of(frame: Frame, ufunc: np.ufunc, value: Val) -> Dtype:
    if isinstance(value, Time):
        return value.tag
    use = f"np.{ufunc.__name__} with a date or a duration"
    if is_string(value):
        advice = "Make a time of it, as in np.datetime64('2024-01-31')."
        raise frame.error(f"{use} does not take a string", advice)
    if isinstance(value, Static) and (advice := remedy(value.obj)):
        raise frame.error(
            f"{use} does not take {value.describe()}", f"Outside the kernel,{advice[1:]}."
        )
    return lazy.element_for(frame, conv.as_number(frame, value, use)).dtype


def call(ufunc: np.ufunc, frame: Frame, *operands: Val) -> Val:
    """Apply a ufunc to scalars, one of which is a time."""
    name = ufunc.__name__
    given = [_type_of(frame, ufunc, value) for value in operands]
    try:
        types = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    except (TypeError, OverflowError) as error:
        raise frame.error(
            f"np.{name} does not take {' and '.join(map(str, given))}",
            f"{error}. A duration over np.timedelta64(1, 's') is its seconds, as a float.",
        ) from None
    inputs, outputs = types[: ufunc.nin], types[ufunc.nin :]
    values = [
        cast(frame, value, dtype).parts[0]  # type: ignore[attr-defined]
        if dtype.kind in "mM"
        else casts.convert(frame, conv.as_number(frame, value), dtype)
        for value, dtype in zip(operands, inputs, strict=True)
    ]
    if name == "multiply" and inputs[0].kind != "m":
        values.reverse()
    elif name in ("divide", "floor_divide") and inputs[1].kind != "m":
        name = "divide"
    else:
        name = {"divide": "ratio", "divmod": "divmod_"}.get(name, name)
    result = _library(frame, name, *values)
    results = [
        Time([value], dtype) if dtype.kind in "mM" else value
        for value, dtype in zip(getattr(result, "parts", [result]), outputs, strict=True)
    ]
    return Tuple(results) if ufunc.nout > 1 else results[0]


def _operator(ufunc: np.ufunc, order: int, frame: Frame, *operands: Val) -> Val:
    if ufunc in (np.equal, np.not_equal) and not all(map(_is_operand, operands)):
        if not any(isinstance(value, Static) and value.path for value in operands):
            return Static(NotImplemented)
    return calls.call(frame, Static(ufunc), operands[::order])


def _is_operand(value: Val) -> bool:
    return not isinstance(value, Static | Modelled) or isinstance(value, Time) or is_string(value)


def _view(frame: Frame, value: Time, dtype: Val) -> Val:
    return casts.bitcast(frame, value.parts[0], dtype)


def _count(name: str, frame: Frame, value: Time) -> Val:
    return casts.construct(frame, name, value.parts[0])


METHODS: dict[str, Callable[..., Val]] = {
    "astype": lambda frame, t, dtype: cast(frame, t, casts.element_type(frame, dtype).dtype),
    "view": _view,
    **{f"__{name}__": partial(_count, name) for name in ("bool", "int", "float")},
    "__divmod__": partial(_operator, np.divmod, 1),
}
for _name, _entry in (BINARY | COMPARISONS | UNARY).items():
    if _entry.ufunc and _entry.ufunc in UFUNCS:
        METHODS[f"__{_name}__"] = partial(_operator, _entry.ufunc, 1)
        if _name in BINARY:
            METHODS[f"__r{_name}__"] = partial(_operator, _entry.ufunc, -1)


def alike(values: Sequence[Val]) -> Sequence[Val]:
    """Give times that meet the finer unit, as `+` would. An integer becomes a duration."""
    if not any(isinstance(value, Time) for value in values):
        return values
    whole = np.dtype("m8")
    given = [
        value.tag if isinstance(value, Time) else whole
        for value in values
        if isinstance(value, Time) or (isinstance(value, Number) and value.kind.is_int)
    ]
    try:
        if len(given) == len(values) and len({dtype.kind for dtype in given}) == 1:
            return [Time([Number(Var(kinds.I64.type), kinds.I64)], np.result_type(*given))]
    except (TypeError, OverflowError):
        pass
    return values
