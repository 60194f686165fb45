"""Imports a project's modules, and gathers the kernels that this makes."""

import gc
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType
from typing import Any

from lanewise.bundles.builder.project import Package, Project
from lanewise.bundles.builder.scanning import Source, may_hold_kernels, modules_of
from lanewise.declaration.kernels import Declaration
from lanewise.support.scripts import importing


class _Loader(SourceFileLoader):
    """Loads from source alone, since a .pyc file misses an edit that is made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    """Finds the project's own modules, even where another copy of it is installed."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.roots = {item.name.partition(".")[0]: str(item.package.root) for item in sources}

    def owns(self, name: str) -> bool:
        return name.partition(".")[0] in self.roots

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not self.owns(name):
            return None
        spec = PathFinder.find_spec(name, path or [self.roots[name]])
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        return spec


def _import(source: Source) -> None:
    advice = f'To leave it out, write exclude = ["{source.name}"] in [tool.lanewise]'
    with importing(source.path, advice, advice, __file__):
        importlib.import_module(source.name)


def _kernels(sources: Sequence[Source]) -> dict[Package, list[Declaration]]:
    """Each package's kernels, be they in a variable, a class, a dictionary or a closure."""
    homes = {source.name: source.package for source in sources}
    found: dict[Package, list[Declaration]] = {}
    gc.collect()
    for item in gc.get_objects():
        if type(item) is Declaration and (home := homes.get(item.function.__module__)):
            found.setdefault(home, []).append(item)
    for kernels in found.values():
        kernels.sort(key=lambda k: (k.function.__module__, k.function.__code__.co_firstlineno))
    return found


@contextmanager
def imported_kernels(project: Project) -> Iterator[dict[Package, list[Declaration]]]:
    """Import a project and give its kernels. Its modules are forgotten after the block."""
    sources = modules_of(project)
    finder = _Finder(sources)
    for name in finder.roots.keys() & sys.modules.keys():
        raise ValueError(
            f"{project.file}: its package {name!r} has the name of a module that Lanewise uses. "
            "List the right ones as `packages` in [tool.lanewise]"
        )
    saved = sys.argv, sys.path, os.environ.pop("LANEWISE_JIT", None)  # a module may launch
    sys.argv, sys.path = sys.argv[:1], [*dict.fromkeys(finder.roots.values()), *sys.path]
    sys.meta_path.insert(0, finder)
    try:
        for source in may_hold_kernels(sources):
            _import(source)
        yield _kernels(sources)
    finally:
        sys.meta_path.remove(finder)
        sys.argv, sys.path, jit = saved
        os.environ.update({} if jit is None else {"LANEWISE_JIT": jit})
        for name in [*filter(finder.owns, sys.modules)]:
            del sys.modules[name]
