"""Loads and stores of one element: a scalar, an enum member, a struct or a fixed buffer."""

import collections
import enum
import functools
import math
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from lanewise.capture.arrays import Indexing, indexing_of, is_opaque
from lanewise.interpreter.allocations import Allocation
from lanewise.interpreter.usage import FieldPath
from lanewise.language.bits import cast
from lanewise.language.scalars import as_time, scalar_name
from lanewise.language.storage import offsetof
from lanewise.language.structs import assemble, default_element, element_class, field_names
from lanewise.language.threads import position


class Slot(NamedTuple):
    """Where an element lies: `holder[key]` is NumPy's view of it."""

    allocation: Allocation
    holder: Any
    key: Any
    dtype: np.dtype[Any]
    address: int

    def field(self, name: str) -> "Slot":
        address = self.address + offsetof(self.dtype, name)
        return Slot(self.allocation, self.holder[self.key], name, self.dtype[name], address)

    @property
    def is_array(self) -> bool:
        """Whether it is a field with a shape in a plain dtype, which to NumPy is an array."""
        is_field = isinstance(self.holder, np.void) and bool(self.dtype.shape)
        return is_field and not element_class(self.holder.dtype)

    def items(self) -> list["Slot"]:
        """List the slots along the first axis of a fixed buffer."""
        length, *rest = self.dtype.shape
        item = np.dtype((self.dtype.base, tuple(rest))) if rest else self.dtype.base
        buffer = self.holder[self.key]
        return [
            Slot(self.allocation, buffer, k, item, self.address + k * item.itemsize)
            for k in range(length)
        ]


class StructuredItem(tuple[Any, ...]):
    """A copy of an element of a plain structured dtype. `r.x`, `r["x"]` and `r[0]` all work."""

    __slots__ = ()
    _fields: tuple[str, ...]

    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, tuple) and len(other) == len(self)
        return is_alike and all(np.all(a == b) for a, b in zip(self, other, strict=True))  # type: ignore[call-overload]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._fields:
            raise ValueError(f"no field of name {key}")
        return super().__getitem__(self._fields.index(key))


@functools.lru_cache(maxsize=256)
def record_class(names: tuple[str, ...]) -> type:
    named = collections.namedtuple("record", names, rename=True)  # type: ignore[misc]
    methods = {} if "copy" in names else {"copy": _copy_record}
    return type("record", (StructuredItem, named), {"__slots__": (), "_fields": names, **methods})


def _copy_record(record: Any) -> Any:
    """`record.copy()`, whose fields with a shape can be changed."""
    if isinstance(record, StructuredItem):
        return tuple.__new__(type(record), map(_copy_record, record))
    return record.copy() if isinstance(record, np.ndarray) else record


def load(slot: Slot, frame: FrameType, live: frozenset[FieldPath] | None = None) -> Any:
    """Copy the element. Only its `live` fields count as read; None means all of it."""
    dtype = slot.dtype
    cls = element_class(dtype)
    if live and not all(path and path[0] in (dtype.names or ()) for path in live):
        live = None
    if dtype.names is not None:
        fields = {n: load(slot.field(n), frame, _within(live, n)) for n in dtype.names}
        return assemble(cls or record_class(dtype.names), fields)
    if dtype.subdtype is not None:
        items = tuple(_as_indexed(item, load(item, frame, live)) for item in slot.items())
        return frozen_copy(slot.holder[slot.key]) if slot.is_array else items
    value = slot.holder[slot.key]
    value = value.copy() if isinstance(value, np.void) else value
    if live is not None:
        return value
    slot.allocation.read(slot.address, dtype.itemsize, frame)
    if cls is not None:
        return cls(int(value))
    return _as_indexed(slot, value) if isinstance(slot.holder, np.void) else value


def frozen_copy(array: np.ndarray[Any, Any]) -> Any:
    """Copy a field. A store to the copy would be lost, so it is read-only."""
    copy = array.copy()
    copy.flags.writeable = False
    return position.wrap(copy)


def _as_indexed(field: Slot, value: Any) -> Any:
    """Convert a field of a ctypes structure to the Python number that ctypes would give."""
    is_plain = indexing_of(field.dtype) is Indexing.PYTHON and not field.allocation.memory.atomic
    return value.item() if is_plain and isinstance(value, np.generic) else value


def _within(live: frozenset[FieldPath] | None, name: str) -> frozenset[FieldPath] | None:
    return None if live is None else frozenset(path[1:] for path in live if path[0] == name)


def store(slot: Slot, value: Any, frame: FrameType) -> None:
    allocation, holder, key, dtype, address = slot
    if dtype.names is not None:
        for name, part in zip(dtype.names, _fields_of(value, slot, frame), strict=True):
            store(slot.field(name), part, frame)
    elif dtype.subdtype is not None:
        if isinstance(value, np.ndarray) and dtype.base.names is None:
            value = np.broadcast_to(np.asarray(value).astype(dtype.base), dtype.shape)
        parts = broadcast(value, dtype.shape[0], allocation, frame)
        for item, part in zip(slot.items(), parts, strict=True):
            store(item, part, frame)
    elif dtype.kind in "mMS" or is_opaque(dtype):
        allocation.require_writable(frame, holder)
        old, new = np.zeros((2, 1), dtype)
        old[0], new[0] = holder[key], time if (time := as_time(value)) is not None else value
        allocation.write(address, old.reshape(()), new.reshape(()), frame)
        holder[key] = new[0]
    else:
        store_number(allocation, holder, key, address, value, frame)


def store_number(
    allocation: Allocation, holder: Any, key: Any, address: int, value: Any, frame: FrameType
) -> None:
    allocation.require_writable(frame, holder)
    old = holder[key]
    if type(value) is not type(old):
        if isinstance(value, np.ndarray) and not value.shape:
            value = value[()]
        value = _convert(value, type(old), allocation, frame)
    allocation.write(address, old, value, frame)
    holder[key] = value


def broadcast(value: Any, length: int, allocation: Allocation, frame: FrameType) -> list[Any]:
    """List the items that `value` puts in a row of `length`. A number goes in each."""
    if not hasattr(value, "__len__") or isinstance(value, str):
        return [value] * length
    if len(value) != length:
        problem = f"cannot store {len(value)} items in a row of {length}"
        raise allocation.memory.failure(ValueError, problem, frame)
    return list(value)


def _fields_of(value: Any, slot: Slot, frame: FrameType) -> list[Any]:
    names = slot.dtype.names or ()
    if scalar_name(type(value)) and not element_class(slot.dtype):
        return [value] * len(names)
    given = field_names(value.__class__)
    if given is not None and set(given) == set(names):
        return [
            value[given.index(n)] if isinstance(value, tuple) else getattr(value, n) for n in names
        ]
    if isinstance(value, np.ndarray) and value.ndim and default_element(element_class(slot.dtype)):
        return broadcast(value.copy(), len(names), slot.allocation, frame)
    if isinstance(value, tuple) and len(value) == len(names):
        return list(value)
    problem = f"cannot store a {type(value).__name__} in an element with fields {', '.join(names)}"
    raise slot.allocation.memory.failure(TypeError, problem, frame)


@functools.cache
def _limits(cls: Any) -> range | None:
    return range(np.iinfo(cls).min, np.iinfo(cls).max + 1) if issubclass(cls, np.integer) else None


def _convert(value: Any, cls: Any, allocation: Allocation, frame: FrameType) -> Any:
    memory, limits = allocation.memory, _limits(cls)
    if isinstance(value, enum.Enum):
        value = value.value
    if scalar_name(type(value)) is None or (
        isinstance(value, complex | np.complexfloating)
        and not issubclass(cls, np.complexfloating | np.bool_)
    ):
        problem = f"cannot store a {value.__class__.__name__} in an element of {np.dtype(cls)}"
        raise memory.failure(TypeError, problem, frame)
    if limits is None:
        return cls(value)
    if memory.checks and (isinstance(value, int) or limits.start < 0):
        if value != value:
            raise memory.failure(ValueError, "cannot convert float NaN to integer", frame)
        if value in (math.inf, -math.inf) or int(value) not in limits:
            raise memory.failure(OverflowError, f"{value} does not fit in {np.dtype(cls)}", frame)
    return cast(value, cls)
