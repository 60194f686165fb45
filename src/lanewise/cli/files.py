"""Reads and writes the files that a command names."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from lanewise.support.sizes import spell_size

STANDARD = Path("-")


def read_text(path: Path, most: int) -> str:
    """Up to so many bytes of UTF-8, or of the UTF-16 that PowerShell's `>` writes."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD else path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise OSError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        raise ValueError(f"{path} is larger than {spell_size(most)}")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not text in UTF-8") from None


def write_whole(path: Path, data: bytes) -> None:
    """If it fails, a file that was there is as it was."""
    real = path.resolve()
    temporary = real.parent / f".lanewise-{os.urandom(6).hex()}"
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(data)
            return
        try:
            temporary.write_bytes(data)
            temporary.replace(real)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
