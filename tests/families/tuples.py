"""Tuples: building, unpacking, indexing and iterating."""

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out

OFFSETS = ((-1, 0.25), (0, 0.5), (1, 0.25))
GRID = ((1, 2, 3), (4, 5, 6))


@case(lambda d: (d.any(lw.i32), d.any(lw.f32), out(lw.f64, 6)))
def unpacking(x, y, result):
    i = lw.index()
    nested = x[i], (y[i], i), 0.1
    a, (b, c), d = nested
    first, *middle, last = a, b, c, d
    result[0, i], result[1, i] = first, last
    result[2, i], result[3, i] = middle
    result[4, i] = nested[1][-1]
    result[5, i] = len(nested) + len(middle)


@case(lambda d: (d.between(0, 9, shape=(3, N)), out(lw.i32, 5)))
def operations(x, result):
    i = lw.index()
    t = x[0, i], x[1, i], x[2, i]
    joined = t[1:] + t[::-1] + (i,) * 2
    result[0, i] = joined[2] * joined[-1] + len(joined)
    result[1, i] = t[:2] == t[1:]
    result[2, i] = t[:2] < t[1:]
    result[3, i] = t != (x[0, 0], t[1], t[2])
    result[4, i] = t[:2] >= (4, 4)


@case(lambda d: (d.any(lw.f32, (3, N)), d.between(0, 3), out(lw.f32), out(lw.i32)))
def run_time_index(x, which, real, whole):
    i = lw.index()
    real[i] = (x[0, i], x[1, i], x[2, i])[which[i]]
    whole[i] = GRID[i % 2][which[i]]


@case(lambda d: (d.between(-9, 9, lw.f32), out(lw.f32), out(lw.f64)))
def iteration(x, smooth, total):
    i = lw.index()
    for step, weight in OFFSETS:
        if not 0 <= i + step < N:
            continue
        smooth[i] += weight * x[i + step]
    for item in (i, x[i], 0.1):
        if item < -5:
            break
        total[i] += item


@case(lambda d: ((2, (0.5, lw.i8(-3))), (d.any(lw.f32), out(lw.f32))))
def as_arguments(settings, arrays):
    i = lw.index()
    count, (scale, offset) = settings
    source, target = arrays
    target[i] = source[i] * scale + offset - count


@case(lambda d: (d.any(lw.i16, (3, 67)), out(lw.i16, shape=(67, 3))), (3, 67))
def as_indices(x, result):
    place = lw.index2()
    result[place[::-1]] = x[place]
