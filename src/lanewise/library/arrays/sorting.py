"""Sorting, by a sorting network.

A network compares the same positions whatever the data, so the lanes of a vector stay together and
need no gathers. That makes it quicker than a heapsort even for one row of a million items, though
it makes n log² n / 4 comparisons. It is not stable: where that shows, positions break the ties.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, each_line
from lanewise.library.arrays.dtypes import is_kind, require_integers
from lanewise.library.arrays.ordering import sorts_before
from lanewise.library.arrays.primitives import (
    as_array,
    compile_time,
    from_indices,
    in_memory,
    is_constant,
    snapshot,
)
from lanewise.library.arrays.reductions import any_
from lanewise.library.arrays.shapes import line_and_axis

# The longest network that is written out, so that the row can stay in registers.
_UNROLLED = 12


def _network(count: int, compare: Callable[[int, int], Any]) -> None:
    """Run Batcher's odd-even merge sort, as for a power of two, less what is past the end."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for k in range(count >> 1):
                low = k + (k & -gap) + (gap & (run - 1))
                high = low + gap
                if high < count and low ^ high < 2 * run:
                    compare(low, high)
            gap >>= 1
        run *= 2


@compile_time
def _pairs(count: int) -> tuple[tuple[int, int], ...]:
    found: list[tuple[int, int]] = []
    _network(count, lambda low, high: found.append((low, high)))
    return tuple(found)


def _precedes(keys: Any, ranks: Any, i: int, j: int) -> Any:
    x, y = keys[i], keys[j]
    if ranks is None:
        return sorts_before(x, y)
    return sorts_before(x, y) | ((ranks[i] < ranks[j]) & ~sorts_before(y, x))


def _swap(keys: Any, ranks: Any, i: int, j: int, wanted: Any) -> None:
    x, y = keys[i], keys[j]
    keys[i], keys[j] = (y, x) if wanted else (x, y)
    if ranks is not None:
        _swap(ranks, None, i, j, wanted)


def sort_line(keys: Any, ranks: Any = None) -> None:
    """Sort a thread's own 1-D array in place. `ranks` move along with the keys, and break ties."""

    def order(low: int, high: int) -> None:
        _swap(keys, ranks, low, high, _precedes(keys, ranks, high, low))

    if is_constant(len(keys)) and len(keys) <= _UNROLLED:
        for low, high in _pairs(len(keys)):
            order(low, high)
    else:
        _network(len(keys), order)


def sorted_with_ranks(a: Any, axis: int) -> tuple[Any, Any]:
    """Sort a copy stably, and tell where along the axis each element came from."""
    keys, ranks = snapshot(a), in_memory(from_indices(a.shape, lambda *index: index[axis]))
    each_line(sort_line, axis, keys, ranks)
    return keys, ranks


@compile_time
def _is_stable(kind: Any, stable: Any) -> bool:
    np.sort([0], kind=kind, stable=stable)  # for its errors
    return bool(stable) or (kind or "q")[0].lower() in "ms"


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    if axis is not None:
        axis_number(axis, np.ndim(a))  # a scalar has none
    a, axis = line_and_axis(a, axis)
    if _is_stable(kind, stable) and is_kind(a.dtype, "fc"):  # 0.0 and -0.0 tie, and differ
        return sorted_with_ranks(a, axis)[0]
    keys = snapshot(a)
    each_line(sort_line, axis, keys)
    return keys


def _copy_back(a: Any, result: Any) -> None:
    a = in_memory(a)
    for index in np.ndindex(a.shape):
        a[index] = result[index]


def sort_method(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    _copy_back(a, sort(a, axis_number(axis, a.ndim), kind, stable=stable))


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    _is_stable(kind, stable)
    return sorted_with_ranks(*line_and_axis(a, axis))[1]


def lexsort(keys: Any) -> Any:
    if len(keys) == 0:
        raise TypeError(f"np.lexsort() needs at least one key, and has {len(keys)}")
    if np.ndim(keys[0]) != 1:
        raise TypeError("in a kernel, each key of np.lexsort() must have one axis")
    order = in_memory(np.arange(len(keys[0])))
    for key in keys:
        if np.shape(key) != order.shape:
            raise ValueError(f"the keys have the shapes {order.shape} and {np.shape(key)}")
        order = in_memory(order[argsort(as_array(key)[order])])
    return order


def _check_kth(a: Any, kth: Any, axis: Any) -> None:
    a, kth = as_array(a), as_array(kth)
    require_integers(kth, "kth")
    count = a.size if axis is None else a.shape[axis_number(axis, a.ndim)]
    if a.size and any_((kth < -count) | (kth >= count)):
        raise ValueError(f"kth is out of bounds for an axis of {count} items")


# A sorted row is partitioned at every position, and across lanes a selection would be no quicker.
def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _check_kth(a, kth, axis)
    return sort(a, axis)


def partition_method(a: Any, kth: Any, axis: Any = -1) -> None:
    _check_kth(a, kth, axis)
    sort_method(a, axis)


def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _check_kth(a, kth, axis)
    return argsort(a, axis)
