"""Replays what a bundled kernel observed at its build, to see that it all still holds."""

from types import FunctionType
from typing import Any

from lanewise.bundles import legacy
from lanewise.bundles.container import Bundle, frozen
from lanewise.bundles.definitions import is_defined_by, is_own_code
from lanewise.bundles.portraits import fingerprint, name_of, portrait
from lanewise.capture.descriptions import qualified_name
from lanewise.capture.manifest import Manifest
from lanewise.capture.paths import UNWRAPPING, Path


class Mismatch(Exception):
    """The first observation that does not hold."""

    def __init__(self, position: int, path: Path, edited_class: str) -> None:
        self.position, self.path = position, path
        self.edited_class = edited_class  # its name, if the class is the one that was built with


def _edited_class(expected: tuple[Any, ...], found: Any) -> str:
    is_it = expected[0] == "class" and isinstance(found, type) and expected[1] == name_of(found)
    return found.__name__ if is_it else ""


def _moved(path: Path, arrays: dict[Path, Path]) -> Path:
    for length in range(len(path), 0, -1) if arrays else ():
        if path[:length] in arrays:
            return arrays[path[:length]] + path[length:]
    return path


class Replay:
    """The manifest that compiling here would have made. Raises `Mismatch` if there is none."""

    def __init__(self, bundle: Bundle, entry: dict[str, Any], roots: dict[Path, Any]) -> None:
        self.bundle, self.manifest = bundle, Manifest(roots)
        self.objects = self.manifest.objects
        self.arrays: dict[Path, Path] = {}  # the way to the NumPy array inside each other kind
        self.functions: list[FunctionType] = []  # by the numbers that locations have for files
        for position, (path, expected, dynamic, cast) in enumerate(frozen(entry["observed"])):
            try:
                holds = self.holds(path, expected, dynamic, cast)
            except Exception:  # whatever it is, compiling afresh will report it in the user's terms
                holds = False
            if not holds:
                found = self.objects.get(_moved(path, self.arrays))
                raise Mismatch(position, path, _edited_class(expected, found))
        self.observations = (*self.manifest.observations.values(),)
        # The name that each exception class has here, by its name at the build.
        self.errors = {
            name_of(cls).replace(":", "."): qualified_name(cls)
            for cls in self.objects.values()
            if isinstance(cls, type) and issubclass(cls, BaseException)
        }

    def observe(self, path: Path, dynamic: bool, cast: str) -> tuple[Any, ...]:
        self.manifest.observe(path, dynamic=dynamic, cast=cast)
        return self.manifest.observations[path].description

    def holds(self, stored: Path, expected: tuple[Any, ...], dynamic: bool, cast: str) -> bool:
        path, objects = _moved(stored, self.arrays), self.objects
        found = self.observe(path, dynamic, cast)
        while expected[0] == "array" and found[0] in UNWRAPPING:
            self.arrays[stored] = path = (*path, UNWRAPPING[found[0]])
            found = self.observe(path, dynamic, cast)
        match expected:
            case ("same", first):
                return found == ("same", _moved(first, self.arrays))
            case ("own code", name):
                return is_own_code(objects[path[:-1]]) and objects[path].co_name == name
            case ("code", text, line, ordinal):
                self.functions.append(objects[path[:-1]])
                return is_defined_by(self.functions[-1], self.bundle.text(text), line, ordinal)
        if self.bundle.is_legacy:
            found = legacy.restated(objects, path, found, expected)
            return portrait(objects[path], found) == expected
        whole = portrait(objects[path], found)
        return whole is not None and fingerprint(whole) == expected
