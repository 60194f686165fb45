"""Arrays whose elements are not aligned, which a GPU cannot load or store whole."""

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import N, out


def moved(array, distance):
    """Equal values, so many bytes into an allocation."""
    copy = np.zeros(array.nbytes + distance, np.uint8)[distance:].view(array.dtype)
    copy[...] = array.ravel()
    return copy.reshape(array.shape)


def whole_numbers(data, cls):
    return data.any(cls) if np.dtype(cls).kind in "iu" else data.between(-99, 99).astype(cls)


@for_types(
    (lw.i16, lw.f16, lw.u32, lw.i64, lw.f64, lw.c64),
    lambda d, t: (moved(whole_numbers(d, t), 1), moved(out(t), lw.sizeof(t) // 2), d.permutation()),
)
def by_one_byte_and_by_half_an_element(x, result, order):
    i = lw.index()
    result[i] += x[order[i]]


PACKED = np.dtype([("tag", "u1"), ("weight", "f4"), ("count", "i8"), ("code", "u2"), ("ok", "?")])
ODD = np.dtype([("weight", "f4"), ("count", "i8"), ("tag", "u1")])


@case(lambda d: (d.records(PACKED), d.records(PACKED), d.records(ODD)))
def packed_records(x, copies, odd):
    """`odd` starts aligned, and only its stride puts the later elements out."""
    i = lw.index()
    copies[N - 1 - i] = x[i]
    if x[i].ok:
        odd[i].weight = x[i].weight + odd[i].weight
    odd[i].count = x[i].count * 2**33 + x[i].code


@case(lambda d: (d.any(lw.u8, 8 * N + 8), 3, out(lw.u64, 3)))
def views_from_any_byte(data, start, result):
    i = lw.index()
    result[0, i] = data[1 : 1 + 4 * N].view(lw.u32)[i]
    result[1, i] = data[start : start + 8 * N].view(lw.u64)[i]
    result[2, i] = data[i : i + 2].view(lw.u16)[0]


@case(lambda d: (d.any(lw.u32), out(lw.u8, shape=(N, 7))))
def stores_through_a_view(x, rows):
    i = lw.index()
    rows[i, i % 4 : i % 4 + 4].view(lw.u32)[0] = x[i]


@case(lambda d: (d.any(lw.u32), out(lw.u32)))
def in_a_local_array(x, result):
    i, data = lw.index(), lw.local(12, lw.u8)
    data[i % 5 : i % 5 + 4].view(lw.u32)[0] = x[i]
    result[i] = data[1:5].view(lw.u32)[0]


@case(lambda d: (d.any(lw.f32), moved(d.any(lw.f32), 2), out(lw.f32)))
def a_choice_of_arrays(aligned, unaligned, result):
    i = lw.index()
    result[i] = (aligned if i % 3 else unaligned)[i]


@for_types((lw.f32, lw.u64), lambda d, t: (moved(d.any(t), 1), moved(out(t), 3)))
def streaming(x, result):
    lw.store_streaming(result, lw.index(), lw.load_streaming(x, lw.index()))
