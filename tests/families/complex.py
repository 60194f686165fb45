"""Complex numbers."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import out

PAIRS = ((lw.c64, lw.f32), (lw.c128, lw.f64))


def _values(data, cls):
    return (data.between(-9, 9, lw.f64) + 1j * data.between(-9, 9, lw.f64)).astype(cls)


@for_types(PAIRS, lambda d, c, f: (_values(d, c), _values(d, c), out(c, 6), out(f, 3)))
def arithmetic(x, y, result, real):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i], result[1, i] = a + b, a - b
    result[2, i], result[3, i] = a * b, a / b
    result[4, i], result[5, i] = -a, a.conjugate()
    real[0, i], real[1, i] = a.real, a.imag
    real[2, i] = a == x[i - i % 2]


@for_types(PAIRS, lambda d, c, f: (_values(d, c), d.between(1, 9, f), 0.1 - 2j, out(lw.c128, 5)))
def with_other_numbers(x, y, weak, result):
    i = lw.index()
    result[0, i] = x[i] * y[i]
    result[1, i] = x[i] + 0.1
    result[2, i] = x[i] * weak - i
    result[3, i] = y[i] + 1j
    result[4, i] = complex(y[i], i)


@for_types(PAIRS, lambda d, c, f: (_values(d, c), 1e30, out(f, 2)), ulps=4)
def magnitude(x, huge, result):
    i = lw.index()
    result[0, i] = abs(x[i])
    result[1, i] = abs(x[i] * huge)


@case(lambda d: (_values(d, lw.c64) / 8, out(lw.i32), out(lw.c64)))
def julia(start, counts, last):
    i = lw.index()
    z, n = start[i], 0
    while n < 12 and z.real * z.real + z.imag * z.imag < 4:
        z = z * z + lw.c64(-0.4 + 0.6j)
        n += 1
    counts[i], last[i] = n, z
