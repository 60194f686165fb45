"""Finds the user's source for a running frame: its syntax tree, and its place for a message."""

import ast
import dis
import os
import sys
import weakref
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any, Generic, TypeVar

from lanewise import interpreter, language
from lanewise.capture.source_files import cached_lines
from lanewise.capture.syntax_trees import SourceText, source_of
from lanewise.language.semantics import MARKER, semantics_of
from lanewise.support.diagnostics import columns, trace

T = TypeVar("T")
Span = tuple[int | None, int | None, int | None, int | None]

_STANDARD = (os.path.dirname(os.__file__), "<frozen")
# This device, and the plain-Python meaning of the language, which it runs.
_IMPLEMENTATION = tuple(folder + os.sep for folder in (*interpreter.__path__, *language.__path__))


class CodeCache(Generic[T]):
    """Caches a fact about a code object by identity: equal code may come from different files."""

    def __init__(self, compute: Callable[[CodeType], T]) -> None:
        self._compute = compute
        self._known: dict[int, T] = {}

    def __call__(self, code: CodeType) -> T:
        key = id(code)
        if key not in self._known:
            self._known[key] = self._compute(code)
            weakref.finalize(code, self._known.pop, key, None)
        return self._known[key]


def is_internal(frame: FrameType) -> bool:
    """Whether a frame touches arrays on behalf of its caller, whose line is the one to report."""
    file = frame.f_code.co_filename
    return file.startswith(_IMPLEMENTATION) or semantics_of(frame.f_globals).untraced


def user_frame(frame: FrameType) -> FrameType:
    """Find the nearest frame, from `frame` outwards, that runs the user's code."""
    # Every access comes here, so a user's frame is told without calling a Python function.
    while frame.f_code.co_filename.startswith(_IMPLEMENTATION) or (
        MARKER in frame.f_globals and semantics_of(frame.f_globals).untraced
    ):
        if frame.f_back is None:
            break
        frame = frame.f_back
    return frame


def is_support_module(namespace: dict[str, Any]) -> bool:
    """Whether these globals are Python's, NumPy's or this device's, and so not kernel code."""
    package = str(namespace.get("__name__")).partition(".")[0]
    file = namespace.get("__file__") or "<frozen"
    if package in sys.stdlib_module_names:
        return file.startswith(_STANDARD)
    is_untraced = file.startswith(_IMPLEMENTATION) or semantics_of(namespace).untraced
    return is_untraced or package in ("numpy", "ml_dtypes")


@CodeCache
def spans(code: CodeType) -> list[Span]:
    """The source range of each two-byte unit of bytecode: lines, then columns."""
    return list(code.co_positions())


def span_at(code: CodeType, offset: int) -> Span:
    return spans(code)[offset // 2]


@CodeCache
def _source(code: CodeType) -> SourceText | None:
    return source_of(code, {})


@CodeCache
def definition(code: CodeType) -> ast.AST | None:
    """Find the `def` that `code` came from, or the statements around a lambda or a generator.

    None if no text that can be found compiles to it.
    """
    if code.co_name == "<module>" or (source := _source(code)) is None:
        return None
    if code.co_name.startswith("<"):
        return ast.Module(source.statements(code.co_firstlineno), [])
    return source.function(code)


def nodes(code: CodeType) -> Iterable[ast.AST]:
    return ast.walk(root) if (root := definition(code)) else ()


@CodeCache
def parents(code: CodeType) -> dict[ast.AST, ast.AST]:
    return {child: node for node in nodes(code) for child in ast.iter_child_nodes(node)}


@CodeCache
def _attributes(code: CodeType) -> dict[tuple[int | None, int | None], ast.Attribute]:
    wanted = (node for node in nodes(code) if isinstance(node, ast.Attribute))
    return {(node.end_lineno, node.end_col_offset): node for node in wanted}


def attribute(code: CodeType, offset: int) -> ast.Attribute | None:
    """Find the attribute that the instruction at `offset` reads, if it is one."""
    _, end_line, _, end_column = span_at(code, offset)
    return _attributes(code).get((end_line, end_column))


@CodeCache
def _expressions(code: CodeType) -> dict[tuple[int | None, int | None], ast.Subscript | ast.Call]:
    # The closing bracket identifies each; Python moves the start of a call that spans lines.
    wanted = (node for node in nodes(code) if isinstance(node, ast.Subscript | ast.Call))
    return {(node.end_lineno, node.end_col_offset): node for node in wanted}


def expression(code: CodeType, offset: int) -> ast.Subscript | ast.Call | None:
    """Find the subscript or call that the instruction at `offset` evaluates, if it is one."""
    line, end_line, column, end_column = span_at(code, offset)
    node = _expressions(code).get((end_line, end_column))
    if node is None or (line or 0, column or 0) < (node.lineno, node.col_offset):
        return None
    return node


def instruction_at(code: CodeType, offset: int) -> int:
    while dis.opname[code.co_code[offset]] == "CACHE":  # where a frame may rest during a call
        offset -= 2
    return offset


def receiver(code: CodeType, offset: int) -> ast.expr | None:
    """Find the call that an instruction makes, or the target of the loop that it advances."""
    offset = instruction_at(code, offset)
    is_loop = dis.opname[code.co_code[offset]] == "FOR_ITER"
    return _loop_variable(code, offset) if is_loop else expression(code, offset)


def _loop_variable(code: CodeType, offset: int) -> ast.expr | None:
    line = span_at(code, offset)[0] or 0
    loops = [
        node
        for node in parents(code)
        if isinstance(node, ast.For | ast.comprehension)
        and isinstance(node, ast.For) != code.co_name.startswith("<")
        and node.target.lineno <= line <= (node.iter.end_lineno or 0)
    ]
    if len(loops) != 1:
        return None
    match loops[0].target, loops[0].iter:
        case ast.Tuple(elts=[_, item]), ast.Call(func=ast.Name(id="enumerate")):
            return item
    return loops[0].target


def assigned_name(frame: FrameType) -> str | None:
    """Name the variable that the running call's result goes straight to, if there is one."""
    call = expression(frame.f_code, frame.f_lasti)
    for node in nodes(frame.f_code):
        if isinstance(node, ast.Assign) and node.value is call:
            return ast.unparse(node.targets[0])
    return None


def describe_place(code: CodeType, offset: int) -> str:
    """Show the file, line and source text of an instruction, as a traceback does."""
    line, end_line, column, end_column = span_at(code, offset)
    line = line or code.co_firstlineno
    every = source.lines if (source := _source(code)) else cached_lines(code, {})
    text = "".join(every[line - 1 : line]).rstrip()
    span = columns(text, column or 0, end_column if end_line == line else None)
    return trace((code.co_filename, code.co_name, line, *span, text, None))
