"""Calls of a generic struct with its arguments, such as `lw.vec3[lw.f64](x, y, z)`."""

from collections.abc import Mapping, Sequence
from typing import Any

from lanewise.frontend import calls
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Static, Val


def construct(
    frame: Frame, alias: Any, origin: Val, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    """The compiled twin of `componentwise.Typed`. Python ignores any other alias's arguments."""
    from lanewise.library.componentwise import Typed

    if not isinstance(alias, Typed):
        return calls.call(frame, origin, args, kwargs)

    def convert(step: str, value: Val) -> Val:
        return calls.call_library(frame, "conversions", step, value, Static(alias.__args__[0]))

    keywords = {name: convert("argument", value) for name, value in kwargs.items()}
    made = calls.call(frame, origin, [convert("argument", value) for value in args], keywords)
    return convert("result", made)
