"""Annotations for kernel parameters and struct fields.

Type checkers see aliases of ordinary types. At run time each is `Annotated` with a marker.
"""

import inspect
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
)

import numpy as np

T = TypeVar("T")
N = TypeVar("N")

HEAP_TYPE = 1 << 9  # in a class's flags, unless it is built in


class ArrayHint(NamedTuple):
    """An array of `element` (a scalar type or a struct). None leaves that part open."""

    element: Any
    rank: int | None


class FixedHint(NamedTuple):
    element: Any
    length: int


class ConstHint(NamedTuple):
    inner: Any


if TYPE_CHECKING:
    from typing import Protocol

    from typing_extensions import TypeAliasType

    E = TypeVar("E", covariant=True)

    class Array(Protocol[E]):
        """An array of any rank: a NumPy array, or a view of one inside a kernel."""

        @property
        def shape(self) -> Any: ...
        @property
        def dtype(self) -> Any: ...
        @property
        def size(self) -> int: ...
        @property
        def ndim(self) -> int: ...
        @property
        def T(self) -> Any: ...
        @property
        def reshape(self) -> Any: ...
        @property
        def view(self) -> Any: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Any: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def __setitem__(self, index: Any, value: Any, /) -> None: ...

    Array1: TypeAlias = Array[T]
    Array2: TypeAlias = Array[T]
    Array3: TypeAlias = Array[T]
    Array4: TypeAlias = Array[T]
    Const: TypeAlias = Annotated[T, "compile-time value"]
    Fixed = TypeAliasType("Fixed", tuple[T, ...], type_params=(T, N))

else:

    class Array:
        """`Array[T]` annotates an array of any rank whose elements are `T`."""

        rank = None

        def __class_getitem__(cls, element):
            return Annotated[np.ndarray, ArrayHint(element, cls.rank)]

    class Array1(Array):
        """`Array1[T]` annotates an array with one axis."""

        rank = 1

    class Array2(Array):
        """`Array2[T]` annotates an array with two axes."""

        rank = 2

    class Array3(Array):
        """`Array3[T]` annotates an array with three axes."""

        rank = 3

    class Array4(Array):
        """`Array4[T]` annotates an array with four axes."""

        rank = 4

    class Const:
        """`Const[T]` marks a parameter as a compile-time value; each value is compiled apart."""

        def __class_getitem__(cls, inner):
            return Annotated[inner, ConstHint(inner)]

    class Fixed:
        """`Fixed[T, Literal[4]]` annotates a struct field that holds four `T`s, as a tuple."""

        def __class_getitem__(cls, arguments):
            element, length = arguments
            if get_origin(length) is Literal:
                (length,) = get_args(length)
            if type(length) is not int or length < 1:
                raise TypeError("lw.Fixed needs a positive length: lw.Fixed[lw.f32, Literal[4]]")
            return Annotated[tuple, FixedHint(element, length)]


def annotations_of(owner: Any) -> dict[str, Any]:
    """Read a function's or a class's annotations; as strings if a deferred name is missing."""
    if isinstance(owner, type) and not owner.__flags__ & HEAP_TYPE:
        return {}
    try:
        return dict(owner.__annotations__)
    except (NameError, AttributeError):
        if sys.version_info >= (3, 14):
            import annotationlib

            return annotationlib.get_annotations(owner, format=annotationlib.Format.STRING)
        raise


def bare_signature(function: Any) -> inspect.Signature:
    """Return a function's own parameters, not a wrapped one's. No annotation is evaluated."""
    plain = FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    plain.__kwdefaults__ = function.__kwdefaults__
    return inspect.signature(plain)


def _expand_alias(annotation: Any) -> Any:
    """Expand the name from a `type` statement. Anything else is given back."""
    alias = get_origin(annotation) or annotation
    if type(alias).__name__ != "TypeAliasType" or alias.__name__ == "NDArray":
        return annotation
    chosen = dict(zip(alias.__type_params__, get_args(annotation), strict=False))
    return _expand_alias(substitute(alias.__value__, chosen))


def substitute(annotation: Any, chosen: Mapping[Any, Any]) -> Any:
    """Put types in place of some of an annotation's type variables."""
    if isinstance(annotation, TypeVar):
        return chosen.get(annotation, annotation)
    for marker in getattr(annotation, "__metadata__", ()):
        if isinstance(marker, ArrayHint | FixedHint | ConstHint):
            filled = type(marker)(substitute(marker[0], chosen), *marker[1:])
            return Annotated[annotation.__origin__, filled]
    if get_origin(annotation) and getattr(annotation, "__parameters__", ()):
        return annotation[tuple(chosen.get(p, p) for p in annotation.__parameters__)]
    return annotation


def read_annotation(annotation: Any, namespace: dict[str, Any], local: Mapping[str, Any]) -> Any:
    """Return a hint of this module, the annotation's own type, or None where it says nothing.

    Raises whatever evaluating a string annotation raises.
    """
    while isinstance(annotation, str):
        annotation = eval(annotation, namespace, local)
    annotation = _expand_alias(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        for marker in arguments[1:]:
            if isinstance(marker, ArrayHint | FixedHint | ConstHint):
                inner = read_annotation(marker[0], namespace, local)
                return type(marker)(inner, *marker[1:])
        return read_annotation(arguments[0], namespace, local)
    if annotation is Const:
        return ConstHint(None)
    if isinstance(annotation, type) and Array in annotation.__mro__:
        return ArrayHint(None, getattr(annotation, "rank", None))
    if annotation is np.ndarray:
        return ArrayHint(None, None)
    if origin is np.ndarray:
        element = get_args(arguments[1]) if len(arguments) > 1 else ()
        return ArrayHint(read_annotation(element[0], namespace, local) if element else None, None)
    if getattr(annotation, "__name__", "") == "NDArray" and origin is None:
        return ArrayHint(None, None)
    if getattr(origin, "__name__", "") == "NDArray":
        return ArrayHint(read_annotation(arguments[0], namespace, local), None)
    if isinstance(annotation, TypeVar) or annotation is Any or annotation is object:
        return None
    return annotation


def defining_scope(depth: int) -> dict[str, Any]:
    """Copy the local names of the frame `depth` above the caller, for string annotations."""
    frame = sys._getframe(depth + 1)
    return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
