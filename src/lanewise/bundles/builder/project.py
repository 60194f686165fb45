"""Reads `pyproject.toml`, and finds the project's packages. A mistake is a `ValueError`."""

import json
import os
import re
import reprlib
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lanewise.bundles import FILE_NAME
from lanewise.support.diagnostics import did_you_mean

KEYS = ("targets", "packages", "exclude")
# In a project's own folder, these are not what it installs.
_NOT_SHIPPED = re.compile(
    r"tests?|test_.*|.*_test|docs?|examples?|benchmarks?|scripts|tools|build|dist|venv"
    r"|setup|conftest|noxfile|hatch_build"
)


class Package(NamedTuple):
    """A folder of modules, or a lone module. It has one bundle."""

    path: Path
    root: Path  # the folder that it is imported from

    @property
    def bundle(self) -> Path:
        if self.path.is_dir():
            return self.path / FILE_NAME
        return self.path.with_suffix(f".{FILE_NAME}")


class Project(NamedTuple):
    file: Path
    packages: list[Package]
    targets: list[str]
    exclude: list[str]


def split_names(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for name in re.split(r"[\s,;]+", text) if name]


def _find(place: Path | None) -> Path:
    if place is None:
        here = Path.cwd()
        found = (folder for folder in (here, *here.parents) if (folder / "pyproject.toml").exists())
        place = next(found, here)
    if not place.exists():
        raise ValueError(f"there is no folder {place}")
    if place.is_file() and place.suffix != ".toml":
        raise ValueError(f"{place} is not a project. Give the folder that has its pyproject.toml")
    file = place if place.is_file() else place / "pyproject.toml"
    if not file.is_file():
        raise ValueError(f"there is no pyproject.toml in {place}")
    return Path(os.path.abspath(file))


def _document(file: Path) -> dict[str, Any]:
    """Parse the file, which on Windows may have a byte-order mark or be in UTF-16."""
    text = file.read_text(json.detect_encoding(file.read_bytes()), errors="replace")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise ValueError(f"{file} is not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(f"{file} nests its arrays or tables too deeply to be read") from None


def _strings(file: Path, key: str, value: Any) -> list[str]:
    """A setting as a list of strings. One string stands for a list of it."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"{file}: {key} must be a list of strings, not {reprlib.repr(value)}")
    return items


def _table(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _settings(file: Path, document: dict[str, Any]) -> dict[str, list[str]]:
    tools = _table(document, "tool")
    if "lanewise" not in tools:
        names = [f"{a}.{b}" for a in document for b in _table(document, a)] + [*document]
        headings = ("tool.lanewise", "lanewise")
        for name in names:
            if advice := did_you_mean(name.lower(), headings, "[tool.lanewise]", cutoff=0.9):
                raise ValueError(f"{file} has [{name}]. {advice}")
    if not isinstance(table := tools.get("lanewise", {}), dict):
        raise ValueError(f"{file}: tool.lanewise must be one table, headed [tool.lanewise]")
    settings = {}
    for key, value in table.items():
        if key not in KEYS:
            advice = did_you_mean(key.lower(), KEYS) or f"Its keys are {', '.join(KEYS)}."
            raise ValueError(f"{file}: [tool.lanewise] has no key {key!r}. {advice}")
        settings[key] = _strings(file, key, value)
    return settings


def _within(path: Path, root: Path) -> Iterator[Package]:
    """The packages at a path. Those in a namespace, which projects share, have a bundle each."""
    if path.is_file() or any(path.glob("*.py")):
        yield Package(path, root)
    else:
        for inner in _importable(path):
            yield from _within(inner, root)


def _importable(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if (path.name if path.is_dir() else path.name.removesuffix(".py")).isidentifier()
        and (path.is_dir() or path.suffix == ".py")
        and path.stem not in ("__pycache__", "__init__")
    ]


def _named(file: Path, name: str) -> list[Package]:
    home, source = file.parent, file.parent / "src"
    relative = name.strip().replace("\\", "/")
    spellings = (relative, f"{relative}.py", relative.replace(".", "/"))
    tried = (Path(os.path.abspath(top / item)) for top in (home, source) for item in spellings)
    path = next(
        (p for p in tried if os.path.isdir(p) or (p.suffix == ".py" and os.path.exists(p))), None
    )
    if path is None:
        tops = [top for top in (home, source) if top.is_dir()]
        known = (item.relative_to(home).as_posix() for top in tops for item in _importable(top))
        advice = did_you_mean(relative.lower(), known)
        raise ValueError(f"{file}: there is no package {name!r}. {advice}".rstrip())
    if path == source:
        return [package for inner in _importable(path) for package in _within(inner, path)]
    root = source if path.is_relative_to(source) else path.parent
    while root not in (home, source) and (root / "__init__.py").is_file():
        root = root.parent
    return [*_within(path, root)]


def _guessed(file: Path, document: dict[str, Any]) -> list[Package]:
    home = file.parent
    if not isinstance(name := _table(document, "project").get("name", ""), str):
        raise ValueError(f"{file}: project.name must be a string, not {reprlib.repr(name)}")
    name = re.sub(r"[-_.]+", "_", name).lower()
    found = [path for path in _importable(home) if path.stem.lower() == name]
    if not any(next(_within(path, home), None) for path in found):
        if (home / "src").is_dir() and (packages := _named(file, "src")):
            return packages
        shipped = [path for path in _importable(home) if not _NOT_SHIPPED.fullmatch(path.stem)]
        found = [path for path in shipped if (path / "__init__.py").is_file()]
        found = found or [path for path in shipped if path.is_file()]
    return [package for path in found for package in _within(path, home)]


def _hatch_packages(file: Path, document: dict[str, Any]) -> list[str]:
    for table in ("tool.hatch.build.targets.wheel", "tool.hatch.build"):
        value = _table(document, *table.split(".")).get("packages", [])
        if names := _strings(file, f"{table}.packages", value):
            return names
    return []


def read_project(place: Path | None = None) -> Project:
    """Read the project at a place, or else the one that holds the current folder."""
    file = _find(place)
    document = _document(file)
    settings = _settings(file, document)
    names = settings.get("packages") or _hatch_packages(file, document)
    packages = [package for name in names for package in _named(file, name)]
    packages = [*dict.fromkeys(packages if names else _guessed(file, document))]
    if not packages:
        raise ValueError(
            f'{file}: no package was found. Name it: packages = ["src/mine"] in [tool.lanewise]'
        )
    targets = split_names(settings.get("targets", ["cpu"]))
    if not targets:
        raise ValueError(f'{file}: targets is empty. Write targets = ["cpu"], or leave it out')
    exclude = [item.strip().replace("\\", "/") for item in settings.get("exclude", [])]
    return Project(file, packages, targets, exclude)
