"""Decides, without running them, which of a project's modules may make a kernel when imported.

A *maker* is a name whose use may make one: `kernel`, `options`, and every function, class, variable
or alias in the project whose definition uses a maker. Names are not resolved, so this errs towards
importing. A module may hold a kernel if what it runs at import uses a maker.
"""

import ast
import fnmatch
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lanewise.bundles.builder.project import Package, Project

# Importing these would start a program, or need a test runner.
_ALWAYS_EXCLUDED = ("*/__main__.py", "*/conftest.py", "*/tests", "*/test_*.py")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Source(NamedTuple):
    name: str
    path: Path
    package: Package


class _Summary(NamedTuple):
    definitions: list[tuple[str, set[str]]]  # each name, with those that its definition uses
    at_import: set[str]


def _is_excluded(source: Source, project: Project) -> bool:
    """Whether a pattern names a module or its package, by name or by a relative path."""
    path, root, spellings = source.path, source.package.root, [source.name]
    for place in (path, *path.parents[: len(path.relative_to(root).parts) - 1]):
        tops = [top for top in (project.file.parent, root) if place.is_relative_to(top)]
        spellings += [place.relative_to(top).as_posix() for top in tops]
        spellings.append(".".join(place.relative_to(root).parts))
    inside = path.relative_to(source.package.path.parent)
    return any(
        fnmatch.fnmatchcase(spelling, pattern.removeprefix("./").rstrip("/"))
        for spelling in spellings
        for pattern in project.exclude
    ) or any(place.match(item) for place in (inside, *inside.parents) for item in _ALWAYS_EXCLUDED)


def modules_of(project: Project) -> list[Source]:
    found = []
    for package in project.packages:
        for path in sorted(package.path.rglob("*.py")) if package.path.is_dir() else [package.path]:
            parts = path.relative_to(package.root).with_suffix("").parts
            source = Source(".".join(parts).removesuffix(".__init__"), path, package)
            if all(map(str.isidentifier, parts)) and not _is_excluded(source, project):
                found.append(source)
    return found


def _never_at_import(test: ast.expr) -> bool:
    text = ast.unparse(test)
    return text in ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")


def _uses(node: ast.AST, *, at_import: bool) -> Iterator[str]:
    """The names that a node reads, with ".name" for `x.name`. Launching a kernel is no use."""
    pending = [node]
    while pending:
        match node := pending.pop():
            case ast.Name(name, ast.Load()):
                yield name
            case ast.Attribute(owner, name, ast.Load()):
                yield f".{name}"
                pending.append(owner)
            case ast.Call(ast.Subscript(_, shape), arguments, keywords):
                pending += [shape, *arguments, *keywords]
            case ast.If(test) if _never_at_import(test):
                pending += node.orelse
            case _ if at_import and isinstance(node, _FUNCTIONS):
                pending += [*getattr(node, "decorator_list", ()), node.args]
            case _:
                pending += ast.iter_child_nodes(node)


def _definitions(tree: ast.Module) -> Iterator[tuple[str, set[str]]]:
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef(name, _, body):
                yield name, {use for item in body for use in _uses(item, at_import=False)}
            case ast.ClassDef(name):
                yield name, {*_uses(node, at_import=False)}
                pending += node.body
            case ast.Assign(_, value) | ast.AnnAssign(_, _, ast.expr() as value):
                for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
                    if isinstance(target, ast.Name):
                        yield target.id, {*_uses(value, at_import=False)}
            case ast.alias(name, str(alias)):
                yield alias, {name}
            case _ if not isinstance(node, ast.expr):
                pending += ast.iter_child_nodes(node)


def _summary(source: Source, text: bytes) -> _Summary:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, source.path)
    except (SyntaxError, ValueError, RecursionError):  # if it matters, importing it will say why
        return _Summary([], {"kernel"} if b"kernel" in text else set())
    return _Summary([*_definitions(tree)], {*_uses(tree, at_import=True)})


def may_hold_kernels(sources: Sequence[Source]) -> list[Source]:
    tops = {"lanewise", *(source.name.partition(".")[0] for source in sources)}
    # A module that imports neither Lanewise nor the project has other things called `kernel`.
    names = "|".join(map(re.escape, sorted(tops)))
    related = re.compile(rf"\bfrom\s*\.|\b(from|import)\b[^\n]*\b({names})\b".encode())
    texts = {source: source.path.read_bytes() for source in sources}
    summaries = {s: _summary(s, text) for s, text in texts.items() if related.search(text)}
    definitions = [pair for summary in summaries.values() for pair in summary.definitions]
    makers = {"kernel", ".kernel", ".options"}
    while new := {name for name, uses in definitions if name not in makers and uses & makers}:
        makers |= new | {f".{name}" for name in new}
    return [source for source, summary in summaries.items() if summary.at_import & makers]
