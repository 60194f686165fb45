"""The `match` statement."""

from typing import NamedTuple

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


class Point(NamedTuple):
    x: int
    y: int


@case(lambda d: (d.between(-2, 9), out(lw.i32)))
def literals(x, result):
    i = lw.index()
    match x[i]:
        case 0:
            result[i] = 10
        case 1 | 2 | -1:
            result[i] = 20
        case 3 if i % 2:
            result[i] = 30
        case (4 | 5) as small:
            result[i] = small * 100
        case other if other > 6:
            result[i] = -other


@case(lambda d: (d.between(0, 3), d.between(0, 3), out(lw.i32, 2)))
def sequences(x, y, result):
    i = lw.index()
    match x[i], y[i]:
        case 0, 0:
            result[0, i] = 1
        case (0, b) | (b, 0):
            result[0, i] = 10 + b
        case (a, b) if a == b:
            result[0, i] = 20 + a
        case _:
            result[0, i] = 30
    match x[i], y[i], i:
        case (_, _):
            result[1, i] = -1
        case (1, *rest):
            result[1, i] = rest[1]
        case (*_, last):
            result[1, i] = -last


@case(lambda d: (d.between(0, 3), d.between(0, 3), out(lw.i32)))
def classes(x, y, result):
    i = lw.index()
    match Point(x[i], y[i]):
        case Point(0, 0):
            result[i] = 0
        case Point(x=0, y=b):
            result[i] = 10 + b
        case Point(a, y=2):
            result[i] = 20 + a
        case Point():
            result[i] = 30


@case(lambda d: (d.between(0, 5, lw.u8, (6, N)), out(lw.i64)))
def interpreter(code, result):
    i = lw.index()
    value = 1
    for step in range(len(code)):
        match code[step, i]:
            case 0:
                continue
            case 1:
                value += step
            case 2:
                value *= 3
            case 3 if value > 4:
                break
            case 4 if step > 3:
                return
        value += 1
    result[i] = value
