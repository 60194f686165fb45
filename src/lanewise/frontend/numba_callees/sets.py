"""Sets of integers, as kernel code.

The table is probed, grown and shrunk as Numba's is, so a loop meets them in Numba's order.
"""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.dtypes import is_kind
from lanewise.library.arrays.primitives import allocate, as_array, converted, in_memory

_EMPTY, _USED, _REMOVED = 0, 1, 2
_LEAST_SLOTS = 16
# So many neighbouring slots are tried before the hash's upper bits choose the next.
_NEIGHBOURS = 3
# After this many more the upper bits are spent, and the probes go on to visit every slot.
_SCATTERED = 13
_MODULUS = 2**61 - 1  # of Python's hash of an integer
_SPARE_HASH = -43  # in place of -1 and -2


def _hash(key: Any) -> Any:
    size = np.uint64(np.abs(np.int64(key))) if key < 0 else np.uint64(key)
    if size >= _MODULUS:
        size %= np.uint64(_MODULUS)
    value = -np.int64(size) if key < 0 else np.int64(size)
    return np.uint64(np.int64(_SPARE_HASH) if -2 <= value < 0 else value)


def _slot(keys: Any, states: Any, key: Any) -> tuple[bool, int]:
    """Find whether a key is there, and its slot or the one that it would take."""
    mask, rest = len(keys) - 1, _hash(key)
    at, free = int(rest & np.uint64(mask)), -1
    for probe in range(len(keys) + _NEIGHBOURS + _SCATTERED):
        state = states[at]
        if state == _USED and keys[at] == key:
            return True, at
        if state != _USED and free < 0:
            free = at
        if state == _EMPTY:
            break
        if probe < _NEIGHBOURS:
            at = (at + 1) & mask
        else:
            rest >>= 5
            at = (5 * at + 1 + int(rest & np.uint64(mask))) & mask
    return False, free


def _slots_for(count: int) -> int:
    slots = _LEAST_SLOTS
    while slots < 2 * count:
        slots *= 2
    return slots


def _table(members: Any, slots: int) -> tuple[Any, Any]:
    """Lay out keys that all differ."""
    keys, states = allocate(slots, members.dtype), in_memory(np.zeros(slots, np.int8))
    for key in members:
        at = _slot(keys, states, key)[1]
        keys[at], states[at] = key, _USED
    return keys, states


def _items(given: Any) -> Any:
    is_set = isinstance(given, set)
    items = given.members() if is_set else in_memory(as_array(given))
    if items.ndim != 1 or not is_kind(items.dtype, "iu"):
        raise TypeError("this set holds only integers")
    return items


def make(items: Any = None) -> "Set":
    """`set(items)`."""
    given = allocate(0, np.int64) if items is None else _items(items)
    made = Set(*_table(given[:0], _slots_for(len(given))), 0)
    for key in given:
        made.add(key)
    return made


class Set:
    __lw_class__ = set

    def __init__(self, keys: Any, states: Any, count: int) -> None:
        self.keys, self.states, self.count = keys, states, count

    def members(self) -> Any:
        return in_memory(self.keys[self.states == _USED])

    def _key(self, item: Any) -> Any:
        if not isinstance(item, int | np.integer):
            raise TypeError("this set holds only integers")
        return converted(item, self.keys.dtype)

    def _resize(self, slots: int) -> None:
        if slots != len(self.keys):
            self.keys, self.states = _table(self.members(), slots)

    def _make_room(self, count: int) -> None:
        slots = len(self.keys)
        while slots <= 2 * count:
            slots *= 4
        self._resize(slots)

    def _trim(self) -> None:
        slots, needed = len(self.keys), max(2 * self.count, _LEAST_SLOTS)
        self._resize(_slots_for(self.count) if slots >= 4 * needed else slots)

    def _drop(self, item: Any) -> bool:
        found, at = _slot(self.keys, self.states, self._key(item))
        if found:
            self.states[at] = _REMOVED
            self.count -= 1
        return found

    def __len__(self) -> int:
        return self.count

    def __contains__(self, item: Any) -> bool:
        return _slot(self.keys, self.states, self._key(item))[0]

    def __iter__(self) -> Any:
        return iter(self.members())

    def add(self, item: Any) -> None:
        key = self._key(item)
        if isinstance(item, np.uint64) and not isinstance(key, np.uint64):
            raise TypeError("this set holds only signed integers")
        found, at = _slot(self.keys, self.states, key)
        if not found:
            self.keys[at], self.states[at] = key, _USED
            self.count += 1
            self._make_room(self.count)

    def discard(self, item: Any) -> None:
        if self._drop(item):
            self._trim()

    def remove(self, item: Any) -> None:
        if not self._drop(item):
            raise KeyError(item)
        self._trim()

    def copy(self) -> "Set":
        if np.any(self.states == _REMOVED):
            keys, states = _table(self.members(), _slots_for(self.count))
        else:
            keys, states = in_memory(np.copy(self.keys)), in_memory(np.copy(self.states))
        return Set(keys, states, self.count)

    def update(self, items: Any) -> None:
        given = _items(items)
        self._make_room(self.count + len(given))
        for key in given:
            self.add(key)
        self._trim()

    def intersection_update(self, other: "Set") -> None:
        for at in range(len(self.keys)):
            if self.states[at] == _USED and self.keys[at] not in other:
                self.states[at] = _REMOVED
                self.count -= 1
        self._trim()

    def difference_update(self, other: "Set") -> None:
        for key in other.members():
            self._drop(key)
        self._trim()

    def _either(self, other: "Set", is_first: bool) -> tuple["Set", "Set"]:
        """Give a copy of one of two sets, and a set on the table of the other."""
        mine, theirs = ((s.keys, s.states, s.count) for s in (self, other))
        first, second = (mine, theirs) if is_first else (theirs, mine)
        return Set(*first).copy(), Set(*second)

    def intersection(self, other: "Set") -> "Set":
        result, larger = self._either(other, self.count < other.count)
        result.intersection_update(larger)
        return result

    def union(self, other: "Set") -> "Set":
        result, smaller = self._either(other, self.count > other.count)
        result.update(smaller)
        return result

    def difference(self, other: "Set") -> "Set":
        result = self.copy()
        result.difference_update(other)
        return result

    def issubset(self, other: "Set") -> bool:
        return all(key in other for key in self.members())

    def isdisjoint(self, other: "Set") -> bool:
        return not any(key in other for key in self.members())

    def __eq__(self, other: Any) -> bool:
        return self.count == other.count and self.issubset(other)

    def __and__(self, other: "Set") -> "Set":
        return self.intersection(other)

    def __iand__(self, other: "Set") -> "Set":
        self.intersection_update(other)
        return self

    def __or__(self, other: "Set") -> "Set":
        return self.union(other)

    def __ior__(self, other: "Set") -> "Set":
        self.update(other)
        return self

    def __sub__(self, other: "Set") -> "Set":
        return self.difference(other)

    def __isub__(self, other: "Set") -> "Set":
        self.difference_update(other)
        return self

    __le__ = issubset
    __hash__ = None  # type: ignore[assignment]
