"""Runs those functions of the library that Python itself evaluates, on axes, options and types."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.frontend import captures, iteration
from lanewise.frontend.arrays import literals
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Complex, ElementType, Number, Range, Static, Val


def call(
    frame: Frame, function: Callable[..., Any], args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    """Call it on known values. Its parameters have NumPy's names, so an error can name one."""
    names = [*inspect.signature(function).parameters]
    values = [_known(frame, names[min(k, len(names) - 1)], x) for k, x in enumerate(args)]
    named = {name: _known(frame, name, value) for name, value in kwargs.items()}
    try:
        result = function(*values, **named)
    except np.exceptions.AxisError as error:
        frame.fail("numpy.exceptions.AxisError", str(error))
    except ValueError as error:
        frame.fail("ValueError", str(error))
    except Exception as error:
        raise frame.error(f"{_users_call(frame)}: {error}") from None
    # An array's own dtype knows the classes of its elements.
    same = (x for x in args if isinstance(x, ElementType) and x.obj is result)
    return next(same, None) or captures.constant(frame, result)


def _known(frame: Frame, name: str, value: Val) -> Any:
    if isinstance(value, Number) and value.constant is not None:
        return value.kind.cls(value.constant)
    if isinstance(value, Complex):
        return complex(*(_known(frame, name, part) for part in value.parts))
    if isinstance(value, Static) and captures.is_immutable(value):
        return value.obj
    if literals.is_sequence(frame, value) or isinstance(value, Range):
        return tuple(_known(frame, name, item) for item in iteration.items(frame, value))
    raise frame.error(
        f"`{name}` of {_users_call(frame)} must be known at compile time, "
        f"but it is {value.describe()}",
        "Use a literal, a global constant, or a parameter annotated lw.Const; "
        "or write a call for each case, under an `if`.",
    )


def _users_call(frame: Frame) -> str:
    """Name the function by which the user's code entered the library."""
    while frame.caller and frame.caller.definition.semantics.library:
        frame = frame.caller
    return f"{frame.definition.name}()"
