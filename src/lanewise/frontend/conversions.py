"""Conversions between scalars, and the truth of a value."""

import math

from lanewise.capture import classes
from lanewise.capture.ownership import is_users
from lanewise.frontend import calls, captures, enums, iteration, kinds, merging, protocols
from lanewise.frontend.arrays import lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import storage
from lanewise.frontend.kinds import Kind
from lanewise.frontend.values import (
    Complex,
    MaybeNone,
    Member,
    Number,
    Range,
    Shaped,
    Static,
    Struct,
    Text,
    Time,
    Val,
    boolean,
    integer,
    is_string,
    number,
)
from lanewise.ir import ops, overflow, types
from lanewise.ir.nodes import TRUE, Const, Value, const, i64

_AMBIGUOUS = "the truth of an array of {} elements is ambiguous; use a.any(), a.all() or a.size"


def as_number(frame: Frame, value: Val, use: str = "this") -> Number:
    """Return `value` as a real scalar; `use` says what needs one."""
    if isinstance(value, Number):
        return value
    if isinstance(value, Member) and issubclass(value.tag.obj, int):
        return value.parts[0]
    advice = ""
    if isinstance(value, Shaped):
        if not value.rank:
            return as_number(frame, lazy.item(frame, value, (), ()), use)
        advice = "Index one element, or use NumPy's function, which takes arrays."
    elif isinstance(value, Text) or is_string(value):
        advice = "Strings serve only in print, assert and raise; use an Enum or a number instead."
    elif isinstance(value, Complex):
        advice = "Take .real, .imag or abs()."
    elif isinstance(value, Member):
        advice = "Take .value, or make it an IntEnum."
    elif isinstance(value, Time):
        advice = "Divide a duration by np.timedelta64(1, 's'), or take .astype(np.int64)."
    raise frame.error(f"{use} needs a number, not {value.describe()}", advice)


def as_integer(frame: Frame, value: Val, use: str) -> Number:
    result = as_number(frame, value, use)
    if result.kind.is_float:
        raise frame.error(
            f"{use} needs an integer, not {result.describe()}", "Use int(x), or // for /."
        )
    return result


def as_index(frame: Frame, value: Val, use: str) -> Value:
    """Convert an integer of any type to an i64."""
    return convert(frame, as_integer(frame, value, use), kinds.INT).ir


def constant_int(frame: Frame, value: Val, use: str) -> int:
    known = as_integer(frame, value, use).constant
    if known is None:
        raise frame.error(
            f"{use} must be known at compile time",
            "Use a literal, a global constant, or a parameter annotated lw.Const[int].",
        )
    return int(known)


def note_wrap(frame: Frame, value: Number, use: str) -> None:
    if value.wraps:
        frame.warn(
            f"this {value.kind} arithmetic may wrap before its result is {use}. Widen an operand "
            f"first, with int(x) or lw.i32(x); or, if it should wrap, write lw.{value.kind}(...)",
            value.wraps,
        )


def convert(frame: Frame, value: Number, kind: Kind, *, checked: bool = True) -> Number:
    """Convert as NumPy's and Python's constructors do, or without `checked` as `lw.cast` does.

    A Python number must fit an integer type, and any number must fit an `int`. Otherwise an integer
    wraps and a float saturates.
    """
    source, target = value.kind, kind.type
    known = value.constant if source is kinds.INT else None
    if known is not None and not types.I64.holds(known, known):
        return _convert_huge(frame, known, kind, checked)
    if source is kinds.INT and target is types.I64 and known is None:
        if not checked or kind is not source:
            return Number(frame.emit(ops.FIT if checked else ops.WRAP, value.ir), kind)
    if source is kind:
        return value
    if target.bits > source.type.bits or kind.is_float:
        note_wrap(frame, value, "widened")
    ir = value.ir
    unchecked = frame.definition.semantics.unchecked
    if source is kinds.U64 and kind is kinds.INT and checked and not unchecked:
        if not isinstance(ir, Const) or ir.value > types.I64.high:
            return Number(frame.emit(ops.FROM_UNSIGNED, ir), kind)
    elif kind.is_int and checked and (source.weak or kind.weak):
        _check_fits(frame, value, kind)
    elif source is kinds.INT and kind.is_float:
        ir = frame.builder.convert(ir, types.FLOAT)  # NumPy takes this route, and so rounds twice
    return Number(frame.builder.convert(ir, target), kind)


def stored(frame: Frame, value: Number, kind: Kind) -> Number:
    """Convert as `a[i] = value` does. NumPy fills a signed array through `int(value)`."""
    if kind.is_int and kind.type.kind == "i" and not value.kind.weak:
        _check_fits(frame, value, kind)
    saturates = kind.is_int and kind.type.kind == "u" and value.kind.is_float
    return convert(frame, value, kind, checked=not saturates)


def _check_fits(frame: Frame, value: Number, kind: Kind) -> None:
    source, target = value.kind.type, kind.type
    where = "an int's 64 bits" if kind.weak else kind.cls.__name__
    if source.is_float:
        ir = widen_half(frame, value)
        fits = _float_fits(frame, ir, target)
        is_number = frame.emit(ops.OR, fits, frame.emit(ops.EQ, ir, ir))  # one test settles both
        frame.check(is_number, "ValueError", overflow.NAN_TO_INTEGER)
        message = f"cannot convert float {{}} to integer: it is out of bounds for {where}"
        frame.check(fits, "OverflowError", message, value)
    elif not target.holds(source.low, source.high):
        message = f"Python integer {{}} out of bounds for {where}"
        frame.check(_integer_fits(frame, value.ir, target), "OverflowError", message, value)


def _integer_fits(frame: Frame, value: Value, target: types.Type) -> Value:
    source = value.type
    if target is types.U64:
        return frame.emit(ops.LE, i64(0), value)
    if source.kind == "u":
        return frame.emit(ops.LE, value, const(source, target.high))
    shifted = frame.emit(ops.SUB, value, const(source, target.low))
    return frame.emit(ops.WITHIN, shifted, const(source, 1 << target.bits))


def _float_fits(frame: Frame, value: Value, target: types.Type) -> Value:
    """Whether its integer part fits. The bounds stay right where `float` has 32 bits."""
    below = frame.emit(ops.LT, value, const(value.type, target.high + 1))
    if target.low > -(2**24):
        above = frame.emit(ops.LT, const(value.type, target.low - 1), value)
    else:
        least = min(math.nextafter(target.low - 1, 0), target.low)
        above = frame.emit(ops.LE, const(value.type, least), value)
    return frame.emit(ops.AND, above, below)


def _convert_huge(frame: Frame, known: int, kind: Kind, checked: bool) -> Number:
    if kind is kinds.BOOL:
        return number(True)
    if kind.is_float and known.bit_length() >= 1024:
        frame.fail("OverflowError", "int too large to convert to float")
    if kind.is_float or kind.type.holds(known, known) or not checked:
        return Number(const(kind.type, known), kind)
    if kind is kinds.INT and types.U64.holds(known, known):
        return Number(frame.emit(ops.FROM_UNSIGNED, const(types.U64, known)), kind)
    raise frame.error(
        f"the constant {known} does not fit in {'64 bits' if kind.weak else kind}",
        "A constant outside i64 must meet a float or a u64: cast the other operand with lw.u64(x).",
    )


def widen_half(frame: Frame, value: Number) -> Value:
    """Return the IR value to compute on: 16-bit floats compute in f32, as in NumPy."""
    return frame.builder.convert(value.ir, types.F32) if value.kind.is_half else value.ir


def rounded(frame: Frame, ir: Value, kind: Kind) -> Number:
    """Round a result to its kind, undoing `widen_half`."""
    return Number(frame.builder.convert(ir, kind.type), kind)


def truth(frame: Frame, value: Val) -> Value:
    match value:
        case Number():
            return convert(frame, value, kinds.BOOL).ir
        case Complex():
            return frame.emit(ops.OR, *(truth(frame, part) for part in value.parts))
        case Static():
            return truth(frame, _truth_of_captured(frame, value))
        case MaybeNone():
            sides = (lambda: boolean(truth(frame, value.payload))), (lambda: number(False))
            return merging.branch(frame, value.is_present, *sides).ir
        case Shaped():
            return truth(frame, lazy.only_item(frame, value, _AMBIGUOUS))
        case Text() | Struct(tag=(None, _)):
            raise frame.error(f"{value.describe()} has no truth value in a kernel")
        case Range():
            return truth(frame, integer(iteration.cursor(frame, value).length))
    if storage.is_list(value):
        return frame.emit(ops.LT, i64(0), storage.length(frame, value))
    if (own := _truth_by_method(frame, value)) is not None:
        return truth(frame, own)
    if isinstance(value, Member):
        return enums.truth(frame, value)
    if protocols.is_tuple(value) or isinstance(value, calls.Keywords):
        return truth(frame, number(len(value.parts)))
    return TRUE


def _truth_by_method(frame: Frame, value: Val) -> Val | None:
    """Call `__bool__`, or `__len__` if no class has a `__bool__`, as `int` and `Flag` do."""
    if (own := protocols.call_method(frame, value, "__bool__")) is not None:
        return own
    if classes.owner(protocols.class_of(frame, value).obj, "__bool__"):
        return None
    return protocols.call_method(frame, value, "__len__")


def _truth_of_captured(frame: Frame, value: Static) -> Val:
    cls = type(value.obj)
    if captures.is_immutable(value):
        return number(bool(value.obj))
    if any(classes.owner(cls, name) for name in ("__bool__", "__len__")):

        def compiled() -> Val:
            return _truth_by_method(frame, value) or captures.answer(frame, "truth", value)

        return protocols.compiled_or_asked(frame, compiled, "truth", value)
    return (is_users(cls) and _truth_by_method(frame, value)) or number(True)
