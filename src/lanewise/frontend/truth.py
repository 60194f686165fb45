"""The truth of a value that is not a number."""

from lanewise.frontend import conversions as conv
from lanewise.frontend import enums, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Array, Member, Record, Static, Tuple, Val
from lanewise.ir import types
from lanewise.ir.nodes import Value, const


def of_object(frame: Frame, value: Val) -> Value:
    match value:
        case Member():
            return enums.truth(frame, value)
        case Record():
            for name in ("__bool__", "__len__"):
                if (result := protocols.call_method(frame, value, name)) is not None:
                    return conv.truth(frame, result)
        case Array():
            raise frame.error(
                "an array has no truth value", "Test one element, len(a), or `a is not None`."
            )
    if isinstance(value, Static):
        return const(types.BOOL, bool(value.obj))
    return const(types.BOOL, not isinstance(value, Tuple) or bool(value.parts))
