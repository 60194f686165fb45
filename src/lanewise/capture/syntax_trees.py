"""Finds the syntax tree of a live function, and proves that it is the code Python is running."""

import __future__

import ast
import dis
import functools
import importlib.util
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from lanewise.capture import mangling, prompts, source_files

FunctionNode = ast.FunctionDef | ast.Lambda

_ANNOTATIONS_FLAG = __future__.annotations.compiler_flag
_TELLING = ("LOAD_CONST", "LOAD_COMMON", "LOAD_SMALL_INT", "LOAD_GLOBAL", "BINARY_OP", "COMPARE_OP")


class NoSource(Exception):
    """Its arguments are the complaint and the advice."""


class SourceText:
    def __init__(self, filename: str, text: str) -> None:
        self.filename, self.lines = filename, text.split("\n")
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text, filename)
        self._compiled: dict[tuple[int, int], list[CodeType]] = {}

    def find(self, code: CodeType, *, trusted: bool) -> FunctionNode | None:
        line = code.co_firstlineno
        found = [
            (statement, node)
            for statement in self.tree.body
            if first_line(statement) <= line <= (statement.end_lineno or line)
            for node in mangling.functions(statement, line)
            if _is_candidate(node, code)
        ]
        # Of two lambdas on a line, the innermost whose body holds all of the code's positions.
        for statement, node in reversed(found):
            if len(found) == 1 or _covers(node, code):
                if trusted or self._compiles_to(statement, code):
                    return node
        return None

    def moved_to(self, code: CodeType) -> Iterator[str]:
        """Each statement that may define the code, on the lines where it must once have been."""
        body = self.tree.body
        imports = [ast.unparse(n) for n in body if isinstance(n, ast.Import | ast.ImportFrom)]
        for statement in body:
            for node in ast.walk(statement):
                if isinstance(node, FunctionNode) and _name(node) == code.co_name:
                    start = first_line(statement)
                    above = [""] * (code.co_firstlineno - first_line(node) + start - 1)
                    lines = self.lines[start - 1 : statement.end_lineno]
                    yield "\n".join(
                        [*above, *lines, *(i for i in imports if "__future__" not in i)]
                    )

    def _compiles_to(self, statement: ast.stmt, code: CodeType) -> bool:
        # Calls on imported names compile differently, and a notebook compiles statements apart.
        imports: list[ast.stmt] = [
            node for node in self.tree.body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        asserts = _assert_lines(statement) if "@pytest_ar" in _all_names(code) else None
        for number, body in enumerate(([*imports, statement], [statement], self.tree.body)):
            key = (id(statement) if number < 2 else 0, number)
            if key not in self._compiled:
                self._compiled[key] = self._compile(body, code.co_flags & _ANNOTATIONS_FLAG)
            for other in self._compiled[key]:
                same_start = other.co_firstlineno == code.co_firstlineno
                if same_start and _essence(other, asserts) == _essence(code, asserts):
                    return True
        return False

    def _compile(self, body: list[ast.stmt], flags: int) -> list[CodeType]:
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        try:
            with warnings.catch_warnings(action="ignore"):
                code = compile(ast.Module(body, []), self.filename, "exec", flags, True)
        except SyntaxError:
            return []
        return [*_nested(code)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _all_names(code: CodeType) -> set[str]:
    return {name for inner in _nested(code) for name in inner.co_names}


def _assert_lines(statement: ast.stmt) -> frozenset[int]:
    found = (node for node in ast.walk(statement) if isinstance(node, ast.Assert))
    return frozenset(n for node in found for n in range(node.lineno, (node.end_lineno or 0) + 1))


def _essence(code: CodeType, asserts: frozenset[int] | None) -> Any:
    """What must be equal. pytest rewrites `assert`, so there only the other lines can be."""

    def constant(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _essence(value, asserts)
        return value if isinstance(value, frozenset) else repr(value)

    if asserts is None:
        names = (code.co_names, code.co_varnames, code.co_freevars)
        return code.co_code, [*map(constant, code.co_consts)], names, [*code.co_positions()]
    return {
        (tuple(step.positions), repr(constant(step.argval)))
        for step in dis.get_instructions(code)
        if step.positions
        and step.positions.lineno not in asserts
        and step.argval is not None
        and step.opname.startswith(_TELLING)
        and not isinstance(step.argval, CodeType)
    }


def first_line(node: ast.stmt | ast.expr) -> int:
    return min([node.lineno, *(item.lineno for item in getattr(node, "decorator_list", ()))])


def _name(node: FunctionNode) -> str:
    return getattr(node, "name", "<lambda>")


def _is_candidate(node: FunctionNode, code: CodeType) -> bool:
    name = _name(node)
    positional = [item.arg for item in (*node.args.posonlyargs, *node.args.args)]
    return (name, first_line(node)) == (code.co_name, code.co_firstlineno) and positional == [
        *code.co_varnames[: code.co_argcount]
    ]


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


def _texts(function: FunctionType) -> Iterator[str | bytes]:
    filename = function.__code__.co_filename
    source_files.remember(filename)
    yield from source_files.remembered(filename)
    if lines := source_files.cached_lines(function.__code__, function.__globals__):
        yield "\n".join(line.removesuffix("\n") for line in lines)
    yield from prompts.guesses(function.__code__)


def _find_nameless(function: FunctionType) -> tuple[SourceText, FunctionNode] | None:
    """Code that has lost its file name may be in any text that this process has met."""
    code = function.__code__
    source_files.remember(function.__globals__.get("__file__") or "")
    word = code.co_name.strip("<>")
    for filename, data in source_files.everything():
        if word in data if isinstance(data, str) else word.encode() in data:
            if (source := _parse(filename, data)) and (node := source.find(code, trusted=False)):
                return source, node
    return None


def find_source(function: FunctionType, *, trusted: bool) -> tuple[SourceText, FunctionNode]:
    code, met = function.__code__, False
    if code.co_filename == source_files.NAMELESS:
        if found := _find_nameless(function):
            return found
        raise NoSource(
            f"{code.co_name} was pickled without its source",
            "Call it from the kernel by its name, so that it is pickled with the kernel, or "
            "define it in a module that this process can import.",
        )
    for data in _texts(function):
        met = True
        source = _parse(code.co_filename, data)
        if source and (node := source.find(code, trusted=trusted)):
            return source, node
    for data in source_files.remembered(code.co_filename):  # an edit above it may have moved it
        source = _parse(code.co_filename, data)
        for text in source.moved_to(code) if source else ():
            moved = _parse(code.co_filename, text)
            if moved and (node := moved.find(code, trusted=False)):
                return moved, node
    if met and not code.co_filename.startswith("<"):
        raise NoSource(
            f"the source of {code.co_name} in {code.co_filename} has changed since it was imported",
            "Reload its module, or restart Python.",
        )
    raise NoSource(
        f"the source of {code.co_name} ({code.co_filename}) cannot be found",
        "Define it in a .py file or a notebook cell. For generated code, write it to a file, or "
        "put its text in linecache.cache under the file name given to compile().",
    )
