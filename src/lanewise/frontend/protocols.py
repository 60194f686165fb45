"""The classes of values, and the methods that users define on them."""

import array
import ctypes
import functools
import mmap
import types
from collections.abc import Callable
from typing import TypeGuard

import numpy as np

from lanewise.capture import classes, guards, paths
from lanewise.capture.arrays import Indexing
from lanewise.capture.ownership import is_users
from lanewise.errors import CompileError
from lanewise.frontend import calls, captured, captures, constructors, kinds, models, optionals
from lanewise.frontend.closures import Closure
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances, objects
from lanewise.frontend.values import (
    Array,
    Bytes,
    Complex,
    Composite,
    Enumerate,
    Expression,
    Field,
    Handle,
    MaybeNone,
    Member,
    Modelled,
    Number,
    Partial,
    Range,
    Reversed,
    Slice,
    Spread,
    Static,
    Struct,
    Super,
    Text,
    Tuple,
    TypedListed,
    Val,
    Zip,
    is_class,
    is_static,
    number,
)
from lanewise.language.scalars import scalar_class

_CLASSES: dict[type, type] = {
    Tuple: tuple,
    Array: np.ndarray,
    Expression: np.ndarray,
    Field: np.ndarray,
    Spread: tuple,
    Range: range,
    Slice: slice,
    Text: str,
    Zip: zip,
    Enumerate: enumerate,
    Reversed: reversed,
    Super: super,
}
# What a `Partial` may have been in Python.
_BOUND = (functools.partial, types.MethodType, types.BuiltinFunctionType)
# And an array whose items are Python's numbers.
_BUFFERS = (array.array, bytes, bytearray, memoryview, mmap.mmap, ctypes.Array)


def is_tuple(value: Val) -> TypeGuard[Composite]:
    if isinstance(value, Struct) and value.tag.cls:
        return issubclass(value.tag.cls.obj, tuple)
    return isinstance(value, Tuple)


def class_of(frame: Frame, value: Val) -> Static:
    """Return the class whose methods a value has. Every kind of function counts as a plain one."""
    match value:
        case Number():
            return Static(value.kind.cls)
        case Complex():
            return Static(scalar_class(kinds.COMPLEX_NAMES[value.parts[0].kind]))
        case Struct():
            return value.tag.cls or Static(np.void)
        case Member():
            return value.tag
        case Handle():
            return value.cls
        case Static():
            return captures.static_child(frame, value, ("type", None))
        case Modelled():
            return Static(value.cls)
        case calls.Keywords():
            return Static(dict)
        case MaybeNone():
            raise optionals.refusal(frame, value)
    return Static(_CLASSES.get(type(value), types.FunctionType))


def _unknown_class(frame: Frame, value: Val) -> CompileError:
    what = "a method or a partial function" if isinstance(value, Partial) else value.describe()
    advice = "Pass np.asarray of it." if isinstance(value, Array) else ""
    if isinstance(value, Bytes):
        advice = "It may be a bytes or an np.bytes_; isinstance(x, bytes) is true of both."
    return frame.error(f"a kernel cannot tell the class of {what}", advice)


def _possible_classes(frame: Frame, value: Val) -> list[Static]:
    objects.require_known_class(frame, value)
    cls = value.shown_class if isinstance(value, Handle) else class_of(frame, value)
    if isinstance(value, Partial):
        return [*map(Static, _BOUND)]
    if isinstance(value, Array) and value.tag.indexing is Indexing.PYTHON:
        texts = [np.bytes_] * (value.rank == 1 and value.tag.dtype == np.uint8)
        return [*map(Static, (*_BUFFERS, *texts))]
    if isinstance(value, Array) and value.tag.indexing is Indexing.MATRIX:
        return [Static(np.matrix)]
    if isinstance(value, Bytes):
        return [cls, Static(np.bytes_)]
    if instances.is_jitted(value) and not frame.definition.semantics.library:
        raise _unknown_class(frame, value)  # Python and Numba each give it another
    if captured.is_typed(value) and frame.definition.semantics.library:
        return [Static(list if captured.is_list(value) else dict)]  # which it stands for there
    is_unknown = cls.obj is types.FunctionType and not isinstance(value, Static | Closure)
    if is_unknown or isinstance(value, TypedListed):
        raise _unknown_class(frame, value)
    return [cls, Static(np.bool_)] if cls.obj is bool else [cls]


def type_of(frame: Frame, value: Val, /) -> Static:
    """`type(value)`"""
    first, *others = _possible_classes(frame, value)
    if others and not isinstance(value, Number):
        raise _unknown_class(frame, value)
    return first


def role(frame: Frame, cls: Static, name: str) -> str:
    """Find what a class does for a name, as `classes.role` says, and guard that."""
    if cls.path is None or not is_users(cls.obj):
        return classes.role(cls.obj, name)
    return str(captures.static_child(frame, cls, ("role", name)).obj)


def overrides(frame: Frame, value: Val, name: str) -> bool:
    """Whether a value has a special method that was written in Python, or that is modelled."""
    return _has_own(frame, value, name) or models.method(value, name) is not None


def _has_own(frame: Frame, value: Val, name: str) -> bool:
    if isinstance(value, Static):
        if not is_users(type(value.obj)):
            return False
    elif not isinstance(value, Struct | Member | Handle):
        return False
    return classes.is_overridden(role(frame, class_of(frame, value), name))


def call_method(frame: Frame, value: Val, name: str, *arguments: Val) -> Val | None:
    """Call a special method. None if the class of the value does not override it."""
    if not _has_own(frame, value, name):
        handler = models.method(value, name)
        return handler and handler(frame, value, *arguments)
    cls = class_of(frame, value)
    method = _bind(frame, value, cls, cls, name)
    if method is None or is_static(method, None):
        raise frame.error(
            f"{cls.obj.__name__}.{name} is not a function that a kernel can call",
            "Define it with def.",
        )
    return calls.call(frame, method, arguments)


def try_method(frame: Frame, value: Val, name: str, other: Val) -> Val | None:
    """Call a binary operator's method. None if there is none, or it gives NotImplemented."""
    result = call_method(frame, value, name, other)
    return None if result is None or is_static(result, NotImplemented) else result


def refuse_overrides(frame: Frame, cls: Static, *names: str) -> None:
    for name in names:
        if classes.is_overridden(role(frame, cls, name)):
            raise frame.error(f"{cls.obj.__name__} has its own {name}, which a kernel cannot run")


def compiled_or_asked(
    frame: Frame, compiled: Callable[[], Val], query: str, *operands: Static
) -> Val:
    """Compile an operation on captured objects, or else have Python do it at each launch."""
    location = frame.builder.location
    try:
        return compiled()
    except CompileError:
        frame.builder.location = location
        return captures.answer(frame, query, *operands)


def _bind(frame: Frame, instance: Val, cls: Static, holder: Static, name: str) -> Val | None:
    """Look `instance.name` up in `holder`, which is the class `cls` or one of its bases."""
    if instances.is_jitted(instance):
        from lanewise.frontend.numba_callees import jitclasses

        return jitclasses.special_method(frame, instance, name) if holder is cls else None
    step = ("attr", name)
    match found := role(frame, holder, name):
        case classes.FUNCTION:
            function = captures.child(frame, holder, step)
            return function if instance is cls else Partial([function, instance], ())
        case classes.PROPERTY if instance is not cls:
            return calls.call(frame, accessor(frame, holder, name, "fget"), [instance])
        case classes.CLASS_METHOD:
            return Partial([captures.child(frame, holder, step, ("attr", "__func__")), cls], ())
        case classes.STATIC_METHOD | classes.DATA:
            return captures.child(frame, holder, step)
    if name == "__init__" and isinstance(instance, Handle):
        return instances.initialiser(found, holder, instance)
    return None


def accessor(frame: Frame, cls: Static, name: str, which: str) -> Val:
    """Find the `fget` or the `fset` of a property."""
    steps = ("attr", "__dict__"), ("item", name), ("attr", which)
    return captures.child(frame, owner(frame, cls, name), *steps)


def _base(frame: Frame, cls: Static, base: type | None) -> Static:
    if base is cls.obj:
        return cls
    position = cls.obj.__mro__.index(base)
    return captures.static_child(frame, cls, ("attr", "__mro__"), ("item", position))


def owner(frame: Frame, cls: Static, name: str) -> Static:
    """The class or the base that defines a name."""
    return _base(frame, cls, classes.owner(cls.obj, name))


def class_attribute(frame: Frame, instance: Val, name: str) -> Val | None:
    """`instance.name` where its class supplies it: a bound method, a property's value, or data."""
    cls = class_of(frame, instance)
    return _bind(frame, instance, cls, cls, name)


def inherited(frame: Frame, proxy: Super, name: str) -> Val | None:
    """`super().name`"""
    own, instance = proxy.parts
    on_class = isinstance(instance, Static) and own.obj in getattr(instance.obj, "__mro__", ())
    cls = instance if on_class else class_of(frame, instance)
    order = cls.obj.__mro__
    for found in order[order.index(own.obj) + 1 :] if own.obj in order else ():
        if name in vars(found) or is_users(found):
            base = _base(frame, cls, found)
            overridden = classes.is_overridden(role(frame, base, name))
            if name == "__new__" and name in vars(found) and not overridden:
                return constructors.inherited_constructor(base)
            if name in vars(found):
                return _bind(frame, instance, cls, base, name)
    return None


def inherits(frame: Frame, cls: Static, base: Static) -> bool:
    """Whether `base` is in the MRO. Two classes may have one name, so this has its own guard."""
    if cls != base and is_users(cls.obj) and is_users(base.obj):
        return bool(captures.ask(frame, "inherits", cls, base))
    return base.obj in cls.obj.__mro__


def _alternatives(frame: Frame, wanted: Val, use: str) -> list[Static]:
    if isinstance(wanted, Tuple):
        return [item for part in wanted.parts for item in _alternatives(frame, part, use)]
    if not isinstance(wanted, Static):
        raise frame.error(f"{use}() needs a class, not {wanted.describe()}")
    if isinstance(wanted.obj, types.UnionType):
        return _alternatives(frame, captures.child(frame, wanted, ("attr", "__args__")), use)
    return [Static(types.NoneType) if wanted.obj is None else wanted]


def _is_subclass(frame: Frame, cls: Static, base: Static, use: str) -> bool:
    """`issubclass`, guarded since others may be registered with an abstract class at any time."""
    if isinstance(base.obj, type) and classes.owner(type(base.obj), "__subclasscheck__") is type:
        return inherits(frame, cls, base)
    try:
        found = issubclass(cls.obj, base.obj)
    except TypeError:
        raise frame.error(f"{use}() needs a class, not {base.describe()}") from None
    changes = is_users(cls.obj) or not isinstance(base.obj, type) or is_users(base.obj)
    return bool(captures.ask(frame, "issubclass", cls, base)) if changes else found


def is_subclass(frame: Frame, cls: Val, wanted: Val, /) -> Val:
    if not is_class(cls):
        raise frame.error(f"issubclass() needs a class, not {cls.describe()}")
    bases = _alternatives(frame, wanted, "issubclass")
    return number(any(_is_subclass(frame, cls, base, "issubclass") for base in bases))


def _is_proxy(obj: object) -> bool:
    """Whether it may claim a `__class__` other than its own."""
    claimed = classes.peek(obj, "__class__")
    return claimed is not type(obj) or classes.owner(type(obj), "__class__") is not object


def _is_instance(frame: Frame, value: Val, base: Static) -> bool | None:
    """None where that depends on which of several classes the value has."""
    check = classes.owner(type(base.obj), "__instancecheck__")
    is_hooked = check is not None and is_users(check)
    if isinstance(value, Static):
        # A built-in function has no path, and its class settles what Python's own checks say.
        goes_by_class = check is type or (callable(value.obj) and not (value.path or is_hooked))
        if isinstance(base.obj, type) and (_is_proxy(value.obj) or not goes_by_class):
            return bool(captures.ask(frame, "isinstance", value, base))
    elif is_hooked:
        raise frame.error(
            f"{base.describe()} has its own __instancecheck__, which a kernel cannot run"
        )
    answers = {_is_subclass(frame, c, base, "isinstance") for c in _possible_classes(frame, value)}
    if len(answers) > 1 and not isinstance(value, Number):
        return None
    if answers == {False} and isinstance(value, Array) and _may_have_been(frame, base.obj):
        return None
    return True in answers


def _may_have_been(frame: Frame, cls: object) -> bool:
    """Whether the answer for a class of arrays is in doubt: no guard records a foreign one's."""
    if not (isinstance(cls, type) and classes.owner(cls, "__dlpack__")):
        return False
    foreign = (guards.Wrapped(paths.HOST_VIEW), guards.Wrapped(paths.FOREIGN_VIEW))
    return any(guard.expected in foreign for guard in frame.unit.guard_set.guards.values())


def is_instance(frame: Frame, value: Val, wanted: Val, /) -> Val:
    is_known = True
    for base in _alternatives(frame, wanted, "isinstance"):
        if answer := _is_instance(frame, value, base):
            return number(True)
        is_known &= answer is not None
    if not is_known:
        raise _unknown_class(frame, value)
    return number(False)
