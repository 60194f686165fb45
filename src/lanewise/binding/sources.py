"""Remembers source files as they were when a kernel was defined, in case they are edited later."""

import os

_SNAPSHOTS: dict[str, dict[tuple[int, ...], bytes]] = {}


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


def remembered(filename: str) -> list[bytes]:
    """Newest first."""
    return [*reversed(_SNAPSHOTS.get(filename, {}).values())]
