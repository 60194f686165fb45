"""Reads the files that a command names."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path

from lanewise.support.sizes import spell_size

STANDARD = Path("-")


def read_text(path: Path, most: int) -> str:
    """Read at most `most` bytes of UTF-8, or of the UTF-16 that PowerShell's `>` writes."""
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
