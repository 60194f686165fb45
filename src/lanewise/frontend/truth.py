"""The truth of a value that is not a number."""

from lanewise.capture import classes
from lanewise.capture.ownership import is_users
from lanewise.frontend import calls, captures, enums, iteration, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Array,
    Member,
    Range,
    Static,
    Struct,
    Text,
    Val,
    integer,
    number,
)
from lanewise.ir.nodes import TRUE, Value


def of_object(frame: Frame, value: Val) -> Value:
    match value:
        case Static():
            return conv.truth(frame, _of_captured(frame, value))
        case Array():
            raise frame.error(
                "an array has no truth value", "Test one element, len(a), or `a is not None`."
            )
        case Text() | Struct(tag=(None, _)):
            raise frame.error(f"{value.describe()} has no truth value in a kernel")
        case Range():
            return conv.truth(frame, integer(iteration.cursor(frame, value).length))
    if (own := _by_method(frame, value)) is not None:
        return conv.truth(frame, own)
    if isinstance(value, Member):
        return enums.truth(frame, value)
    if protocols.is_tuple(value) or isinstance(value, calls.Keywords):
        return conv.truth(frame, number(len(value.parts)))
    return TRUE


def _by_method(frame: Frame, value: Val) -> Val | None:
    """Call `__bool__`, or `__len__` if no class has a `__bool__`, as `int` and `Flag` do."""
    if (own := protocols.call_method(frame, value, "__bool__")) is not None:
        return own
    if classes.owner(protocols.class_of(frame, value).obj, "__bool__"):
        return None
    return protocols.call_method(frame, value, "__len__")


def _of_captured(frame: Frame, value: Static) -> Val:
    cls = type(value.obj)
    if captures.is_immutable(value):
        return number(bool(value.obj))
    if any(classes.owner(cls, name) for name in ("__bool__", "__len__")):

        def compiled() -> Val:
            return _by_method(frame, value) or captures.answer(frame, "truth", value)

        return protocols.compiled_or_asked(frame, compiled, "truth", value)
    return (is_users(cls) and _by_method(frame, value)) or number(True)
