"""The state of each object, among a frame's variables.

The variable with an object's name holds its `Header`, and `name.field` holds a field. Where paths
meet on which a variable means different objects, it means a new one that *may be* any of those.
Each has its own copy of the state, so a change to one loses the others: using them is an error.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from lanewise.errors import CompileError
from lanewise.frontend import closures
from lanewise.frontend.context import Frame, Unit
from lanewise.frontend.values import (
    Composite,
    Handle,
    Identity,
    Static,
    Val,
    holds_handle,
    holds_iterator,
)

Variables = dict[str, Val]
PREFIX = "@"
# The objects that a function is given have these names, so that one translation serves any.
GIVEN = f"{PREFIX}given"


@dataclass(frozen=True)
class Header(Val):
    """An object's fields and the objects that it may be. `error` may say why it is lost."""

    cls: Static
    fields: tuple[str, ...] = ()
    aliases: frozenset[str] = frozenset()
    is_lost: bool = False
    error: CompileError | None = field(default=None, compare=False)
    may_be_tuple: bool = False  # a list that stands for a tuple on some path


class WithState(Composite):
    """A value and hidden variables, on their way into or out of a function. The tag names those."""

    tag: tuple[str, ...]

    def variables(self) -> Variables:
        return dict(zip(self.tag, self.parts[1:], strict=True))


def is_state(name: str) -> bool:
    return name[0] == PREFIX


def names_in(variables: Variables) -> list[str]:
    return [name for name, value in variables.items() if isinstance(value, Header)]


def new_name(unit: Unit) -> str:
    unit.objects += 1
    return f"{PREFIX}{unit.objects}"


def header(variables: Variables, name: str) -> Header:
    found = variables[name]
    assert isinstance(found, Header)
    return found


def fields_in(variables: Variables, name: str) -> Variables:
    return {key: variables[f"{name}.{key}"] for key in header(variables, name).fields}


def entries(name: str, head: Header, values: Mapping[str, Val]) -> Variables:
    return {name: head} | {f"{name}.{key}": value for key, value in values.items()}


def create(frame: Frame, cls: Static, values: Mapping[str, Val], name: str = "") -> Handle:
    name = name or new_name(frame.unit)
    frame.variables = frame.variables | entries(name, Header(cls, tuple(values)), values)
    return Handle((), Identity(name, cls))


def fields(frame: Frame, target: Handle) -> Variables:
    found = frame.variables.get(target.name)
    if isinstance(found, Header) and not found.is_lost:
        return fields_in(frame.variables, target.name)
    if isinstance(found, Header) and found.error:
        raise found.error
    noun = target.describe().removeprefix("a ")
    raise frame.error(
        f"this {noun} may have been changed under another name, depending on the path taken",
        f"A kernel must know which {noun} a name means. Change it in each branch, or after the\n"
        "  branch or loop that chose it, use only the name that was assigned there.",
    )


def restate(frame: Frame, target: Handle, values: Mapping[str, Val]) -> None:
    """Replace all of an object's fields, with no effect on the objects that it may be."""
    old = header(frame.variables, target.name)
    is_same = old.fields == tuple(values) and not old.is_lost
    new = old if is_same else replace(old, fields=tuple(values), is_lost=False, error=None)
    frame.unbind(*(f"{target.name}.{key}" for key in old.fields if key not in values))
    frame.variables |= entries(target.name, new, values)


def require_known_class(frame: Frame, value: Val) -> None:
    """Refuse a list that may be a tuple, for a use in which the two differ."""
    if isinstance(value, Handle):
        fields(frame, value)
        if header(frame.variables, value.name).may_be_tuple:
            raise frame.error(
                "this is a list on one path and a tuple on another, which differ here",
                "Put tuple(...) or list(...) around one of them. A starred target is a list.",
            )


def of_same_class(frame: Frame, made: Val, *sources: Val) -> Val:
    """Note that a slice, a sum or a repetition may be a tuple, if all that it came from may."""
    headers = (frame.variables[s.name] if isinstance(s, Handle) else None for s in sources)
    if isinstance(made, Handle) and all(isinstance(h, Header) and h.may_be_tuple for h in headers):
        marked = replace(header(frame.variables, made.name), may_be_tuple=True)
        frame.variables = frame.variables | {made.name: marked}
    return made


def touch(frame: Frame, target: Handle) -> None:
    """Note that an object is about to change, which loses those that it may be."""
    require_known_class(frame, target)
    own = header(frame.variables, target.name)
    if own.aliases:
        for name in sorted(own.aliases & frame.variables.keys()):
            lose(frame, name)
        frame.variables = frame.variables | {target.name: replace(own, aliases=frozenset())}


def change(frame: Frame, target: Handle, values: Mapping[str, Val]) -> None:
    touch(frame, target)
    restate(frame, target, fields(frame, target) | dict(values))


def lose(frame: Frame, name: str, error: CompileError | None = None) -> None:
    lost = Header(header(frame.variables, name).cls, is_lost=True, error=error)
    frame.variables = frame.variables | {name: lost}


def may_be(frame: Frame, a: Handle, b: Handle) -> bool:
    fields(frame, a), fields(frame, b)
    return b.name in header(frame.variables, a.name).aliases


def keepable(frame: Frame, value: Val) -> Val:
    """Prepare a value to be kept in an object, where it may be read at any later time."""
    if holds_iterator(value):
        raise frame.error(
            "a list or an object cannot hold an iterator in a kernel", "Keep list(...) of it."
        )
    return closures.detached(frame, value)


def is_unchanged(before: Variables, after: Variables) -> bool:
    return all(after.get(name) is value for name, value in before.items() if is_state(name))


def _handles(value: Val) -> Iterator[Handle]:
    if isinstance(value, Handle):
        yield value
    elif holds_handle(value):
        for part in value.parts:
            yield from _handles(part)


def _reachable(variables: Variables, names: Iterable[str], *, aliases: bool) -> list[str]:
    found = dict[str, None]()

    def visit(name: str) -> None:
        if name in variables and name not in found:
            found[name] = None
            for value in fields_in(variables, name).values():
                for inner in _handles(value):
                    visit(inner.name)
            for other in sorted(header(variables, name).aliases) if aliases else ():
                visit(other)

    for name in names:
        visit(name)
    return [*found]


def named(variables: Variables) -> list[str]:
    """List the objects that a variable leads to."""
    own = (value for name, value in variables.items() if not is_state(name))
    return _reachable(variables, (h.name for value in own for h in _handles(value)), aliases=False)


def _state(variables: Variables, names: Iterable[str]) -> Variables:
    found: Variables = {}
    for name in names:
        found |= entries(name, header(variables, name), fields_in(variables, name))
    return found


def _renamed(value: Val, names: Mapping[str, str]) -> Val:
    if isinstance(value, Header):
        return replace(value, aliases=frozenset(names[n] for n in value.aliases if n in names))
    if isinstance(value, Handle):
        return Handle((), Identity(names.get(value.name, PREFIX), value.cls))
    if holds_handle(value):
        return value.with_parts([_renamed(part, names) for part in value.parts])
    return value


def _renamed_state(state: Variables, names: Mapping[str, str]) -> Variables:
    split = ((key.partition("."), value) for key, value in state.items())
    return {names[name] + dot + key: _renamed(value, names) for (name, dot, key), value in split}


def sent(frame: Frame, value: Val) -> tuple[WithState, dict[str, str]]:
    """Pack arguments with their objects. Also give the caller's name for each of those."""
    own = _reachable(frame.variables, (h.name for h in _handles(value)), aliases=True)
    names = {name: f"{GIVEN}{k}" for k, name in enumerate(own)}
    state = _renamed_state(_state(frame.variables, own), names)
    packed = WithState([_renamed(value, names), *state.values()], tuple(state))
    return packed, {given: name for name, given in names.items()}


def returned(frame: Frame, result: Val, given: Variables) -> Val:
    """Pack a function's result with its new objects, and what it has changed of those `given`."""
    roots = [*names_in(given), *(handle.name for handle in _handles(result))]
    state = _state(frame.variables, _reachable(frame.variables, roots, aliases=False))
    state = {name: value for name, value in state.items() if value is not given.get(name)}
    return WithState([result, *state.values()], tuple(state)) if roots else result


def received(frame: Frame, result: Val, names: Mapping[str, str]) -> Val:
    """Unpack what a call has `returned`."""
    if not isinstance(result, WithState):
        return result
    state = result.variables()
    names = {name: names.get(name) or new_name(frame.unit) for name in [*names, *names_in(state)]}
    frame.variables = frame.variables | _renamed_state(state, names)
    return _renamed(result.parts[0], names)
