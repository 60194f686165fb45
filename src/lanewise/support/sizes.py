"""Reads and writes sizes in bytes, as people spell them."""

import re

_UNITS = "KMGT"


def read_size(text: str) -> int:
    """Read a size such as "500M", "1.5 GiB" or "4096". Each unit is a power of 1024."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.strip().upper(), re.ASCII)
    if not found:
        raise ValueError(f"must be a size such as 500M or 2G, not {text!r}")
    return int(float(found[1]) * 1024 ** (_UNITS.index(found[2]) + 1 if found[2] else 0))


def spell_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS))
    number = f"{size / 1024**power:.1f}".removesuffix(".0")
    return f"{number} {_UNITS[power - 1]}iB" if power else f"{size} bytes"
