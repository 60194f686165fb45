"""Texts that may hold the source of a function that was not compiled from a file.

They are guesses: the caller compiles each, and takes one only if it gives the running code.
"""

import ast
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

from lanewise.capture import source_files

_HISTORY_LINES = 2000
_MAGIC_OPTIONS = 8  # how many words may stand between a line magic and its statement


def guesses(code: CodeType) -> Iterator[str | bytes]:
    """The texts that may define the code, newest first."""
    if code.co_filename == "<string>" and sys.argv[:1] == ["-c"]:
        yield from sys.orig_argv[-len(sys.argv) :][:1]
    if code.co_filename == "<stdin>":
        yield from _redirected_input()
        yield from _typed_blocks(code.co_name.strip("<>"))
    elif code.co_filename.startswith("<"):
        yield from _under_magics(code.co_name.strip("<>"))
    if "IPython.extensions.autoreload" in sys.modules:
        yield from _as_reloaded(code)


def _typed_blocks(name: str) -> Iterator[str]:
    """Statements in the prompt's history."""
    readline: Any = sys.modules.get("readline")
    end = readline.get_current_history_length() if readline else 0
    block: list[str] = []
    for number in range(end, max(end - _HISTORY_LINES, 0), -1):
        line = readline.get_history_item(number) or ""
        block.insert(0, line)
        before = readline.get_history_item(number - 1) or ""
        if not line[:1].isspace() and not before.startswith("@"):
            if name in (text := "\n".join(block)):
                yield text
            block = []


def _redirected_input() -> list[bytes]:
    """The script of `python < script.py`, read again from standard input."""
    if sys.platform == "win32":
        return []
    try:
        return [os.pread(0, os.fstat(0).st_size, 0)]
    except OSError:  # a pipe or a terminal
        return []


def _under_magics(name: str) -> Iterator[str]:
    """The statements that follow IPython's `%time` and its like, which keep no text of them."""
    ipython: Any = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    for cell in reversed(shell.history_manager.input_hist_raw if shell else ()):
        if name not in cell:
            continue
        if cell.lstrip().startswith("%%"):
            yield shell.transform_cell(cell.lstrip().partition("\n")[2])
        for rest in re.findall(r"(?m)^[^%\n]*%\w+ +(.*)", cell):
            for word in [*re.finditer(r"\S+", rest)][:_MAGIC_OPTIONS]:
                yield rest[word.start() :]


def _as_reloaded(code: CodeType) -> Iterator[str]:
    """The texts that `%autoreload` compiles: an edited function alone, printed from its tree."""
    for data in source_files.remembered(code.co_filename):
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(data)):
                if isinstance(node, ast.FunctionDef):
                    if node.name in code.co_qualname.split("."):
                        yield from _alone_and_as_method(node)


def _alone_and_as_method(node: ast.FunctionDef) -> Iterator[str]:
    text = ast.unparse(node)
    bare = "\n" * len(node.decorator_list) + text.split("\n", len(node.decorator_list))[-1]
    for form in dict.fromkeys((text, bare)):
        yield form
        yield "class __autoreload_class__:\n" + textwrap.indent(form, "    ")
