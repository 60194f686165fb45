"""Ways to go through an array: by its elements, or in pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, on_axis
from lanewise.library.arrays.dtypes import require_integers
from lanewise.library.arrays.positions import flattened, position, put, take, unravelled
from lanewise.library.arrays.primitives import (
    as_array,
    elementwise,
    from_indices,
    in_memory,
    is_constant,
    is_scalar,
    restrided,
    snapshot,
)
from lanewise.library.arrays.searching import as_line
from lanewise.library.arrays.shapes import ravel

# More pieces than this are made one at a time, in a loop.
_MAX_LISTED = 16


@dataclass(frozen=True, eq=False)
class flatiter:
    """`a.flat`. Unlike NumPy's, it keeps no position, so each loop over it begins again."""

    base: Any

    def __len__(self) -> Any:
        return self.base.size

    def __iter__(self) -> Any:
        return flattened(self.base)

    def __array__(self) -> Any:
        return ravel(self.base)

    def __eq__(self, other: Any) -> Any:
        return ravel(self.base) == other

    def __ne__(self, other: Any) -> Any:
        return ravel(self.base) != other

    def __lt__(self, other: Any) -> Any:
        return ravel(self.base) < other

    def __le__(self, other: Any) -> Any:
        return ravel(self.base) <= other

    def __gt__(self, other: Any) -> Any:
        return ravel(self.base) > other

    def __ge__(self, other: Any) -> Any:
        return ravel(self.base) >= other

    def __getitem__(self, key: Any) -> Any:
        a = self.base
        if isinstance(key, int | np.integer):  # spelt as in a store, so that `+=` is an update
            return a[unravelled(position(key, a.size), a.shape)]
        return take(a, _flat_indices(key, a.size))

    def __setitem__(self, key: Any, value: Any) -> None:
        a = self.base
        if isinstance(key, int | np.integer):
            a[unravelled(position(key, a.size), a.shape)] = value
        else:
            put(a, _flat_indices(key, a.size), value)


def _flat_indices(key: Any, count: int) -> Any:
    if key is ... or isinstance(key, slice) or as_array(key).dtype == np.bool_:
        return np.arange(count)[key]
    return key


def flat(a: Any) -> Any:
    return flatiter(in_memory(a))


@dataclass(frozen=True)
class flagsobj:
    """`a.flags`"""

    c_contiguous: bool
    f_contiguous: bool


def _is_row_major(a: Any) -> Any:
    packed, expected = True, a.itemsize
    for extent, stride in zip(a.shape[::-1], a.strides[::-1], strict=True):
        packed &= extent == 1 or stride == expected
        expected *= extent
    return packed or a.size == 0


def flags(a: Any) -> Any:
    a = in_memory(a)
    return flagsobj(_is_row_major(a), _is_row_major(a.T))


def ndenumerate(arr: Any) -> Iterator[Any]:
    a = as_array(arr)
    for index in np.ndindex(a.shape):
        yield index, a[index]


def _by_stride(axes: Any) -> Any:
    """Sort pairs of an extent and a stride, the longest stride first. One of 0 keeps its place."""
    if len(axes) < 2:
        return axes
    first, (second, *rest) = axes[0], _by_stride(axes[1:])
    first, second = (second, first) if 0 < first[1] < second[1] else (first, second)
    return (first, *_by_stride((second, *rest)))


def nditer(op: Any) -> Iterator[Any]:
    """Give the elements in the order that they have in memory, to be read only."""
    if not isinstance(op, np.ndarray):
        raise TypeError("in a kernel, np.nditer() takes one array; for several, use np.ndindex()")
    a = in_memory(op)
    if a.size == 0:
        raise ValueError("np.nditer() does not take an empty array; loop over a.flat")
    a = a[(*(slice(None, None, -1 if stride < 0 else 1) for stride in a.strides), ...)]
    axes = _by_stride(tuple(zip(a.shape, a.strides, strict=True)))
    a = restrided(a, tuple(axis[0] for axis in axes), tuple(axis[1] for axis in axes))
    for index in np.ndindex(a.shape):
        yield a[index]


@dataclass(frozen=True)
class pieces:
    """The views between cuts along an axis, where it takes a running kernel to count them."""

    array: Any
    axis: int
    cuts: Any

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def __getitem__(self, index: Any) -> Any:
        k = position(index, len(self))
        return self.array[on_axis(self.axis, slice(self.cuts[k], self.cuts[k + 1]))]

    def __iter__(self) -> Iterator[Any]:
        for k in range(len(self)):
            yield self[k]


def _cuts(indices_or_sections: Any, length: int) -> Any:
    if is_scalar(indices_or_sections):
        count = int(indices_or_sections)
        if count <= 0:
            raise ValueError(f"an array cannot be split into {count} sections")
        size, longer = divmod(length, count)
        return from_indices(count + 1, lambda k: k * size + min(k, longer))
    given = as_line(indices_or_sections, "the indices to split at")
    require_integers(given, "the indices to split at")
    inner = snapshot(elementwise(lambda k: max(int(k) + length, 0) if k < 0 else int(k), given))
    last = len(inner) + 1
    return from_indices(last + 1, lambda k: 0 if k == 0 else length if k == last else inner[k - 1])


def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a = in_memory(ary)
    axis = axis_number(axis, a.ndim)
    parts = pieces(a, axis, _cuts(indices_or_sections, a.shape[axis]))
    if is_constant(len(parts)) and len(parts) <= _MAX_LISTED:
        return [parts[k] for k in tuple(range(len(parts)))]
    return parts


def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    a = in_memory(ary)
    length = a.shape[axis_number(axis, a.ndim)]
    if is_scalar(indices_or_sections) and length % indices_or_sections:
        raise ValueError(f"{length} items have no equal division into {indices_or_sections}")
    return array_split(a, indices_or_sections, axis)
