"""Reads and checks what a command is given. A mistake of the user's is a `ValueError`."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from lanewise.support.sizes import spell_size

T = TypeVar("T", int, float)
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


def between(read: Callable[[str], T], low: float, high: float, what: str) -> Callable[[str], T]:
    """Make an `argparse` type for a number within bounds. `what` describes it."""

    def checked(text: str) -> T:
        with suppress(ValueError):
            if low <= (value := read(text)) <= high:
                return value
        raise argparse.ArgumentTypeError(f"must be {what}, not {text!r}")

    return checked


@contextmanager
def as_user_errors() -> Iterator[None]:
    """Report a kernel's unfit arguments as the user's mistake, with no traceback."""
    try:
        yield
    except (TypeError, OverflowError) as error:
        raise ValueError(str(error)) from None
