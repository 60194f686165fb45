"""Writes the steps by which the native launcher recognises a call and packs its arguments."""

import array
import builtins
import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeAlias, assert_never

import numpy as np

from lanewise.abi.facts import MAX_RANK, SMALL, SMALL_LIMIT
from lanewise.abi.host_layout import STEP_WORDS, ArrayFlag, Plan, Step
from lanewise.capture import arrays, classes, contents, guard_sets, guards, paths, queries, tensors
from lanewise.capture.ownership import is_users
from lanewise.capture.paths import Path
from lanewise.compiler.artefact import Artefact
from lanewise.language.scalars import as_time, convert_argument, scalar_class, scalar_family

# A plan's words, and the objects whose addresses are among them. No array is kept alive.
WrittenPlan: TypeAlias = tuple[bytes, list[object]]

_FIXED_ATTRIBUTES = ("__globals__", "__closure__")
# Steps whose object is fixed by the guard on their parent.
_DERIVED = ("function", "annotation", "type", "element", "layout", "hinted", "redefined")


class PlanWriter:
    def __init__(self, objects: dict[Path, Any], count: int) -> None:
        """`count` is the number of arguments."""
        self.objects, self.count = objects, count
        self.registers: dict[Path, int] = {(("argument", k),): k for k in range(count)}
        self.known: set[Path] = set()  # paths whose object cannot differ from this one
        self.steps: list[int] = []
        self.kept: list[object] = []
        self.slots = 0
        self.class_registers: dict[type, int] = {}  # each holds the namespace of a class
        self.absent: dict[type, list[str]] = {}  # the names that each class must go on lacking

    def keep(self, obj: object) -> int:
        self.kept.append(obj)
        return id(obj)

    def step(self, code: int, register: int, *operands: int) -> None:
        self.steps += [code, register, *operands, *[0] * (STEP_WORDS - 2 - len(operands))]

    def is_known(self, path: Path) -> bool:
        kind, key = path[-1]
        if path in self.known or kind in _DERIVED or path[-1] == ("global", "__debug__"):
            return True
        if kind == "query":
            return key[0] in queries.SETTLED
        if len(path) == 1 or not self.is_known(path[:-1]):
            return False
        return key in _FIXED_ATTRIBUTES or (
            kind == "item" and type(self.objects[path[:-1]]) is tuple
        )

    def register(self, path: Path) -> int:
        """The register that holds the object at a path. Its steps are written at the first use."""
        if path not in self.registers:
            if self.is_known(path):
                self.step(Step.CONSTANT, 0, self.keep(self.objects[path]))
            else:
                self.follow(path[-1], self.register(path[:-1]))
            self.registers[path] = len(self.registers)
        return self.registers[path]

    def follow(self, step: paths.Step, parent: int) -> None:
        """Take one step of a path: natively if the launcher can, and else by calling Python."""
        match step:
            case ("global", name):
                self.step(Step.GLOBAL, parent, self.keep(sys.intern(name)), id(vars(builtins)))
            case ("attr", name):
                self.step(Step.ATTRIBUTE, parent, self.keep(sys.intern(name)))
            case ("cell", _):
                self.step(Step.ATTRIBUTE, parent, self.keep("cell_contents"))
            case ("item", key):
                self.step(Step.ITEM, parent, self.keep(key))
            case ("tuple item", key):
                self.step(Step.ITEM, self.call(_items, parent), self.keep(key))
            case (kind, _) if step in paths.UNWRAPPING:
                self.unwrap(kind, parent)
            case _:
                self.step(Step.CALL, parent, self.keep(paths.taker(self.objects, step)))

    def unwrap(self, kind: str, register: int) -> None:
        """Fetch what is inside an array that is not NumPy's own."""
        assert kind == "ndarray", "the CPU cannot read another device's memory"
        self.step(Step.CALL, register, self.keep(arrays.as_indexed))

    def call(self, function: Callable[[Any], Any], register: int) -> int:
        """The register that holds `function` of another."""
        return self.fetch(Step.CALL, register, function)

    def fetch(self, code: int, register: int, operand: object) -> int:
        """Fill a register with something that no path of a guard leads to."""
        self.step(code, register, self.keep(operand))
        return self.fetched()

    def fetched(self) -> int:
        self.registers[(("fetched", len(self.registers)),)] = result = len(self.registers)
        return result

    def same(self, register: int, obj: object) -> None:
        self.step(Step.SAME, register, self.keep(obj))

    def identity(self, register: int, obj: object) -> None:
        """Guard an object's identity, if possible without keeping it and so its arrays alive."""
        if type(obj).__weakrefoffset__:  # while a plain weak reference exists, Python reuses it
            register, obj = self.call(weakref.ref, register), weakref.ref(obj)
        self.same(register, obj)

    def namespace(self, cls: type) -> int:
        if cls not in self.class_registers:
            self.class_registers[cls] = self.fetch(Step.CONSTANT, 0, vars(cls))
        return self.class_registers[cls]

    def namespaces(self, cls: type) -> None:
        """Guard the names in a class, since compiled code also relies on the methods it lacks."""
        bases = [*filter(is_users, cls.__mro__)]
        if len(bases) > 1:  # `__bases__` can be assigned
            order = self.fetch(Step.ATTRIBUTE, self.fetch(Step.CONSTANT, 0, cls), "__mro__")
            self.same(order, cls.__mro__)
        for base in bases:
            names = self.namespace(base)
            self.step(Step.LENGTH, names, len(vars(base)))
            for name in classes.generated_comparisons(base):
                self.same(self.fetch(Step.ITEM, names, sys.intern(name)), vars(base)[name])

    def role(self, cls: type, name: str) -> None:
        """Guard that Python finds a name in the same class, and as the same kind of thing."""
        for base in cls.__mro__:
            if name in vars(base):
                if is_users(base):
                    names, found = self.namespace(base), vars(base)[name]
                    register = self.fetch(Step.ITEM, names, sys.intern(name))
                    if classes.is_overridden(classes.role(cls, name)):  # read by a path of its own
                        self.same_class(register, found)
                    else:
                        self.same(register, found)
                return
            if is_users(base):
                self.absent.setdefault(base, []).append(sys.intern(name))

    def instance(self, register: int, obj: object) -> None:
        """Guard an object, and how many attributes it has: a new one could hide its class's."""
        self.identity(register, obj)
        self.same_class(register, obj)
        if type(obj).__dictoffset__:
            self.step(Step.LENGTH, self.fetch(Step.ATTRIBUTE, register, "__dict__"), len(vars(obj)))

    def is_told_by_its_code(self, path: Path) -> bool:
        """Whether a function needs no guard on its identity, which a kernel can test with `is`."""
        function = self.objects[path]
        return (*path, ("attr", "__code__")) in self.objects and not any(
            type(other) is FunctionType
            and other is not function
            and other.__code__ is function.__code__
            for other in self.objects.values()
        )

    def guard_all(self, artefact: Artefact) -> None:
        """Write the guards. PyTorch is told of written tensors last, so a miss tells it nothing."""
        masks = artefact.extent_masks or [0] * len(artefact.facts)
        inputs = zip(artefact.facts, artefact.written, masks, strict=True)
        for guard in artefact.guards:
            self.guard(guard, inputs)
        for cls, names in self.absent.items():  # the view of a class's names stays current
            lacks = self.call(vars(cls).keys().isdisjoint, self.fetch(Step.CONSTANT, 0, (*names,)))
            self.same(lacks, True)
        for path, written in zip(guard_sets.inputs(artefact.guards), artefact.written, strict=True):
            if written and tensors.is_tensor(self.objects[paths.origin(path)]):
                self.call(tensors.mark_written, self.register(paths.origin(path)))

    def guard(self, guard: guards.Guard, inputs: Iterator[tuple[int, bool, int]]) -> None:
        """Write one guard's steps. `inputs` gives each one's facts, if it is written, and mask."""
        path, expected, obj = guard.path, guard.expected, self.objects[guard.path]
        if isinstance(expected, guards.Class):
            self.namespaces(obj)
        if path[-1][0] == "role":
            self.role(self.objects[path[:-1]], path[-1][1])
            return
        if self.is_known(path) and not isinstance(expected, guards.Input | guards.Same):
            return
        register = self.register(path)
        match expected:
            case guards.Same(first):
                self.step(Step.ALIAS, register, self.register(first))
            case guards.Scalar(name):
                self.same_class(register, obj)
                if type(obj) is np.ndarray:  # the next may have any shape and dtype
                    convert = functools.partial(convert_argument, cls=scalar_class(name))
                    register, obj = self.call(convert, register), convert(obj)
                self.scalar(register, obj, name, next(inputs)[0])
            case guards.Array():
                self.same_class(register, obj)
                self.array(register, obj, *next(inputs))
            case guards.Function() if not self.is_told_by_its_code(path):
                self.identity(register, obj)
            case guards.Function() | guards.Method() | guards.Struct():
                self.same_class(register, obj)
            case guards.Complex() | guards.Member() | guards.Wrapped():
                self.same_class(register, obj)
            case guards.Tuple(length):
                self.same_class(register, obj)
                self.step(Step.LENGTH, register, length)
            case guards.TupleSubclass(length):
                self.same_class(register, obj)
                self.step(Step.LENGTH, self.call(_items, register), length)
            case guards.Partial(keywords):
                self.same_class(register, obj)
                self.step(Step.LENGTH, self.attribute(path, "keywords"), len(keywords))
            case guards.Void():
                self.same_class(register, obj)
                self.same(self.attribute(path, "dtype"), obj.dtype)
            case guards.Time():
                self.same_class(register, obj)
                time = register if isinstance(obj, np.generic) else self.call(as_time, register)
                dtype = self.fetch(Step.ATTRIBUTE, time, "dtype")
                self.step(Step.EQUAL, dtype, self.keep(as_time(obj).dtype))
            case guards.Number() | guards.Text() if _equal_means_same(expected, obj):
                self.step(Step.EQUAL, register, self.keep(obj))
            case guards.Number() | guards.Text():  # an equal one may be a new object at each launch
                expect = functools.partial(guards.expect, dynamic=False, cast=guard.cast)
                self.same_class(register, obj)
                self.step(Step.EQUAL, self.call(expect, register), self.keep(expect(obj)))
            case guards.Instance() if contents.is_guarded_by_class(type(obj)):
                self.same_class(register, obj)
            case guards.Instance():
                self.instance(register, obj)
            case (
                guards.Named() | guards.Module() | guards.Class() | guards.Code() | guards.Alias()
                | guards.Dtype() | guards.Table() | guards.FixedMember() | guards.Unusable()
            ):  # fmt: skip
                self.same(register, obj)
                self.known.add(path)
            case _:
                assert_never(expected)

    def same_class(self, register: int, obj: object) -> None:
        self.step(Step.TYPE, register, self.keep(type(obj)))

    def attribute(self, path: Path, name: str) -> int:
        """The register that holds an attribute of the object at a path."""
        paths.follow(self.objects, inner := (*path, ("attr", name)))
        return self.register(inner)

    def scalar(self, register: int, obj: Any, name: str, facts: int) -> None:
        slot, self.slots = self.slots, self.slots + 1
        small = facts & SMALL
        if scalar_family(name) == "f":
            if isinstance(obj, np.integer):  # by way of a double, it would be rounded twice
                register = self.call(scalar_class(name), register)
            self.step(Step.FLOAT, register, slot)
        elif isinstance(obj, bool | np.bool_):
            self.step(Step.TRUTH, register, slot)
        elif name == "u64" and not small:
            self.step(Step.UNSIGNED, register, slot)
        elif name == "bool":
            self.step(Step.INTEGER, register, slot, 0, 1)
        else:
            limits, edge = np.iinfo(scalar_class(name)), SMALL_LIMIT - 1
            low, high = (max(limits.min, -edge), edge) if small else (limits.min, limits.max)
            is_wide = name in guard_sets.WIDE_INTEGERS and not small
            self.step(Step.INTEGER, register, slot, low, high, is_wide)

    def array(self, register: int, obj: Any, facts: int, written: bool, mask: int) -> None:
        rank, size = obj.ndim, obj.itemsize
        slot, self.slots = self.slots, self.slots + 1 + 2 * rank
        flags = self.array_flags(obj.dtype) | ArrayFlag.WRITTEN * written
        dtype = self.keep(obj.dtype)
        self.step(Step.ARRAY, register, slot, dtype, rank, facts & ~mask, flags, size)
        if mask:
            self.step(Step.EXTENTS, register, slot, rank, size, mask, facts & mask)

    def array_flags(self, dtype: np.dtype[Any]) -> int:
        return ArrayFlag.SAME_DTYPE * _has_class(dtype)

    def finish(self, header: dict[int, int], tile: tuple[int, ...], handler: object) -> WrittenPlan:
        """Fields that the header leaves out are zero."""
        header = header | {
            Plan.ARGUMENTS: self.count,
            Plan.RANK: len(tile),
            Plan.HANDLER: self.keep(handler),
            Plan.REGISTERS: len(self.registers) + 1,
            Plan.SLOTS: self.slots + 1,
            Plan.STEP_COUNT: len(self.steps) // STEP_WORDS,
        }
        fields = [header.get(k, 0) for k in range(Plan.TILE)]
        words = [*fields, *tile, *[1] * (MAX_RANK - len(tile)), *self.steps]
        return array.array("q", words).tobytes(), self.kept


def _items(subclassed: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple.__getitem__(subclassed, slice(None))


def _has_class(dtype: np.dtype[Any]) -> bool:
    return bool(dtype.base.metadata) or any(
        _has_class(dtype.base[n]) for n in dtype.base.names or ()
    )


def _equal_means_same(expected: guards.Number | guards.Text, obj: Any) -> bool:
    """Whether `==` can guard a value. It cannot guard NaN, a zero's sign, a range or an array."""
    if isinstance(obj, np.ndarray):
        return False
    if isinstance(expected, guards.Number):
        return isinstance(obj, int | np.integer) or (obj == obj and obj.real != 0 and not obj.imag)
    return not isinstance(obj, range | slice)
