"""Byte strings: literals, elements of `S` arrays, and what their methods give."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import calls, comparisons, elements, snapshots, views
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.values import (
    Array,
    Bytes,
    Element,
    Number,
    Shaped,
    Slice,
    Static,
    Tuple,
    Val,
    integer,
    is_static,
    is_string,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Table, i64

BYTE = Element(np.dtype(np.uint8))

# The methods, and for each of their parameters whether it takes a byte string (b), a number (n),
# either (e), or a tuple of byte strings too (t).
_SIGNATURES = {
    **dict.fromkeys(("find", "rfind", "index", "rindex", "count"), "enn"),
    **dict.fromkeys(("startswith", "endswith"), "tnn"),
    **dict.fromkeys(("strip", "lstrip", "rstrip", "removeprefix", "removesuffix"), "b"),
    **dict.fromkeys(("lower", "upper", "isspace", "isdigit", "isalpha", "isalnum"), ""),
    **dict.fromkeys(("isascii", "isupper", "islower"), ""),
    "replace": "bbn",
}


def literal(frame: Frame, text: bytes) -> Bytes:
    table = frame.emit(ops.TABLE, attr=Table(types.U8, (*text,) or (0,)))
    copy = snapshots.take(frame, Array.of(table, [i64(len(text))], [i64(1)], BYTE))
    return Bytes([copy, number(max(len(text), 1))])


def storage(place: Array) -> Array:
    """View the bytes of one element."""
    return Array.of(place.pointer, [i64(place.tag.dtype.itemsize)], [i64(1)], BYTE)


def _library(frame: Frame, name: str, *values: Val) -> Any:
    return calls.call_library(frame, "byte_strings", name, *values)


def load(frame: Frame, place: Array) -> Bytes:
    copy = snapshots.take(frame, storage(place))
    return Bytes([_library(frame, "trimmed", copy), number(place.tag.dtype.itemsize)])


def store(frame: Frame, place: Array, value: Val) -> None:
    """Store a byte string, which is cut or padded to the element's size."""
    text = of(frame, value, f"an element of {place.tag.dtype}")
    _library(frame, "pad", storage(place), text.data)


def of_buffer(value: Val) -> Val:
    """Take a captured `bytes`, or any Python buffer of bytes, for a byte string."""
    is_buffer = type(value) is Array and value.tag.indexing is Indexing.PYTHON
    if isinstance(value, Array) and is_buffer and (value.rank, value.tag.dtype) == (1, BYTE.dtype):
        return Bytes([Array(value.parts, BYTE), value.parts[1]])
    return value


def of(frame: Frame, value: Val, use: str) -> Bytes:
    """Convert what NumPy would store in an `S` array."""
    if is_string(value) and value.obj.isascii():
        return literal(frame, value.obj.encode())
    if not isinstance(text := of_buffer(value), Bytes):
        raise frame.error(f"{use} needs a byte string, not {value.describe()}")
    return text


def has_text(value: Val) -> bool:
    return isinstance(value, Bytes) or (
        isinstance(value, Shaped) and value.element.dtype.kind == "S"
    )


def alike(values: Sequence[Val]) -> Sequence[Val]:
    """Make byte strings of the buffers that meet one, or that meet only each other."""
    texts = [*map(of_buffer, values)]
    return texts if all(map(has_text, texts)) else values


def dtype_of(frame: Frame, text: Bytes) -> np.dtype[Any]:
    if (width := text.parts[1].constant) is None:
        raise frame.error(
            "an array of byte strings needs a width that is known at compile time",
            'Give it one, as in np.array(x, "S8").',
        )
    return np.dtype(f"S{width}")


def cast(frame: Frame, value: Val, dtype: np.dtype[Any]) -> Val:
    """Convert to or from a byte string, as `astype` does."""
    if dtype.kind in "iu" and isinstance(value, Bytes):
        return _library(frame, "to_int", value.data)  # type: ignore[no-any-return]
    if dtype.kind != "S":
        raise frame.error(f"a kernel cannot convert {value.describe()} to {dtype}")
    text = of(frame, value, f"an element of {dtype}")
    if not dtype.itemsize:
        return text
    length = frame.emit(ops.MIN, text.data.shape[0], i64(dtype.itemsize))
    cut = Array.of(text.data.pointer, [length], text.data.strides, BYTE)
    return Bytes([_library(frame, "trimmed", cut), number(dtype.itemsize)])


def _argument(frame: Frame, name: str, takes: str, value: Val) -> Val:
    if takes == "t" and isinstance(value, Tuple):
        return Tuple(_argument(frame, name, "b", part) for part in value.parts)
    if isinstance(text := of_buffer(value), Bytes) and takes != "n":
        return text.data
    if is_static(value, None) and (takes == "n" or name.endswith("strip")):
        return value
    if takes == "n" or (takes == "e" and isinstance(value, Number)):
        return conv.as_integer(frame, value, f"{name}()")
    advice = 'Write b"..." for a literal.' if is_string(value) else ""
    raise frame.error(f"{name}() needs a byte string, not {value.describe()}", advice)


def _method(name: str, takes: str, frame: Frame, text: Bytes, /, *args: Val) -> Val:
    if len(args) > len(takes):
        raise frame.error(f"{name}() takes at most {len(takes)} arguments")
    given = [_argument(frame, name, *pair) for pair in zip(takes, args, strict=False)]
    result: Val = _library(frame, name, text.data, *given)
    if not isinstance(result, Array):
        return result
    if result.pointer.type is not types.PRIVATE:  # part of a buffer, which may be changed later
        result = allocation.copy(frame, result)
    return Bytes([result, result.parts[1] if name == "replace" else text.parts[1]])


def _compare(name: str, frame: Frame, a: Bytes, b: Val) -> Val:
    if not isinstance(b := of_buffer(b), Bytes):
        return Static(NotImplemented)
    return comparisons.compare(frame, name, _library(frame, "order", a.data, b.data), number(0))


def _add(frame: Frame, a: Bytes, b: Val) -> Val:
    if isinstance(b, Shaped):
        return Static(NotImplemented)
    data = _library(frame, "add", a.data, _argument(frame, "__add__", "b", b))
    assert isinstance(b, Bytes)
    return Bytes([data, integer(frame.emit(ops.ADD, a.parts[1].ir, b.parts[1].ir))])


def _item(frame: Frame, text: Bytes, key: Val) -> Val:
    data, length = text.data, text.data.parts[1]
    if not isinstance(key, Slice):
        given = integer(conv.as_index(frame, key, "an index"))
        at = conv.as_number(
            frame, calls.call_library(frame, "sequences", "position", given, length)
        )
        return elements.read(frame, views.row(frame, _as_buffer(frame, text), at.ir))
    span: Any = calls.call_library(frame, "sequences", "span", *key.parts, length)
    first, count, step = (part.ir for part in span.parts)
    selection = views.Selection({0: first}, [views.Axis(count, 0, step)])
    return Bytes([views.apply(frame, data, selection), text.parts[1]])


def _as_buffer(frame: Frame, text: Bytes) -> Array:
    return Array(text.data.parts, BYTE._replace(indexing=Indexing.PYTHON))


def call(name: str, frame: Frame, *operands: Val) -> Val:
    """Apply the ufunc of an operator, which sees its operands as elements, without their zeros."""
    texts = []
    for value in operands:
        if not isinstance(text := of_buffer(value), Bytes):
            advice = 'Write b"..." for a literal.' if is_string(value) else ""
            raise frame.error(f"NumPy cannot combine a byte string and {value.describe()}", advice)
        texts.append(Bytes([_library(frame, "trimmed", text.data), text.parts[1]]))
    return METHODS[f"__{name}__"](frame, *texts)


METHODS: dict[str, Callable[..., Val]] = {
    **{name: partial(_method, name, takes) for name, takes in _SIGNATURES.items()},
    **{f"__{name}__": partial(_compare, name) for name in COMPARISONS},
    "__add__": _add,
    "__len__": lambda _, text: text.data.parts[1],
    "__getitem__": _item,
    "__iter__": _as_buffer,
    "__reversed__": lambda frame, text: calls.call(
        frame, Static(reversed), [_as_buffer(frame, text)]
    ),
    "__contains__": partial(_method, "contains", "e"),
    "__int__": partial(_method, "to_int", ""),
}
