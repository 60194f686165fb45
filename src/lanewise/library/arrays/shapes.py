"""Functions that change only a shape. Each gives a view wherever NumPy does."""

from typing import Any

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.axes import axis_number, axis_numbers, split_axes, with_new_axes
from lanewise.library.arrays.primitives import (
    as_array,
    broadcast_view,
    compile_time,
    converted,
    in_memory,
    is_constant,
    is_scalar,
    known,
    read_only,
    reshaped,
)


def shape(a: Any) -> Any:
    return as_array(a).shape


def ndim(a: Any) -> Any:
    return as_array(a).ndim


def size(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    return a.size if axis is None else a.shape[axis_number(axis, a.ndim)]


def is_column_major(order: Any) -> bool:
    if known(order=order) not in ("C", "F", None):
        raise TypeError("in a kernel, the order of a new shape must be 'C' or 'F'")
    return bool(order == "F")


def reshape(a: Any, /, shape: Any, order: Any = "C") -> Any:
    a = as_array(a)
    if is_column_major(order):
        return reshape(a.T, shape if is_scalar(shape) else tuple(shape)[::-1]).T
    return reshaped(a, shape, strided=True)


def reshape_method(a: Any, /, *shape: Any, order: Any = "C") -> Any:
    if not shape:
        raise TypeError("reshape() needs a shape")
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


def ravel(a: Any, order: Any = "C") -> Any:
    a = as_array(a)
    return reshaped(a.T if is_column_major(order) else a, -1, strided=False)


def flatten_method(a: Any, order: Any = "C") -> Any:
    return ravel(converted(a, a.dtype), order)


def flat_line(a: Any) -> Any:
    """Give the elements as one axis, to be read and never changed."""
    a = as_array(a)
    return a if a.ndim == 1 else flatten_method(a)


def flat_copy(a: Any) -> Any:
    return in_memory(flatten_method(as_array(a)))


def line_and_axis(a: Any, axis: Any) -> tuple[Any, int]:
    """Read an array and its `axis`, for a function where None means to flatten it."""
    a = as_array(a)
    if axis is None or a.ndim == 0:
        return flat_line(a), axis_number(0 if axis is None else axis, 1)
    return a, axis_number(axis, a.ndim)


def transpose(a: Any, axes: Any = None) -> Any:
    return as_array(a).transpose(axes)


@compile_time
def _swapped(axis1: int, axis2: int, ndim: int) -> tuple[int, ...]:
    first, second = axis_number(axis1, ndim), axis_number(axis2, ndim)
    return tuple({first: second, second: first}.get(k, k) for k in range(ndim))


def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    a = as_array(a)
    return a.transpose(_swapped(axis1, axis2, a.ndim))


@compile_time
def _moved(source: Any, destination: Any, ndim: int) -> tuple[int, ...]:
    sources, places = axis_numbers(source, ndim), axis_numbers(destination, ndim)
    if len(sources) != len(places):
        raise ValueError("source and destination must name as many axes as each other")
    others, placed = iter(split_axes(sources, ndim)[0]), dict(zip(places, sources, strict=True))
    return tuple(placed[k] if k in placed else next(others) for k in range(ndim))


def matrix_transpose(x: Any, /) -> Any:
    a = as_array(x)
    if a.ndim < 2:
        raise ValueError(f"a matrix transpose needs at least two axes, not {a.ndim}")
    return swapaxes(a, -1, -2)


mT = matrix_transpose


def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    a = as_array(a)
    return a.transpose(_moved(source, destination, a.ndim))


def expand_dims(a: Any, axis: Any) -> Any:
    a = as_array(a)
    return a[with_new_axes(axis, a.ndim + (1 if is_scalar(axis) else len(axis)))]


def squeeze(a: Any, axis: Any = None) -> Any:
    """Without `axis`, remove those known to have one item, since the rank must be known."""
    a = as_array(a)
    if axis is None:
        axes = tuple(k for k in range(a.ndim) if is_constant(a.shape[k]) and a.shape[k] == 1)
    else:
        axes = axis_numbers(axis, a.ndim)
    for k, extent in tuple(enumerate(a.shape)):
        if k in axes and extent != 1:
            raise ValueError(f"cannot squeeze axis {k}, which has {extent} items and not one")
        if axis is None and k not in axes and extent == 1:
            raise ValueError(
                f"a kernel must know the rank that squeeze() gives, but axis {k} turns out to have "
                f"one item; pass axis={(*axes, k)}"
            )
    key = tuple(0 if k in axes else slice(None) for k in range(a.ndim))
    return as_array(a[key]) if len(axes) == a.ndim else a[key]


def _one_or_all(arrays: Any) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def with_rank(a: Any, rank: int) -> Any:
    """Put axes of one item in front, until there are at least so many."""
    a = as_array(a)
    return a[(None,) * (rank - a.ndim)] if a.ndim < rank else a


def atleast_1d(*arys: Any) -> Any:
    return _one_or_all(tuple(with_rank(a, 1) for a in arys))


def atleast_2d(*arys: Any) -> Any:
    return _one_or_all(tuple(with_rank(a, 2) for a in arys))


def atleast_3d(*arys: Any) -> Any:
    planes = tuple(with_rank(a, 2) for a in arys)
    return _one_or_all(tuple(a[..., None] if a.ndim == 2 else a for a in planes))


def broadcast_to(array: Any, shape: Any) -> Any:
    a = as_array(array)
    if a.ndim > (1 if is_scalar(shape) else len(shape)):
        raise ValueError(f"an array of shape {a.shape} cannot be broadcast to fewer axes")
    return read_only(broadcast_view(a, shape))


def flip(m: Any, axis: Any = None) -> Any:
    m = as_array(m)
    axes = axis_numbers(axis, m.ndim)
    return m[tuple(slice(None, None, -1) if k in axes else slice(None) for k in range(m.ndim))]


def fliplr(m: Any) -> Any:
    return flip(m, 1)


def flipud(m: Any) -> Any:
    return flip(m, 0)
