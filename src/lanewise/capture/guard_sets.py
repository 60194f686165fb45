"""Records the guards of a compilation, and checks them against the live objects of a launch."""

from collections.abc import Iterator, Sequence
from typing import Any

from lanewise.abi.extents import extent_facts
from lanewise.abi.facts import alignment_facts, array_facts, integer_facts
from lanewise.capture import guards
from lanewise.capture.guards import Guard
from lanewise.capture.paths import Path, follow

WIDE_INTEGERS = frozenset({"int", "i64", "u64"})


class GuardSet:
    """Guards in the order they were made, so a parent comes before what is inside it."""

    def __init__(self, roots: dict[Path, Any]) -> None:
        self.objects = dict(roots)  # at each path that has been followed
        self.guards: dict[Path, Guard] = {}
        self._first: dict[int, Path] = {}

    def path_of(self, obj: object) -> Path | None:
        """Where a function, class, module or instance was first guarded."""
        return self._first.get(id(obj))

    def add(self, path: Path, *, dynamic: bool = False, cast: str = "") -> Guard:
        """Guard the object that is now at `path`. Raises as `follow` and `guards.expect` do."""
        if path not in self.guards:
            self.guards[path] = Guard(path, self._expect(path, dynamic, cast), dynamic, cast)
        return self.guards[path]

    def _expect(self, path: Path, dynamic: bool, cast: str) -> guards.Expected:
        value = follow(self.objects, path)
        if not cast and (first := self._first.get(id(value))):
            return guards.Same(first)
        expected = guards.expect(value, dynamic=dynamic, cast=cast)
        if isinstance(expected, guards.HAVE_IDENTITY):
            self._first[id(value)] = path
        return expected

    def failures(self, earlier: Sequence[Guard]) -> Iterator[tuple[Guard, guards.Expected | None]]:
        """Each guard that does not hold, with what is there now. It fills in `objects`."""
        for guard in earlier:
            try:
                found = self._expect(guard.path, guard.dynamic, guard.cast)
            except Exception:  # whatever it is, compiling afresh will report it in the user's terms
                found = None
            if found != guard.expected:
                yield guard, found


def inputs(made: Sequence[Guard]) -> dict[Path, guards.Input]:
    """The run-time arguments of the compiled kernel, in order."""
    return {path: expected for path, expected, _, _ in made if isinstance(expected, guards.Input)}


def facts(
    made: Sequence[Guard],
    objects: dict[Path, Any],
    extent_masks: Sequence[int],
    *,
    alignment: bool = False,
) -> tuple[int, ...]:
    """What the launcher can promise about each input. Of its extents, only what its mask picks."""
    found = []
    for path, expected in inputs(made).items():
        value = objects[path]
        if isinstance(expected, guards.Array):
            found.append(array_facts(value) | (alignment_facts(value) if alignment else 0))
            if extent_masks:
                found[-1] |= extent_facts(value) & extent_masks[len(found) - 1]
        else:
            found.append(integer_facts(int(value)) if expected.name in WIDE_INTEGERS else 0)
    return tuple(found)
