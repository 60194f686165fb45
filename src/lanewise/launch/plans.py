"""Writes the steps by which the native launcher recognises a call and packs its arguments."""

import array
import builtins
import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np

from lanewise.abi.facts import MAX_RANK, SMALL, SMALL_LIMIT
from lanewise.abi.host_layout import STEP_WORDS, ArrayFlag, Plan, Step
from lanewise.capture import arrays, classes, paths, queries
from lanewise.capture.descriptions import describe, generated_comparisons, is_users
from lanewise.capture.manifest import WIDE_INTEGERS, Observation
from lanewise.capture.paths import Path
from lanewise.compiler.artefact import Artefact
from lanewise.language.scalars import scalar_class, scalar_family

# A plan's words, and the objects whose addresses are among them. No array is kept alive.
WrittenPlan: TypeAlias = tuple[bytes, list[object]]

# Described whole by their type, or by their type and what is observed inside them.
_BY_TYPE = (
    *("complex", "member", "record", "function", "method", "tuple", "partial"),
    *paths.UNWRAPPING,
)
# An equal one may be a new object at each launch, or each time that it is read.
_BY_VALUE = ("number", "text")
_FIXED_ATTRIBUTES = ("__globals__", "__closure__")
# Steps whose object is fixed by what the description of their parent says.
_DERIVED = ("function", "annotation", "type", "element", "layout", "hinted")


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

    def step(self, code: Step, register: int, *operands: int) -> None:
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
        if path not in self.registers:
            kind, key = path[-1]
            if self.is_known(path):
                self.step(Step.CONSTANT, 0, self.keep(self.objects[path]))
            elif kind == "global":
                self.step(
                    Step.GLOBAL,
                    self.register(path[:-1]),
                    self.keep(sys.intern(key)),
                    id(vars(builtins)),
                )
            elif kind in ("ndarray", "view", "foreign view"):
                self.unwrap(kind, self.register(path[:-1]))
            elif kind == "item":
                self.step(Step.ITEM, self.register(path[:-1]), self.keep(key))
            elif kind == "tuple item":
                items = self.call(_items, self.register(path[:-1]))
                self.step(Step.ITEM, items, self.keep(key))
            elif kind == "query":
                self.step(
                    Step.CALL, self.register(path[:-1]), self.keep(paths.query(self.objects, key))
                )
            else:
                name = sys.intern("cell_contents" if kind == "cell" else key)
                self.step(Step.ATTRIBUTE, self.register(path[:-1]), self.keep(name))
            self.registers[path] = len(self.registers)
        return self.registers[path]

    def unwrap(self, kind: str, register: int) -> None:
        """Fetch what is inside an array that is not NumPy's own."""
        assert kind == "ndarray", "the CPU cannot read another device's memory"
        self.step(Step.CALL, register, self.keep(arrays.as_indexed))

    def call(self, function: Callable[[Any], Any], register: int) -> int:
        """The register that holds `function` of another."""
        return self.fetch(Step.CALL, register, function)

    def fetch(self, code: Step, register: int, operand: object) -> int:
        """Fill a register with something that no path of the manifest leads to."""
        self.step(code, register, self.keep(operand))
        return self.fetched()

    def fetched(self) -> int:
        self.registers[(("fetched", len(self.registers)),)] = result = len(self.registers)
        return result

    def identity(self, register: int, obj: object) -> None:
        """Without keeping the object, and so its arrays, where that can be done."""
        if type(obj).__weakrefoffset__:  # while a plain weak reference exists, Python reuses it
            register, obj = self.call(weakref.ref, register), weakref.ref(obj)
        self.step(Step.SAME, register, self.keep(obj))

    def namespace(self, cls: type) -> int:
        if cls not in self.class_registers:
            self.class_registers[cls] = self.fetch(Step.CONSTANT, 0, vars(cls))
        return self.class_registers[cls]

    def namespaces(self, cls: type) -> None:
        """Compiled code also relies on the methods that a class does not have."""
        bases = [*filter(is_users, cls.__mro__)]
        if len(bases) > 1:  # `__bases__` can be assigned
            order = self.fetch(Step.ATTRIBUTE, self.fetch(Step.CONSTANT, 0, cls), "__mro__")
            self.step(Step.SAME, order, self.keep(cls.__mro__))
        for base in bases:
            names = self.namespace(base)
            self.step(Step.LENGTH, names, len(vars(base)))
            for name in generated_comparisons(base):
                method = self.fetch(Step.ITEM, names, sys.intern(name))
                self.step(Step.SAME, method, self.keep(vars(base)[name]))

    def role(self, cls: type, name: str) -> None:
        """Guard that Python finds a name in the same class, and as the same kind of thing."""
        for base in cls.__mro__:
            if name in vars(base):
                if is_users(base):
                    names, found = self.namespace(base), vars(base)[name]
                    register = self.fetch(Step.ITEM, names, sys.intern(name))
                    if classes.is_overridden(classes.role(cls, name)):  # read by a path of its own
                        self.step(Step.TYPE, register, self.keep(type(found)))
                    else:
                        self.step(Step.SAME, register, self.keep(found))
                return
            if is_users(base):
                self.absent.setdefault(base, []).append(sys.intern(name))

    def instance(self, register: int, obj: object) -> None:
        """A new attribute of its own could hide one of its class."""
        self.identity(register, obj)
        self.step(Step.TYPE, register, self.keep(type(obj)))
        if type(obj).__dictoffset__:
            self.step(Step.LENGTH, self.fetch(Step.ATTRIBUTE, register, "__dict__"), len(vars(obj)))

    def is_told_by_its_code(self, path: Path) -> bool:
        """Otherwise two functions that were distinct, which `is` can see, could become one."""
        function = self.objects[path]
        return (*path, ("attr", "__code__")) in self.objects and not any(
            type(other) is FunctionType
            and other is not function
            and other.__code__ is function.__code__
            for other in self.objects.values()
        )

    def guard_all(self, artefact: Artefact) -> None:
        inputs = zip(artefact.facts, artefact.written, strict=True)
        for observation in artefact.observations:
            self.guard(observation, inputs)
        for cls, names in self.absent.items():  # the view of a class's names stays current
            lacks = self.call(vars(cls).keys().isdisjoint, self.fetch(Step.CONSTANT, 0, (*names,)))
            self.step(Step.SAME, lacks, self.keep(True))

    def guard(self, observation: Observation, inputs: Iterator[tuple[int, bool]]) -> None:
        path, (kind, *details), _, cast = observation
        obj = self.objects[path]
        if kind == "class":
            self.namespaces(obj)
        if path[-1][0] == "role":
            self.role(self.objects[path[:-1]], path[-1][1])
            return
        if self.is_known(path) and kind not in ("scalar", "array", "same"):
            return
        register = self.register(path)
        if kind == "same":
            self.step(Step.ALIAS, register, self.register(details[0]))
        elif kind in ("scalar", "array"):
            self.step(Step.TYPE, register, self.keep(type(obj)))
            (self.scalar if kind == "scalar" else self.array)(
                register, obj, details[0], *next(inputs)
            )
        elif kind == "function" and not self.is_told_by_its_code(path):
            self.identity(register, obj)
        elif kind in _BY_TYPE:
            self.step(Step.TYPE, register, self.keep(type(obj)))
            if kind == "tuple":
                self.step(Step.LENGTH, register, len(obj))
            elif kind == "record" and details:
                self.step(Step.LENGTH, self.call(_items, register), details[0])
            elif kind == "partial":
                self.step(
                    Step.LENGTH,
                    self.register(self.reach(path, ("attr", "keywords"))),
                    len(obj.keywords),
                )
        elif kind == "void":
            self.step(Step.TYPE, register, self.keep(type(obj)))
            self.step(
                Step.SAME, self.register(self.reach(path, ("attr", "dtype"))), self.keep(obj.dtype)
            )
        elif _equal_means_same(kind, obj):
            self.step(Step.EQUAL, register, self.keep(obj))
        elif kind in _BY_VALUE:
            spell = functools.partial(describe, dynamic=False, cast=cast)
            self.step(Step.TYPE, register, self.keep(type(obj)))
            self.step(Step.EQUAL, self.call(spell, register), self.keep(spell(obj)))
        elif kind == "object":
            self.instance(register, obj)
        else:
            self.step(Step.SAME, register, self.keep(obj))
            self.known.add(path)

    def reach(self, path: Path, step: paths.Step) -> Path:
        paths.follow(self.objects, (*path, step))
        return (*path, step)

    def scalar(self, register: int, obj: Any, name: str, facts: int, _: bool) -> None:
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
            self.step(Step.INTEGER, register, slot, low, high, name in WIDE_INTEGERS and not small)

    def array(self, register: int, obj: Any, _: object, facts: int, written: bool) -> None:
        slot, self.slots = self.slots, self.slots + 1 + 2 * obj.ndim
        flags = self.array_flags(obj.dtype) | ArrayFlag.WRITTEN * written
        self.step(
            Step.ARRAY, register, slot, self.keep(obj.dtype), obj.ndim, facts, flags, obj.itemsize
        )

    def array_flags(self, dtype: np.dtype[Any]) -> int:
        return ArrayFlag.SAME_DTYPE * _has_class(dtype)

    def finish(
        self, header: dict[Plan, int], tile: tuple[int, ...], handler: object
    ) -> WrittenPlan:
        """Fields that the header leaves out are zero."""
        header = header | {
            Plan.ARGUMENTS: self.count,
            Plan.RANK: len(tile),
            Plan.HANDLER: self.keep(handler),
            Plan.REGISTERS: len(self.registers) + 1,
            Plan.SLOTS: self.slots + 1,
            Plan.STEP_COUNT: len(self.steps) // STEP_WORDS,
        }
        fields = [header.get(Plan(k), 0) for k in range(Plan.TILE)]
        words = [*fields, *tile, *[1] * (MAX_RANK - len(tile)), *self.steps]
        return array.array("q", words).tobytes(), self.kept


def _items(subclassed: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple.__getitem__(subclassed, slice(None))


def _has_class(dtype: np.dtype[Any]) -> bool:
    return bool(dtype.base.metadata) or any(
        _has_class(dtype.base[n]) for n in dtype.base.names or ()
    )


def _equal_means_same(kind: str, obj: Any) -> bool:
    """Not so for zeros, whose sign equality ignores, for NaN, or for a range or a slice."""
    if kind == "number":
        return isinstance(obj, int | np.integer) or (obj == obj and obj.real != 0 and not obj.imag)
    return kind == "text" and not isinstance(obj, range | slice)
