"""Counts of the elements that fall in each of some bins."""

import operator
from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__
from lanewise.library.arrays.dtypes import (
    common_type,
    inexact,
    is_kind,
    require_integers,
    result_type,
)
from lanewise.library.arrays.primitives import (
    as_array,
    converted,
    in_memory,
    is_scalar,
    known,
    snapshot,
)
from lanewise.library.arrays.reductions import any_, max_, min_, sum_
from lanewise.library.arrays.scans import diff
from lanewise.library.arrays.searching import as_line, insertion_point


def _weights(weights: Any, a: Any) -> Any:
    weights = as_array(weights)
    if weights.shape != a.shape:
        raise ValueError(f"the weights have the shape {weights.shape}, and the data {a.shape}")
    return weights


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = as_line(x, "the array to count")
    require_integers(x, "the array to count")
    x = as_array(x, np.int64)
    if minlength < 0:
        raise ValueError(f"minlength cannot be {minlength}")
    length = int(minlength)
    for value in x:
        if not 0 <= value < 2**62:
            raise ValueError(f"np.bincount() has no bin for {value}, which is negative or too big")
        length = max(length, int(value) + 1)
    if weights is not None and is_kind(as_array(weights).dtype, "c"):
        raise TypeError("np.bincount() does not take complex weights")
    amounts = None if weights is None else as_array(_weights(weights, x), np.float64)
    counts = in_memory(np.zeros(length, np.int64 if amounts is None else np.float64))
    for k, value in enumerate(x):
        counts[value] += 1 if amounts is None else amounts[k]
    return counts


def _ends(a: Any, range: Any) -> tuple[Any, Any]:
    if range is not None:
        low, high = range
        return tuple(float(x) if isinstance(x, int | np.integer) else x for x in (low, high))  # type: ignore[return-value]
    dtype = inexact(a.dtype)
    if a.size == 0:
        return converted(0, dtype), converted(1, dtype)
    return converted(min_(a), dtype), converted(max_(a), dtype)


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None) -> Any:
    a = as_array(a)
    if is_kind(a.dtype, "c"):
        raise TypeError("a histogram needs real numbers; take .real, .imag or abs()")
    if isinstance(bins, str):
        raise TypeError(
            f"kernels do not support bins={bins!r}; give a number of bins, or the edges"
        )
    if not is_scalar(bins):
        edges = snapshot(as_line(bins, "bins"))
        if any_(edges[1:] < edges[:-1]):
            raise ValueError("the edges of bins must increase monotonically")
        return edges
    bins = operator.index(bins)
    if bins < 1:
        raise ValueError(f"the number of bins must be positive, and not {bins}")
    low, high = _ends(a, range)
    if not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError(f"the range of a histogram must be finite and in order: {low}, {high}")
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges = in_memory(np.linspace(low, high, bins + 1, dtype=result_type(low, high, a)))
    if any_(edges[1:] <= edges[:-1]):
        raise ValueError(f"the range from {low} to {high} is too narrow for {bins} bins")
    return edges


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a = as_array(a)
    edges = histogram_bin_edges(a, bins, range)
    amounts = None if weights is None else _weights(weights, a)
    dtype = np.dtype(np.int64) if amounts is None else amounts.dtype
    wide = common_type(dtype, np.dtype(float)) if is_kind(dtype, "fc") else dtype
    counts = in_memory(np.zeros(max(len(edges) - 1, 0), wide))
    line = as_array(edges, common_type(a.dtype, edges.dtype))
    for index in np.ndindex(a.shape):
        x = converted(a[index], line.dtype)
        if len(counts) and line[0] <= x <= line[-1]:  # the last bin holds both its edges
            k = insertion_point(line[1:-1], x, True)
            counts[k] += 1 if amounts is None else converted(amounts[index], wide)
    counts = as_array(counts, dtype)
    if known(density=density):
        quotient = common_type(dtype, np.dtype(float))
        heights = as_array(counts, quotient) / as_array(diff(edges), quotient)
        return heights / converted(sum_(counts), quotient), edges
    return counts, edges
