"""The form in which a bundle stores a guard, which holds in every release and under every Python.

`capture.guards` may change as the compiler does, and depends on where files are and on what a
version of Python puts in a class. This form is part of the bundle's format, and never changes.
"""

import enum
import types
from typing import Any, TypeAlias, assert_never, get_args, get_origin

from lanewise.bundles.container import encoded
from lanewise.bundles.public_names import is_private, is_private_class, is_supplied, name_of
from lanewise.capture import guards
from lanewise.capture.classes import generated_comparisons
from lanewise.capture.ownership import is_open, is_own
from lanewise.capture.paths import Path, Step
from lanewise.language.annotations import ArrayHint, FixedHint
from lanewise.language.references import named
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import field_names
from lanewise.support.digests import blake2b

Stored: TypeAlias = tuple[Any, ...]  # a tag, and then data that JSON can hold

_BASES = (tuple, int, float, str, enum.Enum, enum.Flag, BaseException)


def stored_form(value: Any, expected: guards.Expected) -> Stored | None:
    """What a bundle assumes of an object. None for the kinds that the object does not settle."""
    match expected:
        case (
            guards.Scalar() | guards.Array() | guards.Complex() | guards.Number() | guards.Text()
            | guards.Tuple() | guards.Table() | guards.Struct() | guards.Void() | guards.Dtype()
            | guards.Member() | guards.FixedMember() | guards.Method() | guards.Partial()
            | guards.Time()
        ):  # fmt: skip
            return tuple(expected)  # the bundles among the tests' fixtures hold one of each
        case guards.TupleSubclass(length):
            return ("record", length)
        case guards.Function():
            return ("function", name_of(value) if is_supplied(value) else "")
        case guards.Class() if not is_supplied(value):
            return ("class", name_of(value), _class(value))
        case guards.Class() | guards.Named() | guards.Module():
            return ("named", name_of(value))
        case guards.Alias(text):
            return ("alias", _hint(value, ()) or text)
        case guards.Instance(_, hiding):
            if is_private_class(type(value)):  # what a kernel reads of it is guarded apart
                return ("object", "lanewise", ())
            return ("object", name_of(type(value)), (*(n for n in hiding if n[:2] != "__"),))
        case guards.Code() | guards.Same() | guards.Wrapped() | guards.Unusable():
            return None
        case _:
            assert_never(expected)


def checksummed(form: Stored) -> Stored:
    """Hide a form, which may tell of methods and fields that no kernel uses, behind its checksum.

    A class keeps its name, for the message that says that it has changed.
    """
    checksum = blake2b(encoded(form), digest_size=16).hexdigest()
    return (*form[: 2 if form[0] == "class" else 1], checksum)


def translated(path: Path, prefixes: dict[Path, Path]) -> Path:
    """A path, and those among its queries' operands, with the longest of `prefixes` replaced."""
    known = (n for n in range(len(path) if prefixes else 0, 0, -1) if path[:n] in prefixes)
    length = next(known, 0)
    return (*prefixes.get(path[:length], ()), *(_step(step, prefixes) for step in path[length:]))


def _step(step: Step, prefixes: dict[Path, Path]) -> Step:
    kind, key = step
    return (kind, (key[0], *(_operand(x, prefixes) for x in key[1:]))) if kind == "query" else step


def _operand(operand: Stored, prefixes: dict[Path, Path]) -> Stored:
    match operand:
        case ("path", path):
            return ("path", translated(path, prefixes))
        case ("class", home, name) if home.partition(".")[0] == "lanewise":  # it may have moved
            return ("class", "lanewise", name) if named("lanewise", name) else operand
    return operand


def is_derived_class(path: Path) -> bool:
    """Whether a path leads to the class of an object, or to a base of a class."""
    return path[-1] == ("type", None) or path[-2:-1] == (("attr", "__mro__"),)


def enclosed(wrapper: Any) -> dict[Step, Path]:
    """The way to each cell of one of Lanewise's closures, by the step that a bundle has for it.

    That names the class of what the cell holds, since its own name and position are private.
    """
    cells = enumerate(zip(wrapper.__code__.co_freevars, wrapper.__closure__ or (), strict=True))
    start = ("attr", "__closure__")
    return {
        ("enclosed", type(cell.cell_contents).__name__): (start, ("item", k), ("cell", name))
        for k, (name, cell) in cells
    }


def _is_written(value: Any) -> bool:
    """Whether an attribute of a class is a method or a property that its author wrote."""
    if isinstance(value, staticmethod | classmethod | property):
        value = value.fget if isinstance(value, property) else value.__func__
    if not isinstance(value, types.FunctionType) or value.__code__.co_filename.startswith("<"):
        return False
    return not is_supplied(value) and not value.__name__.startswith("__annotate")


def _methods(base: type, own_bases: list[type]) -> list[str]:
    """The methods that a class's author wrote, and all else that overrides a private one."""
    return sorted(
        f"{name} {type(value).__name__}"
        for name, value in vars(base).items()
        if _is_written(value)
        or (is_private(name) and any(callable(vars(own).get(name)) for own in own_bases))
    )


def _hint(hint: Any, within: tuple[type, ...]) -> Any:
    """What a struct converts a field to."""
    if name := scalar_name(hint):
        return name
    if isinstance(hint, ArrayHint | FixedHint):
        kind = "array" if isinstance(hint, ArrayHint) else "fixed"
        return (kind, _hint(hint[0], within), hint[1])
    if hint is ...:
        return "..."
    if marks := getattr(hint, "__metadata__", ()):
        return tuple(_hint(item, within) for item in (hint.__origin__, *marks))
    if (origin := get_origin(hint)) is tuple or field_names(origin) is not None:
        return tuple(_hint(item, within) for item in (origin, *get_args(hint)))
    converts = hint is tuple or field_names(hint) is not None or isinstance(hint, enum.EnumType)
    return _class(hint, within) if converts else None


def _class(cls: Any, within: tuple[type, ...] = ()) -> Any:
    """What compiled code relies on: a class's fields, their types, and the methods it lacks."""
    if cls in within or is_supplied(cls):
        return name_of(cls)
    own_bases = [*filter(is_own, cls.__mro__)]
    methods = tuple(
        (name_of(base), *_methods(base, own_bases), *generated_comparisons(base))
        for base in cls.__mro__
        if is_open(base) and not is_supplied(base)
    )
    inherits = [base.__name__ for base in _BASES if issubclass(cls, base)]
    inherits += [name_of(base) for base in own_bases if field_names(base)]
    hints = getattr(cls, "__lw_hints__", {})
    members = cls.__members__ if issubclass(cls, enum.Enum) else {}
    fields = getattr(cls, "__dataclass_fields__", {})
    return (
        methods,
        tuple(inherits),
        field_names(cls),
        tuple(name for name, field in fields.items() if not field.init or field.kw_only),
        tuple(_hint(hint, (*within, cls)) for hint in hints.values()),
        tuple((name, repr(member.value)) for name, member in members.items()),
    )
