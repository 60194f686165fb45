"""Questions about live objects whose answers are compiled in.

A query is a step of a path, and its answer is a string, a bool, an int or a function. So it is
guarded like any other object, and the launcher, the disk cache and bundles all ask it again. Its
key is its name and then its operands: ("self",) for the object that it starts from, ("path", path),
("class", module, name) or ("value", literal). Bundles store keys, so a name keeps its meaning.
"""

import functools
import json
import operator
from collections.abc import Callable
from typing import Any

from lanewise.capture import classes, numba_classes, numba_containers, numba_queries
from lanewise.language.references import named

CONVERSIONS: dict[str, Callable[[Any], str]] = {"s": str, "r": repr, "a": ascii}


def _format(obj: object, conversion: str, spec: str) -> str:
    return format(CONVERSIONS[conversion](obj) if conversion else obj, spec)


def _format_members(cls: Any, conversion: str, spec: str) -> str:
    return json.dumps([_format(member, conversion, spec) for member in cls.__members__.values()])


def _comparison(name: str) -> Callable[[Any, Any], bool]:
    return lambda a, b: bool(getattr(operator, name)(a, b))


def _members_hold(cls: Any, name: str) -> bool:
    return any(name in vars(member) for member in cls._member_map_.values())


# The launcher asks these at every launch.
LIVE: dict[str, Callable[..., Any]] = {
    "truth": operator.truth,
    "len": len,
    "contains": operator.contains,
    "is": operator.is_,
    "hasattr": hasattr,
    "holds": lambda obj, name: name in vars(obj),
    "isinstance": isinstance,
    "issubclass": issubclass,
    "format": _format,
    "format members": _format_members,
    **{name: _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "numba item types": numba_containers.spelt_types,
    **numba_queries.LIVE,
}
# The answers to these stand while their operands are the same objects, as the launcher checks.
SETTLED: dict[str, Callable[..., Any]] = {
    "inherits": lambda cls, base: base in cls.__mro__,
    "compared fields": classes.compared_fields,
    "shown fields": classes.shown_fields,
    "constructor": classes.constructor_parameters,
    "members hold": _members_hold,
    "boundary": lambda flag: flag._boundary_.name,
    "numba members": numba_classes.members,
    **numba_queries.SETTLED,
}
QUERIES = LIVE | SETTLED


def bound(key: tuple[Any, ...], find: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A query as a function of the object that its step starts from. `find` follows a path."""
    function, (_, *operands) = QUERIES[key[0]], key
    if operands == [("self",)]:
        return function
    readers: dict[str, Callable[..., Any]] = {"path": find, "class": named, "value": lambda x: x}
    position = operands.index(("self",))
    fixed = [readers[kind](*rest) for kind, *rest in operands if kind != "self"]
    leading, trailing = functools.partial(function, *fixed[:position]), fixed[position:]
    return (lambda obj: leading(obj, *trailing)) if trailing else leading
