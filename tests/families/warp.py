"""`lw.warp`: shuffles, votes and collectives, among all the lanes and among some of them."""

import operator

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.families._teams import WARP, Affine, composed, mask, prefixes, some_maps, then, warps
from tests.harness.data import FLOATS, HALVES, NUMBERS, out

# With 32 lanes or 64, each group has whole warps and 13 lanes of another.
SIZE, THREADS = 77, 154
LAUNCH = {"shape": THREADS, "group": SIZE}


@lw.struct
class Mixed:
    flag: lw.bool
    weight: lw.f64
    map: Affine
    small: lw.i8


def some_keys(data):
    """Threads whose key is zero stay away."""
    return data.between(0, 4, shape=THREADS)


def some_values(data, cls):
    if cls in (lw.c64, lw.c128):
        return data.any(lw.f32, 2 * THREADS).view(lw.c64).astype(cls)
    return (
        data.between(-9, 9, lw.f32, THREADS).astype(cls)
        if cls in HALVES
        else data.any(cls, THREADS)
    )


def places_model(result):
    count = -(-SIZE // WARP.get())
    for number, lanes in enumerate(warps((14, 22), (7, 11))):
        for lane, i in lanes.items():
            result.reshape(-1, 4)[i] = WARP.get(), number % count, lane, mask(lanes)


@case(lambda d: (out(lw.u64, shape=(14, 22, 4)),), (14, 22), model=places_model, group=(7, 11))
def places(result):
    row = result[lw.index2()]
    row[0], row[1], row[2], row[3] = lw.warp.size(), lw.warp.id(), lw.warp.lane(), lw.warp.active()


def shuffles_model(keys, x, sources, result):
    for lanes in warps(THREADS, SIZE, keys):
        for lane, i in lanes.items():
            wanted = min(lanes), int(sources[i]), lane - 3, lane + int(keys[i]), lane ^ 5
            result[:, i] = x[[lanes.get(source, i) for source in wanted]]


def shuffles_arguments(data, x):
    return some_keys(data), x, data.between(-2, 67, shape=THREADS), np.zeros((5, THREADS), x.dtype)


@for_types(
    (lw.bool, *NUMBERS, *HALVES, lw.c64, lw.c128),
    lambda d, t: shuffles_arguments(d, some_values(d, t)),
    model=shuffles_model,
    **LAUNCH,
)
@case(
    lambda d: shuffles_arguments(d, d.records(lw.dtype(Mixed), THREADS)),
    variant="struct",
    model=shuffles_model,
    **LAUNCH,
)
def shuffles(keys, x, sources, result):
    i = lw.index()
    if keys[i]:
        result[0, i] = lw.warp.first(x[i])
        result[1, i] = lw.warp.shuffle(x[i], sources[i])
        result[2, i] = lw.warp.shuffle_up(x[i], 3)
        result[3, i] = lw.warp.shuffle_down(x[i], keys[i])
        result[4, i] = lw.warp.shuffle_xor(x[i], 5)


def matches_model(keys, x, result):
    for lanes in warps(THREADS, SIZE, keys):
        for i in lanes.values():
            same = [lane for lane, j in lanes.items() if x[j].tobytes() == x[i].tobytes()]
            result[:, i] = mask(same), len(same) == len(lanes)


def few_values(data, values):
    """The last warp has one value throughout."""
    chosen = data.between(0, len(values), shape=THREADS)
    chosen[-13:] = 2
    return some_keys(data), values[chosen], out(lw.u64, 2, shape=THREADS)


@for_types(
    (lw.f16, lw.f32, lw.f64, lw.c64),
    lambda d, t: few_values(d, np.array([0.0, -0.0, np.nan, 1], t)),
    model=matches_model,
    **LAUNCH,
)
@for_types(
    (lw.bool, lw.i8, lw.u64),
    lambda d, t: few_values(d, np.array([0, 1, 2**32, -1]).astype(t)),
    model=matches_model,
    **LAUNCH,
)
@case(
    lambda d: few_values(d, np.array([(1, 1), (1, 2), (2, 1)], lw.dtype(Affine))),
    variant="struct",
    model=matches_model,
    **LAUNCH,
)
def matches_compare_bits(keys, x, result):
    i = lw.index()
    if keys[i]:
        result[0, i], result[1, i] = lw.warp.match_any(x[i]), lw.warp.match_all(x[i])


def votes_model(keys, result):
    for arm in (keys % 2 == 0, keys % 2 == 1):
        for lanes in warps(THREADS, SIZE, arm):
            large = [lane for lane, i in lanes.items() if keys[i] > 1]
            for i in lanes.values():
                result[:3, i] = mask(large), any(keys[[*lanes.values()]] == 3), keys[i] % 2
    for lanes in warps(THREADS, SIZE):
        result[3, [*lanes.values()]] = mask(lanes)


def vote(key):
    return lw.warp.ballot(key > 1), lw.warp.any(key == 3), lw.warp.all(key)


@case(lambda d: (some_keys(d), out(lw.u64, 4, shape=THREADS)), model=votes_model, **LAUNCH)
def votes_in_both_arms(keys, result):
    i = lw.index()
    if keys[i] % 2:
        result[0, i], result[1, i], result[2, i] = vote(keys[i])
    else:
        result[0, i], result[1, i], result[2, i] = vote(keys[i])
    result[3, i] = lw.warp.active()


def rounds_model(keys, result):
    for k in range(3):
        for lanes in warps(THREADS, SIZE, (keys > k) & ((np.arange(THREADS) + k) % 3 > 0)):
            result[k, [*lanes.values()]] = mask(lanes)
        for lanes in warps(THREADS, SIZE, keys == k):
            result[3, [*lanes.values()]] = mask(lanes)


@case(lambda d: (some_keys(d), out(lw.u64, 4, shape=THREADS)), model=rounds_model, **LAUNCH)
def lanes_are_together_by_round(keys, result):
    i = lw.index()
    for k in range(3):
        if keys[i] == k:
            result[3, i] = lw.warp.active()
            break
        if (i + k) % 3 == 0:
            continue
        result[k, i] = lw.warp.active()


def collectives_model(keys, x, result):
    for lanes in warps(THREADS, SIZE, keys):
        own = [*lanes.values()]
        result[0, own] = prefixes(x[own], operator.add)[-1]
        result[1, own] = min(x[own])
        result[2, own] = prefixes(x[own], max)
        result[3, own] = prefixes(x[own], operator.add, x.dtype.type(0))[:-1]


def addable(data, cls):
    """Integers wrap, and whole numbers this small add up exactly as floats."""
    if np.dtype(cls).kind in "iu":
        return data.any(cls, THREADS)
    return data.between(-7, 8, shape=THREADS).astype(cls)


@for_types(
    (*NUMBERS, *HALVES),
    lambda d, t: (some_keys(d), addable(d, t), out(t, 4, shape=THREADS)),
    model=collectives_model,
    **LAUNCH,
)
def collectives(keys, x, result):
    i = lw.index()
    if keys[i]:
        result[0, i] = lw.warp.reduce(x[i], operator.add)
        result[1, i] = lw.warp.reduce(x[i], min)
        result[2, i] = lw.warp.scan(x[i], max)
        result[3, i] = lw.warp.scan(x[i], operator.add, exclusive=True)


def in_order_model(keys, maps, result):
    for lanes in warps(THREADS, SIZE, keys):
        own = [*lanes.values()]
        result[0, own], result[1, own] = composed(maps[own])[-1], composed(maps[own])
        result[2, own] = composed(maps[own], (3, 5))[:-1]


@case(
    lambda d: (some_keys(d), some_maps(d, THREADS), np.zeros((3, THREADS), lw.dtype(Affine))),
    model=in_order_model,
    **LAUNCH,
)
def operands_stay_in_order(keys, maps, result):
    i = lw.index()
    if not keys[i]:
        return
    result[0, i] = lw.warp.reduce(maps[i], then)
    result[1, i] = lw.warp.scan(maps[i], then)
    result[2, i] = lw.warp.scan(maps[i], then, exclusive=True, initial=Affine(3, 5))


def nans_model(keys, x, result):
    for lanes in warps(THREADS, SIZE, keys):
        own = [*lanes.values()]
        result[0, own], result[1, own] = max(x[own]), prefixes(x[own], min)


def with_nans(data, cls):
    """The first lane that is here has a NaN in the first warp, and a number in the last."""
    keys = some_keys(data)
    x = np.where(data.any(lw.bool, THREADS), np.nan, data.between(-99, 99, lw.f64, THREADS))
    keys[[0, 1, 64]], x[[1, 64]] = (0, 1, 1), (np.nan, 0)
    return keys, x.astype(cls), out(cls, 2, shape=THREADS)


@for_types(FLOATS, with_nans, model=nans_model, **LAUNCH)
def only_a_leading_nan_is_kept(keys, x, result):
    i = lw.index()
    if keys[i]:
        result[0, i], result[1, i] = lw.warp.reduce(x[i], max), lw.warp.scan(x[i], min)


def zeros_model(x, result):
    for lanes in warps(THREADS, SIZE):
        own = [*lanes.values()]
        result[0, own], result[1, own] = min(x[own]), prefixes(x[own], max)
        result[2, own] = prefixes(x[own], lambda a, b: a if a < b else b)
        result[3, own] = prefixes(x[own], lambda a, b: b if a <= b else a)[-1]


@for_types(
    FLOATS,
    lambda d, t: (np.where(d.any(lw.bool, THREADS), t(0.0), t(-0.0)), out(t, 4, shape=THREADS)),
    model=zeros_model,
    **LAUNCH,
)
def ties_go_as_the_operator_says(x, result):
    i = lw.index()
    result[0, i], result[1, i] = lw.warp.reduce(x[i], min), lw.warp.scan(x[i], max)
    result[2, i] = lw.warp.scan(x[i], lambda a, b: a if a < b else b)
    result[3, i] = lw.warp.reduce(x[i], lambda a, b: b if a <= b else a)


def butterfly_model(x, result):
    result[:] = x.sum(dtype=x.dtype)


@case(
    lambda d: (d.any(lw.i32, 1024), out(lw.i32, shape=1)), 1024, model=butterfly_model, group=1024
)
def two_levels_of_butterflies(x, result):
    def across(value):
        for distance in (32, 16, 8, 4, 2, 1):
            if distance < lw.warp.size():
                value += lw.warp.shuffle_xor(value, distance)
        return value

    totals, lane = lw.group.shared(1024 // lw.warp.size(), lw.i32), lw.warp.lane()
    totals[lw.warp.id()] = across(x[lw.index()])
    lw.group.barrier()
    if lw.warp.id() == 0:
        result[0] = across(totals[lane] if lane < len(totals) else 0)


def barrier_model(x, result):
    for lanes in warps(THREADS, SIZE):
        result[[*lanes.values()]] = x[[lanes.get(lane + 1, lanes[0]) for lane in lanes]]


@case(lambda d: (d.any(lw.i32, THREADS), out(lw.i32, shape=THREADS)), model=barrier_model, **LAUNCH)
def a_barrier_orders_memory(x, result):
    row, lane = lw.group.shared((3, lw.warp.size()), lw.i32)[lw.warp.id()], lw.warp.lane()
    row[lane] = x[lw.index()]
    lw.warp.barrier()
    result[lw.index()] = row[(lane + 1) % lw.popcount(lw.warp.active())]
