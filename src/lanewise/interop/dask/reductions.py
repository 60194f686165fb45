"""`reduce` and `scan` over the blocks of a Dask array.

The blocks' totals are combined in a Fenwick tree. That keeps their order, adds floats pairwise, and
lets a block of a scan go ahead as soon as those before it have been read.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from lanewise import algorithms
from lanewise.algorithms import arguments, elements, layout, operators
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import DType
from lanewise.algorithms.operators import Function
from lanewise.algorithms.reduce import fold_runs
from lanewise.algorithms.result_types import mapped_dtype
from lanewise.devices import registry
from lanewise.devices.sources import to_host
from lanewise.interop.dask import chunks
from lanewise.interop.dask.tasks import RemoteWork


class _Total(NamedTuple):
    """The total of some consecutive items. Each array holds one value."""

    items: DType
    total: NDArray
    first: NDArray | None  # where a NaN in that place would decide the result


@dataclass(frozen=True)
class _Fold:
    dtype: DType
    op: Function
    map: Function | None
    initial: Any
    exclusive: bool = False

    def of_block(self, block: Any) -> _Total:
        a = chunks.as_block(block, self.dtype)
        items = a.dtype if self.map is None else mapped_dtype("reduce: map", self.map, a)
        how = operators.describe(self.op, items)
        total = to_host(fold_runs(a, how, self.map))
        if how.regrouped is self.op or self.initial is not None:
            return _Total(items, total, None)
        return _Total(items, total, to_host(fold_runs(layout.first_item(a), how, self.map)))

    def merge(self, *parts: _Total) -> _Total:
        how = operators.describe(self.op, parts[0].items)
        totals = np.concatenate([part.total for part in parts], dtype=how.working)
        return parts[0]._replace(total=to_host(fold_runs(totals, how, None)))

    def running(self, *parts: _Total) -> Any:
        """Combine `initial` with the parts, without rounding to the result's type."""
        if not parts:
            return self.initial
        items, total, first = self.merge(*parts)
        working = operators.describe(self.op, items).working
        initial = self.initial if first is None else elements.first(first)
        return algorithms.reduce(total.view(working), self.op, initial=initial)

    def result(self, *parts: _Total) -> Any:
        if not parts:
            nothing = np.empty(0, self.dtype)
            return algorithms.reduce(nothing, self.op, map=self.map, initial=self.initial)
        return operators.describe(self.op, parts[0].items).finish(self.running(*parts))

    def scan(self, block: Any, *before: _Total) -> Any:
        a, initial = chunks.as_block(block, self.dtype), self.running(*before)
        return algorithms.scan(a, self.op, exclusive=self.exclusive, initial=initial)

    def __call__(self, step: Function, *args: Any) -> Any:
        return step(self, *args)


def _covering(name: str, count: int, start: int = 0) -> Iterator[tuple[str, int]]:
    """Yield the nodes that cover blocks `start` to `count`. Node k covers `k & (k - 1)` to k."""
    if count > start:
        yield from _covering(name, count & (count - 1), start)
        yield f"totals-{name}", count


def _fenwick_tree(name: str, work: RemoteWork, blocks: list[Any]) -> dict[Any, Any]:
    graph: dict[Any, Any] = {}
    for k, block in enumerate(blocks, 1):
        earlier = [*_covering(name, k - 1, k & (k - 1))]
        own = (f"block-totals-{name}" if earlier else f"totals-{name}", k)
        graph[own] = (work, _Fold.of_block, block)
        if earlier:
            graph[f"totals-{name}", k] = (work, _Fold.merge, *earlier, own)
    return graph


def _without_empty_blocks(a: Any) -> Any:
    return a.rechunk([tuple(filter(None, sizes)) for sizes in a.chunks]) if a.size else a


def _commutes(op: Function, map: Function | None, items: DType) -> bool:
    """Whether `op` is known to commute on what `map` returns. On a struct even `+` may not."""
    try:
        with registry.use("cpu"):
            items = mapped_dtype("reduce: map", map, np.ones(1, items)) if map else items
    except Exception:  # it may be only the made-up item that `map` cannot take
        return False
    return operators.describe(op, items).name is not None


def reduce(
    a: Any, op: Function = operator.add, *, map: Function | None = None, initial: Any = None
) -> Any:
    """`lw.algorithms.reduce` of a Dask array, as a `Delayed`: its `.compute()` gives the value."""
    chunks.check("reduce: a", a)
    arguments.check_callable("reduce: op", op)
    if map is not None:
        arguments.check_callable("reduce: map", map)
    else:  # otherwise the items' type is known only when a block is read
        operators.check("reduce: op", op, a.dtype)
    a = _without_empty_blocks(a)
    if a.size and max(a.numblocks[1:], default=1) > 1 and not _commutes(op, map, a.dtype):
        a = a.rechunk(("auto", *a.shape[1:]))  # so that the blocks are in row-major order
    work = RemoteWork(_Fold(a.dtype, op, map, initial))
    name = f"reduce-{tokenize(work, a)}"
    blocks = [*flatten(a.__dask_keys__())] if a.size else []
    graph = _fenwick_tree(name, work, blocks)
    graph[name] = (work, _Fold.result, *_covering(name, len(blocks)))
    return Delayed(name, HighLevelGraph.from_collections(name, graph, dependencies=[a]))


def scan(
    a: Any, op: Function = operator.add, *, exclusive: bool = False, initial: Any = None
) -> Any:
    """`lw.algorithms.scan` of a Dask array with one axis, as a Dask array."""
    chunks.check("scan: a", a)
    arguments.check_callable("scan: op", op)
    if a.ndim != 1:
        raise ValueError(f"scan: a must have one axis, but its shape is {a.shape}")
    a, how = _without_empty_blocks(a), operators.describe(op, a.dtype)
    if initial is None and exclusive and (initial := how.identity()) is None:
        raise TypeError("scan: an exclusive scan with this operator needs initial=...")
    operators.check("scan: op", op, a.dtype)
    if initial is not None:
        elements.as_cell("scan: initial", initial, how.working)
    meta = np.empty(0, how.result)
    if not a.size:
        return da.from_array(meta)
    work = RemoteWork(_Fold(a.dtype, op, None, initial, bool(exclusive)))
    name, blocks = f"scan-{tokenize(work, a)}", a.__dask_keys__()
    graph = _fenwick_tree(name, work, blocks[:-1])
    for k, block in enumerate(blocks):
        graph[name, k] = (work, _Fold.scan, block, *_covering(name, k))
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[a])
    return da.Array(layers, name, a.chunks, meta=meta)
