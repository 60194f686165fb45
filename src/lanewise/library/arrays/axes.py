"""Arguments that name axes, and the loops that apply a function along them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.primitives import (
    as_array,
    broadcast,
    compile_time,
    from_indices,
    in_memory,
    known,
)

Axes = tuple[int, ...]


@compile_time
def axis_number(axis: Any, ndim: int) -> int:
    """Check one axis, and count it from the front."""
    return int(normalize_axis_index(axis, ndim))


@compile_time
def axis_numbers(axis: Any, ndim: int) -> Axes:
    """Check an axis or several, and count them from the front. None means all."""
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


@compile_time
def split_axes(axis: Any, ndim: int) -> tuple[Axes, Axes]:
    """Find the axes that a reduction keeps, and those that it removes, each in order."""
    removed = () if ndim == 0 and axis in (0, -1) else axis_numbers(axis, ndim)
    return tuple(k for k in range(ndim) if k not in removed), tuple(sorted(removed))


@compile_time
def with_new_axes(axis: Any, ndim: int) -> tuple[slice | None, ...]:
    """Make the key that inserts axes of one item. `ndim` is that of the result."""
    new = axis_numbers(axis, ndim)
    return tuple(None if k in new else slice(None) for k in range(ndim))


def on_axis(axis: int, key: Any) -> Any:
    """Make a key that indexes one axis, and leaves those before it whole."""
    return (slice(None),) * axis + (key,)


def replaced(items: Any, axis: int, item: Any) -> Any:
    """Change one item of a shape or of an index."""
    return (*items[:axis], item, *items[axis + 1 :])


def moved_last(a: Any, axis: int) -> Any:
    return a.transpose(split_axes(axis, a.ndim)[0] + (axis,))


def reduced_size(a: Any, axis: Any) -> int:
    """Count the elements that go into each result of a reduction."""
    size = 1
    for k in split_axes(axis, a.ndim)[1]:
        size *= a.shape[k]
    return size


def reduced(function: Callable[[Any], Any], a: Any, axis: Any, keepdims: Any) -> Any:
    """Give `function` the part of an array at each position of the axes that `axis` leaves.

    The results are computed now, or else broadcasting them would repeat the work.
    """
    kept, removed = split_axes(axis, a.ndim)
    if not kept:
        return broadcast(function(a), (1,) * a.ndim) if known(keepdims=keepdims) else function(a)
    parts = a.transpose(kept + removed)
    results = from_indices(parts.shape[: len(kept)], lambda *at: function(as_array(parts[at])))
    results = in_memory(results)
    return results[with_new_axes(removed, a.ndim)] if known(keepdims=keepdims) else results


def each_line(function: Callable[..., Any], axis: int, *arrays: Any) -> None:
    """Call `function` on the 1-D parts of some arrays along an axis. Their other extents agree."""
    moved = tuple(moved_last(a, axis) for a in arrays)
    for index in np.ndindex(moved[0].shape[:-1]):
        function(*(a[index] for a in moved))
