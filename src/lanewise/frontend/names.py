"""Reads a variable: a local, a captured value, a global or a builtin."""

from lanewise.frontend import captures, merging
from lanewise.frontend.closures import SelfReference
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Exhausted, MaybeSet, Mismatch, Val, holds_iterator


def read(frame: Frame, name: str) -> Val:
    value = frame.variables.get(name)
    if value is None:
        if name in frame.definition.scope.locals:
            return _unset(frame, name)
        value = frame.captured.get(name) or _non_local(frame, name)
    if isinstance(value, MaybeSet):
        message = f"the variable {name!r} is read before it is set"
        frame.check(value.parts[0].ir, "UnboundLocalError", message, optional=False)
        value = value.parts[1]
    if isinstance(value, Mismatch):
        raise merging.mismatch_error(frame, f"the variable {name!r}", value)
    if isinstance(value, SelfReference):
        raise frame.error(
            f"{name} is part of a cycle of nested functions", "Define them at module level."
        )
    if isinstance(value, Exhausted) or holds_iterator(value):
        _consume_iterator(frame, name, value)
    return value


def _consume_iterator(frame: Frame, name: str, value: Val) -> None:
    """Use up an iterator. It keeps no position, so it may be read only where it would be new."""
    made_outside = any(exits.again.before.get(name) is value for exits in frame.loops)
    if (
        isinstance(value, Exhausted)
        or made_outside
        or name not in frame.variables
        or name in frame.definition.scope.captured
    ):
        subject = "an argument" if frame.definition.semantics.library else name
        raise frame.error(
            f"{subject} holds an iterator, which a kernel can use only once, where it was made",
            "Make it again at each use, or keep its items with list(...).",
        )
    frame.bind(name, Exhausted(value))


def _unset(frame: Frame, name: str) -> Val:
    if frame.loops:  # an earlier round may set it, which the loop's next try will show
        frame.fail("UnboundLocalError", f"the variable {name!r} is read before it is set")
    raise frame.error(f"the variable {name!r} is read before it is set", "Give it a value first.")


def _non_local(frame: Frame, name: str) -> Val:
    function = frame.definition.function
    cells = function.obj.__code__.co_freevars
    if name in frame.definition.enclosing:
        return _unset(frame, name)
    try:
        if name in cells:
            cell = (("attr", "__closure__"), ("item", cells.index(name)), ("cell", name))
            return captures.child(frame, function, *cell)
        return captures.child(frame, function, ("attr", "__globals__"), ("global", name))
    except (KeyError, ValueError):
        raise frame.error(f"name {name!r} is not defined") from None
