"""Lambdas and nested functions.

While the frame that defined a closure is being translated, the closure is open and sees that
frame's variables as they are. When it leaves the frame, as an argument or a result, it is sealed:
it takes their values along. Only the frame itself, or a closure that it calls directly, can assign
them, so that is what Python would see. One that a nested function hands back stays sealed, and
takes the outer frame's variables anew whenever that frame uses it.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

from lanewise.frontend.context import Definition, Frame
from lanewise.frontend.values import Composite, Expression, Val


class ClosureTag(NamedTuple):
    definition: Definition
    frame: Frame
    defaults: tuple[str, ...]
    depth: int  # how many clauses of comprehensions it is written in
    hidden: frozenset[str]  # the variables of those clauses
    captured: tuple[str, ...] | None = None  # None while it is open


class Closure(Composite):
    """A lambda or a nested function. The parts are its defaults, then its captured values."""

    tag: ClosureTag

    def describe(self) -> str:
        return f"the function {self.tag.definition.name}"

    def defaults(self) -> dict[str, Val]:
        return dict(zip(self.tag.defaults, self.parts, strict=False))

    def captured(self) -> dict[str, Val]:
        return dict(zip(self.tag.captured or (), self.parts[len(self.tag.defaults) :], strict=True))


class SelfReference(Composite):
    """A captured value that is the closure which captures it, or one that is being sealed."""

    tag: Definition


def seal(frame: Frame, value: Val, sealing: tuple[Definition, ...] = ()) -> Val:
    if not isinstance(value, Composite):
        return value
    if isinstance(value, Closure) and value.tag.captured is None:
        definition = value.tag.definition
        if definition in sealing:
            return SelfReference((), definition)
        own = frame.definition.scope.locals
        visible = {name: item for name, item in frame.captured.items() if name not in own}
        visible |= frame.variables_outside(value.tag.depth)
        names = tuple(sorted(definition.scope.free & visible.keys()))
        parts = [*value.parts, *(visible[name] for name in names)]
        sealed = [seal(frame, part, (*sealing, definition)) for part in parts]
        return Closure(sealed, value.tag._replace(captured=names))
    if isinstance(value, Closure) and value.tag.definition not in sealing:
        if (current := _refreshed(frame, value)) is not value:
            value, sealing = current, (*sealing, value.tag.definition)
    parts = [seal(frame, part, sealing) for part in value.parts]
    is_same = all(a is b for a, b in zip(parts, value.parts, strict=True))
    return value if is_same else value.with_parts(parts)


def owners(closure: Closure) -> dict[str, Frame]:
    """Find the frame that each captured variable belongs to. A comprehension's own has none."""
    tag = closure.tag
    scope = tag.frame.definition.scope
    own = scope.locals.difference(scope.nonlocals)
    found = tag.frame.owners | dict.fromkeys(own, tag.frame)
    return {n: found[n] for n in tag.captured or () if n in found and n not in tag.hidden}


def _refreshed(frame: Frame, closure: Closure) -> Closure:
    """Update the frame's variables in a closure that one of its nested functions has made."""
    if closure.tag.frame is frame or not closure.tag.frame.owners:
        return closure
    variables, rebound = frame.variables_outside(0), frame.definition.scope.rebound
    names = [n for n, owner in owners(closure).items() if owner is frame and n in rebound]
    current = closure.captured() | {n: variables[n] for n in names if n in variables}
    parts = [*closure.defaults().values(), *current.values()]
    return closure.with_parts(parts) if names else closure


def is_shadowed(frame: Frame, closure: Closure, names: Iterable[str]) -> bool:
    """Whether a comprehension that a closure is not written in hides any of these variables."""
    return any(not s.names.isdisjoint(names) for s in frame.shadows[closure.tag.depth :])


def captures(value: Val, names: Iterable[str], frame: Frame | None = None) -> bool:
    """Whether a value holds a sealed closure that has one of the variables, of `frame` if set."""
    if isinstance(value, Closure) and (shared := set(value.tag.captured or ()).intersection(names)):
        if frame in (None, value.tag.frame, *map(owners(value).get, shared)):
            return True
    parts = value.parts if isinstance(value, Composite) else ()
    return any(captures(part, names, frame) for part in parts)


def detached(frame: Frame, value: Val) -> Val:
    """Seal a value that may be used at any later time, so its variables must never change."""
    value, holder = seal(frame, value), cast(Frame | None, frame)
    while holder and not captures(value, holder.definition.scope.rebound, holder):
        holder = holder.caller
    if holder:
        name = next(
            n for n in sorted(holder.definition.scope.rebound) if captures(value, [n], holder)
        )
        raise frame.error(
            f"this function or generator reads {name}, which may change while it is kept",
            f"Give it the value that {name} has now, as in lambda x, {name}={name}: ...",
        )
    return value


def reopen(frame: Frame, value: Val) -> Val:
    """Undo `seal` for the frame's own closures, when a call hands one back."""
    if not isinstance(value, Composite) or isinstance(value, Expression):
        return value
    if isinstance(value, Closure) and value.tag.frame is frame:
        value = Closure(value.parts[: len(value.tag.defaults)], value.tag._replace(captured=None))
    return value.with_parts(reopen(frame, part) for part in value.parts)
