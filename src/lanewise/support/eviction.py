"""Keeps the disk cache under its size, and touches only the files that have the cache's names.

Measuring the cache takes a call for each file, which is too slow for every compile. So each store
makes a tally file one byte longer for each block that it used, and only a tally over the limit
leads to a measurement.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from lanewise.errors import DeviceError
from lanewise.support.private_files import open_plain
from lanewise.support.sizes import read_size

# `LANEWISE_CACHE` may name a folder that has other things in it.
SUFFIX = ".lanewise"
TALLY = "tally" + SUFFIX
_KEY_FOLDER = r"[0-9a-f]{32}\.lanewise"
_ENTRY = r"\.?[0-9a-f]{32}(\.[0-9a-f]{12}(\.tmp)?)?"  # or what a killed writer left of one

DEFAULT_SIZE = 1 << 30
BLOCK = 4096  # sizes are rounded up to this, as a disk does


class Entry(NamedTuple):
    time: int  # when it was written, in nanoseconds
    size: int
    path: str


def size_limit() -> int:
    setting = os.environ.get("LANEWISE_CACHE_SIZE")
    try:
        return read_size(setting) if setting else DEFAULT_SIZE
    except ValueError as error:
        raise DeviceError(f"LANEWISE_CACHE_SIZE {error}") from None


def _blocks(size: int) -> int:
    return -(-size // BLOCK)


def _matching(folder: str, pattern: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError):
        for found in [*os.scandir(folder)]:
            if re.fullmatch(pattern, found.name) and not found.is_symlink():
                yield found


def entries_in(key_folder: str) -> list[Entry]:
    """List the entries under one key, oldest first."""
    entries = []
    for found in _matching(key_folder, _ENTRY):
        with suppress(OSError):
            if found.is_file():
                status = found.stat()
                entries.append(
                    Entry(status.st_mtime_ns, _blocks(status.st_size) * BLOCK, found.path)
                )
    return sorted(entries)


def listed(root: str) -> list[Entry]:
    """List all of the cache's entries, oldest first."""
    return sorted(entry for key in _matching(root, _KEY_FOLDER) for entry in entries_in(key.path))


def remove(entries: list[Entry]) -> None:
    for entry in entries:
        with suppress(OSError):
            os.remove(entry.path)
            os.rmdir(os.path.dirname(entry.path))  # which fails unless it is empty


def _remove_keys(folders: Iterable[os.DirEntry[str]]) -> None:
    for folder in folders:
        remove(entries_in(folder.path))
        with suppress(OSError):
            os.rmdir(folder.path)


def clear(root: str) -> list[Entry]:
    """Empty the cache, and return the entries that could not be removed."""
    entries = listed(root)
    _remove_keys(_matching(root, _KEY_FOLDER))
    with suppress(OSError):
        os.remove(os.path.join(root, TALLY))
    return [entry for entry in entries if os.path.exists(entry.path)]


def _shrink(root: str, limit: int) -> int:
    """Evict the oldest entries, and return the size left. Freeing a quarter makes this rare."""
    entries = listed(root)
    size, count = sum(entry.size for entry in entries), 0
    if size > limit * 7 // 8:
        while size > limit * 3 // 4:
            size, count = size - entries[count].size, count + 1
    remove(entries[:count])
    return size


def account(root: str, size: int, limit: int) -> None:
    """Note a new entry of so many bytes, and remove the oldest if the cache is then too large."""
    with open(os.path.join(root, TALLY), "ab", buffering=0, opener=open_plain) as tally:
        is_new = not tally.tell()  # there may be entries that it has not counted
        tally.write(bytes(_blocks(size)))
        counted = tally.tell()
        if is_new or counted * BLOCK > limit:
            left = _blocks(_shrink(root, limit))
            meanwhile = max(os.fstat(tally.fileno()).st_size - counted, 0)  # by other processes
            tally.truncate(left + meanwhile)


def limit_keys(root: str, most: int) -> None:
    """Remove the oldest quarter of the keys if there are more than `most`."""
    if len(os.listdir(root)) > most:
        newest_first = sorted(_matching(root, _KEY_FOLDER), key=lambda key: -key.stat().st_mtime_ns)
        _remove_keys(newest_first[most * 3 // 4 :])
