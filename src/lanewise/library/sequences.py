"""Python's rules for a sequence's indices, and searches of captured containers."""

from typing import Any

from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__


def position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for a sequence of {length}")
    return index + length if index < 0 else index


def _bound(given: Any, length: int, low: int, default: int) -> int:
    if given is None:
        return default
    return max(int(given) + length, low) if given < 0 else min(int(given), length + low)


def _clamped(start: Any, stop: Any, step: Any, length: int) -> tuple[int, int, int]:
    by = 1 if step is None else int(step)
    if by == 0:
        raise ValueError("slice step cannot be zero")
    low = -1 if by < 0 else 0
    first = _bound(start, length, low, length - 1 if by < 0 else 0)
    return first, _bound(stop, length, low, -1 if by < 0 else length), by


def span(start: Any, stop: Any, step: Any, length: int) -> tuple[int, int, int]:
    """The first position of a slice, its length and its step."""
    first, end, by = _clamped(start, stop, step, length)
    return first, len(range(first, end, by)), by


def indices(start: Any, stop: Any, step: Any, length: int) -> tuple[int, int, int]:
    """`slice(start, stop, step).indices(length)`"""
    if length < 0:
        raise ValueError("length should not be negative")
    return _clamped(start, stop, step, int(length))


def search(items: Any, wanted: Any) -> int:
    """The first position of an item, or -1."""
    for at, item in enumerate(items):
        if item == wanted:
            return at
    return -1


def bisect(pairs: Any, key: Any) -> int:
    """The position of a key among pairs that are in order of theirs, or -1."""
    low, high = 0, len(pairs)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if pairs[middle][0] < key else (low, middle)
    return low if low < len(pairs) and pairs[low][0] == key else -1


def index(items: Any, value: Any) -> int:
    at = search(items, value)
    if at < 0:
        raise ValueError("this value is not in the list")
    return at


def count(items: Any, value: Any) -> int:
    return sum(int(item == value) for item in items)
