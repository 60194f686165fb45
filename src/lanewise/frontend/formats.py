"""The ways to make a string: f-strings, `+`, `%`, `str.format`, `str`, `repr` and `format`."""

import ast
import re
import string

from lanewise.frontend import calls, expressions, messages, protocols, texts
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Member, Number, Static, Text, Val, is_string

_ADVICE = "Write an f-string."
_PERCENT = re.compile(
    r"(?P<text>[^%]+)|%(?P<flags>[-+ #0]*)(?P<width>\d*)(?P<precision>\.\d*)?[hlL]?(?P<type>.?)",
    re.ASCII,
)


def f_string(frame: Frame, node: ast.JoinedStr) -> Val:
    pieces: list[texts.Piece] = []
    for item in node.values:
        if isinstance(item, ast.FormattedValue):
            value = expressions.evaluate(frame, item.value)
            spec = expressions.evaluate(frame, item.format_spec) if item.format_spec else Static("")
            conversion = chr(item.conversion) if item.conversion > 0 else ""
            pieces += texts.show(frame, value, conversion, _known_spec(frame, spec))
        else:
            assert isinstance(item, ast.Constant)
            pieces.append(str(item.value))
    return texts.joined(frame, pieces)


def _known_spec(frame: Frame, spec: Val) -> str:
    template = messages.Template(frame, [spec])
    if template.values:
        raise frame.error("a format must be known at compile time")
    return template.text.format()


def concatenate(frame: Frame, a: Val, b: Val) -> Val:
    if is_string(a) and is_string(b):
        return Static(a.obj + b.obj)
    return texts.joined(frame, [*texts.show(frame, a), *texts.show(frame, b)])


def converted(frame: Frame, conversion: str, value: Val) -> Val:
    if conversion == "s" and is_string(value):
        return Static(str(value.obj))
    return texts.joined(frame, texts.show(frame, value, conversion))


def format_call(frame: Frame, value: Val, spec: Val = Static(""), /) -> Val:
    if not (is_string(spec) or isinstance(spec, Text)):
        raise frame.error("a format must be a string")
    return texts.joined(frame, texts.show(frame, value, "", _known_spec(frame, spec)))


def format_method(frame: Frame, template: Static, /, *args: Val, **kwargs: Val) -> Val:
    try:
        fields = [*string.Formatter().parse(template.obj)]
    except ValueError as error:
        raise frame.error(f"this format does not work: {error}") from None
    names = [name for _, name, _, _ in fields if name is not None]
    if "" in names and any(name.isdecimal() for name in names):
        raise frame.error("a format must number all of its fields, or none")
    given = {str(position): value for position, value in enumerate(args)} | kwargs
    pieces: list[texts.Piece] = []
    unnumbered = map(str, range(len(names)))
    for literal, name, spec, conversion in fields:
        pieces.append(literal)
        if name is None or spec is None:
            continue
        if "{" in spec or "." in name or "[" in name:
            raise frame.error("a field of this format is more than a name or a number", _ADVICE)
        if (name := name or next(unnumbered)) not in given:
            raise frame.error(f"this format has no value for its field {{{name}}}")
        texts.formatted(frame, "", conversion or "", "")  # which refuses an unknown conversion
        pieces += texts.show(frame, given[name], conversion or "", spec)
    return texts.joined(frame, pieces)


def percent(frame: Frame, template: str, given: Val) -> Val:
    values = [*given.parts] if protocols.is_tuple(given) else [given]
    pieces: list[texts.Piece] = []
    for found in _PERCENT.finditer(template):
        if found["text"] or found[0] == "%%":
            pieces.append(found["text"] or "%")
        elif not values:
            raise frame.error("not enough arguments for format string")
        else:
            pieces += texts.show(frame, *_percent_field(frame, found, values.pop(0)))
    if values:
        raise frame.error("not all arguments converted during string formatting")
    return texts.joined(frame, pieces)


def _percent_field(frame: Frame, found: re.Match[str], value: Val) -> tuple[Val, str, str]:
    """Give the value, conversion and format by which an f-string would show the same."""
    flags, width, letter = found["flags"], found["width"], found["type"]
    precision = (found["precision"] or "").replace(".", ".0")
    if letter in {*"sra"}:
        return value, letter, (width and ("<" if "-" in flags else ">") + width) + precision
    is_float = letter in {*"eEfFgG"}
    if not is_float and (precision or letter not in {*"diuoxX"}):
        raise frame.error(f"a kernel does not have the format {found[0]!r}", _ADVICE)
    if isinstance(value, Member) and issubclass(value.tag.obj, int):
        value = value.parts[0]
    if not isinstance(value, Number) or (letter in "oxX" and value.kind.is_float):
        raise frame.error(f"the format {found[0]!r} cannot show {value.describe()}")
    align, zero = ("<", "") if "-" in flags else ("", "0" * ("0" in flags))
    sign = "+" if "+" in flags else " " * (" " in flags)
    spec = f"{align}{sign}{'#' * ('#' in flags)}{zero}{width}{precision}"
    number = calls.call(frame, Static(float if is_float else int), [value])
    return number, "", spec + ("d" if letter in "iu" else letter)
