"""Replaces files so that a reader finds each one whole: the old or the new."""

import functools
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from lanewise.support.interrupts import uninterrupted

if TYPE_CHECKING:
    from pathlib import Path

_NAME_LENGTH = 48  # of the part of a name that its temporary file repeats, so that it fits too


def temporary_name(name: str, tag: str) -> str:
    """Name a temporary file for the file `name`. With the tag "*", this is a glob for them all."""
    return f".{name[:_NAME_LENGTH]}.{tag}.tmp"


@contextmanager
def staged(
    path: "str | Path", data: bytes, mode: int, *, durable: bool = True, dir_fd: int | None = None
) -> Iterator[str]:
    """Write a temporary file beside `path`, and remove it afterwards unless it has been renamed."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, temporary_name(name, os.urandom(6).hex()))
    try:
        opener = functools.partial(os.open, mode=mode, dir_fd=dir_fd)
        with open(temporary, "xb", opener=opener) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield temporary
    finally:
        with suppress(OSError):
            os.remove(temporary, dir_fd=dir_fd)


@functools.partial(uninterrupted, also_fatal=True)
def replace_files(
    contents: "Mapping[Path, bytes]", modes: "Mapping[Path, int] | None" = None
) -> None:
    """Replace all of the files or none, even if Ctrl-C or SIGTERM arrives.

    They are renamed into place once all are on the disk, so a program that has an old one open
    keeps it. `modes` has the permissions of those that need more than the usual ones.
    """
    with ExitStack() as temporaries, ExitStack() as undo:
        new, old = {}, {}
        try:
            for path, data in contents.items():
                mode = modes.get(path, 0o666) if modes else 0o666
                new[path] = temporaries.enter_context(staged(path, data, mode))
                if len(new) < len(contents) and path.exists():  # the last is never put back
                    backup = staged(path, path.read_bytes(), path.stat().st_mode)
                    old[path] = temporaries.enter_context(backup)
            for path in contents:
                os.replace(new[path], path)
                if path in old:
                    undo.callback(os.replace, old[path], path)
                else:
                    undo.callback(path.unlink)
        except OSError as error:
            raise OSError(f"cannot write {path}: {error.strerror}") from None
        undo.pop_all()


def write_output(path: "Path", data: bytes) -> None:
    """Write a file that the user has named, which may be a link, a pipe or a device."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    replace_files({path.resolve() if path.is_symlink() else path: data})
