"""`reduce`: each group folds one tile, and the tiles' totals are folded in the same way.

The order of operations depends only on the array's shape and strides, so float results repeat.
"""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms import arguments, elements, layout, operators
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import as_item
from lanewise.algorithms.mapping import mapped_dtype
from lanewise.algorithms.operators import Function, Operator
from lanewise.language import group
from lanewise.language.bits import ctz
from lanewise.language.memory import local
from lanewise.runtime.kernel import kernel

TILE = 8192
# The threads that share a tile when the operator commutes. Otherwise one thread reads it in order.
LANES = 16
# Items that are folded one after another, as in NumPy's pairwise sum. The rest is a binary tree.
LEAF = 16
_LEVELS = (TILE // LEAF).bit_length()


def _pairwise(item: Function, count: int, combine: Function, totals: Any) -> Any:
    """Items 0 to `count` in order. The stack holds a subtree for each set bit of `leaf`."""
    stack, depth = local(_LEVELS, totals.dtype), 0
    for leaf in range((count + LEAF - 1) // LEAF):
        total = item(leaf * LEAF)
        for k in range(leaf * LEAF + 1, min(leaf * LEAF + LEAF, count)):
            total = combine(total, item(k))
        for _ in range(ctz(leaf + 1)):
            depth -= 1
            total = combine(stack[depth], total)
        stack[depth] = total
        depth += 1
    total = stack[depth - 1]
    for level in range(depth - 2, -1, -1):
        total = combine(stack[level], total)
    return total


@kernel
def _fold_tiles(a: Any, totals: Any, op: Function, map: Function | None) -> None:
    start, lanes, lane = group.id() * TILE, group.size(), group.thread()
    length = min(len(a) - start, TILE)

    def item(k: int) -> Any:
        return as_item(a[start + k] if map is None else map(a[start + k]), totals)

    def combine(left: Any, right: Any) -> Any:
        return as_item(op(left, right), totals)

    if rows := length // lanes:
        column = _pairwise(lambda row: item(row * lanes + lane), rows, combine, totals)
        total = as_item(group.reduce(column, op), totals) if lanes > 1 else column
    else:
        total = item(0)
    for k in range(max(rows * lanes, 1), length):
        total = combine(total, item(k))
    if lane == 0:
        totals[group.id()] = total


def fold_tiles(a: NDArray, totals: NDArray, op: Operator, map: Function | None = None) -> None:
    """Store the totals of the first `len(totals)` tiles."""
    lanes = LANES if op.name else 1
    fold = _fold_tiles.options(group=lanes, checks=op.name is None or map is not None)
    fold[len(totals) * lanes](a, totals, op.regrouped, map)


def _fold(a: NDArray, op: Operator, map: Function | None = None) -> NDArray:
    """An array of the one total of a vector that is not empty."""
    totals = np.empty(layout.tiles(len(a), TILE), op.working)
    fold_tiles(a, totals, op, map)
    return totals if len(totals) == 1 else _fold(totals, op)


def _fold_runs(a: NDArray, op: Operator, map: Function | None) -> NDArray:
    # Bytes, since a list of arrays would outweigh a hundredth of a small input.
    held = bytearray()
    for run in layout.runs(layout.in_memory_order(a) if op.name else a):
        held += _fold(run, op, map).tobytes()
    totals = np.frombuffer(held, op.working)
    return totals if len(totals) == 1 else _fold(totals, op)


@kernel
def _prepend(head: Any, total: Any, op: Function) -> None:
    total[0] = op(head[0], total[0])


def reduce(
    a: Any, op: Function = operator.add, *, map: Function | None = None, initial: Any = None
) -> Any:
    """`initial` and every item of `a`, in row-major order, combined by the associative `op`.

    `map` is applied to each item first. The result has the type of an item, or of `map`'s result,
    except that sums of bools and of 8- and 16-bit integers have 64 bits.
    """
    a = arguments.array("reduce: a", a)
    arguments.function("reduce: op", op)
    if map is not None:
        arguments.function("reduce: map", map)
        if not a.size and initial is not None:  # no item shows what type `map` gives
            return initial
    mapped = mapped_dtype("reduce: map", map, a) if map is not None and a.size else a.dtype
    how = operators.describe(op, mapped)
    if not a.size and initial is None:
        if how.name in (None, "min", "max"):
            raise ValueError("reduce: the array is empty, so this operator needs initial=...")
        initial = how.identity()
    head = None if initial is None else elements.holding("reduce: initial", initial, how.working)
    if head is None and how.regrouped is not op:  # a NaN in front is the builtins' result
        head = _fold_runs(a[(slice(1),) * a.ndim + (...,)], how, map)
    total = _fold_runs(a, how, map) if a.size else head
    assert total is not None
    if a.size and head is not None:
        _prepend[1](head, total, op)
    with np.errstate(over="ignore"):
        return elements.first(total.astype(how.result, copy=False))
