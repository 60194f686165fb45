"""Arrays that are private to a thread."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import N, out


@lw.struct
class Entry:
    key: lw.u8
    value: lw.f32


def insertion_sort(items):
    for k in range(1, len(items)):
        item, j = items[k], k
        while j > 0 and items[j - 1] > item:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


@for_types((lw.bool, lw.u8, lw.f32, lw.i64), lambda d, t: (d.any(t), out(t, 3)))
def starts_zeroed(x, result):
    i = lw.index()
    scratch = lw.local(5, x.dtype)
    scratch[i % 5] = x[i]
    result[0, i], result[1, i], result[2, i] = scratch[0], scratch[-1], scratch[i % 3]


@case(lambda d: (d.between(0, 9), out(lw.i32)))
def zeroed_in_each_round(x, result):
    i = lw.index()
    for k in range(x[i]):
        scratch = lw.local(3, lw.i32)
        scratch[k % 3] += k + 1
        result[i] += scratch[0] + 10 * scratch[1] + 100 * scratch[2]


@case(lambda d: (d.between(-9, 9, lw.f32, (N, 7)), out(lw.f32, 2)))
def sorted_by_a_helper(rows, result):
    i = lw.index()
    window = lw.local(7, lw.f32)
    for k in range(7):
        window[k] = rows[i, k]
    insertion_sort(window[: 3 + i % 5])
    result[0, i], result[1, i] = window[0], window[3]


@case(lambda d: (d.between(1, 40), out(lw.i32)))
def stack(x, result):
    i = lw.index()
    pending, top, leaves = lw.local(16, lw.i32), 1, 0
    pending[0] = x[i]
    while top:
        top -= 1
        n = pending[top]
        if n < 4:
            leaves += 1
            continue
        pending[top], pending[top + 1] = n // 2, n // 3
        top += 2
    result[i] = leaves


@case(lambda d: (d.between(-9, 9, lw.f64), out(lw.f64, 2)))
def matrix(x, result):
    i = lw.index()
    m = lw.local((2, 3), lw.f64)
    for row in range(m.shape[0]):
        for column in range(m.shape[1]):
            if (i >> column) & 1:
                m[row, column] = x[i] * row + column
    result[0, i] = m[1, 2] - m.T[1, 0]
    result[1, i] = sum(v for v in m[i % 2]) + m.reshape(6)[i % 6]


@case(lambda d: (d.between(0, 2000), out(lw.i32)))
def large(x, result):
    i = lw.index()
    table = lw.local(2000, lw.i32)
    table[x[i]] = i
    result[i] = table[x[i]] + table[x[N - 1 - i]]


@case(lambda d: (d.between(-9, 9, lw.f32), out(lw.f32)))
def of_structs(x, result):
    i = lw.index()
    entries = lw.local(3, Entry)
    entries[i % 3] = Entry(2, x[i])
    entries[1].value += 1
    result[i] = entries[0].value * entries[0].key + entries[1].value
