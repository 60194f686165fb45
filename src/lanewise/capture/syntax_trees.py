"""Finds the source and the syntax tree of live code, proving that it is what Python is running."""

import ast
import dis
import functools
import importlib.util
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from lanewise.capture import bytecode, mangling, prompts, source_files
from lanewise.capture.mangling import first_line

FunctionNode = ast.FunctionDef | ast.Lambda

_TELLING = ("LOAD_CONST", "LOAD_COMMON", "LOAD_SMALL_INT", "LOAD_GLOBAL", "BINARY_OP", "COMPARE_OP")


def has_minus(node: ast.AST) -> bool:
    """Whether a number is written as negative: `-k`, `-k - 1` or `2 * -k`, but not `i - k`."""
    match node:
        case ast.BinOp(op=ast.Mult()):
            return has_minus(node.left) or has_minus(node.right)
        case ast.BinOp():
            return has_minus(node.left)
        case ast.IfExp():
            return has_minus(node.body) or has_minus(node.orelse)
        case ast.BoolOp():
            return any(map(has_minus, node.values))
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def is_negated(node: ast.AST) -> bool:
    """Whether a number is written to fall as its variables rise: `-k`, `-k + 1` or `2 * -k`.

    `-1 + k`, `-k + n` and `-k % 8` have a minus too, but are seldom meant to be negative.
    """
    match node:
        case ast.BinOp(op=ast.Mult()):
            return is_negated(node.left) != is_negated(node.right)
        case ast.BinOp(op=ast.Sub() | ast.FloorDiv()):
            return is_negated(node.left) and not has_minus(node.right)
        case ast.BinOp(op=ast.Add()):
            is_offset = isinstance(node.right, ast.Constant) or is_negated(node.right)
            return is_negated(node.left) and is_offset
        case ast.IfExp():
            return is_negated(node.body) and is_negated(node.orelse)
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


class NoSource(Exception):
    """A function's source cannot be found. The arguments are the complaint and the advice."""


class SourceText:
    """One version of a file or a cell, parsed."""

    def __init__(self, filename: str, text: str) -> None:
        self.filename, self.lines = filename, text.split("\n")
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text, filename)
        self._modules: dict[ast.stmt, list[ast.Module]] = {}

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        """A line that imports each name which the module does. Calls on these compile apart."""
        return {name: f"import {name}\n" for name in sorted(_imported(self.tree)) if name != "*"}

    def statements(self, line: int) -> list[ast.stmt]:
        """The module's own statements that span a line."""
        return [s for s in self.tree.body if first_line(s) <= line <= (s.end_lineno or line)]

    def function(self, code: CodeType) -> FunctionNode | None:
        """The function with the place, the name and the parameters of the code."""
        line = code.co_firstlineno
        there = (node for item in self.statements(line) for node in mangling.functions(item, line))
        found = [node for node in there if _has_header_of(node, code)]
        # Of two lambdas on a line, the innermost whose body holds all of the code's positions.
        return next((n for n in reversed(found) if len(found) == 1 or _covers(n, code)), None)

    def defines(self, code: CodeType) -> bool:
        """Whether compiling this text gives the code."""
        for statement in self.statements(code.co_firstlineno):
            form: bytecode.Form = bytecode.exact
            if "@pytest_ar" in bytecode.names_in(code):
                form = functools.partial(_outside_lines, _assert_lines(statement))
            if any(any(bytecode.matches(code, m, form)) for m in self._compiled_as(statement)):
                return True
        return False

    def _compiled_as(self, statement: ast.stmt) -> list[ast.Module]:
        """The modules that may have held a statement, quickest first. A notebook takes it alone."""
        if statement not in self._modules:
            imports = ast.parse("".join(self.imports.values())).body
            bodies = ([*imports, statement], [statement])
            self._modules[statement] = [*(ast.Module(body, []) for body in bodies), self.tree]
        return self._modules[statement]

    def moved_to(self, code: CodeType) -> Iterator[str]:
        """Each statement that may define the code, on the lines where it must once have been."""
        for statement in self.tree.body:
            for node in ast.walk(statement):
                if isinstance(node, FunctionNode) and _name(node) == code.co_name:
                    start = first_line(statement)
                    above = [""] * (code.co_firstlineno - first_line(node) + start - 1)
                    lines = self.lines[start - 1 : statement.end_lineno]
                    yield "\n".join([*above, *lines, "".join(self.imports.values())])


def _imported(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.alias):
            yield child.asname or child.name.partition(".")[0]
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _imported(child)


def _assert_lines(statement: ast.stmt) -> set[int]:
    found = (node for node in ast.walk(statement) if isinstance(node, ast.Assert))
    return {n for node in found for n in range(node.lineno, (node.end_lineno or 0) + 1)}


def _outside_lines(lines: set[int], code: CodeType) -> object:
    """The form for code whose `assert`s pytest has rewritten: the operands on its other lines."""
    return {
        (step.positions, repr(bytecode.constant(step.argval, bytecode.exact)))
        for step in dis.get_instructions(code)
        if step.positions
        and step.positions.lineno not in lines
        and step.argval is not None
        and step.opname.startswith(_TELLING)
        and not isinstance(step.argval, CodeType)
    }


def _name(node: FunctionNode) -> str:
    return getattr(node, "name", "<lambda>")


def _has_header_of(node: FunctionNode, code: CodeType) -> bool:
    positional = tuple(item.arg for item in (*node.args.posonlyargs, *node.args.args))
    return (_name(node), positional) == (code.co_name, code.co_varnames[: code.co_argcount])


def _covers(node: FunctionNode, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return True
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


@functools.lru_cache(maxsize=64)
def _parse(filename: str, data: str | bytes) -> SourceText | None:
    try:
        text = data if isinstance(data, str) else importlib.util.decode_source(data)
        return SourceText(filename, text.removeprefix("\ufeff").replace("\r\n", "\n"))
    except (SyntaxError, ValueError):
        return None


def _texts(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, str | bytes]]:
    """Each text that may hold the code, with its file's name, likeliest first."""
    filename = code.co_filename
    if filename == source_files.NAMELESS:  # it may be in any text that this process has met
        source_files.remember(namespace.get("__file__") or "")
        word = code.co_name.strip("<>")
        for name, data in source_files.everything():
            if word in data if isinstance(data, str) else word.encode() in data:
                yield name, data
        return
    source_files.remember(filename)
    versions = source_files.remembered(filename)
    yield from ((filename, data) for data in versions)
    if lines := source_files.cached_lines(code, namespace):
        yield filename, "\n".join(line.removesuffix("\n") for line in lines)
    yield from ((filename, data) for data in prompts.guesses(code))
    for data in versions:  # an edit above it may have moved it
        if source := _parse(filename, data):
            yield from ((filename, text) for text in source.moved_to(code))


def source_of(
    code: CodeType, namespace: dict[str, Any], trusted: bool = False
) -> SourceText | None:
    """The text that defines the code. For `trusted` code, a function in the right place will do."""
    for filename, data in _texts(code, namespace):
        source = _parse(filename, data)
        if source and (source.function(code) if trusted else source.defines(code)):
            return source
    return None


def find_source(function: FunctionType, *, trusted: bool) -> tuple[SourceText, FunctionNode]:
    """A function's text and its node there. Raises `NoSource` if there is none."""
    code, file = function.__code__, function.__code__.co_filename
    source = source_of(code, function.__globals__, trusted and file != source_files.NAMELESS)
    if source and (node := source.function(code)):
        return source, node
    if file == source_files.NAMELESS:
        raise NoSource(
            f"{code.co_name} was pickled without its source",
            "Call it from the kernel by its name, so that it is pickled with the kernel, or "
            "define it in a module that this process can import.",
        )
    if not file.startswith("<") and any(_texts(code, function.__globals__)):
        raise NoSource(
            f"the source of {code.co_name} in {file} has changed since it was imported",
            "Reload its module, or restart Python.",
        )
    raise NoSource(
        f"the source of {code.co_name} ({file}) cannot be found",
        "Define it in a .py file or a notebook cell. For generated code, write it to a file, or "
        "put its text in linecache.cache under the file name given to compile().",
    )
