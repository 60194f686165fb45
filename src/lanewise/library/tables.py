"""Dictionaries and sets, as hash tables. `__lw_class__` is the class that one stands for."""

import abc
import collections
import enum
from collections.abc import Iterator
from typing import Any

import numpy as np

from lanewise.language.bits import bitcast, cast
from lanewise.language.semantics import LIBRARY as __lw_semantics__

_FREE = _DELETED = -1
_UNORDERED = "a kernel cannot give the items of a set in Python's order; write sorted(...) of it"
_NO_COMPARISON = "a kernel cannot compare a dict's keys, values or items; use set(...) or list(...)"


def _hash(key: Any) -> int:
    """A number that is not negative, and that is the same for equal keys."""
    if isinstance(key, tuple):
        code = np.uint64(len(key))
        for part in key:
            code = code * np.uint64(1000003) + np.uint64(_hash(part))
        return int(code & np.uint64(2**62 - 1))
    if isinstance(key, enum.Enum):
        return _hash(key.value)
    if isinstance(key, float | np.floating):
        whole = cast(key, np.int64)
        key = whole if whole == key else np.int64(bitcast(np.float32(key), np.int32))
    elif not isinstance(key, int | np.integer):
        raise TypeError("in a kernel, a key must be a real number, a tuple of them, or a string")
    mixed = cast(key, np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return int((mixed ^ (mixed >> np.uint64(32))) >> np.uint64(2))


class _Table:
    """Keys in the order of their insertion, and an index of them that is probed linearly.

    A string is known at compile time, and so is its position. It has no place in the index.
    """

    def __init__(self) -> None:
        self._keys: list[Any] = []
        self._hashes: list[int] = []
        self._index: list[int] = []
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def __contains__(self, key: Any) -> bool:
        return self._find(key) >= 0

    def _find(self, key: Any) -> int:
        """The position of a key, or -1."""
        if isinstance(key, str):
            for position, (other, code) in enumerate(zip(self._keys, self._hashes)):  # noqa: B905
                if code != _DELETED and other == key:
                    return position
            return -1
        if not self._index:
            return -1
        slot = code = _hash(key)
        while (position := self._index[slot & (len(self._index) - 1)]) != _FREE:
            if self._hashes[position] == code and self._keys[position] == key:
                break
            slot += 1
        return position

    def _insert(self, key: Any) -> None:
        """Add a key that is not there."""
        code = 0 if isinstance(key, str) else _hash(key)
        self._keys.append(key)
        self._hashes.append(code)
        self._size += 1
        if not isinstance(key, str):
            first = len(self._keys) - 1
            if 2 * len(self._keys) > len(self._index):
                self._drop_deleted()
                first, self._index = 0, [_FREE] * (16 << (self._size // 4).bit_length())
            for position in range(first, len(self._hashes)):
                slot = self._hashes[position]
                while self._index[slot & (len(self._index) - 1)] != _FREE:
                    slot += 1
                self._index[slot & (len(self._index) - 1)] = position

    def _columns(self) -> tuple[list[Any], ...]:
        return self._keys, self._hashes

    def _drop_deleted(self) -> None:
        kept = 0
        for position, code in enumerate(self._hashes):
            if code != _DELETED:
                for column in self._columns():
                    column[kept] = column[position]
                kept += 1
        for column in self._columns():
            del column[kept:]

    def _delete(self, position: int) -> None:
        self._hashes[position] = _DELETED
        self._size -= 1

    def _positions(self) -> Iterator[int]:
        size = self._size
        for position, code in enumerate(self._hashes):
            if code != _DELETED:
                yield position
                if self._size != size:
                    raise RuntimeError("dictionary changed size during iteration")

    def clear(self) -> None:
        for column in self._columns():
            column.clear()
        self._index.clear()
        self._size = 0


def _missing(key: Any) -> None:
    raise KeyError(f"{key}")


class Dict(_Table):
    __lw_class__: type = dict

    def __init__(self, items: Any = (), /) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.update(items)

    def _columns(self) -> tuple[list[Any], ...]:
        return self._keys, self._hashes, self._values

    def __getitem__(self, key: Any) -> Any:
        if (position := self._find(key)) < 0:
            _missing(key)
        return self._values[position]

    def __setitem__(self, key: Any, value: Any) -> None:
        if (position := self._find(key)) >= 0:
            self._values[position] = value
        else:
            self._values.append(value)
            self._insert(key)

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[Any]:
        for position in self._positions():
            yield self._keys[position]

    def __reversed__(self) -> Any:
        return reversed(list(self))

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return False
        return len(self) == len(other) and all(
            k in other and other[k] == v for k, v in self.items()
        )

    def keys(self) -> "Keys":
        return Keys(self)

    def values(self) -> "Values":
        return Values(self)

    def items(self) -> "Items":
        return Items(self)

    def get(self, key: Any, default: Any = None, /) -> Any:
        position = self._find(key)
        return default if position < 0 else self._values[position]

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self._values[self._find(key)]

    def pop(self, key: Any, /, *default: Any) -> Any:
        if (position := self._find(key)) < 0:
            if default:
                return default[0]
            _missing(key)
        self._delete(position)
        return self._values[position]

    def update(self, items: Any = (), /) -> None:
        for key, value in pairs(items):
            self[key] = value

    def copy(self) -> "Dict":
        made = Dict()  # list by list, so that each keeps any type that it was declared to have
        made._keys, made._values = self._keys.copy(), self._values.copy()
        made._hashes, made._index, made._size = self._hashes.copy(), self._index.copy(), self._size
        return made


class _View:
    """A live view of a dictionary. A subclass's `_at` gives the item at a position."""

    def __init__(self, table: Dict) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Any]:
        for position in self._table._positions():
            yield self._at(position)

    def __reversed__(self) -> Any:
        return reversed(list(self))

    def __eq__(self, other: Any) -> Any:
        raise TypeError(_NO_COMPARISON)

    @abc.abstractmethod
    def _at(self, position: int) -> Any: ...


class Keys(_View):
    __lw_class__: type = type({}.keys())

    def __contains__(self, key: Any) -> bool:
        return key in self._table

    def _at(self, position: int) -> Any:
        return self._table._keys[position]


class Values(_View):
    __lw_class__: type = type({}.values())

    def _at(self, position: int) -> Any:
        return self._table._values[position]


class Items(_View):
    __lw_class__: type = type({}.items())

    def _at(self, position: int) -> Any:
        return self._table._keys[position], self._table._values[position]


def pairs(items: Any) -> Any:
    """The items of a dictionary, or any other value as it is. The compiler provides this."""
    return items.items() if isinstance(items, dict) else items


class DefaultDict(Dict):
    __lw_class__ = collections.defaultdict

    def __init__(self, default_factory: Any, items: Any = (), /) -> None:
        super().__init__(items)
        self.default_factory = default_factory

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            self[key] = self.default_factory()
        return self._values[self._find(key)]

    def copy(self) -> Dict:
        return DefaultDict(self.default_factory, self)


def unordered(items: Any) -> Any:
    """What to iterate over where the order cannot matter. The compiler provides this."""
    return items._members() if isinstance(items, Set) else items


class Set(_Table):
    __lw_class__ = set

    def __init__(self, items: Any = (), /) -> None:
        super().__init__()
        self.update(items)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(_UNORDERED)

    def _members(self) -> Iterator[Any]:
        for position in self._positions():
            yield self._keys[position]

    def add(self, item: Any, /) -> None:
        if item not in self:
            self._insert(item)

    def discard(self, item: Any, /) -> None:
        if (position := self._find(item)) >= 0:
            self._delete(position)

    def remove(self, item: Any, /) -> None:
        if item not in self:
            _missing(item)
        self.discard(item)

    def update(self, *others: Any) -> None:
        for other in others:
            for item in unordered(other):
                self.add(item)

    def copy(self) -> "Set":
        return Set(self)

    def union(self, *others: Any) -> "Set":
        result = Set(self)
        result.update(*others)
        return result

    def intersection(self, other: Any, /) -> "Set":
        return Set(item for item in unordered(other) if item in self)

    def difference(self, other: Any, /) -> "Set":
        result = Set(self)
        for item in unordered(other):
            result.discard(item)
        return result

    def isdisjoint(self, other: Any, /) -> bool:
        return not any(item in self for item in unordered(other))

    def issuperset(self, other: Any, /) -> bool:
        return all(item in self for item in unordered(other))

    def issubset(self, other: Any, /) -> bool:
        return len(self.intersection(other)) == len(self)

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, set | frozenset):
            return NotImplemented
        return len(self) == len(other) and all(item in other for item in self._members())

    def __lt__(self, other: Any) -> Any:
        return self <= other and len(self) < len(other)

    def __le__(self, other: Any) -> Any:
        return self.issubset(other) if isinstance(other, set) else NotImplemented

    def __or__(self, other: Any) -> Any:
        return self.union(other) if isinstance(other, set) else NotImplemented

    def __and__(self, other: Any) -> Any:
        return self.intersection(other) if isinstance(other, set) else NotImplemented

    def __sub__(self, other: Any) -> Any:
        return self.difference(other) if isinstance(other, set) else NotImplemented

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __iand__(self, other: Any) -> Any:
        return self._become(self & other)

    def __isub__(self, other: Any) -> Any:
        return self._become(self - other)

    def _become(self, other: "Set") -> "Set":
        self.clear()
        self.update(other)
        return self
