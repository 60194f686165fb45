"""Arithmetic operators on typed and weak numbers."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import FLOATS, INTEGERS, out


@for_types(INTEGERS, lambda d, t: (*d.pairs(t), out(t, 11)), warns=True)
def integers(x, y, result):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i] = a + b
    result[1, i] = a - b
    result[2, i] = a * b
    result[3, i] = -a
    result[4, i] = +a
    result[5, i] = abs(a)
    result[6, i] = a**3
    result[7, i] = a ** (b & 7)
    if b != 0:
        result[8, i] = a // b
        result[9, i] = a % b
    result[10, i] = 100 - a * 3


@for_types(INTEGERS, lambda d, t: (d.any(t), t(7), out(t, 8)))
def uniform_divisors(x, divisor, result):
    i = lw.index()
    a = x[i]
    result[0, i], result[1, i] = a // 8, a % 8
    result[2, i], result[3, i] = a // 7, a % 7
    result[4, i], result[5, i] = a // divisor, a % divisor
    result[6, i], result[7, i] = a // 1, a % 1


@for_types((lw.i32, lw.i64), lambda d, t: (d.any(t), out(t, 6)))
def negative_divisors(x, result):
    i = lw.index()
    a = x[i]
    result[0, i], result[1, i] = a // -8, a % -8
    result[2, i], result[3, i] = a // -7, a % -7
    result[4, i], result[5, i] = a // -1, a % -1


@for_types(FLOATS, lambda d, t: (*d.pairs(t), out(t, 9)))
def floats(x, y, result):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i] = a + b
    result[1, i] = a - b
    result[2, i] = a * b
    result[3, i] = a / b
    result[4, i] = -a
    result[5, i] = abs(a)
    result[6, i] = a * b + a
    result[7, i] = a / 3.0
    result[8, i] = 0.1 - a * i


@for_types(FLOATS, lambda d, t: (d.any(t), out(t, 8)))
def false_identities(x, result):
    """Each of these would simplify for real numbers, but not with NaN, infinity and -0.0."""
    i = lw.index()
    a = x[i]
    result[0, i] = a + 0.0
    result[1, i] = a * 0.0
    result[2, i] = a - a
    result[3, i] = a / a
    result[4, i] = 0.0 - a
    result[5, i] = (a + 1.0) - 1.0
    result[6, i] = a * 2.0 / 2.0
    result[7, i] = a * 0


@for_types(FLOATS, lambda d, t: (*d.pairs(t), out(t, 2)))
def float_floor_division(x, y, result):
    i = lw.index()
    result[0, i] = x[i] // y[i]
    result[1, i] = x[i] % y[i]


@for_types(FLOATS, lambda d, t: (d.between(0.1, 9, t), d.between(-4, 4, t), out(t, 6)), ulps=4)
def float_powers(x, y, result):
    i = lw.index()
    result[0, i] = x[i] ** y[i]
    result[1, i] = x[i] ** 2
    result[2, i] = (-x[i]) ** 3
    result[3, i] = x[i] ** -1
    result[4, i] = x[i] ** 0.5
    result[5, i] = 2.0 ** y[i]


@case(lambda d: (*d.pairs(lw.i32), out(lw.i64, 8), out(lw.f64, 3)))
def weak(x, y, whole, real):
    i = lw.index()
    a, b = int(x[i]), int(y[i])
    whole[0, i] = a + b
    whole[1, i] = a - b
    whole[2, i] = a * b
    whole[3, i] = -a
    whole[4, i] = abs(a)
    whole[5, i] = (a % 9 - 4) ** (b % 20)
    if b:
        whole[6, i], whole[7, i] = a // b, a % b
        real[0, i] = a / b
        real[1, i] = (a + 0.5) // b
        real[2, i] = (a + 0.5) % b


MIXED = ((lw.i8, lw.u8), (lw.u16, lw.i32), (lw.u32, lw.i32), (lw.u8, lw.u64), (lw.i16, lw.f32))
MIXED += ((lw.i32, lw.f32), (lw.u64, lw.f32), (lw.f32, lw.f64))


@for_types(MIXED, lambda d, s, t: (*d.pairs(s, t), out(lw.f64, 4)), warns=True)
def mixed(x, y, result):
    i = lw.index()
    result[0, i] = x[i] + y[i]
    result[1, i] = x[i] - y[i]
    result[2, i] = x[i] * y[i]
    result[3, i] = x[i] / y[i]


@case(lambda d: (d.any(lw.i32), d.between(1, 9), d.any(lw.f32), out(lw.i32), out(lw.f32)))
def augmented(x, y, z, whole, real):
    i = lw.index()
    a, b, c = x[i], y[i], z[i]
    a += b
    a *= b
    a -= 3
    a //= b
    a <<= b
    a ^= x[i]
    a >>= 1
    a |= 5
    a &= ~b
    a %= 100_003
    a **= 2
    whole[i] += a
    c /= 3
    c -= 0.25
    real[i] *= c
