"""`f16` and `bf16`, which round after every operation."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import HALVES, out


@for_types(HALVES, lambda d, t: (*d.pairs(t), out(t, 7), out(lw.bool, 3)))
def arithmetic(x, y, result, truth):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i], result[1, i] = a + b, a - b
    result[2, i], result[3, i] = a * b, a / b
    result[4, i], result[5, i] = -a, abs(a)
    result[6, i] = (a + b) * b - a
    truth[0, i], truth[1, i], truth[2, i] = a < b, a == b, bool(a)


@for_types(HALVES, lambda d, t: (d.any(t), d.any(lw.f32), out(lw.f32, 2), out(t, 2)))
def conversions(x, y, single, half):
    i = lw.index()
    single[0, i] = x[i]
    single[1, i] = x[i] * y[i]
    half[0, i] = half.dtype.type(y[i])
    half[1, i] = i * 37


def _near_ties(data):
    """Doubles that round differently if they pass through `f32` on the way."""
    return 1 + (2 * data.between(0, 500) + 1) * 2.0**-11 + data.between(-1, 2) * 2.0**-40


@case(lambda d: (_near_ties(d), out(lw.f16)))
def rounds_once_from_double(x, result):
    i = lw.index()
    result[i] = lw.f16(x[i])


@case(lambda d: (d.between(-9, 9, lw.f16), lw.f16(0.1), out(lw.f64, 3)))
def with_weak_numbers(x, scale, result):
    i = lw.index()
    result[0, i] = x[i] * 0.1
    result[1, i] = x[i] * scale + i
    result[2, i] = int(x[i] * 100)
