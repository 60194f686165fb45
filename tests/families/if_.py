"""Uniform and divergent branches."""

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


@case(lambda d: (np.arange(N, dtype=lw.i32) // 70 - 1, out(lw.i32)), variant="runs")
@case(lambda d: (d.between(-3, 4), out(lw.i32)), variant="mixed")
def ladder(x, result):
    i = lw.index()
    if x[i] < 0:
        result[i] = -1
    elif x[i] == 0:
        pass
    elif x[i] == 1:
        result[i] = i
    else:
        result[i] += x[i]


@case(lambda d: (d.between(0, 16), True, out(lw.i32)), variant="on")
@case(lambda d: (d.between(0, 16), False, out(lw.i32)), variant="off")
def uniform_within_divergent(x, flag, result):
    i = lw.index()
    v = x[i]
    if v & 1:
        if flag:
            v += 100
            if v & 2:
                v *= 3
        else:
            result[i] = 0
    elif flag and v & 4:
        v = -v
    result[i] += v


@case(lambda d: (d.between(0, 8), out(lw.i32, 3)))
def early_returns(x, result):
    i = lw.index()
    if x[i] == 0:
        return
    result[0, i] = 1
    if x[i] & 1:
        if x[i] & 2:
            return
        result[1, i] = 2
    result[2, i] = 3


@case(lambda d: (d.any(lw.f32, 100), out(lw.f32, shape=100)))
def more_threads_than_elements(x, result):
    i = lw.index()
    if i >= len(x):
        return
    result[i] = x[i]


@case(lambda d: (d.between(-500, 500), d.any(lw.f32, 50), out(lw.f32, 2)))
def guarded_gather(where, table, result):
    i = lw.index()
    j = where[i]
    if 0 <= j < len(table):
        result[0, i] = table[j]
    result[1, i] = table[j] if j >= 0 and j < 50 else table[0]


@case(lambda d: (d.between(-9, 9, lw.f32, (7, 71)), out(lw.f32, shape=(7, 71))), (7, 71))
def edges(image, result):
    row, column = lw.index2()
    height, width = image.shape
    if 0 < row < height - 1 and 0 < column < width - 1:
        across = image[row, column - 1] + image[row, column + 1]
        result[row, column] = across + image[row - 1, column] + image[row + 1, column]
    elif column == width - 1:
        result[row, column] = image[row, column]


@case(lambda d: (d.between(0, 9), out(lw.i32)))
def walrus(x, result):
    i = lw.index()
    if (twice := 2 * x[i]) > 6 and (rest := twice % 3):
        result[i] = twice + rest
    else:
        result[i] = -twice


@case(lambda d: (d.between(0, 9), out(lw.i32, shape=3)))
def one_thread_stores(x, result):
    i = lw.index()
    if i == 130:
        result[0] = x[i]
    if x[i] > 100:
        result[1] = 5
