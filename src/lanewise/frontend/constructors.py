"""Constructs and copies structs, named tuples and frozen dataclasses."""

import dataclasses
import enum
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, get_origin

from lanewise.capture import classes, guards
from lanewise.capture.ownership import is_users
from lanewise.capture.paths import Path, spell
from lanewise.frontend import attributes, calls, captures, enums, iteration, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import bound, intrinsic
from lanewise.frontend.values import Handle, Shaped, Static, Struct, StructTag, Tuple, Val
from lanewise.language import structs
from lanewise.language.scalars import scalar_name

# Any of these may give an instance attributes besides its fields.
_INITIALISERS = ("__new__", "__init__", "__post_init__", "__lw_post_init__")


def is_struct_class(cls: object) -> bool:
    if isinstance(cls, type) and issubclass(cls, tuple) and is_users(cls):
        return not issubclass(cls, enum.Enum)
    return structs.field_names(cls) is not None and not isinstance(cls, enum.EnumType)


def names_of(cls: type, length: int = 0) -> tuple[str, ...]:
    """Name a class's fields. Those of a tuple that is not a named one go by their positions."""
    names = structs.field_names(cls)
    return (*map(str, range(length)),) if names is None else names


def construct(frame: Frame, cls: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    protocols.refuse_overrides(frame, cls, "__getattribute__")
    if not issubclass(cls.obj, tuple):
        return _dataclass(frame, cls, args, kwargs)
    new: Val | None
    if classes.is_overridden(protocols.role(frame, cls, "__new__")):
        new = captures.child(frame, cls, ("attr", "__new__"))
    elif (new := inherited_constructor(protocols.owner(frame, cls, "__new__"))) is None:
        raise frame.error(f"{cls.obj.__name__} has a constructor that a kernel cannot run")
    made = calls.call(frame, new, [cls, *args], kwargs)
    if isinstance(made, Struct) and made.tag.cls and protocols.overrides(frame, made, "__init__"):
        initialise = protocols.class_attribute(frame, made, "__init__")
        if initialise and protocols.inherits(frame, made.tag.cls, cls):
            calls.call(frame, initialise, args, kwargs)
    return made


def construct_generic(
    frame: Frame, alias: Any, origin: Val, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    """Call a generic struct, such as `lw.vec3[lw.f64]`. Only a `Typed` heeds its arguments."""
    from lanewise.library.componentwise import Typed

    if not isinstance(alias, Typed):
        return calls.call(frame, origin, args, kwargs)

    def convert(step: str, value: Val) -> Val:
        return calls.call_library(frame, "conversions", step, value, Static(alias.__args__[0]))

    keywords = {name: convert("argument", value) for name, value in kwargs.items()}
    made = calls.call(frame, origin, [convert("argument", value) for value in args], keywords)
    return convert("result", made)


def inherited_constructor(base: Static) -> Val | None:
    """The `__new__` of `tuple`, or one that was generated for a named tuple."""
    if base.obj is tuple:
        return Static(tuple.__new__)
    is_named = "_fields" in vars(base.obj)
    return bound("__new__", _named_tuple, base) if is_named else None


@intrinsic(tuple.__new__)
def _tuple(frame: Frame, cls: Val, source: Val | None = None, /) -> Val:
    items = [] if source is None else iteration.items(frame, source)
    if not (isinstance(cls, Static) and is_struct_class(cls.obj) and issubclass(cls.obj, tuple)):
        raise frame.error(f"tuple.__new__ needs a subclass of tuple, not {cls.describe()}")
    names = names_of(cls.obj, len(items))
    if len(names) != len(items):
        raise frame.error(f"{cls.obj.__name__} takes {len(names)} values, not {len(items)}")
    return Struct(items, StructTag(cls, names))


def _named_tuple(frame: Frame, base: Static, cls: Val, /, *args: Val, **kwargs: Val) -> Val:
    names = names_of(base.obj)
    given = _bind(frame, base, names, (), args, kwargs)
    for position, name in enumerate(names, -len(names)):
        if name not in given:
            if -position > len(base.obj.__new__.__defaults__ or ()):
                raise _missing_field(frame, base, name)
            steps = (("attr", "__new__"), ("attr", "__defaults__"), ("item", position))
            given[name] = captures.child(frame, base, *steps)
    return _tuple(frame, cls, Tuple(given[name] for name in names))


def _bind(
    frame: Frame,
    cls: Static,
    positional: Sequence[str],
    by_keyword: Sequence[str],
    args: Sequence[Val],
    kwargs: Mapping[str, Val],
) -> dict[str, Val]:
    name, names = cls.obj.__name__, [*positional, *by_keyword]
    if len(args) > len(positional):
        raise frame.error(f"{name} takes {len(positional)} values, but {len(args)} were given")
    given = dict(zip(positional, args, strict=False))
    for key in kwargs:
        if key not in names or key in given:
            raise frame.error(f"{name} has no field {key!r} left to set", _list_fields(names))
    return given | dict(kwargs)


def _constructor(frame: Frame, cls: Static) -> list[list[str]]:
    """Return what `classes.constructor_parameters` says of a dataclass."""
    overridden = classes.is_overridden(protocols.role(frame, cls, "__new__"))
    role = protocols.role(frame, cls, "__init__")
    if overridden or classes.is_overridden(role):
        raise frame.error(
            f"{cls.obj.__name__} has its own constructor, which a kernel cannot run",
            "Keep the generated one, and add a classmethod that calls it.",
        )
    if role not in (classes.GENERATED, classes.STRUCT_HOOK):
        return [[], [], [], []]
    return [part.split() for part in captures.ask(frame, "constructor", cls).split(";")]


def refuse_abstract(frame: Frame, cls: Static) -> None:
    if inspect.isabstract(cls.obj):
        lacking = ", ".join(sorted(cls.obj.__abstractmethods__))
        raise frame.error(f"{cls.obj.__name__} is abstract, since it lacks {lacking}")


def initial_fields(
    frame: Frame, cls: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> tuple[dict[str, Val], list[Val] | None]:
    """Find what a mutable dataclass's `__init__` assigns, and passes to any `__post_init__`."""
    positional, by_keyword, parameters, hook = _constructor(frame, cls)
    given = _bind(frame, cls, positional, by_keyword, args, kwargs)
    owner = protocols.owner(frame, cls, "__init__").obj
    names = [
        field.name
        for field in dataclasses.fields(owner)
        if field.init
        or field.default_factory is not dataclasses.MISSING
        or (field.default is not dataclasses.MISSING and "__slots__" in vars(owner))
    ]
    for name in dict.fromkeys((*names, *parameters)):
        given[name] = given.get(name) or _default(frame, cls, name, from_class=False)
    only_passed = [given[name] for name in parameters if name not in names]
    return {name: given[name] for name in names}, only_passed if hook else None


def _dataclass(frame: Frame, cls: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    refuse_abstract(frame, cls)
    positional, by_keyword, parameters, hook = _constructor(frame, cls)
    names = names_of(cls.obj)
    if hasattr(cls.obj, "__lw_arguments__"):
        spread = captures.child(frame, cls, ("attr", "__lw_arguments__"))
        args, kwargs = iteration.items(frame, calls.call(frame, spread, args, kwargs)), {}
    given = _bind(frame, cls, positional, by_keyword, args, kwargs)
    for name in dict.fromkeys((*parameters, *names)):
        role = protocols.role(frame, cls, name)
        if role in (classes.PROPERTY, classes.DESCRIPTOR) and name in names:
            raise frame.error(
                f"the field {cls.obj.__name__}.{name} is a descriptor, which a kernel cannot set"
            )
        if name not in given:
            from_class = name not in parameters and role == classes.DATA
            given[name] = _default(frame, cls, name, from_class)
    struct = Struct([given[name] for name in names], StructTag(cls, names))
    hook_role = protocols.role(frame, cls, hook[0]) if hook else classes.ABSENT
    converts = classes.role(cls.obj, "__init__") == classes.STRUCT_HOOK and not hook
    if converts or hook_role == classes.STRUCT_HOOK:
        struct = _convert_fields(frame, struct, cls.obj)
    if hook:
        only_passed = [given[name] for name in parameters if name not in names]
        method = "__lw_post_init__" if hook_role == classes.STRUCT_HOOK else hook[0]
        protocols.call_method(frame, struct, method, *only_passed)
    return struct


def _list_fields(names: Sequence[str]) -> str:
    return f"Its fields are {', '.join(names)}."


def _missing_field(frame: Frame, cls: Static, name: str) -> Exception:
    return frame.error(f"{cls.obj.__name__} needs a value for its field {name!r}")


def _default(frame: Frame, cls: Static, name: str, from_class: bool) -> Val:
    """Find a field's default. With `from_class` it is the class's, unless there is a factory."""
    base = protocols.owner(frame, cls, "__init__")
    field = getattr(base.obj, "__dataclass_fields__", {}).get(name)
    steps = (("attr", "__dataclass_fields__"), ("item", name))
    if field and field.default_factory is not dataclasses.MISSING:
        factory = captures.child(frame, base, *steps, ("attr", "default_factory"))
        return calls.call(frame, factory, [])
    if from_class:
        return captures.child(frame, cls, ("attr", name))
    if field and field.default is not dataclasses.MISSING:
        return captures.child(frame, base, *steps, ("attr", "default"))
    raise _missing_field(frame, cls, name)


def _convert_fields(frame: Frame, struct: Struct, annotation: Any) -> Struct:
    assert struct.tag.cls is not None
    hints, owner = structs.field_hints(annotation), struct.tag.cls
    return struct.with_parts(
        _convert(frame, value, hints.get(name), f"{owner.obj.__name__}.{name}")
        for name, value in struct.fields().items()
    )


def _convert(frame: Frame, value: Val, hint: Any, where: str) -> Val:
    """Convert a field's value, as `structs.convert_field` does in Python."""
    if (name := scalar_name(hint)) is not None:
        return casts.construct(frame, name, value)
    if (fixed := structs.item_hints(hint, 0)) is not None:
        items = iteration.items(frame, value, len(fixed) or None)
        hints = structs.item_hints(hint, len(items)) or ()
        if len(hints) != len(items):
            raise frame.error(f"{where} holds {len(hints)} items, not {len(items)}")
        return Tuple(_convert(frame, *pair, where) for pair in zip(items, hints, strict=True))
    cls = get_origin(hint) or hint
    if isinstance(cls, type) and issubclass(cls, enum.Enum):
        return enums.look_up(frame, captures.locate(frame, cls), value)
    if structs.field_names(cls) is None:
        return value
    if structs.default_element(cls) and isinstance(value, Shaped):
        value = calls.call(frame, captures.locate(frame, cls), [value])
    if not isinstance(value, Struct) or not issubclass(protocols.class_of(frame, value).obj, cls):
        raise frame.error(f"{where} must be a {cls.__name__}, not {value.describe()}")
    return value if cls is hint else _convert_fields(frame, value, hint)


def replace(frame: Frame, struct: Val, /, **changes: Val) -> Val:
    if isinstance(struct, Handle) and dataclasses.is_dataclass(struct.cls.obj):
        names = [name for name in _constructor(frame, struct.cls)[2] if name not in changes]
        kept = {name: attributes.attribute(frame, struct, name) for name in names}
        return calls.call(frame, struct.cls, [], kept | changes)
    if not isinstance(struct, Struct):
        raise frame.error(f"only a struct has fields to replace, not {struct.describe()}")
    fields, cls = struct.fields(), struct.tag.cls
    is_dataclass = cls is not None and not protocols.is_tuple(struct)
    settable = _constructor(frame, cls)[2] if cls and is_dataclass else struct.tag.names
    for name in changes.keys() - settable:
        raise frame.error(f"{struct.describe()} has no field {name!r}", _list_fields(settable))
    if cls and is_dataclass:  # Python calls its constructor
        kept = {name: value for name, value in fields.items() if name in settable}
        return calls.call(frame, cls, [], kept | changes)
    if cls and protocols.overrides(frame, struct, "_replace"):
        method = captures.child(frame, cls, ("attr", "_replace"))
        return calls.call(frame, method, [struct], changes)
    if cls:
        protocols.refuse_overrides(frame, cls, "_make", "__iter__")
    return Struct((fields | changes).values(), struct.tag)


def has_plain_fields(frame: Frame, cls: Static) -> bool:
    """Whether each field of a named tuple reads the item at its position."""
    protocols.refuse_overrides(frame, cls, "__getattribute__")
    roles = (protocols.role(frame, cls, name) for name in names_of(cls.obj))
    return all(role == classes.FIELD for role in roles)


def note_class_read(frame: Frame, cls: Static, name: str, *, is_data: bool) -> None:
    """Note an attribute read from a class, which no captured instance may then shadow."""
    made = cls.obj
    if not (is_users(made) and made.__dictoffset__):
        return
    sealed = "__dataclass_fields__" in vars(made) and not any(
        classes.is_overridden(classes.role(made, hook)) for hook in _INITIALISERS
    )
    names = frame.unit.class_reads.setdefault(made, set())
    if name not in names and (is_data or not sealed):
        names.add(name)
        guard_set = frame.unit.guard_set
        for path, expected, *_ in [*guard_set.guards.values()]:
            is_struct = isinstance(expected, guards.Struct | guards.TupleSubclass)
            if is_struct and type(guard_set.objects[path]) is made:
                check_not_shadowed(frame, made, path)


def check_not_shadowed(frame: Frame, cls: type, path: Path) -> None:
    struct = Static(frame.unit.guard_set.objects[path], path)
    for name in sorted(frame.unit.class_reads.get(cls, ())):
        if captures.ask(frame, "holds", struct, name):
            raise frame.error(
                f"{spell(path, frame.unit.parameters)} has its own attribute {name!r}, but a "
                f"kernel sees only the fields of a {cls.__name__}",
                "Make it a field.",
            )
