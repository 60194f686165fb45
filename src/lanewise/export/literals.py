"""C's spelling of constants and comments."""

import re
from collections.abc import Iterable

# Octal escapes have a fixed length, and a question mark could begin a trigraph.
_BYTES = [chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in range(256)]


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def string(content: str | bytes) -> str:
    data = encoded(content) if isinstance(content, str) else content
    return f'"{data.decode("latin-1").translate(_BYTES)}"'


def integer(value: int) -> str:
    """Spell the int64_t that has these bits."""
    value = (int(value) + 2**63) % 2**64 - 2**63
    return "INT64_MIN" if value == -(2**63) else str(value)


def braces(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def fields(**values: object) -> str:
    """Spell an initialiser, without the members that are zero."""
    given = [f".{name} = {'true' if v is True else v}" for name, v in values.items() if v]
    return braces(given or [0])


def comment(text: str) -> str:
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    text = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", text)
    first, *rest = text.splitlines()
    return "\n".join([f"/* {first}", *(f" * {line}".rstrip() for line in rest)]) + " */"
