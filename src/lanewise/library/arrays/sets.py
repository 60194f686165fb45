"""Arrays as sets of their elements."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.dtypes import common_type
from lanewise.library.arrays.joining import concatenate
from lanewise.library.arrays.ordering import is_nan
from lanewise.library.arrays.primitives import (
    allocate,
    as_array,
    converted,
    elementwise,
    in_memory,
    is_constant,
    is_scalar,
    known,
)
from lanewise.library.arrays.reductions import any_
from lanewise.library.arrays.searching import insertion_point
from lanewise.library.arrays.shapes import flat_line
from lanewise.library.arrays.sorting import sort, sorted_with_ranks

# Up to this many values are compared one by one, and more are sorted first.
_SCANNED = 32


def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    *,
    equal_nan: Any = True,
) -> Any:
    ar = as_array(ar)
    wants_index = known(return_index=return_index)
    wants_inverse = known(return_inverse=return_inverse)
    wants_counts = known(return_counts=return_counts)
    if wants_index or wants_inverse:
        values, ranks = sorted_with_ranks(flat_line(ar), 0)
    else:
        values, ranks = sort(ar, None), None
    inverse = allocate(ar.size if wants_inverse else 0, np.int64)
    counts = allocate(ar.size if wants_counts else 0, np.int64)
    found = 0
    for k in range(len(values)):  # each distinct value moves down, over those that are done with
        x, latest = values[k], values[max(found - 1, 0)]
        is_new = k == 0 or not (x == latest or (equal_nan and is_nan(x) and is_nan(latest)))
        found += is_new
        if wants_inverse:
            inverse[ranks[k]] = found - 1
        if wants_counts:
            counts[found - 1] = 1 if is_new else counts[found - 1] + 1
        if is_new:
            values[found - 1] = x
            if wants_index:
                ranks[found - 1] = ranks[k]
    extras = (
        *((ranks[:found],) if wants_index else ()),
        *((inverse.reshape(ar.shape),) if wants_inverse else ()),
        *((counts[:found],) if wants_counts else ()),
    )
    return (values[:found], *extras) if extras else values[:found]


def _is_among(x: Any, line: Any) -> Any:
    x = converted(x, line.dtype)
    k = insertion_point(line, x, False)
    return k < len(line) and line[k] == x


def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    values, tests = as_array(element), as_array(test_elements)
    if is_scalar(element) or (is_constant(tests.size) and tests.size <= _SCANNED):
        return elementwise(lambda x: any_(tests == x) != bool(invert), values)
    line = sort(as_array(tests, common_type(values.dtype, tests.dtype)), None)
    return elementwise(lambda x: _is_among(x, line) != bool(invert), values)


def intersect1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    values = unique(as_array(ar1, common_type(as_array(ar1).dtype, as_array(ar2).dtype)))
    return values[in_memory(isin(values, ar2))]


def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(concatenate((ar1, ar2), None))


def setdiff1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    values = flat_line(ar1) if known(assume_unique=assume_unique) else unique(ar1)
    return values[in_memory(isin(values, ar2, invert=True))]
