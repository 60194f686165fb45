"""`%`, `str.format`, `str`, `repr` and `format`, each as the f-string that means the same."""

import re
import string
from collections.abc import Sequence

from lanewise.frontend import calls, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import objects
from lanewise.frontend.values import Number, Static, Text, Val, is_string

_ADVICE = "Write an f-string."
_PERCENT = re.compile(
    r"(?P<text>[^%]+)|%(?P<flags>[-+ #0]*)(?P<width>\d*)(?P<precision>\.\d*)?[hlL]?(?P<type>.?)"
)

# Literal text, or a value with its conversion and its format.
Piece = str | tuple[Val, str, str]


def _joined(frame: Frame, pieces: Sequence[Piece]) -> Text:
    parts = [objects.copied(frame, piece[0]) for piece in pieces if isinstance(piece, tuple)]
    return Text(parts, tuple(p if isinstance(p, str) else (p[1], p[2]) for p in pieces))


def converted(frame: Frame, conversion: str, value: Val) -> Val:
    if conversion == "s" and is_string(value):
        return Static(str(value.obj))
    return _joined(frame, [(value, conversion, "")])


def format_call(frame: Frame, value: Val, spec: Val = Static(""), /) -> Val:
    if not is_string(spec):
        raise frame.error("a format must be a plain string")
    return _joined(frame, [(value, "", spec.obj)])


def format_method(frame: Frame, template: Static, /, *args: Val, **kwargs: Val) -> Val:
    try:
        fields = [*string.Formatter().parse(template.obj)]
    except ValueError as error:
        raise frame.error(f"this format does not work: {error}") from None
    names = [name for _, name, _, _ in fields if name is not None]
    if "" in names and any(name.isdecimal() for name in names):
        raise frame.error("a format must number all of its fields, or none")
    given = {str(position): value for position, value in enumerate(args)} | kwargs
    pieces: list[Piece] = []
    unnumbered = map(str, range(len(names)))
    for literal, name, spec, conversion in fields:
        pieces.append(literal)
        if name is None or spec is None:
            continue
        if "{" in spec or "." in name or "[" in name:
            raise frame.error("a field of this format is more than a name or a number", _ADVICE)
        if (name := name or next(unnumbered)) not in given:
            raise frame.error(f"this format has no value for its field {{{name}}}")
        pieces.append((given[name], conversion or "", spec))
    return _joined(frame, pieces)


def percent(frame: Frame, template: str, given: Val) -> Val:
    values = [*given.parts] if protocols.is_tuple(given) else [given]
    pieces: list[Piece] = []
    for found in _PERCENT.finditer(template):
        if found["text"] or found[0] == "%%":
            pieces.append(found["text"] or "%")
        elif not values:
            raise frame.error("not enough arguments for format string")
        else:
            pieces.append(_percent_field(frame, found, values.pop(0)))
    if values:
        raise frame.error("not all arguments converted during string formatting")
    return _joined(frame, pieces)


def _percent_field(frame: Frame, found: re.Match[str], value: Val) -> Piece:
    flags, width, letter = found["flags"], found["width"], found["type"]
    precision = (found["precision"] or "").replace(".", ".0")
    if letter in {*"sra"}:
        return value, letter, (width and ("<" if "-" in flags else ">") + width) + precision
    is_float = letter in {*"eEfFgG"}
    if not is_float and (precision or letter not in {*"diuoxX"}):
        raise frame.error(f"a kernel does not have the format {found[0]!r}", _ADVICE)
    if not isinstance(value, Number) or (letter in "oxX" and value.kind.is_float):
        raise frame.error(f"the format {found[0]!r} cannot show {value.describe()}")
    align, zero = ("<", "") if "-" in flags else ("", "0" * ("0" in flags))
    sign = "+" if "+" in flags else " " * (" " in flags)
    spec = f"{align}{sign}{'#' * ('#' in flags)}{zero}{width}{precision}"
    number = calls.call(frame, Static(float if is_float else int), [value])
    return number, "", spec + ("d" if letter in "iu" else letter)
