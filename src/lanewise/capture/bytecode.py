"""Compares code objects with each other, and with the source that is said to define them.

A text is the source of some code only if this Python compiles it, without running it, to equal
code. A *form* says what must be equal. This module parses nothing, so a cached launch can use it.
"""

import ast
import dis
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, TypeAlias

from lanewise.support.digests import digest

Form: TypeAlias = Callable[[CodeType], object]

_FUTURE_ANNOTATIONS = 0x1000000
# The other flags say only where a function is defined, and whether it has a docstring.
_CALLING_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR
_CALLING_FLAGS |= inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and then that of each function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that the code names, at any depth."""
    return {name for inner in nested(code) for name in inner.co_names}


def constant(value: Any, form: Form) -> object:
    """A constant in a form that tells 1 from 1.0, and does not depend on the seed of hashes."""
    if isinstance(value, CodeType):
        return form(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _interface(code: CodeType) -> tuple[object, ...]:
    names = (code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    return names, counts, code.co_flags & _CALLING_FLAGS, code.co_exceptiontable


def exact(code: CodeType) -> object:
    """The form that has the instructions, and the line and columns of each."""
    constants = [constant(value, exact) for value in code.co_consts]
    return code.co_code, constants, code.co_firstlineno, code.co_linetable, _interface(code)


def relocatable(code: CodeType) -> object:
    """The form that counts lines from the first, and leaves out columns and docstrings."""
    constants = [constant(value, relocatable) for value in code.co_consts]
    instructions = [
        (step.opcode, constants[step.arg or 0] if step.opcode in dis.hasconst else step.arg)
        for step in dis.get_instructions(code)
    ]
    lines = [line and line - code.co_firstlineno for line, *_ in code.co_positions()]
    return instructions, lines, _interface(code)


def code_digest(code: CodeType) -> str:
    """A hash of the exact form and the file's name, since messages quote places."""
    return digest((exact(code), code.co_filename))


@functools.lru_cache(maxsize=256)
def _compiled(source: str | ast.Module, file: str, flags: int, optimise: int) -> list[CodeType]:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as in a notebook
    try:
        with warnings.catch_warnings(action="ignore"):
            return [*nested(compile(source, file, "exec", flags, True, optimise))]
    except SyntaxError:  # it is part of a larger text, or was written for a later Python
        return []


def matches(
    code: CodeType, source: str | ast.Module, form: Form, line: int = 0, optimise: int = -1
) -> list[bool]:
    """For each definition on a line of the source that has the name of `code`, whether it is that.

    The line is by default the code's first. `optimise` is as for Python's `compile`.
    """
    line = line or code.co_firstlineno
    if isinstance(source, str) and line < code.co_firstlineno:  # a class holds its line's number
        source, line = "\n" * (code.co_firstlineno - line) + source, code.co_firstlineno
    flags, wanted = code.co_flags & _FUTURE_ANNOTATIONS, form(code)
    return [
        form(other) == wanted
        for other in _compiled(source, code.co_filename, flags, optimise)
        if (other.co_name, other.co_firstlineno) == (code.co_name, line)
    ]
