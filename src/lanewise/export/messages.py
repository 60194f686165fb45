"""Takes apart the templates of checks and prints, so that C can fill them in as Python would."""

import json
import re
import string
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from lanewise.abi.launches import Site
from lanewise.capture.ownership import qualified_name
from lanewise.errors import CompileError, exception_named
from lanewise.export import literals
from lanewise.language.scalars import COMPLEX_PARTS, scalar_class
from lanewise.support.diagnostics import report, trace

MAX_PRECISION = 1000

_SPECIFICATION = re.compile(
    r"(?:(?P<fill>.)?(?P<align>[<>=^]))?(?P<sign>[-+ ])?(?P<z>z)?(?P<alternate>#)?(?P<zero>0)?"
    r"(?P<width>\d+)?(?P<grouping>[,_])?(?:\.(?P<precision>\d+))?(?P<type>.)?",
    re.DOTALL,
)
_FLOATS = {"f16": "F16", "bf16": "BF16", "f32": "F32", "f64": "F64", "float": "F64"}
_STATUSES = {
    IndexError: "LW_INDEX_ERROR",
    ZeroDivisionError: "LW_ZERO_DIVISION_ERROR",
    OverflowError: "LW_OVERFLOW_ERROR",
    AssertionError: "LW_ASSERTION_ERROR",
    ValueError: "LW_VALUE_ERROR",
}

# Defines a constant array of a C type, and gives its name.
Define = Callable[[str, Iterable[object]], str]


def name_list(names: dict[int, str], define: Define) -> str:
    pairs = [literals.braces([literals.integer(k), literals.string(v)]) for k, v in names.items()]
    return define("struct lwi_name", [*pairs, "{0, NULL}"])


def write_site(site: Site, objects: Iterable[Any], define: Define) -> str:
    """Spell an `lwi_site`. Among `objects` are the classes that the kernel can raise."""
    status, before, after = "LW_OK", "", ""
    if site.error:
        classes = {qualified_name(cls): cls for cls in objects if isinstance(cls, type)}
        cls = classes.get(site.error) or exception_named(site.error)
        status = next((s for b, s in _STATUSES.items() if issubclass(cls, b)), "LW_OTHER_ERROR")
        before = site.error.rpartition(".")[2] + ": " * bool(site.template)
        after = f"\n{trace(site.location)}".rstrip()
    pieces = define("struct lwi_piece", [*_pieces(site, before, after, define)])
    return literals.braces([status, len(site.classes), pieces])


def _pieces(site: Site, text: str, after: str, define: Define) -> Iterator[str]:
    def piece(before: str, **rest: object) -> str:
        length = len(literals.encoded(before))
        return literals.fields(before=literals.string(before), before_length=length, **rest)

    classes = (name for name in site.classes if name != "imaginary")
    for literal, field, specification, conversion in string.Formatter().parse(site.template):
        text += literal
        if field is not None:
            yield piece(text, **_field(site, next(classes), conversion, specification, define))
            text = ""
    yield piece(text + after)


def _field(
    site: Site, name: str, conversion: str | None, specification: str | None, define: Define
) -> dict[str, object]:
    if name.startswith("{"):  # the text of each member of an enum
        texts = {int(code): text for code, text in json.loads(name).items()}
        return _number("int") | {"names": name_list(texts, define)}
    if name[0] in "<>":
        complaint = "an exported library cannot show a date or a duration"
        raise CompileError(report(complaint, site.location, "Show its .astype(np.int64)."))
    if name == "bool":
        template = f"{{{'!' + conversion if conversion else ''}:{specification}}}"
        texts = {int(value): template.format(value) for value in (False, True)}
        return _number("u8") | {"names": name_list(texts, define)}
    found = _SPECIFICATION.fullmatch(specification or "")
    if not found or int(found["precision"] or 0) > MAX_PRECISION or int(found["width"] or 0) >> 31:
        complaint = f"an exported library cannot show a number in the format {specification!r}"
        raise CompileError(report(complaint, site.location))
    # Some versions of NumPy show a scalar by its `str` where the format is empty.
    tenth = scalar_class(name)(0.1)
    shown = conversion or (not specification and format(tenth) == str(tenth) and "s")
    return _number(name) | _format(found, bool(shown)) | (_as_text(name, shown) if shown else {})


def _number(name: str) -> dict[str, object]:
    part = COMPLEX_PARTS.get(name, name)
    kind = _FLOATS.get(part) or ("UNSIGNED" if part[0] == "u" else "SIGNED")
    size = np.dtype(scalar_class(part)).itemsize
    return {"number": f"LWI_{kind}", "bytes": size, "is_complex": name in COMPLEX_PARTS}


def _format(found: re.Match[str], as_text: bool) -> dict[str, object]:
    fill = found["fill"] or found["zero"]
    letters = {name: found[name] for name in ("align", "sign", "grouping", "type")}
    if found["zero"] and not found["align"] and not as_text:
        letters["align"] = "="
    return {
        **{name: letter and f"'{letter}'" for name, letter in letters.items()},
        "fill": fill and literals.string(fill),
        "no_negative_zero": bool(found["z"]),
        "alternate": bool(found["alternate"]),
        "has_precision": bool(found["precision"]),
        "width": int(found["width"] or 0),
        "precision": int(found["precision"] or 0),
    }


def _as_text(name: str, conversion: str) -> dict[str, object]:
    """Ask the installed NumPy what surrounds a scalar's `repr`, and where exponents begin."""
    cls = scalar_class(name)
    wrapper = re.match(r"[\w.]+\(", repr(cls(0))) if conversion != "s" else None
    is_float = name in _FLOATS or name in COMPLEX_PARTS
    with np.errstate(over="ignore"):
        powers = [k for k in range(1, 17) if is_float and "e" in str(cls(10.0**k))]
    return {
        "open": literals.string(wrapper[0] if wrapper else ""),
        "close": literals.string(")" if wrapper else ""),
        "scientific_from": powers and f"1e{powers[0]}",
    }
