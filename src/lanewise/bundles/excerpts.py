"""Cuts a function out of its file, for a bundle or a library that others will receive.

What is left is its code alone: no comment, docstring or decorator, and nothing of the class, the
function or the statement around it. Lines and columns stay where they were.
"""

import ast
import functools
import re
import tokenize
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from lanewise.capture.syntax_trees import SourceText, find_source
from lanewise.ir.nodes import Location

Position: TypeAlias = tuple[int, int]  # a line from 1, and a column in characters


class Excerpt(NamedTuple):
    function: Any  # as a FunctionType, mypy would take it for a method
    source: SourceText
    node: ast.FunctionDef | ast.Lambda

    @property
    def lines(self) -> list[str]:
        """The function's lines, from that of its first decorator."""
        (first, start), (last, end) = _span(self.source, self.node)
        lines = _uncommented(self.source)[first - 1 : last]
        lines[-1] = lines[-1][:end]
        lines[0] = re.sub(r"\S", " ", lines[0][:start]) + lines[0][start:]
        return [""] * (first - self.function.__code__.co_firstlineno) + lines

    def has_line(self, where: Location) -> bool:
        code = self.function.__code__
        last = self.node.end_lineno or 0
        return code.co_filename == where.file and code.co_firstlineno <= where.line <= last

    def has_column(self, where: Location) -> bool:
        start, end = _span(self.source, self.node)
        return start <= (where.line, where.column) < end

    def standalone(self) -> tuple[str, int]:
        """A module in which the function compiles as it does in its own, and its line there."""
        lines, code = self.lines, self.function.__code__
        if isinstance(self.node, ast.Lambda):
            indent = "  "
            lines = [f"{indent}({lines[0].lstrip()}", *lines[1:]]
            lines[-1] += ")"
        else:
            indent = self.source.lines[self.node.lineno - 1][: self.node.col_offset]
            lines[0] = lines[0] or f"{indent}@_"
        scopes = [*_scopes(code.co_name, code.co_freevars, self._class_name(), indent)]
        text = "".join(f"{line}\n" for line in (*scopes, *lines))
        words = set(re.findall(r"\w+", text))
        imports = (line for name, line in self.source.imports.items() if name in words)
        return text + "".join(imports), len(scopes) + 1

    def _class_name(self) -> str:
        """The name of the innermost class around it, by which its private names are mangled."""
        start, end = _span(self.source, self.node)
        around = [
            (first, item.name)
            for item in _classes(self.source)
            if (first := _span(self.source, item.body[0])[0]) <= start
            and end <= _span(self.source, item)[1]
        ]
        return max(around)[1] if around else ""


def excerpt_of(function: FunctionType) -> Excerpt:
    return Excerpt(function, *find_source(function, trusted=False))


def quoted(where: Location, excerpts: Sequence[Excerpt]) -> tuple[int, Location] | None:
    """The number of the excerpt that holds a location, and the location with that one's text."""
    holders = [number for number, item in enumerate(excerpts) if item.has_line(where)]
    if not holders:
        return None
    number = max(holders, key=lambda number: excerpts[number].has_column(where))
    holder = excerpts[number]
    text = holder.lines[where.line - holder.function.__code__.co_firstlineno]
    return number, where._replace(text=text)


def _scopes(name: str, free: Sequence[str], cls: str, indent: str) -> Iterator[str]:
    """Empty scopes that give a function its free variables and its class. Each had an indent."""
    depth = 0
    if free := [item for item in free if not (cls and item == "__class__")]:
        yield f"def _({', '.join(free)}):"
        if (defined := cls or name).isidentifier() and defined not in free:
            yield f"{indent[:1] if cls else indent}global {defined}"
        depth = 1
    if cls:
        yield f"{indent[:depth]}class {cls}:"
    elif indent and not free:
        yield "if 1:"


def _span(source: SourceText, node: Any) -> tuple[Position, Position]:
    def position(line: int, offset: int) -> Position:
        return line, len(source.lines[line - 1].encode()[:offset].decode(errors="ignore"))

    return position(node.lineno, node.col_offset), position(node.end_lineno, node.end_col_offset)


def _is_lone_string(node: ast.AST) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


@functools.lru_cache(maxsize=64)
def _uncommented(source: SourceText) -> list[str]:
    """The file's lines without comments, and with every string that is a statement left blank."""
    lines = [*source.lines]
    for token in tokenize.generate_tokens((f"{line}\n" for line in source.lines).__next__):
        if token.type == tokenize.COMMENT:
            line, column = token.start
            lines[line - 1] = lines[line - 1][:column].rstrip()
    for node in filter(_is_lone_string, ast.walk(source.tree)):
        (first, start), (last, end) = _span(source, node)
        before, after = lines[first - 1][:start], lines[last - 1][end:]
        if first == last:
            blank = ['""'.ljust(end - start if after else 0)]
        else:
            blank = ['"""', *[""] * (last - first - 1), '"""'.rjust(end if after else 0)]
        lines[first - 1 : last] = (before + "\n".join(blank) + after).split("\n")
    return lines


@functools.lru_cache(maxsize=64)
def _classes(source: SourceText) -> list[ast.ClassDef]:
    return [node for node in ast.walk(source.tree) if isinstance(node, ast.ClassDef)]
