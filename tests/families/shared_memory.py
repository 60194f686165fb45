"""Shared arrays: of every type, sized by constants or by arguments, and in the usual patterns."""

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.families._teams import Affine, some_maps
from tests.harness.data import out

SIZE, THREADS = 37, 74


def reverse_model(x, result):
    result[:] = x.reshape(-1, SIZE)[:, ::-1].ravel()


def some_values(data, cls):
    return data.between(0, 2 if cls is lw.bool else 90, cls, THREADS), out(cls, shape=THREADS)


@for_types(
    (lw.bool, lw.u8, lw.i16, lw.f16, lw.f32, lw.i64, lw.c128),
    some_values,
    THREADS,
    model=reverse_model,
    group=SIZE,
)
@case(
    lambda d: (some_maps(d, THREADS), np.zeros(THREADS, lw.dtype(Affine))),
    THREADS,
    variant="struct",
    model=reverse_model,
    group=SIZE,
)
def reverse(x, result):
    tile, t = lw.group.shared(SIZE, x.dtype), lw.group.thread()
    tile[t] = x[lw.index()]
    lw.group.barrier()
    result[lw.index()] = tile[::-1][t]


def transpose_model(x, result):
    result[:] = x.T


@case(
    lambda d: (d.any(lw.f32, (10, 19)), out(lw.f32, shape=(19, 10))),
    (16, 24),
    model=transpose_model,
    group=(8, 8),
)
def transpose_with_ragged_edges(x, result):
    tile, a, b = lw.group.shared((8, 9), lw.f32), lw.group.thread(0), lw.group.thread(1)
    row, column = lw.index2()
    if row < x.shape[0] and column < x.shape[1]:
        tile[a, b] = x[row, column]
    lw.group.barrier()
    row, column = 8 * lw.group.id(1) + a, 8 * lw.group.id(0) + b
    if row < result.shape[0] and column < result.shape[1]:
        result[row, column] = tile[b, a]


def product_model(a, b, result):
    result[:] = a @ b


def tiled_product(a, b, result):
    size = lw.group.size(0)
    left, right = lw.group.shared((size, size), lw.f32), lw.group.shared((size, size), lw.f32)
    (row, column), y, x = lw.index2(), lw.group.thread(0), lw.group.thread(1)
    total = lw.f32(0)
    for start in range(0, a.shape[1], size):
        left[y, x] = a[row, start + x] if start + x < a.shape[1] else 0
        right[y, x] = b[start + y, column] if start + y < a.shape[1] else 0
        lw.group.barrier()
        for k in range(size):
            total += left[y, k] * right[k, x]
        lw.group.barrier()
    result[row, column] = total


def whole_numbers(data, *shape):
    """Floats that add up exactly, in any order."""
    return data.between(1, 9, shape=shape).astype(lw.f32)


for _size, _shape in [(5, (10, 15)), (16, (16, 16))]:
    case(
        lambda d, s=_shape: (
            whole_numbers(d, s[0], 19),
            whole_numbers(d, 19, s[1]),
            out(lw.f32, shape=s),
        ),
        _shape,
        variant=str(_size),
        model=product_model,
        group=(_size, _size),
    )(tiled_product)


def tree_model(x, result):
    result[:] = x.sum()


@case(lambda d: (whole_numbers(d, 1024), out(lw.f32, shape=1)), 1024, model=tree_model, group=1024)
def tree_reduction(x, result):
    partial, t = lw.group.shared(lw.group.size(), lw.f32), lw.group.thread()
    partial[t] = x[lw.index()]
    reach = lw.group.size() // 2
    while reach:
        lw.group.barrier()
        if t < reach:
            partial[t] += partial[t + reach]
        reach //= 2
    if t == 0:
        result[lw.group.id()] = partial[0]


def scan_model(x, length, result):
    result[:] = x.reshape(-1, length).cumsum(1).ravel()


@case(
    lambda d: (d.any(lw.i64, THREADS), SIZE, out(lw.i64, shape=THREADS)),
    THREADS,
    model=scan_model,
    group=SIZE,
)
def swapped_buffers(x, length, result):
    front, back = lw.group.shared(length, lw.i64), lw.group.shared(SIZE, lw.i64)
    t, reach = lw.group.thread(), 1
    front[t] = x[lw.index()]
    while reach < length:
        lw.group.barrier()
        back[t] = front[t] + (front[t - reach] if t >= reach else 0)
        front, back, reach = back, front, 2 * reach
    result[lw.index()] = front[t]


def window_model(x, weights, radius, result):
    result[:] = np.correlate(x, weights[: 2 * radius + 1])


@case(
    lambda d: (
        whole_numbers(d, THREADS + 6),
        d.between(1, 9, lw.u8, 9),
        3,
        out(lw.f32, shape=THREADS),
    ),
    THREADS,
    model=window_model,
    group=SIZE,
)
def two_arrays_sized_by_arguments(x, weights, radius, result):
    taps = lw.group.shared(2 * radius + 1, lw.u8)
    tile = lw.group.shared(SIZE + 2 * radius, lw.f32)
    t = lw.group.thread()
    if t < len(taps):
        taps[t] = weights[t]
    for k in range(t, len(tile), SIZE):
        tile[k] = x[lw.group.id() * SIZE + k]
    lw.group.barrier()
    result[lw.index()] = sum(tile[t + k] * taps[k] for k in range(len(taps)))


def published(value):
    tile = lw.group.shared(SIZE, lw.i32)
    tile[lw.group.thread()] = value
    return tile


def two_calls_model(x, result):
    rows = x.reshape(-1, SIZE)
    result[:] = (np.roll(rows, -1, 1) + 1000 * rows[:, :1]).ravel()


@case(lambda d: some_values(d, lw.i32), THREADS, model=two_calls_model, group=SIZE)
def each_call_has_its_own_array(x, result):
    i = lw.index()
    ones, thousands = published(x[i]), published(1000 * x[i])
    lw.group.barrier()
    result[i] = ones[(lw.group.thread() + 1) % SIZE] + thousands[0]


def rotate_model(x, result):
    for block in (slice(0, 2), slice(2, 4)):
        result[block] = x[block][::-1, ::-1, ::-1]


@case(
    lambda d: (d.any(lw.i16, (4, 3, 7)), out(lw.i16, shape=(4, 3, 7))),
    (4, 3, 7),
    model=rotate_model,
    group=(2, 3, 7),
)
def three_dimensions(x, result):
    cube = lw.group.shared((7, 3, 2), lw.i16)
    a, b, c = lw.group.thread(0), lw.group.thread(1), lw.group.thread(2)
    cube.T[a, b, c] = x[lw.index3()]
    lw.group.barrier()
    result[lw.index3()] = cube[6 - c, 2 - b, 1 - a]


def histogram_model(x, result):
    result += np.bincount(x % 11, minlength=11).astype(lw.i32)


@case(
    lambda d: (d.between(0, 99, shape=THREADS), out(lw.i32, shape=11)),
    THREADS,
    model=histogram_model,
    group=SIZE,
)
def histogram(x, result):
    counts, t = lw.group.shared(11, lw.i32), lw.group.thread()
    if t < 11:
        counts[t] = 0
    lw.group.barrier()
    lw.atomic.add(counts, x[lw.index()] % 11, 1)
    lw.group.barrier()
    if t < 11:
        lw.atomic.add(result, t, counts[t])
