"""The checks that a number fits its type. Almost any arithmetic may have one."""

from lanewise.ir import ops
from lanewise.ir.nodes import Message, Op

NAN_TO_INTEGER = "cannot convert float NaN to integer"


def overflow_message(formula: str, classes: tuple[str, ...]) -> Message:
    """The message for an `int` that needs more than 64 bits."""
    advice = "keep its low bits with & or lw.cast, or use floats"
    text = f"{formula} does not fit in an int's 64 bits; {advice}"
    return Message(text, classes, "OverflowError", optional=True)


def is_overflow_check(op: Op) -> bool:
    if op.code is not ops.CHECK or not op.attr.optional:
        return False
    return bool(op.attr.error == "OverflowError" or op.attr.template == NAN_TO_INTEGER)
