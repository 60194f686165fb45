"""Turns the Python objects that a kernel reads into values, and guards each."""

import enum
import functools
import types
from typing import Any, assert_never

import numpy as np

from lanewise.abi.facts import widest_scalar
from lanewise.capture import classes, guards, paths, queries
from lanewise.capture.arrays import indexing_of, is_array, is_opaque
from lanewise.capture.ownership import is_own, is_users
from lanewise.capture.paths import Path, Step
from lanewise.errors import CompileError
from lanewise.frontend import byte_strings, complexes, constructors, enums, kinds, times
from lanewise.frontend.arrays import fixed_extents
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Array,
    Complex,
    Element,
    Member,
    Number,
    Opaque,
    Partial,
    Range,
    Slice,
    Static,
    Struct,
    StructTag,
    Time,
    Tuple,
    Val,
    map_leaves,
    number,
)
from lanewise.ir import ops
from lanewise.ir import types as ir_types
from lanewise.ir.inputs import ArrayInput, Input, ScalarInput
from lanewise.ir.nodes import Const, Value, Var
from lanewise.language.references import named
from lanewise.language.scalars import convert_argument, scalar_class, scalar_name
from lanewise.language.structs import element_class, field_names

_INSTEAD = "Use a tuple or an array instead."
# The steps to a copy of one of Numba's containers, none of whose numbers is compiled in.
_COPIES = {("contents", "boxed"), ("contents", "unboxed")}


class BadObject(Exception):
    """An object cannot enter a kernel. Its arguments are the path and the underlying error."""


def constant(frame: Frame, obj: Any) -> Val:
    """Make a value of an object that cannot change behind the kernel's back, such as a literal."""
    name = scalar_name(type(obj))
    if name is not None:
        return complexes.constant(obj) if name in kinds.COMPLEX_PARTS else number(obj)
    if isinstance(obj, np.datetime64 | np.timedelta64):
        return times.constant(obj)
    if type(obj) is bytes:
        return byte_strings.literal(frame, obj)
    if isinstance(obj, enum.Enum):
        return enums.constant(locate(frame, type(obj)), obj)
    if (names := field_names(type(obj))) is not None:
        fields = [constant(frame, getattr(obj, name)) for name in names]
        return Struct(fields, StructTag(locate(frame, type(obj)), names))
    if isinstance(obj, tuple):
        return Tuple([constant(frame, item) for item in obj])
    if isinstance(obj, range | slice):
        parts = [constant(frame, part) for part in (obj.start, obj.stop, obj.step)]
        return Range(parts) if isinstance(obj, range) else Slice(parts)
    if isinstance(obj, types.MethodType):
        return Partial([Static(obj.__func__), constant(frame, obj.__self__)], ())
    if isinstance(obj, list | dict | set) or is_array(obj):
        raise frame.error(f"a kernel cannot use this {type(obj).__name__}", _INSTEAD)
    return locate(frame, obj)


def locate(frame: Frame, obj: Any) -> Static:
    """Find a path for an object that was reached by none, if a program can change it."""
    if not is_users(obj if isinstance(obj, type) else type(obj)):
        return Static(obj)
    guard_set = frame.unit.guard_set
    if path := guard_set.path_of(obj):
        return Static(obj, path)
    for path, expected, *_ in [*guard_set.guards.values()]:
        holder = guard_set.objects[path]
        if isinstance(expected, guards.Class) and field_names(holder) is not None:
            for position, hinted in enumerate(classes.hinted_classes(holder)):
                if hinted is obj:
                    return static_child(frame, Static(holder, path), ("hinted", position))
    raise frame.error(
        f"a kernel cannot reach {Static(obj).describe()} in this way",
        "Give it a name, and use that.",
    )


def is_immutable(value: Static) -> bool:
    """Whether its identity or its guard settles its truth, its text and what it equals."""
    fixed = type | types.FunctionType | types.ModuleType | np.dtype
    return value.path is None or (isinstance(value.obj, fixed) and not is_users(type(value.obj)))


def _operand(frame: Frame, value: Static, start: Static) -> tuple[Any, ...]:
    obj = value.obj
    if value.path:
        return ("path", value.path)
    if obj is None or type(obj) in (str, int, bool):
        return ("value", obj)
    if isinstance(obj, type) and named(obj.__module__, obj.__qualname__) is obj:
        return ("class", obj.__module__, obj.__qualname__)
    for name, cls in vars(types).items():
        if cls is obj:
            return ("class", "types", name)
    raise frame.error(f"a kernel cannot do this with {start.describe()} and {value.describe()}")


def answer(frame: Frame, query: str, *operands: Static | str) -> Val:
    """Have Python answer one of `queries.QUERIES`, and guard the answer."""
    values = [item if isinstance(item, Static) else Static(item) for item in operands]
    start = next((value for value in values if value.path), None)
    try:
        if start is None:
            return constant(frame, queries.QUERIES[query](*(value.obj for value in values)))
        key = [_operand(frame, value, start) for value in values]
        key[key.index(("path", start.path))] = ("self",)
        return child(frame, start, ("query", (query, *key)))
    except CompileError:
        raise
    except Exception as error:  # it ran the user's code
        raise raised(frame, start or values[0], error) from None


def ask(frame: Frame, query: str, *operands: Static | str) -> Any:
    """Return an `answer` as a Python string or bool."""
    found = answer(frame, query, *operands)
    return found.obj if isinstance(found, Static) else found.constant  # type: ignore[attr-defined]


def raised(frame: Frame, subject: Static, error: Exception) -> CompileError:
    name = paths.spell(subject.path or (), frame.unit.parameters) or subject.describe()
    return frame.error(f"this use of {name} raises {type(error).__name__} in Python: {error}")


def child(frame: Frame, parent: Static, *steps: Step, dynamic: bool = False) -> Val:
    """Load what is inside a compile-time object. Raises what the lookup raises."""
    if parent.path is None:
        obj = functools.reduce(lambda held, step: paths.taker({}, step)(held), steps, parent.obj)
        return constant(frame, obj)
    try:
        dynamic = dynamic or _is_passed(frame, parent.path, steps[0])
        return load(frame, parent.path + steps, dynamic=dynamic)
    except BadObject as bad:
        name = paths.spell(bad.args[0], frame.unit.parameters) or "a captured value"
        raise frame.error(f"{name} {bad.args[1]}") from None


def _is_passed(frame: Frame, holder: Path, step: Step) -> bool:
    """Whether a step leads to an argument's own data: that of a list, a dictionary or `self`."""
    guard_set, (root, position) = frame.unit.guard_set, holder[0]
    guard = guard_set.guards.get(holder)
    if (
        step[0] != "query"
        and not _COPIES.isdisjoint(holder)
        and type(guard_set.objects[holder]) in (list, dict)
    ):
        return True
    if root != "argument" or guard is None or not guard.dynamic or step[0] == "query":
        return False
    obj = guard_set.objects[holder]
    if step[0] == "attr" and step[1] not in (classes.peek(obj, "__dict__") or ()):
        if classes.role(type(obj), step[1]) == classes.DATA:
            return False
    return isinstance(guard.expected, guards.Instance) and (
        isinstance(obj, list)
        or isinstance(guard_set.objects[holder[:1]], list | dict)
        or frame.unit.parameters[position] == "self"
    )


def static_child(frame: Frame, parent: Static, *steps: Step) -> Static:
    result = child(frame, parent, *steps)
    assert isinstance(result, Static), result
    return result


def load(frame: Frame, path: Path, *, dynamic: bool = False, cast: str = "") -> Val:
    """Load the value at a path, with its run-time parts made visible in this frame."""
    unit = frame.unit
    value = _import(frame, path, dynamic, cast)
    if isinstance(value, Static):
        return value

    def reach(leaf: Number) -> Number:
        if isinstance(leaf.ir, Const):
            return leaf
        ir: Value = leaf.ir
        if frame.caller is not None:
            position = unit.module.kernel.params.index(leaf.ir)  # type: ignore[arg-type]
            ir = frame.emit(ops.ARGUMENT, type=ir.type, attr=position)
        return Number(frame.builder.convert(ir, leaf.kind.type), leaf.kind)

    return map_leaves(value, reach)


def _import(frame: Frame, path: Path, dynamic: bool, cast: str = "") -> Val:
    unit = frame.unit
    if path not in unit.imported:
        paths.follow(unit.guard_set.objects, path)
        try:
            guard = unit.guard_set.add(path, dynamic=dynamic or path in unit.changing, cast=cast)
        except (TypeError, OverflowError) as error:
            raise BadObject(path, error) from None
        unit.imported[path] = _build(frame, guard)
    return unit.imported[path]


def _build(frame: Frame, guard: guards.Guard) -> Val:
    """Make the value of a guarded object, and guard whatever it has inside."""
    path, expected, dynamic, cast = guard
    guard_set = frame.unit.guard_set
    obj = guard_set.objects[path]

    def inner(*steps: Step, cast: str = "") -> Any:
        return _import(frame, path + steps, dynamic, cast)

    match expected:
        case guards.Number():
            return constant(frame, convert_argument(obj, scalar_class(cast)) if cast else obj)
        case guards.Text() | guards.Table():
            return constant(frame, obj)
        case guards.Scalar(name):
            return _scalar_input(frame, path, kinds.BY_NAME[name])
        case guards.Complex(name):
            part = kinds.COMPLEX_PARTS[name].name
            return Complex([inner(("attr", name), cast=part) for name in ("real", "imag")])
        case guards.Time(name):
            return Time([inner(paths.TIME_COUNT)], np.dtype(name))
        case guards.Array():
            return _array_input(frame, path, obj)
        case guards.Wrapped(step):
            try:
                paths.follow(guard_set.objects, (*path, step))
            except TypeError as error:
                raise BadObject(path, error) from None
            return _import(frame, (*path, step), dynamic)
        case guards.Tuple(length):
            return Tuple([inner(("item", k)) for k in range(length)])
        case guards.Struct() | guards.TupleSubclass():
            owner = inner(("type", None))
            length = expected.length if isinstance(expected, guards.TupleSubclass) else 0
            tag = StructTag(owner, constructors.names_of(owner.obj, length))
            struct = Struct([inner(step) for step in _field_steps(frame, owner, tag.names)], tag)
            constructors.check_not_shadowed(frame, owner.obj, path)
            return struct
        case guards.Void():
            cls = inner(("element", ())) if element_class(obj.dtype) else None
            tag = StructTag(cls, obj.dtype.names)
            fields = [
                Opaque((), obj.dtype[name]) if is_opaque(obj.dtype[name]) else inner(("item", name))
                for name in tag.names
            ]
            return Struct(fields, tag)
        case guards.Member() if enums.has_int_values(type(obj)):
            return Member([inner(("attr", "_value_"))], inner(("type", None)))
        case guards.Member() | guards.FixedMember():
            if dynamic:  # which member it is matters, though its guard does not say
                _import(frame, (*path, ("attr", "_name_")), False)
            return enums.constant(inner(("type", None)), obj)
        case guards.Method():
            return Partial([inner(("attr", "__func__")), inner(("attr", "__self__"))], ())
        case guards.Partial(names):
            keywords = [inner(("attr", "keywords"), ("item", name)) for name in names]
            leading = [inner(("attr", "func")), *inner(("attr", "args")).parts]
            return Partial([*leading, *keywords], names)
        case guards.Same(first):
            return _import(frame, first, dynamic)
        case guards.Unusable(name):
            del guard_set.guards[path]  # whoever does without it must not depend on it
            raise BadObject(path, TypeError(f"is a {name}, which kernels lack. {_INSTEAD}"))
        case guards.Class() if issubclass(obj, enum.Enum) and (defect := enums.defect(obj)):
            raise BadObject(path, TypeError(defect))
        case guards.Named() | guards.Module():
            return Static(obj, None if isinstance(expected, guards.Named) or is_own(obj) else path)
        case guards.Class() | guards.Function() | guards.Code():
            return Static(obj, path)
        case guards.Dtype() | guards.Alias() | guards.Instance():
            return Static(obj, path)
        case _:
            assert_never(expected)


def _field_steps(frame: Frame, cls: Static, names: tuple[str, ...]) -> list[Step]:
    """Find the step to each field. A subclass of a named tuple may override a field's name."""
    if issubclass(cls.obj, tuple):
        if field_names(cls.obj) is None or not constructors.has_plain_fields(frame, cls):
            return [("tuple item", k) for k in range(len(names))]
    return [("attr", name) for name in names]


def _declare(frame: Frame, path: Path, item: Input, *suffixes: str) -> list[Var]:
    """Add an input to the kernel. `suffixes` name its parameters after the first."""
    unit = frame.unit
    name = paths.spell(path, unit.parameters) or "captured"
    params = [*map(Var, item.param_types(), (name + suffix for suffix in ("", *suffixes)))]
    unit.module.inputs += (item._replace(name=name),)
    unit.module.kernel.params += params
    return params


def _subject(frame: Frame, path: Path | None) -> str:
    name = path and path[0][0] == "argument" and paths.spell(path, frame.unit.parameters)
    return f"the argument {name!r}" if name else "this"


def _scalar_input(frame: Frame, path: Path, kind: kinds.Kind) -> Number:
    """Declare a scalar input. A 16-bit float arrives as a double, and `load` rounds it."""
    frame.note_kind(kind, _subject(frame, path))
    (param,) = _declare(frame, path, ScalarInput("", ir_types.FLOAT if kind.is_half else kind.type))
    return Number(param, kind)


def _array_input(frame: Frame, path: Path, array: np.ndarray[Any, Any]) -> Array:
    rank, kind = array.ndim, kinds.of_class(array.dtype.type)
    kind = kinds.I64 if array.dtype.kind in "mM" else kind
    scalar = kind.type if kind else None
    item = ArrayInput("", rank, array.itemsize, widest_scalar(array.dtype), scalar)
    suffixes = (f"_{what}{axis}" for what in ("extent", "stride") for axis in range(rank))
    pointer, *rest = _declare(frame, path, item, *suffixes)
    element = element_of(frame, array.dtype, path)._replace(indexing=indexing_of(array.dtype))
    shape = fixed_extents.shape_of(frame, path, array, [*rest[:rank]])
    return Array.of(pointer, shape, rest[rank:], element)


def element_of(frame: Frame, dtype: np.dtype[Any], holder: Path | None) -> Element:
    """Find the classes in a dtype. `holder` leads to it or to its array; None if it is fixed."""
    found_at = []

    def visit(dtype: np.dtype[Any], fields: tuple[str, ...]) -> None:
        dtype = dtype.base
        name = (dtype.isnative and scalar_name(dtype.type)) or ""
        if kind := kinds.COMPLEX_PARTS.get(name) or kinds.BY_NAME.get(name):
            frame.note_kind(kind, _subject(frame, holder))
        if (cls := element_class(dtype)) is not None:
            step = ("element", fields)
            found = locate(frame, cls) if holder is None else load(frame, (*holder, step))
            assert isinstance(found, Static)
            found_at.append((fields, found))
        for field in dtype.names or ():
            visit(dtype[field], (*fields, field))

    visit(dtype, ())
    return Element(dtype, tuple(found_at))
