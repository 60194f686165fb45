"""Arrays whose sizes come from the arguments or from the data, and so are in scratch memory."""

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


@lw.struct
class Entry:
    key: lw.u8
    value: lw.f32
    weight: lw.i16


@case(lambda d: (d.between(0, 9, lw.i32), 300, out(lw.i32)))
def from_an_argument(x, count, result):
    i = lw.index()
    own = lw.local(count, lw.i32)
    own[x[i]] = i
    result[i] = own[i % 9]


@case(lambda d: (d.between(-9, 9, lw.f32, (N, 40)), d.between(1, 40), out(lw.f32, 2)))
def from_the_data(rows, lengths, result):
    i = lw.index()
    row = rows[i, : lengths[i]] * 2
    chosen = row[row > 0]
    result[0, i], result[1, i] = len(chosen), chosen[::-1][0] if len(chosen) else row[0]


@case(lambda d: (d.between(0, 6), d.between(-9, 9, lw.i32, (N, 35)), out(lw.i32)))
def carried_round_a_loop(rounds, rows, result):
    i = lw.index()
    x = rows[i]
    for _ in range(rounds[i]):
        x = x[1:] - x[:-1]
    result[i] = x[i % len(x)]


@case(lambda d: (d.between(1, 50), out(lw.i64, 2)))
def accessed_in_several_sizes(counts, result):
    i = lw.index()
    entries = np.empty(counts[i], lw.dtype(Entry))
    entries["weight"], entries["key"] = i, 1
    entries["key"][i % counts[i]] = 3
    result[0, i] = int(entries["key"][0]) + int(entries["weight"][counts[i] - 1])
    raw = np.arange(4 * counts[i] + 1).astype(np.uint8)
    result[1, i] = raw[1:].view(np.uint32)[i % counts[i]]
