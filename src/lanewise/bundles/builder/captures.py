"""Names the captured values that are compiled into a bundle, for the project's author to see."""

import enum
import reprlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from lanewise.bundles import imported_name
from lanewise.capture import guards
from lanewise.capture.bytecode import names_in
from lanewise.capture.ownership import has_own_code, package_of
from lanewise.capture.paths import Path, spell
from lanewise.compiler.portable import Portable
from lanewise.language.structs import field_names

# These steps lead to what the compiler asked about an object, and not to a part of it.
_QUESTIONS = ("role", "query", "redefined")

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


def _line(path: Path, objects: dict[Path, Any], parameters: tuple[str, ...], shown: str) -> str:
    """A captured value's line in the list. Empty for an argument, or a value of our own."""
    for length in range(len(path) - 1, 0, -1):
        owner, (_, key), rest = objects[path[:length]], path[length], path[length + 1 :]
        if isinstance(owner, ModuleType):
            return f"{imported_name(owner.__name__)}.{spell(path[length:], parameters)} = {shown}"
        if not isinstance(owner, FunctionType) or not rest:
            continue
        if has_own_code(owner):
            return ""
        code, home = owner.__code__, imported_name(str(owner.__globals__.get("__name__")))
        if key == "__globals__":
            return f"{home}.{spell(rest, parameters)} = {shown}"
        if key == "__closure__":
            return f"{spell(rest, parameters)} = {shown}, in {home}.{code.co_qualname}"
        if key in ("__defaults__", "__kwdefaults__"):
            name = rest[0][1]
            name = name if isinstance(name, str) else code.co_varnames[: code.co_argcount][name]
            inside = spell((("cell", name), *rest[1:]), parameters)
            return f"{inside} = {shown}, a default of {home}.{code.co_qualname}"
    return "" if path[0][0] == "argument" else f"{spell(path, parameters)} = {shown}"


def captured_values(portable: Portable, parameters: tuple[str, ...]) -> Iterator[str]:
    """A line for each captured value that is compiled in.

    A struct is read whole. A string in it that no code names may be secret, so is not shown.
    """
    objects = portable.objects
    named = set[str]().union(*(names_in(x) for x in objects.values() if isinstance(x, CodeType)))
    for path, expected, *_ in portable.guards:
        value, (step, key) = objects[path], path[-1]
        if isinstance(value, enum.EnumType) and isinstance(expected, guards.Class):
            members: dict[str, Any] = dict(value.__members__)
            home = f"{imported_name(value.__module__)}.{value.__qualname__}"
            for name in sorted(named & members.keys()):
                yield f"{home}.{name} = {_short.repr(members[name].value)}"
        elif (
            isinstance(expected, guards.COMPILED_IN)
            and value is not None
            and step not in _QUESTIONS
            and ("contents", "columns") not in path  # whose text only gives the arrays' form
            and package_of(type(objects.get(path[:-1]))) != "numba"  # the state of a decorator
        ):
            is_field = field_names(type(objects.get(path[:-1]))) is not None
            is_hidden = type(value) is str and is_field and key not in named
            shown = "a string" if is_hidden else _short.repr(value)
            if line := _line(path, objects, parameters, shown):
                yield line
