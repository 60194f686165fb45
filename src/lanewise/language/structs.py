"""Immutable records, and their layout in arrays."""

import dataclasses
import enum
import functools
import sys
from types import FunctionType
from typing import Any, TypeVar, dataclass_transform, get_args, get_origin

import numpy as np

from lanewise.language.annotations import (
    ArrayHint,
    FixedHint,
    annotations_of,
    defining_scope,
    read_annotation,
    substitute,
)
from lanewise.language.references import ClassReference, refer_to
from lanewise.language.scalars import scalar_name

T = TypeVar("T")

# A dtype's metadata holds, under this key, the class that its elements are read as.
CLASS_KEY = "lanewise"


@dataclass_transform(frozen_default=True)
def struct(cls: type[T]) -> type[T]:
    """Make an immutable record class whose fields are converted to their annotated types."""
    scope = defining_scope(1)
    for name in ("__init__", "__new__", "__setattr__"):
        if name in vars(cls):
            raise TypeError(f"{cls.__name__} may not define {name}; add a classmethod instead")
    made: Any = dataclasses.dataclass(frozen=True)(cls)
    made.__lw_hints__ = _read_hints(made, scope)
    assign, user_hook = made.__init__, getattr(made, "__post_init__", None)
    # The library's vectors take several forms of arguments, which this hook maps to fields.
    spread = getattr(made, "__lw_arguments__", None)

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        if spread is not None:
            args, kwargs = spread(*args, **kwargs), {}
        assign(self, *args, **kwargs)
        if user_hook is None:
            convert_fields(self)

    def convert_fields(self: Any) -> None:
        for name, hint in field_hints(type(self)).items():
            where = f"{cls.__name__}.{name}"
            object.__setattr__(self, name, convert_field(getattr(self, name), hint, where))

    def __post_init__(self: Any) -> None:
        convert_fields(self)
        made.__lw_post_init__(self)

    if user_hook is not None:
        if "__post_init__" in vars(cls) or not hasattr(cls, "__lw_post_init__"):
            made.__lw_post_init__ = user_hook
        made.__post_init__ = __post_init__
    vars(__init__)["__lw_generated__"] = assign
    made.__init__ = __init__
    if default_element(cls) is None:  # vectors and matrices work with ufuncs
        made.__array_ufunc__ = None  # so that `np.float32(2) * p` calls p.__rmul__
    return cls


def is_struct_hook(function: FunctionType) -> bool:
    """Whether `@lw.struct` made this method."""
    return function.__code__ in struct.__code__.co_consts


def default_element(cls: object) -> Any:
    """Return the element type that a bare `lw.vec3` or its kin means. None for other classes."""
    return getattr(cls, "__lw_default_element__", None)


def field_names(cls: object) -> tuple[str, ...] | None:
    """The fields of a struct, a named tuple or a frozen dataclass. None for other classes."""
    if not isinstance(cls, type):
        return None
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", None)
    if dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        return tuple(field.name for field in dataclasses.fields(cls))
    return None


def field_hints(annotation: Any) -> dict[str, Any]:
    """Each field's annotation, for a record class or a generic one with its arguments."""
    cls = get_origin(annotation) or annotation
    hints: dict[str, Any] = getattr(cls, "__lw_hints__", None) or _read_hints(cls, {})
    if cls is annotation:
        return hints
    chosen = dict(zip(cls.__parameters__, get_args(annotation), strict=True))
    written = field_annotations(cls, {})
    filled = {name: substitute(written[name], chosen) for name in hints}
    return {
        name: hint if filled[name] == written[name] else read_annotation(filled[name], {}, {})
        for name, hint in hints.items()
    }


def typed_field_hints(annotation: Any, element: Any = None) -> dict[str, Any]:
    """Like `field_hints`, but a bare vector or matrix has `element`, or else its default.

    A subclass of one has the element type that it gave to its base, if it gave any.
    """
    cls = get_origin(annotation) or annotation
    if not (default := default_element(cls)):
        return field_hints(annotation)
    arguments = get_args(annotation) or (element or default,) * len(cls.__parameters__)
    hints = field_hints(cls[arguments] if arguments else cls)
    chosen = dict(zip(cls.__parameters__, arguments, strict=True))
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if field_names(origin := get_origin(base) or base) and default_element(origin):
            inherited = typed_field_hints(substitute(base, chosen), element)
            hints = hints | {n: inherited[n] for n in inherited.keys() - annotations_of(cls)}
    return hints


def field_annotations(cls: type, scope: dict[str, Any]) -> dict[str, Any]:
    """Return the fields' annotations as they were written, but with strings evaluated."""
    names = field_names(cls) or ()
    found: dict[str, Any] = dict.fromkeys(names)
    for base in reversed(cls.__mro__):
        if "__lw_annotations__" in vars(base):
            found |= vars(base)["__lw_annotations__"]
            continue
        namespace = getattr(sys.modules.get(base.__module__), "__dict__", {})
        for name, annotation in annotations_of(base).items():
            annotation = getattr(annotation, "__forward_arg__", annotation)
            try:
                while name in names and isinstance(annotation, str):
                    annotation = eval(annotation, namespace, scope)
            except (NameError, AttributeError) as error:
                raise TypeError(f"cannot read the type of {cls.__name__}.{name}: {error}") from None
            if name in names:
                found[name] = annotation
    return found


def _read_hints(cls: Any, scope: dict[str, Any]) -> dict[str, Any]:
    written = field_annotations(cls, scope)
    if scope:  # the defining frame is gone by the time that a subclass asks
        cls.__lw_annotations__ = written
    return {name: read_annotation(annotation, {}, scope) for name, annotation in written.items()}


def item_hints(hint: Any, length: int) -> tuple[Any, ...] | None:
    """The annotations of the items of a `Fixed` or `tuple[...]` field that holds `length`."""
    if isinstance(hint, FixedHint):
        return (hint.element,) * hint.length
    if get_origin(hint) is not tuple:
        return None
    items = get_args(hint)
    items = items[:1] * length if items[-1:] == (...,) else items
    return tuple(read_annotation(item, {}, {}) for item in items)


def convert_field(value: Any, hint: Any, where: str) -> Any:
    """Convert `value` as a field annotated with `hint` does."""
    if scalar_name(hint) is not None:
        if scalar_name(type(value)) is None and not isinstance(value, int | float):
            raise TypeError(f"{where} must be a number, not {type(value).__name__}")
        return hint(value)
    if isinstance(hint, FixedHint) or get_origin(hint) is tuple:
        items = tuple(value)
        hints = item_hints(hint, len(items)) or ()
        if len(items) != len(hints):
            raise ValueError(f"{where} holds {len(hints)} items, not {len(items)}")
        return tuple(convert_field(*pair, where) for pair in zip(items, hints, strict=True))
    cls = get_origin(hint) or hint
    if isinstance(cls, type) and issubclass(cls, enum.Enum):
        return cls(value)
    if field_names(cls) is None:
        return value
    if default_element(cls) and isinstance(value, np.ndarray):
        value = cls(value)
    if not isinstance(value, cls):
        raise TypeError(f"{where} must be a {cls.__name__}, not {type(value).__name__}")
    if cls is hint:
        return value
    fields = field_hints(hint).items()
    return assemble(type(value), {n: convert_field(getattr(value, n), h, where) for n, h in fields})


def assemble(cls: Any, fields: dict[str, Any]) -> Any:
    """Make a struct with exactly these field values. No constructor runs."""
    if issubclass(cls, tuple):
        return tuple.__new__(cls, fields.values())
    record = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def replace(record: T, /, **changes: Any) -> T:
    """A copy of a struct, named tuple or frozen dataclass with some fields changed."""
    value: Any = record
    if field_names(type(value)) is None:
        raise TypeError(f"lw.replace needs a struct, not {type(value).__name__}")
    result: T = (
        value._replace(**changes)  # type: ignore[attr-defined]
        if isinstance(value, tuple)
        else dataclasses.replace(value, **changes)
    )
    return result


def dtype(cls: Any) -> np.dtype[Any]:
    """The aligned, C-layout NumPy dtype of a struct. A kernel reads its elements as that struct."""
    return cls if isinstance(cls, np.dtype) else _layout(cls)


@functools.lru_cache(maxsize=256)  # the launcher recognises a struct's dtype by its identity
def _layout(cls: Any) -> np.dtype[Any]:
    if scalar_name(cls) is not None:
        plain: np.dtype[Any] = np.dtype(cls)
        return plain
    if isinstance(cls, FixedHint):
        return np.dtype((dtype(cls.element), (cls.length,)))
    if get_origin(cls) is tuple and ... not in get_args(cls):
        items = [(f"f{k}", dtype(item)) for k, item in enumerate(item_hints(cls, 0) or ())]
        return np.dtype(items, align=True, metadata=metadata_for(tuple))
    origin = get_origin(cls) or cls
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return np.dtype(np.int64, metadata=metadata_for(origin))
    if field_names(origin) is None:
        raise TypeError(f"{getattr(cls, '__name__', cls)} has no fixed layout in memory")
    fields = []
    for name, hint in typed_field_hints(cls).items():
        if hint is None or isinstance(hint, ArrayHint):
            raise TypeError(
                f"{origin.__name__}.{name} has no fixed layout in memory: annotate it with a "
                "scalar type, a struct or lw.Fixed, and give a generic struct its arguments"
            )
        fields.append((name, dtype(hint)))
    return np.dtype(fields, align=True, metadata=metadata_for(origin))


def metadata_for(cls: type) -> dict[str, Any]:
    """Make the metadata of a dtype whose elements are read as this class."""
    return {CLASS_KEY: refer_to(cls)}


def element_class(element: np.dtype[Any]) -> Any:
    """The struct, enum or `tuple` that `lw.dtype` made this dtype from, or None."""
    found = element.metadata.get(CLASS_KEY) if element.metadata else None
    return found.get() if isinstance(found, ClassReference) else found
