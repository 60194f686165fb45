"""`lw.group`: a thread's place, the collectives, and control flow around barriers."""

import math
import operator
from functools import partial

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.families._teams import Affine, composed, groups, prefixes, some_maps, then
from tests.harness.data import out

SIZE, THREADS = 37, 74


def own_index(rank):
    if rank == 4:
        return lw.index4()
    return lw.index2() if rank == 2 else lw.index3() if rank == 3 else (lw.index(),)


def for_launches(launches, make, model):
    """Register a kernel for each (shape, group). `model` takes the groups' threads first."""

    def register(function):
        for shape, group in launches:
            bound = partial(model, groups(shape, group))
            variant = "x".join(map(str, group))
            case(partial(make, shape=shape), shape, variant=variant, model=bound, group=group)(
                function
            )
        return function

    return register


def places(result):
    at = own_index(result.ndim - 2)
    for axis in (0, 1, 2, 3)[: len(at)]:
        row = result[at][axis]
        row[0], row[1] = lw.group.id(axis), lw.group.thread(axis)
        row[2], row[3] = lw.group.count(axis), lw.group.size(axis)


def places_model(group, result):
    shape = result.shape[:-2]
    for at in np.ndindex(shape):
        result[at] = [(*divmod(i, k), n // k, k) for i, n, k in zip(at, shape, group, strict=True)]


for _shape, _group in [
    ((39,), (13,)),
    ((4, 32), (2, 16)),
    ((6, 10), (3, 5)),
    ((4, 6, 14), (2, 3, 7)),
    ((134, 1, 2), (67, 1, 1)),
    ((4, 6, 2, 6), (2, 3, 1, 3)),
]:
    case(
        lambda d, shape=_shape: (out(lw.i32, shape=(*shape, len(shape), 4)),),
        _shape,
        variant="x".join(map(str, _group)),
        model=partial(places_model, _group),
        group=_group,
    )(places)


def sums_model(members, x, result):
    values, rows = x.ravel()[members], result.reshape(3, -1)
    rows[0, members] = values.sum(1, keepdims=True, dtype=x.dtype)
    rows[1, members] = values.cumsum(1, dtype=x.dtype)
    rows[2, members] = rows[1, members] - values


@for_launches(
    [
        *(((2 * n,), (n,)) for n in (1, 3, 32, 33, 100)),
        ((1024,), (1024,)),
        ((6, 38), (3, 19)),
        ((4, 3, 10), (2, 3, 5)),
        ((4, 3, 4, 3), (2, 3, 2, 3)),
    ],
    lambda d, shape: (d.any(lw.i32, shape), out(lw.i32, 3, shape=shape)),
    sums_model,
)
def sums(x, result):
    at = own_index(x.ndim)
    result[0][at] = lw.group.reduce(x[at], operator.add)
    result[1][at] = lw.group.scan(x[at], operator.add)
    result[2][at] = lw.group.scan(x[at], operator.add, exclusive=True)


def extremes_model(x, result):
    values, rows = x.reshape(-1, SIZE), result.reshape(4, -1, SIZE)
    rows[0], rows[1] = values.min(1, keepdims=True), values.max(1, keepdims=True)
    rows[2, :, 1:] = np.minimum.accumulate(values, 1)[:, :-1]
    rows[2, :, 0] = np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max
    rows[3] = np.maximum(np.maximum.accumulate(values, 1), 50)


@for_types(
    (lw.i8, lw.u16, lw.u32, lw.i64, lw.f16, lw.f32, lw.f64),
    lambda d, t: (d.between(-120, 120, t, THREADS), out(t, 4, shape=THREADS)),
    THREADS,
    model=extremes_model,
    group=SIZE,
)
def extremes(x, result):
    i = lw.index()
    result[0, i] = lw.group.reduce(x[i], min)
    result[1, i] = lw.group.reduce(x[i], lambda a, b: b if b > a else a)
    result[2, i] = lw.group.scan(x[i], min, exclusive=True)
    result[3, i] = lw.group.scan(x[i], max, initial=50)


def nans_model(x, result):
    for own in groups(3 * SIZE, SIZE):
        result[0, own], result[1, own] = min(x[own]), prefixes(x[own], max)


def with_nans(data, cls):
    """Only the first group starts with a NaN."""
    x = data.between(-99, 99, cls, 3 * SIZE)
    x[0] = np.nan
    x.reshape(3, SIZE)[:, 2::2] = np.nan
    return x, out(cls, 2, shape=3 * SIZE)


@for_types((lw.f16, lw.f32), with_nans, 3 * SIZE, model=nans_model, group=SIZE)
def only_a_leading_nan_is_kept(x, result):
    i = lw.index()
    result[0, i], result[1, i] = lw.group.reduce(x[i], min), lw.group.scan(x[i], max)


def in_order_model(members, maps, result):
    rows = result.reshape(3, -1)
    for own in members:
        running = composed(maps.ravel()[own])
        rows[0, own], rows[1, own] = running[-1], running
        rows[2, own] = composed(maps.ravel()[own], (3, 5))[:-1]


@for_launches(
    [((10,), (5,)), ((200,), (100,)), ((32, 32), (32, 32)), ((6, 12), (3, 12))],
    lambda d, shape: (
        some_maps(d, math.prod(shape)).reshape(shape),
        np.zeros((3, *shape), lw.dtype(Affine)),
    ),
    in_order_model,
)
def operands_stay_in_order(maps, result):
    at = own_index(maps.ndim)
    result[0][at] = lw.group.reduce(maps[at], then)
    result[1][at] = lw.group.scan(maps[at], then)
    result[2][at] = lw.group.scan(maps[at], then, exclusive=True, initial=Affine(3, 5))


def argmax_model(x, result):
    result[:] = x.reshape(-1, SIZE).argmax(1)


@case(
    lambda d: (d.between(0, 9, shape=THREADS).astype(lw.f32), out(lw.i64, shape=2)),
    THREADS,
    model=argmax_model,
    group=SIZE,
)
def first_largest(x, result):
    own = x[lw.index()], lw.group.thread()
    result[lw.group.id()] = lw.group.reduce(own, lambda a, b: b if b[0] > a[0] else a)[1]


def broadcast_model(x, row, result):
    for own in groups(x.shape, (3, 11)):
        result.reshape(2, -1)[:, own] = x.ravel()[own[[11 * row + 7, 32]], None]


@for_types(
    (lw.i16, lw.f64),
    lambda d, t: (d.any(t, (6, 22)), 1, out(t, 2, shape=(6, 22))),
    (6, 22),
    model=broadcast_model,
    group=(3, 11),
)
def broadcast(x, row, result):
    a, b = lw.index2()
    result[0, a, b] = lw.group.broadcast(x[a, b], (row, 7))
    result[1, a, b] = lw.group.broadcast(x[a, b], 32)


def votes_model(flags, result):
    result[:] = np.stack([flags.any(1), flags.all(1), flags.sum(1)], 1)


def some_flags(data):
    flags = np.zeros((4, SIZE), bool)
    flags[1], flags[2, -1], flags[3, :-1] = True, True, True
    return flags, out(lw.i64, 4, shape=3)


@case(some_flags, 4 * SIZE, model=votes_model, group=SIZE)
def votes(flags, result):
    row, flag = result[lw.group.id()], flags[lw.group.id(), lw.group.thread()]
    row[0], row[1] = lw.group.any(flag), lw.group.all(flag)
    row[2] = lw.group.reduce(flag, operator.add)


def rounds_model(x, result):
    result.reshape(-1, SIZE)[:] = [[int(top).bit_length()] for top in x.reshape(-1, SIZE).max(1)]


@case(
    lambda d: (
        d.between(0, 9, shape=THREADS) << (np.arange(THREADS) // SIZE),
        out(lw.i32, shape=THREADS),
    ),
    THREADS,
    model=rounds_model,
    group=SIZE,
)
def loops_until_every_thread_is_done(x, result):
    left, rounds = x[lw.index()], 0
    while lw.group.any(left > 0):
        left >>= 1
        rounds += 1
    result[lw.index()] = rounds


def three_groups(data):
    return data.between(0, 99, shape=(3, SIZE)), out(lw.i32, 3, shape=SIZE)


def global_memory_model(x, result):
    result[:] = 2 * x[:, ::-1]
    x *= 2


@case(three_groups, 3 * SIZE, model=global_memory_model, group=SIZE)
def a_barrier_orders_global_memory(x, result):
    g, t = lw.group.id(), lw.group.thread()
    x[g, t] *= 2
    lw.group.barrier()
    result[g, t] = x[g, SIZE - 1 - t]


def survivors_model(x, result):
    result[:] = x * (1 + x % 4) + x[:, :1] + np.arange(SIZE)


@case(three_groups, 3 * SIZE, model=survivors_model, group=SIZE)
def views_and_local_arrays_outlive_barriers(x, result):
    g, t = lw.group.id(), lw.group.thread()
    multiples, target, value, first = lw.local(4, lw.i32), result[g, t:], x[g, t], x[g, 0]
    for k in range(4):
        multiples[k] = value * (k + 1)
        lw.group.barrier()
    target[0] = multiples[value % 4] + first + t


def peak_unless_odd(value, skip):
    if skip:
        return -1
    peak = lw.group.reduce(value, max)
    if value % 2:
        return value
    return peak


def returns_model(x, result):
    first = np.where(x % 2, x, x.max(1, keepdims=True))
    first[1] = -1
    total = first.sum(1, keepdims=True) + first
    result[:2] = np.where(x < 20, result, total)[:2]


@case(three_groups, 3 * SIZE, model=returns_model, group=SIZE)
def whole_groups_and_single_threads_return(x, result):
    g, t = lw.group.id(), lw.group.thread()
    if g == 2:
        return
    first = peak_unless_odd(x[g, t], g == 1)
    total = lw.group.reduce(first, operator.add)
    if x[g, t] < 20:
        return
    result[g, t] = total + first


def jumps_model(x, result):
    for g, row in enumerate(x):
        total = np.zeros_like(row)
        for k in (0, 2, 3, 4)[: g + 2]:
            total += np.where(row % 3 == k % 3, 0, (row + total).max())
        result[g] = total


@case(three_groups, 3 * SIZE, model=jumps_model, group=SIZE)
def whole_groups_and_single_threads_continue(x, result):
    g, t = lw.group.id(), lw.group.thread()
    total = lw.i32(0)
    for k in range(9):
        if k == 1:
            continue
        if k == g + 3:
            break
        peak = lw.group.reduce(x[g, t] + total, max)
        if x[g, t] % 3 == k % 3:
            continue
        total += peak
    result[g, t] = total
