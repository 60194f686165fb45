"""Sends an operator to the arithmetic of its operands."""

from lanewise.frontend import arithmetic, complexes, enums, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import MAX_OPERATIONS, Frame
from lanewise.frontend.values import (
    Array,
    Complex,
    Member,
    Number,
    Record,
    Static,
    Tuple,
    Val,
    is_static,
)

_UNARY_SYMBOLS = {"neg": "-", "pos": "+", "invert": "~", "abs": "abs()"}


def binary(frame: Frame, name: str, a: Val, b: Val, *, in_place: bool = False) -> Val:
    """`name` is a key of `arithmetic.SYMBOLS`."""
    if isinstance(a, Number) and isinstance(b, Number):
        return arithmetic.binary(frame, name, a, b)
    attempts = [(a, f"__i{name}__", b)] * in_place + [(a, f"__{name}__", b), (b, f"__r{name}__", a)]
    for left, method, right in attempts[: 1 + in_place if isinstance(a, Array) else None]:
        result = protocols.call_method(frame, left, method, right)
        if result is not None and not is_static(result, NotImplemented):
            return result
    if flag := enums.combine(frame, name, a, b):
        return flag
    if name == "or" and isinstance(a, Static | Tuple) and isinstance(b, Static):
        return Tuple([a, b])  # a union of classes, which only isinstance can use
    if name == "add" and protocols.is_tuple(a) and protocols.is_tuple(b):
        return Tuple(a.parts + b.parts)
    for items, count in ((a, b), (b, a)):
        if name == "mul" and protocols.is_tuple(items) and isinstance(count, Number):
            times = conv.constant_int(frame, count, "the number of times that a tuple repeats")
            if times * len(items.parts) > MAX_OPERATIONS // 10:
                raise frame.error("this tuple is too long", "Use lw.local(n, dtype).")
            return Tuple(items.parts * times)
    symbol = arithmetic.SYMBOLS[name]
    if not isinstance(a, Array) and (
        isinstance(a, Record | Tuple) or isinstance(b, Record | Tuple)
    ):
        raise frame.error(
            f"there is no {symbol} between {a.describe()} and {b.describe()}",
            f"Work on the parts one by one, or give the struct a __{name}__ method.",
        )
    if isinstance(a, Complex) or isinstance(b, Complex):
        return complexes.binary(frame, name, a, b)
    return arithmetic.binary(frame, name, *(conv.as_number(frame, v, symbol) for v in (a, b)))


def unary(frame: Frame, name: str, a: Val) -> Val:
    if (result := protocols.call_method(frame, a, f"__{name}__")) is not None:
        return result
    if isinstance(a, Complex):
        return complexes.unary(frame, name, a)
    if isinstance(a, Member) and name == "invert" and enums.is_flag(a):
        return enums.invert(frame, a)
    return arithmetic.unary(frame, name, conv.as_number(frame, a, _UNARY_SYMBOLS[name]))
