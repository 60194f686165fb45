"""The same bits as another type: of a value, and of an array."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import N, out

PAIRS = ((lw.f32, lw.u32), (lw.f32, lw.i32), (lw.f64, lw.i64), (lw.f16, lw.u16))
PAIRS += ((lw.u32, lw.f32), (lw.u64, lw.f64), (lw.i8, lw.u8), (lw.u64, lw.i64))


@for_types(PAIRS, lambda d, s, t: (d.any(s), out(t), out(s)))
def bitcast(x, there, back):
    i = lw.index()
    there[i] = lw.bitcast(x[i], there.dtype)
    back[i] = lw.bitcast(there[i], x.dtype.type)


@case(lambda d: (d.between(-9, 9, lw.f64), out(lw.i64), out(lw.f64)))
def weak(x, whole, real):
    i = lw.index()
    whole[i] = lw.bitcast(float(x[i]), int) >> 52
    real[i] = lw.bitcast((1000 + i) << 52, float)


@case(lambda d: (d.any(lw.f32), out(lw.u32)))
def view_of_one_width(x, exponent):
    i = lw.index()
    bits = x.view(lw.u32)
    exponent[i] = bits[i] >> 23 & 0xFF
    bits[i] ^= 0x80000000
    x[i] *= 2


@case(lambda d: (d.any(lw.u32), d.any(lw.u8, (N, 4)), out(lw.u8, 4), out(lw.u32)))
def view_of_another_width(words, quads, parts, joined):
    i = lw.index()
    for k in range(4):
        parts[k, i] = words.view(lw.u8)[4 * i + k]
    joined[i] = quads.view(lw.u32)[i, 0] ^ lw.u32(len(words.view(lw.u16)))
