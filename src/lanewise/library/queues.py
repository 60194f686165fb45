"""`collections.deque`, `heapq` and `bisect`."""

import collections
from collections.abc import Iterator
from typing import Any

from lanewise.language.semantics import LIBRARY as __lw_semantics__


class Deque:
    """A ring of items in a list, whose length is a power of two."""

    __lw_class__ = collections.deque

    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._ring: list[Any] = []
        self._first, self._size, self.maxlen = 0, 0, maxlen
        for item in iterable:
            self.append(item)

    def __len__(self) -> int:
        return self._size

    def _slot(self, position: int) -> int:
        return (self._first + position) & (len(self._ring) - 1)

    def _checked(self, index: int) -> int:
        if not -self._size <= index < self._size:
            raise IndexError("deque index out of range")
        return self._slot(int(index) + self._size if index < 0 else int(index))

    def __getitem__(self, index: int) -> Any:
        return self._ring[self._checked(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._ring[self._checked(index)] = item

    def __iter__(self) -> Iterator[Any]:
        first, size = self._first, self._size
        for position in range(size):
            yield self._ring[self._slot(position)]
            if (first, size) != (self._first, self._size):
                raise RuntimeError("deque mutated during iteration")

    def __reversed__(self) -> Iterator[Any]:
        for position in range(self._size - 1, -1, -1):
            yield self[position]

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, collections.deque) and list(self) == list(other)

    def _make_room(self, filler: Any) -> None:
        """Double a ring that is full. Its items then follow on from the first in either half."""
        if self._size == len(self._ring):
            for k in range(max(self._size, 16)):
                self._ring.append(filler)
                if k < self._size:
                    self._ring[-1] = self._ring[k]
            self._first &= len(self._ring) - 1

    def append(self, item: Any, /) -> None:
        self._make_room(item)
        self._ring[self._slot(self._size)] = item
        self._size += 1
        if self.maxlen is not None and self._size > self.maxlen:
            self.popleft()

    def appendleft(self, item: Any, /) -> None:
        self._make_room(item)
        self._first, self._size = self._slot(-1), self._size + 1
        self._ring[self._first] = item
        if self.maxlen is not None and self._size > self.maxlen:
            self.pop()

    def pop(self) -> Any:
        self._shrink()
        return self._ring[self._slot(self._size)]

    def popleft(self) -> Any:
        self._shrink()
        self._first = self._slot(1)
        return self._ring[self._slot(-1)]

    def _shrink(self) -> None:
        if not self._size:
            raise IndexError("pop from an empty deque")
        self._size -= 1

    def extend(self, iterable: Any, /) -> None:
        for item in list(iterable):
            self.append(item)

    def clear(self) -> None:
        self._size = 0


def _rise(heap: list[Any], top: int, hole: int, item: Any) -> None:
    """Put an item at a hole or above it, but no higher than `top`."""
    while hole > top and item < heap[(hole - 1) // 2]:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = item


def _replace(heap: list[Any], top: int, item: Any) -> None:
    """Move a hole down to a leaf and let the item rise, which leaves the order that Python does."""
    hole = top
    while (child := 2 * hole + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[hole] = heap[child]
        hole = child
    _rise(heap, top, hole, item)


def heappush(heap: list[Any], item: Any, /) -> None:
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, heap[-1])


def heappop(heap: list[Any], /) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heapreplace(heap: list[Any], item: Any, /) -> Any:
    least = heap[0]
    _replace(heap, 0, item)
    return least


def heappushpop(heap: list[Any], item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: list[Any], /) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _replace(heap, top, heap[top])


def _partition_point(a: Any, lo: Any, hi: Any, key: Any, is_before: Any) -> int:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    low, high = int(lo), len(a) if hi is None else int(hi)
    while low < high:
        middle = (low + high) // 2
        goes_right = is_before(a[middle] if key is None else key(a[middle]))
        low, high = (middle + 1, high) if goes_right else (low, middle)
    return low


def bisect_left(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> int:
    return _partition_point(a, lo, hi, key, lambda item: item < x)


def bisect_right(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> int:
    return _partition_point(a, lo, hi, key, lambda item: not x < item)


def insort_left(a: list[Any], x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


def insort_right(a: list[Any], x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)
