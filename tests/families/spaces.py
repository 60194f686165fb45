"""Constant tables, and code that meets more than one kind of memory."""

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import HALVES, N, edges, out

TYPES = (lw.bool, lw.i8, lw.u16, lw.i32, lw.i64, lw.u64, *HALVES, lw.f32, lw.f64)
SQUARES = tuple(k * k % 65521 for k in range(1000))
WEIGHTS = (0.25, -0.5, 1.0, 2.0**-20)


@for_types(TYPES, lambda d, t: (tuple(edges(t)), d.between(0, 999), out(t)))
def table_of_edge_values(table: lw.Const[tuple], keys, result):
    result[lw.index()] = table[keys[lw.index()] % len(table)]


@case(lambda d: (d.between(0, 1000), d.any(lw.f32), out(lw.i64), out(lw.f32)))
def several_tables(keys, x, whole, real):
    i = lw.index()
    whole[i] = SQUARES[keys[i]] - SQUARES[999 - i] + (2, 3, 5, 7)[i % 4]
    real[i] = x[i] * WEIGHTS[keys[i] % 4]


def total(values):
    found = lw.i32(0)
    for k in range(len(values)):
        found += values[k] * (k + 1)
    return found


def three_spaces_model(x, result):
    rows = x.reshape(-1, 5, 4)
    result.reshape(-1, 5)[:] = (rows + 20 * rows[:, ::-1] + 300 * rows) @ np.arange(1, 5)


def rows_of_four(data):
    return data.between(0, 99, shape=(15, 4)), out(lw.i32, shape=15)


@case(rows_of_four, 15, model=three_spaces_model, group=5)
def one_function_on_three_spaces(x, result):
    i, t = lw.index(), lw.group.thread()
    tile, own = lw.group.shared((5, 4), lw.i32), lw.local(4, lw.i32)
    for k in range(4):
        tile[t, k], own[k] = 20 * x[i, k], 300 * x[i, k]
    lw.group.barrier()
    result[i] = total(x[i]) + total(tile[4 - t]) + total(own)


@case(lambda d: (*(d.between(0, 99, shape=(N, 3)) for _ in "ab"), d.between(0, 4)))
def arrays_swapped_in_a_loop(a, b, rounds):
    i = lw.index()
    front, back = a[i], b[i]
    for _ in range(rounds[i]):
        for k in range(3):
            back[k] = front[k] + front[(k + 1) % 3]
        front, back = back, front


@for_types(
    (lw.bool, lw.i16, lw.f16, lw.i64, lw.f64, lw.c64),
    lambda d, t: (d.between(0, 9).astype(t), d.permutation(), out(t)),
)
def streaming(x, order, result):
    lw.store_streaming(result, order[lw.index()], lw.load_streaming(x, lw.index()))


def _many_arrays(data):
    return (*(data.between(0, 99) for _ in range(11)), tuple(range(40)), out(lw.i64))


@case(_many_arrays)
def many_arguments(a, b, c, d, e, f, g, h, j, k, m, numbers, result):
    i, found = lw.index(), 0
    for array in (a, b, c, d, e, f, g, h, j, k, m):
        found = found * 3 + int(array[i])
    result[i] = found + numbers[i % 40]
