"""Writes the guards of a translation as the records that `bundles.matching` checks."""

from types import FunctionType
from typing import Any, NamedTuple

from lanewise.bundles.excerpts import Excerpt, excerpt_of, quoted
from lanewise.bundles.public_names import is_private, is_private_class, method_names
from lanewise.bundles.stored_guards import (
    Stored,
    checksummed,
    enclosed,
    is_derived_class,
    stored_form,
    translated,
)
from lanewise.capture import bytecode, classes, guards
from lanewise.capture.ownership import has_own_code, is_own
from lanewise.capture.paths import Path, spell
from lanewise.compiler.portable import Portable
from lanewise.ir.nodes import Location


class CannotBundle(ValueError):
    """A kernel reads something that a bundle could not recognise again."""


class Recording(NamedTuple):
    """An entry's guards. A record has a function's text where the bundle will have its part."""

    records: list[tuple[Path, Stored, bool, str]]
    excerpts: list[Excerpt]

    @property
    def functions(self) -> list[FunctionType]:
        return [item.function for item in self.excerpts]

    def relative(self, where: Location | None) -> Location | None:
        """A location by its function, without the calls that Lanewise's own code makes."""
        if where is None:
            return None
        caller = self.relative(where.caller)
        if (found := quoted(where, self.excerpts)) is None:
            return caller
        number, where = found
        line = where.line - self.excerpts[number].function.__code__.co_firstlineno + 1
        return where._replace(file=str(number), line=line, caller=caller)


def _definition(excerpt: Excerpt) -> Stored:
    code, (text, line) = excerpt.function.__code__, excerpt.standalone()
    if not any(same := bytecode.matches(code, text, bytecode.relocatable, line)):
        raise CannotBundle(f"the code of {code.co_name} is not what its source compiles to")
    return ("code", text, line, same.index(True))


def _is_private_method(cls: object, name: str) -> bool:
    return is_private(name) and isinstance(cls, type) and is_own(classes.owner(cls, name))


def _is_internal(guard: guards.Guard, objects: dict[Path, Any]) -> bool:
    """Whether a guard is on a private part of Lanewise, which a later release may not have."""
    path = guard.path
    match path[-1], guard.expected:
        case ("global", _), guards.Named():
            return has_own_code(objects[path[:-2]])
        case (("attr", name), guards.Named()) | (("role", name), _):
            return _is_private_method(objects[path[:-1]], name)
        case ("query", ("holds", _, ("value", name))), _:
            return _is_private_method(type(objects[path[:-1]]), name)
    return is_derived_class(path) and is_private_class(objects[path])


def record_guards(portable: Portable, parameters: tuple[str, ...]) -> Recording:
    made, objects = Recording([], []), portable.objects
    spellings: dict[Path, Path] = {}  # for each path that the bundle spells otherwise
    for guard in (g for g in portable.guards if not _is_internal(g, objects)):
        path, value = guard.path, objects[guard.path]
        stored = translated(path, spellings)
        record: Stored
        match guard.expected:
            case guards.Wrapped(step):  # any kind of array may stand for the one that is here
                spellings[(*path, step)] = stored
                continue
            case guards.Same(first):
                record = ("same", translated(first, spellings))
            case guards.Code() if has_own_code(objects[path[:-1]]):
                for step, steps in enclosed(objects[path[:-1]]).items():
                    spellings[path[:-1] + steps] = (*stored[:-1], step)
                record = ("own code",)
            case guards.Code():
                made.excerpts.append(excerpt_of(objects[path[:-1]]))
                record = _definition(made.excerpts[-1])
            case guards.Named() if names := method_names(value):
                record = ("library", *names)
            case expected if form := stored_form(value, expected):
                record = checksummed(form)
            case _:
                raise CannotBundle(f"{spell(path, parameters)} cannot be described in a bundle")
        made.records.append((stored, record, guard.dynamic, guard.cast))
    return made
