"""Questions about live objects whose answers are compiled in.

A query is a step of a path, and its answer is a string, a bool or an int. So it is guarded like any
other object, and the launcher, the disk cache and bundles all ask it again. Its key is its name and
then its operands: ("self",) for the object that the step starts from, ("path", path),
("class", module, name) or ("value", literal). Bundles store keys, so a name keeps its meaning.
"""

import functools
import inspect
import json
import operator
from collections.abc import Callable
from typing import Any

from lanewise.capture import classes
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


def _numba_type(type_: Any) -> str:
    return f"{type_.dtype}[{type_.ndim}]" if hasattr(type_, "ndim") else str(type_)


def _numba_options(dispatcher: Any) -> str:
    options = {name: str(value) for name, value in dispatcher.targetoptions.items() if value}
    return json.dumps(options | ({"locals": "True"} if dispatcher.locals else {}), sort_keys=True)


def _numba_signatures(dispatcher: Any) -> str:
    found = dispatcher.nopython_signatures
    return json.dumps([[*map(_numba_type, (*one.args, one.return_type))] for one in found])


def _numba_rebound(dispatcher: Any) -> str:
    """A name of a function or a module that has changed since Numba compiled it in, if any."""
    function = dispatcher.py_func
    code, resolve = function.__code__, dispatcher.typingctx.resolve_value_type
    lines = {(code.co_filename, line) for *_, line in code.co_lines()}  # the rest was inlined
    captured = inspect.getclosurevars(function)
    current = {**captured.builtins, **captured.globals, **captured.nonlocals}
    for overload in dispatcher.overloads.values():
        typed = overload.type_annotation  # only text, if it came from Numba's cache
        modules: dict[str, Any] = {}  # by the variables that hold them
        for block in getattr(typed, "blocks", {}).values():
            for statement in block.body:
                if (statement.loc.filename, statement.loc.line) not in lines:
                    continue
                read: Any = getattr(statement, "value", None)
                if type(read).__name__ in ("Global", "FreeVar"):
                    name, now = read.name, current.get(read.name)
                elif getattr(read, "op", "") == "getattr" and read.value.name in modules:
                    name, now = read.attr, getattr(modules[read.value.name], read.attr, None)
                else:
                    continue
                if inspect.ismodule(now):
                    modules[statement.target.name] = now
                elif not callable(now):
                    continue
                if resolve(now) != typed.typemap[statement.target.name]:
                    return str(name)
    return ""


# The launcher asks these at every launch.
LIVE: dict[str, Callable[..., Any]] = {
    "truth": operator.truth,
    "len": len,
    "contains": operator.contains,
    "hasattr": hasattr,
    "holds": lambda obj, name: name in vars(obj),
    "isinstance": isinstance,
    "issubclass": issubclass,
    "format": _format,
    "format members": _format_members,
    **{name: _comparison(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
# The answers to these stand while their operands are the same objects, as the launcher checks.
SETTLED: dict[str, Callable[..., Any]] = {
    "inherits": lambda cls, base: base in cls.__mro__,
    "compared fields": classes.compared_fields,
    "shown fields": classes.shown_fields,
    "constructor": classes.constructor_parameters,
    "members hold": _members_hold,
    "boundary": lambda flag: flag._boundary_.name,
    "numba options": _numba_options,
    "numba signatures": _numba_signatures,
    "numba rebound": _numba_rebound,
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
