"""Comparisons and boolean operators."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import NUMBERS, N, out

MIXED = ((lw.i8, lw.u8), (lw.i32, lw.u32), (lw.i64, lw.u64), (lw.u64, lw.i8), (lw.i32, lw.f32))
MIXED += ((lw.f32, lw.f64), (lw.i64, lw.f64), (lw.bool, lw.bool))


@for_types(
    [*((t, t) for t in NUMBERS), *MIXED],
    lambda d, s, t: (*d.pairs(s, t), out(lw.bool, 8)),
    warns=True,
)
def operators(x, y, result):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i] = a < b
    result[1, i] = a <= b
    result[2, i] = a > b
    result[3, i] = a >= b
    result[4, i] = a == b
    result[5, i] = a != b
    result[6, i] = not a < b
    result[7, i] = a == a


@for_types((lw.i8, lw.u8, lw.u32, lw.u64), lambda d, t: (d.any(t), -5, 2**40, out(lw.bool, 7)))
def with_ints_that_do_not_fit(x, negative, large, result):
    i = lw.index()
    result[0, i] = x[i] > negative
    result[1, i] = x[i] < large
    result[2, i] = x[i] == -1
    result[3, i] = x[i] < 300
    result[4, i] = x[i] >= i - 100
    result[5, i] = negative != x[i]
    result[6, i] = x[i] <= 2**32


@case(lambda d: (*(d.between(-2, 3) for _ in range(3)), out(lw.bool, 5)))
def chains(x, y, z, result):
    i = lw.index()
    a, b, c = x[i], y[i], z[i]
    result[0, i] = a < b < c
    result[1, i] = a <= b != c
    result[2, i] = a == b == c
    result[3, i] = -1 <= a < b > c >= -1
    result[4, i] = 0 < i < N - 1 > a


@for_types((lw.i32, lw.f32, lw.bool), lambda d, t: (*d.pairs(t), out(t, 4), out(lw.bool, 2)))
def boolean_operators(x, y, value, truth):
    i = lw.index()
    a, b = x[i], y[i]
    value[0, i] = a and b
    value[1, i] = a or b
    value[2, i] = (a and b) or x[N - 1 - i]
    value[3, i] = b if a else a
    truth[0, i] = not a
    truth[1, i] = bool(a) != bool(b)


@case(lambda d: (d.between(-2, 6), d.between(0, 4), out(lw.bool, 2)))
def membership(x, y, result):
    i = lw.index()
    result[0, i] = x[i] in (1, 3, y[i])
    result[1, i] = x[i] not in (0, -1)
