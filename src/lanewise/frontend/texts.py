"""Takes what `str`, `repr` or `format` makes of a value apart, into text and run-time fields."""

import enum
import itertools
import json
import string
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lanewise.capture import classes
from lanewise.frontend import attributes, captures, collectives, enums, kinds, optionals, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import storage
from lanewise.frontend.values import (
    Array,
    Complex,
    Handle,
    MaybeNone,
    Member,
    Number,
    Shaped,
    Static,
    Struct,
    Text,
    Time,
    Tuple,
    Val,
)
from lanewise.ir import types
from lanewise.language.scalars import scalar_class
from lanewise.language.structs import field_names


class Style(NamedTuple):
    """How the host shows a field. `classes` name the classes of its numbers."""

    classes: tuple[str, ...]
    conversion: str
    spec: str

    def __str__(self) -> str:
        name = self.classes[0] if self.is_number else "..."
        return f"{{{name}{self.conversion and '!'}{self.conversion}{self.spec and ':'}{self.spec}}}"

    @property
    def is_number(self) -> bool:
        """False for a date, whose class is its dtype, and a member, whose class lists texts."""
        return self.classes[0].isidentifier()


class Field(NamedTuple):
    numbers: tuple[Number, ...]
    style: Style


class Refusal(NamedTuple):
    """Stands for what cannot be shown, which is no error in a string that is never shown."""

    complaint: str
    advice: str

    def __str__(self) -> str:
        return "{...}"


Piece = str | Field | Refusal

# A flag that is chosen at run time has a text for each combination of up to this many bits.
_MAX_FLAG_BITS = 8


def joined(frame: Frame, pieces: Iterable[Piece]) -> Text:
    """Make a string. Its tag names each number's class, so no merge can promote one."""
    numbers: list[Number] = []
    tag: list[str | Style | Refusal] = []
    for piece in pieces:
        if isinstance(piece, Field):
            piece = _with_pythons_class(frame, piece)
            numbers += piece.numbers
            tag.append(piece.style)
        elif isinstance(piece, str) and tag and isinstance(tag[-1], str):
            tag[-1] += piece
        elif piece:
            tag.append(piece)
    return Text(numbers, tuple(tag))


def _with_pythons_class(frame: Frame, field: Field) -> Field:
    """Show a number as an `int` or a `float` if its text is the same, so that more can merge."""
    (number, *_), style = field
    kind = number.kind
    if style.classes != (kind.name,) or style.conversion in ("r", "a"):
        return field
    if kind is kinds.F64 or (kind.is_int and not kind.weak and kind.type is not types.U64):
        number = conv.convert(frame, number, kinds.INT if kind.is_int else kinds.FLOAT)
    return Field((number,), style._replace(classes=(number.kind.name,)))


def formatted(frame: Frame, obj: object, conversion: str, spec: str) -> str:
    try:
        return format(string.Formatter().convert_field(obj, conversion or None), spec)
    except (ValueError, TypeError, OverflowError) as error:
        raise frame.error(f"this format does not work: {error}") from None


def show(frame: Frame, value: Val, conversion: str = "s", spec: str = "") -> list[Piece]:
    """Give the pieces of `f"{value!conversion:spec}"`, running the methods of its class now."""
    if isinstance(value, Struct | Handle) and (own := _own_text(frame, value, conversion, spec)):
        pieces = show(frame, own, "", "" if _formats(frame, value, conversion) else spec)
        return _as_ascii(pieces) if conversion == "a" else pieces
    match value:
        case Number():
            return [_field(frame, value.kind.cls(0), [value.kind.name], [value], conversion, spec)]
        case Complex():
            name = kinds.COMPLEX_NAMES[value.parts[0].kind]
            zero = scalar_class(name)(0)
            return [_field(frame, zero, [name, "imaginary"], value.parts, conversion, spec)]
        case Time():
            zero = np.zeros((), value.tag)[()]
            return [_field(frame, zero, [value.tag.str], value.parts, conversion, spec)]
        case Array() if value.sites and not spec:
            return show(frame, collectives.spread(frame, value), conversion)
        case Member():
            return _member(frame, value, conversion, spec)
        case Static() if captures.is_immutable(value):
            return [formatted(frame, value.obj, conversion, spec)]
        case Static():
            return [captures.ask(frame, "format", value, conversion, spec)]
        case Text() if all(isinstance(item, str) for item in value.tag):
            return [formatted(frame, "".join(value.tag), conversion, spec)]
        case Text() if not spec and conversion in ("r", "a"):
            return _quoted(frame, [*_pieces(value)], conversion)
        case Text() if not spec:
            return [*_pieces(value)]
        case Tuple() | Struct() | Handle() if not spec and (shown := _container(frame, value)):
            return _as_ascii(shown) if conversion == "a" else shown
        case MaybeNone():
            raise optionals.refusal(frame, value)
        case Text():
            advice = "Give each number in it a format of its own."
        case Shaped():
            advice = "Show its elements in a loop, or those of a short row as in print(*row)."
        case _:
            advice = "Show its elements one by one."
    refusal = Refusal(f"{value.describe()} cannot be shown here", advice)
    if spec:  # Python may reject it, whether the string is shown or not
        raise frame.error(*refusal)
    return [refusal]


def _field(
    frame: Frame,
    example: object,
    names: list[str],
    numbers: Iterable[Number],
    conversion: str,
    spec: str,
) -> Field:
    formatted(frame, example, conversion, spec)
    return Field((*numbers,), Style((*names,), conversion, spec))


def _pieces(text: Text) -> Iterator[Piece]:
    numbers = iter(text.parts)
    for item in text.tag:
        if isinstance(item, Style):
            yield Field((*itertools.islice(numbers, len(item.classes)),), item)
        else:
            yield item


def _quoted(frame: Frame, pieces: list[Piece], conversion: str) -> list[Piece]:
    """Give the `repr` of a string whose fields cannot hold anything that it would escape."""
    for piece in pieces:
        if isinstance(piece, Field):
            spec = piece.style.spec
            is_plain = ascii(spec) == f"'{spec}'" and '"' not in spec and not spec.endswith("c")
            if not (piece.style.is_number and is_plain):
                return [Refusal("the repr of this string cannot be shown here", "Show it alone.")]
    quote = repr("".join(piece for piece in pieces if isinstance(piece, str)))[0]
    other = "'" if quote == '"' else '"'  # which makes each piece's repr choose the same quote
    inside = [
        formatted(frame, piece + other, conversion, "")[1:-2] if isinstance(piece, str) else piece
        for piece in pieces
    ]
    return [quote, *inside, quote]


def _as_ascii(pieces: list[Piece]) -> list[Piece]:
    def escaped(text: str) -> str:
        return text.encode("ascii", "backslashreplace").decode()

    return [escaped(piece) if isinstance(piece, str) else piece for piece in pieces]


def _formats(frame: Frame, value: Val, conversion: str) -> bool:
    return not conversion and protocols.overrides(frame, value, "__format__")


def _own_text(frame: Frame, value: Val, conversion: str, spec: str) -> Val | None:
    """Call the method by which a struct's class shows it, if there is one."""
    if _formats(frame, value, conversion):
        return protocols.call_method(frame, value, "__format__", Static(spec))
    plain = protocols.call_method(frame, value, "__str__") if conversion in "s" else None
    return plain or protocols.call_method(frame, value, "__repr__")


def _member(frame: Frame, value: Member, conversion: str, spec: str) -> list[Piece]:
    cls, known = value.tag, enums.known_member(value)
    is_own = any(protocols.overrides(frame, value, f"__{n}__") for n in ("str", "repr", "format"))
    is_as_int = (cls.obj.__str__, cls.obj.__format__) == (int.__repr__, int.__format__)
    if enums.is_flag(value) and is_as_int and conversion in "s":
        return show(frame, value.parts[0], conversion, spec)
    members = [*cls.obj.__members__.values(), *([] if known is None else [known])]
    texts = {enums.code_of(m): formatted(frame, m, conversion, spec) for m in members}
    if enums.is_flag(value):
        flags = enums.all_flags(cls.obj)
        if flags.bit_count() <= _MAX_FLAG_BITS:
            choices = [(0, 1 << k) for k in range(flags.bit_length()) if flags >> k & 1]
            for code in map(sum, itertools.product(*choices)):
                with suppress(Exception):  # the class may reject one that the kernel never makes
                    flag = enum.Enum.__new__(cls.obj, code)
                    texts[code] = formatted(frame, flag, conversion, spec)
        elif known is None:
            complaint = f"a {cls.obj.__name__} has too many flags to be shown by name"
            return [Refusal(complaint, "Show its .value.")]
    if is_own:
        captures.ask(frame, "format members", cls, conversion, spec)
    return [Field((*value.parts,), Style((json.dumps(texts, sort_keys=True),), "", ""))]


def _container(frame: Frame, value: Tuple | Struct | Handle) -> list[Piece] | None:
    if not isinstance(value, Handle):
        return _items(frame, value)
    if (items := storage.held(frame, value)) is not None:
        return _labelled(frame, "[", [("", item) for item in items], "]")
    if protocols.role(frame, value.cls, "__repr__") not in (classes.GENERATED, classes.SUPPLIED):
        return None
    fields = captures.ask(frame, "shown fields", value.cls).split()
    shown = [(f"{name}=", attributes.attribute(frame, value, name)) for name in fields]
    return _labelled(frame, f"{value.cls.obj.__qualname__}(", shown, ")")


def _items(frame: Frame, value: Tuple | Struct) -> list[Piece]:
    cls = value.tag.cls if isinstance(value, Struct) else None
    shown: list[tuple[str, Val]] = [("", part) for part in value.parts]
    title = ""
    if cls and isinstance(value, Struct) and field_names(cls.obj) is not None:
        is_tuple, fields = protocols.is_tuple(value), value.fields()
        title = cls.obj.__name__ if is_tuple else cls.obj.__qualname__
        chosen = fields if is_tuple else captures.ask(frame, "shown fields", cls).split()
        shown = [(f"{name}=", fields[name]) for name in chosen]
    return _labelled(frame, f"{title}(", shown, ",)" if not title and len(shown) == 1 else ")")


def _labelled(
    frame: Frame, opening: str, shown: list[tuple[str, Val]], closing: str
) -> list[Piece]:
    frame.spend(len(shown), 0)
    pieces: list[Piece] = [opening]
    for position, (label, part) in enumerate(shown):
        pieces += [(", " if position else "") + label, *show(frame, part, "r")]
    return [*pieces, closing]
