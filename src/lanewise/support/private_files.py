"""Reads and writes files that no other user could have written, since they hold code to run.

Each check is on an open descriptor, and a file is opened through its folder's, so nothing can be
swapped in between a check and a read. Root can write anything, so its files are trusted. Windows
has no such owners and modes, and there nothing is checked.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.support.atomic_files import staged

_HAS_OWNERS = hasattr(os, "geteuid")
_SHARED = stat.S_IWGRP | stat.S_IWOTH
# Without the second, opening a named pipe would wait for a writer.
NO_LINKS_OR_WAITS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def trusted_users() -> list[int]:
    """List the users whose files may be read, with this process's own first."""
    return [*dict.fromkeys((os.geteuid(), 0))] if _HAS_OWNERS else [0]


def _check(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if _HAS_OWNERS and (status.st_uid not in trusted_users() or status.st_mode & _SHARED):
        raise PermissionError(errno.EACCES, "another user could have written it")


class Folder(NamedTuple):
    path: str
    descriptor: int | None

    def _name(self, name: str) -> str:
        return os.path.join(self.path, name) if self.descriptor is None else name

    def read(self, name: str) -> bytes:
        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | NO_LINKS_OR_WAITS, dir_fd=self.descriptor)

        with open(self._name(name), "rb", opener=opener) as file:
            _check(file.fileno())
            return file.read() or b""

    def write(self, name: str, data: bytes) -> None:
        """Replace a file atomically. It is not flushed to the disk, so it needs a checksum."""
        path, folder = self._name(name), self.descriptor
        with staged(path, data, 0o600, durable=False, dir_fd=folder) as temporary:
            os.replace(temporary, path, src_dir_fd=folder, dst_dir_fd=folder)


@contextmanager
def private_folder(path: str, *, reclaim: bool = False) -> Iterator[Folder]:
    """Open a folder, or raise `OSError` unless it is private.

    `reclaim` first makes it private, if it is this user's.
    """
    if not _HAS_OWNERS:
        yield Folder(path, None)
        return
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | NO_LINKS_OR_WAITS)
    try:
        status = os.fstat(descriptor)
        if reclaim and status.st_uid == os.geteuid() and status.st_mode & _SHARED:
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode) & ~_SHARED)
        _check(descriptor)
        yield Folder(path, descriptor)
    finally:
        os.close(descriptor)
