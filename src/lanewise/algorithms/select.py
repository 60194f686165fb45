"""`select`: mark the kept items with one bit each, scan the tiles' counts, then copy the marked."""

from typing import Any

import numpy as np

from lanewise.algorithms import arguments, layout
from lanewise.algorithms.operators import Function
from lanewise.algorithms.scan import scan
from lanewise.language import group, warp
from lanewise.language.bits import ctz, popcount
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.launch.kernel import kernel

# The items in a word of marks. No device has narrower warps.
WORD = 32
TILE_WORDS = 256


@kernel(group=WORD)
def _mark(a: Any, marks: Any, counts: Any, predicate: Function) -> None:
    first, lane, count = group.id() * TILE_WORDS, group.thread(), 0
    for word in range(first, min(first + TILE_WORDS, len(marks))):
        i = word * WORD + lane
        kept = warp.ballot(i < len(a) and bool(predicate(a[i])))
        count += popcount(kept)
        if lane == 0:
            marks[word] = kept
    if lane == 0:
        counts[group.id()] = count


@kernel(group=1, checks=False)
def _copy_marked(a: Any, marks: Any, starts: Any, out: Any) -> None:
    first, slot = group.id() * TILE_WORDS, starts[group.id()]
    for word in range(first, min(first + TILE_WORDS, len(marks))):
        left = int(marks[word])
        while left:
            out[slot] = a[word * WORD + ctz(left)]
            slot += 1
            left &= left - 1


def select(a: Any, predicate: Function) -> Any:
    """A new vector of the items of `a` for which `predicate` is true, in row-major order."""
    given, a = a, arguments.array("select: a", a)
    arguments.check_callable("select: predicate", predicate)
    if device := arguments.gpu_for("select", a):
        from lanewise.algorithms.gpu import select as gpu

        return gpu.select(device, a, predicate)
    a = a.reshape(-1)
    marks = np.empty(layout.tile_count(len(a), WORD), np.uint32)
    count = layout.tile_count(len(marks), TILE_WORDS)
    starts = np.zeros(count + 1, np.int64)
    _mark[count * WORD](a, marks, starts[1:], predicate)
    scan(starts, out=starts)
    out = np.empty(starts[-1], a.dtype)
    _copy_marked[count](a, marks, starts, out)
    return arguments.like(given, out)
