"""Rows, columns, slices, transposes and reshapes."""

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


def checksum(view):
    total = len(view)
    for k in range(len(view)):
        total = (total * 31 + int(view[k])) % 1_000_003
    return total


def tail(view, start):
    return view[start:]


@case(lambda d: (d.any(lw.i32, (N, 3)), d.any(lw.i32, (3, N)), out(lw.i32, 2), out(lw.i32, 3)))
def rows_and_columns(tall, wide, result, written):
    i = lw.index()
    row, column = tall[i], wide[:, i]
    result[0, i] = row[0] + column[-1]
    result[1][i] = tall[i][i % 3] - wide.T[i, 1]
    written[:, i][i % 3] = row[2]


@case(lambda d: (d.any(lw.i16, 11), out(lw.i64, 9)))
def literal_slices(x, result):
    i = lw.index()
    result[0, i], result[1, i], result[2, i] = checksum(x[:]), checksum(x[3:]), checksum(x[:-2])
    result[3, i], result[4, i] = checksum(x[::-1]), checksum(x[1:9:3])
    result[5, i], result[6, i] = checksum(x[-3::-2]), checksum(x[7:2])
    result[7, i], result[8, i] = checksum(x[-50:50]), checksum(x[50:-50:-4])


@case(lambda d: (d.any(lw.i16, 11), *d.between(0, 15, shape=(3, N)), out(lw.i64, 5)))
def run_time_slices(x, low, high, steps, result):
    i = lw.index()
    step = int(steps[i]) % 7 - 3 or 4
    result[0, i] = checksum(x[low[i] : high[i]])
    result[1, i] = checksum(x[low[i] : high[i] : step])
    result[2, i] = checksum(x[::step])
    result[3, i] = checksum(x[low[i] :: step][1:][::-1])
    result[4, i] = checksum(tail(x, high[i])[:3])


@case(lambda d: (d.any(lw.f32, N + 2), out(lw.f32, shape=2 * N)))
def shifted(x, result):
    i = lw.index()
    result[::2][i] = x[2:][i] - x[:-2][i]
    result[::-2][i] = x[::-1][i]


@case(lambda d: (d.any(lw.i32, (4, 5, 6)), out(lw.i64, 6)))
def of_three_axes(x, result):
    i = lw.index()
    result[0, i] = x[i % 4][i % 5][i % 6]
    result[1, i] = x.T[i % 6, i % 5, i % 4]
    result[2, i] = checksum(x[i % 4, :, i % 6])
    result[3, i] = checksum(x[1:, ::-2, 2][i % 3])
    result[4, i] = checksum(x[..., i % 6][2])
    result[5, i] = x[:, i % 5].size * 100 + x[0].ndim * 10 + x.T.shape[0]


@case(lambda d: (d.any(lw.i32, 3 * N), d.any(lw.i32, (6, 10)), out(lw.i32, 4)))
def reshapes(flat, matrix, result):
    i = lw.index()
    result[0, i] = flat.reshape(N, 3)[i, 1]
    result[1, i] = flat.reshape((3, -1))[2, i]
    result[2, i] = matrix.reshape(-1)[i % matrix.size]
    result.reshape(result.size)[3 * N + i] = matrix[i % 6].reshape(2, 5)[1, i % 5]


@case(lambda d: (d.any(lw.i16, 9), out(lw.i64)))
def carried_by_a_loop(x, result):
    i = lw.index()
    rest = x[: i % 10]
    while len(rest) > 2:
        rest = rest[1:] if rest[0] & 1 else rest[::2]
    result[i] = checksum(rest)


@case(lambda d: (d.between(0, 250, lw.u8), out(lw.i64, 2)))
def element_type(x, result):
    i = lw.index()
    result[0, i] = ~x.dtype.type(i % 9)
    result[1, i] = 1 if x.dtype == lw.u8 else 2
