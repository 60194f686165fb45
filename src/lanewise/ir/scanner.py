"""Splits a module's text into words, punctuation and JSON values. A fault is a `ValueError`."""

import json
import re
from typing import Any

_SPACE = re.compile(r"(?:\s++|#[^\n]*+)*+")
_BLANKS = re.compile(r"[ \t]*+")
_WORD = re.compile(r"[%@^]?[-+\w.]++")
_JSON = json.JSONDecoder()
_SHOWN = 40  # characters of the text, in a complaint


class Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.at = text.removeprefix("\ufeff"), 0

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.at) + 1

    def expected(self, what: str) -> ValueError:
        rest = self.text[self.at : self.at + _SHOWN].partition("\n")[0]
        return ValueError(f"expected {what}, but {f'found {rest!r}' if rest else 'the text ends'}")

    def skip(self) -> bool:
        """Pass comments and the ends of lines, and say whether there is more."""
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.at < len(self.text)

    def sees(self, token: str | tuple[str, ...]) -> bool:
        """Whether the current line goes on with `token`."""
        self.at = _BLANKS.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text.startswith(token, self.at)

    def accept(self, token: str) -> bool:
        found = self.sees(token)
        self.at += found * len(token)
        return found

    def begins(self, token: str) -> bool:
        """Accept `token`, on this line or a later one."""
        return self.skip() and self.accept(token)

    def expect(self, token: str) -> None:
        if not self.begins(token):
            raise self.expected(repr(token))

    def word(self) -> str:
        self.skip()
        match = _WORD.match(self.text, self.at)
        if match is None:
            raise self.expected("a name or a number")
        self.at = match.end()
        return match.group()

    def data(self) -> Any:
        self.skip()
        try:
            value, self.at = _JSON.raw_decode(self.text, self.at)
        except ValueError:
            raise self.expected("JSON") from None
        return value

    def lookup(self, table: dict[str, Any]) -> Any:
        """Read a name, and give what it stands for."""
        if (name := self.word()) not in table:
            raise ValueError(f"{name[:_SHOWN]} is not defined")
        return table[name]
