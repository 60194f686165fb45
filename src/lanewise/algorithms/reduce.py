"""`reduce`: each group folds one tile, and the tiles' totals are folded in the same way.

The order of operations depends only on the array's shape and strides, so float results repeat.
"""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms import arguments, elements, layout, operators
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import as_item
from lanewise.algorithms.operators import Function, Operator
from lanewise.algorithms.result_types import mapped_dtype
from lanewise.language import group
from lanewise.language.bits import ctz
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.storage import local
from lanewise.launch.kernel import kernel

TILE = 8192
# The threads that share a tile when the operator commutes. Otherwise one thread reads it in order.
LANES = 16
# Items that are folded one after another: half as many as in NumPy's pairwise sum. All that follows
# is a binary tree.
LEAF = 8
_LEVELS = TILE.bit_length()


def _pairwise(item: Function, count: int, leaf: int, combine: Function, totals: Any) -> Any:
    """Fold items 0 to `count` in order. The stack holds a subtree for each set bit of `done`."""
    stack, depth = local(_LEVELS, totals.dtype), 0
    for done in range((count + leaf - 1) // leaf):
        first = done * leaf
        total = item(first)
        for k in range(1, min(leaf, count - first)):
            total = combine(total, item(first + k))
        for _ in range(ctz(done + 1)):
            depth -= 1
            total = combine(stack[depth], total)
        stack[depth] = total
        depth += 1
    total = stack[depth - 1]
    for level in range(depth - 2, -1, -1):
        total = combine(stack[level], total)
    return total


@kernel
def _fold_tiles(a: Any, totals: Any, leaf: int, op: Function, map: Function | None) -> None:
    start, lanes, lane = group.id() * TILE, group.size(), group.thread()
    length = min(len(a) - start, TILE)
    rows, last = length // lanes, min(length, lanes) - 1

    def item(k: int) -> Any:
        return as_item(a[start + k] if map is None else map(a[start + k]), totals)

    def combine(left: Any, right: Any) -> Any:
        return as_item(op(left, right), totals)

    if rows:
        total = _pairwise(lambda row: item(row * lanes + lane), rows, leaf, combine, totals)
        if lane < length % lanes:
            total = combine(total, item(rows * lanes + lane))
    else:
        total = item(min(lane, last))
    if lanes > 1:  # a scan, since the lanes past the last item must not count
        total = as_item(group.scan(total, op), totals)
    if lane == last:
        totals[group.id()] = total


def fold_tiles(
    a: NDArray, totals: NDArray, op: Operator, map: Function | None = None, leaf: int = LEAF
) -> None:
    """Store the totals of the first `len(totals)` tiles."""
    lanes = LANES if op.name else 1
    fold = _fold_tiles.options(group=lanes, checks=op.name is None or map is not None)
    fold[len(totals) * lanes](a, totals, leaf, op.regrouped, map)


def _fold(a: NDArray, op: Operator, map: Function | None, leaf: int) -> NDArray:
    """Reduce a vector that is not empty to an array of one total."""
    totals = np.empty(layout.tile_count(len(a), TILE), op.working)
    fold_tiles(a, totals, op, map, leaf)
    return _fold_totals(totals, op)


def _fold_totals(totals: NDArray, op: Operator) -> NDArray:
    return totals if len(totals) == 1 else _fold(totals, op, None, leaf=1)


def fold_runs(a: Any, op: Operator, map: Function | None) -> Any:
    """Reduce an array that is not empty to an array of one total, on the device that found it."""
    a = layout.in_memory_order(a) if op.name else a
    if device := arguments.gpu_for("reduce", a):
        from lanewise.algorithms.gpu import reduce as gpu

        return gpu.fold(device, a, op, map)
    # Bytes, since a list of arrays would outweigh a hundredth of a small input.
    held = bytearray()
    for run in layout.runs(a):
        held += _fold(run, op, map, LEAF).tobytes()
    return _fold_totals(np.frombuffer(held, op.working), op)


@kernel
def _prepend(head: Any, total: Any, op: Function) -> None:
    total[0] = op(head[0], total[0])


def reduce(
    a: Any, op: Function = operator.add, *, map: Function | None = None, initial: Any = None
) -> Any:
    """`initial` and every item of `a`, in row-major order, combined by the associative `op`.

    `map` is applied to each item first. The result has the type of an item, or of `map`'s result,
    except that sums of bools and of integers have 64 bits, as NumPy's do.
    """
    a = arguments.array("reduce: a", a)
    arguments.check_callable("reduce: op", op)
    items = a.dtype
    if map is not None:
        arguments.check_callable("reduce: map", map)
        if a.size:
            items = mapped_dtype("reduce: map", map, a)
        elif initial is not None:  # no item shows what type `map` gives
            return initial
        elif not elements.family(items):
            items = np.dtype(np.int64)
    operators.check("reduce: op", op, items)
    how = operators.describe(op, items)
    if not a.size and initial is None:
        if how.name in (None, "min", "max"):
            raise ValueError("reduce: the array is empty, so this operator needs initial=...")
        initial = how.identity()
    head = None if initial is None else elements.as_cell("reduce: initial", initial, how.working)
    total: Any = fold_runs(a, how, map) if a.size else head
    if head is None and how.regrouped is not op:  # a NaN in front is the builtins' result
        head = fold_runs(layout.first_item(a), how, map)
    if a.size and head is not None:
        _prepend[1](head, total, op)
    return how.finish(elements.first(total))
