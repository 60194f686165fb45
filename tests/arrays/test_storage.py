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
