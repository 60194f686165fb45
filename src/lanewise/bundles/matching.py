"""Checks the guards of a bundle's entry against the live objects of a launch."""

import itertools
from types import FunctionType
from typing import Any, NamedTuple

from lanewise.bundles import migration
from lanewise.bundles.artefacts import is_sourceless
from lanewise.bundles.container import Bundle, frozen
from lanewise.bundles.public_names import method_names, name_of
from lanewise.bundles.stored_guards import Stored, enclosed, stored_form, translated
from lanewise.capture import bytecode, guards
from lanewise.capture.guard_sets import GuardSet
from lanewise.capture.ownership import has_own_code
from lanewise.capture.paths import Path, follow

# A lone .pyc file may have been compiled with any of Python's -O flags.
_OPTIMISATIONS = (0, 1, 2)
_PUBLIC_VERSION = 3  # the first to name nothing private of the library


class Mismatch(NamedTuple):
    """The first stored guard that does not hold."""

    position: int
    path: Path
    edited_class: str  # its name, if the class is the one that was built with


class Matcher:
    """Makes from an entry's stored guards those that compiling here would have made."""

    def __init__(self, bundle: Bundle, entry: dict[str, Any], roots: dict[Path, Any]) -> None:
        self.bundle, self.entry, self._made = bundle, entry, GuardSet(roots)
        self.objects = self._made.objects
        self.functions: list[FunctionType] = []  # by the numbers that locations have for files
        self._live: dict[Path, Path] = {}  # for each stored path that is spelled otherwise here

    @property
    def guards(self) -> tuple[guards.Guard, ...]:
        return (*self._made.guards.values(),)

    def mismatch(self) -> Mismatch | None:
        for position, (path, record, dynamic, cast) in enumerate(frozen(self.entry["observed"])):
            try:
                if self._holds(path, record, dynamic, cast):
                    continue
            except Exception:  # whatever it is, compiling afresh will report it in the user's terms
                pass
            path = translated(path, self._live)
            match record, self.objects.get(path):
                case ("class", name, *_), type() as found if name == name_of(found):
                    return Mismatch(position, path, found.__name__)
            return Mismatch(position, path, "")
        return None

    def _holds(self, stored: Path, record: Stored, dynamic: bool, cast: str) -> bool:
        path, objects, version = translated(stored, self._live), self.objects, self.bundle.version
        is_old = version < _PUBLIC_VERSION
        if is_old and migration.is_obsolete(objects, path, record, version):
            return True
        found, value = self._made.add(path, dynamic=dynamic, cast=cast).expected, objects[path]
        match record:
            case ("array", *_) if isinstance(found, guards.Wrapped):  # any kind of array will do
                self._live[stored] = (*path, found.step)
                return self._holds(stored, record, dynamic, cast)
            case ("same", first):
                return value is follow(objects, translated(first, self._live))
            case ("library", *names):
                return any(name in names for name in method_names(value))
            case ("own code", *_):
                for step, steps in enclosed(wrapper := objects[path[:-1]]).items():
                    spelling = migration.CELLS.get(step, steps) if is_old else (step,)
                    self._live[stored[:-1] + spelling] = path[:-1] + steps
                return has_own_code(wrapper)
            case ("code", text, line, ordinal):
                self.functions.append(objects[path[:-1]])
                return _is_defined_by(self.functions[-1], self.bundle.text(text), line, ordinal)
        former = migration.former_forms(objects, path, found, record, version) if is_old else ()
        forms = itertools.chain([stored_form(value, found)], former)
        return any(form and migration.is_stored_as(record, form, version) for form in forms)


def _is_defined_by(function: FunctionType, text: str, line: int, ordinal: int) -> bool:
    """Whether a stored text defines the function. `ordinal` picks among lambdas on one line."""
    levels = _OPTIMISATIONS if is_sourceless(function) else (-1,)
    found = (
        bytecode.matches(function.__code__, text, bytecode.relocatable, line, k) for k in levels
    )
    return any(same[ordinal : ordinal + 1] == [True] for same in found)
