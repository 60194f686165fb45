"""Reads attributes: `value.name`."""

import enum
from collections.abc import Callable
from functools import partial

import numpy as np

from lanewise.capture import classes
from lanewise.capture.ownership import is_users
from lanewise.errors import CompileError
from lanewise.frontend import (
    byte_strings,
    calls,
    captured,
    captures,
    complexes,
    constructors,
    elements,
    enums,
    iteration,
    models,
    protocols,
    references,
    tuples,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, functions, lazy, meanings, vectors
from lanewise.frontend.arrays.advice import for_method
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances, lists, storage
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import (
    Alias,
    Array,
    Complex,
    Element,
    ElementType,
    Expression,
    Handle,
    Member,
    Number,
    Place,
    Range,
    Shaped,
    Slice,
    Static,
    Struct,
    Super,
    Time,
    Val,
    integer,
    is_static,
    number,
)
from lanewise.ir.nodes import const, i64
from lanewise.support.diagnostics import did_you_mean

# What Taichi and NumPy call the methods of vectors and matrices.
_OTHER_NAMES = {"norm": "length", "transpose": "T", "determinant": "det", "cast": "astype"}
_BOUNDS = ("start", "stop", "step")


def _from_library(name: str, frame: Frame, value: Val) -> Val:
    return calls.call_library(frame, "arithmetic", name, value)


def _transpose(frame: Frame, array: Shaped, *axes: Val) -> Val:
    if len(axes) == 1 and not isinstance(axes[0], Number):
        axes = () if is_static(axes[0], None) else (*iteration.items(frame, axes[0]),)
    order = [conv.constant_int(frame, axis, "an axis") for axis in axes]
    order = [axis + array.rank * (axis < 0) for axis in order]
    if order and sorted(order) != [*range(array.rank)]:
        raise frame.error(f"these axes are not an order of those of {array.describe()}")
    if axes and order == [0, 1]:  # for a tensor, these are the axes to swap
        meanings.note(frame, "a.transpose()", [array])
    selection = views.transposition(array, order or range(array.rank)[::-1])
    return lazy.view(frame, array, selection) if array.rank else array


def _part_of_item(frame: Frame, name: Static, z: Val) -> Val:
    return attribute(frame, z, name.obj)


def _part(name: str, frame: Frame, array: Shaped) -> Val:
    """`a.real` or `a.imag`. Those of complex numbers in memory are views."""
    dtype = array.element.dtype
    if dtype.kind != "c" and name == "real":
        return array
    if dtype.kind != "c" or not isinstance(array, Array):
        function = bound(name, _part_of_item, Static(name))
        return lazy.elementwise(frame, function, [array])
    half = dtype.itemsize // 2
    pointer = frame.builder.address(array.pointer, i64(int(name == "imag")), half)
    return Array.of(pointer, array.shape, array.strides, Element(np.dtype(f"f{half}")))


def _indices(frame: Frame, key: Slice, length: Val, /) -> Val:
    bounds = [x if is_static(x, None) else conv.as_integer(frame, x, "a slice") for x in key.parts]
    length = conv.as_integer(frame, length, "a length")
    return calls.call_library(frame, "sequences", "indices", *bounds, length)


def _nbytes(frame: Frame, array: Shaped) -> Val:
    return integer(views.size(frame, [*array.shape, i64(array.element.dtype.itemsize)]))


_ARRAY: dict[str, Callable[[Frame, Shaped], Val]] = {
    "shape": lambda _, a: tuples.integers(a.shape),
    "size": lambda frame, a: integer(views.size(frame, a.shape)),
    "ndim": lambda _, a: number(a.rank),
    "itemsize": lambda _, a: number(a.element.dtype.itemsize),
    "dtype": lambda _, a: ElementType(a.element.plain),
    "nbytes": _nbytes,
    "T": _transpose,
    **{name: partial(_part, name) for name in ("real", "imag")},
}
_ARRAY_METHODS: dict[str, Callable[..., Val]] = {
    "view": lambda frame, a, dtype: views.reinterpret(frame, a, casts.element_type(frame, dtype)),
}
# What an array has besides the methods and attributes of the library's table.
ARRAY_ATTRIBUTES = (*_ARRAY, "strides", "transpose", *_ARRAY_METHODS)
_SCALAR_METHODS: dict[str, Callable[..., Val]] = {
    **dict.fromkeys(("conjugate", "conj"), lambda frame, x: complexes.conjugate(frame, x)),
    **{name: partial(_from_library, name) for name in ("bit_length", "bit_count", "is_integer")},
    "item": lambda frame, x: casts.item(frame, x),
    "view": lambda frame, x, dtype: casts.bitcast(frame, x, dtype),
    "astype": lambda frame, x, dtype: casts.cast(frame, x, dtype),
}


def attribute(frame: Frame, value: Val, name: str) -> Val:
    """Translate `value.name`. A field of a `Place` is a `Place`."""
    if (
        isinstance(value, Place)
        and not value.tag.dtype.shape
        and name in (value.tag.dtype.names or ())
        and _is_stored(frame, value.tag.cls, name)
    ):
        return views.field(frame, value, name)
    kept = references.read(frame, value)
    value = elements.read(frame, kept)
    result = _find(frame, value, name)
    if result is not None:
        return result if value is kept else references.rebound(result, value, kept)
    known = dir(value.obj if isinstance(value, Static) else protocols.class_of(frame, value).obj)
    known = [*value.tag.names, *known] if isinstance(value, Struct) else known
    if isinstance(value, Handle) and value.shown_class != value.cls:
        known = dir(value.shown_class.obj)
    elif isinstance(value, Handle) and not storage.is_list(value):
        known = [*instances.own_names(frame, value), *known]
        if name not in known or protocols.role(frame, value.cls, name) == classes.FIELD:
            advice = did_you_mean(name, set(known) - {name}) or "Set it in __init__."
            raise frame.error(f"{value.describe()} has no attribute {name!r} here", advice)
    if name not in known:
        meant = _OTHER_NAMES[name] if _OTHER_NAMES.get(name) in known else name
        advice = did_you_mean(meant, known)
        if meant == name and vectors.is_componentwise(value) and hasattr(np.ndarray, name):
            advice = f"For an array's, write np.asarray(v).{name}."
        raise frame.error(f"{value.describe()} has no attribute {name!r}", advice)
    advice = for_method(name, ARRAY_ATTRIBUTES) if isinstance(value, Shaped) else ""
    raise frame.error(f"kernels do not support .{name} of {value.describe()}", advice)


def _is_stored(frame: Frame, cls: Static | None, field: str) -> bool:
    """Whether a field's name reads it. A subclass of a named tuple may override the name."""
    if cls is None or cls.obj is tuple or not issubclass(cls.obj, tuple):
        return True
    return protocols.role(frame, cls, field) == classes.FIELD


def _find(frame: Frame, value: Val, name: str) -> Val | None:
    if instances.is_jitted(value):
        from lanewise.frontend.numba_callees import jitclasses

        return jitclasses.attribute(frame, value, name)
    if models.method(receiver := byte_strings.of_buffer(value), name):
        if method := _modelled_method(frame, receiver, name):
            return method
    match value:
        case Static():
            return _static_attribute(frame, value, name)
        case Time() if name == "dtype":
            return Static(value.tag)
        case Time() if name in ("shape", "size", "ndim", "itemsize"):
            return captures.constant(frame, getattr(np.zeros((), value.tag), name))
        case Super():
            return protocols.inherited(frame, value, name)
        case Shaped() if name in _ARRAY:
            return _ARRAY[name](frame, value)
        case Shaped() if name == "transpose":
            return bound(name, _transpose, value)
        case Shaped() if found := functions.attribute(frame, value, name):
            return found
        case Expression():
            return _find(frame, allocation.copy(frame, value), name)
        case Array() if name == "strides":
            return tuples.integers(value.strides)
        case Array() if name in _ARRAY_METHODS:
            return bound(name, _ARRAY_METHODS[name], value)
        case Array() if name in (value.tag.dtype.names or ()):
            return views.field(frame, value, name)
        case Struct():
            return _struct_attribute(frame, value, name)
        case Handle() if storage.is_list(value):
            return lists.method(value, name)
        case Handle():
            return instances.attribute(frame, value, name)
        case Member():
            return _member_attribute(frame, value, name)
        case Range() if name in _BOUNDS:
            return value.parts[_BOUNDS.index(name)]
        case Slice() if name in _BOUNDS:
            return frame.rules.slice_bounds(frame, value)[_BOUNDS.index(name)]
        case Slice() if name == "indices":
            return bound(name, _indices, value)
        case Number() | Complex():
            return _scalar_attribute(frame, value, name)
    return None


def _modelled_method(frame: Frame, value: Val, name: str) -> Val | None:
    """Bind a method that the compiler supplies, unless a subclass or an instance has its own."""
    handler = models.method(value, name)
    if handler and captured.is_typed(value):
        return bound(name, handler, value)
    cls = protocols.class_of(frame, value)
    is_hidden = isinstance(value, Static) and name in (classes.peek(value.obj, "__dict__") or ())
    if handler is None or is_hidden or classes.is_overridden(protocols.role(frame, cls, name)):
        return None
    return bound(name, handler, value)


def _struct_attribute(frame: Frame, value: Struct, name: str) -> Val | None:
    cls = value.tag.cls
    is_field = name in value.tag.names
    if cls is None and name == "copy" and not is_field:
        return bound(name, references.copy_record, value)
    if cls is None or (is_field and not protocols.is_tuple(value)):
        return value.fields().get(name)
    role = protocols.role(frame, cls, name)
    if is_field and role == classes.FIELD:
        return value.fields()[name]
    if name == "_replace" and role == classes.SUPPLIED:
        return bound(name, constructors.replace, value)
    protocols.refuse_overrides(frame, cls, "__getattribute__")
    if role != classes.PROPERTY:
        is_data = role in (classes.DATA, classes.ABSENT)
        constructors.note_class_read(frame, cls, name, is_data=is_data)
    return from_class(frame, value, name, role)


def _member_attribute(frame: Frame, value: Member, name: str) -> Val | None:
    role = protocols.role(frame, value.tag, name)
    if name == "_value_" or (name == "value" and role == classes.SUPPLIED):
        return enums.value_of(frame, value)
    if name == "_name_" or (name == "name" and role == classes.SUPPLIED):
        if (member := enums.known_member(value)) is None:
            raise frame.error(
                f"{value.describe()} that is chosen at run time has no name in a kernel",
                "Compare the member itself, or print it.",
            )
        return Static(member._name_)
    if role not in (classes.PROPERTY, classes.DESCRIPTOR):
        is_data = role == classes.DATA and not enums.is_flag(value)
        is_member = name in value.tag.obj.__members__
        if not is_member and (is_data or captures.ask(frame, "members hold", value.tag, name)):
            return enums.own_attribute(frame, value, name)
    return from_class(frame, value, name, role)


def from_class(frame: Frame, value: Val, name: str, role: str) -> Val | None:
    if role == classes.ABSENT:
        return protocols.call_method(frame, value, "__getattr__", Static(name))
    if name == "__class__" and role.startswith(classes.BUILTIN):
        return protocols.class_of(frame, value)
    return protocols.class_attribute(frame, value, name)


def has_attribute(frame: Frame, value: Val, name: str) -> bool:
    """`hasattr(value, name)`"""
    if isinstance(value, Static):
        return bool(captures.ask(frame, "hasattr", value, name))
    cls = protocols.type_of(frame, value)
    if isinstance(value, Handle) and not storage.is_list(value):
        if (is_own := instances.has_attribute(frame, value, name)) is not None:
            return is_own
    if isinstance(value, Struct) and name in value.tag.names:
        return True
    role = protocols.role(frame, cls, name)
    if role == classes.PROPERTY:
        _find(frame, value, name)  # Python runs it, to see whether it raises AttributeError
    if role != classes.ABSENT:
        return True
    if isinstance(value, Struct) and value.tag.cls:
        constructors.note_class_read(frame, cls, name, is_data=True)
    if isinstance(value, Member) and captures.ask(frame, "members hold", cls, name):
        return _find(frame, value, name) is not None
    protocols.refuse_overrides(frame, cls, "__getattr__", "__getattribute__")
    return False


def _scalar_attribute(frame: Frame, value: Number | Complex, name: str) -> Val | None:
    if name in ("real", "imag"):
        if isinstance(value, Complex):
            return value.parts[name == "imag"]
        return value if name == "real" else Number(const(value.kind.type, 0), value.kind)
    cls = protocols.class_of(frame, value).obj
    if not hasattr(cls := np.bool_ if cls is bool and not hasattr(cls, name) else cls, name):
        return None
    if name in ("shape", "size", "ndim"):
        return captures.constant(frame, getattr(cls(0), name))
    if name == "dtype":
        return Static(np.dtype(cls))
    if name == "itemsize":
        return number(np.dtype(cls).itemsize)
    return (
        bound(name, _SCALAR_METHODS[name], value)
        if name in _SCALAR_METHODS
        else functions.method(value, name)
    )


def _static_attribute(frame: Frame, value: Static, name: str) -> Val | None:
    obj = value.obj
    if isinstance(obj, enum.EnumType) and name in obj.__members__:
        return enums.constant(value, obj[name])
    if isinstance(value, Alias) and not name.startswith("__"):
        return _static_attribute(frame, value.origin, name)
    if not isinstance(obj, type) and value.path and _has_property(type(obj), name):
        return protocols.class_attribute(frame, value, name)
    try:  # the launcher reads it in the same way, whatever supplies it by then
        return captures.child(frame, value, ("attr", name))
    except AttributeError:
        return None
    except CompileError:
        raise
    except Exception as error:
        raise captures.raised(frame, value, error) from None


def _has_property(cls: type, name: str) -> bool:
    hooked = classes.is_overridden(classes.role(cls, "__getattribute__"))
    return is_users(cls) and not hooked and classes.role(cls, name) == classes.PROPERTY
