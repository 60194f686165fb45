"""Loops of every form, with uniform and divergent lengths."""

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


@case(lambda d: (d.between(1, 60, lw.i64), out(lw.i64, 2)))
def collatz(x, result):
    i = lw.index()
    n, steps, peak = int(x[i]), 0, 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        peak = max(peak, n)
        steps += 1
    result[0, i], result[1, i] = steps, peak


@case(lambda d: (out(lw.i32, shape=(5, 67)), 20), (5, 67))
def mandelbrot(counts, limit):
    row, column = lw.index2()
    cx, cy = lw.f32(column / 24 - 2), lw.f32(row / 4)
    x = y = lw.f32(0)
    n = 0
    while n < limit and x * x + y * y <= 4:
        x, y = x * x - y * y + cx, 2 * x * y + cy
        n += 1
    counts[row, column] = n


@case(lambda d: (d.between(-9, 9), d.between(-9, 9), d.between(-3, 3), out(lw.i64, 3)))
def any_range(start, stop, step, result):
    i = lw.index()
    k = rounds = total = -1
    for k in range(start[i], stop[i], int(step[i]) or 3):
        rounds += 1
        total = total * 3 + k
    result[0, i], result[1, i], result[2, i] = k, rounds, total


@case(lambda d: (d.between(0, 4, lw.i64), 2**63 - 1, out(lw.i64, 3)))
def range_at_the_limits(x, top, result):
    i = lw.index()
    for k in range(top - int(x[i]), top, 2):
        result[0, i] = k
    for k in range(-top + int(x[i]), -top - 1, -3):
        result[1, i] = k
    for k in range(-top, top, 2**62):
        result[2, i] = k


@case(lambda d: (d.between(0, 12), out(lw.i32, 2)))
def break_continue_else(x, result):
    i = lw.index()
    total = 0
    for k in range(9):
        if k == x[i]:
            break
        if (k + i) % 3 == 0:
            continue
        total += k
    else:
        total = -total
    result[0, i] = total
    n = x[i]
    while n > 0:
        n -= 2
        if n == 5:
            break
    else:
        n += 100
    result[1, i] = n


@case(lambda d: (d.between(0, 40), out(lw.i32, 2)))
def nested_exits(x, result):
    i = lw.index()
    for a in range(1, 6):
        for b in range(a, i % 7):
            if a * b == x[i]:
                break
            if a + b + 20 == x[i]:
                result[1, i] = b
                return
        else:
            continue
        result[0, i] = 10 * a + b
        break
    else:
        result[0, i] = -1
    result[1, i] = 0


@case(lambda d: (np.sort(d.between(0, 500, shape=97)), d.between(-9, 510), out(lw.i32)))
def binary_search(table, keys, result):
    i = lw.index()
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    result[i] = low


def _sparse(data):
    starts = np.append(0, np.cumsum(data.between(0, 6))).astype(lw.i32)
    columns, values = data.between(0, N, shape=starts[-1]), data.between(-1, 1, lw.f32, starts[-1])
    return starts, columns, values, data.between(-1, 1, lw.f32), out(lw.f32)


@case(_sparse)
def sparse_product(starts, columns, values, x, y):
    row = lw.index()
    total = lw.f32(0)
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k]]
    y[row] = total


@case(lambda d: (d.between(0, 9), 2**30 - 1, out(lw.i64, 3)))
def counters_pass_32_bits(x, step, result):
    i = lw.index()
    total, power, count = 0, 1, 2**31 - 4
    for _ in range(x[i]):
        total += step
        power *= 100
        count += 1
    result[0, i], result[1, i], result[2, i] = total, power, count


@case(lambda d: (d.between(0, 5), out(lw.i64, 2)))
def range_is_evaluated_once(x, result):
    i = lw.index()
    n, total = int(x[i]), 0
    for k in range(n):
        n += 1
        k *= 10
        total += k
    result[0, i], result[1, i] = n, total


@case(lambda d: (d.between(0, 9, shape=(N, 4)), d.between(0, 9, shape=6), out(lw.i32, 5)))
def iterators(rows, weights, result):
    i = lw.index()
    for v in rows[i]:
        result[0, i] = result[0, i] * 3 + v
    for k, v in enumerate(rows[i], 1):
        result[1, i] += k * v
    for v, w in zip(rows[i], weights):  # noqa: B905 (the shorter one decides)
        result[2, i] += v * w
    for v in reversed(rows[i]):
        result[3, i] = result[3, i] * 3 + v
    for k, (j, w) in enumerate(zip(reversed(range(1, i % 9, 2)), weights, strict=False)):
        result[4, i] += (k + 1) * j * w


@case(lambda d: (d.between(-9, 9, lw.f32, (3, 5)), d.between(0, 5), out(lw.f32)))
def rows_of_a_matrix(matrix, stop, result):
    i = lw.index()
    for row in matrix:
        for k, v in enumerate(row):
            if k == stop[i]:
                break
            result[i] += v
