"""Functions that copy an array's elements into another order, with some more or fewer."""

import operator
from typing import Any

import numpy as np

from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, each_line, on_axis, replaced
from lanewise.library.arrays.dtypes import require_integers
from lanewise.library.arrays.joining import concatenate
from lanewise.library.arrays.positions import position, take
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    broadcast,
    converted,
    elementwise,
    from_indices,
    in_memory,
    is_scalar,
    snapshot,
)
from lanewise.library.arrays.shapes import flat_line, line_and_axis, moveaxis, with_rank
from lanewise.library.arrays.sorting import argsort


def _as_tuple(value: Any) -> Any:
    return (value,) if is_scalar(value) else tuple(value)


def _rolled(a: Any, shift: Any, axis: int) -> Any:
    count = a.shape[axis]
    by = int(shift) % max(count, 1)

    def element(*at: int) -> Any:
        return a[replaced(at, axis, at[axis] - by + (count if at[axis] < by else 0))]

    return from_indices(a.shape, element)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return roll(flat_line(a), shift, 0).reshape(a.shape)
    shifts, axes = _as_tuple(shift), _as_tuple(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"there are {len(shifts)} shifts for {len(axes)} axes")
    a = converted(a, a.dtype)
    for k in tuple(range(len(axes) if len(shifts) == 1 else len(shifts))):
        a = _rolled(a, shifts[k % len(shifts)], axis_number(axes[k % len(axes)], a.ndim))
    return a


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = line_and_axis(a, axis)
    if np.ndim(repeats) == 0:
        times = int(repeats)
        copies = (*a.shape[: axis + 1], times, *a.shape[axis + 1 :])
        spread = broadcast(a[on_axis(axis + 1, None)], copies)
        return spread.reshape(replaced(a.shape, axis, a.shape[axis] * times))
    require_integers(as_array(repeats), "repeats")
    counts, length = snapshot(broadcast(as_array(repeats, np.int64), a.shape[axis])), 0
    for count in counts:
        if not 0 <= count < EXTENT_LIMIT - length:
            raise ValueError(f"an element cannot be repeated {count} times")
        length += int(count)
    result = allocate(replaced(a.shape, axis, length), a.dtype)

    def expand(line: Any, out: Any) -> None:
        start = 0
        for item, count in zip(line, counts, strict=False):
            for k in range(start, start + count):
                out[k] = item
            start += int(count)

    each_line(expand, axis, a, result)
    return result


def tile(A: Any, reps: Any) -> Any:
    a = with_rank(A, len(_as_tuple(reps)))
    times = (1,) * (a.ndim - len(_as_tuple(reps))) + _as_tuple(reps)
    pairs = tuple(zip(times, a.shape, strict=True))
    spread = broadcast(a[(None, slice(None)) * a.ndim], tuple(n for pair in pairs for n in pair))
    return spread.reshape(tuple(int(count) * extent for count, extent in pairs))


def _mask_or_indices(key: Any, count: int) -> Any:
    require_integers(key, "obj")
    if key.dtype != np.bool_:
        return as_array(key, np.int64)
    if key.shape != (count,):
        raise ValueError(f"a mask of shape {key.shape} does not match an axis of {count} items")
    return key


def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = line_and_axis(arr, axis)
    count = a.shape[axis]
    if not isinstance(obj, slice) and np.ndim(obj) == 0:
        gone = position(as_array(obj)[()], count)
        return from_indices(
            replaced(a.shape, axis, count - 1),
            lambda *at: a[replaced(at, axis, at[axis] + (at[axis] >= gone))],
        )
    kept = in_memory(np.ones(count, bool))
    kept[obj if isinstance(obj, slice) else _mask_or_indices(as_array(obj), count)] = False
    return a[on_axis(axis, kept)]


def _gap(index: Any, count: int) -> int:
    """Check a place to insert at, which may be after the last element."""
    return count if index == count else position(index, count)


def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = line_and_axis(arr, axis)
    count, values = a.shape[axis], with_rank(as_array(values, a.dtype), a.ndim)
    if isinstance(obj, slice):
        return insert(a, np.arange(count)[obj], values, axis)
    if np.ndim(obj) == 0:
        gap, values = _gap(as_array(obj)[()], count), moveaxis(values, 0, axis)
        values = broadcast(values, replaced(a.shape, axis, values.shape[axis]))
        before, after = a[on_axis(axis, slice(gap))], a[on_axis(axis, slice(gap, None))]
        return concatenate((before, values, after), axis)
    places = as_array(obj)
    if places.ndim != 1:
        raise ValueError("the places to insert at must be an integer, or have one axis")
    require_integers(places, "obj")
    places = np.flatnonzero(places) if places.dtype == np.bool_ else as_array(places, np.int64)
    added = values.shape[axis] if len(places) == 1 else len(places)
    gaps = broadcast(elementwise(lambda k: _gap(k, count), places), added)
    # A stable sort puts each new element before the old one whose place it names.
    order = argsort(concatenate((gaps, np.arange(count))))
    values = broadcast(values, replaced(a.shape, axis, added))
    return take(concatenate((values, a), axis), order, axis)


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return as_array(from_indices((N, N if M is None else M), lambda i, j: j - i <= k), dtype)


def _triangle(m: Any, k: Any, keeps_lower: bool) -> Any:
    m = as_array(m)
    if m.ndim == 0:
        raise TypeError("a scalar has no triangle")
    lower = tri(m.shape[max(m.ndim - 2, 0)], m.shape[-1], k, bool)
    return elementwise(
        lambda x, below: x if below == keeps_lower else converted(0, m.dtype), m, lower
    )


def tril(m: Any, k: Any = 0) -> Any:
    return _triangle(m, k, True)


def triu(m: Any, k: Any = 0) -> Any:
    return _triangle(m, operator.index(k) - 1, False)


def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(tri(n, m, k, bool))


def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(~tri(n, m, operator.index(k) - 1, bool))
