"""`scan`: fold each tile, scan the totals, then scan each tile from the total before it."""

import operator
from typing import Any

import numpy as np

from lanewise.algorithms import arguments, elements, layout, operators
from lanewise.algorithms.arguments import NDArray
from lanewise.algorithms.elements import DType, as_item, family
from lanewise.algorithms.operators import Function, Operator
from lanewise.algorithms.reduce import LANES, TILE, fold_tiles
from lanewise.language import group
from lanewise.language.annotations import Const
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.storage import store_streaming
from lanewise.launch.kernel import kernel

# An output of this many bytes leaves the caches before it is read, so it is written around them.
STREAMING_BYTES = 16 << 20


@kernel(group=1)
def _scan_items(a: Any, out: Any, seeds: Any, op: Function, exclusive: Const[bool]) -> None:
    """Scan each tile with one thread, which suits any operator."""
    start, total = group.id() * TILE, seeds[group.id()]
    for i in range(start, min(start + TILE, len(a))):
        # An exclusive scan has no use for its last item, so `op` must not fail on it.
        if exclusive and i == len(a) - 1:
            out[i] = total
            break
        following = as_item(op(total, as_item(a[i], seeds)), seeds)
        out[i] = total if exclusive else following
        total = following


def _two_sum(total: Any, lost: Any, x: Any) -> tuple[Any, Any]:
    """Knuth's two-sum: the rounded total, and all that rounding has lost so far."""
    rounded = total + x
    taken = rounded - total
    error = (total - (rounded - taken)) + (x - taken)
    # The error is NaN once the total is infinite, and a zero must not change the sign of `lost`.
    return rounded, lost + error if error == error and error != 0 else lost


@kernel(group=LANES, checks=False)
def _scan_rows(
    a: Any,
    out: Any,
    seeds: Any,
    identity: Any,
    streams: bool,
    op: Function,
    exclusive: Const[bool],
    rounds: Const[bool],
) -> None:
    """Scan each tile with a group, a row at a time. An `op` that `rounds` is a sum."""
    start, lane = group.id() * TILE, group.thread()
    stop = min(start + TILE, len(a))

    def scan_row(x: Any, total: Any, lost: Any) -> tuple[Any, Any, Any]:
        prefix = as_item(group.scan(x, op, exclusive, identity if exclusive else None), seeds)
        row = group.broadcast(as_item(op(prefix, x), seeds) if exclusive else prefix, LANES - 1)
        if rounds:
            return total + (lost + prefix), *_two_sum(total, lost, row)
        return as_item(op(total, prefix), seeds), as_item(op(total, row), seeds), lost

    total, lost = seeds[group.id()], identity
    whole = stop - (stop - start) % LANES
    for at in range(start, whole, LANES):
        result, total, lost = scan_row(as_item(a[at + lane], seeds), total, lost)
        if streams:
            store_streaming(out, at + lane, result)
        else:
            out[at + lane] = result
    if whole < stop:
        inside = whole + lane < stop
        result, _, _ = scan_row(
            as_item(a[whole + lane], seeds) if inside else identity, total, lost
        )
        if inside:
            out[whole + lane] = result


def _neutral(op: Operator) -> Any:
    """Return a value that changes no bit of any item, if rows may be scanned at once."""
    if op.name and family(op.working) in ("b", "i"):
        return op.working.type(op.identity())
    return -op.working.type(0) if op.name == "add" else None


def _scan_from(seed: NDArray, a: NDArray, out: NDArray, op: Operator, exclusive: bool) -> None:
    count = layout.tile_count(len(a), TILE)
    seeds = np.empty(count, op.working)
    seeds[:1] = seed
    if count > 1:
        later = seeds[1:]
        fold_tiles(a, later, op)
        _scan_from(seed, later, later, op, exclusive=False)
    if (neutral := _neutral(op)) is None:
        _scan_items[count](a, out, seeds, op.function, exclusive)
    else:
        streams = out.nbytes >= STREAMING_BYTES and not np.may_share_memory(a, out)
        rounds = family(op.working) in ("f", "c")
        _scan_rows[count * LANES](a, out, seeds, neutral, streams, op.function, exclusive, rounds)


def _check_out(a: NDArray, out: NDArray, result: DType) -> None:
    if len(out) != len(a):
        raise ValueError(f"scan: out has {len(out)} items, but a has {len(a)}")
    numbers = family(a.dtype) and family(out.dtype)
    widens = numbers and out.dtype != bool and np.can_cast(a.dtype, out.dtype)
    if out.dtype != result and not widens:
        raise TypeError(f"scan: out has items of type {out.dtype}, but the results are {result}")


def scan(
    a: Any,
    op: Function = operator.add,
    *,
    exclusive: bool = False,
    initial: Any = None,
    out: Any = None,
) -> Any:
    """For each item of `a`: `initial` and the items up to it, combined by the associative `op`.

    An exclusive scan leaves out the item itself, so it needs `initial` unless `op` is a built-in
    operation on numbers. The results go to `out`, which may be `a`, or to a new array. A sum
    of integers has 64 bits, as NumPy's does, unless `out` is narrower.
    """
    given, a, exclusive = a, arguments.vector("scan: a", a), bool(exclusive)
    arguments.check_callable("scan: op", op)
    operators.check("scan: op", op, a.dtype)
    how = operators.describe(op, a.dtype)
    if out is None:
        target = (np if isinstance(a, np.ndarray) else a.device).empty(len(a), how.result)
        out = arguments.like(given, target)
    else:
        target = arguments.writable_vector("scan: out", out)
        _check_out(a, target, how.result)
        how = operators.describe(op, target.dtype, widens=False) if family(a.dtype) else how
    if initial is None:
        initial = how.identity() if exclusive else _neutral(how)
    if initial is None and exclusive:
        raise TypeError(
            "scan: an exclusive scan needs initial=..., its first result: only add, mul, min, max, "
            "and, or and xor on numbers have a known identity"
        )
    seed = None if initial is None else elements.as_cell("scan: initial", initial, how.working)
    device = arguments.gpu_for("scan", a, target)
    if layout.overlaps(a, target):
        a = a.copy()
    if device is not None:
        from lanewise.algorithms.gpu import scan as gpu

        if len(a):
            gpu.scan(device, a, target, how, seed, exclusive)
    elif seed is not None:
        _scan_from(seed, a, target, how, exclusive)
    else:
        seed = a[:1].astype(how.working)
        _scan_from(seed, a[1:], target[1:], how, exclusive)
        target[:1] = seed
    return out
