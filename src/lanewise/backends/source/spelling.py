"""Spells names, types, constants and file names in C. No text of the user's passes raw."""

import math
import re
from collections import Counter

import numpy as np

from lanewise.backends.source.dialect import Dialect
from lanewise.ir.nodes import Location
from lanewise.ir.types import BF16, BOOL, F16, F32, F64, Type

_SCALARS = {F32: "float", F64: "double", F16: "u16", BF16: "u16"}
_ASSIGNED = re.compile(r"\s*(\w+)\s*(:[^=]*)?=\s*")
_UPDATED = re.compile(r"(\w+)\s*(\*\*|//|<<|>>|[-+*/%&|^@])=")


class Names:
    """Makes names in lower case that end in a number, so that none is a keyword or a macro."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def fresh(self, hint: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "_", hint.lower()).lstrip("_0123456789").rstrip("_") or "v"
        stem = f"v_{stem}" if stem.startswith(("lw_", "cl_")) else stem
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}"


def assigned_name(location: Location | None) -> str:
    """The variable that the user's code gives to the value made at a location, if any."""
    if location is None:
        return ""
    text, column = location.text, location.column
    is_whole = location.end < 0 or not text[location.end :].partition("#")[0].strip()
    found = _ASSIGNED.fullmatch(text[:column]) or _UPDATED.match(text[column:])
    return found[1] if found and is_whole else ""


def line_directive(location: Location) -> str:
    """Write a `#line`, without the quotes, backslashes and trigraphs that preprocessors spoil."""
    name = re.sub(r"""[^ -~]|["?]""", "_", location.file.replace("\\", "/"))
    return f'#line {max(location.line, 1)} "{name}"'


def type_name(dialect: Dialect, type_: Type) -> str:
    """Spell a type. The 16-bit floats are kept as their bits."""
    if type_.is_pointer:
        return f"{dialect.spaces[type_]}u8*"
    return _SCALARS.get(type_, type_.name)


def typedefs(dialect: Dialect) -> list[str]:
    whole = {8: "char", 16: "short", 32: "int", 64: dialect.long}
    return [
        f"typedef {'signed ' * (bits == 8)}{name} i{bits}; typedef unsigned {name} u{bits};"
        for bits, name in whole.items()
    ]


def float_bits(type_: Type, value: float) -> int:
    if type_ is BF16:
        return float_bits(F32, value) >> 16
    return int(np.array(value, f"f{type_.size}").view(f"u{type_.size}"))


def literal(dialect: Dialect, type_: Type, value: float) -> str:
    """Spell a constant. Infinity and NaN have no literal, and are made from their bits."""
    if type_ is BOOL:
        return "true" if value else "false"
    if type_.is_pointer:
        return f"(({type_name(dialect, type_)})0)"
    long = "L" * len(dialect.long.split()) if type_.bits == 64 else ""
    if type_.is_int:
        suffix = "U" * (type_.kind == "u" and type_.bits >= 32) + long
        if type_.bits < 32:
            return f"(({type_}){value})"
        if value == type_.low < 0:
            return f"({value + 1}{suffix} - 1)"
        return f"({value}{suffix})" if value < 0 else f"{value}{suffix}"
    if type_.bits == 16:
        return f"((u16){float_bits(type_, value):#x})"
    if not math.isfinite(value):
        bits = f"{float_bits(type_, value):#x}U{long}"
        return dialect.intrinsics[f"bitcast u{type_.bits} {type_}"].format(bits)
    text = f"{F32.round(float(value))!r}f" if type_ is F32 else repr(value)
    return f"({text})" if text.startswith("-") else text
