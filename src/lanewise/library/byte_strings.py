"""The methods of `bytes`, on arrays of `u8`. An array that one of them gives is a byte string."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.primitives import allocate, in_memory


def trimmed(s: Any) -> Any:
    """Leave out the zeros with which NumPy pads an element."""
    length = 0
    for k in range(len(s)):
        length = k + 1 if s[k] != 0 else length
    return s[:length]


def pad(target: Any, s: Any) -> None:
    for k in range(len(target)):
        target[k] = s[k] if k < len(s) else 0


def order(s: Any, t: Any) -> int:
    """A number that compares with zero as `s` does with `t`."""
    for k in range(min(len(s), len(t))):
        if s[k] != t[k]:
            return int(s[k]) - int(t[k])
    return len(s) - len(t)


def _is_at(s: Any, part: Any, at: int) -> bool:
    return all(s[at + k] == part[k] for k in range(len(part)))


def _span(s: Any, start: Any, end: Any) -> tuple[int, int]:
    """The bounds of a search. A start past the end finds nothing, not even an empty string."""
    first, last = 0 if start is None else int(start), len(s) if end is None else int(end)
    first = max(first + len(s), 0) if first < 0 else first
    return first, max(last + len(s), 0) if last < 0 else min(last, len(s))


def _sought(part: Any) -> Any:
    if not isinstance(part, int | np.integer):
        return part
    if not 0 <= part < 256:
        raise ValueError("byte must be in range(0, 256)")
    return in_memory(np.full(1, part, np.uint8))


def find(s: Any, sub: Any, start: Any = None, end: Any = None) -> int:
    part, (first, last) = _sought(sub), _span(s, start, end)
    for at in range(first, last - len(part) + 1):
        if _is_at(s, part, at):
            return at
    return -1


def rfind(s: Any, sub: Any, start: Any = None, end: Any = None) -> int:
    part, (first, last) = _sought(sub), _span(s, start, end)
    for at in range(last - len(part), first - 1, -1):
        if _is_at(s, part, at):
            return at
    return -1


def _found(at: int) -> int:
    if at < 0:
        raise ValueError("subsection not found")
    return at


def index(s: Any, sub: Any, start: Any = None, end: Any = None) -> int:
    return _found(find(s, sub, start, end))


def rindex(s: Any, sub: Any, start: Any = None, end: Any = None) -> int:
    return _found(rfind(s, sub, start, end))


def contains(s: Any, sub: Any) -> bool:
    return find(s, sub) >= 0


def count(s: Any, sub: Any, start: Any = None, end: Any = None) -> int:
    part, (at, last), total = _sought(sub), _span(s, start, end), 0
    while at <= last - len(part):
        is_here = _is_at(s, part, at)
        total += is_here
        at += max(len(part), 1) if is_here else 1
    return total


def startswith(s: Any, prefix: Any, start: Any = None, end: Any = None) -> bool:
    if isinstance(prefix, tuple):
        return any(startswith(s, one, start, end) for one in prefix)
    first, last = _span(s, start, end)
    return first <= last - len(prefix) and _is_at(s, prefix, first)


def endswith(s: Any, suffix: Any, start: Any = None, end: Any = None) -> bool:
    if isinstance(suffix, tuple):
        return any(endswith(s, one, start, end) for one in suffix)
    first, last = _span(s, start, end)
    return first <= last - len(suffix) and _is_at(s, suffix, last - len(suffix))


def removeprefix(s: Any, prefix: Any) -> Any:
    return s[len(prefix) if startswith(s, prefix) else 0 :]


def removesuffix(s: Any, suffix: Any) -> Any:
    return s[: len(s) - len(suffix) if endswith(s, suffix) else len(s)]


def _is_space(byte: Any) -> Any:
    return byte == 32 or 9 <= byte <= 13


def _is_digit(byte: Any) -> Any:
    return 48 <= byte <= 57


def _is_upper(byte: Any) -> Any:
    return 65 <= byte <= 90


def _is_lower(byte: Any) -> Any:
    return 97 <= byte <= 122


def _is_stripped(byte: Any, chars: Any) -> Any:
    return _is_space(byte) if chars is None else byte in chars


def lstrip(s: Any, chars: Any = None) -> Any:
    first = 0
    while first < len(s) and _is_stripped(s[first], chars):
        first += 1
    return s[first:]


def rstrip(s: Any, chars: Any = None) -> Any:
    last = len(s)
    while last > 0 and _is_stripped(s[last - 1], chars):
        last -= 1
    return s[:last]


def strip(s: Any, chars: Any = None) -> Any:
    return rstrip(lstrip(s, chars), chars)


def isspace(s: Any) -> bool:
    return len(s) > 0 and all(_is_space(byte) for byte in s)


def isdigit(s: Any) -> bool:
    return len(s) > 0 and all(_is_digit(byte) for byte in s)


def isalpha(s: Any) -> bool:
    return len(s) > 0 and all(_is_lower(byte | 32) for byte in s)


def isalnum(s: Any) -> bool:
    return len(s) > 0 and all(_is_lower(byte | 32) or _is_digit(byte) for byte in s)


def isascii(s: Any) -> bool:
    return all(byte < 128 for byte in s)


def isupper(s: Any) -> bool:
    return any(_is_upper(byte) for byte in s) and not any(_is_lower(byte) for byte in s)


def islower(s: Any) -> bool:
    return any(_is_lower(byte) for byte in s) and not any(_is_upper(byte) for byte in s)


def _with_case_flipped(s: Any, applies: Any) -> Any:
    result = allocate(len(s), np.uint8)
    for k, byte in enumerate(s):
        result[k] = byte ^ 32 if applies(byte) else byte
    return result


def lower(s: Any) -> Any:
    return _with_case_flipped(s, _is_upper)


def upper(s: Any) -> Any:
    return _with_case_flipped(s, _is_lower)


def add(s: Any, t: Any) -> Any:
    result = allocate(len(s) + len(t), np.uint8)
    for k in range(len(result)):
        result[k] = s[k] if k < len(s) else t[k - len(s)]
    return result


def replace(s: Any, old: Any, new: Any, limit: Any = -1) -> Any:
    left = count(s, old) if limit < 0 else min(int(limit), count(s, old))
    result = allocate(len(s) + left * (len(new) - len(old)), np.uint8)
    at = filled = 0
    while filled < len(result):  # whose length bounds it, though a buffer may change meanwhile
        is_here = left > 0 and at <= len(s) - len(old) and _is_at(s, old, at)
        if is_here:
            for k in range(min(len(new), len(result) - filled)):
                result[filled + k] = new[k]
            at, filled, left = at + len(old), filled + len(new), left - 1
        if (not is_here or len(old) == 0) and filled < len(result):
            result[filled] = s[at] if at < len(s) else 0
            at, filled = at + 1, filled + 1
    return result


def to_int(s: Any) -> int:
    text = strip(s)
    is_negative = len(text) > 0 and text[0] == 45
    digits = text[int(is_negative or (len(text) > 0 and text[0] == 43)) :]
    total, after_digit = 0, False  # counted downwards, since the least `int` has no opposite
    for byte in digits:
        if not (_is_digit(byte) or (byte == 95 and after_digit)):
            raise ValueError("invalid literal for int() with base 10")
        after_digit = _is_digit(byte)
        if after_digit:
            digit = int(byte) - 48
            if total < -(2**63 // 10) or (total == -(2**63 // 10) and digit > 7 + is_negative):
                raise OverflowError("these digits do not fit in an int's 64 bits")
            total = total * 10 - digit
    if not after_digit:
        raise ValueError("invalid literal for int() with base 10")
    return total if is_negative else -total
