"""The record of everything that one compilation read from Python."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lanewise.abi.facts import alignment_facts, array_facts, integer_facts
from lanewise.capture.descriptions import Description, describe
from lanewise.capture.paths import Path, follow

# Objects that have one identity however they are reached. What is inside them is recorded under
# the first path only, so the other paths must keep leading to the same object.
_SHARED = frozenset({"function", "class", "module", "object"})
WIDE_INTEGERS = frozenset({"int", "i64", "u64"})


class Observation(NamedTuple):
    path: Path
    description: Description  # ("same", path) for an object that was met before
    dynamic: bool = False
    cast: str = ""


class Manifest:
    """Observations in the order they were made, so a parent comes before what is inside it."""

    def __init__(self, roots: dict[Path, Any]) -> None:
        self.objects = dict(roots)
        self.observations: dict[Path, Observation] = {}
        self._first: dict[int, Path] = {}

    def path_of(self, obj: object) -> Path | None:
        """Where a function, class, module or instance was first observed."""
        return self._first.get(id(obj))

    def observe(self, path: Path, *, dynamic: bool = False, cast: str = "") -> Observation:
        """Look at the object at `path`, and return the observation that stands for it."""
        if path not in self.observations:
            value = follow(self.objects, path)
            description = describe(value, dynamic=dynamic, cast=cast)
            if description[0] in _SHARED and self._first.setdefault(id(value), path) != path:
                description = ("same", self._first[id(value)])
            self.observations[path] = Observation(path, description, dynamic, cast)
        found = self.observations[path]
        return self.observations[found.description[1]] if found.description[0] == "same" else found


def differences(
    observations: Sequence[Observation], objects: dict[Path, Any]
) -> Iterator[tuple[Observation, Description]]:
    """Each observation that no longer holds, with what is there now. Fills in `objects`."""
    seen: set[int] = set()
    for observation in observations:
        path, expected, dynamic, cast = observation
        try:
            value = follow(objects, path)
            if expected[0] == "same" and value is objects.get(expected[1]):
                continue
            found = describe(value, dynamic=dynamic, cast=cast)
        except Exception:  # whatever it is, compiling afresh will report it in the user's terms
            yield observation, ("missing",)
            continue
        if found[0] in _SHARED:
            found = ("same",) if id(value) in seen else found
            seen.add(id(value))
        if found != expected:
            yield observation, found


def inputs(observations: Sequence[Observation]) -> list[Observation]:
    """The run-time arguments of the compiled kernel, in order."""
    return [item for item in observations if item.description[0] in ("scalar", "array")]


def facts(
    observations: Sequence[Observation], objects: dict[Path, Any], *, alignment: bool = False
) -> tuple[int, ...]:
    """What the launcher can promise about each input."""
    found = []
    for path, (kind, name, *_), _dynamic, _cast in inputs(observations):
        if kind == "array":
            array = objects[path]
            found.append(array_facts(array) | (alignment_facts(array) if alignment else 0))
        else:
            found.append(integer_facts(int(objects[path])) if name in WIDE_INTEGERS else 0)
    return tuple(found)
