"""Writes down what a translation observed, in the lasting terms that `bundles` replays."""

from types import FunctionType
from typing import Any, NamedTuple

from lanewise.bundles.definitions import essence, is_own_code, namesakes
from lanewise.bundles.excerpts import Excerpt, excerpt_of, quoted
from lanewise.bundles.portraits import fingerprint, portrait
from lanewise.capture.paths import UNWRAPPING, Path, spell
from lanewise.compiler.portable import Portable
from lanewise.ir.nodes import Location


class Unbundled(ValueError):
    """A kernel reads something that a bundle could not recognise again."""


class Observed(NamedTuple):
    """`records` has the text of each definition where the bundle will have its part."""

    records: list[tuple[Any, ...]]
    excerpts: list[Excerpt]

    @property
    def functions(self) -> list[FunctionType]:
        return [item.function for item in self.excerpts]

    def anywhere(self, where: Location | None) -> Location | None:
        """A location by its function, without the calls that Lanewise's own code makes."""
        if where is None:
            return None
        caller = self.anywhere(where.caller)
        if (found := quoted(where, self.excerpts)) is None:
            return caller
        number, where = found
        line = where.line - self.excerpts[number].function.__code__.co_firstlineno + 1
        return where._replace(file=str(number), line=line, caller=caller)


def _definition(excerpt: Excerpt) -> tuple[Any, ...]:
    code, (text, line) = excerpt.function.__code__, excerpt.standalone()
    if (live := essence(code)) not in (found := namesakes(code, text, line)):
        raise Unbundled(f"the code of {code.co_name} is not what its source compiles to")
    return ("code", text, line, found.index(live))


def _plain(path: Path) -> Path:
    """Any kind of array may stand for the one that was built with."""
    return tuple(step for step in path if step not in UNWRAPPING.values())


def _is_our_own_affair(path: Path, objects: dict[Path, Any]) -> bool:
    """A global of one of our functions, which a later release may not have."""
    return path[-1][0] == "global" and is_own_code(objects[path[:-2]])


def observed(portable: Portable, parameters: tuple[str, ...]) -> Observed:
    made, objects = Observed([], []), portable.objects
    for path, description, dynamic, cast in portable.observations:
        kind = description[0]
        if kind in UNWRAPPING or (kind == "fixed" and _is_our_own_affair(path, objects)):
            continue
        record: tuple[Any, ...] | None
        if kind == "same":
            record = (kind, _plain(description[1]))
        elif kind == "code" and is_own_code(objects[path[:-1]]):
            record = ("own code", objects[path].co_name)
        elif kind == "code":
            made.excerpts.append(excerpt_of(objects[path[:-1]]))
            record = _definition(made.excerpts[-1])
        elif (record := portrait(objects[path], description)) is None:
            raise Unbundled(f"{spell(path, parameters)} cannot be described in a bundle")
        else:
            record = fingerprint(record)
        made.records.append((_plain(path), record, dynamic, cast))
    return made
