"""Loads and stores in every pattern, on arrays of every layout."""

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import N, out

SHAPE = (5, 67)
WIDTHS = (lw.bool, lw.u8, lw.i16, lw.f32, lw.f64)


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    array.flags.writeable = False
    return array


def spread(array):
    """Equal values, in every other row and every third column of a larger array."""
    return np.repeat(np.repeat(array, 2, 0), 3, 1)[::2, ::3]


def packed_field(array):
    """Equal values, with a stride that is no multiple of their size."""
    records = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "c": (np.asarray, np.asarray),
    "fortran": (np.asfortranarray, np.asarray),
    "into_fortran": (np.asarray, np.asfortranarray),
    "reversed": (np.flip, np.fliplr),
    "strided": (spread, spread),
    "broadcast_row": (lambda a: np.broadcast_to(a[1], SHAPE), np.asarray),
    "broadcast_column": (lambda a: np.broadcast_to(a[:, 20:21], SHAPE), np.asarray),
    "read_only": (read_only, np.asarray),
    "unaligned": (unaligned, unaligned),
    "packed": (packed_field, packed_field),
}


def layouts(x, result):
    row, column = lw.index2()
    if column % 5:
        result[row, column] += x[row, column] - 2 * x[row, column * 7 % 67]


for _name, (_source, _target) in LAYOUTS.items():
    case(
        lambda d, s=_source, t=_target: (s(d.any(lw.f32, SHAPE)), t(out(lw.f32, shape=SHAPE))),
        SHAPE,
        variant=_name,
    )(layouts)


@for_types(WIDTHS, lambda d, t: (d.any(t, 5 * N), d.permutation(), out(t, 8)))
def load_patterns(x, order, result):
    i = lw.index()
    result[0, i], result[1, i] = x[i + 3], x[N - 1 - i]
    result[2, i], result[3, i] = x[2 * i + 1], x[5 * i + 4]
    result[4, i], result[5, i] = x[i // 2], x[7]
    result[6, i], result[7, i] = x[order[i]], x[min(max(i - 2, 0), N - 9)]


@for_types(WIDTHS, lambda d, t: (d.any(t), d.permutation(), out(t, 3), out(t, shape=3 * N)))
def store_patterns(x, order, result, triples):
    i = lw.index()
    result[0, N - 1 - i] = x[i]
    result[1, order[i]] = x[i]
    triples[3 * i] = x[i]
    if order[i] % 3:
        result[2, i] = x[i]
        triples[3 * i + 2] = x[0]


@case(lambda d: (d.any(lw.u8, (*SHAPE, 3)), out(lw.u8, shape=(*SHAPE, 4))), SHAPE)
def interleaved_channels(rgb, bgra):
    row, column = lw.index2()
    for channel in range(3):
        bgra[row, column, 2 - channel] = rgb[row, column, channel]


def _twice(array):
    return array, array, out(array.dtype, 2)


@case(lambda d: _twice(d.between(0, 99)))
def one_array_twice(a, b, seen):
    i = lw.index()
    seen[0, i] = b[i]
    a[i] += 1
    b[i] *= 2
    seen[1, i] = a[i]


@case(lambda d: (d.between(0, 99, shape=(N, 2)), d.between(0, 2), out(lw.i32)))
def store_then_load(pairs, which, seen):
    i = lw.index()
    pairs[i, 0] = -1
    pairs[i, which[i]] = -2
    seen[i] = pairs[i, 0]


@case(lambda d: (np.zeros(0, lw.f32), np.zeros((3, 0), lw.f32), out(lw.f32)))
def empty(x, y, result):
    i = lw.index()
    if i < len(x):
        result[i] = x[i] + x[0]
    for k in range(y.shape[1]):
        result[i] += y[0, k]
    result[i] += y.size + len(y)


@for_types((lw.u8, lw.f32), lambda d, t: (d.any(t, N + 1)[1:], out(t, 2)))
def streaming(x, result):
    i = lw.index()
    lw.store_streaming(result[0], i, lw.load_streaming(x, i))
    if i % 3:
        lw.store_streaming(result, (1, i), x[i])


@case(lambda d: (d.any(lw.f32), d.permutation(), out(lw.f32)), checks=False)
def without_checks(x, order, result):
    i = lw.index()
    if i % 4:
        result[i] = x[order[i]]
