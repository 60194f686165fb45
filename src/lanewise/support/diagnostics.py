"""Formats the parts of errors and warnings: a place in the user's source, and a suggestion."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

# A chain of calls longer than twice this shows only its ends.
_CHAIN_END = 5


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def columns(text: str, start: int, end: int | None) -> tuple[int, int]:
    """Turn Python's offsets in UTF-8 into columns. A span with no `end` on this line gets -1."""
    first, last = (len(text.encode()[:at].decode(errors="ignore")) for at in (start, end))
    return first, -1 if end is None else last


def excerpt(location: Sequence[Any]) -> str:
    """Show the line of an `ir.nodes.Location` (or of its fields), with carets under the span."""
    _, _, _, column, end, text, _ = location
    shown = text.strip().replace("\t", " ")
    if not shown:
        return ""
    start = max(column - (len(text) - len(text.lstrip())), 0)
    span = shown[start:] if end < 0 else shown[start : start + end - column]
    return f"    {shown}\n    {' ' * _width(shown[:start])}{'^' * max(_width(span), 1)}"


def trace(location: Sequence[Any] | None) -> str:
    """Show the chain of calls that ends at a location, outermost first, as a traceback does."""
    entries = []
    while location:
        file, function, line = location[:3]
        entries.append(f'  File "{file}", line {line}, in {function}\n{excerpt(location)}'.rstrip())
        location = location[6]
    if len(entries) > 2 * _CHAIN_END:
        entries[_CHAIN_END:-_CHAIN_END] = [f"  ... {len(entries) - 2 * _CHAIN_END} more calls ..."]
    return "\n".join(reversed(entries))


def report(complaint: str, location: Sequence[Any] | None, advice: str = "") -> str:
    return "\n".join(filter(None, [complaint, trace(location), advice and f"  {advice}"]))


def did_you_mean(word: str, known: Iterable[str], form: str = "{!r}", cutoff: float = 0.6) -> str:
    """Suggest the known word that is most like `word`, spelt by `form`. Empty if none is close."""
    import difflib

    near = difflib.get_close_matches(word, list(known), 1, cutoff)
    return f"Did you mean {form.format(near[0])}?" if near else ""
