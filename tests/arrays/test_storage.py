"""Arrays that kernels make: sizes known only at run time, aliases, lifetimes and limits."""

import numpy as np

import lanewise as lw
from tests.arrays.support import agree, floats, integers


def _grown(values, count):
    larger = np.empty(2 * len(values), values.dtype)
    larger[:count] = values[:count]
    return larger


def _carried(row, sizes):
    n, rounds = sizes[0], sizes[1]
    x = row[:n] * 1.0
    first = x
    previous, current = np.zeros(n), np.ones(n)
    small = np.array((1.0, 2.0, 3.0))
    log, count = np.empty(1, np.int32), 0
    for k in range(rounds):
        x = x[::-1] + 2 * x
        previous, current = current, np.zeros(n)
        current += previous[::-1] + row[k]
        small = small[::-1] * row[k] + small
        for j in range(n):
            if count == len(log):
                log = _grown(log, count)
            log[count] = j + k
            count += 1
    first[:1] = 7
    table = np.zeros((n, rounds), np.complex64) + row[:rounds] * 1j
    return x, first, previous, current, small, log[:count], table, lw.local((n, 2), lw.i16)


def test_arrays_are_carried_swapped_and_grown_as_in_python(device):
    agree(device, _carried, floats(37, 40), integers(37, 2, low=0, high=12), math="exact")


def _positive(x):
    if x[0] > 0:
        return x
    return -x


def _merged(row, other, sizes):
    x = row
    for k in range(sizes[1] % 4):
        x[k] += 1
        x = x[::-1] * 2 + other
    y = other[::2] if sizes[0] > 5 else np.zeros(3)
    y[1] = 9
    y[1:] = y[:-1]
    z = _positive(row)
    z[2:] = row[:-2]
    pair = (other, np.ones(len(other)))
    for _ in range(sizes[0]):
        pair = pair[1], pair[0]
        pair[0][1:] += pair[1][:-1]
    return x, y, z, pair[0], (row, y)[sizes[0] % 2]


def test_a_variable_may_be_an_argument_or_a_new_array(device):
    agree(device, _merged, floats(37, 9), floats(37, 9, seed=1), integers(37, 2, low=0, high=12))


def test_threads_update_an_argument_through_a_variable_that_may_be_a_new_array(device):
    @lw.kernel(device=device)
    def count(keys, totals, own):
        i = lw.index()
        bins = totals if keys[i] % 3 else np.zeros(8, np.int32)
        bins[keys[i]] += 1
        row = own[i] if keys[i] % 2 else np.zeros(2, np.int32)
        for k in range(len(row)):
            row[k] = k + i

    keys = integers(500, low=0, high=8)
    totals, own = np.zeros(8, np.int32), np.zeros((500, 4), np.int32)
    count[500](keys, totals, own)
    assert (totals == np.bincount(keys[keys % 3 > 0], minlength=8)).all()
    assert (own == (np.arange(500)[:, None] + np.arange(4)) * (keys % 2)[:, None]).all()
