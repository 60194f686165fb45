"""Mangles private names as Python does: within a class `C`, it compiles `__x` as `_C__x`."""

import ast
import copy
from collections.abc import Iterator

# Where a node holds a name that is mangled. The keywords of a call or a class pattern are not.
_NAMES: dict[type[ast.AST], str] = {
    ast.Name: "id",
    ast.Attribute: "attr",
    ast.arg: "arg",
    ast.FunctionDef: "name",
    ast.MatchAs: "name",
    ast.MatchStar: "name",
    ast.Nonlocal: "names",
}


def first_line(node: ast.stmt | ast.expr) -> int:
    """The line of a node, or of its first decorator."""
    return min([node.lineno, *(item.lineno for item in getattr(node, "decorator_list", ()))])


def functions(node: ast.AST, line: int, cls: str = "") -> Iterator[ast.FunctionDef | ast.Lambda]:
    """The functions that span a line, outermost first, with their names as Python sees them."""
    if isinstance(node, ast.stmt | ast.Lambda):
        start = first_line(node)
        if not start <= line <= (node.end_lineno or line):
            return
        if start == line and isinstance(node, ast.FunctionDef | ast.Lambda):
            yield _mangled(node, cls.lstrip("_"))
    for child in ast.iter_child_nodes(node):
        inside = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
        yield from functions(child, line, node.name if inside else cls)  # type: ignore[attr-defined]


def _mangled(function: ast.FunctionDef | ast.Lambda, cls: str) -> ast.FunctionDef | ast.Lambda:
    """A function with its private names mangled, copied if any are. It keeps its own name."""

    def mangle(name: str | None) -> str | None:
        private = name is not None and name.startswith("__") and not name.endswith("__")
        return f"_{cls}{name}" if private else name

    def changes(root: ast.AST) -> Iterator[tuple[ast.AST, str, object]]:
        for node in ast.walk(root):
            if node is not root and (field := _NAMES.get(type(node))):
                old = getattr(node, field)
                new = [*map(mangle, old)] if isinstance(old, list) else mangle(old)
                if new != old:
                    yield node, field, new

    if not cls or next(changes(function), None) is None:
        return function
    function = copy.deepcopy(function)
    for node, field, new in changes(function):
        setattr(node, field, new)
    return function
