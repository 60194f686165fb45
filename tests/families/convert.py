"""Conversions between scalar types."""

import math

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import FLOATS, INTEGERS, NUMBERS, out


@for_types(
    (*INTEGERS, lw.bool), lambda d, t: (d.any(t), out(lw.i64, 8), out(lw.u64), out(lw.f64, 3))
)
def from_integers(x, whole, unsigned, real):
    i = lw.index()
    a = x[i]
    whole[0, i], whole[1, i] = lw.i8(a), lw.u8(a)
    whole[2, i], whole[3, i] = lw.i16(a), lw.u16(a)
    whole[4, i], whole[5, i] = lw.i32(a), lw.u32(a)
    whole[6, i], unsigned[i] = lw.i64(a), lw.u64(a)
    whole[7, i] = lw.bool(a)
    real[0, i], real[1, i], real[2, i] = lw.f32(a), lw.f64(a), float(a)


@for_types(FLOATS, lambda d, t: (d.any(t), out(lw.f64, 3), out(lw.bool)))
def between_floats(x, real, truth):
    i = lw.index()
    real[0, i], real[1, i], real[2, i] = lw.f32(x[i]), lw.f64(x[i]), float(x[i])
    truth[i] = lw.bool(x[i])


@for_types(FLOATS, lambda d, t: (d.between(-500, 500).astype(t) / 4, out(lw.i64, 9)))
def floats_to_integers(x, whole):
    i = lw.index()
    a = x[i]
    whole[0, i], whole[1, i] = lw.i8(a), lw.u8(abs(a) * 2)
    whole[2, i], whole[3, i] = lw.i32(a * 1e7), lw.u32(abs(a) * 3e7)
    whole[4, i] = int(a * 1e15)
    whole[5, i], whole[6, i] = math.floor(a), math.ceil(a)
    whole[7, i], whole[8, i] = math.trunc(float(a)), round(a)


def _large(data, cls):
    values = data.any(cls)
    if cls in FLOATS:
        powers = [2.0**k for k in (7, 8, 15, 16, 31, 32, 63, 64)]
        values[-32:] = [s * (p - d) for p in powers for s in (1, -1) for d in (0, 0.5 + p / 2**23)]
    return values


@for_types(NUMBERS, lambda d, t: (_large(d, t), out(lw.i64, 8), out(lw.u64), out(lw.f32)))
def cast(x, whole, unsigned, real):
    i = lw.index()
    a = x[i]
    whole[0, i], whole[1, i] = lw.cast(a, lw.i8), lw.cast(a, lw.u8)
    whole[2, i], whole[3, i] = lw.cast(a, lw.i16), lw.cast(a, lw.u16)
    whole[4, i], whole[5, i] = lw.cast(a, lw.i32), lw.cast(a, lw.u32)
    whole[6, i], unsigned[i] = lw.cast(a, lw.i64), lw.cast(a, lw.u64)
    whole[7, i] = lw.cast(a, int)
    real[i] = lw.cast(a, real.dtype)


@case(lambda d: (2**40 + 100, out(lw.i64, 3), out(lw.f64, 2)))
def from_int(large, whole, real):
    i = lw.index()
    whole[0, i] = lw.cast(large - i, lw.i8)
    whole[1, i] = lw.cast(i - large, lw.u32)
    whole[2, i] = lw.i16(i - 100)
    real[0, i] = lw.f32(large * i)
    real[1, i] = float(large * i * 12345)


@case(lambda d: (d.between(0, 250, lw.f64), *(out(t) for t in (lw.u8, lw.f32, lw.bool, lw.f64))))
def by_storing(x, byte, single, truth, double):
    i = lw.index()
    byte[i] = x[i]
    single[i] = x[i]
    truth[i] = i % 3
    double[i] = x[i] > 100
