"""Reads a variable: a local, a captured value, a global or a builtin."""

from lanewise.frontend import importing, merging
from lanewise.frontend.closures import Itself
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Clash, Maybe, Spent, Val, holds_iterator


def read(frame: Frame, name: str) -> Val:
    value = frame.variables.get(name)
    if value is None:
        if name in frame.definition.scope.locals:
            return _unset(frame, name)
        value = frame.captured.get(name) or _outside(frame, name)
    if isinstance(value, Maybe):
        message = f"the variable {name!r} is read before it is set"
        frame.check(value.parts[0].ir, "UnboundLocalError", message, optional=False)
        value = value.parts[1]
    if isinstance(value, Clash):
        raise merging.clash_error(frame, f"the variable {name!r}", value)
    if isinstance(value, Itself):
        raise frame.error(
            f"{name} is part of a cycle of nested functions", "Define them at module level."
        )
    if isinstance(value, Spent) or holds_iterator(value):
        _hand_on(frame, name, value)
    return value


def _hand_on(frame: Frame, name: str, value: Val) -> None:
    """An iterator keeps no position here, so it may be read only where Python would find it new."""
    made_outside = any(exits.again.before.get(name) is value for exits in frame.loops)
    if (
        isinstance(value, Spent)
        or made_outside
        or name not in frame.variables
        or name in frame.definition.scope.captured
    ):
        raise frame.error(
            f"{name} holds an iterator, which a kernel can use only once, where it was made",
            "Call zip, enumerate or reversed again at each use.",
        )
    frame.variables = {**frame.variables, name: Spent()}


def _unset(frame: Frame, name: str) -> Val:
    if frame.loops:  # an earlier round may set it, which the loop's next try will show
        frame.fail("UnboundLocalError", f"the variable {name!r} is read before it is set")
    raise frame.error(f"the variable {name!r} is read before it is set", "Give it a value first.")


def _outside(frame: Frame, name: str) -> Val:
    function = frame.definition.function
    cells = function.obj.__code__.co_freevars
    if name in frame.definition.enclosing:
        return _unset(frame, name)
    try:
        if name in cells:
            cell = (("attr", "__closure__"), ("item", cells.index(name)), ("cell", name))
            return importing.child(frame, function, *cell)
        return importing.child(frame, function, ("attr", "__globals__"), ("global", name))
    except (KeyError, ValueError):
        raise frame.error(f"name {name!r} is not defined") from None
