"""Functions as values: lambdas, nested functions, closures, partials and methods."""

import functools
import operator

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out

SQUARES = np.arange(10, dtype=lw.i32) ** 2
PRIMES = (2, 3, 5, 7, 11)


@lw.struct
class Line:
    slope: lw.f32
    offset: lw.f32

    def at(self, x):
        return self.slope * x + self.offset

    def __call__(self, x):
        return -self.at(x)


def affine(scale, x, offset=0.0):
    return scale * x + offset


def scaler(factor):
    return lambda x: x * factor


def compose(outer, inner):
    def composed(x):
        return outer(inner(x))

    return composed


def fold(function, values, start):
    for value in values:
        start = function(start, value)
    return start


FUNCTIONS = {
    "lambda": lambda x: x * x - 1,
    "closure": scaler(3.0),
    "composed": compose(abs, scaler(-0.5)),
    "partial": functools.partial(affine, 2.0, offset=0.5),
    "method": Line(2, 1).at,
    "callable": Line(2, 1),
    "builtin": abs,
    "operator": operator.neg,
    "ufunc": np.floor,
}


def as_argument(function, x, result):
    i = lw.index()
    result[i] = function(x[i])


for _name, _function in FUNCTIONS.items():
    case(lambda d, f=_function: (f, d.any(lw.f32), out(lw.f32)), variant=_name)(as_argument)


@case(lambda d: (d.between(-9, 9, shape=(N, 4)), out(lw.i32, 4)))
def passed_to_helpers(rows, result):
    i = lw.index()
    first = rows[i, 0]
    result[0, i] = fold(operator.add, rows[i], first)
    result[1, i] = fold(max, rows[i], first)
    result[2, i] = fold(lambda a, b: a * 3 - b + i, rows[i], first)
    result[3, i] = fold(functools.partial(affine, offset=first), rows[i], first)


@case(lambda d: (d.between(-9, 9, lw.f32), out(lw.f32, 3)))
def returned_from_helpers(x, result):
    i = lw.index()
    by_own, by_index = scaler(x[i]), scaler(i)
    result[0, i] = by_own(2.0)
    result[1, i] = compose(by_own, by_index)(x[0])
    result[2, i] = compose(Line(x[i], 1).at, lambda v: -v)(x[1])


@case(lambda d: (d.between(0, 9), out(lw.i32, 3)))
def late_binding(x, result):
    i = lw.index()
    v = x[i]

    def current():
        return v

    def at_definition(v=v):
        return v

    result[0, i] = current()
    if i % 2:
        v += 100
    result[1, i] = current()
    result[2, i] = at_definition()


@case(lambda d: (d.between(0, 9), out(lw.i64)))
def nonlocal_counter(x, result):
    i = lw.index()
    count = 0

    def bump(step):
        nonlocal count
        if step % 3 == 0:
            return
        count += step

    for k in range(x[i]):
        bump(k)
    result[i] = count


@case(lambda d: (d.between(0, 10), out(lw.i32)))
def captured_tables(x, result):
    i = lw.index()
    result[i] = SQUARES[x[i]] + PRIMES[i % len(PRIMES)]
