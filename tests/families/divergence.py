"""Warp operations where a vendor's compiler would not keep the lanes together by itself."""

import operator

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.families._teams import WARP, groups, mask, warps
from tests.harness.data import out

# With 32 lanes or 64, the last warp of each group has three.
SIZE, THREADS = 67, 134
LAUNCH = {"shape": THREADS, "group": SIZE}


def keys_and(rows):
    return lambda d: (d.between(0, 6, shape=THREADS), out(lw.u64, rows, shape=THREADS))


def note_masks(row, present):
    """Give each thread that is present the lanes of its warp that are."""
    for lanes in warps(THREADS, SIZE, present):
        row[[*lanes.values()]] = mask(lanes)


def by_key_model(keys, result):
    for key in range(6):
        note_masks(result[0], keys == key)


@case(keys_and(1), model=by_key_model, **LAUNCH)
def ballot_just_before_a_break(keys, result):
    i, k = lw.index(), 0
    while True:
        if keys[i] == k:
            result[0, i] = lw.warp.ballot(True)
            break
        k += 1


def lanes_with(key):
    for k in range(6):
        if key == k:
            return lw.warp.active()
    return lw.u64(0)


def rejoining_model(keys, result):
    by_key_model(keys, result)
    note_masks(result[1], keys >= 0)


@case(keys_and(2), model=rejoining_model, **LAUNCH)
def ballot_just_before_a_return(keys, result):
    i = lw.index()
    result[0, i] = lanes_with(keys[i])
    result[1, i] = lw.warp.active()


@case(keys_and(1), model=by_key_model, **LAUNCH)
def peeling_one_key_a_round(keys, result):
    i = lw.index()
    while True:
        if lw.warp.first(keys[i]) == keys[i]:
            result[0, i] = lw.warp.active()
            return


def equal_arms_model(keys, result):
    for arm in (keys < 2, (keys >= 2) & (keys < 4), keys >= 4):
        note_masks(result[0], arm)


@case(keys_and(1), model=equal_arms_model, **LAUNCH)
def equal_arms_stay_apart(keys, result):
    i = lw.index()
    match keys[i] // 2:
        case 0:
            found = lw.warp.active()
        case 1:
            found = lw.warp.active()
        case _:
            found = lw.warp.active()
    result[0, i] = found


def nested_model(keys, result):
    result[:2] = 0
    for outer in range(5):
        for inner in range(4):
            here = (keys > outer) & (np.arange(THREADS) % 5 > inner) & (keys != inner + 2)
            for lanes in warps(THREADS, SIZE, here):
                own = [*lanes.values()]
                result[0, own] += np.uint64(sum(own))
                result[1, own] += np.array([lanes.get(n ^ 1, i) for n, i in lanes.items()], lw.u64)
    note_masks(result[2], keys >= 0)


@case(keys_and(3), model=nested_model, **LAUNCH)
def nested_loops_of_differing_lengths(keys, result):
    i, sums, neighbours = lw.index(), 0, 0
    for _ in range(keys[i]):
        for inner in range(i % 5):
            if keys[i] == inner + 2:
                continue
            sums += lw.warp.reduce(i, operator.add)
            neighbours += lw.warp.shuffle_xor(i, 1)
    result[0, i], result[1, i], result[2, i] = sums, neighbours, lw.warp.active()


def loop_else_model(keys, result):
    note_masks(result[0], keys >= 3)
    for k in range(3):
        note_masks(result[1], keys >= k)


@case(keys_and(2), model=loop_else_model, **LAUNCH)
def the_else_of_a_loop(keys, result):
    i = lw.index()
    for k in range(3):
        result[1, i] = lw.warp.active()
        if keys[i] == k:
            break
    else:
        result[0, i] = lw.warp.active()


def skipped_model(keys, result):
    note_masks(result[0], keys > 3)
    result[0, keys <= 3] = 0
    for lanes in warps(THREADS, SIZE, keys < 5):
        own = [*lanes.values()]
        result[1, own] = (keys[own] < 5).all()
    result[1, keys == 5] = 0


@case(keys_and(2), model=skipped_model, **LAUNCH)
def in_operands_that_some_lanes_skip(keys, result):
    i = lw.index()
    result[0, i] = lw.warp.active() if keys[i] > 3 else lw.u64(0)
    result[1, i] = keys[i] < 5 and lw.warp.all(keys[i] < 5)


def uneven_warps_model(keys, result):
    for members in groups(THREADS, SIZE):
        for lanes in warps(SIZE, SIZE):
            own = members[[*lanes.values()]]
            result[0, own] = keys[own].max() * keys[own].sum()
        result[1, members] = result[0, members[::-1]]


@case(keys_and(2), model=uneven_warps_model, **LAUNCH)
def warps_that_loop_apart_meet_at_a_barrier(keys, result):
    i, t, total = lw.index(), lw.group.thread(), lw.i32(0)
    for _ in range(lw.warp.reduce(keys[i], max)):
        total += lw.warp.reduce(keys[i], operator.add)
    tile = lw.group.shared(SIZE, lw.i32)
    tile[t] = total
    lw.group.barrier()
    result[0, i], result[1, i] = total, tile[SIZE - 1 - t]


def leaders_model(keys, counts):
    counts += np.bincount(keys).astype(lw.u32)


@case(
    lambda d: (d.between(0, 6, shape=THREADS), out(lw.u32, shape=6)), model=leaders_model, **LAUNCH
)
def one_atomic_for_each_key(keys, counts):
    key = keys[lw.index()]
    peers = lw.warp.match_any(key)
    if lw.warp.lane() == lw.ctz(peers):
        lw.atomic.add(counts, key, lw.popcount(peers))


def last_warp(x, result):
    i = lw.index()
    result[0, i], result[1, i] = lw.warp.active(), lw.warp.shuffle_down(x[i], 1)
    result[2, i], result[3, i] = lw.warp.reduce(x[i], operator.add), lw.warp.scan(x[i], max)
    result[4, i] = lw.warp.shuffle(x[i], lw.warp.size() - 1)


def last_warp_model(x, result):
    for lanes in warps(len(x), len(x) // 2):
        own = [*lanes.values()]
        result[0, own], result[1, own] = mask(lanes), x[[*own[1:], own[-1]]]
        result[2, own], result[3, own] = x[own].sum(dtype=x.dtype), np.maximum.accumulate(x[own])
        result[4, own] = x[own[-1] if len(own) == WARP.get() else own]


for _size in (1, 31, 33, 63, 64, 65):
    case(
        lambda d, n=2 * _size: (d.any(lw.u32, n), out(lw.u64, 5, shape=n)),
        2 * _size,
        variant=str(_size),
        model=last_warp_model,
        group=_size,
    )(last_warp)
