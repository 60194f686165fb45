"""What an expression can be while a kernel is compiled."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeGuard

import numpy as np

from lanewise.capture.arrays import Indexing, indexing_of
from lanewise.capture.classes import peek
from lanewise.capture.paths import Path
from lanewise.frontend import kinds
from lanewise.frontend.kinds import Kind
from lanewise.ir.nodes import FALSE, Const, Location, Value, const

# A place in the user's code that reads an element of this type.
Site = tuple[Location, np.dtype[Any]]
_NO_SITES: frozenset[Site] = frozenset()
_ARRAY_NOUNS = {
    Indexing.NUMPY: "array",
    Indexing.PYTHON: "Python buffer",
    Indexing.MATRIX: "matrix",
}


class Val:
    __slots__ = ()
    size = 1  # how many nodes its tree has

    def describe(self) -> str:
        """What to call it in an error."""
        return "a " + type(self).__name__.lower()


class Number(Val):
    """A real scalar, or an array's pointer.

    `literals` spans the `int` constants that may flow into it. A constant's is its exact value,
    even outside 64 bits. `wraps` is where it may have wrapped in 8 or 16 bits.
    """

    __slots__ = ("ir", "kind", "literals", "wraps")

    def __init__(
        self,
        ir: Value,
        kind: Kind,
        literals: tuple[int, int] | None = None,
        wraps: Location | None = None,
    ) -> None:
        self.ir, self.kind, self.literals, self.wraps = ir, kind, literals, wraps
        if literals is None and kind is kinds.INT and isinstance(ir, Const):
            self.literals = (ir.value, ir.value)

    @property
    def constant(self) -> Any:
        """Its value as a Python number, or None if it is not known."""
        if not isinstance(self.ir, Const):
            return None
        return self.literals[0] if self.literals else self.ir.value

    def describe(self) -> str:
        return f"a value of type {self.kind}"


class VariableIndex(Number):
    """An index that comes from a variable. Though it may be known, it never counts from the end."""

    __slots__ = ()


class FromEitherEnd(Number):
    """An index that is not known, and that counts from the end if it is negative."""

    __slots__ = ()

    @classmethod
    def of(cls, index: Number) -> Number:
        may_be_negative = index.constant is None and index.kind.type.kind == "i"
        return cls(index.ir, index.kind) if may_be_negative else index


def number(value: Any) -> Number:
    """A Python or NumPy real scalar as a constant."""
    kind = kinds.of_class(type(value))
    assert kind is not None, value
    return Number(const(kind.type, value), kind, (value, value) if kind is kinds.INT else None)


def integer(ir: Value) -> Number:
    return Number(ir, kinds.INT)


def boolean(ir: Value) -> Number:
    return Number(ir, kinds.BOOL)


class Static(Val):
    """A Python object that is known at compile time. `path` is None if it can never change."""

    __slots__ = ("obj", "path")

    def __init__(self, obj: Any, path: Path | None = None) -> None:
        self.obj, self.path = obj, path

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Static):
            return False
        comparable = type(self.obj) is type(other.obj) and self._is_value()
        return self.obj is other.obj or (comparable and self.obj == other.obj)

    def __hash__(self) -> int:
        return hash(self.obj) if self._is_value() else id(self.obj)

    def _is_value(self) -> bool:
        return is_string(self) or isinstance(self.obj, np.dtype)

    def describe(self) -> str:
        if self.obj is None:
            return "None"
        if isinstance(self.obj, str):
            return "a string"
        kind = "class" if isinstance(self.obj, type) else type(self.obj).__name__
        name = peek(self.obj, "__name__")
        noun = kind.replace("builtin_function_or_method", "function")
        return f"the {noun} {name}" if isinstance(name, str) else f"a {kind}"


NONE = Static(None)
LIST = Static(list)
EVERYWHERE: Val = number(True)  # the mask that chooses every element


def is_static(value: Val, obj: object) -> bool:
    return isinstance(value, Static) and value.obj is obj


def is_class(value: Val) -> TypeGuard[Static]:
    return isinstance(value, Static) and isinstance(value.obj, type)


def is_string(value: Val) -> TypeGuard[Static]:
    return isinstance(value, Static) and type(value.obj) in (str, np.str_)


class Composite(Val):
    """A tree node: what is known at compile time is in `tag`, and the rest is in `parts`."""

    __slots__ = ("handles", "is_lazy", "iterators", "parts", "sites", "size", "tag")

    def __init__(self, parts: Iterable[Val], tag: Any = None) -> None:
        self.parts: tuple[Any, ...] = tuple(parts)
        self.tag, self.size = tag, 1 + len(self.parts)
        self.iterators: bool = isinstance(self, OneShot)
        self.handles: bool = type(self) is Handle
        self.is_lazy: bool = isinstance(self, _UNCOPIED)
        for part in self.parts:
            if isinstance(part, Composite):
                self.size += part.size - 1
                self.iterators |= part.iterators
                self.handles |= part.handles
                self.is_lazy |= part.is_lazy
        self.sites = _NO_SITES  # where it was copied from an array; see `references.py`

    def with_parts(self, parts: Iterable[Val]) -> Self:
        made = type(self)(parts, self.tag)
        made.sites = self.sites
        return made


class Tuple(Composite):
    def describe(self) -> str:
        return f"a tuple of {len(self.parts)}"


class Identity(NamedTuple):
    name: str
    cls: Static


class Handle(Composite):
    """A list or an instance that the kernel has made. It has no parts: see `heap/`."""

    tag: Identity

    @property
    def name(self) -> str:
        return self.tag.name

    @property
    def cls(self) -> Static:
        return self.tag.cls

    @property
    def shown_class(self) -> Static:
        """Its class in Python, for which one of the library's may stand."""
        shown = vars(self.cls.obj).get("__lw_class__")
        return Static(shown) if shown else self.cls

    def describe(self) -> str:
        return f"a {self.shown_class.obj.__name__}"


class Spread(Tuple):
    """The items of a field with a shape, in registers, as threads exchange them."""

    def describe(self) -> str:
        return "a field with a shape, in the operator of a collective"


class StructTag(NamedTuple):
    cls: Static | None  # None for an element of a plain structured dtype
    names: tuple[str, ...]


class Struct(Composite):
    """A struct, a frozen dataclass, or a tuple of a subclass. The parts are its fields."""

    tag: StructTag

    def fields(self) -> dict[str, Val]:
        return dict(zip(self.tag.names, self.parts, strict=True))

    def describe(self) -> str:
        return f"a {self.tag.cls.obj.__name__}" if self.tag.cls else "a record"


class Complex(Composite):
    """A complex scalar. The parts are the real and the imaginary one, of one kind."""

    parts: tuple[Number, ...]

    def describe(self) -> str:
        return f"a value of type {kinds.COMPLEX_NAMES[self.parts[0].kind]}"


class Member(Composite):
    """A member of the enum in the tag. Its one part is its code."""

    tag: Static
    parts: tuple[Number]

    def describe(self) -> str:
        return f"a member of {self.tag.obj.__name__}"


class Modelled(Composite):
    """An instance of a class of Python's or NumPy's, whose methods `models.py` supplies."""

    @property
    def cls(self) -> type:
        scalar: type = self.tag.type
        return scalar


class Time(Modelled):
    """A date or a duration, of the dtype in the tag. Its one part counts that dtype's unit."""

    tag: np.dtype[Any]
    parts: tuple[Number]

    def describe(self) -> str:
        return f"a value of type {self.tag}"


class Bytes(Modelled):
    """A byte string. The parts are an array that is never changed, and its width in NumPy."""

    parts: tuple["Array", Number]
    cls = bytes

    @property
    def data(self) -> "Array":
        return self.parts[0]

    def describe(self) -> str:
        return "a byte string"


class Opaque(Modelled):
    """A field of the dtype in the tag, which kernels lack. Its part, if any, holds its bytes."""

    tag: np.dtype[Any]
    cls = np.generic

    def describe(self) -> str:
        use = "not even copy" if self.tag.hasobject else "only copy"
        return f"a field of type {self.tag}, which kernels can {use}"


class Listed(Modelled):
    """Part of a captured list. Its one part is a tuple of the items, or their `Rows`."""

    cls = list

    def describe(self) -> str:
        return "a list"


class TypedListed(Listed):
    """Part of a captured `numba.typed.List`. The tag says whether a Numba function holds it."""

    def describe(self) -> str:
        return "part of a numba.typed.List"


class Element(NamedTuple):
    """An array's element type, and the class that each nested field path is read as."""

    dtype: np.dtype[Any]
    classes: tuple[tuple[tuple[str, ...], Static], ...] = ()
    indexing: Indexing = Indexing.NUMPY
    read_only: bool = False  # as NumPy makes some views, such as a diagonal

    @property
    def plain(self) -> "Element":
        """The same type, as a new ndarray has it."""
        return Element(self.dtype, self.classes)

    @property
    def cls(self) -> Static | None:
        return dict(self.classes).get(())

    def field(self, name: str) -> "Element":
        inside = tuple((path[1:], cls) for path, cls in self.classes if path[:1] == (name,))
        dtype = self.dtype[name]  # a class declares the types of its own fields
        indexing = Indexing.NUMPY if self.cls else indexing_of(dtype)
        return Element(dtype, inside, indexing, self.read_only)


class ElementType(Static):
    """`a.dtype`, which keeps the classes that the array's elements are read as."""

    __slots__ = ("element",)

    def __init__(self, element: Element) -> None:
        super().__init__(element.dtype)
        self.element = element


class Alias(Static):
    """A generic class with its arguments, such as `lw.vec3[lw.f64]`."""

    __slots__ = ("origin",)

    def __init__(self, origin: Static, arguments: tuple[Any, ...]) -> None:
        super().__init__(origin.obj[arguments])
        self.origin = origin


class Shaped(Composite):
    """An array of any kind. Its extents follow its first part."""

    @property
    def rank(self) -> int:
        return len(self.parts) // 2

    @property
    def shape(self) -> list[Value]:
        return [part.ir for part in self.parts[1 : 1 + self.rank]]

    @property
    def element(self) -> Element:
        element: Element = self.tag
        return element


class Array(Shaped):
    """A view. The parts are the pointer, the extents, and the strides in bytes."""

    tag: Element
    parts: tuple[Number, ...]

    @classmethod
    def of(
        cls, pointer: Value, shape: Iterable[Value], strides: Iterable[Value], element: Element
    ) -> Self:
        first = Number(pointer, kinds.BY_NAME[pointer.type.name])
        return cls([first, *map(integer, shape), *map(integer, strides)], element)

    @property
    def pointer(self) -> Value:
        return self.parts[0].ir

    @property
    def strides(self) -> list[Value]:
        return [part.ir for part in self.parts[1 + self.rank :]]

    def describe(self) -> str:
        space = {"private": "local ", "shared": "shared "}.get(self.pointer.type.name, "")
        noun = _ARRAY_NOUNS[self.tag.indexing]
        return f"a {self.rank}-D {space}{noun} of {self.tag.dtype}"


class Place(Array):
    """One element that has not been read yet, so that a field of it can be read or stored."""

    def describe(self) -> str:
        return "a view of a record" if self.tag.dtype.names else super().describe()


class Field(Array):
    """A view of a record's field that has a shape. If it is kept, it may be copied."""


class Expression(Shaped):
    """An array whose elements are computed as they are read, by a function of other values.

    The parts are the function, the extents and a tuple of the operands, which broadcast to them.
    """

    @classmethod
    def of(
        cls, function: Val, operands: Iterable[Val], shape: Iterable[Value], element: Element
    ) -> Self:
        return cls([function, *map(integer, shape), Tuple(operands)], element)

    @property
    def rank(self) -> int:
        return len(self.parts) - 2

    @property
    def function(self) -> Val:
        function: Val = self.parts[0]
        return function

    @property
    def operands(self) -> tuple[Val, ...]:
        operands: Tuple = self.parts[-1]
        return operands.parts

    def describe(self) -> str:
        return f"a {self.rank}-D array of {self.element.dtype}"


_UNCOPIED = (Expression, Field)


class Positions(Shaped):
    """An operand whose items are indices. The parts are the first, the extents and the steps."""

    parts: tuple[Number, ...]

    @classmethod
    def of(cls, first: Value, shape: Iterable[Value], strides: Iterable[Value]) -> Self:
        return cls(map(integer, [first, *shape, *strides]), Element(np.dtype(np.int64)))

    @property
    def first(self) -> Value:
        return self.parts[0].ir

    @property
    def strides(self) -> list[Value]:
        return [part.ir for part in self.parts[1 + self.rank :]]


class Partial(Composite):
    """A function, its leading arguments, then its keyword arguments, which the tag names."""

    tag: tuple[str, ...]

    def describe(self) -> str:
        return "a function"


class Super(Composite):
    """What `super()` gives: the class whose method called it, and the instance."""


class Slice(Composite):
    """A slice. The parts are its start, stop and step; each may be None."""


class Range(Composite):
    """A range. The parts are its start, stop and step. The tag is None, or the items' kind."""

    parts: tuple[Number, ...]


class OneShot(Composite):
    """An iterator, which Python can run through only once. That of `iter(x)` has the part `x`."""

    def describe(self) -> str:
        return "an iterator"


class Zip(OneShot):
    """`zip(*parts)`. The tag is `strict`."""


class Enumerate(OneShot):
    """`enumerate(*parts)`, with the first count always given."""


class Reversed(OneShot):
    """`reversed(parts[0])`. A list's has a second part, the length that the list had then."""


class Product(OneShot):
    """`itertools.product(*parts)`"""


class Count(OneShot):
    """`itertools.count(*parts)` of `int`s."""


class Rest(OneShot):
    """What `next` has left of the iterator `parts[0]`. The tag counts the items that it took."""

    def describe(self) -> str:
        return f"an iterator after {self.tag} next()"


class Text(Composite):
    """A formatted string. The tag holds its `texts.Piece`s, with only the style of a field."""

    def describe(self) -> str:
        return f"a string of the form {''.join(map(str, self.tag))!r}"


class MaybeSet(Composite):
    """A variable that only some paths have set: whether it is set, and its value."""


class MaybeNone(Composite):
    """None on some paths: whether it is anything else, and that payload. See `optionals.py`."""

    @property
    def payload(self) -> Val:
        """What it is if it is not None. `ABSENT` while no path has given it anything."""
        payload: Val = self.parts[1]
        return payload

    @property
    def is_present(self) -> Value:
        flag: Number = self.parts[0]
        return FALSE if self.payload is ABSENT else flag.ir

    def describe(self) -> str:
        return "None" if self.payload is ABSENT else f"{self.payload.describe()} or None"


class Mismatch(Val):
    """A variable whose paths hold values that cannot merge. Reading it is the error."""

    __slots__ = ("complaint", "sites")

    def __init__(self, complaint: str, sites: frozenset[Site] = _NO_SITES) -> None:
        """The values might merge if these `sites` gave references; see `references.py`."""
        self.complaint, self.sites = complaint, sites


class Exhausted(Val):
    """A variable whose iterator has been handed on."""

    def __init__(self, iterator: Val) -> None:
        self.iterator = iterator

    def describe(self) -> str:
        return "a used iterator"


# A field, on a path where its object does not exist. It merges with anything.
ABSENT = Val()


def holds_handle(value: Val) -> TypeGuard[Composite]:
    return isinstance(value, Composite) and value.handles


def holds_iterator(value: Val) -> bool:
    return isinstance(value, Composite) and value.iterators


def leaves(value: Val) -> Iterator[Number]:
    if isinstance(value, Number):
        yield value
    elif isinstance(value, Composite):
        for part in value.parts:
            yield from leaves(part)


def map_leaves(value: Val, change: Callable[[Number], Number]) -> Val:
    if isinstance(value, Number):
        return change(value)
    if isinstance(value, Composite):
        return value.with_parts([map_leaves(part, change) for part in value.parts])
    return value


def variable_leaves(value: Val) -> list[Value]:
    """The IR values in a tree that are not constants."""
    return [leaf.ir for leaf in leaves(value) if not isinstance(leaf.ir, Const)]


def with_leaves(value: Val, new: Iterator[Value]) -> Val:
    """Copy a tree, with the next of `new` in the place of each leaf that is not a constant."""

    def change(leaf: Number) -> Number:
        if isinstance(leaf.ir, Const):
            return leaf
        return Number(next(new), leaf.kind, leaf.literals, leaf.wraps)

    return map_leaves(value, change)


def signature(value: Val) -> Hashable:
    """Return a key that is equal for two values if the same IR serves both."""
    if isinstance(value, Number):
        known = isinstance(value.ir, Const)
        return (value.kind, value.ir, value.literals) if known else (value.kind, value.wraps)
    if isinstance(value, Composite):
        return (type(value).__name__, value.tag, value.sites, *map(signature, value.parts))
    if isinstance(value, Static) and isinstance(value.obj, np.dtype):  # equality ignores classes
        return value, value.element if isinstance(value, ElementType) else value.path
    return Mismatch if isinstance(value, Mismatch) else value
