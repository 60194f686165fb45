"""Remembers source files as they were when a kernel was defined, in case they are edited later."""

import linecache
import os
from collections.abc import Iterator
from types import CodeType
from typing import Any

# The file name that cloudpickle gives to all the code that it copies.
NAMELESS = "<dynamic-code>"

_SNAPSHOTS: dict[str, dict[object, str | bytes]] = {}


def remember(filename: str) -> None:
    try:
        status = os.stat(filename)
        versions = _SNAPSHOTS.setdefault(filename, {})
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if stamp not in versions and os.path.isfile(filename):
            with open(filename, "rb") as file:
                versions[stamp] = file.read()
    except (OSError, ValueError):
        pass  # not a file: the frontend looks elsewhere


def receive(filename: str, text: str) -> None:
    """Remember source that came with a pickle. Tracebacks show it too, if its name is free."""
    _SNAPSHOTS.setdefault(filename, {})[text] = text
    if filename not in ("<string>", "<stdin>") and not linecache.getlines(filename):
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)


def remembered(filename: str) -> list[str | bytes]:
    """Each version of a file that this process has met, newest first."""
    return [*reversed(_SNAPSHOTS.get(filename, {}).values())]


def everything() -> Iterator[tuple[str, str | bytes]]:
    """Each remembered file and each cell of a notebook, with its name, newest first."""
    for filename in reversed([*_SNAPSHOTS]):
        yield from ((filename, text) for text in remembered(filename))
    for filename, entry in reversed([*linecache.cache.items()]):
        if len(entry) > 1 and entry[1] is None:  # it has no time, so it is not from a file
            yield filename, "".join(entry[2])


def is_generated(code: CodeType) -> bool:
    """Whether `dataclasses` wrote the code."""
    return code.co_filename in ("<string>", NAMELESS) and code.co_qualname.startswith(
        "__create_fn__"
    )


def cached_lines(code: CodeType, namespace: dict[str, Any]) -> list[str]:
    """The lines of a file or a cell, or from Python 3.13 on, of what was typed at the prompt."""
    typed: Any = getattr(linecache, "_getlines_from_code", lambda _: [])
    return linecache.getlines(code.co_filename, namespace) or typed(code)
