"""`histogram`: each thread finds its item's bin among NumPy's own edges, and counts it."""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms import arguments, layout
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import DType, family
from lanewise.algorithms.reduce import reduce
from lanewise.language import atomic
from lanewise.language.bits import cast
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.threads import index
from lanewise.launch.kernel import kernel

# Bins are numbered in 32 bits, which doubles the lanes of a vector.
MAX_BINS = 2**31 - 2


@kernel(checks=False)
def _count(a: Any, edges: Any, low: Any, high: Any, scale: float, counts: Any) -> None:
    item, last = a[index()], np.int32(len(counts) - 1)
    if (low <= item) & (item <= high):
        x = edges.dtype.type(item)
        slot = min(max(cast((float(x) - float(edges[0])) * scale, np.int32), np.int32(0)), last)
        # The edges are rounded, so near one the estimate may be wrong.
        if (x < edges[slot]) | (x >= edges[slot + 1]):
            while slot > 0 and x < edges[slot]:
                slot -= 1
            while slot < last and x >= edges[slot + 1]:
                slot += 1
        atomic.add(counts, slot, 1)


def _bin_count(bins: Any) -> int:
    try:
        count = operator.index(bins)
    except TypeError:
        raise TypeError(f"histogram: bins must be a number of equal bins, not {bins!r}") from None
    if not 1 <= count <= MAX_BINS:
        raise ValueError(f"histogram: bins must be from 1 to {MAX_BINS}, not {count}")
    return count


def _ends(a: NDArray, range: Any) -> tuple[Any, Any]:
    if range is None:
        return (reduce(a, np.minimum), reduce(a, np.maximum)) if a.size else (0, 1)
    pair = isinstance(range, tuple | list | np.ndarray) and np.shape(range) == (2,)
    if not pair or not all(family(np.asarray(end).dtype) in ("b", "i", "f") for end in range):
        raise TypeError(f"histogram: range must be two numbers, (low, high), not {range!r}")
    return range[0], range[1]


def _limit(end: Any, edge: Any, items: DType) -> Any:
    """Choose what items are compared with: for integers the exact end, as NumPy does."""
    if family(items) == "i" and items.itemsize == 8 and isinstance(end, int | np.integer):
        return np.int64(end) if end < 2**63 else np.uint64(end)
    return edge


def histogram(a: Any, bins: int, range: Any = None) -> Any:
    """How many items of `a` lie in each of `bins` equal bins over `range`, as `numpy.histogram`.

    A bin holds its lower edge, and the last its upper edge too. NaN and items outside the range
    are not counted. The range is from the least item to the greatest, unless it is given.
    """
    given, a, bins = a, arguments.array("histogram: a", a), _bin_count(bins)
    if family(a.dtype) not in ("b", "i", "f"):
        raise TypeError(f"histogram: a must hold integers or floats, not {a.dtype}")
    a = a.view(np.uint8) if a.dtype == bool else a
    low, high = ends = _ends(a, range)
    # NumPy does not know bfloat16, all of whose values are float32s.
    items = a.dtype if a.dtype.kind in "iuf" else np.dtype(np.float32)
    if range is None and items != a.dtype:
        low, high = ends = np.float32(low), np.float32(high)
    try:
        edges = np.histogram_bin_edges(np.empty(0, items), bins, ends)
    except ValueError as error:
        raise ValueError(f"histogram: no {bins} bins from {low} to {high}: {error}") from None
    limits = edges[0], edges[-1]
    if low != high:  # or NumPy has widened the range
        limits = _limit(low, edges[0], items), _limit(high, edges[-1], items)
    if device := arguments.gpu_for("histogram", a):
        from lanewise.algorithms.gpu import histogram as gpu

        return gpu.histogram(device, layout.in_memory_order(a), edges, limits)
    scale = bins / (float(edges[-1]) - float(edges[0]))
    counts = np.zeros(bins, np.int64)
    for run in layout.runs(layout.in_memory_order(a)):
        _count[len(run)](run, edges, *limits, scale, counts)
    return arguments.like(given, counts)
