"""Reads and writes files that no other user could have written, since they hold code to run.

Each check is on an open descriptor, and a file is opened through its folder's, so nothing can be
swapped in between a check and a read. Root can write anything, so its files are trusted. Windows
has no such owners and modes, and there nothing is checked.
"""

import errno
import functools
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.support.atomic_files import staged

_HAS_OWNERS = hasattr(os, "geteuid")
_SHARED = stat.S_IWGRP | stat.S_IWOTH
# Without the second, opening a named pipe would wait for a writer.
_NO_LINKS_OR_WAITS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def trusted_users() -> list[int]:
    """List the users whose files may be read, with this process's own first."""
    return [*dict.fromkeys((os.geteuid(), 0))] if _HAS_OWNERS else [0]


def open_plain(path: str, flags: int, dir_fd: int | None = None) -> int:
    """An `opener` that follows no link, waits for no pipe, and makes a new file private."""
    return os.open(path, flags | _NO_LINKS_OR_WAITS, 0o600, dir_fd=dir_fd)


def _check(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if _HAS_OWNERS and (status.st_uid not in trusted_users() or status.st_mode & _SHARED):
        raise PermissionError(errno.EACCES, "another user could have written it")


@contextmanager
def _within_folder(path: str, *, reclaim: bool = False) -> Iterator[tuple[str, int | None]]:
    """Open a file's folder, which must be private, and give the name and `dir_fd` to open it by.

    `reclaim` first makes the folder private, if it is this user's.
    """
    if not _HAS_OWNERS:
        yield path, None
        return
    folder, name = os.path.split(path)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | _NO_LINKS_OR_WAITS)
    try:
        status = os.fstat(descriptor)
        if reclaim and status.st_uid == os.geteuid() and status.st_mode & _SHARED:
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode) & ~_SHARED)
        _check(descriptor)
        yield name, descriptor
    finally:
        os.close(descriptor)


def read(path: str) -> bytes:
    """Read a file, or raise `OSError` unless it and its folder are private."""
    with _within_folder(path) as (name, folder):
        opener = functools.partial(open_plain, dir_fd=folder)
        with open(name, "rb", opener=opener) as file:
            _check(file.fileno())
            return file.read() or b""


def write(path: str, data: bytes) -> None:
    """Replace a file atomically. It is not flushed to the disk, so it needs a checksum."""
    with (
        _within_folder(path, reclaim=True) as (name, folder),
        staged(name, data, 0o600, durable=False, dir_fd=folder) as temporary,
    ):
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
