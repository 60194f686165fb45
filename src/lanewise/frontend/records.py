"""Builds structs, named tuples and frozen dataclasses."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from typing import Any, get_origin

from lanewise.frontend import calls, enums, importing, iteration, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.values import Record, RecordTag, Static, Tuple, Val
from lanewise.language import structs
from lanewise.language.scalars import scalar_name


def construct(frame: Frame, cls: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Record:
    made, name = cls.obj, cls.obj.__name__
    names = structs.field_names(made) or ()
    if not structs.is_struct(made) and not issubclass(made, tuple):
        if protocols.has_method(made, "__init__") or protocols.has_method(made, "__new__"):
            raise frame.error(
                f"{name} has its own constructor, which a kernel cannot run",
                "Keep the generated one, and add a classmethod that calls it.",
            )
    if hasattr(made, "__lw_arguments__"):
        spread = importing.child(frame, cls, ("attr", "__lw_arguments__"))
        args, kwargs = iteration.items(frame, calls.call(frame, spread, args, kwargs)), {}
    fields = getattr(made, "__dataclass_fields__", {})
    positional = [n for n in names if n not in fields or (fields[n].init and not fields[n].kw_only)]
    if len(args) > len(positional):
        raise frame.error(f"{name} takes {len(positional)} values, but {len(args)} were given")
    given = dict(zip(positional, args, strict=False))
    for key in kwargs:
        if key not in names or key in given:
            raise frame.error(f"{name} has no field {key!r} left to set", _known(names))
    given |= kwargs
    values = [given[n] if n in given else _default(frame, cls, n) for n in names]
    return _finish(frame, Record(values, RecordTag(cls, names)))


def _known(names: Sequence[str]) -> str:
    return f"Its fields are {', '.join(names)}."


def _default(frame: Frame, cls: Static, name: str) -> Val:
    if name in getattr(cls.obj, "_field_defaults", ()):
        return importing.child(frame, cls, ("attr", "_field_defaults"), ("item", name))
    field = getattr(cls.obj, "__dataclass_fields__", {}).get(name)
    steps = (("attr", "__dataclass_fields__"), ("item", name))
    if field and field.default is not dataclasses.MISSING:
        return importing.child(frame, cls, *steps, ("attr", "default"))
    if field and field.default_factory is not dataclasses.MISSING:
        return calls.call(
            frame, importing.child(frame, cls, *steps, ("attr", "default_factory")), []
        )
    raise frame.error(f"{cls.obj.__name__} needs a value for its field {name!r}")


def _finish(frame: Frame, record: Record) -> Record:
    cls, hook = record.tag.cls, "__post_init__"
    if cls and structs.is_struct(cls.obj):
        record, hook = _convert_fields(frame, record, cls.obj), "__lw_post_init__"
    protocols.call_method(frame, record, hook)
    return record


def _convert_fields(frame: Frame, record: Record, annotation: Any) -> Record:
    assert record.tag.cls is not None
    hints, owner = structs.field_hints(annotation), record.tag.cls
    return record.with_parts(
        _convert(frame, value, hints[name], f"{owner.obj.__name__}.{name}")
        for name, value in record.fields().items()
    )


def _convert(frame: Frame, value: Val, hint: Any, where: str) -> Val:
    """The compiled twin of `structs.convert_field`."""
    if (name := scalar_name(hint)) is not None:
        return casts.construct(frame, name, value)
    if structs.item_hints(hint, 0) is not None:
        length = len(structs.item_hints(hint, 0) or ()) or None
        items = iteration.items(frame, value, length)
        hints = structs.item_hints(hint, len(items)) or ()
        if len(hints) != len(items):
            raise frame.error(f"{where} holds {len(hints)} items, not {len(items)}")
        return Tuple(_convert(frame, *pair, where) for pair in zip(items, hints, strict=True))
    cls = get_origin(hint) or hint
    if isinstance(cls, type) and issubclass(cls, enum.Enum):
        known = protocols.class_of(frame, value)
        return value if known.obj is cls else enums.look_up(frame, Static(cls), value)
    if structs.field_names(cls) is None:
        return value
    if not isinstance(value, Record) or not issubclass(protocols.class_of(frame, value).obj, cls):
        raise frame.error(f"{where} must be a {cls.__name__}, not {value.describe()}")
    return value if cls is hint else _convert_fields(frame, value, hint)


def replace(frame: Frame, record: Val, /, **changes: Val) -> Val:
    if not isinstance(record, Record):
        raise frame.error(f"only a struct has fields to replace, not {record.describe()}")
    fields = record.fields()
    for name in changes.keys() - fields.keys():
        raise frame.error(f"{record.describe()} has no field {name!r}", _known(record.tag.names))
    cls = record.tag.cls
    if cls and hasattr(cls.obj, "__lw_arguments__"):
        return construct(frame, cls, [], fields | changes)
    return _finish(frame, record.with_parts((fields | changes).values()))
