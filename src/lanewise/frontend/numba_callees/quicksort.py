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


def _exchange(keys: Any, order: Any, i: int, j: int) -> None:
    keys[i], keys[j] = keys[j], keys[i]
    order[i], order[j] = order[j], order[i]


def _split(keys: Any, order: Any, first: int, last: int) -> int:
    """Partition a range about the median of its ends and its middle, and give the pivot's place.

    Each round narrows the unread keys from both ends, so that lanes have just one loop to share.
    """
    middle = (first + last) // 2
    for turn in range(3):
        left, right = (middle, last) if turn == 1 else (first, middle)
        if sorts_before(keys[right], keys[left]):
            _exchange(keys, order, left, right)
    _exchange(keys, order, middle, last)
    pivot, front, back = keys[last], first, last - 1
    while front < back:
        front_stays, back_stays = sorts_before(keys[front], pivot), sorts_before(pivot, keys[back])
        if front_stays or back_stays:
            front, back = front + int(front_stays), back - int(back_stays)
        else:
            _exchange(keys, order, front, back)
            front, back = front + 1, back - 1
    place = front + int(front == back and sorts_before(keys[front], pivot))
    _exchange(keys, order, place, last)
    return place


def _insert_each(keys: Any, order: Any) -> None:
    for end in range(1, len(keys)):
        key, origin, at = keys[end], order[end], end
        while at > 0 and sorts_before(key, keys[at - 1]):
            keys[at], order[at] = keys[at - 1], order[at - 1]
            at -= 1
        keys[at], order[at] = key, origin


def sort(keys: Any, order: Any) -> None:
    """Split until every range is short. A pass of insertion then keeps each key in its range."""
    size = len(keys)
    ends = allocate(size + 1, np.int64)  # by the start of each range that waits, its end
    ends[0], start = size, 0
    while start < size:
        end = int(ends[start])
        if end - start <= _SHORT:
            start = end + 1  # past the pivot
        else:
            place = _split(keys, order, start, end - 1)
            ends[start], ends[place + 1] = place, end
    _insert_each(keys, order)


def select(keys: Any, order: Any, places: Any) -> None:
    """Bring the right key to each of some places, which rise."""
    start = 0
    for place in places if len(keys) else places[:0]:
        first, last, at = start, len(keys) - 1, -1
        while at != place:
            at = _split(keys, order, first, last)
            first, last = (at + 1, last) if at < place else (first, at - 1)
        start = int(place)
