"""Comparisons, which are exact between integers of any types."""

import operator

from lanewise.frontend import arithmetic, complexes, enums, iteration, kinds, merging, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Array,
    Complex,
    Composite,
    Member,
    Number,
    Range,
    Record,
    Static,
    Text,
    Val,
    boolean,
    is_static,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import FALSE, TRUE, Value, const, i64

SYMBOLS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_CODES = {"eq": ops.EQ, "ne": ops.NE, "lt": ops.LT, "le": ops.LE}


def _emit(frame: Frame, name: str, a: Value, b: Value) -> Value:
    if name in ("gt", "ge"):
        name, a, b = _MIRRORED[name], b, a
    return frame.emit(_CODES[name], a, b)


def _known(name: str, a: object, b: object) -> Value:
    return const(types.BOOL, getattr(operator, name)(a, b))


def compare_numbers(frame: Frame, name: str, a: Number, b: Number) -> Value:
    for side in (a, b):
        conv.note_wrap(frame, side, "compared")
    if a.kind is b.kind is kinds.BOOL and name in ("eq", "ne"):
        return _emit(frame, name, a.ir, b.ir)
    if a.kind.weak and b.kind.weak and a.constant is not None and b.constant is not None:
        return _known(name, a.constant, b.constant)
    if not (a.kind.is_float or b.kind.is_float):
        return _compare_integers(frame, name, a, b)
    if {a.kind, b.kind} == {kinds.INT, kinds.FLOAT}:
        mirrored = a.kind is kinds.FLOAT
        whole, real = (b, a) if mirrored else (a, b)
        return _compare_exactly(frame, _MIRRORED[name] if mirrored else name, whole, real)
    kind = arithmetic.common_kind(frame, a, b)
    x, y = (conv.widen_half(frame, conv.convert(frame, side, kind)) for side in (a, b))
    return _emit(frame, name, x, y)


def _compare_integers(frame: Frame, name: str, a: Number, b: Number) -> Value:
    if a.kind is kinds.INT and a.constant is not None:
        name, a, b = _MIRRORED[name], b, a
    if b.kind is kinds.INT and b.constant is not None and a.kind is not kinds.BOOL:
        if not a.kind.type.holds(b.constant, b.constant):
            return _known(name, 0, b.constant)
        return _emit(frame, name, a.ir, const(a.kind.type, b.constant))
    left, right = (side if side is kinds.BOOL else kinds.strong(side) for side in (a.kind, b.kind))
    if kind := kinds.promote(left, right):
        return _emit(frame, name, *(frame.builder.convert(side.ir, kind.type) for side in (a, b)))
    if a.kind is kinds.U64:
        name, a, b = _MIRRORED[name], b, a
    negative = frame.emit(ops.LT, a.ir, const(a.kind.type, 0))
    otherwise = _emit(frame, name, frame.builder.convert(a.ir, types.U64), b.ir)
    return frame.emit(ops.SELECT, negative, _known(name, -1, 0), otherwise)


def _compare_exactly(frame: Frame, name: str, whole: Number, real: Number) -> Value:
    """Python does not round an `int` to compare it with a `float`."""
    emit, near = frame.emit, conv.convert(frame, whole, kinds.FLOAT)
    plain = _emit(frame, name, near.ir, real.ir)
    if whole.constant is not None:
        tie = _known(name, whole.constant, near.constant)
        is_exact = whole.constant == near.constant
        return plain if is_exact else emit(ops.SELECT, emit(ops.EQ, near.ir, real.ir), tie, plain)
    if real.constant is not None and not abs(real.constant) >= 2**53:
        return plain
    rounds = emit(ops.NOT, emit(ops.WITHIN, emit(ops.ADD, whole.ir, i64(2**53)), i64(2**54)))
    tie = _emit(frame, name, whole.ir, frame.builder.convert(real.ir, types.I64))
    tie = emit(
        ops.SELECT, emit(ops.EQ, real.ir, const(types.FLOAT, 2**63)), _known(name, 0, 1), tie
    )
    return emit(ops.SELECT, emit(ops.AND, rounds, emit(ops.EQ, near.ir, real.ir)), tie, plain)


def _numeric(value: Val) -> bool:
    return isinstance(value, Number) or (
        isinstance(value, Member) and issubclass(value.tag.obj, int)
    )


def _negated_unless(frame: Frame, name: str, equal: Value) -> Val:
    return boolean(equal if name == "eq" else frame.emit(ops.NOT, equal))


def compare(frame: Frame, name: str, a: Val, b: Val) -> Val:
    """`name` is one of SYMBOLS."""
    if _numeric(a) and _numeric(b):
        return boolean(
            compare_numbers(frame, name, conv.as_number(frame, a), conv.as_number(frame, b))
        )
    for left, method, right in ((a, name, b), (b, _MIRRORED[name], a)):
        result = protocols.call_method(frame, left, f"__{method}__", right)
        if result is not None and not is_static(result, NotImplemented):
            return result
        if name == "ne" and (equal := protocols.call_method(frame, left, "__eq__", right)):
            if not is_static(equal, NotImplemented):
                return _negated_unless(frame, name, conv.truth(frame, equal))
    if isinstance(a, Static) and isinstance(b, Static) and name in ("eq", "ne"):
        return number(bool(getattr(operator, name)(a.obj, b.obj)))
    for side in (a, b):
        if isinstance(side, Array | Text):
            conv.as_number(frame, side, "a comparison")
    if (pair := _comparable_items(name, a, b)) is not None:
        return _compare_items(frame, name, *pair)
    if name not in ("eq", "ne"):
        raise frame.error(f"{SYMBOLS[name]} cannot order {a.describe()} and {b.describe()}")
    if all(_numeric(side) or isinstance(side, Complex) for side in (a, b)):
        return _negated_unless(frame, name, complexes.equal(frame, a, b))
    return _negated_unless(frame, name, FALSE)


def _comparable_items(name: str, a: Val, b: Val) -> tuple[tuple[Val, ...], tuple[Val, ...]] | None:
    if protocols.is_tuple(a) and protocols.is_tuple(b):
        return a.parts, b.parts
    if not (isinstance(a, Record | Member) and isinstance(b, Composite) and a.tag == b.tag):
        return None
    if isinstance(a, Member) or a.tag.cls is None:
        return (a.parts, b.parts) if name in ("eq", "ne") else None
    cls = a.tag.cls.obj
    if name not in ("eq", "ne") and not cls.__dataclass_params__.order:
        return None
    keep = [k for k, field in enumerate(a.tag.names) if cls.__dataclass_fields__[field].compare]
    return tuple(a.parts[k] for k in keep), tuple(b.parts[k] for k in keep)


def _compare_items(frame: Frame, name: str, a: tuple[Val, ...], b: tuple[Val, ...]) -> Val:
    """The first pair that differs decides, and then the lengths."""
    result = _known(name, len(a), len(b))
    for x, y in reversed([*zip(a, b, strict=False)]):
        equal = conv.truth(frame, compare(frame, "eq", x, y))
        if name in ("eq", "ne"):
            decided: Value = _known(name, 0, 1)
        else:
            decided = conv.truth(frame, compare(frame, name, x, y))
        result = frame.emit(ops.SELECT, equal, result, decided)
    return boolean(result)


def identical(frame: Frame, a: Val, b: Val) -> Value:
    if isinstance(a, Static) or isinstance(b, Static):
        return TRUE if a == b else FALSE
    if isinstance(a, Member) or isinstance(b, Member):
        same_enum = isinstance(a, Member) and isinstance(b, Member) and a.tag == b.tag
        return conv.truth(frame, compare(frame, "eq", a, b)) if same_enum else FALSE
    raise frame.error(
        "`is` works only with None, classes, functions and enum members", "Compare values with ==."
    )


def contains(frame: Frame, container: Val, item: Val) -> Value:
    if (result := protocols.call_method(frame, container, "__contains__", item)) is not None:
        return conv.truth(frame, result)
    if isinstance(container, Member) and enums.is_flag(container):
        both = enums.combine(frame, "and", container, item)
        return conv.truth(frame, compare(frame, "eq", both or container, item))
    if isinstance(container, Range) and container.parts[2].constant == 1:
        whole = conv.as_integer(frame, item, "`in range(...)`")
        above = compare_numbers(frame, "ge", whole, container.parts[0])
        return frame.emit(ops.AND, above, compare_numbers(frame, "lt", whole, container.parts[1]))

    def accumulate(found: Val, other: Val) -> Val:
        equal = conv.truth(frame, compare(frame, "eq", other, item))
        return merging.select(frame, equal, number(True), found)

    return conv.truth(frame, iteration.fold(frame, container, number(False), accumulate))
