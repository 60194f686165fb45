"""Proves that a live function is the one that was built, under any Python and with no source file.

A bundle holds a text that defines the function. This Python compiles that text, without running
it, and the result must be the live code. Where the function is in its file does not matter, so the
bundle's locations count lines from each function's first.
"""

import dis
import functools
import os
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

_FUTURE_ANNOTATIONS = 0x1000000
_OPTIMISATIONS = (0, 1, 2)
# These say where a function is defined, and whether it has a docstring.
_CO_NESTED, _CO_HAS_DOCSTRING, _CO_METHOD = 0x10, 0x4000000, 0x8000000


def _constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return essence(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def essence(code: CodeType) -> tuple[Any, ...]:
    """What the code does, and on which of its lines. Docstrings and columns are left out."""
    steps = [
        (
            step.opcode,
            _constant(code.co_consts[step.arg or 0]) if step.opcode in dis.hasconst else step.arg,
        )
        for step in dis.get_instructions(code)
    ]
    lines = [line and line - code.co_firstlineno for line, *_ in code.co_positions()]
    names = (code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    flags = code.co_flags & ~(_CO_NESTED | _CO_HAS_DOCSTRING | _CO_METHOD)
    return steps, lines, code.co_exceptiontable, names, counts, flags


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


@functools.lru_cache(maxsize=64)
def _compiled(text: str, above: int, file: str, flags: int, optimise: int) -> list[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return [*_nested(compile("\n" * above + text, file, "exec", flags, True, optimise))]
    except SyntaxError:  # it was written for a later Python
        return []


def namesakes(code: CodeType, text: str, line: int, optimise: int = -1) -> list[tuple[Any, ...]]:
    """The essence of each function that a line of the text defines with the name of `code`."""
    flags, above = code.co_flags & _FUTURE_ANNOTATIONS, max(code.co_firstlineno - line, 0)
    made = _compiled(text, above, code.co_filename, flags, optimise)
    return [
        essence(c) for c in made if (c.co_name, c.co_firstlineno) == (code.co_name, above + line)
    ]


def _is_sourceless(function: FunctionType) -> bool:
    return str(function.__globals__.get("__file__")).endswith(".pyc")


def is_defined_by(function: FunctionType, text: str, line: int, ordinal: int) -> bool:
    """A lone .pyc file may have been compiled with any of Python's -O flags."""
    code = function.__code__
    wanted = [essence(code)]
    return any(
        namesakes(code, text, line, optimise)[ordinal : ordinal + 1] == wanted
        for optimise in (_OPTIMISATIONS if _is_sourceless(function) else (-1,))
    )


def is_own_code(function: FunctionType) -> bool:
    """As a wrapper of ours is, though it bears the module of the function that it wraps."""
    return str(function.__globals__.get("__name__")).partition(".")[0] == "lanewise"


def _file(function: FunctionType) -> str:
    """A lone .pyc file remembers the folder that it was compiled in."""
    if not _is_sourceless(function):
        return function.__code__.co_filename
    return f"{os.path.splitext(function.__globals__['__file__'])[0]}.py"


def placed(location: Sequence[Any] | None, functions: Sequence[FunctionType]) -> Any:
    """A bundle's location, whose file is the number of a function, as a place on this machine."""
    if not location:
        return None
    number, name, line, column, end, text, caller = location
    function = functions[int(number)]
    line += function.__code__.co_firstlineno - 1
    return (_file(function), name, line, column, end, text, placed(caller, functions))
