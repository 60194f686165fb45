"""NumPy's functions as Numba has them, as kernel code, where their types or their order differ.

Each takes only the arguments that Numba's does. Any other call goes to NumPy's version.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.frontend.numba_callees import overloads, powers, quicksort
from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.axes import each_line, reduced
from lanewise.library.arrays.dtypes import given_or, is_kind, reduction_type
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    compile_time,
    converted,
    elementwise,
    from_indices,
    in_memory,
    is_scalar,
    known,
)
from lanewise.library.arrays.summation import total

# Ten to this power is the last that a double holds exactly.
_EXACT_DIGITS = 22


def _added(a: Any, dtype: Any) -> Any:
    """Add the elements one by one, where NumPy adds in pairs."""
    return total(a, 0, converted(0, dtype))


def sum_(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    a = as_array(a)
    result = given_or(dtype, reduction_type(np.add, a.dtype))
    return reduced(lambda part: _added(part, result), a, axis, False)


def mean(a: Any) -> Any:
    a = as_array(a)
    dtype = a.dtype if is_kind(a.dtype, "fc") else np.dtype(np.float64)
    return converted(_added(a, dtype) / np.float64(a.size), dtype)


def _squared(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if isinstance(x, np.complexfloating) else x * x


def var(a: Any) -> Any:
    a = in_memory(a)
    centre = mean(a)
    if a.size == 0:
        raise ZeroDivisionError("division by zero")
    return _added(elementwise(lambda x: _squared(x - centre), a), np.float64) / a.size


def std(a: Any) -> Any:
    return np.sqrt(var(a))


def _without_nan(a: Any) -> Any:
    return elementwise(lambda x: x if x == x else converted(0, a.dtype), a)


def nansum(a: Any) -> Any:
    return sum_(_without_nan(as_array(a)))


def nanmean(a: Any) -> Any:
    a = in_memory(a)
    wide = np.promote_types(a.dtype, np.float64)
    return _added(_without_nan(a), wide) / np.float64(sum_(a == a))


def nanvar(a: Any, *, ddof: Any = 0) -> Any:
    a = in_memory(a)
    centre, freedom = nanmean(a), sum_(a == a) - ddof
    squares = elementwise(lambda x: _squared(x - centre) if x == x else np.float64(0), a)
    return _added(squares, np.float64) / freedom if freedom > 0 else np.float64(math.nan)


def nanstd(a: Any, *, ddof: Any = 0) -> Any:
    return np.sqrt(nanvar(a, ddof=ddof))


def median(a: Any) -> Any:
    return np.float64(np.median(a))


def nanmedian(a: Any) -> Any:
    return np.float64(np.nanmedian(a))


def percentile(a: Any, q: Any) -> Any:
    return np.percentile(as_array(a, np.float64), as_array(q, np.float64))


def quantile(a: Any, q: Any) -> Any:
    return np.quantile(as_array(a, np.float64), as_array(q, np.float64))


def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    def clipped(x: Any, low: Any, high: Any) -> Any:
        raised = x if low is None else max(x, low)
        return converted(raised if high is None else min(raised, high), x.dtype)

    if a_min is None and a_max is None:
        raise ValueError("clip needs a lower or an upper bound")
    if a_min is None:
        return elementwise(lambda x, high: clipped(x, None, high), a, a_max)
    if a_max is None:
        return elementwise(lambda x, low: clipped(x, low, None), a, a_min)
    return elementwise(clipped, a, a_min, a_max)


def _ten_to(digits: Any) -> Any:
    return powers.power(np.float64(1), np.float64(10), max(digits, 0))


def rounded(x: Any, digits: Any) -> Any:
    """Round a real number to some decimals, by scaling it as a double.

    Each factor is 1 unless `digits` calls for it. A number that cannot be scaled is kept.
    """
    digits = int(digits)
    coarse, fine = _ten_to(-digits), _ten_to(min(digits, _EXACT_DIGITS))
    finer = _ten_to(digits - _EXACT_DIGITS)
    scaled = x / coarse * finer * fine
    return np.rint(scaled) / fine / finer * coarse if np.isfinite(scaled) else np.float64(x)


def round_(a: Any, decimals: Any = 0) -> Any:
    def one(x: Any) -> Any:
        if isinstance(x, np.complexfloating):
            return np.complex128(complex(rounded(x.real, decimals), rounded(x.imag, decimals)))
        if isinstance(x, np.floating):
            return rounded(x, decimals)
        return np.int64(x) if decimals == 0 else converted(rounded(x, decimals), np.int64)

    return converted(elementwise(one, a), a.dtype) if isinstance(a, np.ndarray) else one(a)


def linspace(start: Any, stop: Any, num: Any = 50) -> Any:
    first, last = start * np.float64(1), stop * np.float64(1)
    step = (last - first) / np.float64(max(num - 1, 1))
    return from_indices(
        num, lambda k: first if num == 1 else last if k == num - 1 else first + k * step
    )


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None:
        return arange(np.int64(0), start, step, dtype)
    by = np.int64(1) if step is None else step
    if by == 0:
        raise ValueError("the step of a range cannot be zero")
    whole = np.integer
    if isinstance(start, whole) and isinstance(stop, whole) and isinstance(by, whole):
        return np.arange(start, stop, by, dtype=dtype)
    count = max(math.ceil((stop - start) / by), 0)
    return converted(
        from_indices(count, lambda k: start + np.int64(k) * by), given_or(dtype, np.float64)
    )


def argsort(a: Any, *, kind: Any = "quicksort") -> Any:
    if known(kind=kind) != "quicksort" or a.ndim != 1:
        return np.argsort(a, kind=kind)
    order = in_memory(np.arange(len(a)))
    quicksort.sort(in_memory(np.copy(a)), order)
    return order


def _partitioned(a: Any, kth: Any) -> tuple[Any, Any]:
    keys, given = in_memory(np.copy(a)), np.atleast_1d(kth)
    size = keys.shape[-1]
    if keys.size and np.any(np.abs(given) >= size):
        raise ValueError(f"kth is out of bounds for an axis of {size} items")
    places, order = in_memory(np.unique(given % max(size, 1))), allocate(keys.shape, np.int64)
    order[...] = np.arange(size)
    each_line(lambda line, at: quicksort.select(line, at, places), keys.ndim - 1, keys, order)
    return keys, order


def partition(a: Any, kth: Any) -> Any:
    return _partitioned(a, kth)[0]


def argpartition(a: Any, kth: Any) -> Any:
    return _partitioned(a, kth)[1]


def ptp(a: Any) -> Any:
    spread = as_array(a, reduction_type(np.add, a.dtype))
    return np.max(spread) - np.min(spread)


@compile_time
def _product_type(a: Any, b: Any) -> Any:
    return (overloads.first_loop(overloads.loops_of(np.multiply), (a, b)) or (a,))[-1]


def diag(v: Any, k: Any = 0) -> Any:
    """A new array, where NumPy gives a view."""
    return np.copy(np.diag(v, k))


def outer(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    return as_array(np.outer(a, b), _product_type(a.dtype, b.dtype))


def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if axis is not None:
        return np.average(a, axis, weights)
    if weights is None:
        return mean(a)
    a, weights = as_array(a), in_memory(weights)
    dtype, whole = _product_type(a.dtype, weights.dtype), sum_(weights)
    if whole == 0:
        raise ZeroDivisionError("the weights sum to zero")
    return sum_(as_array(a, dtype) * as_array(weights, dtype)) / whole


def sinc(x: Any) -> Any:
    """Compute in doubles. An array keeps its type."""
    wide = np.sinc(x * np.float64(1))
    return converted(wide, x.dtype) if isinstance(x, np.ndarray) else wide


def kron(a: Any, b: Any) -> Any:
    return as_array(np.kron(a, b), a.dtype)


def det(a: Any) -> Any:
    return np.linalg.det(a) * np.float64(1)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    return np.trapezoid(as_array(y) * np.float64(1), x, dx)


def histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    """Count in equal bins by scaling each value, where NumPy compares it with the edges."""
    if not is_scalar(bins):
        return np.histogram(a, bins)
    values = in_memory(as_array(np.ravel(a), np.float64))
    low, high = (np.nanmin(values), np.nanmax(values)) if range is None else range
    if bins <= 0 or not low <= high:
        raise ValueError("a histogram needs some bins, and a range that rises")
    places = (values - low) * (bins / np.float64(high - low))
    is_inside = (places >= 0) & (places < bins)
    chosen = np.where(is_inside, places, bins - 1).astype(np.int64)
    counts = in_memory(np.zeros(bins, np.int64))
    np.add.at(counts, chosen, (is_inside | (values == high)) & (low < high))
    return counts, linspace(low, high, bins + 1)


def nditer(op: Any) -> Any:
    """Give a 0-D view of each element, in the order of a row-major or a column-major array."""
    a = in_memory(op)
    if a.ndim > 1 and a.strides[0] == a.itemsize < a.strides[-1]:
        a = a.T
    return (a[(*index, ...)] for index in np.ndindex(a.shape))


_SAME_NAME: list[Callable[..., Any]] = [
    *(mean, var, std, nansum, nanmean, nanvar, nanstd, median, nanmedian, percentile, quantile),
    *(clip, linspace, arange, argsort, partition, argpartition),
    *(average, sinc, ptp, diag, outer, kron, trapezoid, histogram, nditer),
]
# By NumPy's function, Numba's version of it.
BY_NUMPY: dict[Any, Callable[..., Any]] = {
    np.sum: sum_,
    np.linalg.det: det,
    np.round: round_,
    np.around: round_,
    **{getattr(np, function.__name__): function for function in _SAME_NAME},
}
METHODS = ("sum", "mean", "var", "std", "clip", "argsort")
