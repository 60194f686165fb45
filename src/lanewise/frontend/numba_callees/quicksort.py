"""Quicksort and quickselect, as kernel code, making the exchanges that Numba's make.

Neither is stable, so no other method leaves equal keys in Numba's order. Each moves the keys, and
`order` along with them.
"""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.ordering import sorts_before
from lanewise.library.arrays.primitives import allocate

# A range of up to this many keys is sorted by insertion.
_SHORT = 15
# The longer part of a range waits, so no more can wait than an extent has bits.
_WAITING = 48


def _exchange(keys: Any, order: Any, i: int, j: int) -> None:
    keys[i], keys[j] = keys[j], keys[i]
    order[i], order[j] = order[j], order[i]


def _split(keys: Any, order: Any, first: int, last: int) -> int:
    """Partition a range about the median of its ends and its middle, and give the pivot's place."""
    middle = (first + last) // 2
    for turn in range(3):
        left, right = (middle, last) if turn == 1 else (first, middle)
        if sorts_before(keys[right], keys[left]):
            _exchange(keys, order, left, right)
    _exchange(keys, order, middle, last)
    pivot, up, down = keys[last], first, last - 1
    while True:
        while up < last and sorts_before(keys[up], pivot):
            up += 1
        while down >= first and sorts_before(pivot, keys[down]):
            down -= 1
        if up >= down:
            _exchange(keys, order, up, last)
            return up
        _exchange(keys, order, up, down)
        up, down = up + 1, down - 1


def _insert_each(keys: Any, order: Any) -> None:
    for end in range(1, len(keys)):
        key, origin, at = keys[end], order[end], end
        while at > 0 and sorts_before(key, keys[at - 1]):
            keys[at], order[at] = keys[at - 1], order[at - 1]
            at -= 1
        keys[at], order[at] = key, origin


def sort(keys: Any, order: Any) -> None:
    """Split until every range is short. A pass of insertion then keeps each key in its range."""
    waiting, count = allocate((_WAITING, 2), np.int64), 0
    first, last = 0, len(keys) - 1
    while last - first >= _SHORT or count:
        if last - first < _SHORT:
            count -= 1
            first, last = int(waiting[count, 0]), int(waiting[count, 1])
            continue
        at = _split(keys, order, first, last)
        is_upper_longer = last - at > at - first
        waiting[count, 0] = at + 1 if is_upper_longer else first
        waiting[count, 1] = last if is_upper_longer else at - 1
        first, last = (first, at - 1) if is_upper_longer else (at + 1, last)
        count += 1
    _insert_each(keys, order)


def select(keys: Any, order: Any, places: Any) -> None:
    """Bring the right key to each of some places, which rise."""
    start = 0
    for place in places:
        first, last, at = start, len(keys) - 1, -1
        while at != place:
            at = _split(keys, order, first, last)
            first, last = (at + 1, last) if at < place else (first, at - 1)
        start = int(place)
