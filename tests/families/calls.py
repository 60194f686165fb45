"""Calls to plain Python functions."""

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


def lerp(a, b, t=0.25, *, bias=0):
    return a + (b - a) * t + bias


def twice(x):
    return x + x


def first_factor(n):
    if n < 2:
        return 0
    for k in range(2, n):
        if k * k > n:
            break
        if n % k == 0:
            return k
    return n


def factor_count(n):
    count = 0
    while True:
        factor = first_factor(n)
        if factor == 0:
            return count
        n //= factor
        count += 1


def ordered(a, b):
    if a > b:
        return b, a
    return a, b


def log(trace, i, digit):
    trace[i] = trace[i] * 10 + digit
    return digit


def store_if_odd(array, i, value):
    if value % 2 == 0:
        return
    array[i] = value


def total(first, *rest):
    for value in rest:
        first += value
    return first


def power(x, n):
    return x if n == 1 else x * power(x, n - 1)


def own_element(array):
    return array[lw.index()]


@case(lambda d: (d.between(-9, 9, lw.f32), d.between(-9, 9, lw.f32), out(lw.f32, 4)))
def keywords_and_defaults(x, y, result):
    i = lw.index()
    result[0, i] = lerp(x[i], y[i])
    result[1, i] = lerp(x[i], y[i], 0.75)
    result[2, i] = lerp(t=x[i], b=y[i], a=1.0)
    result[3, i] = lerp(x[i], y[i], bias=i)


@case(lambda d: (d.any(lw.i32), d.any(lw.f32), out(lw.f64, 4)))
def one_function_many_types(x, y, result):
    i = lw.index()
    result[0, i] = twice(x[i])
    result[1, i] = twice(y[i])
    result[2, i] = twice(int(x[i]))
    result[3, i] = twice(twice(0.1))


@case(lambda d: (d.between(0, 200), out(lw.i32, 2)))
def returns_from_loops(x, result):
    i = lw.index()
    result[0, i] = first_factor(int(x[i]))
    if i % 3:
        result[1, i] = factor_count(int(x[i]))


@case(lambda d: (*d.pairs(lw.f32), out(lw.f32, 2)))
def several_results(x, y, result):
    i = lw.index()
    result[0, i], result[1, i] = ordered(x[i], y[i])


@case(lambda d: (d.between(0, 9), out(lw.i64), out(lw.i32)))
def effects_in_order(x, trace, result):
    i = lw.index()
    ordered(b=log(trace, i, 1), a=log(trace, i, 2))
    if log(trace, i, 3) < x[i] < log(trace, i, 7) or log(trace, i, 4) > 5:
        store_if_odd(result, i, x[i] + log(trace, i, 5))
    trace[i] += log(trace, i, 6)


@case(lambda d: (d.between(-9, 9, shape=(3, N)), out(lw.i32, 3)))
def starred(x, result):
    i = lw.index()
    values = x[0, i], x[1, i], x[2, i]
    result[0, i] = total(*values)
    result[1, i] = total(x[0, i])
    result[2, i] = total(values[2], *values[:2], 4)


@case(lambda d: (d.between(-3, 3, lw.f32), out(lw.f32)))
def recursion_that_ends_at_compile_time(x, result):
    result[lw.index()] = power(own_element(x), 5)
