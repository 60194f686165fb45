"""The bundle's file: a header, then parts that are compressed one by one.

A part is named by its offset and length. The header names the index, which is JSON and leads to
all the others. Every version begins with the same magic, version and checksum.
"""

import json
import os
import struct
import zlib
from typing import Any, TypeAlias

MAGIC = b"lanewise bundle\n"
FORMAT_VERSION = 4
_START = struct.Struct("<16sII")  # the magic, the CRC-32 of all that follows, and the version
_CHECKED_FROM = len(MAGIC) + 4
_HEADER = struct.Struct("<QQQ")  # the file's size, and the index's offset and length
_PARTS_FROM = _START.size + _HEADER.size

Part: TypeAlias = tuple[int, int]


def frozen(value: Any) -> Any:
    """JSON's lists, as the tuples that they were written from."""
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def encoded(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


class Bundle:
    """An open bundle. One that cannot be used is empty, and has a `fault` that names it."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self._data = path, memoryview(data)
        self.index: dict[str, Any] = {"kernels": {}, "launchers": {}, "targets": {}}
        self.fault = self._fault(data)
        self.version = 0 if self.fault else _START.unpack_from(data)[2]
        self.warned = False
        self._records: dict[Part, Any] = {}
        if not self.fault:
            self.index = self.record(_HEADER.unpack_from(data, _START.size)[1:])

    def _fault(self, data: bytes) -> str:
        damaged = f"{self.path} is damaged: {{}}. Install its package again, or run lanewise build"
        if len(data) < _PARTS_FROM:
            return damaged.replace("{}", f"it has only {len(data)} bytes")
        magic, checksum, version = _START.unpack_from(data)
        size = _HEADER.unpack_from(data, _START.size)[0]
        if magic != MAGIC:
            return damaged.replace("{}", "it does not begin as a bundle does")
        if checksum != zlib.crc32(self._data[_CHECKED_FROM:]):
            cut = f"it has {len(data):,} bytes, not {size:,}"
            return damaged.replace("{}", "its checksum is wrong" if size == len(data) else cut)
        if version > FORMAT_VERSION:
            return (
                f"{self.path} is a bundle of version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Lanewise"
            )
        return ""

    @property
    def is_legacy(self) -> bool:
        """Whether it was built under defaults that may lose updates, and with fused math."""
        return self.version == 1

    @property
    def outdated(self) -> str:
        return (
            f"The machine code in {self.path} is for another platform or release "
            f"(Lanewise {self.index['release']}). Build it again"
        )

    def packed(self, part: Part) -> bytes:
        offset, length = part
        return bytes(self._data[offset : offset + length])

    def data(self, part: Part) -> bytes:
        return zlib.decompress(self.packed(part))

    def text(self, part: Part) -> str:
        return self.data(part).decode()

    def record(self, part: Any) -> Any:
        """A part that is JSON. It is shared, so it must not be changed."""
        key = (part[0], part[1])
        if key not in self._records:
            self._records[key] = json.loads(self.data(key))
        return self._records[key]

    def entries(self, key: str) -> list[dict[str, Any]]:
        part = self.index["kernels"].get(key)
        return [*self.record(part)] if part else []


class Writer:
    """Lays out a bundle's parts, storing equal ones once. The same parts give the same bytes."""

    def __init__(self) -> None:
        self._body = bytearray()
        self._parts: dict[bytes, Part] = {}

    def packed(self, data: bytes) -> Part:
        """Add a part that is compressed already."""
        if data not in self._parts:
            self._parts[data] = (_PARTS_FROM + len(self._body), len(data))
            self._body += data
        return self._parts[data]

    def add(self, data: bytes) -> Part:
        return self.packed(zlib.compress(data))

    def record(self, value: object) -> Part:
        return self.add(encoded(value))

    def finish(self, index: object) -> bytes:
        part = self.record(index)
        rest = _HEADER.pack(_PARTS_FROM + len(self._body), *part) + self._body
        checksum = zlib.crc32(_START.pack(MAGIC, 0, FORMAT_VERSION)[_CHECKED_FROM:] + rest)
        return _START.pack(MAGIC, checksum, FORMAT_VERSION) + rest


_OPEN: dict[str, tuple[object, Bundle]] = {}


def _read(path: str, archive: Any) -> Bundle | None:
    try:
        if archive:
            return Bundle(path, archive.get_data(path))
        with open(path, "rb") as file:
            return Bundle(path, file.read())
    except OSError as error:
        if archive:
            return None
        unreadable = Bundle(path, b"")
        unreadable.fault = f"{path} cannot be read: {error.strerror}"
        return unreadable


def opened(path: str, loader: object = None) -> Bundle | None:
    """Open a bundle, or reuse it if its file is unchanged. A `loader` reads from a zip archive."""
    try:
        status = os.stat(path)
        stamp, loader = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns), None
    except OSError:
        if not hasattr(loader, "archive"):
            return None
        stamp = (0, 0, 0)
    if path not in _OPEN or _OPEN[path][0] != stamp:
        if (bundle := _read(path, loader)) is None:
            return None
        _OPEN[path] = stamp, bundle
    return _OPEN[path][1]
