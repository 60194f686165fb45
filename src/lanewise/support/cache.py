"""The disk cache. It is disposable: whatever goes wrong with it costs a compile and no more."""

import functools
import marshal
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import llvmlite
import numpy as np

from lanewise.support import eviction, package, private_files
from lanewise.support.digests import blake2b, digest
from lanewise.version import __version__

# A kernel with more entries than this under one key loses its oldest.
MAX_ENTRIES = 64
# Every edit and every upgrade makes new keys. Past this many, the oldest quarter is removed.
MAX_KEYS = 4096
_CHECKSUM_BYTES = 16


def folder() -> str:
    if chosen := os.environ.get("LANEWISE_CACHE"):
        return os.path.expanduser(chosen)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Caches"
    else:
        base = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.join(os.path.expanduser(base), "lanewise")


@functools.cache
def _versions() -> str:
    """Digest the versions and the package's files, so that no other compiler's code is run."""
    stamps, pending = [], [package.FOLDER]
    with suppress(OSError):
        while pending:
            for entry in os.scandir(pending.pop()):
                if entry.name.endswith(".py"):
                    stamps.append((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns))
                elif entry.name != "__pycache__" and entry.is_dir():
                    pending.append(entry.path)
    return digest((__version__, sys.version, llvmlite.__version__, np.__version__, sorted(stamps)))


def _checksum(key_folder: str, data: bytes) -> bytes:
    """Hash an entry together with its key, so that it is valid under no other."""
    key = os.path.basename(key_folder).encode()
    return blake2b(key + data, digest_size=_CHECKSUM_BYTES).digest()


def _key_folder(key: object, user: int) -> str:
    """Return the folder of a key's entries. Each user who shares the cache has their own."""
    return os.path.join(folder(), digest((key, user, _versions())) + eviction.SUFFIX)


def read(path: str) -> bytes | None:
    """Return an entry's contents, unless it is damaged or another user could have written it."""
    try:
        whole = private_files.read(path)
    except OSError:
        return None
    checksum, data = whole[:_CHECKSUM_BYTES], whole[_CHECKSUM_BYTES:]
    return data if checksum == _checksum(os.path.dirname(path), data) else None


def entries(key: object) -> Iterator[Any]:
    """Yield everything that is stored under a key and can be read, newest first."""
    for user in private_files.trusted_users():
        for entry in reversed(eviction.entries_in(_key_folder(key, user))):
            if (data := read(entry.path)) is not None:
                yield marshal.loads(data)


def store(key: object, name: object, value: Any) -> None:
    root, key_folder = folder(), _key_folder(key, private_files.trusted_users()[0])
    data, limit = marshal.dumps(value), eviction.size_limit()
    if len(data) > limit * 3 // 4:  # it would push out everything, and then itself
        return
    with suppress(OSError):
        os.makedirs(root, mode=0o700, exist_ok=True)
        os.makedirs(key_folder, mode=0o700, exist_ok=True)
        path = os.path.join(key_folder, digest(name))
        private_files.write(path, _checksum(key_folder, data) + data)
        eviction.remove(eviction.entries_in(key_folder)[:-MAX_ENTRIES])
        eviction.account(root, _CHECKSUM_BYTES + len(data), limit)
        eviction.limit_keys(root, MAX_KEYS)
